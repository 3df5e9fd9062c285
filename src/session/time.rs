//! The caller's instants as lockstep's numbers.

use web_time::Instant;

use crate::lockstep::{Nanos, nanos};

#[derive(Debug, Default)]
pub(crate) struct SessionClock {
    first: Option<Instant>,
    last: Option<Instant>,
    now: Nanos,
}

impl SessionClock {
    /// An instant before the last one counts as no time passing.
    pub(crate) fn advance(&mut self, now: Instant) -> Nanos {
        let first = *self.first.get_or_insert(now);
        self.last = self.last.max(Some(now));
        self.now = self.now.max(nanos(now.saturating_duration_since(first)));
        self.now
    }

    pub(crate) fn now(&self) -> Nanos {
        self.now
    }

    pub(crate) fn last(&self) -> Option<Instant> {
        self.last
    }
}
