//! The frame loop without a window.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::cli::{Mode, Options};
use crate::dial;
use crate::outcome::{Outcome, say};
use crate::visit::Visit;
use crate::world::Pad;

const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 60);
const TICKS_PER_PROGRESS_LINE: u64 = 300;

pub fn run(mode: &Mode, options: &Options, is_interrupted: &AtomicBool) -> Outcome {
    let mut visit = match Visit::begin(mode, options) {
        Ok(visit) => visit,
        Err(error) => return Outcome::never_began(error),
    };
    // Only a replay has a speed.
    let is_replay = visit.net.session.set_replay_speed(f64::INFINITY).is_ok();
    let (mut deadline, mut progress) = (Instant::now(), 0);
    loop {
        let now = Instant::now();
        visit.frame(now, Pad::default(), Vec::new());
        if visit.is_over(now) {
            return visit.end();
        }
        if is_interrupted.load(Ordering::Relaxed) {
            return visit.interrupt();
        }
        if let Some(mode) = dial::invite(options) {
            visit.quit();
            drop(visit);
            return run(&mode, options, is_interrupted);
        }
        if is_replay {
            continue;
        }
        let reached = visit.net.world().tick / TICKS_PER_PROGRESS_LINE * TICKS_PER_PROGRESS_LINE;
        if std::mem::replace(&mut progress, reached) < reached {
            say(format_args!("reached tick {reached}"));
        }
        // As on a display, a late frame waits for the next deadline, and the deadlines never drift.
        let now = Instant::now();
        while deadline <= now {
            deadline += FRAME;
        }
        thread::sleep(deadline - now);
    }
}
