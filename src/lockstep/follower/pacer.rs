//! Decides whether the next frame may run now, and notes when this computer can't keep up.

use super::aim::{Horizon, Lead};
use super::load::LoadMeter;
use crate::lockstep::clock::{
    Cadence, HITCH, MILLISECOND, Metronome, Nanos, SECOND, ticks_per_poll,
};
use crate::lockstep::downstream::Echo;
use crate::lockstep::loss::wrapped_millis;
use crate::lockstep::playout::Playout;
use crate::lockstep::speed::TickLoad;
use crate::lockstep::state::MatchState;

const RESENT_WINDOW: f32 = 512.0;
const COMMONLY_RESENT: f32 = 0.008;
/// So many frames of a pause count as one tick, since they cost the game next to nothing.
const IDLE_FRAMES_PER_TICK: i64 = 32;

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
    /// Of recent frames.
    resent_share: f32,
    lead: Lead,
    horizon: Horizon,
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
            resent_share: 0.0,
            lead: Lead::default(),
            horizon: Horizon::default(),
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

    /// To wait for every frame as long as for one that is sent again costs more than it saves, unless
    /// that is common, as it is when frames are too large to be repeated.
    pub(super) fn arrived(&mut self, frame: u64, at: Nanos, is_resent: bool) {
        self.resent_share += (f32::from(is_resent) - self.resent_share) / RESENT_WINDOW;
        if !is_resent || self.resent_share > COMMONLY_RESENT {
            self.playout.arrived(frame, at);
        }
    }

    /// Takes an echo that came with the frames before `end`.
    pub(super) fn echoed(&mut self, echo: Echo, end: u64) {
        let frame = end.saturating_add_signed((echo.frame.wrapping_sub(end as u8) as i8).into());
        let now = self.cadence.now();
        let age = Nanos::from(wrapped_millis(now).wrapping_sub(echo.sent_at)) * MILLISECOND;
        if let Some(arrival) = self.playout.quickest(frame) {
            self.lead.note(arrival - (now - now % MILLISECOND - age));
        }
    }

    /// Moves the horizon on, for a world at `state` and frames that have come up to `received`. `repeat_time`
    /// says how much to allow for a loss, and is `None` to hold the horizon.
    pub(super) fn aim(
        &mut self,
        state: &MatchState,
        received: u64,
        repeat_time: impl Fn(Nanos, Nanos) -> Option<Nanos>,
    ) {
        let period = self.cadence.period();
        let lead = self
            .lead
            .get()
            .zip(repeat_time(self.cadence.mean_gap(), period));
        let backlog = received.saturating_sub(state.frame);
        // A long backlog may hold a pause, and then the ticks after it can't be told.
        let lead = lead.filter(|_| backlog as Nanos <= 2 * HITCH / period + 2);
        let Some((lead, repeat)) = lead else {
            return self.horizon.hold();
        };
        // Without news of the host, it is taken to have gone on for a hitch at most.
        let (tick, lead) = (state.tick.0, lead + repeat);
        let most = tick + backlog + ((lead + HITCH) / period) as u64 + 1;
        let arrival = |later: u64| self.playout.quickest(state.frame + (later - tick));
        (self.horizon).advance(&self.cadence, (tick, most), |later| {
            arrival(later).map_or(Nanos::MAX / 2, |it| it - lead)
        });
    }

    pub(super) fn horizon(&self) -> &Horizon {
        &self.horizon
    }

    /// What a command that is given now aims at. It is sent in the next poll. `furthest` is a tick that the
    /// host can't have begun on, whatever the clock says.
    pub(super) fn command_aim(&self, furthest: Option<u64>) -> u64 {
        match self.horizon.tick().min(furthest.unwrap_or(u64::MAX)) {
            0 => 0,
            tick => tick + self.cadence.usual_ticks() as u64 - 1,
        }
    }

    pub(super) fn close_aim(&mut self) {
        self.horizon.close_poll();
    }

    pub(super) fn forget_aim(&mut self) {
        self.lead = Lead::default();
        self.horizon = Horizon::default();
    }

    /// Catching up is spread over polls, so that the game still draws.
    pub(super) fn has_budget(&self) -> bool {
        let period = self.cadence.period();
        let idle = (self.cadence.taken() - self.ticks) / IDLE_FRAMES_PER_TICK;
        self.ticks + idle < self.meter.budget(ticks_per_poll(period), period)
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
