//! Entry points for the fuzzer in `fuzz/`, to parsers that the public API reaches only through a whole
//! session or a network. Each takes any bytes, and panics only on a bug.
//!
//! This module exists only in tests and under `--cfg fuzzing`. It is no part of the API.

use bytes::Bytes;

use crate::checksum::PartSums;
use crate::ids::{MemberId, PlayerId};
use crate::lockstep::parsers::{Downstream, Frame, FrameItem, Packer, Upstream};
use crate::lockstep::{
    Call, Control, Evidence, FrameWriter, Hello, MatchConfig, MatchSettings, MatchState, Occupant,
    RosterChange, Stance, Unpacker,
};
pub use crate::rooms::fuzzing::{rooms, rooms_seeds, stored_room, stored_room_seeds};
#[cfg(feature = "websocket")]
pub use crate::websocket::fuzzing::{websocket, websocket_seeds};
use crate::wire::{Reader, written};

/// Reads bytes, and writes what it read.
type Rewrite = fn(&[u8]) -> Option<Vec<u8>>;

const LOCKSTEP_FORMATS: [Rewrite; 9] = [
    |bytes| {
        Upstream::decode(bytes)
            .ok()?
            .map(|it| written(|out| it.encode(out)))
    },
    |bytes| {
        Downstream::decode(bytes)
            .ok()?
            .map(|it| written(|out| it.encode(out)))
    },
    |bytes| Hello::decode(bytes).ok().map(|it| it.encode()),
    |bytes| {
        MatchSettings::decode(bytes)
            .ok()
            .map(|it| written(|out| it.encode(out)))
    },
    |bytes| {
        Evidence::decode(&Bytes::copy_from_slice(bytes))
            .ok()
            .map(|it| it.encode().into())
    },
    |bytes| {
        PartSums::decode(&mut Reader::new(bytes))
            .ok()
            .map(|it| written(|out| it.encode(out)))
    },
    |bytes| {
        let (serial, stance) = Stance::decode(bytes).ok()?;
        Some(written(|out| stance.encode(serial, out)))
    },
    |bytes| {
        let (serial, call) = Call::decode(bytes).ok()?;
        Some(written(|out| call.encode(serial, out)))
    },
    rewrite_frame,
];

fn rewrite_frame(bytes: &[u8]) -> Option<Vec<u8>> {
    let (frame, mut writer) = (Frame::open(bytes).ok()?, FrameWriter::default());
    let read = frame.for_each(|item| {
        match item {
            FrameItem::Control(control) => writer.control(&control),
            FrameItem::Command {
                player,
                piece,
                last,
            } => writer.command(player, piece, last),
            FrameItem::Input(player, input) => writer.input(player, input),
        }
        Ok(())
    });
    read.ok()
        .map(|()| written(|out| writer.finish(frame.advances(), frame.is_draft(), out)))
}

/// Whatever `rewrite` makes of any bytes must be a fixed point of it.
fn check(rewrite: Rewrite, input: &[u8]) {
    if let Some(once) = rewrite(input) {
        assert_eq!(rewrite(&once).as_ref(), Some(&once));
    }
}

/// Reads the bytes as each of lockstep's formats.
pub fn lockstep(input: &[u8]) {
    LOCKSTEP_FORMATS
        .into_iter()
        .for_each(|rewrite| check(rewrite, input));
}

fn settings() -> MatchSettings {
    MatchConfig::new(4)
        .settings(0, None)
        .expect("the defaults are in range")
}

/// The formats that travel only inside others.
pub fn lockstep_seeds() -> Vec<Vec<u8>> {
    let (mut frame, mut sums, player) = (FrameWriter::default(), PartSums::default(), PlayerId(1));
    let ana = Occupant {
        id: MemberId(1),
        name: "Ana".into(),
        ..Occupant::default()
    };
    frame.control(&Control::Roster(RosterChange::joined(player, ana)));
    frame.command(player, b"build", true);
    frame.input(player, Some(b"up"));
    sums.add("units", &7).expect("a number has a checksum");
    vec![
        written(|out| frame.finish(true, false, out)),
        written(|out| sums.encode(out)),
        written(|out| settings().encode(out)),
        Hello::default().encode(),
        written(|out| Stance::default().encode(1, out)),
        written(|out| Call::default().encode(1, out)),
    ]
}

fn pack(state: &MatchState, game: Vec<u8>) -> Vec<u8> {
    Packer::new(state, game.into()).finish().into()
}

fn rewrite_snapshot(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut unpacker = Unpacker::new(Bytes::copy_from_slice(bytes), &settings()).ok()?;
    while !unpacker.is_done() {
        unpacker.work().ok()?;
    }
    Some(pack(&unpacker.state, unpacker.game))
}

/// Expands the bytes as a snapshot.
pub fn snapshot(input: &[u8]) {
    check(rewrite_snapshot, input);
}

/// Snapshots with a chunk that is stored, and with several that are compressed.
pub fn snapshot_seeds() -> Vec<Vec<u8>> {
    let games = [b"world".to_vec(), b"unit".repeat(20_000)];
    games
        .map(|game| pack(&MatchState::new(&settings()), game))
        .into()
}

#[cfg(feature = "discovery")]
pub use lan::{announcement, announcement_seeds};

#[cfg(feature = "discovery")]
mod lan {
    use crate::discovery::announcement::{decode, encode};
    use crate::game_id::GameId;
    use crate::text::is_unsafe;
    use crate::transport::Advert;

    /// Ends an entry here. UTF-8 never has it.
    const END: u8 = 0xff;

    fn write(advert: &Advert) -> Vec<u8> {
        encode(advert, 0)
            .map(|(key, value)| format!("{key}={value}").into_bytes())
            .join(&END)
    }

    pub(super) fn rewrite(bytes: &[u8]) -> Option<Vec<u8>> {
        let entries = bytes.split(|&byte| byte == END).filter_map(|entry| {
            let at = entry.iter().position(|&byte| byte == b'=')?;
            Some((str::from_utf8(&entry[..at]).ok()?, &entry[at + 1..]))
        });
        let advert = decode(&Vec::from_iter(entries))?;
        assert!(!advert.host_name.contains(is_unsafe));
        Some(write(&advert))
    }

    /// Reads the bytes as the entries of a TXT record.
    pub fn announcement(input: &[u8]) {
        super::check(rewrite, input);
    }

    /// What a host announces.
    pub fn announcement_seeds() -> Vec<Vec<u8>> {
        vec![write(&Advert::new(GameId::new("arena", "1.0"), "Ana", 8))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `target` on each seed, which one of `formats` must read, and on it with each byte changed.
    fn replay(target: fn(&[u8]), seeds: Vec<Vec<u8>>, formats: &[Rewrite]) {
        for seed in seeds {
            assert!(
                formats
                    .iter()
                    .any(|rewrite| rewrite(&seed).as_ref() == Some(&seed))
            );
            for at in 0..seed.len() {
                let mut changed = seed.clone();
                changed[at] ^= 1 << (at % 8);
                target(&changed);
                target(&seed[..at]);
            }
        }
    }

    #[test]
    fn the_targets_take_their_seeds_whole_cut_and_changed() {
        replay(lockstep, lockstep_seeds(), &LOCKSTEP_FORMATS);
        replay(snapshot, snapshot_seeds(), &[rewrite_snapshot]);
        #[cfg(feature = "discovery")]
        replay(announcement, announcement_seeds(), &[lan::rewrite]);
    }
}
