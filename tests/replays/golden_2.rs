//! A replay of version 2, which pins what that added: ids, accounts, member data, a reassigned seat,
//! merged inputs, a change of speed, and the checksum of a hash set.
//!
//! The file and the game here never change: a new format gets a new version and a new file.

use std::collections::HashSet;
use std::io::Cursor;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwire::sim::Link;
use tickwire::{
    Advance, Game, MatchConfig, PlayerId, Reason, RosterChange, Session, SessionConfig, Simulation,
    State, Step, Tick,
};

use crate::disk::Disk;
use crate::golden::read;
use crate::party::{Guest, Party, game};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Annals {
    story: Vec<String>,
    merged: HashSet<u8>,
    /// Depends on the tick of every input.
    tally: u64,
}

impl Game for Annals {
    type Input = u8;
    type Command = ();
}

impl Simulation for Annals {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        for change in tick.roster_changes() {
            self.story.push(match change {
                RosterChange::Joined {
                    player,
                    name,
                    member,
                    account,
                    data,
                    ..
                } => format!("{player} joins as {name}, {member}, {account:?}, {data:?}"),
                RosterChange::Reassigned {
                    player,
                    name,
                    member,
                    ..
                } => format!("{player} goes to {name}, {member}"),
                RosterChange::Dropped { player, .. } => format!("{player} drops"),
                RosterChange::Returned { player, .. } => format!("{player} returns"),
                RosterChange::Left {
                    player,
                    reason: Reason::Banned(text),
                    ..
                } => format!("{player} is banned for {text}"),
                other => panic!("{other:?}"),
            });
        }
        for (player, &input) in tick.inputs() {
            self.merged.extend(tick.merged_inputs(player));
            self.tally += u64::from(input) * tick.tick().get();
        }
    }
}

const STORY: [&str; 6] = [
    r#"0 joins as Ana, 1, Some(Game("ana")), [7]"#,
    "1 joins as Bo, 2, None, []",
    "1 drops",
    "1 goes to Cy, 3",
    "1 returns",
    "1 is banned for spam",
];

/// The match that the file was made from, as its host recorded it.
fn play_match() -> Vec<u8> {
    let config = SessionConfig::new(game())
        .with_name("Ana")
        .with_host_account("ana")
        .with_timeout(Duration::from_secs(2))
        .with_replay_snapshot_interval(50);
    let mut party = Party::<Annals>::host(config, MatchConfig::new(2).with_tick_rate(20));
    let (disk, seat) = (Disk::default(), PlayerId::new(1));
    party.guests[0].session.record(disk.writer()).unwrap();
    party.guests[0].session.set_member_data([7]).unwrap();
    let bo = party.join("Bo", Link::wan());
    party.run_until(|guest| guest.world.story.len() == 2);
    for stick in 1..=60 {
        party.guests[0].session.set_input(&stick).unwrap();
        party.run(1);
    }
    party.network.kill(bo);
    party.guests.pop();
    party.run_until(|guest| guest.world.story.len() == 3);
    party.guests[0].session.open_seat(seat).unwrap();
    party.join("Cy", Link::wan());
    party.run_until(|guest| guest.world.story.len() == 5);
    let host = &mut party.guests[0].session;
    let cy = host.member(seat).unwrap().clone();
    host.ban(&cy, "spam").unwrap();
    host.set_speed(2.0).unwrap();
    party.run(120);
    party.finish();
    assert!(party.guests[0].session.wait_closed(Duration::from_secs(60)));
    disk.file()
}

/// Returns the last tick, the last tally, and how many inputs were merged.
fn check_replay(file: &[u8]) -> (u64, u64, usize) {
    assert_eq!(file[8..12], 2u32.to_le_bytes());
    let viewer = Guest::<Annals>::replay(file);
    assert_eq!(viewer.world.story, STORY);
    assert_eq!(viewer.session.state(), State::Ended(Reason::Finished));
    assert_eq!(viewer.session.speed().wanted(), 2.0);
    let end = viewer.session.tick();
    assert_eq!(viewer.session.stats().last_agreed, Some(end));

    // From each snapshot, the same end.
    for tick in (55..end.get()).step_by(50) {
        let mut session = Session::<Annals>::replay(Cursor::new(file.to_vec()), &game()).unwrap();
        session.seek(Tick::new(tick)).unwrap();
        session.set_replay_speed(f64::INFINITY).unwrap();
        session.poll(Instant::now());
        let (mut world, first) = (Annals::default(), session.next_step().unwrap());
        assert!(matches!(first, Step::Load(_)));
        first.apply(&mut world).unwrap();
        session.drive(&mut world).unwrap();
        assert_eq!((&world, session.verdict()), (&viewer.world, None));
    }
    (end.get(), viewer.world.tally, viewer.world.merged.len())
}

#[test]
fn the_version_2_replay_plays() {
    assert_eq!(check_replay(&read("replay-2.bin")), (159, 748_580, 39));
}

#[test]
fn the_same_match_played_today_is_of_version_2_and_tells_the_same_story() {
    let file = play_match();
    let (_, _, merged) = check_replay(&file);
    assert!(merged >= 20, "{merged}");
}
