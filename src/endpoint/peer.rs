//! What the game can read about its peers.

use std::time::Duration;

use crate::ids::PeerId;
use crate::transport::Identity;

/// Which end of the star an endpoint is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It admits clients, and talks to all of them.
    Host,
    /// It talks to the host only.
    Client,
}

/// A connected peer.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Peer<'a> {
    /// Its number.
    pub id: PeerId,
    /// Its name, safe to show. Names need not be unique.
    pub name: &'a str,
    /// Who the transport says that it is.
    pub identity: &'a Identity,
    /// Whether it proved that it has this side's password. It is false if either side has none, so
    /// a client that gave one can tell its player that the host may be anyone.
    pub has_proved_password: bool,
    /// The round trip to it, at most a second old.
    pub ping: Duration,
    /// The traffic with it.
    pub stats: PeerStats,
}

/// The traffic with one peer. Counts are exact; what the transport measures is at most a second old.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct PeerStats {
    /// Bytes handed to the transport, without its headers and resends.
    pub bytes_sent: u64,
    /// Bytes taken from the transport.
    pub bytes_received: u64,
    /// Messages that a send accepted for this peer.
    pub messages_sent: u64,
    /// Messages from this peer that were queued for the game.
    pub messages_received: u64,
    /// Bytes of messages that wait for the transport, on all lanes.
    pub queued_bytes: usize,
    /// The most bytes a second that the connection now sends.
    pub send_rate: u32,
    /// Bytes a second recently sent, as the transport counts them.
    pub out_bytes_per_second: f32,
    /// Bytes a second recently received, as the transport counts them.
    pub in_bytes_per_second: f32,
    /// The largest recent variation in delay.
    pub jitter: Duration,
    /// The share of packets lost in the worse direction, from 0 to 1, if known.
    pub loss: Option<f32>,
}
