//! The steps that a game must carry out, each with what it needs for that.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::advance::{Advance, TickPlay};
use super::answers::{Inspect, Save};
use super::error::Error;
use super::game::sealed::Codec;
use super::game::{Game, decode};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::{Duty, MatchSettings, Notice, Notices, Presence, Runner};

/// Something that the game must do before it asks for the next step.
///
/// The list is exhaustive on purpose: a game that skipped one would fall out of sync.
#[derive(Debug)]
#[must_use = "every step is an obligation"]
pub enum Step<'a, G: Game> {
    /// Make a new world. Either this or `Load` is the first step of each match.
    Start(Start<'a>),
    /// Run one tick. It is confirmed, and will never be taken back.
    Advance(Advance<'a, G>),
    /// Show the state, part by part, for a checksum or for a desync's diff.
    Inspect(Inspect<'a>),
    /// Save the world, for a joiner, a repair or a replay.
    Save(Save<'a>),
    /// Replace the world with a saved one.
    Load(Load<'a>),
}

/// The match begins. The others wait until this peer has asked for its next step.
#[derive(Debug)]
pub struct Start<'a> {
    settings: &'a MatchSettings,
    deferred: &'a mut bool,
}

impl<'a> Start<'a> {
    /// The rules, the seed and the game's own settings.
    pub fn settings(&self) -> &'a MatchSettings {
        self.settings
    }

    /// For a game that loads over several frames: no step comes, and the match does not start, until
    /// [`finish_loading`](crate::Session::finish_loading).
    ///
    /// If the host goes on to another match meanwhile, this load is void, and the next `Start` may come at once.
    pub fn defer(self) {
        *self.deferred = true;
    }
}

/// A world that another peer, a saved game or a replay saved.
pub struct Load<'a> {
    tick: Tick,
    settings: &'a MatchSettings,
    bytes: &'a Arc<Vec<u8>>,
    deferred: &'a mut bool,
}

impl<'a> Load<'a> {
    /// How many ticks had run, which is the number of the next one.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The rules, the seed and the game's own settings.
    pub fn settings(&self) -> &'a MatchSettings {
        self.settings
    }

    /// Decodes what [`Save::write`] saved. After an error, [`leave`](crate::Session::leave).
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Error> {
        decode(self.bytes)
    }

    /// The bytes as they were saved. They come from another computer, so parse them with care.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The same bytes, to keep or to take to another thread. They are not copied.
    pub fn shared_bytes(&self) -> Arc<Vec<u8>> {
        Arc::clone(self.bytes)
    }

    /// For a game that loads over several frames: no step comes until
    /// [`finish_loading`](crate::Session::finish_loading), or until the match is over. Take the
    /// [bytes](Self::shared_bytes) first.
    pub fn defer(self) {
        *self.deferred = true;
    }
}

impl fmt::Debug for Load<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Load")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}

/// The held inputs and one tick's commands as the game's types. Only changes are decoded.
pub(crate) struct Decoded<G: Game> {
    /// `None` for an empty seat.
    inputs: Vec<Option<G::Input>>,
    /// In seat order.
    merged: Vec<(PlayerId, G::Input)>,
    commands: Vec<(PlayerId, G::Command)>,
}

impl<G: Game> Decoded<G> {
    pub(crate) fn new() -> Self {
        Self {
            inputs: Vec::new(),
            merged: Vec::with_capacity(64),
            commands: Vec::with_capacity(64),
        }
    }

    fn clear(&mut self, runner: &Runner) {
        self.inputs.clear();
        self.inputs
            .resize_with(runner.state.players.len(), Default::default);
    }

    fn reset(&mut self, runner: &Runner) {
        self.clear(runner);
        (0..self.inputs.len()).for_each(|index| _ = self.update_input(runner, index));
    }

    /// Returns whether it decoded. If not, every peer puts the default in its place.
    fn update_input(&mut self, runner: &Runner, index: usize) -> bool {
        let state = &runner.state.players[index];
        let decoded = state.input.get().map(G::Input::decode_from);
        let is_sound = !matches!(decoded, Some(Err(_)));
        let input = || decoded.and_then(Result::ok).unwrap_or_default();
        self.inputs[index] = (state.presence != Presence::Absent).then(input);
        is_sound
    }

    fn update(&mut self, runner: &Runner, notices: &mut Notices) {
        let tick = Tick(runner.state.tick.0 - 1);
        for &player in &runner.effects.changed {
            if !self.update_input(runner, player.index()) {
                notices.push(Notice::Undecodable(tick, player));
            }
        }
        self.merged.clear();
        for (player, bytes) in runner.effects.merged_inputs() {
            // A draft's own player comes last in its frame.
            let at = self.merged.partition_point(|(merger, _)| *merger <= player);
            match G::Input::decode_from(bytes) {
                Ok(input) => self.merged.insert(at, (player, input)),
                Err(_) => notices.push(Notice::Undecodable(tick, player)),
            }
        }
        self.commands.clear();
        for (player, bytes) in runner.effects.commands() {
            match G::Command::decode_from(bytes) {
                Ok(command) => self.commands.push((player, command)),
                Err(_) => notices.push(Notice::Undecodable(tick, player)),
            }
        }
    }

    pub(super) fn held(&self) -> &[Option<G::Input>] {
        &self.inputs
    }

    /// A tick in which everyone goes on as in the last one.
    pub(crate) fn repeat<'a>(&'a self, tick: Tick, runner: &'a Runner) -> Advance<'a, G> {
        let play = TickPlay {
            roster: &[],
            own_input: None,
            merged: &[],
            commands: &[],
        };
        Advance::new(tick, &runner.settings, &self.inputs, play)
    }

    pub(crate) fn step<'a>(
        &'a mut self,
        duty: Duty,
        (runner, deferred, notices): (&'a mut Runner, &'a mut bool, &mut Notices),
    ) -> Step<'a, G> {
        let tick = runner.state.tick;
        match duty {
            Duty::Start => {
                // A replay has run its first frame by now, but those inputs belong to the first tick.
                self.clear(runner);
                let settings = &runner.settings;
                Step::Start(Start { settings, deferred })
            }
            Duty::Load => {
                self.reset(runner);
                Step::Load(Load {
                    tick,
                    settings: &runner.settings,
                    bytes: runner.game_bytes.get_or_insert_default(),
                    deferred,
                })
            }
            Duty::Advance => {
                self.update(runner, notices);
                let play = TickPlay {
                    roster: &runner.effects.roster,
                    own_input: None,
                    merged: &self.merged,
                    commands: &self.commands,
                };
                Step::Advance(Advance::new(
                    Tick(tick.0 - 1),
                    &runner.settings,
                    &self.inputs,
                    play,
                ))
            }
            Duty::Check | Duty::Dump => Step::Inspect(Inspect::new(tick, &mut runner.probe)),
            Duty::Save => Step::Save(Save::new(
                tick,
                runner.settings.max_snapshot_bytes,
                &mut runner.probe,
            )),
        }
    }
}
