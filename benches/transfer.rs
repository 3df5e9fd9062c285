//! Bulk transfers over real GNS: flat out on loopback, and through a narrow link beside game traffic.
//!
//! Run with `cargo bench --bench transfer`, optionally followed by `-- loopback` or `-- narrow`.

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, TransferId};
use tickwire::sim::Rng;
use tickwire::socket::Socket;
use tickwire::{GameId, PeerId};

#[path = "../tests/support/figures.rs"]
pub mod figures;
#[path = "../tests/support/process.rs"]
pub mod process;
#[path = "../tests/support/proxy.rs"]
pub mod proxy;

use figures::Figures;
use process::{Process, example, free_addr};
use proxy::{Link, Proxy};

const GNS_DEFAULT_RATE: f64 = 256.0 * 1024.0;
const FILE_BYTES: usize = 64 << 20;
const NARROW_RATE: u32 = 500_000;
const FRAME: Duration = Duration::from_micros(16_667);
const PATIENCE: Duration = Duration::from_secs(120);

fn main() -> ExitCode {
    let is_met = match env::args()
        .skip(1)
        .find(|arg| !arg.starts_with('-'))
        .as_deref()
    {
        None => loopback() & narrow(),
        Some("loopback") => loopback(),
        Some("narrow") => narrow(),
        Some(other) => {
            eprintln!("there is no part {other:?}; choose loopback or narrow");
            false
        }
    };
    ExitCode::from(u8::from(!is_met))
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

/// Times the `transfer` example from the sender's start until the receiver has written the file.
fn loopback() -> bool {
    let dir = tempfile::tempdir().unwrap();
    let (from, to) = (dir.path().join("from"), dir.path().join("to"));
    let mut data = vec![0; FILE_BYTES];
    Rng::new(1).fill(&mut data);
    fs::write(&from, &data).unwrap();
    let mut rates = [(); 5].map(|()| {
        let addr = free_addr().to_string();
        let mut receiver = Process::spawn(example("transfer").args(["receive", &addr]).arg(&to));
        receiver.wait_for("listening", PATIENCE);
        let start = Instant::now();
        let sender = Process::spawn(example("transfer").args(["send", &addr]).arg(&from));
        receiver.wait_for("received", PATIENCE);
        let rate = FILE_BYTES as f64 / start.elapsed().as_secs_f64();
        assert_eq!(
            [sender, receiver].map(|side| side.finish(PATIENCE).code),
            [Some(0); 2]
        );
        assert!(fs::read(&to).unwrap() == data);
        rate
    });
    rates.sort_by(f64::total_cmp);
    let ratio = rates[2] / GNS_DEFAULT_RATE;
    println!(
        "loopback, 64 MiB: median {:.1} MB/s ({:.1} to {:.1}), {ratio:.0} times GNS's default rate; target 50: {}",
        rates[2] / 1e6,
        rates[0] / 1e6,
        rates[4] / 1e6,
        verdict(ratio >= 50.0)
    );
    ratio >= 50.0
}

fn narrow() -> bool {
    let mut pair = Pair::connect();
    let idle_delay = pair.measure(Duration::from_secs(3)).p95_delay;
    println!("narrow, idle: p95 delay {idle_delay:.1?}");
    pair.host
        .send_transfer(pair.peer, 0, vec![0; 256 << 20])
        .unwrap();
    let stages = [
        ("narrow", NARROW_RATE, 0.0, 0.7),
        ("halved", NARROW_RATE / 2, 0.0, 0.7),
        ("narrow again", NARROW_RATE, 0.0, 0.7),
        ("doubled", NARROW_RATE * 2, 0.0, 0.7),
        ("2% loss", NARROW_RATE, 0.02, 0.5),
    ];
    let results = stages.map(|(name, rate, loss, target)| {
        let queue = Duration::from_millis(100);
        pair.proxy.set_links(Link::narrow().with_rate_limit(rate, queue).with_loss(loss));
        pair.measure(Duration::from_secs(5));
        let Figures { bytes_per_second, arrived, p95_delay } = pair.measure(Duration::from_secs(10));
        let (share, extra) = (bytes_per_second / f64::from(rate), p95_delay.saturating_sub(idle_delay));
        let is_met = share >= target && arrived >= 0.95 && extra < Duration::from_millis(50);
        println!(
            "{name}: {:.0}% of the link (target {:.0}%), {:.1}% of messages (95%), p95 delay +{extra:.1?} (50 ms): {}",
            share * 100.0, target * 100.0, arrived * 100.0, verdict(is_met)
        );
        is_met
    });
    !results.contains(&false)
}

/// A host that polls at 60 Hz, and a client behind a proxy that polls often enough to time arrivals.
struct Pair {
    host: Endpoint,
    client: Endpoint,
    proxy: Proxy,
    peer: PeerId,
    download: Option<TransferId>,
    epoch: Instant,
}

impl Pair {
    fn connect() -> Self {
        let config = EndpointConfig::new(GameId::new("bench", "1"));
        let listener = Socket::new().unwrap().listen("127.0.0.1:0").unwrap();
        let mut host = Endpoint::host(listener, config.clone()).unwrap();
        let proxy = Proxy::start(host.lan_addr().unwrap(), Link::narrow()).unwrap();
        let dialler = Socket::new().unwrap().connect(proxy.addr()).unwrap();
        let mut client = Endpoint::join(dialler, config).unwrap();
        let epoch = Instant::now();
        let peer = loop {
            host.poll(Instant::now());
            client.poll(Instant::now());
            match client.local_id() {
                Some(peer) => break peer,
                None => assert!(!client.is_closed(), "{:?}", client.next_event()),
            }
            thread::sleep(FRAME);
        };
        Self {
            host,
            client,
            proxy,
            peer,
            download: None,
            epoch,
        }
    }

    fn downloaded_bytes(&self) -> u64 {
        let progress = self
            .download
            .and_then(|id| self.client.transfer_progress(id));
        progress.map_or(0, |progress| progress.done_bytes)
    }

    /// Sends a stamped unreliable message each frame, and counts those from all but the last half second.
    fn measure(&mut self, span: Duration) -> Figures {
        let (start, bytes_before) = (self.epoch.elapsed(), self.downloaded_bytes());
        let counted = start..start + span - Duration::from_millis(500);
        let (mut next_frame, mut sent, mut delays) = (start, 0, Vec::new());
        while self.epoch.elapsed() < start + span {
            if self.epoch.elapsed() >= next_frame {
                next_frame += FRAME;
                self.host.poll(Instant::now());
                let stamp = self.epoch.elapsed();
                self.host
                    .send_binary(self.peer, Lane::Unreliable, &stamp)
                    .unwrap();
                self.host.flush();
                sent += u32::from(counted.contains(&stamp));
            }
            self.client.poll(Instant::now());
            while let Some(event) = self.client.next_event() {
                match event {
                    Event::TransferStarted { id, .. } => self.download = Some(id),
                    Event::Message(message) => {
                        let stamp = message.decode().unwrap();
                        delays.extend(
                            counted
                                .contains(&stamp)
                                .then(|| self.epoch.elapsed() - stamp),
                        );
                    }
                    _ => {}
                }
            }
            thread::sleep(Duration::from_millis(1));
        }
        Figures::new(self.downloaded_bytes() - bytes_before, span, sent, delays)
    }
}
