//! Who plays with `--bot`: the game's own bot, or one of the benchmarks' workloads.

use std::hash::{BuildHasher, RandomState};

use clap::ValueEnum;

use crate::world::{self, Order, Pad, Rng, World};

/// What the encoding of an [`Order::Filler`] adds to its bytes, at the least.
const FILLER_HEADER_BYTES: usize = 2;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Workload {
    /// No commands.
    Pad,
    /// 5 commands a second of 8 to 64 bytes, and one of 2 KiB every 10 s.
    Rts,
}

pub struct Bot {
    workload: Option<Workload>,
    rng: Rng,
    pad: Pad,
    frames: i32,
}

impl Bot {
    pub fn new(workload: Option<Workload>) -> Self {
        let mut rng = Rng(RandomState::new().hash_one(()));
        Self {
            workload,
            frames: rng.below(600),
            rng,
            pad: Pad::default(),
        }
    }

    /// Adds this frame's orders, and returns the pad that it holds.
    pub fn play(&mut self, world: &World, orders: &mut Vec<Order>) -> Pad {
        let order = world::bot(&mut self.rng, world, &mut self.pad);
        orders.extend(order.filter(|_| self.workload.is_none()));
        self.frames = (self.frames + 1) % 600;
        if self.workload == Some(Workload::Rts) {
            let small = (self.frames % 12 == 0).then(|| 8 + self.rng.below(57) as usize);
            let sizes = small.into_iter().chain((self.frames == 0).then_some(2048));
            orders.extend(sizes.map(|it| Order::Filler(self.rng.bytes(it - FILLER_HEADER_BYTES))));
        }
        self.pad
    }
}
