//! Sockets that record their events, and ways to wait for them.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::socket::{Active, Client, Server, Socket, SocketConfig};
use tickwire::transport::{CloseCause, ConnectionId, Transport, TransportEvent};

/// Long enough for a loaded machine under valgrind.
const DEADLINE: Duration = Duration::from_secs(60);

/// Calls `step` until it gives something.
#[track_caller]
pub fn until<T>(mut step: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = step() {
            return value;
        }
        assert!(start.elapsed() < DEADLINE, "waited in vain");
        thread::sleep(Duration::from_millis(1));
    }
}

#[derive(Debug, PartialEq)]
pub enum Event {
    Incoming,
    Connected,
    Message(u8, Vec<u8>),
    Closed(CloseCause),
}

pub fn closed_by_peer(code: u16, text: &str) -> Event {
    let text = text.to_owned();
    Event::Closed(CloseCause::Peer { code, text })
}

/// Polls, and takes one event if there is one.
pub fn try_next<S: Active>(socket: &mut Socket<S>) -> Option<(ConnectionId, Event)> {
    socket.poll(Instant::now());
    Some(match socket.next_event()? {
        TransportEvent::Incoming(id) => (id, Event::Incoming),
        TransportEvent::Connected(id) => (id, Event::Connected),
        TransportEvent::Message {
            connection,
            lane,
            payload,
            ..
        } => (connection, Event::Message(lane, payload.to_vec())),
        TransportEvent::Closed(id, cause) => (id, Event::Closed(cause)),
        other => panic!("unknown event {other:?}"),
    })
}

#[track_caller]
pub fn next<S: Active>(socket: &mut Socket<S>) -> Event {
    until(|| try_next(socket)).1
}

/// Every message up to the close, and the close.
#[track_caller]
pub fn read_to_close<S: Active>(socket: &mut Socket<S>) -> (VecDeque<Vec<u8>>, Event) {
    let mut messages = VecDeque::new();
    loop {
        match next(socket) {
            Event::Message(_, payload) => messages.push_back(payload),
            last => return (messages, last),
        }
    }
}

#[track_caller]
pub fn finish_lingering<S: Active>(socket: &mut Socket<S>) {
    until(|| {
        socket.poll(Instant::now());
        (!socket.is_lingering()).then_some(())
    });
}

/// How many UDP sockets this process has open.
#[cfg(target_os = "linux")]
pub fn udp_sockets() -> usize {
    use std::fs;
    let table = |name| fs::read_to_string(name).unwrap_or_default();
    let tables = table("/proc/self/net/udp") + &table("/proc/self/net/udp6");
    let inodes = tables
        .lines()
        .filter_map(|line| line.split_whitespace().nth(9));
    let udp = Vec::from_iter(inodes.map(|inode| format!("socket:[{inode}]")));
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
    targets
        .filter(|target| udp.iter().any(|name| target.as_os_str() == name.as_str()))
        .count()
}

/// Settings under which no timer fires on a slow machine.
pub fn patient() -> SocketConfig {
    SocketConfig::default()
        .with_connect_timeout(DEADLINE)
        .with_timeout(Some(DEADLINE))
        .with_linger_timeout(DEADLINE)
}

pub fn listen(address: &str) -> Socket<Server> {
    Socket::with_config(patient())
        .unwrap()
        .listen(address)
        .unwrap()
}

pub fn connect(address: SocketAddr) -> Socket<Client> {
    Socket::with_config(patient())
        .unwrap()
        .connect(address)
        .unwrap()
}

/// Accepts `client`, and returns the server's id for it once both sides are connected.
#[track_caller]
pub fn admit(server: &mut Socket<Server>, client: &mut Socket<Client>) -> ConnectionId {
    let (id, event) = until(|| {
        client.poll(Instant::now());
        try_next(server)
    });
    assert_eq!(event, Event::Incoming);
    server.accept(id).unwrap();
    assert_eq!(until(|| try_next(server)), (id, Event::Connected));
    let expected = (client.connection(), Event::Connected);
    assert_eq!(until(|| try_next(client)), expected);
    id
}

/// A server and a client that are connected.
pub struct Pair {
    pub server: Socket<Server>,
    pub client: Socket<Client>,
    pub to_client: ConnectionId,
    pub to_server: ConnectionId,
}

impl Pair {
    pub fn new() -> Self {
        Self::with(patient())
    }

    pub fn with(config: SocketConfig) -> Self {
        Self::through(config, |address| address)
    }

    /// `route` turns the server's address into the one that the client dials.
    pub fn through(config: SocketConfig, route: impl FnOnce(SocketAddr) -> SocketAddr) -> Self {
        let socket = || Socket::with_config(config.clone()).unwrap();
        let mut server = socket().listen("127.0.0.1:0").unwrap();
        let mut client = socket()
            .connect(route(server.local_addr().unwrap()))
            .unwrap();
        Self {
            to_client: admit(&mut server, &mut client),
            to_server: client.connection(),
            server,
            client,
        }
    }
}
