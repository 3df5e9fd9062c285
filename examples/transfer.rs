//! Sends a file to another computer, with a progress bar.
//!
//! `transfer receive 0.0.0.0:7777 copy.bin` on one, then `transfer send HOST:7777 map.bin` on the other.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use tickwire::GameId;
use tickwire::endpoint::{Endpoint, EndpointConfig, Event, TransferId};
use tickwire::socket::Socket;

/// The transport is refilled at each poll, so a tool that does nothing else polls often.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const EXIT_LIMIT: Duration = Duration::from_secs(5);
const FILE_TAG: u64 = 0;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Moves one file of up to 256 MiB.
#[derive(Parser)]
enum Cli {
    /// Hosts at ADDR, and writes what the first sender sends to FILE.
    Receive { addr: String, file: PathBuf },
    /// Joins the receiver at ADDR, and sends it FILE.
    Send { addr: String, file: PathBuf },
}

fn main() -> ExitCode {
    let config = EndpointConfig::new(GameId::new("transfer", "1")).with_max_clients(1);
    let outcome = match Cli::parse() {
        Cli::Receive { addr, file } => receive(&addr, &file, config),
        Cli::Send { addr, file } => send(&addr, &file, config),
    };
    if let Err(error) = outcome {
        eprintln!("transfer: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn receive(addr: &str, path: &Path, config: EndpointConfig) -> Outcome {
    let about_file = |error| format!("can't write {}: {error}", path.display());
    if path.is_dir() {
        return Err(about_file(std::io::ErrorKind::IsADirectory.into()).into());
    }
    // Made first, so that a bad path fails before the wait; renamed last, so that FILE is never partial.
    let mut draft = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(path), |path| {
            fs::File::create_new(path)
        })
        .map_err(about_file)?;
    let mut endpoint = Endpoint::host(Socket::new()?.listen(addr)?, config)?;
    println!("listening on port {}", endpoint.port().unwrap_or_default());

    let data = run(&mut endpoint, |_, event| match event {
        Event::TransferStarted { id, .. } => Ok(Step::Watch(id)),
        Event::TransferReceived { data, .. } => Ok(Step::Done(data)),
        _ => Ok(Step::Wait),
    })?;
    draft.write_all(&data).map_err(about_file)?;
    draft
        .persist(path)
        .map_err(|failure| about_file(failure.error))?;
    println!("received {} bytes", data.len());
    endpoint.wait_closed(EXIT_LIMIT);
    Ok(())
}

fn send(addr: &str, path: &Path, config: EndpointConfig) -> Outcome {
    let data = fs::read(path).map_err(|error| format!("can't read {}: {error}", path.display()))?;
    let data = bytes::Bytes::from(data);
    let mut endpoint = Endpoint::join(Socket::new()?.connect(addr)?, config)?;

    run(&mut endpoint, |endpoint, event| match event {
        Event::Connected { peer, .. } => Ok(Step::Watch(endpoint.send_transfer(
            peer,
            FILE_TAG,
            data.clone(),
        )?)),
        Event::TransferDelivered { .. } => Ok(Step::Done(())),
        _ => Ok(Step::Wait),
    })?;
    println!("sent {} bytes", data.len());
    endpoint.wait_closed(EXIT_LIMIT);
    Ok(())
}

enum Step<T> {
    Wait,
    Watch(TransferId),
    Done(T),
}

/// Polls and draws the bar, until `on_event` is done or the transfer fails.
fn run<T>(
    endpoint: &mut Endpoint,
    mut on_event: impl FnMut(&mut Endpoint, Event) -> Outcome<Step<T>>,
) -> Outcome<T> {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {bytes_per_sec}")?;
    let (bar, mut watched) = (ProgressBar::no_length().with_style(style), None);
    loop {
        endpoint.poll(Instant::now());
        while let Some(event) = endpoint.next_event() {
            match event {
                Event::Disconnected { reason, .. } => return Err(reason.into()),
                Event::TransferCancelled { cause, .. } => return Err(cause.to_string().into()),
                event => match on_event(endpoint, event)? {
                    Step::Wait => {}
                    Step::Watch(id) => watched = Some(id),
                    Step::Done(result) => {
                        bar.finish();
                        return Ok(result);
                    }
                },
            }
        }
        if let Some(progress) = watched.and_then(|id| endpoint.transfer_progress(id)) {
            bar.set_length(progress.total_bytes);
            bar.set_position(progress.done_bytes);
        }
        thread::sleep(POLL_INTERVAL);
    }
}
