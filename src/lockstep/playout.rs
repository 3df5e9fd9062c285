//! When to run each frame, so that the link's jitter and loss don't show.
//!
//! The host seals one frame per period, so a frame's arrival time less its number of periods is the
//! path's delay plus an unknown constant. No correction made here changes that sample, which is why
//! steering by it can't oscillate. Frames run at the recent lowest sample plus a margin. The lowest
//! sample follows clock drift, a changed route and a host that rebased; the margin covers all but
//! about one frame in 200.

use std::collections::VecDeque;

use super::clock::{HITCH, MILLISECOND, Nanos};

const BUCKET_FRAMES: u32 = 15;
/// Buckets that the margin remembers: 16 s at 60 Hz.
const WINDOW: usize = 64;
/// One bucket in this many may hold a frame that comes too late.
const BUCKETS_PER_MISS: usize = 16;
/// Until this many buckets are in, the margin is at least one tick.
const WARM_UP: usize = 8;
/// A frame later than this met an outage. Waiting for the next outage would cost more than it saves.
const OUTAGE: Nanos = 200 * MILLISECOND;
const SAFETY: Nanos = MILLISECOND / 2;

#[derive(Debug, Clone, Copy)]
struct Bucket {
    lowest: Nanos,
    highest: Nanos,
}

const EMPTY: Bucket = Bucket {
    lowest: Nanos::MAX,
    highest: Nanos::MIN,
};

/// Frames that the host sealed at one speed.
#[derive(Debug, Clone, Copy)]
struct Stretch {
    first_frame: u64,
    start: Nanos,
    period: Nanos,
}

#[derive(Debug)]
pub(crate) struct Playout {
    /// Those that are before the newest and may have frames left to run.
    older: VecDeque<Stretch>,
    newest: Stretch,
    /// Oldest first; the last one is being filled.
    buckets: [Bucket; 3],
    filled: u32,
    peaks: [Nanos; WINDOW],
    peaks_seen: usize,
    margin: Nanos,
    offset: Option<Nanos>,
}

impl Playout {
    pub(crate) fn new(period: Nanos, first_frame: u64) -> Self {
        Self {
            older: VecDeque::with_capacity(16),
            newest: Stretch {
                first_frame,
                start: 0,
                period,
            },
            buckets: [EMPTY; 3],
            filled: 0,
            peaks: [0; WINDOW],
            peaks_seen: 0,
            margin: period,
            offset: None,
        }
    }

    fn nominal(&self, frame: u64) -> Nanos {
        let stretch = match frame < self.newest.first_frame {
            true => {
                let after = self.older.partition_point(|it| it.first_frame <= frame);
                self.older.get(after.saturating_sub(1))
            }
            false => None,
        };
        let stretch = stretch.unwrap_or(&self.newest);
        let frames = frame.wrapping_sub(stretch.first_frame) as i64;
        let span = frames.saturating_mul(stretch.period);
        span.saturating_add(stretch.start).clamp(-1 << 60, 1 << 60)
    }

    /// The frames from `first_frame` on are `period` apart. Those before `unrun` are of no more concern.
    pub(crate) fn retime(&mut self, first_frame: u64, period: Nanos, unrun: u64) {
        let start = self.nominal(first_frame);
        let newest = Stretch {
            first_frame,
            start,
            period,
        };
        self.older
            .push_back(std::mem::replace(&mut self.newest, newest));
        while self.older.get(1).is_some_and(|it| it.first_frame <= unrun) {
            self.older.pop_front();
        }
    }

    fn target(&self) -> Nanos {
        let lowest = self.buckets.iter().map(|bucket| bucket.lowest).min();
        lowest.unwrap_or(0) + self.margin + SAFETY
    }

    /// Notes a frame's first arrival. A lost frame arrives with the next, so loss shows as jitter.
    pub(crate) fn arrived(&mut self, frame: u64, at: Nanos) {
        let sample = at - self.nominal(frame);
        let bucket = &mut self.buckets[2];
        bucket.lowest = bucket.lowest.min(sample);
        bucket.highest = bucket.highest.max(sample);
        self.filled += 1;
        if self.filled == BUCKET_FRAMES {
            self.close_bucket();
        }
        // The wait for a late frame has already been felt, so rising that far is free.
        let target = self.target();
        self.offset = Some(
            self.offset
                .map_or(target, |old| old.max(sample.min(target))),
        );
    }

    fn close_bucket(&mut self) {
        let [before, middle, after] = self.buckets;
        (self.buckets, self.filled) = ([middle, after, EMPTY], 0);
        if before.lowest == Nanos::MAX {
            return;
        }
        // Measured against the higher neighbour, a lasting step in delay is not taken for jitter.
        let peak = (middle.highest - before.lowest.max(after.lowest)).max(0);
        self.peaks[self.peaks_seen % WINDOW] = if peak > OUTAGE { 0 } else { peak };
        self.peaks_seen += 1;

        let mut peaks = self.peaks;
        let peaks = &mut peaks[..self.peaks_seen.min(WINDOW)];
        let misses = (peaks.len() - 1) / BUCKETS_PER_MISS;
        self.margin = *peaks.select_nth_unstable_by(misses, |a, b| b.cmp(a)).1;
        if self.peaks_seen < WARM_UP {
            self.margin = self.margin.max(self.newest.period);
        }
    }

    /// Moves the schedule toward its target, as far as `elapsed` time allows without being seen.
    pub(crate) fn slew(&mut self, elapsed: Nanos) {
        let Some(offset) = self.offset else { return };
        let error = self.target() - offset;
        let step = if error < -HITCH {
            error
        } else if error < -2 * self.newest.period {
            error.max(-elapsed / 20)
        } else {
            error.clamp(-elapsed / 100, elapsed / 20)
        };
        self.offset = Some(offset + step);
    }

    pub(crate) fn due(&self, frame: u64) -> Nanos {
        self.nominal(frame) + self.offset.unwrap_or(0)
    }
}
