//! A chat room: each line typed goes to everyone.
//!
//! `chat host 0.0.0.0:7777 --name Ana` on one computer, `chat join HOST --name Bo` on the others.

use std::error::Error;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};
use std::{io, thread};

use clap::{Parser, ValueEnum};
use serde::{Deserialize, Serialize};
use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, Message, Role, To};
use tickwire::socket::Socket;
use tickwire::{Escaped, GameId, Reason};

const FRAME: Duration = Duration::from_millis(16);

/// Chat until the end of standard input. On the host, `/who` lists the room and `/kick NUMBER` removes
/// someone.
#[derive(Parser)]
struct Cli {
    mode: Mode,
    /// Where to listen, or whom to join.
    addr: String,
    #[arg(long, default_value = "Player")]
    name: String,
    #[arg(long, default_value = "")]
    password: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    Host,
    Join,
}

/// What the host tells clients. A client sends only its text, so it can't speak as someone else.
#[derive(Serialize, Deserialize)]
struct Line<'a> {
    speaker: &'a str,
    text: &'a str,
}

fn main() -> ExitCode {
    if let Err(error) = chat(Cli::parse()) {
        eprintln!("chat: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn chat(cli: Cli) -> Result<(), Box<dyn Error>> {
    let config = EndpointConfig::new(GameId::new("chat", "1"))
        .with_name(cli.name)
        .with_password(cli.password)
        .with_max_transfer_bytes(0);
    let mut endpoint = match cli.mode {
        Mode::Host => Endpoint::host(Socket::new()?.listen(&cli.addr)?, config)?,
        Mode::Join => Endpoint::join(Socket::new()?.connect(&cli.addr)?, config)?,
    };
    if let Some(port) = endpoint.port()
        && endpoint.role() == Role::Host
    {
        println!("hosting on port {port}");
    }
    let typed = read_lines();
    loop {
        endpoint.poll(Instant::now());
        while let Some(event) = endpoint.next_event() {
            match event {
                Event::Connected { name, .. } => println!("* connected to {name}"),
                Event::Message(message) => hear(&mut endpoint, &message),
                Event::Disconnected { peer, reason, .. } if endpoint.role() == Role::Host => {
                    println!("* number {peer} is gone: {reason}");
                }
                Event::Disconnected {
                    reason: reason @ Reason::Closed(_),
                    ..
                } => {
                    println!("* {reason}");
                    return Ok(());
                }
                Event::Disconnected { reason, .. } => return Err(reason.into()),
                _ => {}
            }
        }
        // What a client types before it is admitted waits in the channel.
        while endpoint.local_id().is_some() {
            match typed.try_recv() {
                Ok(line) => obey(&mut endpoint, &line),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => {
                    endpoint.wait_closed(Duration::from_secs(5));
                    return Ok(());
                }
            }
        }
        endpoint.flush();
        thread::sleep(FRAME);
    }
}

/// Standard input blocks, so it gets a thread.
fn read_lines() -> Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(64);
    thread::spawn(move || {
        io::stdin()
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    receiver
}

fn obey(endpoint: &mut Endpoint, text: &str) {
    if endpoint.role() == Role::Client {
        if let Err(error) = endpoint.send_binary(To::All, Lane::Reliable, text) {
            eprintln!("* not sent: {error}");
        }
    } else if text == "/who" {
        for peer in endpoint.peers() {
            println!("* {}: {}, {} ms", peer.id, peer.name, peer.ping.as_millis());
        }
    } else if let Some(number) = text.strip_prefix("/kick ") {
        let peer = number.trim().parse().map(tickwire::PeerId::new);
        if !peer.is_ok_and(|peer| endpoint.kick(peer, "").is_ok()) {
            eprintln!("* nobody has that number; try /who");
        }
    } else {
        let speaker = endpoint.local_name().to_owned();
        announce(
            endpoint,
            To::All,
            &Line {
                speaker: &speaker,
                text,
            },
        );
    }
}

fn hear(endpoint: &mut Endpoint, message: &Message) {
    let heard = match endpoint.role() {
        Role::Client => message.decode().map(|line| show(&line)),
        Role::Host => message.decode().map(|text| {
            // Someone who spoke and left within one frame is no longer a peer.
            let speaker = endpoint
                .peer(message.peer())
                .map_or("someone", |peer| peer.name)
                .to_owned();
            let line = Line {
                speaker: &speaker,
                text,
            };
            show(&line);
            announce(endpoint, To::AllBut(message.peer()), &line);
        }),
    };
    if let Err(error) = heard {
        eprintln!("* number {} sent nonsense: {error}", message.peer());
    }
}

fn announce(endpoint: &mut Endpoint, to: To, line: &Line<'_>) {
    if let Err(error) = endpoint.send_binary(to, Lane::Reliable, line) {
        eprintln!("* not sent to everyone: {error}");
    }
}

fn show(line: &Line<'_>) {
    println!("{}: {}", Escaped(line.speaker), Escaped(line.text));
}
