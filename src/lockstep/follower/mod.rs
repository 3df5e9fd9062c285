//! A peer's side of lockstep.

mod checks;
mod contact;
mod download;
mod early;
mod following;
mod load;
mod pacer;
mod replica;
mod saver;
mod taps;
mod uplink;

pub use contact::State;
pub(crate) use following::Follower;
