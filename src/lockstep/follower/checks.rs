//! What a peer knows of one match's checks: those that agreed, the last verdict, and its dump for that.

use crate::checksum::{HeldDump, Verdict};
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::downstream::Agreed;
use crate::lockstep::ledger::Ledger;
use crate::lockstep::notice::{Notice, Notices};

/// A host that has not asked for an excerpt by then has gone on without one.
const HOLD_TIME: Nanos = 90 * SECOND;

#[derive(Debug, Default)]
pub(super) struct Checks {
    agreed: Agreed,
    verdict: Option<Verdict>,
    /// As a spectator: our state differs from the players', which has been said once.
    has_strayed: bool,
    /// Of the state before this frame, and since when it is held.
    dump: Option<(u64, Nanos, HeldDump)>,
}

impl Checks {
    pub(super) fn agreed(&self) -> Agreed {
        self.agreed
    }

    pub(super) fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref()
    }

    /// As a player, takes the host's count.
    pub(super) fn update(&mut self, agreed: Agreed, ledger: &mut Ledger) {
        if agreed.count > self.agreed.count {
            self.agreed = agreed;
            ledger.settle(agreed.tick);
        }
    }

    pub(super) fn pronounce(&mut self, verdict: Verdict, notices: &mut Notices) {
        notices.push(Notice::Desync(verdict.clone()));
        self.verdict = Some(verdict);
    }

    /// As a spectator, compares our checksums with the players' as far as both are known.
    pub(super) fn compare(&mut self, ledger: &mut Ledger, notices: &mut Notices) {
        while let Some((tick, agrees)) = ledger.compare() {
            if agrees && !self.has_strayed {
                self.agreed.add(tick);
            } else if !std::mem::replace(&mut self.has_strayed, true) {
                self.pronounce(Verdict::own(tick, self.agreed.last()), notices);
            }
        }
    }

    pub(super) fn hold_dump(&mut self, frame: u64, dump: HeldDump, now: Nanos) {
        self.dump = Some((frame, now, dump));
    }

    pub(super) fn take_dump(&mut self, frame: u64) -> Option<HeldDump> {
        Some(self.dump.take_if(|held| held.0 == frame)?.2)
    }

    pub(super) fn forget_old_dump(&mut self, now: Nanos) {
        self.dump.take_if(|held| now - held.1 > HOLD_TIME);
    }

    pub(super) fn world_replaced(&mut self) {
        self.has_strayed = false;
    }
}
