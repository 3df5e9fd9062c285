//! Those who have lost a seat and come back as someone new, in case the news of that never reached them.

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
    /// Whether that was in an earlier run of the game, whose session has no say any more.
    pub(crate) has_restarted: bool,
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

    /// The member `old` has moved to another seat, where it is `member` and has `token`.
    pub(super) fn relocate(&mut self, old: MemberId, member: MemberId, token: SeatToken) {
        for comeback in self.0.iter_mut().filter(|it| it.member == old) {
            (comeback.member, comeback.token) = (member, token);
        }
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
            if vouched != Some(former.member) && (claim.is_none() || claim != former.claim) {
                continue;
            }
            if former.has_restarted && hello.rejoin.is_some() {
                break;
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
