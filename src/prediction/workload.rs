//! How deep a prediction fits into a frame.

use std::time::Duration;

const TICK_SAMPLES: usize = 15;
const COPY_SAMPLES: usize = 3;
/// The depth rises only if this much more would fit, so that it doesn't waver.
const HEADROOM: f64 = 1.15;
/// While no copy is made, its cost fades by this share a tick, until one is tried again.
const FADE: f64 = 1.0 / 4096.0;

/// The middle of the last ticks' times and the least of the last copies', so that no hiccup counts.
#[derive(Debug)]
pub(super) struct Workload {
    ticks: [Duration; TICK_SAMPLES],
    ticks_seen: usize,
    copies: [Duration; COPY_SAMPLES],
    depth: usize,
}

impl Workload {
    pub(super) fn new() -> Self {
        Self {
            ticks: [Duration::ZERO; TICK_SAMPLES],
            ticks_seen: 0,
            copies: [Duration::ZERO; COPY_SAMPLES],
            depth: 0,
        }
    }

    pub(super) fn ticked(&mut self, time: Duration) {
        self.ticks[self.ticks_seen % TICK_SAMPLES] = time;
        self.ticks_seen += 1;
        if self.depth == 0 {
            self.copies = self.copies.map(|it| it.mul_f64(1.0 - FADE));
        }
    }

    pub(super) fn copied(&mut self, time: Duration) {
        self.copies.rotate_right(1);
        self.copies[0] = time;
    }

    /// The most ticks that can be run again within `limit`, after a confirmed tick and a copy.
    pub(super) fn depth(&mut self, limit: Duration) -> usize {
        let mut ticks = self.ticks;
        let ticks = &mut ticks[..self.ticks_seen.clamp(1, TICK_SAMPLES)];
        let tick = *ticks.select_nth_unstable((ticks.len() - 1) / 2).1;
        let copy = self.copies.into_iter().min().unwrap_or_default();
        let fit = (limit.saturating_sub(copy)).div_duration_f64(tick.max(Duration::from_nanos(1)));
        let depth = |fit: f64| (fit as usize).saturating_sub(1);
        self.depth = self.depth.clamp(depth(fit / HEADROOM), depth(fit));
        self.depth
    }
}
