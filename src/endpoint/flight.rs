//! Times the round trip of a backlog from the transport's count of unacknowledged bytes.
//!
//! GNS's ping is the best of the last 200 ms or so, and shows a growing queue that much too late.

use std::collections::VecDeque;
use std::time::Duration;

const MAX_MARKS: usize = 32;

/// The rates at which a connection has sent, for as long as it has sent without a break.
#[derive(Debug, Default)]
pub(super) struct Flight {
    /// When each rate began.
    rates: VecDeque<(Duration, u32)>,
    acked_bytes: u64,
    sampled_at: Duration,
}

impl Flight {
    /// `rate` is what the connection has sent at since the last call, if it had a backlog all the while.
    ///
    /// If an acknowledgement came in that time, returns the least that the round trip can be: sending
    /// what it left unacknowledged took this long.
    pub(super) fn observe(
        &mut self,
        now: Duration,
        rate: Option<u32>,
        acked_bytes: u64,
        unacked_bytes: usize,
    ) -> Option<Duration> {
        let last_call = std::mem::replace(&mut self.sampled_at, now);
        let has_news = std::mem::replace(&mut self.acked_bytes, acked_bytes) < acked_bytes;
        let Some(rate) = rate else {
            self.rates.clear();
            return None;
        };
        if self.rates.back().is_none_or(|last| last.1 != rate) {
            if self.rates.len() == MAX_MARKS {
                self.rates.pop_front();
            }
            self.rates.push_back((last_call, rate));
        }
        has_news.then(|| last_call.saturating_sub(self.oldest_left_at(now, unacked_bytes)))
    }

    fn oldest_left_at(&self, now: Duration, unacked_bytes: usize) -> Duration {
        let (mut until, mut bytes) = (now, unacked_bytes as f64);
        for &(since, rate) in self.rates.iter().rev() {
            let (span, rate) = (until - since, f64::from(rate));
            if bytes < rate * span.as_secs_f64() {
                return until.saturating_sub(Duration::from_secs_f64(bytes / rate));
            }
            (until, bytes) = (since, bytes - rate * span.as_secs_f64());
        }
        until
    }
}
