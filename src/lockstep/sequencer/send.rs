//! What the host sends: frames to each peer, and the roster and its figures to all.

use super::host::Sequencer;
use super::seat::{Link, SILENCE, Seat, Stage};
use crate::lockstep::clock::{HITCH, MILLISECOND, Nanos, nanos};
use crate::lockstep::downstream::{Downstream, FRAMES_OVERHEAD_BYTES, Frames, MAX_WAITING};
use crate::lockstep::limits::DATAGRAM_BYTES;
use crate::lockstep::log::{Log, Run};
use crate::lockstep::outbox::Outbox;
use crate::wire::Writer;

const ROOM: usize = DATAGRAM_BYTES - FRAMES_OVERHEAD_BYTES;
/// With less than this unacknowledged, it is loss that holds frames up, and repeats are the cure.
const CHOKED_BYTES: usize = 4 * DATAGRAM_BYTES;
/// Roster changes are gathered this long, so that nobody can flood the rest with them.
const ROSTER_INTERVAL: Nanos = 50 * MILLISECOND;
const STATUS_INTERVAL: Nanos = 500 * MILLISECOND;
/// The rows in one status datagram. A larger match's figures come in turns.
const STATUS_BYTES: usize = DATAGRAM_BYTES - 50;
/// A Strict match that stands still for this long says whom it waits for.
const STALL: Nanos = 100 * MILLISECOND;

impl Sequencer {
    pub(super) fn send_frames(&mut self) {
        let (now, period) = (self.now, self.settings.period());
        let mut waiting = std::mem::take(&mut self.scratch);
        waiting.clear();
        if now - self.last_sealed > STALL.max(3 * period) {
            self.awaited()
                .take(MAX_WAITING)
                .for_each(|seat| waiting.put_varint(seat as u64));
        }
        // Under Paced the next frame is the next repeat; this only covers a clock that stands still.
        let repeat = if self.settings.is_strict() {
            period * 3 / 4
        } else {
            period * 3 / 2
        };
        for (index, seat) in self.seats.iter_mut().enumerate() {
            let Some(seat) = seat else { continue };
            let Some(link) = seat.link.as_mut().filter(|link| link.stage != Stage::Lobby) else {
                continue;
            };
            let stream = self.history.stream(index);
            let is_silent = now - link.last_heard > SILENCE;
            let idle = now - link.last_sent;
            let is_due = match is_silent {
                true => idle >= HITCH,
                false => link.sent < stream.end() || idle >= repeat.min(HITCH),
            };
            if is_due || (link.is_local() && link.sent < stream.end()) {
                link.last_sent = now;
                // Repeats would only pile up in front of a game that isn't reading.
                let room = if is_silent || link.is_choked(stream, period) {
                    0
                } else {
                    ROOM
                };
                seat.send_frames(stream, Some(room), &waiting, &mut self.outbox);
            }
        }
        self.scratch = waiting;
    }

    pub(super) fn send_roster(&mut self) {
        if !std::mem::take(&mut self.roster_changed) {
            return;
        }
        self.roster_sent = self.now;
        let mut members = Vec::new();
        for (index, seat) in self.seats.iter_mut().enumerate() {
            if let Some(seat) = seat
                && std::mem::take(&mut seat.changed)
                && seat.leaving.is_none()
            {
                members.push(seat.member(index, &self.settings));
            }
        }
        self.tell_all(&Downstream::Roster(members));
    }

    pub(super) fn send_news(&mut self) {
        if self.now - self.roster_sent >= ROSTER_INTERVAL {
            self.send_roster();
        }
        if self.now - self.status_sent >= STATUS_INTERVAL {
            self.send_status(false);
        }
    }

    pub(super) fn send_status(&mut self, reliable: bool) {
        self.status_sent = self.now;
        let mut rows = std::mem::take(&mut self.scratch);
        rows.clear();
        for _ in 0..self.seats.len() {
            if rows.len() > STATUS_BYTES {
                break;
            }
            if let Some(link) = self
                .seat(self.status_seat)
                .and_then(|seat| seat.link.as_ref())
            {
                rows.put_varint(self.status_seat as u64);
                link.lag(self.now, self.history.sealed.end(), &self.settings)
                    .encode(&mut rows);
            }
            self.status_seat = (self.status_seat + 1) % self.seats.len();
        }
        self.tell_from(0, reliable, &Downstream::Status(self.agreed, &rows));
        self.scratch = rows;
    }
}

impl Link {
    /// Whether frames on the reliable path are overdue. Datagrams go ahead of those, and are of no use
    /// without them, so on a narrow link repeating would keep the gap open for ever.
    fn is_choked(&self, stream: &Log, period: Nanos) -> bool {
        let behind = stream.end().saturating_sub(self.cursor.acked()) as Nanos * period;
        stream.bytes_from(self.cursor.acked()) > CHOKED_BYTES
            && behind > HITCH + nanos(self.health.ping)
    }
}

impl Seat {
    /// Sends the frames that it lacks: `room` bytes of them in a datagram, or with `None` all reliably.
    pub(super) fn send_frames(
        &mut self,
        stream: &Log,
        room: Option<usize>,
        waiting: &[u8],
        outbox: &mut Outbox,
    ) {
        let Some(link) = self.link.as_mut().filter(|link| link.stage != Stage::Lobby) else {
            return;
        };
        link.sent = stream.end();
        let peer = link.peer;
        let mut send = |reliable, frames: Run<'_>| {
            let frames = Frames {
                inputs_received: self.inputs.end(),
                commands_received: self.commands.end(),
                waiting,
                frames,
            };
            outbox.send(peer, reliable, |out| {
                Downstream::Frames(frames).encode(out);
                if !reliable {
                    out.extend(link.loss.stamp());
                }
            });
        };
        match room {
            Some(room) => {
                let repeated = link.cursor.send(stream, room, |run| send(true, run));
                send(false, repeated);
            }
            None => link.cursor.flush(stream, |run| send(true, run)),
        }
    }
}
