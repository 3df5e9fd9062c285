//! A room is stored when its last player leaves, and opens again with the same world and seats.

use std::time::Duration;

use tickwire::rooms::{NewRoom, RoomEvent, RoomsConfig};
use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, Reason, RosterChange, State, Tick};

use crate::table::{Workload, World, both_policies, named, noise, saved};
use crate::venue::Venue;

fn saving_every(seconds: u64) -> RoomsConfig {
    RoomsConfig::new(4).with_save_interval(Duration::from_secs(seconds))
}

fn await_sleep(venue: &mut Venue) {
    venue.run_until(30.0, |table| {
        table.rooms.as_ref().unwrap().stats().open_rooms == 0
    });
    assert!(venue.has_told(|it| matches!(it, RoomEvent::Asleep(_))));
}

#[test]
fn a_world_outlasts_its_players_and_the_relay_with_every_tick_and_command() {
    for (rules, interval) in both_policies(3)
        .into_iter()
        .flat_map(|it| [(it.clone(), 2), (it, 60)])
    {
        let mut venue = Venue::storing(interval, saving_every(interval));
        let (code, mut group) = venue.play(rules, 3);
        let mut everyone = group.clone();
        for _evening in 0..2 {
            venue.run(5.0);
            for &index in &group {
                venue.peers[index].command(5000).unwrap();
                venue.leave(index);
            }
            await_sleep(&mut venue);
            venue.shut_down();
            venue.start_again();
            assert_eq!(venue.enter(code, named("stranger")), Err(Reason::Full));

            let (last, old) = (venue.peers[group[2]].tick(), group);
            group = Vec::from_iter(old.iter().rev().map(|&it| venue.come_back(it)));
            group.reverse();
            venue.await_all(&group, State::Running, 20.0);
            venue.run(1.0);
            for (seat, &index) in group.iter().enumerate() {
                let peer = &venue.peers[index];
                assert_eq!(
                    (peer.player().index(), peer.id()),
                    (seat, venue.peers[old[seat]].id())
                );
                assert!(peer.stream[0].0 <= last + 60 && peer.tick() > last);
                assert_eq!(peer.loads > 0, interval == 2);
                assert_eq!(peer.session.is_leader(), seat == 0);
            }
            everyone.extend(&group);
        }
        venue.finish(&group);
        venue.assert_same_ticks(everyone);
        venue.run(1.0);
        assert!(!venue.path(code).exists());
    }
}

#[test]
fn time_stands_still_while_nobody_plays() {
    let mut venue = Venue::storing(1, saving_every(60));
    venue.play(MatchConfig::new(1), 1);
    venue.leave(0);
    venue.run(8.0);
    let again = venue.come_back(0);
    venue.wait_for(again, State::Running, 5.0);
    assert!(venue.peers[again].tick() < venue.peers[0].tick() + 30);
    assert!(!venue.has_told(|it| matches!(it, RoomEvent::Asleep(_))));
    venue.finish(&[again]);
}

#[test]
fn a_seat_outlasts_the_grace_period_until_the_leader_takes_it() {
    let mut venue = Venue::storing(1, saving_every(60));
    let rules = MatchConfig::new(3).with_rejoin_grace(Duration::from_secs(2));
    let (code, _) = venue.play(rules, 3);
    venue.leave(1);
    venue.crash(2);
    venue.run(20.0);
    let drops = venue.peers[0].roster[3..]
        .iter()
        .map(|(_, change)| match change {
            RosterChange::Dropped { reason, .. } => reason,
            other => panic!("{other:?}"),
        });
    assert_eq!(Vec::from_iter(drops), [&Reason::Left, &Reason::TimedOut]);
    assert!(venue.peers[0].has_heard(|it| matches!(it, Event::MemberDropped(_, Reason::Left))));
    assert_eq!(venue.enter(code, named("new")), Err(Reason::Full));
    let leader = &mut venue.peers[0].session;
    leader.kick(&leader.members()[2].clone(), "").unwrap();
    let again = venue.come_back(1);
    let newcomer = venue.enter(code, named("new")).unwrap();
    assert_eq!(venue.peers[newcomer].player().index(), 2);
    venue.run(3.0);
    venue.peers[again].workload = Workload::Idle;
    venue.peers[newcomer].workload = Workload::Idle;
    venue.await_all(&[again, newcomer], State::Running, 5.0);
    venue.assert_same_ticks([0, again, newcomer]);
}

#[test]
fn the_password_the_bans_and_the_pause_are_stored_too() {
    let mut venue = Venue::storing(1, saving_every(60));
    let with_password = |name| named(name).with_password("sesame");
    venue
        .open(with_password("Ana"), MatchConfig::new(2))
        .unwrap();
    let code = venue.peers[0].session.room().unwrap();
    venue.enter(code, with_password("Bo")).unwrap();
    venue.run(2.0);
    let leader = &mut venue.peers[0].session;
    leader.ban(&leader.members()[1].clone(), "no").unwrap();
    venue.run(1.0);
    venue.peers[0].session.set_paused(true).unwrap();
    venue.wait_for(0, State::Paused, 1.0);
    let token = venue.leave(0);
    await_sleep(&mut venue);
    let file = std::fs::read(venue.path(code)).unwrap();
    assert!(!file.windows(6).any(|it| it == b"sesame"));
    assert_eq!(venue.enter(code, named("Cy")), Err(Reason::WrongPassword));
    let again = venue
        .enter(code, with_password("Ana").with_seat_token(token))
        .unwrap();
    venue.wait_for(again, State::Paused, 5.0);
    venue.run(1.0);
    assert_eq!(venue.peers[again].session.bans()[0].name(), "Bo");
    assert_eq!(venue.peers[again].world, venue.peers[0].world);
}

#[test]
fn a_joiner_whose_donor_leaves_gets_the_relays_world() {
    let mut venue = Venue::storing(1, saving_every(60));
    let (code, _) = venue.play(MatchConfig::new(1).with_max_players(2), 1);
    venue.peers[0].defers_by = Some(100_000);
    let joiner = venue.enter(code, named("late")).unwrap();
    venue.run(1.0);
    venue.leave(0);
    venue.wait_for(joiner, State::Running, 5.0);
    venue.finish(&[joiner]);
    venue.assert_same_ticks([0, joiner]);
}

#[test]
fn an_uploaded_world_is_kept_though_its_match_never_started() {
    let mut venue = Venue::storing(1, saving_every(60));
    let world = saved(&World::default(), &noise(50_000));
    let (code, _) = venue.gather(MatchConfig::new(2).with_saved_game(Tick::new(7), world), 1);
    venue.leave(0);
    await_sleep(&mut venue);
    let group = ["Ana", "Bo"].map(|name| venue.enter(code, named(name)).unwrap());
    venue.await_all(&group, State::Running, 10.0);
    assert_eq!(venue.peers[group[1]].ballast, noise(50_000));
    venue.finish(&group);
}

#[test]
fn whoever_uploads_a_saved_match_keeps_it_and_the_seat_from_the_lobby_and_the_loading() {
    for (is_loading, pause) in [(false, 2.0), (false, 15.0), (true, 2.0), (true, 15.0)] {
        let mut venue = Venue::storing(1, saving_every(60));
        venue.workload = Workload::Idle;
        venue.play(MatchConfig::new(2), 2);
        venue.peers[1].ballast = noise(500_000);
        let rules = MatchConfig::new(2).with_saved_match(venue.peers[1].save());
        let mut saver = venue.open(named("saver"), rules).unwrap();
        if is_loading {
            venue.run(0.2);
            venue.peers[saver].session.start().unwrap();
            venue.wait_for(saver, State::Loading, 2.0);
        }
        for _ in 0..2 {
            venue.leave(saver);
            venue.run(pause);
            saver = venue.come_back(saver);
            venue.answer(saver).unwrap();
            assert_eq!(venue.peers[saver].player().index(), 1);
        }
        venue.run(0.2);
        venue.peers[saver].session.start().unwrap();
        venue.wait_for(saver, State::Running, 20.0);
        assert_eq!(venue.peers[saver].ballast.len(), 500_000);
    }
}

#[test]
fn commands_given_in_a_pause_run_on_the_next_evening() {
    for rules in both_policies(1) {
        let mut venue = Venue::storing(1, saving_every(60));
        venue.play(rules, 1);
        venue.peers[0].command(20_000).unwrap();
        venue.run(0.15);
        venue.peers[0].session.set_paused(true).unwrap();
        venue.wait_for(0, State::Paused, 2.0);
        (0..3).for_each(|_| venue.peers[0].command(100).unwrap());
        let mut player = 0;
        for _ in 0..2 {
            venue.leave(player);
            await_sleep(&mut venue);
            player = venue.come_back(player);
            venue.wait_for(player, State::Paused, 5.0);
        }
        venue.peers[player].session.set_paused(false).unwrap();
        venue.run(2.0);
        venue.finish(&[player]);
    }
}

#[test]
fn a_token_that_the_world_never_heard_of_joins_anew() {
    let mut venue = Venue::storing(1, saving_every(60));
    let (code, _) = venue.play(MatchConfig::new(1).with_max_players(2), 1);
    let quitter = venue.enter(code, named("late")).unwrap();
    venue.leave(quitter);
    let again = venue.come_back(quitter);
    venue.wait_for(again, State::Running, 5.0);
}

#[test]
fn the_upload_for_the_relay_spares_a_thin_line_until_a_joiner_waits_for_it() {
    for rules in both_policies(1) {
        let [plain, lasting] = [false, true].map(|lasts| {
            let mut venue = Venue::storing(1, saving_every(20));
            let (code, _) = venue.play(
                NewRoom::from(rules.clone().with_max_players(2)).with_lasting(lasts),
                1,
            );
            let (node, relay) = (venue.peers[0].node, venue.host);
            let thin = Link::wan().with_rate_limit(32_000, Duration::from_millis(200));
            venue.network.set_link(node, relay, thin);
            venue.peers[0].ballast = noise(300_000);
            venue.reset_meters();
            venue.run(66.0);
            let meter = venue.peers[0].meter.clone();
            assert_eq!(venue.peers[0].saves, if lasts { 2 } else { 0 });
            venue.network.set_link(node, relay, Link::wan());
            let joiner = venue.enter(code, named("late")).unwrap();
            venue.wait_for(joiner, State::Running, 10.0);
            meter
        });
        assert!(lasting.smooth() > plain.smooth() - 0.02, "{lasting:?}");
        assert!(lasting.delay_quantile_ms(0.99) <= plain.delay_quantile_ms(0.99) + 50);
    }
}

#[test]
fn a_room_with_nothing_to_keep_leaves_no_file() {
    let mut venue = Venue::storing(1, saving_every(60));
    let (lobby, _) = venue.gather(MatchConfig::new(2), 1);
    let (skirmish, _) = venue.play(NewRoom::from(MatchConfig::new(2)).with_lasting(false), 2);
    for index in 0..3 {
        venue.leave(index);
        venue.run(0.5);
    }
    assert_eq!(venue.roster_of(2)[2..], ["Left 0"]);
    venue.run(61.0);
    for code in [lobby, skirmish] {
        assert_eq!(venue.enter(code, named("late")), Err(Reason::NoSuchRoom));
    }
    let (_, group) = venue.gather(MatchConfig::new(2), 1);
    venue.leave(group[0]);
    venue.run(1.0);
    venue.shut_down();
    venue.start_again();
    let stats = venue.rooms().stats();
    assert_eq!(
        (stats.open_rooms, stats.stored_rooms, stats.disk_bytes),
        (0, 0, 0)
    );
}

#[test]
fn a_game_that_never_saves_is_reported_once_its_frames_are_too_many() {
    let mut venue = Venue::storing(1, saving_every(60).with_max_tick_rate(1000));
    venue.workload = Workload::Idle;
    venue.gather(MatchConfig::new(1).with_tick_rate(1000), 1);
    venue.peers[0].can_save = false;
    venue.run(75.0);
    assert!(
        venue.has_told(|it| matches!(it, RoomEvent::NotStored(_, why) if why.contains("Save")))
    );
    assert_eq!(venue.peers[0].session.state(), State::Running);
}
