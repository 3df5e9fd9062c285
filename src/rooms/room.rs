//! One room's life on the relay, from its opening or its file to its end or its sleep.

use web_time::Instant;

use super::event::{News, RoomEvent};
use super::file::{Plaque, RoomFile};
use super::keeper::Keeper;
use super::listing::RoomInfo;
use super::store::Store;
use crate::endpoint::{self, Endpoint, JoinRequest};
use crate::lockstep::{Nanos, SECOND, Stamp};
use crate::reason::Reason;
use crate::session::{Error, Event, Relay, Waking};

/// The longest between polls while a match runs, and while players only wait.
const BUSY_REST: Nanos = SECOND / 50;
const QUIET_REST: Nanos = SECOND / 10;
/// How long a stored room stays in memory with nobody in it, and how long an empty lobby is kept.
const SLEEP_AFTER: Nanos = 10 * SECOND;
const LOBBY_PATIENCE: Nanos = 60 * SECOND;
/// No grace period keeps a room that is not stored for longer than this.
const MATCH_PATIENCE: Nanos = 600 * SECOND;
const WORLD_PATIENCE: Nanos = 60 * SECOND;
const MEASURE_INTERVAL: Nanos = SECOND / 4;
/// What a room holds besides its frames, snapshots and transfers, and what each seat and connection adds.
pub(super) const ROOM_BYTES: u64 = 128 * 1024;
const SEAT_BYTES: u64 = 3 * 1024;
const CONNECTION_BYTES: u64 = 48 * 1024;

enum Stage {
    Waking(Box<Waking>),
    Open(Box<Relay>),
    /// It has told its players to come back later, and has this last file to write.
    Suspended(Box<Endpoint>, Option<(Box<RoomFile>, Stamp)>),
    Gone,
}

/// What is next for a room.
pub(super) enum Fate {
    /// It needs a poll by then, or with `None` only when something arrives.
    Rest(Option<Nanos>),
    /// It leaves the memory, and its file stays.
    Sleep,
    Close(Reason),
}

/// What a room's poll works with.
pub(super) struct Turn<'a> {
    pub(super) instant: Instant,
    pub(super) now: Nanos,
    pub(super) connections: usize,
    pub(super) store: Option<&'a mut Store>,
    pub(super) news: &'a mut News,
}

pub(super) struct Room {
    plaque: Plaque,
    stage: Stage,
    /// If it lasts.
    keeper: Option<Keeper>,
    empty_since: Option<Nanos>,
    bytes: u64,
    measure_at: Nanos,
}

impl Room {
    pub(super) fn open(plaque: Plaque, relay: Relay, keeper: Option<Keeper>) -> Self {
        Self::new(plaque, Stage::Open(Box::new(relay)), keeper)
    }

    pub(super) fn wake(plaque: Plaque, waking: Waking, keeper: Keeper) -> Self {
        Self::new(plaque, Stage::Waking(Box::new(waking)), Some(keeper))
    }

    fn new(plaque: Plaque, stage: Stage, keeper: Option<Keeper>) -> Self {
        Self {
            plaque,
            stage,
            keeper,
            empty_since: None,
            bytes: 0,
            measure_at: 0,
        }
    }

    pub(super) fn plaque(&self) -> &Plaque {
        &self.plaque
    }

    /// The memory that it held a moment ago.
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn keeper_mut(&mut self) -> Option<&mut Keeper> {
        self.keeper.as_mut()
    }

    /// `None` unless it is public and has a player.
    pub(super) fn info(&self) -> Option<RoomInfo> {
        let (Stage::Open(relay), Some(name)) = (&self.stage, &self.plaque.public_name) else {
            return None;
        };
        let sequencer = relay.hub().sequencer();
        let players = sequencer.player_count() as u16;
        (players > 0 && self.empty_since.is_none()).then(|| RoomInfo {
            code: self.plaque.code,
            name: name.clone(),
            players,
            max_players: sequencer.settings().max_players() as u16,
            joinable: sequencer.is_joinable(),
            is_in_lobby: sequencer.is_in_lobby(),
            has_password: self.plaque.secret.is_some(),
        })
    }

    pub(super) fn approve(
        &mut self,
        request: &JoinRequest,
        account: Option<&str>,
    ) -> Result<(), Error> {
        match &mut self.stage {
            Stage::Waking(waking) => waking.approve(request, account),
            Stage::Open(relay) => relay.hub_mut().approve(request, account),
            Stage::Suspended(..) | Stage::Gone => Ok(()),
        }
    }

    pub(super) fn reject(&mut self, request: &JoinRequest, text: &str) {
        match &mut self.stage {
            Stage::Waking(waking) => waking.endpoint().reject(request, text),
            Stage::Open(relay) => relay.messages().reject(request, text),
            Stage::Suspended(..) | Stage::Gone => {}
        }
    }

    /// Ends its match for good.
    pub(super) fn close(&mut self, text: &str) {
        match &mut self.stage {
            Stage::Open(relay) => relay.close(text),
            _ => {
                self.suspend(Reason::Closed(text.into()));
                self.keeper = None;
            }
        }
    }

    /// Sends its players away: with `reason` if it lasts, and otherwise by closing it with `text`.
    pub(super) fn vacate(&mut self, reason: Reason, text: &str) {
        let has_nothing = self.empty_since.is_some()
            && matches!(&self.stage, Stage::Open(relay) if !relay.hub().has_world());
        match self.keeper.is_some() && !has_nothing {
            true => self.suspend(reason),
            false => self.close(text),
        }
    }

    fn suspend(&mut self, reason: Reason) {
        let (endpoint, file) = match std::mem::replace(&mut self.stage, Stage::Gone) {
            Stage::Open(mut relay) if relay.hub().sequencer().closed_by().is_none() => {
                let stamp = relay.hub().sequencer().stamp();
                let file = file(&self.plaque, &relay).map(|it| (Box::new(it), stamp));
                (relay.hub_mut().take_endpoint(), file)
            }
            Stage::Waking(waking) => (Some(waking.into_endpoint()), None),
            other => return self.stage = other,
        };
        if let Some(mut endpoint) = endpoint {
            endpoint.close_with(reason);
            self.stage = Stage::Suspended(Box::new(endpoint), file);
        }
        self.keeper.iter_mut().for_each(Keeper::hurry);
    }

    /// Under Paced an input matters only once a frame is sealed, so a running match needs no poll before that.
    pub(super) fn is_patient(&self) -> bool {
        matches!(&self.stage, Stage::Open(relay)
            if relay.time_to_next_frame().is_some() && !relay.hub().sequencer().settings().is_strict())
    }

    pub(super) fn poll(&mut self, mut turn: Turn<'_>) -> Fate {
        let (code, now) = (self.plaque.code, turn.now);
        self.empty_since = (turn.connections == 0).then(|| self.empty_since.unwrap_or(now));
        if let Stage::Waking(waking) = &mut self.stage {
            let is_complete = waking.poll(turn.instant);
            while let Some(request) = waking.next_request() {
                let event = Event::Endpoint(endpoint::Event::JoinRequest(request));
                turn.news.push(RoomEvent::Match(code, event));
            }
            if !is_complete {
                return match self.empty_since.map(|since| since + SLEEP_AFTER) {
                    Some(at) if at <= now => Fate::Sleep,
                    at => Fate::Rest(at.or(Some(now + BUSY_REST))),
                };
            }
        }
        self.stage = match std::mem::replace(&mut self.stage, Stage::Gone) {
            Stage::Waking(waking) => match waking.conclude() {
                Ok(relay) => Self::open_or_put_back(relay, turn.instant),
                Err(error) => {
                    turn.news
                        .push(RoomEvent::NotStored(code, error.to_string()));
                    Stage::Gone
                }
            },
            other => other,
        };
        match &mut self.stage {
            Stage::Open(_) => self.play(turn),
            Stage::Suspended(endpoint, file) => {
                endpoint.poll(turn.instant);
                while endpoint.next_control().is_some() {}
                let rest = (!endpoint.is_closed()).then_some(now + BUSY_REST);
                let Some(keeper) = &mut self.keeper else {
                    return rest.map_or(Fate::Close(Reason::Closed(String::new())), |it| {
                        Fate::Rest(Some(it))
                    });
                };
                file.take_if(|(_, stamp)| keeper.has(*stamp));
                let (Some((file, stamp)), Some(store)) = (file, &mut turn.store) else {
                    return rest.map_or(Fate::Sleep, |it| Fate::Rest(Some(it)));
                };
                if keeper.due(*stamp, false).is_some_and(|due| due <= now) {
                    keeper.begin(*stamp, 0, now);
                    store.write(RoomFile::clone(file));
                }
                Fate::Rest(rest.into_iter().chain(keeper.due(*stamp, false)).min())
            }
            Stage::Waking(_) | Stage::Gone => Fate::Sleep,
        }
    }

    /// If nobody got a seat, the file stays as it is: players who have more of the match may yet come.
    fn open_or_put_back(mut relay: Relay, instant: Instant) -> Stage {
        if relay.members().any(|member| member.peer().is_some()) {
            return Stage::Open(Box::new(relay));
        }
        relay.poll(instant);
        let Some(mut endpoint) = relay.hub_mut().take_endpoint() else {
            return Stage::Gone;
        };
        endpoint.close_with(Reason::Lost("the room was put away".into()));
        Stage::Suspended(Box::new(endpoint), None)
    }

    fn play(&mut self, mut turn: Turn<'_>) -> Fate {
        let (Stage::Open(relay), code, now) = (&mut self.stage, self.plaque.code, turn.now) else {
            return Fate::Sleep;
        };
        relay.poll(turn.instant);
        while let Some(event) = relay.next_event() {
            if !matches!(event, Event::Endpoint(endpoint::Event::Message(_))) {
                turn.news.push(RoomEvent::Match(code, event));
            }
        }
        let (hub, is_in_use) = (relay.hub(), turn.connections > 0);
        let sequencer = hub.sequencer();
        if now >= self.measure_at {
            self.measure_at = now + MEASURE_INTERVAL;
            self.bytes = ROOM_BYTES
                + SEAT_BYTES * sequencer.settings().seats() as u64
                + CONNECTION_BYTES * turn.connections as u64
                + hub.held_bytes() as u64;
        }
        if let Some(reason) = sequencer.closed_by() {
            return match relay.is_closed() {
                true => Fate::Close(reason.clone()),
                false => Fate::Rest(Some(now + BUSY_REST)),
            };
        }
        if sequencer.has_lost_world() {
            self.suspend(Reason::Lost(
                "the room goes back to its last stored world".into(),
            ));
            return Fate::Rest(Some(now));
        }

        let rest = match sequencer.is_active() || hub.is_closing() {
            true => Some(
                relay
                    .time_to_next_frame()
                    .unwrap_or(BUSY_REST)
                    .min(BUSY_REST),
            ),
            false if is_in_use && !sequencer.is_in_lobby() => Some(BUSY_REST),
            false => is_in_use.then_some(QUIET_REST),
        };
        let (stamp, mut write_at, mut is_safe) = (sequencer.stamp(), None, true);
        if let Some((keeper, store)) = self.keeper.as_mut().zip(turn.store.as_mut()) {
            // A room that has woken without its world gets it from a player within moments.
            let is_patient = !sequencer.can_be_written() && relay.age() < WORLD_PATIENCE;
            if keeper.due(stamp, is_in_use).is_some_and(|due| due <= now) && !is_patient {
                match file(&self.plaque, relay) {
                    Some(file) => {
                        keeper.begin(stamp, self.bytes, now);
                        store.write(file);
                    }
                    None if keeper.fail(now) => {
                        let why = "no player supplies its world; the game's Save steps fail, or the world is too large";
                        turn.news.push(RoomEvent::NotStored(code, why.into()));
                    }
                    None => {}
                }
            }
            write_at = keeper.due(stamp, is_in_use).filter(|_| !is_patient);
            is_safe = keeper.has(stamp) || !sequencer.can_be_written();
        }

        let keeps = self.keeper.is_some() && hub.has_world();
        let patience = match keeps {
            true => SLEEP_AFTER,
            false if sequencer.is_in_lobby() => LOBBY_PATIENCE,
            false => MATCH_PATIENCE,
        };
        let end_at = self.empty_since.map(|since| since + patience);
        match end_at.filter(|&at| at <= now) {
            Some(_) if !keeps => Fate::Close(Reason::Finished),
            Some(_) if is_safe => Fate::Sleep,
            _ => {
                let times = [
                    rest.map(|it| now + it),
                    write_at,
                    end_at.filter(|&at| at > now),
                ];
                Fate::Rest(times.into_iter().flatten().min())
            }
        }
    }
}

fn file(plaque: &Plaque, relay: &Relay) -> Option<RoomFile> {
    let (rules, chronicle) = relay.hub().chronicle()?;
    Some(RoomFile {
        plaque: plaque.clone(),
        rules,
        chronicle,
    })
}
