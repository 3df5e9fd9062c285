//! What waits for a session, apart from the game's events and bounded per peer.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::lanes::{CreditStream, DATAGRAM_BYTES, MAX_CONTROL_BYTES};
use super::message::MessageHeader;
use super::window::CHUNK_COST;
use crate::ids::{IdMap, PeerId};
use crate::reason::Reason;
use crate::transport::{ConnectionId, Identity};

/// The most messages of each kind from one client in one poll. The rest wait for the next.
const MESSAGES_PER_POLL: usize = 256;
/// The same for a client that has left. The rest are dropped, so that its departure is not put off.
const LAST_MESSAGES: usize = 4096;
/// Past this many waiting datagrams from one peer, the oldest is dropped.
const MAX_DATAGRAMS: usize = 256;
const RETAINED_BYTES: usize = 64 * 1024;

/// Something for a session to act on.
#[derive(Debug)]
pub(crate) enum ControlEvent<'a> {
    /// A client passed every check of the endpoint's. Answer with `admit` or `refuse`.
    Applicant {
        peer: PeerId,
        connection: ConnectionId,
        name: String,
        identity: Identity,
        hello: &'a [u8],
    },
    /// The host admitted this client.
    Connected,
    /// `age` is how long before the last poll it arrived.
    Message {
        peer: PeerId,
        reliable: bool,
        age: Duration,
        bytes: &'a [u8],
    },
    Transfer {
        peer: PeerId,
        tag: u64,
        data: Vec<u8>,
    },
    /// The last word on a peer that was admitted, or on a client's attempt to join.
    Disconnected {
        peer: PeerId,
        reason: Reason,
        /// On a client: the tag of a transfer that was cut short, and what came of it.
        unfinished: Option<(u64, Vec<u8>)>,
    },
}

/// Byte strings in arrival order, in one buffer that is reused.
#[derive(Debug, Default)]
struct Arrivals {
    bytes: Vec<u8>,
    taken: usize,
    /// Each string's untaken length, when it came, and what it holds of the peer's credit.
    strings: VecDeque<(usize, Instant, usize)>,
}

impl Arrivals {
    /// With room for what jitter bunches into one poll, so that steady play never allocates.
    fn with_capacity(bytes: usize, strings: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(bytes),
            taken: 0,
            strings: VecDeque::with_capacity(strings),
        }
    }

    fn push(&mut self, bytes: &[u8], arrived: Instant) {
        if self.taken >= self.bytes.len() - self.taken {
            self.bytes.drain(..std::mem::take(&mut self.taken));
            self.bytes
                .shrink_to(RETAINED_BYTES.max(2 * self.bytes.len()));
        }
        self.bytes.extend_from_slice(bytes);
        self.strings
            .push_back((bytes.len(), arrived, bytes.len() + CHUNK_COST));
    }

    /// Takes `len` bytes of the first string. Returns them, their arrival, and the cost now lifted.
    fn take(&mut self, len: usize) -> Option<(&[u8], Instant, usize)> {
        let (left, arrived, _) = self.strings.front_mut()?;
        *left -= len;
        let arrived = *arrived;
        let lifted = self
            .strings
            .pop_front_if(|first| first.0 == 0)
            .map_or(0, |first| first.2);
        self.taken += len;
        Some((&self.bytes[self.taken - len..self.taken], arrived, lifted))
    }

    fn take_whole(&mut self) -> Option<(&[u8], Instant, usize)> {
        self.take(self.strings.front()?.0)
    }

    fn take_framed(&mut self) -> Option<(&[u8], Instant, usize)> {
        let header = MessageHeader::read(&self.bytes[self.taken..], MAX_CONTROL_BYTES).ok()?;
        let (framed, arrived, lifted) = self.take(header.framed_len())?;
        Some((&framed[header.header_len..], arrived, lifted))
    }
}

#[derive(Debug, Default)]
struct PeerInbox {
    peer: PeerId,
    is_listed: bool,
    owes_connected: bool,
    reliable: Arrivals,
    datagrams: Arrivals,
    transfers: VecDeque<(u64, Vec<u8>)>,
    unfinished: Option<(u64, Vec<u8>)>,
    ended: Option<Reason>,
    /// The poll in which `reliable_taken` was counted.
    poll: u64,
    reliable_taken: usize,
}

#[derive(Debug, Clone, Copy)]
enum Next {
    Connected,
    Reliable,
    Transfer,
    Datagram,
    Disconnected,
}

impl PeerInbox {
    fn next(&mut self, poll: u64, is_rationed: bool) -> Option<Next> {
        if self.poll != poll {
            (self.poll, self.reliable_taken) = (poll, 0);
        }
        let ration = if self.ended.is_some() {
            LAST_MESSAGES
        } else {
            MESSAGES_PER_POLL
        };
        let may_take = !is_rationed || self.reliable_taken < ration;
        if self.owes_connected {
            Some(Next::Connected)
        } else if may_take && !self.reliable.strings.is_empty() {
            Some(Next::Reliable)
        } else if !self.transfers.is_empty() {
            Some(Next::Transfer)
        } else if !self.datagrams.strings.is_empty() {
            Some(Next::Datagram)
        } else {
            self.ended.as_ref().map(|_| Next::Disconnected)
        }
    }
}

/// Credit that taking a control gives back to a connection.
pub(super) type Lifted = (ConnectionId, CreditStream, usize);

#[derive(Debug, Default)]
pub(super) struct ControlInbox {
    /// Whether peers get only so many messages a poll. A client has one peer, and trusts it.
    is_rationed: bool,
    peers: IdMap<ConnectionId, PeerInbox>,
    ready: VecDeque<ConnectionId>,
    over_ration: Vec<ConnectionId>,
    poll: u64,
}

impl ControlInbox {
    pub(super) fn new(is_rationed: bool) -> Self {
        Self {
            is_rationed,
            ..Self::default()
        }
    }

    pub(super) fn begin_poll(&mut self) {
        self.poll += 1;
        let mut waiting = std::mem::take(&mut self.over_ration);
        for connection in waiting.drain(..) {
            self.list(connection);
        }
        self.over_ration = waiting;
    }

    /// Makes room for a connection. Until then, whatever is pushed for it is dropped.
    pub(super) fn open(&mut self, connection: ConnectionId, peer: PeerId) {
        self.peers.entry(connection).or_insert_with(|| PeerInbox {
            peer,
            reliable: Arrivals::with_capacity(DATAGRAM_BYTES, 8),
            datagrams: Arrivals::with_capacity(4 * DATAGRAM_BYTES, 16),
            ..PeerInbox::default()
        });
        self.ready.reserve(self.peers.len());
    }

    fn list(&mut self, connection: ConnectionId) -> Option<&mut PeerInbox> {
        let inbox = self.peers.get_mut(&connection)?;
        if !std::mem::replace(&mut inbox.is_listed, true) {
            self.ready.push_back(connection);
        }
        Some(inbox)
    }

    pub(super) fn push_connected(&mut self, connection: ConnectionId) {
        if let Some(inbox) = self.list(connection) {
            inbox.owes_connected = true;
        }
    }

    /// Holds `run`'s length and a chunk's cost of the stream's credit until it is taken.
    pub(super) fn push_run(&mut self, connection: ConnectionId, run: &[u8], arrived: Instant) {
        if let Some(inbox) = self.list(connection) {
            inbox.reliable.push(run, arrived);
        }
    }

    pub(super) fn push_datagram(
        &mut self,
        connection: ConnectionId,
        bytes: &[u8],
        arrived: Instant,
    ) {
        if let Some(inbox) = self.list(connection) {
            if inbox.datagrams.strings.len() == MAX_DATAGRAMS {
                inbox.datagrams.take_whole();
            }
            inbox.datagrams.push(bytes, arrived);
        }
    }

    /// Holds `data`'s length and a chunk's cost of the stream's credit until it is taken.
    pub(super) fn push_transfer(&mut self, connection: ConnectionId, tag: u64, data: Vec<u8>) {
        if let Some(inbox) = self.list(connection) {
            inbox.transfers.push_back((tag, data));
        }
    }

    /// A client keeps what came of a transfer before its connection ended.
    pub(super) fn push_unfinished(
        &mut self,
        connection: ConnectionId,
        part: Option<(u64, Vec<u8>)>,
    ) {
        if let Some(inbox) = self
            .peers
            .get_mut(&connection)
            .filter(|_| !self.is_rationed)
        {
            inbox.unfinished = part;
        }
    }

    /// With `discard`, what the peer sent and the session has not taken is dropped.
    pub(super) fn push_ended(&mut self, connection: ConnectionId, reason: Reason, discard: bool) {
        if let Some(inbox) = self.list(connection) {
            inbox.ended = Some(reason);
            if discard {
                (inbox.reliable, inbox.datagrams, inbox.transfers) = Default::default();
            }
        }
    }

    fn find_next(&mut self) -> Option<(ConnectionId, Next)> {
        while let Some(&connection) = self.ready.front() {
            if let Some(inbox) = self.peers.get_mut(&connection) {
                if let Some(next) = inbox.next(self.poll, self.is_rationed) {
                    return Some((connection, next));
                }
                inbox.is_listed = false;
                if !inbox.reliable.strings.is_empty() {
                    self.over_ration.push(connection);
                }
            }
            self.ready.pop_front();
        }
        None
    }

    pub(super) fn has_next(&mut self) -> bool {
        self.find_next().is_some()
    }

    pub(super) fn pop(
        &mut self,
        polled_at: Option<Instant>,
    ) -> Option<(ControlEvent<'_>, Option<Lifted>)> {
        let (connection, next) = self.find_next()?;
        if let Next::Disconnected = next {
            let PeerInbox {
                peer,
                ended,
                unfinished,
                ..
            } = self.peers.shift_remove(&connection)?;
            return Some((
                ControlEvent::Disconnected {
                    peer,
                    reason: ended?,
                    unfinished,
                },
                None,
            ));
        }
        let inbox = self.peers.get_mut(&connection)?;
        let peer = inbox.peer;
        let (reliable, (bytes, arrived, cost)) = match next {
            Next::Reliable => {
                inbox.reliable_taken += 1;
                (true, inbox.reliable.take_framed()?)
            }
            Next::Datagram => (false, inbox.datagrams.take_whole()?),
            Next::Transfer => {
                let (tag, data) = inbox.transfers.pop_front()?;
                let lifted = (
                    connection,
                    CreditStream::ControlBulk,
                    data.len() + CHUNK_COST,
                );
                return Some((ControlEvent::Transfer { peer, tag, data }, Some(lifted)));
            }
            Next::Connected | Next::Disconnected => {
                inbox.owes_connected = false;
                return Some((ControlEvent::Connected, None));
            }
        };
        let age = polled_at
            .unwrap_or(arrived)
            .saturating_duration_since(arrived);
        let lifted = (reliable && cost > 0).then_some((connection, CreditStream::Control, cost));
        Some((
            ControlEvent::Message {
                peer,
                reliable,
                age,
                bytes,
            },
            lifted,
        ))
    }
}
