//! Turns frames into the steps that a game must carry out. Live play and replays share it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::clock::Nanos;
use super::control::Control;
use super::frame::Frame;
use super::ledger::Ledger;
use super::limits::{HELD_DUMP_BYTES, MAX_DEFERRED_FRAMES, MAX_DEFERRED_STEPS};
use super::notice::{Notice, Notices, StepError};
use super::probe::{LaterProbe, Probe};
use super::settings::MatchSettings;
use super::state::{FrameOutcome, MatchState};
use crate::checksum::{DumpBuilder, HeldDump};
use crate::ids::Tick;
use crate::wire::Malformed;

/// A step, without the data that the game needs for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duty {
    Start,
    Load,
    Advance,
    Check,
    Dump,
    Save,
}

/// What the game made of a duty.
#[derive(Debug)]
pub(crate) enum Done {
    Checked(Tick, u64),
    /// Of the state before this frame, unless the game left the step undone.
    Dumped(u64, Option<HeldDump>),
    Saved(MatchState, Option<Vec<u8>>),
}

/// A duty whose answer the game has put off, or that waits behind such a one.
struct Promise {
    duty: Duty,
    tick: Tick,
    frame: u64,
    made_at: Nanos,
    /// For a save: what goes with the game's bytes.
    state: Option<MatchState>,
    probe: LaterProbe,
}

pub(crate) struct Runner {
    pub(crate) settings: Arc<MatchSettings>,
    pub(crate) state: MatchState,
    /// Of the frame that ran last.
    pub(crate) effects: FrameOutcome,
    pub(crate) probe: Probe,
    pub(crate) ledger: Ledger,
    /// The game's bytes, on their way in for a load.
    pub(crate) game_bytes: Option<Arc<Vec<u8>>>,
    /// Parts known to differ, which get room in a dump first.
    pub(crate) suspects: Vec<String>,
    duties: VecDeque<Duty>,
    /// Handed to the game, and not yet collected.
    open: Option<Duty>,
    promises: VecDeque<Promise>,
    now: Nanos,
    /// How long the game took over the last answer.
    answer_time: Nanos,
}

impl Runner {
    pub(crate) fn new(settings: MatchSettings) -> Self {
        Self {
            state: MatchState::new(&settings),
            effects: FrameOutcome::new(&settings),
            settings: Arc::new(settings),
            probe: Probe::default(),
            ledger: Ledger::default(),
            game_bytes: None,
            suspects: Vec::new(),
            duties: VecDeque::with_capacity(4),
            open: None,
            promises: VecDeque::new(),
            now: 0,
            answer_time: 0,
        }
    }

    /// The first tick that the game has not been handed.
    pub(crate) fn tick(&self) -> Tick {
        Tick(self.state.tick.0 - u64::from(self.duties.contains(&Duty::Advance)))
    }

    /// The time between ticks at the match's present speed.
    pub(crate) fn period(&self) -> Nanos {
        self.state.speed.stretch(self.settings.period())
    }

    /// Whether the game has been handed all that makes its world the one that goes with `state`.
    pub(crate) fn is_in_step(&self) -> bool {
        let changes_world = |duty: &Duty| matches!(duty, Duty::Start | Duty::Load | Duty::Advance);
        !self.duties.iter().any(changes_world)
    }

    /// Drops the duties that are not done. A save that the game is at still has its place in a recording.
    pub(crate) fn abandon(&mut self) {
        self.promises.retain(|it| it.duty == Duty::Save);
        self.duties.clear();
        self.probe.abandon();
        (self.open, self.game_bytes) = (None, None);
    }

    /// Drops the checksums that are not done, because their ticks are undone.
    pub(crate) fn forget_checks(&mut self) {
        self.promises.retain(|it| it.duty == Duty::Save);
        self.duties.retain(|&it| it != Duty::Check);
    }

    /// Goes to the state before the first frame.
    pub(crate) fn start(&mut self) {
        self.jump(MatchState::new(&self.settings), Duty::Start);
    }

    pub(crate) fn load(&mut self, state: MatchState, game_bytes: Vec<u8>) {
        self.jump(state, Duty::Load);
        self.game_bytes = Some(game_bytes.into());
    }

    fn jump(&mut self, state: MatchState, duty: Duty) {
        self.abandon();
        self.state = state;
        self.duties.push_back(duty);
    }

    pub(crate) fn run(&mut self, frame: &[u8], notices: &mut Notices) -> Result<(), Malformed> {
        let tick = self.state.tick;
        self.state.apply(&Frame::open(frame)?, &mut self.effects)?;
        let mut check = self.effects.advanced && self.settings.checks(self.state.tick);
        for control in &self.effects.controls {
            match *control {
                Control::Paused(by) => notices.push(Notice::Paused(tick, by)),
                Control::Resumed(by) => notices.push(Notice::Resumed(tick, by)),
                Control::Check => check = true,
                _ => {}
            }
        }
        self.duties
            .extend(self.effects.advanced.then_some(Duty::Advance));
        self.duties.extend(check.then_some(Duty::Check));
        Ok(())
    }

    /// Adds a duty on the present state, unless it is already there.
    pub(crate) fn ask(&mut self, duty: Duty) {
        if !self.duties.contains(&duty) {
            self.duties.push_back(duty);
        }
    }

    /// Hands out the next duty. [`collect`](Self::collect) the one before it first.
    pub(crate) fn next_duty(&mut self) -> Option<Duty> {
        self.open = self.duties.pop_front();
        match self.open? {
            Duty::Check => self.probe.reset(None),
            Duty::Dump => {
                let mut dump = DumpBuilder::new(HELD_DUMP_BYTES);
                dump.prefer(&self.suspects);
                self.probe.reset(Some(dump));
            }
            Duty::Start | Duty::Load | Duty::Advance | Duty::Save => {}
        }
        self.open
    }

    pub(crate) fn is_owed_answers(&self) -> bool {
        !self.promises.is_empty()
    }

    /// Whether the game has put off so much that no more frames may run.
    pub(crate) fn is_owed_too_much(&self) -> bool {
        let age = |oldest: &Promise| self.state.frame.saturating_sub(oldest.frame);
        self.promises.len() >= MAX_DEFERRED_STEPS
            || self
                .promises
                .front()
                .is_some_and(|it| age(it) >= MAX_DEFERRED_FRAMES)
    }

    /// Only [`answer_period`](Self::answer_period) needs the time.
    pub(crate) fn set_time(&mut self, now: Nanos) {
        self.now = now;
    }

    /// The least time between ticks at which the game's late answers stay within their limit, with two to spare.
    pub(crate) fn answer_period(&self) -> Nanos {
        let ticks =
            Nanos::from(self.settings.checksum_interval) * (MAX_DEFERRED_STEPS as Nanos - 2);
        self.answer_time.checked_div(ticks).unwrap_or(0)
    }

    /// Takes the next result of the duties that were handed out, in their order.
    pub(crate) fn collect(&mut self, notices: &mut Notices) -> Option<Done> {
        let (tick, frame) = (self.state.tick, self.state.frame);
        match self.open.take() {
            None | Some(Duty::Start | Duty::Advance) => {}
            Some(Duty::Load) => self.game_bytes = None,
            Some(duty) if !self.probe.is_deferred() && self.promises.is_empty() => {
                self.answer_time = 0;
                return Some(self.conclude((duty, tick, frame), None, notices));
            }
            Some(duty) => self.promises.push_back(Promise {
                duty,
                tick,
                frame,
                made_at: self.now,
                state: (duty == Duty::Save).then(|| self.state.clone()),
                probe: self.probe.detach(),
            }),
        }
        self.probe = self.promises.front_mut()?.probe.take()?;
        let it = self.promises.pop_front()?;
        self.answer_time = self.now - it.made_at;
        Some(self.conclude((it.duty, it.tick, it.frame), it.state, notices))
    }

    /// Reads the probe, for a duty on the present state or on an `earlier` one.
    fn conclude(
        &mut self,
        (duty, tick, frame): (Duty, Tick, u64),
        earlier: Option<MatchState>,
        notices: &mut Notices,
    ) -> Done {
        let mut fail = |error| notices.push(Notice::StepFailed(error));
        if duty == Duty::Save {
            let bytes = self.probe.take_saved();
            if bytes.is_none() {
                fail(StepError::NotSaved(tick));
            }
            return Done::Saved(earlier.unwrap_or_else(|| self.state.clone()), bytes);
        }
        if duty == Duty::Dump {
            let dump = self.probe.take_dump();
            if dump.is_none() {
                fail(StepError::NotInspected(tick));
            }
            return Done::Dumped(frame, dump);
        }
        let (sums, is_whole) = self.probe.take_sums();
        match is_whole {
            Ok(true) => {}
            Ok(false) => fail(StepError::NotInspected(tick)),
            Err(error) => fail(StepError::Checksum(tick, error)),
        }
        let sum = sums.total();
        self.ledger.keep(tick, sums);
        Done::Checked(tick, sum)
    }
}
