//! The trait that carries messages for everything above it.

mod both;
pub mod conformance;
mod contract;

pub use both::Both;
pub use contract::{
    Advert, CloseCause, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig,
    MAX_CLOSE_CODE, MAX_CLOSE_TEXT_BYTES, MAX_LANES, MAX_RELIABLE_BYTES, MAX_UNRELIABLE_BYTES,
    Transport, TransportError, TransportEvent,
};
