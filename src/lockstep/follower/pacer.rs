//! Decides whether the next frame may run now, and notes when this computer can't keep up.

use super::load::LoadMeter;
use crate::lockstep::clock::{Cadence, Metronome, Nanos, SECOND, ticks_per_poll};
use crate::lockstep::playout::Playout;
use crate::lockstep::speed::TickLoad;

/// Which clock a peer runs by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Every frame as soon as it is here.
    Eager,
    /// The host's clock, as seen through the link.
    Playout,
    /// Its own clock, as a player under Strict.
    Metronome,
}

#[derive(Debug)]
pub(super) struct Pacer {
    cadence: Cadence,
    metronome: Metronome,
    playout: Playout,
    meter: LoadMeter,
    /// How many of this poll's frames had a tick.
    ticks: i64,
    /// Whether the game took every due frame since the last poll.
    kept_up: bool,
    backlog: usize,
    strain: Nanos,
}

impl Pacer {
    pub(super) fn new(period: Nanos, first_frame: u64, now: Nanos) -> Self {
        let mut cadence = Cadence::new(period);
        cadence.begin_poll(now);
        Self {
            cadence,
            metronome: Metronome::default(),
            playout: Playout::new(period, first_frame),
            meter: LoadMeter::new(),
            ticks: 0,
            kept_up: true,
            backlog: 0,
            strain: 0,
        }
    }

    /// Starts over for a new connection's frames, which the host now seals `period` apart. What ticks
    /// cost here is still known.
    pub(super) fn restart(&mut self, period: Nanos, first_frame: u64, now: Nanos) {
        let old = std::mem::replace(self, Self::new(period, first_frame, now));
        self.cadence.set_period(old.cadence.period());
        self.meter = old.meter;
    }

    /// The frames that have run leave the match at this speed.
    pub(super) fn set_period(&mut self, period: Nanos) {
        self.cadence.set_period(period);
    }

    /// A frame that has come says that those from `frame` on are `period` apart.
    pub(super) fn retime(&mut self, frame: u64, period: Nanos, unrun: u64) {
        self.playout.retime(frame, period, unrun);
    }

    pub(super) fn load(&self) -> TickLoad {
        self.meter.load()
    }

    /// `backlog` is the number of frames left over from the last poll.
    pub(super) fn begin_poll(&mut self, now: Nanos, backlog: usize) {
        self.cadence.begin_poll(now);
        let (gap, period) = (self.cadence.gap(), self.cadence.period());
        (self.meter).begin_poll(std::mem::take(&mut self.ticks), gap, period);
        self.playout.slew(gap);
        // A backlog that shrinks is an outage being made up for, and no fault of this computer.
        let is_losing = !self.kept_up && backlog >= self.backlog;
        let late = gap.min(60 * SECOND)
            + if is_losing {
                backlog as i64 * period
            } else {
                0
            };
        let weight = gap.min(SECOND / 2) as f64 / SECOND as f64;
        self.strain += ((late - self.strain) as f64 * weight) as Nanos;
        (self.backlog, self.kept_up) = (backlog, false);
    }

    /// How late this computer runs its ticks, averaged over about a second.
    pub(super) fn strain(&self) -> Nanos {
        self.strain
    }

    pub(super) fn arrived(&mut self, frame: u64, at: Nanos) {
        self.playout.arrived(frame, at);
    }

    /// Catching up is spread over polls, so that the game still draws.
    pub(super) fn has_budget(&self) -> bool {
        let period = self.cadence.period();
        self.cadence.taken() < self.meter.budget(ticks_per_poll(period), period)
    }

    pub(super) fn is_due(&self, pace: Pace, frame: u64) -> bool {
        match pace {
            Pace::Eager => true,
            Pace::Playout => self.cadence.is_due(self.playout.due(frame)),
            Pace::Metronome => self.metronome.is_due(&self.cadence),
        }
    }

    pub(super) fn ran(&mut self, pace: Pace, had_tick: bool) {
        match pace {
            Pace::Metronome if had_tick => self.metronome.tick(&self.cadence, 0),
            _ => self.metronome.stall(&self.cadence),
        }
        self.ticks += i64::from(had_tick);
        self.cadence.take();
    }

    /// Nothing more can run in this poll: the next frame is not due, or is due and missing (`starved`).
    pub(super) fn rest(&mut self, starved: bool) {
        self.kept_up = true;
        if starved {
            self.metronome.stall(&self.cadence);
        }
    }

    pub(super) fn fraction(&self, pace: Pace, next_frame: u64) -> f32 {
        match pace {
            Pace::Eager => 1.0,
            Pace::Playout => self.cadence.fraction(self.playout.due(next_frame)),
            Pace::Metronome => self.metronome.fraction(&self.cadence),
        }
    }
}
