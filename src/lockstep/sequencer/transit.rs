//! How long the host's datagrams wait on their way to one peer.
//!
//! The peer reports a datagram's arrival on its own clock less its sending on the host's. The lowest
//! that this figure has averaged is the path with no queue. It tells of a queue several times sooner
//! than a transport's smoothed ping does.

use crate::lockstep::clock::{MILLISECOND, Nanos, SECOND};

/// The lowest average is forgotten after one or two of these, since clocks drift and routes change.
const SPAN: Nanos = 10 * SECOND;
/// How many figures the averages cover.
const MEMORY: i64 = 32;

/// Figures count from the first one.
#[derive(Debug, Default)]
pub(super) struct Transit {
    /// As reported, in wrapping milliseconds.
    reported: Option<u16>,
    latest: Nanos,
    count: i64,
    mean: Nanos,
    /// The mean step from one figure to the next.
    jitter: Nanos,
    /// The lowest mean of the last span, and of this one.
    lowest: [Nanos; 2],
    span_began: Nanos,
}

impl Transit {
    pub(super) fn hear(&mut self, figure: u16, now: Nanos) {
        let last = self.reported.replace(figure).unwrap_or(figure);
        let step = Nanos::from(figure.wrapping_sub(last).cast_signed()) * MILLISECOND;
        self.latest = (self.latest + step).clamp(-1 << 60, 1 << 60);
        self.count = (self.count + 1).min(MEMORY);
        self.mean += (self.latest - self.mean) / self.count;
        self.jitter +=
            (step.abs().min(4 * self.jitter + 5 * MILLISECOND) - self.jitter) / self.count;
        if self.count < MEMORY {
            self.lowest = [self.mean; 2];
        } else if now - self.span_began > SPAN {
            self.lowest = [self.lowest[1], self.mean];
            self.span_began = now;
        }
        self.lowest[1] = self.lowest[1].min(self.mean);
    }

    pub(super) fn queue(&self) -> Nanos {
        self.latest - self.lowest[0].min(self.lowest[1]) - 2 * self.jitter
    }
}
