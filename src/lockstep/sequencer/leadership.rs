//! Which of a room's players has a host's rights, and what that player has asked for.

use super::door::Door;
use super::links::Links;
use super::members::Members;
use crate::ids::{MemberId, PeerId};
use crate::lockstep::directive::{Directive, Refusal};
use crate::lockstep::downstream::Downstream;
use crate::lockstep::limits::MAX_BANS_IN_MESSAGE;

/// The owner leads whenever it is connected. Otherwise the player who has been there longest does.
#[derive(Debug, Default)]
pub(super) struct Leadership {
    /// The first player, for as long as it has a seat.
    owner: Option<MemberId>,
    leader: Option<(MemberId, PeerId)>,
    /// The members' revision at the last review, and the door's whose bans the leader has.
    reviewed: u64,
    told_bans: Option<u64>,
    /// It is carried out before the next message is read.
    directive: Option<Directive>,
    directives: u64,
}

impl Leadership {
    pub(super) fn new(owner: Option<MemberId>) -> Self {
        Self {
            owner,
            ..Self::default()
        }
    }

    pub(super) fn owner(&self) -> Option<MemberId> {
        self.owner
    }

    pub(super) fn leader(&self) -> Option<MemberId> {
        self.leader.map(|(member, _)| member)
    }

    /// How many directives there have been.
    pub(super) fn revision(&self) -> u64 {
        self.directives
    }

    pub(super) fn hear(
        &mut self,
        peer: PeerId,
        directive: Directive,
        members: &Members,
    ) -> Result<(), Refusal> {
        let (leader, _) = (self.leader.filter(|it| it.1 == peer)).ok_or(Refusal::NotTheLeader)?;
        match directive {
            Directive::Kick(member, _) | Directive::Ban(member, _)
                if member == leader || Some(member) == self.owner =>
            {
                return Err(Refusal::NoSuchMember);
            }
            Directive::OpenSeat(seat) | Directive::GiveSeat(seat, _)
                if members
                    .get(seat.index())
                    .is_some_and(|it| Some(it.id()) == self.owner) =>
            {
                return Err(Refusal::SeatUnavailable(seat));
            }
            _ => {}
        }
        self.directive = Some(directive);
        self.directives += 1;
        Ok(())
    }

    pub(super) fn take_directive(&mut self) -> Option<Directive> {
        self.directive.take()
    }

    /// Passes the lead on if need be. Returns whether there is anything to [`announce`](Self::announce).
    pub(super) fn review(&mut self, members: &Members, door: &Door, links: &mut Links) -> bool {
        if self.reviewed == members.revision() {
            return self.told_bans != Some(door.revision());
        }
        self.reviewed = members.revision();
        self.owner.take_if(|owner| members.find(*owner).is_none());
        let here = members.players().filter_map(|(seat, record)| {
            let peer = links.get(seat)?.peer();
            Some((Some(record.id()) != self.owner, record.id(), peer))
        });
        let leader = here.min().map(|(_, member, peer)| (member, peer));
        if std::mem::replace(&mut self.leader, leader) != leader {
            links.set_leader(leader.map(|(_, peer)| peer));
            self.told_bans = None;
        }
        self.owner = self.owner.or(self.leader());
        self.told_bans != Some(door.revision())
    }

    /// Tells everyone who leads, and that player the bans. Everyone must have the roster.
    pub(super) fn announce(&mut self, door: &Door, links: &mut Links) {
        self.told_bans = Some(door.revision());
        links.tell_all(&Downstream::Leader(self.leader()));
        if let Some(seat) = self.leader.and_then(|(_, peer)| links.seat_of(peer)) {
            links.tell(seat, &Downstream::Bans(0, Vec::new()));
            for (number, bans) in door.bans().chunks(MAX_BANS_IN_MESSAGE).enumerate() {
                let bans = bans.iter().map(|ban| ban.without_address()).collect();
                links.tell(seat, &Downstream::Bans(number * MAX_BANS_IN_MESSAGE, bans));
            }
        }
    }
}
