//! The match so far, kept in memory for a desync report.

use std::io::{self, Write};

use super::batch::{Batch, RECORD_OVERHEAD_BYTES};
use super::block::{BlockWriter, FULL_BLOCK_BYTES};
use super::record::{Header, Record};

/// Over sixteen hours of eight players who only steer.
const MAX_RECORD_BYTES: usize = 32 << 20;
/// What is set aside at the start, so that an ordinary match never allocates.
const RESERVED_BYTES: usize = 4 << 20;
/// A snapshot over this size is let go after this long. A world that loaded wrongly has shown by then.
const BIG_SNAPSHOT_BYTES: usize = 16 << 20;
const BIG_SNAPSHOT_SECONDS: u64 = 120;

/// A recording from the match's start, or from the last load, in a bounded amount of memory.
#[derive(Debug)]
pub(crate) struct Tape {
    held: Recording,
    stage: TapeStage,
    frames: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TapeStage {
    Running,
    /// A record has been left out, and so are all after it.
    Full,
    /// It has let go of the snapshot from which it started.
    Empty,
}

/// What a tape held. Hashing and writing it out are left until someone wants the file.
#[derive(Debug, Clone)]
pub(crate) struct Recording {
    header: Header,
    batch: Batch,
}

impl Tape {
    pub(crate) fn new(header: Header) -> Self {
        let batch = Batch::with_capacity(RESERVED_BYTES, RESERVED_BYTES / FULL_BLOCK_BYTES + 4);
        Self {
            held: Recording { header, batch },
            stage: TapeStage::Running,
            frames: 0,
        }
    }

    /// Adds a record. A snapshot is one that play jumped to, so the tape starts again from it.
    pub(crate) fn push(&mut self, record: Record<'_>) {
        let Recording { header, batch } = &mut self.held;
        let mut bytes = RECORD_OVERHEAD_BYTES;
        match &record {
            Record::Frame(frame) => (self.frames, bytes) = (self.frames + 1, bytes + frame.len()),
            Record::Snapshot { .. } => {
                batch.clear();
                (self.stage, self.frames) = (TapeStage::Running, 0);
            }
            _ => {}
        }
        if batch.snapshot_bytes() > BIG_SNAPSHOT_BYTES
            && self.frames > BIG_SNAPSHOT_SECONDS * u64::from(header.tick_rate_hz)
        {
            batch.clear();
            self.stage = TapeStage::Empty;
        }
        if self.stage != TapeStage::Running || batch.end.is_some() {
            return;
        }
        match batch.record_bytes() + bytes <= MAX_RECORD_BYTES && record.check_size().is_ok() {
            true => batch.push(record),
            false => self.stage = TapeStage::Full,
        }
    }

    /// A copy of the frames so far. The snapshot is shared, not copied.
    pub(crate) fn recording(&self) -> Option<Recording> {
        let mut copy = (self.stage != TapeStage::Empty).then(|| self.held.clone())?;
        copy.batch.cut();
        Some(copy)
    }
}

impl Recording {
    /// A complete replay file.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut file = Vec::new();
        self.write(&mut file).expect("writing to a Vec can't fail");
        file
    }

    fn write(&self, out: impl Write) -> io::Result<()> {
        let mut writer = BlockWriter::start(out, &self.header)?;
        self.batch.write_to(&mut writer)?;
        writer.end(self.batch.end.as_ref())
    }
}
