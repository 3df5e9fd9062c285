//! Saves a match in the midst of the faults, and seats its players again in a second one.

use std::fmt;
use std::time::Duration;

use tickwire::{MemberId, PlayerId, SeatToken};

use super::coverage::Situation;
use super::faults::Fault;
use super::peer::Peer;
use super::plan::Draw;
use super::stage::Stage;
use super::timeline::{Seats, Sitter};

/// A save, and what its players need to come back to it.
#[derive(Clone)]
pub struct Save {
    pub bytes: Vec<u8>,
    pub tick: u64,
    pub author: Option<PlayerId>,
    pub game_settings: Vec<u8>,
    /// The roster before `tick`, which is known once the match has been checked.
    pub seats: Seats,
    /// By the save itself, which may be ahead of its world.
    owners: Vec<(Option<PlayerId>, MemberId)>,
    tokens: Vec<(String, PlayerId, SeatToken)>,
}

impl fmt::Debug for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} by {:?}", self.seats, self.author)
    }
}

impl Save {
    fn token(&self, seat: PlayerId) -> Option<SeatToken> {
        let name = &self.seats.get(&seat)?.name;
        let mut tokens = self.tokens.iter().rev();
        let found = tokens.find(|it| it.0 == *name && it.1 == seat);
        found.map(|it| it.2)
    }

    /// The seats whose owners can come back.
    pub fn claims(&self) -> Vec<(PlayerId, String, SeatToken)> {
        let claim =
            |(&seat, sitter): (_, &Sitter)| Some((seat, sitter.name.clone(), self.token(seat)?));
        self.seats.iter().filter_map(claim).collect()
    }

    pub fn seat_of(&self, name: &str) -> Option<PlayerId> {
        let found = self.seats.iter().find(|(_, sitter)| sitter.name == name);
        found.map(|(&seat, _)| seat)
    }
}

impl Stage {
    /// Someone who is in the match saves it.
    pub fn save(&mut self) {
        let authors = self
            .peers
            .iter()
            .filter(|it| it.is_live() && it.playing.holds() && !it.has_left);
        let authors = Vec::from_iter(authors.map(|peer| peer.index));
        if authors.is_empty() {
            return;
        }
        let admitted = self.peers.iter().filter(|peer| peer.was_admitted());
        let token = |peer: &Peer| Some((peer.name.clone(), peer.player?, peer.token?));
        let tokens = admitted.filter_map(token).collect();
        let peer = &mut self.peers[self.rng.pick(&authors)];
        let world = peer.engine.world.saved(self.plan.ballast_bytes);
        let saved = peer.live().unwrap().save_bytes(world).unwrap();
        self.save = Some(Save {
            bytes: saved.to_bytes(),
            tick: peer.engine.next_tick(),
            author: peer.player,
            game_settings: self.game_settings.clone(),
            seats: Seats::new(),
            owners: saved
                .members()
                .iter()
                .map(|it| (it.player(), it.id()))
                .collect(),
            tokens,
        });
    }

    /// The match that goes on from this one's save, if anyone can come back to it.
    pub fn continuation(&mut self) -> Option<Self> {
        let save = self.save.take().filter(|it| !it.claims().is_empty())?;
        // `tests/lockstep/saves.rs` goes on from saves whose seats changed after their last tick.
        let seats = save.seats.iter().map(|(&seat, it)| (Some(seat), it.member));
        let has_banned = (save.seats.values()).any(|it| self.bans_on(&it.name).next().is_some());
        if has_banned || !seats.eq(save.owners.iter().copied()) {
            return None;
        }
        Some(Self::open(self.plan.continued(save), self.rng.fork()))
    }

    /// The hosting player's name and token. Whoever saved needs no token.
    pub fn draw_host(&mut self) -> (String, Option<SeatToken>) {
        let Some(save) = &self.plan.save else {
            return (self.new_name(), None);
        };
        let mut claims = save.claims();
        let (seat, name, token) = claims.swap_remove(self.rng.below(claims.len() as u64) as usize);
        let needs_token = save.author != Some(seat) || self.rng.chance(0.5);
        (name, needs_token.then_some(token))
    }

    /// The saved players come in any order. Some are late, and some stay away.
    pub fn draw_heirs(&mut self) {
        let claims = self.plan.save.iter().flat_map(Save::claims);
        let storm = self.plan.storm.as_millis() as u64;
        for (seat, name, _) in claims.collect::<Vec<_>>() {
            match self.rng.below(8) {
                _ if self.lives(&name).next().is_some() => {}
                0 => self.later(Fault::OpenSeat, 0, storm),
                1 => self.later(Fault::Heir(seat), 1000, storm),
                _ => self.later(Fault::Heir(seat), 0, 300),
            }
        }
    }

    pub fn join_as_heir(&mut self, seat: PlayerId) {
        let claims = self.plan.save.as_ref().unwrap().claims();
        let (_, name, token) = claims.into_iter().find(|claim| claim.0 == seat).unwrap();
        if self.host().is_some() {
            let index = self.join(name, false, Some(token));
            self.peers[index].is_restart = true;
        }
    }

    /// Whether this saved player had no sound connection in their own seat when the match began.
    pub fn stayed_away(&self, name: &str) -> bool {
        let seat = self.plan.save.as_ref().and_then(|it| it.seat_of(name));
        let came = self.lives(name).any(|peer| {
            let until_start = Duration::ZERO..self.watch.started_at();
            let mut admissions = peer.admissions();
            admissions.any(|at| self.watch.was_in_lobby(at))
                && (peer.player == seat || !self.was_opened(name))
                && peer.ended_at > until_start.end
                && !self.outages(peer).touches(&until_start)
                && !peer.has_left
        });
        seat.is_some() && !came
    }

    /// Whoever comes back has their own seat, in a match with the same seed.
    pub fn check_heirs(&mut self) {
        let Some(save) = &self.plan.save else { return };
        for peer in self.peers.iter().filter(|it| it.was_admitted()) {
            let index = peer.index;
            assert!(
                peer.seed.is_none_or(|it| it == self.plan.seed),
                "peer {index}'s seed"
            );
            if let Some(seat) = save.seat_of(&peer.name)
                && self.removals(&peer.name).next().is_none()
            {
                assert_eq!(peer.player, Some(seat), "peer {index}'s saved seat");
                self.coverage
                    .note(Situation::SavedSeat, !self.is_host(peer));
            }
        }
    }
}
