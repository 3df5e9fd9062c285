//! A peer's side of lockstep.

mod aim;
mod checks;
mod contact;
mod download;
mod early;
mod following;
mod holdings;
mod kept;
mod landings;
mod load;
mod pacer;
mod papers;
mod replica;
mod saver;
mod taps;
mod testament;
mod uplink;

pub use contact::State;
pub(crate) use following::Follower;
