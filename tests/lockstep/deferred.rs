//! Games that finish their `Inspect` and `Save` steps later.

use std::io::Cursor;
use std::time::Instant;

use tickwire::sim::{Link, Network};
use tickwire::{Event, MatchConfig, Reason, Session, State, Step, StepError, Tick};

use crate::disk::Disk;
use crate::table::{FRAME, Table, Workload, World, both_policies, game, named, replayed, secs};

/// Three players who answer 20, 30 and 40 polls late, with a seat to spare.
fn deferring(seed: u64, rules: MatchConfig) -> Table {
    let rules = rules.with_max_players(4).with_repairs(1);
    let mut table = Table::running(seed, rules, &[Link::wan(); 2], Workload::Rts);
    for (peer, polls) in table.peers.iter_mut().zip([20, 30, 40]) {
        peer.defers_by = Some(polls);
    }
    table.run(2.0);
    table
}

#[test]
fn play_a_late_join_and_a_recording_go_on_while_steps_are_open() {
    for (seed, rules) in (0..3).flat_map(|seed| both_policies(3).map(|it| (seed, it))) {
        let mut table = deferring(seed, rules.with_input_delay(8));
        let disk = Disk::default();
        table.peers[1].session.record(disk.writer()).unwrap();
        table.peers[0].session.set_paused(seed == 1).unwrap();
        let joiner = table.join(named("Late"), Link::wan());
        table.run_until(5.0, |table| table.peers[joiner].loads == 1);
        table.peers[0].session.set_paused(false).unwrap();
        table.wait_for(joiner, State::Running, 5.0);
        table.cut_off(2, [0.5, 3.0, 12.0][seed as usize]);
        table.wait_for(2, State::Running, 20.0);
        table.run(5.0);
        table.reset_meters();
        table.run(5.0);
        assert!(table.peers[0].meter.smooth() > 0.95);
        table.finish_in_sync(0..4);
        let is_fault = |it: &Event| matches!(it, Event::StepFailed(_) | Event::Unchecked(_));
        assert!(!table.peers.iter().any(|peer| peer.has_heard(is_fault)));
        let viewer = replayed(disk.file()).unwrap();
        assert!(viewer.stream.len() > 600 && table.peers[1].stream.ends_with(&viewer.stream));
        assert_eq!(viewer.session.verdict(), None);
    }
}

#[test]
fn a_desync_is_named_and_repaired_from_late_answers() {
    for (seed, rules) in (0..3).flat_map(|seed| both_policies(3).map(|it| (seed, it))) {
        let mut table = deferring(seed, rules);
        table.peers[2].world.hash ^= 1;
        let is_repaired = |it: &Event| matches!(it, Event::Repaired(_));
        table.run_until(10.0, |table| table.peers[2].has_heard(is_repaired));
        let report = table.peers[0].events.iter().find_map(|event| match event {
            Event::Report(report) => Some(report.to_string()),
            _ => None,
        });
        assert!(report.unwrap().contains("\nhash: "));
        table.run(3.0);
        table.finish();
        assert_eq!(table.peers[2].world, table.peers[0].world);
    }
}

#[test]
fn a_game_that_never_answers_stops_and_holds_nobody_up() {
    let mut table = deferring(0, MatchConfig::new(3));
    table.peers[2].defers_by = Some(1 << 40);
    let tick = table.peers[2].tick();
    table.reset_meters();
    let is_dropped = |it: &Event| matches!(it, Event::MemberDropped(_, Reason::TooFarBehind));
    table.run_until(60.0, |table| table.peers[0].has_heard(is_dropped));
    assert!(table.peers[2].tick() <= tick + 8 * 60);
    assert!(table.peers[1].meter.smooth() > 0.98);
}

#[test]
fn a_step_can_be_finished_on_another_thread_and_dropping_it_is_a_failure() {
    let rules = MatchConfig::new(1).with_checksum_interval(1);
    let mut session = Session::<World>::offline(named("Ana"), rules).unwrap();
    let (mut now, mut open) = (Instant::now(), Vec::new());
    while open.len() < 2 {
        now += FRAME;
        session.poll(now);
        while let Some(step) = session.next_step() {
            if let Step::Inspect(state) = step {
                open.push((state.tick(), state.defer()));
            }
        }
    }
    let (dropped, _) = open.remove(0);
    let answer =
        |(_, step): (_, tickwire::DeferredInspect)| step.resume(|it| it.part("n", &1).finish());
    std::thread::spawn(move || open.into_iter().for_each(answer))
        .join()
        .unwrap();
    session.poll(now);
    let failures = std::iter::from_fn(|| session.next_event()).filter_map(|event| match event {
        Event::StepFailed(error) => Some(error),
        _ => None,
    });
    assert_eq!(Vec::from_iter(failures), [StepError::NotInspected(dropped)]);
}

#[test]
fn answers_that_come_too_late_for_the_speed_slow_the_match() {
    for (late, speed, interval, polls) in [
        (0, 8.0, 60, 90),
        (1, 8.0, 60, 90),
        (0, 1.0, 1, 12),
        (0, 1.0, 60, 600),
    ] {
        let rules = MatchConfig::new(2).with_checksum_interval(interval);
        let mut table = Table::running(1, rules, &[Link::wan()], Workload::Pad);
        table.peers[late].defers_by = Some(polls);
        table.peers[0].session.set_speed(speed).unwrap();
        table.run(60.0);
        table.reset_meters();
        table.run(30.0);
        let holder = table.peers[0].session.speed().held_by();
        let delay = table.peers[late].meter.delay_ms();
        assert!(
            holder.is_some_and(|it| it.index() == late) && delay < 200.0,
            "{holder:?}, {delay}"
        );
        table.peers[late].defers_by = Some(1);
        table.run_until(30.0, |table| {
            table.peers[0].session.speed().held_by().is_none()
        });
        table.finish_in_sync(0..2);
    }
}

#[test]
fn a_seek_straight_after_a_deferred_check_is_no_desync() {
    let mut player = Session::<World>::offline(named("Ana"), MatchConfig::new(1)).unwrap();
    let (disk, mut now) = (Disk::default(), Instant::now());
    player.record(disk.writer()).unwrap();
    let mut frame = |session: &mut Session<World>, stop_at| {
        now += FRAME;
        session.poll(now);
        while let Some(step) = session.next_step() {
            if let Step::Inspect(state) = step {
                let tick = state.tick().get();
                state.defer().resume(|it| it.part("tick", &tick).finish());
                if tick == stop_at {
                    return true;
                }
            }
        }
        false
    };
    (0..400).for_each(|_| _ = frame(&mut player, u64::MAX));
    player.leave("");
    assert!(player.wait_closed(secs(2.0)));

    let mut viewer = Session::replay(Cursor::new(disk.file()), &game()).unwrap();
    assert!((0..400).any(|_| frame(&mut viewer, 180)));
    viewer.seek(Tick::new(10)).unwrap();
    assert!((0..400).any(|_| frame(&mut viewer, 240)));
    for event in std::iter::from_fn(|| viewer.next_event()) {
        assert!(
            !matches!(event, Event::Desync(_) | Event::StepFailed(_)),
            "{event:?}"
        );
    }
}

#[test]
fn a_dump_that_is_dropped_is_a_failure_and_no_evidence() {
    let net = Network::new(1);
    let listener = net.listen();
    let guest = Session::<World>::join(net.connect(&listener, Link::lan()), named("Bo")).unwrap();
    let host = Session::host(listener, named("Ana"), MatchConfig::new(2)).unwrap();
    let (mut sessions, mut events) = ([host, guest], Vec::new());
    for _ in 0..240 {
        net.advance(FRAME);
        for (index, session) in sessions.iter_mut().enumerate() {
            session.poll(net.now());
            while let Some(step) = session.next_step() {
                match step {
                    Step::Inspect(it) if index == 1 && it.tick().get() % 60 != 0 => {
                        drop(it.defer())
                    }
                    Step::Inspect(it) => it.part("odd", &index).part("same", &7).finish(),
                    _ => {}
                }
            }
            events.extend(std::iter::from_fn(|| session.next_event()));
        }
    }
    assert!(
        events
            .iter()
            .any(|it| matches!(it, Event::StepFailed(StepError::NotInspected(_))))
    );
    let report = events.iter().find_map(|event| match event {
        Event::Report(report) => Some(report),
        _ => None,
    });
    let sides = report.unwrap().sides();
    assert_eq!(sides.iter().filter(|it| it.dump().is_some()).count(), 1);
}
