//! What one direction between two nodes does to packets.

use std::time::Duration;

use super::time::{SimNanos, nanos};

/// The faults of one direction between two nodes. Start from a preset and change what differs.
///
/// A probability runs from 0 to 1; anything beyond counts as the nearer end, and NaN as 0.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Link {
    pub(super) delay: SimNanos,
    pub(super) jitter: SimNanos,
    pub(super) loss: f64,
    pub(super) burst_chance: f64,
    pub(super) burst_mean_packets: u32,
    pub(super) reorder_chance: f64,
    pub(super) reorder_delay: SimNanos,
    /// Zero for no limit.
    pub(super) bytes_per_second: u32,
    pub(super) queue: SimNanos,
    pub(super) freeze_length: SimNanos,
    pub(super) freeze_period: SimNanos,
}

impl Link {
    /// No delay, loss or limit. A flushed message arrives at once, as far as the send rate allows.
    pub fn perfect() -> Self {
        Self::default()
    }

    /// A delay of 1 ms.
    pub fn lan() -> Self {
        Self::perfect().with_delay(Duration::from_millis(1))
    }

    /// A delay of 30 ± 5 ms and 2% loss.
    pub fn wan() -> Self {
        Self::perfect()
            .with_delay(Duration::from_millis(30))
            .with_jitter(Duration::from_millis(5))
            .with_loss(0.02)
    }

    /// [`wan`](Self::wan) with its loss in bursts of four packets, frozen for 150 ms in every 3 s.
    pub fn wifi() -> Self {
        Self::wan()
            .with_loss(0.0)
            .with_burst_loss(0.005, 4)
            .with_freeze(Duration::from_millis(150), Duration::from_secs(3))
    }

    /// A delay of 150 ± 30 ms and 10% loss, frozen for the last second of every ten.
    pub fn laggard() -> Self {
        Self::perfect()
            .with_delay(Duration::from_millis(150))
            .with_jitter(Duration::from_millis(30))
            .with_loss(0.1)
            .with_freeze(Duration::from_secs(1), Duration::from_secs(10))
    }

    /// A delay of 25 ms, and 500 KB/s behind a queue of 100 ms.
    pub fn narrow() -> Self {
        Self::perfect()
            .with_delay(Duration::from_millis(25))
            .with_rate_limit(500_000, Duration::from_millis(100))
    }

    /// Sets the delay one way.
    #[must_use]
    pub fn with_delay(mut self, delay: Duration) -> Self {
        self.delay = nanos(delay);
        self
    }

    /// Moves each packet's delay by up to this much either way, so close packets can swap places.
    #[must_use]
    pub fn with_jitter(mut self, jitter: Duration) -> Self {
        self.jitter = nanos(jitter);
        self
    }

    /// Loses each packet with this probability.
    #[must_use]
    pub fn with_loss(mut self, probability: f64) -> Self {
        self.loss = probability;
        self
    }

    /// At each packet, with this probability, starts a run of losses of `mean_packets` on average.
    #[must_use]
    pub fn with_burst_loss(mut self, probability: f64, mean_packets: u32) -> Self {
        self.burst_chance = probability;
        self.burst_mean_packets = mean_packets.max(1);
        self
    }

    /// Holds each packet back by `extra_delay` with this probability.
    #[must_use]
    pub fn with_reordering(mut self, probability: f64, extra_delay: Duration) -> Self {
        self.reorder_chance = probability;
        self.reorder_delay = nanos(extra_delay);
        self
    }

    /// Limits the rate, all headers counted, and drops a packet that would wait longer than `queue`.
    /// A rate of 0 lifts the limit.
    #[must_use]
    pub fn with_rate_limit(mut self, bytes_per_second: u32, queue: Duration) -> Self {
        self.bytes_per_second = bytes_per_second;
        self.queue = nanos(queue);
        self
    }

    /// Holds packets during the last `length` of every `period` of the network's clock, then lets them
    /// go together. A zero for either ends the freezes.
    #[must_use]
    pub fn with_freeze(mut self, length: Duration, period: Duration) -> Self {
        self.freeze_period = nanos(period);
        self.freeze_length = nanos(length.min(period));
        self
    }
}
