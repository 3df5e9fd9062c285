//! How long after the sender's time to use what it sent, so that jitter and loss don't show.
//!
//! A sample is an arrival time less the sender's time: the path's delay plus an unknown constant. No
//! correction made here changes a sample, which is why steering by them can't oscillate. The offset
//! aims at the recent lowest sample plus a margin. The lowest sample follows clock drift, a changed
//! route and a sender that rebased; the margin covers all but about one arrival in 200.

use super::units::{HITCH, MILLISECOND, Nanos};

const BUCKET_SAMPLES: u32 = 15;
/// Buckets that the margin remembers: 16 s at 60 Hz.
const WINDOW: usize = 64;
/// One bucket in this many may hold an arrival that comes too late.
const BUCKETS_PER_MISS: usize = 16;
/// Until this many buckets are in, the margin is at least one period.
const WARM_UP: usize = 8;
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

#[derive(Debug, Clone, Copy)]
pub(crate) struct Tuning {
    /// The time between two of the sender's messages.
    pub(crate) period: Nanos,
    /// An arrival later than this met an outage. Waiting for the next would cost more than it saves.
    pub(crate) outage: Nanos,
    pub(crate) least_margin: Nanos,
    /// It overrules the least.
    pub(crate) most_margin: Nanos,
}

#[derive(Debug, Clone)]
pub(crate) struct Schedule {
    /// Oldest first; the last one is being filled.
    buckets: [Bucket; 3],
    filled: u32,
    peaks: [Nanos; WINDOW],
    peaks_seen: usize,
    margin: Nanos,
    offset: Option<Nanos>,
}

impl Schedule {
    pub(crate) fn new(margin: Nanos) -> Self {
        Self {
            buckets: [EMPTY; 3],
            filled: 0,
            peaks: [0; WINDOW],
            peaks_seen: 0,
            margin,
            offset: None,
        }
    }

    /// What to add to the sender's time.
    pub(crate) fn offset(&self) -> Nanos {
        self.offset.unwrap_or(0)
    }

    /// The recent lowest sample, or `Nanos::MAX` before the first.
    pub(crate) fn lowest(&self) -> Nanos {
        (self.buckets.iter()).fold(Nanos::MAX, |lowest, bucket| lowest.min(bucket.lowest))
    }

    fn target(&self, tuning: Tuning) -> Nanos {
        let margin = self.margin.max(tuning.least_margin) + SAFETY;
        self.lowest() + margin.min(tuning.most_margin)
    }

    /// Notes an arrival, which was wanted `lead` before its own time.
    pub(crate) fn arrived(&mut self, sample: Nanos, lead: Nanos, tuning: Tuning) {
        let bucket = &mut self.buckets[2];
        bucket.lowest = bucket.lowest.min(sample);
        bucket.highest = bucket.highest.max(sample + lead);
        self.filled += 1;
        if self.filled == BUCKET_SAMPLES {
            self.close_bucket(tuning);
        }
        // The wait for a late arrival has already been felt, so rising that far is free.
        let target = self.target(tuning);
        let felt = sample + (tuning.least_margin - HITCH).max(0);
        self.offset = Some(self.offset.map_or(target, |old| old.max(felt.min(target))));
    }

    fn close_bucket(&mut self, tuning: Tuning) {
        let [before, middle, after] = self.buckets;
        self.buckets = [middle, after, EMPTY];
        self.filled = 0;
        if before.lowest == Nanos::MAX {
            return;
        }
        // Measured against the higher neighbour, a lasting step in delay is not taken for jitter.
        let peak = (middle.highest - before.lowest.max(after.lowest)).max(0);
        self.peaks[self.peaks_seen % WINDOW] = if peak > tuning.outage { 0 } else { peak };
        self.peaks_seen += 1;

        let mut peaks = self.peaks;
        let peaks = &mut peaks[..self.peaks_seen.min(WINDOW)];
        let misses = (peaks.len() - 1) / BUCKETS_PER_MISS;
        self.margin = *peaks.select_nth_unstable_by(misses, |a, b| b.cmp(a)).1;
        if self.peaks_seen < WARM_UP {
            self.margin = self.margin.max(tuning.period);
        }
    }

    /// Moves the offset toward its target, as far as `elapsed` time allows without being seen.
    pub(crate) fn slew(&mut self, elapsed: Nanos, tuning: Tuning) {
        let Some(offset) = self.offset else { return };
        let error = self.target(tuning) - offset;
        let step = if error < -HITCH {
            error
        } else if error < -2 * tuning.period {
            error.max(-elapsed / 20)
        } else {
            error.clamp(-elapsed / 100, elapsed / 20)
        };
        self.offset = Some(offset + step);
    }
}
