//! Saved matches: everyone gets their own seat back, and the world hears only of true changes.

use tickwire::sim::{Link, Network};
use tickwire::transport::Identity;
use tickwire::{
    Account, Activity, Error, Event, GameId, MatchConfig, PlayerId, Reason, Relay, RosterChange,
    SaveError, SavedMatch, SeatToken, Session, SessionConfig, StartRule, State, Tick,
};

use crate::table::{Table, Workload, World, both_policies, game, link, named, replayed, saved};

/// An evening of three players: the save of one of them, and everyone's token.
fn evening(saver: usize) -> (SavedMatch, [SeatToken; 3]) {
    let rules = MatchConfig::new(3).with_game_settings(*b"desert");
    let mut table = Table::host(77, named("P0"), rules, Workload::Pad);
    table.peers[0].session.set_member_data(*b"red").unwrap();
    table.seat(&[Link::wan(); 2]);
    table.run(3.0);
    let file = table.peers[saver].save().to_bytes();
    let tokens = [0, 1, 2].map(|it| table.peers[it].session.seat_token().unwrap());
    (SavedMatch::from_bytes(&file).unwrap(), tokens)
}

fn bearer(token: SeatToken) -> SessionConfig {
    named("Back").with_seat_token(token)
}

fn come(table: &mut Table, config: SessionConfig) -> usize {
    let index = table.join(config, Link::wan());
    table.run(1.0);
    index
}

fn seats(table: &Table) -> Vec<u16> {
    table.peers.iter().map(|it| it.player().get()).collect()
}

#[test]
fn whoever_hosts_and_in_whatever_order_they_come_all_get_their_own_seats() {
    for rules in both_policies(1) {
        for order in [[0, 2, 1], [1, 0, 2], [2, 1, 0]] {
            let (save, tokens) = evening(0);
            let rules = rules.clone().with_saved_match(save.clone());
            let mut table = Table::host(1, bearer(tokens[order[0]]), rules, Workload::Pad);
            let file = tempfile::NamedTempFile::new().unwrap();
            table.peers[0]
                .session
                .record(file.reopen().unwrap())
                .unwrap();
            come(&mut table, bearer(tokens[order[1]]));
            assert_eq!(table.peers[0].session.state(), State::Lobby);
            come(&mut table, bearer(tokens[order[2]]));
            table.run(2.0);
            assert_eq!(seats(&table), order.map(|it| it as u16));
            for (peer, saved) in table.peers[1].session.members().iter().zip(save.members()) {
                assert_eq!((peer.id(), peer.data()), (saved.id(), saved.data()));
            }
            let settings = table.peers[2].session.settings().unwrap();
            assert_eq!(
                (settings.seed(), settings.game_settings()),
                (77, &b"desert"[..])
            );
            table.finish_in_sync(0..3);
            assert_eq!(table.peers[1].stream[0].0, save.tick().get());
            assert_eq!(table.roster_of(1), [""; 0]);
            table.run(5.0);
            assert!(table.peers[0].session.wait_closed(crate::table::secs(20.0)));
            let replay = replayed(std::fs::read(file.path()).unwrap()).unwrap();
            assert_eq!(replay.world, table.peers[0].world);
        }
    }
}

#[test]
fn a_host_without_a_token_gets_the_seat_of_whoever_saved_and_tokens_outlast_saves() {
    let (mut save, tokens) = evening(2);
    for _ in 0..2 {
        let rules = MatchConfig::new(1).with_saved_match(save);
        let mut table = Table::host(1, named("P2"), rules, Workload::Pad);
        come(&mut table, bearer(tokens[1]));
        come(&mut table, bearer(tokens[0]));
        table.run(1.0);
        assert_eq!(seats(&table), [2, 1, 0]);
        table.finish_in_sync(0..3);
        save = table.peers[0].save();
    }
    let rules = MatchConfig::new(1).with_saved_match(save);
    let mut table = Table::relay(1, named("relay"), rules, Workload::Pad);
    for seat in [2, 0, 1] {
        come(&mut table, bearer(tokens[seat]));
    }
    table.run(1.0);
    assert_eq!(seats(&table), [2, 0, 1]);
    table.finish_in_sync(0..3);
}

fn one_stays_away(rules: MatchConfig) -> (Table, [SeatToken; 3]) {
    let (save, tokens) = evening(0);
    let mut table = Table::host(1, named("P0"), rules.with_saved_match(save), Workload::Pad);
    come(&mut table, bearer(tokens[2]));
    assert_eq!(
        table.peers[1].session.members()[1].activity(),
        Activity::Dropped
    );
    (table, tokens)
}

#[test]
fn one_who_stays_away_is_dropped_and_keeps_the_seat_through_the_next_save() {
    for rules in both_policies(1) {
        let (mut table, tokens) = one_stays_away(rules.with_late_join(false));
        let stranger = come(&mut table, named("Stranger"));
        assert_eq!(table.peers[stranger].ended(), Some(Reason::Full));
        table.peers[0].session.start().unwrap();
        table.run(100.0);
        assert!(matches!(
            table.peers[1].roster[..],
            [(
                _,
                RosterChange::Dropped {
                    reason: Reason::Absent,
                    ..
                }
            )]
        ));
        let save = table.peers[0].save();
        let late = come(&mut table, bearer(tokens[1]));
        table.run(1.0);
        table.finish_in_sync([0, 1, late]);
        assert_eq!(table.roster_of(0), ["Dropped 1", "Returned 1"]);

        // The next lobby waits only for those who were there.
        let rules = MatchConfig::new(1).with_saved_match(save);
        let mut table = Table::host(1, named("P0"), rules, Workload::Pad);
        come(&mut table, bearer(tokens[2]));
        table.wait_for(1, State::Running, 2.0);
        come(&mut table, bearer(tokens[1]));
        table.run(1.0);
        assert_eq!(table.roster_of(0), ["Returned 1"]);
    }
}

#[test]
fn leaving_a_saved_lobby_keeps_the_seat_and_a_kick_frees_it() {
    let (mut table, tokens) =
        one_stays_away(MatchConfig::new(1).with_start_rule(StartRule::Manual));
    table.peers[1].session.leave("");
    table.run(1.0);
    let again = come(&mut table, bearer(tokens[2]));
    assert_eq!(table.peers[again].player(), PlayerId::new(2));
    let absent = table.peers[0].session.members()[1].clone();
    table.peers[0].session.kick(&absent, "").unwrap();
    let newcomer = come(&mut table, named("New"));
    table.peers[0].session.start().unwrap();
    table.run(2.0);
    table.finish_in_sync([0, again, newcomer]);
    assert_eq!(table.roster_of(0), ["Left 1", "Joined 1"]);
}

#[test]
fn the_host_opens_a_seat_to_the_next_newcomer() {
    for in_lobby in [true, false] {
        let (mut table, tokens) = one_stays_away(MatchConfig::new(1));
        let host = &mut table.peers[0].session;
        for taken in [0, 2, 3, 9].map(PlayerId::new) {
            assert_eq!(host.open_seat(taken), Err(Error::SeatUnavailable(taken)));
        }
        if !in_lobby {
            host.start().unwrap();
            table.run(2.0);
        }
        table.peers[0].session.open_seat(PlayerId::new(1)).unwrap();
        table.workload = Workload::Rts;
        let heir = come(&mut table, named("Heir"));
        table.run(2.0);
        let owner = come(&mut table, bearer(tokens[1]));
        assert_eq!(table.peers[owner].ended(), Some(Reason::SeatGiven));
        table.finish_in_sync([0, 1, heir]);
        match in_lobby {
            true => assert_eq!(table.roster_of(0), ["Reassigned 1"]),
            false => assert_eq!(
                table.roster_of(0),
                ["Dropped 1", "Reassigned 1", "Returned 1"]
            ),
        }
        assert_eq!(
            table.peers[0].save().members()[1].id(),
            table.peers[heir].id()
        );
    }
}

#[test]
fn the_host_moves_a_player_into_an_absent_ones_seat() {
    let (mut table, _) = one_stays_away(MatchConfig::new(1).with_max_players(4));
    let heir = come(&mut table, named("Heir"));
    let (first_token, id) = (
        table.peers[heir].session.seat_token(),
        table.peers[heir].id(),
    );
    let host = &mut table.peers[0].session;
    let (member, taken) = (host.members()[3].clone(), PlayerId::new(2));
    assert_eq!(
        host.give_seat(taken, &member),
        Err(Error::SeatUnavailable(taken))
    );
    host.give_seat(PlayerId::new(1), &member).unwrap();
    table.run(2.0);
    assert_eq!((seats(&table), table.peers[heir].id()), (vec![0, 2, 1], id));
    assert_ne!(table.peers[heir].session.seat_token(), first_token);
    assert_eq!(table.peers[1].session.members().len(), 3);
    table.finish_in_sync(0..3);
    assert_eq!(table.roster_of(1), ["Reassigned 1"]);
}

#[test]
fn a_saved_player_who_misses_a_move_follows_it_and_the_old_token_keeps_the_old_seat() {
    for migrates in [false, true] {
        let (save, tokens) = evening(0);
        let rules = MatchConfig::new(1).with_saved_match(save);
        let rules = rules.with_start_rule(StartRule::Manual);
        let rules = rules.with_host_migration(migrates);
        let mut table = Table::host(1, bearer(tokens[0]), rules, Workload::Pad);
        let moved = come(&mut table, bearer(tokens[1]));
        table.network.change_address(table.peers[moved].node);
        let host = &mut table.peers[0].session;
        let member = host.members()[1].clone();
        host.give_seat(PlayerId::new(2), &member).unwrap();
        table.run(5.0);
        let owner = come(&mut table, bearer(tokens[1]));
        table.network.change_address(table.peers[owner].node);
        table.run(5.0);
        assert_eq!(seats(&table), [0, 2, 1]);
        table.peers[0].session.start().unwrap();
        table.run(3.0);
        table.finish_in_sync(0..3);
    }
}

#[test]
fn a_save_that_a_relay_opens_again_knows_a_player_whom_a_later_lobby_lost() {
    let (save, tokens) = evening(0);
    let rules = MatchConfig::new(1).with_saved_match(save);
    let mut table = Table::relay(1, named("Relay"), rules, Workload::Pad);
    let first = tokens.map(|token| come(&mut table, bearer(token)));
    table.run(2.0);
    table.relay.as_mut().unwrap().return_to_lobby().unwrap();
    table.run(3.0);
    table.cut_off(1, 13.0);
    table.wait_for(1, State::Lobby, 10.0);
    assert_ne!(table.peers[1].session.seat_token(), Some(tokens[1]));
    table.relay.as_mut().unwrap().start().unwrap();
    table.run(3.0);
    for index in first {
        table.peers[index].session.leave("");
    }
    table.run(10.0);
    let second = tokens.map(|token| come(&mut table, bearer(token)));
    table.wait_for(second[1], State::Running, 5.0);
    assert_eq!(second.map(|it| table.peers[it].player().get()), [0, 1, 2]);
}

#[test]
fn steam_players_get_their_seats_by_account_the_host_too() {
    let steam = |id| Identity::Steam {
        id,
        persona: String::new(),
    };
    let evening = |rules: MatchConfig, accounts: [u64; 3]| {
        let mut table = Table::host_as(1, steam(accounts[0]), named("Host"), rules);
        for account in &accounts[1..] {
            let index = table.join(named("Guest"), link(10));
            table
                .network
                .set_identity(table.peers[index].node, steam(*account));
            table.run(1.0);
        }
        table.run(1.0);
        table.finish_in_sync(0..3);
        table
    };
    let first = evening(MatchConfig::new(3), [70, 71, 72]);
    for (_, change) in &first.peers[2].roster {
        let RosterChange::Joined {
            player, account, ..
        } = change
        else {
            panic!("{change:?}")
        };
        assert_eq!(*account, Some(Account::Steam(70 + u64::from(player.get()))));
    }
    let rules = MatchConfig::new(3).with_saved_match(first.peers[0].save());
    assert_eq!(seats(&evening(rules, [72, 71, 70])), [2, 1, 0]);
}

#[test]
fn a_saved_game_without_a_roster_seats_each_bearer_by_its_token() {
    let (_, tokens) = evening(0);
    let rules = MatchConfig::new(2).with_max_players(3);
    let rules = rules.with_saved_game(Tick::new(50), saved(&World::default(), &[]));
    let mut table = Table::host(1, bearer(tokens[1]), rules, Workload::Pad);
    come(&mut table, bearer(tokens[2]));
    table.wait_for(1, State::Running, 2.0);
    come(&mut table, bearer(tokens[0]));
    table.run(1.0);
    assert_eq!(seats(&table), [1, 2, 0]);
    table.finish_in_sync(0..3);
}

#[test]
fn a_save_needs_a_world_and_can_be_made_in_a_pause_after_the_end_or_offline() {
    let mut table = Table::host(1, named("P0"), MatchConfig::new(2), Workload::Rts);
    assert_eq!(table.peers[0].session.save(&0).err(), Some(Error::NoWorld));
    table.seat(&[Link::wan()]);
    table.peers[1].command(60_000).unwrap();
    table.run(0.5);
    table.peers[0].session.set_paused(true).unwrap();
    table.run(1.0);
    table.network.kill(table.host);
    table.run_until(200.0, |table| table.peers[1].ended().is_some());
    let save = table.peers[1].save();

    let rules = MatchConfig::new(1).with_saved_match(save.clone());
    let session = Session::offline(named("Alone"), rules).unwrap();
    table.workload = Workload::Pad;
    let alone = table.add(session, table.host);
    table.run(1.0);
    assert_eq!(table.peers[alone].player(), PlayerId::new(1));
    assert_eq!(table.roster_of(alone), ["Dropped 0"]);
    assert!(table.peers[alone].tick() > save.tick().get() + 50);
    assert!(!table.peers[alone].has_heard(|it| matches!(it, Event::Undecodable { .. })));
}

#[test]
fn a_foreign_or_damaged_save_is_refused_with_the_cause() {
    let (save, _) = evening(0);
    let file = save.to_bytes();
    for len in 0..file.len() {
        assert_eq!(
            SavedMatch::from_bytes(&file[..len]).err(),
            Some(SaveError::CutShort)
        );
        let mut changed = file.clone();
        changed[len] ^= 4;
        assert!(SavedMatch::from_bytes(&changed).is_err(), "byte {len}");
    }
    assert_eq!(
        SavedMatch::from_bytes(b"[world]").err(),
        Some(SaveError::NotASave)
    );

    let host = |game: GameId, save: &SavedMatch| {
        let rules = MatchConfig::new(1).with_saved_match(save.clone());
        Session::<World>::host(Network::new(0).listen(), game, rules).err()
    };
    let newer = GameId::new("table", "2");
    assert_eq!(
        host(GameId::new("chess", "1"), &save),
        Some(SaveError::OtherGame(game()).into())
    );
    assert_eq!(
        host(newer.clone(), &save),
        Some(SaveError::OtherVersion(game()).into())
    );
    assert_eq!(
        host(newer.clone(), &save.clone().upgraded(newer, *b"new")),
        None
    );
    let rules = MatchConfig::new(1).with_saved_match(save);
    assert!(Relay::host(Network::new(0).listen(), GameId::new("table", ""), rules).is_ok());
}
