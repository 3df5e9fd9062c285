//! Joins lockstep to an endpoint: [`Session`] plays a match, and [`Relay`] hosts one without a game.

mod advance;
mod answers;
mod approvals;
mod archive;
mod carry;
mod config;
mod controls;
mod error;
mod event;
mod forecast;
mod game;
mod guest;
mod hosting;
mod hub;
mod live;
mod local;
mod outlook;
mod play;
mod relay;
mod reports;
mod simulation;
mod status;
mod step;
mod time;

pub use advance::{Advance, OwnedTick};
pub use answers::{DeferredInspect, DeferredSave, Inspect, Save};
pub use config::SessionConfig;
pub use error::Error;
pub use event::Event;
pub use game::{Game, Payload, RawBytes, decode, encode};
pub use local::LocalMatch;
pub use outlook::PredictionConfig;
pub use play::Session;
pub use relay::Relay;
pub use simulation::Simulation;
pub use status::{Role, Stats};
pub use step::{Load, Start, Step};

pub(crate) use advance::Guess;
pub(crate) use game::ValuePacker;
pub(crate) use step::Decoded;
