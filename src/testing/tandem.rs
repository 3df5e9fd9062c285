//! The two checks that give two copies of a game the same frames.

use std::thread::sleep;
use std::time::Duration;

use super::failure::Fault;
use super::judge::CopyJudge;
use super::plan::Plan;
use super::script::Script;
use super::stepper::Stepper;
use super::testable::Testable;
use crate::ids::{PlayerId, Tick};

/// The most bytes of frames that wait for the second run.
const MAX_WAITING_BYTES: usize = 64 << 20;

struct Tandem<W: Testable> {
    script: Script,
    judge: CopyJudge,
    first: Stepper<W>,
    second: Stepper<W>,
    halfway: Tick,
    end: Tick,
}

impl<W: Testable> Tandem<W> {
    fn start(plan: &Plan<'_, W>, names: [&str; 2]) -> Result<Self, Fault> {
        let settings = plan.settings()?;
        let [mut first, mut second] =
            names.map(|name| Stepper::new(name, Some(PlayerId(0)), &settings));
        let mut judge = CopyJudge::default();
        for copy in [&mut first, &mut second] {
            copy.start(plan)?;
            judge.see(plan, copy)?;
        }
        Ok(Self {
            script: Script::new(plan, &settings),
            judge,
            first,
            second,
            halfway: plan.eighths(&settings, 4),
            end: plan.eighths(&settings, 8),
        })
    }

    /// Runs the first copy for a tick, and returns the frame.
    fn lead(&mut self, plan: &mut Plan<'_, W>) -> Result<Vec<u8>, Fault> {
        let frame = self.script.seal(plan, &self.first)?;
        self.first.run(plan, &frame)?;
        self.judge.see(plan, &mut self.first).map(|_| frame)
    }

    fn follow(&mut self, plan: &Plan<'_, W>, frame: &[u8]) -> Result<(), Fault> {
        self.second.run(plan, frame)?;
        self.judge.forget_before(self.second.tick());
        self.judge.see(plan, &mut self.second).map(drop)
    }
}

/// The first run goes as far ahead as memory allows, so that much real time lies between the two.
pub(super) fn run_twice<W: Testable>(plan: &mut Plan<'_, W>) -> Result<u64, Fault> {
    let mut pair = Tandem::start(plan, ["the first run", "the second run"])?;
    let mut stall = plan.stall;
    while pair.first.tick() < pair.end {
        let (mut frames, mut bytes) = (Vec::new(), 0);
        while pair.first.tick() < pair.end && pair.judge.has_room() && bytes < MAX_WAITING_BYTES {
            let frame = pair.lead(plan)?;
            bytes += frame.len();
            frames.push(frame);
        }
        sleep(std::mem::replace(&mut stall, Duration::ZERO));
        for frame in frames {
            if pair.second.tick() == pair.halfway {
                sleep(plan.stall / 10);
            }
            pair.follow(plan, &frame)?;
        }
    }
    pair.judge.see(plan, &mut pair.second)
}

pub(super) fn save_and_load<W: Testable>(
    plan: &mut Plan<'_, W>,
    every_ticks: u64,
) -> Result<(), Fault> {
    let mut pair = Tandem::start(plan, ["the run without loads", "the run with loads"])?;
    let mut used = None;
    for count in 1..=plan.ticks {
        let frame = pair.lead(plan)?;
        pair.follow(plan, &frame)?;
        if !count.is_multiple_of(every_ticks) {
            continue;
        }
        let copy = &mut pair.second;
        let bytes = copy.save(plan)?;
        match used.take() {
            Some(world) => copy.game.world = world,
            None => used = Some(std::mem::replace(&mut copy.game.world, W::fresh())),
        }
        copy.load(plan, bytes)?;
        copy.name = format!("the run loaded at tick {}", copy.tick());
        pair.judge.see(plan, copy)?;
    }
    Ok(())
}
