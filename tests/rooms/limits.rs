//! What keeps one player, or one room, from taking the relay.

use std::time::Duration;

use tickwire::rooms::{NewRoom, RoomCode, RoomEvent, Rooms, RoomsConfig};
use tickwire::sim::Link;
use tickwire::{MatchConfig, Reason, Session, State, Tick};

use crate::table::{named, noise};
use crate::venue::{Venue, assert_refused};

#[test]
fn rules_outside_the_operators_limits_are_refused_by_name() {
    let config = RoomsConfig::new(4)
        .with_max_players(8)
        .with_max_snapshot_bytes(1000);
    let mut venue = Venue::plain(config);
    let world = |bytes| MatchConfig::new(2).with_saved_game(Tick::new(0), noise(bytes));
    for (rules, text) in [
        (MatchConfig::new(9), "at most 8 seats, not 9"),
        (
            MatchConfig::new(2).with_tick_rate(121),
            "at most 120 ticks a second",
        ),
        (world(1001), "at most 1000 bytes of world"),
        (world(5 << 20), "at most 1000 bytes of world"),
    ] {
        assert_refused(venue.open(named("Ana"), rules), text);
    }
    assert!(venue.rooms().stats().bytes_received < 100_000);
}

#[test]
fn rooms_are_limited_in_all_and_for_each_source() {
    let mut venue = Venue::plain(RoomsConfig::new(3).with_max_rooms_per_source(2));
    let open_beside = |venue: &mut Venue| {
        let line = venue.line_from(1);
        let node = line.node();
        let index = venue.add(
            Session::open_room(line, named("twin"), NewRoom::default()).unwrap(),
            node,
        );
        venue.answer(index)
    };
    open_beside(&mut venue).unwrap();
    let second = open_beside(&mut venue).unwrap();
    assert_refused(open_beside(&mut venue), "one address may have 2 rooms");
    venue.gather(NewRoom::default(), 1);
    assert_refused(
        venue.open(named("Di"), NewRoom::default()),
        "as many rooms as it can take",
    );
    let code = venue.peers[second].session.room().unwrap();
    assert!(venue.rooms().close_room(code, "rude name"));
    venue.wait_for(
        second,
        State::Ended(Reason::Closed("rude name".into())),
        2.0,
    );
    venue.run(5.0);
    open_beside(&mut venue).unwrap();
    assert_eq!(venue.rooms().stats().rooms_refused, 2);
}

#[test]
fn a_source_that_guesses_codes_is_slowed_and_learns_nothing_meanwhile() {
    let mut venue = Venue::plain(RoomsConfig::new(1));
    let (code, _) = venue.gather(MatchConfig::new(4), 1);
    let (guesser, wrong) = (1, "00000000".parse::<RoomCode>().unwrap());
    let answers = Vec::from_iter((0..14).map(|_| venue.enter_from(guesser, wrong).unwrap_err()));
    assert_eq!(answers[..10], vec![Reason::NoSuchRoom; 10]);
    assert!(answers[10..].contains(&Reason::TooManyAttempts));
    assert_eq!(
        venue.enter_from(guesser, code),
        Err(Reason::TooManyAttempts)
    );
    venue.enter(code, named("honest")).unwrap();
    venue.run(5.0);
    venue.enter_from(guesser, code).unwrap();
}

#[test]
fn a_room_that_outgrows_its_memory_is_closed_and_its_neighbour_notices_nothing() {
    for config in [
        RoomsConfig::new(4)
            .with_max_room_memory_bytes((3 << 20) + 1000)
            .with_max_snapshot_bytes((3 << 20) + 1000),
        RoomsConfig::new(4).with_max_memory_bytes(3 << 20),
    ] {
        let mut venue = Venue::plain(config);
        let (_, neighbours) = venue.play(MatchConfig::new(2), 2);
        let (code, greedy) = venue.play(MatchConfig::new(1).with_max_players(2), 1);
        venue.reset_meters();
        venue.peers[greedy[0]].ballast = noise(3 << 20);
        venue.enter(code, named("late")).unwrap();
        venue.run_until(10.0, |table| table.peers[greedy[0]].ended().is_some());
        assert_refused(
            Err(venue.peers[greedy[0]].ended().unwrap()),
            "more than the relay can give it",
        );
        venue.run(5.0);
        assert!(venue.peers[0].meter.smooth() > 0.99);
        venue.finish(&neighbours);
    }
}

#[test]
fn no_room_opens_without_memory_for_it() {
    let mut venue = Venue::plain(RoomsConfig::new(100).with_max_memory_bytes(1 << 20));
    let refusal = (0..9).find_map(|_| venue.open(named("Ana"), NewRoom::default()).err());
    assert_refused(Err(refusal.unwrap()), "no memory for another room");
    assert!(venue.rooms().stats().open_rooms >= 3);
}

#[test]
fn draining_lets_matches_finish_and_their_players_come_back() {
    let mut venue = Venue::plain(RoomsConfig::new(4));
    let (_, group) = venue.play(MatchConfig::new(2), 2);
    venue.rooms().drain();
    assert_refused(venue.open(named("Cy"), NewRoom::default()), "shutting down");
    let plain = venue.join(named("Di"), Link::wan());
    assert_refused(venue.answer(plain), "shutting down");
    venue.cut_off(1, 12.0);
    assert!(!venue.rooms().is_empty());
    venue.finish(&group);
    venue.run(1.0);
    assert!(venue.rooms().is_empty());
}

#[test]
fn a_room_that_falls_asleep_in_an_outage_wakes_during_a_drain() {
    let mut venue = Venue::storing(1, RoomsConfig::new(4));
    venue.play(MatchConfig::new(1), 1);
    venue.rooms().drain();
    venue.cut_off(0, 25.0);
    assert!(venue.has_told(|it| matches!(it, RoomEvent::Asleep(_))));
    venue.finish(&[0]);
}

#[test]
fn one_source_cannot_take_every_room_by_waking_them() {
    let mut venue = Venue::storing(1, RoomsConfig::new(10).with_max_rooms_per_source(1));
    let rules = MatchConfig::new(1).with_max_players(2);
    let codes = Vec::from_iter((0..5).map(|_| venue.play(rules.clone(), 1).0));
    (0..5).for_each(|index| _ = venue.leave(index));
    venue.run(12.0);
    codes[..4]
        .iter()
        .for_each(|&code| _ = venue.enter_from(1, code).unwrap());
    assert_refused(venue.enter_from(1, codes[4]), "too many rooms open");
    venue.enter_from(2, codes[4]).unwrap();
}

#[test]
fn limits_that_contradict_each_other_are_an_error() {
    let rules = MatchConfig::new(4);
    for (config, text) in [
        (
            RoomsConfig::new(1).with_max_snapshot_bytes(300 << 20),
            "must hold its world",
        ),
        (
            RoomsConfig::new(1)
                .with_rules(rules.clone())
                .with_max_tick_rate(30),
            "tick rate",
        ),
        (
            RoomsConfig::new(1)
                .with_rules(rules.clone())
                .with_max_players(3),
            "seats",
        ),
        (RoomsConfig::new(1).with_max_disk_bytes(0), "disk"),
    ] {
        let listener = tickwire::sim::Network::new(1).listen();
        let error = Rooms::host(listener, named("relay"), rules.clone(), config).unwrap_err();
        assert!(error.to_string().contains(text), "{error}");
    }
}

#[test]
fn an_empty_room_asks_for_no_poll_before_its_end_and_a_lobby_for_few() {
    let mut venue = Venue::plain(RoomsConfig::new(4));
    venue.run(0.1);
    assert_eq!(venue.rooms().poll_timeout(), None);
    venue.gather(NewRoom::default(), 1);
    venue.run(1.0);
    let mut rests = (0..100).map(|_| {
        venue.run(0.002);
        venue.rooms().poll_timeout().unwrap()
    });
    assert!(rests.any(|rest| rest > Duration::from_millis(50)));
    venue.leave(0);
    venue.run(1.0);
    assert!(venue.rooms().poll_timeout().unwrap() > Duration::from_secs(55));
    venue.run(60.0);
    assert!(venue.has_told(|it| matches!(it, RoomEvent::Closed(..))));
    assert_eq!(venue.rooms().poll_timeout(), None);
}
