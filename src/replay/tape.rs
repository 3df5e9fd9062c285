//! The match so far, kept in memory for a desync report.

use std::io::{self, Write};

use super::batch::{Batch, RECORD_OVERHEAD_BYTES};
use super::block::{BlockWriter, FULL_BLOCK_BYTES};
use super::record::{Header, Record};

/// A recording in a fixed amount of memory, reserved at the start.
#[derive(Debug)]
pub(crate) struct Tape {
    held: Recording,
    capacity_bytes: usize,
    /// The size of the first snapshot, which the tape merely shares and doesn't count.
    start_bytes: Option<usize>,
    full: bool,
}

/// What a tape held. Hashing and writing it out are left until someone wants the file.
#[derive(Debug, Clone)]
pub(crate) struct Recording {
    header: Header,
    batch: Batch,
}

impl Tape {
    pub(crate) fn new(header: Header, capacity_bytes: usize) -> Self {
        let batch = Batch::with_capacity(capacity_bytes, capacity_bytes / FULL_BLOCK_BYTES + 4);
        Self {
            held: Recording { header, batch },
            capacity_bytes,
            start_bytes: None,
            full: false,
        }
    }

    /// Adds a record. From the first that doesn't fit, all are left out, so that the tape has no holes.
    pub(crate) fn push(&mut self, record: Record<'_>) {
        let batch = &mut self.held.batch;
        let used_bytes =
            batch.record_bytes() + batch.snapshot_bytes() - self.start_bytes.unwrap_or(0);
        let bytes = match &record {
            Record::Frame(frame) => frame.len(),
            Record::Snapshot { bytes, .. } if self.start_bytes.is_some() => bytes.len(),
            _ => 0,
        };
        self.full |= used_bytes + bytes + RECORD_OVERHEAD_BYTES > self.capacity_bytes
            || record.check_size().is_err();
        if self.full || batch.end.is_some() {
            return;
        }
        if let Record::Snapshot { bytes, .. } = &record {
            self.start_bytes.get_or_insert(bytes.len());
        }
        batch.push(record);
    }

    /// Whether a record has been left out.
    pub(crate) fn is_full(&self) -> bool {
        self.full
    }

    /// Empties the tape and keeps its memory. A snapshot should come next.
    pub(crate) fn restart(&mut self) {
        self.held.batch.clear();
        (self.start_bytes, self.full) = (None, false);
    }

    /// A copy of the frames so far. Snapshots are shared, not copied.
    pub(crate) fn recording(&self) -> Recording {
        let mut copy = self.held.clone();
        copy.batch.cut();
        copy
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
