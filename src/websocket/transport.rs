//! [`WebSocket`], the transport as the game holds it.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Mutex, Weak};
use std::time::Duration;

use web_time::Instant;

#[cfg(target_family = "wasm")]
use super::browser::Sockets;
use super::channel::{Channel, SharedChannel, Side};
use super::config::WebSocketConfig;
#[cfg(not(target_family = "wasm"))]
use super::native::Sockets;
use super::port::Port;
use super::url::Url;
use crate::reason::Reason;
use crate::socket::SocketError;
use crate::transport::{
    ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig, Transport, TransportError,
    TransportEvent,
};

/// What a client needs to dial again.
struct Redial {
    url: Url,
    timeout: Duration,
    dials: u64,
}

/// A listener or a client on WebSocket. Hand it to a session or an endpoint.
///
/// Both ends must be tickwire's, since it encrypts and frames its messages in a way of its own. Outside
/// a browser it has a thread, which answers the peer while the game doesn't poll. Dropping it closes its
/// connections with linger, and they finish in the background.
pub struct WebSocket {
    sockets: Sockets,
    redial: Option<Redial>,
    local_addr: Option<SocketAddr>,
    ports: BTreeMap<ConnectionId, Port>,
    /// The connections that may have an event. They take turns, so a flood on one holds up no other.
    turns: VecDeque<ConnectionId>,
    unflushed: Vec<ConnectionId>,
    lingering: Vec<Weak<Mutex<Channel>>>,
    polled_at: Instant,
}

impl WebSocket {
    /// Listens on a TCP port, such as `0.0.0.0:7777` or `ws://0.0.0.0:7777`, and takes any URL path.
    /// Port 0 picks a free one.
    ///
    /// For `wss://`, put a web server in front. In a browser there is no such call.
    #[cfg(not(target_family = "wasm"))]
    pub fn listen(address: impl fmt::Display) -> Result<Self, SocketError> {
        Self::listen_with(address, &WebSocketConfig::default())
    }

    /// Like [`listen`](Self::listen), with settings.
    #[cfg(not(target_family = "wasm"))]
    pub fn listen_with(
        address: impl fmt::Display,
        config: &WebSocketConfig,
    ) -> Result<Self, SocketError> {
        config.check()?;
        let url: Url = address.to_string().parse()?;
        if url.is_secure() {
            return Err(SocketError::ListenOnWss);
        }
        let (sockets, bound) = Sockets::listen(url.address(), config)?;
        let mut listener = Self::new(sockets, None);
        listener.local_addr = Some(bound);
        Ok(listener)
    }

    /// Dials a `ws://` or `wss://` URL, whose port is 80 or 443 unless it names one. A bare host name or
    /// IP address means `ws://` and port 7777.
    ///
    /// It returns at once. If the host can't be reached, a later `Closed` event says why.
    pub fn connect(address: impl fmt::Display) -> Result<Self, SocketError> {
        Self::connect_with(address, &WebSocketConfig::default())
    }

    /// Like [`connect`](Self::connect), with settings.
    pub fn connect_with(
        address: impl fmt::Display,
        config: &WebSocketConfig,
    ) -> Result<Self, SocketError> {
        config.check()?;
        let url: Url = address.to_string().parse()?;
        if url.address().port() == 0 {
            return Err(SocketError::PortZero);
        }
        let sockets = Sockets::dialling(&url, config)?;
        let redial = Redial {
            url,
            timeout: config.connect_timeout(),
            dials: 0,
        };
        let mut client = Self::new(sockets, Some(redial));
        client.dial();
        Ok(client)
    }

    fn new(sockets: Sockets, redial: Option<Redial>) -> Self {
        Self {
            sockets,
            redial,
            local_addr: None,
            ports: BTreeMap::new(),
            turns: VecDeque::new(),
            unflushed: Vec::new(),
            lingering: Vec::new(),
            polled_at: Instant::now(),
        }
    }

    fn dial(&mut self) {
        let Some(redial) = &mut self.redial else {
            return;
        };
        if let Some(last) = self.ports.get(&ConnectionId::new(redial.dials)) {
            let mut channel = last.channel().lock();
            if !channel.has_opened() {
                channel.fail(Reason::FailedToConnect("a newer attempt took over".into()));
            }
        }
        redial.dials += 1;
        let id = ConnectionId::new(redial.dials);
        let channel = Channel::new(Side::Dialler, redial.timeout, Instant::now());
        let channel = SharedChannel::new(channel);
        let address = redial.url.address().socket_addr();
        let identity = address.map_or(Identity::Unknown, Identity::Address);
        self.sockets.dial(id, channel.clone());
        self.ports
            .insert(id, Port::new(channel, Side::Dialler, identity));
    }

    fn channel(&self, id: ConnectionId) -> Result<&SharedChannel, TransportError> {
        let port = self.ports.get(&id).ok_or(TransportError::NotConnected)?;
        Ok(port.channel())
    }
}

impl Transport for WebSocket {
    fn is_listener(&self) -> bool {
        self.redial.is_none()
    }

    fn poll(&mut self, _: Instant) {
        self.flush();
        #[cfg(not(target_family = "wasm"))]
        self.ports.extend(self.sockets.take_newcomers());
        self.turns.clear();
        for (&id, port) in &mut self.ports {
            port.poll();
            self.turns.extend(port.has_event().then_some(id));
        }
        self.lingering.retain(|channel| channel.strong_count() > 0);
        // Arrivals are stamped by the real clock, which the caller's need not follow.
        self.polled_at = Instant::now();
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        let id = loop {
            let id = self.turns.pop_front()?;
            let Some(port) = self.ports.get_mut(&id).filter(|port| port.has_event()) else {
                continue;
            };
            let Some(cause) = port.take_end() else {
                break id;
            };
            self.ports.remove(&id);
            return Some(TransportEvent::Closed(id, cause));
        };
        self.turns.push_back(id);
        self.ports.get_mut(&id)?.next_event(id, self.polled_at)
    }

    fn accept(&mut self, id: ConnectionId) -> Result<(), TransportError> {
        self.channel(id)?.lock().accept()?;
        self.sockets.serve(&[id]);
        Ok(())
    }

    fn configure_lanes(
        &mut self,
        id: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        self.channel(id)?.lock().configure_lanes(lanes)
    }

    fn send(
        &mut self,
        id: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let port = (self.ports.get_mut(&id)).ok_or(TransportError::NotConnected)?;
        (port.channel().lock()).send(lane, delivery, message, Instant::now)?;
        if !port.set_unflushed(true) {
            self.unflushed.push(id);
        }
        Ok(())
    }

    fn flush(&mut self) {
        if self.unflushed.is_empty() {
            return;
        }
        self.sockets.serve(&self.unflushed);
        for id in self.unflushed.drain(..) {
            if let Some(port) = self.ports.get_mut(&id) {
                port.set_unflushed(false);
            }
        }
    }

    fn close(&mut self, id: ConnectionId, code: u16, text: &str, linger: bool) {
        let Some(channel) = self.ports.remove(&id).map(Port::into_channel) else {
            return;
        };
        if channel.lock().close(code, text, linger) {
            self.lingering.push(channel.let_go());
        }
        self.sockets.serve(&[id]);
    }

    fn is_lingering(&self) -> bool {
        self.lingering.iter().any(|it| it.strong_count() > 0)
    }

    fn status(&self, id: ConnectionId) -> Option<ConnectionStatus> {
        Some(self.channel(id).ok()?.lock().status())
    }

    fn set_timeout(&mut self, id: ConnectionId, timeout: Option<Duration>) {
        if let Ok(channel) = self.channel(id) {
            channel.lock().set_timeout(timeout);
        }
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        if self.is_listener() {
            return Err(TransportError::Unsupported);
        }
        self.dial();
        Ok(())
    }

    fn has_dial_deadline(&self) -> bool {
        true
    }

    fn local_addr(&self) -> Option<SocketAddr> {
        self.local_addr
    }

    fn identity(&self, id: ConnectionId) -> Identity {
        let port = self.ports.get(&id);
        port.map_or(Identity::Unknown, |port| port.identity().clone())
    }
}

impl Drop for WebSocket {
    fn drop(&mut self) {
        while let Some(&id) = self.ports.keys().next() {
            self.close(id, 0, "", true);
        }
    }
}

impl fmt::Debug for WebSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebSocket")
            .field("local_addr", &self.local_addr)
            .finish_non_exhaustive()
    }
}
