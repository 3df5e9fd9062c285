//! What a report holds, and where it goes.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use tickwire::report::Report;
use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, SessionConfig, Tick};

use crate::news::*;
use crate::table::{Table, Workload, game, named, replayed};

const PASSWORD: &str = "correct horse battery staple";

/// Three players, of whom Cy has gone out of sync at the tick returned.
fn desynced(config: impl Fn(SessionConfig) -> SessionConfig) -> (Table, u64) {
    let mut table = Table::host(1, config(named("Ana")), MatchConfig::new(3), Workload::Rts);
    for name in ["Bo", "Cy"] {
        table.join(config(named(name)), Link::wan());
        table.run(1.0);
    }
    table.run(3.3);
    let tick = corrupt(&mut table, 2);
    table.run(5.0);
    (table, tick)
}

#[test]
fn a_report_read_from_its_bytes_tells_the_whole_story() {
    let (table, tick) = desynced(|config| config);
    for peer in &table.peers {
        let report = Report::read(&only(reports(&peer.events)).to_bytes()[..]).unwrap();
        assert_eq!(
            (report.game(), report.verdict()),
            (&game(), common_verdict(&table))
        );
        assert_eq!(report.verdict().last_agreed(), Some(Tick::new(tick - 60)));
        assert_eq!(
            report.sides().each_ref().map(|it| numbers(it.players())),
            [&[0, 1][..], &[2]]
        );

        let last_tick = report.dump_tick().get() as usize - 1;
        let [sound, odd] = [0, 2].map(|peer| table.peers[peer].stream[last_tick].1);
        let line = format!("\nhash: {sound} (Ana, Bo) vs {odd} (Cy)");
        assert!(report.to_string().ends_with(&line), "{report}");

        let names: Vec<_> = report.peers().iter().map(|it| &it.name).collect();
        assert_eq!(names, ["Ana", "Bo", "Cy"]);
        for witness in report.peers() {
            assert_eq!(witness.game_version, "1");
            assert_eq!(witness.tickwire_version, env!("CARGO_PKG_VERSION"));
            assert!(witness.target.contains(std::env::consts::ARCH));
            assert!(witness.compiler.starts_with("rustc"));
        }
    }
}

#[test]
fn a_reports_replay_shows_which_side_a_sound_computer_takes() {
    let (table, tick) = desynced(|config| config);
    for (peer, differs_at) in [(0, None), (1, None), (2, Some(Tick::new(tick)))] {
        let report = only(reports(&table.peers[peer].events));
        let viewer = replayed(report.replay().unwrap().into_owned()).unwrap();
        assert!(viewer.tick() > tick && table.peers[0].stream.starts_with(&viewer.stream));
        assert_eq!(viewer.session.verdict().map(|it| it.tick()), differs_at);
    }
}

#[test]
fn a_report_holds_no_password_and_no_seat_token() {
    let (mut table, _) = desynced(|config| config.with_password(PASSWORD));
    // A late joiner's replay starts with a snapshot, which holds the roster.
    let token = table.peers[1].session.seat_token().unwrap();
    let config = named("Bo").with_password(PASSWORD).with_seat_token(token);
    table.workload = Workload::Pad;
    let restarted = table.join(config, Link::wan());
    table.run(5.0);
    corrupt(&mut table, restarted);
    table.run(5.0);

    let mut secrets = vec![PASSWORD.as_bytes().to_vec()];
    for token in table.peers.iter().filter_map(|it| it.session.seat_token()) {
        let number = u128::from_str_radix(&token.to_hex(), 16).unwrap();
        secrets.extend([number.to_be_bytes().into(), token.to_hex().into_bytes()]);
    }
    assert!(secrets.len() >= 5);
    let holds = |bytes: &[u8], text: &[u8]| bytes.windows(text.len()).any(|it| it == text);
    for peer in [0, 2, restarted] {
        let file = reports(&table.peers[peer].events).pop().unwrap().to_bytes();
        let report = Report::read(&file[..]).unwrap();
        let replay = report.replay().unwrap().into_owned();
        let loaded = tickwire::encode(&replayed(replay.clone()).unwrap().world).unwrap();
        let dumps = report.sides().each_ref().map(|side| side.dump().unwrap());
        let all = [&file, &replay, &loaded, dumps[0], dumps[1]].concat();
        assert!(holds(&all, b"Cy") && holds(dumps[1], b"commands"));
        assert!(!secrets.iter().any(|secret| holds(&all, secret)));
    }
}

/// Runs until each peer has heard from its report's thread, and returns what it heard.
fn saved_in(dir: &Path) -> (Table, Vec<Event>) {
    let (mut table, _) = desynced(|config| config.with_report_dir(dir));
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let is_outcome =
            |it: &&Event| matches!(it, Event::ReportSaved(_) | Event::ReportNotSaved(_));
        let events = table.peers.iter().flat_map(|peer| &peer.events);
        let outcomes: Vec<_> = events.filter(is_outcome).cloned().collect();
        if outcomes.len() == table.peers.len() {
            return (table, outcomes);
        }
        assert!(Instant::now() < deadline, "{outcomes:?}");
        table.run(0.02);
        std::thread::yield_now();
    }
}

#[test]
fn peers_that_share_a_new_directory_each_write_a_file() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("logs").join("desyncs");
    let (table, outcomes) = saved_in(&dir);
    for outcome in outcomes {
        let Event::ReportSaved(path) = outcome else {
            panic!("{outcome:?}");
        };
        let report = Report::read(File::open(path).unwrap()).unwrap();
        assert_eq!(report.verdict(), common_verdict(&table));
    }
    assert_eq!(fs::read_dir(dir).unwrap().count(), 3);
}

#[test]
fn a_directory_that_cannot_be_made_is_told_and_loses_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let dir = file.path().join("desyncs");
    let (mut table, outcomes) = saved_in(&dir);
    for outcome in outcomes {
        let names_it = |text: &str| text.starts_with(dir.to_str().unwrap());
        assert!(
            matches!(&outcome, Event::ReportNotSaved(text) if names_it(text)),
            "{outcome:?}"
        );
    }
    assert_eq!(differing_paths(&table.peers[2].events), ["hash"]);
    table.finish();
    table.assert_same_ticks(0..2);
}

fn give_large_commands(table: &mut Table, count: usize) {
    for _ in 0..count {
        table.peers[0].command(60_000).unwrap();
        table.run(0.3);
    }
    table.run_until(60.0, |table| {
        table.peers[0].session.pending_commands().count() == 0
    });
    table.run(5.0);
}

#[test]
fn a_reports_replay_reaches_the_fault_after_megabytes_of_commands() {
    let rules = MatchConfig::new(3).with_command_budget(64 << 10);
    let mut table = Table::running(2, rules, &[Link::lan(); 2], Workload::Pad);
    give_large_commands(&mut table, 150);
    let tick = corrupt(&mut table, 2);
    table.run(5.0);
    for peer in &table.peers[..2] {
        let replay = only(reports(&peer.events)).replay().unwrap().into_owned();
        assert!(replay.len() > 9_000_000);
        let viewer = replayed(replay).unwrap();
        assert!(viewer.loads == 0 && tick < viewer.tick());
        assert!(peer.stream.starts_with(&viewer.stream));
        assert_eq!(viewer.session.verdict(), None);
    }
}

#[test]
fn a_relays_full_tape_still_plays_from_the_start() {
    let rules = MatchConfig::new(3).with_command_budget(64 << 10);
    let mut table = Table::relay(3, named("relay"), rules, Workload::Pad);
    table.seat(&[Link::lan(); 3]);
    give_large_commands(&mut table, 600);
    corrupt(&mut table, 2);
    table.run(5.0);
    let replay = only(reports(&table.relay_events)).replay().unwrap();
    assert!((31 << 20..33 << 20).contains(&replay.len()));
    let viewer = replayed(replay.into_owned()).unwrap();
    assert!(table.peers[0].stream.starts_with(&viewer.stream));
}

#[test]
fn a_reports_replay_shows_a_fault_that_came_long_before_its_check() {
    let rules = MatchConfig::new(3).with_command_budget(64 << 10);
    let rules = rules.with_checksum_interval(3000);
    let mut table = Table::running(4, rules, &[Link::lan(); 2], Workload::Pad);
    give_large_commands(&mut table, 60);
    corrupt(&mut table, 2);
    give_large_commands(&mut table, 20);
    assert!(table.peers[0].tick() < 3000);
    table.run(30.0);
    let replay = only(reports(&table.peers[2].events)).replay().unwrap();
    let viewer = replayed(replay.into_owned()).unwrap();
    assert_eq!(
        viewer.session.verdict().map(|it| it.tick().get()),
        Some(3000)
    );
}
