//! The short way in, for a game whose state is one serde value.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::advance::Advance;
use super::answers::Inspect;
use super::error::Error;
use super::game::Game;
use super::play::Session;
use super::step::Step;
use crate::lockstep::MatchSettings;

/// A game whose whole state is one serde value. [`Session::drive`] carries out its steps, and
/// [`testing`](crate::testing) checks it for determinism.
pub trait Simulation: Game + Default + Serialize + DeserializeOwned {
    /// The world before the first tick. It must depend on `settings` alone.
    fn start(settings: &MatchSettings) -> Self {
        let _ = settings;
        Self::default()
    }

    /// Runs one tick. The result must depend on `self` and `tick` alone.
    fn advance(&mut self, tick: &Advance<'_, Self>);

    /// Shows the state for checksums. By default it is one part, `state`; more make a verdict say more.
    fn inspect(&self, state: Inspect<'_>) {
        state.part("state", self).finish();
    }
}

impl<G: Simulation> Step<'_, G> {
    /// Carries out this step on `world`. An error means that the world could not be saved or loaded.
    pub fn apply(self, world: &mut G) -> Result<(), Error> {
        match self {
            Step::Start(start) => *world = G::start(start.settings()),
            Step::Advance(tick) => world.advance(&tick),
            Step::Inspect(state) => world.inspect(state),
            Step::Save(save) => save.write_checked(world)?,
            Step::Load(snapshot) => *world = snapshot.read()?,
        }
        Ok(())
    }
}

impl<G: Simulation> Session<G> {
    /// Carries out every step that is due on `world`. Call it after each [`poll`](Self::poll).
    pub fn drive(&mut self, world: &mut G) -> Result<(), Error> {
        while let Some(step) = self.next_step() {
            step.apply(world)?;
        }
        Ok(())
    }
}
