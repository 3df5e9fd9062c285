//! Where a match stands, from its lobby to its end, and what comes after it.

use crate::ids::Tick;
use crate::lockstep::config::StartRule;
use crate::lockstep::sequel::Sequel;
use crate::reason::Reason;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum MatchPhase {
    Lobby(StartRule),
    Loading,
    Running,
    /// The last tick is sealed, and the last checks are awaited.
    Ending,
    Over(Sequel),
}

#[derive(Debug)]
pub(super) struct Course {
    phase: MatchPhase,
    /// Before which tick the match ends, why, and what follows.
    end: Option<(Tick, Reason, Sequel)>,
}

impl Course {
    pub(super) fn new(rule: StartRule) -> Self {
        Self {
            phase: MatchPhase::Lobby(rule),
            end: None,
        }
    }

    pub(super) fn phase(&self) -> MatchPhase {
        self.phase
    }

    pub(super) fn enter(&mut self, phase: MatchPhase) {
        self.phase = phase;
    }

    pub(super) fn finish(&mut self, reason: Reason, sequel: Sequel) {
        self.phase = MatchPhase::Over(sequel);
        self.end = Some((Tick(0), reason, sequel));
    }

    pub(super) fn end_reason(&self) -> Option<&Reason> {
        self.end.as_ref().map(|(_, reason, _)| reason)
    }

    pub(super) fn is_in_lobby(&self) -> bool {
        matches!(self.phase, MatchPhase::Lobby(_))
    }

    /// Whether the match has begun, and has ticks to come.
    pub(super) fn is_under_way(&self) -> bool {
        matches!(self.phase, MatchPhase::Loading | MatchPhase::Running)
    }

    pub(super) fn seals_frames(&self) -> bool {
        matches!(self.phase, MatchPhase::Running | MatchPhase::Ending)
    }

    /// The earliest end wins, and of two on one tick the later call. A close outranks any finish.
    pub(super) fn plan_end(&mut self, tick: Tick, reason: Reason, sequel: Sequel) {
        let yields = |(old_tick, old_reason, _): &(Tick, Reason, Sequel)| {
            reason != Reason::Finished || (*old_reason == Reason::Finished && tick <= *old_tick)
        };
        if !matches!(self.phase, MatchPhase::Over(_)) && self.end.as_ref().is_none_or(yields) {
            self.end = Some((tick, reason, sequel));
        }
    }

    pub(super) fn planned_end(&self) -> Option<&(Tick, Reason, Sequel)> {
        (self.end.as_ref()).filter(|_| !matches!(self.phase, MatchPhase::Over(_)))
    }

    pub(super) fn ends_by(&self, tick: Tick) -> bool {
        self.end.as_ref().is_some_and(|(end, ..)| *end <= tick)
    }

    /// Whether the match ends in good order, with a last check.
    pub(super) fn finishes(&self) -> bool {
        matches!(self.end, Some((_, Reason::Finished, _)))
    }

    pub(super) fn keeps_members(&self) -> bool {
        matches!(self.end, Some((.., sequel)) if sequel != Sequel::Disband)
    }

    /// The end that is due at `tick`.
    pub(super) fn due_end(&self, tick: Tick) -> Option<(Reason, Sequel)> {
        let (_, reason, sequel) = self.end.as_ref().filter(|_| self.ends_by(tick))?;
        Some((reason.clone(), *sequel))
    }
}
