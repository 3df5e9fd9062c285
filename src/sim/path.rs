//! A link at work: decides each packet's fate.
//!
//! The tests' UDP proxy compiles this file too, with `line.rs`, `link.rs` and `time.rs`.

use super::line::SimLine;
use super::link::Link;
use super::rng::Rng;
use super::time::SimNanos;

/// One direction between two nodes, shared by all their connections.
pub(super) struct Path {
    pub(super) link: Link,
    is_perfect: bool,
    pub(super) is_cut: bool,
    /// Each path draws its own numbers, so traffic on one does not change the luck of another.
    rng: Rng,
    in_burst: bool,
    bottleneck: SimLine,
}

impl Path {
    pub(super) fn new(rng: Rng) -> Self {
        Self {
            link: Link::perfect(),
            is_perfect: true,
            is_cut: false,
            rng,
            in_burst: false,
            bottleneck: SimLine::default(),
        }
    }

    pub(super) fn set_link(&mut self, link: Link) {
        self.link = link;
        self.bottleneck.set_limit(link.bytes_per_second, link.queue);
        self.is_perfect = link == Link::perfect();
        self.in_burst = false;
    }

    pub(super) fn is_instant(&self) -> bool {
        self.is_perfect && !self.is_cut
    }

    /// When a packet sent now arrives, or `None` if it is lost.
    pub(super) fn carry(&mut self, now: SimNanos, bytes: usize) -> Option<SimNanos> {
        if self.is_cut {
            return None;
        }
        let leaves = self.bottleneck.pass(self.thaw(now), bytes)?;
        (!self.draw_loss()).then(|| leaves + self.draw_delay())
    }

    fn thaw(&self, now: SimNanos) -> SimNanos {
        if self.link.freeze_length == 0 {
            return now;
        }
        let left = self.link.freeze_period - now % self.link.freeze_period;
        if left <= self.link.freeze_length {
            now + left
        } else {
            now
        }
    }

    fn draw_loss(&mut self) -> bool {
        if self.in_burst || self.chance(self.link.burst_chance) {
            self.in_burst = self.rng.below(self.link.burst_mean_packets.into()) != 0;
            return true;
        }
        self.chance(self.link.loss)
    }

    fn draw_delay(&mut self) -> SimNanos {
        let Link { delay, jitter, .. } = self.link;
        let delay = (delay + self.rng.below(2 * jitter + 1)).saturating_sub(jitter);
        if self.chance(self.link.reorder_chance) {
            delay + self.link.reorder_delay
        } else {
            delay
        }
    }

    fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.rng.chance(probability)
    }
}
