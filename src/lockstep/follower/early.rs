//! Frames that came before one that is missing.

use std::ops::Range;

use crate::lockstep::clock::Nanos;

const PLACES: usize = u64::BITS as usize;
/// A frame that is not kept counts as missing, and the host sends it again.
const MAX_BYTES: usize = 128 * 1024;

#[derive(Debug)]
pub(super) struct EarlyFrames {
    /// Bit `n` is set if the frame `n` after the missing one is here.
    held: u64,
    /// By a frame's number: where it is, and when it came.
    places: [(Range<usize>, Nanos); PLACES],
    bytes: Vec<u8>,
}

impl EarlyFrames {
    pub(super) fn new() -> Self {
        Self {
            held: 0,
            places: [const { (0..0, 0) }; PLACES],
            bytes: Vec::with_capacity(16 * 1024),
        }
    }

    pub(super) fn held(&self) -> u64 {
        self.held
    }

    pub(super) fn clear(&mut self) {
        self.held = 0;
    }

    /// Keeps frame `number`, which is after the `missing` one, if it is near enough.
    pub(super) fn hold(&mut self, missing: u64, number: u64, frame: &[u8], at: Nanos) {
        if self.held == 0 {
            self.bytes.clear();
        }
        let (ahead, start) = (number - missing, self.bytes.len());
        if ahead < PLACES as u64 && self.held >> ahead & 1 == 0 && start + frame.len() <= MAX_BYTES
        {
            self.held |= 1 << ahead;
            self.bytes.extend_from_slice(frame);
            self.places[number as usize % PLACES] = (start..self.bytes.len(), at);
        }
    }

    /// The frame before `next` is in. Returns frame `next` if it is here, and when it came.
    pub(super) fn advance(&mut self, next: u64) -> Option<(&[u8], Nanos)> {
        self.held >>= 1;
        let (range, at) = self.places[next as usize % PLACES].clone();
        (self.held & 1 == 1).then(|| (&self.bytes[range], at))
    }
}
