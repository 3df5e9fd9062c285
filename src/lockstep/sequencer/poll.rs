//! The host's poll: phases, deadlines and limits, and the order in which the other jobs run.

use super::host::{Phase, Sequencer};
use super::seat::{Seat, Stage};
use crate::ids::PlayerId;
use crate::lockstep::clock::{HITCH, Nanos, nanos};
use crate::lockstep::config::StartRule;
use crate::lockstep::downstream::Downstream;
use crate::lockstep::journal::Entry;
use crate::lockstep::limits::{MAX_BACKLOG_BYTES, MAX_BACKLOG_FRAMES};
use crate::lockstep::member::SeatIndex;
use crate::lockstep::notice::Notice;
use crate::lockstep::outbox::Output;
use crate::reason::Reason;

impl Sequencer {
    /// Starts a poll. Call it before handing over the poll's messages.
    pub(crate) fn begin_poll(&mut self, now: Nanos) {
        self.now = now;
        self.cadence.begin_poll(now);
        // Time that the host itself stood still is not held against the players it waits for.
        if self.cadence.gap() > HITCH {
            self.last_sealed += self.cadence.gap();
        }
    }

    /// Does all that is due, once the poll's messages are in.
    pub(crate) fn poll(&mut self) {
        if self.phase == Phase::Over {
            return;
        }
        self.enforce_limits();
        self.judge();
        self.supply_snapshots();
        self.change_phase();
        self.pump();
        if self.phase != Phase::Over {
            self.send_news();
            self.trim_history();
        }
    }

    /// Seals and sends what the messages since the poll allow. Under Strict that saves a whole poll.
    pub(crate) fn pump(&mut self) {
        self.seal_frames();
        if matches!(self.phase, Phase::Running | Phase::Ending(_)) {
            self.send_frames();
        }
    }

    fn change_phase(&mut self) {
        let is_abandoned =
            self.phase != Phase::Lobby && self.players().all(|(_, seat)| seat.leaving.is_some());
        // In a running match the last leave is sealed first, unless a pause would hold it for ever.
        if is_abandoned && (self.paused || self.player_count() == 0) {
            self.end_at(self.tick, Reason::Finished);
        }
        let ends_now = self
            .end
            .as_ref()
            .is_some_and(|(tick, _)| *tick <= self.tick);
        match self.phase {
            Phase::Lobby | Phase::Loading if ends_now => self.close(Reason::Finished),
            Phase::Lobby if self.is_ready_to_start() => self.start(),
            Phase::Lobby => self.send_game_settings(),
            Phase::Loading
                if self
                    .links()
                    .all(|link| !link.starter || link.stage == Stage::Live) =>
            {
                self.run()
            }
            Phase::Ending(deadline) => {
                self.try_to_end(self.now > deadline && !self.awaits_host_game())
            }
            _ => {}
        }
    }

    fn run(&mut self) {
        (self.phase, self.last_sealed) = (Phase::Running, self.now);
        self.note(|| Notice::Started);
        if let (Some(minutes), Some(stock)) = (&mut self.minutes, &self.snapshots.stock) {
            let (tick, bytes, loaded) = (self.tick, stock.bytes.clone(), true);
            minutes.journal.push(Entry::Snapshot {
                tick,
                bytes,
                loaded,
            });
        }
    }

    fn is_ready_to_start(&self) -> bool {
        self.player_count() >= self.config.players()
            && match self.config.start_rule {
                StartRule::WhenFull => true,
                StartRule::WhenReady => self.players().all(|(_, seat)| seat.ready),
                StartRule::Manual => false,
            }
    }

    /// A host that finishes the match has no cause to leave its own last checksums out.
    fn awaits_host_game(&self) -> bool {
        matches!(self.end, Some((_, Reason::Finished)))
            && self.seat(0).is_some_and(Seat::is_local)
            && self.referee.owed_frame(0).is_some()
    }

    fn try_to_end(&mut self, is_overdue: bool) {
        let finishes = matches!(self.end, Some((_, Reason::Finished)));
        let has_drafts = self.history.open_drafts().is_some();
        if finishes && is_overdue {
            let late = self
                .players()
                .filter(|(index, _)| self.referee.owed_frame(*index).is_some());
            let late: Vec<_> = late.map(|(index, _)| PlayerId(index as u16)).collect();
            if !late.is_empty() {
                late.iter()
                    .for_each(|player| self.referee.excuse(player.index()));
                self.tell_all(&Downstream::Unchecked(late.clone()));
                self.note(|| Notice::Unchecked(late));
            }
            if let Some((drafter, _)) = self.history.open_drafts() {
                self.referee.disqualify(drafter);
            }
        }
        let is_reporting = self
            .links()
            .any(|link| link.evidence_until > Some(self.now));
        let is_judging =
            finishes && (self.inquiry.is_some() || is_reporting || !self.referee.is_settled());
        if !is_judging && (is_overdue || !(has_drafts || self.needs_last_check())) {
            self.close(Reason::Finished);
        }
    }

    /// Gives every peer every frame, reliably, and then the reason: `otherwise`, if no end was due.
    pub(crate) fn close(&mut self, otherwise: Reason) {
        if self.phase == Phase::Over {
            return;
        }
        let reason = self
            .end
            .take_if(|(tick, _)| *tick <= self.tick)
            .map_or(otherwise, |(_, reason)| reason);
        let has_run = matches!(self.phase, Phase::Running | Phase::Ending(_));
        if has_run {
            self.seal_end(&reason);
            self.send_status(true);
        }
        self.phase = Phase::Over;
        for (index, seat) in self.seats.iter_mut().enumerate() {
            let Some(seat) = seat else { continue };
            seat.send_frames(self.history.stream(index), None, &[], &mut self.outbox);
            if let Some(peer) = seat.peer() {
                self.outbox.push(peer, Output::Disconnect(reason.clone()));
            }
        }
        self.by_peer.clear();
        if let Some(minutes) = &mut self.minutes {
            if has_run {
                minutes.journal.push(Entry::End(reason.clone()));
            }
            minutes.notices.push(Notice::Ended(reason));
        }
    }

    fn enforce_limits(&mut self) {
        let stalled = self.now - self.last_sealed;
        if self.phase == Phase::Running
            && self
                .settings
                .lag_limit
                .is_some_and(|it| stalled > nanos(it))
        {
            let is_remote =
                |&index: &SeatIndex| self.seat(index).is_some_and(|seat| !seat.is_local());
            for index in self.awaited().filter(is_remote).collect::<Vec<_>>() {
                self.expel(index, Reason::TimedOut);
                self.last_sealed = self.now;
            }
        }
        let lag_limit = self.lag_limit_frames();
        for index in 0..self.seats.len() {
            let Some(seat) = self.seat(index).filter(|seat| !seat.is_local()) else {
                continue;
            };
            match &seat.hold {
                Some((until, reason, _)) if self.now > *until => self.vacate(index, reason.clone()),
                _ => {
                    if let Some(reason) = self.offence(index, seat, lag_limit) {
                        self.expel(index, reason);
                    }
                }
            }
        }
    }

    fn offence(&self, index: SeatIndex, seat: &Seat, lag_limit: u64) -> Option<Reason> {
        let link = seat
            .link
            .as_ref()
            .filter(|link| link.stage != Stage::Lobby)?;
        let is_live = link.stage == Stage::Live;
        if !is_live && link.deadline.is_some_and(|deadline| self.now > deadline) {
            return Some(Reason::LoadingTimedOut);
        }
        let limit = if is_live {
            lag_limit
        } else {
            MAX_BACKLOG_FRAMES - 1
        };
        let unsent = self.history.sealed.bytes_from(link.cursor.acked());
        (self.frames_behind(index) > limit || unsent > MAX_BACKLOG_BYTES)
            .then_some(Reason::TooFarBehind)
    }

    /// Keeps the frames that a connected peer lacks and, within the bounds, those that one might want.
    fn trim_history(&mut self) {
        let sealed = &self.history.sealed;
        let streaming = self.links().filter(|link| link.stage != Stage::Lobby);
        let needed = streaming.map(|link| link.cursor.acked()).min();
        let held = self
            .seats
            .iter()
            .flatten()
            .filter_map(|seat| Some(seat.hold.as_ref()?.2));
        let wanted = held
            .chain(self.snapshots.oldest_frame())
            .min()
            .map(|frame| {
                let newest = sealed.end().saturating_sub(MAX_BACKLOG_FRAMES / 2);
                frame
                    .max(newest)
                    .max(sealed.newest_fitting(MAX_BACKLOG_BYTES / 2))
            });
        let keep = needed
            .into_iter()
            .chain(wanted)
            .min()
            .unwrap_or(sealed.end());
        self.history.sealed.trim(keep);
        let drafts = self.history.end() - self.history.sealed.end();
        debug_assert!(drafts <= u64::from(self.settings.delay) + 1);
    }
}
