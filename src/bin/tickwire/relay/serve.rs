//! Runs the relay until a signal stops it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tickwire::socket::Socket;
use tickwire::transport::{Both, Transport};
use tickwire::websocket::WebSocket;
use tickwire::{Event, Relay, discovery};

use super::args::Args;
use super::log::{self, Log};
use super::recording::Recording;
use crate::failure::Failure;

const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// With nobody there, only a new connection can be kept waiting.
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Less than the 10 s after which container runtimes kill a process.
const CLOSE_LIMIT: Duration = Duration::from_secs(5);
const LOG_LIMIT: Duration = Duration::from_secs(1);
const FAREWELL: &str = "the relay is shutting down";

pub fn run(args: &Args) -> Result<(), Failure> {
    let stop = watch_signals().map_err(Failure::other)?;
    let (log, printer) = log::start().map_err(Failure::other)?;
    let outcome = listen(args, &log).map(|relay| serve(relay, args, &log, &stop));
    drop(log);
    printer.wait(LOG_LIMIT);
    outcome
}

/// The first signal sets the flag, and a second ends the process at once.
fn watch_signals() -> io::Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 1, Arc::clone(&stop))?;
        flag::register(signal, Arc::clone(&stop))?;
    }
    Ok(stop)
}

fn listen(args: &Args, log: &Log) -> Result<Relay, Failure> {
    let socket = Socket::new().and_then(|socket| socket.listen(args.addr.as_str()));
    let socket = socket.map_err(Failure::other)?;
    let bound = socket
        .local_addr()
        .map_or(args.addr.clone(), |addr| addr.to_string());
    let mut transport: Box<dyn Transport> = if args.announce {
        Box::new(discovery::announce(socket).map_err(Failure::other)?)
    } else {
        Box::new(socket)
    };
    let mut websocket_addr = None;
    if let Some(addr) = &args.websocket {
        let listener = WebSocket::listen_with(addr, &args.websocket_config());
        let listener = listener.map_err(|error| Failure::other(format!("--websocket: {error}")))?;
        websocket_addr = listener.local_addr();
        transport = Box::new(Both::new(transport, listener));
    }
    let relay = Relay::host(transport, args.config()?, args.rules()).map_err(Failure::other)?;
    for dir in args.record_dir.iter().chain(&args.report_dir) {
        fs::create_dir_all(dir).map_err(|error| Failure::with_file(dir, error))?;
    }
    log.line(format!("listening on {bound}"));
    if let Some(addr) = websocket_addr {
        log.line(format!("listening on ws://{addr}"));
    }
    Ok(relay)
}

fn serve(mut relay: Relay, args: &Args, log: &Log, stop: &AtomicBool) {
    record_next_match(&mut relay, args, log);
    let (mut deadline, mut has_started) = (None, false);
    while !relay.is_closed() {
        let now = Instant::now();
        if deadline.is_none() && stop.load(Ordering::Relaxed) {
            log.line(FAREWELL);
            relay.close(FAREWELL);
            deadline = Some(now + CLOSE_LIMIT);
        }
        if deadline.is_some_and(|deadline| now >= deadline) {
            log.line("stopped before every player had answered and every file was written");
            break;
        }
        relay.poll(now);
        while let Some(event) = relay.next_event() {
            match event {
                Event::Started => {
                    has_started = true;
                    record_next_match(&mut relay, args, log);
                }
                // Closing ends the lobby too, which is no match yet.
                Event::Ended(_) if !std::mem::take(&mut has_started) => continue,
                _ => {}
            }
            log.event(&event);
        }
        let is_idle = relay.members().next().is_none();
        thread::sleep(if is_idle {
            IDLE_POLL_INTERVAL
        } else {
            POLL_INTERVAL
        });
    }
}

fn record_next_match(relay: &mut Relay, args: &Args, log: &Log) {
    if let Some(dir) = &args.record_dir
        && let Err(error) = relay.record(Recording::new(dir.clone(), log.clone()))
    {
        log.line(format!("the next match can't be recorded: {error}"));
    }
}
