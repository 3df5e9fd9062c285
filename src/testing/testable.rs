//! What a trial needs from a game.

use crate::session::{Game, Simulation, Step};

/// Why a game could not save or load.
pub type GameError = Box<dyn std::error::Error + Send + Sync>;

/// One peer's copy of a game. Every [`Simulation`] is one.
///
/// A game whose state is not one serde value, such as an ECS world, passes the steps to the same
/// `match` that its main loop uses:
///
/// ```
/// use tickwire::testing::{GameError, Testable};
/// use tickwire::{Game, Step};
///
/// struct Ecs {
///     positions: Vec<i64>,
/// }
/// impl Game for Ecs {
///     type Input = i8;
///     type Command = ();
/// }
/// impl Testable for Ecs {
///     type Game = Self;
///
///     fn fresh() -> Self {
///         Self { positions: Vec::new() }
///     }
///
///     fn carry_out(&mut self, step: Step<'_, Self>) -> Result<(), GameError> {
///         match step {
///             Step::Start(start) => self.positions = vec![0; start.settings().max_players()],
///             Step::Advance(tick) => {
///                 for (player, &pace) in tick.inputs() {
///                     self.positions[player.index()] += i64::from(pace);
///                 }
///             }
///             Step::Inspect(state) => state.part("positions", &self.positions).finish(),
///             Step::Save(save) => save.write(&self.positions)?,
///             Step::Load(snapshot) => self.positions = snapshot.read()?,
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Testable: Sized {
    /// What its players send.
    type Game: Game;

    /// The game as its process starts, before any step.
    fn fresh() -> Self;

    /// Carries out a step in full. A trial does not wait for a deferred load.
    fn carry_out(&mut self, step: Step<'_, Self::Game>) -> Result<(), GameError>;
}

impl<G: Simulation> Testable for G {
    type Game = G;

    fn fresh() -> Self {
        G::default()
    }

    fn carry_out(&mut self, step: Step<'_, G>) -> Result<(), GameError> {
        Ok(step.apply(self)?)
    }
}
