//! Deterministic lockstep and game messages over Valve's GameNetworkingSockets, on LAN and Steam.

pub mod endpoint;
pub mod replay;
pub mod report;

pub mod checksum;

#[cfg(feature = "discovery")]
pub mod discovery;
#[cfg(feature = "steam")]
pub mod steam;

pub mod sim;
pub mod socket;
pub mod transport;

mod game_id;
mod reason;

mod ids;
mod text;
mod wire;

pub use game_id::GameId;
pub use ids::{PeerId, PlayerId, Tick};
pub use reason::Reason;
pub use text::Escaped;
