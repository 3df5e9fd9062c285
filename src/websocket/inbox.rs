//! Messages that have arrived, until the game takes them.

use std::mem;

use web_time::Instant;

use super::entry::{Piece, size_limit};
use crate::transport::{Delivery, MAX_LANES};
use crate::wire::Malformed;

/// More than an endpoint's credit, so that one that is loading never meets it.
const FULL_BYTES: usize = 16 << 20;
/// Past this, unreliable messages are dropped, which leaves the rest to the reliable ones.
const UNRELIABLE_BYTES: usize = 2 << 20;
/// What a buffer keeps of its memory when it is emptied.
const KEPT_BYTES: usize = 256 * 1024;

#[derive(Debug, Clone, Copy)]
struct Arrived {
    lane: u8,
    len: usize,
    at: Instant,
}

/// Whole messages, in the order of their arrival.
#[derive(Debug, Default)]
pub(super) struct Arrivals {
    bytes: Vec<u8>,
    messages: Vec<Arrived>,
    taken_bytes: usize,
    taken_messages: usize,
}

impl Arrivals {
    pub(super) fn is_empty(&self) -> bool {
        self.taken_messages == self.messages.len()
    }

    /// The next message's lane, time of arrival and bytes.
    pub(super) fn take(&mut self) -> Option<(u8, Instant, &[u8])> {
        let message = self.messages.get(self.taken_messages)?;
        let start = self.taken_bytes;
        self.taken_messages += 1;
        self.taken_bytes += message.len;
        let bytes = &self.bytes[start..self.taken_bytes];
        Some((message.lane, message.at, bytes))
    }

    fn held_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.messages[..])
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BYTES);
        self.messages.clear();
        self.messages.shrink_to(KEPT_BYTES / size_of::<Arrived>());
        self.taken_bytes = 0;
        self.taken_messages = 0;
    }
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    unfinished: [Vec<u8>; MAX_LANES],
    arrivals: Arrivals,
}

impl Inbox {
    pub(super) fn is_full(&self) -> bool {
        self.arrivals.held_bytes() >= FULL_BYTES
    }

    pub(super) fn push(&mut self, piece: Piece<'_>, now: Instant) -> Result<(), Malformed> {
        let start = &mut self.unfinished[usize::from(piece.lane)];
        let (len, limit) = (start.len() + piece.bytes.len(), size_limit(piece.delivery));
        if len > limit {
            return Err(Malformed::OverLimit {
                what: "a message's length",
                value: len as u64,
                limit: limit as u64,
            });
        }
        if !piece.is_last {
            start.extend_from_slice(piece.bytes);
            return Ok(());
        }
        if piece.delivery == Delivery::Reliable || self.arrivals.held_bytes() < UNRELIABLE_BYTES {
            self.arrivals.bytes.extend_from_slice(start);
            self.arrivals.bytes.extend_from_slice(piece.bytes);
            let (lane, at) = (piece.lane, now);
            self.arrivals.messages.push(Arrived { lane, len, at });
        }
        start.clear();
        Ok(())
    }

    /// Trades what has arrived for a buffer whose messages have all been taken.
    pub(super) fn swap(&mut self, spent: &mut Arrivals) {
        spent.clear();
        mem::swap(&mut self.arrivals, spent);
    }
}
