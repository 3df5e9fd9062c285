//! The local player's inputs and commands, kept and repeated until the host has them.

use crate::ids::{PeerId, Tick};
use crate::lockstep::clock::{MILLISECOND, Nanos};
use crate::lockstep::limits::{
    DATAGRAM_BYTES, MAX_QUEUED_COMMAND_BYTES, MAX_QUEUED_COMMANDS, MAX_QUEUED_INPUTS,
};
use crate::lockstep::log::{Cursor, Log, Run};
use crate::lockstep::loss::LossMeter;
use crate::lockstep::outbox::Outbox;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::state::HeldInput;
use crate::lockstep::upstream::{PLAY_OVERHEAD_BYTES, Play, Upstream, read_order, write_order};
use crate::wire::Malformed;

const ROOM: usize = DATAGRAM_BYTES - PLAY_OVERHEAD_BYTES;
/// A game that polls a thousand times a second with a moving stick still sends at most 250 packets.
const MIN_SPACING: Nanos = 4 * MILLISECOND;
/// Several of these fit in the silence after which the host drops the held input.
const MAX_SPACING: Nanos = 50 * MILLISECOND;

#[derive(Debug)]
pub(super) struct Uplink {
    input: HeldInput,
    input_changed: bool,
    /// Input changes that the host has not acknowledged.
    inputs: Log,
    input_cursor: Cursor,
    /// Under Strict: input changes whose tick has not run here, to fill in drafts.
    committed: Log,
    /// Under Strict: the first tick whose input is not yet fixed.
    through: u64,
    /// Once the match has ended: the first tick whose input the host did not get in time.
    unheard_from: Option<u64>,
    /// Commands that have not run here.
    commands: Log,
    command_cursor: Cursor,
    pub(super) loss: LossMeter,
    has_news: bool,
    last_sent: Nanos,
    scratch: Vec<u8>,
}

impl Uplink {
    pub(super) fn new() -> Self {
        Self {
            input: HeldInput::default(),
            input_changed: false,
            inputs: Log::new(0, 64),
            input_cursor: Cursor::new(0),
            committed: Log::new(0, 64),
            through: 0,
            unheard_from: None,
            commands: Log::new(0, 128),
            command_cursor: Cursor::new(0),
            loss: LossMeter::default(),
            has_news: false,
            last_sent: 0,
            scratch: Vec::with_capacity(256),
        }
    }

    pub(super) fn set_input(&mut self, input: &[u8]) {
        self.input_changed |= self.input.set(Some(input));
    }

    /// Returns whether there was room.
    pub(super) fn command(&mut self, earliest: u64, command: &[u8]) -> bool {
        write_order(&mut self.scratch, earliest, command);
        // The record's length prefix takes three bytes at most.
        let bytes = self.commands.bytes_from(0) + self.scratch.len() + 3;
        let fits = self.commands.len() < MAX_QUEUED_COMMANDS && bytes <= MAX_QUEUED_COMMAND_BYTES;
        if fits {
            self.commands.push(&self.scratch);
            self.has_news = true;
        }
        fits
    }

    pub(super) fn pending_commands(&self) -> impl Iterator<Item = &[u8]> {
        let records = (self.commands.first()..).map_while(|number| self.commands.get(number));
        records.filter_map(|record| Some(read_order(record).ok()?.1))
    }

    /// Starts over on a new connection to a host that has sealed this many of the seat's commands.
    pub(super) fn connect(&mut self, sealed: u64, is_first: bool) -> Result<(), Malformed> {
        if is_first {
            self.commands.renumber(sealed);
        } else if !(self.commands.first()..=self.commands.end()).contains(&sealed) {
            return Err(Malformed::Invalid("count of sealed commands"));
        }
        self.command_cursor = Cursor::new(sealed);
        self.loss = LossMeter::default();
        self.inputs.restart(0);
        self.input_cursor = Cursor::new(0);
        self.repeat_input();
        Ok(())
    }

    /// Gives the held input again, to a host that may have set it back to the default.
    pub(super) fn repeat_input(&mut self) {
        self.input_changed = self.input.get().is_some();
    }

    pub(super) fn ack(&mut self, inputs: u64, commands: u64) {
        self.inputs.trim(inputs);
        self.input_cursor.ack(self.inputs.first());
        self.command_cursor.ack(commands.min(self.commands.end()));
    }

    pub(super) fn commands_ran(&mut self, count: u64) {
        self.commands.trim(count);
        self.command_cursor.ack(self.commands.first());
    }

    fn push_input(&mut self, earliest: u64) -> bool {
        let changed = std::mem::take(&mut self.input_changed);
        if changed {
            write_order(
                &mut self.scratch,
                earliest,
                self.input.get().unwrap_or_default(),
            );
            self.inputs.push(&self.scratch);
            self.has_news = true;
        }
        changed
    }

    /// Under Paced: queues the input if it changed. The newest wins, so old ones may fall out.
    pub(super) fn offer_input(&mut self, earliest: u64) {
        if self.push_input(earliest) {
            self.ack(self.inputs.newest_fitting(ROOM), 0);
        }
    }

    /// Under Strict: fixes the input for `tick`. Returns false if the host has let too many pile up.
    pub(super) fn commit(&mut self, tick: u64) -> bool {
        if tick >= self.through {
            (self.through, self.has_news) = (tick + 1, true);
            if self.push_input(tick) {
                self.committed.push(&self.scratch);
            }
        }
        self.inputs.len() <= MAX_QUEUED_INPUTS
    }

    pub(super) fn has_committed(&self, tick: Tick) -> bool {
        tick.0 < self.through
    }

    /// The host has ended the match, and sealed our drafts with the inputs that it has acknowledged.
    pub(super) fn make_final(&mut self) {
        self.unheard_from = Some(first_tick(&self.inputs).unwrap_or(self.through));
    }

    pub(super) fn is_final(&self) -> bool {
        self.unheard_from.is_some()
    }

    /// Under Strict: the change of input at `tick`, if there is one. Ask for each tick in turn.
    pub(super) fn change_at(&mut self, tick: Tick) -> Option<&[u8]> {
        while first_tick(&self.committed)? < tick.0 {
            self.committed.pop();
        }
        let (at, input) = read_order(self.committed.front()?).ok()?;
        (at == tick.0 && self.unheard_from.is_none_or(|from| at < from)).then_some(input)
    }

    /// Whether a datagram is due. News goes at once, repeats each tick, and bare acknowledgements every other.
    pub(super) fn is_due(&self, now: Nanos, settings: &MatchSettings) -> bool {
        let has_repeats = settings.is_strict()
            || !self.inputs.is_empty()
            || self.command_cursor.acked() < self.commands.end();
        let spacing = match (self.has_news, has_repeats) {
            (true, _) if settings.is_strict() => 0,
            (true, _) => MIN_SPACING.min(settings.period() / 2),
            (false, true) => settings.period() * 3 / 4,
            (false, false) => settings.period() * 7 / 4,
        };
        now - self.last_sent >= spacing.min(MAX_SPACING)
    }

    pub(super) fn has_news(&self) -> bool {
        self.has_news
    }

    pub(super) fn send(&mut self, now: Nanos, progress: Play<'static>, outbox: &mut Outbox) {
        (self.last_sent, self.has_news) = (now, false);
        let inputs = self.input_cursor.send(&self.inputs, ROOM, |inputs| {
            send_reliably(outbox, Play { inputs, ..progress });
        });
        let room = ROOM - inputs.records.len();
        let commands = self.command_cursor.send(&self.commands, room, |commands| {
            send_reliably(
                outbox,
                Play {
                    commands,
                    ..progress
                },
            );
        });
        let play = Play {
            through: self.through,
            inputs,
            commands,
            ..progress
        };
        outbox.send(PeerId::HOST, false, |out| {
            Upstream::Play(play).encode(out);
            out.extend(self.loss.stamp());
        });
    }

    /// Sends all that is left reliably, ahead of leaving.
    pub(super) fn flush(&mut self, progress: Play<'static>, outbox: &mut Outbox) {
        self.input_cursor.flush(&self.inputs, |inputs| {
            send_reliably(outbox, Play { inputs, ..progress });
        });
        self.command_cursor.flush(&self.commands, |commands| {
            send_reliably(
                outbox,
                Play {
                    commands,
                    ..progress
                },
            );
        });
        let inputs = Run {
            first: self.inputs.end(),
            records: &[],
        };
        let play = Play {
            through: self.through,
            inputs,
            ..progress
        };
        send_reliably(outbox, play);
    }
}

fn first_tick(orders: &Log) -> Option<u64> {
    Some(read_order(orders.front()?).ok()?.0)
}

fn send_reliably(outbox: &mut Outbox, play: Play<'_>) {
    outbox.send(PeerId::HOST, true, |out| Upstream::Play(play).encode(out));
}
