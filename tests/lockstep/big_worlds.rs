//! Worlds that take long to save, to check and to download.

use tickwire::sim::Link;
use tickwire::{MatchConfig, State};

use crate::table::{Table, Workload, link, named, noise};

const SEEDS: std::ops::Range<u64> = 0..3;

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
