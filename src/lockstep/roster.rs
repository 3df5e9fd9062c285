//! A copy of the host's roster, and the news that its changes make.

use std::collections::VecDeque;

use super::limits::MAX_MEMBERS;
use super::member::{Activity, Lag, Member, read_seat};
use super::notice::{Notice, Notices};
use super::state::{MatchState, Presence};
use super::untold::Untold;
use crate::ids::{MemberId, PlayerId};
use crate::reason::Reason;
use crate::wire::{Malformed, Reader};

/// Members in seat order, at most one to a seat.
#[derive(Debug, Default)]
pub(crate) struct Roster {
    members: Vec<Member>,
    /// The first list after a welcome tells who was there before us, which is no news.
    awaits_whole_list: bool,
    /// The last players who left, and why.
    departures: VecDeque<(MemberId, Reason)>,
    highest_id: MemberId,
    /// In a room.
    leader: Option<MemberId>,
}

impl Roster {
    pub(super) fn members(&self) -> &[Member] {
        &self.members
    }

    fn position(&self, id: MemberId) -> Option<usize> {
        self.members.iter().position(|member| member.id() == id)
    }

    pub(super) fn get(&self, id: MemberId) -> Option<&Member> {
        self.members.get(self.position(id)?)
    }

    pub(crate) fn leader(&self) -> Option<&Member> {
        self.get(self.leader?)
    }

    pub(super) fn set_leader(&mut self, leader: Option<MemberId>, notices: &mut Notices) {
        if std::mem::replace(&mut self.leader, leader) != leader
            && let Some(leader) = self.leader()
        {
            notices.push(Notice::LeaderChanged(leader.clone()));
        }
    }

    /// The next list is everyone.
    pub(super) fn expect_whole_list(&mut self) {
        self.awaits_whole_list = true;
    }

    pub(super) fn clear_ready_flags(&mut self) {
        for member in &mut self.members {
            member.ready = false;
        }
    }

    pub(super) fn update(&mut self, members: Vec<Member>, notices: &mut Notices) {
        let is_news = !std::mem::take(&mut self.awaits_whole_list);
        if !is_news {
            self.members.clear();
        }
        for mut member in members {
            self.highest_id = self.highest_id.max(member.id());
            let is_here = member.activity != Activity::Dropped;
            let old = self.position(member.id()).map(|at| self.members.remove(at));
            if let Some(old) = old {
                member.lag = old.lag;
                if is_here && old.activity == Activity::Dropped {
                    notices.push(Notice::Returned(member.clone()));
                }
                if (old.seat, old.data()) != (member.seat, member.data()) {
                    notices.push(Notice::Changed(member.clone()));
                }
            } else if is_news && is_here {
                notices.push(Notice::Joined(member.clone()));
            }
            match self
                .members
                .binary_search_by_key(&member.seat, |it| it.seat)
            {
                Ok(at) => self.members[at] = member,
                Err(at) => self.members.insert(at, member),
            }
        }
    }

    pub(super) fn remove(&mut self, id: MemberId, held: bool, why: Reason, notices: &mut Notices) {
        let Some(at) = self.position(id) else { return };
        if held {
            let member = &mut self.members[at];
            member.activity = Activity::Dropped;
            member.peer = None;
            notices.push(Notice::Dropped(member.clone(), why));
        } else {
            if self.members[at].player().is_some() {
                if self.departures.len() == MAX_MEMBERS {
                    self.departures.pop_front();
                }
                self.departures.push_back((id, why.clone()));
            }
            notices.push(Notice::Left(self.members.remove(at), why));
        }
    }

    /// The last players who left, and why.
    pub(super) fn departures(&self) -> Vec<(MemberId, Reason)> {
        self.departures.iter().cloned().collect()
    }

    /// The highest id that any member has had.
    pub(crate) fn highest_id(&self) -> MemberId {
        self.highest_id
    }

    /// How the seats differ from those in `state`. Whoever has only said goodbye keeps theirs, since
    /// players leave when the evening's last save is made.
    pub(crate) fn untold(&self, state: &MatchState) -> Vec<Untold> {
        let seats = 0..state.players.len();
        seats
            .filter_map(|seat| self.untold_of(seat, state))
            .collect()
    }

    fn untold_of(&self, seat: usize, state: &MatchState) -> Option<Untold> {
        let (told, is_taken) = (
            &state.players[seat],
            state.players[seat].presence != Presence::Absent,
        );
        let departure = self
            .departures
            .iter()
            .rfind(|it| is_taken && it.0 == told.occupant.id);
        let why = departure.map(|it| it.1.clone());
        let now = self.members.iter().find(|it| it.seat == seat);
        // A frame can overtake the roster's news, and then the world knows better.
        let is_new = |it: &&Member| {
            (why.is_some() || it.id() > told.occupant.id)
                && state
                    .seated()
                    .all(|(_, other)| other.occupant.id != it.id())
        };
        let has_changed = |it: &&Member| {
            is_taken
                && it.id() == told.occupant.id
                && (it.occupant != told.occupant || it.claim != told.claim)
        };
        let (owner, leave) = match (now.filter(is_new), now.filter(has_changed)) {
            (Some(new), _) => (Some(new), why.filter(|it| *it != Reason::SeatGiven)),
            (_, Some(same)) => (Some(same), None),
            _ => (
                None,
                Some(why.filter(|it| matches!(it, Reason::Kicked(_) | Reason::Banned(_)))?),
            ),
        };
        let owner = owner.map(|it| (it.occupant.clone(), it.claim));
        Some(Untold {
            player: PlayerId(seat as u16),
            leave,
            owner,
        })
    }

    pub(super) fn update_lag(&mut self, rows: &[u8]) -> Result<(), Malformed> {
        let mut reader = Reader::new(rows);
        while !reader.is_empty() {
            let (seat, lag) = (read_seat(&mut reader)?, Lag::decode(&mut reader)?);
            if let Ok(at) = self.members.binary_search_by_key(&seat, |it| it.seat) {
                self.members[at].lag = lag;
            }
        }
        Ok(())
    }
}
