//! Reuses message buffers, so that steady traffic allocates nothing.

use crate::transport::MAX_RELIABLE_BYTES;

const SMALLEST_BYTES: usize = 64;

/// Spare buffers, sorted by capacity in powers of two so that a small message never ties up a large one.
#[derive(Default)]
pub(super) struct Pool {
    spare: [Vec<Vec<u8>>; MAX_RELIABLE_BYTES.ilog2() as usize + 1],
}

impl Pool {
    /// Copies a message of at most `MAX_RELIABLE_BYTES`.
    pub(super) fn copy(&mut self, message: &[u8]) -> Vec<u8> {
        let capacity = message.len().max(SMALLEST_BYTES).next_power_of_two();
        let spare = self.spare[capacity.ilog2() as usize].pop();
        let mut buffer = spare.unwrap_or_else(|| Vec::with_capacity(capacity));
        buffer.extend_from_slice(message);
        buffer
    }

    pub(super) fn recycle(&mut self, mut buffer: Vec<u8>) {
        let class = buffer.capacity().checked_ilog2();
        if let Some(spare) = class.and_then(|class| self.spare.get_mut(class as usize)) {
            buffer.clear();
            spare.push(buffer);
        }
    }
}
