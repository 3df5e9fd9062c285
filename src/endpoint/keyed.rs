//! Newest-wins for each key: drops a message only if a later one with its key came first.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use super::lanes::MAX_MESSAGE_BYTES;
use super::message::MessageHeader;
use super::stream::MessageRun;
use crate::wire::{Malformed, Reader};

/// Two generations are kept, so a key is remembered until at least this many others have come.
const GENERATION_KEYS: usize = 14_000;

#[derive(Debug, Default)]
struct KeyGeneration {
    /// The batch that brought each key's latest message.
    sequences: HashMap<u64, u64>,
    newest: u64,
}

/// What one peer's keyed messages must not be older than.
#[derive(Debug, Default)]
pub(super) struct KeyFilter {
    current: KeyGeneration,
    previous: KeyGeneration,
    /// Stands in for the sequence of every key that was forgotten.
    forgotten: u64,
}

impl KeyFilter {
    /// The messages of a batch that are still wanted, without their keys.
    pub(super) fn sift(
        &mut self,
        batch: &[u8],
        sequence: u64,
    ) -> Result<Option<MessageRun<'static>>, Malformed> {
        let mut reader = Reader::new(batch);
        let mut kept = Vec::with_capacity(batch.len());
        let mut messages = 0;
        while !reader.is_empty() {
            let key = reader.varint()?;
            let header = MessageHeader::read(reader.rest(), MAX_MESSAGE_BYTES)?;
            let message = reader.bytes(header.framed_len())?;
            if self.admit(key, sequence) {
                kept.extend_from_slice(message);
                messages += 1;
            }
        }
        // The inbox counts a run by its length.
        kept.shrink_to_fit();
        let bytes = Cow::Owned(kept);
        Ok((messages > 0).then_some(MessageRun { bytes, messages }))
    }

    /// An equal sequence is the same batch, whose messages are in order.
    fn admit(&mut self, key: u64, sequence: u64) -> bool {
        let known =
            (self.current.sequences.get(&key)).or_else(|| self.previous.sequences.get(&key));
        if sequence < *known.unwrap_or(&self.forgotten) {
            return false;
        }
        self.current.sequences.insert(key, sequence);
        self.current.newest = self.current.newest.max(sequence);
        if self.current.sequences.len() == GENERATION_KEYS {
            self.forgotten = self.forgotten.max(self.previous.newest);
            mem::swap(&mut self.current, &mut self.previous);
            self.current.sequences.clear();
            self.current.newest = 0;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_forgotten_without_ever_letting_an_older_message_through() {
        let mut filter = KeyFilter::default();
        let last = 10 * GENERATION_KEYS as u64;
        assert!((1..=last).all(|key| filter.admit(key, key)));
        assert!(
            filter.current.sequences.len() + filter.previous.sequences.len() < 2 * GENERATION_KEYS
        );
        assert!((1..=last).all(|key| !filter.admit(key, key - 1)));
        assert!(
            filter.admit(0, last - GENERATION_KEYS as u64),
            "a new key that is only late"
        );
    }
}
