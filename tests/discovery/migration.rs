//! The announcement of a match whose host changes.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use tickwire::discovery::{Browser, announce};
use tickwire::socket::Socket;
use tickwire::{Game, GameId, MatchConfig, Session, SessionConfig, State};

use crate::browsing::{FRAME, until};
use crate::lan::{HOST_IP, PATIENCE, on_a_lan};

struct Idle;

impl Game for Idle {
    type Input = ();
    type Command = ();
}

fn named(name: &str) -> SessionConfig {
    SessionConfig::new(GameId::new("idle", "1")).with_name(name)
}

/// A lobby of a host and a guest on one machine. The host hands over at a line on standard input.
fn serve() {
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || {
        io::stdin()
            .lines()
            .try_for_each(|line| sender.send(line.unwrap()))
    });
    let listener = announce(Socket::new().unwrap().listen("0.0.0.0:7777").unwrap()).unwrap();
    let rules = MatchConfig::new(3).with_host_migration(true);
    let socket = Socket::new().unwrap().connect(HOST_IP).unwrap();
    let sessions = [
        Session::<Idle>::host(listener, named("Ana"), rules),
        Session::join(socket, named("Bo")),
    ];
    let (mut sessions, mut is_asked) = (sessions.map(Result::unwrap), false);
    loop {
        sessions.iter_mut().for_each(|it| it.poll(Instant::now()));
        is_asked = is_asked && sessions[0].hand_over_and_leave().is_err();
        match orders.recv_timeout(FRAME) {
            Ok(_) => is_asked = true,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
}

#[test]
fn the_announcement_follows_the_match_to_its_new_host() {
    on_a_lan(serve, |mut host| {
        let mut browser = Browser::new().unwrap();
        for name in ["Ana", "Bo"] {
            until(
                &mut browser,
                PATIENCE,
                |hosts| matches!(hosts, [only] if only.advert().host_name == name && only.advert().joinable),
            );
            host.write_line("hand over");
        }
        let socket = Socket::new()
            .unwrap()
            .connect_any(browser.hosts()[0].addresses());
        let mut newcomer = Session::<Idle>::join(socket.unwrap(), named("Cy")).unwrap();
        let deadline = Instant::now() + PATIENCE;
        while newcomer.members().is_empty() {
            assert!(Instant::now() < deadline, "{:?}", newcomer.state());
            newcomer.poll(Instant::now());
            thread::sleep(Duration::from_millis(2));
        }
        let host = newcomer.members().iter().find(|it| it.is_host());
        assert_eq!(
            (newcomer.state(), host.map(|it| it.name())),
            (State::Lobby, Some("Bo"))
        );
    });
}
