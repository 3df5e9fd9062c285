//! Determinism checks for a game's own tests. A failure names the seed, the first tick and the field.
//!
//! ```
//! use tickwire::testing::Trial;
//! use tickwire::{Advance, Game, MatchConfig, Simulation};
//!
//! #[derive(Default, serde::Serialize, serde::Deserialize)]
//! struct Tug {
//!     rope: i64,
//! }
//! impl Game for Tug {
//!     type Input = i8;
//!     type Command = ();
//! }
//! impl Simulation for Tug {
//!     fn advance(&mut self, tick: &Advance<'_, Self>) {
//!         self.rope += tick.inputs().map(|(_, &pull)| i64::from(pull)).sum::<i64>();
//!     }
//! }
//!
//! let mut trial = Trial::<Tug>::new(MatchConfig::new(3), |turn| {
//!     turn.input = Some(turn.rng.next_u64() as i8);
//! });
//! trial.run_twice()?;
//! trial.save_and_load(7)?;
//! trial.play_online()?;
//! # Ok::<(), tickwire::testing::Failure>(())
//! ```

mod failure;
mod judge;
mod online;
mod plan;
mod rollback;
mod script;
mod stepper;
mod tandem;
mod testable;
mod trial;

pub use failure::{Cause, Failure};
pub use plan::Turn;
pub use testable::{GameError, Testable};
pub use trial::Trial;
