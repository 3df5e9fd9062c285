//! A peer's copy of the host's roster.

use crate::lockstep::member::{Activity, Lag, Member, SeatIndex, read_seat};
use crate::lockstep::notice::{Notice, Notices};
use crate::reason::Reason;
use crate::wire::{Malformed, Reader};

/// Members in seat order, at most one to a seat.
#[derive(Debug, Default)]
pub(super) struct Roster(Vec<Member>);

impl Roster {
    pub(super) fn members(&self) -> &[Member] {
        &self.0
    }

    fn find(&self, seat: SeatIndex) -> Result<usize, usize> {
        self.0.binary_search_by_key(&seat, |member| member.seat)
    }

    pub(super) fn get(&self, seat: SeatIndex) -> Option<&Member> {
        self.0.get(self.find(seat).ok()?)
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn clear_ready_flags(&mut self) {
        for member in &mut self.0 {
            member.ready = false;
        }
    }

    /// The first list after a welcome tells who was there before us, which is no news.
    pub(super) fn update(&mut self, members: Vec<Member>, notices: &mut Notices) {
        let is_news = !self.0.is_empty();
        for mut member in members {
            match self.find(member.seat) {
                Ok(index) => {
                    let old = &mut self.0[index];
                    member.lag = old.lag;
                    if old.activity == Activity::Dropped && member.activity != Activity::Dropped {
                        notices.push(Notice::Returned(member.clone()));
                    }
                    *old = member;
                }
                Err(index) => {
                    if is_news {
                        notices.push(Notice::Joined(member.clone()));
                    }
                    self.0.insert(index, member);
                }
            }
        }
    }

    pub(super) fn remove(
        &mut self,
        seat: SeatIndex,
        held: bool,
        why: Reason,
        notices: &mut Notices,
    ) {
        let Ok(index) = self.find(seat) else { return };
        if held {
            let member = &mut self.0[index];
            (member.activity, member.peer) = (Activity::Dropped, None);
            notices.push(Notice::Dropped(member.clone(), why));
        } else {
            notices.push(Notice::Left(self.0.remove(index), why));
        }
    }

    pub(super) fn update_lag(&mut self, rows: &[u8]) -> Result<(), Malformed> {
        let mut reader = Reader::new(rows);
        while !reader.is_empty() {
            let (seat, lag) = (read_seat(&mut reader)?, Lag::decode(&mut reader)?);
            if let Ok(index) = self.find(seat) {
                self.0[index].lag = lag;
            }
        }
        Ok(())
    }
}
