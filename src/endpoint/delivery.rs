//! What a path delivers of what it is given. Rates are in bytes a second and times in seconds.

use std::collections::VecDeque;

pub(super) const PACKET_BYTES: f64 = 1250.0;
/// The share of the rate that is left after the transport's headers.
const BEST_YIELD: f64 = 0.95;
/// A path that loses more than half is treated as congested, whatever the cause.
pub(super) const WORST_YIELD: f64 = 0.5;
/// Acknowledgements come in lumps and are seen only at polls, so a shorter span is mostly noise.
const GOODPUT_SPAN: f64 = 0.2;
const GOODPUT_MARKS: usize = 10;

/// The rate of recent deliveries, from one acknowledgement to another.
#[derive(Debug)]
pub(super) struct Goodput {
    marks: VecDeque<(f64, u64)>,
    acked: (f64, u64),
    delivered_bytes: u64,
}

impl Goodput {
    pub(super) fn new() -> Self {
        let marks = VecDeque::with_capacity(GOODPUT_MARKS + 2);
        Self {
            marks,
            acked: (0.0, 0),
            delivered_bytes: 0,
        }
    }

    pub(super) fn observe(&mut self, now: f64, delivered_bytes: u64, round_trip: f64) {
        let span = GOODPUT_SPAN.max(2.0 * round_trip);
        self.delivered_bytes = delivered_bytes;
        while self.marks.get(1).is_some_and(|next| now - next.0 >= span) {
            self.marks.pop_front();
        }
        // The acknowledgement of a probe would mark a moment in the middle of a lump.
        if delivered_bytes >= self.acked.1 + PACKET_BYTES as u64 / 2 {
            self.acked = (now, delivered_bytes);
            let spacing = span / GOODPUT_MARKS as f64;
            if self.marks.back().is_none_or(|last| now - last.0 >= spacing) {
                self.marks.push_back(self.acked);
            }
        }
    }

    pub(super) fn rate(&self, now: f64) -> f64 {
        let (from, before) = self.marks.front().copied().unwrap_or_default();
        let (to, after) = if self.acked.0 > from {
            self.acked
        } else {
            (now, self.delivered_bytes)
        };
        after.saturating_sub(before) as f64 / (to - from).max(0.001)
    }
}

/// Tells congestion's losses from the path's own, by the share of the rate that gets through.
#[derive(Debug)]
pub(super) struct LossDetector {
    baseline: f64,
    /// Packets lost beyond the baseline and some slack, summed while that is positive.
    excess_packets: f64,
    /// Since the restart: the time, the packets that the rate allowed, and how many got through.
    time: f64,
    packets: f64,
    yielded: f64,
}

impl LossDetector {
    pub(super) fn new() -> Self {
        Self {
            baseline: BEST_YIELD,
            excess_packets: 0.0,
            time: 0.0,
            packets: 0.0,
            yielded: 0.0,
        }
    }

    /// The share of the rate that gets through when there is no congestion.
    pub(super) fn baseline(&self) -> f64 {
        self.baseline
    }

    pub(super) fn set_baseline(&mut self, measured: f64) {
        self.baseline = measured.clamp(WORST_YIELD, BEST_YIELD);
    }

    pub(super) fn restart(&mut self) {
        *self = Self {
            baseline: self.baseline,
            ..Self::new()
        };
    }

    /// Takes a stretch of time in which the connection had more to send than `rate` allowed.
    pub(super) fn observe(&mut self, rate: f64, sent: f64, time: f64) {
        let [packets, yielded] = [rate, sent].map(|rate| rate * time / PACKET_BYTES);
        self.time += time;
        self.packets += packets;
        self.yielded += yielded;
        let expected = (self.baseline - 0.05) * packets;
        self.excess_packets = (self.excess_packets + expected - yielded).max(0.0);
        if self.packets > 2000.0 && self.time > 1.0 {
            // The path has become better, or was measured at a bad moment.
            self.set_baseline(self.baseline.max(self.yielded / self.packets));
            (self.time, self.packets, self.yielded) = (0.0, 0.0, 0.0);
        }
    }

    pub(super) fn is_above_baseline(&self) -> bool {
        // The more a path loses of itself, the more chance varies it.
        self.excess_packets > 4.0 + 60.0 * (1.0 - self.baseline)
    }

    /// The share that got through since the restart, once there is enough to judge by.
    pub(super) fn settled_yield(&self) -> Option<f64> {
        let measured = self.yielded / self.packets.max(1.0);
        let is_plain = self.packets > 30.0 && !(0.3..BEST_YIELD).contains(&measured);
        (is_plain || (self.packets > 150.0 && self.time > 0.15) || self.time > 0.9)
            .then_some(measured)
    }
}
