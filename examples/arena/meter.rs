//! Measures how the match feels: smoothness and input delay.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::world::Pad;

/// Pacing settles in this time, so it is left out of a longer run's figures.
const WARM_UP: Duration = Duration::from_secs(5);
const MAX_PADS_UNDER_WAY: usize = 1024;

#[derive(Default, Clone, Copy)]
struct Mean {
    sum: f64,
    count: u64,
}

/// A mean over the warm-up, and one over the rest.
#[derive(Default)]
struct Figure([Mean; 2]);

impl Figure {
    fn add(&mut self, is_warm: bool, sum: f64, count: u64) {
        let mean = &mut self.0[usize::from(is_warm)];
        (mean.sum, mean.count) = (mean.sum + sum, mean.count + count);
    }

    fn mean(&self) -> f64 {
        let latest = self.0.iter().rfind(|mean| mean.count > 0);
        latest.map_or(0.0, |mean| mean.sum / mean.count as f64)
    }
}

/// The figures of about one second.
#[derive(Default, Serialize)]
pub struct Sample {
    seconds: f64,
    smooth_frames: u32,
    delays_ms: Vec<f32>,
}

#[derive(Default)]
pub struct Meter {
    first_tick_at: Option<Instant>,
    has_ticked: bool,
    /// When the last tick ran, or the match was last paused.
    moved_at: Option<Instant>,
    longest_gap: Duration,
    /// Frames without a tick. They count once another tick runs, so the wait at the end does not.
    idle_frames: u64,
    given: Pad,
    held: Pad,
    under_way: VecDeque<(Pad, Instant)>,
    smooth: Figure,
    delay_ms: Figure,
    sample: Sample,
    sampled_at: Option<Instant>,
}

impl Meter {
    /// The player holds `pad` in this frame.
    pub fn give(&mut self, pad: Pad, now: Instant) {
        if std::mem::replace(&mut self.given, pad) != pad && self.first_tick_at.is_some() {
            if self.under_way.len() == MAX_PADS_UNDER_WAY {
                self.under_way.pop_front();
            }
            self.under_way.push_back((pad, now));
        }
    }

    /// A tick ran, with `pad` as this player's input.
    pub fn tick(&mut self, pad: Option<&Pad>, now: Instant) {
        self.first_tick_at.get_or_insert(now);
        self.has_ticked = true;
        let Some(&pad) = pad else {
            return self.under_way.clear();
        };
        if std::mem::replace(&mut self.held, pad) != pad
            && let Some(index) = self.under_way.iter().position(|(given, _)| *given == pad)
        {
            let is_warm = self.is_warm(now);
            for (_, given_at) in self.under_way.drain(..=index) {
                let delay_ms = (now - given_at).as_secs_f64() * 1e3;
                self.delay_ms.add(is_warm, delay_ms, 1);
                if self.sample.delays_ms.len() < MAX_PADS_UNDER_WAY {
                    self.sample.delays_ms.push(delay_ms as f32);
                }
            }
        }
    }

    pub fn end_frame(&mut self, is_paused: bool, now: Instant) {
        if (self.has_ticked || is_paused)
            && let Some(last) = self.moved_at.replace(now).filter(|_| self.is_warm(now))
        {
            self.longest_gap = self.longest_gap.max(now - last);
        }
        if std::mem::take(&mut self.has_ticked) {
            let frames = 1 + std::mem::take(&mut self.idle_frames);
            self.smooth.add(self.is_warm(now), 1.0, frames);
            self.sample.smooth_frames += 1;
        } else if is_paused {
            self.under_way.clear();
        } else if self.first_tick_at.is_some() {
            self.idle_frames += 1;
        }
    }

    /// Returns one each second, from the first tick on.
    pub fn take_sample(&mut self, now: Instant) -> Option<Sample> {
        self.sample.seconds = (now - self.sampled_at.or(self.first_tick_at)?).as_secs_f64();
        (self.sample.seconds >= 1.0).then(|| {
            self.sampled_at = Some(now);
            std::mem::take(&mut self.sample)
        })
    }

    fn is_warm(&self, now: Instant) -> bool {
        self.first_tick_at.is_some_and(|at| now - at > WARM_UP)
    }

    pub fn longest_gap_ms(&self) -> f64 {
        self.longest_gap.as_secs_f64() * 1e3
    }

    /// The share of frames that ran at least one tick.
    pub fn smooth(&self) -> f64 {
        self.smooth.mean()
    }

    /// The mean time from giving an input to the poll that yields the first tick holding it, or a newer one.
    pub fn input_delay_ms(&self) -> f64 {
        self.delay_ms.mean()
    }
}
