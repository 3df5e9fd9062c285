//! The ticks from the confirmed one to the present, as the game's types.

use std::ops::Range;

use super::advance::{Advance, Guess, TickPlay};
use super::game::Game;
use super::game::sealed::Codec;
use super::step::Decoded;
use crate::ids::{PlayerId, Tick};
use crate::lockstep::{Follower, Foreseen, Runner, Signature};

/// Where one tick's play lies in the forecast's lists.
struct Expected {
    input: Option<usize>,
    merged: Range<usize>,
    commands: Range<usize>,
    signature: Signature,
}

/// Its lists are reused from frame to frame.
pub(super) struct Forecast<G: Game> {
    /// How many have been made.
    runs: u64,
    ticks: Vec<Expected>,
    inputs: Vec<(PlayerId, G::Input)>,
    merged: Vec<(PlayerId, G::Input)>,
    commands: Vec<(PlayerId, G::Command)>,
}

impl<G: Game> Forecast<G> {
    pub(super) fn new() -> Self {
        Self {
            runs: 0,
            ticks: Vec::new(),
            inputs: Vec::new(),
            merged: Vec::new(),
            commands: Vec::new(),
        }
    }

    /// Replaces the forecast with one of so many ticks.
    pub(super) fn make(&mut self, follower: Option<&Follower>, depth: usize) {
        self.runs += 1;
        self.ticks.clear();
        self.inputs.clear();
        self.merged.clear();
        self.commands.clear();
        let Some((follower, me)) = follower
            .and_then(|it| Some((it, it.player()?)))
            .filter(|_| depth > 0)
        else {
            return;
        };
        // So that the first click after an hour of play doesn't allocate.
        self.ticks.reserve(64);
        self.inputs.reserve(64);
        self.merged.reserve(64);
        self.commands.reserve(64);
        // What doesn't decode is left out, as it will be in the confirmed tick.
        let input = |bytes: &[u8]| G::Input::decode_from(bytes).ok();
        follower.foresee(depth, |piece| match piece {
            Foreseen::Merged(bytes) => self.merged.extend(input(bytes).map(|it| (me, it))),
            Foreseen::Input(bytes) => self.inputs.push((me, input(bytes).unwrap_or_default())),
            Foreseen::Command(bytes) => {
                (self.commands).extend(G::Command::decode_from(bytes).map(|it| (me, it)))
            }
            Foreseen::End(signature) => {
                let last = self.ticks.last();
                self.ticks.push(Expected {
                    input: self.inputs.len().checked_sub(1),
                    merged: last.map_or(0, |it| it.merged.end)..self.merged.len(),
                    commands: last.map_or(0, |it| it.commands.end)..self.commands.len(),
                    signature,
                });
            }
        });
    }

    /// A number that no earlier forecast had.
    pub(super) fn run(&self) -> u64 {
        self.runs
    }

    pub(super) fn ticks<'a>(
        &'a self,
        runner: Option<&'a Runner>,
        decoded: &'a Decoded<G>,
    ) -> impl ExactSizeIterator<Item = (Signature, Advance<'a, G>)> + Clone {
        self.ticks
            .iter()
            .zip(0..u16::MAX)
            .map(move |(expected, index)| {
                let runner = runner.expect("only a match has ticks");
                let play = TickPlay {
                    roster: &[],
                    own_input: (expected.input).map(|it| (self.inputs[it].0, &self.inputs[it].1)),
                    merged: &self.merged[expected.merged.clone()],
                    commands: &self.commands[expected.commands.clone()],
                };
                let (run, confirmed) = (self.runs, runner.state.tick);
                let tick = Tick(confirmed.0 + u64::from(index));
                let tick = Advance::new(tick, &runner.settings, decoded.held(), play);
                (expected.signature, tick.guessed(Guess { run, confirmed }))
            })
    }
}
