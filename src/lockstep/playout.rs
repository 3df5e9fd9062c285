//! When to run each frame, so that the link's jitter and loss don't show.
//!
//! The host seals one frame per period, so a frame's number stands for the host's time.

use std::collections::VecDeque;

use crate::timing::{MILLISECOND, Nanos, Schedule, Tuning};

const OUTAGE: Nanos = 200 * MILLISECOND;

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
    schedule: Schedule,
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
            schedule: Schedule::new(period),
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

    fn tuning(&self) -> Tuning {
        Tuning {
            period: self.newest.period,
            outage: OUTAGE,
            least_margin: 0,
            most_margin: Nanos::MAX,
        }
    }

    /// Notes a frame's first arrival. A lost frame arrives with the next, so loss shows as jitter.
    pub(crate) fn arrived(&mut self, frame: u64, at: Nanos) {
        let sample = at - self.nominal(frame);
        self.schedule.arrived(sample, 0, self.tuning());
    }

    pub(crate) fn slew(&mut self, elapsed: Nanos) {
        self.schedule.slew(elapsed, self.tuning());
    }

    /// When the frame would arrive by the quickest way, once any has.
    pub(crate) fn quickest(&self, frame: u64) -> Option<Nanos> {
        let lowest = Some(self.schedule.lowest()).filter(|&it| it != Nanos::MAX)?;
        Some(self.nominal(frame) + lowest)
    }

    pub(crate) fn due(&self, frame: u64) -> Nanos {
        self.nominal(frame) + self.schedule.offset()
    }
}
