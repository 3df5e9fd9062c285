//! The host changes the game's own settings in the lobby.

use tickwire::sim::Link;
use tickwire::{Error, Event, MatchConfig, Member, StartRule, State, Tick};

use crate::table::{
    Peer, Table, Workload, World, both_policies, link, named, replayed, saved, secs,
};

fn manual(rules: MatchConfig) -> MatchConfig {
    let rules = rules.with_start_rule(StartRule::Manual);
    rules.with_max_players(4).with_game_settings(*b"desert")
}

fn map(peer: &Peer) -> &[u8] {
    peer.session.settings().unwrap().game_settings()
}

fn changes(peer: &Peer) -> usize {
    let events = peer.events.iter();
    events
        .filter(|it| matches!(it, Event::GameSettingsChanged))
        .count()
}

fn flags(peer: &Peer) -> Vec<bool> {
    Vec::from_iter(peer.session.members().iter().map(Member::is_ready))
}

#[test]
fn everyone_plays_and_records_the_last_change_before_the_start() {
    let from_a_save =
        MatchConfig::new(2).with_saved_game(Tick::new(9), saved(&World::default(), &[]));
    for rules in both_policies(2).into_iter().chain([from_a_save]) {
        let mut table = Table::host(1, named("Ana"), manual(rules), Workload::Rts);
        let file = tempfile::NamedTempFile::new().unwrap();
        table.join(named("Bo"), Link::wan());
        table.join(named("Cy").with_spectating(true), link(80));
        table.peers[1]
            .session
            .record(file.reopen().unwrap())
            .unwrap();
        table.run(2.0);

        table.peers[0].session.set_game_settings(*b"delta").unwrap();
        assert_eq!(map(&table.peers[0]), b"delta");
        table.run(1.0);
        for peer in &table.peers {
            assert_eq!((map(peer), changes(peer)), (&b"delta"[..], 1));
        }

        // The second change comes too soon to be sent by itself.
        table.peers[0].session.set_game_settings(*b"dunes").unwrap();
        table.run(0.05);
        table.peers[0].session.set_game_settings(*b"fjord").unwrap();
        table.peers[0].session.start().unwrap();
        table.run(2.0);
        table.join(named("Di"), link(10));
        table.network.isolate(table.peers[1].node);
        table.run(12.0);
        table.network.restore(table.peers[1].node);
        table.run(15.0);
        table.finish_in_sync(0..4);
        assert!(table.peers[1].session.wait_closed(secs(20.0)));
        let replay = replayed(std::fs::read(file.path()).unwrap()).unwrap();
        for peer in table.peers.iter().chain([&replay]) {
            assert_eq!(map(peer), b"fjord");
        }
    }
}

#[test]
fn a_change_on_every_frame_does_not_queue_up_on_a_slow_link() {
    let mut table = Table::host(2, named("Ana"), manual(MatchConfig::new(2)), Workload::Idle);
    table.join(named("Bo"), link(10).with_rate_limit(60_000, secs(0.1)));
    table.run(1.0);
    for frame in 0..600_u32 {
        let bytes = vec![frame as u8; 64 << 10];
        table.peers[0]
            .session
            .set_game_settings(&bytes[..])
            .unwrap();
        assert_eq!(map(&table.peers[0]), bytes);
        table.run(1.0 / 60.0);
    }
    table.peers[0].session.start().unwrap();
    // Two values take 2.2 s on this link.
    table.run_until(4.0, |table| table.peers[1].tick() > 0);
    assert_eq!(map(&table.peers[1]), map(&table.peers[0]));
}

#[test]
fn nobody_is_ready_for_settings_that_they_have_not_seen() {
    // The guest's flag has arrived, is on its way, or is set while the change is.
    for ready_after in [-1.0_f64, -0.02, 0.02] {
        let rules = MatchConfig::new(2).with_start_rule(StartRule::WhenReady);
        let mut table = Table::host(5, named("Ana"), rules, Workload::Idle);
        table.join(named("Bo"), link(60));
        table.run(1.0);
        table.peers[1].session.set_ready(ready_after < 0.0);
        table.run((-ready_after).max(0.0));
        for map in [b"delta", b"dunes"] {
            table.peers[0].session.set_game_settings(*map).unwrap();
            assert_eq!(self::map(&table.peers[0]), map);
        }
        table.peers[0].session.set_ready(true);
        table.run(ready_after.max(0.0));
        table.peers[1].session.set_ready(true);
        table.run(2.0);
        for peer in &table.peers {
            assert_eq!(
                (peer.session.state(), flags(peer)),
                (State::Lobby, vec![true, false])
            );
        }
        table.peers[1].session.set_ready(true);
        table.run_until(2.0, |table| table.peers[1].tick() > 0);
    }
}

#[test]
fn members_shows_nobody_ready_from_the_moment_of_a_change() {
    let mut table = Table::host(6, named("Ana"), manual(MatchConfig::new(2)), Workload::Idle);
    table.join(named("Bo"), link(10));
    for peer in &mut table.peers {
        peer.session.set_ready(true);
        assert!(peer.session.is_ready());
    }
    table.run_until(2.0, |table| flags(&table.peers[0]) == [true, true]);
    table.peers[0].session.set_game_settings(*b"delta").unwrap();
    assert_eq!(flags(&table.peers[0]), [false, false]);
    table.run_until(1.0, |table| changes(&table.peers[1]) == 1);
    assert_eq!(flags(&table.peers[1]), [false, false]);
    assert!(table.peers.iter().all(|peer| !peer.session.is_ready()));
}

#[test]
fn a_peer_that_gets_a_change_late_still_sees_who_is_ready_for_it() {
    let mut table = Table::host(7, named("Ana"), manual(MatchConfig::new(2)), Workload::Idle);
    table.join(named("Bo"), link(200));
    table.run(3.0);
    for map in [b"delta", b"dunes"] {
        table.peers[0].session.set_game_settings(*map).unwrap();
    }
    table.peers[0].session.set_ready(true);
    table.run(2.0);
    assert_eq!(changes(&table.peers[1]), 2);
    assert_eq!(flags(&table.peers[1]), [true, false]);
}

#[test]
fn a_refused_or_equal_value_changes_nothing() {
    let mut table = Table::host(3, named("Ana"), manual(MatchConfig::new(2)), Workload::Idle);
    table.join(named("Bo"), link(10));
    table.run(1.0);
    let [host, guest] = &mut table.peers[..] else {
        unreachable!()
    };
    assert_eq!(guest.session.set_game_settings([]), Err(Error::NotTheHost));
    assert_eq!(host.session.set_game_settings(*b"desert"), Ok(()));
    assert!(matches!(
        host.session.set_game_settings(vec![0; 65_537]),
        Err(Error::TooLarge {
            len: 65_537,
            limit: 65_536,
            ..
        })
    ));
    host.session.start().unwrap();
    assert_eq!(host.session.set_game_settings([]), Err(Error::LobbyClosed));
    assert_eq!(host.session.start(), Err(Error::LobbyClosed));
    table.run(1.0);
    for peer in &table.peers {
        assert_eq!((map(peer), changes(peer)), (&b"desert"[..], 0));
    }
}

#[test]
fn a_relays_change_holds_for_one_match() {
    let rules = MatchConfig::new(2).with_game_settings(*b"desert");
    let mut table = Table::relay(4, named("relay"), rules, Workload::Rts);
    table.join(named("Ana"), link(10));
    table.run(1.0);
    table
        .relay
        .as_mut()
        .unwrap()
        .set_game_settings(*b"delta")
        .unwrap();
    table.seat(&[link(10)]);
    let relay = table.relay.as_mut().unwrap();
    assert_eq!(relay.settings().game_settings(), b"delta");
    assert_eq!(relay.start(), Err(Error::LobbyClosed));
    table.finish_in_sync(0..2);
    table.join(named("Cy"), link(10));
    table.run(1.0);
    let maps = Vec::from_iter(table.peers.iter().map(map));
    assert_eq!(maps, [&b"delta"[..], b"delta", b"desert"]);
}

#[test]
fn a_relay_refuses_to_start_an_empty_lobby_and_keeps_its_settings() {
    let mut table = Table::relay(
        8,
        named("relay"),
        manual(MatchConfig::new(2)),
        Workload::Idle,
    );
    let relay = table.relay.as_mut().unwrap();
    relay.set_game_settings(*b"delta").unwrap();
    assert_eq!(relay.start(), Err(Error::NoPlayers));
    table.run(1.0);
    table.join(named("Ana"), link(10));
    table.run(1.0);
    assert_eq!(map(&table.peers[0]), b"delta");
    assert_eq!(table.relay.as_mut().unwrap().start(), Ok(()));
    table.run_until(2.0, |table| table.peers[0].tick() > 0);
}
