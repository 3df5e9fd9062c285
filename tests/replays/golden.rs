//! A replay and a report of a real match, which pin the frames, settings and snapshots inside them.
//!
//! The files and the game here never change: a new format gets a new version and new files.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwire::report::Report;
use tickwire::sim::Link;
use tickwire::{
    Advance, Event, Game, MatchConfig, PauseRule, Policy, Reason, RosterChange, Session,
    SessionConfig, Simulation, State, Tick,
};

use crate::disk::Disk;
use crate::party::{Guest, Party, game};

pub fn read(name: &str) -> Vec<u8> {
    let dir = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/replays/golden");
    std::fs::read(dir.join(name)).unwrap()
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Chronicle {
    story: Vec<String>,
    /// Depends on the tick of every input and command.
    tally: u64,
    gold: u32,
}

impl Game for Chronicle {
    type Input = u8;
    type Command = Vec<u8>;
}

impl Simulation for Chronicle {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        for change in tick.roster_changes() {
            self.story.push(match change {
                RosterChange::Joined { player, name, .. } => format!("{player} joins as {name}"),
                RosterChange::Dropped {
                    player,
                    reason: Reason::TimedOut,
                    ..
                } => format!("{player} drops"),
                RosterChange::Returned { player, .. } => format!("{player} returns"),
                RosterChange::Left {
                    player,
                    reason: Reason::Left,
                    ..
                } => format!("{player} leaves"),
                other => panic!("{other:?}"),
            });
        }
        let mut sum: u64 = tick.inputs().map(|(_, &input)| u64::from(input)).sum();
        for (player, command) in tick.commands() {
            self.story
                .push(format!("{player} orders {} bytes", command.len()));
            sum += command.iter().map(|&byte| u64::from(byte)).sum::<u64>();
        }
        self.tally += sum * tick.tick().get();
    }
}

const STORY: [&str; 8] = [
    "0 joins as Ana",
    "1 joins as Bo",
    "1 orders 3 bytes",
    "0 orders 3000 bytes",
    "2 joins as Cy",
    "1 drops",
    "1 returns",
    "2 leaves",
];

/// The match that the files were made from: the host's recording, and the late joiner's report.
fn play_match() -> (Vec<u8>, Vec<u8>) {
    let config = SessionConfig::new(game())
        .with_name("Ana")
        .with_timeout(Duration::from_secs(2));
    let rules = MatchConfig::new(2)
        .with_max_players(3)
        .with_game_settings(*b"island");
    let rules = rules
        .with_pause_rule(PauseRule::Players)
        .with_input_delay(2);
    let mut party = Party::<Chronicle>::host(
        config.with_replay_snapshot_interval(100),
        rules.with_repairs(1),
    );
    let disk = Disk::default();
    party.guests[0].session.record(disk.writer()).unwrap();
    let bo = party.join("Bo", Link::wan());
    party.guests[1].session.set_input(&5).unwrap();
    party.guests[1].session.command(&vec![1, 2, 3]).unwrap();
    // The first snapshot falls between this command's pieces.
    party.run_until(|guest| guest.session.state() != State::Lobby);
    while party.guests[0].session.tick().get() < 95 {
        party.run(1);
    }
    party.guests[0].session.command(&vec![9; 3000]).unwrap();
    party.run(30);
    for paused in [true, false] {
        party.guests[1].session.set_paused(paused).unwrap();
        party.run(30);
    }
    party.join("Cy", Link::wan());
    party.run_until(|guest| guest.world.story.len() == 5);
    party.guests[2].world.gold = 1;
    party.run_until(|guest| guest.world.gold == 0);
    party.run(60);
    party.network.isolate(bo);
    party.run(200);
    party.network.restore(bo);
    party.run_until(|guest| guest.world.story.len() == 7);
    party.guests[2].session.leave("");
    party.run(31);
    party.finish();
    let report = party.guests[2].events.iter().find_map(|event| match event {
        Event::Report(report) => Some(report.to_bytes()),
        _ => None,
    });
    (disk.file(), report.unwrap())
}

/// Returns the last tick and tally.
fn check_replay(file: &[u8]) -> (u64, u64) {
    let mut viewer = Guest::<Chronicle>::replay(file);
    assert_eq!(viewer.world.story, STORY);
    let [
        Event::Started,
        Event::Paused { by, .. },
        Event::Resumed { .. },
        Event::Ended(Reason::Finished),
    ] = viewer.events[..]
    else {
        panic!("{:?}", viewer.events);
    };
    assert_eq!(by.get(), 1);
    let end = viewer.session.tick();
    assert_eq!(viewer.session.stats().last_agreed, Some(end));

    let settings = viewer.session.settings().unwrap();
    assert_eq!(
        (settings.policy(), settings.pause_rule()),
        (Policy::Paced, PauseRule::Players)
    );
    assert_eq!(
        (settings.tick_rate(), settings.checksum_interval()),
        (60, 60)
    );
    assert_eq!((settings.players(), settings.max_players()), (2, 3));
    assert_eq!((settings.seed(), settings.input_delay()), (1, 2));
    assert_eq!(settings.game_settings(), b"island");

    // From each snapshot, the same end.
    let last = std::mem::take(&mut viewer.world);
    for tick in (105..end.get()).step_by(100) {
        let file = std::io::Cursor::new(file.to_vec());
        let mut session = Session::<Chronicle>::replay(file, &game()).unwrap();
        session.seek(Tick::new(tick)).unwrap();
        session.set_replay_speed(f64::INFINITY).unwrap();
        session.poll(Instant::now());
        let (mut world, first) = (Chronicle::default(), session.next_step().unwrap());
        assert!(matches!(first, tickwire::Step::Load(_)));
        first.apply(&mut world).unwrap();
        session.drive(&mut world).unwrap();
        assert_eq!((&world, session.verdict()), (&last, None));
    }
    (end.get(), last.tally)
}

/// Returns the tick of the desync.
fn check_report(file: &[u8]) -> u64 {
    let report = Report::read(file).unwrap();
    assert!(
        report
            .to_string()
            .ends_with("\nstate.gold: 0 (Ana, Bo) vs 1 (Cy)"),
        "{report}"
    );
    let viewer = Guest::<Chronicle>::replay(&report.replay().unwrap());
    assert_eq!(viewer.world.story, STORY[..5]);
    assert_eq!(
        viewer.session.verdict().unwrap().tick(),
        report.verdict().tick()
    );
    report.verdict().tick().get()
}

#[test]
fn the_first_releases_replay_plays() {
    assert_eq!(check_replay(&read("replay-1.bin")), (611, 3_240_552));
}

#[test]
fn the_first_releases_report_reads_and_its_replay_plays() {
    assert_eq!(check_report(&read("report-1.bin")), 240);
}

#[test]
fn the_same_match_played_today_tells_the_same_story() {
    let (replay, report) = play_match();
    check_replay(&replay);
    check_report(&report);
}
