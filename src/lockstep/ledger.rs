//! A peer's own recent checksums, kept until someone has judged them.

use std::collections::VecDeque;

use super::limits::{MAX_BACKLOG_FRAMES, MAX_OPEN_CHECKS};
use crate::checksum::PartSums;
use crate::ids::Tick;

/// Enough for the checks that stay open over a lossy link, so that steady play never allocates.
const SPARES: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    own: VecDeque<(Tick, PartSums)>,
    references: VecDeque<(Tick, u64)>,
    spare: Vec<PartSums>,
}

impl Ledger {
    /// Keeps `sums`, and leaves used buffers in its place.
    pub(crate) fn keep(&mut self, tick: Tick, sums: &mut PartSums) {
        if self.own.len() == MAX_OPEN_CHECKS {
            self.retire();
        }
        if self.spare.is_empty() {
            self.own.reserve(SPARES);
            self.spare.reserve(self.own.len() + SPARES);
            self.spare.resize(SPARES, sums.clone());
        }
        let spare = self.spare.pop().unwrap_or_default();
        self.own.push_back((tick, std::mem::replace(sums, spare)));
    }

    fn retire(&mut self) {
        self.spare
            .extend(self.own.pop_front().map(|(_, sums)| sums));
    }

    pub(crate) fn parts(&self, tick: Tick) -> Option<&PartSums> {
        let found = self.own.iter().rfind(|(own, _)| *own == tick);
        found.map(|(_, sums)| sums)
    }

    /// Forgets the checks up to and including `tick`.
    pub(crate) fn settle(&mut self, tick: Tick) {
        while self.own.front().is_some_and(|(own, _)| *own <= tick) {
            self.retire();
        }
    }

    pub(crate) fn clear(&mut self) {
        self.settle(Tick(u64::MAX));
        self.references.clear();
    }

    /// Notes what the checksum at `tick` should be. It may come before or after our own.
    pub(crate) fn expect(&mut self, tick: Tick, sum: u64) {
        if self.references.len() as u64 == MAX_BACKLOG_FRAMES {
            self.references.pop_front();
        }
        self.references.push_back((tick, sum));
    }

    /// The next tick for which both checksums are known, and whether they agree.
    pub(crate) fn compare(&mut self) -> Option<(Tick, bool)> {
        loop {
            let ((own_tick, own), &(tick, sum)) = (self.own.front()?, self.references.front()?);
            let (own_tick, agrees) = (*own_tick, own.total() == sum);
            if own_tick <= tick {
                self.retire();
            }
            if tick <= own_tick {
                self.references.pop_front();
            }
            if tick == own_tick {
                return Some((tick, agrees));
            }
        }
    }
}
