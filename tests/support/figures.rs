//! What a download, and the unreliable messages beside it, achieved.

use std::time::Duration;

/// The outcome of one stretch of time.
#[derive(Debug)]
pub struct Figures {
    /// The download's rate.
    pub bytes_per_second: f64,
    /// The share of the messages that arrived.
    pub arrived: f64,
    /// The 95th percentile of their delay.
    pub p95_delay: Duration,
}

impl Figures {
    /// From `bytes` downloaded in `span`, and the delay of each message that arrived out of `sent`.
    pub fn new(bytes: u64, span: Duration, sent: u32, mut delays: Vec<Duration>) -> Self {
        delays.sort();
        let p95_delay = delays.get(delays.len() * 95 / 100);
        Self {
            bytes_per_second: bytes as f64 / span.as_secs_f64(),
            arrived: delays.len() as f64 / f64::from(sent),
            p95_delay: p95_delay.copied().unwrap_or(Duration::MAX),
        }
    }
}
