//! What a relay's operator decides about its rooms.

use std::path::PathBuf;
use std::time::Duration;

use crate::lockstep::MatchConfig;
use crate::range::{ConfigError, in_range};

const MIB: u64 = 1 << 20;

/// What a relay's operator decides about its rooms. A value out of range is an error when the relay starts.
#[derive(Debug, Clone)]
#[must_use]
pub struct RoomsConfig {
    pub(super) max_rooms: usize,
    pub(super) rooms_per_source: usize,
    max_players: usize,
    max_tick_rate: u32,
    pub(super) max_world_bytes: usize,
    pub(super) room_memory: u64,
    pub(super) memory: u64,
    pub(super) rules: Option<MatchConfig>,
    pub(super) needs_approval: bool,
    pub(super) world_dir: Option<PathBuf>,
    pub(super) disk: u64,
    pub(super) save_interval: Duration,
    pub(super) expiry: Option<Duration>,
}

impl RoomsConfig {
    /// Up to `max_rooms` open at once, besides the default room. Stored rooms that nobody is in don't count.
    pub fn new(max_rooms: usize) -> Self {
        Self {
            max_rooms,
            rooms_per_source: 8,
            max_players: 32,
            max_tick_rate: 120,
            max_world_bytes: 32 << 20,
            room_memory: 256 * MIB,
            memory: 2048 * MIB,
            rules: None,
            needs_approval: false,
            world_dir: None,
            disk: 16 * 1024 * MIB,
            save_interval: Duration::from_secs(60),
            expiry: None,
        }
    }

    /// How many open rooms one address, or Steam account, may have opened. The default is 8.
    ///
    /// It may open that many at once, and then one every 5 s. Each MiB of an upload counts as one more. Stored
    /// rooms wake for it until it has four times as many.
    pub fn with_max_rooms_per_source(mut self, rooms: usize) -> Self {
        self.rooms_per_source = rooms;
        self
    }

    /// The most seats that a room may ask for, up to 1,024. The default is 32. It may have as many spectators.
    pub fn with_max_players(mut self, players: usize) -> Self {
        self.max_players = players;
        self
    }

    /// The highest tick rate that a room may ask for. The default is 120.
    pub fn with_max_tick_rate(mut self, ticks_per_second: u32) -> Self {
        self.max_tick_rate = ticks_per_second;
        self
    }

    /// The largest world in a room, before compression, up to 900 MiB. The default is 32 MiB.
    pub fn with_max_snapshot_bytes(mut self, bytes: usize) -> Self {
        self.max_world_bytes = bytes;
        self
    }

    /// The memory that one room may hold. One that needs more is closed. The default is 256 MiB.
    pub fn with_max_room_memory_bytes(mut self, bytes: u64) -> Self {
        self.room_memory = bytes;
        self
    }

    /// The memory that all rooms may hold. The default is 2 GiB.
    ///
    /// From seven eighths of it no room opens. Past it, a room that grows beyond an even share is closed.
    pub fn with_max_memory_bytes(mut self, bytes: u64) -> Self {
        self.memory = bytes;
        self
    }

    /// The rules of a room whose opener gives none. By default they are the default room's.
    pub fn with_rules(mut self, rules: MatchConfig) -> Self {
        self.rules = Some(rules);
        self
    }

    /// Whether the operator is asked about each new room, with a
    /// [`RoomEvent::OpenRequest`](super::RoomEvent::OpenRequest). Off by default.
    pub fn with_approval(mut self, on: bool) -> Self {
        self.needs_approval = on;
        self
    }

    /// Stores rooms in this directory, which is made if need be. Only one relay at a time can use it.
    pub fn with_world_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.world_dir = Some(dir.into());
        self
    }

    /// The most that the stored rooms may take. The default is 16 GiB. From seven eighths of it, no lasting
    /// room opens.
    pub fn with_max_disk_bytes(mut self, bytes: u64) -> Self {
        self.disk = bytes;
        self
    }

    /// How often a running room is stored, and one of its players asked for the world: 1 s or more, by
    /// default 60 s. The world is asked for every 8,192 ticks in any case.
    pub fn with_save_interval(mut self, interval: Duration) -> Self {
        self.save_interval = interval;
        self
    }

    /// Deletes a stored room that nobody has entered for this long: an hour or more. By default none is.
    pub fn with_expiry(mut self, age: impl Into<Option<Duration>>) -> Self {
        self.expiry = age.into();
        self
    }

    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        let count = |name, value: usize, min, max| in_range(name, value as u64, min, max);
        count("the number of rooms", self.max_rooms, 0, 1 << 20)?;
        count("the rooms per source", self.rooms_per_source, 1, 1 << 20)?;
        count("a room's most players", self.max_players, 1, 1024)?;
        count(
            "a room's world in bytes",
            self.max_world_bytes,
            1,
            900 * MIB,
        )?;
        in_range("a room's tick rate", self.max_tick_rate.into(), 1, 1000)?;
        let least = MIB.max(self.max_world_bytes as u64);
        in_range(
            "a room's memory in bytes, which must hold its world",
            self.room_memory,
            least,
            u64::MAX,
        )?;
        in_range("the disk's size in bytes", self.disk, 8192, u64::MAX)?;
        if let Some(rules) = self.rules.as_ref().filter(|_| self.max_rooms > 0) {
            let settings = rules.settings(0, None)?;
            let (rate, most) = (settings.tick_rate.into(), self.max_tick_rate.into());
            in_range("the tick rate of the rooms' own rules", rate, 1, most)?;
            count(
                "the seats of the rooms' own rules",
                settings.max_players,
                1,
                self.max_players as u64,
            )?;
        }
        in_range("the rooms' memory in bytes", self.memory, MIB, u64::MAX)?;
        let interval = self.save_interval.as_secs();
        in_range("the save interval in seconds", interval, 1, 86_400)?;
        let expiry = self.expiry.map_or(u64::MAX, |age| age.as_secs());
        in_range("the expiry in seconds", expiry, 3600, u64::MAX)
    }

    /// A player's rules as a room will have them, or what to tell that player.
    pub(super) fn fit(&self, rules: MatchConfig, lasts: bool) -> Result<MatchConfig, String> {
        let settings = rules.settings(0, None).map_err(|error| error.to_string())?;
        let world = rules.saved_game.as_ref().map_or(0, |it| it.bytes.len());
        for (what, value, limit) in [
            ("seats", settings.max_players, self.max_players),
            (
                "ticks a second",
                settings.tick_rate as usize,
                self.max_tick_rate as usize,
            ),
            ("bytes of world", world, self.max_world_bytes),
        ] {
            if value > limit {
                return Err(format!(
                    "a room here has at most {limit} {what}, not {value}"
                ));
            }
        }
        Ok(rules
            .with_max_spectators(settings.max_spectators.min(self.max_players))
            .with_max_snapshot_bytes(settings.max_snapshot_bytes.min(self.max_world_bytes))
            .for_room(lasts.then_some(self.save_interval)))
    }
}
