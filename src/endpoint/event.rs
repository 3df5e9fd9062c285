//! What an endpoint tells its game.

use std::fmt;

use super::config::Secret;
use super::message::Message;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::{ConnectionId, Identity};

/// News from an endpoint. Each peer's events run from one `Connected` to one `Disconnected`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A client waits for the host's [`approve`](super::Messages::approve) or
    /// [`reject`](super::Messages::reject). After 20 s without either it is turned away.
    JoinRequest(JoinRequest),
    /// A client was admitted. On that client, the peer is the host.
    #[non_exhaustive]
    Connected {
        /// Who.
        peer: PeerId,
        /// Their name, safe to show.
        name: String,
    },
    /// A message arrived.
    Message(Message),
    /// A peer began to send a transfer, which [`cancel_transfer`](super::Messages::cancel_transfer) stops.
    #[non_exhaustive]
    TransferStarted {
        /// Names the transfer and its sender.
        id: TransferId,
        /// The sender's word for what it is.
        tag: u64,
        /// Its size in bytes.
        len: u64,
    },
    /// A transfer arrived whole.
    #[non_exhaustive]
    TransferReceived {
        /// Names the transfer and its sender.
        id: TransferId,
        /// The sender's word for what it is.
        tag: u64,
        /// What was sent.
        data: Vec<u8>,
    },
    /// A transfer from this side reached its peer whole.
    #[non_exhaustive]
    TransferDelivered {
        /// What [`send_transfer`](super::Messages::send_transfer) returned.
        id: TransferId,
    },
    /// A transfer in either direction stopped, though this side's game did not cancel it.
    #[non_exhaustive]
    TransferCancelled {
        /// Names the transfer and its peer.
        id: TransferId,
        /// Why.
        cause: CancelCause,
    },
    /// A peer is gone, and its unfinished transfers with it. A client that was never admitted gets
    /// this too, with no `Connected` before it.
    #[non_exhaustive]
    Disconnected {
        /// Who.
        peer: PeerId,
        /// Why.
        reason: Reason,
    },
}

/// A client that has the right game and password and asks to be let in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JoinRequest {
    pub(super) connection: ConnectionId,
    pub(super) name: String,
    pub(super) identity: Identity,
    pub(super) token: Secret,
}

impl JoinRequest {
    pub(crate) fn connection(&self) -> ConnectionId {
        self.connection
    }

    /// The name that the client chose, safe to show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Who the transport says that the client is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// What the client gave to [`with_token`](super::EndpointConfig::with_token), or nothing.
    pub fn token(&self) -> &[u8] {
        &self.token.0
    }
}

/// Names one transfer on this side.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TransferId {
    pub(super) peer: PeerId,
    pub(super) connection: ConnectionId,
    pub(super) number: u64,
    pub(super) outgoing: bool,
}

impl TransferId {
    /// Who is at the other end.
    pub fn peer(&self) -> PeerId {
        self.peer
    }

    /// Whether this side sends it.
    pub fn is_outgoing(&self) -> bool {
        self.outgoing
    }
}

/// How far a transfer has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Bytes received, or on the sending side bytes handed to the transport.
    pub done_bytes: u64,
    /// The transfer's size.
    pub total_bytes: u64,
}

/// Why a transfer stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelCause {
    /// The peer's game cancelled it.
    Peer,
    /// It is over the receiver's limit.
    TooLarge {
        /// The most bytes that the receiver takes.
        limit: u64,
    },
    /// The receiver has no memory for it, or needed that for others while this one hardly moved.
    OutOfMemory,
}

impl fmt::Display for CancelCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Peer => f.write_str("the peer cancelled the transfer"),
            Self::TooLarge { limit } => {
                write!(
                    f,
                    "the transfer is over the receiver's limit of {limit} bytes"
                )
            }
            Self::OutOfMemory => f.write_str("the receiver has no memory for the transfer"),
        }
    }
}
