//! What a trial found.

use std::fmt;

use super::testable::GameError;
use crate::checksum::{Diff, Difference};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::StepError;
use crate::session::Error;
use crate::text::Escaped;

/// How many differences a failure prints. The first few tell the story.
const MAX_PRINTED: usize = 20;

/// Why a [`Trial`](super::Trial) failed. `Debug` prints what `Display` does, so `unwrap` and `?` read well:
///
/// ```text
/// seed 1, tick 101: the first run and the second run differ
///   units[3].health: 97 vs 98
/// Look for hash table order, a clock, an unseeded random number or a static.
/// ```
pub struct Failure(Box<Finding>);

struct Finding {
    seed: u64,
    advice: &'static str,
    fault: Fault,
}

/// What went wrong in a trial.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// Two copies of the game had different states.
    #[error("{left} and {right} differ")]
    #[non_exhaustive]
    Differs {
        /// The copy whose values are on the left.
        left: String,
        /// The copy whose values are on the right.
        right: String,
        /// The parts that differ.
        parts: Vec<String>,
        /// The fields that differ, unless the copies were over 256 MiB of dumps apart.
        diff: Option<Box<Diff>>,
    },
    /// The game left a step undone.
    #[error(transparent)]
    Step(#[from] StepError),
    /// The game returned this error from a step.
    #[error("the game could not carry out a step: {0}")]
    Game(GameError),
    /// The rules, or a bot's input or command, were refused.
    #[error(transparent)]
    Refused(#[from] Error),
    /// An input or a command of this player's bot decoded when it was given, but not when it ran.
    #[error(
        "player {0}'s input or command decoded when it was given, but not when it ran; look for a Deserialize that reads a static or a clock"
    )]
    Undecodable(PlayerId),
    /// The match could not be played to its end, as the text says.
    #[error("the match did not finish: {0}")]
    Unfinished(String),
}

/// A cause and its tick, on the way up to the trial.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) tick: Tick,
    pub(super) cause: Box<Cause>,
}

impl Fault {
    pub(super) fn new(tick: Tick, cause: impl Into<Cause>) -> Self {
        let cause = Box::new(cause.into());
        Self { tick, cause }
    }
}

impl Failure {
    pub(super) fn new(seed: u64, advice: &'static str, fault: Fault) -> Self {
        Self(Box::new(Finding {
            seed,
            advice,
            fault,
        }))
    }

    /// The seed, for [`Trial::with_seed`](super::Trial::with_seed).
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// How many ticks had run at the first difference. The last of them, or a load after it, is at fault.
    pub fn tick(&self) -> Tick {
        self.0.fault.tick
    }

    /// What went wrong.
    pub fn cause(&self) -> &Cause {
        &self.0.fault.cause
    }

    /// The fields that differed, with both values. Empty for any cause but [`Cause::Differs`].
    pub fn differences(&self) -> &[Difference] {
        match self.cause() {
            Cause::Differs {
                diff: Some(diff), ..
            } => diff.differences(),
            _ => &[],
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = self.cause();
        write!(f, "seed {}, tick {}: {cause}", self.seed(), self.tick())?;
        let Cause::Differs { parts, diff, .. } = cause else {
            return Ok(());
        };
        let listed = self.differences();
        if listed.is_empty() {
            write!(f, " in {}", Escaped(&parts.join(", ")))?;
        }
        for difference in listed.iter().take(MAX_PRINTED) {
            write!(f, "\n  {difference}")?;
        }
        if listed.len() > MAX_PRINTED {
            write!(f, "\n  and {} more", listed.len() - MAX_PRINTED)?;
        }
        for remark in diff.iter().flat_map(|diff| diff.remarks()) {
            write!(f, "\n  {remark}")?;
        }
        write!(f, "\n{}", self.0.advice)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
