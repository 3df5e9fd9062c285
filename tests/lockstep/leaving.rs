//! Leaving, being removed, pausing and ending: each on one tick for everyone.

use std::fs::File;

use tickwire::sim::Link;
use tickwire::{Error, Event, MatchConfig, PauseRule, PlayerId, Reason, RosterChange, State, Tick};

use crate::table::{Peer, Table, Workload, both_policies, link, named, replayed, secs};

/// Four players with unequal lag and a spectator, with player 1 recording.
fn uneven(seed: u64, rules: MatchConfig) -> (Table, tempfile::NamedTempFile) {
    let rules = rules.with_rejoin_grace(secs(5.0));
    let mut table = Table::host(seed, named("P0"), rules, Workload::Rts);
    let links = [link(5), Link::wan(), link(90).with_loss(0.1)];
    for (index, link) in links.into_iter().enumerate() {
        table.join(named(&format!("P{}", index + 1)), link);
        if index == 0 {
            table.join(
                named("Watcher").with_spectating(true),
                link.with_delay(secs(0.01)),
            );
        }
        table.run_until(10.0, |table| {
            table
                .peers
                .iter()
                .all(|peer| peer.session.settings().is_some())
        });
    }
    table
        .network
        .set_links(table.host, table.peers[2].node, link(200));
    let file = tempfile::NamedTempFile::new().unwrap();
    table.peers[1]
        .session
        .record(File::create(file.path()).unwrap())
        .unwrap();
    (table, file)
}

/// The index of player 2, who goes.
const LEAVER: usize = 3;

/// Finishes the match, and returns what all who stayed, and the replay, agree happened to the leaver.
fn leavers_fate(mut table: Table, file: &tempfile::NamedTempFile) -> Vec<(u64, Fate)> {
    let stayers = [0, 1, 2, 4];
    table.finish_in_sync(stayers);
    assert!(table.peers[1].session.wait_closed(secs(20.0)));
    let replay = replayed(std::fs::read(file.path()).unwrap()).unwrap();
    assert_eq!(replay.stream, table.peers[0].stream);
    let fate = |peer: &Peer| -> Vec<_> {
        peer.roster
            .iter()
            .filter(|(_, change)| change.player() == PlayerId::new(2))
            .cloned()
            .collect()
    };
    for index in stayers {
        assert_eq!(fate(&table.peers[index]), fate(&replay));
    }
    let after_joining = fate(&replay).into_iter().skip(1);
    Vec::from_iter(after_joining.map(|(tick, change)| match change {
        RosterChange::Dropped { reason, .. } => (tick, Fate::Dropped(reason)),
        RosterChange::Left { reason, .. } => (tick, Fate::Left(reason)),
        other => panic!("{other:?}"),
    }))
}

#[derive(Debug, PartialEq)]
enum Fate {
    Dropped(Reason),
    Left(Reason),
}

fn kick_leaver(table: &mut Table) {
    let member = table.peers[0].session.members()[2].clone();
    table.peers[0].session.kick(&member, "bye").unwrap();
}

#[test]
fn a_player_who_quits_leaves_on_one_tick_after_their_last_command() {
    for rules in both_policies(4) {
        let (mut table, file) = uneven(1, rules);
        table.run(5.0);
        table.peers[LEAVER].command(5000).unwrap();
        table.peers[LEAVER].session.leave("");
        assert_eq!(table.peers[LEAVER].command(8), Err(Error::NotConnected));
        table.run(5.0);
        assert_eq!(
            table.peers[0].world.commands[&PlayerId::new(2)],
            table.peers[LEAVER].given
        );
        assert!(table.peers[LEAVER].session.is_closed());
        assert!(
            matches!(&leavers_fate(table, &file)[..], [(_, change)] if *change == Fate::Left(Reason::Left))
        );
    }
}

#[test]
fn a_player_who_is_cut_off_drops_and_then_leaves_with_the_true_reason() {
    for rules in both_policies(4) {
        let (mut table, file) = uneven(2, rules);
        table.run(5.0);
        table.network.isolate(table.peers[LEAVER].node);
        table.run(20.0);
        assert_eq!(table.peers[LEAVER].ended(), Some(Reason::TimedOut));
        let dropped = Fate::Dropped(Reason::TimedOut);
        let changes: Vec<_> = leavers_fate(table, &file)
            .into_iter()
            .map(|(_, change)| change)
            .collect();
        assert_eq!(changes, [dropped, Fate::Left(Reason::TimedOut)]);
    }
}

#[test]
fn a_player_can_be_removed_at_the_first_tick_in_a_pause_or_fully_caught_up() {
    let kicked = Reason::Kicked("bye".into());
    for rules in both_policies(4) {
        let (mut table, file) = uneven(3, rules.clone());
        table.run_until(10.0, |table| table.peers[0].tick() > 0);
        kick_leaver(&mut table);
        table.run(3.0);
        assert_eq!(table.peers[LEAVER].ended(), Some(kicked.clone()));
        assert!(
            matches!(&leavers_fate(table, &file)[..], [(1..=4, change)] if *change == Fate::Left(kicked.clone()))
        );

        let (mut table, file) = uneven(4, rules);
        table.run(3.0);
        table.peers[0].session.set_paused(true).unwrap();
        table.run(3.0);
        let paused_at = table.peers[0].tick();
        assert!(table.peers.iter().all(|peer| peer.tick() == paused_at));
        kick_leaver(&mut table);
        table.run(1.0);
        assert_eq!(table.peers[1].session.members().len(), 4);
        table.peers[0].session.set_paused(false).unwrap();
        table.run(2.0);
        assert_eq!(
            leavers_fate(table, &file),
            [(paused_at, Fate::Left(kicked.clone()))]
        );
    }
}

#[test]
fn a_pause_falls_on_one_tick_and_the_host_decides_who_may() {
    for rules in both_policies(3) {
        let mut table = Table::running(5, rules.clone(), &[link(10); 2], Workload::Rts);
        assert_eq!(
            table.peers[1].session.set_paused(true),
            Err(Error::MayNotPause)
        );

        let links = [link(10), Link::wan()];
        let mut table = Table::running(
            5,
            rules.with_pause_rule(PauseRule::Players),
            &links,
            Workload::Rts,
        );
        table.run(2.0);
        table.peers[1].session.set_paused(true).unwrap();
        table.run(40.0);
        let paused_at = table.peers[0].session.tick();
        for peer in &mut table.peers {
            assert_eq!(
                (peer.session.state(), peer.session.tick()),
                (State::Paused, paused_at)
            );
            assert!(
                matches!(peer.events.last(), Some(Event::Paused { tick, by, .. }) if *tick == paused_at && by.get() == 1)
            );
            peer.command(8).unwrap();
        }
        table.peers[2].session.set_paused(false).unwrap();
        table.run(2.0);
        for peer in &table.peers {
            assert!(
                matches!(peer.events.last(), Some(Event::Resumed { tick, by, .. }) if *tick == paused_at && by.get() == 2)
            );
        }
        table.finish_in_sync(0..3);
    }
}

#[test]
fn everyone_gets_the_last_tick_and_its_check_under_heavy_loss() {
    for seed in 0..20 {
        for rules in both_policies(3) {
            let mut table =
                Table::running(seed, rules, &[link(40).with_loss(0.3); 2], Workload::Pad);
            table.peers[0].session.end_at(Tick::new(250)).unwrap();
            table.run_until(60.0, |table| {
                table.peers.iter().all(|peer| peer.session.is_closed())
            });
            for peer in &table.peers {
                assert_eq!((peer.tick(), peer.ended()), (250, Some(Reason::Finished)));
                let stats = peer.session.stats();
                assert_eq!(
                    (stats.checks_agreed, stats.last_agreed),
                    (5, Some(Tick::new(250)))
                );
            }
            table.assert_same_ticks(0..3);
        }
    }
}

#[test]
fn the_end_does_not_wait_for_ever_and_says_whose_checksum_is_missing() {
    let mut table = Table::running(6, MatchConfig::new(3), &[link(10); 2], Workload::Pad);
    table.run(2.0);
    table.freeze(2, 8.0);
    table.peers[0].session.end_at(Tick::new(200)).unwrap();
    table.run(7.0);
    assert_eq!(table.peers[1].ended(), Some(Reason::Finished));
    assert!(
        table.peers[1]
            .events
            .iter()
            .any(|event| matches!(event, Event::Unchecked(who) if *who == [PlayerId::new(2)]))
    );
    table.run(3.0);
    assert_eq!(
        (table.peers[2].tick(), table.peers[2].ended()),
        (200, Some(Reason::Finished))
    );
}

#[test]
fn a_host_that_leaves_gives_the_last_tick_and_its_text() {
    for rules in both_policies(2) {
        let mut table = Table::running(7, rules, &[link(25).with_loss(0.2)], Workload::Rts);
        table.run(3.0);
        table.peers[0].session.leave("dinner");
        table.run_until(10.0, |table| {
            table.peers.iter().all(|peer| peer.session.is_closed())
        });
        assert_eq!(
            table.peers[1].ended(),
            Some(Reason::Closed("dinner".into()))
        );
        assert_eq!(table.peers[1].stream, table.peers[0].stream);
    }
}

#[test]
fn a_host_that_is_dropped_or_vanishes_is_reported_as_such() {
    let rules = MatchConfig::new(2).with_rejoin_grace(secs(20.0));
    let mut table = Table::running(8, rules.clone(), &[link(10)], Workload::Pad);
    table.peers[0].session =
        tickwire::Session::offline(named("Other"), MatchConfig::new(1)).unwrap();
    table.run(1.0);
    assert_eq!(table.peers[1].ended(), Some(Reason::Closed(String::new())));

    let mut table = Table::running(8, rules, &[link(10)], Workload::Pad);
    table.network.kill(table.host);
    let waited = table.run_until(12.0, |table| {
        table.peers[1].session.state() == State::Reconnecting
    });
    assert!(waited > 9.0 && waited < 11.0, "{waited}");
    table.run(21.0);
    table.peers[1]
        .events
        .retain(|event| !matches!(event, Event::Endpoint(_)));
    assert!(matches!(
        table.peers[1].events[..],
        [
            ..,
            Event::Reconnecting(Reason::TimedOut),
            Event::Ended(Reason::TimedOut)
        ]
    ));
}
