//! The sealed frames that someone may still need, and the drafts that run ahead of them.
//!
//! Under Strict, a frame that lacks only one player's input goes to that player at once, as a draft.
//! The player fills in its own input, and the host seals the same frame when that input arrives. Two
//! players then need an input delay of half a round trip, not a whole one.

use crate::lockstep::log::Log;
use crate::lockstep::member::SeatIndex;

#[derive(Debug)]
pub(super) struct History {
    sealed: Log,
    /// The player who was sent a draft last.
    drafter: Option<SeatIndex>,
    /// That player's stream: the same frames under the same numbers, some as drafts.
    drafted: Log,
}

impl History {
    pub(super) fn new(sealed: Log) -> Self {
        Self {
            drafter: None,
            drafted: Log::new(sealed.first(), 128),
            sealed,
        }
    }

    pub(super) fn sealed(&self) -> &Log {
        &self.sealed
    }

    /// Forgets the sealed frames before `frame`.
    pub(super) fn trim(&mut self, frame: u64) {
        self.sealed.trim(frame);
    }

    /// The number of the next frame to compose.
    pub(super) fn end(&self) -> u64 {
        self.sealed.end() + self.open_drafts().map_or(0, |(_, count)| count)
    }

    /// Whose input the open drafts lack, and how many there are.
    pub(super) fn open_drafts(&self) -> Option<(SeatIndex, u64)> {
        let count = self.drafted.end().saturating_sub(self.sealed.end());
        self.drafter.filter(|_| count > 0).zip(Some(count))
    }

    pub(super) fn oldest_draft(&self) -> Option<&[u8]> {
        self.drafted.get(self.sealed.end())
    }

    /// The frames as `seat` is sent them.
    pub(super) fn stream(&self, seat: SeatIndex) -> &Log {
        if self.drafter == Some(seat) {
            &self.drafted
        } else {
            &self.sealed
        }
    }

    /// Adds a whole frame, or the finished form of the oldest draft.
    pub(super) fn seal(&mut self, frame: &[u8]) {
        if self.drafter.is_some() && self.drafted.end() == self.sealed.end() {
            self.drafted.push(frame);
        }
        self.sealed.push(frame);
    }

    /// Adds a draft for `seat`, which has the frames before `acked`. Open drafts must be the same seat's.
    pub(super) fn draft(&mut self, seat: SeatIndex, acked: u64, frame: &[u8]) {
        if self.drafter.replace(seat) != Some(seat) {
            self.drafted.restart(acked);
            for frame in (acked..).map_while(|number| self.sealed.get(number)) {
                self.drafted.push(frame);
            }
        }
        self.drafted.push(frame);
    }

    pub(super) fn acked(&mut self, seat: SeatIndex, acked: u64) {
        if self.drafter == Some(seat) {
            self.drafted.trim(acked.min(self.sealed.end()));
        }
    }

    /// The seat's link is gone, and its drafts are sealed.
    pub(super) fn forget(&mut self, seat: SeatIndex) {
        self.drafter.take_if(|drafter| *drafter == seat);
    }
}
