//! `arena` in the rooms of `tickwire relay`, which is stopped, killed and started again.

use std::net::SocketAddr;
use std::path::Path;

use crate::arena::{PATIENCE, assert_in_sync, finish, join, listening, text, together};
use crate::process::{Process, tool};

#[test]
fn groups() {
    together!(
        play_at_once_and_one_continues_its_world_after_a_restart,
        go_on_when_the_relay_is_killed_again_and_again,
    );
}

fn relay(addr: &str, dir: &Path, flags: &str) -> (Process, SocketAddr) {
    let words = format!("relay {addr} --game arena --players 2 --rooms 4 {flags}");
    let mut command = tool();
    command.args(words.split_whitespace()).arg("--world-dir");
    listening(Process::spawn(command.arg(dir.join("worlds"))))
}

/// A room's code, and its two players, who keep their seats in files that begin with `name`.
fn open(addr: SocketAddr, dir: &Path, name: &str, flags: &str) -> (String, [Process; 2]) {
    let mut first = player(
        addr,
        dir,
        &format!("{name}0"),
        &format!("--new-room {flags}"),
    );
    let code = first.wait_for("room ", PATIENCE)["room ".len()..].to_owned();
    let typed = code.to_lowercase().replace('-', "");
    let second = player(
        addr,
        dir,
        &format!("{name}1"),
        &format!("--room {typed} {flags}"),
    );
    (code, [first, second])
}

fn player(addr: SocketAddr, dir: &Path, name: &str, flags: &str) -> Process {
    join(addr, flags, &["--seat-file", text(&dir.join(name))])
}

fn play_at_once_and_one_continues_its_world_after_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    let (first_relay, addr) = relay("127.0.0.1:0", dir, "");
    let (code, ours) = open(addr, dir, "a", "--ticks 360");
    let (_, theirs) = open(addr, dir, "b", "--ticks 360 --password sesame");
    let (ours, theirs) = (ours.map(finish), theirs.map(finish));
    assert_in_sync(&ours, 360);
    assert_in_sync(&theirs, 360);
    assert_ne!(ours[0].checksum, theirs[0].checksum);
    first_relay.signal("TERM");
    assert_eq!(first_relay.finish(PATIENCE).code, Some(0));

    let (_relay, addr) = relay("127.0.0.1:0", dir, "");
    let back = finish(player(
        addr,
        dir,
        "a1",
        &format!("--room {code} --ticks 360"),
    ));
    assert_eq!((back.tick, &back.checksum), (360, &ours[0].checksum));
    let flags = format!("--room {code} --ticks 1200");
    let mut second = player(addr, dir, "a1", &flags);
    second.wait_for("admitted as player 1", PATIENCE);
    let again = [player(addr, dir, "a0", &flags), second].map(finish);
    assert_in_sync(&again, 1200);
    assert_eq!([again[0].player, again[1].player], [Some(0), Some(1)]);
}

/// The relay stores every second, so the kills fall at different points of its saves.
fn go_on_when_the_relay_is_killed_again_and_again() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    let (mut process, addr) = relay("127.0.0.1:0", dir, "--save-interval 1");
    let mut first = join(
        addr,
        "--new-room --ticks 1200 --record",
        &[text(&dir.join("match"))],
    );
    let code = first.wait_for("room ", PATIENCE)["room ".len()..].to_owned();
    let second = join(addr, "--ticks 1200 --room", &[&code]);
    for tick in [300, 600, 900] {
        first.wait_for(&format!("reached tick {tick}"), PATIENCE);
        process.signal("KILL");
        process.finish(PATIENCE);
        process = relay(&addr.to_string(), dir, "--save-interval 1").0;
    }
    let [first, second] = [first, second].map(finish);
    assert_eq!(first.log.matches("reconnecting").count(), 3, "{first:#?}");
    assert!(!first.log.contains("dropped out"), "{first:#?}");
    let replayed = crate::arena::replay(&dir.join("match"), "--ticks 1200");
    assert_in_sync(&[first, second, replayed], 1200);
}
