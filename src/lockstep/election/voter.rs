//! A member's side of an election: to whom it has pledged, and when it is free again.

use super::ballot::Call;
use crate::ids::MemberId;
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::position::Position;
use crate::lockstep::succession::Succession;

/// Longer than a successor asks, so that it never counts a pledge that has run out.
const BOND: Nanos = 6 * SECOND;
/// How long a member waits to hear what became of a pledge, before it may go back to its host.
const DOUBT: Nanos = 20 * SECOND;

/// Where a member stands, as far as an election goes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Viewpoint<'a> {
    pub(crate) member: MemberId,
    pub(crate) position: Position,
    pub(crate) succession: &'a Succession,
    /// Whether it has lost its host, or the host has stopped.
    pub(crate) is_lost: bool,
    /// Not if it came to a host that had stopped already. Its player's earlier game may have voted since then.
    pub(crate) may_vote: bool,
}

impl Viewpoint<'_> {
    /// Whether it takes part in an election now.
    pub(crate) fn wants_new_host(&self) -> bool {
        self.is_lost && self.may_vote
    }
}

#[derive(Debug, Clone, Copy)]
struct Bond {
    heir: MemberId,
    until: Nanos,
}

/// It pledges once for each epoch, so no epoch gets two hosts.
#[derive(Debug, Default)]
pub(crate) struct Voter {
    promised: u64,
    bond: Option<Bond>,
    /// The pledges that it took back without an answer, one for each successor at most.
    doubts: Vec<Bond>,
}

impl Voter {
    pub(crate) fn promised(&self) -> u64 {
        self.promised
    }

    /// The successor to whom it has pledged. Meanwhile it must take nothing from its host.
    pub(crate) fn bound_to(&self) -> Option<MemberId> {
        self.bond.map(|bond| bond.heir)
    }

    /// Whether a successor may have won with its pledge, and the welcome was lost. Going back to its host
    /// could then leave two hosts, so it may only pledge again or follow a new one.
    pub(crate) fn is_in_doubt(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Takes a successor's standing call, and pledges if it may.
    pub(crate) fn hear(
        &mut self,
        (heir, call): (MemberId, Call),
        view: &Viewpoint<'_>,
        now: Nanos,
    ) {
        if call.epoch != self.promised {
            self.release(heir);
        }
        // Of two successors who ask at once, one gives up its own round, or neither would ever win.
        let is_free = match self.bound_to() {
            None => call.epoch > self.promised,
            Some(own) => own == view.member && (call.epoch, own) > (self.promised, heir),
        };
        let pledges = view.wants_new_host()
            && is_free
            && call.epoch > view.position.epoch
            && call.position >= view.position;
        if pledges {
            self.promised = call.epoch;
            self.bond = Some(Bond {
                heir,
                until: now + BOND,
            });
        }
    }

    pub(crate) fn release(&mut self, heir: MemberId) {
        self.bond.take_if(|bond| bond.heir == heir);
        self.doubts.retain(|doubt| doubt.heir != heir);
    }

    /// It has a new host, which settles every pledge.
    pub(crate) fn settle(&mut self) {
        self.bond = None;
        self.doubts.clear();
    }

    /// Takes back a pledge that has run out, or whose successor no longer `is_there`.
    pub(crate) fn review(&mut self, is_there: impl Fn(MemberId) -> bool, now: Nanos) {
        self.doubts.retain(|doubt| now < doubt.until);
        if let Some(Bond { heir, .. }) =
            (self.bond).take_if(|bond| bond.until <= now || !is_there(bond.heir))
        {
            self.release(heir);
            self.doubts.push(Bond {
                heir,
                until: now + DOUBT,
            });
        }
    }
}
