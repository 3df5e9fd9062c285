//! A UDP proxy on loopback that gives real packets the faults of a simulated link.
//!
//! Include it with `#[path = "../support/proxy.rs"] pub mod proxy;`. Each client gets its own copy of the
//! link in each direction. For clients on different links, start one proxy for each link.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

// The simulated network's own model, so that a link means the same on both.
#[path = "../../src/sim/line.rs"]
mod line;
#[path = "../../src/sim/link.rs"]
mod link;
#[path = "../../src/sim/path.rs"]
mod path;
#[path = "../../src/sim/time.rs"]
mod time;
mod rng {
    pub use tickwire::sim::Rng;
}

use line::SimLine;
pub use link::Link;
use path::Path;
use rng::Rng;
use time::{MILLISECOND, NEVER, SECOND, SimNanos, nanos};

const IP_AND_UDP_BYTES: usize = 28;
const MAX_DATAGRAM_BYTES: usize = 65_536;
/// Packets from further clients are dropped.
const MAX_CLIENTS: usize = 4096;
/// Further packets are dropped.
const MAX_HELD_PACKETS: usize = 200_000;
/// A client with no packet either way for this long gives up its socket and thread.
const IDLE_LIMIT: SimNanos = 120 * SECOND;
/// How often a thread that waits for a packet looks whether the proxy has stopped.
const STOP_CHECK_INTERVAL: SimNanos = 100 * MILLISECOND;

/// Which way a packet goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From a client to the target.
    Up,
    /// From the target to a client.
    Down,
}

/// What went one way, for all clients together. Bytes include 28 a packet for IP and UDP.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// Packets that reached the proxy.
    pub packets: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Those of the packets that it dropped.
    pub dropped_packets: u64,
    /// Their bytes.
    pub dropped_bytes: u64,
}

#[derive(Default)]
struct Way {
    link: Link,
    is_cut: bool,
    counters: Counters,
}

struct Client {
    /// Stands for this client at the target.
    socket: Arc<UdpSocket>,
    paths: [Path; 2],
    active_at: SimNanos,
}

struct Held {
    socket: Arc<UdpSocket>,
    to: SocketAddr,
    bytes: Vec<u8>,
}

struct State {
    ways: [Way; 2],
    /// All that the target sends passes here first.
    line: SimLine,
    clients: HashMap<SocketAddr, Client>,
    /// By due time, then by order of arrival.
    held: BTreeMap<(SimNanos, u64), Held>,
    held_ever: u64,
    rng: Rng,
    is_stopped: bool,
}

impl State {
    fn next_due(&self) -> SimNanos {
        self.held.keys().next().map_or(NEVER, |(due, _)| *due)
    }
}

struct Shared {
    front: Arc<UdpSocket>,
    target: SocketAddr,
    started_at: Instant,
    state: Mutex<State>,
    sooner: Condvar,
}

/// A running proxy. Dropping it stops it and frees its port.
pub struct Proxy {
    shared: Arc<Shared>,
    addr: SocketAddr,
    threads: Vec<JoinHandle<()>>,
}

impl Proxy {
    /// Listens on a free loopback port and forwards to `target`, with `link` in each direction.
    pub fn start(target: SocketAddr, link: Link) -> io::Result<Self> {
        Self::bind((loopback(target)?.ip(), 0).into(), target, link, 0)
    }

    /// As [`start`](Self::start), with a chosen address and seed.
    pub fn bind(listen: SocketAddr, target: SocketAddr, link: Link, seed: u64) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            target: loopback(target)?,
            front: open(loopback(listen)?)?,
            started_at: Instant::now(),
            state: Mutex::new(State {
                ways: [(); 2].map(|()| Way {
                    link,
                    ..Way::default()
                }),
                line: SimLine::default(),
                clients: HashMap::new(),
                held: BTreeMap::new(),
                held_ever: 0,
                rng: Rng::new(seed),
                is_stopped: false,
            }),
            sooner: Condvar::new(),
        });
        let addr = shared.front.local_addr()?;
        if addr == shared.target {
            return Err(io::Error::other(format!(
                "the proxy at {addr} would be its own target"
            )));
        }
        let (reader, releaser) = (shared.clone(), shared.clone());
        let threads = vec![
            thread::spawn(move || reader.read_clients()),
            thread::spawn(move || releaser.release()),
        ];
        Ok(Self {
            shared,
            addr,
            threads,
        })
    }

    /// Where clients connect.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// Changes one direction, for packets that come from now on.
    pub fn set_link(&self, direction: Direction, link: Link) {
        self.shared.lock().ways[direction as usize].link = link;
    }

    /// Changes both directions.
    pub fn set_links(&self, link: Link) {
        self.set_link(Direction::Up, link);
        self.set_link(Direction::Down, link);
    }

    /// Makes all that the target sends share one line, as `sim::Network::set_line` does.
    pub fn set_line(&self, bytes_per_second: u32, queue: Duration) {
        let line = &mut self.shared.lock().line;
        line.set_limit(bytes_per_second, nanos(queue));
    }

    /// How long a packet from the target would now wait for that line.
    pub fn line_delay(&self) -> Duration {
        Duration::from_nanos(self.shared.lock().line.delay(self.shared.now()))
    }

    /// Drops every packet in one direction, until [`heal`](Self::heal).
    pub fn cut(&self, direction: Direction) {
        self.shared.lock().ways[direction as usize].is_cut = true;
    }

    /// Cuts both directions.
    pub fn partition(&self) {
        self.cut(Direction::Up);
        self.cut(Direction::Down);
    }

    /// Undoes the cuts.
    pub fn heal(&self) {
        for way in &mut self.shared.lock().ways {
            way.is_cut = false;
        }
    }

    /// What has gone one way so far.
    pub fn counters(&self, direction: Direction) -> Counters {
        self.shared.lock().ways[direction as usize].counters
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.lock().is_stopped = true;
        self.shared.sooner.notify_one();
        for thread in self.threads.drain(..) {
            thread.join().ok();
        }
    }
}

/// Refuses any address beyond this machine. A listener's `0.0.0.0` or `::` stands for loopback.
fn loopback(addr: SocketAddr) -> io::Result<SocketAddr> {
    match addr.ip() {
        ip if ip.is_loopback() => Ok(addr),
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ok((Ipv4Addr::LOCALHOST, addr.port()).into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ok((Ipv6Addr::LOCALHOST, addr.port()).into()),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("{addr} is not a loopback address, and the proxy uses no other"),
        )),
    }
}

fn open(addr: SocketAddr) -> io::Result<Arc<UdpSocket>> {
    let socket = UdpSocket::bind(addr)?;
    socket.set_read_timeout(Some(Duration::from_nanos(STOP_CHECK_INTERVAL)))?;
    Ok(Arc::new(socket))
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a proxy thread panicked")
    }

    fn now(&self) -> SimNanos {
        nanos(self.started_at.elapsed())
    }

    fn read_clients(self: Arc<Self>) {
        let mut buffer = vec![0; MAX_DATAGRAM_BYTES];
        thread::scope(|scope| {
            loop {
                let received = self.front.recv_from(&mut buffer);
                let mut state = self.lock();
                if state.is_stopped {
                    return;
                }
                let Ok((len, client)) = received else {
                    continue;
                };
                if let Some(socket) = self.admit(&mut state, client) {
                    let shared = &*self;
                    scope.spawn(move || shared.read_target(&socket, client));
                }
                self.forward(state, client, Direction::Up, &buffer[..len]);
            }
        });
    }

    /// Returns the socket of a client that is new.
    fn admit(&self, state: &mut State, addr: SocketAddr) -> Option<Arc<UdpSocket>> {
        if state.clients.contains_key(&addr) || state.clients.len() >= MAX_CLIENTS {
            return None;
        }
        let socket = open((self.target.ip(), 0).into()).ok()?;
        let client = Client {
            socket: socket.clone(),
            paths: [(); 2].map(|()| Path::new(state.rng.fork())),
            active_at: self.now(),
        };
        state.clients.insert(addr, client);
        Some(socket)
    }

    fn read_target(&self, socket: &UdpSocket, client: SocketAddr) {
        let mut buffer = vec![0; MAX_DATAGRAM_BYTES];
        loop {
            let received = socket.recv_from(&mut buffer);
            let mut state = self.lock();
            if state.is_stopped || state.clients[&client].active_at + IDLE_LIMIT < self.now() {
                state.clients.remove(&client);
                return;
            }
            if let Some((len, _)) = received.ok().filter(|(_, from)| *from == self.target) {
                self.forward(state, client, Direction::Down, &buffer[..len]);
            }
        }
    }

    fn forward(
        &self,
        mut guard: MutexGuard<'_, State>,
        addr: SocketAddr,
        direction: Direction,
        bytes: &[u8],
    ) {
        let (state, now) = (&mut *guard, self.now());
        let next_due = state.next_due();
        let way = &mut state.ways[direction as usize];
        let wire_bytes = bytes.len() + IP_AND_UDP_BYTES;
        way.counters.packets += 1;
        way.counters.bytes += wire_bytes as u64;
        if let Some(client) = state.clients.get_mut(&addr) {
            client.active_at = now;
            let (socket, to) = match direction {
                Direction::Up => (client.socket.clone(), self.target),
                Direction::Down => (self.front.clone(), addr),
            };
            let path = &mut client.paths[direction as usize];
            if path.link != way.link {
                path.set_link(way.link);
            }
            path.is_cut = way.is_cut || state.held.len() >= MAX_HELD_PACKETS;
            let left_at = match direction {
                Direction::Up => Some(now),
                Direction::Down => state.line.pass(now, wire_bytes),
            };
            if path.is_instant() && left_at == Some(now) {
                drop(guard);
                socket.send_to(bytes, to).ok();
                return;
            }
            if let Some(due) = left_at.and_then(|at| path.carry(at, wire_bytes)) {
                state.held_ever += 1;
                let bytes = bytes.to_vec();
                state
                    .held
                    .insert((due, state.held_ever), Held { socket, to, bytes });
                if due < next_due {
                    self.sooner.notify_one();
                }
                return;
            }
        }
        way.counters.dropped_packets += 1;
        way.counters.dropped_bytes += wire_bytes as u64;
    }

    /// Sleeps until the next held packet is due. A socket's time-out would be too coarse for that.
    fn release(&self) {
        let mut state = self.lock();
        while !state.is_stopped {
            let wait = Duration::from_nanos(state.next_due().saturating_sub(self.now()));
            if !wait.is_zero() {
                state = self
                    .sooner
                    .wait_timeout(state, wait)
                    .expect("a proxy thread panicked")
                    .0;
            } else if let Some((_, held)) = state.held.pop_first() {
                drop(state);
                held.socket.send_to(&held.bytes, held.to).ok();
                state = self.lock();
            }
        }
    }
}
