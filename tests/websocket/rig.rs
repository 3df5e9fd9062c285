//! Bare transports, and waiting for them.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::transport::{CloseCause, ConnectionId, Delivery, Transport, TransportEvent};
use tickwire::websocket::{WebSocket, WebSocketConfig};

/// Far more than any step needs, because the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn listen() -> (WebSocket, SocketAddr) {
    listen_with(&WebSocketConfig::default())
}

pub fn listen_with(config: &WebSocketConfig) -> (WebSocket, SocketAddr) {
    let listener = WebSocket::listen_with("127.0.0.1:0", config).unwrap();
    let addr = listener.local_addr().unwrap();
    (listener, addr)
}

pub fn hasty() -> WebSocketConfig {
    WebSocketConfig::default().with_connect_timeout(Duration::from_millis(1500))
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Demands that the next event be one that `pick` takes.
#[track_caller]
pub fn next<T>(end: &mut impl Transport, pick: impl Fn(&TransportEvent<'_>) -> Option<T>) -> T {
    wait_for("an event", || {
        end.poll(Instant::now());
        let event = end.next_event()?;
        Some(pick(&event).unwrap_or_else(|| panic!("{event:?} was not due")))
    })
}

#[track_caller]
pub fn connected(end: &mut impl Transport) -> ConnectionId {
    next(end, |event| match event {
        TransportEvent::Connected(id) => Some(*id),
        _ => None,
    })
}

#[track_caller]
pub fn admit(listener: &mut impl Transport) -> ConnectionId {
    let id = next(listener, |event| match event {
        TransportEvent::Incoming(id) => Some(*id),
        _ => None,
    });
    listener.accept(id).unwrap();
    connected(listener)
}

#[track_caller]
pub fn failure(end: &mut impl Transport) -> Reason {
    next(end, |event| match event {
        TransportEvent::Closed(_, CloseCause::Network(reason)) => Some(reason.clone()),
        _ => None,
    })
}

#[track_caller]
pub fn assert_fails_to_connect(url: &str, config: &WebSocketConfig, words: &str) {
    let reason = failure(&mut WebSocket::connect_with(url, config).unwrap());
    let is_named = matches!(&reason, Reason::FailedToConnect(why) if why.contains(words));
    assert!(is_named, "{url}: {reason:?} lacks {words:?}");
}

/// An open connection.
pub struct Pair {
    pub host: WebSocket,
    pub client: WebSocket,
    pub at_host: ConnectionId,
    pub at_client: ConnectionId,
}

impl Pair {
    pub fn new(mut host: WebSocket, mut client: WebSocket) -> Self {
        Self {
            at_host: admit(&mut host),
            at_client: connected(&mut client),
            host,
            client,
        }
    }

    /// Demands that a message gets to the client, and that neither side has had another event.
    #[track_caller]
    pub fn assert_carries(&mut self, message: &[u8]) {
        (self.host.send(self.at_host, 0, Delivery::Reliable, message)).unwrap();
        self.host.flush();
        next(&mut self.client, |event| match event {
            TransportEvent::Message { payload, .. } if *payload == message => Some(()),
            _ => None,
        });
        self.host.poll(Instant::now());
        assert_eq!(self.host.next_event(), None);
    }
}
