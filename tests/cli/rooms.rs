//! Running a relay with rooms: its metrics, logs, drain and life under Agones, and its disk.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwire::rooms::{NewRoom, RoomCode};
use tickwire::socket::Socket;
use tickwire::{Advance, Game, MatchConfig, Reason, Session, Simulation, State};

use crate::game::Purse;
use crate::process::Process;
use crate::relay::{Player, has_ended, last_word, play_until, start};
use crate::tool::{NASTY, PATIENCE, Tool, assert_harmless, config};

fn start_opening(addr: &str, name: &str) -> Player {
    let socket = Socket::new().unwrap().connect(addr).unwrap();
    let room = NewRoom::default().with_public_name(name);
    Player {
        session: Session::open_room(socket, config(name), room).unwrap(),
        world: Purse::default(),
    }
}

/// A room of one, whose match has begun.
fn open(addr: &str, name: &str) -> ([Player; 1], RoomCode) {
    let mut players = [start_opening(addr, name)];
    play_until(&mut players, |session| session.tick().get() > 10);
    let code = players[0].session.room().unwrap();
    (players, code)
}

fn request(url: &str, request: &str) -> (String, String) {
    let mut stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "{request} HTTP/1.1\r\nHost: relay\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().into(), body.into())
}

#[test]
fn promtool_accepts_the_metrics_which_name_no_room() {
    let (mut relay, addr) = start(&Tool::new(), "--players 1 --rooms 2 --http 127.0.0.1:0");
    let url = last_word(relay.wait_for("metrics on", PATIENCE));
    let (_players, code) = open(&addr, "Ana");
    let _stalled = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
    for (line, status) in [
        ("GET /health?x", "200"),
        ("GET /../x", "404"),
        ("PUT /health", "405"),
        ("?", "400"),
    ] {
        assert_eq!(request(&url, line).0, status, "{line}");
    }
    let (_, metrics) = request(&url, "GET /metrics");
    for line in ["tickwire_rooms 1", "tickwire_rooms_opened_total 1"] {
        assert!(metrics.lines().any(|it| it == line), "{metrics}");
    }
    assert!(!metrics.contains(&code.to_string()) && !metrics.contains("Ana"));

    let mut promtool = Command::new("promtool");
    promtool.args(["check", "metrics"]).stdin(Stdio::piped());
    let mut promtool = promtool
        .spawn()
        .expect("promtool is missing; scripts/test fetches it");
    (promtool.stdin.take().unwrap().write_all(metrics.as_bytes())).unwrap();
    assert!(promtool.wait().unwrap().success(), "{metrics}");
}

#[test]
fn names_stay_text_in_both_kinds_of_log() {
    for flag in ["", " --log-json"] {
        let tool = Tool::new();
        let words = format!("relay 127.0.0.1:0 --game purse --players 1 --rooms 2{flag}");
        let mut relay = Process::spawn(&mut tool.command(&words));
        let line = relay.wait_for("listening on", PATIENCE);
        let addr = line
            .split([' ', '"'])
            .find(|it| it.starts_with("127."))
            .unwrap();
        let (mut players, code) = open(addr, NASTY);
        relay.signal("TERM");
        play_until(&mut players, has_ended);
        let lines = relay.finish(PATIENCE).stdout;
        lines.iter().for_each(|line| assert_harmless(line));
        let joined = lines.iter().find(|it| it.contains("joined")).unwrap();
        if flag.is_empty() {
            assert!(
                joined.starts_with(&format!("room {code}: <img")),
                "{joined}"
            );
            continue;
        }
        let parse = |line: &str| serde_json::from_str::<serde_json::Value>(line).unwrap();
        assert!(lines.iter().all(|it| parse(it)["time"].is_f64()));
        assert_eq!(parse(joined)["room"], code.to_string());
    }
}

#[test]
fn a_drain_refuses_new_rooms_and_ends_with_the_last_match() {
    let (mut relay, addr) = start(&Tool::new(), "--players 1 --rooms 2 --drain 600");
    let (mut players, _) = open(&addr, "Ana");
    relay.signal("TERM");
    relay.wait_for("draining", PATIENCE);
    let mut late = [start_opening(&addr, "Bo")];
    play_until(&mut late, has_ended);
    let refusal = Reason::Refused("the relay is shutting down".into());
    assert_eq!(late[0].session.state(), State::Ended(refusal));
    let end = tickwire::Tick::new(players[0].session.tick().get() + 60);
    players[0].session.end_at(end).unwrap();
    play_until(&mut players, Session::is_closed);
    assert_eq!(players[0].session.state(), State::Ended(Reason::Finished));
    assert_eq!(relay.finish(PATIENCE).code, Some(0));
}

/// Agones' sidecar, as its REST guide describes it. It fails the first calls, as one that is starting does.
fn mock_sidecar() -> (u16, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, (calls, heard)) = (listener.local_addr().unwrap().port(), mpsc::channel());
    thread::spawn(move || {
        for (number, stream) in listener.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines = (&mut stream).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let mut body = [0; 2];
            stream.read_exact(&mut body).unwrap();
            let is_json = head
                .iter()
                .any(|it| it.eq_ignore_ascii_case("content-type: application/json"));
            let path = head[0]
                .strip_prefix("POST ")
                .and_then(|it| it.split(' ').next());
            let path = path.filter(|_| number >= 3 && is_json && body == *b"{}");
            let status = path.map_or("503 Unavailable", |_| "200 OK");
            calls.send(path.unwrap_or("refused").to_owned()).ok();
            write!(
                stream.get_mut(),
                "HTTP/1.1 {status}\r\nContent-Length: 2\r\n\r\n{{}}"
            )
            .unwrap();
        }
    });
    (port, heard)
}

#[test]
fn under_agones_it_is_ready_then_allocated_while_in_use_and_shuts_down() {
    let ((port, calls), tool) = (mock_sidecar(), Tool::new());
    let mut command = tool.command("relay 127.0.0.1:0 --game purse --players 1 --rooms 2");
    let mut relay = Process::spawn(command.env("AGONES_SDK_HTTP_PORT", port.to_string()));
    let addr = last_word(relay.wait_for("listening on", PATIENCE));
    let mut is_healthy = false;
    let mut next_state = || {
        let mut calls = std::iter::repeat_with(|| calls.recv_timeout(PATIENCE).unwrap());
        let is_state = |call: &String| {
            is_healthy |= call == "/health";
            !["/health", "refused"].contains(&&call[..])
        };
        calls.find(is_state).unwrap()
    };
    assert_eq!(next_state(), "/ready");
    let (mut players, _) = open(&addr, "Ana");
    assert_eq!(next_state(), "/allocate");
    players[0].session.leave("");
    play_until(&mut players, Session::is_closed);
    assert_eq!(next_state(), "/ready");
    relay.signal("TERM");
    assert_eq!(next_state(), "/shutdown");
    assert!(is_healthy);
    let output = command
        .env("AGONES_SDK_HTTP_PORT", "sidecar")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("not a port"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported_and_the_earlier_file_stays_whole() {
    let tool = Tool::new();
    let (mut relay, addr) = start(&tool, "--players 1 --rooms 2 --world-dir worlds");
    let (mut players, code) = open(&addr, "Ana");
    let token = players[0].session.seat_token().unwrap();
    relay.wait_for("stored", PATIENCE);
    let deadline = Instant::now() + PATIENCE;
    while std::os::unix::fs::symlink("/dev/full", tool.path("worlds/writing.tmp")).is_err() {
        assert!(Instant::now() < deadline);
    }
    players[0].session.leave("");
    play_until(&mut players, Session::is_closed);
    relay.wait_for("No space left on device", PATIENCE);
    drop(relay);
    let (_relay, addr) = start(&tool, "--players 1 --rooms 2 --world-dir worlds");
    let mut again = [crate::relay::join(
        &addr,
        config("Ana").with_room(code).with_seat_token(token),
    )];
    play_until(&mut again, |session| session.tick().get() > 10);
}

/// A world that is larger than a pipe holds.
#[derive(Default, Serialize, Deserialize)]
struct Quarry(Vec<u8>);

impl Game for Quarry {
    type Input = ();
    type Command = ();
}

impl Simulation for Quarry {
    fn advance(&mut self, _: &Advance<'_, Self>) {}
}

fn dig_until(
    session: &mut Session<Quarry>,
    world: &mut Quarry,
    mut is_done: impl FnMut(&Session<Quarry>) -> bool,
) {
    let deadline = Instant::now() + PATIENCE;
    while !is_done(session) {
        assert!(Instant::now() < deadline, "{session:?}");
        session.poll(Instant::now());
        session.drive(world).unwrap();
        thread::sleep(Duration::from_millis(2));
    }
}

/// A pipe in the place of the scratch file holds the write up at any byte, and the match runs on meanwhile.
#[test]
fn a_kill_in_the_middle_of_a_save_leaves_the_old_world() {
    const FLAGS: &str = "--players 1 --rooms 2 --world-dir worlds --save-interval 1";
    let (tool, mut stone) = (Tool::new(), vec![0; 300_000]);
    tickwire::sim::Rng::new(1).fill(&mut stone);
    let (mut relay, mut addr) = start(&tool, FLAGS);
    let dial = |addr: &str| Socket::new().unwrap().connect(addr).unwrap();
    let rules = MatchConfig::new(1)
        .with_saved_game(tickwire::Tick::new(0), tickwire::encode(&stone).unwrap());
    let mut session = Session::open_room(dial(&addr), config("Ana"), rules).unwrap();
    let scratch = tool.path("worlds/writing.tmp");
    for written in [0, 20, 200_000] {
        let mut world = Quarry::default();
        dig_until(&mut session, &mut world, |it| it.state() == State::Running);
        relay.new_lines();
        dig_until(&mut session, &mut world, |_| {
            relay.new_lines().iter().any(|it| it.ends_with("stored"))
        });
        assert!(world.0 == stone);
        let make_pipe = || {
            Command::new("mkfifo")
                .arg(&scratch)
                .status()
                .unwrap()
                .success()
        };
        dig_until(&mut session, &mut world, |_| make_pipe());
        let path = scratch.clone();
        let reader = thread::spawn(move || {
            let (mut pipe, mut head) = (File::open(path).unwrap(), vec![0; written]);
            pipe.read_exact(&mut head).map(|()| (pipe, head)).unwrap()
        });
        dig_until(&mut session, &mut world, |_| reader.is_finished());
        let (tick, (_pipe, head)) = (session.tick().get(), reader.join().unwrap());
        dig_until(&mut session, &mut world, |it| it.tick().get() > tick + 30);
        drop(relay);
        fs::remove_file(&scratch).unwrap();
        fs::write(&scratch, head).unwrap();
        let seat = config("Ana").with_room(session.room().unwrap());
        let seat = seat.with_seat_token(session.seat_token().unwrap());
        (relay, addr) = start(&tool, FLAGS);
        session = Session::join(dial(&addr), seat).unwrap();
    }
    let mut world = Quarry::default();
    dig_until(&mut session, &mut world, |it| it.state() == State::Running);
    assert!(world.0 == stone && session.tick().get() > 0);
}
