//! The two ends of each connection, and their timers.

use std::mem;

use super::node::NodeId;
use super::packet::{Ack, Data, PacketPiece};
use super::receiver::{ACK_DELAY, Receiver};
use super::sender::Sender;
use super::stats::SimStats;
use super::time::{MILLISECOND, NEVER, SECOND, SimNanos};
use crate::transport::ConnectionId;

/// For connecting, for lingering, and for an open connection unless its owner sets another.
const DEFAULT_TIMEOUT: SimNanos = 10 * SECOND;
/// How long a close is repeated to a peer that does not answer.
const CLOSING_TIMEOUT: SimNanos = 5 * SECOND;
/// The silence after which an idle connection asks for a sign of life.
const PROBE_AFTER: SimNanos = 7 * SECOND;
pub(super) const REPEAT_INTERVAL: SimNanos = 500 * MILLISECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum EndState {
    /// A listener's end before the request has come.
    Absent,
    Greeting,
    Requesting,
    Incoming,
    Open,
    Lingering,
    /// Closed here, and telling the peer.
    Closing,
    Gone,
}

impl EndState {
    /// Whether the owner may know of the connection and has not closed it.
    pub(super) fn is_owned(self) -> bool {
        self.is_dialling() || matches!(self, Self::Incoming | Self::Open)
    }

    pub(super) fn is_dialling(self) -> bool {
        matches!(self, Self::Greeting | Self::Requesting)
    }

    pub(super) fn carries_data(self) -> bool {
        matches!(self, Self::Open | Self::Lingering)
    }
}

/// The two are apart so that a busy connection does not leave the agenda full of far-off entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ConnectionTimer {
    /// Sending, resending and acknowledging.
    Data,
    /// Repeating a signal, probing and giving up.
    Life,
}

pub(super) struct ConnectionEnd {
    pub(super) node: NodeId,
    pub(super) port: u16,
    /// The index of the path on which this end sends.
    pub(super) path: usize,
    pub(super) state: EndState,
    pub(super) sender: Sender,
    pub(super) receiver: Receiver,
    pub(super) stats: SimStats,
    pub(super) timeout: Option<SimNanos>,
    /// Since when an answer has been owed. As in GNS, the time-out runs only from then.
    pub(super) waiting_since: Option<SimNanos>,
    pub(super) repeat_at: SimNanos,
    pub(super) wants_probe: bool,
    pub(super) farewell: (u16, String),
    pub(super) unread_bytes: usize,
    /// The earliest entry in the agenda for each [`ConnectionTimer`].
    pub(super) booked_at: [SimNanos; 2],
    pub(super) is_unflushed: bool,
    pub(super) is_unbooked: bool,
}

impl ConnectionEnd {
    pub(super) fn new(node: NodeId, port: u16, path: usize) -> Self {
        Self {
            node,
            port,
            path,
            state: EndState::Absent,
            sender: Sender::new(),
            receiver: Receiver::new(),
            stats: SimStats::default(),
            timeout: Some(DEFAULT_TIMEOUT),
            waiting_since: None,
            repeat_at: NEVER,
            wants_probe: false,
            farewell: (0, String::new()),
            unread_bytes: 0,
            booked_at: [NEVER; 2],
            is_unflushed: false,
            is_unbooked: false,
        }
    }

    pub(super) fn hear(&mut self, now: SimNanos) {
        self.waiting_since = None;
        self.repeat_at = now + PROBE_AFTER;
    }

    pub(super) fn give_up_at(&self) -> SimNanos {
        let timeout = match self.state {
            EndState::Absent | EndState::Gone => None,
            EndState::Open => self.timeout,
            EndState::Closing => Some(CLOSING_TIMEOUT),
            _ => Some(DEFAULT_TIMEOUT),
        };
        let both = self.waiting_since.zip(timeout);
        both.map_or(NEVER, |(since, timeout)| since + timeout)
    }

    /// How long a reliable piece may go unacknowledged before it is sent again.
    pub(super) fn patience(&self) -> SimNanos {
        3 * self.stats.ping() + ACK_DELAY + 10 * MILLISECOND
    }

    pub(super) fn send_at(&self) -> SimNanos {
        let wanted_at = if self.wants_probe {
            0
        } else {
            self.receiver.ack_at()
        };
        self.sender.send_at(wanted_at)
    }

    pub(super) fn due_at(&self, timer: ConnectionTimer) -> SimNanos {
        match timer {
            ConnectionTimer::Data if self.state.carries_data() => {
                self.send_at().min(self.sender.overdue_at(self.patience()))
            }
            ConnectionTimer::Data => NEVER,
            ConnectionTimer::Life => self.repeat_at.min(self.give_up_at()),
        }
    }

    pub(super) fn pack(&mut self, now: SimNanos, pieces: Vec<PacketPiece>) -> Data {
        let ack = self.write_ack(now);
        let mut data = self.sender.pack(now, ack, pieces);
        data.wants_ack |= mem::take(&mut self.wants_probe);
        if data.wants_ack {
            self.waiting_since.get_or_insert(now);
        }
        self.stats.count_sent(&data);
        data
    }

    pub(super) fn write_ack(&mut self, now: SimNanos) -> Ack {
        self.receiver.write_ack(now, self.stats.quality(now))
    }

    pub(super) fn take_ack(&mut self, now: SimNanos, ack: &Ack) {
        self.hear(now);
        self.stats.take_ack(now, ack);
        self.sender.take_ack(ack);
    }
}

struct SimConnection {
    serial: u64,
    ends: [ConnectionEnd; 2],
}

/// Every connection with an end in use. An id holds a serial number, a slot and, in bit 0, the end.
#[derive(Default)]
pub(super) struct Connections {
    slots: Vec<Option<Box<SimConnection>>>,
    free: Vec<usize>,
    made: u64,
}

const SERIAL_SHIFT: u32 = 28;

/// The id by which the other end knows the connection.
pub(super) fn other_end(id: ConnectionId) -> ConnectionId {
    ConnectionId::new(id.get() ^ 1)
}

fn slot(id: ConnectionId) -> usize {
    (id.get() % (1 << SERIAL_SHIFT) / 2) as usize
}

impl Connections {
    /// A port for the next caller, which differs from recent ones.
    pub(super) fn next_port(&self) -> u16 {
        49152 + (self.made % 16384) as u16
    }

    /// Returns the first end's id.
    pub(super) fn insert(&mut self, ends: [ConnectionEnd; 2]) -> ConnectionId {
        self.made += 1;
        let serial = self.made;
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(Box::new(SimConnection { serial, ends }));
        ConnectionId::new(serial << SERIAL_SHIFT | (slot as u64) << 1)
    }

    /// The end with this id, then the other one.
    pub(super) fn pair(
        &mut self,
        id: ConnectionId,
    ) -> Option<(&mut ConnectionEnd, &mut ConnectionEnd)> {
        let connection = self.slots.get_mut(slot(id))?.as_mut()?;
        if connection.serial != id.get() >> SERIAL_SHIFT {
            return None;
        }
        let [first, second] = &mut connection.ends;
        Some(match id.get() & 1 {
            0 => (first, second),
            _ => (second, first),
        })
    }

    pub(super) fn end(&mut self, id: ConnectionId) -> Option<&mut ConnectionEnd> {
        Some(self.pair(id)?.0)
    }

    /// The end with this id, if it is `node`'s to use.
    pub(super) fn owned(&mut self, node: NodeId, id: ConnectionId) -> Option<&mut ConnectionEnd> {
        self.end(id)
            .filter(|end| end.node == node && end.state.is_owned())
    }

    pub(super) fn remove_if_unused(&mut self, id: ConnectionId) {
        let is_unused =
            |end: &ConnectionEnd| matches!(end.state, EndState::Absent | EndState::Gone);
        if self
            .pair(id)
            .is_some_and(|(a, b)| is_unused(a) && is_unused(b))
        {
            self.slots[slot(id)] = None;
            self.free.push(slot(id));
        }
    }
}
