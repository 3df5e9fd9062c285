//! Picks the match's speed from the one that is wanted and from what the players' computers can run.

use crate::ids::PlayerId;
use crate::lockstep::clock::{Nanos, SECOND};
use crate::lockstep::speed::{Speed, SpeedRule, TickLoad};

const REVIEW_INTERVAL: Nanos = SECOND / 4;
/// The match slows by up to a quarter more, so that a computer can work off its backlog.
const CATCH_UP: f64 = 0.25;
/// It does so in full for a backlog of this many seconds.
const FULL_BACKLOG: f64 = 0.5;
/// A smaller difference is not worth a change.
const TOLERANCE: f64 = 0.015;

/// A connected player's computer.
#[derive(Debug, Clone, Copy)]
pub(super) struct Computer {
    pub(super) player: PlayerId,
    pub(super) is_hosts: bool,
    pub(super) is_catching_up: bool,
    pub(super) load: TickLoad,
    /// The frames that it has and has not run.
    pub(super) backlog: u64,
}

#[derive(Debug)]
pub(super) struct Governor {
    rule: SpeedRule,
    /// At the tick rate.
    period: Nanos,
    wanted: Speed,
    sealed: Speed,
    next_review: Nanos,
    needs: Vec<(Nanos, PlayerId)>,
}

impl Governor {
    pub(super) fn new(rule: SpeedRule, period: Nanos, players: usize) -> Self {
        Self {
            rule,
            period,
            wanted: Speed::default(),
            sealed: Speed::default(),
            next_review: 0,
            needs: Vec::with_capacity(players),
        }
    }

    pub(super) fn speed(&self) -> Speed {
        self.sealed
    }

    /// Another host has sealed this speed.
    pub(super) fn inherit(&mut self, speed: Speed) {
        self.want(speed);
        self.sealed = speed;
    }

    pub(super) fn want(&mut self, speed: Speed) {
        self.wanted = speed.unheld();
    }

    /// The new speed for the frame that is sealed `now`, if it changes.
    pub(super) fn review(
        &mut self,
        now: Nanos,
        computers: impl Iterator<Item = Computer>,
    ) -> Option<Speed> {
        let is_newly_set = self.wanted != self.sealed.unheld();
        if now < self.next_review && !is_newly_set {
            return None;
        }
        self.next_review = now + REVIEW_INTERVAL;
        let speed = self.pick(computers);
        // Of two who are as slow, the one who is named stays so.
        let is_still_slow = |holder| self.needs.iter().any(|it| it.0 > 0 && it.1 == holder);
        let differs = is_newly_set
            || self.sealed.held_by().is_some_and(|it| !is_still_slow(it))
            || speed.held_by().is_some() != self.sealed.held_by().is_some()
            || (speed.actual() / self.sealed.actual() - 1.0).abs() > TOLERANCE;
        differs.then(|| {
            self.sealed = speed;
            speed
        })
    }

    fn pick(&mut self, computers: impl Iterator<Item = Computer>) -> Speed {
        let (period, wanted) = (self.period, self.wanted.stretch(self.period));
        let scaled = |span: Nanos, share: f64| (span as f64 * (1.0 + share)) as Nanos;
        let is_within = |span| span <= scaled(wanted, TOLERANCE);
        let mut speed = self.wanted;
        let mut joiner = None;
        self.needs.clear();
        for it in computers {
            let backlog = it.backlog as f64 * wanted as f64 / SECOND as f64;
            let mut need = match is_within(it.load.need) {
                true => 0,
                false => scaled(it.load.need, CATCH_UP * (backlog / FULL_BACKLOG).min(1.0)),
            };
            // A joiner that can only just keep up would never get to the front.
            let is_helped = it.is_catching_up && is_within(it.load.cost);
            if is_helped {
                need = need.max(scaled(it.load.cost, CATCH_UP));
            }
            if it.is_hosts {
                speed = speed.held_to(need, period, it.player);
            } else if is_helped && self.rule != SpeedRule::HostOnly {
                joiner = joiner.max(Some((need, it.player)));
            }
            self.needs.push((need, it.player));
        }
        // Nobody can hold the match below half of what the fastest computer runs.
        let fastest = self.needs.iter().map(|it| it.0).min().unwrap_or(0);
        let longest = 2 * wanted.max(period).max(fastest);
        if let Some((need, player)) = joiner {
            speed = speed.held_to(need.min(longest), period, player);
        }
        let counted = match self.rule {
            SpeedRule::Majority => self.needs.len() / 2,
            SpeedRule::Everyone => self.needs.len().saturating_sub(1),
            SpeedRule::HostOnly => return speed,
        };
        if counted < self.needs.len() {
            let (need, player) = *self.needs.select_nth_unstable(counted).1;
            speed = speed.held_to(need.min(longest), period, player);
        }
        speed
    }
}
