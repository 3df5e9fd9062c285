//! Turns frames into the steps that a game must carry out. Live play and replays share it.

use std::collections::VecDeque;

use serde::Serialize;

use super::control::Control;
use super::frame::Frame;
use super::ledger::Ledger;
use super::limits::DUMP_BYTES;
use super::notice::{Notice, Notices, StepError};
use super::settings::MatchSettings;
use super::state::{Effects, MatchState};
use crate::checksum::{ChecksumError, DumpBuilder, PartSums, Scheme};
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
    Checked(u64),
    Dumped(Vec<u8>),
    Saved(Option<Vec<u8>>),
}

/// Takes the parts of the game's state, to hash them or to dump them.
#[derive(Default)]
pub(crate) struct Probe {
    scheme: Scheme,
    sums: PartSums,
    dump: Option<DumpBuilder>,
    error: Option<ChecksumError>,
    has_parts: bool,
    pub(crate) finished: bool,
}

impl Probe {
    pub(crate) fn set_scheme(&mut self, scheme: Scheme) {
        self.scheme = scheme;
    }

    pub(crate) fn part<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        self.has_parts = true;
        if let Some(dump) = &mut self.dump {
            dump.add(name, value);
        } else if let Err(error) = self.sums.add(name, value) {
            self.error.get_or_insert(error);
        }
    }

    fn reset(&mut self, dump: Option<DumpBuilder>) {
        self.sums.clear();
        self.sums.set_scheme(self.scheme);
        (self.dump, self.error) = (dump, None);
        (self.has_parts, self.finished) = (false, false);
    }
}

pub(crate) struct Runner {
    pub(crate) settings: MatchSettings,
    pub(crate) state: MatchState,
    /// Of the frame that ran last.
    pub(crate) effects: Effects,
    pub(crate) probe: Probe,
    pub(crate) ledger: Ledger,
    /// The game's bytes, on their way in for a load or out from a save.
    pub(crate) game_bytes: Option<Vec<u8>>,
    /// Parts known to differ, which get room in a dump first.
    pub(crate) suspects: Vec<String>,
    duties: VecDeque<Duty>,
    /// Handed to the game, and not yet collected.
    open: Option<Duty>,
}

impl Runner {
    pub(crate) fn new(settings: MatchSettings) -> Self {
        Self {
            state: MatchState::new(&settings),
            effects: Effects::new(&settings),
            settings,
            probe: Probe::default(),
            ledger: Ledger::default(),
            game_bytes: None,
            suspects: Vec::new(),
            duties: VecDeque::with_capacity(4),
            open: None,
        }
    }

    /// The first tick that the game has not been handed.
    pub(crate) fn tick(&self) -> Tick {
        Tick(self.state.tick.0 - u64::from(self.duties.contains(&Duty::Advance)))
    }

    /// Whether the game has been handed all that makes its world the one that goes with `state`.
    pub(crate) fn is_in_step(&self) -> bool {
        let changes_world = |duty: &Duty| matches!(duty, Duty::Start | Duty::Load | Duty::Advance);
        !self.duties.iter().any(changes_world)
    }

    /// Drops the duties that are not done.
    pub(crate) fn abandon(&mut self) {
        self.duties.clear();
        (self.open, self.game_bytes) = (None, None);
    }

    /// Goes to the state before the first frame.
    pub(crate) fn start(&mut self) {
        self.jump(MatchState::new(&self.settings), Duty::Start);
    }

    pub(crate) fn load(&mut self, state: MatchState, game_bytes: Vec<u8>) {
        self.jump(state, Duty::Load);
        self.game_bytes = Some(game_bytes);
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
                let mut dump = DumpBuilder::new(DUMP_BYTES);
                dump.prefer(&self.suspects);
                self.probe.reset(Some(dump));
            }
            Duty::Start | Duty::Load | Duty::Advance | Duty::Save => {}
        }
        self.open
    }

    /// Takes the result of the duty that was handed out last.
    pub(crate) fn collect(&mut self, notices: &mut Notices) -> Option<Done> {
        let tick = self.state.tick;
        let mut fail = |error| notices.push(Notice::StepFailed(error));
        match self.open.take()? {
            Duty::Start | Duty::Advance => None,
            Duty::Load => {
                self.game_bytes = None;
                None
            }
            Duty::Check => {
                if let Some(error) = self.probe.error.take() {
                    fail(StepError::Checksum(tick, error));
                } else if !(self.probe.finished && self.probe.has_parts) {
                    fail(StepError::NotInspected(tick));
                }
                let sum = self.probe.sums.total();
                self.ledger.keep(tick, &mut self.probe.sums);
                Some(Done::Checked(sum))
            }
            Duty::Dump => self
                .probe
                .dump
                .take()
                .map(|dump| Done::Dumped(dump.finish())),
            Duty::Save => {
                if self.game_bytes.is_none() {
                    fail(StepError::NotSaved(tick));
                }
                Some(Done::Saved(self.game_bytes.take()))
            }
        }
    }
}
