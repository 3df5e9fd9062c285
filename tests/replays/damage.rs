//! A file that is cut, changed or foreign says so, and never plays a wrong tick.

use std::io::Cursor;

use tickwire::replay::ReplayError;
use tickwire::{Error, Event, GameId, Session};
use xxhash_rust::xxh3::xxh3_64;

use crate::table::{Peer, Workload, World, game, named, replayed};
use crate::viewer::{Viewer, recorded};

fn sample() -> (Vec<u8>, Peer) {
    let config = named("host").with_replay_snapshot_interval(100);
    recorded(config, Workload::Rts, 4.0)
}

/// Plays a bad file, and returns its error and how many ticks came first, all of them right.
#[track_caller]
fn play(file: &[u8], live: &Peer) -> (ReplayError, u64) {
    let viewer = match replayed(file.to_vec()) {
        Ok(viewer) => viewer,
        Err(Error::Replay(error)) => return (error, 0),
        Err(error) => panic!("{error}"),
    };
    assert!(live.stream.starts_with(&viewer.stream));
    assert_eq!(viewer.session.verdict(), None);
    let mut seeker = Viewer::open(file).unwrap();
    for tick in [220, 120, 1000] {
        let ran = seeker.seek(tick);
        assert!(ran.iter().all(|it| live.stream[it.0 as usize] == *it));
    }
    match &viewer.events[..] {
        [.., Event::ReplayFailed(error), Event::Ended(_)] => (error.clone(), viewer.tick()),
        events => panic!("{events:?}"),
    }
}

#[test]
fn a_file_cut_at_any_byte_plays_its_whole_blocks_and_says_so() {
    let (file, live) = sample();
    let mut most = 0;
    for len in 0..file.len() {
        let (error, ticks) = play(&file[..len], &live);
        let is_cut = matches!(error, ReplayError::CutShort { offset } if offset <= len as u64);
        assert!(is_cut && ticks >= most, "at {len}: {error}");
        most = ticks;
    }
    assert_eq!(most, live.tick());
}

#[test]
fn a_file_with_any_byte_changed_is_called_damaged() {
    let (mut file, live) = sample();
    for at in 0..file.len() {
        for flip in [1 << (at % 8), 0xff] {
            file[at] ^= flip;
            let (error, _) = play(&file, &live);
            let is_damaged =
                matches!(error, ReplayError::Damaged { offset, .. } if offset <= at as u64);
            assert!(is_damaged || at < 8, "at {at}: {error}");
            file[at] ^= flip;
        }
    }
}

#[test]
fn a_newer_version_another_game_and_another_file_each_say_which() {
    let (file, _) = sample();
    let refusal = |file: &[u8], game: GameId| match Session::<World>::replay(
        Cursor::new(file.to_vec()),
        &game,
    ) {
        Err(Error::Replay(error)) => error,
        other => panic!("{other:?}"),
    };
    let others = [
        GameId::new("chess", "1"),
        GameId::new("table", "2"),
        game().with_content_hash(5),
    ];
    for other in others {
        let (recorded, expected) = (Box::new(game()), Box::new(other.clone()));
        assert_eq!(
            refusal(&file, other),
            ReplayError::WrongGame { recorded, expected }
        );
    }

    let mut newer = file;
    newer[8] = 3;
    let check = xxh3_64(&newer[..12]) as u32;
    newer[12..16].copy_from_slice(&check.to_le_bytes());
    let error = refusal(&newer, game());
    assert!(matches!(
        error,
        ReplayError::NewerVersion {
            found: 3,
            supported: 2,
            ..
        }
    ));

    assert_eq!(
        refusal(b"a list of groceries", game()),
        ReplayError::NotAReplay
    );
    let report = crate::golden::read("report-1.bin");
    assert_eq!(refusal(&report, game()), ReplayError::IsAReport);
}
