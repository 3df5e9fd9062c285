//! Shows a world of the rules in the game's app.

mod mirror;
mod smoothing;

pub(crate) use mirror::Mirror;
pub(crate) use smoothing::Smoother;
pub use smoothing::Smoothing;
