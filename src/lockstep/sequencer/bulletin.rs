//! The status message, which goes to a few peers at each poll so that it makes no queue on the line.

use std::ops::Range;

use crate::lockstep::clock::{MILLISECOND, Nanos};
use crate::lockstep::limits::DATAGRAM_BYTES;
use crate::lockstep::member::SeatIndex;

/// Everyone has it within this time.
const SPREAD: Nanos = 400 * MILLISECOND;

#[derive(Debug)]
pub(super) struct Bulletin {
    bytes: Vec<u8>,
    unserved: Range<SeatIndex>,
    posted_at: Nanos,
}

impl Bulletin {
    pub(super) fn new() -> Self {
        Self {
            bytes: Vec::with_capacity(DATAGRAM_BYTES),
            unserved: 0..0,
            posted_at: 0,
        }
    }

    pub(super) fn post(&mut self, seats: usize, now: Nanos, encode: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.clear();
        encode(&mut self.bytes);
        (self.unserved, self.posted_at) = (0..seats, now);
    }

    /// The seats whose turn it is `now`, or with `None` all that are left, and the message.
    pub(super) fn take(&mut self, now: Option<Nanos>) -> (Range<SeatIndex>, &[u8]) {
        let Range { start, end } = self.unserved;
        let age = now.map_or(SPREAD, |now| (now - self.posted_at).min(SPREAD));
        // A small match's goes to everyone at once.
        let first_few = DATAGRAM_BYTES / self.bytes.len().max(1);
        let due = (first_few + (end as Nanos * age / SPREAD) as usize).clamp(start, end);
        self.unserved.start = due;
        (start..due, &self.bytes)
    }
}
