//! Runs the relay until a signal stops it.

use std::time::{Duration, Instant};
use std::{fs, thread};

use tickwire::rooms::{RoomEvent, Rooms};
use tickwire::socket::Socket;
use tickwire::transport::{Both, Transport};
use tickwire::websocket::WebSocket;
use tickwire::{Event, Relay, discovery};

use super::agones::{self, Agones};
use super::args::Args;
use super::http;
use super::log::{self, Log};
use super::recording::Recording;
use super::signals::Signals;
use super::vitals::{Figures, Vitals};
use crate::failure::Failure;

/// Neither GNS nor the WebSocket listener can wake a thread, so arrivals are looked for this often.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// While no frame is due soon, a packet can wait a little.
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(10);
const SOON: Duration = Duration::from_millis(20);
/// Container runtimes kill a process after 10 s, and Windows 5 s after its console is closed.
const CLOSE_LIMIT: Duration = Duration::from_secs(if cfg!(windows) { 3 } else { 5 });
const LOG_LIMIT: Duration = Duration::from_secs(1);
const FAREWELL: &str = "the relay is shutting down";

pub fn run(args: &Args) -> Result<(), Failure> {
    let signals = Signals::watch().map_err(Failure::other)?;
    let (log, printer) = log::start(args.log_json).map_err(Failure::other)?;
    let vitals = Vitals::default();
    let outcome = agones::start(&vitals, &log).and_then(|agones| {
        serve(
            listen(args, &log, &vitals)?,
            args,
            (&log, &vitals),
            &signals,
        );
        agones.into_iter().for_each(Agones::shut_down);
        Ok(())
    });
    drop(log);
    printer.wait(LOG_LIMIT);
    outcome
}

fn listen(args: &Args, log: &Log, vitals: &Vitals) -> Result<Rooms, Failure> {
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
    let rooms = Rooms::host(transport, args.config()?, args.rules(), args.rooms_config());
    let rooms = rooms.map_err(Failure::other)?;
    let http = args.http.as_deref().map(|addr| http::serve(addr, vitals));
    let http = http
        .transpose()
        .map_err(|error| Failure::other(format!("--http: {error}")))?;
    for dir in args.record_dir.iter().chain(&args.report_dir) {
        fs::create_dir_all(dir).map_err(|error| Failure::with_file(dir, error))?;
    }
    log.line(format!("listening on {bound}"));
    if let Some(addr) = websocket_addr {
        log.line(format!("listening on ws://{addr}"));
    }
    if let Some(addr) = http {
        log.line(format!("metrics on http://{addr}/metrics"));
    }
    Ok(rooms)
}

fn serve(mut rooms: Rooms, args: &Args, (log, vitals): (&Log, &Vitals), signals: &Signals) {
    record_next_match(rooms.default_room(), args, log);
    let (mut figures, mut has_started) = (Figures::default(), false);
    let (mut drains_until, mut closes_by) = (None, None);
    while !rooms.is_closed() {
        let now = Instant::now();
        if drains_until.is_none() && signals.ask_to_stop() {
            drains_until = Some(now + Duration::from_secs(args.drain.into()));
            rooms.drain();
            if args.drain > 0 {
                log.line(format!("draining for up to {} s", args.drain));
            }
        }
        let has_drained = drains_until.is_some_and(|until| now >= until || rooms.is_empty());
        if closes_by.is_none() && (has_drained || signals.ask_to_stop_now()) {
            log.line(FAREWELL);
            rooms.close(FAREWELL);
            closes_by = Some(now + CLOSE_LIMIT);
        }
        if closes_by.is_some_and(|deadline| now >= deadline) {
            log.warn("stopped before every player had answered and every file was written".into());
            break;
        }
        rooms.poll(now);
        while let Some(event) = rooms.default_room().next_event() {
            match event {
                Event::Started => {
                    has_started = true;
                    record_next_match(rooms.default_room(), args, log);
                }
                // Closing ends the lobby too, which is no match yet.
                Event::Ended(_) if !std::mem::take(&mut has_started) => continue,
                Event::Desync(_) => figures.desyncs += 1,
                _ => {}
            }
            log.event(None, &event);
        }
        while let Some(event) = rooms.next_event() {
            match event {
                RoomEvent::Match(_, Event::Desync(_)) => figures.desyncs += 1,
                RoomEvent::NotStored(..) | RoomEvent::Damaged(..) => figures.store_failures += 1,
                _ => {}
            }
            log.room_event(&event);
        }
        let work = now.elapsed();
        figures = Figures {
            polled_at: Some(now),
            stats: rooms.stats(),
            is_in_use: !rooms.is_empty(),
            is_draining: rooms.is_draining(),
            busy: figures.busy + work,
            ..figures
        };
        vitals.set(figures);
        thread::sleep(match rooms.poll_timeout() {
            Some(rest) if rest <= SOON => POLL_INTERVAL.saturating_sub(work),
            _ => IDLE_POLL_INTERVAL,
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
