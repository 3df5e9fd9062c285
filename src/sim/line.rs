//! A bottleneck with a queue in front of it, as a home's router has.

use super::time::{SimNanos, time_to_send};

/// Sends one packet after another, and drops one that would wait too long.
#[derive(Debug, Default)]
pub(super) struct SimLine {
    /// Zero for no limit.
    bytes_per_second: u32,
    queue: SimNanos,
    busy_until: SimNanos,
}

impl SimLine {
    /// What is queued already leaves when it would have.
    pub(super) fn set_limit(&mut self, bytes_per_second: u32, queue: SimNanos) {
        self.bytes_per_second = bytes_per_second;
        self.queue = queue;
    }

    pub(super) fn is_limited(&self) -> bool {
        self.bytes_per_second != 0
    }

    /// How long a packet sent now would wait.
    pub(super) fn delay(&self, now: SimNanos) -> SimNanos {
        match self.is_limited() {
            true => self.busy_until.saturating_sub(now),
            false => 0,
        }
    }

    /// When a packet sent now has left, or `None` if it is dropped.
    pub(super) fn pass(&mut self, now: SimNanos, bytes: usize) -> Option<SimNanos> {
        if !self.is_limited() {
            return Some(now);
        }
        let wait = self.delay(now);
        if wait > self.queue {
            return None;
        }
        self.busy_until = now + wait + time_to_send(bytes, self.bytes_per_second);
        Some(self.busy_until)
    }
}
