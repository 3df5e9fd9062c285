//! Worlds that take long to save, to check and to download.

use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, State};

use crate::allocations::retained_bytes;
use crate::table::{Table, Workload, link, named, noise};

const SEEDS: std::ops::Range<u64> = 0..3;

/// How much of the heap each of the first `count` sessions holds.
fn footprints(table: Table, count: usize) -> Vec<isize> {
    let sessions = table.peers.into_iter().take(count).map(|peer| peer.session);
    sessions.map(|it| -retained_bytes(|| drop(it))).collect()
}

fn with_a_big_world(seed: u64) -> Table {
    let rules = MatchConfig::new(1).with_max_players(13);
    let mut table = Table::running(seed, rules, &[], Workload::Pad);
    table.peers[0].ballast = noise(100_000_000);
    table
}

#[test]
fn l10_nobody_holds_a_joiners_snapshot_ten_minutes_later() {
    for seed in SEEDS {
        let mut table = with_a_big_world(seed);
        table.join(named("Late"), Link::lan());
        table.wait_for(1, State::Running, 120.0);
        table.run(600.0);
        assert_eq!(table.peers[1].loads, 1);
        let held = footprints(table, 2);
        assert!(held.iter().all(|&bytes| bytes < 8_000_000), "{held:?}");
    }
}

#[test]
fn l10_twelve_joiners_share_one_snapshot() {
    for seed in SEEDS {
        let mut table = with_a_big_world(seed);
        for n in 1..=12 {
            table.join(named(&format!("P{n}")), Link::narrow());
            table.run(8.0);
        }
        let mut joiners = table.peers[1..].iter();
        assert!(joiners.all(|it| it.session.download_progress().is_some()));
        assert_eq!(table.peers[0].saves, 1);
        let held = footprints(table, 1)[0];
        assert!((100_000_000..140_000_000).contains(&held), "{held}");
    }
}

#[test]
fn l11_nobody_saves_unless_someone_joins_or_records() {
    for seed in SEEDS {
        let mut table = Table::running(seed, MatchConfig::new(4), &[Link::wan(); 3], Workload::Pad);
        for _ in 0..6000 {
            (table.peers.iter_mut()).for_each(|peer| peer.command(400).unwrap());
            table.run(0.1);
        }
        table.finish_in_sync(0..4);
        assert!(table.peers.iter().all(|peer| peer.saves == 0));
    }
}

#[test]
fn l13_a_field_near_the_end_of_a_long_list_is_named() {
    for (seed, len) in SEEDS.zip([1_000_000, 1_000_000, 3_000_000]) {
        let mut table = Table::host(seed, named("P0"), MatchConfig::new(3), Workload::Pad);
        table.seat(&[Link::narrow(); 2]);
        table.run(0.5);
        let odd = len - 2 - seed;
        for (index, peer) in table.peers.iter_mut().enumerate() {
            peer.units = (0..len)
                .map(|n| !n + u64::from(index == 2 && n == odd))
                .collect();
        }
        let has_report = |it: &Event| matches!(it, Event::Report(_));
        table.run_until(5.0, |it| it.peers.iter().all(|it| it.has_heard(has_report)));
        let Some(Event::Report(report)) = table.peers[2].events.iter().find(|it| has_report(it))
        else {
            unreachable!();
        };
        let report = tickwire::report::Report::read(&report.to_bytes()[..]).unwrap();
        let diff = report.diff().unwrap();
        let paths = Vec::from_iter(diff.differences().iter().map(|it| it.path()));
        assert_eq!(paths, [format!("units[{odd}]")]);
        assert!(!report.to_string().contains("truncated"), "{report}");
        let sent = table.network.traffic(table.peers[2].node).bytes_up;
        assert!(sent < 200_000, "{sent}");
    }
}

#[test]
fn l12_a_player_who_was_away_runs_the_missed_frames_if_that_is_quicker() {
    for (seed, (bytes, loads)) in
        SEEDS.flat_map(|seed| [(seed, (30_000_000, 0)), (seed, (100_000, 1))])
    {
        let mut table = Table::running(seed, MatchConfig::new(2), &[Link::narrow()], Workload::Rts);
        table.peers[0].ballast = noise(bytes);
        // The first time the host has yet to learn the world's size.
        for times in 1..=2 {
            table.run(2.0);
            table.cut_off(1, 25.0);
            table.wait_for(1, State::Running, 12.0);
            assert_eq!(table.peers[1].loads, times * loads);
        }
        table.finish_in_sync(0..2);
    }
}

#[test]
fn l14_a_joiner_sees_progress_while_a_relay_fetches_the_world() {
    for seed in SEEDS {
        let rules = MatchConfig::new(1).with_max_players(2);
        let mut table = Table::relay(seed, named(""), rules, Workload::Pad);
        table.seat(&[Link::narrow()]);
        table.peers[0].ballast = noise(20_000_000);
        let joiner = table.join(named("Late"), link(10));
        table.run(3.0);
        let (mut done, mut seconds) = (0, 0);
        while table.peers[joiner].loads == 0 {
            let progress = table.peers[joiner]
                .session
                .download_progress()
                .expect("progress");
            assert!(
                progress.done_bytes > done && progress.total_bytes.abs_diff(40_000_000) < 10_000
            );
            (done, seconds) = (progress.done_bytes, seconds + 1);
            table.run(1.0);
        }
        assert!(seconds > 30);
        table.wait_for(joiner, State::Running, 30.0);
        table.run(1.0);
        table.finish_in_sync(0..2);
    }
}
