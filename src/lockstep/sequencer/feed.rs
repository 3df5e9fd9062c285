//! One connection's place in a match's frames: which to send it, which to repeat, and which it lost.
//!
//! Repeats follow the measured loss and have a bound in bytes. They never follow the round trip, or a
//! queue would make traffic, and traffic a longer queue.

use crate::lockstep::clock::Nanos;
use crate::lockstep::cursor::{Cursor, Gap};
use crate::lockstep::downstream::FRAMES_OVERHEAD_BYTES;
use crate::lockstep::limits::{DATAGRAM_BYTES, REPEAT_BYTES};
use crate::lockstep::log::{Log, Run};
use crate::lockstep::upstream::Play;
use crate::wire::Malformed;

const ROOM: usize = DATAGRAM_BYTES - FRAMES_OVERHEAD_BYTES;
/// Past each of these shares of loss, frames are repeated once more. That leaves about one frame in
/// a thousand to be sent again.
const LOSS_STEPS: [f32; 3] = [0.035, 0.1, 0.18];
const MAX_REPEATS: usize = LOSS_STEPS.len() + 1;
/// Below this share of loss only small frames are repeated, and a large one is sent again if it is lost.
const SLIGHT_LOSS: f32 = 0.005;
/// So few bytes of repeats cost far less than the packet's headers, and bridge a burst of losses.
const CHEAP_BYTES: usize = 16;
const LEAN_BYTES: usize = 96;

/// How the next datagram is to be filled.
#[derive(Debug, Clone, Copy)]
pub(super) enum Filling {
    /// It has no frames, and new ones go reliably.
    Bare,
    /// With the fewest repeats, for a line that is too thin.
    Lean,
    /// With repeats for this share of loss.
    ForLoss(f32),
}

#[derive(Debug)]
pub(super) struct Feed {
    /// Its first frame. A datagram that speaks of earlier ones is from the match before.
    from: u64,
    cursor: Cursor,
    /// The first new frame of each of the last datagrams, newest first.
    firsts: [u64; MAX_REPEATS],
    /// The newest gap that it reported and that has not been mended, and the first frame in it.
    gap: Option<(u64, Gap)>,
    last_sent: Nanos,
}

impl Feed {
    pub(super) fn new(from: u64, now: Nanos) -> Self {
        Self {
            from,
            cursor: Cursor::new(from),
            firsts: [from; MAX_REPEATS],
            gap: None,
            last_sent: now,
        }
    }

    /// The first frame that it may lack.
    pub(super) fn acked(&self) -> u64 {
        self.cursor.acked()
    }

    pub(super) fn has_new(&self, stream: &Log) -> bool {
        self.cursor.sent() < stream.end()
    }

    pub(super) fn last_sent(&self) -> Nanos {
        self.last_sent
    }

    /// Takes an acknowledgement. Returns the first frame that it has not run, or `None` if the message
    /// is stale.
    pub(super) fn ack(&mut self, play: &Play<'_>) -> Result<Option<u64>, Malformed> {
        if play.received < self.from {
            return Ok(None);
        }
        let ran = play.received.checked_sub(play.unrun);
        let ran = ran.filter(|_| play.received <= self.cursor.sent());
        let ran = ran.ok_or(Malformed::Invalid("acknowledgement"))?;
        if play.received >= self.acked() {
            self.cursor.ack(play.received);
            self.gap = (play.gap.len > 0).then_some((play.received, play.gap));
        }
        Ok(Some(ran))
    }

    /// Hands `reliably` the frames that it has reported missing.
    pub(super) fn mend<'a>(&mut self, stream: &'a Log, reliably: impl FnMut(Run<'a>)) {
        if let Some(gap) = self.gap.take() {
            self.cursor.mend(stream, gap, reliably);
        }
    }

    /// The frames for a datagram that goes `now`. Those that can't go in it go to `reliably`.
    pub(super) fn send<'a>(
        &mut self,
        stream: &'a Log,
        (filling, now): (Filling, Nanos),
        reliably: impl FnMut(Run<'a>),
    ) -> Run<'a> {
        let (repeats, bytes) = match filling {
            Filling::Bare | Filling::Lean => (1, LEAN_BYTES),
            Filling::ForLoss(..SLIGHT_LOSS) => (1, REPEAT_BYTES),
            Filling::ForLoss(loss) => (1 + LOSS_STEPS.partition_point(|&it| it < loss), ROOM),
        };
        let within = |bytes| self.cursor.repeatable(stream, bytes);
        let from = (within(bytes).max(self.firsts[repeats - 1])).min(within(CHEAP_BYTES));
        self.firsts.rotate_right(1);
        self.firsts[0] = self.cursor.sent();
        self.last_sent = now;
        match filling {
            Filling::Bare => self.cursor.send_unbroken(stream, (0, 0), reliably),
            _ => self.cursor.send(stream, (ROOM, from), reliably),
        }
    }

    /// Hands `reliably` all that it lacks.
    pub(super) fn flush<'a>(&mut self, stream: &'a Log, reliably: impl FnMut(Run<'a>)) {
        self.cursor.flush(stream, reliably);
    }
}
