//! The speeds of the frames that a player may have yet to run, which every allowance for lag goes by.

use crate::lockstep::clock::{Nanos, nanos};
use crate::lockstep::settings::MatchSettings;

/// The shortest or the longest period among recent frames.
#[derive(Debug)]
struct Extreme {
    pick: fn(Nanos, Nanos) -> Nanos,
    period: Nanos,
    /// For how much longer a frame with that period may be unrun.
    left: Nanos,
    /// The extreme among the frames since.
    runner_up: Option<Nanos>,
}

impl Extreme {
    fn follow(&mut self, period: Nanos, elapsed: Nanos, memory: Nanos) {
        self.left -= elapsed;
        let runner_up = (self.pick)(self.runner_up.unwrap_or(period), period);
        self.runner_up = Some(runner_up);
        if self.left <= 0 || (self.pick)(self.period, period) == period {
            (self.period, self.left, self.runner_up) = (runner_up, memory, None);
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
        let [shortest, longest] = [Ord::min, Ord::max].map(|pick| Extreme {
            pick,
            period,
            left: 0,
            runner_up: None,
        });
        Self { shortest, longest }
    }

    /// Notes that frames come `period` apart, after so much more of the match has `elapsed`.
    pub(super) fn follow(&mut self, period: Nanos, elapsed: Nanos, settings: &MatchSettings) {
        let memory = settings
            .lag_limit
            .map_or(0, nanos)
            .saturating_add(self.lead_time(settings));
        self.shortest.follow(period, elapsed, memory);
        self.longest.follow(period, elapsed, memory);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extreme_that_expires_gives_way_to_the_next_one_since() {
        let mut shortest = Tempo::new(2).shortest;
        let mut after = |period, frames| {
            (0..frames).for_each(|_| shortest.follow(period, period, 100));
            shortest.period
        };
        assert_eq!(after(2, 5), 2);
        assert_eq!(after(4, 24), 2);
        assert_eq!(after(16, 2), 4);
        assert_eq!(after(16, 7), 16);
    }
}
