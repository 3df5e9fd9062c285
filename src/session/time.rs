//! The caller's instants as lockstep's numbers, and the one loop that waits in real time.

use std::time::{Duration, Instant};

use crate::lockstep::{Nanos, nanos};

#[derive(Debug, Default)]
pub(super) struct Clock {
    first: Option<Instant>,
    last: Option<Instant>,
    now: Nanos,
}

impl Clock {
    /// An instant before the last one counts as no time passing.
    pub(super) fn advance(&mut self, now: Instant) -> Nanos {
        let first = *self.first.get_or_insert(now);
        self.last = self.last.max(Some(now));
        self.now = self.now.max(nanos(now.saturating_duration_since(first)));
        self.now
    }

    pub(super) fn now(&self) -> Nanos {
        self.now
    }

    pub(super) fn last(&self) -> Option<Instant> {
        self.last
    }
}

/// Calls `poll` with instants that go on from `last`, until it returns true or `limit` has passed.
pub(super) fn wait(
    last: Option<Instant>,
    limit: Duration,
    mut poll: impl FnMut(Instant) -> bool,
) -> bool {
    let start = Instant::now();
    let base = last.map_or(start, |last| last.max(start));
    while !poll(base.checked_add(start.elapsed()).unwrap_or(base)) {
        if start.elapsed() >= limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}
