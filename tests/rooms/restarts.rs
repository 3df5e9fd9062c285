//! The relay is killed or shut down in mid-match, and started again.

use std::fs;
use std::time::Duration;

use tickwire::rooms::{NewRoom, RoomsConfig};
use tickwire::sim::{Link, Rng};
use tickwire::{Event, MatchConfig, Reason, StartRule, State};

use crate::table::{Workload, both_policies, named, secs};
use crate::venue::Venue;

fn saving_every(seconds: u64) -> RoomsConfig {
    RoomsConfig::new(4).with_save_interval(Duration::from_secs(seconds))
}

/// Starts the relay after `seconds`, and runs until all of `group` are back in `state`.
#[track_caller]
fn restart(venue: &mut Venue, seconds: f64, group: &[usize], state: State) {
    venue.run(seconds);
    venue.start_again();
    group.iter().for_each(|&it| {
        venue.peers[it]
            .events
            .retain(|it| !matches!(it, Event::Admitted))
    });
    venue.run_until(40.0, |table| {
        group
            .iter()
            .all(|&it| table.peers[it].has_heard(|it| matches!(it, Event::Admitted)))
    });
    venue.await_all(group, state, 20.0);
}

#[track_caller]
fn assert_no_tick_lost(venue: &Venue, group: &[usize]) {
    for &index in group {
        let stream = &venue.peers[index].stream;
        assert!(
            stream.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0),
            "peer {index}"
        );
    }
}

/// More with `TICKWIRE_SEEDS`.
#[test]
fn players_go_on_after_kills_at_any_moment_on_any_line_and_computer() {
    let seeds = std::env::var("TICKWIRE_SEEDS").map_or(40, |it| it.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut rng = Rng::new(seed);
        let mut venue = Venue::storing(seed, saving_every([1, 3, 60][rng.below(3) as usize]));
        let rules = both_policies(3)[seed as usize % 2]
            .clone()
            .with_max_players(4);
        let (code, mut group) = venue.play(rules, 3);
        venue.peers[1].tick_cost = Duration::from_millis(rng.below(12));
        let thin = Link::wan()
            .with_loss(0.05)
            .with_rate_limit(32_000, secs(0.2));
        group.push(venue.join(named("late").with_room(code), thin));
        venue.await_all(&group, State::Running, 20.0);
        for _ in 0..3 {
            venue.run(rng.below(4000) as f64 / 1e3);
            let is_paused = rng.chance(0.25);
            let state = if is_paused {
                State::Paused
            } else {
                State::Running
            };
            venue.peers[0].session.set_paused(is_paused).unwrap();
            venue.await_all(&group, state.clone(), 10.0);
            match rng.chance(0.3) {
                true => venue.shut_down(),
                false => venue.kill(),
            }
            restart(
                &mut venue,
                [0.0, 2.0, 30.0][rng.below(3) as usize],
                &group,
                state,
            );
            venue.run(0.5);
        }
        venue.peers[0].session.set_paused(false).unwrap();
        venue.finish(&group);
        assert_no_tick_lost(&venue, &group);
    }
}

#[test]
fn the_world_hears_of_no_drop_and_nobody_loads() {
    for rules in both_policies(3) {
        let mut venue = Venue::storing(1, saving_every(60));
        let (_, group) = venue.play(rules, 3);
        venue.kill();
        restart(&mut venue, 1.0, &group, State::Running);
        venue.finish(&group);
        for &index in &group {
            assert_eq!(
                (venue.roster_of(index).len(), venue.peers[index].loads),
                (3, 0)
            );
            assert!(venue.peers[index].meter.longest_gap < secs(5.0));
        }
    }
}

#[test]
fn a_file_that_is_far_behind_is_made_up_from_the_players_worlds() {
    let mut venue = Venue::storing(1, saving_every(60));
    let (code, mut group) = venue.play(MatchConfig::new(2).with_max_players(3), 2);
    let early = fs::read(venue.path(code)).unwrap();
    group.push(venue.enter(code, named("unheard of")).unwrap());
    venue.run(100.0);
    venue.kill();
    fs::write(venue.path(code), early).unwrap();
    restart(&mut venue, 1.0, &group, State::Running);
    venue.run(3.0);
    assert_no_tick_lost(&venue, &group);

    group.iter().for_each(|&it| _ = venue.leave(it));
    venue.run(15.0);
    let again = Vec::from_iter(group.iter().map(|&it| venue.come_back(it)));
    venue.run(5.0);
    venue.finish(&again);
    venue.assert_same_ticks(0..6);
    assert!(venue.peers[again[0]].stream[0].0 > 6000);
}

#[test]
fn a_start_or_a_rematch_that_the_file_lacks_is_not_undone() {
    for is_rematch in [false, true] {
        let mut venue = Venue::storing(1, saving_every(60));
        let (code, group) = venue.gather(MatchConfig::new(2).with_start_rule(StartRule::Manual), 2);
        if is_rematch {
            venue.peers[0].session.start().unwrap();
        }
        venue.run(3.0);
        let early = fs::read(venue.path(code)).unwrap();
        venue
            .peers
            .iter_mut()
            .for_each(|it| it.workload = Workload::Pad);
        venue.run(1.0);
        venue.peers[0].session.set_game_settings("desert").unwrap();
        venue.peers[0].session.rematch().unwrap();
        venue.run(3.0);
        venue.peers.iter_mut().for_each(|it| it.forget_match());
        venue.kill();
        fs::write(venue.path(code), early).unwrap();
        restart(&mut venue, 1.0, &group, State::Running);
        venue.finish(&group);
        assert_no_tick_lost(&venue, &group);
        assert!(!venue.peers[1].has_heard(|it| matches!(it, Event::BackInLobby)));
    }
}

#[test]
fn a_lobby_comes_back_with_its_seats_settings_and_leader() {
    let mut venue = Venue::storing(1, saving_every(60));
    let (_, group) = venue.gather(MatchConfig::new(3).with_start_rule(StartRule::Manual), 3);
    venue.peers[0].session.set_game_settings("desert").unwrap();
    venue.run(2.0);
    venue.kill();
    restart(&mut venue, 1.0, &group, State::Lobby);
    venue.run(0.5);
    for &index in &group {
        let session = &venue.peers[index].session;
        assert_eq!(session.local_player().unwrap().index(), index);
        assert_eq!(session.settings().unwrap().game_settings(), b"desert");
    }
    venue.peers[0].session.start().unwrap();
    venue.run(2.0);
    venue.finish(&group);
}

#[test]
fn one_who_is_late_or_has_crashed_too_keeps_the_seat() {
    let mut venue = Venue::storing(1, saving_every(60));
    venue.workload = Workload::Pad;
    venue.play(MatchConfig::new(4), 4);
    venue.kill();
    venue.crash(2);
    venue.network.isolate(venue.peers[3].node);
    restart(&mut venue, 1.0, &[0, 1], State::Running);
    venue.network.restore(venue.peers[3].node);
    let again = venue.come_back(2);
    venue.run(15.0);
    venue.finish(&[0, 1, again, 3]);
    assert_no_tick_lost(&venue, &[0, 1]);
    assert_eq!(venue.peers[again].player().index(), 2);
}

#[test]
fn a_stranger_who_wakes_the_room_before_its_players_are_back_costs_them_nothing() {
    let mut venue = Venue::storing(1, saving_every(60));
    let (code, group) = venue.play(MatchConfig::new(2), 2);
    venue.run(5.0);
    venue.kill();
    group
        .iter()
        .for_each(|&it| venue.network.isolate(venue.peers[it].node));
    venue.start_again();
    let other_version = tickwire::GameId::new("table", "2");
    venue.enter(code, other_version.into()).unwrap_err();
    venue.run(15.0);
    assert_eq!(venue.enter(code, named("stranger")), Err(Reason::Full));
    venue.run(15.0);
    group
        .iter()
        .for_each(|&it| venue.network.restore(venue.peers[it].node));
    venue.finish(&group);
    assert_no_tick_lost(&venue, &group);
}

#[test]
fn a_room_that_does_not_last_is_closed_with_the_operators_words() {
    let mut venue = Venue::storing(1, saving_every(60));
    let (_, group) = venue.play(NewRoom::default().with_lasting(false), 2);
    venue.shut_down();
    venue.await_all(
        &group,
        State::Ended(Reason::Closed("maintenance".into())),
        1.0,
    );
}

/// The players dial again at once, so they reach the relay while it closes.
#[test]
fn players_go_on_soon_however_long_after_its_farewell_the_relay_exits() {
    for frames in 0..40 {
        let mut venue = Venue::storing(frames, saving_every(60));
        let (_, group) = venue.play(MatchConfig::new(3), 3);
        venue.rooms().close("an update");
        venue.run_until(30.0, |table| table.rooms.as_ref().unwrap().is_closed());
        venue.run(frames as f64 / 60.0);
        venue.table.rooms = None;
        venue.run(0.5);
        venue.kill();
        venue.start_again();
        venue.await_all(&group, State::Running, 5.0);
        assert_no_tick_lost(&venue, &group);
    }
}
