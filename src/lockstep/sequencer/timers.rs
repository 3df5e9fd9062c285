//! Every deadline of the host, in one table.

use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::member::SeatIndex;

/// The most that one gap between polls counts for, so that a host which stood still blames nobody.
const MAX_STEP: Nanos = SECOND;

/// All run on the time for which the host has been polling. Those marked "without progress" are
/// started again whenever there is some.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Timer {
    /// A held seat is given up. Time in a pause doesn't count.
    Grace(SeatIndex),
    /// A member must be playing. Without progress in its download.
    Load(SeatIndex),
    /// The end waits no longer for a desync's evidence to reach this player.
    Evidence(SeatIndex),
    /// The start waits no longer for players who dropped and came back. Without progress in a download.
    Start,
    /// A Strict match says whom it waits for. Without progress.
    Blame,
    /// A Strict match drops whom it waits for. Without progress.
    Stall,
    /// The end waits no longer for last checksums and inputs.
    End,
    /// A donor is given up on, or its snapshot is used without more votes. Without progress.
    Donor,
    /// Nobody waits any longer for a better donor.
    AnyDonor,
    /// A snapshot serves no further joiners.
    Shelf,
    /// A relay whose worlds are all out of reach may give way to a new match.
    Orphan,
    /// An inquiry goes on without the missing answers.
    Inquiry,
    /// Changes of the roster may be sent again.
    Roster,
    /// The lag figures are due.
    Status,
    /// Joiners may be told again how far a donor's upload has come.
    Fetching,
    /// The successors are looked at again.
    Succession,
    /// A host that has stalled goes on, or a hand-over is called off. It outlasts a match.
    Mandate,
}

const SHARED_SLOTS: usize = 14;
const SLOTS_PER_SEAT: usize = 3;

impl Timer {
    fn slot(self) -> usize {
        match self {
            Self::Start => 0,
            Self::Blame => 1,
            Self::Stall => 2,
            Self::End => 3,
            Self::Donor => 4,
            Self::AnyDonor => 5,
            Self::Shelf => 6,
            Self::Orphan => 7,
            Self::Inquiry => 8,
            Self::Roster => 9,
            Self::Status => 10,
            Self::Fetching => 11,
            Self::Succession => 12,
            Self::Mandate => 13,
            Self::Grace(seat) => SHARED_SLOTS + SLOTS_PER_SEAT * seat,
            Self::Load(seat) => SHARED_SLOTS + SLOTS_PER_SEAT * seat + 1,
            Self::Evidence(seat) => SHARED_SLOTS + SLOTS_PER_SEAT * seat + 2,
        }
    }
}

#[derive(Debug)]
pub(super) struct Timers {
    deadlines: Vec<Option<Nanos>>,
    polling: Nanos,
    unpaused: Nanos,
    lead: Nanos,
}

impl Timers {
    pub(super) fn new(seats: usize) -> Self {
        Self {
            deadlines: vec![None; SHARED_SLOTS + SLOTS_PER_SEAT * seats],
            polling: 0,
            unpaused: 0,
            lead: 0,
        }
    }

    /// Counts the `gap` since the last poll.
    pub(super) fn advance(&mut self, gap: Nanos, is_paused: bool) {
        self.polling += gap.min(MAX_STEP);
        if !is_paused {
            self.unpaused += gap.min(MAX_STEP);
        }
    }

    fn clock(&self, timer: Timer) -> Nanos {
        match timer {
            Timer::Grace(_) => self.unpaused,
            _ => self.polling,
        }
    }

    /// Starts it anew, or with `None` stops it.
    pub(super) fn set(&mut self, timer: Timer, span: impl Into<Option<Nanos>>) {
        self.deadlines[timer.slot()] = span.into().map(|span| self.clock(timer) + span);
    }

    /// Says how long a frame that is sealed now may take to reach its turn on a sound peer.
    pub(super) fn set_lead(&mut self, lead: Nanos) {
        self.lead = lead;
    }

    /// As [`set`](Self::set), for the answer to a request that goes in a frame.
    pub(super) fn set_for_answer(&mut self, timer: Timer, span: impl Into<Option<Nanos>>) {
        self.set(timer, span.into().map(|span| span + self.lead));
    }

    pub(super) fn set_if_stopped(&mut self, timer: Timer, span: Nanos) {
        if self.deadlines[timer.slot()].is_none() {
            self.set(timer, span);
        }
    }

    pub(super) fn stop(&mut self, timer: Timer) {
        self.set(timer, None);
    }

    /// Stops all that belong to one match.
    pub(super) fn stop_shared(&mut self) {
        self.deadlines[..Timer::Mandate.slot()].fill(None);
    }

    /// It stays fired until it is set or stopped.
    pub(super) fn has_fired(&self, timer: Timer) -> bool {
        self.deadlines[timer.slot()].is_some_and(|deadline| self.clock(timer) >= deadline)
    }

    pub(super) fn is_running(&self, timer: Timer) -> bool {
        self.deadlines[timer.slot()].is_some_and(|deadline| self.clock(timer) < deadline)
    }
}
