//! Opening a room, joining it by code, and finding it in the list.

use tickwire::rooms::{NewRoom, RoomEvent, RoomFilter, RoomInfo, RoomSearch, RoomsConfig};
use tickwire::sim::Link;
use tickwire::{
    Error, Event, GameId, MatchConfig, Reason, Session, SessionConfig, State, endpoint,
};

use crate::table::{Table, Workload, World, both_policies, named};
use crate::venue::{Venue, any_version, assert_refused};

#[test]
fn groups_play_their_own_matches_beside_the_default_room() {
    let mut venue = Venue::plain(RoomsConfig::new(10));
    let groups = both_policies(3).map(|rules| venue.play(rules, 3));
    let plain = [0, 1].map(|_| venue.join(named("plain"), Link::wan()));
    venue.await_all(&plain, State::Running, 5.0);
    venue.peers[groups[0].1[0]]
        .session
        .chat("only ours")
        .unwrap();
    venue.reset_meters();
    venue.run(10.0);
    for (index, peer) in venue.peers.iter().enumerate() {
        let has_heard = peer.has_heard(|it| matches!(it, Event::Chat { .. }));
        assert_eq!(has_heard, groups[0].1.contains(&index));
        assert!(index >= 3 || peer.meter.smooth() > 0.99, "{:?}", peer.meter);
    }
    // The default room takes each packet as it comes, and a Paced room all of them with its next frame.
    let [in_room, outside] = [&groups[0].1[..], &plain].map(|group| {
        let delays = group.iter().map(|&it| venue.peers[it].meter.delay_ms());
        delays.sum::<f64>() / group.len() as f64
    });
    assert!(in_room < outside + 10.0, "{in_room} ms, not {outside}");
    assert_eq!(venue.peers[plain[0]].session.room(), None);
    assert_eq!(venue.rooms().default_room().members().count(), 2);
    for (code, group) in &groups {
        venue.finish(group);
        venue.run(1.0);
        assert!(
            venue
                .has_told(|it| matches!(it, RoomEvent::Closed(it, Reason::Finished) if it == code))
        );
        assert_eq!(venue.enter(*code, named("late")), Err(Reason::NoSuchRoom));
    }
    assert_ne!(venue.peers[0].world, venue.peers[3].world);
    assert_eq!(venue.rooms().stats().memory_bytes, 0);
}

#[test]
fn the_opener_hears_of_one_connection_only() {
    let mut venue = Venue::plain(RoomsConfig::new(1));
    venue.open(named("Ana"), NewRoom::default()).unwrap();
    let of_lines = |it: &&Event| matches!(it, Event::Endpoint(_) | Event::Reconnecting(_));
    let events = Vec::from_iter(venue.peers[0].events.iter().filter(of_lines));
    assert!(
        matches!(
            events[..],
            [Event::Endpoint(endpoint::Event::Connected { .. })]
        ),
        "{events:?}"
    );
    assert_eq!(venue.peers[0].session.settings().unwrap().players(), 2);
}

#[test]
fn each_room_has_its_own_version_password_and_seats() {
    let mut venue = Venue::plain(RoomsConfig::new(10));
    let version = |version| SessionConfig::new(GameId::new("table", version));
    let rooms = [("1", "sesame"), ("2", "")].map(|(number, password)| {
        let opener = venue.open(version(number).with_password(password), MatchConfig::new(2));
        venue.peers[opener.unwrap()].session.room().unwrap()
    });
    let refusals = [
        (rooms[0], version("1"), Reason::WrongPassword),
        (
            rooms[0],
            version("1").with_password("other"),
            Reason::WrongPassword,
        ),
        (rooms[1], version("1"), Reason::WrongVersion("2".into())),
    ];
    for (code, config, reason) in refusals {
        assert_eq!(venue.enter(code, config), Err(reason));
    }
    venue
        .enter(rooms[0], version("1").with_password(" sesame\n"))
        .unwrap();
    venue.enter(rooms[1], version("2")).unwrap();
    venue.run(1.0);
    assert_eq!(venue.enter(rooms[1], version("2")), Err(Reason::Full));
    let other_game = SessionConfig::new(GameId::new("chess", "1"));
    assert_eq!(
        venue.open(other_game, NewRoom::default()),
        Err(Reason::WrongGame("table".into()))
    );
}

#[test]
fn a_host_or_a_relay_without_rooms_says_so() {
    let mut table = Table::host(1, named("host"), MatchConfig::new(2), Workload::Idle);
    let guest = table.join(
        named("Ana").with_room("7KQ2M9XD".parse().unwrap()),
        Link::wan(),
    );
    table.run(1.0);
    assert_refused(
        Err(table.peers[guest].ended().unwrap()),
        "not a relay with rooms",
    );
    let mut venue = Venue::plain(RoomsConfig::new(0));
    assert_refused(venue.open(named("Ana"), NewRoom::default()), "has no rooms");
}

#[test]
fn rules_that_no_relay_takes_are_an_error_at_once() {
    let venue = Venue::plain(RoomsConfig::new(1));
    let error = |config, rules: MatchConfig| {
        let line = venue.network.connect(venue.host, Link::wan());
        Session::<World>::open_room(line, config, rules).unwrap_err()
    };
    assert!(matches!(
        error(named("A"), MatchConfig::new(0)),
        Error::Config(_)
    ));
    let migrating = MatchConfig::new(2).with_host_migration(true);
    assert_eq!(error(named("A"), migrating), Error::RelayCannotMigrate);
    let watcher = named("A").with_spectating(true);
    assert_eq!(
        error(watcher, MatchConfig::new(2)),
        Error::HostCannotSpectate
    );
}

fn search(
    venue: &mut Venue,
    config: SessionConfig,
    filter: RoomFilter,
) -> Result<Vec<RoomInfo>, Reason> {
    let line = venue.network.connect(venue.host, Link::wan());
    let mut search = RoomSearch::new(line, config, &filter).unwrap();
    let mut answers = (0..500).filter_map(|_| {
        venue.run(0.01);
        search.poll(venue.network.now()).cloned()
    });
    answers.next().expect("an answer")
}

#[test]
fn public_rooms_of_ones_own_version_are_listed_by_a_filter() {
    let mut venue = Venue::plain(RoomsConfig::new(10));
    let public = |name, players| NewRoom::from(MatchConfig::new(players)).with_public_name(name);
    let (full, _) = venue.play(public("Ümit's Base", 2), 2);
    venue.gather(public("bases\u{1b}[2J", 4), 3);
    venue.gather(MatchConfig::new(4), 1);
    venue
        .open(named("Cy").with_password("x"), public("locked", 4))
        .unwrap();
    let other_version = SessionConfig::new(GameId::new("table", "2"));
    venue.open(other_version, public("newer", 4)).unwrap();
    let all = RoomFilter::default;
    for (filter, expected) in [
        (all(), &["bases[2J", "locked", "Ümit's Base"][..]),
        (all().with_name(" üMIT"), &["Ümit's Base"]),
        (all().only_joinable(), &["bases[2J", "locked"]),
        (all().only_in_lobby().only_without_password(), &["bases[2J"]),
    ] {
        let found = search(&mut venue, named("seeker"), filter).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it.name)), expected);
    }
    let found = search(&mut venue, named("seeker"), all().with_name("mit")).unwrap();
    assert_eq!(
        (found[0].code, found[0].players, found[0].max_players),
        (full, 2, 2)
    );
}

#[test]
fn the_relays_password_guards_opening_and_listing_and_not_the_rooms() {
    let mut venue = Venue::new(1, any_version().with_password("studio"), |_| {
        RoomsConfig::new(5)
    });
    assert_eq!(
        venue.open(named("A"), NewRoom::default()),
        Err(Reason::WrongPassword)
    );
    assert_eq!(
        search(&mut venue, named("A"), RoomFilter::default()),
        Err(Reason::WrongPassword)
    );
    let seeker = named("A").with_password("studio");
    assert_eq!(
        search(&mut venue, seeker, RoomFilter::default()),
        Ok(Vec::new())
    );
    let (_, group) = venue.play(NewRoom::default().with_relay_password("studio"), 2);
    venue.finish(&group);
}

#[test]
fn the_operator_decides_who_opens_a_room_and_who_joins_one() {
    let config = RoomsConfig::new(5).with_approval(true);
    let mut venue = Venue::new(1, any_version().with_approval(true), |_| config);
    let openers = ["paid", "free"]
        .map(|it| venue.start_opening(named(it).with_token(it), NewRoom::default()));
    for _ in 0..20 {
        venue.run(0.1);
        for event in std::mem::take(&mut venue.room_events) {
            match event {
                RoomEvent::OpenRequest(it) if it.token() == b"paid" => {
                    venue.rooms().approve(&it).unwrap()
                }
                RoomEvent::OpenRequest(it) => venue.rooms().reject(&it, "subscribers only"),
                RoomEvent::Match(_, Event::Endpoint(endpoint::Event::JoinRequest(it))) => {
                    venue.rooms().approve_as(&it, "account 7").unwrap();
                }
                _ => {}
            }
        }
    }
    assert_eq!(
        venue.answer(openers[1]),
        Err(Reason::Refused("subscribers only".into()))
    );
    let member = venue.peers[openers[0]].session.local_member().unwrap();
    assert_eq!(member.account().unwrap().to_string(), "account 7");
    assert_eq!(
        search(&mut venue, named("A"), RoomFilter::default()),
        Ok(Vec::new())
    );
}
