//! How long a match stands still when its host changes.

use std::time::Duration;

use tickwire::{MatchConfig, Policy};

use crate::rows::{Row, Target};
use crate::table::Table;

const SEEDS: u64 = 20;

/// The longest gap on any peer that plays on, in any of the seeds.
fn longest_gap(players: usize, policy: Policy, crashes: bool) -> Duration {
    let gap = |seed| {
        let mut table =
            Table::migrating(seed, MatchConfig::new(players).with_policy(policy), players);
        table.run(2.0);
        table.reset_meters();
        table.run(0.5);
        match crashes {
            true => _ = table.crash(0),
            false => table.peers[0].session.hand_over().unwrap(),
        }
        let survivors = Vec::from_iter(usize::from(crashes)..players);
        table.await_new_host(&survivors, 10.0);
        table.run(2.0);
        let gaps = survivors
            .iter()
            .map(|&it| table.peers[it].meter.longest_gap);
        let longest = gaps.max().unwrap();
        table.finish_in_sync(survivors);
        longest
    };
    (0..SEEDS).map(gap).max().unwrap()
}

pub fn rows() -> Vec<Row> {
    let cases = [
        (8, Policy::Paced, false, 0.5),
        (8, Policy::Strict, false, 0.5),
        (8, Policy::Paced, true, 3.0),
        (8, Policy::Strict, true, 3.0),
        (64, Policy::Paced, true, 5.0),
    ];
    let row = |(players, policy, crashes, limit)| {
        let what = if crashes { "crash" } else { "hand-over" };
        let gap = longest_gap(players, policy, crashes).as_secs_f64();
        Row::new(
            format!("longest gap, {what}, {players} players, {policy:?}"),
            "s",
            gap,
        )
        .target(Target::AtMost(limit))
    };
    cases.map(row).into()
}
