//! Congestion control: picks the rate at which the transport sends.

use std::time::Duration;

const INITIAL_RATE: f64 = 512.0 * 1024.0;
const MIN_RATE: f64 = 32.0 * 1024.0;
const MAX_RATE: f64 = 100.0 * 1024.0 * 1024.0;

/// What the transport's status said at the start of one poll.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    pub(super) now: Duration,
    pub(super) ping: Duration,
    /// All bytes that have left the transport's queue. Those found lost go back into it.
    pub(super) departed_bytes: u64,
    /// Whether bytes were waiting, so that the rate was what held them back.
    pub(super) backlogged: bool,
}

#[derive(Debug)]
pub(super) struct RateController {
    rate: f64,
    start: Option<Sample>,
    backlogged: bool,
    base_ping: f64,
}

impl RateController {
    pub(super) fn new() -> Self {
        Self {
            rate: INITIAL_RATE,
            start: None,
            backlogged: false,
            base_ping: f64::MAX,
        }
    }

    pub(super) fn bytes_per_second(&self) -> u32 {
        self.rate as u32
    }

    pub(super) fn observe(&mut self, sample: Sample) {
        let ping = sample.ping.as_secs_f64();
        self.base_ping = self.base_ping.min(ping);
        self.backlogged &= sample.backlogged;
        let start = *self.start.get_or_insert(sample);
        let elapsed = (sample.now - start.now).as_secs_f64();
        if elapsed < ping.max(0.03) {
            return;
        }
        let sent = sample.departed_bytes.saturating_sub(start.departed_bytes) as f64 / elapsed;
        if self.backlogged {
            let congested = ping - self.base_ping > 0.025 || sent < 0.6 * self.rate;
            self.rate = (self.rate * if congested { 0.8 } else { 1.2 }).clamp(MIN_RATE, MAX_RATE);
        }
        (self.start, self.backlogged) = (Some(sample), sample.backlogged);
    }
}
