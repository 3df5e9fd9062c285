//! How fast a match runs, and what a computer needs in order to keep up with it.

use super::clock::Nanos;
use super::occupant::read_player;
use crate::ids::PlayerId;
use crate::wire::{Malformed, Reader, Writer};

/// Speeds are in thousandths of the tick rate.
const NORMAL: u16 = 1000;
const SLOWEST: u16 = 20;
const SLOWEST_WANTED: u16 = 100;
const FASTEST: u16 = 8000;

/// Whose computers a match slows down for. The host's own always counts, and a slow link never does.
///
/// For others it slows to half speed at most, or to half of what the fastest player's computer runs. A
/// player who still can't keep up falls behind, is dropped at the
/// [lag limit](crate::MatchConfig::with_lag_limit), and comes back by a snapshot. A Strict match also
/// waits for every player's input, whatever the rule.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpeedRule {
    /// The faster majority of the players: both of two, two of three, five of eight.
    #[default]
    Majority,
    /// Every player.
    Everyone,
    /// Nobody else's.
    HostOnly,
}

/// How fast a match runs, as a multiple of its tick rate. It changes on the same tick for every peer and
/// in the replay. A tick's step in the world stays the same: only the time between ticks changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Speed {
    actual: u16,
    wanted: u16,
    holder: Option<PlayerId>,
}

impl Default for Speed {
    fn default() -> Self {
        Self::set(NORMAL)
    }
}

impl Speed {
    /// The speed that the host keeps to. A Strict match is slower while it
    /// [waits for an input](crate::Session::waiting_for).
    pub fn actual(self) -> f64 {
        f64::from(self.actual) / f64::from(NORMAL)
    }

    /// The speed that was [set](crate::Session::set_speed), or 1.
    pub fn wanted(self) -> f64 {
        f64::from(self.wanted) / f64::from(NORMAL)
    }

    /// The player whose computer keeps the match below the wanted speed.
    pub fn held_by(self) -> Option<PlayerId> {
        self.holder
    }

    fn set(wanted: u16) -> Self {
        Self {
            actual: wanted,
            wanted,
            holder: None,
        }
    }

    /// `None` if a match can't be set to it.
    pub(crate) fn of(factor: f64) -> Option<Self> {
        let wanted = (factor * f64::from(NORMAL)).round();
        let range = f64::from(SLOWEST_WANTED)..=f64::from(FASTEST);
        range.contains(&wanted).then(|| Self::set(wanted as u16))
    }

    /// The wanted speed, with nobody holding it down.
    pub(crate) fn unheld(self) -> Self {
        Self::set(self.wanted)
    }

    /// Slowed, if need be, until ticks of the usual `period` are `need` apart.
    pub(crate) fn held_to(self, need: Nanos, period: Nanos, holder: PlayerId) -> Self {
        let actual = (period * Nanos::from(NORMAL) / need.max(1)).max(SLOWEST.into());
        match u16::try_from(actual) {
            Ok(actual) if actual < self.actual => Self {
                actual,
                holder: Some(holder),
                ..self
            },
            _ => self,
        }
    }

    /// The time between ticks whose usual `period` is this.
    pub(crate) fn stretch(self, period: Nanos) -> Nanos {
        period * Nanos::from(NORMAL) / Nanos::from(self.actual)
    }

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        out.put_varint(self.wanted.into());
        out.put_varint(self.actual.into());
        out.push(self.holder.is_some().into());
        self.holder
            .iter()
            .for_each(|it| out.put_varint(it.0.into()));
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let wanted = reader.bounded("a speed", FASTEST.into())? as u16;
        let actual = reader.bounded("a speed", wanted.into())? as u16;
        if wanted < SLOWEST_WANTED || actual < SLOWEST {
            return Err(Malformed::Invalid("speed"));
        }
        Ok(Self {
            actual,
            wanted,
            holder: reader.bool()?.then(|| read_player(reader)).transpose()?,
        })
    }
}

/// What ticks cost one computer. Both are 0 until it has had cause to measure.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TickLoad {
    /// The time for each tick when it does little else.
    pub(crate) cost: Nanos,
    /// The time between ticks at which it draws a frame for every tick or two.
    pub(crate) need: Nanos,
}

impl TickLoad {
    const MICROSECOND: Nanos = 1000;
    const MOST_MICROSECONDS: usize = 100_000_000;

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        for time in [self.cost, self.need] {
            out.put_varint(((time / Self::MICROSECOND) as u64).min(Self::MOST_MICROSECONDS as u64));
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut time = || {
            let micros = reader.bounded("a tick's cost", Self::MOST_MICROSECONDS)?;
            Ok(micros as Nanos * Self::MICROSECOND)
        };
        Ok(Self {
            cost: time()?,
            need: time()?,
        })
    }
}
