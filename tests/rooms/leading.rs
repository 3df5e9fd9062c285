//! A leader does what a host does, and the lead passes on.

use tickwire::rooms::{NewRoom, RoomsConfig};
use tickwire::{Error, Event, MatchConfig, Reason, StartRule, State, Tick};

use crate::table::{World, named, noise, saved};
use crate::venue::Venue;

fn by_hand(players: usize) -> MatchConfig {
    MatchConfig::new(players).with_start_rule(StartRule::Manual)
}

fn leaders(venue: &Venue, index: usize) -> Vec<&str> {
    let names = venue.peers[index]
        .events
        .iter()
        .filter_map(|event| match event {
            Event::LeaderChanged(leader) => Some(leader.name()),
            _ => None,
        });
    names.collect()
}

#[test]
fn the_leader_alone_sets_starts_pauses_and_calls_a_rematch() {
    let mut venue = Venue::plain(RoomsConfig::new(1));
    let (_, group) = venue.gather(by_hand(3), 3);
    let guest = &mut venue.peers[1].session;
    assert_eq!(guest.leader().unwrap().name(), "P0");
    assert_eq!(guest.start(), Err(Error::NotTheHost));
    assert_eq!(guest.set_paused(true), Err(Error::MayNotPause));
    venue.peers[0].session.set_game_settings("desert").unwrap();
    venue.peers[0].session.start().unwrap();
    venue.await_all(&group, State::Running, 2.0);
    assert_eq!(
        venue.peers[2].session.settings().unwrap().game_settings(),
        b"desert"
    );

    venue.peers[0]
        .session
        .set_game_settings("too late")
        .unwrap();
    venue.peers[0].session.set_paused(true).unwrap();
    venue.await_all(&group, State::Paused, 1.0);
    assert!(venue.peers[0].has_heard(|it| matches!(it, Event::CallRefused(Error::LobbyClosed))));
    venue.peers[0].session.set_paused(false).unwrap();
    venue.peers[0].session.set_speed(2.0).unwrap();
    venue.run(1.0);
    assert_eq!(venue.peers[2].session.speed().actual(), 2.0);

    venue.peers[0].session.return_to_lobby().unwrap();
    venue.await_all(&group, State::Lobby, 7.0);
    venue.peers.iter_mut().for_each(|peer| peer.forget_match());
    venue.peers[0].session.rematch().unwrap();
    venue.run(2.0);
    assert_eq!(
        venue.peers[2].session.settings().unwrap().game_settings(),
        b"desert"
    );
    venue.finish(&group);
}

#[test]
fn the_leader_kicks_bans_and_lifts_a_ban_in_its_own_room_only() {
    let mut venue = Venue::plain(RoomsConfig::new(2));
    let ((code, _), banned) = (venue.gather(by_hand(4), 2), 1);
    venue.enter_from(banned, code).unwrap();
    let (other, _) = venue.gather(by_hand(4), 1);
    let leader = &mut venue.peers[0].session;
    let members = leader.members().to_vec();
    leader.kick(&members[1], "out").unwrap();
    leader.ban(&members[2], "for good").unwrap();
    venue.run(1.0);
    assert_eq!(venue.peers[1].ended(), Some(Reason::Kicked("out".into())));
    assert_eq!(venue.peers[0].session.bans()[0].name(), "P");
    assert_eq!(
        venue.enter_from(banned, code),
        Err(Reason::Banned("for good".into()))
    );
    venue.enter_from(banned, other).unwrap();
    venue.peers[0].session.unban(members[2].id()).unwrap();
    venue.run(1.0);
    assert_eq!(venue.peers[0].session.bans(), []);
    venue.enter_from(banned, code).unwrap();
}

#[test]
fn the_lead_is_lent_while_its_owner_is_cut_off_and_passes_on_when_it_leaves() {
    let mut venue = Venue::plain(RoomsConfig::new(1));
    let (code, _) = venue.play(MatchConfig::new(3), 3);
    let watcher = venue
        .enter(code, named("eye").with_spectating(true))
        .unwrap();
    venue.network.isolate(venue.peers[0].node);
    venue.run_until(12.0, |table| table.peers[1].session.is_leader());
    let stand_in = &mut venue.peers[1].session;
    let owner = stand_in.members()[0].clone();
    stand_in.ban(&owner, "mine now").unwrap();
    stand_in.open_seat(owner.player().unwrap()).unwrap();
    venue.network.restore(venue.peers[0].node);
    venue.run(5.0);
    assert!(venue.peers[1].has_heard(|it| matches!(it, Event::CallRefused(Error::NoSuchMember))));
    assert!(
        venue.peers[1].has_heard(|it| matches!(it, Event::CallRefused(Error::SeatUnavailable(_))))
    );
    venue.leave(0);
    venue.leave(1);
    venue.run(1.0);
    assert_eq!(leaders(&venue, watcher), ["P0", "P1", "P0", "P1", "P2"]);
    venue.finish(&[2, watcher]);
}

#[test]
fn a_room_opens_on_an_uploaded_world() {
    let mut venue = Venue::plain(RoomsConfig::new(1));
    let world = World {
        hash: 42,
        ..World::default()
    };
    let ballast = noise(1 << 20);
    let rules = MatchConfig::new(2).with_saved_game(Tick::new(500), saved(&world, &ballast));
    let (_, group) = venue.gather(rules, 2);
    venue.await_all(&group, State::Running, 30.0);
    assert!(venue.peers[1].ballast == ballast && venue.peers[1].stream[0].0 == 500);
    venue.finish(&group);
}

#[test]
fn a_saved_match_goes_on_in_a_room_with_everyones_seat() {
    let mut venue = Venue::plain(RoomsConfig::new(2));
    let (_, group) = venue.play(MatchConfig::new(3), 3);
    venue.finish(&group);
    let save = venue.peers[2].save();
    let opener = venue.open(
        named("saver"),
        NewRoom::from(MatchConfig::new(1).with_saved_match(save)),
    );
    let mut next = vec![opener.unwrap()];
    let code = venue.peers[next[0]].session.room().unwrap();
    for old in [1, 0] {
        let token = venue.peers[old].session.seat_token().unwrap();
        next.push(
            venue
                .enter(code, named("again").with_seat_token(token))
                .unwrap(),
        );
    }
    for (&index, seat) in next.iter().zip([2, 1, 0]) {
        assert_eq!(venue.peers[index].player().index(), seat);
        assert!(venue.peers[index].session.seat_token().is_some());
    }
    venue
        .peers
        .iter_mut()
        .for_each(|it| it.workload = crate::table::Workload::Idle);
    venue.await_all(&next, State::Running, 5.0);
    venue.run(1.0);
    assert_eq!(venue.peers[next[1]].stream[0].0, venue.peers[2].tick());
    venue.assert_same_ticks(next);
}
