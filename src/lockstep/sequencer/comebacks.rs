//! Those who have a new token, after they lost a seat or were moved, in case the news of that never reached them.

use std::collections::VecDeque;

use crate::ids::MemberId;
use crate::lockstep::hello::{Hello, Rejoin};
use crate::lockstep::limits::MAX_MEMBERS;
use crate::lockstep::token::{SeatToken, TokenDigest};

/// Who someone has proved to have been.
#[derive(Debug, Clone, Copy)]
pub(super) struct FormerSelf {
    pub(crate) member: MemberId,
    pub(crate) claim: Option<TokenDigest>,
    pub(crate) heir: Heir,
}

/// Which of those who prove to be a former self go on as the new one.
#[derive(Debug, Clone, Copy)]
pub(super) enum Heir {
    Anyone,
    /// The game was started again, so a session that dials again by itself has no say any more.
    Restart,
    /// Only the session with this tenure. For everyone else, the proof still claims a saved seat.
    Session(u64),
}

#[derive(Debug)]
struct Comeback {
    former: FormerSelf,
    member: MemberId,
    token: SeatToken,
}

/// The latest, oldest first.
#[derive(Debug, Default)]
pub(super) struct Comebacks(VecDeque<Comeback>);

impl Comebacks {
    pub(super) fn note(&mut self, former: FormerSelf, member: MemberId, token: SeatToken) {
        if self.0.len() == MAX_MEMBERS {
            self.0.pop_front();
        }
        self.0.push_back(Comeback {
            former,
            member,
            token,
        });
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Makes a hello what it would be had every welcome from `host_id` arrived. `vouched` is the member whose
    /// ticket it has. Returns the token that its sender may lack.
    pub(super) fn update(
        &self,
        hello: &mut Hello,
        mut vouched: Option<MemberId>,
        host_id: u64,
    ) -> Option<SeatToken> {
        let (mut claim, mut news) = (hello.token.map(|it| it.digest()), None);
        for Comeback {
            former,
            member,
            token,
        } in &self.0
        {
            // A ticket outlives a move that keeps the id. The claim beside it says whether the news has arrived.
            let has_ticket = vouched == Some(former.member)
                && (former.member != *member
                    || hello.voucher.is_some_and(|it| it.claim == former.claim));
            if !has_ticket && (claim.is_none() || claim != former.claim) {
                continue;
            }
            match (former.heir, hello.rejoin.map(|it| it.tenure)) {
                (Heir::Restart, Some(_)) => break,
                (Heir::Session(own), tenure) if tenure != Some(own) => continue,
                _ => {}
            }
            (vouched, claim, news) = (Some(*member), Some(token.digest()), Some(*token));
            (hello.token, hello.voucher) = (news, None);
            hello.rejoin = hello.rejoin.map(|rejoin| Rejoin {
                host_id,
                member: *member,
                bookmark: None,
                ..rejoin
            });
        }
        news
    }
}
