//! Transports joined in memory, without delay or limits, and a way to forge what one side says.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::transport::{
    CloseCause, ConnectionId, ConnectionStatus, Delivery, LaneConfig, Transport, TransportError,
    TransportEvent,
};

const HOST: usize = 0;

enum Arrival {
    Event(TransportEvent<'static>),
    Message(u8, Vec<u8>),
}

/// A change to the next message on a lane: `bytes` take the place of `removed` from `offset` on.
pub struct Edit {
    pub lane: u8,
    pub offset: usize,
    pub removed: usize,
    pub bytes: Vec<u8>,
}

/// The one direction of one client's connections that is forged.
#[derive(Default)]
pub struct Forgery {
    client: usize,
    is_by_host: bool,
    /// Whether the liar's own messages are dropped.
    pub is_muted: bool,
    pub edit: Option<Edit>,
    /// The liar's own messages with their lanes, if they are being kept.
    pub tap: Option<Vec<(u8, Vec<u8>)>>,
    /// The same for the victim's messages to the liar.
    pub overheard: Option<Vec<Vec<u8>>>,
}

#[derive(Default)]
pub struct Wires {
    /// Each node's untaken events.
    arrivals: Vec<VecDeque<(ConnectionId, Arrival)>>,
    /// Each connection's client, while it is open.
    clients: Vec<Option<usize>>,
    pub forgery: Forgery,
}

impl Wires {
    fn tell(&mut self, node: usize, connection: ConnectionId, event: TransportEvent<'static>) {
        self.arrivals[node].push_back((connection, Arrival::Event(event)));
    }

    fn dial(&mut self, client: usize) {
        let connection = ConnectionId::new(self.clients.len() as u64);
        self.clients.push(Some(client));
        self.tell(HOST, connection, TransportEvent::Incoming(connection));
    }

    fn client(&mut self, connection: ConnectionId) -> &mut Option<usize> {
        &mut self.clients[connection.get() as usize]
    }

    fn forged_connection(&self) -> Option<ConnectionId> {
        let newest = self
            .clients
            .iter()
            .rposition(|&client| client == Some(self.forgery.client));
        Some(ConnectionId::new(newest? as u64))
    }

    /// Delivers a message in the liar's name.
    pub fn forge(&mut self, lane: u8, message: &[u8]) {
        if let Some(connection) = self.forged_connection() {
            let victim = if self.forgery.is_by_host {
                self.forgery.client
            } else {
                HOST
            };
            self.arrivals[victim].push_back((connection, Arrival::Message(lane, message.to_vec())));
        }
    }

    /// Ends the forged connection, and tells both sides `cause`.
    pub fn cut(&mut self, cause: CloseCause) {
        if let Some(connection) = self.forged_connection() {
            *self.client(connection) = None;
            for node in [HOST, self.forgery.client] {
                self.tell(
                    node,
                    connection,
                    TransportEvent::Closed(connection, cause.clone()),
                );
            }
        }
    }
}

pub fn lost() -> CloseCause {
    CloseCause::Network(Reason::Lost("the line was cut".into()))
}

/// One host and its clients.
#[derive(Clone)]
pub struct Hub(Arc<Mutex<Wires>>);

impl Hub {
    /// The hub, and the host's transport.
    pub fn listen() -> (Self, Port) {
        let hub = Self(Arc::default());
        let port = hub.add_node();
        (hub, port)
    }

    pub fn wires(&self) -> MutexGuard<'_, Wires> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_node(&self) -> Port {
        let arrivals = &mut self.wires().arrivals;
        arrivals.push(VecDeque::new());
        Port {
            hub: self.clone(),
            node: arrivals.len() - 1,
            lent: Vec::new(),
        }
    }

    pub fn connect(&self) -> Port {
        let port = self.add_node();
        self.wires().dial(port.node);
        port
    }

    /// A client whose messages are forged from now on or, with `is_by_host`, the host's to it.
    pub fn connect_forged(&self, is_by_host: bool) -> Port {
        let port = self.connect();
        let forgery = &mut self.wires().forgery;
        (forgery.client, forgery.is_by_host) = (port.node, is_by_host);
        port
    }
}

pub struct Port {
    hub: Hub,
    node: usize,
    lent: Vec<u8>,
}

impl Port {
    fn far_end(&self, client: usize) -> usize {
        if self.node == HOST { client } else { HOST }
    }
}

impl Transport for Port {
    fn poll(&mut self, _: Instant) {}

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        Some(match self.hub.wires().arrivals[self.node].pop_front()? {
            (_, Arrival::Event(event)) => event,
            (connection, Arrival::Message(lane, bytes)) => {
                self.lent = bytes;
                TransportEvent::Message {
                    connection,
                    lane,
                    age: Duration::ZERO,
                    payload: &self.lent,
                }
            }
        })
    }

    fn accept(&mut self, connection: ConnectionId) -> Result<(), TransportError> {
        let mut wires = self.hub.wires();
        let client = wires
            .client(connection)
            .ok_or(TransportError::NotConnected)?;
        wires.tell(client, connection, TransportEvent::Connected(connection));
        Ok(())
    }

    fn configure_lanes(&mut self, _: ConnectionId, _: &[LaneConfig]) -> Result<(), TransportError> {
        Ok(())
    }

    fn send(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        _: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let mut wires = self.hub.wires();
        let client = wires
            .client(connection)
            .ok_or(TransportError::NotConnected)?;
        let (forgery, mut message) = (&mut wires.forgery, message.to_vec());
        if (forgery.client, forgery.is_by_host) == (client, self.node != HOST)
            && let Some(overheard) = &mut forgery.overheard
        {
            overheard.push(message.clone());
        }
        if (forgery.client, forgery.is_by_host) == (client, self.node == HOST) {
            if let Some(tap) = &mut forgery.tap {
                tap.push((lane, message.clone()));
            }
            if forgery.is_muted {
                return Ok(());
            }
            if let Some(edit) = forgery.edit.take_if(|edit| edit.lane == lane) {
                let start = edit.offset.min(message.len());
                message.splice(start..message.len().min(start + edit.removed), edit.bytes);
            }
        }
        wires.arrivals[self.far_end(client)]
            .push_back((connection, Arrival::Message(lane, message)));
        Ok(())
    }

    fn flush(&mut self) {}

    fn close(&mut self, connection: ConnectionId, code: u16, text: &str, _: bool) {
        let mut wires = self.hub.wires();
        wires.arrivals[self.node].retain(|(other, _)| *other != connection);
        if let Some(client) = wires.client(connection).take() {
            let cause = CloseCause::Peer {
                code,
                text: text.into(),
            };
            wires.tell(
                self.far_end(client),
                connection,
                TransportEvent::Closed(connection, cause),
            );
        }
    }

    fn is_listener(&self) -> bool {
        self.node == HOST
    }

    fn is_lingering(&self) -> bool {
        false
    }

    /// Everything is acknowledged at once, as by a peer whose transport runs whatever its game does.
    fn status(&self, connection: ConnectionId) -> Option<ConnectionStatus> {
        self.hub
            .wires()
            .client(connection)
            .map(|_| ConnectionStatus::default())
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        self.hub.wires().dial(self.node);
        Ok(())
    }
}
