//! Slow computers, windows in the background, and the speed that a match is set to.

use std::time::Duration;

use tickwire::sim::{Link, Network};
use tickwire::{
    Error, Event, MatchConfig, PauseRule, PlayerId, Reason, RosterChange, Session, SpeedRule, State,
};

use crate::disk::Disk;
use crate::table::{Table, Workload, both_policies, game, link, named, noise, replayed, secs};

const SEEDS: std::ops::Range<u64> = 0..4;
const SLOW: Duration = Duration::from_millis(20);
/// What a frame costs besides its ticks: nothing, a little, and a whole frame.
const DRAW_COSTS: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_millis(4),
    Duration::from_millis(16),
];

fn cases() -> impl Iterator<Item = (u64, Duration)> {
    SEEDS.flat_map(|seed| DRAW_COSTS.map(|draw| (seed, draw)))
}

fn slow_down(table: &mut Table, peer: usize, draw: Duration) {
    (table.peers[peer].tick_cost, table.peers[peer].draw_cost) = (SLOW, draw);
}

fn running(seed: u64, rules: MatchConfig, players: usize) -> Table {
    let mut table = Table::running(seed, rules, &vec![Link::wan(); players - 1], Workload::Pad);
    table.run(2.0);
    table
}

/// The ticks a second that a peer runs over the next `seconds`.
fn rate(table: &mut Table, peer: usize, seconds: f64) -> f64 {
    let before = table.peers[peer].tick();
    table.run(seconds);
    (table.peers[peer].tick() - before) as f64 / seconds
}

/// Runs for `seconds`, and returns the most ticks by which `peer` was behind any other.
fn most_behind(table: &mut Table, peer: usize, seconds: u32) -> u64 {
    let behind = (0..10 * seconds).map(|_| {
        table.run(0.1);
        table.peers.iter().map(|it| it.tick()).max().unwrap() - table.peers[peer].tick()
    });
    behind.max().unwrap()
}

#[track_caller]
fn assert_playable(table: &mut Table) {
    table.run(5.0);
    table.reset_meters();
    let rate = rate(table, 0, 60.0);
    for peer in &table.peers {
        let frames: u64 = peer.meter.polls_by_ticks.iter().sum();
        let (delay, per_frame) = (peer.meter.delay_ms(), rate * 60.0 / frames as f64);
        println!(
            "{rate:.1} ticks a second, {per_frame:.2} a frame {:?}, {delay:.0} ms",
            peer.meter.polls_by_ticks
        );
        assert!((28.0..50.0).contains(&rate) && delay < 250.0 && per_frame <= 2.0);
        assert!(peer.session.speed().actual() < 0.9 && peer.session.speed().held_by().is_some());
    }
}

#[test]
fn l6_a_match_slows_when_all_its_computers_are_slow() {
    for (seed, draw) in cases() {
        let mut table = running(seed, MatchConfig::new(4), 4);
        (0..4).for_each(|peer| slow_down(&mut table, peer, draw));
        assert_playable(&mut table);
        assert_eq!(table.peers[0].roster.len(), 4);

        table
            .peers
            .iter_mut()
            .for_each(|peer| peer.tick_cost = Duration::ZERO);
        table.run_until(15.0, |table| {
            table.peers[3].session.speed().held_by().is_none()
        });
        assert!(rate(&mut table, 3, 5.0) > 59.0);
        table.finish_in_sync(0..4);
    }
}

#[test]
fn l6_an_offline_game_slows_too() {
    for (seed, draw) in cases() {
        let mut table = Table::relay(seed, named(""), MatchConfig::new(1), Workload::Pad);
        let session = Session::offline(game(), MatchConfig::new(1)).unwrap();
        table.add(session, table.host);
        slow_down(&mut table, 0, draw);
        assert_playable(&mut table);
    }
}

#[test]
fn l7_two_players_go_at_the_slower_ones_speed_on_a_relay_too() {
    for ((seed, draw), is_relayed) in cases().flat_map(|it| [(it, false), (it, true)]) {
        for rules in both_policies(2) {
            let mut table = match is_relayed {
                true => Table::relay(seed, named(""), rules, Workload::Pad),
                false => Table::host(seed, named("P0"), rules, Workload::Pad),
            };
            table.seat(&vec![link(10); 1 + usize::from(is_relayed)]);
            slow_down(&mut table, 1, draw);
            let behind = most_behind(&mut table, 1, 60);
            let rate = rate(&mut table, 0, 10.0);
            println!("L7: at most {behind} ticks behind, at {rate:.1} a second");
            assert!((28.0..51.0).contains(&rate) && (behind as f64) < 2.0 * rate);
            assert_eq!(
                table.peers[0].session.speed().held_by(),
                Some(PlayerId::new(1))
            );
            assert_eq!(table.peers[0].roster.len(), 2);
            table.finish_in_sync(0..2);
        }
    }
}

#[test]
fn l8_one_slow_computer_of_eight_holds_nobody_back_and_returns_by_a_snapshot() {
    for (seed, draw) in cases() {
        let mut table = running(seed, MatchConfig::new(8), 8);
        slow_down(&mut table, 7, draw);
        let (start, from) = (table.network.elapsed(), table.peers[1].tick());
        table.run_until(300.0, |table| table.peers[7].loads == 1);
        table.wait_for(7, State::Running, 5.0);
        table.run(1.0);
        let seconds = (table.network.elapsed() - start).as_secs_f64();
        assert!((table.peers[1].tick() - from) as f64 / seconds > 59.9);
        assert!(table.peers[0].tick() - table.peers[7].tick() < 120);
        let changes = &table.peers[0].roster[8..];
        assert!(
            matches!(
                changes,
                [
                    (
                        _,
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
        let slow = &table.peers[7];
        assert!(slow.has_heard(|it| matches!(it, Event::Reconnecting(Reason::TooFarBehind))));
        assert!(slow.session.local_member().unwrap().lag().slow_computer);
        table.finish_in_sync(0..8);
    }
}

#[test]
fn l9_a_window_in_the_background_runs_all_that_is_due() {
    for seed in SEEDS {
        for (peer, polls) in [(1, 5.0), (0, 5.0), (1, 2.0), (0, 2.0)] {
            let mut table = running(seed, MatchConfig::new(2), 2);
            table.peers[peer].frame = secs(1.0 / polls);
            table.run(10.0);
            let from = table.peers[1].tick();
            let behind = most_behind(&mut table, peer, 100);
            let rate = (table.peers[1].tick() - from) as f64 / 100.0;
            println!("L9, peer {peer} at {polls} polls: {behind} ticks behind, {rate:.1} a second");
            assert!(behind < 60 && rate > 59.0);
            assert_eq!(table.peers[0].roster.len(), 2);
            table.finish_in_sync(0..2);
        }
    }
}

#[test]
fn uneven_frames_and_bad_links_never_slow_a_match() {
    for seed in SEEDS {
        let mut table =
            Table::running(seed, MatchConfig::new(2), &[Link::laggard()], Workload::Rts);
        table
            .peers
            .iter_mut()
            .for_each(|peer| peer.tick_cost = secs(0.008));
        let mut rng = tickwire::sim::Rng::new(seed);
        for turn in 0..1200 {
            let frame = [16, 16, 33, 33, 50, 100][rng.below(6) as usize];
            if turn % 10 == 0 {
                table.peers[turn / 10 % 2].frame = Duration::from_millis(frame);
            }
            table.run(0.1);
            assert_eq!(table.peers[0].session.speed().actual(), 1.0, "turn {turn}");
        }
    }
}

#[test]
fn the_rule_says_who_counts_and_others_slow_a_match_to_half_at_most() {
    for (rule, slow, cost, expected) in [
        (SpeedRule::Majority, 1, 0.02, 59.5..60.5),
        (SpeedRule::Majority, 2, 0.02, 40.0..50.0),
        (SpeedRule::Everyone, 1, 0.02, 40.0..50.0),
        (SpeedRule::Everyone, 1, 0.05, 29.5..30.5),
        (SpeedRule::HostOnly, 2, 0.02, 59.5..60.5),
    ] {
        let mut table = running(1, MatchConfig::new(3).with_speed_rule(rule), 3);
        (1..=slow).for_each(|peer| table.peers[peer].tick_cost = secs(cost));
        table.run(10.0);
        let rate = rate(&mut table, 0, 20.0);
        assert!(expected.contains(&rate), "{rule:?} {slow} {cost}: {rate}");
    }
    let mut table = running(
        1,
        MatchConfig::new(3).with_speed_rule(SpeedRule::HostOnly),
        3,
    );
    table.peers[0].tick_cost = secs(0.1);
    table.run(20.0);
    let rate = rate(&mut table, 1, 20.0);
    assert!((7.0..10.1).contains(&rate), "{rate}");
    assert_eq!(
        table.peers[2].session.speed().held_by(),
        Some(PlayerId::new(0))
    );
}

#[test]
fn a_joiner_that_can_only_just_keep_up_gets_in() {
    for seed in SEEDS {
        let mut table = running(seed, MatchConfig::new(3).with_max_players(4), 3);
        table.peers[0].ballast = noise(4_000_000);
        let joiner = table.join(named("Late"), Link::narrow());
        table.peers[joiner].tick_cost = secs(0.0166);
        table.wait_for(joiner, State::Running, 70.0);
        table.run(5.0);
        assert!(rate(&mut table, 0, 10.0) > 59.5);
        assert!(table.peers[0].tick() - table.peers[joiner].tick() < 30);
        table.finish_in_sync(0..4);
    }
}

#[test]
fn a_set_speed_holds_for_everyone_through_a_pause_an_outage_and_a_late_join() {
    for rules in both_policies(2) {
        let rules = rules.with_max_players(3).with_input_delay(8);
        let mut table = Table::running(5, rules, &[link(5)], Workload::Rts);
        // A frame may hold four ticks, and Strict's delay must cover that.
        for factor in [0.25, 4.0, 1.0, 2.0] {
            table.peers[0].session.set_speed(factor).unwrap();
            table.run(3.0);
            let rate = rate(&mut table, 1, 8.0);
            assert!(
                (rate / 60.0 / factor - 1.0).abs() < 0.02,
                "{factor}: {rate}"
            );
            let speed = table.peers[1].session.speed();
            assert_eq!(
                (speed.actual(), speed.wanted(), speed.held_by()),
                (factor, factor, None)
            );
        }
        table.peers[0].session.set_paused(true).unwrap();
        table.cut_off(1, 12.0);
        let joiner = table.join(named("Late"), link(5));
        table.peers[0].session.set_speed(0.5).unwrap();
        table.wait_for(1, State::Paused, 10.0);
        table.wait_for(joiner, State::Paused, 10.0);
        table.peers[0].session.set_paused(false).unwrap();
        table.run(3.0);
        table.reset_meters();
        assert!((rate(&mut table, joiner, 10.0) - 30.0).abs() < 0.5);
        for peer in &table.peers {
            assert_eq!(peer.meter.polls_by_ticks[2..], [0, 0]);
            let (said, felt) = (
                peer.session.local_member().unwrap().lag().input_delay,
                peer.meter.delay_ms(),
            );
            assert!(
                (said.as_secs_f64() * 1000.0 - felt).abs() < 50.0,
                "{said:?} {felt}"
            );
        }
        table.finish_in_sync(0..3);
    }
}

#[test]
fn only_the_host_and_who_may_pause_set_the_speed_and_only_in_range() {
    let mut table = running(6, MatchConfig::new(2).with_pause_rule(PauseRule::Nobody), 2);
    assert!(matches!(
        table.peers[1].session.set_speed(2.0),
        Err(Error::MayNotPause)
    ));
    for factor in [0.0, -1.0, 0.09, 8.1, f64::NAN, f64::INFINITY] {
        assert!(matches!(
            table.peers[0].session.set_speed(factor),
            Err(Error::InvalidSpeed)
        ));
    }
    table.peers[0].session.set_speed(8.0).unwrap();
    table.run(3.0);
    assert!(rate(&mut table, 1, 5.0) > 470.0);

    let rules = MatchConfig::new(2).with_pause_rule(PauseRule::Players);
    let mut table = Table::relay(6, named(""), rules, Workload::Pad);
    table.seat(&[link(10); 2]);
    table.peers[1].session.set_speed(0.1).unwrap();
    table.run(1.0);
    assert_eq!(table.relay.as_ref().unwrap().speed().actual(), 0.1);
    table.relay.as_mut().unwrap().set_speed(3.0).unwrap();
    table.run(1.0);
    assert_eq!(table.peers[0].session.speed().actual(), 3.0);
}

#[test]
fn a_replay_knows_its_length_and_plays_at_the_recorded_speed() {
    let mut table = Table::host(7, named("P0"), MatchConfig::new(1), Workload::Pad);
    let disk = Disk::default();
    table.run(1.0);
    table.peers[0].session.record(disk.writer()).unwrap();
    table.peers[0].session.set_speed(0.5).unwrap();
    let first = table.peers[0].tick();
    table.run(10.0);
    table.finish();
    assert!(table.peers[0].session.wait_closed(secs(30.0)));
    let file = disk.file();

    let mut peer = replayed(file.clone()).unwrap();
    let ticks = peer.session.replay_ticks().unwrap();
    assert!(ticks.start.get().abs_diff(first) <= 1);
    assert_eq!(
        (ticks.start.get(), ticks.end.get()),
        (peer.stream[0].0, table.peers[0].tick())
    );

    peer.session = Session::replay(std::io::Cursor::new(file.clone()), &game()).unwrap();
    let clock = Network::new(0);
    for _ in 0..300 {
        clock.advance(secs(1.0) / 60);
        peer.poll(clock.now());
        assert_eq!(peer.session.replay_ticks().unwrap(), ticks);
    }
    assert!(peer.tick().abs_diff(first + 150) < 5, "{}", peer.tick());

    let cut = replayed(file[..file.len() - 40].to_vec())
        .as_mut()
        .map(|it| (it.session.replay_ticks().unwrap().end.get(), it.tick()))
        .unwrap();
    assert_eq!(cut.0, cut.1);
    assert!(matches!(
        table.peers[0].session.replay_ticks(),
        Err(Error::NotAReplay)
    ));
}

#[test]
fn a_relays_match_slows_further_when_every_player_is_slow() {
    for players in [1, 2] {
        let mut table = Table::relay(1, named("Relay"), MatchConfig::new(players), Workload::Pad);
        table.seat(&vec![Link::wan(); players]);
        table
            .peers
            .iter_mut()
            .for_each(|it| it.tick_cost = secs(0.05));
        table.run(40.0);
        table.reset_meters();
        let rate = rate(&mut table, 0, 200.0);
        let delay = table.peers[0].meter.delay_ms();
        assert!(
            (14.0..20.1).contains(&rate) && delay < 600.0,
            "{rate}, {delay}"
        );
    }
}

#[test]
fn a_player_who_has_left_no_longer_holds_the_speed() {
    for first in [1, 2] {
        let mut table = running(
            1,
            MatchConfig::new(3).with_speed_rule(SpeedRule::Everyone),
            3,
        );
        for peer in [first, 3 - first] {
            table.peers[peer].tick_cost = secs(0.036);
            table.run(6.0);
        }
        let holder = table.peers[0].session.speed().held_by().unwrap().index();
        table.peers[holder].workload = Workload::Idle;
        table.peers[holder].session.leave("");
        table.run(2.0);
        let next = table.peers[0].session.speed().held_by();
        assert_eq!(next.map(PlayerId::index), Some(3 - holder));
    }
}

#[test]
fn a_host_in_the_background_blames_nobody_for_its_own_gaps() {
    let rules = MatchConfig::new(2).with_lag_limit(Some(secs(2.0)));
    let mut table = running(1, rules, 2);
    for frame in [1.0, 1.0 / 60.0] {
        table.peers.iter_mut().for_each(|it| it.frame = secs(frame));
        table.run(30.0);
    }
    assert_eq!(table.roster_of(0).len(), 2, "{:?}", table.roster_of(0));
}

#[test]
fn the_lag_limit_is_the_same_time_through_a_fall_in_speed() {
    let rules = MatchConfig::new(3).with_lag_limit(secs(5.0));
    let mut table = running(1, rules, 3);
    table.peers[0].session.set_speed(8.0).unwrap();
    table.run(10.0);
    table.freeze(1, 3.0);
    table.freeze(2, 60.0);
    table.run(2.0);
    table.peers[0].session.set_speed(1.0).unwrap();
    table.run(2.9);
    assert_eq!(table.roster_of(0).len(), 3);
    table.run(2.5);
    assert_eq!(table.roster_of(0)[3..], ["Dropped 2"]);
}

#[test]
fn a_strict_match_at_the_lowest_speed_drops_nobody_and_checks_its_end() {
    let rules = crate::table::strict(2)
        .with_tick_rate(2)
        .with_input_delay(4);
    let mut table = running(1, rules.with_lag_limit(secs(2.0)), 2);
    table.peers[0].session.set_speed(0.1).unwrap();
    table.run(60.0);
    table.peers[0]
        .session
        .end_at(tickwire::Tick::new(0))
        .unwrap();
    table.run_until(120.0, |table| {
        table.peers.iter().all(|it| it.ended().is_some())
    });
    assert_eq!(table.roster_of(0).len(), 2);
    assert!(!table.peers[0].has_heard(|it| matches!(it, Event::Unchecked(_))));
    table.assert_same_ticks(0..2);
}
