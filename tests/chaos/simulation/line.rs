//! The one line that all of a host's packets share.

use std::time::Duration;

use tickwire::HostLine;
use tickwire::sim::Rng;

use super::coverage::Situation;
use super::faults::Fault;
use super::plan::{Draw, Plan};
use super::stage::Stage;

/// A queue shorter than this counts as drained.
const DRAINED: Duration = Duration::from_millis(60);
const LONG_QUEUE: Duration = Duration::from_millis(300);
const DRAIN_PATIENCE: Duration = Duration::from_secs(10);
const SAMPLE_INTERVAL: Duration = Duration::from_millis(50);
const DRAINED_SAMPLES: usize = 20;

#[derive(Debug, Clone, Copy)]
pub struct Line {
    bytes_per_second: u32,
    pub queue: Duration,
}

impl Line {
    /// It has room for what nothing can thin: inputs, headers, the roster with everyone's data, and a
    /// frame that fills a fixed budget.
    pub fn draw(plan: &Plan, rng: &mut Rng) -> Self {
        let players = plan.max_players() as u64;
        let inputs = players * plan.largest_input * plan.tick_rate.max(30) / 4;
        let lumps = (players * 1024 + plan.command_budget as u64) / 4;
        let needed = (players + 2) * (inputs + 100 * plan.tick_rate + lumps);
        Self {
            bytes_per_second: rng.pick(&[60_000, 125_000, 250_000]).max(2 * needed as u32),
            queue: Duration::from_millis(rng.pick(&[100, 300, 1000, 2000])),
        }
    }
}

impl Stage {
    pub fn restore_line(&mut self) {
        if let Some(line) = self.plan.line {
            (self.network).set_line(self.host_node, line.bytes_per_second, line.queue);
        }
    }

    /// Someone else in the home takes nearly all of the line for a while.
    pub fn squeeze_line(&mut self, millis: u64) {
        let Some(line) = self.plan.line else { return };
        let (now, rate) = (self.network.elapsed(), self.rng.pick(&[1000, 4000, 10_000]));
        self.tell(format!("the line narrows to {rate} B/s for {millis} ms"));
        self.network.set_line(self.host_node, rate, line.queue);
        (self.host_stalls).add(now..now + Duration::from_millis(millis) + line.queue);
        self.later(Fault::RestoreLine, millis, millis);
    }

    /// A queue that is nearly full, or long, cuts everyone off from the host.
    pub fn watch_line(&mut self, at: Duration) {
        let delay = self.network.line_delay(self.host_node);
        let limit = self.plan.line.map(|it| (it.queue * 3 / 4).min(LONG_QUEUE));
        if limit.is_some_and(|limit| delay > limit) {
            self.host_stalls.add(at..at + delay);
        }
        // A burst that a wide budget seals at once queues on every link, as it would on a thin line.
        let is_thin = self
            .host()
            .is_some_and(|it| it.line() > HostLine::SlowsDownloads);
        self.thin_line.sample(at, is_thin);
        if is_thin && self.has_wide_burst {
            self.host_stalls.add(at..at + SAMPLE_INTERVAL);
        }
    }

    /// The queue must drain and stay so for a second, while everyone plays on.
    pub fn demand_drained_line(&mut self) {
        if self.plan.line.is_none() {
            return;
        }
        (self.peers.iter_mut()).for_each(|peer| peer.is_busy = !peer.has_left);
        let (deadline, mut delays) = (self.network.elapsed() + DRAIN_PATIENCE, Vec::new());
        // On a thin line a single command makes a brief queue, so a low mean will do too.
        let is_drained = |second: &[Duration]| {
            second.iter().all(|&it| it < DRAINED)
                || second.iter().sum::<Duration>() < DRAINED / 2 * second.len() as u32
        };
        while !delays
            .last_chunk::<DRAINED_SAMPLES>()
            .is_some_and(|it| is_drained(it))
        {
            let delay = self.network.line_delay(self.host_node);
            self.coverage
                .note(Situation::QueueDrained, delay >= DRAINED);
            delays.push(delay);
            let is_in_time = delay < DRAINED || self.network.elapsed() < deadline;
            assert!(is_in_time, "the line's queue is still {delay:.3?}");
            self.run_for(SAMPLE_INTERVAL);
        }
        self.peers.iter_mut().for_each(|peer| peer.is_busy = false);
    }
}
