//! Tells a queue from what one connection's ping does of itself.

use std::time::Duration;

use super::wobble::Wobble;

/// Closer readings would be made of the same round trips.
const SPACING: Duration = Duration::from_millis(40);
/// How many readings the smoothed ping covers.
const SMOOTHING: u32 = 8;
/// The baseline starts as the mean of this many, since any one of them may be lucky.
const FIRST_READINGS: u32 = 3;

#[derive(Debug)]
pub(crate) struct DelayGauge {
    read_at: Duration,
    ping: f64,
    luckiest: f64,
    smoothed: f64,
    /// The lowest that the smoothed ping has been, and the same since the route last seemed to change.
    lowest: f64,
    base: f64,
    wobble: Wobble,
    readings: u32,
}

impl DelayGauge {
    pub(crate) fn new(ping: Duration) -> Self {
        let ping = ping.as_secs_f64();
        Self {
            read_at: Duration::ZERO,
            ping,
            luckiest: ping,
            smoothed: ping,
            lowest: f64::MAX,
            base: f64::MAX,
            wobble: Wobble::default(),
            readings: 0,
        }
    }

    /// Steps of up to `own_step` seconds may be the connection's own packets, and say nothing of jitter.
    pub(crate) fn observe(&mut self, now: Duration, ping: Duration, own_step: f64) {
        if now - self.read_at < SPACING {
            return;
        }
        self.read_at = now;
        self.readings = (self.readings + 1).min(SMOOTHING);
        let step = ping.as_secs_f64() - std::mem::replace(&mut self.ping, ping.as_secs_f64());
        self.wobble.step(step, own_step);
        self.luckiest = self.luckiest.min(self.ping);
        self.smoothed += (self.ping - self.smoothed) / f64::from(self.readings);
        if self.readings <= FIRST_READINGS {
            self.lowest = self.smoothed;
            self.base = self.smoothed;
        }
        self.lowest = self.lowest.min(self.smoothed);
        self.base = self.base.min(self.smoothed);
    }

    /// About the standard deviation of the ping's jitter.
    pub(crate) fn wobble(&self) -> f64 {
        self.wobble.get()
    }

    /// A ping below this is the luck of jitter, and no baseline.
    pub(crate) fn floor(&self) -> f64 {
        self.lowest.min(self.luckiest + 2.0 * self.wobble())
    }

    pub(super) fn ping(&self) -> f64 {
        self.ping
    }

    /// How much of the ping is neither the path nor its jitter.
    pub(super) fn queue(&self) -> f64 {
        (self.ping - self.base - 1.5 * self.wobble()).max(0.0)
    }

    /// Takes this share of the present queue to be the path's own delay.
    pub(super) fn rebase(&mut self, share: f64) {
        self.base += (self.smoothed - self.base) * share;
    }

    /// Undoes every [`rebase`](Self::rebase).
    pub(super) fn doubt(&mut self) {
        self.base = self.lowest;
    }
}
