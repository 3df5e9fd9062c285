//! A token bucket that can be overdrawn.

/// A debt is forgiven beyond this many seconds' worth.
const MAX_DEBT: f64 = 0.25;
/// An idle bucket saves up this much time beyond one poll.
const SLACK: f64 = 0.002;

#[derive(Debug, Default)]
pub(super) struct TokenBucket {
    bytes: f64,
}

impl TokenBucket {
    pub(super) fn refill(&mut self, rate: f64, elapsed: f64) {
        let earned = rate * elapsed.min(MAX_DEBT);
        let most_owed = (rate * MAX_DEBT).max(2048.0);
        self.bytes = self.bytes.clamp(-most_owed, rate * SLACK) + earned;
    }

    pub(super) fn spend(&mut self, bytes: f64) {
        self.bytes -= bytes;
    }

    pub(super) fn bytes(&self) -> f64 {
        self.bytes
    }
}
