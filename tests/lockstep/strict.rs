//! Strict lockstep: exact delay, waiting, and agreement under loss.

use std::time::Duration;

use tickwire::sim::Rng;
use tickwire::{PlayerId, RawBytes, Reason, RosterChange, Step};

use crate::table::{FRAME, Table, Workload, link, named, strict};

#[test]
fn two_to_eight_players_agree_under_up_to_thirty_percent_loss() {
    for seed in 0..200 {
        let mut rng = Rng::new(seed);
        let players = 2 + seed as usize % 7;
        let loss = (seed % 4) as f64 * 0.1;
        let mut draw = || {
            link(5 + rng.below(60))
                .with_jitter(Duration::from_millis(4))
                .with_loss(loss)
        };
        let links: Vec<_> = (1..players).map(|_| draw()).collect();
        let mut table = Table::running(seed, strict(players), &links, Workload::Rts);
        table.run_until(60.0, |table| table.peers[0].tick() >= 200);
        table.finish_in_sync(0..players);
        assert!(
            table
                .peers
                .iter()
                .all(|peer| peer.stream == table.peers[0].stream && peer.given > 0)
        );
    }
}

#[test]
fn two_players_at_a_round_trip_of_three_ticks_are_smooth_with_a_delay_of_three() {
    let mut worst = 1f64;
    for seed in 0..20 {
        let mut table = Table::running(seed, strict(2), &[link(25)], Workload::Pad);
        table.run(5.0);
        table.reset_meters();
        table.run(30.0);
        worst = table
            .peers
            .iter()
            .fold(worst, |worst, peer| worst.min(peer.meter.smooth()));
        table.finish_in_sync(0..2);
    }
    println!("worst smoothness {worst}");
    assert!(worst >= 0.99, "{worst}");
}

#[test]
fn an_input_given_at_a_tick_runs_exactly_the_delay_later_everywhere() {
    for (delay, players) in [(0, 2), (1, 2), (3, 2), (3, 3), (64, 2)] {
        let links = vec![link(30).with_loss(0.1); players - 1];
        let mut table = Table::running(
            1,
            strict(players).with_input_delay(delay),
            &links,
            Workload::Idle,
        );
        let first =
            table.peers.iter().map(|peer| peer.tick()).max().unwrap() + u64::from(delay) + 1;
        let mut checked = 0;
        while checked < 100 * players * players {
            table.network.advance(FRAME);
            for peer in &mut table.peers {
                peer.session.poll(table.network.now());
                loop {
                    let given_at = peer.session.tick().get().to_le_bytes();
                    peer.session
                        .set_input(&RawBytes(given_at.to_vec()))
                        .unwrap();
                    match peer.session.next_step() {
                        Some(Step::Advance(tick)) if tick.tick().get() >= first => {
                            let expected = (tick.tick().get() - u64::from(delay)).to_le_bytes();
                            for (player, input) in tick.inputs() {
                                assert_eq!(input.0, expected, "delay {delay}, player {player}");
                                checked += 1;
                            }
                        }
                        Some(_) => {}
                        None => break,
                    }
                }
            }
            assert!(table.network.elapsed() < Duration::from_secs(120));
        }
    }
}

#[test]
fn everyone_sees_who_holds_up_the_match_until_that_player_times_out() {
    let mut table = Table::running(2, strict(3), &[link(10); 2], Workload::Pad);
    table.run(1.0);
    assert_eq!(table.peers[1].session.waiting_for(), []);
    table.freeze(2, 1000.0);
    table.run(1.0);
    let stalled_at = table.peers[1].tick();
    for peer in &table.peers[..2] {
        assert_eq!(peer.session.waiting_for(), [PlayerId::new(2)]);
    }
    let waited = table.run_until(12.0, |table| table.peers[1].tick() > stalled_at + 10);
    assert!((9.0..10.0).contains(&waited), "{waited}");
    assert_eq!(table.peers[1].session.waiting_for(), []);
    assert!(matches!(
        table.peers[1].roster.last().unwrap().1,
        RosterChange::Dropped { player, reason: Reason::TimedOut, .. } if player == PlayerId::new(2)
    ));
    table.assert_same_ticks(0..3);
}

#[test]
fn a_late_joiner_and_a_spectator_enter_without_stopping_the_others() {
    let mut table = Table::running(
        3,
        strict(2).with_max_players(3).with_input_delay(6),
        &[link(15)],
        Workload::Rts,
    );
    table.run(5.0);
    table.reset_meters();
    table.join(named("Late"), link(15));
    table.join(named("Watcher").with_spectating(true), link(100));
    table.run(10.0);
    assert!(
        table.peers[..2]
            .iter()
            .all(|peer| peer.meter.smooth() >= 0.99)
    );
    table.finish_in_sync(0..4);
    assert!(table.peers[2].given > 0 && table.peers[2].loads == 1);
}

#[test]
fn a_player_who_leaves_ran_only_ticks_that_the_host_then_seals_alike() {
    for seed in 0..20 {
        let mut table = Table::running(seed, strict(2), &[link(25).with_loss(0.2)], Workload::Rts);
        table.run(2.0);
        table.peers[1].session.leave("");
        table.run(3.0);
        table.assert_same_ticks(0..2);
        assert_eq!(
            table.peers[0].world.commands[&PlayerId::new(1)],
            table.peers[1].given
        );
        table.finish_in_sync([0]);
    }
}
