//! What a new host has of the old one's match, and whom it lets in.

use tickwire::endpoint::{self, Lane};
use tickwire::sim::Link;
use tickwire::{
    Activity, Error, Event, MatchConfig, PeerId, Reason, Role, SessionConfig, StartRule, State,
};

use crate::migration::{finish, others};
use crate::table::{Seer, Table, Workload, both_policies, link, named, noise};

fn migrating(rules: MatchConfig) -> MatchConfig {
    rules.with_host_migration(true)
}

/// Runs until a newcomer is in or has been refused, and returns why it was refused.
fn try_join(table: &mut Table, config: SessionConfig) -> Option<Reason> {
    let index = table.join(config, Link::lan());
    settle(table, index)
}

fn settle(table: &mut Table, index: usize) -> Option<Reason> {
    table.run_until(10.0, |table| {
        let state = table.peers[index].session.state();
        matches!(state, State::Running | State::Lobby | State::Ended(_))
    });
    table.peers[index].ended()
}

#[test]
fn seats_tokens_bans_and_the_password_carry_over() {
    let guest = |name: &str| named(name).with_password("sesame");
    let rules = migrating(MatchConfig::new(6).with_max_players(7));
    let mut table = Table::host(1, guest("P0"), rules, Workload::Pad);
    (1..6).for_each(|n| _ = table.join(guest(&format!("P{n}")), link(5 + 60 * (n / 4))));
    table.run(3.0);
    let banned = table.peers[4].session.local_member().unwrap().clone();
    let (banned_token, held_seat) = (table.peers[4].session.seat_token(), table.peers[5].player());
    table.peers[0].session.ban(&banned, "cheat").unwrap();
    let held_token = table.crash(5);
    table.run(12.0);
    let host_token = table.crash(0);
    let host = table.await_new_host(&[1, 2, 3], 5.0);
    assert_eq!(table.peers[host].session.bans()[0].name(), "P4");
    assert_eq!(
        table
            .network
            .advert(table.host)
            .map(|it| (it.players, it.has_password)),
        Some((5, true))
    );

    assert_eq!(
        try_join(&mut table, named("guess")),
        Some(Reason::WrongPassword)
    );
    let ban = Some(Reason::Banned("cheat".into()));
    assert_eq!(
        try_join(
            &mut table,
            guest("P4").with_seat_token(banned_token.unwrap())
        ),
        ban
    );
    let same_address = table.network.connect(table.host, Link::lan());
    let address = "10.0.0.5:9".parse().unwrap();
    let node = same_address.node();
    (table.network).set_identity(node, tickwire::transport::Identity::Address(address));
    let index = table.add(
        tickwire::Session::join(same_address, guest("again")).unwrap(),
        node,
    );
    assert_eq!(settle(&mut table, index), ban);

    for (token, seat) in [
        (held_token, held_seat),
        (host_token, table.peers[0].player()),
    ] {
        assert_eq!(
            try_join(&mut table, guest("back").with_seat_token(token)),
            None
        );
        assert_eq!(table.peers.last().unwrap().player(), seat);
    }
    assert_eq!(try_join(&mut table, guest("new")), None);
    let ids = Vec::from_iter(
        table.peers[..6]
            .iter()
            .filter_map(|it| it.session.local_member()),
    );
    assert!(
        ids.iter()
            .all(|it| it.id() < table.peers.last().unwrap().id())
    );
    // A survivor's token is still the one that it stored.
    let survivor = others(4, &[0, host])[0];
    let (seat, token) = (table.peers[survivor].player(), table.crash(survivor));
    assert_eq!(
        try_join(&mut table, guest("restarted").with_seat_token(token)),
        None
    );
    assert_eq!(table.peers.last().unwrap().player(), seat);
}

#[test]
fn a_successor_demands_no_password_that_the_host_did_not() {
    let mut table = Table::host(
        2,
        named("P0"),
        migrating(MatchConfig::new(3).with_max_players(4)),
        Workload::Pad,
    );
    (0..2).for_each(|_| _ = table.join(named("guest").with_password("stale"), Link::wan()));
    table.run(4.0);
    table.crash(0);
    table.await_new_host(&[1, 2], 5.0);
    assert_eq!(try_join(&mut table, named("new")), None);
}

#[test]
fn the_new_host_approves_newcomers_and_not_those_who_were_in() {
    let requests = |table: &Table, index: usize| {
        let events = table.peers[index].events.iter();
        Vec::from_iter(events.filter_map(|event| match event {
            Event::Endpoint(endpoint::Event::JoinRequest(request)) => Some(request.clone()),
            _ => None,
        }))
    };
    let rules = migrating(MatchConfig::new(3).with_max_players(4));
    let mut table = Table::host(3, named("P0").with_approval(true), rules, Workload::Pad);
    (0..2).for_each(|_| _ = table.join(named("guest").with_token("invite"), Link::lan()));
    table.run(1.0);
    for (request, account) in requests(&table, 0).iter().zip(["ana", "bo"]) {
        table.peers[0].session.approve_as(request, account).unwrap();
    }
    table.run(3.0);
    table.network.isolate(table.peers[0].node);
    let host = table.await_new_host(&[1, 2], 5.0);
    table.network.restore(table.peers[0].node);
    table.run_until(15.0, |table| table.peers[0].session.role() == Role::Player);
    table.wait_for(0, State::Running, 5.0);
    assert!(
        table.peers[host]
            .session
            .local_member()
            .unwrap()
            .account()
            .is_some()
    );
    assert_eq!(requests(&table, host), []);

    let newcomer = table.join(named("new").with_token("other"), Link::lan());
    table.run(2.0);
    assert_eq!(table.peers[newcomer].session.state(), State::Connecting);
    let request = requests(&table, host).remove(0);
    assert_eq!(request.token(), b"other");
    table.peers[host].session.approve(&request).unwrap();
    assert_eq!(settle(&mut table, newcomer), None);
}

#[test]
fn a_lobby_carries_over_with_its_data_and_starts_under_the_new_host() {
    for (rules, crashes) in both_policies(4).into_iter().zip([true, false]) {
        let rules = migrating(rules)
            .with_start_rule(StartRule::Manual)
            .with_late_join(false);
        let mut table = Table::host(4, named("P0"), rules, Workload::Rts);
        (1..4).for_each(|n| _ = table.join(named(&format!("P{n}")), Link::wan()));
        table.peers[0].session.set_game_settings("dunes").unwrap();
        table.run(2.0);
        for (peer, colour) in table.peers.iter_mut().zip(0u8..) {
            peer.session.set_member_data([colour]).unwrap();
            peer.session.set_ready(colour != 2);
        }
        table.peers[1].command(8).unwrap();
        table.run(2.0);
        let lobby = |table: &Table, index: usize| {
            let members = table.peers[index]
                .session
                .members()
                .iter()
                .filter(|it| it.name() != "P0");
            Vec::from_iter(
                members.map(|it| (it.id(), it.player(), it.data().to_vec(), it.is_ready())),
            )
        };
        let before = lobby(&table, 1);
        let present = match crashes {
            true => (table.crash(0), others(4, &[0])).1,
            false => (table.peers[0].session.hand_over().unwrap(), others(4, &[])).1,
        };
        let host = table.await_new_host(&present, 5.0);
        table.run(1.0);
        for &index in &present {
            let peer = &table.peers[index];
            assert_eq!(
                (lobby(&table, index), peer.session.members().len()),
                (before.clone(), present.len())
            );
            assert_eq!(peer.session.settings().unwrap().game_settings(), b"dunes");
            assert!(!peer.has_heard(|it| matches!(it, Event::BackInLobby)));
        }
        table.peers[host].session.start().unwrap();
        table.run(3.0);
        let late = try_join(&mut table, named("late"));
        assert!(
            matches!(late, Some(Reason::Refused(_) | Reason::Full)),
            "{late:?}"
        );
        finish(&mut table, &present);
    }
}

#[test]
fn the_start_still_waits_for_everyone_who_is_loading() {
    let rules = migrating(MatchConfig::new(3)).with_start_rule(StartRule::Manual);
    let mut table = Table::host(5, named("P0"), rules, Workload::Rts);
    (1..3).for_each(|n| _ = table.join(named(&format!("P{n}")), Link::wan()));
    table.run(3.0);
    table.peers[2].stuck_loading = true;
    table.peers[0].session.start().unwrap();
    table.run(1.0);
    table.crash(0);
    table.run(6.0);
    assert!(table.hosts().count() == 1 && table.peers[1].stream.is_empty());
    table.peers[2].session.finish_loading();
    table.run(2.0);
    let first_tick = table.peers[1].roster.iter().filter(|it| it.0 == 0);
    assert_eq!(first_tick.count(), 3);
    finish(&mut table, &[1, 2]);
}

#[test]
fn a_saved_match_has_a_successor_once_it_runs_and_keeps_its_absent_players_seat() {
    let mut table = Table::running(6, MatchConfig::new(4), &[Link::lan(); 3], Workload::Pad);
    table.run(1.0);
    let tokens = Vec::from_iter(
        table
            .peers
            .iter()
            .map(|it| it.session.seat_token().unwrap()),
    );
    let rules = migrating(MatchConfig::new(4).with_saved_match(table.peers[0].save()));
    let mut table = Table::host(
        7,
        named("P0").with_seat_token(tokens[0]),
        rules,
        Workload::Pad,
    );
    (1..3).for_each(|n| _ = table.join(named("P").with_seat_token(tokens[n]), Link::wan()));
    table.run(3.0);
    assert_eq!(table.peers[0].session.hand_over(), Err(Error::NoSuccessor));
    table.peers[0].session.start().unwrap();
    table.run(4.0);
    table.crash(0);
    let host = table.await_new_host(&[1, 2], 5.0);
    table.run(70.0);
    let seats = table.peers[host].session.members().iter();
    let seats = Vec::from_iter(seats.map(|it| (it.player().unwrap().index(), it.activity())));
    assert_eq!(
        seats,
        [
            (1, Activity::Live),
            (2, Activity::Live),
            (3, Activity::Dropped)
        ]
    );
    assert_eq!(
        try_join(&mut table, named("P3").with_seat_token(tokens[3])),
        None
    );
    finish(&mut table, &[1, 2, 3]);
}

#[test]
fn a_new_host_calls_a_rematch_and_that_outlives_it_too() {
    let mut table = Table::migrating(8, MatchConfig::new(4), 4);
    table.crash(0);
    let host = table.await_new_host(&[1, 2, 3], 5.0);
    (table.peers.iter_mut()).for_each(|peer| peer.workload = Workload::Idle);
    table.run(1.0);
    table.peers[host].session.return_to_lobby().unwrap();
    (1..4).for_each(|index| _ = table.wait_for(index, State::Lobby, 5.0));
    table.crash(host);
    let survivors = others(4, &[0, host]);
    table.await_new_host(&survivors, 5.0);
    for &index in &survivors {
        table.peers[index].forget_match();
        table.peers[index].workload = Workload::Rts;
        table.peers[index].session.set_ready(true);
    }
    table.run(3.0);
    assert!(table.peers[survivors[0]].tick() > 100);
    finish(&mut table, &survivors);
}

#[test]
fn a_spectator_and_a_predicting_player_follow_and_a_large_command_runs_whole() {
    let mut table = Table::migrating(9, MatchConfig::new(3).with_command_budget(200), 3);
    let spectator = table.join(named("eye").with_spectating(true), Link::wan());
    table.peers[2].seer = Some(Seer::new(Default::default()));
    table.run(3.0);
    table.peers[1].command(30_000).unwrap();
    table.run(1.0);
    table.crash(0);
    table.await_new_host(&[1, 2, spectator], 5.0);
    table.run(5.0);
    finish(&mut table, &[1, 2, spectator]);
    assert_eq!(table.peers[spectator].loads, 1);
}

#[test]
fn a_member_who_was_away_for_the_change_finds_the_new_host() {
    for seconds in [5.0, 14.0] {
        let mut table = Table::migrating(10, MatchConfig::new(5), 5);
        let away = others(5, &[0, table.successor_of(0)])[0];
        table.network.isolate(table.peers[away].node);
        table.run(seconds - 4.0);
        table.crash(0);
        table.await_new_host(&others(5, &[0, away]), 4.0);
        table.network.restore(table.peers[away].node);
        table.run(15.0);
        assert_eq!(table.peers[away].loads, 0);
        finish(&mut table, &others(5, &[0]));
    }
}

#[test]
fn messages_end_with_an_event_and_then_go_to_the_new_host() {
    let mut table = Table::migrating(11, MatchConfig::new(3), 3);
    let host = table.successor_of(0);
    let guest = 3 - host;
    let messages = table.peers[guest].session.messages();
    messages
        .send_transfer(PeerId::HOST, 1, noise(8 << 20))
        .unwrap();
    table.run(0.5);
    table.peers.iter_mut().for_each(|peer| peer.events.clear());
    table.peers[0].session.hand_over().unwrap();
    table.await_new_host(&[0, 1, 2], 2.0);
    let sent = table.peers[guest].session.stats().bytes_sent;
    let messages = table.peers[guest].session.messages();
    messages.send(PeerId::HOST, Lane::Reliable, b"hi").unwrap();
    table.run(1.0);
    let heard = |index: usize| {
        let events = table.peers[index].events.iter();
        String::from_iter(events.filter_map(|event| match event {
            Event::Endpoint(endpoint::Event::Connected { .. }) => Some('C'),
            Event::Endpoint(endpoint::Event::Message(_)) => Some('M'),
            Event::Endpoint(endpoint::Event::Disconnected { reason, .. }) => {
                Some(if *reason == Reason::HostChanged {
                    'D'
                } else {
                    '?'
                })
            }
            _ => None,
        }))
    };
    assert_eq!([0, host, guest].map(heard), ["DDC", "DCCM", "DC"]);
    assert!(sent > 50_000, "the figures go on");
}

#[test]
fn a_successor_lets_nobody_in_and_holds_no_seat_while_the_host_is_there() {
    let mut table = Table::migrating(12, MatchConfig::new(3).with_max_players(4), 3);
    let (host, successor) = (table.host, table.successor_of(0));
    let token = table.peers[3 - successor].session.seat_token().unwrap();
    // Even one that has lost the host itself.
    table.network.partition(host, table.peers[successor].node);
    table.run(4.0);
    table.host = table.peers[successor].node;
    for config in [named("new"), named("thief").with_seat_token(token)] {
        let refusal = try_join(&mut table, config);
        assert!(
            matches!(refusal, Some(Reason::FailedToConnect(_))),
            "{refusal:?}"
        );
    }
    assert_eq!(table.network.advert(table.host), None);
    table.network.heal(host, table.host);
    table.run(10.0);
    assert_eq!(Vec::from_iter(table.hosts()), [0]);
    finish(&mut table, &[0, 1, 2]);
}
