//! A snapshot: the match state and the game's bytes, compressed and expanded a little at each poll.

use bytes::Bytes;
use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};

use super::limits::MAX_MATCH_STATE_BYTES;
use super::log::read_number;
use super::settings::MatchSettings;
use super::state::MatchState;
use crate::ids::Tick;
use crate::wire::{Malformed, Reader, Writer};

const VERSION: u64 = 2;
const CHUNK_BYTES: usize = 64 * 1024;
/// Half a mebibyte: about a millisecond of work.
const CHUNKS_PER_POLL: usize = 8;

/// The most bytes that a snapshot of this match can take.
pub(crate) fn size_limit(settings: &MatchSettings) -> usize {
    packed_bound(settings.max_snapshot_bytes) + MAX_MATCH_STATE_BYTES
}

/// A chunk that would grow is stored as it is, behind a length of three bytes.
fn packed_bound(game_bytes: usize) -> usize {
    game_bytes + 3 * game_bytes.div_ceil(CHUNK_BYTES)
}

/// The first frame to run after loading this snapshot.
pub(crate) fn next_frame(snapshot: &[u8]) -> Result<u64, Malformed> {
    read_head(&mut Reader::new(snapshot)).map(|(_, frame)| frame)
}

/// The version and the frame.
fn read_head(reader: &mut Reader<'_>) -> Result<(u64, u64), Malformed> {
    match reader.varint()? {
        version @ 1..=VERSION => Ok((version, read_number(reader)?)),
        _ => Err(Malformed::Invalid("snapshot version")),
    }
}

#[derive(Debug)]
pub(crate) struct Packer {
    pub(crate) frame: u64,
    pub(crate) tick: Tick,
    game: Bytes,
    out: Vec<u8>,
    scratch: Vec<u8>,
}

impl Packer {
    pub(crate) fn new(state: &MatchState, game: Bytes) -> Self {
        let (mut out, mut encoded) = (Vec::new(), Vec::new());
        state.encode(&mut encoded);
        out.put_varint(VERSION);
        out.put_varint(state.frame);
        out.put_blob(&encoded);
        out.put_varint(game.len() as u64);
        out.reserve_exact(packed_bound(game.len()));
        Self {
            frame: state.frame,
            tick: state.tick,
            scratch: vec![0; get_maximum_output_size(game.len().min(CHUNK_BYTES))],
            game,
            out,
        }
    }

    /// Does one poll's share, and returns the snapshot once it is whole.
    pub(crate) fn work(&mut self) -> Option<Bytes> {
        for _ in 0..CHUNKS_PER_POLL.min(self.game.len().div_ceil(CHUNK_BYTES)) {
            let chunk = self.game.split_to(self.game.len().min(CHUNK_BYTES));
            match compress_into(&chunk, &mut self.scratch) {
                Ok(len) if len < chunk.len() => self.out.put_blob(&self.scratch[..len]),
                _ => self.out.put_blob(&chunk),
            }
        }
        let done = self.game.is_empty();
        done.then(|| std::mem::take(&mut self.out).into_boxed_slice().into())
    }

    /// Does all the rest at once.
    pub(crate) fn finish(mut self) -> Bytes {
        loop {
            if let Some(packed) = self.work() {
                return packed;
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Unpacker {
    pub(crate) packed: Bytes,
    pub(crate) state: MatchState,
    pub(crate) game: Vec<u8>,
    game_len: usize,
    position: usize,
}

impl Unpacker {
    pub(crate) fn new(packed: Bytes, settings: &MatchSettings) -> Result<Self, Malformed> {
        let mut reader = Reader::new(&packed);
        let (version, frame) = read_head(&mut reader)?;
        let state = reader.blob("the match state's size", MAX_MATCH_STATE_BYTES)?;
        let state = MatchState::decode(version, frame, &mut Reader::new(state), settings)?;
        // LZ4 shrinks by less than 256 to 1, so a short snapshot can't make us reserve much.
        let most = reader.rest().len().saturating_mul(256);
        let game_len =
            reader.bounded("a snapshot's size", settings.max_snapshot_bytes.min(most))?;
        Ok(Self {
            position: packed.len() - reader.rest().len(),
            game: Vec::with_capacity(game_len),
            packed,
            state,
            game_len,
        })
    }

    pub(crate) fn is_done(&self) -> bool {
        self.game.len() == self.game_len
    }

    /// Does one poll's share.
    pub(crate) fn work(&mut self) -> Result<(), Malformed> {
        let mut reader = Reader::new(&self.packed[self.position..]);
        for _ in 0..CHUNKS_PER_POLL {
            let start = self.game.len();
            let len = (self.game_len - start).min(CHUNK_BYTES);
            if len == 0 {
                break;
            }
            let chunk = reader.blob("a snapshot chunk's size", len)?;
            if chunk.len() == len {
                self.game.extend_from_slice(chunk);
                continue;
            }
            self.game.resize(start + len, 0);
            if decompress_into(chunk, &mut self.game[start..]).ok() != Some(len) {
                self.game.truncate(start);
                return Err(Malformed::Invalid("snapshot chunk"));
            }
        }
        self.position = self.packed.len() - reader.rest().len();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::config::MatchConfig;
    use super::*;

    #[test]
    fn a_large_snapshot_is_packed_and_unpacked_over_many_polls() {
        let settings = MatchConfig::new(2).settings(0, None).unwrap();
        let noise = (0..300_000u64)
            .flat_map(|n| xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()).to_le_bytes());
        let game: Vec<u8> = noise.chain(vec![7; 1_000_000]).collect();
        let mut packer = Packer::new(&MatchState::new(&settings), game.clone().into());
        let (polls, packed) = (1..).find_map(|n| Some((n, packer.work()?))).unwrap();
        assert_eq!(polls, 7);
        assert!(packed.len() < 2_500_000);

        let mut unpacker = Unpacker::new(packed, &settings).unwrap();
        for _ in 0..7 {
            assert!(!unpacker.is_done());
            unpacker.work().unwrap();
        }
        assert!(unpacker.is_done() && unpacker.game == game);
    }

    #[test]
    fn a_snapshot_over_the_limit_is_refused_before_it_is_expanded() {
        let config = MatchConfig::new(2).with_max_snapshot_bytes(1000);
        let settings = config.settings(0, None).unwrap();
        let mut packer = Packer::new(&MatchState::new(&settings), vec![0; 1001].into());
        let error = Unpacker::new(packer.work().unwrap(), &settings).unwrap_err();
        assert_eq!(
            error.to_string(),
            "a snapshot's size is 1001, over the limit of 1000"
        );
    }
}
