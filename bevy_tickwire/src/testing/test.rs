//! [`DeterminismTest`], and how it fails.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use bevy_ecs::prelude::*;
use tickwire::MatchConfig;
use tickwire::testing::{Cause, Failure, Trial, Turn};

use super::world::TestWorld;
use crate::mistake::Mistake;
use crate::rules::Rules;

const DEFAULT_TICKS: u64 = 300;
const LOAD_INTERVAL: u64 = 7;

/// Plays a game's rules with bots, and names the system or the field that would put peers out of sync.
///
/// It runs every tick again in new worlds that hold the same units in other orders, and then makes all the checks
/// of a [`Trial`]. Only what the bot does is checked, so have it give every kind of input and command.
#[must_use = "run it"]
pub struct DeterminismTest<'a, R: Rules> {
    trial: Trial<'a, TestWorld<R>>,
    shared: World,
}

impl<'a, R: Rules> DeterminismTest<'a, R> {
    /// A test in which `bot` plays every player before every tick.
    pub fn new(config: MatchConfig, bot: impl FnMut(&mut Turn<'_, TestWorld<R>>) + 'a) -> Self {
        Self {
            trial: Trial::new(config, bot).with_ticks(DEFAULT_TICKS),
            shared: World::new(),
        }
    }

    /// The seed of the match, the bots and the network; 1 by default.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.trial = self.trial.with_seed(seed);
        self
    }

    /// How many ticks each check plays; 300 by default.
    pub fn with_ticks(mut self, ticks: u64) -> Self {
        self.trial = self.trial.with_ticks(ticks);
        self
    }

    /// How long it sleeps so that a clock reads differently; 1 s by default. See [`Trial::with_stall`].
    pub fn with_stall(mut self, stall: Duration) -> Self {
        self.trial = self.trial.with_stall(stall);
        self
    }

    /// Gives the rules a resource that they [share](crate::RulesApp::share_resource) with the game's app.
    pub fn with_resource(mut self, resource: impl Resource) -> Self {
        self.shared.insert_resource(resource);
        self
    }

    /// Returns the last state's checksum, which must be the same on every platform.
    pub fn run(self) -> Result<u64, TestFailure> {
        let shared = Rc::new(self.shared);
        // The trial's hook is the one way to reach its copies. Only the first needs examining.
        let is_first = Cell::new(true);
        let mut trial = (self.trial)
            .with_local_player(move |copy, _| copy.equip(&shared, is_first.replace(false)));
        let mut checks = || {
            let checksum = trial.run_twice()?;
            trial.save_and_load(LOAD_INTERVAL)?;
            trial.roll_back()?;
            trial.play_online()?;
            Ok(checksum)
        };
        checks().map_err(TestFailure)
    }
}

impl<R: Rules> fmt::Debug for DeterminismTest<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.trial.fmt(f)
    }
}

/// Why a [`DeterminismTest`] failed. `Debug` prints what `Display` does, so `unwrap` and `?` read well.
pub struct TestFailure(Failure);

impl TestFailure {
    /// The mistake, if it is one of the usual ones.
    pub fn mistake(&self) -> Option<&Mistake> {
        match self.0.cause() {
            Cause::Game(error) => error.downcast_ref(),
            _ => None,
        }
    }

    /// The seed and the tick, and for any other failure the fields that differ.
    pub fn trial(&self) -> &Failure {
        &self.0
    }
}

impl fmt::Display for TestFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mistake() {
            Some(it) => write!(f, "seed {}, tick {}: {it}", self.0.seed(), self.0.tick()),
            None => fmt::Display::fmt(&self.0, f),
        }
    }
}

impl fmt::Debug for TestFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for TestFailure {}
