//! The speeds of the frames that a player may have yet to run, which every allowance for lag goes by.

use crate::lockstep::clock::{Nanos, nanos};
use crate::lockstep::settings::MatchSettings;

/// A period that some recent frame had, and for how much longer that frame may be unrun.
#[derive(Debug)]
struct Extreme {
    period: Nanos,
    left: Nanos,
}

impl Extreme {
    fn follow(&mut self, period: Nanos, is_as_extreme: bool, memory: Nanos) {
        self.left -= period;
        if is_as_extreme || self.left <= 0 {
            (self.period, self.left) = (period, memory);
        }
    }
}

#[derive(Debug)]
pub(super) struct Tempo {
    shortest: Extreme,
    longest: Extreme,
}

impl Tempo {
    pub(super) fn new(period: Nanos) -> Self {
        let [shortest, longest] = [(); 2].map(|()| Extreme { period, left: 0 });
        Self { shortest, longest }
    }

    /// Counts a frame that takes `period`.
    pub(super) fn follow(&mut self, period: Nanos, settings: &MatchSettings) {
        let memory = settings
            .lag_limit
            .map_or(0, nanos)
            .saturating_add(self.lead_time(settings));
        (self.shortest).follow(period, period <= self.shortest.period, memory);
        (self.longest).follow(period, period >= self.longest.period, memory);
    }

    /// The longest that a player takes over one frame.
    pub(super) fn longest_period(&self) -> Nanos {
        self.longest.period
    }

    /// How many frames a live peer may be behind.
    pub(super) fn lag_limit_frames(&self, settings: &MatchSettings) -> u64 {
        let (shortest, longest) = (self.shortest.period, self.longest.period);
        // A pause's frames come at the new speed while the players run the ticks before it at the old.
        let overtaking = settings.ticks_ahead() * (longest - shortest) / shortest;
        settings.lag_limit_frames(shortest) + overtaking as u64
    }

    /// How long a new frame may wait for its turn on a sound peer. The host drafts as far ahead again as it
    /// seals.
    pub(super) fn lead_time(&self, settings: &MatchSettings) -> Nanos {
        (2 * settings.ticks_ahead() + 2) * self.longest.period.max(settings.period())
    }
}
