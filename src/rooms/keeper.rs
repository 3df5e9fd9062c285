//! When a room that lasts is written to the disk.

use crate::lockstep::{Nanos, SECOND, Stamp};

/// The least time between two writes of one room, and what it grows by for each byte that the room holds.
const SPACING: Nanos = SECOND;
const SPACING_PER_BYTE: Nanos = 500;
const RETRY_INTERVAL: Nanos = 10 * SECOND;

#[derive(Debug)]
pub(super) struct Keeper {
    interval: Nanos,
    /// What the file has, and when that was taken.
    stored: Option<(Stamp, Nanos)>,
    writing: Option<(Stamp, Nanos)>,
    not_before: Nanos,
    /// The operator has been told that it fails.
    has_failed: bool,
}

impl Keeper {
    pub(super) fn new(interval: Nanos) -> Self {
        Self {
            interval,
            stored: None,
            writing: None,
            not_before: 0,
            has_failed: false,
        }
    }

    /// When to write a room that stands at `stamp`, unless a write is under way or none is needed. Play alone
    /// can wait for the interval while the room `is_in_use`, since its players have that too.
    pub(super) fn due(&self, stamp: Stamp, is_in_use: bool) -> Option<Nanos> {
        let at = match self.stored {
            _ if self.writing.is_some() => return None,
            Some((stored, _)) if stored == stamp => return None,
            Some((stored, at)) if is_in_use && stored.differs_only_in_play(stamp) => {
                at + self.interval
            }
            _ => 0,
        };
        Some(at.max(self.not_before))
    }

    pub(super) fn has(&self, stamp: Stamp) -> bool {
        self.writing.is_none() && self.stored.is_some_and(|(stored, _)| stored == stamp)
    }

    /// The room closes, so its last write need not keep its distance.
    pub(super) fn hurry(&mut self) {
        self.not_before = 0;
    }

    pub(super) fn begin(&mut self, stamp: Stamp, bytes: u64, now: Nanos) {
        self.writing = Some((stamp, now));
        self.not_before = now + SPACING + bytes as Nanos * SPACING_PER_BYTE;
    }

    pub(super) fn succeed(&mut self) {
        self.stored = self.writing.take();
        self.has_failed = false;
    }

    /// Returns whether that is news.
    pub(super) fn fail(&mut self, now: Nanos) -> bool {
        self.writing = None;
        self.not_before = now + RETRY_INTERVAL;
        !std::mem::replace(&mut self.has_failed, true)
    }
}
