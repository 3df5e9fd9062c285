//! The rules of a match, which the host decides and every peer and replay knows.

use std::time::Duration;

use super::clock::{Nanos, SECOND, nanos};
use super::limits::{
    MAX_BACKLOG_FRAMES, MAX_DELAY_TICKS, MAX_GAME_SETTINGS_BYTES, MAX_MEMBERS, MAX_NUMBER,
    MAX_SNAPSHOT_BYTES, MAX_TICK_RATE,
};
use crate::ids::Tick;
use crate::range::{ConfigError, in_range};
use crate::wire::{Malformed, Reader, Writer};

/// When the host seals a tick.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// On its own clock, waiting for nobody. A late input lands on a later tick.
    #[default]
    Paced,
    /// When it has everyone's input. An input given at tick `t` runs at exactly `t + delay`.
    Strict,
}

/// Who may pause and resume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PauseRule {
    /// Only the host's own player.
    #[default]
    Host,
    /// Any player, but no spectator.
    Players,
    /// Nobody.
    Nobody,
}

impl PauseRule {
    pub(crate) fn allows(self, is_host: bool) -> bool {
        self == Self::Players || (self == Self::Host && is_host)
    }
}

/// The rules of a match, the same on every peer. The host sets them in a
/// [`MatchConfig`](crate::MatchConfig).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MatchSettings {
    pub(crate) policy: Policy,
    pub(crate) tick_rate: u32,
    pub(crate) seed: u64,
    pub(crate) delay: u32,
    pub(crate) checksum_interval: u32,
    pub(crate) players: usize,
    pub(crate) max_players: usize,
    pub(crate) max_spectators: usize,
    pub(crate) first_tick: Tick,
    pub(crate) pause_rule: PauseRule,
    pub(crate) grace: Duration,
    pub(crate) lag_limit: Option<Duration>,
    pub(crate) max_snapshot_bytes: usize,
    pub(crate) game: Vec<u8>,
}

const RULES: u64 = 1;
const GAME: u64 = 2;

impl MatchSettings {
    /// When the host seals a tick.
    pub fn policy(&self) -> Policy {
        self.policy
    }

    /// Ticks a second.
    pub fn tick_rate(&self) -> u32 {
        self.tick_rate
    }

    /// The seed for the game's random numbers.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The input delay in ticks: exact under [`Policy::Strict`], a minimum under [`Policy::Paced`].
    pub fn input_delay(&self) -> u32 {
        self.delay
    }

    /// Ticks between checksums, or 0 for none.
    pub fn checksum_interval(&self) -> u32 {
        self.checksum_interval
    }

    /// How many players the lobby waits for.
    pub fn players(&self) -> usize {
        self.players
    }

    /// How many seats there are. Every [`PlayerId`](crate::PlayerId) is below this.
    pub fn max_players(&self) -> usize {
        self.max_players
    }

    /// Who may pause and resume.
    pub fn pause_rule(&self) -> PauseRule {
        self.pause_rule
    }

    /// The game's own settings, as the host gave them: the map, the rules, anything.
    pub fn game_settings(&self) -> &[u8] {
        &self.game
    }

    pub(crate) fn period(&self) -> Nanos {
        SECOND / Nanos::from(self.tick_rate)
    }

    /// How far the host seals ahead of the players.
    pub(crate) fn ticks_ahead(&self) -> i64 {
        if self.is_strict() {
            self.delay.into()
        } else {
            0
        }
    }

    /// How many frames a live peer may be behind, if they come `period` apart. Slowing down shortens
    /// no backlog, so it allows no fewer.
    pub(crate) fn lag_limit_frames(&self, period: Nanos) -> u64 {
        let frames = |limit| (nanos(limit) / period.min(self.period())) as u64;
        let limit = self.lag_limit.map_or(u64::MAX, frames);
        // Under Strict the delay alone puts every player this far behind.
        let lead = 2 * u64::from(self.delay) + 8;
        let most = match self.is_strict() {
            true => limit.saturating_add(lead),
            false => limit.max(lead),
        };
        most.min(MAX_BACKLOG_FRAMES - 1)
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.policy == Policy::Strict
    }

    pub(crate) fn seats(&self) -> usize {
        self.max_players + self.max_spectators
    }

    /// Whether the state at `tick` is checked without a frame asking for it.
    pub(crate) fn checks(&self, tick: Tick) -> bool {
        self.checksum_interval != 0 && tick.0.is_multiple_of(self.checksum_interval.into())
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let sized = |name, value: usize, min: usize, max: usize| {
            in_range(name, value as u64, min as u64, max as u64)
        };
        in_range(
            "the tick rate",
            self.tick_rate.into(),
            1,
            MAX_TICK_RATE.into(),
        )?;
        in_range(
            "the input delay",
            self.delay.into(),
            0,
            MAX_DELAY_TICKS.into(),
        )?;
        in_range("the first tick", self.first_tick.0, 0, MAX_NUMBER / 2)?;
        sized("the number of players", self.players, 1, MAX_MEMBERS)?;
        sized(
            "the most players",
            self.max_players,
            self.players,
            MAX_MEMBERS,
        )?;
        let free = MAX_MEMBERS - self.max_players;
        sized("the most spectators", self.max_spectators, 0, free)?;
        sized(
            "the snapshot limit",
            self.max_snapshot_bytes,
            1,
            MAX_SNAPSHOT_BYTES,
        )?;
        sized(
            "the game settings' size",
            self.game.len(),
            0,
            MAX_GAME_SETTINGS_BYTES,
        )
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let millis = |duration| (nanos(duration) / 1_000_000) as u64;
        out.put_section(RULES, true, |out| {
            out.push(self.policy as u8);
            out.push(self.pause_rule as u8);
            out.put_u64(self.seed);
            for number in [
                self.tick_rate.into(),
                self.delay.into(),
                self.checksum_interval.into(),
                self.players as u64,
                self.max_players as u64,
                self.max_spectators as u64,
                self.first_tick.0,
                millis(self.grace),
                self.lag_limit.map_or(0, |limit| millis(limit) + 1),
                self.max_snapshot_bytes as u64,
            ] {
                out.put_varint(number);
            }
        });
        out.put_section(GAME, true, |out| out.extend_from_slice(&self.game));
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let (mut reader, mut rules, mut game) = (Reader::new(bytes), None, &[][..]);
        while let Some(mut section) = reader.section()? {
            match section.tag {
                RULES => rules = Some(Self::decode_rules(&mut section.body)?),
                GAME => game = section.body.rest(),
                _ => section.skip()?,
            }
        }
        let mut settings = rules.ok_or(Malformed::Truncated)?;
        settings.game = game.to_vec();
        match settings.validate() {
            Ok(()) => Ok(settings),
            Err(_) => Err(Malformed::Invalid("match settings")),
        }
    }

    fn decode_rules(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let small = |reader: &mut Reader<'_>| reader.bounded("a setting", u32::MAX as usize);
        Ok(Self {
            policy: [Policy::Paced, Policy::Strict][reader.bounded("the policy", 1)?],
            pause_rule: [PauseRule::Host, PauseRule::Players, PauseRule::Nobody]
                [reader.bounded("the pause rule", 2)?],
            seed: reader.u64()?,
            tick_rate: small(reader)? as u32,
            delay: small(reader)? as u32,
            checksum_interval: small(reader)? as u32,
            players: small(reader)?,
            max_players: small(reader)?,
            max_spectators: small(reader)?,
            first_tick: Tick(reader.varint()?),
            grace: Duration::from_millis(reader.varint()?),
            lag_limit: reader.varint()?.checked_sub(1).map(Duration::from_millis),
            max_snapshot_bytes: small(reader)?,
            game: Vec::new(),
        })
    }
}
