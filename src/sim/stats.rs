//! A connection's measurements, as coarse and as late as GNS gives them.

use std::mem;
use std::time::Duration;

use super::packet::{Ack, Data, IP_AND_UDP_BYTES};
use super::time::{MILLISECOND, SECOND, SimNanos};
use crate::transport::ConnectionStatus;

/// Rates and quality describe the last whole interval of this length.
const INTERVAL: SimNanos = 5 * SECOND;
/// How often the peer's view of our packets is taken over.
const REMOTE_INTERVAL: SimNanos = 20 * SECOND;

#[derive(Default)]
struct Interval {
    out_bytes: usize,
    in_bytes: usize,
    packets_arrived: u64,
    packets_expected: u64,
    jitter: SimNanos,
}

#[derive(Default)]
pub(super) struct SimStats {
    pings: [SimNanos; 3],
    current: Interval,
    current_ends_at: SimNanos,
    last: Interval,
    newest_packet: u64,
    last_transit: Option<SimNanos>,
    remote_quality: Option<f32>,
    remote_due_at: SimNanos,
}

impl SimStats {
    pub(super) fn new(now: SimNanos, ping: SimNanos) -> Self {
        Self {
            pings: [ping; 3],
            current_ends_at: now + INTERVAL,
            remote_due_at: now + REMOTE_INTERVAL,
            ..Self::default()
        }
    }

    fn roll(&mut self, now: SimNanos) {
        if let Some(late) = now.checked_sub(self.current_ends_at) {
            self.last = mem::take(&mut self.current);
            if late >= INTERVAL {
                self.last = Interval::default();
            }
            self.current_ends_at = now - late % INTERVAL + INTERVAL;
        }
    }

    pub(super) fn count_sent(&mut self, data: &Data) {
        self.roll(data.sent_at);
        self.current.out_bytes += data.wire_bytes - IP_AND_UDP_BYTES;
    }

    pub(super) fn count_arrived(&mut self, now: SimNanos, data: &Data) {
        self.roll(now);
        self.current.in_bytes += data.wire_bytes - IP_AND_UDP_BYTES;
        self.current.packets_arrived += 1;
        self.current.packets_expected += data.number.saturating_sub(self.newest_packet);
        self.newest_packet = self.newest_packet.max(data.number);
        let transit = now - data.sent_at;
        if let Some(before) = self.last_transit.replace(transit) {
            self.current.jitter = self.current.jitter.max(before.abs_diff(transit));
        }
    }

    pub(super) fn take_ack(&mut self, now: SimNanos, ack: &Ack) {
        if let Some(echo) = ack.echo {
            self.pings = [now - echo, self.pings[0], self.pings[1]];
        }
        if now >= self.remote_due_at && ack.quality.is_some() {
            self.remote_quality = ack.quality;
            self.remote_due_at = now + REMOTE_INTERVAL;
        }
    }

    /// The mean of the lower two of the last three round trips.
    pub(super) fn ping(&self) -> SimNanos {
        let [a, b, c] = self.pings;
        (a + b + c - a.max(b).max(c)) / 2
    }

    pub(super) fn quality(&mut self, now: SimNanos) -> Option<f32> {
        self.roll(now);
        let (arrived, expected) = (self.last.packets_arrived, self.last.packets_expected);
        (expected > 0).then(|| (arrived as f32 / expected as f32).min(1.0))
    }

    pub(super) fn describe(&mut self, now: SimNanos, status: &mut ConnectionStatus) {
        let per_second = |bytes: usize| bytes as f32 / (INTERVAL / SECOND) as f32;
        status.local_quality = self.quality(now);
        status.remote_quality = self.remote_quality;
        status.ping = Duration::from_millis(self.ping() / MILLISECOND);
        status.jitter = Duration::from_nanos(self.current.jitter.max(self.last.jitter));
        status.out_bytes_per_second = per_second(self.last.out_bytes);
        status.in_bytes_per_second = per_second(self.last.in_bytes);
    }
}
