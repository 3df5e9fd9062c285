//! The receiving half of a connection: what to acknowledge, and when.

use super::packet::{Ack, Data};
use super::time::{MILLISECOND, NEVER, SimNanos};

/// How long an acknowledgement waits for a packet to ride in.
pub(super) const ACK_DELAY: SimNanos = 50 * MILLISECOND;
/// How long a missing packet may still turn up before it is reported.
const GAP_DELAY: SimNanos = 3 * MILLISECOND;

struct ReceiveGap {
    after: u64,
    report_at: SimNanos,
}

pub(super) struct Receiver {
    newest: u64,
    newest_transit: Option<SimNanos>,
    gap: Option<ReceiveGap>,
    ack_at: SimNanos,
}

impl Receiver {
    pub(super) fn new() -> Self {
        Self {
            newest: 0,
            newest_transit: None,
            gap: None,
            ack_at: NEVER,
        }
    }

    pub(super) fn note(&mut self, now: SimNanos, data: &Data) {
        if data.wants_ack {
            self.ack_at = self.ack_at.min(now + ACK_DELAY);
        }
        if data.number > self.newest + 1 {
            self.gap.get_or_insert(ReceiveGap {
                after: self.newest,
                report_at: now + GAP_DELAY,
            });
        }
        if data.number > self.newest {
            self.newest = data.number;
            self.newest_transit = Some(now - data.sent_at);
        }
    }

    /// When an acknowledgement must go even if no message does.
    pub(super) fn ack_at(&self) -> SimNanos {
        let gap_at = self.gap.as_ref().map_or(NEVER, |gap| gap.report_at);
        self.ack_at.min(gap_at)
    }

    pub(super) fn write_ack(&mut self, now: SimNanos, quality: Option<f32>) -> Ack {
        self.gap.take_if(|gap| gap.report_at <= now);
        self.ack_at = NEVER;
        Ack {
            through: self.gap.as_ref().map_or(self.newest, |gap| gap.after),
            written_at: now,
            echo: self.newest_transit.take().map(|transit| now - transit),
            quality,
        }
    }
}
