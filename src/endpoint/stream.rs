//! Reliable messages as a stream of bytes, cut into chunks wherever it suits the sender.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::mem;

use bytes::{Buf, Bytes};

use super::message::{Format, MessageHeader};
use crate::wire::{Malformed, Writer};

pub(super) const MAX_KEY_BYTES: usize = 10;
/// A payload of this size gets a buffer of its own, which all its recipients share.
const SHARED_BYTES: usize = 16 * 1024;
/// Small messages collect in one buffer up to this size.
const TAIL_BYTES: usize = 64 * 1024;

/// A message on its way into one or more peers' queues.
#[derive(Debug)]
pub(super) struct OutboundMessage<'a> {
    pub(super) format: Format,
    pub(super) bytes: &'a [u8],
    key: Option<u64>,
    framed: Option<Bytes>,
}

impl<'a> OutboundMessage<'a> {
    pub(super) fn new(format: Format, bytes: &'a [u8]) -> Self {
        Self {
            format,
            bytes,
            key: None,
            framed: None,
        }
    }

    /// A key goes before the header. Only the keyed newest-wins lane has them.
    pub(super) fn with_key(self, key: Option<u64>) -> Self {
        Self { key, ..self }
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// The most bytes that [`write`](Self::write) adds.
    pub(super) fn max_framed_len(&self) -> usize {
        self.key.map_or(0, |_| MAX_KEY_BYTES) + MessageHeader::MAX_BYTES + self.bytes.len()
    }

    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        if let Some(key) = self.key {
            out.put_varint(key);
        }
        MessageHeader::write(out, self.format, self.bytes.len());
        out.extend_from_slice(self.bytes);
    }

    /// The header and the payload, copied once however many ask.
    pub(super) fn framed(&mut self) -> Bytes {
        let framed = self.framed.take().unwrap_or_else(|| {
            let mut out = Vec::with_capacity(self.max_framed_len());
            self.write(&mut out);
            out.into()
        });
        self.framed.insert(framed).clone()
    }
}

/// The bytes of one stream that the transport has not taken yet.
#[derive(Debug, Default)]
pub(super) struct SendQueue {
    segments: VecDeque<Bytes>,
    segment_bytes: usize,
    /// Follows the segments. It is reused, so a stream that keeps up never allocates.
    tail: Vec<u8>,
    tail_sent: usize,
}

impl SendQueue {
    pub(super) fn len(&self) -> usize {
        self.segment_bytes + self.tail.len() - self.tail_sent
    }

    #[inline]
    pub(super) fn push(&mut self, payload: &mut OutboundMessage<'_>) {
        if payload.bytes.len() >= SHARED_BYTES {
            self.freeze_tail();
            self.push_segment(payload.framed());
            return;
        }
        if self.tail.len() + payload.max_framed_len() > TAIL_BYTES {
            self.freeze_tail();
        }
        payload.write(&mut self.tail);
    }

    fn freeze_tail(&mut self) {
        if !self.tail.is_empty() {
            let unsent = Bytes::copy_from_slice(&self.tail[mem::take(&mut self.tail_sent)..]);
            self.tail.clear();
            self.push_segment(unsent);
        }
    }

    fn push_segment(&mut self, segment: Bytes) {
        self.segment_bytes += segment.len();
        self.segments.push_back(segment);
    }

    /// The next bytes to send, at most `max_len` of them.
    pub(super) fn peek(&self, max_len: usize) -> &[u8] {
        let bytes = self
            .segments
            .front()
            .map_or(&self.tail[self.tail_sent..], |first| first);
        &bytes[..bytes.len().min(max_len)]
    }

    /// Forgets `len` bytes that [`peek`](Self::peek) gave.
    pub(super) fn advance(&mut self, len: usize) {
        if let Some(first) = self.segments.front_mut() {
            first.advance(len);
            self.segment_bytes -= len;
            self.segments.pop_front_if(|first| first.is_empty());
        } else {
            self.tail_sent += len;
            if self.tail_sent == self.tail.len() {
                self.tail.clear();
                self.tail_sent = 0;
            }
        }
    }
}

/// Whole messages, each with its header, back to back.
#[derive(Debug)]
pub(super) struct MessageRun<'a> {
    pub(super) bytes: Cow<'a, [u8]>,
    pub(super) messages: u64,
}

impl<'a> MessageRun<'a> {
    /// Splits `bytes` into the whole messages at its start and what is left.
    pub(super) fn split(bytes: &'a [u8], limit: usize) -> Result<(Self, &'a [u8]), Malformed> {
        let (mut rest, mut messages) = (bytes, 0);
        loop {
            match MessageHeader::read(rest, limit) {
                Ok(header) if header.framed_len() <= rest.len() => {
                    rest = &rest[header.framed_len()..];
                    messages += 1;
                }
                Ok(_) | Err(Malformed::Truncated) => break,
                Err(error) => return Err(error),
            }
        }
        let bytes = Cow::Borrowed(&bytes[..bytes.len() - rest.len()]);
        Ok((Self { bytes, messages }, rest))
    }
}

/// Finds the messages in one stream's chunks.
#[derive(Debug, Default)]
pub(super) struct Deframer {
    /// The start of a message that an earlier chunk cut.
    partial: Vec<u8>,
}

impl Deframer {
    pub(super) fn is_mid_message(&self) -> bool {
        !self.partial.is_empty()
    }

    /// Takes bytes from `chunk` until it has a run, or `None` once they are used up.
    pub(super) fn next_run<'a>(
        &mut self,
        chunk: &mut &'a [u8],
        limit: usize,
    ) -> Result<Option<MessageRun<'a>>, Malformed> {
        if !self.is_mid_message() {
            let (run, rest) = MessageRun::split(chunk, limit)?;
            *chunk = rest;
            if run.messages > 0 {
                return Ok(Some(run));
            }
        }
        loop {
            let missing = match MessageHeader::read(&self.partial, limit) {
                Ok(header) => header.framed_len() - self.partial.len(),
                Err(Malformed::Truncated) => 1,
                Err(error) => return Err(error),
            };
            if missing == 0 {
                let bytes = Cow::Owned(mem::take(&mut self.partial));
                return Ok(Some(MessageRun { bytes, messages: 1 }));
            }
            if chunk.is_empty() {
                return Ok(None);
            }
            let (taken, rest) = chunk.split_at(missing.min(chunk.len()));
            self.partial.reserve_exact(missing);
            self.partial.extend_from_slice(taken);
            *chunk = rest;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn messages_survive_any_cut(
            lens in prop::collection::vec(prop_oneof![0..40usize, 0..40_000usize], 1..30),
            cut in prop_oneof![1..5usize, 1..50_000usize],
        ) {
            let (mut queue, mut deframer) = (SendQueue::default(), Deframer::default());
            let (mut sent, mut received, mut count) = (Vec::new(), Vec::new(), 0);
            for (index, &len) in lens.iter().enumerate() {
                let bytes = vec![index as u8; len];
                let mut payload = OutboundMessage::new(Format::Bytes, &bytes);
                payload.write(&mut sent);
                queue.push(&mut payload);
                let chunks = if index + 1 == lens.len() { usize::MAX } else { 1 };
                for _ in 0..chunks {
                    let mut chunk = queue.peek(cut);
                    let len = chunk.len();
                    if len == 0 {
                        break;
                    }
                    while let Some(run) = deframer.next_run(&mut chunk, 40_000).unwrap() {
                        received.extend_from_slice(&run.bytes);
                        count += run.messages;
                    }
                    queue.advance(len);
                }
            }
            prop_assert_eq!(count, lens.len() as u64);
            prop_assert!(received == sent && queue.len() == 0 && !deframer.is_mid_message());
        }
    }
}
