//! Nobody loses a seat where a pause, an outage, a load, a kick or a desync meets another.

use tickwire::sim::Link;
use tickwire::{
    Activity, Event, MatchConfig, PauseRule, PlayerId, RawBytes, Reason, SeatToken, State, Tick,
};

use crate::table::{
    Table, Workload, World, both_policies, link, named, noise, saved, secs, strict,
};

fn wan(seed: u64, rules: MatchConfig, guests: usize) -> Table {
    let mut table = Table::running(seed, rules, &vec![Link::wan(); guests], Workload::Rts);
    table.run(2.0);
    table
}

fn relay(seed: u64, rules: MatchConfig, players: usize) -> Table {
    let mut table = Table::relay(seed, named("relay"), rules, Workload::Rts);
    table.seat(&vec![Link::wan(); players]);
    table.run(2.0);
    table
}

fn set_paused(table: &mut Table, paused: bool) {
    table.peers[0].session.set_paused(paused).unwrap();
    table.run(1.0);
}

/// Starts a crashed peer's game again. It gives no commands, whose count it would not know.
fn restart(table: &mut Table, token: SeatToken) -> usize {
    table.workload = Workload::Pad;
    table.join(named("Again").with_seat_token(token), Link::wan())
}

#[track_caller]
fn finish_alike(table: &mut Table, peers: &[usize]) {
    table.run(2.0);
    table.finish();
    for &index in peers {
        let peer = &table.peers[index];
        assert_eq!(peer.ended(), Some(Reason::Finished), "peer {index}");
        assert_eq!(peer.world, table.peers[peers[0]].world, "peer {index}");
        assert_eq!(peer.session.stats().last_agreed, Some(peer.session.tick()));
    }
}

#[test]
fn a_pause_holds_a_dropped_players_seat_past_the_grace_period() {
    for (seed, rules) in (0..).zip(both_policies(3)) {
        let mut table = wan(seed, rules.clone(), 2);
        table.network.isolate(table.peers[2].node);
        table.run(12.0);
        set_paused(&mut table, true);
        table.cut_off(2, 120.0);
        table.wait_for(2, State::Paused, 15.0);
        set_paused(&mut table, false);
        table.finish_in_sync(0..3);
        assert_eq!(table.roster_of(0)[3..], ["Dropped 2", "Returned 2"]);

        // A restarted game has no limit at all.
        let mut table = wan(seed, rules, 2);
        let token = table.crash(2);
        table.run(12.0);
        set_paused(&mut table, true);
        table.run(900.0);
        let again = restart(&mut table, token);
        table.wait_for(again, State::Paused, 5.0);
        set_paused(&mut table, false);
        assert_eq!(table.peers[again].player(), PlayerId::new(2));
        finish_alike(&mut table, &[0, 1, again]);
    }
}

#[test]
fn the_grace_period_goes_on_after_a_pause_and_not_while_the_host_stands_still() {
    let mut table = wan(1, MatchConfig::new(2).with_rejoin_grace(secs(20.0)), 1);
    table.crash(1);
    table.run(20.0);
    set_paused(&mut table, true);
    table.run(100.0);
    set_paused(&mut table, false);
    table.freeze(0, 100.0);
    table.run(100.0);
    let left = table.run_until(20.0, |table| table.peers[0].session.members().len() == 1);
    assert!((7.0..10.0).contains(&left), "{left}");
}

#[test]
fn a_relay_that_everyone_has_dropped_from_in_a_pause_does_not_wait_for_ever() {
    let mut table = relay(
        1,
        MatchConfig::new(2).with_pause_rule(PauseRule::Players),
        2,
    );
    set_paused(&mut table, true);
    table.crash(0);
    table.crash(1);
    table.run(75.0);
    assert!(matches!(table.relay_events.last(), Some(Event::Ended(_))));
}

#[test]
fn a_player_who_quits_a_full_paused_match_gets_in_again_in_the_pause() {
    for (seed, rules) in (0..).zip(both_policies(2)) {
        let mut table = wan(seed, rules, 1);
        set_paused(&mut table, true);
        let mut last = 1;
        for _ in 0..3 {
            table.peers[last].command(3000).unwrap();
            table.peers[last].session.leave("");
            table.run(1.0);
            last = table.join(named("Again"), Link::wan());
            table.wait_for(last, State::Paused, 5.0);
        }
        table.peers[last].command(8).unwrap();
        set_paused(&mut table, false);
        table.finish_in_sync([0, last]);
        assert_eq!(table.roster_of(0)[2..], ["Left 1", "Joined 1"]);
    }
}

#[test]
fn a_player_who_joined_in_a_pause_can_give_the_next_joiner_its_snapshot() {
    let rules = MatchConfig::new(1).with_max_players(3);
    let mut table = relay(1, rules.with_pause_rule(PauseRule::Players), 1);
    set_paused(&mut table, true);
    let second = table.join(named("Bo"), Link::wan());
    table.wait_for(second, State::Paused, 5.0);
    table.peers[0].session.leave("");
    table.run(10.0);
    let third = table.join(named("Cy"), Link::wan());
    table.wait_for(third, State::Paused, 5.0);
    table.peers[third].session.set_paused(false).unwrap();
    table.run(2.0);
    table.finish_in_sync([second, third]);
}

#[test]
fn a_desync_is_repaired_in_the_pause_that_its_verdict_causes() {
    for (seed, rules) in (0..).zip(both_policies(3)) {
        for odd in [0, 2] {
            let mut table = wan(seed, rules.clone().with_repairs(1), 2);
            table.peers[odd].world.parts.push(1);
            table.run_until(5.0, |table| table.peers[0].session.verdict().is_some());
            table.peers[0].session.set_paused(true).unwrap();
            table.run(5.0);
            let peer = &table.peers[odd];
            assert!(peer.has_heard(|it| matches!(it, Event::Repaired(_))));
            assert_eq!(
                (peer.session.state(), peer.world.parts.len()),
                (State::Paused, 0)
            );
            set_paused(&mut table, false);
            finish_alike(&mut table, &[0, 1, 2]);
        }
    }
}

#[test]
fn a_player_who_crashes_or_is_cut_off_while_loading_at_the_start_keeps_the_seat() {
    for (seed, rules) in (0..).zip(both_policies(3)) {
        for (crashes, others_load_for) in [(true, 0.0), (true, 40.0), (false, 0.0), (false, 40.0)] {
            let rules = rules.clone().with_late_join(false);
            let mut table = Table::host(seed, named("Ana"), rules, Workload::Pad);
            for name in ["Bo", "Cy"] {
                let index = table.join(named(name), Link::wan());
                table.peers[index].stuck_loading = index == 2 || others_load_for > 0.0;
                table.run(1.0);
            }
            let last = if crashes {
                let token = table.crash(2);
                table.run(20.0);
                restart(&mut table, token)
            } else {
                table.cut_off(2, 20.0);
                table.peers[2].session.finish_loading();
                2
            };
            table.run(others_load_for / 2.0);
            table.peers[1].session.finish_loading();
            table.wait_for(last, State::Running, 15.0);
            finish_alike(&mut table, &[0, 1, last]);
            assert_eq!(table.peers[last].player(), PlayerId::new(2));
            assert_eq!(table.peers[0].roster[2].0, 0, "it joins on the first tick");
            let absence = &table.roster_of(0)[3..];
            match others_load_for > 0.0 {
                true => assert!(absence.is_empty(), "{absence:?}"),
                false => assert_eq!(absence, ["Dropped 2", "Returned 2"]),
            }
        }
    }
}

#[test]
fn a_player_who_is_cut_off_in_the_lobby_or_as_it_ends_comes_back() {
    for starts_meanwhile in [false, true] {
        let rules = MatchConfig::new(2).with_start_rule(tickwire::StartRule::Manual);
        let mut table = Table::host(1, named("Ana"), rules, Workload::Pad);
        table.join(named("Bo"), Link::wan());
        table.peers[1].session.set_member_data(*b"red").unwrap();
        table.run(1.0);
        table.network.isolate(table.peers[1].node);
        if starts_meanwhile {
            table.peers[0].session.start().unwrap();
        }
        table.cut_off(1, 15.0);
        table.run(10.0);
        assert_eq!(table.peers[0].session.members()[1].data(), b"red");
        table.peers[0].session.start().ok();
        table.run(2.0);
        table.finish_in_sync(0..2);
    }
}

/// The lobby loses Bo and the match starts. Bo gets a seat as someone new, but the welcome never arrives.
fn with_a_missed_welcome() -> Table {
    let rules = MatchConfig::new(1).with_max_players(2);
    let rules = rules.with_start_rule(tickwire::StartRule::Manual);
    let mut table = Table::host(1, named("Ana"), rules, Workload::Pad);
    table.join(named("Bo"), link(100));
    table.run(2.0);
    let (node, token) = (table.peers[1].node, table.peers[1].session.seat_token());
    table.network.isolate(node);
    table.run_until(15.0, |table| table.peers[0].session.members().len() == 1);
    table.peers[0].session.start().unwrap();
    table.wait_for(1, State::Reconnecting, 5.0);
    table.network.restore(node);
    // The host's answer is lost from the moment that the hello is on its way.
    let sent = |table: &Table| table.network.traffic(node).bytes_up;
    while table.peers[0].session.members().len() == 1 {
        let before = sent(&table);
        table.step();
        if sent(&table) - before > 150 {
            table.network.cut(table.host, node);
        }
        assert!(table.network.elapsed() < secs(30.0));
    }
    table.network.change_address(node);
    table.network.heal(table.host, node);
    assert_eq!(table.peers[1].session.seat_token(), token);
    table
}

#[test]
fn a_player_who_misses_the_welcome_to_a_new_seat_gets_that_seat() {
    let mut table = with_a_missed_welcome();
    let member = table.peers[0].session.members()[1].id();
    table.wait_for(1, State::Running, 20.0);
    assert_eq!(table.peers[1].session.local_member().unwrap().id(), member);
    let token = table.crash(1);
    let again = table.join(named("Bo").with_seat_token(token), link(100));
    table.wait_for(again, State::Running, 5.0);
    table.finish_in_sync([0, again]);
}

#[test]
fn a_kick_holds_for_a_player_who_missed_the_welcome() {
    let mut table = with_a_missed_welcome();
    let member = table.peers[0].session.members()[1].clone();
    table.peers[0].session.kick(&member, "out").unwrap();
    table.wait_for(1, State::Ended(Reason::Kicked("out".into())), 20.0);
}

#[test]
fn a_game_that_the_lobby_lost_gives_way_to_its_restart() {
    let mut table = Table::host(1, named("Ana"), MatchConfig::new(4), Workload::Pad);
    table.join(named("Bo"), Link::wan());
    table.run(2.0);
    let (node, token) = (table.peers[1].node, table.peers[1].session.seat_token());
    table.network.isolate(node);
    table.run_until(15.0, |table| table.peers[0].session.members().len() == 1);
    let again = table.join(named("Bo").with_seat_token(token.unwrap()), Link::wan());
    table.wait_for(again, State::Lobby, 5.0);
    table.network.restore(node);
    table.wait_for(1, State::Ended(Reason::Replaced), 20.0);
    assert_eq!(table.peers[0].session.members().len(), 2);
    assert_eq!(table.peers[again].session.state(), State::Lobby);
}

/// The host moves Bo twice, to seat 4 in the end, and neither welcome can arrive.
fn with_missed_moves(migrates: bool) -> Table {
    let rules = MatchConfig::new(5).with_host_migration(migrates);
    let rules = rules.with_start_rule(tickwire::StartRule::Manual);
    let mut table = Table::host(1, named("Ana"), rules, Workload::Pad);
    for name in ["Bo", "Cy"] {
        table.join(named(name), Link::wan());
        table.run(2.0);
    }
    table.network.isolate(table.peers[1].node);
    table.network.change_address(table.peers[1].node);
    let host = &mut table.peers[0].session;
    let member = host.members()[1].clone();
    for seat in [3, 4].map(tickwire::PlayerId::new) {
        host.give_seat(seat, &member).unwrap();
    }
    table
}

#[test]
fn a_player_who_misses_a_move_gets_the_new_seat() {
    for migrates in [false, true] {
        for (outage, starts) in [(0.0, false), (13.0, false), (3.0, true), (13.0, true)] {
            let mut table = with_missed_moves(migrates);
            if starts {
                table.peers[0].session.start().unwrap();
            }
            table.cut_off(1, outage);
            table.run(8.0);
            if !starts {
                table.peers[0].session.start().unwrap();
            }
            table.wait_for(1, State::Running, 5.0);
            assert_eq!(table.peers[1].player().get(), 4);
            assert_eq!(table.peers[0].session.members().len(), 3);
            table.cut_off(1, 13.0);
            table.wait_for(1, State::Running, 20.0);
            table.finish_in_sync(0..3);
        }
    }
}

#[test]
fn a_restart_with_the_token_from_before_a_missed_move_gets_the_new_seat() {
    for migrates in [false, true] {
        let mut table = with_missed_moves(migrates);
        let token = table.peers[1].session.seat_token().unwrap();
        let again = table.join(named("Bo").with_seat_token(token), Link::wan());
        table.wait_for(again, State::Lobby, 5.0);
        table.network.restore(table.peers[1].node);
        table.wait_for(1, State::Ended(Reason::Replaced), 20.0);
        assert_eq!(table.peers[again].player().get(), 4);
        assert_eq!(table.peers[0].session.members().len(), 3);
    }
}

#[test]
fn a_download_that_is_cut_off_goes_on_from_where_it_was() {
    const MB: u64 = 1_000_000;
    for (seed, rules) in (0..).zip(both_policies(2)) {
        let mut table = wan(seed, rules.with_max_players(3), 1);
        table.peers[0].ballast = noise(20 * MB as usize);
        let late = table.join(named("Late"), Link::wan());
        let done = |table: &Table| {
            let progress = table.peers[late].session.download_progress();
            progress.map(|it| it.done_bytes)
        };
        for until in [8 * MB, 17 * MB] {
            table.run_until(120.0, |table| done(table) >= Some(until));
            table.cut_off(late, 12.0);
            assert_eq!(table.peers[late].session.state(), State::Reconnecting);
            table.run_until(15.0, |table| done(table).is_some());
            assert!(done(&table) >= Some(until), "{:?}", done(&table));
        }
        table.wait_for(late, State::Running, 60.0);
        let received = table.peers[late].session.stats().bytes_received;
        assert!(received < 23 * MB, "{received}");
        assert!(table.peers[late].ballast == table.peers[0].ballast);
        table.run(1.0);
        table.finish_in_sync(0..3);
    }
}

#[test]
fn no_deadline_fires_while_a_save_goes_out_over_a_thin_line() {
    let world = saved(&World::default(), &noise(6_000_000));
    let rules = MatchConfig::new(2).with_saved_game(Tick::new(100), world);
    let mut table = Table::host(1, named("Ana"), rules, Workload::Pad);
    table.join(named("Bo"), link(30).with_rate_limit(45_000, secs(0.2)));
    let took = table.wait_for(1, State::Running, 400.0);
    assert!(took > 130.0, "{took}");
    assert_eq!(table.peers[1].stream[0].0, 100);
    table.finish_in_sync(0..2);
}

#[test]
fn whoever_is_kicked_while_cut_off_stays_out_and_hears_why() {
    // Before the host has noticed the outage, and after.
    for noticed_for in [2.0, 15.0] {
        let mut table = wan(1, MatchConfig::new(2), 1);
        let watcher = table.join(named("Watcher").with_spectating(true), Link::wan());
        table.run(2.0);
        let token = table.peers[1].session.seat_token().unwrap();
        for index in [1, watcher] {
            table.network.isolate(table.peers[index].node);
        }
        table.run(noticed_for);
        let guests = table.peers[0].session.members()[1..].to_vec();
        for member in guests {
            table.peers[0].session.kick(&member, "bye").unwrap();
        }
        table.run(15.0);
        for index in [1, watcher] {
            table.network.restore(table.peers[index].node);
        }
        let restarted = restart(&mut table, token);
        table.run(15.0);
        for index in [1, watcher, restarted] {
            assert_eq!(
                table.peers[index].ended(),
                Some(Reason::Kicked("bye".into()))
            );
        }
        assert_eq!(table.peers[0].session.members().len(), 1);
    }
}

#[test]
fn a_spectator_who_is_cut_off_gives_way_to_one_who_is_here() {
    let mut table = wan(1, MatchConfig::new(1).with_max_spectators(1), 0);
    let first = table.join(named("First").with_spectating(true), Link::wan());
    table.run(2.0);
    table.network.isolate(table.peers[first].node);
    table.run(12.0);
    assert_eq!(
        table.peers[0].session.members()[1].activity(),
        Activity::Dropped
    );
    let second = table.join(named("Second").with_spectating(true), Link::wan());
    table.wait_for(second, State::Running, 5.0);
    table.network.restore(table.peers[first].node);
    table.wait_for(first, State::Ended(Reason::SeatGiven), 15.0);
}

#[test]
fn when_only_a_diverged_world_is_left_joiners_get_that() {
    for (seed, rules) in (0..).zip(both_policies(3)) {
        let mut table = wan(seed, rules, 2);
        table.peers[0].world.parts.push(7);
        table.run(3.0);
        let named_in_verdict = table.peers[0].session.verdict().unwrap().players();
        assert_eq!(named_in_verdict, [PlayerId::new(0)]);
        table.peers[1..]
            .iter_mut()
            .for_each(|it| it.session.leave(""));
        table.run(1.0);
        let again = ["Bo", "Cy"].map(|name| table.join(named(name), Link::wan()));
        table.wait_for(again[1], State::Running, 5.0);
        finish_alike(&mut table, &[0, again[0], again[1]]);
        assert_eq!(table.peers[again[0]].world.parts, [7]);
    }
}

#[test]
fn a_sound_world_that_is_cut_off_is_waited_for_and_then_replaced() {
    for (outage, parts) in [(25.0, &[][..]), (55.0, &[7])] {
        let mut table = wan(1, MatchConfig::new(3), 2);
        table.peers[0].world.parts.push(7);
        table.run(3.0);
        table.peers[1].session.leave("");
        table.network.isolate(table.peers[2].node);
        table.run(12.0);
        let late = table.join(named("Late"), Link::wan());
        table.cut_off(2, outage - 12.0);
        table.wait_for(2, State::Running, 20.0);
        table.wait_for(late, State::Running, 20.0);
        finish_alike(&mut table, &[2, late]);
        assert_eq!(table.peers[late].world.parts, parts);
    }
}

#[test]
fn a_spectators_world_carries_a_relays_match_through_a_crash_of_its_players() {
    let mut table = relay(1, MatchConfig::new(1), 1);
    let watcher = table.join(named("Watcher").with_spectating(true), Link::wan());
    table.run(8.0);
    let token = table.crash(0);
    let again = restart(&mut table, token);
    table.wait_for(again, State::Running, 5.0);
    assert!(table.peers[again].tick() > 600);
    finish_alike(&mut table, &[watcher, again]);
}

#[test]
fn when_all_of_a_relays_players_crash_they_play_anew() {
    for (seed, rules) in (0..).zip(both_policies(3)) {
        for (with_tokens, back_after) in [(0, 0.0), (0, 12.0), (1, 3.0), (3, 3.0)] {
            let mut table = relay(seed, rules.clone(), 3);
            let tokens = [0, 1, 2].map(|index| table.crash(index));
            table.run(back_after);
            let again = [0, 1, 2].map(|index| match index < with_tokens {
                true => table.join(named("Again").with_seat_token(tokens[index]), Link::wan()),
                false => table.join(named("Again"), Link::wan()),
            });
            table.run_until(30.0 - back_after, |table| {
                again.iter().all(|&it| !table.peers[it].stream.is_empty())
            });
            assert_eq!(table.peers[again[0]].stream[0].0, 0);
            table.finish_in_sync(again);
        }
    }
}

#[test]
fn a_stranger_does_not_end_a_relays_match_whose_players_are_cut_off() {
    let mut table = relay(1, MatchConfig::new(2), 2);
    let early = table.join(named("Early"), Link::wan());
    table.wait_for(early, State::Ended(Reason::Full), 1.0);
    table.network.isolate(table.peers[0].node);
    table.network.isolate(table.peers[1].node);
    let stranger = table.join(named("Stranger"), Link::wan());
    table.cut_off(0, 40.0);
    table.cut_off(1, 0.0);
    table.run(15.0);
    assert_eq!(table.peers[stranger].ended(), Some(Reason::Full));
    table.finish_in_sync(0..2);
}

#[test]
fn a_strict_relay_goes_on_after_everyone_is_cut_off_during_a_draft() {
    for (seed, players) in (0..12).zip([1, 2, 3].into_iter().cycle()) {
        let mut table = relay(seed, strict(players), players);
        // Drafts still get through, and the inputs that complete them don't.
        for peer in &mut table.peers {
            table.network.cut(peer.node, table.host);
            peer.session.set_input(&RawBytes(vec![seed as u8])).unwrap();
        }
        table.run(30.0);
        let stalled_at = table.peers[0].tick();
        for peer in &table.peers {
            table.network.heal(peer.node, table.host);
        }
        table.run(20.0);
        assert!(table.peers.iter().all(|it| it.tick() > stalled_at + 100));
        finish_alike(&mut table, &Vec::from_iter(0..players));
        for peer in &table.peers {
            assert_eq!(peer.world.commands[&peer.player()], peer.given);
        }
    }
}

#[test]
fn a_player_whose_address_changes_plays_again_within_three_seconds() {
    for (seed, rules) in (0..10).zip(both_policies(3).into_iter().cycle()) {
        // Nobody drops, so no grace is needed.
        let mut table = wan(seed, rules.with_rejoin_grace(secs(0.0)), 2);
        table.network.change_address(table.peers[2].node);
        table.peers[2].command(8).unwrap();
        let given = table.peers[2].given;
        let took = table.run_until(3.0, |table| {
            let peer = &table.peers[2];
            peer.world.commands[&peer.player()] >= given && peer.session.state() == State::Running
        });
        println!("seed {seed}: {took:.2} s");
        table.run(15.0);
        table.finish_in_sync(0..3);
        assert_eq!((table.peers[0].roster.len(), table.peers[2].loads), (3, 0));
    }
}

#[test]
fn an_outage_within_the_time_out_keeps_the_connection() {
    for seed in 0..20 {
        let mut table = wan(seed, MatchConfig::new(2), 1);
        table.cut_off(1, 1.0 + seed as f64 * 0.4);
        table.run(12.0);
        assert!(!table.peers[1].has_heard(|it| matches!(it, Event::Reconnecting(_))));
        table.finish_in_sync(0..2);
    }
}

#[test]
fn of_two_sessions_with_one_token_the_older_ends() {
    for older_is_cut_off in [false, true] {
        let mut table = wan(1, MatchConfig::new(2), 1);
        let token = table.peers[1].session.seat_token().unwrap();
        if older_is_cut_off {
            table.network.isolate(table.peers[1].node);
        }
        let newer = restart(&mut table, token);
        table.run(25.0);
        table.network.restore(table.peers[1].node);
        table.run(20.0);
        assert_eq!(table.peers[1].ended(), Some(Reason::Replaced));
        finish_alike(&mut table, &[0, newer]);
        assert_eq!(table.roster_of(0)[2..], ["Dropped 1", "Returned 1"]);
    }
}
