//! Draws a match from a seed.

use std::time::Duration;

use tickwire::sim::{Link, Rng};
use tickwire::{
    MatchConfig, PauseRule, Policy, SavedMatch, SessionConfig, SpeedRule, StartRule, Tick,
};

use super::game::World;
use super::line::Line;
use super::rematch::Rematch;
use super::saves::Save;
use crate::table::named;

/// Longer than any run, so that a seat held this long is never given up.
pub const ENDLESS_GRACE: Duration = Duration::from_secs(600);

/// Longer than any outage.
const LONG_REDIAL: Duration = Duration::from_secs(20);
pub const MAX_SPECTATORS: usize = 2;

pub trait Draw {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T;
    /// From `low` up to and including `high`.
    fn within(&mut self, low: u64, high: u64) -> u64;

    fn millis(&mut self, low: u64, high: u64) -> Duration {
        Duration::from_micros(self.within(low * 1000, high * 1000))
    }

    /// `rare` with this probability, and otherwise one of `usual`.
    fn rarely<T: Copy>(&mut self, probability: f64, rare: &[T], usual: &[T]) -> T {
        let is_rare = (self.within(0, 999_999) as f64) < probability * 1e6;
        self.pick(if is_rare { rare } else { usual })
    }
}

impl Draw for Rng {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn within(&mut self, low: u64, high: u64) -> u64 {
        low + self.below(high - low + 1)
    }
}

/// How the host ends the match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// After the network has healed and everyone has shown progress.
    Calm,
    /// The others come in the midst of the faults.
    Finish,
    Close,
    Crash,
}

#[derive(Debug, Clone)]
pub struct Plan {
    pub seed: u64,
    pub policy: Policy,
    pub delay: u64,
    pub tick_rate: u64,
    pub players: usize,
    pub spectators: usize,
    pub has_relay: bool,
    pub checksum_interval: u32,
    pub repairs: u32,
    pub saved_at: Option<u64>,
    /// Incompressible bytes in every save.
    pub ballast_bytes: usize,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub command_budget: usize,
    pub largest_input: u64,
    pub commands_per_second: f64,
    /// How long faults go on.
    pub storm: Duration,
    pub ending: Ending,
    /// Whether someone pauses in the storm, and nobody resumes until all are back in.
    pub holds_pause: bool,
    /// Whether the first players load slowly, and faults strike meanwhile.
    pub has_rough_start: bool,
    /// Whether someone saves in the storm, so that a second match can go on from there.
    pub is_saved: bool,
    /// The save that this match goes on from.
    pub save: Option<Save>,
    pub rematch: Option<Rematch>,
    /// If there is none, a session dials for the grace period.
    pub redial_limit: Option<Duration>,
    pub late_join: bool,
    /// Without the allowance for the download.
    pub loading_timeout: Duration,
    /// The host's, if it is a thin one.
    pub line: Option<Line>,
    /// Whether ticks take time on some computers.
    pub has_costly_ticks: bool,
    speed_rule: SpeedRule,
    free_seats: usize,
    start_rule: StartRule,
    pause_rule: PauseRule,
    replay_snapshot_interval: u32,
}

impl Plan {
    /// Time-outs are mostly far below the defaults, so that a few seconds of play cross them.
    pub fn draw(seed: u64, rng: &mut Rng) -> Self {
        use Ending::{Calm, Close, Crash, Finish};
        let tick_rate = rng.rarely(0.02, &[1, 2, 120, 240], &[5, 10, 10, 20, 20, 30, 60]);
        let short = [Some(1000), Some(1000), Some(1500)];
        let timeout = rng.rarely(0.06, &[None, Some(10_000)], &short);
        let timeout = timeout.map(|millis| if tick_rate < 5 { 10_000 } else { millis });
        let long_delays = [64, rng.within(7, 64), rng.within(7, 20)];
        let grace = [Duration::ZERO, rng.millis(300, 3000), rng.millis(300, 3000)];
        let saved_at = [0, 1000, (1 << 16) - 20, (1 << 32) - 20].map(Some);
        let ending = match timeout {
            Some(_) => rng.rarely(0.15, &[Finish, Finish, Close, Crash], &[Calm]),
            None => Calm,
        };
        // Nobody waits for a crashed host for ten minutes.
        let longest_grace = match ending {
            Calm => ENDLESS_GRACE,
            _ => Duration::from_secs(3),
        };
        let grace = rng.rarely(0.3, &grace, &[longest_grace]);
        let dials_long = ending == Calm && (grace == ENDLESS_GRACE || rng.chance(0.7));
        let rematches = [Rematch::AtOnce, Rematch::ByTheLobby].map(Some);
        let plan = Self {
            seed,
            policy: rng.pick(&[Policy::Paced, Policy::Strict]),
            delay: rng.rarely(0.12, &long_delays, &[0, 0, 1, 2, 3, 3, 4, 6]),
            tick_rate,
            players: rng.rarely(0.04, &[5, 6, 8], &[1, 2, 2, 2, 3, 3, 4]),
            spectators: rng.pick(&[0, 0, 0, 1]),
            has_relay: rng.chance(0.35),
            checksum_interval: rng.pick(&[0, 1, 1, 2, 5, 5, 13, 60]),
            repairs: rng.pick(&[0, 1, 3]),
            saved_at: rng.rarely(0.2, &saved_at, &[None]),
            ballast_bytes: rng.rarely(0.03, &[80_000, 600_000], &[0, 0, 300, 5000]),
            timeout: timeout.map(Duration::from_millis),
            grace,
            redial_limit: dials_long.then_some(LONG_REDIAL),
            is_saved: rng.chance(0.1),
            save: None,
            rematch: rng.rarely(0.1, &rematches, &[None]),
            command_budget: rng.rarely(0.3, &[64, 4096, 65_536], &[480]),
            largest_input: rng.rarely(0.1, &[300, 1024], &[8]),
            commands_per_second: rng.pick(&[0.0, 1.0, 5.0]),
            storm: rng.millis(2500, 8000),
            ending,
            holds_pause: rng.chance(0.25),
            has_rough_start: rng.chance(0.2),
            free_seats: rng.pick(&[0, 1, 2, 2]),
            late_join: rng.chance(0.95),
            start_rule: rng.rarely(
                0.2,
                &[StartRule::WhenReady, StartRule::Manual],
                &[StartRule::WhenFull],
            ),
            pause_rule: rng.pick(&[PauseRule::Players, PauseRule::Players, PauseRule::Host]),
            loading_timeout: Duration::from_secs(rng.pick(&[1, 3, 3])),
            replay_snapshot_interval: rng.pick(&[0, 0, 25]),
            line: None,
            has_costly_ticks: rng.chance(0.2),
            speed_rule: rng.rarely(
                0.3,
                &[SpeedRule::Everyone, SpeedRule::HostOnly],
                &[SpeedRule::Majority],
            ),
        };
        let line = rng.chance(0.3).then(|| Line::draw(&plan, rng));
        // A time-out that one full queue outlasts cuts a lone download off each time that it begins.
        let is_long = line.is_some_and(|it| it.queue >= Duration::from_secs(1));
        let timeout = (plan.timeout).map(|it| if is_long { Duration::from_secs(10) } else { it });
        Self {
            line,
            timeout,
            ..plan
        }
    }

    /// The same rules, for the match that goes on from `save`.
    pub fn continued(&self, save: Save) -> Self {
        Self {
            saved_at: Some(save.tick),
            save: Some(save),
            is_saved: false,
            ..self.clone()
        }
    }

    pub fn is_strict(&self) -> bool {
        self.policy == Policy::Strict
    }

    pub fn first_tick(&self) -> u64 {
        self.saved_at.unwrap_or(0)
    }

    pub fn max_players(&self) -> usize {
        self.players + self.free_seats
    }

    /// The library's default.
    pub fn lag_limit(&self) -> Duration {
        let factor = if self.is_strict() { 1 } else { 3 };
        self.timeout.map_or(Duration::MAX, |it| it * factor)
    }

    /// The most that a poll may yield.
    pub fn ticks_per_poll(&self) -> usize {
        (self.tick_rate as usize / 8).max(8)
    }

    pub fn rules(&self) -> MatchConfig {
        let download = Duration::from_millis(self.ballast_bytes as u64 / 200);
        let rules = MatchConfig::new(self.players)
            .with_seed(self.seed)
            .with_policy(self.policy)
            .with_input_delay(self.delay as u32)
            .with_tick_rate(self.tick_rate as u32)
            .with_max_players(self.max_players())
            .with_max_spectators(MAX_SPECTATORS)
            .with_late_join(self.late_join)
            .with_checksum_interval(self.checksum_interval)
            .with_repairs(self.repairs)
            .with_start_rule(self.start_rule)
            .with_speed_rule(self.speed_rule)
            .with_pause_rule(self.pause_rule)
            .with_loading_timeout(Some(self.loading_timeout + download))
            .with_rejoin_grace(self.grace);
        // The default budget is the one that widens for a large command.
        let rules = match self.command_budget {
            480 => rules,
            budget => rules.with_command_budget(budget),
        };
        let rules = self
            .redial_limit
            .into_iter()
            .fold(rules, MatchConfig::with_redial_limit);
        if let Some(save) = &self.save {
            let saved = SavedMatch::from_bytes(&save.bytes).unwrap();
            // The save's own seed must win.
            return rules.with_seed(!self.seed).with_saved_match(saved);
        }
        match self.saved_at {
            Some(tick) => rules.with_saved_game(
                Tick::new(tick),
                World::new(!self.seed).saved(self.ballast_bytes),
            ),
            None => rules,
        }
    }

    pub fn config(&self, name: &str) -> SessionConfig {
        named(name)
            .with_timeout(self.timeout)
            .with_replay_snapshot_interval(self.replay_snapshot_interval)
    }

    pub fn period(&self) -> Duration {
        Duration::from_secs(1) / self.tick_rate as u32
    }

    /// What a tick takes on one computer.
    pub fn tick_cost(&self, rng: &mut Rng) -> Duration {
        let share = rng.pick(&[0.0, 0.3, 0.9, 1.2, 1.6]);
        self.period().mul_f64(share) * self.has_costly_ticks.into()
    }

    /// The time between one peer's polls.
    pub fn frame(&self, rng: &mut Rng) -> Duration {
        let rate = self.tick_rate;
        let per_second = rng.rarely(0.03, &[144], &[rate, rate, rate, rate / 2, 15, 30]);
        Duration::from_secs(1) / per_second.max(rate / 2).max(10) as u32
    }
}

/// A link over which nobody has an excuse to drop out.
pub fn fair_link(rng: &mut Rng) -> Link {
    let far = Link::perfect().with_delay(rng.millis(0, 80));
    rng.pick(&[
        Link::perfect(),
        Link::lan(),
        Link::wan(),
        Link::narrow(),
        far,
    ])
}

/// A bad link, and whether it is bad enough to count as an outage.
pub fn foul_link(rng: &mut Rng) -> (Link, bool) {
    let delay = rng.within(1, 300);
    let loss = rng.pick(&[0.0, 0.05, 0.3, 0.6]);
    let link = Link::perfect()
        .with_delay(Duration::from_millis(delay))
        .with_jitter(rng.millis(0, delay / 2))
        .with_loss(loss);
    let link = match rng.below(5) {
        0 => link.with_burst_loss(0.05, rng.within(3, 30) as u32),
        1 => link.with_reordering(0.3, rng.millis(10, 600)),
        2 => link.with_rate_limit(rng.pick(&[4000, 30_000]), rng.millis(100, 500)),
        3 => link.with_freeze(rng.millis(100, 900), rng.millis(1000, 2000)),
        _ => return (link, loss > 0.05 || delay > 80),
    };
    (link, true)
}
