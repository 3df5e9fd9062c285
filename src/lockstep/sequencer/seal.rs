//! When a frame is sealed, and what goes into it.

use super::host::{Phase, Sequencer};
use super::inquiry::Question;
use super::seat::{Seat, Stage};
use crate::ids::{PlayerId, Tick};
use crate::lockstep::clock::{HITCH, Nanos, SECOND, nanos};
use crate::lockstep::frame::{Control, Frame, RosterChange};
use crate::lockstep::limits::{DUMP_BYTES, MAX_BACKLOG_FRAMES};
use crate::lockstep::member::SeatIndex;
use crate::lockstep::notice::Notice;
use crate::lockstep::outbox::Output;
use crate::lockstep::snapshot;
use crate::lockstep::state::Presence;
use crate::reason::Reason;

/// However many players have commands waiting, each gets this many bytes of a frame.
const MIN_COMMAND_SHARE: usize = 64;
/// What a piece of a command costs besides its bytes.
const PIECE_OVERHEAD: usize = 3;
/// How long the end waits for the last checksums, and a close for the last drafts.
const FINISH_WAIT: Nanos = 5 * SECOND;
const CLOSE_WAIT: Nanos = SECOND;

impl Sequencer {
    pub(super) fn seal_frames(&mut self) {
        loop {
            self.seal_drafts(false);
            if let (Phase::Running, Some((end, reason))) = (self.phase, &self.end)
                && self.tick >= *end
            {
                let wait = if *reason == Reason::Finished {
                    FINISH_WAIT + self.settings.lead_time()
                } else {
                    CLOSE_WAIT
                };
                self.phase = Phase::Ending(self.now + wait);
            }
            if !matches!(self.phase, Phase::Running | Phase::Ending(_)) || !self.seal_next() {
                return;
            }
        }
    }

    fn next_advances(&self) -> bool {
        self.phase == Phase::Running && self.paused == self.toggle_pause.is_some()
    }

    /// Under Strict: the players whose input holds up the oldest tick that is not sealed.
    pub(super) fn awaited(&self) -> impl Iterator<Item = SeatIndex> {
        let drafter = self.history.open_drafts().map(|(seat, _)| seat);
        let waits = self.settings.is_strict() && drafter.is_none() && self.next_advances();
        drafter
            .into_iter()
            .chain(self.lacking_input().take_while(move |_| waits))
    }

    fn lacking_input(&self) -> impl Iterator<Item = SeatIndex> {
        let lacks = |seat: &Seat| seat.is_needed(self.tick) && seat.through <= self.tick.0;
        self.players()
            .filter_map(move |(index, seat)| lacks(seat).then_some(index))
    }

    /// Composes one frame if one is due, and returns whether it did.
    fn seal_next(&mut self) -> bool {
        let drafts = self.history.open_drafts();
        let advances = self.next_advances();
        if advances && self.settings.is_strict() && self.players().any(|(_, s)| s.seated.is_some())
        {
            self.metronome.stall(&self.cadence);
            let lacking = {
                let mut lacking = self.lacking_input();
                (lacking.next(), lacking.next())
            };
            match (lacking, drafts) {
                ((None, _), None) => self.compose(true, None),
                ((Some(seat), None), _) if self.may_draft(seat) => self.compose(true, Some(seat)),
                _ => return false,
            }
            return true;
        }
        if drafts.is_some() || !self.metronome.is_due(&self.cadence) {
            return false;
        }
        if self.host_game_is_stuck() {
            self.metronome.stall(&self.cadence);
            return false;
        }
        self.metronome.tick(&self.cadence);
        self.cadence.take();
        self.compose(advances, None);
        true
    }

    fn may_draft(&self, index: SeatIndex) -> bool {
        let is_remote = self.seat(index).is_some_and(|seat| !seat.is_local());
        is_remote
            && self.history.open_drafts().is_none_or(|(drafter, count)| {
                drafter == index && count <= self.settings.delay.into()
            })
    }

    /// The host can't drop its own player, so at the lag limit the match waits for it instead.
    fn host_game_is_stuck(&self) -> bool {
        self.seat(0)
            .is_some_and(|seat| seat.is_local() && self.frames_behind(0) >= self.lag_limit_frames())
    }

    pub(super) fn frames_behind(&self, index: SeatIndex) -> u64 {
        let ran = self
            .seat(index)
            .and_then(|seat| Some(seat.link.as_ref()?.ran));
        let oldest = ran.into_iter().chain(self.referee.owed_frame(index)).min();
        oldest.map_or(0, |frame| self.history.sealed.end().saturating_sub(frame))
    }

    pub(super) fn lag_limit_frames(&self) -> u64 {
        let frames = |limit| (nanos(limit) / self.settings.period()) as u64;
        let limit = self.settings.lag_limit.map_or(u64::MAX, frames);
        // Under Strict the delay alone puts every player this far behind.
        limit
            .max(2 * u64::from(self.settings.delay) + 8)
            .min(MAX_BACKLOG_FRAMES - 1)
    }

    /// Seals the drafts whose missing input has come, or with `force` all of them.
    pub(super) fn seal_drafts(&mut self, force: bool) {
        while let Some((index, count)) = self.history.open_drafts() {
            let tick = Tick(self.tick.0 - count);
            let draft = self.history.oldest_draft().map(Frame::open);
            let (Some(seat), Some(Ok(draft))) = (&mut self.seats[index], draft) else {
                return;
            };
            if seat.through <= tick.0 && !force {
                return;
            }
            let change = seat.take_inputs(tick).then(|| seat.input.get()).flatten();
            if change.is_some() {
                seat.sealed_input.set(change);
            }
            draft.complete(PlayerId(index as u16), change, &mut self.scratch);
            self.seal_scratch();
        }
    }

    /// Seals the drafts of a seat that loses its link. Returns whether any lacked its input.
    pub(super) fn seal_drafts_without(&mut self, index: SeatIndex) -> bool {
        self.seal_drafts(false);
        let lacking = self
            .history
            .open_drafts()
            .is_some_and(|(drafter, _)| drafter == index);
        self.seal_drafts(lacking);
        self.history.forget(index);
        lacking
    }

    fn seal_scratch(&mut self) {
        self.history.seal(&self.scratch);
        self.last_sealed = self.now;
        if let Some(minutes) = &mut self.minutes {
            minutes.journal.frame(&self.scratch);
        }
    }

    /// Seals the frame that ends the match.
    pub(super) fn seal_end(&mut self, reason: &Reason) {
        self.seal_drafts(true);
        self.writer.control(&Control::End(reason.clone()));
        self.writer.finish(false, false, &mut self.scratch);
        self.seal_scratch();
    }

    fn compose(&mut self, advances: bool, draft_for: Option<SeatIndex>) {
        let (frame, tick) = (self.history.end(), self.tick);
        if let Some(by) = self.toggle_pause.take() {
            self.paused = !self.paused;
            let (control, notice) = match self.paused {
                true => (Control::Paused(by), Notice::Paused(tick, by)),
                false => (Control::Resumed(by), Notice::Resumed(tick, by)),
            };
            self.writer.control(&control);
            self.note(|| notice);
        }
        if advances {
            let mut commanders = 0;
            for index in 0..self.settings.max_players {
                self.seal_roster(index, frame);
                if draft_for != Some(index) {
                    self.seal_input(index);
                }
                commanders += usize::from(
                    self.seat(index)
                        .is_some_and(|s| s.next_command(tick).is_some()),
                );
            }
            self.seal_commands(commanders);
            self.tick.0 += 1;
        }
        let saves = self.seal_requests(frame);
        let is_routine = advances && self.settings.checks(self.tick);
        let is_wanted = saves || self.needs_last_check();
        let is_extra = is_wanted && !is_routine && self.is_unchecked();
        if is_extra {
            self.writer.control(&Control::Check);
        }
        if is_routine || is_extra {
            self.referee.open(self.tick, frame);
        }
        self.writer
            .finish(advances, draft_for.is_some(), &mut self.scratch);
        match draft_for.and_then(|index| Some((index, self.seat(index)?.link.as_ref()?))) {
            Some((index, link)) => self
                .history
                .draft(index, link.cursor.acked(), &self.scratch),
            None => self.seal_scratch(),
        }
    }

    fn is_unchecked(&self) -> bool {
        self.settings.checksum_interval != 0 && self.referee.last_tick != Some(self.tick)
    }

    /// A finished match checks its very last state, whatever the interval.
    pub(super) fn needs_last_check(&self) -> bool {
        let finishes = matches!(
            (self.phase, &self.end),
            (Phase::Ending(_), Some((_, Reason::Finished)))
        );
        finishes && self.is_unchecked()
    }

    /// Tells the frames at most one change of the seat.
    fn seal_roster(&mut self, index: SeatIndex, frame: u64) {
        let Some(seat) = &mut self.seats[index] else {
            return;
        };
        let player = PlayerId(index as u16);
        let change =
            if let Some(reason) = seat.leaving.as_ref().filter(|_| seat.commands.is_empty()) {
                let reason = reason.clone();
                self.seats[index] = None;
                return self
                    .writer
                    .control(&Control::Roster(RosterChange::Left { player, reason }));
            } else if let Some(reason) = seat.dropping.take() {
                seat.presence = Presence::Dropped;
                seat.sealed_input.set(None);
                Control::Roster(RosterChange::Dropped { player, reason })
            } else if std::mem::take(&mut seat.reloading) {
                seat.seated = None;
                let deadline = self.loading_deadline(false);
                self.link_mut(index)
                    .into_iter()
                    .for_each(|link| link.deadline = deadline);
                self.set_stage(index, Stage::Syncing(frame + 1));
                Control::Reload(player)
            } else if seat.seated.is_none() && seat.stage() == Some(Stage::Live) {
                seat.seated = Some(Tick(self.tick.0 + u64::from(self.settings.delay.max(1))));
                if !seat.diverged {
                    self.referee.enrol(index);
                }
                match std::mem::replace(&mut seat.presence, Presence::Present) {
                    Presence::Absent => {
                        let name = seat.name.clone();
                        Control::Roster(RosterChange::Joined { player, name })
                    }
                    Presence::Dropped => Control::Roster(RosterChange::Returned { player }),
                    Presence::Present => Control::Reloaded(player),
                }
            } else {
                return;
            };
        self.writer.control(&change);
    }

    fn seal_input(&mut self, index: SeatIndex) {
        let Some(seat) = self.seats[index].as_mut().filter(|seat| seat.plays()) else {
            return;
        };
        seat.take_inputs(self.tick);
        // A silent player's keys are let go, so that nobody runs off a cliff.
        let is_heard = seat.link.as_ref().is_some_and(|link| {
            self.settings.is_strict() || link.is_local() || self.now - link.last_heard <= HITCH
        });
        let input = seat.input.get().filter(|_| is_heard);
        if seat.sealed_input.set(input) {
            self.writer.input(PlayerId(index as u16), input);
        }
    }

    /// Shares the budget evenly, so that one player's flood or huge command delays only their own.
    fn seal_commands(&mut self, commanders: usize) {
        let Some(share) = self.config.command_budget.checked_div(commanders) else {
            return;
        };
        for (index, seat) in self.seats[..self.settings.max_players]
            .iter_mut()
            .enumerate()
        {
            let Some(seat) = seat else { continue };
            let mut room = share.max(MIN_COMMAND_SHARE);
            while let Some(rest) = seat.next_command(self.tick).filter(|_| room > 0) {
                let (len, last) = (rest.len().min(room), rest.len() <= room);
                self.writer
                    .command(PlayerId(index as u16), &rest[..len], last);
                room = room.saturating_sub(len + PIECE_OVERHEAD);
                seat.command_offset = if last { 0 } else { seat.command_offset + len };
                if last {
                    seat.commands.pop();
                }
            }
        }
    }

    /// Adds the requests for dumps and for a snapshot, and returns whether there was the latter.
    fn seal_requests(&mut self, frame: u64) -> bool {
        if let Some(inquiry) = &mut self.inquiry
            && let Question::Dumps {
                asked,
                frame: at @ None,
            } = &mut inquiry.question
        {
            (*at, inquiry.evidence.dump_tick) = (Some(frame + 1), self.tick);
            for source in asked.iter().flatten() {
                self.writer.control(&Control::Dump(source.player));
                self.outbox.push(source.peer, Output::Expect(DUMP_BYTES));
            }
        }
        let Some(fetch) = self
            .snapshots
            .fetch
            .as_mut()
            .filter(|fetch| fetch.at.is_none())
        else {
            return false;
        };
        fetch.at = Some((frame + 1, self.tick));
        self.writer.control(&Control::Save(fetch.donor.player));
        let limit = snapshot::size_limit(&self.settings);
        self.outbox.push(fetch.donor.peer, Output::Expect(limit));
        true
    }
}
