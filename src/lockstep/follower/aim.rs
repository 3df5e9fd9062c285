//! Which tick an input can still reach, for a player who predicts.
//!
//! Such a player's datagrams carry their time, and the host answers with the frame that it was filling
//! when one came. That frame's quickest arrival here, less the time, is the lead that the datagram needed.
//! No choice of aim changes these samples, so steering by them can't oscillate.

use crate::lockstep::clock::{Cadence, HITCH, MILLISECOND, Nanos, SECOND};

const BUCKET_SAMPLES: u32 = 15;
/// Buckets that the lead remembers: about 14 s at 60 Hz.
const WINDOW: usize = 32;
/// One bucket in this many may hold a datagram that came too late.
const BUCKETS_PER_MISS: usize = 6;
/// When this many buckets in a row need so much less, a queue has drained and the older ones are forgotten.
const CALM_BUCKETS: usize = 3;
const DRAINED: Nanos = 60 * MILLISECOND;
const SAFETY: Nanos = 2 * MILLISECOND;
const MAX_LEAD: Nanos = 2 * SECOND;

/// How long before a frame's quickest arrival an input for it must be sent.
#[derive(Debug, Default)]
pub(super) struct Lead {
    /// The newest first.
    peaks: [Nanos; WINDOW],
    peaks_seen: usize,
    peak: Nanos,
    filled: u32,
    lead: Option<Nanos>,
}

impl Lead {
    pub(super) fn get(&self) -> Option<Nanos> {
        self.lead.map(|lead| lead + SAFETY)
    }

    pub(super) fn note(&mut self, sample: Nanos) {
        self.peak = self.peak.max(sample.min(MAX_LEAD));
        self.filled += 1;
        if self.peaks_seen == 0 {
            self.lead = Some(self.peak);
        }
        if self.filled < BUCKET_SAMPLES {
            return;
        }
        self.filled = 0;
        self.peaks.rotate_right(1);
        self.peaks[0] = std::mem::take(&mut self.peak);
        let is_calm = |&peak: &Nanos| Some(peak + DRAINED) < self.lead;
        let most = match self.peaks[..CALM_BUCKETS].iter().all(is_calm) {
            true => CALM_BUCKETS,
            false => WINDOW,
        };
        self.peaks_seen = most.min(self.peaks_seen + 1);
        let mut peaks = self.peaks;
        let peaks = &mut peaks[..self.peaks_seen];
        // Even of two, the higher may be the work of one stall.
        let misses = (peaks.len() / BUCKETS_PER_MISS).max(1).min(peaks.len() - 1);
        self.lead = Some(*peaks.select_nth_unstable_by(misses, |a, b| b.cmp(a)).1);
    }
}

/// The first tick that is not yet due to be predicted. It runs on this computer's clock, ahead of the host's.
#[derive(Debug, Default)]
pub(super) struct Horizon {
    tick: u64,
    /// What an input that is sent now aims at.
    aim: u64,
    fraction: f32,
}

impl Horizon {
    pub(super) fn tick(&self) -> u64 {
        self.tick
    }

    pub(super) fn aim(&self) -> u64 {
        self.aim
    }

    /// How far the last poll was towards the horizon's next step.
    pub(super) fn fraction(&self) -> f32 {
        self.fraction
    }

    /// The game may now have predicted every tick before the horizon, so input aims past them.
    pub(super) fn close_poll(&mut self) {
        self.aim = self.tick;
    }

    pub(super) fn hold(&mut self) {
        self.fraction = 1.0;
    }

    /// Moves on as far as ticks are `due`, within `least..=most`.
    pub(super) fn advance(
        &mut self,
        cadence: &Cadence,
        (least, most): (u64, u64),
        due: impl Fn(u64) -> Nanos,
    ) {
        // The host has stalled or slowed down. To wait for it would stall this player's input too.
        let is_far_ahead = self.tick > least && due(self.tick - 1) - cadence.now() > HITCH;
        let start = if is_far_ahead {
            least
        } else {
            self.tick.max(least)
        };
        self.tick = start;
        // A poll's usual ticks come a little early rather than not at all, or they would come 0, 2, 0, 2.
        let early = cadence.mean_gap().min(cadence.period()) / 2;
        let slack = |tick: u64| {
            if tick - start < cadence.usual_ticks() as u64 {
                early
            } else {
                0
            }
        };
        while self.tick < most && due(self.tick) - slack(self.tick) <= cadence.now() {
            self.tick += 1;
        }
        self.aim = self.tick - u64::from(self.tick > start);
        self.fraction = cadence.fraction(due(self.tick) - early);
    }
}
