//! [`Socket`] and its states.

use std::fmt;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use web_time::Instant;

use super::config::SocketConfig;
use super::connection::LaneStatus;
use super::dial::Finder;
use super::driver::Driver;
use super::error::SocketError;
use super::library::Library;
use super::successor;
use crate::transport::{
    Advert, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport,
    TransportError, TransportEvent,
};

/// A GameNetworkingSockets socket, whose type says what it can do.
///
/// A new socket becomes a [`Server`] by `listen` or a [`Client`] by `connect`. Both are a [`Transport`]:
/// hand them to an endpoint or a session, or call that trait's methods yourself. The socket adds no
/// bytes to a message, so it can talk to any GNS program.
///
/// Dropping it closes its connections with linger, and a background thread finishes the delivery.
pub struct Socket<S> {
    pub(super) driver: Box<Driver>,
    state: PhantomData<fn() -> S>,
}

/// The state of a socket that listens.
#[derive(Debug)]
pub enum Server {}

/// The state of a socket that has dialled a host.
#[derive(Debug)]
pub enum Client {}

/// The states in which a socket carries messages: [`Server`] and [`Client`].
#[diagnostic::on_unimplemented(message = "the socket must `listen` or `connect` first")]
pub trait Active: sealed::Sealed {}

impl Active for Server {}
impl Active for Client {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Server {}
    impl Sealed for super::Client {}

    #[diagnostic::on_unimplemented(message = "only a `Socket<Server>` accepts connections")]
    pub trait Listens {}
    impl Listens for super::Server {}
}

/// One message of a [batch](Socket::send_batch).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outgoing<'a> {
    /// Where to.
    pub connection: ConnectionId,
    /// On which lane.
    pub lane: u8,
    /// Reliably or not.
    pub delivery: Delivery,
    /// The bytes.
    pub payload: &'a [u8],
}

impl<S> Socket<S> {
    pub(crate) fn on(library: Arc<Library>, config: SocketConfig) -> Result<Self, SocketError> {
        Driver::new(library, config).map(Self::around)
    }

    fn around(driver: Driver) -> Self {
        Self {
            driver: Box::new(driver),
            state: PhantomData,
        }
    }

    pub(crate) fn dial(mut self, finder: impl Finder + 'static) -> Socket<Client> {
        self.driver.dial(Box::new(finder));
        self.into_state()
    }

    #[cfg(feature = "steam")]
    pub(crate) fn listen_at(mut self, place: super::library::Place) -> Option<Socket<Server>> {
        self.driver.listen_at(place)?;
        Some(self.into_state())
    }

    #[cfg(feature = "steam")]
    pub(crate) fn overseen_by(
        mut self,
        overseer: impl super::oversight::Overseer + 'static,
    ) -> Self {
        self.driver.oversight.overseer = Some(Box::new(overseer));
        self
    }

    pub(super) fn into_state<T>(self) -> Socket<T> {
        Socket {
            driver: self.driver,
            state: PhantomData,
        }
    }
}

impl Socket<Server> {
    /// The address on which it listens, with the port that 0 picked. Only on Steam is there none.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.driver.local_addr()
    }
}

impl Socket<Client> {
    /// The connection that `connect`, or the latest `reconnect`, began.
    pub fn connection(&self) -> ConnectionId {
        self.driver.newest
    }
}

impl<S: Active> Socket<S> {
    /// Accepts an [`Incoming`](TransportEvent::Incoming) connection. On a client this doesn't compile.
    // The bound is on the method, so that on a client it hides the trait's method and is an error.
    pub fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError>
    where
        S: sealed::Listens,
    {
        self.driver.accept(connection)
    }

    /// Sends an urgent message at once, along with whatever was queued before it.
    pub fn send_now(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), TransportError> {
        let result = self.driver.send(connection, lane, delivery, payload);
        self.driver.flush();
        result
    }

    /// Sends many messages at once, and returns the position and error of each that was refused.
    ///
    /// After a refusal, the batch's later messages for that connection are refused with the same error,
    /// so its reliable streams have no hole. Other connections still get theirs.
    #[must_use = "these messages were not sent"]
    pub fn send_batch<'a>(
        &mut self,
        messages: impl IntoIterator<Item = Outgoing<'a>>,
    ) -> Vec<(usize, TransportError)> {
        let mut refused = Vec::new();
        let mut stopped = std::collections::BTreeMap::new();
        for (position, message) in messages.into_iter().enumerate() {
            let Outgoing {
                connection,
                lane,
                delivery,
                payload,
            } = message;
            let earlier = stopped.get(&connection).cloned();
            let send = || self.driver.send(connection, lane, delivery, payload).err();
            if let Some(error) = earlier.or_else(send) {
                stopped.insert(connection, error.clone());
                refused.push((position, error));
            }
        }
        self.driver.flush();
        refused
    }

    /// What waits on one of this side's lanes, or `None` if there is no such connection or lane.
    pub fn lane_status(&self, connection: ConnectionId, lane: u8) -> Option<LaneStatus> {
        self.driver.lane_status(connection, lane)
    }
}

impl<S: Active> Transport for Socket<S> {
    fn poll(&mut self, now: Instant) {
        self.driver.poll(now);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        self.driver.next_event()
    }

    fn accept(&mut self, id: ConnectionId) -> Result<(), TransportError> {
        self.driver.accept(id)
    }

    fn configure_lanes(
        &mut self,
        id: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        self.driver.configure_lanes(id, lanes)
    }

    fn send(
        &mut self,
        id: ConnectionId,
        lane: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), TransportError> {
        self.driver.send(id, lane, delivery, payload)
    }

    fn flush(&mut self) {
        self.driver.flush();
    }

    fn close(&mut self, id: ConnectionId, code: u16, text: &str, linger: bool) {
        self.driver.close(id, code, text, linger);
    }

    fn is_listener(&self) -> bool {
        self.driver.is_listener()
    }

    fn is_lingering(&self) -> bool {
        self.driver.is_lingering()
    }

    fn status(&self, id: ConnectionId) -> Option<ConnectionStatus> {
        self.driver.status(id)
    }

    fn set_send_rate(&mut self, id: ConnectionId, bytes_per_second: u32) {
        self.driver.set_send_rate(id, bytes_per_second);
    }

    fn set_timeout(&mut self, id: ConnectionId, timeout: Option<Duration>) {
        self.driver.set_timeout(id, timeout);
    }

    fn advertise(&mut self, advert: &Advert) {
        self.driver.advertise(advert);
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        self.driver.reconnect()
    }

    fn has_dial_deadline(&self) -> bool {
        true
    }

    fn local_addr(&self) -> Option<SocketAddr> {
        self.driver.local_addr()
    }

    fn identity(&self, id: ConnectionId) -> Identity {
        self.driver.identity(id)
    }

    fn own_identity(&self) -> Identity {
        self.driver.own_identity()
    }

    fn stand_by(&mut self) -> Result<(Box<dyn Transport>, u16), TransportError> {
        let (driver, port) = successor::listen(&self.driver)?;
        Ok((Box::new(Socket::<Server>::around(driver)), port))
    }

    fn dial_successor(
        &mut self,
        who: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        let driver = successor::dial(&self.driver, who, port)?;
        Ok(Box::new(Socket::<Client>::around(driver)))
    }

    fn promote(&mut self) {
        if let Some(overseer) = &mut self.driver.oversight.overseer {
            overseer.promote();
        }
    }
}

impl<S> fmt::Debug for Socket<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Socket")
            .field("local_addr", &self.driver.local_addr())
            .finish_non_exhaustive()
    }
}
