//! Puts a bad link between a host and its clients on this machine.
//!
//! `cargo run --example proxy -- 127.0.0.1:7778 127.0.0.1:7777 --preset wan --loss 0.1`

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use clap::{Args, Parser, ValueEnum};

#[path = "../tests/support/proxy.rs"]
pub mod proxy;

use proxy::{Direction, Link, Proxy};

/// Forwards UDP on loopback over a bad link.
///
/// It takes commands on standard input, one a line: `link OPTIONS`, `up OPTIONS`, `down OPTIONS`,
/// `line OPTIONS`, `cut`, `heal`, `stats` and `quit`.
#[derive(Parser)]
struct Cli {
    /// Where clients connect. Port 0 picks a free one.
    listen: SocketAddr,
    /// Where the host listens.
    target: SocketAddr,
    /// Decides which packets are lost and how late the others are.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    faults: Faults,
    #[command(flatten)]
    line: Line,
}

#[derive(Parser)]
#[command(multicall = true)]
enum Order {
    /// Replaces the link in both directions.
    Link(Faults),
    /// Replaces the link from the clients to the host.
    Up(Faults),
    /// Replaces the link from the host to the clients.
    Down(Faults),
    /// Replaces the line that all packets from the host share.
    Line(Line),
    /// Drops every packet.
    Cut,
    /// Undoes a cut.
    Heal,
    /// Prints the packets and bytes so far, and the line's queue.
    Stats,
    /// Stops the proxy.
    Quit,
}

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    /// No faults.
    Perfect,
    /// 1 ms.
    Lan,
    /// 30 ± 5 ms, 2% loss.
    Wan,
    /// As wan, with loss in bursts, frozen for 150 ms in every 3 s.
    Wifi,
    /// 150 ± 30 ms, 10% loss, frozen for 1 s in every 10.
    Laggard,
    /// 25 ms, 500 KB/s.
    Narrow,
}

#[derive(Args)]
struct Faults {
    /// The link to start from, each way.
    #[arg(long, value_enum, default_value = "perfect")]
    preset: Preset,
    /// The delay one way.
    #[arg(long, value_name = "MS")]
    delay: Option<u64>,
    /// The most by which a packet's delay differs from that.
    #[arg(long, value_name = "MS")]
    jitter: Option<u64>,
    /// The share of packets lost, from 0 to 1.
    #[arg(long, value_parser = share)]
    loss: Option<f64>,
    /// A limit for each client, behind a queue of 100 ms. 0 lifts it.
    #[arg(long, value_name = "BYTES_PER_SECOND")]
    rate: Option<u32>,
    /// Holds packets for this long in every 10 s.
    #[arg(long, value_name = "MS")]
    freeze: Option<u64>,
}

#[derive(Args)]
struct Line {
    /// A limit on all that the host sends, to all clients together. 0 lifts it.
    #[arg(long, value_name = "BYTES_PER_SECOND", default_value_t = 0)]
    upload: u32,
    /// The longest that a packet waits for that line. The excess is dropped.
    #[arg(long, value_name = "MS", default_value_t = 1000)]
    queue: u64,
}

impl Line {
    fn apply(&self, proxy: &Proxy) {
        proxy.set_line(self.upload, Duration::from_millis(self.queue));
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("give a number from 0 to 1, such as 0.1 for 10%")
}

impl Faults {
    fn link(&self) -> Link {
        let ms = Duration::from_millis;
        let link = match self.preset {
            Preset::Perfect => Link::perfect(),
            Preset::Lan => Link::lan(),
            Preset::Wan => Link::wan(),
            Preset::Wifi => Link::wifi(),
            Preset::Laggard => Link::laggard(),
            Preset::Narrow => Link::narrow(),
        };
        let link = self.delay.map_or(link, |delay| link.with_delay(ms(delay)));
        let link = self
            .jitter
            .map_or(link, |jitter| link.with_jitter(ms(jitter)));
        let link = self.loss.map_or(link, |loss| link.with_loss(loss));
        let link = self
            .rate
            .map_or(link, |rate| link.with_rate_limit(rate, ms(100)));
        self.freeze
            .map_or(link, |freeze| link.with_freeze(ms(freeze), ms(10_000)))
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let proxy = match Proxy::bind(cli.listen, cli.target, cli.faults.link(), cli.seed) {
        Ok(proxy) => proxy,
        Err(error) => {
            eprintln!(
                "error: can't forward {} to {}: {error}",
                cli.listen, cli.target
            );
            return ExitCode::FAILURE;
        }
    };
    cli.line.apply(&proxy);
    println!("listening on {}", proxy.addr());
    for line in io::stdin().lines().map_while(Result::ok) {
        match Order::try_parse_from(line.split_whitespace()) {
            Ok(Order::Link(faults)) => proxy.set_links(faults.link()),
            Ok(Order::Up(faults)) => proxy.set_link(Direction::Up, faults.link()),
            Ok(Order::Down(faults)) => proxy.set_link(Direction::Down, faults.link()),
            Ok(Order::Line(line)) => line.apply(&proxy),
            Ok(Order::Cut) => proxy.partition(),
            Ok(Order::Heal) => proxy.heal(),
            Ok(Order::Stats) => print_stats(&proxy),
            Ok(Order::Quit) => return ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{error}");
                continue;
            }
        }
        println!("ok");
    }
    // A proxy that a script started in the background has no input, and runs until it is killed.
    loop {
        thread::park();
    }
}

fn print_stats(proxy: &Proxy) {
    for (name, direction) in [("up", Direction::Up), ("down", Direction::Down)] {
        let counters = proxy.counters(direction);
        println!(
            "{name}: {} packets, {} bytes, {} packets dropped",
            counters.packets, counters.bytes, counters.dropped_packets
        );
    }
    println!("queue: {} ms", proxy.line_delay().as_millis());
}
