//! What lockstep wants sent, for the layer that has a network.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::limits::DATAGRAM_BYTES;
use crate::ids::PeerId;
use crate::reason::Reason;

/// What a bulk transfer carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cargo {
    /// The state on which this frame runs.
    Snapshot(u64),
    /// Of a desync in the match that began with this frame.
    Evidence(u64),
    /// Of the dump that was asked for in the frame before this one: its outline, and then its excerpt.
    Dump(u64),
    /// What the receiver lacked of a snapshot when its last connection broke.
    RestOfSnapshot(u64),
}

impl Cargo {
    pub(crate) fn tag(self) -> u64 {
        match self {
            Self::Snapshot(frame) => frame << 2,
            Self::Evidence(frame) => frame << 2 | 1,
            Self::Dump(frame) => frame << 2 | 2,
            Self::RestOfSnapshot(frame) => frame << 2 | 3,
        }
    }

    pub(crate) fn from_tag(tag: u64) -> Self {
        let kinds = [
            Self::Snapshot,
            Self::Evidence,
            Self::Dump,
            Self::RestOfSnapshot,
        ];
        kinds[tag as usize & 3](tag >> 2)
    }
}

/// One thing to do, in order with the others.
#[derive(Debug, Clone)]
pub(crate) enum Output {
    /// The bytes are [`Outbox::bytes`] of the range.
    Message {
        reliable: bool,
        range: Range<usize>,
    },
    Transfer(Cargo, Bytes),
    /// Let the peer send one transfer of up to this size.
    Expect(usize),
    /// Deliver what is queued, then the reason.
    Disconnect(Reason),
}

/// Emptied at every poll, so it holds at most one poll's output.
#[derive(Debug)]
pub(crate) struct Outbox {
    outputs: VecDeque<(PeerId, Output)>,
    bytes: Vec<u8>,
}

impl Outbox {
    pub(crate) fn new(peers: usize) -> Self {
        Self {
            outputs: VecDeque::with_capacity(8 + 4 * peers),
            bytes: Vec::with_capacity(2048 * (peers + 1)),
        }
    }

    /// Encodes a message that any number of peers can then be sent.
    pub(crate) fn encode(&mut self, reliable: bool, encode: impl FnOnce(&mut Vec<u8>)) -> Output {
        if self.outputs.is_empty() {
            self.bytes.clear();
        }
        let start = self.bytes.len();
        encode(&mut self.bytes);
        let range = start..self.bytes.len();
        debug_assert!(reliable || range.len() <= DATAGRAM_BYTES);
        Output::Message { reliable, range }
    }

    pub(crate) fn send(&mut self, to: PeerId, reliable: bool, encode: impl FnOnce(&mut Vec<u8>)) {
        let message = self.encode(reliable, encode);
        self.push(to, message);
    }

    pub(crate) fn push(&mut self, to: PeerId, output: Output) {
        self.outputs.push_back((to, output));
    }

    pub(crate) fn pop(&mut self) -> Option<(PeerId, Output)> {
        self.outputs.pop_front()
    }

    pub(crate) fn clear(&mut self) {
        self.outputs.clear();
    }

    pub(crate) fn bytes(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range]
    }
}
