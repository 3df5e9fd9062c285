//! Tells a dead peer from a quiet one.
//!
//! A peer is alive while messages come from it or its transport acknowledges ours. The transport does
//! that on its own thread, so a game that is loading and doesn't poll still counts as alive.

use std::time::Duration;

const PROBE_AFTER: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Health {
    Alive,
    /// Send something reliable now.
    NeedsProbe,
    Dead,
}

#[derive(Debug)]
pub(super) struct Liveness {
    heard_at: Duration,
    probed_at: Option<Duration>,
}

impl Liveness {
    pub(super) fn new(now: Duration) -> Self {
        Self {
            heard_at: now,
            probed_at: None,
        }
    }

    pub(super) fn heard(&mut self, at: Duration) {
        if at > self.heard_at {
            *self = Self::new(at);
        }
    }

    pub(super) fn quiet_for(&self, now: Duration) -> Duration {
        now - self.heard_at
    }

    /// The time-out runs from the probe, so a peer is never blamed for a time in which nobody asked.
    pub(super) fn check(&mut self, now: Duration, timeout: Duration) -> Health {
        let quiet_limit = PROBE_AFTER.min(timeout / 4);
        match self.probed_at {
            Some(at) if now - at >= timeout - quiet_limit => Health::Dead,
            None if now - self.heard_at >= quiet_limit => {
                self.probed_at = Some(now);
                Health::NeedsProbe
            }
            _ => Health::Alive,
        }
    }
}
