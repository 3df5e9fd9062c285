//! Sessions that begin and end: states, rematches, replays and saved games.

use std::fs::File;

use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::query::Allow;
use bevy::prelude::*;
use bevy_tickwire::RulesWorld;
use bevy_tickwire::prelude::*;
use tickwire::sim::Link;
use tickwire::{Event, SavedMatch, StartRule, Tick};

use crate::matches::skirmish;
use crate::skirmish::{Damage, Hero, Scar, Skirmish, Tally, bot, check_drawn, describe};
use crate::table::{Heard, Table, game, listen};

fn units(world: &mut World) -> usize {
    let mut all = world.query_filtered::<&UnitId, Allow<Disabled>>();
    all.iter(world).count()
}

#[test]
fn states_and_events_arrive_in_bevys_forms() {
    use MatchState::*;
    let config = MatchConfig::new(2).with_start_rule(StartRule::WhenReady);
    let mut table = skirmish(1, config, 1);
    listen::<StateTransitionEvent<MatchState>>(&mut table.apps[1]);
    table.until_all(Lobby);
    table.session(0).chat("hello").unwrap();
    (0..2).for_each(|peer| table.session(peer).set_ready(true));
    table.until_all(Running);
    table.finish(0);
    table.world(1).remove_resource::<ActiveSession<Skirmish>>();
    table.frame();

    let changes = table.heard::<StateTransitionEvent<MatchState>>(1).iter();
    let entered: Vec<_> = changes.filter_map(|it| it.entered).collect();
    let all = [
        NoSession, Connecting, Lobby, Loading, Running, Ended, NoSession,
    ];
    assert_eq!(entered, all);
    let is_hello = |it: &Event| matches!(it, Event::Chat { text, .. } if text == "hello");
    assert_eq!(table.events(1).filter(|it| is_hello(it)).count(), 1);
}

#[test]
fn a_match_waits_for_a_shared_resource() {
    let mut table = skirmish(1, MatchConfig::new(2).with_max_players(3), 1);
    table.world(1).remove_resource::<Damage>();
    table.run(120);
    assert_eq!([table.state(0), table.state(1)], [MatchState::Loading; 2]);
    table.world(1).insert_resource(Damage(3));
    table.until_all(MatchState::Running);

    let late = table.join(Link::wan());
    table.world(late).remove_resource::<Damage>();
    table.run(120);
    assert_eq!(table.state(late), MatchState::Loading);
    assert_eq!(units(table.world(late)), 0);
    table.world(late).insert_resource(Damage(3));
    table.until_all(MatchState::Running);
    table.run(60);
    table.finish(0);
}

#[test]
fn a_rematch_and_the_lobby_leave_nothing_of_the_last_match() {
    let config = MatchConfig::new(2).with_start_rule(StartRule::Manual);
    let mut table = skirmish(2, config, 1);
    table.until_all(MatchState::Lobby);
    table.session(0).start().unwrap();
    table.until("scars", |it| it.drawn::<Scar>(1).len() > 1);
    let old = table.drawn::<Hero>(1);
    table.session(0).rematch().unwrap();
    table.until("new heroes", |it| {
        let heroes = it.drawn::<Hero>(1);
        heroes.len() == 2 && heroes.iter().all(|it| !old.contains(it))
    });
    assert_eq!(table.drawn::<Scar>(1), []);
    assert!(old.iter().all(|&it| table.world(1).get_entity(it).is_err()));

    table.run(60);
    table.session(0).return_to_lobby().unwrap();
    table.until_all(MatchState::Lobby);
    for peer in 0..2 {
        assert_eq!(units(table.world(peer)), 0);
        assert!(!table.world(peer).contains_resource::<Tally>());
    }
    table.session(0).start().unwrap();
    table.until_all(MatchState::Running);
    table.run(100);
    table.finish(0);
}

#[test]
fn one_session_follows_another_and_leaks_no_entity() {
    let mut table = skirmish(3, MatchConfig::new(2), 1);
    let mut counts = Vec::new();
    for round in 0..3 {
        table.until("scars", |it| it.drawn::<Scar>(1).len() > 1);
        let session = Session::offline(game(), MatchConfig::new(1)).unwrap();
        if round > 0 {
            table.world(1).remove_resource::<ActiveSession<Skirmish>>();
            table.frame();
            assert_eq!(table.state(1), MatchState::NoSession);
            assert_eq!(units(table.world(1)), 0);
            counts.push(table.world(1).entities().count_spawned());
        }
        (table.world(1)).insert_resource(ActiveSession::<Skirmish>::new(session));
        table.run(3);
        assert_eq!(table.drawn::<Hero>(1).len(), 1);
        assert_eq!(table.drawn::<Scar>(1), []);
    }
    assert_eq!(counts[0], counts[1]);
    assert!(
        table
            .events(0)
            .any(|it| matches!(it, Event::MemberLeft(..)))
    );
}

#[test]
fn a_recording_plays_back_and_seeks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("match.twreplay");
    let mut table = skirmish(4, MatchConfig::new(2), 0);
    let me = SessionConfig::new(game()).with_replay_snapshot_interval(50);
    table.join_as(me, Link::wan());
    table
        .session(1)
        .record(File::create(&path).unwrap())
        .unwrap();
    table.run(200);
    table.finish(0);
    assert!(
        table
            .session(1)
            .wait_closed(std::time::Duration::from_secs(30))
    );

    let mut viewer = Table::<Skirmish>::new(1, bot);
    viewer.check = check_drawn;
    viewer.add(Session::replay(File::open(&path).unwrap(), &game()).unwrap());
    viewer.until("heroes", |it| it.drawn::<Hero>(0).len() == 2);
    let heroes = viewer.drawn::<Hero>(0);
    for back_to in [Some(120), Some(10), None] {
        viewer.until_all(MatchState::Ended);
        assert_eq!(describe(viewer.world(0)), describe(table.world(0)));
        if let Some(tick) = back_to {
            viewer.session(0).seek(Tick::new(tick)).unwrap();
            viewer.frame();
            assert!(viewer.worlds(0).predicted_tick().get().abs_diff(tick) < 3);
            assert!(tick < 50 || viewer.drawn::<Hero>(0) == heroes);
        }
    }
    assert!(!viewer.events(0).any(|it| matches!(it, Event::Desync(_))));
}

#[test]
fn a_saved_match_goes_on() {
    let mut table = skirmish(5, MatchConfig::new(2), 1);
    table.until("scars", |it| it.drawn::<Scar>(0).len() > 2);
    let token = table.session(1).seat_token().unwrap();
    let world = table.apps[0].world();
    let session = world.resource::<ActiveSession<Skirmish>>();
    let bytes = session
        .save(table.worlds(0).confirmed())
        .unwrap()
        .to_bytes();

    let saved = SavedMatch::from_bytes(&bytes).unwrap();
    let mut sequel = skirmish(6, MatchConfig::new(2).with_saved_match(saved), 0);
    sequel.join_as(
        SessionConfig::new(game()).with_seat_token(token),
        Link::wan(),
    );
    sequel.until("the world", |it| !it.drawn::<Hero>(0).is_empty());
    assert_eq!(describe(sequel.world(0)), describe(table.world(0)));
    sequel.until_all(MatchState::Running);
    sequel.run(100);
    sequel.finish(0);
    assert_eq!(sequel.drawn::<Hero>(1).len(), 2);
}

#[test]
fn a_world_that_does_not_load_ends_the_session_with_an_error() {
    let mut table = Table::<Skirmish>::new(1, bot);
    table.offline(MatchConfig::new(1).with_saved_game(Tick::new(9), [1, 2, 3, 4]));
    table.until_all(MatchState::Ended);
    let errors = &table.world(0).resource::<Heard<SessionError>>().0;
    assert!(matches!(errors[..], [SessionError::Load(_)]), "{errors:?}");
    assert_eq!(units(table.world(0)), 0);
}

#[test]
fn an_effect_of_the_setup_fires_once_in_each_match() {
    #[derive(Message, Debug, Clone, PartialEq)]
    struct Gong;

    struct Bout;

    impl Rules for Bout {
        type Input = ();
        type Command = ();

        fn build(app: &mut App) {
            let strike = |mut gongs: MessageWriter<Gong>| _ = gongs.write(Gong);
            app.add_effect::<Gong>().add_systems(Setup, strike);
        }
    }

    let mut table = Table::<Bout>::new(1, |app| {
        app.add_plugins((listen::<Gong>, listen::<Confirmed<Gong>>));
    });
    table.host(MatchConfig::new(2));
    table.join(Link::wan());
    for matches in 1..=2 {
        table.run(120);
        for peer in 0..2 {
            assert_eq!(table.heard::<Gong>(peer).len(), matches);
            assert_eq!(table.heard::<Confirmed<Gong>>(peer).len(), matches);
        }
        table.session(0).rematch().unwrap();
    }
}

#[test]
fn a_saved_world_that_starts_again_from_tick_0_can_be_saved_again() {
    let mut table = skirmish(7, MatchConfig::new(1), 0);
    table.until("a hero", |it| it.drawn::<Hero>(0).len() == 1);
    table.run(10);

    // Its player joins anew, and gets a hero just like the first, on a tick of the same number.
    let config = MatchConfig::new(1).with_saved_game(Tick::new(0), table.saved(0));
    let mut sequel = skirmish(7, config, 0);
    sequel.until("two heroes", |it| it.drawn::<Hero>(0).len() == 2);
    sequel.run(10);
    let loaded: RulesWorld<Skirmish> = tickwire::decode(&sequel.saved(0)).unwrap();
    let confirmed = sequel.worlds(0).confirmed();
    assert_eq!(describe(loaded.world()), describe(confirmed.world()));
}
