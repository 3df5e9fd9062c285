//! The `pad` workload and its metrics, the same whichever library carries them.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire::sim::Rng;

use crate::heap::Usage;

/// Frames, and ticks, in a second.
pub const FRAME_RATE: u32 = 60;
/// The time between a peer's polls.
pub const FRAME: Duration = Duration::from_nanos(16_666_667);
/// The frames at the start of a match that no figure includes.
pub const WARM_UP_FRAMES: u32 = 5 * FRAME_RATE;

/// A game pad's state, in four bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Pad {
    buttons: u16,
    x: i8,
    y: i8,
}

impl Pad {
    fn bits(self) -> u64 {
        u64::from(self.buttons) << 16 | u64::from(self.x as u8) << 8 | u64::from(self.y as u8)
    }
}

/// Each of `count` peers with its place in a frame, earliest first.
pub fn phases(count: usize, rng: &mut Rng) -> Vec<(Duration, usize)> {
    let phase = |index| {
        (
            Duration::from_nanos(rng.below(FRAME.as_nanos() as u64)),
            index,
        )
    };
    let mut phases = Vec::from_iter((0..count).map(phase));
    phases.sort();
    phases
}

/// What one peer measured.
#[derive(Debug, Clone, Copy, Default)]
pub struct Figures {
    /// How many frames it played.
    pub frames: u32,
    /// How many of them ran at least one tick.
    pub smooth_frames: u32,
    /// What the stopwatch gave for all of them.
    pub cost: Duration,
    /// The allocations in all of them.
    pub allocations: u64,
    delay: Duration,
    inputs: u32,
}

impl Figures {
    /// The share of frames in which at least one tick ran.
    pub fn smooth(&self) -> f64 {
        f64::from(self.smooth_frames) / f64::from(self.frames)
    }

    /// The mean time from giving an input to the poll that yields it, or a newer one.
    pub fn delay_ms(&self) -> f64 {
        self.delay.as_secs_f64() * 1e3 / f64::from(self.inputs)
    }

    /// The mean cost of a frame.
    pub fn cost_us(&self) -> f64 {
        self.cost.as_secs_f64() * 1e6 / f64::from(self.frames)
    }
}

/// The least game that depends on every input, so that a frame's cost is the library's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    ticks: u64,
    hash: u64,
}

impl World {
    /// Makes the state depend on a number.
    pub fn mix(&mut self, number: u64) {
        self.hash = self.hash.rotate_left(7).wrapping_add(number);
    }

    /// Runs one tick.
    pub fn advance(&mut self, inputs: impl Iterator<Item = Pad>) {
        self.ticks += 1;
        inputs.for_each(|pad| self.mix(pad.bits()));
    }

    /// How many ticks have run.
    pub fn ticks(&self) -> u64 {
        self.ticks
    }
}

/// Someone whose pad takes a new random value with chance 1 in 10 each frame.
pub struct Player {
    /// Their game.
    pub world: World,
    /// Their figures.
    pub figures: Figures,
    /// What their frames have allocated.
    pub heap: Usage,
    /// The clock that frames are timed by.
    pub stopwatch: fn() -> Duration,
    /// The chance of a new value in each frame.
    pub restlessness: f64,
    held: Pad,
    unseen: VecDeque<(Duration, Pad)>,
    ran: Vec<Pad>,
    rng: Rng,
}

impl Player {
    /// One whose frames are not timed.
    pub fn new(rng: Rng) -> Self {
        Self {
            world: World::default(),
            figures: Figures::default(),
            heap: Usage::default(),
            stopwatch: Duration::default,
            restlessness: 0.1,
            held: Pad::default(),
            unseen: VecDeque::new(),
            ran: Vec::with_capacity(64),
            rng,
        }
    }

    /// Plays a frame. `library` gives the pad, runs the ticks due, and lists this player's input in each.
    pub fn frame(&mut self, now: Duration, library: impl FnOnce(Pad, &mut World, &mut Vec<Pad>)) {
        if self.rng.chance(self.restlessness) {
            let bits = self.rng.next_u64();
            let (buttons, x, y) = (bits as u16, (bits >> 16) as i8, (bits >> 24) as i8);
            self.held = Pad { buttons, x, y };
            self.unseen.push_back((now, self.held));
        }
        let (allocations, start) = (self.heap.allocations, (self.stopwatch)());
        self.heap
            .charge(|| library(self.held, &mut self.world, &mut self.ran));
        self.figures.cost += (self.stopwatch)() - start;
        self.figures.allocations += self.heap.allocations - allocations;
        self.figures.frames += 1;
        self.figures.smooth_frames += u32::from(!self.ran.is_empty());
        for ran in self.ran.drain(..) {
            let seen = self.unseen.iter().position(|(_, pad)| *pad == ran);
            for (given_at, _) in self.unseen.drain(..seen.map_or(0, |at| at + 1)) {
                self.figures.delay += now - given_at;
                self.figures.inputs += 1;
            }
        }
    }
}
