//! Admission, the lobby and the loading phase.

use tickwire::endpoint::{self, Endpoint, EndpointConfig};
use tickwire::sim::Network;
use tickwire::{
    Activity, ConfigError, Error, Event, GameId, MatchConfig, PlayerId, Reason, Session,
    SessionConfig, StartRule, State, Tick,
};

use crate::table::{Table, Workload, World, both_policies, game, link, named, saved, secs};

fn refusal(table: &mut Table, config: SessionConfig) -> Reason {
    let index = table.join(config, link(10));
    table.run_until(5.0, |table| table.peers[index].ended().is_some());
    assert!(matches!(
        table.peers[index].events.last(),
        Some(Event::Ended(_))
    ));
    table.peers[index].ended().unwrap()
}

fn names(table: &Table, viewer: usize) -> Vec<&str> {
    table.peers[viewer]
        .session
        .members()
        .iter()
        .map(|member| member.name())
        .collect()
}

#[test]
fn a_joiner_who_does_not_fit_is_told_why() {
    let config = named("Host").with_password("sesame");
    let mut table = Table::host(
        1,
        config,
        MatchConfig::new(2).with_max_spectators(0),
        Workload::Pad,
    );
    let with = |game| SessionConfig::new(game).with_password("sesame");
    let cases = [
        (
            with(GameId::new("other", "1")),
            Reason::WrongGame("table".into()),
        ),
        (
            with(GameId::new("table", "2")),
            Reason::WrongVersion("1".into()),
        ),
        (with(game().with_content_hash(7)), Reason::WrongContent(0)),
        (named("Guess"), Reason::WrongPassword),
        (with(game()).with_spectating(true), Reason::Full),
    ];
    for (config, reason) in cases {
        assert_eq!(refusal(&mut table, config), reason);
    }
    let second = table.join(with(game()), link(10));
    table.run(1.0);
    assert_eq!(refusal(&mut table, with(game())), Reason::Full);
    table.finish_in_sync([0, second]);
}

#[test]
fn a_match_without_late_join_still_takes_spectators() {
    let rules = MatchConfig::new(2)
        .with_max_players(3)
        .with_late_join(false);
    let mut table = Table::running(2, rules, &[link(10)], Workload::Pad);
    assert_eq!(
        refusal(&mut table, named("Late")),
        Reason::Refused("the match has started".into())
    );
    assert!(!table.network.advert(table.host).unwrap().joinable);
    let watcher = table.join(named("Watcher").with_spectating(true), link(10));
    table.run(2.0);
    table.finish_in_sync([0, 1, watcher]);
}

#[test]
fn the_wrong_kind_of_transport_is_an_error() {
    let network = Network::new(1);
    let listener = network.listen();
    let dialler = network.connect(&listener, link(10));
    let host = Session::<World>::host(dialler, game(), MatchConfig::new(2));
    assert_eq!(host.err(), Some(ConfigError::HostMustListen.into()));
    let guest = Session::<World>::join(listener, game());
    assert_eq!(guest.err(), Some(ConfigError::ClientMustDial.into()));
}

#[test]
fn a_plain_endpoint_is_no_player() {
    let mut table = Table::host(3, named("Host"), MatchConfig::new(2), Workload::Idle);
    let transport = table.network.connect(table.host, link(10));
    let mut plain = Endpoint::join(transport, EndpointConfig::new(game())).unwrap();
    let event = (0..100).find_map(|_| {
        table.run(0.02);
        plain.poll(table.network.now());
        plain.next_event()
    });
    assert!(matches!(
        event,
        Some(endpoint::Event::Disconnected {
            reason: Reason::Incompatible(_),
            ..
        })
    ));
}

#[test]
fn the_lobby_shows_names_flags_and_settings_and_starts_when_all_are_ready() {
    let rules = MatchConfig::new(3)
        .with_start_rule(StartRule::WhenReady)
        .with_tick_rate(30)
        .with_game_settings(*b"desert");
    let mut table = Table::host(4, named("Ana"), rules, Workload::Pad);
    table.join(named("  Bo\u{1b} "), link(10));
    table.join(named("Cy"), link(40));
    table.peers[2].session.set_ready(true);
    assert_eq!(table.peers[2].session.state(), State::Connecting);
    table.run(1.0);
    for (viewer, peer) in table.peers.iter().enumerate() {
        let settings = peer.session.settings().unwrap();
        assert_eq!(
            (
                settings.tick_rate(),
                settings.seed(),
                settings.game_settings()
            ),
            (30, 4, &b"desert"[..])
        );
        assert_eq!(
            (peer.session.state(), names(&table, viewer)),
            (State::Lobby, vec!["Ana", "Bo", "Cy"])
        );
        let ready: Vec<_> = peer
            .session
            .members()
            .iter()
            .map(|member| member.is_ready())
            .collect();
        assert_eq!(ready, [false, false, true]);
        assert!(peer.session.members()[0].is_host() && !peer.session.members()[1].is_host());
    }
    table.peers[0].session.set_ready(true);
    table.run(1.0);
    assert_eq!(table.peers[1].session.state(), State::Lobby);
    table.peers[1].session.set_ready(true);
    table.run(3.0);
    assert!((75..=90).contains(&table.peers[2].tick()));
    table.finish_in_sync(0..3);
}

#[test]
fn someone_who_leaves_the_lobby_frees_the_seat() {
    let rules = MatchConfig::new(2).with_start_rule(StartRule::Manual);
    let mut table = Table::host(5, named("Ana"), rules, Workload::Pad);
    table.join(named("Bo"), link(10));
    table.run(1.0);
    assert_eq!(table.peers[1].session.start(), Err(Error::NotTheHost));
    table.peers[1].session.leave("");
    table.run(1.0);
    let is_leave =
        |event: &Event| matches!(event, Event::MemberLeft(bo, Reason::Left) if bo.name() == "Bo");
    assert!(table.peers[0].events.iter().any(is_leave));
    table.join(named("Cy"), link(10));
    table.run(1.0);
    assert_eq!(
        (names(&table, 2), table.peers[2].player()),
        (vec!["Ana", "Cy"], PlayerId::new(1))
    );
    table.peers[0].session.start().unwrap();
    table.run(1.0);
    assert_eq!(table.peers[0].roster.len(), 2);
    table.finish_in_sync([0, 2]);
}

fn with_one_stuck_loading(rules: MatchConfig) -> Table {
    let mut table = Table::host(6, named("Ana"), rules, Workload::Pad);
    table.join(named("Bo"), link(10));
    table.join(named("Stuck"), link(30));
    table.peers[2].stuck_loading = true;
    table.run(9.0);
    assert_eq!(
        (table.peers[1].session.state(), table.peers[1].tick()),
        (State::Loading, 0)
    );
    let activities: Vec<_> = table.peers[1]
        .session
        .members()
        .iter()
        .map(|it| it.activity())
        .collect();
    assert_eq!(
        activities,
        [Activity::Live, Activity::Live, Activity::Loading]
    );
    table
}

#[test]
fn a_player_who_never_finishes_loading_meets_the_deadline_or_a_kick() {
    for rules in both_policies(3) {
        let mut table =
            with_one_stuck_loading(rules.clone().with_loading_timeout(Some(secs(10.0))));
        table.run(3.0);
        assert_eq!(table.peers[2].ended(), Some(Reason::LoadingTimedOut));
        assert!(table.peers[1].tick() > 60);
        table.finish_in_sync(0..2);

        let mut table = with_one_stuck_loading(rules.with_loading_timeout(None));
        let stuck = table.peers[0].session.members()[2].clone();
        table.peers[0].session.kick(&stuck, "too slow").unwrap();
        assert_eq!(
            table.peers[0].session.kick(&stuck, ""),
            Err(Error::NoSuchMember)
        );
        table.run(2.0);
        assert_eq!(
            table.peers[2].ended(),
            Some(Reason::Kicked("too slow".into()))
        );
        table.finish_in_sync(0..2);
    }
}

#[test]
fn the_start_waits_for_a_player_who_loads_for_a_minute() {
    for rules in both_policies(3) {
        let mut table = with_one_stuck_loading(rules);
        table.freeze(2, 60.0);
        table.run(61.0);
        table.peers[2].session.finish_loading();
        table.run(2.0);
        assert_eq!(table.peers[2].stream[0].0, 0);
        table.finish_in_sync(0..3);
    }
}

#[test]
fn a_match_starts_from_a_saved_game() {
    for rules in both_policies(2) {
        let world = World {
            parts: vec![7, 8],
            ..World::default()
        };
        let rules = rules.with_saved_game(Tick::new(1000), saved(&world, &[3; 2_000_000]));
        let mut table = Table::running(7, rules, &[link(10)], Workload::Rts);
        table.run(2.0);
        table.finish_in_sync(0..2);
        for peer in &table.peers {
            assert_eq!(
                (peer.stream[0].0, peer.loads, &peer.world.parts[..]),
                (1000, 1, &[7, 8][..])
            );
        }
    }
}

#[test]
fn settings_out_of_range_are_errors_that_name_the_value_and_the_limit() {
    let error = |rules| {
        let listener = tickwire::sim::Network::new(0).listen();
        Session::<World>::host(listener, game(), rules)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        error(MatchConfig::new(2).with_input_delay(65)),
        "the input delay is 65, but must be from 0 to 64"
    );
    assert_eq!(
        error(MatchConfig::new(0)),
        "the number of players is 0, but must be from 1 to 1024"
    );
    assert_eq!(
        error(MatchConfig::new(2).with_tick_rate(0)),
        "the tick rate is 0, but must be from 1 to 1000"
    );
    assert_eq!(
        error(MatchConfig::new(4).with_max_players(3)),
        "the most players is 3, but must be from 4 to 1024"
    );
    assert_eq!(
        error(MatchConfig::new(1000).with_max_spectators(25)),
        "the most spectators is 25, but must be from 0 to 24"
    );
}

#[test]
fn the_longest_time_outs_are_no_overflow() {
    let forever = std::time::Duration::MAX;
    let rules = MatchConfig::new(2)
        .with_rejoin_grace(forever)
        .with_lag_limit(Some(forever))
        .with_loading_timeout(Some(forever));
    let mut table = Table::running(8, rules, &[link(10)], Workload::Pad);
    table.network.isolate(table.peers[1].node);
    table.run(15.0);
    table.network.restore(table.peers[1].node);
    table.run(5.0);
    table.finish_in_sync(0..2);
}
