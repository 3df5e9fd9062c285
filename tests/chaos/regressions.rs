//! Bugs that the simulation or a review found, each as the smallest match that shows it.

use tickwire::sim::{Link, Rng};
use tickwire::{Event, MatchConfig, RawBytes, SessionConfig, State, Step, Tick};

use crate::table::{FRAME, Table, Workload, link, named, secs, strict};

fn impatient(name: &str) -> SessionConfig {
    named(name).with_timeout(secs(1.0))
}

fn has_heard(table: &Table, index: usize, is_wanted: fn(&Event) -> bool) -> bool {
    table.peers[index].events.iter().any(is_wanted)
}

#[test]
fn a_joiner_whose_snapshot_is_older_than_the_lag_limit_keeps_its_seat() {
    for seed in 0..8 {
        let rules = MatchConfig::new(1)
            .with_max_players(3)
            .with_lag_limit(Some(secs(1.0)));
        let mut table = Table::host(seed, named("P0"), rules, Workload::Idle);
        for name in ["P1", "P2"] {
            table.run(1.0);
            table.join(named(name), Link::lan());
            table.run(2.0);
        }
        assert!(!has_heard(&table, 0, |it| matches!(
            it,
            Event::MemberDropped(..)
        )));
        table.finish_in_sync(0..3);
    }
}

#[test]
fn the_end_waits_for_the_ticks_that_strict_seals_ahead() {
    let rules = strict(2).with_tick_rate(10).with_input_delay(64);
    let mut table = Table::running(1, rules, &[Link::lan()], Workload::Pad);
    table.run(2.0);
    table.finish_in_sync(0..2);
    assert!(!has_heard(&table, 0, |it| matches!(
        it,
        Event::Unchecked(_)
    )));
}

#[test]
fn strict_without_a_delay_keeps_the_tick_rate_at_any_frame_rate() {
    for frames_per_second in [20, 30, 60, 75, 144] {
        let rules = strict(1).with_input_delay(0);
        let mut table = Table::host(1, named("P0"), rules, Workload::Pad);
        table.peers[0].frame = secs(1.0) / frames_per_second;
        table.run(1.0);
        let before = table.peers[0].tick();
        table.run(10.0);
        let ticks = table.peers[0].tick() - before;
        assert!(
            (595..=605).contains(&ticks),
            "{ticks} ticks at {frames_per_second} fps"
        );
    }
}

#[test]
fn a_player_who_sleeps_through_the_end_finishes_its_drafts_as_the_host_did() {
    let mut table = Table::running(1, strict(2), &[link(20)], Workload::Idle);
    table.run(1.0);
    table.freeze(1, 8.0);
    table.run(0.5);
    table.peers[1]
        .session
        .set_input(&RawBytes(vec![1]))
        .unwrap();
    table.finish_in_sync(0..2);
}

#[test]
fn a_player_whose_repair_is_cut_short_by_the_end_gets_the_last_tick() {
    let rules = MatchConfig::new(3).with_repairs(1);
    let mut table = Table::running(1, rules, &[Link::narrow(); 2], Workload::Pad);
    table.peers[0].ballast = vec![0; 2 << 20];
    Rng::new(1).fill(&mut table.peers[0].ballast);
    table.peers[2].world.parts.push(1);
    table.run_until(10.0, |table| {
        table.peers[2].session.state() == State::Loading
    });
    table.run(0.5);
    table.peers[0].session.end_at(Tick::new(0)).unwrap();
    table.finish();
    assert_eq!(table.peers[2].tick(), table.peers[0].tick());
    table.assert_same_ticks(0..3);
}

#[test]
fn a_player_dropped_before_it_ran_the_first_tick_gets_its_seat_back() {
    let mut table = Table::host(9, impatient("P0"), strict(2), Workload::Pad);
    table.join(impatient("P1"), link(20));
    table.run_until(5.0, |table| table.peers[1].world.hash == 9);
    table.freeze(1, 3.0);
    table.run(6.0);
    assert!(has_heard(&table, 0, |it| matches!(
        it,
        Event::MemberReturned(_)
    )));
    table.finish_in_sync(0..2);
}

#[test]
fn a_state_built_on_a_lost_draft_is_not_resumed_after_its_snapshot_is_lost_too() {
    for back_for_ms in (0..700).step_by(20) {
        let mut table = Table::host(1, impatient("P0"), strict(2), Workload::Idle);
        table.join(impatient("P1"), link(20));
        table.run(1.0);
        let (host, node) = (table.host, table.peers[1].node);
        table.network.cut(node, host);
        table.peers[1]
            .session
            .set_input(&RawBytes(vec![1]))
            .unwrap();
        table.run(1.5);
        table.network.heal(node, host);
        table.run(f64::from(back_for_ms) / 1000.0);
        table.network.cut(host, node);
        table.run(2.0);
        table.network.heal(node, host);
        table.run(8.0);
        table.finish();
        assert_eq!(table.peers[0].session.verdict(), None, "{back_for_ms} ms");
        assert_eq!(table.peers[0].world, table.peers[1].world);
    }
}

#[test]
fn no_snapshot_is_loaded_while_the_last_load_is_deferred() {
    let mut table = Table::host(1, impatient("P0"), MatchConfig::new(1), Workload::Pad);
    table.run(1.0);
    table.join(impatient("S").with_spectating(true), Link::lan());
    table.run(1.0);
    // From here on the test polls the spectator itself.
    table.freeze(1, 1000.0);
    let (node, mut loads) = (table.peers[1].node, 0);
    // Each outage is too long to be made up by running the missed frames.
    for frame in 0..3600 {
        match frame % 1800 {
            0 => table.network.isolate(node),
            1500 => table.network.restore(node),
            _ => {}
        }
        table.run(FRAME.as_secs_f64());
        let session = &mut table.peers[1].session;
        session.poll(table.network.now());
        while let Some(step) = session.next_step() {
            if let Step::Load(snapshot) = step {
                snapshot.defer();
                loads += 1;
            }
        }
    }
    assert_eq!(loads, 1);
    table.peers[1].session.finish_loading();
    assert!(matches!(
        table.peers[1].session.next_step(),
        Some(Step::Load(_))
    ));
}

#[test]
fn repeats_do_not_starve_the_frames_that_fill_a_gap_on_a_narrow_link() {
    let link = link(20).with_rate_limit(50_000, secs(0.2));
    let rules = MatchConfig::new(2).with_lag_limit(Some(secs(5.0)));
    let mut table = Table::running(1, rules, &[link], Workload::Idle);
    (0..8).for_each(|_| table.peers[0].command(60_000).unwrap());
    table.run(20.0);
    assert!(!has_heard(&table, 0, |it| matches!(
        it,
        Event::MemberDropped(..)
    )));
    table.finish_in_sync(0..2);
}

#[test]
fn a_host_whose_own_game_is_far_behind_checks_its_last_tick() {
    let mut table = Table::running(1, MatchConfig::new(2), &[link(20)], Workload::Idle);
    // The host goes on polling, and takes no step for 15 s.
    table.freeze(0, 15.0);
    for frame in 0..900 {
        table.run(FRAME.as_secs_f64());
        table.peers[0].session.poll(table.network.now());
        if frame == 120 {
            table.peers[0].session.end_at(Tick::new(0)).unwrap();
        }
    }
    table.finish_in_sync(0..2);
    assert!(!has_heard(&table, 1, |it| matches!(
        it,
        Event::Unchecked(_)
    )));
}

#[test]
fn reordering_does_not_count_as_loss() {
    let jumbled = link(30).with_reordering(0.3, secs(0.05));
    let links = [jumbled, jumbled.with_loss(0.1)];
    let mut table = Table::running(1, MatchConfig::new(3), &links, Workload::Pad);
    table.run(20.0);
    let loss = |seat: usize| table.peers[0].session.members()[seat].lag().loss;
    assert!(loss(1) < 0.02, "{}", loss(1));
    assert!((0.06..0.15).contains(&loss(2)), "{}", loss(2));
}

#[test]
fn a_lone_players_checksum_of_a_draft_counts_only_once_that_is_sealed() {
    let rules = strict(1)
        .with_checksum_interval(1)
        .with_rejoin_grace(secs(1.0));
    let mut table = Table::relay(1, impatient("relay"), rules, Workload::Idle);
    table.seat(&[link(20)]);
    table.join(named("S").with_spectating(true), link(20));
    table.run(2.0);
    // The transport resends the checksums, and the frozen game never repeats the input.
    let (host, node) = (table.host, table.peers[0].node);
    table.network.cut(node, host);
    table.peers[0]
        .session
        .set_input(&RawBytes(vec![1]))
        .unwrap();
    table.run(0.2);
    table.freeze(0, 10.0);
    table.network.heal(node, host);
    table.run(3.0);
    assert!(table.peers[1].tick() > table.peers[0].tick());
    assert_eq!(table.peers[1].session.verdict(), None);
}
