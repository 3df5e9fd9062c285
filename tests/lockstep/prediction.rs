//! Players who predict. The table checks on every frame that a predicted world is the one made afresh.

use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, PredictionConfig, PredictionStats, State};

use crate::table::{Seer, Table, Workload, both_policies, link, named, secs, strict};

fn predict(table: &mut Table, config: PredictionConfig) {
    (table.peers.iter_mut()).for_each(|peer| peer.seer = Some(Seer::new(config)));
    table.run(5.0);
    table.reset_meters();
}

fn predicting(seed: u64, rules: MatchConfig, links: &[Link], workload: Workload) -> Table {
    let mut table = Table::running(seed, rules, links, workload);
    predict(&mut table, PredictionConfig::new());
    table
}

fn seer(table: &Table, peer: usize) -> &Seer {
    table.peers[peer].seer.as_ref().unwrap()
}

fn stats(table: &Table, peer: usize) -> PredictionStats {
    seer(table, peer).predictor.stats()
}

/// Runs, and returns the share of a peer's inputs that landed late.
fn late_share(table: &mut Table, peer: usize, seconds: f64) -> f64 {
    table.reset_meters();
    let before = table.peers[peer].session.stats();
    table.run(seconds);
    let after = table.peers[peer].session.stats();
    (after.inputs_late - before.inputs_late) as f64
        / (after.inputs_aimed - before.inputs_aimed) as f64
}

#[test]
fn input_shows_at_once_and_lands_where_it_was_shown_at_any_frame_rate() {
    for (seed, (link, rate, most_late)) in (0..2).flat_map(|seed| {
        let (lan, wan, wifi) = (Link::lan(), Link::wan(), Link::wifi());
        [
            (lan, 60.0, 0.02),
            (wan, 60.0, 0.02),
            (wan, 30.0, 0.02),
            (wan, 144.0, 0.03),
            (wifi, 60.0, 0.1),
        ]
        .map(|it| (seed, it))
    }) {
        let mut table = Table::running(
            seed,
            MatchConfig::new(3),
            &[link, Link::laggard()],
            Workload::Rts,
        );
        table.peers[1].frame = secs(1.0 / rate);
        table.peers[1].drift_ppm = 200.0;
        predict(&mut table, PredictionConfig::new());
        let late = late_share(&mut table, 1, 60.0);
        let meter = &seer(&table, 1).meter;
        assert!(
            late < most_late && meter.delay_ms() < 8.0,
            "{link:?} at {rate}: {late}, {meter:?}"
        );
        assert!(meter.smooth() > 0.99 * f64::min(1.0, 60.0 / rate));
        table.finish_in_sync(0..3);
    }
}

#[test]
fn ones_own_inputs_taps_and_commands_cause_almost_no_correction() {
    let paced = MatchConfig::new(2);
    let all = [
        paced.clone(),
        paced.with_input_delay(10),
        strict(2).with_input_delay(10),
    ];
    for (rules, workload) in all
        .iter()
        .flat_map(|it| [(it, Workload::Pad), (it, Workload::Mouse)])
    {
        for player in 0..2 {
            let mut table = predicting(1, rules.clone(), &[Link::wan()], workload);
            table.peers[1 - player].workload = Workload::Idle;
            table.run(1.0);
            table.reset_meters();
            let before = stats(&table, player).corrections;
            for _ in 0..100 {
                table.peers[player].command(40).unwrap();
                table.run(0.2);
            }
            let corrections = stats(&table, player).corrections - before;
            let delay = seer(&table, player).meter.delay_ms();
            assert!(
                corrections <= 12 && delay < 8.0,
                "{rules:?} {workload:?} {player}: {corrections}, {delay}"
            );
            table.finish_in_sync(0..2);
        }
    }
}

#[test]
fn a_strict_match_that_keeps_stalling_holds_no_command_for_long() {
    for delay in 0..3 {
        let rules = strict(2).with_input_delay(delay);
        let mut table = predicting(1, rules, &[Link::wan()], Workload::Pad);
        for _ in 0..10 {
            table.run(1.0);
            table.peers[1].command(40).unwrap();
            let has_run = |it: &Table| it.peers[1].session.pending_commands().count() == 0;
            let wait = table.run_until(5.0, has_run);
            assert!(wait < 0.35, "{wait} s with a delay of {delay}");
        }
        table.finish_in_sync(0..2);
    }
}

#[test]
fn the_rest_of_a_long_trip_is_delay_and_nothing_stalls() {
    let config = PredictionConfig::new();
    for (config, one_way, depths, delays) in [
        (config, 300, 24..=24, 200.0..270.0),
        (config.with_max_depth(3), 60, 3..=3, 65.0..110.0),
        (config.with_delay(2), 60, 6..=8, 30.0..37.0),
        (config.with_delay(20), 60, 0..=0, 115.0..160.0),
    ] {
        let mut table = Table::running(1, MatchConfig::new(2), &[link(one_way)], Workload::Pad);
        predict(&mut table, config);
        table.run(30.0);
        let (depth, meter) = (stats(&table, 1).depth, &seer(&table, 1).meter);
        assert!(
            depths.contains(&depth) && delays.contains(&meter.delay_ms()),
            "{depth}, {}",
            meter.delay_ms()
        );
        assert!(meter.smooth() > 0.995);
    }
}

#[test]
fn others_play_as_if_nobody_predicted() {
    let play = |is_predicting: bool| {
        let mut table = Table::running(1, MatchConfig::new(3), &[link(30); 2], Workload::Pad);
        table.peers[1].seer = is_predicting.then(|| Seer::new(PredictionConfig::new()));
        table.run(20.0);
        [0, 2]
            .map(|peer| &table.peers[peer])
            .map(|it| (it.meter.polls_by_ticks, it.meter.delay, it.events.len()))
    };
    assert_eq!(play(true), play(false));
}

#[test]
fn n1_a_long_trip_with_constant_mistakes_raises_no_desync() {
    for (seed, rules) in (0..3).flat_map(|seed| both_policies(3).map(|it| (seed, it))) {
        let rules = rules.with_checksum_interval(1).with_input_delay(20);
        let mut table = predicting(seed, rules, &[link(150); 2], Workload::Mouse);
        table.run(10.0);
        let stats = stats(&table, 1);
        assert!(stats.depth >= 18 && stats.corrections > 600, "{stats:?}");
        assert!(table.peers[1].session.stats().checks_agreed > 600);
        table.finish_in_sync(0..3);
    }
}

#[test]
fn n2_whatever_comes_at_the_greatest_depth_applies() {
    type Happening = (fn(&mut Table), fn(&Table) -> bool);
    let happenings: [Happening; 3] = [
        (
            |table| {
                table.peers[2].workload = Workload::Idle;
                table.peers[2].session.leave("");
            },
            |table| table.roster_of(1).contains(&"Left 2".into()),
        ),
        (
            |table| table.peers[0].session.set_paused(true).unwrap(),
            |table| table.peers[1].session.state() == State::Paused,
        ),
        (
            |table| table.peers[1].world.hash ^= 1,
            |table| table.peers[1].has_heard(|it| matches!(it, Event::Repaired(_))),
        ),
    ];
    for (seed, (cause, has_applied)) in (0..3).flat_map(|seed| happenings.map(|it| (seed, it))) {
        let rules = MatchConfig::new(3).with_repairs(1);
        let mut table = predicting(seed, rules, &[link(250), link(20)], Workload::Rts);
        assert_eq!(stats(&table, 1).depth, 24);
        cause(&mut table);
        table.run_until(20.0, has_applied);
        table.run(3.0);
        table.peers[0].session.set_paused(false).unwrap();
        table.run(3.0);
        assert_eq!(stats(&table, 1).depth, 24);
        table.finish();
        assert_eq!(*seer(&table, 1).predictor.world(), table.peers[0].world);
    }
}

#[test]
fn prediction_is_back_soon_after_anything() {
    type Trouble = (&'static str, fn(&mut Table));
    let troubles: [Trouble; 10] = [
        ("a pause", |table| {
            table.peers[0].session.set_paused(true).unwrap();
            table.run(1.0);
            let tick = seer(table, 1).predictor.tick();
            table.run(20.0);
            assert_eq!(seer(table, 1).predictor.tick(), tick);
            table.peers[0].session.set_paused(false).unwrap();
        }),
        ("a pause that it slept through", |table| {
            table.freeze(1, 8.0);
            table.peers[0].session.set_paused(true).unwrap();
            table.run(7.0);
            table.peers[0].session.set_paused(false).unwrap();
            table.run(1.0);
        }),
        ("a short outage", |table| table.cut_off(1, 2.0)),
        ("a lost connection", |table| {
            table.cut_off(1, 15.0);
            table.wait_for(1, State::Running, 10.0);
        }),
        ("a frozen host", |table| {
            table.freeze(0, 5.0);
            table.run(5.0);
        }),
        ("a longer route", |table| {
            table
                .network
                .set_links(table.host, table.peers[1].node, link(120))
        }),
        ("a faster speed", |table| {
            table.peers[0].session.set_speed(2.0).unwrap()
        }),
        ("a sudden slowing", |table| {
            table.peers[0].session.set_speed(8.0).unwrap();
            table.run(5.0);
            table.peers[0].session.set_speed(1.0).unwrap();
        }),
        ("a slow host", |table| {
            table.peers[0].tick_cost = secs(0.02);
            table.run(10.0);
        }),
        ("a thin line", |table| {
            table.network.set_line(table.host, 2000, secs(1.0));
            table.run(3.0);
            table.network.set_line(table.host, 125_000, secs(1.0));
        }),
    ];
    for (seed, (name, trouble)) in (0..2).flat_map(|seed| troubles.map(|it| (seed, it))) {
        let mut table = predicting(seed, MatchConfig::new(3), &[Link::wan(); 2], Workload::Pad);
        trouble(&mut table);
        table.run(4.0);
        let late = late_share(&mut table, 1, 10.0);
        let (felt, confirmed) = (
            seer(&table, 1).meter.delay_ms(),
            table.peers[1].meter.delay_ms(),
        );
        println!("{name}: late {late:.2}, felt {felt:.1}, confirmed {confirmed:.0}");
        assert!(
            late < 0.1 && felt < 17.0 && confirmed < 330.0,
            "after {name}"
        );
        table.finish_in_sync(0..3);
    }
}

#[test]
fn it_works_through_a_relay_and_for_a_late_joiner_and_leaves_a_spectator_alone() {
    let rules = MatchConfig::new(2).with_max_players(3);
    let mut table = Table::relay(1, named("Relay"), rules, Workload::Rts);
    table.seat(&[Link::wan(); 2]);
    table.join(named("Late"), Link::wan());
    table.join(named("Watcher").with_spectating(true), Link::wan());
    predict(&mut table, PredictionConfig::new());
    for peer in [0, 2] {
        assert!(late_share(&mut table, peer, 20.0) < 0.04);
        assert!(seer(&table, peer).meter.delay_ms() < 2.0);
    }
    assert!(table.peers[3].tick() > 600 && stats(&table, 3).copies == 0);
    table.finish_in_sync(0..4);
}
