//! Peers that come late, are cut off, are killed, or leave early.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{fs, thread};

use crate::arena::{PATIENCE, assert_in_sync, finish, host, join, start, text, together};
use crate::process::free_addr;
use crate::proxy::{Link, Proxy};

#[test]
fn peers_come_and_go() {
    together!(
        a_late_player_and_spectator_end_on_the_hosts_checksum,
        a_player_cut_off_for_15_seconds_comes_back,
        a_killed_player_gets_its_seat_back_from_the_seat_file,
        a_joiner_may_start_before_its_host,
        an_interrupted_peer_tells_the_others,
    );
}

fn a_late_player_and_spectator_end_on_the_hosts_checksum() {
    let (mut host, addr) = host("--players 2 --ticks 900", &[]);
    let early = join(addr, "", &[]);
    host.wait_for("reached tick 300", PATIENCE);
    let [player, spectator] = ["", "--spectate"].map(|words| join(addr, words, &[]));
    let endings = [host, early, player, spectator].map(finish);
    assert_in_sync(&endings, 900);
    let seats = endings.each_ref().map(|ending| ending.player);
    assert_eq!(seats, [Some(0), Some(1), Some(2), None]);
    assert!(endings[2].input_delay_ms > 0.0, "its inputs never ran");
}

fn a_player_cut_off_for_15_seconds_comes_back() {
    let (mut host, addr) = host("--players 2 --ticks 1680", &[]);
    let proxy = Proxy::start(addr, Link::wan()).unwrap();
    let player = join(proxy.addr(), "--name Bo", &[]);
    host.wait_for("reached tick 300", PATIENCE);
    proxy.partition();
    thread::sleep(Duration::from_secs(15));
    proxy.heal();
    host.wait_for("Bo dropped out", PATIENCE);
    host.wait_for("Bo is back", PATIENCE);
    let endings = [host, player].map(finish);
    assert_in_sync(&endings, 1680);
    assert_eq!(endings[1].player, Some(1));
}

fn a_killed_player_gets_its_seat_back_from_the_seat_file() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("seat");
    let (mut host, addr) = host("--players 2 --max-players 2 --ticks 900", &[]);
    let player = join(addr, "--seat-file", &[text(&file)]);
    host.wait_for("reached tick 300", PATIENCE);
    drop(player);
    let token = fs::read_to_string(&file).unwrap();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
    finish(join(addr, "", &[])).assert_closed_by("full");

    let endings = [host, join(addr, "--seat-file", &[text(&file)])].map(finish);
    assert_in_sync(&endings, 900);
    assert_eq!(endings[1].player, Some(1));
    assert!(!file.exists(), "the token outlived its match");
    assert!(endings.iter().all(|it| !it.log.contains(token.trim())));
}

fn a_joiner_may_start_before_its_host() {
    let addr = free_addr();
    let early = join(addr, "--timeout 30", &[]);
    thread::sleep(Duration::from_secs(1));
    let host = start(&format!("host {addr} --players 2 --ticks 61"), &[]);
    assert_in_sync(&[host, early].map(finish), 61);
}

fn an_interrupted_peer_tells_the_others() {
    let (mut host, addr) = host("--players 3 --timeout 1000", &[]);
    let [mut leaver, stayer] = ["--name Bo", "--timeout 1000"].map(|words| join(addr, words, &[]));
    leaver.wait_for("reached tick 300", PATIENCE);
    leaver.signal("INT");
    finish(leaver).assert_closed_by("interrupted");
    host.wait_for("Bo is gone: the player left", PATIENCE);
    host.signal("INT");
    finish(host).assert_closed_by("interrupted");
    finish(stayer).assert_closed_by("the host closed the game");
}
