//! Game messages between a host and its clients, on any [`Transport`](crate::transport::Transport).
//!
//! Start at [`Endpoint`]. [`Messages`] is its sending half, which a running session lends out too.

mod admission;
mod claim;
mod config;
mod control;
mod control_inbox;
#[cfg(test)]
mod control_tests;
mod delivery;
mod destination;
mod driver;
mod error;
mod event;
mod flight;
mod gate;
mod handshake;
mod inbox;
mod incoming;
mod joiner;
mod keyed;
mod lanes;
mod line;
mod link;
mod liveness;
mod message;
mod messages;
mod notice;
mod outgoing;
mod packet;
mod password;
mod peer;
mod pipe;
mod rate;
mod spare;
mod state;
mod stream;
mod throttle;
mod transfer;
mod unreliable;
mod window;

/// Shared bytes, from the `bytes` crate: one transfer's data can go to many peers without a copy.
pub use bytes::Bytes;
pub use config::EndpointConfig;
pub(crate) use config::Secret;
pub(crate) use control_inbox::ControlEvent;
pub(crate) use destination::{Destination, PasswordDigest, room_secret};
pub use driver::Endpoint;
pub use error::{DecodeError, KickError, SendError};
pub use event::{CancelCause, Event, JoinRequest, Progress, TransferId};
pub(crate) use handshake::destination_of;
pub use lanes::{Lane, MAX_MESSAGE_BYTES, Route};
pub use message::{Format, Message};
pub use messages::{Messages, To};
pub(crate) use notice::{hang_up, turn_away};
pub use packet::{Packet, Value};
pub use peer::{Peer, PeerStats, Role};
pub(crate) use state::ByteCounts;
pub(crate) use throttle::{AttemptOrigin, Throttle};
