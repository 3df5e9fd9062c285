//! One match as this peer has it: the frames in hand, the world that they run on, and when they run.

use bytes::Bytes;

use super::contact::Contact;
use super::early::EarlyFrames;
use super::kept::{KeptFrames, runnable_end};
use super::pacer::{Pace, Pacer};
use super::uplink::Uplink;
use crate::ids::{PlayerId, Tick};
use crate::lockstep::clock::{HITCH, MILLISECOND, Nanos};
use crate::lockstep::control::Control;
use crate::lockstep::cursor::Gap;
use crate::lockstep::downstream::{Frames, MAX_WAITING, Origin, StreamStart, Welcome};
use crate::lockstep::frame::{Frame, FrameWriter};
use crate::lockstep::hello::{Bookmark, Holding};
use crate::lockstep::journal::{Journal, JournalEntry};
use crate::lockstep::limits::{MAX_BACKLOG_BYTES, MAX_BACKLOG_FRAMES};
use crate::lockstep::log::Log;
use crate::lockstep::notice::{Notice, Notices};
use crate::lockstep::occupant::read_player;
use crate::lockstep::offer::Offer;
use crate::lockstep::runner::{Duty, Runner};
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot::Unpacker;
use crate::lockstep::state::check_players;
use crate::lockstep::succession::Tail;
use crate::lockstep::upstream::Play;
use crate::reason::Reason;
use crate::wire::{Malformed, Reader};

pub(super) const OUT_OF_TURN: Malformed = Malformed::Invalid("order of lockstep messages");

/// Whether the game has a world on which the frames in hand can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Footing {
    /// It has had no frames of this match.
    Lobby,
    /// It has no world, and waits for a snapshot.
    Bare,
    /// It has stopped its world, and waits for a snapshot or for word to go on.
    Stopped {
        is_repair: bool,
    },
    CatchingUp,
    /// It has told the host that it has caught up.
    Live,
}

/// Whether the frames count on this session's input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Seating {
    /// Not yet. A frame before this one seats an earlier session, or an earlier connection.
    From(u64),
    Seated,
}

pub(super) struct Replica {
    first_frame: u64,
    /// A spectator's is past the players'.
    seat: PlayerId,
    runner: Runner,
    pacer: Pacer,
    /// Frames received and not yet run.
    inbox: Log,
    early: EarlyFrames,
    /// With host migration.
    kept: Option<KeptFrames>,
    /// A successor has been told how far this peer can run, and no draft was in that.
    is_bound: bool,
    footing: Footing,
    seating: Seating,
    unpacker: Option<Unpacker>,
    /// Word that no snapshot is coming. It can overtake the frame that calls for one.
    keeps_world: bool,
    /// The first frame that the host has not sealed, as far as this connection has heard.
    host_end: Option<u64>,
    waiting_for: Vec<PlayerId>,
    has_started: bool,
    /// The reason in the match's last frame, once that has run.
    end: Option<Reason>,
    writer: FrameWriter,
    scratch: Vec<u8>,
}

impl Replica {
    pub(super) fn new(welcome: Welcome, now: Nanos) -> Self {
        Self {
            first_frame: welcome.first_frame,
            seat: PlayerId(welcome.seat as u16),
            kept: (welcome.epoch).map(|_| KeptFrames::new(welcome.settings.delay)),
            is_bound: false,
            pacer: Pacer::new(welcome.settings.period(), welcome.first_frame, now),
            runner: Runner::new(welcome.settings),
            inbox: Log::new(welcome.first_frame, 256),
            early: EarlyFrames::new(),
            footing: Footing::Lobby,
            seating: Seating::From(0),
            unpacker: None,
            keeps_world: false,
            host_end: None,
            waiting_for: Vec::with_capacity(2 * MAX_WAITING),
            has_started: false,
            end: None,
            writer: FrameWriter::default(),
            scratch: Vec::with_capacity(256),
        }
    }

    pub(super) fn first_frame(&self) -> u64 {
        self.first_frame
    }

    pub(super) fn runner(&self) -> &Runner {
        &self.runner
    }

    pub(super) fn runner_mut(&mut self) -> &mut Runner {
        &mut self.runner
    }

    pub(super) fn settings(&self) -> &MatchSettings {
        &self.runner.settings
    }

    pub(super) fn player(&self) -> Option<PlayerId> {
        Some(self.seat).filter(|seat| seat.index() < self.settings().max_players)
    }

    pub(super) fn footing(&self) -> Footing {
        self.footing
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.footing, Footing::CatchingUp | Footing::Live)
    }

    pub(super) fn has_world(&self) -> bool {
        !matches!(self.footing, Footing::Lobby | Footing::Bare)
    }

    pub(super) fn has_started(&self) -> bool {
        self.has_started
    }

    pub(super) fn is_playing(&self) -> bool {
        self.seating == Seating::Seated && !self.runner.state.paused
    }

    pub(super) fn has_heard_frames(&self) -> bool {
        self.host_end > Some(self.first_frame)
    }

    pub(super) fn end(&self) -> Option<&Reason> {
        self.end.as_ref()
    }

    pub(super) fn waiting_for(&self) -> &[PlayerId] {
        &self.waiting_for
    }

    pub(super) fn backlog(&self) -> usize {
        self.inbox.len()
    }

    /// The first tick on which something given now may run, or 0 for any.
    fn earliest_tick(&self) -> u64 {
        match self.settings().delay {
            0 => 0,
            delay => self.runner.state.tick.0 + u64::from(delay),
        }
    }

    /// The tick before which a command that is given now must not run, or 0.
    pub(super) fn command_tick(&self) -> u64 {
        let (settings, tick) = (self.settings(), self.runner.state.tick.0);
        // Under Strict the others can't run past our input, nor the host draft past theirs.
        let furthest = (settings.is_strict()).then(|| tick + 2 * u64::from(settings.delay) + 1);
        self.earliest_tick().max(self.pacer.command_aim(furthest))
    }

    /// The same for an input that is sent now. Any later one aims past the ticks that this poll predicts.
    pub(super) fn take_input_tick(&mut self) -> u64 {
        let tick = self.earliest_tick().max(self.pacer.horizon().aim());
        self.pacer.close_aim();
        tick
    }

    pub(super) fn forget_aim(&mut self) {
        self.pacer.forget_aim();
    }

    /// While this player's input counts: the first tick on which nothing given so far is meant to run, and how
    /// near that is to moving on if it goes by a clock of its own.
    pub(super) fn horizon(&self) -> Option<(Tick, Option<f32>)> {
        let plays = self.seating == Seating::Seated && self.is_running() && self.end.is_none();
        let (horizon, earliest) = (self.pacer.horizon(), self.earliest_tick());
        // Under Strict an input's tick is fixed, and only commands are aimed.
        plays.then(
            || match horizon.tick() > earliest && !self.settings().is_strict() {
                true => (Tick(horizon.tick()), Some(horizon.fraction())),
                false => (Tick(earliest), None),
            },
        )
    }

    /// How many frames the host has sent from the first that has not come.
    fn missing(&self) -> u64 {
        self.host_end.unwrap_or(0).saturating_sub(self.inbox.end())
    }

    pub(super) fn progress(&self) -> Play<'static> {
        let mut load = self.pacer.load();
        let answer_period = self.runner.answer_period();
        if answer_period > self.runner.period() / 2 {
            load.need = load.need.max(answer_period);
        }
        Play {
            received: self.inbox.end(),
            gap: Gap {
                len: self.missing(),
                held: self.early.held(),
            },
            unrun: self.inbox.len() as u64,
            load,
            strain_ms: (self.pacer.strain() / MILLISECOND) as u64,
            ..Play::default()
        }
    }

    pub(super) fn bookmark(&self, download: Option<(u64, u64)>) -> Option<Bookmark> {
        // Sealed frames go on running while the hello is on its way. A draft waits for the host.
        Some(Bookmark {
            ran: runnable_end(&self.inbox),
            next: self.inbox.end(),
            holding: match self.footing {
                Footing::Lobby => return None,
                Footing::Bare => Holding::Nothing,
                Footing::Stopped { .. } => Holding::StoppedWorld,
                Footing::CatchingUp | Footing::Live => Holding::RunningWorld,
            },
            download,
        })
    }

    /// The number after the last frame that has come.
    pub(super) fn frames_end(&self) -> u64 {
        self.inbox.end()
    }

    pub(super) fn tail(&self) -> Option<Tail> {
        Some(self.kept.as_ref()?.tail(&self.inbox))
    }

    /// The first frame that this peer would need from the others as their host.
    pub(super) fn firm_end(&self) -> Option<u64> {
        Some(self.kept.as_ref()?.firm_end(&self.inbox))
    }

    pub(super) fn offer(&self, from: Option<u64>) -> Offer {
        let offer = self.kept.as_ref().map(|kept| kept.offer(&self.inbox, from));
        offer.unwrap_or_default()
    }

    pub(super) fn set_bound(&mut self, is_bound: bool) {
        self.is_bound = is_bound;
    }

    /// The frames in hand are another host's, and say nothing about this session's place with the new one.
    pub(super) fn change_host(&mut self) {
        self.seating = Seating::From(u64::MAX);
        self.inbox.truncate(runnable_end(&self.inbox));
    }

    pub(super) fn begin_poll(&mut self, now: Nanos, uplink: &Uplink) -> Result<(), Malformed> {
        self.pacer.begin_poll(now, self.inbox.len());
        self.runner.set_time(now);
        let is_playing = self.is_playing() && self.footing == Footing::Live;
        let repeat_time = |gap, period| uplink.repeat_time(gap, period).filter(|_| is_playing);
        self.pacer
            .aim(&self.runner.state, self.inbox.end(), repeat_time);
        let worked = self.unpacker.as_mut().map_or(Ok(()), Unpacker::work);
        worked.inspect_err(|_| self.unpacker = None)
    }

    /// Forgets what held only for the connection that has ended.
    pub(super) fn disconnected(&mut self) {
        self.unpacker = None;
        self.keeps_world = false;
        self.host_end = None;
        self.early.clear();
        self.waiting_for.clear();
    }

    pub(super) fn keep_world(&mut self) {
        self.keeps_world = true;
    }

    pub(super) fn sync(&mut self, start: StreamStart, now: Nanos) -> Result<(), Malformed> {
        // The host sends again the drafts that it sealed without our input.
        self.inbox.truncate(start.from);
        if start.origin == Origin::Start && start.from == self.first_frame {
            self.inbox.restart(start.from);
        }
        let goes_on = start.from == self.inbox.end();
        if !matches!(start.origin, Origin::Resume | Origin::Continue) {
            self.kept.iter_mut().for_each(KeptFrames::clear);
        }
        self.footing = match (start.origin, self.footing) {
            (Origin::Snapshot, _) => {
                self.inbox.restart(start.from);
                Footing::Bare
            }
            // A new host may have none of the frames that the old one began the match with.
            (Origin::Start, footing)
                if goes_on && (footing == Footing::Lobby || self.kept.is_some()) =>
            {
                self.runner.start();
                self.runner.state.frame = start.from;
                Footing::CatchingUp
            }
            (Origin::Resume | Origin::Continue, _) if goes_on && self.has_world() => {
                Footing::CatchingUp
            }
            (Origin::Reload, kept @ (Footing::Bare | Footing::Stopped { .. })) if goes_on => kept,
            (Origin::Reload, _) if goes_on && self.has_world() => {
                Footing::Stopped { is_repair: false }
            }
            _ => return Err(OUT_OF_TURN),
        };
        if start.origin != Origin::Continue {
            self.seating = Seating::From(start.fresh);
        }
        let period = start.speed.stretch(self.settings().period());
        self.pacer.restart(period, start.from, now);
        Ok(())
    }

    /// Takes the frames that it lacks. An error is a reason to disconnect.
    pub(super) fn receive(
        &mut self,
        frames: &Frames<'_>,
        (at, reliable): (Nanos, bool),
        uplink: &mut Uplink,
    ) -> Result<(), Reason> {
        if frames.frames.first < self.first_frame {
            return Ok(());
        }
        uplink.ack(frames.inputs_received, frames.commands_received);
        let period = self.settings().period();
        let end = frames.frames.for_each(|number, frame| {
            let (inbox, pacer) = (&mut self.inbox, &mut self.pacer);
            if number > inbox.end() {
                self.early.hold(inbox.end(), number, frame, at);
            } else if number == inbox.end() {
                let is_resent = reliable && self.early.held() != 0;
                let mut next = Some((frame, at, is_resent));
                while let Some(frame) = next {
                    Self::take_in((inbox, pacer, period), frame, uplink)?;
                    next = (self.early.advance(inbox.end())).map(|(frame, at)| (frame, at, false));
                }
            }
            Ok(())
        })?;
        uplink.landings().acknowledged(frames.inputs_received, end);
        if let Some(echo) = frames.echo {
            self.pacer.echoed(echo, end);
        }
        if self.host_end <= Some(end) {
            self.host_end = Some(end);
            self.waiting_for.clear();
            let mut waiting = Reader::new(frames.waiting);
            while !waiting.is_empty() {
                let player = read_player(&mut waiting)?;
                check_players([player], self.settings().max_players)?;
                self.waiting_for.push(player);
            }
        }
        if self.inbox.len() as u64 > MAX_BACKLOG_FRAMES
            || self.inbox.bytes_from(0) > MAX_BACKLOG_BYTES
        {
            self.inbox.restart(0);
            self.footing = Footing::Bare;
            return Err(Reason::TooFarBehind);
        }
        Ok(())
    }

    /// Takes the frame after those in the inbox, when it came, and whether it had to be sent again.
    fn take_in(
        (inbox, pacer, period): (&mut Log, &mut Pacer, Nanos),
        (frame, at, is_resent): (&[u8], Nanos, bool),
        uplink: &mut Uplink,
    ) -> Result<(), Malformed> {
        let (number, opened) = (inbox.end(), Frame::open(frame)?);
        inbox.push(frame);
        pacer.arrived(number, at, is_resent);
        if let Some(speed) = opened.speed()? {
            pacer.retime(number + 1, speed.stretch(period), inbox.first());
        }
        if opened.ends_match()? {
            uplink.make_final();
        }
        Ok(())
    }

    /// Goes on with a stopped world if no snapshot is coming. Returns whether it did.
    pub(super) fn restart_world(&mut self, is_match_over: bool) -> bool {
        // With the match over, its last ticks on a world that awaits repair are better than none.
        let restarts = matches!(self.footing, Footing::Stopped { is_repair }
            if self.keeps_world || (is_repair && is_match_over));
        if restarts {
            self.keeps_world = false;
            self.footing = Footing::CatchingUp;
        }
        restarts
    }

    pub(super) fn unpack(&mut self, packed: Bytes) -> Result<(), Malformed> {
        let unpacker = Unpacker::new(packed, self.settings())?;
        self.unpacker.insert(unpacker).work()
    }

    /// Has the game load the snapshot once that is expanded. Returns whether it was.
    pub(super) fn load(
        &mut self,
        journal: &mut Journal,
        notices: &mut Notices,
    ) -> Result<bool, Malformed> {
        let end = self.inbox.end();
        let Some(done) = self
            .unpacker
            .take_if(|it| it.is_done() && it.state.frame <= end)
        else {
            return Ok(false);
        };
        if done.state.frame < self.inbox.first() {
            return Err(Malformed::Invalid("snapshot frame"));
        }
        journal.push(JournalEntry::Snapshot {
            tick: done.state.tick,
            bytes: done.packed,
            loaded: true,
        });
        if self.footing == (Footing::Stopped { is_repair: true }) {
            notices.push(Notice::Repaired(done.state.tick));
        }
        self.inbox.trim(done.state.frame);
        self.kept.iter_mut().for_each(KeptFrames::clear);
        self.runner.load(done.state, done.game);
        self.pacer.set_period(self.runner.period());
        self.footing = Footing::CatchingUp;
        Ok(true)
    }

    pub(super) fn pace(&self, contact: &Contact, is_local: bool) -> Pace {
        let is_strict = self.settings().is_strict();
        match self.seating {
            _ if contact.has_last_frames() => Pace::Eager,
            Seating::Seated if is_strict => Pace::Metronome,
            // Under Strict a joiner has to be at the very front, or its first input would be late.
            _ if is_local || (is_strict && self.player().is_some()) => Pace::Eager,
            _ => Pace::Playout,
        }
    }

    pub(super) fn fraction(&self, pace: Pace) -> f32 {
        self.pacer.fraction(pace, self.inbox.first())
    }

    pub(super) fn has_budget(&self) -> bool {
        self.pacer.has_budget() && !self.runner.is_owed_too_much()
    }

    /// Runs the next frame if it is here and due, and returns its number. The host hears the answers
    /// to the frames from `fresh` on.
    pub(super) fn run_frame(
        &mut self,
        (pace, fresh): (Pace, Option<u64>),
        uplink: &mut Uplink,
        journal: &mut Journal,
        notices: &mut Notices,
    ) -> Result<Option<u64>, Malformed> {
        let (number, tick) = (self.inbox.first(), self.runner.state.tick);
        let (is_strict, delay) = (self.settings().is_strict(), self.settings().delay);
        let was_seated = self.seating == Seating::Seated;
        let is_due = self.pacer.is_due(pace, number);
        if is_strict && was_seated && is_due && delay == 0 {
            uplink.commit(&self.runner, tick.0);
        }
        let bytes = self.inbox.front().filter(|_| self.end.is_none());
        let frame = bytes.map(Frame::open).transpose()?.filter(|frame| {
            // A host that cut us off may have sealed our drafts without our input.
            let is_settled = matches!(self.seating, Seating::From(from) if number < from);
            let is_playable = uplink.is_final()
                || (fresh.is_some() && (is_settled || uplink.has_committed(tick)));
            let is_timeless = pace == Pace::Metronome && !frame.advances();
            (is_due || is_timeless) && (!frame.is_draft() || (is_playable && !self.is_bound))
        });
        let (Some(mut bytes), Some(frame)) = (bytes, frame) else {
            self.pacer.rest(is_due);
            return Ok(None);
        };
        if frame.is_draft() {
            uplink.take_committed(tick, |input| self.writer.input(self.seat, Some(input)));
            self.writer.complete(&frame, &mut self.scratch);
            bytes = &self.scratch;
        } else if frame.advances() {
            uplink.take_committed(tick, |_| {});
        }
        if !std::mem::replace(&mut self.has_started, true) {
            notices.push(Notice::Started);
        }
        self.runner.run(bytes, notices)?;
        journal.frame(bytes);
        if let Some(kept) = &mut self.kept {
            kept.push(number, bytes, frame.is_draft());
        }
        self.inbox.pop();
        let advanced = self.runner.effects.advanced;
        self.pacer.ran(pace, advanced);
        self.pacer.set_period(self.runner.period());

        self.obey(number, fresh, uplink);
        uplink.landings().ran(&self.runner, self.seat);
        let gives_input = was_seated || self.seating == Seating::Seated;
        let next = Tick(tick.0 + u64::from(delay));
        if is_strict && advanced && delay > 0 && gives_input && !uplink.commit(&self.runner, next.0)
        {
            return Err(Malformed::Invalid("lack of acknowledgements"));
        }
        Ok(Some(number))
    }

    /// Whether the frame that just ran asks this peer for a snapshot.
    pub(super) fn is_asked_to_save(&self) -> bool {
        (self.runner.effects.controls).contains(&Control::Save(self.seat))
    }

    /// Acts on what the frame that just ran says to this peer.
    fn obey(&mut self, number: u64, fresh: Option<u64>, uplink: &mut Uplink) {
        let effects = &self.runner.effects;
        let me = self.seat;
        let is_asked =
            |control| fresh.is_some_and(|it| number >= it) && effects.controls.contains(&control);
        let is_seating = effects.controls.contains(&Control::Seated(me));
        let (dumps, reloads) = (is_asked(Control::Dump(me)), is_asked(Control::Reload(me)));
        for control in &effects.controls {
            if let Control::End(reason) = control {
                self.end = Some(reason.clone());
            }
        }
        if is_seating && matches!(self.seating, Seating::From(from) if number >= from) {
            self.seating = Seating::Seated;
            if self.settings().is_strict() {
                uplink.seat();
            }
        }
        if reloads {
            self.footing = Footing::Stopped { is_repair: true };
            self.seating = Seating::From(number + 1);
        }
        if dumps {
            self.runner.ask(Duty::Dump);
        }
        if self.seating == Seating::Seated
            && let Some(state) = self.runner.state.players.get(me.index())
        {
            uplink.commands_ran(state.commands);
        }
    }

    /// Goes live once it `has_run_out` of due frames and no more are on their way, or if this computer
    /// would never get that far. Returns whether it did.
    pub(super) fn arrive(&mut self, fresh: u64, has_run_out: bool) -> bool {
        if self.footing != Footing::CatchingUp {
            return false;
        }
        let (period, backlog) = (self.runner.period(), self.inbox.len() as u64);
        let missing = self.missing().max(fresh.saturating_sub(self.inbox.end()));
        let near = (HITCH / period) as u64;
        let is_strict = self.settings().is_strict();
        // A backlog that came in one piece looks early until the playout has seen all of it.
        // Under Strict a seated player always has ticks in hand.
        let is_at_front = backlog <= 2 * near + 2 || (is_strict && self.seating == Seating::Seated);
        let is_outpaced = !is_strict
            && self.pacer.load().cost > period * 51 / 50
            && backlog <= self.settings().lag_limit_frames(period) / 2;
        let arrives = missing <= near && ((has_run_out && is_at_front) || is_outpaced);
        if arrives {
            self.footing = Footing::Live;
        }
        arrives
    }
}
