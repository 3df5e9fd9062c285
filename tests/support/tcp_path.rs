//! A path for TCP on loopback, with a delay, a rate, outages and damage.
//!
//! It never drops, and queues far more than a router. So only the sender can keep its queue short.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const PACKET_BYTES: usize = 1448;
/// Those of TCP, with timestamps, and IP.
const HEADER_BYTES: usize = 52;
const QUEUE_PACKETS: usize = 4096;
const UP: usize = 0;
const DOWN: usize = 1;

struct Conditions {
    delay: Duration,
    bytes_per_second: f64,
    /// When each direction has sent what it holds. All connections share it.
    free_at: [Instant; 2],
    is_out: bool,
    /// The next packet to a client that is at least this long has its last byte changed.
    damage_from: Option<usize>,
    sockets: Vec<TcpStream>,
    seen: Option<Vec<u8>>,
}

/// Listens on a port of its own, and passes each connection on to one host.
pub struct TcpPath {
    addr: SocketAddr,
    conditions: Arc<Mutex<Conditions>>,
}

impl TcpPath {
    /// With `delay` and `bytes_per_second` in each direction.
    pub fn start(host: SocketAddr, delay: Duration, bytes_per_second: f64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let addr = listener.local_addr().unwrap();
        let conditions = Arc::new(Mutex::new(Conditions {
            delay,
            bytes_per_second,
            free_at: [Instant::now(); 2],
            is_out: false,
            damage_from: None,
            sockets: Vec::new(),
            seen: None,
        }));
        let weak = Arc::downgrade(&conditions);
        thread::spawn(move || {
            while let Ok((client, _)) = listener.accept()
                && let Some(conditions) = weak.upgrade()
                && let Ok(host) = TcpStream::connect(host)
            {
                for (from, to, direction) in [(&client, &host, UP), (&host, &client, DOWN)] {
                    let [from, to, kept] = [from, to, to].map(|it| it.try_clone().unwrap());
                    conditions.lock().unwrap().sockets.push(kept);
                    carry(from, to, direction, weak.clone());
                }
            }
        });
        Self { addr, conditions }
    }

    /// What clients dial.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// Holds everything up, as TCP does while its packets are lost, or lets it go on.
    pub fn set_out(&self, is_out: bool) {
        self.conditions.lock().unwrap().is_out = is_out;
    }

    /// Ends every connection, as a proxy that restarts does.
    pub fn sever(&self) {
        for socket in self.conditions.lock().unwrap().sockets.drain(..) {
            _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Changes the last byte of the next packet to a client that has at least `len` bytes.
    pub fn damage(&self, len: usize) {
        self.conditions.lock().unwrap().damage_from = Some(len);
    }

    /// Returns what has gone to clients since the last call. The first call starts the listening.
    pub fn overhear(&self) -> Vec<u8> {
        let seen = self.conditions.lock().unwrap().seen.replace(Vec::new());
        seen.unwrap_or_default()
    }
}

impl Drop for TcpPath {
    fn drop(&mut self) {
        self.sever();
    }
}

impl Conditions {
    /// Returns when the packet arrives.
    fn admit(&mut self, packet: &mut [u8], direction: usize) -> Instant {
        if direction == DOWN {
            if self
                .damage_from
                .take_if(|len| packet.len() >= *len)
                .is_some()
            {
                *packet.last_mut().unwrap() ^= 1;
            }
            self.seen.iter_mut().for_each(|seen| seen.extend(&*packet));
        }
        let time = (packet.len() + HEADER_BYTES) as f64 / self.bytes_per_second;
        let free_at = &mut self.free_at[direction];
        *free_at = Instant::now().max(*free_at) + Duration::from_secs_f64(time);
        *free_at + self.delay
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, direction: usize, path: Weak<Mutex<Conditions>>) {
    to.set_nodelay(true).unwrap();
    let (queue, packets) = mpsc::sync_channel::<(Instant, Vec<u8>)>(QUEUE_PACKETS);
    let theirs = path.clone();
    thread::spawn(move || {
        let mut packet = [0; PACKET_BYTES];
        while let Ok(len @ 1..) = from.read(&mut packet)
            && let Some(path) = theirs.upgrade()
        {
            let due = path.lock().unwrap().admit(&mut packet[..len], direction);
            _ = queue.send((due, packet[..len].to_vec()));
        }
    });
    thread::spawn(move || {
        let sit_out = || {
            while path.upgrade().is_some_and(|it| it.lock().unwrap().is_out) {
                thread::sleep(Duration::from_millis(2));
            }
        };
        for (due, packet) in packets {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            sit_out();
            _ = to.write_all(&packet);
        }
        sit_out();
        _ = to.shutdown(Shutdown::Write);
    });
}
