//! The steps that a game must carry out, each with what it needs for that.

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::answers::{Inspect, Save};
use super::error::Error;
use super::game::sealed::Codec;
use super::game::{Game, decode};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::{Duty, MatchSettings, Notice, Notices, Presence, RosterChange, Runner};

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
    pub fn defer(self) {
        *self.deferred = true;
    }
}

/// One tick: who joined or left, what everyone holds, and what they ordered. Apply them in that order.
pub struct Advance<'a, G: Game> {
    runner: &'a Runner,
    decoded: &'a Decoded<G>,
}

impl<'a, G: Game> Advance<'a, G> {
    /// The tick's number.
    pub fn tick(&self) -> Tick {
        Tick(self.runner.state.tick.0 - 1)
    }

    /// The rules, the seed and the game's own settings.
    pub fn settings(&self) -> &'a MatchSettings {
        &self.runner.settings
    }

    /// Who joined, left, dropped or came back on this tick, in seat order.
    pub fn roster_changes(&self) -> &'a [RosterChange] {
        &self.runner.effects.roster
    }

    /// The input of every player in the match, in seat order. A dropped player's is the default.
    pub fn inputs(&self) -> impl Iterator<Item = (PlayerId, &'a G::Input)> + use<'a, G> {
        let seats = self
            .runner
            .state
            .players
            .iter()
            .zip(&self.decoded.inputs)
            .enumerate();
        seats
            .filter(|(_, (state, _))| state.presence != Presence::Absent)
            .map(|(index, (_, input))| (PlayerId(index as u16), input))
    }

    /// One player's input, or `None` if the seat is empty.
    pub fn input(&self, player: PlayerId) -> Option<&'a G::Input> {
        let state = self.runner.state.players.get(player.index())?;
        let input = self.decoded.inputs.get(player.index());
        input.filter(|_| state.presence != Presence::Absent)
    }

    /// The values that a player's input passed through since the last tick, oldest first, before the one
    /// that this tick has. There are some when it changes faster than ticks run, or after a loss.
    ///
    /// Read them for a click that came while the mouse moved, or to draw a stroke whole. A tick has the
    /// newest 63 of them, or 384 bytes.
    pub fn merged_inputs(
        &self,
        player: PlayerId,
    ) -> impl Iterator<Item = &'a G::Input> + use<'a, G> {
        let merged = &self.decoded.merged;
        let first = merged.partition_point(|(merger, _)| *merger < player);
        let own = merged[first..]
            .iter()
            .take_while(move |(merger, _)| *merger == player);
        own.map(|(_, input)| input)
    }

    /// This tick's commands, in seat order and then in the order given.
    pub fn commands(&self) -> impl Iterator<Item = (PlayerId, &'a G::Command)> + use<'a, G> {
        self.decoded
            .commands
            .iter()
            .map(|(player, command)| (*player, command))
    }
}

impl<G: Game> fmt::Debug for Advance<'_, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Advance")
            .field("tick", &self.tick())
            .finish_non_exhaustive()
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
    inputs: Vec<G::Input>,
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
        let decoded = runner.state.players[index]
            .input
            .get()
            .map(G::Input::decode_from);
        let is_sound = !matches!(decoded, Some(Err(_)));
        self.inputs[index] = decoded.and_then(Result::ok).unwrap_or_default();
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
                Step::Advance(Advance {
                    runner,
                    decoded: self,
                })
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
