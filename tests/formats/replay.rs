//! A recorded match, which pins the frames, settings and snapshots inside the file's blocks.

use std::io::Cursor;
use std::time::Instant;

use tickwire::replay::{Entry, Inspector};
use tickwire::{PlayerId, Reason, Session, State, Tick};

use crate::game::{Purse, game};
use crate::golden;

#[test]
fn the_golden_match_plays_to_its_checksums_from_the_start_and_from_a_snapshot() {
    for from in [0, 200] {
        let file = Cursor::new(golden::read("match-1.twreplay"));
        let mut session = Session::<Purse>::replay(file, &game()).unwrap();
        let mut world = Purse::default();
        session.seek(Tick::new(from)).unwrap();
        session.set_replay_speed(f64::INFINITY).unwrap();
        for _ in 0..10 {
            session.poll(Instant::now());
            session.drive(&mut world).unwrap();
        }
        assert_eq!(session.state(), State::Ended(Reason::Finished));
        assert_eq!((session.tick().get(), session.verdict()), (300, None));
        assert_eq!(world.gold, 150 * 42 + 7);
    }
}

#[test]
fn the_golden_match_can_be_read_without_its_game() {
    let file = golden::read("match-1.twreplay");
    let mut replay = Inspector::open(&file[..]).unwrap();
    assert_eq!((replay.game(), replay.settings().seed()), (&game(), 99));
    let (mut sent, mut checked, mut saved) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(entry) = replay.next_entry().unwrap() {
        match entry {
            Entry::Frame { commands, .. } => sent.extend(commands),
            Entry::Checksum { tick, .. } => checked.push(tick.get()),
            Entry::Snapshot { loaded, .. } => saved.push(loaded),
            _ => {}
        }
    }
    assert_eq!(sent, [(PlayerId::new(0), vec![7])]);
    assert!(checked.ends_with(&[240, 300]), "{checked:?}");
    assert_eq!(saved, [false, false]);
}
