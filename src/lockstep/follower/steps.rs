//! A follower's poll: running the frames that are due, and sending what that produced.

use super::pacer::Pace;
use super::peer::{Contact, Follower, Footing};
use crate::ids::PeerId;
use crate::lockstep::clock::{HITCH, Nanos, nanos};
use crate::lockstep::frame::{Control, Frame, RosterChange};
use crate::lockstep::journal::Entry;
use crate::lockstep::notice::Notice;
use crate::lockstep::outbox::{Cargo, Output};
use crate::lockstep::runner::{Done, Duty};
use crate::lockstep::snapshot::Unpacker;
use crate::lockstep::upstream::Upstream;
use crate::reason::Reason;
use crate::wire::Malformed;

impl Follower {
    /// Starts a poll. Call it before handing over the poll's messages.
    pub(crate) fn begin_poll(&mut self, now: Nanos) {
        // Silence while we weren't listening says nothing about the host.
        if now - self.now > HITCH {
            self.last_heard = now;
        }
        self.now = now;
        self.collect();
        self.saver.work(&mut self.journal, &mut self.outbox);
        let Some(seating) = &mut self.seating else {
            return;
        };
        seating.pacer.begin_poll(now, seating.inbox.len());
        if let Footing::Awaiting(Some(unpacker)) = &mut seating.footing
            && let Err(error) = unpacker.work()
        {
            seating.footing = Footing::Awaiting(None);
            return self.fail(error);
        }
        if let Contact::Reconnecting(since, reason) = &self.contact
            && now - since > nanos(seating.runner.settings.grace)
        {
            self.contact = Contact::Closed(reason.clone());
        }
    }

    fn fail(&mut self, error: Malformed) {
        let reason = Reason::from(error);
        self.outbox
            .push(PeerId::HOST, Output::Disconnect(reason.clone()));
        self.finish(reason);
    }

    /// Queues a datagram for the host if one is due.
    pub(crate) fn send(&mut self) {
        let earliest = self.earliest_tick();
        let connected = self.is_connected();
        let Some(seating) = self
            .seating
            .as_ref()
            .filter(|s| connected && s.fresh.is_some())
        else {
            return;
        };
        let settings = &seating.runner.settings;
        if !settings.is_strict() {
            self.uplink.offer_input(earliest);
        }
        if self.uplink.is_due(self.now, settings) || (self.local && self.uplink.has_news()) {
            self.uplink
                .send(self.now, seating.progress(), &mut self.outbox);
        }
    }

    /// Takes the result of the step that the game was given last.
    pub(crate) fn collect(&mut self) {
        let Some(seating) = &mut self.seating else {
            return;
        };
        let Some(done) = seating.runner.collect(&mut self.notices) else {
            return;
        };
        let state = &seating.runner.state;
        match done {
            Done::Checked(sum) => {
                let tick = state.tick;
                self.journal.push(Entry::Checksum(tick, sum));
                if self.spectate {
                    self.compare_as_spectator();
                } else if seating.seated {
                    self.tell(&Upstream::Checksum(tick, sum));
                }
            }
            Done::Dumped(dump) if seating.fresh.is_some_and(|fresh| state.frame > fresh) => {
                let transfer = Output::Transfer(Cargo::Dump(state.frame), dump.into());
                self.outbox.push(PeerId::HOST, transfer);
            }
            Done::Dumped(_) => {}
            Done::Saved(game) => self
                .saver
                .saved(state, game, &mut self.journal, &mut self.outbox),
        }
    }

    /// The next thing that the game must do in this poll.
    pub(crate) fn next_duty(&mut self) -> Option<Duty> {
        self.collect();
        while !self.has_ended() {
            if let Some(duty) = self.seating.as_mut()?.runner.next_duty() {
                return Some(duty);
            }
            match self.make_progress() {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.fail(error),
            }
        }
        None
    }

    /// Loads, saves or runs one frame. Returns whether there was anything to do.
    fn make_progress(&mut self) -> Result<bool, Malformed> {
        let Some(seating) = &mut self.seating else {
            return Ok(false);
        };
        let is_stuck = match seating.footing {
            // Whoever has played in a match gets its last ticks, even if a reload is in the way.
            _ if self.deferred && self.started && self.uplink.is_final() => return Ok(false),
            _ if self.deferred => true,
            Footing::Ready if self.saver.is_wanted() => {
                seating.runner.ask(Duty::Save);
                return Ok(true);
            }
            Footing::Ready if !seating.pacer.has_budget() => return Ok(false),
            Footing::Ready => !self.run_frame()?,
            Footing::Awaiting(_) => !self.load()?,
            Footing::Lobby => true,
        };
        if is_stuck && let Contact::Closed(reason) = &self.contact {
            let end = self
                .seating
                .as_ref()
                .and_then(|seating| seating.end.clone());
            self.finish(end.unwrap_or_else(|| reason.clone()));
        }
        Ok(!is_stuck)
    }

    fn load(&mut self) -> Result<bool, Malformed> {
        let Some(seating) = &mut self.seating else {
            return Ok(false);
        };
        let Footing::Awaiting(unpacker) = &mut seating.footing else {
            return Ok(false);
        };
        // With the match over, its last ticks on the old state are better than none.
        let is_over = self.uplink.is_final();
        if seating.repairing && (std::mem::take(&mut self.keep_state) || is_over) {
            (seating.footing, seating.repairing) = (Footing::Ready, false);
            return Ok(true);
        }
        if seating.fresh.is_some()
            && let Some(packed) = self.snapshot.take()
        {
            unpacker
                .insert(Unpacker::new(packed, &seating.runner.settings)?)
                .work()?;
        }
        let end = seating.inbox.end();
        let Some(done) = unpacker.take_if(|it| it.is_done() && it.state.frame <= end) else {
            return Ok(false);
        };
        if done.state.frame < seating.inbox.first() {
            return Err(Malformed::Invalid("snapshot frame"));
        }
        let (tick, bytes, loaded) = (done.state.tick, done.packed, true);
        self.journal.push(Entry::Snapshot {
            tick,
            bytes,
            loaded,
        });
        if std::mem::take(&mut seating.repairing) {
            self.notices.push(Notice::Repaired(tick));
        }
        seating.inbox.trim(done.state.frame);
        seating.runner.load(done.state, done.game);
        (seating.footing, self.strayed) = (Footing::Ready, false);
        Ok(true)
    }

    fn run_frame(&mut self) -> Result<bool, Malformed> {
        let Some(pace) = self.seating.as_ref().map(|seating| self.pace(seating)) else {
            return Ok(false);
        };
        let is_connected = self.is_connected();
        let Some(seating) = &mut self.seating else {
            return Ok(false);
        };
        let (number, tick) = (seating.inbox.first(), seating.runner.state.tick);
        let (strict, delay) = (
            seating.runner.settings.is_strict(),
            seating.runner.settings.delay,
        );
        let is_due = seating.pacer.is_due(pace, number);
        if strict && seating.seated && is_due && delay == 0 {
            self.uplink.commit(tick.0);
        }
        let bytes = seating.inbox.front().filter(|_| seating.end.is_none());
        let frame = bytes.map(Frame::open).transpose()?.filter(|frame| {
            // A host that cut us off may have sealed our drafts without our input.
            let is_heard = is_connected && seating.fresh.is_some();
            let is_playable =
                self.uplink.is_final() || (is_heard && self.uplink.has_committed(tick));
            let is_timeless = pace == Pace::Metronome && !frame.advances();
            (is_due || is_timeless) && (!frame.is_draft() || is_playable)
        });
        let (Some(mut bytes), Some(frame)) = (bytes, frame) else {
            seating.pacer.rest(is_due);
            self.note_arrival();
            return Ok(false);
        };
        let own_change = self.uplink.change_at(tick);
        if let (true, Some(player)) = (frame.is_draft(), seating.player()) {
            frame.complete(player, own_change, &mut self.scratch);
            bytes = &self.scratch;
        }
        if !std::mem::replace(&mut self.started, true) {
            self.notices.push(Notice::Started);
        }
        seating.runner.run(bytes, &mut self.notices)?;
        self.journal.frame(bytes);
        seating.inbox.pop();
        let advanced = seating.runner.effects.advanced;
        seating.pacer.ran(if advanced { pace } else { Pace::Eager });

        let was_seated = seating.seated;
        self.obey(number);
        let is_seated = self.seating.as_ref().is_some_and(|seating| seating.seated);
        let gives_input = strict && advanced && delay > 0 && (was_seated || is_seated);
        if gives_input && !self.uplink.commit(tick.0 + u64::from(delay)) {
            return Err(Malformed::Invalid("lack of acknowledgements"));
        }
        Ok(true)
    }

    /// Acts on what the frame that just ran says to this peer.
    fn obey(&mut self, number: u64) {
        let Some(seating) = &mut self.seating else {
            return;
        };
        let is_fresh = seating.fresh.is_some_and(|fresh| number >= fresh);
        let me = seating.player().filter(|_| is_fresh);
        let runner = &mut seating.runner;
        let mut is_seating = runner.effects.roster.iter().any(|change| {
            matches!(
                change,
                RosterChange::Joined { .. } | RosterChange::Returned { .. }
            ) && Some(change.player()) == me
        });
        let mut dumps = false;
        for control in &runner.effects.controls {
            match *control {
                Control::End(ref reason) => seating.end = Some(reason.clone()),
                Control::Dump(player) => dumps |= Some(player) == me,
                Control::Reloaded(player) => is_seating |= Some(player) == me,
                Control::Save(player) if Some(player) == me => {
                    self.saver.want_for_host(number + 1, &mut self.outbox);
                }
                Control::Reload(player) if Some(player) == me => {
                    (seating.footing, seating.repairing) = (Footing::Awaiting(None), true);
                    (seating.seated, seating.arrived) = (false, false);
                }
                _ => {}
            }
        }
        if dumps {
            runner.ask(Duty::Dump);
        }
        if is_seating {
            (seating.seated, self.may_return) = (true, true);
            if runner.settings.is_strict() {
                self.uplink.repeat_input();
            }
        }
        if seating.seated {
            self.uplink
                .commands_ran(runner.state.players[seating.seat].commands);
        }
    }

    /// With no frame left to run, tells the host that we have caught up, unless more are on their way.
    fn note_arrival(&mut self) {
        let Some(seating) = self.seating.as_mut().filter(|seating| !seating.arrived) else {
            return;
        };
        let Some(fresh) = seating.fresh else { return };
        let host_end = seating.host_end.unwrap_or(0).max(fresh);
        let missing = host_end.saturating_sub(seating.inbox.end());
        let near = (HITCH / seating.runner.settings.period()) as u64;
        // A backlog that came in one piece looks early until the playout has seen all of it.
        if missing <= near && seating.inbox.len() as u64 <= 2 * near + 2 {
            seating.arrived = true;
            // The lag limit applies from here on, so the host must not go by an older datagram.
            let progress = Upstream::Play(seating.progress());
            self.tell(&progress);
            self.tell(&Upstream::Arrived);
        }
    }
}
