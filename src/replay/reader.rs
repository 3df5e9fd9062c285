//! Reads a replay one block at a time, and gives out nothing that has not passed its hashes.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::mem;

use xxhash_rust::xxh3::xxh3_64;

use super::block::{BlockKind, FORMAT_VERSION, HEAD_BYTES, Head};
use super::error::ReplayError;
use super::record::{Header, Record};
use super::signature::{FileKind, SIGNATURE_BYTES};
use crate::checksum::Scheme;
use crate::game_id::GameId;
use crate::ids::Tick;
use crate::reason::Reason;
use crate::wire;

/// A replay being read. It holds one block in memory, however long the file.
#[derive(Debug)]
pub(crate) struct ReplayReader<R> {
    blocks: Blocks<R>,
    header: Header,
    /// The block after the header.
    start: BlockPlace,
    /// How much of the current block of records is unread.
    unread_bytes: usize,
    /// Set once there is nothing more to read, and given from then on.
    outcome: Option<Result<(), ReplayError>>,
}

/// What tells how far a replay has come.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Landmark<'a> {
    Snapshot(Tick),
    Frame(&'a [u8]),
}

/// Where a block begins, and the chain's value there.
#[derive(Debug, Clone, Copy)]
struct BlockPlace {
    offset: u64,
    chain: u64,
}

#[derive(Debug)]
struct Blocks<R> {
    source: BufReader<R>,
    /// How far `source` is past the replay's first byte, which need not be its own first.
    position: u64,
    /// Where the block whose head was read last begins.
    current_offset: u64,
    next: BlockPlace,
    buffer: Vec<u8>,
}

impl<R: Read> Blocks<R> {
    /// Memory grows with the bytes that are there, not with those that are claimed.
    fn read_up_to(&mut self, len: u64) -> Result<(), ReplayError> {
        self.buffer.clear();
        let read = self.source.by_ref().take(len).read_to_end(&mut self.buffer);
        self.position += self.buffer.len() as u64;
        Ok(read.map(drop)?)
    }

    fn read_exactly(&mut self, len: u64) -> Result<(), ReplayError> {
        self.read_up_to(len)?;
        if self.buffer.len() as u64 != len {
            let offset = self.current_offset;
            return Err(ReplayError::CutShort { offset });
        }
        Ok(())
    }

    fn head(&mut self) -> Result<Head, ReplayError> {
        self.current_offset = self.next.offset;
        self.read_exactly(HEAD_BYTES as u64)?;
        let head =
            Head::decode(&self.buffer, self.next.chain).map_err(|error| self.damaged(error))?;
        self.next = BlockPlace {
            offset: self.position + u64::from(head.body_bytes),
            chain: head.chain,
        };
        Ok(head)
    }

    /// Reads the next block, leaving its body in `buffer`.
    fn block(&mut self) -> Result<Head, ReplayError> {
        let head = self.head()?;
        self.body(head).map(|()| head)
    }

    fn body(&mut self, head: Head) -> Result<(), ReplayError> {
        self.read_exactly(head.body_bytes.into())?;
        if xxh3_64(&self.buffer) != head.body_hash {
            return Err(self.damaged("a block doesn't match its hash"));
        }
        Ok(())
    }

    fn damaged(&self, detail: impl ToString) -> ReplayError {
        ReplayError::damaged(self.current_offset, detail)
    }
}

impl<R: Read + Seek> Blocks<R> {
    fn go_to(&mut self, place: BlockPlace) -> Result<(), ReplayError> {
        self.source
            .seek_relative(place.offset.wrapping_sub(self.position) as i64)?;
        (self.position, self.next) = (place.offset, place);
        Ok(())
    }

    fn file_bytes(&mut self) -> Result<u64, ReplayError> {
        let here = self.source.stream_position()?;
        self.position += self.source.seek(SeekFrom::End(0))?.saturating_sub(here);
        Ok(self.position)
    }
}

impl<R: Read> ReplayReader<R> {
    /// Reads as far as the header. `source` needs no buffer of its own.
    pub(crate) fn open(source: R) -> Result<Self, ReplayError> {
        let offset = SIGNATURE_BYTES as u64;
        let mut blocks = Blocks {
            source: BufReader::new(source),
            position: 0,
            current_offset: 0,
            next: BlockPlace { offset, chain: 0 },
            buffer: Vec::new(),
        };
        blocks.read_up_to(offset)?;
        FileKind::Replay
            .check(&blocks.buffer, FORMAT_VERSION)
            .map_err(|error| ReplayError::from_signature(error, FORMAT_VERSION))?;
        if blocks.block()?.kind != Some(BlockKind::Header) {
            return Err(blocks.damaged("it has no header"));
        }
        let header = Header::decode(&mut wire::Reader::new(&blocks.buffer));
        Ok(Self {
            header: header.map_err(|error| blocks.damaged(error))?,
            start: blocks.next,
            blocks,
            unread_bytes: 0,
            outcome: None,
        })
    }

    pub(crate) fn header(&self) -> &Header {
        &self.header
    }

    /// Fails unless `game` can play this replay and compare its checksums. Returns their scheme.
    pub(crate) fn check_game(&self, game: &GameId) -> Result<Scheme, ReplayError> {
        if self.header.game != *game {
            return Err(ReplayError::WrongGame {
                recorded: Box::new(self.header.game.clone()),
                expected: Box::new(game.clone()),
            });
        }
        Scheme::from_version(self.header.checksum_scheme).ok_or(ReplayError::NewerVersion {
            format: "the checksum scheme",
            found: self.header.checksum_scheme,
            supported: Scheme::default().version(),
        })
    }

    /// The error for a record that passed its hashes but makes no sense to the caller.
    pub(crate) fn damaged(&self, detail: impl ToString) -> ReplayError {
        self.blocks.damaged(detail)
    }

    /// The next record, or `None` after the last of a complete file. An error repeats until a seek.
    pub(crate) fn next_record(&mut self) -> Result<Option<Record<'_>>, ReplayError> {
        while self.unread_bytes == 0 {
            if let Some(outcome) = &self.outcome {
                return outcome.clone().map(|()| None);
            }
            match self.next_block() {
                Ok(Some(record)) => return Ok(Some(record)),
                Ok(None) => {}
                Err(error) => self.outcome = Some(Err(error)),
            }
        }
        let body = &self.blocks.buffer;
        let mut unread = wire::Reader::new(&body[body.len() - self.unread_bytes..]);
        match Record::decode(&mut unread) {
            Ok(record) => {
                self.unread_bytes = unread.rest().len();
                Ok(Some(record))
            }
            Err(error) => Err(self.blocks.damaged(error)),
        }
    }

    /// Reads a block, and returns its record if it is of a kind that has just one.
    fn next_block(&mut self) -> Result<Option<Record<'static>>, ReplayError> {
        let head = self.blocks.block()?;
        let body = &mut self.blocks.buffer;
        match head.kind {
            None => {}
            Some(BlockKind::Header) => return Err(self.damaged("it has a second header")),
            Some(BlockKind::Records) => self.unread_bytes = body.len(),
            Some(BlockKind::Snapshot) => {
                let (tick, bytes) = (head.tick, mem::take(body).into());
                return Ok(Some(Record::Snapshot { tick, bytes }));
            }
            Some(BlockKind::End) => {
                let reason =
                    (!body.is_empty()).then(|| Reason::decode(&mut wire::Reader::new(body)));
                let reason = reason.transpose().map_err(|error| self.damaged(error))?;
                self.outcome = Some(Ok(()));
                return Ok(reason.map(Record::End));
            }
        }
        Ok(None)
    }
}

impl<R: Read + Seek> ReplayReader<R> {
    /// Makes the last snapshot at or before `tick` the next record, and returns its tick. If there is
    /// none, it goes back to the start.
    /// It reads only the heads of blocks, and looks no further than a cut or damage.
    pub(crate) fn seek_snapshot(&mut self, tick: Tick) -> Result<Option<Tick>, ReplayError> {
        self.unread_bytes = 0;
        let found = self.find_snapshot(tick);
        let found = found.inspect_err(|error| self.outcome = Some(Err(error.clone())))?;
        self.resume_at(found.map_or(self.start, |(_, place)| place))?;
        Ok(found.map(|(tick, _)| tick))
    }

    /// Shows `each` all frames and snapshots up to the end, a cut or damage, and keeps the reader's place.
    pub(crate) fn survey(&mut self, mut each: impl FnMut(Landmark<'_>)) -> Result<(), ReplayError> {
        let (place, offset) = (self.blocks.next, self.blocks.current_offset);
        let buffer = mem::take(&mut self.blocks.buffer);
        let surveyed = self.survey_blocks(&mut each);
        (self.blocks.buffer, self.blocks.current_offset) = (buffer, offset);
        let back = self.blocks.go_to(place);
        back.inspect_err(|error| self.outcome = Some(Err(error.clone())))?;
        match surveyed {
            Err(error @ ReplayError::Io { .. }) => Err(error),
            _ => Ok(()),
        }
    }

    fn survey_blocks(&mut self, each: &mut impl FnMut(Landmark<'_>)) -> Result<(), ReplayError> {
        let (file_bytes, mut place) = (self.blocks.file_bytes()?, self.start);
        loop {
            self.blocks.go_to(place)?;
            let head = self.blocks.head()?;
            place = self.blocks.next;
            match head.kind {
                Some(BlockKind::Snapshot) if place.offset <= file_bytes => {
                    each(Landmark::Snapshot(head.tick))
                }
                Some(BlockKind::Records) => {
                    self.blocks.body(head)?;
                    let mut records = wire::Reader::new(&self.blocks.buffer);
                    while let Ok(record) = Record::decode(&mut records) {
                        if let Record::Frame(frame) = record {
                            each(Landmark::Frame(frame));
                        }
                    }
                }
                Some(_) => return Ok(()),
                None => {}
            }
        }
    }

    fn find_snapshot(&mut self, tick: Tick) -> Result<Option<(Tick, BlockPlace)>, ReplayError> {
        let file_bytes = self.blocks.file_bytes()?;
        let (mut place, mut found) = (self.start, None);
        loop {
            self.blocks.go_to(place)?;
            let head = match self.blocks.head() {
                Ok(head) if self.blocks.next.offset <= file_bytes => head,
                Err(error @ ReplayError::Io { .. }) => return Err(error),
                _ => return Ok(found),
            };
            match head.kind {
                Some(BlockKind::Snapshot) if head.tick <= tick => found = Some((head.tick, place)),
                // A later snapshot can have an earlier tick, after a rejoin or a repair.
                Some(BlockKind::End) => return Ok(found),
                _ => {}
            }
            place = self.blocks.next;
        }
    }

    fn resume_at(&mut self, place: BlockPlace) -> Result<(), ReplayError> {
        let moved = self.blocks.go_to(place);
        (self.unread_bytes, self.outcome) = (0, moved.clone().err().map(Err));
        moved
    }
}
