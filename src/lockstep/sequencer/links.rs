//! Every member's connection by seat, and all that the host sends over them.

use super::link::{LinkHealth, MemberLink, send_reliably};
use super::members::Members;
use super::sealer::Sealer;
use crate::ids::{IdMap, PeerId};
use crate::lockstep::clock::Nanos;
use crate::lockstep::downstream::{Agreed, Downstream, Frames, MAX_WAITING, StreamStart};
use crate::lockstep::limits::DATAGRAM_BYTES;
use crate::lockstep::log::{Cursor, Log};
use crate::lockstep::member::{Lag, SeatIndex};
use crate::lockstep::outbox::{Outbox, Output};
use crate::lockstep::settings::MatchSettings;
use crate::reason::Reason;
use crate::wire::Writer;

/// The rows in one status datagram. A larger match's figures come in turns.
const STATUS_BYTES: usize = DATAGRAM_BYTES - 60;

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
        for (seat, link) in self.seats.iter_mut().enumerate() {
            if let Some(link) = link {
                let frames = frames_for(sealer, seat, &self.scratch);
                link.send_due(
                    (self.now, sealer.first_frame()),
                    settings,
                    frames,
                    &mut self.outbox,
                );
            }
        }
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
        Some(self.get(seat)?.lag(self.now, is_live, sealed, settings))
    }

    /// Sends everyone the checks that agreed, and the next few members' figures.
    pub(super) fn send_status(
        &mut self,
        reliable: bool,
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
        let message = Downstream::Status(sealer.first_frame(), agreed, &self.scratch);
        let output = self.outbox.encode(reliable, |out| message.encode(out));
        (0..self.seats.len()).for_each(|seat| self.push(seat, output.clone()));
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
