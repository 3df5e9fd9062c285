//! Keeps a predicted world ahead of the confirmed one.

use std::collections::VecDeque;
use std::time::Duration;
use std::{fmt, mem};

use super::workload::Workload;
use crate::ids::Tick;
use crate::lockstep::Signature;
use crate::session::{Advance, Error, PredictionConfig, Role, Session, Simulation, Step};

/// What a [`Predictor`] has just done, for sounds and for smoothing.
#[derive(Debug)]
#[non_exhaustive]
pub enum PredictionEvent<'a, G: Simulation> {
    /// A tick has run: a confirmed one, or a [predicted](Advance::is_predicted) one, perhaps again.
    #[non_exhaustive]
    Ticked {
        /// The tick.
        tick: Advance<'a, G>,
        /// The world after it.
        world: &'a G,
    },
    /// The world that was drawn has turned out wrong. It comes once in a frame at most.
    ///
    /// Both worlds are at the same tick, so they differ only by the mistake. The exception is a
    /// prediction that has been cut short, as by a snapshot, the match's end or a lower depth.
    #[non_exhaustive]
    Corrected {
        /// What was drawn.
        before: &'a G,
        /// What should have been.
        after: &'a G,
    },
}

/// A [`Predictor`]'s figures. The counts run from its creation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PredictionStats {
    /// How many ticks the drawn world is ahead of the confirmed one.
    pub depth: usize,
    /// Whether the [work limit](PredictionConfig::with_work_limit) keeps it from being further.
    pub is_work_limited: bool,
    /// Frames driven.
    pub frames: u64,
    /// Frames in which the drawn world was corrected.
    pub corrections: u64,
    /// Ticks run, confirmed and predicted.
    pub ticks: u64,
    /// Copies of the world.
    pub copies: u64,
}

/// Shows a player's own input at once: it holds the confirmed world, and a copy that runs ahead of it.
///
/// Use its [`drive`](Self::drive) in place of [`Session::drive`], and draw its [`world`](Self::world). The
/// copy is made anew only when a confirmed tick differs from the predicted one. With nothing to predict, as
/// offline, there is no copy. The manual's page is `docs/prediction.md`.
pub struct Predictor<G> {
    config: PredictionConfig,
    confirmed: G,
    predicted: G,
    /// The predicted world before the last correction.
    mistaken: G,
    /// Of the ticks by which the predicted world is ahead.
    ahead: VecDeque<Signature>,
    /// Whether the predicted world is the confirmed one with those ticks run on it.
    is_sound: bool,
    /// The drawn world is wrong, and the game has yet to hear of it.
    owes_correction: bool,
    tick: Tick,
    fraction: f32,
    run: u64,
    is_timed: bool,
    workload: Workload,
    stats: PredictionStats,
}

impl<G: Simulation + Clone> Default for Predictor<G> {
    fn default() -> Self {
        Self::new(PredictionConfig::new())
    }
}

impl<G: Simulation + Clone> Predictor<G> {
    /// Its worlds are `G::default()` until the match starts.
    pub fn new(config: PredictionConfig) -> Self {
        Self {
            config,
            confirmed: G::default(),
            predicted: G::default(),
            mistaken: G::default(),
            ahead: VecDeque::with_capacity(u8::MAX.into()),
            is_sound: false,
            owes_correction: false,
            tick: Tick(0),
            fraction: 1.0,
            run: 0,
            is_timed: false,
            workload: Workload::new(),
            stats: PredictionStats::default(),
        }
    }

    /// Changes how it predicts, from the next [`drive`](Self::drive). A depth of 0 switches it off.
    pub fn set_config(&mut self, config: PredictionConfig) {
        self.config = config;
    }

    /// The world to draw.
    pub fn world(&self) -> &G {
        if self.ahead.is_empty() {
            &self.confirmed
        } else {
            &self.predicted
        }
    }

    /// The world that every peer has. Save this one, and read from it who has won.
    pub fn confirmed(&self) -> &G {
        &self.confirmed
    }

    /// The same, for a game that starts or loads its world by itself. The predicted one is then made anew.
    pub fn confirmed_mut(&mut self) -> &mut G {
        self.owes_correction |= !self.ahead.is_empty();
        self.is_sound = false;
        self.ahead.clear();
        &mut self.confirmed
    }

    /// How many ticks the world to draw has run.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// As [`Session::tick_fraction`], for the world to draw.
    pub fn tick_fraction(&self) -> f32 {
        self.fraction
    }

    /// Its depth, corrections and work.
    pub fn stats(&self) -> PredictionStats {
        self.stats
    }

    /// Carries out every step that is due, and brings the world to draw up to the present. Call it after
    /// each [`poll`](Session::poll), from the match's first step on. It fails as [`Session::drive`] does.
    pub fn drive(&mut self, session: &mut Session<G>) -> Result<(), Error> {
        self.drive_with(session, |_| {})
    }

    /// As [`drive`](Self::drive), and tells `watch` of each tick and correction.
    pub fn drive_with(
        &mut self,
        session: &mut Session<G>,
        mut watch: impl FnMut(PredictionEvent<'_, G>),
    ) -> Result<(), Error> {
        let outcome = (|| {
            while let Some(step) = session.next_step() {
                self.apply(step, &mut watch)?;
            }
            Ok(())
        })();
        self.predict(session, watch);
        outcome
    }

    /// The first half of [`drive_with`](Self::drive_with), for a game with a loop over steps of its own:
    /// carries out one step on the confirmed world.
    pub fn apply(
        &mut self,
        step: Step<'_, G>,
        mut watch: impl FnMut(PredictionEvent<'_, G>),
    ) -> Result<(), Error> {
        let tick = match step {
            Step::Advance(tick) => tick,
            Step::Start(_) => {
                self.ahead.clear();
                return step.apply(self.confirmed_mut());
            }
            Step::Load(_) => return step.apply(self.confirmed_mut()),
            Step::Inspect(_) | Step::Save(_) => return step.apply(&mut self.confirmed),
        };
        if self.is_timed {
            let time = timed(&self.config, || self.confirmed.advance(&tick));
            self.workload.ticked(time);
        } else {
            self.confirmed.advance(&tick);
        }
        self.stats.ticks += 1;
        watch(PredictionEvent::Ticked {
            tick,
            world: &self.confirmed,
        });
        match self.ahead.pop_front() {
            Some(expected) if Some(expected) == tick.signature() => {}
            expected => {
                self.is_sound = false;
                self.owes_correction |= expected.is_some();
            }
        }
        if tick.tick().0 + 1 == self.tick.0 && mem::take(&mut self.owes_correction) {
            self.stats.corrections += 1;
            watch(PredictionEvent::Corrected {
                before: &self.predicted,
                after: &self.confirmed,
            });
        }
        Ok(())
    }

    /// The second half: brings the world to draw up to the present. Call it once a frame, after the steps.
    pub fn predict(
        &mut self,
        session: &mut Session<G>,
        mut watch: impl FnMut(PredictionEvent<'_, G>),
    ) {
        let watch = &mut watch;
        session.set_prediction(self.config);
        self.is_timed = self.config.is_on() && matches!(session.role(), Role::Host | Role::Player);
        self.stats.frames += 1;
        let (confirmed, drawn) = (session.tick(), self.tick);
        let (wanted, fraction) = session.outlook();
        let limit = if wanted > 0 {
            self.workload.depth(self.config.work_limit())
        } else {
            0
        };
        // What has been drawn is not taken back for the limit's sake: the confirmed world catches up with it.
        let depth = wanted.min(limit.max(self.ahead.len()));
        self.fraction = if depth == wanted {
            fraction
        } else {
            session.tick_fraction()
        };
        let (run, ticks) = session.forecast(depth);
        let mut signatures = ticks.clone().map(|(signature, _)| signature);
        if !self.ahead.iter().all(|&it| signatures.next() == Some(it)) {
            self.is_sound = false;
            self.owes_correction = true;
        }
        if !self.is_sound {
            self.ahead.clear();
            mem::swap(&mut self.predicted, &mut self.mistaken);
            self.run = run;
        }
        if !self.is_sound && depth > 0 {
            let time = timed(&self.config, || self.predicted.clone_from(&self.confirmed));
            self.workload.copied(time);
            self.stats.copies += 1;
            self.is_sound = true;
        }
        self.tick = Tick(confirmed.0 + self.ahead.len() as u64);
        self.tell_correction(self.tick >= drawn || depth == 0, watch);
        for (signature, tick) in ticks.skip(self.ahead.len()) {
            let tick = tick.in_run(self.run);
            let time = timed(&self.config, || self.predicted.advance(&tick));
            self.workload.ticked(time);
            self.stats.ticks += 1;
            self.ahead.push_back(signature);
            self.tick.0 += 1;
            watch(PredictionEvent::Ticked {
                tick,
                world: &self.predicted,
            });
            self.tell_correction(self.tick >= drawn || self.ahead.len() == depth, watch);
        }
        self.stats.depth = depth;
        self.stats.is_work_limited = depth < wanted;
    }

    fn tell_correction(&mut self, is_time: bool, watch: &mut impl FnMut(PredictionEvent<'_, G>)) {
        if is_time && mem::take(&mut self.owes_correction) {
            self.stats.corrections += 1;
            watch(PredictionEvent::Corrected {
                before: &self.mistaken,
                after: self.world(),
            });
        }
    }
}

fn timed(config: &PredictionConfig, work: impl FnOnce()) -> Duration {
    let now = config.stopwatch();
    let start = now();
    work();
    now().saturating_duration_since(start)
}

impl<G> fmt::Debug for Predictor<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Predictor")
            .field("tick", &self.tick)
            .field("stats", &self.stats)
            .finish_non_exhaustive()
    }
}
