//! What a session shows to a host: who it is, and whose frames it has.

use std::time::Duration;

use crate::ids::MemberId;
use crate::lockstep::clock::{Nanos, nanos};
use crate::lockstep::downstream::Welcome;
use crate::lockstep::hello::{Bookmark, Build, Hello, Rejoin};
use crate::lockstep::member::SeatIndex;
use crate::lockstep::succession::{Tail, Ticket, Voucher};
use crate::lockstep::token::SeatToken;

/// What the host said of this session when it last welcomed it.
#[derive(Debug, Clone, Copy)]
struct Pass {
    host_id: u64,
    member: MemberId,
    tenure: u64,
    seat: SeatIndex,
    redial_limit: Duration,
    epoch: Option<u64>,
    ticket: Option<Ticket>,
}

/// The host whose frames a session has.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Source {
    pub(crate) host_id: u64,
    pub(crate) epoch: u64,
}

/// How a welcome compares with what went before.
#[derive(Debug, Clone, Copy)]
pub(super) struct Renewal {
    pub(crate) is_same_member: bool,
    pub(crate) is_same_host: bool,
    /// The host is another, which has taken the match over.
    pub(crate) has_moved: bool,
}

#[derive(Debug)]
pub(super) struct Papers {
    spectate: bool,
    token: Option<SeatToken>,
    pass: Option<Pass>,
    /// After a change of host, it is the old one until the new one has said where its frames go on.
    source: Source,
    /// The game has yet to hear of a change of host.
    has_new_host: bool,
}

impl Papers {
    pub(super) fn new(spectate: bool, token: Option<SeatToken>) -> Self {
        Self {
            spectate,
            token: token.filter(|_| !spectate),
            pass: None,
            source: Source::default(),
            has_new_host: false,
        }
    }

    pub(super) fn is_spectator(&self) -> bool {
        self.spectate
    }

    pub(super) fn token(&self) -> Option<SeatToken> {
        self.token.filter(|_| !self.spectate)
    }

    pub(super) fn member(&self) -> Option<MemberId> {
        Some(self.pass?.member)
    }

    pub(super) fn ticket(&self) -> Option<Ticket> {
        self.pass?.ticket
    }

    pub(super) fn set_ticket(&mut self, ticket: Ticket) {
        if let Some(pass) = &mut self.pass {
            pass.ticket = Some(ticket);
        }
    }

    pub(super) fn redial_limit(&self) -> Nanos {
        self.pass.map_or(0, |pass| nanos(pass.redial_limit))
    }

    pub(super) fn source(&self) -> Source {
        self.source
    }

    /// With a ticket, the token stays a secret.
    pub(super) fn hello(
        &self,
        ticket: Option<Ticket>,
        bookmark: Option<Bookmark>,
        tail: Option<Tail>,
    ) -> Hello {
        let voucher = ticket.zip(self.pass).map(|(ticket, pass)| Voucher {
            ticket,
            seat: pass.seat,
            claim: self.token.map(|token| token.digest()),
        });
        let rejoin = self.pass.map(|pass| Rejoin {
            host_id: self.source.host_id,
            member: pass.member,
            tenure: pass.tenure,
            bookmark,
        });
        Hello {
            build: Build::this(),
            spectate: self.spectate,
            token: self.token.filter(|_| voucher.is_none()),
            rejoin,
            voucher,
            is_standby: false,
            tail,
        }
    }

    pub(super) fn renew(&mut self, welcome: &Welcome) -> Renewal {
        let old = self.pass.replace(Pass {
            host_id: welcome.host_id,
            member: welcome.member,
            tenure: welcome.tenure,
            seat: welcome.seat,
            redial_limit: welcome.redial_limit,
            epoch: welcome.epoch,
            ticket: welcome.ticket,
        });
        self.token = welcome.token.or(self.token);
        let is_same_host = self.source.host_id == welcome.host_id;
        let has_moved = !is_same_host && old.and_then(|old| old.epoch).and(welcome.epoch).is_some();
        self.has_new_host |= has_moved && old.is_some_and(|old| old.host_id != welcome.host_id);
        Renewal {
            is_same_member: old.is_some_and(|old| old.member == welcome.member),
            is_same_host,
            has_moved,
        }
    }

    /// The frames are now those of the host who last welcomed it. Returns whether they were another's.
    pub(super) fn adopt_host(&mut self) -> bool {
        let Some(pass) = self.pass else { return false };
        let source = Source {
            host_id: pass.host_id,
            epoch: pass.epoch.unwrap_or(0),
        };
        std::mem::replace(&mut self.source, source).host_id != pass.host_id
    }

    /// The new host's epoch, once for each change of host.
    pub(super) fn take_new_epoch(&mut self) -> Option<u64> {
        let epoch = self.pass.and_then(|pass| pass.epoch).unwrap_or(0);
        std::mem::take(&mut self.has_new_host).then_some(epoch)
    }
}
