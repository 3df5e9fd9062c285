//! What a host decides about its match.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::charter::Charter;
use super::clock::{MILLISECOND, nanos};
use super::limits::{DEFAULT_SNAPSHOT_BYTES, MAX_COMMAND_BYTES, MAX_MEMBERS};
use super::settings::{MatchSettings, PauseRule, Policy};
use super::speed::SpeedRule;
use super::state::Presence;
use crate::game_id::GameId;
use crate::ids::Tick;
use crate::range::{ConfigError, in_range};
use crate::wire::{Malformed, Reader, Writer, written};

const LEAST_COMMAND_BUDGET: usize = 64;
/// Room for every seat and ban at its largest.
const MAX_CHARTER_BYTES: usize = 80 << 20;
const DEFAULT_GRACE: Duration = Duration::from_secs(60);
/// Long enough for a router to restart while the others pause.
const DEFAULT_REDIAL_LIMIT: Duration = Duration::from_secs(180);

/// When the lobby ends. The host can always end it sooner with [`start`](crate::Session::start).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StartRule {
    /// As soon as enough players are in.
    #[default]
    WhenFull,
    /// When enough players are in and all of them are ready.
    WhenReady,
    /// Only on the host's word.
    Manual,
}

#[derive(Clone)]
pub(crate) struct SavedGame {
    pub(crate) tick: Tick,
    pub(crate) bytes: Bytes,
    /// What a save made through the library holds besides the world, and whose it is.
    pub(crate) charter: Option<(GameId, Arc<Charter>)>,
}

impl fmt::Debug for SavedGame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at tick {}", self.bytes.len(), self.tick)
    }
}

/// What a host or a relay decides about its match. Joiners learn it from the host.
///
/// A value out of range is an error when the match is hosted.
#[derive(Debug, Clone)]
#[must_use]
pub struct MatchConfig {
    players: usize,
    max_players: Option<usize>,
    max_spectators: Option<usize>,
    policy: Policy,
    tick_rate: u32,
    seed: Option<u64>,
    delay: Option<u32>,
    checksum_interval: u32,
    pause_rule: PauseRule,
    grace: Option<Duration>,
    redial_limit: Option<Duration>,
    is_offline: bool,
    lag_limit: Option<Option<Duration>>,
    max_snapshot_bytes: usize,
    game_settings: Vec<u8>,
    pub(crate) start_rule: StartRule,
    pub(crate) late_join: bool,
    pub(crate) loading_timeout: Option<Duration>,
    pub(crate) command_budget: Option<usize>,
    pub(crate) speed_rule: SpeedRule,
    pub(crate) repairs: u32,
    pub(crate) saved_game: Option<SavedGame>,
    pub(crate) migrates: bool,
    /// In a room, one player has a host's rights.
    pub(crate) is_led: bool,
    /// In a room that lasts: the time between the snapshots that the relay keeps.
    pub(crate) keeps_world: Option<Duration>,
}

/// The rules that only a host knows, as it passes them on to a successor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HouseRules {
    seed: Option<u64>,
    start_rule: StartRule,
    late_join: bool,
    loading_timeout: Option<Duration>,
    redial_limit: Duration,
    command_budget: Option<usize>,
    speed_rule: SpeedRule,
    repairs: u32,
}

impl HouseRules {
    pub(crate) fn of(config: &MatchConfig) -> Self {
        Self {
            seed: config.seed,
            start_rule: config.start_rule,
            late_join: config.late_join,
            loading_timeout: config.loading_timeout,
            redial_limit: config.redial_limit(true),
            command_budget: config.command_budget,
            speed_rule: config.speed_rule,
            repairs: config.repairs,
        }
    }

    /// The whole rules of a host whose match has `settings`, without any saved game.
    pub(crate) fn complete(&self, settings: &MatchSettings) -> MatchConfig {
        MatchConfig {
            players: settings.players,
            max_players: Some(settings.max_players),
            max_spectators: Some(settings.max_spectators),
            policy: settings.policy,
            tick_rate: settings.tick_rate,
            seed: self.seed,
            delay: Some(settings.delay),
            checksum_interval: settings.checksum_interval,
            pause_rule: settings.pause_rule,
            grace: Some(settings.grace),
            redial_limit: Some(self.redial_limit),
            is_offline: false,
            lag_limit: Some(settings.lag_limit),
            max_snapshot_bytes: settings.max_snapshot_bytes,
            game_settings: settings.game.clone(),
            start_rule: self.start_rule,
            late_join: self.late_join,
            loading_timeout: self.loading_timeout,
            command_budget: self.command_budget,
            speed_rule: self.speed_rule,
            repairs: self.repairs,
            saved_game: None,
            migrates: true,
            is_led: false,
            keeps_world: None,
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let millis = |duration| (nanos(duration) / MILLISECOND) as u64;
        out.push(self.seed.is_some().into());
        self.seed.iter().for_each(|&seed| out.put_u64(seed));
        out.extend([self.start_rule as u8, self.late_join.into()]);
        out.put_varint(self.loading_timeout.map_or(0, |it| millis(it) + 1));
        out.put_varint(millis(self.redial_limit));
        out.put_varint(self.command_budget.unwrap_or(0) as u64);
        out.push(self.speed_rule as u8);
        out.put_varint(self.repairs.into());
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        use SpeedRule::{Everyone, HostOnly, Majority};
        use StartRule::{Manual, WhenFull, WhenReady};
        Ok(Self {
            seed: reader.bool()?.then(|| reader.u64()).transpose()?,
            start_rule: [WhenFull, WhenReady, Manual][reader.bounded("a start rule", 2)?],
            late_join: reader.bool()?,
            loading_timeout: reader.varint()?.checked_sub(1).map(Duration::from_millis),
            redial_limit: Duration::from_millis(reader.varint()?),
            command_budget: match reader.bounded("the command budget", MAX_COMMAND_BYTES)? {
                0 => None,
                bytes => Some(bytes.max(LEAST_COMMAND_BUDGET)),
            },
            speed_rule: [Majority, Everyone, HostOnly][reader.bounded("a speed rule", 2)?],
            repairs: reader.bounded("the repairs", u32::MAX as usize)? as u32,
        })
    }
}

impl MatchConfig {
    /// A match that starts once `players` are in, the host's own player included.
    pub fn new(players: usize) -> Self {
        Self {
            players,
            max_players: None,
            max_spectators: None,
            policy: Policy::default(),
            tick_rate: 60,
            seed: None,
            delay: None,
            checksum_interval: 60,
            pause_rule: PauseRule::default(),
            grace: None,
            redial_limit: None,
            is_offline: false,
            lag_limit: None,
            max_snapshot_bytes: DEFAULT_SNAPSHOT_BYTES,
            game_settings: Vec::new(),
            start_rule: StartRule::default(),
            late_join: true,
            loading_timeout: Some(Duration::from_secs(120)),
            command_budget: None,
            speed_rule: SpeedRule::default(),
            repairs: 0,
            saved_game: None,
            migrates: false,
            is_led: false,
            keeps_world: None,
        }
    }

    /// The number of seats, up to 1,024. By default, as many as the match starts with.
    pub fn with_max_players(mut self, max_players: usize) -> Self {
        self.max_players = Some(max_players);
        self
    }

    /// How many may watch. Players and spectators number 1,024 at most. The default is 8, or what is left.
    pub fn with_max_spectators(mut self, max_spectators: usize) -> Self {
        self.max_spectators = Some(max_spectators);
        self
    }

    /// Whether a new player may take a free seat in the running match. On by default.
    pub fn with_late_join(mut self, allowed: bool) -> Self {
        self.late_join = allowed;
        self
    }

    /// When the host seals a tick. The default is [`Policy::Paced`].
    pub fn with_policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Ticks a second, from 1 to 1,000. The default is 60. Traffic grows with it.
    pub fn with_tick_rate(mut self, ticks_per_second: u32) -> Self {
        self.tick_rate = ticks_per_second;
        self
    }

    /// The seed that every peer gets for the game's random numbers. By default each match draws one.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// The input delay in ticks, up to 64.
    ///
    /// Under [`Policy::Strict`] it is exact and defaults to 3; too low a delay for the links slows the
    /// match. Under [`Policy::Paced`] it is a minimum and defaults to 0; raising it takes away the
    /// advantage of the host and of those near it.
    pub fn with_input_delay(mut self, ticks: u32) -> Self {
        self.delay = Some(ticks);
        self
    }

    /// Ticks between checksums, or 0 for none. The default is 60. Fewer narrow down a desync and cost more.
    pub fn with_checksum_interval(mut self, ticks: u32) -> Self {
        self.checksum_interval = ticks;
        self
    }

    /// When the lobby ends. The default is [`StartRule::WhenFull`].
    pub fn with_start_rule(mut self, rule: StartRule) -> Self {
        self.start_rule = rule;
        self
    }

    /// Who may pause and resume. The default is [`PauseRule::Host`].
    pub fn with_pause_rule(mut self, rule: PauseRule) -> Self {
        self.pause_rule = rule;
        self
    }

    /// How long the start waits for a player who is loading, or `None` for ever. The default is 2 minutes.
    ///
    /// A late joiner, for whom nobody waits, gets five times as long to load and catch up. The time
    /// starts again whenever more of a download arrives.
    pub fn with_loading_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.loading_timeout = timeout.into();
        self
    }

    /// How long a dropped player's seat is held. The default is 60 s; zero makes a drop a leave.
    ///
    /// Time in a pause doesn't count, so the others can wait for someone for as long as they like.
    pub fn with_rejoin_grace(mut self, grace: Duration) -> Self {
        self.grace = Some(grace);
        self
    }

    /// How long a session that is cut off dials again before it ends.
    ///
    /// It can't tell a host that has paused for it from one that has crashed, so more than the
    /// [grace period](Self::with_rejoin_grace) saves seats, and less ends a dead match sooner. The
    /// default is the grace period if you set one or if nobody may pause, and otherwise 3 minutes.
    pub fn with_redial_limit(mut self, limit: Duration) -> Self {
        self.redial_limit = Some(limit);
        self
    }

    /// How far a connected player may fall behind (Paced), or how long one may hold up the match (Strict).
    ///
    /// By default it follows the session's time-out: three times it under Paced, the same under Strict,
    /// and off when that is off. A player 65,536 frames or 64 MiB behind is dropped in any case.
    pub fn with_lag_limit(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.lag_limit = Some(limit.into());
        self
    }

    /// Bytes of commands sealed into one tick, shared evenly by the players who have some waiting.
    ///
    /// A larger command is sealed piece by piece and runs when its last piece does. By default the
    /// budget is 480, and widens while a large command waits and the host's line has room. One set here,
    /// from 64 bytes to 64 KiB, never widens. Either narrows while commands fill the host's line.
    pub fn with_command_budget(mut self, bytes_per_tick: usize) -> Self {
        self.command_budget = Some(bytes_per_tick);
        self
    }

    /// Whose computers the match slows down for. The default is [`SpeedRule::Majority`].
    pub fn with_speed_rule(mut self, rule: SpeedRule) -> Self {
        self.speed_rule = rule;
        self
    }

    /// How many times each player may be reloaded from the majority's state after a desync.
    ///
    /// The default is 0. On a tie, the side of the lowest-numbered player, usually the host, wins.
    pub fn with_repairs(mut self, times: u32) -> Self {
        self.repairs = times;
        self
    }

    /// Whether the match outlives its host: when that crashes, is cut off or
    /// [hands over](crate::Session::hand_over), another player takes its place.
    ///
    /// It is off by default, because up to three players then listen on a port, and everyone learns their
    /// addresses. A [`Relay`](crate::Relay) refuses it.
    pub fn with_host_migration(mut self, on: bool) -> Self {
        self.migrates = on;
        self
    }

    /// The largest saved state, before compression, up to 900 MiB. The default is 256 MiB.
    pub fn with_max_snapshot_bytes(mut self, bytes: usize) -> Self {
        self.max_snapshot_bytes = bytes;
        self
    }

    /// Up to 64 KiB of the game's own settings, which every peer sees from the lobby on.
    ///
    /// [`set_game_settings`](crate::Session::set_game_settings) changes them until the match starts.
    pub fn with_game_settings(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.game_settings = bytes.into();
        self
    }

    /// Starts from a saved game: every peer's first step loads `bytes`, and its first tick is `tick`.
    ///
    /// [`encode`](crate::encode) makes bytes that [`Load::read`](crate::Load::read) reads. The players join
    /// anew on the first tick, and one who brings a [seat token](crate::SessionConfig::with_seat_token)
    /// gets that token's seat if it is free. [`with_saved_match`](Self::with_saved_match) keeps the
    /// roster and the seed too.
    pub fn with_saved_game(mut self, tick: Tick, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = Bytes::from(bytes.into());
        self.saved_game = Some(SavedGame {
            tick,
            bytes,
            charter: None,
        });
        self
    }

    /// The same rules for a room, which lasts if it `keeps_world`.
    pub(crate) fn for_room(mut self, keeps_world: Option<Duration>) -> Self {
        self.migrates = false;
        self.is_led = true;
        self.keeps_world = keeps_world;
        self
    }

    /// Writes them for a relay, with the `settings` that they come to. Room files hold this too.
    pub(crate) fn encode(&self, settings: &MatchSettings, out: &mut Vec<u8>) {
        out.put_blob(&written(|out| settings.encode(out)));
        HouseRules::of(self).encode(out);
        let Some(saved) = &self.saved_game else {
            return out.push(0);
        };
        out.push(1 + u8::from(saved.charter.is_some()));
        if let Some((game, charter)) = &saved.charter {
            game.encode(out);
            out.put_blob(&written(|out| charter.encode(Bytes::new(), out)));
        }
        // Uncompressed, so that it costs a relay's poll nothing to take.
        out.put_blob(&saved.bytes);
    }

    /// A saved world shares `source`, which `reader` reads.
    pub(crate) fn decode(reader: &mut Reader<'_>, source: &Bytes) -> Result<Self, Malformed> {
        let settings = MatchSettings::decode(reader.blob("the settings' size", usize::MAX)?)?;
        let mut this = HouseRules::decode(reader)?.complete(&settings);
        this.migrates = false;
        let charter = match reader.bounded("a kind of save", 2)? {
            0 => return Ok(this),
            1 => None,
            _ => {
                let game = GameId::decode(reader)?;
                let charter = reader.blob("a saved roster's size", MAX_CHARTER_BYTES)?;
                Some((
                    game,
                    Charter::decode_bare(&mut Reader::new(charter))?.into(),
                ))
            }
        };
        this.saved_game = Some(SavedGame {
            tick: settings.first_tick,
            bytes: source.slice_ref(reader.blob("a saved world's size", usize::MAX)?),
            charter,
        });
        Ok(this)
    }

    /// The same match for one player without a network, in which everything runs on the next tick.
    pub(crate) fn offline(mut self) -> Self {
        self.is_offline = true;
        self.migrates = false;
        self.players = 1;
        self.max_spectators = Some(0);
        self.policy = Policy::Paced;
        self.delay = Some(0);
        self.start_rule = StartRule::WhenFull;
        self.command_budget = Some(MAX_COMMAND_BYTES);
        self
    }

    pub(crate) fn is_offline(&self) -> bool {
        self.is_offline
    }

    pub(crate) fn charter(&self) -> Option<&(GameId, Arc<Charter>)> {
        self.saved_game.as_ref()?.charter.as_ref()
    }

    /// How many players the lobby waits for: in a saved match, those who were there.
    pub(crate) fn players(&self) -> usize {
        let charter = self.charter().filter(|_| !self.is_offline);
        let owners = charter.map(|(_, it)| it.owners());
        let seats = owners.iter().flat_map(|it| it.seated());
        match seats
            .filter(|(_, it)| it.presence == Presence::Present)
            .count()
        {
            0 => self.players,
            present => present,
        }
    }

    pub(crate) fn redial_limit(&self, has_host_player: bool) -> Duration {
        let default = match self.pause_rule.allows(has_host_player || self.is_led) {
            true => DEFAULT_REDIAL_LIMIT,
            false => DEFAULT_GRACE,
        };
        self.redial_limit.or(self.grace).unwrap_or(default)
    }

    /// The rules for a new game at the table of the match that had `last`.
    pub(crate) fn for_rematch(mut self, last: &MatchSettings) -> Self {
        self.saved_game = None;
        self.players = last.players;
        self.max_players = Some(last.max_players);
        self.tick_rate = last.tick_rate;
        self.game_settings = last.game.clone();
        self
    }

    /// Fills in the defaults that depend on other things, and checks every range.
    pub(crate) fn settings(
        &self,
        random_seed: u64,
        timeout: Option<Duration>,
    ) -> Result<MatchSettings, ConfigError> {
        let strict = self.policy == Policy::Strict;
        let saved = self.charter().map(|(_, charter)| &charter.settings);
        let max_players = self.max_players.unwrap_or(self.players);
        let max_players = max_players.max(saved.map_or(0, |saved| saved.max_players));
        let default_spectators = MAX_MEMBERS.saturating_sub(max_players).min(8);
        let default_lag_limit = timeout.map(|t| t.saturating_mul(if strict { 1 } else { 3 }));
        let settings = MatchSettings {
            policy: self.policy,
            tick_rate: saved.map_or(self.tick_rate, |saved| saved.tick_rate),
            seed: saved.map_or(self.seed.unwrap_or(random_seed), |saved| saved.seed),
            delay: self.delay.unwrap_or(if strict { 3 } else { 0 }),
            checksum_interval: self.checksum_interval,
            players: self.players(),
            max_players,
            max_spectators: self.max_spectators.unwrap_or(default_spectators),
            first_tick: self.saved_game.as_ref().map_or(Tick(0), |saved| saved.tick),
            pause_rule: self.pause_rule,
            grace: self.grace.unwrap_or(DEFAULT_GRACE),
            lag_limit: self.lag_limit.unwrap_or(default_lag_limit),
            max_snapshot_bytes: self.max_snapshot_bytes,
            game: saved
                .map_or(&self.game_settings, |saved| &saved.game)
                .clone(),
        };
        settings.validate()?;
        if let Some(budget) = self.command_budget {
            in_range(
                "the command budget",
                budget as u64,
                LEAST_COMMAND_BUDGET as u64,
                MAX_COMMAND_BYTES as u64,
            )?;
        }
        let saved = self
            .saved_game
            .as_ref()
            .map_or(0, |saved| saved.bytes.len());
        let limit = self.max_snapshot_bytes as u64;
        in_range("the saved game's size", saved as u64, 0, limit)?;
        Ok(settings)
    }
}
