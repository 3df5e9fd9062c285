//! A game's rules, and the world in which they run.

mod app;
mod audit;
mod effects;
mod muting;
mod ordered;
mod registry;
mod roster;
mod schedules;
mod tick;
mod world;

pub use app::RulesApp;
pub(crate) use effects::EffectKey;
pub use effects::{Cancelled, Confirmed};
pub use ordered::Ordered;
pub(crate) use registry::Registry;
pub use roster::{Roster, Seat};
pub use schedules::{Setup, Simulate};
pub use tick::{MatchInfo, PlayerCommands, PlayerInputs, Rules};
pub use world::RulesWorld;
