//! A follower's parts together, as they are shown to a successor or to a relay that has started again.

use super::papers::Papers;
use super::replica::{Footing, Replica};
use super::testament::Testament;
use crate::ids::MemberId;
use crate::lockstep::downstream::Agreed;
use crate::lockstep::election::{Call, Inheritance, Victory};
use crate::lockstep::offer::Offer;
use crate::lockstep::position::Position;
use crate::lockstep::roster::Roster;
use crate::lockstep::state::FrameOutcome;
use crate::lockstep::succession::Entry;
use crate::lockstep::testimony::Testimony;

pub(crate) struct Holdings<'a> {
    pub(super) papers: &'a Papers,
    pub(super) replica: &'a Replica,
    pub(super) roster: &'a Roster,
    pub(super) testament: &'a Testament,
    pub(super) agreed: Agreed,
    /// The match has ended, and the host keeps its members for another.
    pub(super) is_over: bool,
}

impl Holdings<'_> {
    pub(super) fn position(&self) -> Position {
        Position {
            epoch: self.papers.source().epoch,
            first_frame: match self.is_over {
                true => self.replica.frames_end() + 1,
                false => self.replica.first_frame(),
            },
            has_begun: !self.is_over && self.replica.footing() != Footing::Lobby,
        }
    }

    /// What the host's endpoint asks of newcomers, if this peer is to stand by.
    pub(crate) fn entry(&self) -> Option<Entry> {
        self.testament.succession()?.heir(self.papers.member()?)?;
        Some(self.testament.estate()?.entry)
    }

    /// The first frame that this peer lacks, if it has all that a host needs.
    pub(crate) fn could_host_from(&self) -> Option<u64> {
        self.entry()?;
        let has_world = self.is_over || self.replica.footing() != Footing::Bare;
        self.replica.firm_end().filter(|_| has_world)
    }

    /// The frames that a successor's `call` asks for.
    pub(super) fn offer(&self, call: Call) -> Option<Offer> {
        (call.position == self.position()).then(|| self.replica.offer(Some(call.from)))
    }

    /// With this peer's own id.
    pub(crate) fn inheritance(&self, victory: &Victory) -> Option<(Inheritance, MemberId)> {
        let (replica, position) = (self.replica, self.position());
        // A ticket outlives its member's seat.
        let is_member = |id| self.roster.get(id).is_some() || id > self.roster.highest_id();
        let peers = victory.supporters.iter().filter(|it| {
            let rejoin = it.pledge.hello.rejoin;
            it.position == position && rejoin.is_some_and(|it| is_member(it.member))
        });
        let offers = Vec::from_iter(peers.map(|it| &it.pledge.offer));
        let play = position.has_begun.then(|| {
            let outcome = &mut FrameOutcome::new(replica.settings());
            let start = (replica.runner().state.clone(), outcome);
            Offer::gather(&replica.offer(None), &offers, start)
        });
        let inheritance = Inheritance {
            host_id: self.papers.source().host_id,
            position,
            is_over: self.is_over,
            settings: replica.settings().clone(),
            succession: self.testament.succession()?.clone(),
            estate: self.testament.estate()?.clone(),
            bans: self.testament.bans().to_vec(),
            roster: self.roster.members().to_vec(),
            leaves: self.roster.departures(),
            play,
            agreed: self.agreed,
        };
        Some((inheritance, self.papers.member()?))
    }

    /// How far this peer has come, for a relay that has the match which begins with `first_frame`, up to
    /// `next_frame`.
    pub(super) fn testimony(&self, first_frame: u64, next_frame: u64) -> Testimony {
        let (replica, mut position) = (self.replica, self.position());
        position.has_begun &= replica.has_started() && replica.has_world();
        let is_same_match = position.first_frame == first_frame;
        let frames = replica.offer(Some(if is_same_match { next_frame } else { 0 }));
        let runner = replica.runner();
        Testimony::new(position, (&runner.settings, &runner.state), frames)
    }
}
