use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::socket::Socket;
use tickwire::{Policy, Reason, Session, SessionConfig, State};

use crate::game::Purse;
use crate::process::{self, Process};
use crate::tool::{NASTY, PATIENCE, Tool, assert_harmless, config};

pub struct Player {
    pub session: Session<Purse>,
    pub world: Purse,
}

pub fn join(addr: &str, config: SessionConfig) -> Player {
    let socket = Socket::new().unwrap().connect(addr).unwrap();
    Player {
        session: Session::join(socket, config).unwrap(),
        world: Purse::default(),
    }
}

#[track_caller]
pub fn play_until(players: &mut [Player], is_done: impl Fn(&Session<Purse>) -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !players.iter().all(|player| is_done(&player.session)) {
        assert!(
            Instant::now() < deadline,
            "{:?}",
            players[0].session.state()
        );
        for Player { session, world } in &mut *players {
            session.poll(Instant::now());
            session.drive(world).unwrap();
        }
        thread::sleep(Duration::from_millis(2));
    }
}

/// Admits each before the next connects, so that they get their seats in order.
fn seat(addr: &str, configs: impl IntoIterator<Item = SessionConfig>) -> Vec<Player> {
    let mut players = Vec::new();
    for config in configs {
        players.push(join(addr, config));
        play_until(&mut players, |session| session.local_player().is_some());
    }
    players
}

pub fn has_ended(session: &Session<Purse>) -> bool {
    matches!(session.state(), State::Ended(_))
}

pub fn start(tool: &Tool, flags: &str) -> (Process, String) {
    let mut relay =
        Process::spawn(&mut tool.command(&format!("relay 127.0.0.1:0 --game purse {flags}")));
    let addr = last_word(relay.wait_for("listening on", PATIENCE));
    (relay, addr)
}

pub fn last_word(line: String) -> String {
    line.rsplit(' ').next().unwrap().to_owned()
}

#[test]
fn it_logs_and_records_one_match_after_another() {
    let tool = Tool::new();
    let (mut relay, addr) = start(&tool, "--players 2 --record-dir matches");
    for name in ["Ana", "Cy"] {
        let mut players = seat(&addr, [config(name), config("Bo")]);
        play_until(&mut players, |session| session.tick().get() > 30);
        relay.wait_for(&format!("{name} (player 0) joined"), PATIENCE);
        relay.wait_for("recording to", PATIENCE);
        players
            .iter_mut()
            .for_each(|player| player.session.leave(""));
        play_until(&mut players, Session::is_closed);
        relay.wait_for("left: the player left", PATIENCE);
        relay.wait_for("the match ended", PATIENCE);
    }
    relay.signal("TERM");
    let output = relay.finish(PATIENCE);
    assert_eq!(output.code, Some(0));
    let files = output
        .stdout
        .into_iter()
        .filter(|line| line.starts_with("recording to"));
    for (file, name) in files.map(last_word).zip(["Ana", "Cy"]) {
        let text = tool.succeeds(&format!("replay {file}"));
        assert!(
            text.contains(&format!("players:   {name} (player 0), Bo (player 1)")),
            "{text}"
        );
    }
    assert_eq!(tool.path("matches").read_dir().unwrap().count(), 2);
}

#[test]
fn a_signal_tells_the_players_why_in_the_lobby_and_in_the_match() {
    for (signal, wanted, state) in [("INT", 2, State::Lobby), ("TERM", 1, State::Running)] {
        let tool = Tool::new();
        let (relay, addr) = start(&tool, &format!("--players {wanted}"));
        let mut players = seat(&addr, [config(NASTY)]);
        play_until(&mut players, |session| session.state() == state);
        relay.signal(signal);
        play_until(&mut players, Session::is_closed);
        let reason = Reason::Closed("the relay is shutting down".into());
        assert_eq!(players[0].session.state(), State::Ended(reason));
        let output = relay.finish(PATIENCE);
        assert_eq!(output.code, Some(0));
        let log = output.stdout.join("\n");
        assert_eq!(log.contains("the match ended"), wanted == 1, "{log}");
        assert_harmless(&log);
    }
}

#[test]
fn a_desync_through_the_relay_leaves_a_report_that_names_the_field() {
    let tool = Tool::new();
    let (mut relay, addr) = start(
        &tool,
        "--players 3 --checksum-interval 10 --report-dir reports",
    );
    let mut players = seat(&addr, ["Ana", "Bo", "Cy"].map(config));
    play_until(&mut players, |session| session.tick().get() > 15);
    players[2].world.gold += 1;
    play_until(&mut players, |_| {
        tool.path("reports").read_dir().unwrap().next().is_some()
    });
    let report = last_word(relay.wait_for("desync report saved", PATIENCE));
    let text = tool.succeeds(&format!("diff {report} --extract-replay replay"));
    assert!(
        text.ends_with("state.gold: 0 (Ana, Bo) vs 1 (Cy)\n"),
        "{text}"
    );
    assert!(
        tool.succeeds("replay replay")
            .contains("Cy (player 2) joined")
    );
}

#[test]
fn the_flags_decide_the_rules_and_who_gets_in() {
    let tool = Tool::new();
    let (_relay, addr) = start(
        &tool,
        "--players 2 --max-players 5 --policy strict --delay 7 --password sesame",
    );
    let mut stranger = [join(&addr, config("Eve"))];
    play_until(&mut stranger, has_ended);
    assert_eq!(
        stranger[0].session.state(),
        State::Ended(Reason::WrongPassword)
    );
    let players = seat(&addr, [config("Ana").with_password("sesame")]);
    let settings = players[0].session.settings().unwrap();
    assert_eq!(
        (
            settings.policy(),
            settings.input_delay(),
            settings.max_players()
        ),
        (Policy::Strict, 7, 5)
    );
}

#[test]
fn a_bad_setting_or_a_busy_port_is_an_error() {
    let tool = Tool::new();
    let error = tool.fails("relay 127.0.0.1:0 --game purse --players 0");
    assert!(error.contains("players is 0"), "{error}");
    let (_relay, addr) = start(&tool, "--players 2");
    let error = tool.fails(&format!("relay {addr} --game purse --players 2"));
    assert!(error.contains("in use"), "{error}");
}

#[test]
fn a_closed_pipe_does_not_end_the_match() {
    let (tool, addr) = (Tool::new(), process::free_addr().to_string());
    let mut command = tool.command(&format!("relay {addr} --game purse --players 1"));
    let mut relay = command.stdout(Stdio::piped()).spawn().unwrap();
    relay.stdout = None;
    let played = thread::spawn(move || {
        play_until(&mut [join(&addr, config("Ana"))], |session| {
            session.tick().get() > 10
        });
    });
    let played = played.join();
    relay.kill().unwrap();
    relay.wait().unwrap();
    assert!(played.is_ok());
}

#[test]
fn a_password_that_players_would_not_type_is_an_error_that_names_the_cause() {
    let tool = Tool::new();
    let refusal = |command: &mut std::process::Command| {
        let output = process::Process::spawn(command).finish(PATIENCE);
        let said = output.stderr.concat();
        assert!(
            output.code != Some(0) && !said.contains("sesame"),
            "{output:?}"
        );
        said
    };
    let relay = || tool.command("relay 127.0.0.1:0 --game purse --players 2");
    for (password, cause) in [
        ("sesame\r", "ends in a carriage return"),
        ("sesame ", "ends in a space"),
        ("sesame\n", "ends in a line break"),
        ("sesame\u{a0}", "ends in the invisible character U+00A0"),
        ("\u{feff}sesame", "starts with a byte order mark"),
        ("open\tsesame", "contains a tab"),
        ("\"sesame\"", "is in quotes"),
    ] {
        let said = refusal(relay().env("TICKWIRE_PASSWORD", password));
        assert!(
            said.contains(&format!("TICKWIRE_PASSWORD {cause}")),
            "{said}"
        );
    }
    assert!(refusal(relay().args(["--password", "sesame\r"])).contains("--password ends in"));
    #[cfg(unix)]
    {
        let latin_1: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"s\xe9same");
        assert!(refusal(relay().env("TICKWIRE_PASSWORD", latin_1)).contains("is not UTF-8"));
    }
}

#[test]
fn a_password_from_the_environment_may_have_inner_spaces_and_any_script() {
    let (tool, password) = (Tool::new(), "sésame, ouvre-toi 芝麻");
    let mut command = tool.command("relay 127.0.0.1:0 --game purse --players 2");
    let mut relay = process::Process::spawn(command.env("TICKWIRE_PASSWORD", password));
    let line = relay.wait_for("listening on", PATIENCE);
    let addr = line.rsplit(' ').next().unwrap();
    let mut stranger = [join(addr, config("Eve"))];
    play_until(&mut stranger, has_ended);
    assert_eq!(
        stranger[0].session.state(),
        State::Ended(Reason::WrongPassword)
    );
    assert!(
        seat(addr, [config("Ana").with_password(password)])[0]
            .session
            .settings()
            .is_some()
    );
}
