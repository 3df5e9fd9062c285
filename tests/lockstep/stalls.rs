//! Peers that stand still for a long time, and counters that grow large.

use tickwire::{MatchConfig, Reason, RosterChange, SpeedRule, State, Tick};

use crate::table::{Table, Workload, World, both_policies, link, named, saved, secs};

#[test]
fn a_short_stall_is_caught_up_and_a_long_one_ends_with_a_reason() {
    for first in [(1 << 16) - 100, (1 << 32) - 100] {
        let rules =
            MatchConfig::new(3).with_saved_game(Tick::new(first), saved(&World::default(), &[]));
        let mut table = Table::running(1, rules, &[link(10); 2], Workload::Rts);
        table.run(1.0);
        table.freeze(2, 200.0 / 60.0);
        table.run(6.0);
        assert!(table.peers[0].tick() - table.peers[2].tick() < 5);
        assert_eq!(table.peers[2].stream[..400], table.peers[0].stream[..400]);

        table.freeze(2, 70_000.0 / 60.0);
        table.run(70_000.0 / 60.0 + 10.0);
        assert_eq!(table.peers[2].ended(), Some(Reason::SeatExpired));
        assert!(matches!(
            table.peers[1].roster[3],
            (
                _,
                RosterChange::Dropped {
                    reason: Reason::TooFarBehind,
                    ..
                }
            )
        ));
        table.assert_same_ticks(0..3);
        table.finish_in_sync(0..2);
        assert!(table.peers[1].tick() > first + 70_000);
    }
}

fn without_time_outs(rules: MatchConfig) -> Table {
    let mut table = Table::host(2, named("Host").with_timeout(None), rules, Workload::Rts);
    table.join(named("Bo").with_timeout(None), link(10));
    table.run(2.0);
    table
}

#[test]
fn with_the_time_outs_off_no_hidden_timer_fires() {
    for rules in both_policies(2) {
        let mut table = without_time_outs(rules);
        for stalled in [0, 1] {
            table.freeze(stalled, 90.0);
            table.run(110.0);
        }
        table.network.isolate(table.peers[1].node);
        table.run(90.0);
        table.network.restore(table.peers[1].node);
        table.run(20.0);
        assert_eq!((table.peers[0].roster.len(), table.peers[1].loads), (2, 0));
        assert!(table.peers[0].tick().abs_diff(table.peers[1].tick()) < 5);
        table.finish_in_sync(0..2);
    }
}

#[test]
fn with_the_time_outs_off_the_history_still_has_its_bound() {
    let mut table = without_time_outs(MatchConfig::new(2).with_rejoin_grace(secs(600.0)));
    table.freeze(1, 70_000.0 / 60.0);
    table.run(70_000.0 / 60.0 + 10.0);
    let changes = &table.peers[0].roster[2..];
    assert!(
        matches!(
            changes,
            [
                (
                    65_500..65_800,
                    RosterChange::Dropped {
                        reason: Reason::TooFarBehind,
                        ..
                    }
                ),
                (_, RosterChange::Returned { .. })
            ]
        ),
        "{changes:?}"
    );
    table.finish_in_sync(0..2);
}

#[test]
fn a_computer_that_cannot_keep_up_is_dropped_at_the_lag_limit() {
    let rules = MatchConfig::new(2)
        .with_lag_limit(Some(secs(2.0)))
        .with_speed_rule(SpeedRule::HostOnly)
        .with_rejoin_grace(secs(0.0));
    let mut table = Table::running(3, rules, &[link(10)], Workload::Pad);
    table.peers[1].tick_cost = secs(0.025);
    let took = table.run_until(20.0, |table| table.peers[0].roster.len() > 2);
    // It runs 40 ticks of every 60, so it loses 2 s in about 6.
    assert!((4.0..7.0).contains(&took), "{took}");
    table.run(5.0);
    assert_eq!(table.peers[1].ended(), Some(Reason::TooFarBehind));
}

#[test]
fn a_host_whose_game_hangs_is_timed_out_and_then_returned_to() {
    for (rules, limit) in both_policies(2).into_iter().zip([30.0, 10.0]) {
        let mut table = Table::running(4, rules, &[link(10)], Workload::Rts);
        table.run(1.0);
        table.freeze(0, limit + 5.0);
        let waited = table.run_until(60.0, |table| {
            table.peers[1].session.state() == State::Reconnecting
        });
        assert!((waited - limit).abs() < 0.5, "{waited}");
        table.run(10.0);
        table.finish_in_sync(0..2);
    }
}

#[test]
fn commands_given_in_a_stall_or_between_two_ticks_all_run() {
    for rules in both_policies(2) {
        let mut table = Table::running(5, rules, &[link(10)], Workload::Idle);
        table.network.isolate(table.peers[1].node);
        for _ in 0..5 {
            table.run(0.5);
            table
                .peers
                .iter_mut()
                .for_each(|peer| peer.command(20).unwrap());
        }
        assert_eq!(table.peers[1].session.pending_commands().count(), 5);
        table.network.restore(table.peers[1].node);
        table.run(1.0);
        table.peers[1].command(8).unwrap();
        table.peers[1].command(8).unwrap();
        table.finish_in_sync(0..2);
        assert_eq!(
            table.peers[0].world.commands.values().collect::<Vec<_>>(),
            [&5, &7]
        );
    }
}
