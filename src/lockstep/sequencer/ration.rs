//! Keeps the match's packets within what a thin line allows, by letting frames wait for the next one.

use std::time::Duration;

use crate::lockstep::clock::{MILLISECOND, Nanos, SECOND};
use crate::lockstep::line::{HostLine, LineHealth};

/// IP, UDP and the transport add about this much to each packet.
const HEADER_BYTES: usize = 63;
/// The rest of the allowance is left for the game's messages, and for acknowledgements.
const SHARE: f64 = 0.9;
/// About what a frame costs without commands: a third of a packet's headers, and its inputs twice.
const LEAST_FRAME_BYTES: f64 = 60.0;
/// A debt is forgiven beyond this many seconds' worth.
const MAX_DEBT: f64 = 0.1;
/// A connection waits for its packet for three ticks at most, or for this span if ticks are short or long.
const LEAST_PATIENCE: Nanos = 40 * MILLISECOND;
const MOST_PATIENCE: Nanos = 120 * MILLISECOND;

#[derive(Debug, Default)]
pub(super) struct Ration {
    health: LineHealth,
    /// What may still be sent. It is negative after packets that could wait no longer.
    bytes: f64,
    now: Nanos,
    held_at: Option<Nanos>,
}

impl Ration {
    /// Once a poll.
    pub(super) fn refill(&mut self, health: LineHealth, now: Nanos, period: Nanos) {
        let elapsed = now - std::mem::replace(&mut self.now, now);
        let rate = health.allowance.map_or(0.0, |rate| SHARE * f64::from(rate));
        let worth = |span: Nanos| rate * span as f64 / SECOND as f64;
        self.bytes = self.bytes.max(-rate * MAX_DEBT) + worth(elapsed);
        self.bytes = self.bytes.min(worth(elapsed.max(period) * 3 / 2));
        self.health = health;
    }

    pub(super) fn is_thin(&self) -> bool {
        self.health.allowance.is_some()
    }

    /// The part of every ping that is the host's own queue.
    pub(super) fn queue(&self) -> Duration {
        self.health.queue
    }

    /// Whether a connection that has had no packet for `idle` gets one now.
    pub(super) fn grants(&mut self, idle: Nanos, period: Nanos) -> bool {
        let patience = (period * 5 / 2).clamp(LEAST_PATIENCE, MOST_PATIENCE);
        let grants = !self.is_thin() || self.bytes > 0.0 || idle >= patience;
        if !grants && idle > period * 3 / 4 {
            self.held_at = Some(self.now);
        }
        grants
    }

    pub(super) fn spend(&mut self, len: usize) {
        self.bytes -= (len + HEADER_BYTES) as f64;
    }

    /// While the line is too thin: what the fewest packets to so many `peers` leave for each frame's commands.
    pub(super) fn command_room(&self, period: Nanos, peers: impl FnOnce() -> usize) -> Option<f32> {
        let for_all = SHARE * f64::from(self.health.allowance?) * period as f64 / SECOND as f64;
        Some((for_all / peers().max(1) as f64 - LEAST_FRAME_BYTES) as f32)
    }

    pub(super) fn state(&self) -> HostLine {
        match self.held_at {
            Some(at) if self.now - at < SECOND => HostLine::BatchesTicks,
            _ if self.health.holds_transfers_back => HostLine::SlowsDownloads,
            _ => HostLine::Open,
        }
    }
}
