//! When a frame is sealed, and the play that goes into it.

use super::budget::{CommandBudget, Headroom};
use super::chair::Chair;
use super::history::History;
use super::members::Members;
use crate::ids::{PlayerId, Tick};
use crate::lockstep::clock::{Cadence, Metronome, Nanos};
use crate::lockstep::config::MatchConfig;
use crate::lockstep::control::Control;
use crate::lockstep::frame::{Frame, FrameWriter};
use crate::lockstep::log::Log;
use crate::lockstep::member::SeatIndex;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::state::MatchState;
use crate::lockstep::upstream::Play;
use crate::reason::Reason;
use crate::wire::Malformed;

/// What kind of frame is due.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameKind {
    Tick,
    /// A tick that lacks this player's input, and goes to that player alone.
    Draft(SeatIndex),
    /// No tick runs.
    Idle,
}

#[derive(Debug)]
pub(super) struct Sealer {
    is_strict: bool,
    delay: u64,
    is_offline: bool,
    budget: CommandBudget,
    chairs: Vec<Option<Box<Chair>>>,
    history: History,
    first_frame: u64,
    /// The next tick to compose.
    tick: Tick,
    cadence: Cadence,
    /// The usual time between polls, if that has lately been long.
    lump: Nanos,
    metronome: Metronome,
    is_paused: bool,
    /// A pause or a resume that the frames have yet to tell, and who asked.
    toggle_pause: Option<PlayerId>,
    /// A player who was cut off with drafts open and whom nobody waits for, and why. The drafts stay
    /// open, since to seal them would spoil what may be the only world.
    stranded: Option<(SeatIndex, Reason)>,
    has_sealed: bool,
    writer: FrameWriter,
    scratch: Vec<u8>,
}

impl Sealer {
    /// For a match that begins on `state`.
    pub(super) fn new(settings: &MatchSettings, state: &MatchState, config: &MatchConfig) -> Self {
        let mut chairs: Vec<_> = (0..settings.max_players).map(|_| None).collect();
        for (seat, player) in state.seated() {
            chairs[seat] = Some(Box::new(Chair::saved(PlayerId(seat as u16), player)));
        }
        Self {
            is_strict: settings.is_strict(),
            delay: settings.delay.into(),
            is_offline: config.is_offline(),
            budget: CommandBudget::new(config.command_budget),
            chairs,
            history: History::new(Log::new(state.frame, 1024)),
            first_frame: state.frame,
            tick: state.tick,
            cadence: Cadence::new(settings.period()),
            lump: 0,
            metronome: Metronome::default(),
            is_paused: false,
            toggle_pause: None,
            stranded: None,
            has_sealed: false,
            writer: FrameWriter::default(),
            scratch: Vec::with_capacity(4096),
        }
    }

    /// Goes on from another host's frames, which have led to `state`.
    pub(super) fn inherit(&mut self, frames: Log, state: &MatchState) {
        for (seat, player) in state.seated() {
            self.chairs[seat] = Some(Box::new(Chair::inherited(PlayerId(seat as u16), player)));
        }
        self.history = History::new(frames);
        self.tick = state.tick;
        self.is_paused = state.paused;
    }

    /// No frame is sealed in this poll, and none is owed for it.
    pub(super) fn stand_still(&mut self) {
        self.metronome.stall(&self.cadence);
    }

    pub(super) fn begin_poll(&mut self, now: Nanos) {
        self.cadence.begin_poll(now);
        self.lump = (self.lump - self.cadence.gap() / 2).max(self.cadence.habitual_gap());
    }

    /// The time between frames.
    pub(super) fn period(&self) -> Nanos {
        self.cadence.period()
    }

    /// A host that polls seldom seals many frames at once, and hears a poll or two later that they have
    /// run. So many frames are no player's fault.
    pub(super) fn unanswerable_frames(&self) -> u64 {
        (2 * self.lump / self.period()) as u64
    }

    pub(super) fn set_period(&mut self, period: Nanos) {
        self.cadence.set_period(period);
    }

    pub(super) fn budget(&self) -> &CommandBudget {
        &self.budget
    }

    pub(super) fn tick(&self) -> Tick {
        self.tick
    }

    pub(super) fn first_frame(&self) -> u64 {
        self.first_frame
    }

    /// The number of the next frame to compose.
    pub(super) fn next_frame(&self) -> u64 {
        self.history.end()
    }

    pub(super) fn sealed(&self) -> &Log {
        self.history.sealed()
    }

    /// The frames as `seat` is sent them.
    pub(super) fn stream(&self, seat: SeatIndex) -> &Log {
        self.history.stream(seat)
    }

    /// Forgets the frames before `frame`.
    pub(super) fn trim(&mut self, frame: u64) {
        self.history.trim(frame);
        debug_assert!(self.history.end() - self.sealed().end() <= self.delay + 1);
    }

    pub(super) fn fraction(&self) -> f32 {
        self.metronome.fraction(&self.cadence)
    }

    /// When the clock calls for the next frame.
    pub(super) fn due(&self) -> Option<Nanos> {
        self.metronome.due()
    }

    pub(super) fn is_paused(&self) -> bool {
        self.is_paused
    }

    pub(super) fn set_paused(&mut self, paused: bool, by: PlayerId) {
        self.toggle_pause = (paused != self.is_paused).then_some(by);
    }

    /// Whether a frame has been sealed since the last call.
    pub(super) fn take_progress(&mut self) -> bool {
        std::mem::take(&mut self.has_sealed)
    }

    pub(super) fn chair(&self, seat: SeatIndex) -> Option<&Chair> {
        self.chairs.get(seat)?.as_deref()
    }

    /// `None` for a spectator.
    pub(super) fn chair_mut(&mut self, seat: SeatIndex) -> Option<&mut Chair> {
        let new = || Box::new(Chair::new(PlayerId(seat as u16)));
        Some(self.chairs.get_mut(seat)?.get_or_insert_with(new))
    }

    pub(super) fn chairs(&self) -> impl Iterator<Item = (SeatIndex, &Chair)> {
        let chairs = self.chairs.iter().enumerate();
        chairs.filter_map(|(seat, chair)| Some((seat, chair.as_deref()?)))
    }

    pub(super) fn has_leaves_to_tell(&self) -> bool {
        self.chairs().any(|(_, chair)| chair.is_leaving())
    }

    /// The loading is over, and the first frame comes next.
    pub(super) fn begin(&mut self, members: &Members) {
        for (seat, chair) in self.chairs.iter_mut().enumerate() {
            if let Some(chair) = chair {
                chair.settle(members.standing(seat).is_some_and(|it| it.is_live()));
            }
        }
    }

    /// Takes a player's inputs and commands. It has the frames before `acked`.
    pub(super) fn receive(
        &mut self,
        seat: SeatIndex,
        acked: u64,
        play: &Play<'_>,
    ) -> Result<(), Malformed> {
        self.history.acked(seat, acked);
        if play.through > self.tick.0 + self.delay + 1 {
            return Err(Malformed::Invalid("input tick"));
        }
        let is_strict = self.is_strict;
        (self.chair_mut(seat)).map_or(Ok(()), |chair| chair.receive(play, is_strict))
    }

    /// Whose input the open drafts lack.
    pub(super) fn drafter(&self) -> Option<SeatIndex> {
        self.history.open_drafts().map(|(seat, _)| seat)
    }

    /// Leaves a player's drafts open although it is cut off. Returns whether it has any.
    pub(super) fn strand(&mut self, seat: SeatIndex, reason: &Reason) -> bool {
        self.seal_drafts(false);
        let has_drafts = self.drafter() == Some(seat);
        if has_drafts {
            self.stranded = Some((seat, reason.clone()));
        }
        has_drafts
    }

    pub(super) fn stranded(&self) -> Option<SeatIndex> {
        self.stranded.as_ref().map(|(seat, _)| *seat)
    }

    /// Returns why the seat was stranded, if it was.
    pub(super) fn unstrand(&mut self, seat: SeatIndex) -> Option<Reason> {
        let stranded = self.stranded.take_if(|(stranded, _)| *stranded == seat);
        stranded.map(|(_, reason)| reason)
    }

    /// Seals the drafts of a session that gives no more input. Returns whether any lacked its input.
    pub(super) fn seal_drafts_without(&mut self, seat: SeatIndex) -> bool {
        self.seal_drafts(false);
        let (is_lacking, first) = (self.drafter() == Some(seat), self.sealed().end());
        self.seal_drafts(is_lacking);
        self.history.forget(seat);
        if let Some(chair) = self.chair_mut(seat).filter(|_| is_lacking) {
            chair.spoil_drafts(first);
        }
        is_lacking
    }

    /// Seals the drafts whose missing input has come, or with `force` all of them.
    pub(super) fn seal_drafts(&mut self, force: bool) {
        while let Some((seat, count)) = self.history.open_drafts() {
            let tick = Tick(self.tick.0 - count);
            let draft = self.history.oldest_draft().map(Frame::open);
            let (Some(chair), Some(Ok(draft))) = (&mut self.chairs[seat], draft) else {
                return;
            };
            if !chair.has_input(tick) && !force {
                return;
            }
            chair.write_draft_input(tick, &mut self.writer);
            self.writer.complete(&draft, &mut self.scratch);
            self.seal_scratch();
        }
    }

    fn seal_scratch(&mut self) {
        self.history.seal(&self.scratch);
        self.has_sealed = true;
    }

    /// Seals the frame that ends the match.
    pub(super) fn seal_end(&mut self, reason: &Reason) {
        self.seal_drafts(true);
        self.stranded = None;
        self.writer.control(&Control::End(reason.clone()));
        self.writer.finish(false, false, &mut self.scratch);
        self.seal_scratch();
    }

    fn next_advances(&self, has_ticks_left: bool) -> bool {
        has_ticks_left && self.is_paused == self.toggle_pause.is_some()
    }

    fn lacking_input(&self) -> impl Iterator<Item = SeatIndex> {
        let lacking = self.chairs().filter(|(_, it)| it.holds_up(self.tick));
        lacking.map(|(seat, _)| seat)
    }

    /// Under Strict: the players whose input holds up the oldest tick that is not sealed.
    pub(super) fn awaited(&self, has_ticks_left: bool) -> impl Iterator<Item = SeatIndex> {
        let drafter = self.drafter();
        let waits = self.is_strict && drafter.is_none() && self.next_advances(has_ticks_left);
        let lacking = waits.then(|| self.lacking_input());
        drafter.into_iter().chain(lacking.into_iter().flatten())
    }

    /// The frame that is due now, if any. Compose it next, ending with [`finish`](Self::finish).
    pub(super) fn due_frame(
        &mut self,
        has_ticks_left: bool,
        is_held_back: bool,
        takes_drafts: impl Fn(SeatIndex) -> bool,
    ) -> Option<FrameKind> {
        let drafts = self.history.open_drafts();
        let advances = self.next_advances(has_ticks_left);
        if advances && self.is_strict && self.chairs().any(|(_, chair)| chair.is_seated()) {
            self.metronome.stall(&self.cadence);
            let mut lacking = self.lacking_input();
            let has_room =
                |seat| drafts.is_none_or(|(it, count)| it == seat && count <= self.delay);
            return match (lacking.next(), lacking.next()) {
                (None, _) if drafts.is_none() => Some(FrameKind::Tick),
                (Some(seat), None) if takes_drafts(seat) && has_room(seat) => {
                    Some(FrameKind::Draft(seat))
                }
                _ => None,
            };
        }
        if drafts.is_some() || !self.metronome.is_due(&self.cadence) {
            return None;
        }
        if is_held_back {
            self.metronome.stall(&self.cadence);
            return None;
        }
        // Others must not crawl because the host's window is in the background.
        let leeway = if self.is_offline {
            0
        } else {
            self.cadence.habitual_gap()
        };
        self.metronome.tick(&self.cadence, leeway);
        self.cadence.take();
        Some(if advances {
            FrameKind::Tick
        } else {
            FrameKind::Idle
        })
    }

    /// Adds a request to the frame that is being composed.
    pub(super) fn write(&mut self, control: &Control) {
        self.writer.control(control);
    }

    /// Adds the pause, the roster's changes, the inputs and the commands.
    pub(super) fn write_play(
        &mut self,
        kind: FrameKind,
        members: &Members,
        is_heard: impl Fn(SeatIndex) -> bool,
        (now, line): (Nanos, &impl Headroom),
    ) {
        if let Some(by) = self.toggle_pause.take() {
            self.is_paused = !self.is_paused;
            self.writer.control(&match self.is_paused {
                true => Control::Paused(by),
                false => Control::Resumed(by),
            });
        }
        if kind == FrameKind::Idle {
            let chairs = self.chairs.iter_mut().flatten();
            (chairs.filter(|_| !self.is_strict)).for_each(|chair| chair.collapse_inputs());
            return;
        }
        let (tick, mut commanders) = (self.tick, 0);
        let first_needed = Tick(tick.0 + self.delay.max(1));
        let since = if self.is_strict { tick } else { Tick(0) };
        for (seat, slot) in self.chairs.iter_mut().enumerate() {
            let record = members.get(seat);
            slot.take_if(|chair| record.is_none() && chair.is_unused());
            let Some(chair) = slot else { continue };
            if !self.is_strict && !chair.is_seated() {
                chair.collapse_inputs();
            }
            chair.write_roster(record, first_needed, &mut self.writer);
            if kind != FrameKind::Draft(seat) {
                let is_heard = self.is_strict || is_heard(seat);
                chair.write_input((since, tick), is_heard, &mut self.writer);
            }
            commanders += usize::from(chair.due_command(tick).is_some());
        }
        let share = self
            .budget
            .share(commanders, (now, self.cadence.period()), line);
        let (mut bytes, mut longest) = (0, None);
        if commanders > 0 {
            let mut turn = tick.0;
            for chair in self.chairs.iter_mut().flatten() {
                turn += u64::from(chair.due_command(tick).is_some());
                if turn.is_multiple_of(share.turns) {
                    bytes += chair.write_commands(tick, share.bytes, &mut self.writer);
                }
                longest = longest.max(chair.due_command(tick));
            }
        }
        self.budget.spend(bytes, longest);
        self.tick.0 += 1;
    }

    /// Seals the frame. The receiver of a draft has the frames before `acked`.
    pub(super) fn finish(&mut self, kind: FrameKind, acked: impl FnOnce(SeatIndex) -> u64) {
        let is_draft = matches!(kind, FrameKind::Draft(_));
        (self.writer).finish(kind != FrameKind::Idle, is_draft, &mut self.scratch);
        match kind {
            FrameKind::Draft(seat) => self.history.draft(seat, acked(seat), &self.scratch),
            FrameKind::Tick | FrameKind::Idle => self.seal_scratch(),
        }
    }
}
