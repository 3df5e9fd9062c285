//! Shares one transport among many endpoints: each connection goes to the port that its hello names.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use web_time::Instant;

use crate::endpoint::{self, AttemptOrigin, Destination};
use crate::ids::IdMap;
use crate::lockstep::{Nanos, SECOND, nanos};
use crate::reason::Reason;
use crate::transport::{
    Advert, CloseCause, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport,
    TransportError, TransportEvent,
};

/// What one poll takes from the transport. The rest waits there.
const MAX_EVENTS_PER_POLL: usize = 1 << 15;
const MAX_BYTES_PER_POLL: usize = 16 << 20;
/// What may wait for a room whose file is being read.
const MAX_UNHEARD_BYTES: usize = 1 << 20;
/// An emptied inbox keeps this much room.
const RETAINED_BYTES: usize = 16 * 1024;
/// Connections that have not said hello.
const MAX_SILENT: usize = 4096;
const HELLO_LIMIT: Nanos = 10 * SECOND;

/// Names a port, as one number that is quick to look up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u64);

impl From<Destination> for Key {
    fn from(destination: Destination) -> Self {
        Self(match destination {
            Destination::Host => u64::MAX,
            Destination::Desk => u64::MAX - 1,
            Destination::Room(code) => code.number(),
        })
    }
}

enum Item {
    Incoming,
    Connected,
    /// With its lane, and when it reached this computer.
    Message(u8, Nanos, Range<usize>),
    Closed(Box<CloseCause>),
}

#[derive(Default)]
struct Inbox {
    items: VecDeque<(ConnectionId, Item)>,
    bytes: Vec<u8>,
}

impl Inbox {
    fn push_message(
        &mut self,
        connection: ConnectionId,
        (lane, arrived): (u8, Nanos),
        bytes: &[u8],
    ) {
        let range = self.bytes.len()..self.bytes.len() + bytes.len();
        self.bytes.extend_from_slice(bytes);
        (self.items).push_back((connection, Item::Message(lane, arrived, range)));
    }
}

struct Jack {
    destination: Destination,
    inbox: Inbox,
    connections: usize,
    /// Whether an endpoint reads it yet.
    is_heard: bool,
    /// Whether its messages can wait for a poll that is due anyway.
    is_patient: bool,
}

/// A connection that has just said hello. Put it through or turn it away.
pub(super) struct Call {
    connection: ConnectionId,
    hello: Vec<u8>,
    pub(super) origin: AttemptOrigin,
    pub(super) destination: Destination,
}

struct Board {
    transport: Box<dyn Transport>,
    jacks: IdMap<Key, Jack>,
    routes: IdMap<ConnectionId, Key>,
    /// With when each came, oldest first.
    silent: IdMap<ConnectionId, (Nanos, AttemptOrigin)>,
    /// The ports that have had something since they were last listed.
    ready: Vec<Destination>,
    now: Nanos,
    events_left: usize,
    bytes_left: usize,
    owes_flush: bool,
    is_closing: bool,
    bytes_sent: u64,
    bytes_received: u64,
}

impl Board {
    fn flush(&mut self) {
        if std::mem::take(&mut self.owes_flush) {
            self.transport.flush();
        }
    }

    fn unroute(&mut self, connection: ConnectionId) -> Option<&mut Jack> {
        let jack = self.jacks.get_mut(&self.routes.swap_remove(&connection)?)?;
        jack.connections -= 1;
        Some(jack)
    }

    fn greet(&mut self, connection: ConnectionId) {
        if self.is_closing {
            return self.hang_up(connection, &farewell());
        }
        let origin = AttemptOrigin::from(&self.transport.identity(connection));
        self.silent.insert(connection, (self.now, origin));
        // A flood from one source pushes out only its own connections, and those that dawdle.
        let surplus = (self.silent.len() > MAX_SILENT).then(|| {
            let mut silent = self.silent.iter();
            let idler = silent.find(|(_, it)| it.1 == origin || self.now - it.0 >= SECOND);
            idler.map_or(connection, |(&idler, _)| idler)
        });
        if let Some(surplus) = surplus {
            self.hang_up(surplus, &Reason::TooManyAttempts);
        }
        if surplus != Some(connection)
            && let Err(error) = self.transport.accept(connection)
        {
            self.hang_up(connection, &Reason::FailedToConnect(error.to_string()));
        }
    }

    fn hang_up(&mut self, connection: ConnectionId, reason: &Reason) {
        self.silent.shift_remove(&connection);
        endpoint::hang_up(&mut *self.transport, connection, reason);
    }

    fn turn_away(&mut self, connection: ConnectionId, reason: &Reason) {
        endpoint::turn_away(&mut *self.transport, connection, reason);
    }
}

fn farewell() -> Reason {
    Reason::FailedToConnect("the relay is shutting down".into())
}

/// The relay's hold on the transport.
#[derive(Clone)]
pub(super) struct Switchboard(Arc<Mutex<Board>>);

impl Switchboard {
    pub(super) fn new(transport: Box<dyn Transport>) -> Self {
        Self(Arc::new(Mutex::new(Board {
            transport,
            jacks: IdMap::default(),
            routes: IdMap::default(),
            silent: IdMap::default(),
            ready: Vec::new(),
            now: 0,
            events_left: 0,
            bytes_left: 0,
            owes_flush: false,
            is_closing: false,
            bytes_sent: 0,
            bytes_received: 0,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets calls be put through to `destination`. They wait until it has a [`port`](Self::port).
    pub(super) fn plug(&self, destination: Destination) {
        (self.lock().jacks.entry(destination.into())).or_insert_with(|| Jack {
            destination,
            inbox: Inbox::default(),
            connections: 0,
            is_heard: false,
            is_patient: false,
        });
    }

    pub(super) fn port(&self, destination: Destination) -> Port {
        self.plug(destination);
        self.lock().jacks[&Key::from(destination)].is_heard = true;
        Port {
            board: self.clone(),
            destination,
            inbox: Inbox::default(),
            polled_at: 0,
        }
    }

    /// While `destination` is patient, a message doesn't make it [ready](Self::take_ready).
    pub(super) fn set_patient(&self, destination: Destination, is_patient: bool) {
        if let Some(jack) = self.lock().jacks.get_mut(&Key::from(destination)) {
            jack.is_patient = is_patient;
        }
    }

    /// Turns away whoever is still connected to `destination`.
    pub(super) fn unplug(&self, destination: Destination, reason: &Reason) {
        let (board, key) = (&mut *self.lock(), Key::from(destination));
        if (board.jacks.swap_remove(&key)).is_some_and(|jack| jack.connections > 0) {
            let left = Vec::from_iter(board.routes.extract_if(.., |_, it| *it == key));
            left.into_iter()
                .for_each(|(it, _)| board.turn_away(it, reason));
        }
    }

    /// Follow it with [`next_call`](Self::next_call), until there is none.
    pub(super) fn poll(&self, instant: Instant, now: Nanos) {
        let board = &mut *self.lock();
        board.transport.poll(instant);
        board.now = now;
        board.events_left = MAX_EVENTS_PER_POLL;
        board.bytes_left = MAX_BYTES_PER_POLL;
        while let Some((&connection, &(since, _))) = board.silent.first()
            && now - since > HELLO_LIMIT
        {
            board.hang_up(connection, &Reason::TimedOut);
        }
    }

    /// Sorts what has arrived into the ports, up to the next hello.
    pub(super) fn next_call(&self) -> Option<Call> {
        let board = &mut *self.lock();
        while board.events_left > 0 && board.bytes_left > 0 {
            board.events_left -= 1;
            match board.transport.next_event()? {
                TransportEvent::Message {
                    connection,
                    lane,
                    age,
                    payload,
                } => {
                    board.bytes_left = board.bytes_left.saturating_sub(payload.len());
                    board.bytes_received += payload.len() as u64;
                    let Some(key) = board.routes.get(&connection) else {
                        let destination = endpoint::destination_of(lane, payload);
                        let Some((destination, (_, origin))) = destination
                            .and_then(|it| Some((it, board.silent.shift_remove(&connection)?)))
                        else {
                            continue;
                        };
                        let hello = payload.to_vec();
                        return Some(Call {
                            connection,
                            hello,
                            origin,
                            destination,
                        });
                    };
                    let jack = &mut board.jacks[key];
                    if jack.inbox.items.is_empty() && !jack.is_patient {
                        board.ready.push(jack.destination);
                    }
                    let waiting = jack.inbox.bytes.len() + 64 * jack.inbox.items.len();
                    if jack.is_heard || waiting + payload.len() < MAX_UNHEARD_BYTES {
                        let arrived = board.now - nanos(age);
                        jack.inbox
                            .push_message(connection, (lane, arrived), payload);
                    }
                }
                TransportEvent::Incoming(connection) => board.greet(connection),
                TransportEvent::Connected(_) => {}
                TransportEvent::Closed(connection, cause) => {
                    board.silent.shift_remove(&connection);
                    if let Some(jack) = board.unroute(connection) {
                        let destination = jack.destination;
                        (jack.inbox.items).push_back((connection, Item::Closed(cause.into())));
                        board.ready.push(destination);
                    }
                }
            }
        }
        None
    }

    pub(super) fn put_through(&self, call: &Call) {
        let (board, key) = (&mut *self.lock(), Key::from(call.destination));
        let jack = board.jacks.get_mut(&key);
        let Some(jack) = jack.filter(|it| it.is_heard || it.inbox.bytes.len() < MAX_UNHEARD_BYTES)
        else {
            return board.turn_away(call.connection, &Reason::TooManyAttempts);
        };
        let items = [Item::Incoming, Item::Connected].map(|item| (call.connection, item));
        jack.inbox.items.extend(items);
        (jack.inbox).push_message(call.connection, (0, board.now), &call.hello);
        jack.connections += 1;
        board.routes.insert(call.connection, key);
        board.ready.push(call.destination);
    }

    pub(super) fn turn_away(&self, call: &Call, reason: &Reason) {
        self.lock().turn_away(call.connection, reason);
    }

    /// Swaps an empty list for that of the ports that have something new. One may be in it twice.
    pub(super) fn take_ready(&self, ready: &mut Vec<Destination>) {
        std::mem::swap(ready, &mut self.lock().ready);
    }

    pub(super) fn destination_of(&self, connection: ConnectionId) -> Option<Destination> {
        let board = self.lock();
        Some(board.jacks.get(board.routes.get(&connection)?)?.destination)
    }

    pub(super) fn connections_to(&self, destination: Destination) -> usize {
        let board = self.lock();
        (board.jacks.get(&Key::from(destination))).map_or(0, |jack| jack.connections)
    }

    pub(super) fn connections(&self) -> usize {
        let board = self.lock();
        board.routes.len() + board.silent.len()
    }

    /// The bytes sent, and those received.
    pub(super) fn traffic(&self) -> (u64, u64) {
        let board = self.lock();
        (board.bytes_sent, board.bytes_received)
    }

    /// Hangs up on whoever has not said hello, and on all who dial from now on. Left open, they would wait out
    /// a time-out before they dial the next relay.
    pub(super) fn close(&self) {
        let board = &mut *self.lock();
        board.is_closing = true;
        while let Some((&connection, _)) = board.silent.last() {
            board.hang_up(connection, &farewell());
        }
    }

    pub(super) fn is_lingering(&self) -> bool {
        self.lock().transport.is_lingering()
    }

    /// One flush serves all ports, since a transport's may visit every connection.
    pub(super) fn flush(&self) {
        self.lock().flush();
    }
}

/// One endpoint's share of the transport.
pub(super) struct Port {
    board: Switchboard,
    destination: Destination,
    inbox: Inbox,
    polled_at: Nanos,
}

impl Transport for Port {
    fn is_listener(&self) -> bool {
        self.board.lock().transport.is_listener()
    }

    fn poll(&mut self, _: Instant) {
        let mut board = self.board.lock();
        self.polled_at = board.now;
        if self.inbox.items.is_empty()
            && let Some(jack) = board.jacks.get_mut(&Key::from(self.destination))
        {
            self.inbox.bytes.clear();
            self.inbox.bytes.shrink_to(RETAINED_BYTES);
            self.inbox.items.shrink_to(RETAINED_BYTES / 64);
            std::mem::swap(&mut self.inbox, &mut jack.inbox);
        }
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        let (connection, item) = self.inbox.items.pop_front()?;
        Some(match item {
            Item::Incoming => TransportEvent::Incoming(connection),
            Item::Connected => TransportEvent::Connected(connection),
            Item::Closed(cause) => TransportEvent::Closed(connection, *cause),
            Item::Message(lane, arrived, range) => TransportEvent::Message {
                connection,
                lane,
                age: Duration::from_nanos((self.polled_at - arrived).max(0) as u64),
                payload: &self.inbox.bytes[range],
            },
        })
    }

    /// The switchboard has, to hear the hello.
    fn accept(&mut self, _: ConnectionId) -> Result<(), TransportError> {
        Ok(())
    }

    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        (self.board.lock().transport).configure_lanes(connection, lanes)
    }

    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let board = &mut *self.board.lock();
        board.transport.send(connection, lane, delivery, message)?;
        board.bytes_sent += message.len() as u64;
        board.owes_flush = true;
        Ok(())
    }

    fn flush(&mut self) {}

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool) {
        let board = &mut *self.board.lock();
        if linger {
            board.flush();
        }
        board.transport.close(connection, code, text, linger);
        board.unroute(connection);
    }

    /// The relay as a whole waits for that.
    fn is_lingering(&self) -> bool {
        false
    }

    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        self.board.lock().transport.status(connection)
    }

    fn set_send_rate(&mut self, connection: ConnectionId, bytes_per_second: u32) {
        (self.board.lock().transport).set_send_rate(connection, bytes_per_second);
    }

    fn set_timeout(&mut self, connection: ConnectionId, timeout: Option<Duration>) {
        self.board.lock().transport.set_timeout(connection, timeout);
    }

    fn advertise(&mut self, advert: &Advert) {
        if self.destination == Destination::Host {
            self.board.lock().transport.advertise(advert);
        }
    }

    fn local_addr(&self) -> Option<SocketAddr> {
        self.board.lock().transport.local_addr()
    }

    fn identity(&self, connection: ConnectionId) -> Identity {
        self.board.lock().transport.identity(connection)
    }
}
