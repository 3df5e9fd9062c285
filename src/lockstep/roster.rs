//! A copy of the host's roster, and the news that its changes make.

use super::member::{Activity, Lag, Member, read_seat};
use super::notice::{Notice, Notices};
use crate::ids::MemberId;
use crate::reason::Reason;
use crate::wire::{Malformed, Reader};

/// Members in seat order, at most one to a seat.
#[derive(Debug, Default)]
pub(super) struct Roster {
    members: Vec<Member>,
    /// The first list after a welcome tells who was there before us, which is no news.
    awaits_whole_list: bool,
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
            notices.push(Notice::Left(self.members.remove(at), why));
        }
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
