//! One tick's play as the game's types: lent for a step, or owned.

use std::fmt;
use std::sync::Arc;

use super::game::Game;
use crate::ids::{PlayerId, Tick};
use crate::lockstep::{MatchSettings, RosterChange, Signature};

/// Which prediction a tick is part of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Guess {
    /// Ticks with the same number run on one another, and a new number starts again from the confirmed world.
    pub(crate) run: u64,
    pub(crate) confirmed: Tick,
}

/// A tick's play, which is all that differs between ticks with the same held inputs.
pub(super) struct TickPlay<'a, G: Game> {
    pub(super) roster: &'a [RosterChange],
    /// It replaces this player's held input.
    pub(super) own_input: Option<(PlayerId, &'a G::Input)>,
    /// In seat order.
    pub(super) merged: &'a [(PlayerId, G::Input)],
    pub(super) commands: &'a [(PlayerId, G::Command)],
}

/// One tick: who joined or left, what everyone holds, and what they ordered. Apply them in that order.
pub struct Advance<'a, G: Game> {
    tick: Tick,
    guess: Option<Guess>,
    /// For a predicting player's confirmed tick, unless others did something in it.
    signature: Option<Signature>,
    settings: &'a Arc<MatchSettings>,
    /// `None` for an empty seat.
    held: &'a [Option<G::Input>],
    play: TickPlay<'a, G>,
}

impl<'a, G: Game> Advance<'a, G> {
    pub(super) fn new(
        tick: Tick,
        settings: &'a Arc<MatchSettings>,
        held: &'a [Option<G::Input>],
        play: TickPlay<'a, G>,
    ) -> Self {
        Self {
            tick,
            guess: None,
            signature: None,
            settings,
            held,
            play,
        }
    }

    pub(crate) fn guessed(self, guess: Guess) -> Self {
        Self {
            guess: Some(guess),
            ..self
        }
    }

    /// The same predicted tick, as part of an earlier run.
    pub(crate) fn in_run(self, run: u64) -> Self {
        let guess = self.guess.map(|it| Guess { run, ..it });
        Self { guess, ..self }
    }

    pub(super) fn signed(self, signature: Option<Signature>) -> Self {
        Self { signature, ..self }
    }

    pub(crate) fn signature(&self) -> Option<Signature> {
        self.signature
    }

    pub(crate) fn guess(&self) -> Option<Guess> {
        self.guess
    }

    /// The tick's number.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Whether it is a guess, which may be run again in another form. No tick from
    /// [`next_step`](crate::Session::next_step) is.
    ///
    /// A world that a [`Predictor`](crate::Predictor) runs must come out the same either way.
    pub fn is_predicted(&self) -> bool {
        self.guess.is_some()
    }

    /// The rules, the seed and the game's own settings.
    pub fn settings(&self) -> &'a MatchSettings {
        self.settings
    }

    /// Who joined, left, dropped or came back on this tick, in seat order.
    pub fn roster_changes(&self) -> &'a [RosterChange] {
        self.play.roster
    }

    /// The input of every player in the match, in seat order. A dropped player's is the default.
    pub fn inputs(&self) -> impl Iterator<Item = (PlayerId, &'a G::Input)> + use<'a, G> {
        let own = self.play.own_input;
        self.held
            .iter()
            .enumerate()
            .filter_map(move |(index, input)| {
                let held = (PlayerId(index as u16), input.as_ref()?);
                Some(own.filter(|own| own.0 == held.0).unwrap_or(held))
            })
    }

    /// One player's input, or `None` if the seat is empty.
    pub fn input(&self, player: PlayerId) -> Option<&'a G::Input> {
        let own = self.play.own_input.filter(|own| own.0 == player);
        (own.map(|own| own.1)).or_else(|| self.held.get(player.index())?.as_ref())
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
        let merged = self.play.merged;
        let first = merged.partition_point(|(merger, _)| *merger < player);
        let own = merged[first..]
            .iter()
            .take_while(move |(merger, _)| *merger == player);
        own.map(|(_, input)| input)
    }

    /// This tick's commands, in seat order and then in the order given.
    pub fn commands(&self) -> impl Iterator<Item = (PlayerId, &'a G::Command)> + use<'a, G> {
        (self.play.commands.iter()).map(|(player, command)| (*player, command))
    }

    /// A copy that borrows nothing: to run later, on another thread, or from an ECS resource.
    pub fn to_owned_tick(&self) -> OwnedTick<G>
    where
        G::Input: Clone,
        G::Command: Clone,
    {
        let seats = (0..self.held.len()).map(|index| PlayerId(index as u16));
        OwnedTick {
            tick: self.tick,
            guess: self.guess,
            settings: self.settings.clone(),
            held: seats.map(|player| self.input(player).cloned()).collect(),
            roster: self.play.roster.to_vec(),
            merged: self.play.merged.to_vec(),
            commands: self.play.commands.to_vec(),
        }
    }
}

impl<G: Game> Clone for TickPlay<'_, G> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<G: Game> Copy for TickPlay<'_, G> {}

impl<G: Game> Clone for Advance<'_, G> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<G: Game> Copy for Advance<'_, G> {}

impl<G: Game> fmt::Debug for Advance<'_, G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Advance")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}

/// A tick that the game keeps, from [`Advance::to_owned_tick`].
pub struct OwnedTick<G: Game> {
    tick: Tick,
    guess: Option<Guess>,
    settings: Arc<MatchSettings>,
    held: Vec<Option<G::Input>>,
    roster: Vec<RosterChange>,
    merged: Vec<(PlayerId, G::Input)>,
    commands: Vec<(PlayerId, G::Command)>,
}

impl<G: Game> OwnedTick<G> {
    /// The tick, to read or to run.
    pub fn as_advance(&self) -> Advance<'_, G> {
        Advance {
            tick: self.tick,
            guess: self.guess,
            signature: None,
            settings: &self.settings,
            held: &self.held,
            play: TickPlay {
                roster: &self.roster,
                own_input: None,
                merged: &self.merged,
                commands: &self.commands,
            },
        }
    }
}

impl<G: Game<Input: Clone, Command: Clone>> Clone for OwnedTick<G> {
    fn clone(&self) -> Self {
        self.as_advance().to_owned_tick()
    }
}

impl<G: Game> fmt::Debug for OwnedTick<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedTick")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}
