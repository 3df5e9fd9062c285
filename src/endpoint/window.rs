//! Credit: how a receiver that doesn't keep up slows its sender.

use crate::wire::Malformed;

/// Charged for each transport message on top of its bytes, to cover the receiver's bookkeeping.
pub(super) const CHUNK_COST: usize = 128;

/// What a sender may still send on one stream.
#[derive(Debug)]
pub(super) struct SendWindow {
    spent: u64,
    limit: u64,
}

impl SendWindow {
    pub(super) fn new(size: usize) -> Self {
        Self {
            spent: 0,
            limit: size as u64,
        }
    }

    /// The most bytes in the next chunk.
    pub(super) fn room(&self) -> usize {
        let room = self.limit.saturating_sub(self.spent + CHUNK_COST as u64);
        usize::try_from(room).unwrap_or(usize::MAX)
    }

    pub(super) fn spend(&mut self, chunk_len: usize) {
        self.spent += (chunk_len + CHUNK_COST) as u64;
    }

    pub(super) fn raise(&mut self, limit: u64) {
        self.limit = self.limit.max(limit);
    }
}

/// What a receiver has allowed on one stream, and how much of it waits to be taken.
///
/// An unfinished message or transfer doesn't count as held, so one larger than the window completes.
#[derive(Debug)]
pub(super) struct ReceiveWindow {
    size: usize,
    received: u64,
    limit: u64,
    held: usize,
}

impl ReceiveWindow {
    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            received: 0,
            limit: size as u64,
            held: 0,
        }
    }

    pub(super) fn charge(&mut self, chunk_len: usize) -> Result<(), Malformed> {
        self.received += (chunk_len + CHUNK_COST) as u64;
        if self.received > self.limit {
            return Err(Malformed::OverLimit {
                what: "the credit used on a stream",
                value: self.received,
                limit: self.limit,
            });
        }
        Ok(())
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }

    pub(super) fn hold(&mut self, cost: usize) {
        self.held += cost;
    }

    pub(super) fn release(&mut self, cost: usize) {
        self.held = self.held.saturating_sub(cost);
    }

    /// A new limit for the sender, once it is worth a notice.
    pub(super) fn grant(&mut self) -> Option<u64> {
        let limit = self.received + self.size.saturating_sub(self.held) as u64;
        (limit >= self.limit + self.size as u64 / 8).then(|| {
            self.limit = limit;
            limit
        })
    }
}
