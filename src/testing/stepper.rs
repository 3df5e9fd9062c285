//! One copy of the game, given steps without a session.

use std::time::Duration;

use super::failure::{Cause, Fault};
use super::plan::Plan;
use super::testable::Testable;
use crate::checksum::{HeldDump, PartSums};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::{Done, Duty, MatchSettings, MatchState, Notice, Notices, Runner};
use crate::session::{Decoded, Guess, Step};
use crate::wait;

const DEFERRAL_LIMIT: Duration = Duration::from_secs(60);
const GUESS: Guess = Guess {
    run: 0,
    confirmed: Tick(0),
};

/// A game, and whose it is.
pub(super) struct Instance<W> {
    pub(super) world: W,
    pub(super) player: Option<PlayerId>,
}

impl<W: Testable> Instance<W> {
    pub(super) fn carry_out(
        &mut self,
        plan: &Plan<'_, W>,
        step: Step<'_, W::Game>,
    ) -> Result<(), Cause> {
        (plan.set_local_player)(&mut self.world, self.player);
        self.world.carry_out(step).map_err(Cause::Game)?;
        (plan.set_local_player)(&mut self.world, self.player);
        Ok(())
    }
}

/// Makes the steps that a session would, when the trial wants them.
pub(super) struct Stepper<W: Testable> {
    pub(super) name: String,
    pub(super) game: Instance<W>,
    runner: Runner,
    decoded: Decoded<W::Game>,
    is_predicted: bool,
}

impl<W: Testable> Stepper<W> {
    pub(super) fn new(name: &str, player: Option<PlayerId>, settings: &MatchSettings) -> Self {
        let world = W::fresh();
        Self {
            name: name.to_owned(),
            game: Instance { world, player },
            runner: Runner::new(settings.clone()),
            decoded: Decoded::new(),
            is_predicted: false,
        }
    }

    pub(super) fn tick(&self) -> Tick {
        self.runner.state.tick
    }

    /// For a game that a session has brought to `tick`, and that is only inspected from here.
    pub(super) fn set_tick(&mut self, tick: Tick) {
        self.runner.state.tick = tick;
    }

    pub(super) fn fault(&self, cause: impl Into<Cause>) -> Fault {
        Fault::new(self.tick(), cause)
    }

    /// Carries out the runner's duties, and returns the result of the last.
    fn work(&mut self, plan: &Plan<'_, W>) -> Result<Option<Done>, Fault> {
        let (mut notices, mut done) = (Notices::default(), None);
        while let Some(duty) = self.runner.next_duty() {
            let mut deferred = false;
            let parts = (&mut self.runner, &mut deferred, &mut notices);
            let step = match self.decoded.step(duty, parts) {
                Step::Advance(tick) if self.is_predicted => Step::Advance(tick.guessed(GUESS)),
                step => step,
            };
            let outcome = self.game.carry_out(plan, step);
            outcome.map_err(|cause| self.fault(cause))?;
            let is_answered = wait::until(None, DEFERRAL_LIMIT, |_| {
                done = self.runner.collect(&mut notices);
                !self.runner.is_owed_answers()
            });
            if !is_answered {
                let cause =
                    "a step that was put off was not finished by another thread within a minute";
                return Err(self.fault(Cause::Unfinished(cause.into())));
            }
        }
        match notices.pop() {
            Some(Notice::StepFailed(error)) => Err(self.fault(error)),
            Some(Notice::Undecodable(_, player)) => Err(self.fault(Cause::Undecodable(player))),
            _ => Ok(done),
        }
    }

    fn ask(&mut self, plan: &Plan<'_, W>, duty: Duty) -> Result<Option<Done>, Fault> {
        self.runner.ask(duty);
        self.work(plan)
    }

    pub(super) fn start(&mut self, plan: &Plan<'_, W>) -> Result<(), Fault> {
        match &plan.rules.saved_game {
            Some(saved) => self.load(plan, saved.bytes.to_vec()),
            None => self.ask(plan, Duty::Start).map(drop),
        }
    }

    pub(super) fn run(&mut self, plan: &Plan<'_, W>, frame: &[u8]) -> Result<(), Fault> {
        let ran = self.runner.run(frame, &mut Notices::default());
        ran.map_err(|error| self.fault(Cause::Unfinished(error.to_string())))?;
        self.work(plan).map(drop)
    }

    /// Its ticks say that they are predicted from now on.
    pub(super) fn mark_predicted(&mut self) {
        self.is_predicted = true;
    }

    /// Gives the game ticks in which nothing changes, and which never happen. Its world is then of no use.
    pub(super) fn run_on(&mut self, plan: &Plan<'_, W>, ticks: u64) -> Result<(), Fault> {
        for tick in (self.tick().0..).take(ticks as usize).map(Tick) {
            let step = Step::Advance(self.decoded.repeat(tick, &self.runner).guessed(GUESS));
            (self.game.carry_out(plan, step)).map_err(|cause| Fault::new(tick, cause))?;
        }
        Ok(())
    }

    pub(super) fn save(&mut self, plan: &Plan<'_, W>) -> Result<Vec<u8>, Fault> {
        match self.ask(plan, Duty::Save)? {
            Some(Done::Saved(_, Some(bytes))) => Ok(bytes),
            _ => unreachable!("a save that wrote nothing is a failed step"),
        }
    }

    pub(super) fn load(&mut self, plan: &Plan<'_, W>, bytes: Vec<u8>) -> Result<(), Fault> {
        let stand_in = MatchState::new(&self.runner.settings);
        let state = std::mem::replace(&mut self.runner.state, stand_in);
        self.runner.load(state, bytes);
        self.work(plan).map(drop)
    }

    pub(super) fn sums(&mut self, plan: &Plan<'_, W>) -> Result<PartSums, Fault> {
        self.ask(plan, Duty::Check)?;
        let sums = self.runner.ledger.parts(self.tick()).cloned();
        self.runner.ledger.clear();
        Ok(sums.unwrap_or_default())
    }

    pub(super) fn dump(&mut self, plan: &Plan<'_, W>) -> Result<HeldDump, Fault> {
        match self.ask(plan, Duty::Dump)? {
            Some(Done::Dumped(_, Some(dump))) => Ok(dump),
            _ => unreachable!("a dump that was left undone is a failed step"),
        }
    }
}
