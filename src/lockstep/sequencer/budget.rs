//! How many bytes of commands go into a frame. Each goes out to every peer, so a large command is let
//! through only as fast as the host's line carries it without a queue.

use crate::lockstep::clock::{MILLISECOND, Nanos, SECOND};

/// Leaves room in a datagram for the inputs, and for a repeat of the frame before.
const USUAL_BYTES: f32 = 480.0;
const WIDEST_BYTES: f32 = 8192.0;
/// A queue narrows the budget to this, and only a line that is known to be too thin narrows it further.
const NARROW_BYTES: f32 = 128.0;
const NARROWEST_BYTES: f32 = 8.0;
/// However many players have commands waiting, each gets this much of a usual budget.
const LEAST_SHARE_BYTES: f32 = 64.0;
/// Of a narrowed one they get this much in turns, or the pieces' heads would be most of the traffic.
const LEAST_PIECE_BYTES: f32 = 32.0;
/// A wider frame is not repeated, and its loss stalls a player for a round trip. So the budget widens
/// only for a command of more than this, and not for a flood: for one of the largest commands in half
/// a minute.
const LARGE_BYTES: usize = 8192;
const SURPLUS_BYTES: f32 = 65.0 * 1024.0;
const SURPLUS_RATE: f32 = 2048.0;
/// Growth in a second, as an exponent: for a large command, and otherwise or soon after a cut.
const BOLD: f32 = 4.0;
const CAUTIOUS: f32 = 0.1;
const CAUTIOUS_TIME: Nanos = 5 * SECOND;
const CUT: f32 = 0.75;
/// About how long a cut takes to show.
const CUT_INTERVAL: Nanos = 150 * MILLISECOND;
/// For this long after a frame that was heavy with commands, a queue may be theirs.
const BLAME_TIME: Nanos = 300 * MILLISECOND;

/// What the host's line says to more commands.
pub(super) trait Headroom {
    /// Whether most links have a queue.
    fn is_queueing(&self) -> bool;
    /// While the line is too thin: the bytes of commands that it has room for in frames `period` apart.
    fn thin_room(&self, period: Nanos) -> Option<f32>;
}

/// Each player with commands waiting gets `bytes` in one of every `turns` frames.
#[derive(Debug, Clone, Copy)]
pub(super) struct Share {
    pub(super) bytes: usize,
    pub(super) turns: u64,
}

#[derive(Debug)]
pub(super) struct CommandBudget {
    usual: f32,
    widest: f32,
    bytes: f32,
    /// What the last frame was allowed.
    room: f32,
    /// What may still be sealed beyond the usual budget.
    surplus: f32,
    is_widening: bool,
    now: Nanos,
    /// When a frame last held more than the narrow budget, and how much.
    last_load: Option<(Nanos, f32)>,
    cut_at: Option<Nanos>,
    waiting_since: Option<Nanos>,
}

impl CommandBudget {
    /// A budget that the game has `fixed` is never widened.
    pub(super) fn new(fixed: Option<usize>) -> Self {
        let usual = fixed.map_or(USUAL_BYTES, |bytes| bytes as f32);
        Self {
            usual,
            widest: fixed.map_or(WIDEST_BYTES, |_| usual),
            bytes: usual,
            room: usual,
            surplus: SURPLUS_BYTES,
            is_widening: false,
            now: 0,
            last_load: None,
            cut_at: None,
            waiting_since: None,
        }
    }

    /// What each of so many `commanders` gets of the frame that is sealed `now`. Shares are even, so
    /// that one player's flood or huge command delays only their own.
    pub(super) fn share(
        &mut self,
        commanders: usize,
        (now, period): (Nanos, Nanos),
        line: &impl Headroom,
    ) -> Share {
        let elapsed = (now - std::mem::replace(&mut self.now, now)).min(SECOND);
        let elapsed = elapsed as f32 / SECOND as f32;
        self.surplus = (self.surplus + SURPLUS_RATE * elapsed).min(SURPLUS_BYTES);
        let has_cut_within = |span| self.cut_at.is_some_and(|at| now - at < span);
        match self
            .last_load
            .filter(|(at, _)| now - at < BLAME_TIME && line.is_queueing())
        {
            None => {
                let is_bold = self.is_widening && !self.has_met_limit();
                let growth = if is_bold { BOLD } else { CAUTIOUS };
                let most = if self.is_widening {
                    self.widest
                } else {
                    self.usual
                };
                self.bytes = (self.bytes * (growth * elapsed.min(0.1)).exp()).min(most);
            }
            Some(_) if has_cut_within(CUT_INTERVAL) => {}
            Some((_, load)) => {
                let from = self.bytes.min(self.usual).min(load.max(USUAL_BYTES));
                self.bytes = (from * CUT).max(NARROW_BYTES.min(from));
                self.cut_at = Some(now);
            }
        }
        let thin_room = line.thin_room(period).map(|it| it.max(NARROWEST_BYTES));
        self.room = self.bytes.min(thin_room.unwrap_or(f32::MAX));
        let even = self.room / commanders.max(1) as f32;
        if self.room >= self.usual.min(USUAL_BYTES) {
            return Share {
                bytes: even.max(LEAST_SHARE_BYTES) as usize,
                turns: 1,
            };
        }
        Share {
            bytes: even.max(LEAST_PIECE_BYTES) as usize,
            turns: (LEAST_PIECE_BYTES / even).ceil() as u64,
        }
    }

    /// The frame has taken `bytes` of commands. Of those that wait, the `longest` has so many
    /// bytes left, and its player so many in all.
    pub(super) fn spend(&mut self, bytes: usize, longest: Option<(usize, usize)>) {
        let bytes = bytes as f32;
        self.surplus = (self.surplus - (bytes - self.usual).max(0.0)).max(0.0);
        self.is_widening = longest.is_some_and(|(rest, all)| {
            all as f32 <= self.surplus && (self.is_widening || rest > LARGE_BYTES)
        });
        if bytes > NARROW_BYTES {
            self.last_load = Some((self.now, bytes));
        }
        self.waiting_since = longest.map(|_| self.waiting_since.unwrap_or(self.now));
    }

    /// Whether commands have lately made a queue.
    pub(super) fn has_met_limit(&self) -> bool {
        self.cut_at.is_some_and(|at| self.now - at < CAUTIOUS_TIME)
    }

    /// Whether the line has kept commands waiting for a while.
    pub(super) fn holds_commands_back(&self) -> bool {
        self.room < self.usual && self.waiting_since.is_some_and(|at| self.now - at > SECOND)
    }
}
