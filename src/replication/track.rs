//! One entity's recent updates, and where to draw it between them.

use std::collections::VecDeque;
use std::time::Duration;

use super::clock::Moment;
use super::error::ReplicationError;
use super::interpolate::{Interpolate, Mix};
use crate::timing::{MILLISECOND, Nanos, SECOND, nanos};

const MAX_UPDATES: usize = 64;
const EXTRAPOLATION: Nanos = 250 * MILLISECOND;
/// Two updates say little about a time that is many times their gap away.
const MAX_GAPS_AHEAD: Nanos = 16;
/// How long a correction takes.
const BLEND: Nanos = 100 * MILLISECOND;
/// A guess is taken back when it has been held for this long and two gaps more: the entity has stopped.
const HOLD: Nanos = SECOND;

/// How a drawn value was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// It lies between two updates.
    Interpolated,
    /// It is a guess beyond the newest.
    Extrapolated,
    /// There is nothing to move it by.
    Held,
}

/// What to draw.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Drawn<T> {
    /// The value.
    pub value: T,
    /// How it was found.
    pub fit: Fit,
}

#[derive(Debug, Clone)]
struct Update<T> {
    at: Nanos,
    value: T,
    is_teleport: bool,
}

impl<T: Interpolate> Update<T> {
    fn is_jump_from(&self, before: &Self) -> bool {
        self.is_teleport || before.value.jumps_to(&self.value)
    }
}

/// The way that was being drawn when an update changed it.
#[derive(Debug, Clone)]
struct Correction<T> {
    since: Nanos,
    from: T,
    to: T,
}

/// Keeps one entity's updates, up to 64, and gives its value at the moment being drawn.
#[derive(Debug, Clone)]
pub struct Track<T> {
    /// In order of time.
    updates: VecDeque<Update<T>>,
    extrapolation: Nanos,
    drawn_at: Option<Nanos>,
    correction: Option<Correction<T>>,
}

impl<T: Interpolate> Default for Track<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Falls back on the nearer value where the arithmetic overflows.
fn mix<T: Interpolate>(from: &T, to: &T, share: f64, span: Nanos) -> T {
    let mix = Mix {
        share: share as f32,
        seconds: span as f32 / SECOND as f32,
    };
    let value = from.interpolate(to, mix);
    match value.is_finite() {
        true => value,
        false => (if share < 0.5 { from } else { to }).clone(),
    }
}

impl<T: Interpolate> Track<T> {
    /// An empty track, which extrapolates for up to 250 ms.
    pub fn new() -> Self {
        Self {
            updates: VecDeque::new(),
            extrapolation: EXTRAPOLATION,
            drawn_at: None,
            correction: None,
        }
    }

    /// Sets how far beyond the newest update it may guess. Zero holds that update.
    pub fn with_extrapolation(mut self, limit: Duration) -> Self {
        self.extrapolation = nanos(limit);
        self
    }

    /// Adds an update. They may come in any order, and a second one for a moment replaces the first.
    pub fn push(&mut self, at: Moment, value: T) -> Result<(), ReplicationError> {
        self.insert(at.nanos(), value, false)
    }

    /// Adds an update that the entity jumps to at its moment. See also [`Interpolate::jumps_to`].
    pub fn teleport(&mut self, at: Moment, value: T) -> Result<(), ReplicationError> {
        self.insert(at.nanos(), value, true)
    }

    /// How many updates are at or before `at`.
    fn passed(&self, at: Nanos) -> usize {
        self.updates.partition_point(|it| it.at <= at)
    }

    fn insert(&mut self, at: Nanos, value: T, is_teleport: bool) -> Result<(), ReplicationError> {
        if !value.is_finite() {
            return Err(ReplicationError::NotFinite);
        }
        let index = self.updates.partition_point(|it| it.at < at);
        let is_repeat = self.updates.get(index).is_some_and(|it| it.at == at);
        if let Some(since) = self.drawn_at {
            let passed = self.passed(since);
            // Only the two updates around the drawn moment count, or else the last two.
            let second = passed.min(self.updates.len() - 1);
            if index + usize::from(is_repeat) >= second && index <= passed {
                self.correct(since);
            }
        }
        if is_repeat {
            self.updates[index].value = value;
            self.updates[index].is_teleport |= is_teleport;
        } else {
            let update = Update {
                at,
                value,
                is_teleport,
            };
            self.updates.insert(index, update);
        }
        // A jump that should have been drawn already is drawn at once.
        if self
            .drawn_at
            .is_some_and(|drawn| at <= drawn && self.jumps(at - 1, at))
        {
            self.correction = None;
        }
        if self.updates.len() > MAX_UPDATES {
            self.updates.pop_front();
        }
        Ok(())
    }

    /// Keeps the way that is being drawn from `since` on, to blend away from it.
    fn correct(&mut self, since: Nanos) {
        if self.correction.as_ref().is_some_and(|it| it.since == since) {
            return;
        }
        let until = if self.jumps(since, since + BLEND) {
            since
        } else {
            since + BLEND
        };
        let [from, to] = [since, until].map(|at| self.value_at(at).value);
        self.correction = Some(Correction { since, from, to });
    }

    /// Whether the entity jumps after `from`, and by `to`.
    fn jumps(&self, from: Nanos, to: Nanos) -> bool {
        (self.passed(from).max(1)..self.passed(to))
            .any(|index| self.updates[index].is_jump_from(&self.updates[index - 1]))
    }

    /// The value at a moment, or `None` before the first update. An earlier moment than the last counts as the last.
    pub fn draw(&mut self, at: Moment) -> Option<Drawn<T>> {
        self.updates.front()?;
        let at = self
            .drawn_at
            .map_or(at.nanos(), |last| last.max(at.nanos()));
        self.drawn_at = Some(at);
        let is_over = |since| at >= since + BLEND || self.jumps(since, at);
        if self.correction.as_ref().is_some_and(|it| is_over(it.since)) {
            self.correction = None;
        }
        self.updates.drain(..self.passed(at).saturating_sub(2));
        Some(self.value_at(at))
    }

    fn value_at(&self, at: Nanos) -> Drawn<T> {
        let mut drawn = self.course_at(at);
        if let Some(old) = self.correction.as_ref().filter(|it| at < it.since + BLEND) {
            let share = (at - old.since) as f64 / BLEND as f64;
            let old = mix(&old.from, &old.to, share, BLEND);
            drawn.value = mix(&old, &drawn.value, share, 0);
        }
        drawn
    }

    fn course_at(&self, at: Nanos) -> Drawn<T> {
        let passed = self.passed(at);
        let held = |fit| Drawn {
            value: self.updates[passed.saturating_sub(1)].value.clone(),
            fit,
        };
        let second = passed.min(self.updates.len() - 1);
        if second == 0 {
            return held(Fit::Held);
        }
        let (from, to) = (&self.updates[second - 1], &self.updates[second]);
        if to.is_jump_from(from) {
            return held(Fit::Held);
        }
        let (gap, beyond) = (to.at - from.at, at - to.at);
        let limit = self.extrapolation.min(gap.saturating_mul(MAX_GAPS_AHEAD));
        let (ahead, fit) = match beyond {
            0 => return held(Fit::Interpolated),
            ..0 => (beyond as f64, Fit::Interpolated),
            _ if beyond <= limit => (beyond as f64, Fit::Extrapolated),
            _ => {
                let overdue = (beyond - limit - HOLD) as f64 - 2.0 * gap as f64;
                let kept = 1.0 - (overdue / EXTRAPOLATION as f64).max(0.0);
                if kept <= 0.0 || limit == 0 {
                    return held(Fit::Held);
                }
                (limit as f64 * kept, Fit::Held)
            }
        };
        let value = mix(&from.value, &to.value, 1.0 + ahead / gap as f64, gap);
        Drawn { value, fit }
    }
}
