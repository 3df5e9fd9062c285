//! A node as its owner sees it.

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use web_time::Instant;

use super::calls::LISTEN_PORT;
use super::node::{NodeId, NodeInbox, NodeNews};
use super::time::{SimNanos, nanos};
use super::world::SimWorld;
use crate::transport::{
    Advert, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport,
    TransportError, TransportEvent,
};

#[derive(Clone)]
pub(super) struct SharedWorld(pub(super) Arc<Mutex<SimWorld>>);

impl SharedWorld {
    pub(super) fn lock(&self) -> MutexGuard<'_, SimWorld> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One node of a [`Network`](super::Network), made by its `listen` or `connect`.
///
/// The node receives and acknowledges whether or not it is polled, and it ignores the time given to
/// `poll`. Dropping it closes each connection after what is queued, as a socket does while its process
/// lives on. [`kill`](super::Network::kill) is a process that exits.
pub struct SimTransport {
    world: SharedWorld,
    node: NodeId,
    polled_at: SimNanos,
    inbox: NodeInbox,
    /// Messages that were lent out. The next poll returns their buffers.
    read: Vec<(ConnectionId, Vec<u8>)>,
}

impl SimTransport {
    pub(super) fn new(world: SharedWorld, node: NodeId) -> Self {
        Self {
            world,
            node,
            polled_at: 0,
            inbox: NodeInbox::new(),
            read: Vec::new(),
        }
    }

    /// This node's name on the network. Note it before giving the transport away.
    pub fn node(&self) -> NodeId {
        self.node
    }
}

impl From<&SimTransport> for NodeId {
    fn from(transport: &SimTransport) -> Self {
        transport.node
    }
}

impl Transport for SimTransport {
    fn poll(&mut self, _now: Instant) {
        let mut world = self.world.lock();
        self.polled_at = world.now;
        world.collect(self.node, &mut self.read, &mut self.inbox);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        let (connection, news) = self.inbox.pop_front()?;
        Some(match news {
            NodeNews::Incoming => TransportEvent::Incoming(connection),
            NodeNews::Connected => TransportEvent::Connected(connection),
            NodeNews::Closed(cause) => TransportEvent::Closed(connection, cause),
            NodeNews::Message {
                lane,
                arrived_at,
                bytes,
            } => {
                self.read.push((connection, bytes));
                TransportEvent::Message {
                    connection,
                    lane,
                    age: Duration::from_nanos(self.polled_at - arrived_at),
                    payload: &self.read.last()?.1,
                }
            }
        })
    }

    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError> {
        self.world.lock().accept(self.node, connection)
    }

    fn configure_lanes(
        &mut self,
        connection: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        let mut world = self.world.lock();
        let end = world.connections.owned(self.node, connection);
        end.ok_or(TransportError::NotConnected)?
            .sender
            .lanes
            .configure(lanes)
    }

    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let mut world = self.world.lock();
        world.send(self.node, connection, lane, delivery, message)
    }

    fn flush(&mut self) {
        self.world.lock().flush(self.node);
    }

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, linger: bool) {
        self.inbox.retain(|(about, _)| *about != connection);
        let mut world = self.world.lock();
        world.close(self.node, connection, code, text, linger);
    }

    fn is_listener(&self) -> bool {
        self.world.lock().node(self.node).host.is_none()
    }

    fn is_lingering(&self) -> bool {
        self.world.lock().node(self.node).lingering > 0
    }

    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        self.world.lock().status(self.node, connection)
    }

    fn set_send_rate(&mut self, connection: ConnectionId, bytes_per_second: u32) {
        let world = &mut *self.world.lock();
        if let Some(end) = world.connections.owned(self.node, connection) {
            end.sender.set_rate(world.now, bytes_per_second);
            world.book_timers(connection);
        }
    }

    fn set_timeout(&mut self, connection: ConnectionId, timeout: Option<Duration>) {
        let mut world = self.world.lock();
        if let Some(end) = world.connections.owned(self.node, connection) {
            end.timeout = timeout.map(nanos);
            world.book_timers(connection);
        }
    }

    fn advertise(&mut self, advert: &Advert) {
        self.world.lock().machine(self.node).advert = Some(advert.clone());
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        let mut world = self.world.lock();
        let node = world.node(self.node);
        let host = node.host.ok_or(TransportError::Unsupported)?;
        if node.is_dead {
            return Err(TransportError::Failed("the node was killed".into()));
        }
        world.dial(self.node, host);
        Ok(())
    }

    fn local_addr(&self) -> Option<SocketAddr> {
        let machine = self.world.lock().machine_of(self.node);
        self.is_listener().then(|| machine.address(LISTEN_PORT))
    }

    fn identity(&self, connection: ConnectionId) -> Identity {
        self.world.lock().identity(self.node, connection)
    }

    fn own_identity(&self) -> Identity {
        let identity = self.world.lock().machine(self.node).identity.clone();
        identity.unwrap_or(Identity::Unknown)
    }

    /// The port is the machine's number, since a test may give many machines one identity.
    fn stand_by(&mut self) -> Result<(Box<dyn Transport>, u16), TransportError> {
        let mut world = self.world.lock();
        let port = u16::try_from(world.machine_of(self.node).0);
        let port = port.map_err(|_| TransportError::Failed("there are too many nodes".into()))?;
        let node = world.add_sibling(self.node, None);
        world.machine(node).standby = Some(node);
        Ok((Box::new(Self::new(self.world.clone(), node)), port))
    }

    fn dial_successor(
        &mut self,
        _: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        let (mut world, host) = (self.world.lock(), NodeId(port.into()));
        if host.0 >= world.nodes.len() || world.node(self.node).is_dead {
            return Err(TransportError::Failed("there is no such node".into()));
        }
        let node = world.add_sibling(self.node, Some(host));
        world.dial(node, host);
        Ok(Box::new(Self::new(self.world.clone(), node)))
    }
}

impl Drop for SimTransport {
    fn drop(&mut self) {
        self.world.lock().shut_down(self.node);
    }
}

impl fmt::Debug for SimTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SimTransport").field(&self.node).finish()
    }
}
