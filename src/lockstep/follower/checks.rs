//! What a peer knows of one match's checks: those that agreed, and the last verdict.

use crate::checksum::Verdict;
use crate::lockstep::downstream::Agreed;
use crate::lockstep::ledger::Ledger;
use crate::lockstep::notice::{Notice, Notices};

#[derive(Debug, Default)]
pub(super) struct Checks {
    agreed: Agreed,
    verdict: Option<Verdict>,
    /// As a spectator: our state differs from the players', which has been said once.
    has_strayed: bool,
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

    pub(super) fn world_replaced(&mut self) {
        self.has_strayed = false;
    }
}
