//! What `arena` says when it can't play.

use std::fs;
use std::net::UdpSocket;

use crate::arena::{PATIENCE, assert_in_sync, finish, host, join, start, text};
use crate::process::{Process, example};

#[test]
fn a_wrong_command_line_exits_with_1() {
    for words in [
        "host 127.0.0.1:0",
        "join 127.0.0.1:1 --timeout nan",
        "host 127.0.0.1:0 --players 1 --ballast 10000001",
        "dance",
    ] {
        let output = start(words, &[]).finish(PATIENCE);
        assert_eq!(output.code, Some(1), "{output:#?}");
        assert!(output.stderr[0].starts_with("error: "), "{output:#?}");
    }
}

#[test]
fn a_failure_to_start_still_prints_the_object() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let addr = silent.local_addr().unwrap();
    for (words, why) in [
        (format!("host {addr} --players 2"), "in use"),
        ("host 127.0.0.1:0 --players 2 --delay 65".into(), "65"),
        ("host 127.0.0.1:0 --players 2 --speed 9".into(), "speed"),
        (format!("join {addr} --timeout 0.5"), ""),
        ("join 127.0.0.1:70000".into(), "70000"),
        ("replay no-such-file".into(), "no-such-file"),
        #[cfg(not(feature = "steam"))]
        ("join 1 --steam".into(), "--features steam"),
        #[cfg(not(feature = "discovery"))]
        (
            "host 127.0.0.1:0 --players 2 --announce".into(),
            "--features discovery",
        ),
    ] {
        let ending = finish(start(&words, &[]));
        ending.assert_closed_by(why);
        assert_eq!((ending.tick, ending.player), (0, None));
    }
}

#[test]
fn a_file_that_holds_no_token_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "my notes").unwrap();
    let (_host, addr) = host("--players 2", &[]);
    finish(join(addr, "--seat-file", &[text(file.path())])).assert_closed_by("not a seat file");
    assert_eq!(fs::read_to_string(&file).unwrap(), "my notes");
}

#[test]
fn only_the_right_password_gets_in() {
    let (host, addr) = host("--players 2 --ticks 30 --password sesame", &[]);
    finish(join(addr, "--password barley", &[])).assert_closed_by("password");
    assert_in_sync(
        &[host, join(addr, "--password sesame", &[])].map(finish),
        30,
    );
}

#[test]
fn at_a_quarter_of_the_speed_one_frame_in_four_ticks() {
    let (host, addr) = host("--players 2 --ticks 45 --speed 0.25 --ballast 1000", &[]);
    let endings = [host, join(addr, "--workload rts", &[])].map(finish);
    assert_in_sync(&endings, 45);
    assert!(endings.iter().all(|it| it.smooth < 0.6), "{endings:#?}");
}

#[test]
fn without_a_display_it_runs_headless() {
    let mut command = example("arena");
    command.args("host 127.0.0.1:0 --players 1 --ticks 30 --json".split(' '));
    assert_in_sync(&[finish(Process::spawn(command.env_remove("DISPLAY")))], 30);
}
