//! Late join, rejoin and spectators.

use tickwire::sim::Link;
use tickwire::transport::Identity;
use tickwire::{
    Error, Event, MatchConfig, PlayerId, Reason, RosterChange, SeatToken, Session, State,
};

use crate::table::{Table, Workload, both_policies, link, named, noise};

fn is_playing(table: &Table, index: usize) -> bool {
    let last = table.peers[index]
        .roster
        .iter()
        .rfind(|(_, it)| Some(it.player()) == table.peers[index].session.local_player());
    table.peers[index].session.state() == State::Running
        && matches!(
            last,
            Some((
                _,
                RosterChange::Joined { .. } | RosterChange::Returned { .. }
            ))
        )
}

#[test]
fn a_player_joins_through_a_50_mib_snapshot_while_the_others_stay_smooth() {
    let ballast = noise(50 << 20);
    for seed in 0..20 {
        let workload = [Workload::Pad, Workload::Rts][seed as usize % 2];
        let rules = MatchConfig::new(7).with_max_players(8);
        let mut table = Table::running(seed, rules, &[Link::wan(); 6], workload);
        table.peers[0].ballast = ballast.clone();
        table.run(5.0);
        table.reset_meters();
        let late = table.join(named("Late"), Link::wan());
        let mut progress = vec![0];
        let took = table.run_until(120.0, |table| {
            let done = table.peers[late]
                .session
                .download_progress()
                .map(|it| it.done_bytes * 10 / it.total_bytes);
            progress.extend(done.filter(|done| Some(done) != progress.last()));
            is_playing(table, late)
        });
        // A minute in all, so that one lost frame is not a whole percent.
        table.run((60.0 - took).max(0.0));
        let smooth = table.peers[..7]
            .iter()
            .map(|peer| peer.meter.smooth())
            .fold(1.0, f64::min);
        println!("seed {seed}: joined in {took:.1} s, least smooth {smooth:.4}");
        assert!(smooth >= 0.99);
        assert_eq!(progress, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
        assert!(table.peers[late].ballast == ballast);
        table.finish_in_sync(0..8);
    }
}

#[test]
fn on_a_narrow_link_frames_keep_their_priority_over_the_snapshot() {
    let mut table = Table::running(
        1,
        MatchConfig::new(2).with_max_players(3),
        &[Link::wan()],
        Workload::Rts,
    );
    table.peers[0].ballast = noise(50 << 20);
    table.run(5.0);
    let (late, joined_at) = (
        table.join(named("Late"), Link::narrow()),
        table.peers[0].tick(),
    );
    table.run(60.0);
    let session = &table.peers[late].session;
    assert!(session.download_progress().is_some());
    assert!(table.peers[0].tick() - joined_at - (session.stats().frames_waiting as u64) < 30);
    table.run_until(200.0, |table| is_playing(table, late));
    assert!(
        !table.peers[late]
            .events
            .iter()
            .any(|event| matches!(event, Event::Reconnecting(_)))
    );
    table.finish_in_sync(0..3);
}

#[test]
fn two_join_at_once_after_ten_minutes_alone_and_nothing_pauses() {
    for rules in both_policies(1) {
        let mut table = Table::running(2, rules.with_max_players(3), &[], Workload::Rts);
        table.run(600.0);
        table.reset_meters();
        table.join(named("Bo"), link(5));
        table.join(named("Cy"), link(5));
        table.run(5.0);
        assert_eq!(table.peers[0].meter.polls_by_ticks[0], 0);
        assert!(is_playing(&table, 1) && is_playing(&table, 2));
        table.finish_in_sync(0..3);
    }
}

#[test]
fn after_an_outage_a_player_gets_the_same_seat_and_no_command_runs_twice() {
    // A short outage runs the missed frames, and a long one loads a snapshot.
    for (outage, loads) in [(12.0, 0), (30.0, 1)] {
        for (seed, rules) in (0..).zip(both_policies(3).into_iter().cycle().take(8)) {
            let is_paced = seed % 2 == 0;
            let mut table = Table::running(seed, rules, &[Link::wan(); 2], Workload::Rts);
            table.run(3.0 + seed as f64 / 7.0);
            let (node, old_peer) = (
                table.peers[2].node,
                table.peers[0].session.members()[2].peer(),
            );
            table.peers[2].command(3000).unwrap();
            // Commands still get through at first, and their acknowledgements don't.
            table.network.cut(table.host, node);
            table.run(0.1);
            table.network.isolate(node);
            table.run(outage);
            assert_eq!(table.peers[2].session.state(), State::Reconnecting);
            table.peers[2].command(8).unwrap();
            table.network.restore(node);
            table.network.heal(table.host, node);
            table.run_until(20.0, |table| {
                table.peers[2].session.state() == State::Running
            });
            table.run(2.0);
            assert_eq!(table.peers[2].player(), PlayerId::new(2));
            assert!(table.peers[0].session.members()[2].peer() > old_peer);
            assert!(!is_paced || table.peers[2].loads == loads);
            assert!(matches!(
                table.peers[1].roster[3..],
                [
                    (_, RosterChange::Dropped { .. }),
                    (_, RosterChange::Returned { .. })
                ]
            ));
            assert!(matches!(
                table.peers[1].events[..],
                [.., Event::MemberDropped(..), Event::MemberReturned(_)]
            ));
            table.finish_in_sync(0..3);
        }
    }
}

/// Kills peer `index`, and joins in its place with its stored token.
fn restart(table: &mut Table, index: usize) -> usize {
    table.peers[index].workload = Workload::Idle;
    table.run(1.0);
    let stored = format!(
        "{}\r\n",
        table.peers[index].session.seat_token().unwrap().to_hex()
    );
    table.network.kill(table.peers[index].node);
    table.peers[index].session.leave("");
    let again = table.join(
        named("Anyone").with_seat_token(stored.parse().unwrap()),
        link(10),
    );
    table.peers[again].given = table.peers[index].given;
    again
}

#[test]
fn a_restarted_game_reclaims_its_seat_with_the_token_and_never_by_name() {
    for rules in both_policies(2) {
        let mut table = Table::running(4, rules, &[link(10)], Workload::Rts);
        table.run(2.0);
        let again = restart(&mut table, 1);
        table.run(3.0);
        assert!(is_playing(&table, again));
        assert_eq!(table.peers[0].session.members()[1].name(), "P1");

        let forged: SeatToken = "0".repeat(32).parse().unwrap();
        let others =
            [named("P1"), named("P1").with_seat_token(forged)].map(|it| table.join(it, link(10)));
        table.run(1.0);
        assert_eq!(
            others.map(|it| table.peers[it].ended()),
            [Some(Reason::Full), Some(Reason::SeatExpired)]
        );
        table.finish_in_sync([0, again]);
    }
}

#[test]
fn a_steam_players_seat_belongs_to_the_account() {
    let mut table = Table::host(5, named("Host"), MatchConfig::new(2), Workload::Pad);
    let join = |table: &mut Table, id, token: Option<SeatToken>| {
        let transport = table.network.connect(table.host, link(10));
        let node = transport.node();
        table.network.set_identity(
            node,
            Identity::Steam {
                id,
                persona: "Bo".into(),
            },
        );
        let config = token
            .into_iter()
            .fold(named("Bo"), |config, token| config.with_seat_token(token));
        let index = table.add(Session::join(transport, config).unwrap(), node);
        table.run(2.0);
        index
    };
    let first = join(&mut table, 76, None);
    assert_eq!(table.peers[first].session.members()[1].steam_id(), Some(76));
    let token = table.peers[first].session.seat_token();
    let thief = join(&mut table, 77, token);
    assert_eq!(table.peers[thief].ended(), Some(Reason::SeatExpired));
    let second = join(&mut table, 76, None);
    assert_eq!(table.peers[first].ended(), Some(Reason::Replaced));
    table.finish_in_sync([0, second]);
}

#[test]
fn rejoining_at_tick_200_000_takes_no_longer_than_at_the_start() {
    let mut table = Table::running(6, MatchConfig::new(2), &[link(10)], Workload::Pad);
    table.peers[0].ballast = noise(1 << 20);
    let rejoin = |table: &mut Table, index| {
        let again = restart(table, index);
        (
            again,
            table.run_until(20.0, |table| is_playing(table, again)),
        )
    };
    let (index, early) = rejoin(&mut table, 1);
    table.run(200_000.0 / 60.0);
    let (index, late) = rejoin(&mut table, index);
    assert!(
        table.peers[index].tick() > 200_000 && (late - early).abs() < 0.2,
        "{early} {late}"
    );
    table.finish_in_sync([0, index]);
}

#[test]
fn a_spectator_watches_without_a_seat_and_comes_back_by_itself() {
    for rules in both_policies(2) {
        let mut table = Table::running(7, rules, &[link(10)], Workload::Rts);
        let watcher = table.join(named("Watcher").with_spectating(true), Link::wan());
        table.run(3.0);
        let peer = &mut table.peers[watcher];
        assert_eq!(
            (peer.session.local_player(), peer.session.seat_token()),
            (None, None)
        );
        assert_eq!(peer.command(8), Err(Error::NotAPlayer));
        table.reset_meters();
        table.network.isolate(table.peers[watcher].node);
        table.run(15.0);
        table.network.restore(table.peers[watcher].node);
        table.run(5.0);
        assert_eq!(
            (table.peers[0].roster.len(), table.peers[1].meter.smooth()),
            (2, 1.0)
        );
        table.finish_in_sync(0..3);
        assert_eq!(
            table.peers[watcher].session.stats().last_agreed,
            Some(table.peers[0].session.tick())
        );
    }
}

#[test]
fn someone_can_join_a_paused_match_and_take_a_seat_that_was_left() {
    for rules in both_policies(2) {
        let mut table = Table::running(8, rules, &[link(10)], Workload::Rts);
        table.run(2.0);
        table.peers[1].session.leave("");
        table.run(1.0);
        table.peers[0].session.set_paused(true).unwrap();
        table.run(1.0);
        let late = table.join(named("Late"), link(10));
        table.run(2.0);
        assert_eq!(table.peers[late].session.state(), State::Paused);
        table.peers[late].command(8).unwrap();
        table.peers[0].session.set_paused(false).unwrap();
        table.run(2.0);
        assert_eq!(table.peers[late].player(), PlayerId::new(1));
        table.finish_in_sync([0, late]);
    }
}
