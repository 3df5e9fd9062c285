//! This program's Windows build, under Wine, against its Linux build. `scripts/cross` builds both.

use std::env;
use std::fs::File;
use std::path::Path;
use std::time::Instant;

use tickwire::websocket::WebSocket;
use tickwire::{GameId, MatchConfig, Predictor, Session, Tick, checksum};

use crate::rig::{listen, wait_for};
use crate::world::{self, Pad, Rng, World};

const TICKS: u64 = 240;

fn game() -> GameId {
    GameId::new("arena", "1")
}

fn host() -> (Session<World>, String) {
    let (listener, addr) = listen();
    let mut session = Session::host(listener, game(), MatchConfig::new(2)).unwrap();
    session.end_at(Tick::new(TICKS)).unwrap();
    (session, addr.to_string())
}

fn join(addr: &str) -> Session<World> {
    Session::join(WebSocket::connect(addr).unwrap(), game()).unwrap()
}

fn ending(world: &World) -> String {
    assert_eq!(world.tick, TICKS);
    format!("{:016x}", checksum::of(world).unwrap())
}

/// Plays as a bot that predicts, and records to `file`.
fn play(mut session: Session<World>, file: &Path) -> String {
    session.record(File::create(file).unwrap()).unwrap();
    let mut worlds = Predictor::<World>::default();
    let (mut rng, mut pad) = (Rng(u64::from(cfg!(windows))), Pad::default());
    wait_for("the match's end", || {
        if let Some(order) = world::bot(&mut rng, worlds.confirmed(), &mut pad) {
            session.command(&order).ok();
        }
        session.set_input(&pad).unwrap();
        session.poll(Instant::now());
        worlds.drive(&mut session).unwrap();
        session.is_closed().then(|| ending(worlds.confirmed()))
    })
}

fn replay(file: &Path) -> String {
    let mut session = Session::replay(File::open(file).unwrap(), &game()).unwrap();
    session.set_replay_speed(f64::INFINITY).unwrap();
    let mut world = World::default();
    wait_for("the replay's end", || {
        session.poll(Instant::now());
        session.drive(&mut world).unwrap();
        session.is_closed().then(|| ending(&world))
    })
}

/// It runs in the folder that holds the replays.
#[cfg(windows)]
#[test]
#[ignore = "the Linux build starts it"]
fn the_windows_side() {
    let session = match env::var("TICKWIRE_JOIN") {
        Ok(addr) => join(&addr),
        Err(_) => {
            let (session, addr) = host();
            println!("listening on {addr}");
            session
        }
    };
    println!("played to {}", play(session, "windows.twreplay".as_ref()));
    std::io::stdin().read_line(&mut String::new()).unwrap();
    println!("replayed to {}", replay("linux.twreplay".as_ref()));
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "scripts/cross builds the Windows side"]
fn windows_and_linux_each_host_the_other_and_play_the_others_replay() {
    use crate::process::Process;
    use crate::rig::PATIENCE;

    let exe = env::var("TICKWIRE_WINDOWS_TESTS").expect("scripts/cross sets this");
    let word_after = |windows: &mut Process, text| {
        let line = windows.wait_for(text, PATIENCE);
        line.split_whitespace().last().unwrap().to_owned()
    };
    for linux_hosts in [true, false] {
        let dir = tempfile::tempdir().unwrap();
        let mut wine = std::process::Command::new("wine");
        wine.args([&exe, "the_windows_side", "--ignored", "--nocapture"]);
        wine.current_dir(&dir);
        let (session, mut windows) = if linux_hosts {
            let (session, addr) = host();
            (session, Process::spawn(wine.env("TICKWIRE_JOIN", addr)))
        } else {
            let mut windows = Process::spawn(&mut wine);
            (join(&word_after(&mut windows, "listening on")), windows)
        };
        let checksum = play(session, &dir.path().join("linux.twreplay"));
        assert_eq!(word_after(&mut windows, "played to"), checksum);
        windows.write_line("");
        assert_eq!(word_after(&mut windows, "replayed to"), checksum);
        assert_eq!(windows.finish(PATIENCE).code, Some(0));
        assert_eq!(replay(&dir.path().join("windows.twreplay")), checksum);
    }
}
