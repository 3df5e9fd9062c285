//! Matches through a relay, which has no game.

use tickwire::sim::Link;
use tickwire::{Event, GameId, MatchConfig, Reason, SessionConfig, State};

use crate::table::{Table, Workload, both_policies, link, named};

fn relay(seed: u64, rules: MatchConfig) -> Table {
    Table::relay(
        seed,
        SessionConfig::new(GameId::new("table", "")),
        rules,
        Workload::Rts,
    )
}

#[test]
fn a_late_joiner_gets_its_snapshot_from_a_player() {
    for rules in both_policies(2) {
        let mut table = relay(1, rules.with_max_players(3));
        table.seat(&[Link::wan(); 2]);
        table
            .peers
            .iter_mut()
            .for_each(|peer| peer.ballast = vec![5; 3 << 20]);
        table.run(3.0);
        table.seat(&[Link::wan()]);
        table.run(3.0);
        assert_eq!(table.relay.as_ref().unwrap().members().count(), 3);
        table.finish_in_sync(0..3);
        assert_eq!(
            (table.peers[2].loads, table.peers[2].ballast.len()),
            (1, 3 << 20)
        );
    }
}

#[test]
fn the_snapshot_never_comes_from_a_player_who_has_just_diverged() {
    for odd in 0..3 {
        let mut table = relay(
            2,
            MatchConfig::new(3)
                .with_max_players(4)
                .with_checksum_interval(6000),
        );
        // The odd one has the best link, which makes it the first choice.
        table.seat(&[0, 1, 2].map(|player| link(if player == odd { 1 } else { 60 })));
        table.run(2.0);
        table.peers[odd].world.parts.push(1);
        table.seat(&[link(10)]);
        assert_eq!(table.peers[3].world.parts, [0u32; 0]);
        table.run(1.0);
        assert_eq!(
            table.peers[3].session.verdict().unwrap().players(),
            [table.peers[odd].player()]
        );
    }
}

#[test]
fn a_match_survives_everyone_losing_the_relay_at_once() {
    for rules in both_policies(2) {
        let mut table = relay(3, rules);
        table.seat(&[link(10), link(20)]);
        table.run(3.0);
        table.network.isolate(table.host);
        table.run(40.0);
        table.network.restore(table.host);
        table.run(20.0);
        assert!(
            table
                .peers
                .iter()
                .all(|peer| peer.session.state() == State::Running)
        );
        table.finish_in_sync(0..2);
    }
}

#[test]
fn a_joiner_is_told_when_no_player_gives_a_snapshot() {
    let mut table = relay(4, MatchConfig::new(1).with_max_players(2));
    table.seat(&[link(10)]);
    table.peers[0].can_save = false;
    table.join(named("Late"), link(10));
    table.run(25.0);
    assert_eq!(table.peers[1].ended(), Some(Reason::NoSnapshot));
}

#[test]
fn each_matchs_first_joiner_decides_the_version() {
    let mut table = relay(5, MatchConfig::new(2));
    let newer = || SessionConfig::new(GameId::new("table", "2"));
    table.seat(&[link(10); 2]);
    table.join(newer(), link(10));
    table.run(1.0);
    assert_eq!(
        table.peers[2].ended(),
        Some(Reason::WrongVersion("1".into()))
    );

    table.peers[..2]
        .iter_mut()
        .for_each(|peer| peer.session.leave(""));
    table.run(1.0);
    assert!(matches!(
        table.relay_events[..],
        [.., Event::MemberLeft(..), Event::Ended(Reason::Finished)]
    ));
    let next = [(); 2].map(|()| table.join(newer(), link(10)));
    table.run(2.0);
    assert_eq!(table.peers[next[0]].stream[0].0, 0);
    table.finish_in_sync(next);
}

#[test]
fn a_relay_that_closes_tells_its_players_why() {
    for players in [2, 3] {
        let mut table = relay(6, MatchConfig::new(players));
        table.join(named("Ana"), Link::wan());
        table.join(named("Bo"), Link::wan());
        table.run(2.0);
        table.relay.as_mut().unwrap().close("maintenance");
        table.run_until(5.0, |table| table.relay.as_ref().unwrap().is_closed());
        table.run(0.5);
        assert!(
            table
                .peers
                .iter()
                .all(|peer| peer.ended() == Some(Reason::Closed("maintenance".into())))
        );
        assert_eq!(table.peers[0].stream, table.peers[1].stream);
    }
}

#[test]
fn the_open_seat_of_a_relays_last_player_is_held() {
    let mut table = Table::relay(1, named("relay"), MatchConfig::new(1), Workload::Pad);
    table.seat(&[Link::lan()]);
    table.network.isolate(table.peers[0].node);
    table.run(12.0);
    let seat = table.peers[0].player();
    table.relay.as_mut().unwrap().open_seat(seat).unwrap();
    table.cut_off(0, 8.0);
    table.wait_for(0, tickwire::State::Running, 15.0);
}
