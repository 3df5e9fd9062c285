//! A successor's side of an election: who has a line to it, what they say, and whether it has won.

use std::collections::BTreeMap;

use super::ballot::{Call, Mood, Pledge, Stance};
use super::voter::{Viewpoint, Voter};
use crate::ids::{MemberId, PeerId};
use crate::lockstep::charter::Proof;
use crate::lockstep::clock::{MILLISECOND, Nanos, SECOND};
use crate::lockstep::hello::Hello;
use crate::lockstep::limits::MAX_MEMBERS;
use crate::lockstep::position::Position;
use crate::lockstep::succession::{Electorate, HostStatus, Readiness, TicketKey};
use crate::reason::Reason;
use crate::wire::Malformed;

/// How long each successor has to itself before the next in line asks.
const STAGGER: Nanos = 600 * MILLISECOND;
/// One who knows that another member has come further leaves that one this long to ask.
const DEFERENCE: Nanos = 2 * SECOND;
const ROUND: Nanos = 4 * SECOND;
/// How long a winner waits for the frames of those who are there and have not pledged.
const STRAGGLER_WAIT: Nanos = 750 * MILLISECOND;
/// With no third player to ask, a cut looks like a crash. The host is given this much longer.
const LONE_WAIT: Nanos = 8 * SECOND;
/// An honest member promises at most one epoch a round, and a liar must not use the numbers up.
const MAX_EPOCH_STEP: u64 = 1 << 20;

/// A member who has a line to this successor.
#[derive(Debug)]
struct Caller {
    peer: PeerId,
    tenure: u64,
    name: String,
    proof: Proof,
    serial: u64,
    stance: Stance,
}

/// A member who follows the winner.
#[derive(Debug)]
pub(crate) struct Supporter {
    pub(crate) peer: PeerId,
    pub(crate) name: String,
    pub(crate) proof: Proof,
    pub(crate) position: Position,
    pub(crate) pledge: Box<Pledge>,
}

#[derive(Debug)]
pub(crate) struct Victory {
    pub(crate) epoch: u64,
    pub(crate) key: TicketKey,
    pub(crate) supporters: Vec<Supporter>,
    /// Those who said goodbye while there was no host to hear it.
    pub(crate) leavers: Vec<MemberId>,
}

#[derive(Debug, Clone, Copy)]
enum Stage {
    Idle,
    /// Most have lost the host, since this time.
    Poised(Nanos),
    Asking {
        call: Call,
        since: Nanos,
        won_at: Option<Nanos>,
    },
}

/// What a poll of the election calls for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// Tell every line.
    Call(Call),
    Won,
}

#[derive(Debug)]
pub(crate) struct Election {
    key: TicketKey,
    callers: BTreeMap<MemberId, Caller>,
    leavers: Vec<MemberId>,
    lost_since: Option<Nanos>,
    stage: Stage,
}

impl Election {
    pub(crate) fn new(key: TicketKey) -> Self {
        Self {
            key,
            callers: BTreeMap::new(),
            leavers: Vec::new(),
            lost_since: None,
            stage: Stage::Idle,
        }
    }

    pub(crate) fn knows(&self, hello: &Hello) -> bool {
        hello.is_standby && hello.vouched_by(&self.key).is_some()
    }

    /// Takes a line from a member with a ticket, and from nobody else. Returns the line that it replaces.
    pub(crate) fn admit(
        &mut self,
        (peer, name, proof): (PeerId, String, Proof),
        hello: &Hello,
    ) -> Result<Option<PeerId>, Reason> {
        let refusal = || Reason::FailedToConnect("nobody hosts a match here".into());
        let rejoin = hello.vouched_by(&self.key).filter(|_| hello.is_standby);
        let rejoin = rejoin.ok_or_else(refusal)?;
        let has_room = match self.callers.get(&rejoin.member) {
            Some(old) => old.tenure <= rejoin.tenure,
            None => self.callers.len() < 2 * MAX_MEMBERS,
        };
        if !has_room {
            return Err(refusal());
        }
        let caller = Caller {
            peer,
            tenure: rejoin.tenure,
            name,
            proof,
            serial: 0,
            stance: Stance::default(),
        };
        self.leavers.retain(|&leaver| leaver != rejoin.member);
        Ok(self.callers.insert(rejoin.member, caller).map(|it| it.peer))
    }

    pub(crate) fn disconnected(&mut self, peer: PeerId) {
        self.callers.retain(|_, caller| caller.peer != peer);
    }

    pub(crate) fn handle(&mut self, peer: PeerId, bytes: &[u8]) -> Result<(), Malformed> {
        let (serial, stance) = Stance::decode(bytes)?;
        let mut callers = self.callers.iter_mut();
        let found = callers.find(|(_, it)| it.peer == peer && it.serial < serial);
        let Some((&member, caller)) = found else {
            return Ok(());
        };
        match &stance.mood {
            Mood::Pledged(pledge) if pledge.hello.rejoin.map(|it| it.member) != Some(member) => {
                return Err(Malformed::Invalid("pledge for another member"));
            }
            Mood::Leaving if !self.leavers.contains(&member) => {
                self.leavers.truncate(MAX_MEMBERS - 1);
                self.leavers.insert(0, member);
            }
            _ => {}
        }
        caller.serial = serial;
        caller.stance = stance;
        Ok(())
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = PeerId> {
        self.callers.values().map(|caller| caller.peer)
    }

    /// What to tell the host. `is_alive` says whether a line has lately shown life.
    pub(crate) fn readiness(
        &self,
        port: u16,
        view: &Viewpoint<'_>,
        is_alive: impl Fn(PeerId) -> bool,
    ) -> Readiness {
        let electorate = &view.succession.electorate;
        let is_reached = |member| {
            member == view.member || (self.callers.get(&member)).is_some_and(|it| is_alive(it.peer))
        };
        let unreached = electorate.electors.iter().filter(|&&it| !is_reached(it));
        Readiness {
            port,
            key: self.key,
            unreached: unreached.count(),
            has_quorum: electorate.has_quorum(is_reached),
        }
    }

    /// The successor's own electorate, and the newest that a member has. A takeover needs most of each.
    fn electorates(&self, view: &Viewpoint<'_>) -> [Electorate; 2] {
        let own = &view.succession.electorate;
        // A spectator, or someone who was kicked, has no say in who votes.
        let voters = self
            .callers
            .iter()
            .filter(|(member, _)| own.counts(**member));
        let peers = voters.map(|(_, caller)| &caller.stance).filter(|stance| {
            stance.position.epoch == view.position.epoch && !stance.electorate.electors.is_empty()
        });
        let all = peers.map(|stance| &stance.electorate).chain([own]);
        let newest = all.max_by_key(|electorate| electorate.version);
        [own, newest.unwrap_or(own)].map(|electorate| {
            let mut electorate = electorate.clone();
            self.leavers
                .iter()
                .for_each(|&it| _ = electorate.strike(it));
            electorate
        })
    }

    /// `from` is the first frame that this successor lacks, or `None` if it has nothing to go on from.
    pub(crate) fn poll(
        &mut self,
        (view, voter): (&Viewpoint<'_>, &mut Voter),
        from: impl FnOnce() -> Option<u64>,
        is_alive: impl Fn(PeerId) -> bool,
        now: Nanos,
    ) -> Option<Outcome> {
        self.lost_since = view.is_lost.then(|| self.lost_since.unwrap_or(now));
        let may_stand = view.wants_new_host();
        if !may_stand && !matches!(self.stage, Stage::Asking { .. }) {
            self.stage = Stage::Idle;
            return None;
        }
        let electorates = self.electorates(view);
        let most = |test: &dyn Fn(&Stance) -> bool| {
            let agrees = |member| {
                let caller = self.callers.get(&member);
                member == view.member
                    || caller.is_some_and(|it| is_alive(it.peer) && test(&it.stance))
            };
            electorates.iter().all(|it| it.has_quorum(agrees))
        };
        let have_lost_host = most(&|it| {
            matches!(it.mood, Mood::Lost | Mood::Pledged(_)) && it.position <= view.position
        });
        if let Stage::Asking {
            call,
            since,
            won_at,
        } = self.stage
        {
            if !have_lost_host || now - since > ROUND || voter.bound_to() != Some(view.member) {
                voter.release(view.member);
                self.stage = Stage::Idle;
                return Some(Outcome::Call(Call::default()));
            }
            let has_pledged = |it: &Stance| it.promised == call.epoch && is_pledged(it);
            let won_at = most(&has_pledged).then(|| won_at.unwrap_or(now));
            let mut present = self.callers.values().filter(|it| is_alive(it.peer));
            let are_all_in = present.all(|it| has_pledged(&it.stance));
            self.stage = Stage::Asking {
                call,
                since,
                won_at,
            };
            let has_won = won_at.is_some_and(|at| are_all_in || now - at >= STRAGGLER_WAIT);
            return has_won.then_some(Outcome::Won);
        }
        let is_alone = electorates.iter().all(|it| it.electors.len() == 1)
            && view.succession.status == HostStatus::Holds;
        let may_be_cut = is_alone && self.lost_since.is_none_or(|at| now - at < LONE_WAIT);
        let rank = view.succession.ready().position(|it| it == view.member);
        let rank = rank.filter(|_| have_lost_host && !may_be_cut && voter.bound_to().is_none());
        let Some(rank) = rank else {
            self.stage = Stage::Idle;
            return None;
        };
        let since = match self.stage {
            Stage::Poised(since) => since,
            _ => now,
        };
        self.stage = Stage::Poised(since);
        let stances = || self.callers.values().map(|caller| &caller.stance);
        let is_behind = stances().any(|stance| stance.position > view.position);
        if now - since < rank as Nanos * STAGGER + Nanos::from(is_behind) * DEFERENCE {
            return None;
        }
        let own = voter.promised().max(view.position.epoch);
        let epochs = stances().map(|stance| stance.promised.max(stance.position.epoch));
        let epochs = epochs.filter(|&epoch| epoch < own + MAX_EPOCH_STEP);
        let call = Call {
            epoch: epochs.fold(own, u64::max) + 1,
            position: view.position,
            from: from()?,
        };
        voter.hear((view.member, call), view, now);
        self.stage = Stage::Asking {
            call,
            since: now,
            won_at: None,
        };
        Some(Outcome::Call(call))
    }

    /// After [`Outcome::Won`]: the result, and the lines of those who have not pledged.
    pub(crate) fn conclude(self, epoch: u64) -> (Victory, Vec<PeerId>) {
        let (mut supporters, mut others) = (Vec::new(), Vec::new());
        for caller in self.callers.into_values() {
            match caller.stance.mood {
                Mood::Pledged(pledge) if caller.stance.promised == epoch => {
                    supporters.push(Supporter {
                        peer: caller.peer,
                        name: caller.name,
                        proof: caller.proof,
                        position: caller.stance.position,
                        pledge,
                    });
                }
                _ => others.push(caller.peer),
            }
        }
        let victory = Victory {
            epoch,
            key: self.key,
            supporters,
            leavers: self.leavers,
        };
        (victory, others)
    }
}

fn is_pledged(stance: &Stance) -> bool {
    matches!(stance.mood, Mood::Pledged(_))
}
