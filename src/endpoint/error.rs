//! What can go wrong in a call.

use super::lanes::Lane;
use crate::ids::PeerId;
use crate::text::Escaped;

/// Why a message or a transfer was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SendError {
    /// The payload is over the limit. Nobody got it.
    #[error("the payload is {len} bytes, over the limit of {limit}; send it in parts")]
    TooLarge {
        /// The payload's size.
        len: usize,
        /// The most allowed.
        limit: usize,
    },
    /// The peer has left or was never there. A client's only peer is the host, once it is admitted.
    #[error("peer {0} is not connected")]
    NotConnected(PeerId),
    /// These peers' queues have no room. Any other recipient got the message.
    #[error(
        "the {lane} lane to {} is at its limit of {limit} bytes; send again after a later poll",
        list(peers)
    )]
    LaneFull {
        /// The lane.
        lane: Lane,
        /// Who did not get the message, in join order.
        peers: Vec<PeerId>,
        /// The most bytes that the lane queues for one peer.
        limit: usize,
    },
    /// Too many transfers to this peer are unfinished.
    #[error("{limit} transfers to peer {peer} are unfinished; wait for one or cancel one")]
    TooManyTransfers {
        /// The peer.
        peer: PeerId,
        /// The most allowed.
        limit: usize,
    },
    /// Serde could not encode the value. Nobody got it.
    #[error("the value can't be encoded: {0}")]
    Encode(String),
}

fn list(peers: &[PeerId]) -> String {
    let numbers: Vec<_> = peers.iter().map(PeerId::to_string).collect();
    let noun = if peers.len() == 1 { "peer" } else { "peers" };
    format!("{noun} {}", numbers.join(", "))
}

/// Why nobody was kicked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KickError {
    /// This endpoint is a client.
    #[error("only the host can kick")]
    NotTheHost,
    /// The peer has left, was never there, or is the host itself.
    #[error("peer {0} is not a connected client")]
    NotConnected(PeerId),
}

/// Why a payload could not be read. The connection stays open.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The message was sent in another format.
    #[error("the message was sent as {found}, not as {expected}")]
    WrongFormat {
        /// What the call reads.
        expected: &'static str,
        /// What the sender used.
        found: &'static str,
    },
    /// The bytes don't fit the type, as the text says.
    #[error("the message does not decode: {}", Escaped(.0))]
    Invalid(String),
    /// A packet has no value of that type in that place.
    #[error("value {index} of the packet is {found}, not {expected}")]
    WrongValue {
        /// The place, from 0.
        index: usize,
        /// The type asked for.
        expected: &'static str,
        /// What is there, or "missing".
        found: &'static str,
    },
}
