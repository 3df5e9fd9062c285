//! Whoever hosts: the first peer, or a relay.

use std::time::{Duration, Instant};

use tickwire::sim::SimTransport;
use tickwire::{Activity, Event, Member, MemberId, PlayerId, Relay, Session, State, Tick};

use super::bans::BAN_TEXT;
use super::game::{Recording, World, disk};
use super::peer::News;
use super::plan::Plan;
use super::rematch::Rematch;
use crate::memory::footprint;

pub const KICK_TEXT: &str = "out";

/// A relay for one match, which it records.
pub struct Hub {
    /// `None` once the process is gone.
    pub relay: Option<Relay>,
    pub recording: Recording,
    pub news: News,
    pub frame: Duration,
    pub frozen_until: Duration,
    /// Whether its first match has ended. `news` stops there.
    pub has_ended: bool,
    pub closes_at_end: bool,
    pub footprint_bytes: usize,
}

impl Hub {
    pub fn new(listener: SimTransport, plan: &Plan, frame: Duration) -> Self {
        let mut relay = Relay::host(listener, plan.config("relay"), plan.rules()).unwrap();
        let (disk, recording) = disk();
        relay.record(disk).unwrap();
        Self {
            relay: Some(relay),
            recording,
            news: News::new(),
            frame,
            frozen_until: Duration::ZERO,
            has_ended: false,
            closes_at_end: true,
            footprint_bytes: 0,
        }
    }

    pub fn poll(&mut self, epoch: Instant, at: Duration) {
        let Some(relay) = &mut self.relay else { return };
        relay.poll(epoch + at);
        while let Some(event) = relay.next_event() {
            let is_end = matches!(event, Event::Ended(_));
            if is_end && self.closes_at_end {
                relay.close("");
            }
            if !self.has_ended {
                self.news.push((at, event));
            }
            self.has_ended |= is_end;
        }
    }

    pub fn exit(&mut self) {
        self.footprint_bytes += footprint(self.relay.take());
    }
}

/// What a hosting session and a relay can both do.
pub enum Host<'a> {
    Player(&'a mut Session<World>),
    Relay(&'a mut Relay),
}

impl Host<'_> {
    pub fn line(&self) -> tickwire::HostLine {
        match self {
            Self::Player(it) => it.host_line(),
            Self::Relay(it) => it.host_line(),
        }
    }

    pub fn tick(&self) -> u64 {
        match self {
            Self::Player(session) => session.tick().get(),
            Self::Relay(relay) => relay.tick().get(),
        }
    }

    pub fn members(&self) -> Vec<Member> {
        match self {
            Self::Player(session) => session.members().to_vec(),
            Self::Relay(relay) => relay.members().collect(),
        }
    }

    pub fn is_in_lobby(&self) -> bool {
        match self {
            Self::Player(session) => matches!(session.state(), State::Connecting | State::Lobby),
            Self::Relay(relay) => relay
                .members()
                .all(|it| matches!(it.activity(), Activity::InLobby | Activity::Dropped)),
        }
    }

    /// Returns whether the lobby was still open.
    pub fn set_game_settings(self, bytes: &[u8]) -> bool {
        let outcome = match self {
            Self::Player(session) => session.set_game_settings(bytes),
            Self::Relay(relay) => relay.set_game_settings(bytes),
        };
        assert!(matches!(
            outcome,
            Ok(()) | Err(tickwire::Error::LobbyClosed)
        ));
        outcome.is_ok()
    }

    /// Ends the lobby, if it is still open and has a player.
    pub fn start(self) {
        let started = match self {
            Self::Player(session) => session.start(),
            Self::Relay(relay) => relay.start(),
        };
        assert!(matches!(
            started,
            Ok(()) | Err(tickwire::Error::LobbyClosed | tickwire::Error::NoPlayers)
        ));
    }

    /// Returns whether the member was there to be kicked.
    pub fn kick(&mut self, member: &Member) -> bool {
        match self {
            Self::Player(session) => session.kick(member, KICK_TEXT).is_ok(),
            Self::Relay(relay) => relay.kick(member, KICK_TEXT).is_ok(),
        }
    }

    /// Returns whether the member was there to be banned.
    pub fn ban(&mut self, member: &Member) -> bool {
        match self {
            Self::Player(session) => session.ban(member, BAN_TEXT).is_ok(),
            Self::Relay(relay) => relay.ban(member, BAN_TEXT).is_ok(),
        }
    }

    pub fn unban(&mut self, member: MemberId) {
        match self {
            Self::Player(session) => session.unban(member).unwrap(),
            Self::Relay(relay) => relay.unban(member).unwrap(),
        }
    }

    pub fn open_seat(self, seat: PlayerId) -> bool {
        match self {
            Self::Player(session) => session.open_seat(seat).is_ok(),
            Self::Relay(relay) => relay.open_seat(seat).is_ok(),
        }
    }

    pub fn rematch(self, rematch: Rematch) {
        let outcome = match (self, rematch) {
            (Self::Player(session), Rematch::AtOnce) => session.rematch(),
            (Self::Player(session), Rematch::ByTheLobby) => session.return_to_lobby(),
            (Self::Relay(relay), Rematch::AtOnce) => relay.rematch(),
            (Self::Relay(relay), Rematch::ByTheLobby) => relay.return_to_lobby(),
        };
        outcome.unwrap();
    }

    pub fn end_at(self, tick: u64) {
        match self {
            Self::Player(session) => session.end_at(Tick::new(tick)).unwrap(),
            Self::Relay(relay) => relay.end_at(Tick::new(tick)),
        }
    }

    pub fn close(self) {
        match self {
            Self::Player(session) => session.leave("bye"),
            Self::Relay(relay) => relay.close("bye"),
        }
    }
}
