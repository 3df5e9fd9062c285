//! Games that finish their `Inspect` and `Save` steps later.

use tickwire::sim::Link;
use tickwire::{Event, MatchConfig, Reason, Session, State, Step, StepError};

use crate::disk::Disk;
use crate::table::{Table, Workload, World, both_policies, named, replayed};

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
    let (mut now, mut open) = (std::time::Instant::now(), Vec::new());
    while open.len() < 2 {
        now += crate::table::FRAME;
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
