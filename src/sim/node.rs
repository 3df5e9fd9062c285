//! One machine on the network.

use std::collections::{BTreeSet, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};

use super::line::SimLine;
use super::link::Link;
use super::time::SimNanos;
use crate::transport::{Advert, CloseCause, ConnectionId, Identity};

/// Names one machine of one [`Network`](super::Network).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) usize);

impl NodeId {
    pub(super) fn address(self, port: u16) -> SocketAddr {
        let first = Ipv4Addr::new(10, 0, 0, 1).to_bits();
        (Ipv4Addr::from_bits(first + self.0 as u32), port).into()
    }
}

/// What a node has sent and received, with every header, handshake and acknowledgement.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Packets sent, whether or not they arrived.
    pub packets_up: u64,
    /// The bytes of those packets.
    pub bytes_up: u64,
    /// Packets that arrived.
    pub packets_down: u64,
    /// The bytes of those packets.
    pub bytes_down: u64,
    /// The size of the largest unreliable message sent.
    pub largest_unreliable_bytes: usize,
}

/// An event that waits for the node's owner.
pub(super) enum NodeNews {
    Incoming,
    Connected,
    Message {
        lane: u8,
        arrived_at: SimNanos,
        bytes: Vec<u8>,
    },
    Closed(CloseCause),
}

pub(super) type NodeInbox = VecDeque<(ConnectionId, NodeNews)>;

/// One transport's end of the network. Those that host migration adds share the machine of the first, whose
/// node has all that belongs to a machine: its paths, line, traffic, identity and faults.
#[derive(Default)]
pub(super) struct Node {
    /// The machine that this node dials. A listener has none.
    pub(super) host: Option<NodeId>,
    /// The first node of its machine, unless that is this one.
    pub(super) machine: Option<NodeId>,
    /// The machine's newest listener, unless that is this node.
    pub(super) standby: Option<NodeId>,
    /// The link over which the machine joined.
    pub(super) first_link: Link,
    pub(super) is_dead: bool,
    pub(super) is_dropped: bool,
    pub(super) is_isolated: bool,
    pub(super) identity: Option<Identity>,
    pub(super) advert: Option<Advert>,
    pub(super) traffic: Traffic,
    /// All that it sends passes here first.
    pub(super) line: SimLine,
    pub(super) inbox: NodeInbox,
    pub(super) ends: BTreeSet<ConnectionId>,
    pub(super) unflushed: Vec<ConnectionId>,
    pub(super) lingering: usize,
    /// The newest of its connections that were made from an address which it no longer has.
    last_stale_end: Option<ConnectionId>,
}

impl Node {
    pub(super) fn new(host: Option<NodeId>) -> Self {
        Self {
            host,
            ..Self::default()
        }
    }

    /// `newest_end` is that of any node on the machine.
    pub(super) fn change_address(&mut self, newest_end: Option<ConnectionId>) {
        self.last_stale_end = newest_end.max(self.last_stale_end);
    }

    /// Whether packets to and from this end of a connection are lost.
    pub(super) fn is_cut_off(&self, end: ConnectionId) -> bool {
        self.is_isolated || Some(end) <= self.last_stale_end
    }
}
