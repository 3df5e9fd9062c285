//! Under Paced: a predicting player's changes of input, until the frames show where they landed.
//!
//! Frames hold a change's value and not its number, so a change is known by its value. One that the host
//! has passed over is known by an acknowledgement that no frame follows up.

use crate::ids::{PlayerId, Tick};
use crate::lockstep::limits::MAX_QUEUED_INPUTS;
use crate::lockstep::orders::InputQueue;
use crate::lockstep::runner::Runner;

#[derive(Debug)]
pub(super) struct Landings {
    /// Numbered as they are for the host.
    changes: InputQueue,
    /// The host had the changes before this one when it filled the frame that ran last.
    heard: u64,
    /// The same for a frame that has yet to run, and that frame.
    hearing: Option<(u64, u64)>,
    landed: u64,
    late: u64,
}

impl Landings {
    pub(super) fn new() -> Self {
        Self {
            changes: InputQueue::new(),
            heard: 0,
            hearing: None,
            landed: 0,
            late: 0,
        }
    }

    pub(super) fn changes(&self) -> &InputQueue {
        &self.changes
    }

    /// How many aimed changes have landed, and how many of them after their tick.
    pub(super) fn counts(&self) -> (u64, u64) {
        (self.landed, self.late)
    }

    pub(super) fn clear(&mut self) {
        self.changes.clear();
        self.heard = 0;
        self.hearing = None;
    }

    pub(super) fn push(&mut self, number: u64, record: &[u8]) {
        if self.changes.end() != number {
            self.changes.clear();
            self.changes.skip_to(number);
        }
        self.changes.push(record);
        if self.changes.len() > MAX_QUEUED_INPUTS {
            self.changes.drop_oldest();
        }
    }

    /// The host had the changes before `received` when it began on `frame`.
    pub(super) fn acknowledged(&mut self, received: u64, frame: u64) {
        if received > self.heard {
            self.hearing.get_or_insert((received, frame));
        }
    }

    /// Follows the frame that has just run.
    pub(super) fn ran(&mut self, runner: &Runner, me: PlayerId) {
        let (state, effects) = (&runner.state, &runner.effects);
        if let Some((received, _)) = self.hearing.take_if(|(_, frame)| *frame < state.frame) {
            self.heard = received;
        }
        if !effects.advanced {
            return self.changes.collapse();
        }
        let tick = Tick(state.tick.0 - 1);
        let held = state.players.get(me.index()).and_then(|it| it.input.get());
        let due = (self.changes.iter()).take_while(|(_, change)| change.earliest <= tick.0);
        let done = if effects.changed.contains(&me) {
            let merged = effects.merged_inputs().filter(|it| it.0 == me).count();
            let landed = due.skip(merged).find(|(_, it)| Some(it.input) == held);
            if let Some((_, change)) = landed.filter(|(_, it)| it.earliest > 0) {
                self.landed += 1;
                self.late += u64::from(change.earliest < tick.0);
            }
            landed
        } else {
            (due.take_while(|(number, it)| *number < self.heard || Some(it.input) == held)).last()
        };
        if let Some((number, _)) = done {
            self.changes.drop_through(number);
        }
    }
}
