//! [`Transport`] and the types in its signatures.

use std::net::SocketAddr;
use std::time::Duration;

use web_time::Instant;

use crate::game_id::GameId;
use crate::reason::Reason;

/// Lanes are numbered from 0 to one less than this. GNS drops a connection that uses a higher one.
pub const MAX_LANES: usize = 8;
/// The largest reliable message.
pub const MAX_RELIABLE_BYTES: usize = 512 * 1024;
/// The largest unreliable message. GNS would send a larger one reliably without saying so.
pub const MAX_UNRELIABLE_BYTES: usize = 16_500;
/// The largest code in a close.
pub const MAX_CLOSE_CODE: u16 = 1999;
/// The most bytes of text in a close. Longer text is cut between characters.
pub const MAX_CLOSE_TEXT_BYTES: usize = 127;

/// Connections that carry messages on lanes, reliably or not.
///
/// A transport either listens or has dialled one host. Per connection it reports `Incoming` (listeners
/// only), `Connected`, messages, then `Closed`, in that order and each change once. After a local
/// [`close`](Self::close) it reports nothing more. No method blocks, and neither does dropping it.
pub trait Transport: Send {
    /// Whether it listens, and so suits a host. If not, it has dialled one. The answer never changes.
    fn is_listener(&self) -> bool;

    /// Takes in what has happened up to `now`. Follow it with [`next_event`](Self::next_event).
    fn poll(&mut self, now: Instant);

    /// The next event. Those not taken wait for a later call.
    fn next_event(&mut self) -> Option<TransportEvent<'_>>;

    /// Accepts an [`Incoming`](TransportEvent::Incoming) connection. To refuse one, close it.
    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError>;

    /// Sets up the lanes on which this side sends. Until then there is only lane 0.
    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError>;

    /// Queues one message, whole or not at all. It leaves at the next [`flush`](Self::flush) at the latest.
    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError>;

    /// Sends what is queued on every connection without waiting for more.
    fn flush(&mut self);

    /// Ends a connection, and tells the peer `code` and `text` if it can.
    ///
    /// With `linger`, queued reliable messages are delivered first.
    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool);

    /// Whether a connection that was closed with linger is still delivering.
    fn is_lingering(&self) -> bool;

    /// The state of a connection, or `None` if it is gone.
    ///
    /// Count reliable bytes until the peer has them: an endpoint takes their going as a sign of life.
    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus>;

    /// Sets how fast a connection sends. A transport with its own congestion control ignores it.
    fn set_send_rate(&mut self, connection: ConnectionId, bytes_per_second: u32) {
        let _ = (connection, bytes_per_second);
    }

    /// Sets how long the transport itself waits for a silent peer before it ends an open connection.
    /// `None` switches that timer off, for a caller that keeps its own.
    fn set_timeout(&mut self, connection: ConnectionId, timeout: Option<Duration>) {
        let _ = (connection, timeout);
    }

    /// Tells a listener what to show to players who look for a game. A host calls it on every change.
    fn advertise(&mut self, advert: &Advert) {
        let _ = advert;
    }

    /// Dials the same host again, as a new connection.
    ///
    /// A session also calls it while its connection is open and silent, in case an address has changed.
    /// Keep that connection if you can: the session goes back to it if it recovers.
    fn reconnect(&mut self) -> Result<(), TransportError> {
        Err(TransportError::Unsupported)
    }

    /// Whether it ends a dial that gets no answer. If not, an endpoint gives that dial up after 60 s.
    fn has_dial_deadline(&self) -> bool {
        false
    }

    /// The address on which this transport listens, if it has one.
    fn local_addr(&self) -> Option<SocketAddr> {
        None
    }

    /// Who is at the other end.
    fn identity(&self, connection: ConnectionId) -> Identity {
        let _ = connection;
        Identity::Unknown
    }

    /// Who this side is, where the transport has accounts. A host vouches for its own player with it.
    fn own_identity(&self) -> Identity {
        Identity::Unknown
    }

    /// For [host migration](crate::MatchConfig::with_host_migration): opens a listener on this computer, of
    /// the kind that this transport has dialled, and gives its port. Without it a player is never a successor.
    fn stand_by(&mut self) -> Result<(Box<dyn Transport>, u16), TransportError> {
        Err(TransportError::Unsupported)
    }

    /// Starts to dial the `port` on which another player [stands by](Self::stand_by), as a new transport.
    /// `who` is that player's [`identity`](Self::identity) at the host.
    fn dial_successor(
        &mut self,
        who: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        let _ = (who, port);
        Err(TransportError::Unsupported)
    }

    /// Tells a transport that one of those two calls made that it carries the match from now on.
    fn promote(&mut self) {}

    /// Whether it announces its game on the LAN. A successor then does so too.
    fn is_announced(&self) -> bool {
        false
    }
}

impl<T: Transport + ?Sized> Transport for Box<T> {
    fn poll(&mut self, now: Instant) {
        (**self).poll(now);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        (**self).next_event()
    }

    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError> {
        (**self).accept(connection)
    }

    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        (**self).configure_lanes(connection, lanes)
    }

    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        (**self).send(connection, lane, delivery, message)
    }

    fn flush(&mut self) {
        (**self).flush();
    }

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool) {
        (**self).close(connection, code, text, linger);
    }

    fn is_listener(&self) -> bool {
        (**self).is_listener()
    }

    fn is_lingering(&self) -> bool {
        (**self).is_lingering()
    }

    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        (**self).status(connection)
    }

    fn set_send_rate(&mut self, connection: ConnectionId, bytes_per_second: u32) {
        (**self).set_send_rate(connection, bytes_per_second);
    }

    fn set_timeout(&mut self, connection: ConnectionId, timeout: Option<Duration>) {
        (**self).set_timeout(connection, timeout);
    }

    fn advertise(&mut self, advert: &Advert) {
        (**self).advertise(advert);
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        (**self).reconnect()
    }

    fn has_dial_deadline(&self) -> bool {
        (**self).has_dial_deadline()
    }

    fn local_addr(&self) -> Option<SocketAddr> {
        (**self).local_addr()
    }

    fn identity(&self, connection: ConnectionId) -> Identity {
        (**self).identity(connection)
    }

    fn own_identity(&self) -> Identity {
        (**self).own_identity()
    }

    fn stand_by(&mut self) -> Result<(Box<dyn Transport>, u16), TransportError> {
        (**self).stand_by()
    }

    fn dial_successor(
        &mut self,
        who: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        (**self).dial_successor(who, port)
    }

    fn promote(&mut self) {
        (**self).promote();
    }

    fn is_announced(&self) -> bool {
        (**self).is_announced()
    }
}

/// What a host shows to players who look for a game, in a Steam lobby or on the LAN.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Advert {
    /// The game and its build.
    pub game: GameId,
    /// The host's name.
    pub host_name: String,
    /// How many play now, the host included if it plays.
    pub players: u16,
    /// How many can play at once, counted in the same way.
    pub max_players: u16,
    /// Whether a new player would be let in now.
    pub joinable: bool,
    /// Whether joining takes a password.
    pub has_password: bool,
}

impl Advert {
    /// A joinable game with no password, in which nobody plays yet.
    pub fn new(game: GameId, host_name: impl Into<String>, max_players: u16) -> Self {
        Self {
            game,
            host_name: host_name.into(),
            players: 0,
            max_players,
            joinable: true,
            has_password: false,
        }
    }
}

/// Names one connection of one transport. Never reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(u64);

impl ConnectionId {
    /// Wraps a number of the transport's choosing.
    pub const fn new(number: u64) -> Self {
        Self(number)
    }

    /// The plain number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

/// What a message is promised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// It arrives once, in order with the lane's other reliable messages.
    Reliable,
    /// It arrives at most once, in any order.
    Unreliable,
}

/// How a lane shares the connection with the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaneConfig {
    /// A lane sends only while every lane with a lower number here is empty.
    pub priority: u8,
    /// Lanes of equal priority share in proportion to this. At least 1.
    pub weight: u16,
}

/// Something that happened on a transport.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransportEvent<'a> {
    /// Someone wants to connect.
    Incoming(ConnectionId),
    /// The connection can carry messages.
    Connected(ConnectionId),
    /// A message arrived.
    Message {
        /// Where from.
        connection: ConnectionId,
        /// The sender's lane.
        lane: u8,
        /// How long before the last poll it arrived; zero if unknown or later.
        age: Duration,
        /// The bytes, lent until the next call.
        payload: &'a [u8],
    },
    /// The connection ended, or never came about. Its resources are already freed.
    Closed(ConnectionId, CloseCause),
}

/// Why a connection ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CloseCause {
    /// The peer closed it.
    Peer {
        /// The peer's code.
        code: u16,
        /// The peer's text.
        text: String,
    },
    /// The transport ended it.
    Network(Reason),
}

/// Who is at the other end of a connection.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Identity {
    /// The transport can't tell.
    Unknown,
    /// A network address, which proves nothing about who uses it.
    Address(SocketAddr),
    /// An account that Steam verified.
    Steam {
        /// The 64-bit Steam id.
        id: u64,
        /// The account's display name.
        persona: String,
    },
}

/// A connection's state. Start from `default()` and set what the transport knows.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct ConnectionStatus {
    /// The round trip.
    pub ping: Duration,
    /// The largest recent variation in delay.
    pub jitter: Duration,
    /// The share of the peer's packets that arrived here, if known.
    pub local_quality: Option<f32>,
    /// The share of our packets that arrived there, if known.
    pub remote_quality: Option<f32>,
    /// Bytes a second recently sent.
    pub out_bytes_per_second: f32,
    /// Bytes a second recently received.
    pub in_bytes_per_second: f32,
    /// The most bytes a second that the connection will send.
    pub send_rate: u32,
    /// Reliable bytes that wait to be sent, or sent again.
    pub pending_reliable_bytes: usize,
    /// Unreliable bytes that wait to be sent.
    pub pending_unreliable_bytes: usize,
    /// Reliable bytes that were sent and not yet acknowledged.
    pub unacked_reliable_bytes: usize,
}

/// Why a transport refused a call. Nothing was sent or changed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TransportError {
    /// The connection is unknown, closed or not yet connected.
    #[error("the connection is not open")]
    NotConnected,
    /// The message is over the limit for its delivery.
    #[error("the message is {len} bytes, over the limit of {limit}")]
    TooLarge {
        /// The message's size.
        len: usize,
        /// The most allowed.
        limit: usize,
    },
    /// The send buffer, which all lanes share, has no room for the message.
    #[error("the send buffer is full; try again after the next poll")]
    BufferFull,
    /// The lane was not configured.
    #[error("lane {lane} does not exist: the connection has {lanes}")]
    NoSuchLane {
        /// The lane asked for.
        lane: u8,
        /// How many there are.
        lanes: usize,
    },
    /// The lanes can't be set up as given.
    #[error(
        "a connection has 1 to {MAX_LANES} lanes, each of weight 1 or more, and never fewer than before"
    )]
    InvalidLanes,
    /// This transport does not do that.
    #[error("this transport does not support the call")]
    Unsupported,
    /// Something else, as the text says.
    #[error("the transport failed: {0}")]
    Failed(String),
}
