//! Recordings of live matches, played back by `arena replay`.

use std::time::Duration;
use std::{fs, thread};

use crate::arena::{PATIENCE, assert_in_sync, finish, host, join, replay, text, together};

#[test]
fn recordings() {
    together!(
        of_host_client_and_late_joiner_end_on_the_live_checksum,
        of_peers_that_leave_end_on_their_exact_tick,
        of_a_killed_player_play_to_within_two_seconds,
    );
}

fn of_host_client_and_late_joiner_end_on_the_live_checksum() {
    let dir = tempfile::tempdir().unwrap();
    let files = ["host", "client", "late"].map(|name| dir.path().join(name));
    let (mut host, addr) = host("--players 2 --ticks 700 --record", &[text(&files[0])]);
    let client = join(addr, "--record", &[text(&files[1])]);
    host.wait_for("reached tick 300", PATIENCE);
    let late = join(addr, "--record", &[text(&files[2])]);
    let mut endings = Vec::from([host, client, late].map(finish));
    endings.extend(files.iter().map(|file| replay(file, "")));
    assert_in_sync(&endings, 700);

    let corrupted = replay(&files[0], "--corrupt-at 100");
    assert_eq!(corrupted.code, Some(3));
    assert_eq!(corrupted.desync.unwrap().tick, 120);
    replay(&files[2], "--ticks 10").assert_closed_by("past --ticks 10");
}

fn of_peers_that_leave_end_on_their_exact_tick() {
    let dir = tempfile::tempdir().unwrap();
    let files = ["host", "stopped", "late"].map(|name| dir.path().join(name));
    let (mut host, addr) = host("--players 2 --ticks 780 --record", &[text(&files[0])]);
    let stopped = join(addr, "--ticks 601 --record", &[text(&files[1])]);
    host.wait_for("reached tick 300", PATIENCE);
    let late = join(addr, "--ticks 601 --record", &[text(&files[2])]);
    // It wakes with many ticks due in each poll.
    stopped.signal("STOP");
    host.wait_for("reached tick 600", PATIENCE);
    stopped.signal("CONT");
    let mut endings = Vec::from([stopped, late].map(finish));
    assert_in_sync(&[finish(host)], 780);
    endings.push(replay(&files[0], "--ticks 601"));
    endings.extend(files[1..].iter().map(|file| replay(file, "")));
    assert_in_sync(&endings, 601);
}

fn of_a_killed_player_play_to_within_two_seconds() {
    let dir = tempfile::tempdir().unwrap();
    let [whole, cut] = ["whole", "cut"].map(|name| dir.path().join(name));
    let (host, addr) = host("--players 2 --record", &[text(&whole)]);
    let mut victim = join(addr, "--record", &[text(&cut)]);
    victim.wait_for("reached tick 300", PATIENCE);
    thread::sleep(Duration::from_millis(500));
    drop(victim);
    host.signal("INT");
    finish(host);

    let ending = replay(&cut, "");
    ending.assert_closed_by("cut short");
    assert!(ending.tick >= 330 - 120, "{ending:#?}");
    let reference = replay(&whole, &format!("--ticks {}", ending.tick));
    assert_eq!(ending.checksum, reference.checksum);

    fs::write(&cut, "not a replay at all, but long enough for one").unwrap();
    replay(&cut, "").assert_closed_by("replay");
}

#[test]
fn a_file_is_replaced_only_by_a_match_that_starts_and_by_one_game_at_a_time() {
    let dir = tempfile::tempdir().unwrap();
    let (file, old) = (dir.path().join("match"), vec![7; 100_000]);
    fs::write(&file, &old).unwrap();
    let (host, addr) = host("--players 2 --ticks 30 --record", &[text(&file)]);
    finish(join(addr, "--record", &[text(&file)])).assert_closed_by("another game is recording");
    assert!(fs::read(&file).unwrap() == old);

    let guest = join(addr, "", &[]);
    assert_in_sync(&[finish(host), finish(guest), replay(&file, "")], 30);
    let played = fs::read(&file).unwrap();
    assert!(played.len() < old.len());

    let copy = dir.path().join("copy");
    fs::write(&copy, &old).unwrap();
    let recording = fs::File::open(&copy).unwrap();
    recording.lock().unwrap();
    let options = format!("--record {}", text(&copy));
    replay(&file, &options).assert_closed_by("another game is recording");
    assert!(fs::read(&copy).unwrap() == old);
    drop(recording);
    assert_in_sync(&[replay(&file, &options)], 30);
    assert!(fs::read(&copy).unwrap() == played);
}
