//! Speeds, pauses, seeking, and a game that plays a recording differently.

use tickwire::sim::Link;
use tickwire::{Error, Event, MatchConfig, Reason, State, Tick};

use crate::table::{Table, Workload, named, replayed};
use crate::viewer::{Viewer, record, recorded};

#[test]
fn each_speed_gives_its_share_of_ticks_even_when_set_in_every_frame() {
    let (file, live) = recorded(named("host"), Workload::Rts, 40.0);
    for speed in [0.0, 0.25, 1.0, 3.0, 20.0] {
        let mut viewer = Viewer::open(&file).unwrap();
        for _ in 0..=100 {
            viewer.peer.session.set_replay_speed(speed).unwrap();
            viewer.run(1);
        }
        assert_eq!(viewer.peer.tick(), (100.0 * speed) as u64, "at {speed}");
        assert!(live.stream.starts_with(&viewer.peer.stream));
    }
    let mut session = Viewer::open(&file).unwrap().peer.session;
    for speed in [-1.0, f64::NAN] {
        assert_eq!(session.set_replay_speed(speed), Err(Error::InvalidSpeed));
    }
}

#[test]
fn a_pause_is_told_on_its_tick_and_takes_no_time() {
    let mut table = Table::host(1, named("host"), MatchConfig::new(2), Workload::Pad);
    let disk = record(&mut table, 0);
    table.seat(&[Link::wan()]);
    for (paused, seconds) in [(false, 1.0), (true, 20.0), (false, 2.0)] {
        table.peers[0].session.set_paused(paused).unwrap();
        table.run(seconds);
    }
    table.finish_in_sync(0..2);
    let mut viewer = Viewer::open(&disk.file()).unwrap();
    viewer.run(151);
    assert_eq!(viewer.peer.meter.polls_by_ticks, [1, 150, 0, 0]);
    let pauses = |events: &[Event]| -> Vec<_> {
        let is_pause = |it: &&Event| matches!(it, Event::Paused { .. } | Event::Resumed { .. });
        events
            .iter()
            .filter(is_pause)
            .map(|it| format!("{it:?}"))
            .collect()
    };
    assert_eq!(pauses(&viewer.peer.events).len(), 2);
    assert_eq!(pauses(&viewer.peer.events), pauses(&table.peers[1].events));
}

#[test]
fn no_tick_comes_while_the_game_is_loading() {
    let mut viewer = Viewer::open(&recorded(named("host"), Workload::Pad, 1.0).0).unwrap();
    viewer.peer.stuck_loading = true;
    viewer.run(10);
    assert_eq!(
        (viewer.peer.tick(), viewer.peer.session.state()),
        (0, State::Loading)
    );
    viewer.peer.session.finish_loading();
    viewer.run(20);
    assert!(viewer.peer.tick() >= 20);
}

#[test]
fn a_seek_lands_on_its_tick_by_the_shortest_way() {
    for interval in [0, 300, 2500] {
        let config = named("host").with_replay_snapshot_interval(interval as u32);
        let (file, live) = recorded(config, Workload::Rts, 60.0);
        let mut viewer = Viewer::open(&file).unwrap();
        let mut rng = tickwire::sim::Rng::new(interval);
        let fixed = [0, 1000, 2000, 2001, 2001, 300, 0, 3500, 1];
        for tick in fixed.into_iter().chain((0..60).map(|_| rng.below(3600))) {
            let from = viewer.peer.tick();
            let ran = viewer.seek(tick);
            assert_eq!(viewer.peer.tick(), tick);
            assert!(live.stream[..tick as usize].ends_with(&ran));
            assert!(tick == 0 || viewer.peer.world.hash == live.stream[tick as usize - 1].1);
            let most = match tick.checked_sub(from) {
                Some(ahead) if ahead <= 600 || interval == 0 => ahead,
                _ if interval == 0 => tick,
                ahead => ahead.unwrap_or(tick).min(interval + 8),
            };
            assert!(
                ran.len() as u64 <= most,
                "{} ticks from {from} to {tick}",
                ran.len()
            );
        }
        viewer.seek(u64::MAX);
        assert_eq!(
            (viewer.peer.ended(), &viewer.peer.world),
            (live.ended(), &live.world)
        );
        viewer.seek(3000);
        viewer.peer.session.set_replay_speed(1.0).unwrap();
        viewer.run(60);
        assert_eq!(viewer.peer.stream, live.stream[3000..3060]);
        assert_eq!(viewer.peer.session.verdict(), None);
    }
}

#[test]
fn a_seek_to_before_a_late_recordings_beginning_goes_to_that_beginning() {
    let mut table = Table::running(2, MatchConfig::new(2), &[Link::wan()], Workload::Rts);
    table.run(5.0);
    let spectator = table.join(named("S").with_spectating(true), Link::wan());
    let disk = record(&mut table, spectator);
    table.run(40.0);
    table.finish_in_sync(0..3);
    let live = &table.peers[spectator].stream;
    let (mut viewer, first) = (Viewer::open(&disk.file()).unwrap(), live[0].0);
    assert_eq!(viewer.seek(first + 100), live[..100]);
    assert_eq!(viewer.seek(first + 2000), live[100..2000]);
    assert_eq!((viewer.seek(0), viewer.peer.tick()), (vec![], first));
}

#[test]
fn the_first_checked_tick_that_differs_is_named_once() {
    let (file, _) = recorded(named("host"), Workload::Rts, 10.0);
    let mut viewer = Viewer::open(&file).unwrap();
    viewer.seek(130);
    viewer.peer.world.hash ^= 1;
    viewer.seek(u64::MAX);
    let [
        Event::Started,
        Event::Desync(verdict),
        Event::Ended(Reason::Finished),
    ] = &viewer.peer.events[..]
    else {
        panic!("{:?}", viewer.peer.events);
    };
    assert_eq!(
        (verdict.last_agreed(), verdict.tick()),
        (Some(Tick::new(120)), Tick::new(180))
    );
    assert_eq!(replayed(file).unwrap().session.verdict(), None);
}
