//! Who is told what when checksums differ, and that nobody is when they don't.

use std::time::Duration;

use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, Reason, Tick};

use crate::news::*;
use crate::table::{Table, Workload, named, replayed};

#[test]
fn a_correct_game_on_a_dreadful_link_has_every_tick_checked_and_no_alarm() {
    let link = Link::perfect().with_delay(Duration::from_millis(150));
    for (seed, policy) in (0..10).zip(POLICIES.into_iter().cycle()) {
        let rules = rules(4, policy).with_checksum_interval(1);
        let mut table = Table::running(seed, rules, &[link.with_loss(0.2); 3], Workload::Rts);
        table.run(20.0);
        table.finish_in_sync(0..4);
        for peer in &table.peers {
            let stats = peer.session.stats();
            assert_eq!(stats.checks_agreed, peer.tick(), "seed {seed}");
            assert_eq!(stats.last_agreed, Some(peer.session.tick()));
            let is_alarm = |event: &Event| matches!(event, Event::Desync(_) | Event::Unchecked(_));
            assert!(!peer.events.iter().any(is_alarm), "seed {seed}");
        }
    }
}

#[test]
fn one_of_four_differs_in_one_of_a_hundred_parts_while_another_is_two_seconds_behind() {
    for seed in 0..10 {
        let mut table = Table::host(seed, named("P0"), MatchConfig::new(4), Workload::Rts);
        table.seat(&[Link::wan(); 3]);
        assert!(table.peers[0].tick() < 60);
        for peer in &mut table.peers {
            peer.world.parts = (0..98).collect();
        }
        let slow = Link::wan().with_delay(Duration::from_secs(2));
        table
            .network
            .set_link(table.host, table.peers[3].node, slow);
        table.run(8.0);
        assert!(table.peers[0].tick() - table.peers[3].tick() >= 120);
        table.peers[2].world.parts[57] += 1;
        let tick = (table.peers[2].tick() + 1).next_multiple_of(60);
        table.run(20.0);

        let verdict = common_verdict(&table);
        assert_eq!(verdict.tick().get(), tick);
        assert_eq!(verdict.last_agreed(), Some(Tick::new(tick - 60)));
        assert_eq!(numbers(verdict.players()), [2]);
        assert_eq!(verdict.parts(), ["part57"]);
        assert!(!verdict.is_tie());
        for peer in &table.peers {
            // `hash` changes with every tick, so dumps of two ticks would differ in it.
            let diff = only(reports(&peer.events)).diff().unwrap();
            assert_eq!(diff.to_string(), "part57: 57 vs 58");
        }
    }
}

#[test]
fn the_host_can_be_the_odd_one_and_the_match_goes_on() {
    for policy in POLICIES {
        let mut table = playing(1, 3, rules(3, policy));
        let tick = corrupt(&mut table, 0);
        table.run(10.0);
        table.finish();
        let verdict = common_verdict(&table);
        assert_eq!(
            (verdict.tick().get(), numbers(verdict.players())),
            (tick, vec![0])
        );
        table.assert_same_ticks(1..3);
        for peer in &table.peers {
            assert_eq!(peer.ended(), Some(Reason::Finished));
            assert!(peer.tick() > tick + 500);
        }
    }
}

#[test]
fn a_tie_names_everyone_and_still_gives_both_states() {
    for (players, odd) in [(2, &[1][..]), (4, &[1, 3])] {
        let mut table = playing(2, players, MatchConfig::new(players));
        odd.iter()
            .for_each(|&peer| table.peers[peer].world.parts.push(7));
        table.run(5.0);
        let verdict = common_verdict(&table);
        assert!(verdict.is_tie());
        assert_eq!(verdict.players().len(), players);
        let report = only(reports(&table.peers[1].events));
        assert_eq!(report.sides()[1].players().len(), odd.len());
        assert_eq!(differing_paths(&table.peers[0].events), ["part0"]);
    }
}

#[test]
fn two_who_stray_one_after_the_other_get_a_verdict_each() {
    let mut table = playing(3, 5, MatchConfig::new(5));
    let first = corrupt(&mut table, 4);
    table.run(1.0);
    let second = corrupt(&mut table, 2);
    table.run(8.0);
    for peer in &table.peers {
        let found = verdicts(&peer.events).into_iter();
        let found: Vec<_> = found
            .map(|it| (it.tick().get(), numbers(it.players())))
            .collect();
        assert_eq!(found, [(first, vec![4]), (second, vec![2])]);
        assert_eq!(reports(&peer.events).len(), 2);
    }
}

#[test]
fn a_relay_gives_the_verdict_and_has_a_report_of_its_own() {
    for policy in POLICIES {
        let mut table = Table::relay(4, named("relay"), rules(3, policy), Workload::Rts);
        table.seat(&[Link::wan(); 3]);
        table.run(3.3);
        let tick = corrupt(&mut table, 1);
        table.run(5.0);
        let verdict = common_verdict(&table);
        assert_eq!(
            (verdict.tick().get(), numbers(verdict.players())),
            (tick, vec![1])
        );
        assert_eq!(only(verdicts(&table.relay_events)), verdict);
        assert_eq!(differing_paths(&table.peers[1].events), ["hash"]);
        assert_eq!(differing_paths(&table.relay_events), ["hash"]);

        let replay = only(reports(&table.relay_events)).replay().unwrap();
        let viewer = replayed(replay.into_owned()).unwrap();
        assert!(viewer.tick() > tick && table.peers[0].stream.starts_with(&viewer.stream));
        assert_eq!(viewer.session.verdict(), None);
        assert!(viewer.session.stats().last_agreed >= Some(verdict.tick()));
    }
}

#[test]
fn a_desync_in_the_last_ticks_is_told_and_reported_before_the_end() {
    for (seed, policy) in (0..8).zip(POLICIES.into_iter().cycle()) {
        let mut table = playing(seed, 3, rules(3, policy));
        table.peers[0].session.end_at(Tick::new(275)).unwrap();
        table.run_until(10.0, |table| table.peers[2].tick() >= 270);
        corrupt(&mut table, 2);
        table.run_until(30.0, |table| {
            table.peers.iter().all(|it| it.ended().is_some())
        });
        let verdict = common_verdict(&table);
        assert_eq!(
            (verdict.tick().get(), numbers(verdict.players())),
            (275, vec![2])
        );
        for peer in &table.peers {
            assert_eq!(differing_paths(&peer.events), ["hash"]);
            assert!(matches!(
                peer.events.last(),
                Some(Event::Ended(Reason::Finished))
            ));
        }
    }
}

#[test]
fn a_last_checksum_that_never_comes_is_not_taken_for_agreement() {
    let mut table = playing(5, 3, MatchConfig::new(3));
    table.freeze(2, 1000.0);
    table.peers[0].session.end_at(Tick::new(0)).unwrap();
    table.run_until(30.0, |table| table.peers[1].ended().is_some());
    let is_told = |event: &Event| matches!(event, Event::Unchecked(late) if numbers(late) == [2]);
    assert!(table.peers[1].events.iter().any(is_told));
}

#[test]
fn an_odd_player_who_vanishes_is_named_all_the_same() {
    let mut table = playing(6, 3, MatchConfig::new(3));
    table
        .network
        .set_links(table.host, table.peers[2].node, Link::lan());
    let tick = corrupt(&mut table, 2);
    table.run_until(5.0, |table| table.peers[2].tick() >= tick);
    table.network.kill(table.peers[2].node);
    table.run(45.0);
    let report = only(reports(&table.peers[1].events));
    assert_eq!(numbers(report.verdict().players()), [2]);
    assert!(report.sides()[0].dump().is_some() && report.sides()[1].dump().is_none());
    assert!(report.to_string().contains("the states can't be compared"));
}

#[test]
fn a_spectator_that_differs_is_told_once_and_troubles_nobody() {
    let mut table = playing(7, 2, MatchConfig::new(2));
    let spectator = table.join(named("S").with_spectating(true), Link::wan());
    table.run(4.0);
    let tick = corrupt(&mut table, spectator);
    table.run(5.0);
    table.finish_in_sync(0..2);
    let verdict = only(verdicts(&table.peers[spectator].events));
    assert_eq!(verdict.tick().get(), tick);
    assert_eq!(verdict.last_agreed(), Some(Tick::new(tick - 60)));
    assert!(verdict.players().is_empty());
}

#[test]
fn a_spectator_hears_the_players_verdict_and_a_joiner_gets_the_sound_state() {
    let mut table = playing(8, 3, MatchConfig::new(3).with_max_players(4));
    table.join(named("S").with_spectating(true), Link::wan());
    table.run(3.0);
    corrupt(&mut table, 0);
    table.run(4.0);
    assert_eq!(numbers(common_verdict(&table).players()), [0]);
    table.join(named("late"), Link::wan());
    table.run(5.0);
    assert!(!table.peers[4].stream.is_empty());
    table.assert_same_ticks(1..5);
}
