//! Records that wait in memory, already divided into blocks but not yet hashed.

use std::io::{self, Write};

use bytes::Bytes;

use super::block::{BlockKind, BlockWriter, FULL_BLOCK_BYTES};
use super::record::Record;
use crate::ids::Tick;
use crate::reason::Reason;

/// The most that a frame or a checksum takes besides the frame's own bytes.
pub(super) const RECORD_OVERHEAD_BYTES: usize = 19;

#[derive(Debug, Clone, Default)]
pub(super) struct Batch {
    /// Frames and checksums, encoded.
    records: Vec<u8>,
    blocks: Vec<Block>,
    /// How much of `records` belongs to a block.
    cut_bytes: usize,
    snapshot_bytes: usize,
    pub(super) end: Option<Reason>,
}

#[derive(Debug, Clone)]
enum Block {
    Records { len: usize },
    Snapshot { tick: Tick, bytes: Bytes },
}

impl Batch {
    pub(super) fn with_capacity(record_bytes: usize, blocks: usize) -> Self {
        Self {
            records: Vec::with_capacity(record_bytes),
            blocks: Vec::with_capacity(blocks),
            ..Self::default()
        }
    }

    pub(super) fn push(&mut self, record: Record<'_>) {
        match record {
            Record::Frame(frame) => Record::encode_frame(frame, &mut self.records),
            Record::Checksum { tick, sum } => Record::encode_checksum(tick, sum, &mut self.records),
            Record::Snapshot { tick, bytes } => {
                self.cut();
                self.snapshot_bytes += bytes.len();
                self.blocks.push(Block::Snapshot { tick, bytes });
            }
            Record::End(reason) => self.end = Some(reason),
        }
        if self.records.len() - self.cut_bytes >= FULL_BLOCK_BYTES {
            self.cut();
        }
    }

    /// Ends the open block of records, if there is one.
    pub(super) fn cut(&mut self) {
        let len = self.records.len() - self.cut_bytes;
        self.cut_bytes += len;
        self.blocks
            .extend((len > 0).then_some(Block::Records { len }));
    }

    /// Moves all of `later` to the end of this batch. Both keep their buffers.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn append(&mut self, later: &mut Self) {
        self.cut();
        later.cut();
        self.records.append(&mut later.records);
        self.blocks.append(&mut later.blocks);
        self.cut_bytes = self.records.len();
        self.snapshot_bytes += later.snapshot_bytes;
        self.end = later.end.take().or(self.end.take());
        later.clear();
    }

    pub(super) fn clear(&mut self) {
        self.records.clear();
        self.blocks.clear();
        (self.cut_bytes, self.snapshot_bytes, self.end) = (0, 0, None);
    }

    pub(super) fn has_blocks(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// The memory held, apart from the snapshots' bytes.
    pub(super) fn record_bytes(&self) -> usize {
        self.records.len() + size_of_val(&self.blocks[..])
    }

    pub(super) fn snapshot_bytes(&self) -> usize {
        self.snapshot_bytes
    }

    /// Writes the blocks that have been cut.
    pub(super) fn write_to(&self, writer: &mut BlockWriter<impl Write>) -> io::Result<()> {
        let mut records = &self.records[..];
        for block in &self.blocks {
            match block {
                Block::Records { len } => {
                    let (body, rest) = records.split_at(*len);
                    records = rest;
                    writer.block(BlockKind::Records, Tick(0), body)?;
                }
                Block::Snapshot { tick, bytes } => {
                    writer.block(BlockKind::Snapshot, *tick, bytes)?
                }
            }
        }
        Ok(())
    }
}
