//! The host changes the game's own settings in the lobby.

use tickwire::sim::Link;
use tickwire::{Error, Event, MatchConfig, StartRule, Tick};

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
fn a_change_on_every_frame_does_not_flood_the_others() {
    let mut table = Table::host(2, named("Ana"), manual(MatchConfig::new(2)), Workload::Idle);
    table.join(named("Bo"), link(10));
    table.run(1.0);
    for frame in 0..=239 {
        table.peers[0]
            .session
            .set_game_settings(vec![frame; 64 << 10])
            .unwrap();
        table.run(1.0 / 60.0);
    }
    table.run(2.0);
    assert_eq!(map(&table.peers[1]), [239; 64 << 10]);
    assert!((14..=17).contains(&changes(&table.peers[1])));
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
    table.finish_in_sync(0..2);
    table.join(named("Cy"), link(10));
    table.run(1.0);
    let maps = Vec::from_iter(table.peers.iter().map(map));
    assert_eq!(maps, [&b"delta"[..], b"delta", b"desert"]);
}
