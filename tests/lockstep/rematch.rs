//! Another match on the same connections.

use std::time::Duration;

use tickwire::sim::Link;
use tickwire::{Error, Event, MatchConfig, Reason, RosterChange, Session, State};

use crate::table::{Peer, Table, Workload, both_policies, link, named, noise, replayed};

/// Runs until these peers are past the match, checks that they ended it alike, and forgets it.
#[track_caller]
fn next_match(table: &mut Table, peers: impl IntoIterator<Item = usize> + Clone) {
    let mut last_ticks = Vec::new();
    let mut waiting = Vec::from_iter(peers.clone());
    while !waiting.is_empty() {
        let is_back = |peer: &Peer| peer.has_heard(|it| matches!(it, Event::BackInLobby));
        table.run_until(40.0, |table| {
            waiting.iter().any(|&it| is_back(&table.peers[it]))
        });
        for index in waiting
            .extract_if(.., |it| is_back(&table.peers[*it]))
            .collect::<Vec<_>>()
        {
            let peer = &mut table.peers[index];
            last_ticks.push(peer.stream.last().copied());
            peer.forget_match();
        }
    }
    assert!(
        last_ticks.iter().all(|it| *it == last_ticks[0]),
        "{last_ticks:?}"
    );
}

#[test]
fn a_rematch_keeps_connections_seats_ids_and_data() {
    for (seed, rules) in (0..8).zip(both_policies(3).into_iter().cycle()) {
        let lossy = link(40)
            .with_loss(0.2)
            .with_reordering(0.3, Duration::from_millis(200));
        let mut table = Table::running(seed, rules, &[Link::wan(), lossy], Workload::Rts);
        table.join(named("Watcher").with_spectating(true), Link::wan());
        table.peers[1].session.set_member_data(*b"red").unwrap();
        table.run(3.0);
        let roster = |table: &Table| {
            let members = table.peers[3].session.members().iter();
            Vec::from_iter(members.map(|it| (it.id(), it.peer(), it.player(), it.data().to_vec())))
        };
        let before = roster(&table);
        assert_eq!(table.peers[1].session.rematch(), Err(Error::NotTheHost));
        for _ in 0..3 {
            table.peers[0].session.rematch().unwrap();
            next_match(&mut table, 0..4);
            table.run(5.0);
            assert_eq!(table.roster_of(3), ["Joined 0", "Joined 1", "Joined 2"]);
            assert!(
                matches!(&table.peers[0].roster[1], (0, RosterChange::Joined { data, .. }) if data == b"red")
            );
        }
        assert_eq!(roster(&table), before);
        table.finish_in_sync(0..4);
    }
}

#[test]
fn back_in_the_lobby_the_host_picks_a_map_and_waits_until_all_are_ready() {
    let mut table = Table::running(1, MatchConfig::new(2), &[Link::wan()], Workload::Rts);
    let files = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    table.peers[1]
        .session
        .record(files[0].reopen().unwrap())
        .unwrap();
    table.peers[1].session.set_ready(true);
    table.peers[0].session.set_paused(true).unwrap();
    table.run(2.0);
    let first_world = table.peers[1].world.clone();
    table.peers[0].session.return_to_lobby().unwrap();
    next_match(&mut table, 0..2);
    table.peers[0].session.set_game_settings(*b"ice").unwrap();
    table.peers[0].session.set_ready(true);
    table.peers[1]
        .session
        .record(files[1].reopen().unwrap())
        .unwrap();
    table.run(3.0);
    assert_eq!(table.peers[1].session.state(), State::Lobby);
    table.peers[1].session.set_ready(true);
    table.run(3.0);
    assert_eq!(
        table.peers[1].session.settings().unwrap().game_settings(),
        b"ice"
    );
    table.finish_in_sync(0..2);
    assert!(table.peers[1].session.wait_closed(Duration::from_secs(20)));
    let worlds = files.map(|it| replayed(std::fs::read(it.path()).unwrap()).unwrap().world);
    assert_eq!(worlds, [first_world, table.peers[1].world.clone()]);
}

#[test]
fn a_rematch_takes_along_those_who_are_cut_off_frozen_or_downloading() {
    for rules in both_policies(3) {
        let rules = rules.with_max_players(4).with_lag_limit(None);
        let mut table = Table::running(1, rules, &[Link::wan(); 2], Workload::Pad);
        table.peers[0].ballast = noise(5 << 20);
        table.network.isolate(table.peers[1].node);
        table.run(12.0);
        let late = table.join(named("Late"), Link::narrow());
        table.run(2.0);
        assert!(table.peers[late].session.download_progress().is_some());
        table.peers[0].ballast.clear();
        table.freeze(2, 10.0);
        table.peers[0].session.rematch().unwrap();
        next_match(&mut table, [0, 2]);
        next_match(&mut table, [late]);
        table.run(10.0);
        table.network.restore(table.peers[1].node);
        next_match(&mut table, [1]);
        table.run(5.0);
        table.finish_in_sync(0..4);
        assert_eq!(table.roster_of(0)[4..], ["Dropped 1", "Returned 1"]);
    }
}

#[test]
fn a_relay_and_an_offline_session_play_again_with_a_new_seed() {
    let mut table = Table::relay(1, named("relay"), MatchConfig::new(2), Workload::Rts);
    table.seat(&[Link::wan(); 2]);
    table.relay.as_mut().unwrap().rematch().unwrap();
    next_match(&mut table, 0..2);
    table.run(2.0);
    assert!(matches!(
        table.relay_events[..],
        [.., Event::Ended(Reason::Finished), Event::Started]
    ));
    table.finish_in_sync(0..2);

    let session = Session::offline(named("Alone"), MatchConfig::new(1)).unwrap();
    let alone = table.add(session, table.host);
    table.run(1.0);
    let seed = |table: &Table| table.peers[alone].session.settings().unwrap().seed();
    let first_seed = seed(&table);
    table.peers[alone].session.rematch().unwrap();
    next_match(&mut table, [alone]);
    table.run(0.5);
    assert!((20..35).contains(&table.peers[alone].tick()) && seed(&table) != first_seed);
}

#[test]
fn a_lobby_that_players_came_back_to_starts_when_those_who_stayed_are_ready() {
    let mut table = Table::running(1, MatchConfig::new(3), &[link(10); 2], Workload::Pad);
    table.peers[0].session.return_to_lobby().unwrap();
    table.run(2.0);
    table.peers[2].session.leave("");
    table.peers[0].session.set_ready(true);
    table.run(2.0);
    assert_eq!(table.peers[0].session.state(), State::Lobby);
    table.peers[1].session.set_ready(true);
    table.wait_for(0, State::Running, 2.0);
}

#[test]
fn a_relays_lobby_that_all_have_left_starts_by_its_own_rule_again() {
    let mut table = Table::relay(1, named("relay"), MatchConfig::new(2), Workload::Idle);
    table.seat(&[link(10); 2]);
    table.relay.as_mut().unwrap().return_to_lobby().unwrap();
    table.run(3.0);
    table.peers.iter_mut().for_each(|it| it.session.leave(""));
    table.run(3.0);
    let [_, last] = ["Cy", "Di"].map(|name| table.join(named(name), link(10)));
    table.wait_for(last, State::Running, 2.0);
}

#[test]
fn a_load_that_was_put_off_ends_with_its_match() {
    let mut table = Table::host(1, named("Ana"), MatchConfig::new(2), Workload::Idle);
    table.join(named("Bo"), link(10));
    table.peers[1].stuck_loading = true;
    table.run(2.0);
    table.peers[1].stuck_loading = false;
    table.peers[0].session.rematch().unwrap();
    table.wait_for(1, State::Running, 3.0);
}

#[test]
fn everyone_hears_of_a_member_who_joins_as_the_match_ends() {
    for millis in (0..200).step_by(10) {
        let rules = MatchConfig::new(2).with_max_players(3);
        let mut table = Table::running(1, rules, &[link(20)], Workload::Pad);
        table.join(named("Cy"), link(10));
        table.run(f64::from(millis) / 1000.0);
        table.peers[0].session.return_to_lobby().unwrap();
        table.run(3.0);
        let is_news = |it: &Event| matches!(it, Event::MemberJoined(it) if it.name() == "Cy");
        assert!(
            table.peers[..2].iter().all(|it| it.has_heard(is_news)),
            "{millis} ms"
        );
    }
}
