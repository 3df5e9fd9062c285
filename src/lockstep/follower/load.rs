//! Finds out what a tick costs this computer, from nothing but the times of its polls.
//!
//! A window in the background polls seldom, and should run all that is due. A slow game polls seldom too,
//! and running more makes it slower still. Watching can't tell them apart, since a long gap also causes
//! many ticks. So one poll is given fewer ticks, and only for a slow game does the next gap shrink.

use crate::lockstep::clock::{MILLISECOND, Nanos, SECOND};
use crate::lockstep::speed::TickLoad;

/// Play that is smoother than this is never disturbed by a trial.
const SUSPECT_GAP: Nanos = 55 * MILLISECOND;
const SUSPECT_TICKS: i64 = 3;
const TRIAL_INTERVAL: Nanos = SECOND / 2;
/// A costly finding counts once a second one follows it within this time.
const CONFIRMATION_TIME: Nanos = 10 * SECOND;
/// A cost fades by this share a second at first, and twice as fast after each `FADE_DOUBLING`, until
/// the match has sped up enough for another trial.
const FADE: f64 = 0.01;
const FADE_DOUBLING: f64 = 3.0;
/// A window that polls more seldom than this is taken for frozen.
const MAX_IDLE_GAP: Nanos = 2 * SECOND;

/// One poll: the ticks that it ran, and the time until the next.
#[derive(Debug, Clone, Copy)]
struct PollSample {
    ticks: i64,
    gap: Nanos,
}

/// A poll's gap is `idle` plus `tick` for each tick.
#[derive(Debug, Clone, Copy, Default)]
struct Costs {
    idle: Nanos,
    tick: Nanos,
}

impl Costs {
    /// The slope must show on both sides of the `light` poll, so that one hitch is not taken for it.
    fn from_trial(light: PollSample, full: [PollSample; 2]) -> Option<Self> {
        let slope = |it: PollSample| {
            (it.ticks > light.ticks).then(|| (it.gap - light.gap) / (it.ticks - light.ticks))
        };
        let tick = slope(full[0])?.min(slope(full[1])?);
        let tick = tick.clamp(0, light.gap.checked_div(light.ticks)?);
        let idle = light.gap - tick * light.ticks;
        Some(Self { idle, tick })
    }

    /// Three ticks in two frames, and a twentieth to spare. Drawing that takes longer than a tick is
    /// no reason to slow the match further.
    fn need(self) -> Nanos {
        (self.tick + self.idle.min(self.tick) * 2 / 3) * 21 / 20
    }
}

#[derive(Debug, Clone, Copy)]
enum LoadTrial {
    None,
    /// This poll runs few ticks, after a full one.
    Light(PollSample),
    /// This poll is full again, after those two.
    Full(PollSample, PollSample),
}

#[derive(Debug)]
pub(super) struct LoadMeter {
    costs: Costs,
    trial: LoadTrial,
    unconfirmed: Option<Costs>,
    since_trial: Nanos,
    /// The match's time that has run since the last trial.
    played: Nanos,
    last_gap: Nanos,
}

impl LoadMeter {
    pub(super) fn new() -> Self {
        Self {
            costs: Costs::default(),
            trial: LoadTrial::None,
            unconfirmed: None,
            since_trial: TRIAL_INTERVAL,
            played: 0,
            last_gap: 0,
        }
    }

    /// The last poll ran `ticks`, which are `period` apart, and this one came `gap` after it.
    pub(super) fn begin_poll(&mut self, ticks: i64, gap: Nanos, period: Nanos) {
        let sample = PollSample { ticks, gap };
        self.since_trial += gap;
        self.observe(sample, period);
        self.trial = match self.trial {
            LoadTrial::None if self.is_suspect(sample, period) => LoadTrial::Light(sample),
            LoadTrial::None => LoadTrial::None,
            LoadTrial::Light(before) => LoadTrial::Full(before, sample),
            LoadTrial::Full(before, light) => {
                if let Some(costs) = Costs::from_trial(light, [before, sample]) {
                    self.conclude(costs, period);
                }
                LoadTrial::None
            }
        };
    }

    /// Lowers the costs to what any poll proves, and lets them fade.
    fn observe(&mut self, PollSample { ticks, gap }: PollSample, period: Nanos) {
        let steady_gap = gap.min(std::mem::replace(&mut self.last_gap, gap));
        self.costs.idle = match ticks {
            0 if self.costs.tick == 0 => steady_gap,
            _ => self.costs.idle.min(gap),
        };
        if ticks > 0 && self.costs.tick > 0 {
            self.played += ticks * period;
            let seconds = |span: Nanos| span as f64 / SECOND as f64;
            let rate = FADE * (seconds(self.played) / FADE_DOUBLING).min(5.0).exp2();
            let faded = self.costs.tick as f64 * (-rate * seconds(ticks * period)).exp();
            // A quick poll among slow ones may just have made up for an early one.
            let proven = self.costs.tick - (self.costs.tick - gap / ticks).max(0) / 8;
            self.costs.tick = proven.min(faded as Nanos);
        }
    }

    fn is_suspect(&self, PollSample { ticks, gap }: PollSample, period: Nanos) -> bool {
        let is_explained = gap <= (self.costs.idle + self.costs.tick * ticks) * 5 / 4
            && self.costs.need() < period * 9 / 10;
        ticks >= SUSPECT_TICKS
            && gap >= SUSPECT_GAP
            && !is_explained
            && (self.unconfirmed.is_some() || self.since_trial >= TRIAL_INTERVAL)
    }

    fn conclude(&mut self, found: Costs, period: Nanos) {
        let is_recent = std::mem::take(&mut self.since_trial) < CONFIRMATION_TIME;
        let is_modest = found.need() <= (period / 2).max(self.costs.need() * 9 / 8);
        let earlier = self.unconfirmed.take().filter(|_| is_recent);
        self.costs = match earlier {
            Some(earlier) if earlier.tick < found.tick => earlier,
            None if !is_modest => return self.unconfirmed = Some(found),
            _ => found,
        };
        self.played = 0;
    }

    /// The most ticks for this poll, if `usual` would do for a game that polls often.
    pub(super) fn budget(&self, usual: i64, period: Nanos) -> i64 {
        match self.trial {
            LoadTrial::Light(before) => before.ticks / SUSPECT_TICKS,
            _ if self.costs.need() > period => usual,
            _ => {
                let due = self.costs.idle.min(MAX_IDLE_GAP) / (period - self.costs.tick).max(1);
                usual.max(due * 5 / 4 + 2)
            }
        }
    }

    pub(super) fn load(&self) -> TickLoad {
        let Costs { idle, tick } = self.costs;
        TickLoad {
            cost: tick + idle.min(tick) / 8,
            need: self.costs.need(),
        }
    }
}
