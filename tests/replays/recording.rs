//! Whoever records, and from whenever, playback gives the steps that live play gave.

use tickwire::replay::RecordError;
use tickwire::sim::Link;
use tickwire::{Error, Event, GameId, MatchConfig, Reason, Session, SessionConfig, Tick};

use crate::disk::Disk;
use crate::table::{Peer, Table, Workload, World, both_policies, named, replayed, saved};
use crate::viewer::{Viewer, record};

/// Plays the file, which must give `live`'s ticks from its own first on, and end as `live` did.
#[track_caller]
fn assert_plays_as(disk: &Disk, live: &Peer) -> Peer {
    let viewer = replayed(disk.file()).unwrap();
    assert!(!viewer.stream.is_empty() && live.stream.ends_with(&viewer.stream));
    assert!(live.roster.ends_with(&viewer.roster));
    assert_eq!((viewer.ended(), &viewer.world), (live.ended(), &live.world));
    assert_eq!(viewer.session.verdict(), None);
    if viewer.ended() == Some(Reason::Finished) {
        assert_eq!(
            viewer.session.stats().last_agreed,
            Some(live.session.tick())
        );
    }
    assert!(matches!(
        viewer.events[..],
        [Event::Started, .., Event::Ended(_)]
    ));
    viewer
}

fn join_recording(table: &mut Table, config: SessionConfig) -> Disk {
    let index = table.join(config, Link::wan());
    record(table, index)
}

#[test]
fn host_client_late_joiner_rejoiner_and_spectator_each_record_their_match() {
    for (seed, rules) in (0..6).zip(both_policies(3).into_iter().cycle()) {
        let mut table = Table::host(
            seed,
            named("host"),
            rules.with_max_players(4),
            Workload::Rts,
        );
        let mut disks = vec![record(&mut table, 0)];
        for name in ["client", "rejoiner"] {
            disks.push(join_recording(&mut table, named(name)));
        }
        table.run(5.0);
        disks.push(join_recording(&mut table, named("late")));
        disks.push(join_recording(&mut table, named("S").with_spectating(true)));
        table.run(5.0);
        table.network.isolate(table.peers[2].node);
        table.run(15.0);
        table.network.restore(table.peers[2].node);
        table.run(15.0);
        table.finish_in_sync(0..5);
        assert_eq!(
            table.peers[0].roster.len(),
            6,
            "four joins, a drop and a return"
        );
        for (disk, live) in disks.iter().zip(&table.peers) {
            let viewer = assert_plays_as(disk, live);
            assert_eq!((&viewer.stream, viewer.loads), (&live.stream, live.loads));
            assert_eq!(viewer.session.members().len(), 4);
        }
    }
}

#[test]
fn a_recording_can_begin_in_mid_match_or_in_a_pause_and_only_once() {
    for rules in both_policies(2) {
        let mut table = Table::running(1, rules, &[Link::wan()], Workload::Rts);
        table.run(3.0);
        // Its first pieces are in the snapshot, and the rest in the frames.
        table.peers[0].command(50_000).unwrap();
        table.run(0.5);
        let running = record(&mut table, 1);
        let again = table.peers[1].session.record(std::io::sink());
        assert_eq!(again, Err(Error::AlreadyRecording));
        table.peers[0].session.set_paused(true).unwrap();
        table.run(1.0);
        let (paused, tick) = (record(&mut table, 0), table.peers[0].tick());
        table.run(1.0);
        table.peers[0].session.set_paused(false).unwrap();
        table.run(3.0);
        table.finish_in_sync(0..2);
        assert_eq!(assert_plays_as(&running, &table.peers[1]).loads, 1);
        assert_eq!(assert_plays_as(&paused, &table.peers[0]).stream[0].0, tick);
    }
}

#[test]
fn a_relay_records_one_match_after_another_in_its_players_version() {
    for rules in both_policies(2) {
        let any_version = SessionConfig::new(GameId::new("table", ""));
        let mut table = Table::relay(2, any_version, rules, Workload::Rts);
        let mut disk = Disk::default();
        table.relay.as_mut().unwrap().record(disk.writer()).unwrap();
        for _ in 0..2 {
            table.relay_events.clear();
            let players = ["A", "B"].map(|name| table.join(named(name), Link::wan()));
            table.run_until(10.0, |it| {
                it.relay_events.iter().any(|e| matches!(e, Event::Started))
            });
            let next = Disk::default();
            table.relay.as_mut().unwrap().record(next.writer()).unwrap();
            table.run(4.0);
            table.finish_in_sync(players);
            let live = &table.peers[players[0]];
            assert_eq!(assert_plays_as(&disk, live).stream, live.stream);
            disk = next;
            table.run(2.0);
        }
    }
}

#[test]
fn an_offline_game_records_up_to_the_moment_it_is_left() {
    let session = Session::offline(named("solo"), MatchConfig::new(1)).unwrap();
    let (mut solo, disk) = (Viewer::of(session), Disk::default());
    solo.peer.workload = Workload::Rts;
    solo.peer.session.record(disk.writer()).unwrap();
    solo.run(200);
    solo.peer.session.leave("bedtime");
    solo.run(10);
    let viewer = assert_plays_as(&disk, &solo.peer);
    assert_eq!(viewer.stream, solo.peer.stream);
    assert_eq!(viewer.ended(), Some(Reason::Closed("bedtime".into())));
}

#[test]
fn a_dropped_session_still_ends_its_file() {
    let mut table = Table::running(3, MatchConfig::new(2), &[Link::wan()], Workload::Rts);
    let disk = record(&mut table, 1);
    table.run(2.5);
    let Peer { session, world, .. } = table.peers.remove(1);
    drop(session);
    let viewer = replayed(disk.file()).unwrap();
    assert_eq!((viewer.ended(), viewer.world), (Some(Reason::Left), world));
}

#[test]
fn a_match_from_a_saved_game_is_recorded_by_players_and_by_a_relay() {
    let world = World {
        hash: 77,
        ..World::default()
    };
    let rules = MatchConfig::new(2).with_saved_game(Tick::new(1234), saved(&world, &[]));
    let mut hosted = Table::host(4, named("host"), rules.clone(), Workload::Rts);
    let hosts = record(&mut hosted, 0);
    let mut relayed = Table::relay(4, named("relay"), rules, Workload::Rts);
    let relays = Disk::default();
    relayed
        .relay
        .as_mut()
        .unwrap()
        .record(relays.writer())
        .unwrap();
    relayed.join(named("first"), Link::wan());
    for (mut table, first) in [(hosted, hosts), (relayed, relays)] {
        let second = join_recording(&mut table, named("second"));
        table.run(4.0);
        table.finish_in_sync(0..2);
        for disk in [first, second] {
            assert_eq!(assert_plays_as(&disk, &table.peers[1]).stream[0].0, 1234);
        }
    }
}

#[test]
fn a_blocked_writer_stalls_no_frame_and_loses_nothing() {
    let mut table = Table::host(5, named("host"), MatchConfig::new(2), Workload::Rts);
    let disk = Disk::default();
    disk.set_stalled(true);
    table.peers[0].session.record(disk.writer()).unwrap();
    table.seat(&[Link::lan()]);
    table.run(60.0);
    table.finish_in_sync(0..2);
    table.run(5.0);
    assert!(table.peers[0].tick() >= 3600 && disk.so_far(|_| true).is_empty());
    assert!(!table.peers[0].session.is_closed(), "it isn't safe to exit");
    disk.set_stalled(false);
    assert!(table.peers[0].session.wait_closed(crate::table::secs(60.0)));
    assert_plays_as(&disk, &table.peers[0]);
}

#[test]
fn a_failed_write_is_told_once_and_the_match_goes_on_and_can_be_recorded_anew() {
    let mut table = Table::host(6, named("host"), MatchConfig::new(2), Workload::Rts);
    let full = Disk::with_capacity(3000);
    table.peers[0].session.record(full.writer()).unwrap();
    table.seat(&[Link::wan()]);
    table.run(20.0);
    let viewer = replayed(full.file()).unwrap();
    assert!(viewer.tick() > 0 && table.peers[0].stream.starts_with(&viewer.stream));

    let is_told = |event: &&Event| {
        let full = std::io::ErrorKind::StorageFull;
        matches!(event, Event::RecordingFailed(RecordError::Io { kind, .. }) if *kind == full)
    };
    table.run_until(3600.0, |table| {
        std::thread::yield_now();
        table.peers[0].events.iter().any(|event| is_told(&event))
    });
    let second = record(&mut table, 0);
    table.run(3.0);
    table.finish_in_sync(0..2);
    assert_eq!(table.peers[0].events.iter().filter(is_told).count(), 1);
    assert_plays_as(&second, &table.peers[0]);
}

#[test]
fn a_crash_loses_about_a_second() {
    let mut table = Table::host(7, named("host"), MatchConfig::new(1), Workload::Rts);
    let disk = record(&mut table, 0);
    for _ in 0..5 {
        table.run(1.3);
        let live = table.peers[0].tick();
        let file =
            disk.so_far(|file| replayed(file.to_vec()).is_ok_and(|it| it.tick() + 62 >= live));
        assert!(
            table.peers[0]
                .stream
                .starts_with(&replayed(file).unwrap().stream)
        );
    }
}
