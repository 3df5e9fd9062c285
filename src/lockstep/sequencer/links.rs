//! Every member's connection by seat, and all that the host sends over them.

use super::budget::Headroom;
use super::bulletin::Bulletin;
use super::link::{Beat, Briefing, LinkHealth, MemberLink, send_reliably};
use super::members::Members;
use super::ration::Ration;
use super::sealer::Sealer;
use crate::ids::{IdMap, PeerId};
use crate::lockstep::clock::{HITCH, MILLISECOND, Nanos};
use crate::lockstep::cursor::Cursor;
use crate::lockstep::downstream::{Agreed, Downstream, Frames, MAX_WAITING, StreamStart};
use crate::lockstep::limits::DATAGRAM_BYTES;
use crate::lockstep::line::{HostLine, LineHealth};
use crate::lockstep::log::Log;
use crate::lockstep::member::{Lag, SeatIndex};
use crate::lockstep::outbox::{Outbox, Output};
use crate::lockstep::settings::MatchSettings;
use crate::reason::Reason;
use crate::wire::Writer;

/// The rows in one status datagram. A larger match's figures come in turns.
const STATUS_BYTES: usize = DATAGRAM_BYTES - 60;
/// More than this on most links at once is taken for the work of the commands that they all carry.
const COMMAND_QUEUE: Nanos = 12 * MILLISECOND;

#[derive(Debug)]
pub(super) struct Links {
    seats: Vec<Option<MemberLink>>,
    by_peer: IdMap<PeerId, SeatIndex>,
    /// On a relay, the host's own place is taken by a clerk, who has no seat. This is how far it has
    /// been sent frames.
    clerk: Option<Cursor>,
    now: Nanos,
    health_turn: usize,
    /// The seat with which the next status datagram starts.
    status_seat: SeatIndex,
    bulletin: Bulletin,
    ration: Ration,
    /// The seat that is first to get a datagram while they are rationed.
    first_in_turn: SeatIndex,
    outbox: Outbox,
    scratch: Vec<u8>,
}

impl Links {
    pub(super) fn new(seats: usize, has_clerk: bool) -> Self {
        Self {
            seats: (0..seats).map(|_| None).collect(),
            by_peer: IdMap::default(),
            clerk: has_clerk.then(|| Cursor::new(0)),
            now: 0,
            health_turn: 0,
            status_seat: 0,
            bulletin: Bulletin::new(),
            ration: Ration::default(),
            first_in_turn: 0,
            outbox: Outbox::new(seats),
            scratch: Vec::with_capacity(2048),
        }
    }

    pub(super) fn now(&self) -> Nanos {
        self.now
    }

    pub(super) fn begin_poll(&mut self, now: Nanos) {
        self.now = now;
    }

    /// Once a poll, in a match whose frames come `period` apart.
    pub(super) fn update_line(&mut self, health: LineHealth, period: Nanos) {
        self.ration.refill(health, self.now, period);
    }

    pub(super) fn line(&self, sealer: &Sealer) -> HostLine {
        match sealer.budget().holds_commands_back() && self.audience().nth(1).is_some() {
            true => HostLine::DelaysCommands,
            false => self.ration.state(),
        }
    }

    /// The remote links that take frames and answer.
    fn audience(&self) -> impl Iterator<Item = &MemberLink> {
        let links = self.seats.iter().flatten();
        links.filter(|it| !it.is_local() && it.acked().is_some() && it.is_heard(self.now))
    }

    pub(super) fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    pub(super) fn has_clerk(&self) -> bool {
        self.clerk.is_some()
    }

    pub(super) fn seat_of(&self, peer: PeerId) -> Option<SeatIndex> {
        self.by_peer.get(&peer).copied()
    }

    pub(super) fn get(&self, seat: SeatIndex) -> Option<&MemberLink> {
        self.seats.get(seat)?.as_ref()
    }

    pub(super) fn get_mut(&mut self, seat: SeatIndex) -> Option<&mut MemberLink> {
        self.seats.get_mut(seat)?.as_mut()
    }

    pub(super) fn briefings(&mut self) -> impl Iterator<Item = &mut Briefing> {
        self.seats
            .iter_mut()
            .flatten()
            .map(MemberLink::briefing_mut)
    }

    pub(super) fn set_leader(&mut self, leader: Option<PeerId>) {
        for link in self.seats.iter_mut().flatten() {
            link.set_leads(Some(link.peer()) == leader);
        }
    }

    /// The clerk gets no frame before this one.
    pub(super) fn start_clerk_at(&mut self, frame: u64) {
        self.clerk
            .iter_mut()
            .for_each(|it| *it = Cursor::new(frame));
    }

    /// The first frame that any connection may lack.
    pub(super) fn oldest_unacked(&self) -> Option<u64> {
        let links = self.seats.iter().flatten();
        links.filter_map(MemberLink::acked).min()
    }

    pub(super) fn open(&mut self, seat: SeatIndex, peer: PeerId) {
        self.by_peer.insert(peer, seat);
        self.seats[seat] = Some(MemberLink::new(peer, self.now));
    }

    pub(super) fn start_frames(&mut self, seat: SeatIndex, start: StreamStart) {
        if let Some(link) = &mut self.seats[seat] {
            link.start_feed(start.from, self.now);
        }
        self.tell(seat, &Downstream::Sync(start));
    }

    pub(super) fn relocate(&mut self, from: SeatIndex, to: SeatIndex) {
        self.seats.swap(from, to);
        if let Some(link) = &self.seats[to] {
            self.by_peer.insert(link.peer(), to);
        }
    }

    /// Ends the seat's connection, if it has one, after what is queued for it.
    pub(super) fn close(&mut self, seat: SeatIndex, reason: &Reason) {
        if let Some(link) = self.seats[seat].take() {
            self.by_peer.shift_remove(&link.peer());
            self.turn_away(link.peer(), reason.clone());
        }
    }

    pub(super) fn turn_away(&mut self, peer: PeerId, reason: Reason) {
        self.outbox.push(peer, Output::Disconnect(reason));
    }

    pub(super) fn close_all(&mut self, reason: &Reason) {
        self.by_peer.clear();
        (0..self.seats.len()).for_each(|seat| self.close(seat, reason));
        self.push_to_clerk(Output::Disconnect(reason.clone()));
    }

    /// Asks `health` about one in every `stride` remote links, another share each time.
    pub(super) fn update_health(
        &mut self,
        stride: usize,
        mut health: impl FnMut(PeerId) -> LinkHealth,
    ) {
        self.health_turn = (self.health_turn + 1) % stride;
        let links = self.seats.iter_mut().skip(self.health_turn).step_by(stride);
        for link in links.flatten() {
            link.set_health(match link.is_local() {
                true => LinkHealth {
                    responsive: true,
                    ..LinkHealth::default()
                },
                false => health(link.peer()),
            });
        }
    }

    pub(super) fn push(&mut self, seat: SeatIndex, output: Output) {
        if let Some(link) = &self.seats[seat] {
            self.outbox.push(link.peer(), output);
        }
    }

    pub(super) fn push_to_clerk(&mut self, output: Output) {
        if self.has_clerk() {
            self.outbox.push(PeerId::HOST, output);
        }
    }

    fn encode(&mut self, message: &Downstream<'_>) -> Output {
        self.outbox.encode(true, |out| message.encode(out))
    }

    pub(super) fn tell(&mut self, seat: SeatIndex, message: &Downstream<'_>) {
        let output = self.encode(message);
        self.push(seat, output);
    }

    pub(super) fn tell_clerk(&mut self, message: &Downstream<'_>) {
        let output = self.encode(message);
        self.push_to_clerk(output);
    }

    /// Sends one encoding of `message` to the seats that pass `test`, and to the clerk.
    pub(super) fn tell_those(
        &mut self,
        test: impl Fn(SeatIndex) -> bool,
        message: &Downstream<'_>,
    ) {
        let output = self.encode(message);
        for seat in (0..self.seats.len()).filter(|&seat| test(seat)) {
            self.push(seat, output.clone());
        }
        self.push_to_clerk(output);
    }

    pub(super) fn tell_all(&mut self, message: &Downstream<'_>) {
        self.tell_those(|_| true, message);
    }

    /// Sends the game's settings to those who lack them, and returns whether there were any.
    pub(super) fn send_game_settings(&mut self, bytes: &[u8], may_wait: bool) -> bool {
        let mut encoded = None;
        for link in self.seats.iter_mut().flatten() {
            if link.takes_settings(may_wait) {
                let message = Downstream::GameSettings(bytes);
                let encode = || self.outbox.encode(true, |out| message.encode(out));
                let output = encoded.get_or_insert_with(encode).clone();
                self.outbox.push(link.peer(), output);
            }
        }
        encoded.is_some()
    }

    /// Sends each peer the frames that are due, and the players whom the match is `waiting` for.
    pub(super) fn send_frames(
        &mut self,
        sealer: &Sealer,
        settings: &MatchSettings,
        waiting: impl Iterator<Item = SeatIndex>,
    ) {
        self.scratch.clear();
        for seat in waiting.take(MAX_WAITING) {
            self.scratch.put_varint(seat as u64);
        }
        let period = sealer.period();
        // Under Paced the next frame is the next repeat; this only covers a clock that stands still.
        // Before the first frame there is only input to acknowledge.
        let repeat = match sealer.next_frame() > sealer.first_frame() {
            true => period * 3 / if settings.is_strict() { 4 } else { 2 },
            false => HITCH,
        };
        let beat = Beat {
            now: self.now,
            period,
            repeat,
            is_lean: self.ration.is_thin() || sealer.budget().has_met_limit(),
        };
        let (first, mut first_held) = (self.first_in_turn, None);
        for seat in (first..self.seats.len()).chain(0..first) {
            if let Some(link) = &mut self.seats[seat] {
                let frames = frames_for(sealer, seat, &self.scratch);
                if link.send_due(beat, frames, &mut self.ration, &mut self.outbox) {
                    first_held.get_or_insert(seat);
                }
            }
        }
        self.first_in_turn = first_held.unwrap_or(first);
        self.feed_clerk(sealer.sealed());
    }

    /// Sends each peer all the frames that it lacks, reliably, and no more after those.
    pub(super) fn flush_frames(&mut self, sealer: &Sealer) {
        for (seat, link) in self.seats.iter_mut().enumerate() {
            if let Some(link) = link {
                link.flush(frames_for(sealer, seat, &[]), &mut self.outbox);
                link.stop_feed();
            }
        }
        self.feed_clerk(sealer.sealed());
    }

    fn feed_clerk(&mut self, sealed: &Log) {
        if let Some(cursor) = &mut self.clerk {
            cursor.ack(sealed.first());
            let head = Frames::default();
            cursor.flush(sealed, |run| {
                send_reliably(&mut self.outbox, PeerId::HOST, head, run);
            });
        }
    }

    pub(super) fn lag(
        &self,
        seat: SeatIndex,
        members: &Members,
        sealer: &Sealer,
        settings: &MatchSettings,
    ) -> Option<Lag> {
        let is_live = members.standing(seat)?.is_live();
        let sealed = sealer.sealed().end();
        let times = (self.now, sealer.period(), self.ration.queue());
        Some(self.get(seat)?.lag(times, is_live, sealed, settings))
    }

    /// Makes the next status: the checks that agreed, and the next few members' figures.
    pub(super) fn post_status(
        &mut self,
        agreed: Agreed,
        members: &Members,
        sealer: &Sealer,
        settings: &MatchSettings,
    ) {
        self.scratch.clear();
        for _ in 0..self.seats.len() {
            if self.scratch.len() > STATUS_BYTES {
                break;
            }
            if let Some(lag) = self.lag(self.status_seat, members, sealer, settings) {
                self.scratch.put_varint(self.status_seat as u64);
                lag.encode(&mut self.scratch);
            }
            self.status_seat = (self.status_seat + 1) % self.seats.len();
        }
        let line = self.line(sealer);
        let message = Downstream::Status(sealer.first_frame(), agreed, line, &self.scratch);
        (self.bulletin).post(self.seats.len(), self.now, |out| message.encode(out));
    }

    /// Sends the status to those whose turn it is, or `reliably` to all who have not had it.
    pub(super) fn send_status(&mut self, reliably: bool) {
        let (seats, bytes) = self.bulletin.take((!reliably).then_some(self.now));
        for link in self.seats[seats].iter().flatten() {
            (self.outbox).send(link.peer(), reliably, |out| out.extend_from_slice(bytes));
            self.ration.spend(bytes.len());
        }
    }
}

impl Headroom for Links {
    fn is_queueing(&self) -> bool {
        let queued = self.audience().filter(|it| it.queue() > COMMAND_QUEUE);
        2 * queued.count() > self.audience().count()
    }

    fn thin_room(&self, period: Nanos) -> Option<f32> {
        self.ration.command_room(period, || self.audience().count())
    }
}

/// The seat's frames, and the rest of a message that carries them.
fn frames_for<'a>(sealer: &'a Sealer, seat: SeatIndex, waiting: &'a [u8]) -> (&'a Log, Frames<'a>) {
    let received = sealer.chair(seat).map(|chair| chair.received());
    let (inputs_received, commands_received) = received.unwrap_or_default();
    let head = Frames {
        inputs_received,
        commands_received,
        waiting,
        ..Frames::default()
    };
    (sealer.stream(seat), head)
}
