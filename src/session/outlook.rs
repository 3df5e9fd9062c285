//! How far ahead of the confirmed ticks a player looks.

use std::time::Duration;

use web_time::Instant;

use crate::ids::Tick;

/// How a player predicts. Each chooses for themselves, and the match's rules have no say.
#[derive(Debug, Clone, Copy)]
pub struct PredictionConfig {
    max_depth: u8,
    delay: u8,
    work_limit: Duration,
    stopwatch: fn() -> Instant,
}

impl Default for PredictionConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl PredictionConfig {
    /// Up to 24 ticks ahead, with no delay first and 8 ms of work a frame.
    pub fn new() -> Self {
        Self {
            max_depth: 24,
            delay: 0,
            work_limit: Duration::from_millis(8),
            stopwatch: Instant::now,
        }
    }

    /// The most ticks to predict. The rest of a longer round trip is felt as delay. 0 switches prediction off.
    pub fn with_max_depth(mut self, ticks: u8) -> Self {
        self.max_depth = ticks;
        self
    }

    /// Spends so many ticks of the round trip on delay first, which makes corrections smaller and cheaper.
    pub fn with_delay(mut self, ticks: u8) -> Self {
        self.delay = ticks;
        self
    }

    /// For a [`Predictor`](crate::Predictor): the time for a frame's confirmed tick, copy and predicted ticks
    /// together. It predicts only as deep as that allows, so a heavy game gets more delay.
    pub fn with_work_limit(mut self, limit: Duration) -> Self {
        self.work_limit = limit;
        self
    }

    /// What a [`Predictor`](crate::Predictor) times the work with, in place of `Instant::now`: for a test in
    /// virtual time.
    pub fn with_stopwatch(mut self, now: fn() -> Instant) -> Self {
        self.stopwatch = now;
        self
    }

    pub(crate) fn is_on(&self) -> bool {
        self.max_depth > 0
    }

    pub(crate) fn work_limit(&self) -> Duration {
        self.work_limit
    }

    pub(crate) fn stopwatch(&self) -> fn() -> Instant {
        self.stopwatch
    }

    /// How many ticks to predict if input now lands just before `horizon`, and whether the depth's bound had no say.
    pub(super) fn depth(&self, confirmed: Tick, horizon: Tick) -> (usize, bool) {
        let wanted = horizon
            .0
            .saturating_sub(confirmed.0 + u64::from(self.delay));
        let depth = wanted.min(self.max_depth.into());
        (depth as usize, depth == wanted && depth > 0)
    }
}
