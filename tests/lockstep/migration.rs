//! Who takes over from a host, when, and that no survivor loses a tick.

use std::time::Duration;

use tickwire::sim::{Link, Network};
use tickwire::{
    Error, Event, MatchConfig, PauseRule, Reason, Relay, Role, RosterChange, State, Tick,
};

use crate::disk::Disk;
use crate::table::{Table, Workload, both_policies, link, named, noise, replayed, secs, strict};

pub fn others(players: usize, gone: &[usize]) -> Vec<usize> {
    (0..players).filter(|it| !gone.contains(it)).collect()
}

/// The hosts that a peer has heard of, by name, with their epochs.
fn changes(table: &Table, index: usize) -> Vec<(String, u64)> {
    let change = |event: &Event| match event {
        Event::HostChanged { host, epoch, .. } => Some((host.name().to_owned(), *epoch)),
        _ => None,
    };
    table.peers[index]
        .events
        .iter()
        .filter_map(change)
        .collect()
}

/// Plays on, and asserts that `survivors` end alike with every command run, and never loaded a snapshot.
#[track_caller]
fn finish_without_loss(table: &mut Table, survivors: &[usize]) {
    table.run(3.0);
    finish(table, survivors);
    for &index in survivors {
        assert_eq!(table.peers[index].loads, 0, "peer {index} loaded");
    }
}

#[track_caller]
pub fn finish(table: &mut Table, survivors: &[usize]) {
    table.finish_in_sync(survivors.iter().copied());
}

#[test]
fn a_crash_costs_the_survivors_no_tick_and_no_command() {
    for (seed, rules) in (0..6).flat_map(|seed| both_policies(5).map(|rules| (seed, rules))) {
        let mut table = Table::migrating(seed, rules, 5);
        let (successor, survivors) = (table.successor_of(0), others(5, &[0]));
        table.reset_meters();
        table.run(0.5);
        table.crash(0);
        assert_eq!(table.await_new_host(&survivors, 5.0), successor);
        table.run(1.0);
        for &index in &survivors {
            let peer = &table.peers[index];
            assert_eq!(changes(&table, index), [(format!("P{successor}"), 1)]);
            assert_eq!(table.roster_of(index)[5..], ["Dropped 0"]);
            assert!(peer.meter.longest_gap < secs(3.0), "{:?}", peer.meter);
            assert!(peer.has_heard(|it| {
                matches!(it, Event::MemberDropped(member, Reason::TimedOut) if member.name() == "P0")
            }));
            assert_eq!(peer.session.role() == Role::Host, index == successor);
        }
        finish_without_loss(&mut table, &survivors);
    }
}

#[test]
fn a_host_hands_over_and_stays_again_and_again() {
    for rules in both_policies(4) {
        let (mut table, everyone, mut host) = (Table::migrating(1, rules, 4), others(4, &[]), 0);
        table.reset_meters();
        for epoch in 1..=4 {
            let successor = table.successor_of(host);
            table.peers[host].session.hand_over().unwrap();
            assert_eq!(
                table.peers[host].session.start(),
                Err(Error::HostIsChanging)
            );
            assert_eq!(table.await_new_host(&everyone, 2.0), successor);
            assert_eq!(table.peers[host].session.role(), Role::Player);
            assert_eq!(changes(&table, host).last().unwrap().1, epoch);
            host = successor;
            table.run(3.0);
        }
        for index in 0..4 {
            let peer = &table.peers[index];
            assert_eq!(table.roster_of(index).len(), 4, "nobody is dropped");
            assert!(
                !peer.has_heard(|it| matches!(
                    it,
                    Event::MemberDropped(..) | Event::Reconnecting(_)
                ))
            );
            assert!(peer.meter.longest_gap < secs(0.5), "{:?}", peer.meter);
        }
        finish_without_loss(&mut table, &everyone);
    }
}

#[test]
fn a_host_that_hands_over_and_leaves_has_its_last_command_run() {
    for players in [2, 4] {
        let mut table = Table::migrating(2, MatchConfig::new(players), players);
        table.peers[0].workload = Workload::Idle;
        table.peers[0].command(20_000).unwrap();
        table.peers[0].session.hand_over_and_leave().unwrap();
        // As a game does on its way out.
        table.peers[0].session.leave("");
        let survivors = others(players, &[0]);
        let host = table.await_new_host(&survivors, 1.0);
        table.run_until(5.0, |table| table.peers[0].session.is_closed());
        assert_eq!(table.peers[0].ended(), Some(Reason::Left));
        finish_without_loss(&mut table, &survivors);
        let (leaver, world) = (&table.peers[0], &table.peers[host].world);
        assert_eq!(world.commands[&leaver.player()], leaver.given);
        assert_eq!(table.roster_of(host)[players..], ["Left 0"]);
    }
}

#[test]
fn a_pause_during_a_hand_over_is_refused_or_takes_effect() {
    for millis in (0..400).step_by(20) {
        let rules = MatchConfig::new(4).with_pause_rule(PauseRule::Players);
        let mut table = Table::migrating(millis, rules, 4);
        table.peers[0].session.hand_over().unwrap();
        table.run(millis as f64 / 1e3);
        let session = &mut table.peers[3].session;
        let (paused, said) = (session.set_paused(true), session.chat("wait"));
        assert!(matches!(paused, Ok(()) | Err(Error::HostIsChanging)));
        table.run(3.0);
        for peer in &table.peers {
            assert_eq!(peer.session.state() == State::Paused, paused.is_ok());
            let has_heard = peer.has_heard(|it| matches!(it, Event::Chat { .. }));
            assert!(
                said == paused && (said.is_ok() || !has_heard),
                "after {millis} ms"
            );
        }
    }
}

#[test]
fn a_host_that_has_stalled_refuses_what_its_successor_would_never_hear_of() {
    let mut table = Table::migrating(1, MatchConfig::new(4), 4);
    table.network.isolate(table.host);
    table.wait_for(0, State::Reconnecting, 3.0);
    let host = &mut table.peers[0].session;
    let guest = host.members()[1].clone();
    assert_eq!(host.ban(&guest, ""), Err(Error::HostIsChanging));
    assert_eq!(host.rematch(), Err(Error::HostIsChanging));
}

#[test]
fn a_host_that_is_handing_over_may_decide_to_leave() {
    let mut table = Table::migrating(1, MatchConfig::new(3), 3);
    table.peers[0].session.hand_over().unwrap();
    table.peers[0].session.hand_over_and_leave().unwrap();
    table.await_new_host(&[1, 2], 2.0);
    table.wait_for(0, State::Ended(Reason::Left), 2.0);
    finish_without_loss(&mut table, &[1, 2]);
}

#[test]
fn a_host_that_is_dropped_while_it_hands_over_does_not_end_the_match() {
    let mut table = Table::migrating(3, MatchConfig::new(3), 3);
    table.peers[0].session.hand_over_and_leave().unwrap();
    let offline = tickwire::Session::offline(named("P0"), MatchConfig::new(1)).unwrap();
    table.peers[0].session = offline;
    table.peers[0].frozen_until = Duration::MAX;
    table.await_new_host(&[1, 2], 2.0);
    table.peers[0].session.leave("");
    table.peers[0].frozen_until = Duration::ZERO;
    table.peers[0].workload = Workload::Idle;
    finish_without_loss(&mut table, &[1, 2]);
    assert_eq!(table.roster_of(1)[3..], ["Left 0"]);
}

#[test]
fn a_hand_over_that_nobody_takes_up_is_called_off() {
    let mut table = Table::migrating(4, MatchConfig::new(3), 3);
    (1..3).for_each(|guest| table.freeze(guest, 6.0));
    table.peers[0].session.hand_over().unwrap();
    table.run(9.0);
    assert!(table.peers[0].has_heard(|it| matches!(it, Event::HandOverFailed)));
    assert_eq!(Vec::from_iter(table.hosts()), [0]);
    finish_without_loss(&mut table, &[0, 1, 2]);
}

#[test]
fn leave_still_ends_the_match() {
    let mut table = Table::migrating(5, MatchConfig::new(3), 3);
    table.peers[0].session.leave("bye");
    table.run(20.0);
    for peer in &table.peers {
        assert_eq!(peer.ended(), Some(Reason::Closed("bye".into())));
    }
}

#[test]
fn the_match_goes_on_down_to_its_last_player_and_in_the_recording() {
    for rules in both_policies(6) {
        let mut table = Table::migrating(6, rules, 6);
        let disks = [(); 6].map(|()| Disk::default());
        for (peer, disk) in table.peers.iter_mut().zip(&disks) {
            peer.session.record(disk.writer()).unwrap();
        }
        let mut gone = vec![0];
        let last = loop {
            table.crash(*gone.last().unwrap());
            let host = table.await_new_host(&others(6, &gone), 12.0);
            table.run(2.0);
            if gone.len() == 5 {
                break host;
            }
            gone.push(host);
        };
        assert!(table.peers[last].session.successor().is_none());
        assert_eq!(changes(&table, last).len(), 5);
        finish_without_loss(&mut table, &[last]);
        table.run_until(1e6, |table| table.peers[last].session.is_closed());
        let replay = replayed(disks[last].file()).unwrap();
        assert_eq!(replay.world, table.peers[last].world);
        assert_eq!(replay.session.verdict(), None);
    }
}

/// Row N4.
#[test]
fn a_successor_that_is_behind_takes_the_frames_of_the_others() {
    for rules in both_policies(4) {
        let mut table = Table::migrating(7, rules.with_input_delay(12), 4);
        let (successor, survivors) = (table.successor_of(0), others(4, &[0]));
        table.network.cut(table.host, table.peers[successor].node);
        table.run(1.0);
        table.crash(0);
        table.run(0.3);
        let furthest = survivors.iter().map(|&it| table.peers[it].tick()).max();
        assert!(furthest > Some(table.peers[successor].tick() + 5));
        assert_eq!(table.await_new_host(&survivors, 5.0), successor);
        finish_without_loss(&mut table, &survivors);
    }
}

#[test]
fn drafts_that_a_survivor_ran_become_the_matchs_frames() {
    let rules = strict(3).with_host_migration(true).with_input_delay(6);
    for seed in 0..10 {
        let mut table = Table::running(seed, rules.clone(), &[link(5), link(90)], Workload::Mouse);
        table.run(3.0 + seed as f64 / 100.0);
        table.network.cut(table.peers[2].node, table.host);
        table.run(0.5);
        assert!(table.peers[2].tick() > table.peers[1].tick());
        table.crash(0);
        assert_eq!(table.await_new_host(&[1, 2], 5.0), 1);
        finish_without_loss(&mut table, &[1, 2]);
    }
}

/// Row N5.
#[test]
fn the_host_and_its_first_successor_die_together() {
    for rules in both_policies(4) {
        let mut table = Table::migrating(8, rules, 4);
        let gone = [0, table.successor_of(0)];
        gone.iter().for_each(|&it| _ = table.crash(it));
        let survivors = others(4, &gone);
        table.await_new_host(&survivors, 5.0);
        finish_without_loss(&mut table, &survivors);
    }
}

/// Row N5.
#[test]
fn the_host_dies_in_a_pause_and_its_successor_resumes() {
    for rules in both_policies(3) {
        let mut table = Table::migrating(9, rules.with_pause_rule(PauseRule::Host), 3);
        table.peers[0].session.set_speed(2.0).unwrap();
        table.peers[0].session.set_paused(true).unwrap();
        table.wait_for(2, State::Paused, 2.0);
        table.crash(0);
        let host = table.await_new_host(&[1, 2], 5.0);
        let (guest, tick) = (3 - host, table.peers[host].tick());
        table.run(2.0);
        assert_eq!(table.peers[guest].session.state(), State::Paused);
        assert_eq!(table.peers[guest].tick(), tick);
        let resume = |table: &mut Table, index: usize| table.peers[index].session.set_paused(false);
        assert_eq!(resume(&mut table, guest), Err(Error::MayNotPause));
        resume(&mut table, host).unwrap();
        table.wait_for(guest, State::Running, 2.0);
        assert_eq!(table.peers[guest].session.speed().actual(), 2.0);
        finish_without_loss(&mut table, &[1, 2]);
    }
}

/// Row N5.
#[test]
fn the_host_dies_while_a_joiner_downloads() {
    for rules in both_policies(3) {
        let mut table = Table::migrating(10, rules.with_max_players(4), 3);
        (table.peers.iter_mut()).for_each(|peer| peer.ballast = noise(2 << 20));
        let joiner = table.join(named("P3"), Link::wan());
        table.run_until(10.0, |table| {
            let progress = table.peers[joiner].session.download_progress();
            progress.is_some_and(|it| it.done_bytes > 300_000)
        });
        table.crash(0);
        table.await_new_host(&[1, 2, joiner], 40.0);
        table.run(2.0);
        assert_eq!(table.peers[joiner].ballast, noise(2 << 20));
        finish(&mut table, &[1, 2, joiner]);
    }
}

/// Row N5.
#[test]
fn the_host_dies_during_a_repair() {
    for (seed, wait) in (0..).zip([0.0, 0.1, 0.2, 0.3, 0.5, 0.8]) {
        let mut table = Table::migrating(seed, MatchConfig::new(4).with_repairs(1), 4);
        (table.peers.iter_mut()).for_each(|peer| peer.ballast = noise(300_000));
        let odd = table.successor_of(0);
        table.peers[odd].world.hash ^= 1;
        table.run_until(5.0, |table| table.peers[0].session.verdict().is_some());
        table.run(wait);
        table.crash(0);
        assert_ne!(table.await_new_host(&[1, 2, 3], 20.0), odd);
        table.run(10.0);
        table.finish();
        assert_eq!(table.peers[odd].loads, 1);
        assert!((2..4).all(|it| table.peers[it].world == table.peers[1].world));
    }
}

/// Row N6.
#[test]
fn one_guest_that_loses_the_host_takes_nothing_over() {
    for players in [3, 5] {
        let mut table = Table::migrating(11, MatchConfig::new(players), players);
        let node = table.peers[table.successor_of(0)].node;
        table.network.partition(table.host, node);
        table.run(25.0);
        table.network.heal(table.host, node);
        table.run(15.0);
        assert_eq!(Vec::from_iter(table.hosts()), [0]);
        assert!((0..players).all(|it| changes(&table, it).is_empty()));
        finish(&mut table, &others(players, &[]));
    }
}

/// Row N6.
#[test]
fn a_host_that_is_cut_off_stops_and_comes_back_as_a_player() {
    for (rules, seconds) in both_policies(4)
        .into_iter()
        .flat_map(|it| [(it.clone(), 15.0), (it, 4.0)])
    {
        let mut table = Table::migrating(12, rules, 4);
        let (node, id) = (table.host, table.peers[0].id());
        table.network.isolate(node);
        let host = table.await_new_host(&[1, 2, 3], 4.0);
        let stopped_at = table.peers[0].tick();
        table.run(seconds - 2.5);
        assert_eq!(table.peers[0].session.state(), State::Reconnecting);
        assert_eq!(table.peers[0].tick(), stopped_at);
        table.network.restore(node);
        table.run_until(20.0, |table| {
            table.peers[0].session.role() == Role::Player
                && table.peers[0].session.state() == State::Running
        });
        assert_eq!(changes(&table, 0), [(format!("P{host}"), 1)]);
        assert_eq!(table.peers[0].id(), id);
        // The ticks that it ran alone are undone, and its commands in them run again.
        table.peers[0].stream.clear();
        table.run(2.0);
        assert_eq!(table.roster_of(1)[4..], ["Dropped 0", "Returned 0"]);
        finish(&mut table, &[0, 1, 2, 3]);
    }
}

#[test]
fn a_short_outage_of_the_host_and_a_long_load_change_nothing() {
    for rules in both_policies(3) {
        let mut table = Table::migrating(13, rules, 3);
        table.cut_off(0, 1.2);
        table.run(3.0);
        table.freeze(0, 8.0);
        table.run(12.0);
        assert!((0..3).all(|it| changes(&table, it).is_empty()));
        finish_without_loss(&mut table, &[0, 1, 2]);
    }
}

#[test]
fn a_host_whose_guests_have_crashed_goes_on_after_the_grace_period() {
    let mut table = Table::migrating(14, MatchConfig::new(3).with_rejoin_grace(secs(25.0)), 3);
    (1..3).for_each(|guest| _ = table.crash(guest));
    table.wait_for(0, State::Reconnecting, 3.0);
    assert!((24.0..26.0).contains(&table.wait_for(0, State::Running, 30.0)));
    finish_without_loss(&mut table, &[0]);
}

#[test]
fn two_players_ride_out_a_short_cut_and_never_merge_after_a_long_one() {
    let mut table = Table::migrating(15, MatchConfig::new(2), 2);
    table.cut_off(1, 7.0);
    table.run(10.0);
    assert_eq!(Vec::from_iter(table.hosts()), [0]);
    table.cut_off(1, 12.0);
    table.run(70.0);
    assert_eq!(Vec::from_iter(table.hosts()), [0, 1]);
    for (index, last) in [(0, "Left 1"), (1, "Left 0")] {
        assert_eq!(table.roster_of(index).last().unwrap(), last);
        assert_eq!(table.peers[index].session.state(), State::Running);
    }
}

#[test]
fn a_player_who_leaves_while_there_is_no_host_is_not_waited_for() {
    let mut table = Table::migrating(16, MatchConfig::new(3), 3);
    table.crash(0);
    table.run(1.0);
    table.peers[1].workload = Workload::Idle;
    table.peers[1].session.leave("");
    table.await_new_host(&[2], 12.0);
    finish_without_loss(&mut table, &[2]);
    let mut changes = table.peers[2].roster.iter();
    assert!(changes.any(|it| matches!(
        it.1,
        RosterChange::Left {
            reason: Reason::Left,
            ..
        }
    )));
}

#[test]
fn a_player_whom_the_others_cannot_reach_is_passed_over() {
    let mut table = Table::host(
        17,
        named("P0"),
        MatchConfig::new(6).with_host_migration(true),
        Workload::Rts,
    );
    // The first four have the best pings, and sit behind routers.
    for ms in [5, 6, 7, 8, 40] {
        table.join(named("guest"), link(ms));
    }
    for (a, b) in (1..5).flat_map(|a| (1..a).map(move |b| (a, b))) {
        table
            .network
            .partition(table.peers[a].node, table.peers[b].node);
    }
    table.run_until(30.0, |table| table.peers[0].session.successor().is_some());
    table.run(1.0);
    assert_eq!(table.successor_of(0), 5);
    table.crash(0);
    assert_eq!(table.await_new_host(&others(6, &[0]), 6.0), 5);
    finish_without_loss(&mut table, &others(6, &[0]));
}

#[test]
fn without_a_successor_the_match_ends_with_the_true_reason() {
    for migrates in [false, true] {
        let rules = MatchConfig::new(3)
            .with_host_migration(migrates)
            .with_rejoin_grace(secs(5.0));
        let mut table = Table::host(18, named("P0"), rules, Workload::Pad);
        let guests = [(); 2].map(|()| table.join(named("guest"), Link::wan()));
        table
            .network
            .partition(table.peers[guests[0]].node, table.peers[guests[1]].node);
        table.run(15.0);
        assert!(
            table
                .peers
                .iter()
                .all(|it| it.session.successor().is_none())
        );
        assert_eq!(table.peers[0].session.hand_over(), Err(Error::NoSuccessor));
        assert_eq!(table.peers[1].session.hand_over(), Err(Error::NotTheHost));
        table.crash(0);
        table.wait_for(1, State::Ended(Reason::TimedOut), 17.0);
    }
}

#[test]
fn a_relay_refuses_the_setting() {
    let rules = MatchConfig::new(2).with_host_migration(true);
    let relay = Relay::host(Network::new(0).listen(), named("relay"), rules);
    assert_eq!(relay.err(), Some(Error::RelayCannotMigrate));
}

#[test]
fn a_slow_computer_on_a_thin_line_takes_over() {
    let mut table = Table::migrating(19, MatchConfig::new(5), 5);
    let successor = table.successor_of(0);
    table
        .network
        .set_line(table.peers[successor].node, 40_000, secs(1.0));
    table.peers[successor].frame = secs(0.1);
    table.peers[0].session.end_at(Tick::new(1500)).unwrap();
    table.run(2.0);
    table.crash(0);
    let survivors = others(5, &[0]);
    table.await_new_host(&survivors, 8.0);
    table.run_until(40.0, |table| {
        table.peers.iter().all(|it| it.ended().is_some())
    });
    table.assert_same_ticks(survivors.iter().copied());
    for peer in &table.peers[1..] {
        assert_eq!(
            (peer.tick(), peer.ended(), peer.loads),
            (1500, Some(Reason::Finished), 0)
        );
    }
}

#[test]
fn a_guest_that_makes_itself_the_host_takes_nobody_who_has_one() {
    let rules = MatchConfig::new(2).with_max_players(4);
    let mut table = Table::migrating(20, rules.with_rejoin_grace(secs(600.0)), 2);
    // It never hears of the two who come now, so it takes itself for the only guest.
    table.network.partition(table.host, table.peers[1].node);
    table.seat(&[Link::wan(); 2]);
    table.run(30.0);
    assert_eq!(Vec::from_iter(table.hosts()), [0, 1]);
    assert!([0, 2, 3].iter().all(|&it| changes(&table, it).is_empty()));
    table.crash(1);
    finish(&mut table, &[0, 2, 3]);
}

#[test]
fn a_host_that_kicks_most_of_its_guests_plays_on() {
    let mut table = Table::migrating(21, MatchConfig::new(4), 4);
    for index in 1..3 {
        let guest = table.peers[index].session.local_member().unwrap().clone();
        table.peers[0].session.kick(&guest, "").unwrap();
    }
    table.run(5.0);
    assert!(!table.peers[0].has_heard(|it| matches!(it, Event::Reconnecting(_))));
    assert_eq!(table.successor_of(0), 3);
    finish_without_loss(&mut table, &[0, 3]);
}
