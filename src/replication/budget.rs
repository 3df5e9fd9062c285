//! How many bytes one viewer may be sent in an update.

use std::time::Duration;

use crate::endpoint::PeerStats;

/// The rest of a connection's rate is left for headers, resends and the game's other messages.
const SHARE_OF_SEND_RATE: f64 = 0.7;
/// Less than a packet in the queue is no backlog.
const BACKLOG_BYTES: usize = 1200;
/// After a backlog the rate starts this far above what got through, and doubles in each second.
const PROBE: f64 = 1.1;
const LEAST_RATE: f64 = 2000.0;
/// The rate halves in no fewer seconds than this. What gets through in a shorter time says little: a host
/// that runs two ticks in a frame has sent nothing between them.
const HALF_LIFE: f64 = 0.025;

#[derive(Debug, Default)]
pub(super) struct Budget {
    bytes_per_second: Option<u32>,
    /// The connection's figures for the next update.
    stats: Option<PeerStats>,
    bytes_sent: u64,
    /// Messages queue below the send rate when the host's whole line is full. Then this is the limit.
    ceiling: Option<f64>,
}

impl Budget {
    pub(super) fn set(&mut self, bytes_per_second: Option<u32>) {
        self.bytes_per_second = bytes_per_second;
    }

    pub(super) fn follow(&mut self, stats: PeerStats) {
        self.stats = Some(stats);
    }

    /// The bytes for an update that comes `span` after the last, or `None` for any number.
    pub(super) fn grant(&mut self, span: Duration) -> Option<f64> {
        let seconds = span.as_secs_f64();
        let set = self.bytes_per_second.map(f64::from);
        let Some(stats) = self.stats.take() else {
            return set.map(|rate| rate * seconds);
        };
        let carried = f64::from(stats.send_rate) * SHARE_OF_SEND_RATE;
        let sent = (stats.bytes_sent)
            .saturating_sub(std::mem::replace(&mut self.bytes_sent, stats.bytes_sent));
        let ceiling = match stats.queued_bytes > BACKLOG_BYTES {
            _ if span.is_zero() => self.ceiling,
            true => {
                let least = self.ceiling.unwrap_or(carried) * (-seconds / HALF_LIFE).exp2();
                Some((PROBE * sent as f64 / seconds).max(least).max(LEAST_RATE))
            }
            false => self.ceiling.map(|rate| rate * seconds.exp2()),
        };
        self.ceiling = ceiling.filter(|&rate| rate < carried);
        let rate = self.ceiling.unwrap_or(carried);
        let room = (rate * seconds - stats.queued_bytes as f64).max(0.0);
        Some(set.map_or(room, |rate| room.min(rate * seconds)))
    }
}
