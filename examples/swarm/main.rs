//! A game that sends state: a server moves thousands of drones, and each client hears only of those near it.
//!
//! `net.rs` is its netcode, and docs/replication.md explains it.

mod drones;
mod net;
mod window;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use tickwire::endpoint::Endpoint;
use tickwire::replication::Fit;

use drones::Swarm;
use net::{Client, Result, Server};

const TICK_RATE: u32 = 20;
const FRAME_RATE: u32 = 60;

/// A server with a swarm of drones, or a client that sees the nearest.
#[derive(Parser)]
enum Cli {
    /// Runs the server, until it is interrupted.
    Serve {
        /// Where to listen, such as 0.0.0.0:7777.
        address: String,
        /// How many drones there are.
        #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
        drones: u32,
        /// The most that is sent to each client.
        #[arg(long, default_value_t = 40_000, value_name = "BYTES_PER_SECOND")]
        budget: u32,
    },
    /// Watches the swarm, in a window if there is a display.
    Join {
        /// The server, such as 127.0.0.1:7777.
        address: String,
        /// Flies in a circle with no window, and prints a line each second.
        #[arg(long)]
        headless: bool,
    },
}

/// Calls `each` so many times a second, until the process is interrupted.
fn repeat(rate: u32, mut each: impl FnMut(Instant) -> Result<()>) -> Result<()> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, is_interrupted.clone())?;
    }
    let mut due = Instant::now();
    while !is_interrupted.load(Ordering::Relaxed) {
        each(Instant::now())?;
        due = (due + Duration::from_secs(1) / rate).max(Instant::now());
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    Ok(())
}

fn close(endpoint: &mut Endpoint) {
    endpoint.close("the server has stopped");
    endpoint.wait_closed(Duration::from_secs(2));
}

fn serve(mut server: Server, mut swarm: Swarm) -> Result<()> {
    println!("listening on port {}", server.endpoint.port().unwrap_or(0));
    let mut last = Instant::now();
    let outcome = repeat(TICK_RATE, |now| {
        swarm.advance((now - std::mem::replace(&mut last, now)).as_secs_f32());
        server.tick(now, &swarm.drones);
        Ok(())
    });
    close(&mut server.endpoint);
    outcome
}

fn fly(mut client: Client) -> Result<()> {
    let (start, mut frames) = (Instant::now(), 0);
    let outcome = repeat(FRAME_RATE, |now| {
        let (sine, cosine) = ((now - start).as_secs_f32() / 10.0).sin_cos();
        let camera = [500.0 * cosine, 500.0 * sine];
        let drones = client.frame(now, camera)?;
        frames += 1;
        if frames % FRAME_RATE == 0 {
            let distance = |[x, y]: [f32; 2]| (x - camera[0]).hypot(y - camera[1]);
            let furthest = drones
                .iter()
                .map(|it| distance(it.value.0))
                .fold(0.0, f32::max);
            let held = drones.iter().filter(|it| it.fit == Fit::Held).count();
            let delay = client.clock.delay().as_millis();
            println!(
                "in view {}, held {held}, furthest {furthest:.0}, delay {delay} ms",
                drones.len()
            );
        }
        Ok(())
    });
    close(&mut client.endpoint);
    outcome
}

fn run() -> Result<()> {
    let needs_x11 = cfg!(all(unix, not(target_os = "macos")));
    let has_display = !needs_x11 || env::var_os("DISPLAY").is_some_and(|it| !it.is_empty());
    match Cli::parse() {
        Cli::Serve {
            address,
            drones,
            budget,
        } => serve(Server::listen(&address, budget)?, Swarm::new(drones)),
        Cli::Join { address, headless } if headless || !has_display => fly(Client::dial(&address)?),
        Cli::Join { address, .. } => window::run(Client::dial(&address)?),
    }
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
