//! What a follower does with the host's messages, and when they stop.

use bytes::Bytes;

use super::pacer::Pacer;
use super::peer::{Contact, Follower, Footing, Seating};
use crate::lockstep::clock::{Nanos, nanos};
use crate::lockstep::downstream::{Downstream, Frames, Origin, Welcome};
use crate::lockstep::evidence::Evidence;
use crate::lockstep::frame::{Frame, read_player};
use crate::lockstep::journal::Entry;
use crate::lockstep::limits::{MAX_BACKLOG_BYTES, MAX_BACKLOG_FRAMES};
use crate::lockstep::log::Log;
use crate::lockstep::member::Member;
use crate::lockstep::notice::Notice;
use crate::lockstep::outbox::Cargo;
use crate::lockstep::runner::Runner;
use crate::lockstep::state::check_players;
use crate::lockstep::upstream::Upstream;
use crate::reason::Reason;
use crate::text::is_unsafe;
use crate::wire::{Malformed, Reader};

const OUT_OF_TURN: Malformed = Malformed::Invalid("order of lockstep messages");

impl Follower {
    /// Takes a message that arrived at `at`. An error is a reason to disconnect.
    pub(crate) fn handle(&mut self, reliable: bool, bytes: &[u8], at: Nanos) -> Result<(), Reason> {
        if self.closed_by().is_some() {
            return Ok(());
        }
        self.last_heard = self.last_heard.max(at);
        match Downstream::decode(bytes)? {
            Some(Downstream::Welcome(welcome)) => Ok(self.welcome(welcome)?),
            Some(Downstream::Frames(frames)) if self.is_connected() => {
                if !reliable {
                    self.uplink.loss.arrived(bytes);
                }
                self.frames(frames, at)
            }
            Some(message) if self.is_connected() => Ok(self.news(message)?),
            // A datagram can overtake the welcome.
            _ => Ok(()),
        }
    }

    fn welcome(&mut self, welcome: Welcome) -> Result<(), Malformed> {
        let is_spectator = welcome.seat >= welcome.settings.max_players;
        if self.is_connected() || is_spectator != self.spectate {
            return Err(OUT_OF_TURN);
        }
        self.uplink
            .connect(welcome.commands_sealed, self.seating.is_none())?;
        self.may_return |= self.token == Some(welcome.token);
        (self.token, self.contact) = (Some(welcome.token), Contact::Connected);
        if let Some(seating) = &mut self.seating {
            if (seating.match_id, &seating.runner.settings) != (welcome.match_id, &welcome.settings)
            {
                return Err(Malformed::Invalid("match to return to"));
            }
            seating.seat = welcome.seat;
        } else {
            let first = welcome.settings.first_tick.0;
            self.seating = Some(Seating {
                match_id: welcome.match_id,
                seat: welcome.seat,
                pacer: Pacer::new(&welcome.settings, first, self.now),
                runner: Runner::new(welcome.settings),
                inbox: Log::new(first, 256),
                footing: Footing::Lobby,
                fresh: None,
                host_end: None,
                arrived: false,
                seated: false,
                repairing: false,
                end: None,
            });
        }
        self.roster.clear();
        self.notices.push(Notice::Admitted);
        if self.ready {
            self.tell(&Upstream::Ready(true));
        }
        Ok(())
    }

    fn change_game_settings(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        let seating = self.seating.as_mut();
        let seating = seating.filter(|it| matches!(it.footing, Footing::Lobby));
        let settings = &mut seating.ok_or(OUT_OF_TURN)?.runner.settings;
        (settings.game, self.ready) = (bytes.to_vec(), false);
        self.roster.clear_ready_flags();
        self.notices.push(Notice::GameSettingsChanged);
        self.tell(&Upstream::GotGameSettings);
        Ok(())
    }

    fn sync(&mut self, origin: Origin, from: u64, fresh: u64) -> Result<(), Malformed> {
        let seating = self.seating.as_mut().ok_or(OUT_OF_TURN)?;
        if seating.fresh.replace(fresh).is_some() {
            return Err(OUT_OF_TURN);
        }
        match (origin, &seating.footing) {
            (Origin::Start, Footing::Lobby) if from == seating.inbox.end() => {
                seating.runner.start();
                seating.footing = Footing::Ready;
            }
            (Origin::Resume, Footing::Ready) if from == seating.inbox.end() => {}
            (Origin::Snapshot, _) => {
                seating.inbox.restart(from);
                seating.footing = Footing::Awaiting(None);
            }
            _ => return Err(OUT_OF_TURN),
        }
        seating.pacer = Pacer::new(&seating.runner.settings, from, self.now);
        (seating.host_end, seating.arrived) = (None, false);
        Ok(())
    }

    fn frames(&mut self, frames: Frames<'_>, at: Nanos) -> Result<(), Reason> {
        let Some(seating) = self
            .seating
            .as_mut()
            .filter(|seating| seating.fresh.is_some())
        else {
            return Ok(());
        };
        self.uplink
            .ack(frames.inputs_received, frames.commands_received);
        let end = frames.frames.for_each(|number, frame| {
            if number == seating.inbox.end() {
                seating.inbox.push(frame);
                seating.pacer.arrived(number, at);
                if Frame::open(frame)?.ends_match()? {
                    self.uplink.make_final();
                }
            }
            Ok(())
        })?;
        if seating.host_end <= Some(end) {
            seating.host_end = Some(end);
            self.waiting_for.clear();
            let mut waiting = Reader::new(frames.waiting);
            while !waiting.is_empty() {
                let player = read_player(&mut waiting)?;
                check_players([player], seating.runner.settings.max_players)?;
                self.waiting_for.push(player);
            }
        }
        if seating.inbox.len() as u64 > MAX_BACKLOG_FRAMES
            || seating.inbox.bytes_from(0) > MAX_BACKLOG_BYTES
        {
            seating.inbox.restart(0);
            seating.footing = Footing::Awaiting(None);
            return Err(Reason::TooFarBehind);
        }
        Ok(())
    }

    fn news(&mut self, message: Downstream<'_>) -> Result<(), Malformed> {
        let runner = &mut self.seating.as_mut().ok_or(OUT_OF_TURN)?.runner;
        let seats = runner.settings.max_players;
        match message {
            Downstream::Sync {
                origin,
                from,
                fresh,
            } => self.sync(origin, from, fresh)?,
            Downstream::Roster(members) => {
                check_players(members.iter().filter_map(Member::player), seats)?;
                self.roster.update(members, &mut self.notices);
            }
            Downstream::Gone { seat, held, reason } => {
                self.roster.remove(seat, held, reason, &mut self.notices);
            }
            Downstream::Status(agreed, rows) => {
                self.roster.update_lag(rows)?;
                if !self.spectate && agreed.count > self.agreed.count {
                    self.agreed = agreed;
                    runner.ledger.settle(agreed.tick);
                }
            }
            Downstream::Reference(tick, sum) => {
                runner.ledger.expect(tick, sum);
                self.compare_as_spectator();
            }
            Downstream::AskParts(tick) => {
                let mut parts = Vec::new();
                if let Some(sums) = runner.ledger.parts(tick) {
                    sums.encode(&mut parts);
                }
                // The host asks once for each check, in order. A repeat would get kilobytes for two bytes.
                runner.ledger.settle(tick);
                self.tell(&Upstream::Parts(tick, &parts));
            }
            Downstream::Verdict(verdict) => {
                check_players(verdict.players().iter().copied(), seats)?;
                runner.suspects = verdict.parts().to_vec();
                self.notices.push(Notice::Desync(verdict.clone()));
                self.verdict = Some(verdict);
            }
            Downstream::Unchecked(players) => {
                check_players(players.iter().copied(), seats)?;
                self.notices.push(Notice::Unchecked(players));
            }
            Downstream::KeepState => self.keep_state = true,
            Downstream::Chat(seat, text) => {
                if let Some(member) = self.roster.get(seat) {
                    let text = text.chars().filter(|&c| !is_unsafe(c)).collect();
                    self.notices.push(Notice::Chat(member.clone(), text));
                }
            }
            Downstream::GameSettings(bytes) => self.change_game_settings(bytes)?,
            Downstream::Frames(_) | Downstream::Welcome(_) => return Err(OUT_OF_TURN),
        }
        Ok(())
    }

    /// Takes a whole bulk transfer. An error is a reason to disconnect.
    pub(crate) fn handle_transfer(&mut self, cargo: Cargo, bytes: Bytes) -> Result<(), Reason> {
        match cargo {
            Cargo::Snapshot => self.snapshot = Some(bytes),
            Cargo::Evidence if self.seating.is_none() || self.has_ended() => {}
            Cargo::Evidence => {
                let evidence = Box::new(Evidence::decode(&bytes)?);
                let seats = self.settings().map_or(0, |settings| settings.max_players);
                check_players(evidence.players(), seats)?;
                self.journal.push(Entry::Evidence(evidence));
                self.tell(&Upstream::GotEvidence);
            }
            Cargo::Dump(_) => return Err(OUT_OF_TURN.into()),
        }
        Ok(())
    }

    /// Whether a host that was sending frames has said nothing for the whole lag limit.
    pub(crate) fn host_is_silent(&self) -> bool {
        let streaming = self
            .seating
            .as_ref()
            .filter(|seating| seating.host_end.is_some());
        let limit = streaming.and_then(|seating| seating.runner.settings.lag_limit);
        !self.local
            && self.is_connected()
            && limit.is_some_and(|limit| self.now - self.last_heard > nanos(limit))
    }

    /// The connection ended, or an attempt at a new one failed. `can_redial` is the transport's word.
    pub(crate) fn disconnected(&mut self, reason: Reason, can_redial: bool) {
        if self.closed_by().is_some() {
            return;
        }
        self.outbox.clear();
        self.saver.forget_host();
        self.waiting_for.clear();
        (self.snapshot, self.keep_state) = (None, false);
        let Some(seating) = &mut self.seating else {
            return self.finish(reason);
        };
        let may_pass = reason.is_transient() && can_redial;
        if let Contact::Reconnecting(_, first) = &self.contact {
            if !may_pass {
                let had_no_seat = !self.may_return && reason == Reason::SeatExpired;
                let is_news = can_redial && !had_no_seat;
                self.contact = Contact::Closed(if is_news { reason } else { first.clone() });
            }
            return;
        }
        // The host seats a player who has arrived, and the frame that says so may not have run here.
        let may_have_seat =
            (self.may_return && self.started) || (seating.arrived && !self.spectate);
        let holds_seat = may_have_seat && !seating.runner.settings.grace.is_zero();
        if may_pass && holds_seat && seating.end.is_none() {
            (seating.fresh, seating.seated, seating.repairing) = (None, false, false);
            self.notices.push(Notice::Reconnecting(reason.clone()));
            self.contact = Contact::Reconnecting(self.now, reason);
        } else {
            self.contact = Contact::Closed(reason);
        }
    }
}
