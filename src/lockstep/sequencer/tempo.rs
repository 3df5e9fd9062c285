//! The speeds of the frames that a player may have yet to run, which every allowance for lag goes by.

use crate::lockstep::clock::Nanos;
use crate::lockstep::settings::MatchSettings;

#[derive(Debug)]
pub(super) struct Tempo {
    period: Nanos,
    /// The extremes among the frames that a player within the lag limit may still have to run.
    shortest: Nanos,
    longest: Nanos,
    /// From this frame on, every such frame has the present period.
    steady_from: u64,
}

impl Tempo {
    pub(super) fn new(period: Nanos) -> Self {
        Self {
            period,
            shortest: period,
            longest: period,
            steady_from: 0,
        }
    }

    /// Notes that `frame` and those after it come `period` apart.
    pub(super) fn follow(&mut self, frame: u64, period: Nanos, settings: &MatchSettings) {
        if std::mem::replace(&mut self.period, period) != period {
            self.shortest = self.shortest.min(period);
            self.longest = self.longest.max(period);
            self.steady_from = frame + self.lag_limit_frames(settings);
        } else if frame >= self.steady_from {
            *self = Self::new(period);
        }
    }

    /// The longest that a player takes over one frame.
    pub(super) fn longest_period(&self) -> Nanos {
        self.longest
    }

    /// How many frames a live peer may be behind.
    pub(super) fn lag_limit_frames(&self, settings: &MatchSettings) -> u64 {
        // A pause's frames come at the new speed while the players run the ticks before it at the old.
        let overtaking = settings.ticks_ahead() * (self.longest - self.shortest) / self.shortest;
        settings.lag_limit_frames(self.shortest) + overtaking as u64
    }

    /// How long a new frame may wait for its turn on a sound peer. The host drafts as far ahead again as it
    /// seals.
    pub(super) fn lead_time(&self, settings: &MatchSettings) -> Nanos {
        (2 * settings.ticks_ahead() + 2) * self.longest.max(settings.period())
    }
}
