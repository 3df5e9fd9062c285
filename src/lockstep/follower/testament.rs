//! What a peer has been told about who follows its host, and as a successor about the match.

use crate::ids::MemberId;
use crate::lockstep::charter::Ban;
use crate::lockstep::limits::MAX_BANS;
use crate::lockstep::succession::{Estate, HostStatus, Readiness, Succession};
use crate::wire::Malformed;

#[derive(Debug, Default)]
pub(super) struct Testament {
    succession: Option<Succession>,
    estate: Option<Estate>,
    bans: Vec<Ban>,
    /// What this peer last said as a successor.
    readiness: Option<Readiness>,
    /// Whether it has ever had a host that meant to go on.
    has_had_host: bool,
}

impl Testament {
    pub(super) fn succession(&self) -> Option<&Succession> {
        self.succession.as_ref()
    }

    pub(super) fn status(&self) -> HostStatus {
        self.succession().map(|it| it.status).unwrap_or_default()
    }

    pub(super) fn has_had_host(&self) -> bool {
        self.has_had_host
    }

    pub(super) fn estate(&self) -> Option<&Estate> {
        self.estate.as_ref()
    }

    pub(super) fn bans(&self) -> &[Ban] {
        &self.bans
    }

    /// Takes a new list. Returns what `own` member must tell a host that doesn't know where it listens.
    pub(super) fn update(
        &mut self,
        mut succession: Succession,
        own: MemberId,
    ) -> Option<Readiness> {
        let own = succession.heir(own).copied();
        if own.is_none() {
            self.estate = None;
            self.bans.clear();
            self.readiness = None;
        }
        // A new host has yet to hear from the successors, who listen where they did.
        for heir in succession.heirs.iter_mut().filter(|it| it.place.is_none()) {
            let old = self.succession().and_then(|old| old.heir(heir.member));
            heir.place = old.and_then(|old| old.place);
        }
        self.has_had_host |= succession.status == HostStatus::Holds;
        self.succession = Some(succession);
        self.readiness
            .filter(|_| own.is_some_and(|it| it.place.is_none()))
    }

    pub(super) fn set_estate(&mut self, estate: Estate) {
        self.estate = Some(estate);
    }

    /// The host's bans from number `from` on are these.
    pub(super) fn set_bans(&mut self, from: usize, bans: Vec<Ban>) -> Result<(), Malformed> {
        if from > self.bans.len() || from + bans.len() > MAX_BANS {
            return Err(Malformed::Invalid("number of bans"));
        }
        self.bans.truncate(from);
        self.bans.extend(bans);
        Ok(())
    }

    /// Returns whether that is news.
    pub(super) fn set_readiness(&mut self, readiness: Readiness) -> bool {
        self.readiness.replace(readiness) != Some(readiness)
    }

    /// The list stands until the new host, who is `host` if that is known, sends its own.
    pub(super) fn change_host(&mut self, host: Option<MemberId>) {
        if let Some(succession) = &mut self.succession {
            succession.status = HostStatus::Holds;
            succession.electorate.version = 0;
            succession.heirs.retain(|heir| Some(heir.member) != host);
            host.into_iter()
                .for_each(|it| _ = succession.electorate.strike(it));
        }
    }
}
