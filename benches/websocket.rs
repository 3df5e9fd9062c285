//! The WebSocket transport: input delay beside a download on a narrow path, and the rate of small messages.
//!
//! Run with `cargo bench --bench websocket --features websocket`.

use std::collections::VecDeque;
use std::net::{TcpListener, TcpStream};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::endpoint::{self, TransferId};
use tickwire::transport::{Delivery, Transport, TransportEvent};
use tickwire::websocket::WebSocket;
use tickwire::{Advance, Event, Game, GameId, MatchConfig, Session, Simulation};

#[path = "../tests/support/figures.rs"]
pub mod figures;
#[path = "../tests/support/tcp_path.rs"]
pub mod tcp_path;

use figures::Figures;
use tcp_path::TcpPath;

const NARROW_RATE: f64 = 500_000.0;
const NARROW_DELAY: Duration = Duration::from_millis(25);
const MOST_ADDED_DELAY: Duration = Duration::from_millis(60);
/// A download that crawls would add no delay either.
const LEAST_SHARE: f64 = 0.7;
const FRAME: Duration = Duration::from_micros(16_667);
const MESSAGE: [u8; 64] = [7; 64];
const MESSAGES: usize = 200_000;

fn main() -> ExitCode {
    ExitCode::from(u8::from(!(download() & small_messages())))
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

/// Holds the guest's last input, which is the number of the frame in which it was given.
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Echo(u32);

impl Game for Echo {
    type Input = u32;
    type Command = ();
}

impl Simulation for Echo {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        self.0 = tick.inputs().map(|(_, &frame)| frame).max().unwrap_or(0);
    }
}

/// A host and a guest, each at 60 frames a second.
struct Duel {
    peers: [(Session<Echo>, Echo); 2],
    frames: u32,
    /// The guest's inputs that it has yet to see in a tick.
    under_way: VecDeque<(u32, Instant)>,
    download: Option<TransferId>,
}

impl Duel {
    fn downloaded_bytes(&mut self) -> u64 {
        let messages = self.peers[1].0.messages();
        let progress = self.download.and_then(|id| messages.transfer_progress(id));
        progress.map_or(0, |progress| progress.done_bytes)
    }

    fn measure(&mut self, seconds: u32) -> Figures {
        let (start, bytes_before, mut delays) =
            (Instant::now(), self.downloaded_bytes(), Vec::new());
        for frame in 0..seconds * 60 {
            thread::sleep((start + frame * FRAME).saturating_duration_since(Instant::now()));
            self.frames += 1;
            self.peers[1].0.set_input(&self.frames).unwrap();
            self.under_way.push_back((self.frames, Instant::now()));
            for (session, echo) in &mut self.peers {
                session.poll(Instant::now());
                session.drive(echo).unwrap();
                while let Some(event) = session.next_event() {
                    match event {
                        Event::Endpoint(endpoint::Event::TransferStarted { id, .. }) => {
                            self.download = Some(id);
                        }
                        Event::Reconnecting(why) | Event::Ended(why) => panic!("{why}"),
                        _ => {}
                    }
                }
            }
            let seen = self.peers[1].1.0;
            while let Some((_, at)) = self.under_way.pop_front_if(|it| it.0 <= seen) {
                delays.push(at.elapsed());
            }
        }
        let bytes = self.downloaded_bytes() - bytes_before;
        Figures::new(bytes, start.elapsed(), seconds * 60, delays)
    }
}

fn download() -> bool {
    let (game, listener) = (
        GameId::new("bench", "1"),
        WebSocket::listen("127.0.0.1:0").unwrap(),
    );
    let path = TcpPath::start(listener.local_addr().unwrap(), NARROW_DELAY, NARROW_RATE);
    let host = Session::host(listener, game.clone(), MatchConfig::new(2));
    let guest = Session::join(WebSocket::connect(path.addr()).unwrap(), game);
    let mut duel = Duel {
        peers: [host, guest].map(|session| (session.unwrap(), Echo(0))),
        frames: 0,
        under_way: VecDeque::new(),
        download: None,
    };
    duel.measure(5);
    let idle = duel.measure(10).p95_delay;
    let messages = duel.peers[0].0.messages();
    let guest = messages.peers().next().unwrap().id;
    messages.send_transfer(guest, 0, vec![0; 32 << 20]).unwrap();
    let busy = duel.measure(20);
    let (added, share) = (
        busy.p95_delay.saturating_sub(idle),
        busy.bytes_per_second / NARROW_RATE,
    );
    let is_met = added <= MOST_ADDED_DELAY && share >= LEAST_SHARE;
    println!(
        "websocket, narrow: p95 input delay {idle:.0?}, and +{added:.0?} (target {MOST_ADDED_DELAY:?}) beside a download at {:.0}% of the path ({:.0}%): {}",
        share * 100.0,
        LEAST_SHARE * 100.0,
        verdict(is_met)
    );
    is_met
}

fn small_messages() -> bool {
    let rounds =
        [(); 5].map(|()| [ours(), plain()].map(|time| MESSAGES as f64 / time.as_secs_f64()));
    let [ours, plain] = [0, 1].map(|which| {
        let mut rates = rounds.map(|round| round[which]);
        rates.sort_by(f64::total_cmp);
        rates[2]
    });
    println!(
        "websocket, 64 B messages: median {ours:.0} a second, {:.1} times plain tungstenite's {plain:.0}; target 1: {}",
        ours / plain,
        verdict(ours >= plain)
    );
    ours >= plain
}

/// Both senders flush after every message, and are timed until the other end has the last one.
fn plain() -> Duration {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = listener.local_addr().unwrap();
    let receiver = thread::spawn(move || {
        let (mut socket, _) =
            tungstenite::client(format!("ws://{addr}"), TcpStream::connect(addr).unwrap()).unwrap();
        for _ in 0..MESSAGES {
            assert_eq!(socket.read().unwrap().into_data(), MESSAGE[..]);
        }
    });
    let (tcp, _) = listener.accept().unwrap();
    tcp.set_nodelay(true).unwrap();
    let mut socket = tungstenite::accept(tcp).unwrap();
    let start = Instant::now();
    for _ in 0..MESSAGES {
        socket
            .send(tungstenite::Message::binary(&MESSAGE[..]))
            .unwrap();
    }
    receiver.join().unwrap();
    start.elapsed()
}

fn ours() -> Duration {
    let pause = || thread::sleep(Duration::from_micros(200));
    let mut host = WebSocket::listen("127.0.0.1:0").unwrap();
    let mut client = WebSocket::connect(host.local_addr().unwrap()).unwrap();
    let receiver = thread::spawn(move || {
        let mut received = 0;
        while received < MESSAGES {
            pause();
            client.poll(Instant::now());
            while let Some(event) = client.next_event() {
                match event {
                    TransportEvent::Message { payload, .. } if payload == MESSAGE => received += 1,
                    event => assert!(matches!(event, TransportEvent::Connected(_)), "{event:?}"),
                }
            }
        }
    });
    let id = loop {
        pause();
        host.poll(Instant::now());
        if let Some(TransportEvent::Incoming(id)) = host.next_event() {
            break id;
        }
    };
    host.accept(id).unwrap();
    let start = Instant::now();
    for _ in 0..MESSAGES {
        while let Err(error) = host.send(id, 0, Delivery::Reliable, &MESSAGE) {
            assert_eq!(error, tickwire::transport::TransportError::BufferFull);
            pause();
        }
        host.flush();
    }
    receiver.join().unwrap();
    start.elapsed()
}
