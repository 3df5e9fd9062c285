//! The blocks of a replay file, and the chain of hashes that ties each to all before it.
//!
//! The chain runs through the heads alone, each holding its body's hash. So a length is checked
//! before it is believed, and a reader can step over a body without losing the chain.

use std::io::{self, Write};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::record::{Header, MAX_FRAME_BYTES, MAX_SNAPSHOT_BYTES};
use super::signature::FileKind;
use crate::ids::Tick;
use crate::reason::Reason;
use crate::wire::{Malformed, Reader};

/// Version 2 has the same blocks as 1, with the frames and snapshots of lockstep protocol 2 in them.
pub(super) const FORMAT_VERSION: u32 = 2;
pub(super) const HEAD_BYTES: usize = 29;
const CHAINED_BYTES: usize = HEAD_BYTES - 8;
/// A block of records ends with the record that takes it past this size.
pub(super) const FULL_BLOCK_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BlockKind {
    Header = 1,
    Records = 2,
    Snapshot = 3,
    End = 4,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Head {
    /// `None` for a kind that a later release added, and that is safe to pass over.
    pub(super) kind: Option<BlockKind>,
    pub(super) body_bytes: u32,
    /// A snapshot's tick; otherwise 0.
    pub(super) tick: Tick,
    pub(super) body_hash: u64,
    pub(super) chain: u64,
}

impl Head {
    /// Reads the head that follows the one whose chain value was `chain`.
    pub(super) fn decode(bytes: &[u8], chain: u64) -> Result<Self, Malformed> {
        let mut reader = Reader::new(bytes);
        let kinds = [
            BlockKind::Header,
            BlockKind::Records,
            BlockKind::Snapshot,
            BlockKind::End,
        ];
        let kind = reader.u8()?;
        let head = Self {
            kind: kinds.into_iter().find(|&known| known as u8 == kind),
            body_bytes: u32::from_le_bytes(reader.array()?),
            tick: Tick(reader.u64()?),
            body_hash: reader.u64()?,
            chain: reader.u64()?,
        };
        if head.chain != xxh3_64_with_seed(&bytes[..CHAINED_BYTES], chain) {
            return Err(Malformed::Invalid("hash in a block's head"));
        }
        let limit = match head.kind {
            Some(BlockKind::Snapshot) => MAX_SNAPSHOT_BYTES,
            _ => MAX_FRAME_BYTES + 2 * FULL_BLOCK_BYTES,
        } as u64;
        match head.body_bytes.into() {
            value if value > limit => {
                let what = "a block's length";
                Err(Malformed::OverLimit { what, value, limit })
            }
            _ => Ok(head),
        }
    }
}

/// Writes a replay file, block by block.
pub(super) struct BlockWriter<W> {
    pub(super) out: W,
    chain: u64,
}

impl<W: Write> BlockWriter<W> {
    pub(super) fn start(mut out: W, header: &Header) -> io::Result<Self> {
        out.write_all(&FileKind::Replay.signature(FORMAT_VERSION))?;
        let mut writer = Self { out, chain: 0 };
        writer.block(BlockKind::Header, Tick(0), &header.encode())?;
        Ok(writer)
    }

    pub(super) fn block(&mut self, kind: BlockKind, tick: Tick, body: &[u8]) -> io::Result<()> {
        let mut head = [0; HEAD_BYTES];
        head[0] = kind as u8;
        head[1..5].copy_from_slice(&(body.len() as u32).to_le_bytes());
        head[5..13].copy_from_slice(&tick.0.to_le_bytes());
        head[13..CHAINED_BYTES].copy_from_slice(&xxh3_64(body).to_le_bytes());
        self.chain = xxh3_64_with_seed(&head[..CHAINED_BYTES], self.chain);
        head[CHAINED_BYTES..].copy_from_slice(&self.chain.to_le_bytes());
        self.out.write_all(&head)?;
        self.out.write_all(body)
    }

    pub(super) fn end(&mut self, reason: Option<&Reason>) -> io::Result<()> {
        let mut body = Vec::new();
        if let Some(reason) = reason {
            reason.encode(&mut body);
        }
        self.block(BlockKind::End, Tick(0), &body)
    }
}
