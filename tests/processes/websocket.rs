//! `arena` and the relay over WebSocket.

use crate::arena::{PATIENCE, assert_in_sync, finish, join, listening, start, together};
use crate::process::{Process, tool};

#[test]
fn over_websocket() {
    together!(
        a_match_outlasts_a_stopped_process,
        the_relay_takes_gns_and_websocket_players_into_one_match,
        what_cannot_work_says_why,
    );
}

fn url_of(process: &mut Process) -> String {
    let line = process.wait_for("listening on ws://", PATIENCE);
    line.rsplit(' ').next().unwrap().into()
}

fn a_match_outlasts_a_stopped_process() {
    let mut host = start(
        "host ws://127.0.0.1:0 --players 2 --ticks 720 --timeout 2",
        &[],
    );
    let url = url_of(&mut host);
    let mut guest = start("join --predict", &[&format!(" {}/ ", url.to_uppercase())]);
    guest.wait_for("reached tick 300", PATIENCE);
    guest.signal("STOP");
    host.wait_for("timed out", PATIENCE);
    guest.signal("CONT");
    assert_in_sync(&[host, guest].map(finish), 720);
}

fn the_relay_takes_gns_and_websocket_players_into_one_match() {
    let words =
        "relay 127.0.0.1:0 --game arena --players 2 --websocket 127.0.0.1:0 --trusted-proxy [::1]";
    let (mut relay, addr) = listening(Process::spawn(tool().args(words.split(' '))));
    let url = url_of(&mut relay);
    let over_websocket = || start("join --ticks 720", &[&url]);
    let (mut first, second) = (join(addr, "--ticks 720", &[]), over_websocket());
    first.wait_for("reached tick 300", PATIENCE);
    assert_in_sync(&[first, second, over_websocket()].map(finish), 720);
}

fn what_cannot_work_says_why() {
    let mut host = start("host ws://127.0.0.1:0 --players 2", &[]);
    let url = url_of(&mut host);
    for (words, cause) in [
        (format!("host {url} --players 2"), "is in use"),
        (
            format!("host {url} --players 2 --announce"),
            "no WebSocket hosts",
        ),
        (format!("join {}", url.replace("ws:", "wss:")), "try ws://"),
        (
            format!("join {}", url.replace("ws:", "http:")),
            "ws:// or wss://",
        ),
    ] {
        finish(start(&words, &[])).assert_closed_by(cause);
    }
    let words = format!("relay 127.0.0.1:0 --game arena --players 2 --websocket {url}");
    let output = Process::spawn(tool().args(words.split(' '))).finish(PATIENCE);
    assert!(output.stderr[0].contains("--websocket: port"), "{output:?}");
}
