//! Measures the line's width while a queue comes and goes.
//!
//! For as long as there is a queue the line is busy, and by its end it has carried all that it was sent.

/// About how much later than a round trip the ping shows a queue, with the transport's smoothing.
const SMOOTHING_TIME: f64 = 0.2;

#[derive(Debug)]
pub(super) struct Survey {
    rate_before: f64,
    bytes: f64,
    time: f64,
}

impl Survey {
    /// A queue has shown while the line was sent `rate`.
    pub(super) fn begin(rate: f64) -> Self {
        Self {
            rate_before: rate,
            bytes: 0.0,
            time: 0.0,
        }
    }

    pub(super) fn add(&mut self, bytes: f64, time: f64) {
        self.bytes += bytes;
        self.time += time;
    }

    /// The width, now that the queue is gone. It is too high if the queue overflowed.
    pub(super) fn finish(self, rate: f64, ping: f64) -> f64 {
        // The queue came and went this much sooner than it was seen to.
        let lag = SMOOTHING_TIME + ping;
        let bytes = self.bytes + lag * (self.rate_before - rate).max(0.0);
        (bytes / self.time).min(self.rate_before)
    }
}
