//! When a tick may run.

pub(crate) use crate::timing::{HITCH, MILLISECOND, Nanos, SECOND, nanos};

/// A browser wakes a page in the background once a second.
const MAX_HABITUAL_GAP: Nanos = 1100 * MILLISECOND;

/// The most ticks that one poll usually yields: an eighth of a second's worth, and at least 8.
pub(crate) fn ticks_per_poll(period: Nanos) -> i64 {
    (SECOND / 8 / period).max(8)
}

/// How often the caller polls, and how many ticks that leaves for each poll.
///
/// A game that polls at the tick rate, right on a tick boundary, would run 0, 2, 0, 2 ticks a frame.
/// So a poll's usual number of ticks run when due, and any more only when clearly overdue.
#[derive(Debug)]
pub(crate) struct Cadence {
    period: Nanos,
    now: Option<Nanos>,
    gap: Nanos,
    last_gap: Nanos,
    mean_gap: Nanos,
    deviation: Nanos,
    taken: i64,
}

impl Cadence {
    pub(crate) fn new(period: Nanos) -> Self {
        Self {
            period,
            now: None,
            gap: 0,
            last_gap: 0,
            mean_gap: period,
            deviation: 0,
            taken: 0,
        }
    }

    pub(crate) fn begin_poll(&mut self, now: Nanos) {
        self.taken = 0;
        self.last_gap = self.gap;
        self.gap = self.now.replace(now).map_or(0, |last| now - last);
        if (1..HITCH).contains(&self.gap) {
            self.deviation += ((self.gap - self.mean_gap).abs() - self.deviation) / 64;
            self.mean_gap += (self.gap - self.mean_gap) / 16;
        }
    }

    pub(crate) fn period(&self) -> Nanos {
        self.period
    }

    pub(crate) fn set_period(&mut self, period: Nanos) {
        self.period = period;
    }

    /// The last gap if the one before was as long, as they are for a window in the background.
    pub(crate) fn habitual_gap(&self) -> Nanos {
        let gap = self.gap.min(self.last_gap);
        if (HITCH / 2..=MAX_HABITUAL_GAP).contains(&gap) {
            gap
        } else {
            0
        }
    }

    /// The time between the last two polls.
    pub(crate) fn gap(&self) -> Nanos {
        self.gap
    }

    /// Ticks run since the poll began.
    pub(crate) fn taken(&self) -> i64 {
        self.taken
    }

    pub(crate) fn take(&mut self) {
        self.taken += 1;
    }

    pub(crate) fn now(&self) -> Nanos {
        self.now.unwrap_or(0)
    }

    pub(crate) fn mean_gap(&self) -> Nanos {
        self.mean_gap
    }

    pub(crate) fn usual_ticks(&self) -> i64 {
        ((self.mean_gap + self.period / 2) / self.period).max(1)
    }

    pub(crate) fn is_due(&self, due: Nanos) -> bool {
        let slack = if self.taken < self.usual_ticks() {
            0
        } else {
            (MILLISECOND + 4 * self.deviation).min(self.period * 3 / 4)
        };
        self.now.is_some_and(|now| now >= due + slack)
    }

    /// A due time that lets the usual ticks run now and puts later boundaries halfway between polls.
    pub(crate) fn rebased(&self) -> Nanos {
        let lead = self.mean_gap.min(self.period) / 2;
        self.now.unwrap_or(0) - (self.usual_ticks() - 1) * self.period - lead
    }

    /// How far the present is between the tick before `next_due` and that one.
    pub(crate) fn fraction(&self, next_due: Nanos) -> f32 {
        let left = next_due - self.now.unwrap_or(0);
        (1.0 - left as f32 / self.period as f32).clamp(0.0, 1.0)
    }
}

/// Even ticks on the local clock, which slips instead of making up for a stall.
#[derive(Debug, Default)]
pub(crate) struct Metronome {
    due: Option<Nanos>,
    /// The poll since which it has been stalled. The next tick then runs as soon as it can.
    stalled_at: Option<Nanos>,
}

impl Metronome {
    pub(crate) fn is_due(&self, cadence: &Cadence) -> bool {
        self.stalled_at.is_some() || self.due.is_none_or(|due| cadence.is_due(due))
    }

    /// When the next tick is due, unless it waits for something else.
    pub(crate) fn due(&self) -> Option<Nanos> {
        self.due.filter(|_| self.stalled_at.is_none())
    }

    pub(crate) fn stall(&mut self, cadence: &Cadence) {
        self.stalled_at = self.stalled_at.or(cadence.now);
    }

    /// A gap of up to a hitch more than `leeway` is made up for.
    pub(crate) fn tick(&mut self, cadence: &Cadence, leeway: Nanos) {
        let rebased = cadence.rebased();
        let now = cadence.now.unwrap_or(0);
        // Without an input delay every tick stalls, mostly for less than a poll. That must neither
        // lose time nor gain any.
        let has_slipped = self.stalled_at.take().is_some_and(|at| at < now);
        let due = match self.due {
            Some(due) if has_slipped => due.min(now).max(rebased),
            Some(due) if rebased - due <= HITCH + leeway => due,
            _ => rebased,
        };
        self.due = Some(due + cadence.period);
    }

    pub(crate) fn fraction(&self, cadence: &Cadence) -> f32 {
        self.due().map_or(1.0, |due| cadence.fraction(due))
    }
}

/// Allows one thing per `interval`, after a first `burst`.
#[derive(Debug, Default)]
pub(crate) struct RateLimit {
    paid_until: Nanos,
}

impl RateLimit {
    pub(crate) fn allow(&mut self, now: Nanos, interval: Nanos, burst: i64) -> bool {
        let paid_until = self.paid_until.max(now) + interval;
        let allowed = paid_until <= now + interval * burst;
        if allowed {
            self.paid_until = paid_until;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERIOD: Nanos = SECOND / 60;

    fn ticks_per_poll(polls: impl Iterator<Item = Nanos>) -> Vec<i64> {
        let (mut cadence, mut metronome) = (Cadence::new(PERIOD), Metronome::default());
        let poll = |now| {
            cadence.begin_poll(now);
            while metronome.is_due(&cadence) {
                metronome.tick(&cadence, 0);
                cadence.take();
            }
            cadence.taken()
        };
        polls.map(poll).collect()
    }

    #[test]
    fn a_jittery_poll_that_drifts_over_the_boundary_does_not_flicker() {
        let jitter = |i: i64| (i * 7919 % 11 - 5) * MILLISECOND / 10;
        let ticks = ticks_per_poll((1..20_000).map(|i| i * (PERIOD - 3333) + jitter(i)));
        assert_eq!(ticks.iter().filter(|&&n| n == 0).count(), 4);
        assert!(ticks.iter().all(|&n| n < 2));
    }

    #[test]
    fn a_short_hitch_is_made_up_and_a_long_one_is_not() {
        let after = |hitch| ticks_per_poll([0, PERIOD, PERIOD + hitch].into_iter())[2];
        assert_eq!(after(6 * PERIOD), 6);
        assert_eq!(after(60 * PERIOD), 1);
    }
}
