//! A peer's side of lockstep.

mod pacer;
mod peer;
mod receive;
mod roster;
mod saver;
mod steps;
mod uplink;

pub(crate) use peer::Follower;
pub use peer::State;
