//! All of a relay's rooms: which there are, what they may take, and when each needs a poll.

use std::collections::{BTreeMap, BTreeSet};

use web_time::Instant;

use super::config::RoomsConfig;
use super::event::{News, RoomEvent, RoomStats};
use super::file::{Plaque, RoomFile};
use super::keeper::Keeper;
use super::listing::{MAX_LISTED, RoomFilter, RoomInfo};
use super::room::{Fate, ROOM_BYTES, Room, Turn};
use super::store::{Outcome, Store};
use super::switchboard::Switchboard;
use crate::endpoint::{AttemptOrigin, Destination, PasswordDigest, room_secret};
use crate::game_id::GameId;
use crate::ids::IdMap;
use crate::lockstep::{MatchConfig, Nanos, nanos};
use crate::reason::Reason;
use crate::room_code::RoomCode;
use crate::session::{Error, NewRoom, Relay, SessionConfig, Waking, random};

/// After a restart, all of the rooms of those who share an address wake at once.
const WAKES_PER_OPENING: usize = 4;

/// Whether a relay takes more rooms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Mode {
    Serving,
    /// Only the rooms that were open when it began may wake.
    Draining(BTreeSet<RoomCode>),
    Closing,
}

struct Entry {
    /// `None` while its file is read.
    room: Option<Room>,
    /// Who opened it, or first asked for a stored one.
    origin: AttemptOrigin,
    due: Option<Nanos>,
    /// The last poll in which it had a turn.
    turn: u64,
}

pub(super) struct Registry {
    config: RoomsConfig,
    session: SessionConfig,
    default_rules: MatchConfig,
    board: Switchboard,
    entries: IdMap<RoomCode, Entry>,
    agenda: BTreeSet<(Nanos, RoomCode)>,
    /// How many of the open rooms each source has opened or woken.
    opened_by: BTreeMap<AttemptOrigin, usize>,
    store: Option<Store>,
    mode: Mode,
    news: News,
    stats: RoomStats,
    turn: u64,
}

impl Registry {
    pub(super) fn new(
        config: RoomsConfig,
        (session, rules): (&SessionConfig, &MatchConfig),
        board: Switchboard,
    ) -> Result<Self, Error> {
        let default_rules = config.rules.clone().unwrap_or_else(|| rules.clone());
        default_rules.settings(0, None)?;
        let store = config
            .world_dir
            .as_deref()
            .map(|dir| Store::open(dir, &config));
        Ok(Self {
            store: store.transpose()?,
            config,
            session: session.clone(),
            default_rules,
            board,
            entries: IdMap::default(),
            agenda: BTreeSet::new(),
            opened_by: BTreeMap::new(),
            mode: Mode::Serving,
            news: News::default(),
            stats: RoomStats::default(),
            turn: 0,
        })
    }

    pub(super) fn config(&self) -> &RoomsConfig {
        &self.config
    }

    pub(super) fn news(&mut self) -> &mut News {
        &mut self.news
    }

    pub(super) fn mode(&self) -> &Mode {
        &self.mode
    }

    pub(super) fn stats(&self) -> RoomStats {
        let store = self.store.as_ref();
        RoomStats {
            open_rooms: self.entries.len(),
            stored_rooms: store.map_or(0, Store::rooms),
            disk_bytes: store.map_or(0, Store::bytes),
            disk_jobs: store.map_or(0, Store::pending),
            ..self.stats
        }
    }

    pub(super) fn next_due(&self) -> Option<Nanos> {
        self.agenda.first().map(|&(due, _)| due)
    }

    /// The room gets a turn in the next poll.
    pub(super) fn room_mut(&mut self, code: RoomCode) -> Option<&mut Room> {
        self.schedule(code, Some(0));
        self.entries.get_mut(&code)?.room.as_mut()
    }

    fn schedule(&mut self, code: RoomCode, due: Option<Nanos>) {
        if let Some(entry) = self.entries.get_mut(&code).filter(|it| it.due != due) {
            if let Some(old) = std::mem::replace(&mut entry.due, due) {
                self.agenda.remove(&(old, code));
            }
            self.agenda.extend(due.map(|due| (due, code)));
        }
    }

    pub(super) fn drain(&mut self) {
        if self.mode == Mode::Serving {
            self.mode = Mode::Draining(self.entries.keys().copied().collect());
        }
    }

    pub(super) fn close(&mut self, text: &str) {
        self.mode = Mode::Closing;
        for code in Vec::from_iter(self.entries.keys().copied()) {
            if let Some(room) = self.room_mut(code) {
                room.vacate(Reason::Lost(text.into()), text);
            }
        }
    }

    /// Whether there is space for one more room, new or `stored`, which holds `bytes`.
    fn check_space(&self, stored: Option<RoomCode>, bytes: u64) -> Result<(), &'static str> {
        // The rooms that are open need space to grow into.
        let headroom = (self.config.memory / 8).max(4 * ROOM_BYTES);
        let is_taken = match &self.mode {
            Mode::Serving => true,
            Mode::Draining(open) => stored.is_some_and(|code| open.contains(&code)),
            Mode::Closing => false,
        };
        if self.config.max_rooms == 0 {
            Err("this relay has no rooms")
        } else if !is_taken {
            Err("the relay is shutting down")
        } else if self.entries.len() >= self.config.max_rooms {
            Err("the relay has as many rooms as it can take; try again later")
        } else if self.stats.memory_bytes + bytes + headroom > self.config.memory {
            Err("the relay has no memory for another room; try again later")
        } else {
            Ok(())
        }
    }

    /// Whether `origin` may open a room, while it has `own` orders under way and everyone's have `bytes`.
    pub(super) fn check_opening(
        &mut self,
        (origin, own): (AttemptOrigin, usize),
        bytes: u64,
    ) -> Result<(), Reason> {
        let (opened, limit) = (
            self.opened_by.get(&origin).unwrap_or(&0),
            self.config.rooms_per_source,
        );
        let outcome = match self.check_space(None, bytes) {
            Ok(()) if opened + own >= limit => Err(format!(
                "one address may have {limit} rooms open; wait for one to close"
            )),
            outcome => outcome.map_err(String::from),
        };
        self.stats.rooms_refused += u64::from(outcome.is_err());
        outcome.map_err(Reason::Refused)
    }

    pub(super) fn open(
        &mut self,
        (origin, game): (AttemptOrigin, GameId),
        (order, password): (NewRoom, Option<PasswordDigest>),
    ) -> Result<RoomCode, Reason> {
        let refusal = |error: Error| Reason::Refused(error.to_string());
        let rules = order.rules.unwrap_or_else(|| self.default_rules.clone());
        let world = rules
            .saved_game
            .as_ref()
            .map_or(0, |it| it.bytes.len() as u64);
        self.check_opening((origin, 0), world)?;
        let store = self.store.as_ref().filter(|_| !order.is_transient);
        // The worlds that are stored need space to grow into.
        if store.is_some_and(|store| store.bytes() + world >= self.config.disk / 8 * 7) {
            self.stats.rooms_refused += 1;
            return Err(Reason::Refused(
                "the relay has no disk space for another world".into(),
            ));
        }
        let keeper = store.map(|_| Keeper::new(nanos(self.config.save_interval)));
        let rules = self
            .config
            .fit(rules, keeper.is_some())
            .map_err(Reason::Refused)?;
        let code = loop {
            let code = RoomCode::new(u64::from_le_bytes(random().map_err(refusal)?));
            if !self.knows(code) {
                break code;
            }
        };
        let plaque = Plaque {
            code,
            game,
            secret: password.map(|digest| room_secret(code, &digest)),
            public_name: order.public_name,
        };
        let port = self.board.port(Destination::Room(code));
        let relay = Relay::host(port, self.session_config(&plaque), rules).map_err(refusal);
        let relay = relay.inspect_err(|it| self.board.unplug(Destination::Room(code), it))?;
        self.enter(code, Some(Room::open(plaque, relay, keeper)), origin);
        self.stats.rooms_opened += 1;
        self.news.push(RoomEvent::Opened(code));
        Ok(code)
    }

    fn session_config(&self, plaque: &Plaque) -> SessionConfig {
        (self.session.clone()).of_room(plaque.code, plaque.game.clone(), plaque.secret)
    }

    fn knows(&self, code: RoomCode) -> bool {
        self.entries.contains_key(&code) || self.store.as_ref().is_some_and(|it| it.has(code))
    }

    fn enter(&mut self, code: RoomCode, room: Option<Room>, origin: AttemptOrigin) {
        let due = room.as_ref().map(|_| 0);
        let entry = Entry {
            room,
            origin,
            due: None,
            turn: 0,
        };
        self.entries.insert(code, entry);
        *self.opened_by.entry(origin).or_default() += 1;
        self.schedule(code, due);
    }

    /// Makes sure that a call can be put through to a room, by reading its file if need be.
    pub(super) fn find(&mut self, code: RoomCode, origin: AttemptOrigin) -> Result<(), Reason> {
        if self.entries.contains_key(&code) {
            return Ok(());
        }
        if !self.knows(code) {
            self.stats.wrong_codes += 1;
            return Err(Reason::NoSuchRoom);
        }
        // A session that has its seat there keeps dialling.
        let own = *self.opened_by.get(&origin).unwrap_or(&0);
        let space = match own < WAKES_PER_OPENING * self.config.rooms_per_source {
            true => self.check_space(Some(code), 0),
            false => Err("this address has too many rooms open; wait for one to close"),
        };
        space.map_err(|why| {
            self.stats.rooms_refused += 1;
            Reason::FailedToConnect(why.into())
        })?;
        self.store.iter_mut().for_each(|store| store.read(code));
        self.board.plug(Destination::Room(code));
        self.enter(code, None, origin);
        Ok(())
    }

    pub(super) fn list(&self, game: &GameId, filter: &RoomFilter) -> Vec<RoomInfo> {
        let rooms = self
            .entries
            .values()
            .filter_map(|entry| entry.room.as_ref());
        let infos = rooms
            .filter(|it| it.plaque().game == *game)
            .filter_map(Room::info);
        let mut found = Vec::from_iter(infos.filter(|info| filter.passes(info)));
        found.sort_unstable_by_key(|it| (!it.joinable, std::cmp::Reverse(it.players), it.code));
        found.truncate(MAX_LISTED);
        found
    }

    /// Takes the next thing that the disk has done. Returns who asked for a room that can't be had, if anyone.
    pub(super) fn take_outcome(&mut self, now: Nanos) -> Option<Option<AttemptOrigin>> {
        let (code, outcome) = self.store.as_mut()?.next_outcome()?;
        let refusal = match outcome {
            Outcome::Read(file) => self.wake(*file).err(),
            Outcome::Missing => Some(Reason::NoSuchRoom),
            Outcome::Unreadable(error) => {
                tracing::warn!(%code, %error, "a room's file could not be read");
                Some(Reason::FailedToConnect(format!(
                    "the room's file can't be read: {error}"
                )))
            }
            Outcome::Damaged(path, error) => {
                let reason = Reason::Refused(format!("the room's file can't be read: {error}"));
                self.news.push(RoomEvent::Damaged(path, error));
                Some(reason)
            }
            Outcome::Written => {
                (self.room_mut(code).and_then(Room::keeper_mut)).map(Keeper::succeed);
                self.news.push(RoomEvent::Stored(code));
                None
            }
            Outcome::NotWritten(why) => {
                let keeper = self.room_mut(code).and_then(Room::keeper_mut);
                if keeper.is_none_or(|keeper| keeper.fail(now)) {
                    self.news.push(RoomEvent::NotStored(code, why));
                }
                None
            }
            Outcome::Expired => {
                let reason = Reason::Closed("nobody has entered the room for too long".into());
                self.news.push(RoomEvent::Closed(code, reason));
                None
            }
            Outcome::Deleted => None,
        };
        Some(refusal.and_then(|reason| self.remove(code, &reason)))
    }

    fn wake(&mut self, file: RoomFile) -> Result<(), Reason> {
        let code = file.plaque.code;
        if self.mode == Mode::Closing {
            return Err(Reason::FailedToConnect("the relay is shutting down".into()));
        }
        let interval = self.config.save_interval;
        let port = self.board.port(Destination::Room(code));
        let stored = (file.rules.for_room(Some(interval)), file.chronicle);
        let waking = Waking::new(port, self.session_config(&file.plaque), stored);
        let waking = waking.map_err(|error| Reason::Refused(error.to_string()))?;
        if let Some(entry) = self.entries.get_mut(&code) {
            entry.room = Some(Room::wake(
                file.plaque,
                waking,
                Keeper::new(nanos(interval)),
            ));
            self.schedule(code, Some(0));
            self.news.push(RoomEvent::Woken(code));
        }
        Ok(())
    }

    /// Turns away whoever is left with `reason`, and returns the room's origin.
    fn remove(&mut self, code: RoomCode, reason: &Reason) -> Option<AttemptOrigin> {
        self.schedule(code, None);
        let entry = self.entries.swap_remove(&code)?;
        self.stats.memory_bytes -= entry.room.as_ref().map_or(0, Room::bytes);
        if let Some(count) = self.opened_by.get_mut(&entry.origin) {
            *count -= 1;
            if *count == 0 {
                self.opened_by.remove(&entry.origin);
            }
        }
        self.board.unplug(Destination::Room(code), reason);
        Some(entry.origin)
    }

    /// Gives a turn to each room that is due, and to those in `ready`.
    pub(super) fn poll(&mut self, ready: &mut Vec<Destination>, instant: Instant, now: Nanos) {
        self.turn += 1;
        // A frame that is due goes before news, which can wait a moment.
        let due = self.agenda.iter().take_while(|(due, _)| *due <= now);
        ready.extend(due.map(|&(_, code)| Destination::Room(code)));
        while let Some(destination) = ready.pop() {
            if let Destination::Room(code) = destination {
                self.poll_room(code, instant, now);
            }
        }
    }

    fn poll_room(&mut self, code: RoomCode, instant: Instant, now: Nanos) {
        let share = (self.config.memory / self.entries.len().max(1) as u64).max(8 * ROOM_BYTES);
        let entry = self
            .entries
            .get_mut(&code)
            .filter(|it| it.turn != self.turn);
        let Some(Entry {
            room: Some(room),
            turn,
            ..
        }) = entry
        else {
            return;
        };
        *turn = self.turn;
        let (before, destination) = (room.bytes(), Destination::Room(code));
        let connections = self.board.connections_to(destination);
        let fate = room.poll(Turn {
            instant,
            now,
            connections,
            store: self.store.as_mut(),
            news: &mut self.news,
        });
        self.board.set_patient(destination, room.is_patient());
        let after = room.bytes();
        self.stats.memory_bytes = self.stats.memory_bytes - before + after;
        let is_crowding = self.stats.memory_bytes > self.config.memory && after > share;
        let is_evicted = after > before && (after > self.config.room_memory || is_crowding);
        if is_evicted {
            let text = format!(
                "the room needs {} MiB, more than the relay can give it",
                after.div_ceil(1 << 20)
            );
            room.vacate(Reason::Closed(text.clone()), &text);
        }
        match fate {
            _ if is_evicted || self.board.connections_to(destination) != connections => {
                self.schedule(code, Some(now));
            }
            Fate::Rest(due) => self.schedule(code, due),
            Fate::Sleep => {
                self.remove(code, &Reason::Lost("the room was put away".into()));
                self.news.push(RoomEvent::Asleep(code));
            }
            Fate::Close(reason) => {
                self.remove(code, &reason);
                self.store.iter_mut().for_each(|store| store.delete(code));
                self.news.push(RoomEvent::Closed(code, reason));
            }
        }
    }
}
