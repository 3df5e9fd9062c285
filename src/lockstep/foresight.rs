//! What a predicting player expects of the ticks that are not confirmed.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::runner::Runner;
use crate::ids::PlayerId;

/// A piece of one's own play in a tick that is to come. All else is expected to stay as it is.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Foreseen<'a> {
    /// A value that the input passes through.
    Merged(&'a [u8]),
    Input(&'a [u8]),
    Command(&'a [u8]),
    /// The tick has no more.
    End(Signature),
}

/// Stands for one's own play in a tick, to tell whether it went as predicted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Signature(u64);

impl Signature {
    /// Add the merged inputs, then the held one, then the commands.
    pub(crate) fn add(&mut self, bytes: Option<&[u8]>) {
        self.0 = bytes.map_or(!self.0, |bytes| xxh3_64_with_seed(bytes, self.0));
    }

    /// Parts the inputs from the commands.
    pub(crate) fn add_held(&mut self, input: Option<&[u8]>) {
        self.add(input);
        self.0 = self.0.rotate_left(1);
    }

    /// That of the tick which ran last, or `None` if others did something in it that nobody could foresee.
    pub(crate) fn of_last_tick(runner: &Runner, me: PlayerId) -> Option<Self> {
        let effects = &runner.effects;
        let mut actors = (effects.changed.iter().copied()).chain(effects.commands().map(|it| it.0));
        if !effects.roster.is_empty() || actors.any(|player| player != me) {
            return None;
        }
        let mut signature = Self::default();
        (effects.merged_inputs()).for_each(|(_, input)| signature.add(Some(input)));
        signature.add_held(runner.state.players.get(me.index())?.input.get());
        (effects.commands()).for_each(|(_, command)| signature.add(Some(command)));
        Some(signature)
    }
}
