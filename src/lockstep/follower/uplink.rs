//! The local player's inputs and commands, kept and repeated until the host has them.

use super::landings::Landings;
use super::taps::Taps;
use crate::ids::{PeerId, PlayerId, Tick};
use crate::lockstep::clock::{MILLISECOND, Nanos};
use crate::lockstep::cursor::Cursor;
use crate::lockstep::foresight::{Foreseen, Signature};
use crate::lockstep::limits::{
    DATAGRAM_BYTES, MAX_KEPT_COMMAND_BYTES, MAX_KEPT_COMMANDS, MAX_QUEUED_COMMAND_BYTES,
    MAX_QUEUED_COMMANDS, MAX_QUEUED_INPUTS, REPEAT_BYTES,
};
use crate::lockstep::log::{Log, Run};
use crate::lockstep::loss::{LossMeter, wrapped_millis};
use crate::lockstep::orders::{InputChange, InputQueue, read_command, write_command};
use crate::lockstep::outbox::Outbox;
use crate::lockstep::runner::Runner;
use crate::lockstep::upstream::{PLAY_OVERHEAD_BYTES, Play, Upstream};
use crate::wire::Malformed;

const ROOM: usize = DATAGRAM_BYTES - PLAY_OVERHEAD_BYTES;
/// A game that polls a thousand times a second with a moving stick still sends at most 250 packets.
const MIN_SPACING: Nanos = 4 * MILLISECOND;
/// Several of these fit in the silence after which the host drops the held input.
const MAX_SPACING: Nanos = 50 * MILLISECOND;
/// Under Strict, merged changes are sent only while fewer than this wait. That leaves the host's queue
/// room for one change on every tick of the longest delay, and on as many drafts.
const MAX_WAITING_WITH_MERGED: usize = MAX_QUEUED_INPUTS - 2 * 66;
/// With more loss than this, an input is aimed so that its first repeat is in time too.
const AIMED_LOSS: f32 = 0.005;

#[derive(Debug)]
pub(super) struct Uplink {
    taps: Taps,
    /// Input changes that the host has not acknowledged.
    inputs: Log,
    input_cursor: Cursor,
    /// Under Paced: the changes before this one hold a tap, and so may not be skipped.
    taps_until: u64,
    is_aiming: bool,
    landings: Landings,
    /// Under Strict: input changes that have no tick yet.
    uncommitted: InputQueue,
    /// Under Strict: input changes whose tick has not run here, to fill in drafts.
    committed: InputQueue,
    /// Under Strict: the first tick whose input is not yet fixed.
    through: u64,
    /// Once the match has ended: the first tick whose input the host did not get in time.
    unheard_from: Option<u64>,
    /// Commands that have not run here.
    commands: Log,
    command_cursor: Cursor,
    /// With host migration: the last that have.
    ran_commands: Option<Log>,
    /// Whether this session has asked for its seat in the frames. No host seals its commands before that.
    has_arrived: bool,
    loss: LossMeter,
    /// The newest datagram's arrival on this clock less its sending on the host's. It is never 0 once known.
    transit: u16,
    has_news: bool,
    now: Nanos,
    last_sent: Nanos,
    scratch: Vec<u8>,
}

impl Uplink {
    pub(super) fn new() -> Self {
        Self {
            taps: Taps::default(),
            inputs: Log::new(0, 64),
            input_cursor: Cursor::new(0),
            taps_until: 0,
            is_aiming: false,
            landings: Landings::new(),
            uncommitted: InputQueue::new(),
            committed: InputQueue::new(),
            through: 0,
            unheard_from: None,
            commands: Log::new(0, 128),
            command_cursor: Cursor::new(0),
            ran_commands: None,
            has_arrived: false,
            loss: LossMeter::default(),
            transit: 0,
            has_news: false,
            now: 0,
            last_sent: 0,
            scratch: Vec::with_capacity(256),
        }
    }

    pub(super) fn begin_poll(&mut self, now: Nanos) {
        self.now = now;
        self.taps.begin_poll();
    }

    pub(super) fn count_datagram(&mut self, bytes: &[u8], at: Nanos) {
        if let Some(sent) = self.loss.arrived(bytes) {
            self.transit = wrapped_millis(at).wrapping_sub(sent).max(1);
        }
    }

    pub(super) fn set_input(&mut self, input: &[u8]) {
        self.taps.set(input);
    }

    /// Returns whether there was room.
    pub(super) fn command(&mut self, earliest: u64, command: &[u8]) -> bool {
        write_command(&mut self.scratch, earliest, command);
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
        self.commands_with_ticks().map(|(_, command)| command)
    }

    fn commands_with_ticks(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let records = (self.commands.first()..).map_while(|number| self.commands.get(number));
        records.filter_map(|record| read_command(record).ok())
    }

    /// Returns whether that is a change.
    pub(super) fn set_aiming(&mut self, is_aiming: bool) -> bool {
        std::mem::replace(&mut self.is_aiming, is_aiming) != is_aiming
    }

    /// While aiming: the time to allow for a lost datagram, if polls are `gap` apart.
    pub(super) fn repeat_time(&self, gap: Nanos, period: Nanos) -> Option<Nanos> {
        let time = gap.max(period * 3 / 4).min(MAX_SPACING);
        (self.is_aiming).then(|| {
            if self.loss.outgoing() > AIMED_LOSS {
                time
            } else {
                0
            }
        })
    }

    pub(super) fn landings(&mut self) -> &mut Landings {
        &mut self.landings
    }

    pub(super) fn landing_counts(&self) -> (u64, u64) {
        self.landings.counts()
    }

    /// Hands over this player's play in each of the next ticks, as the host is expected to seal it.
    pub(super) fn foresee(
        &self,
        runner: &Runner,
        me: PlayerId,
        depth: usize,
        mut each: impl FnMut(Foreseen<'_>),
    ) {
        let changes = match runner.settings.is_strict() {
            true => &self.committed,
            false => self.landings.changes(),
        };
        let mut next = changes.first();
        let mut held = runner
            .state
            .players
            .get(me.index())
            .and_then(|it| it.input.get());
        let mut commands = self.commands_with_ticks().peekable();
        for tick in (runner.state.tick.0..).take(depth) {
            let mut signature = Signature::default();
            next = changes.peek(next, (Tick(0), Tick(tick)), |input, is_last| {
                if is_last {
                    held = Some(input);
                    each(Foreseen::Input(input));
                } else {
                    signature.add(Some(input));
                    each(Foreseen::Merged(input));
                }
            });
            signature.add_held(held);
            while let Some((_, command)) = commands.next_if(|(earliest, _)| *earliest <= tick) {
                signature.add(Some(command));
                each(Foreseen::Command(command));
            }
            each(Foreseen::End(signature));
        }
    }

    /// Forgets all that was for the match before.
    pub(super) fn next_match(&mut self) {
        self.commands.restart(0);
        self.has_arrived = false;
        self.ran_commands.iter_mut().for_each(|ran| ran.restart(0));
        self.committed.clear();
        self.through = 0;
        self.unheard_from = None;
    }

    /// Takes a welcome from a host that has sealed this many of the member's commands. With `is_first`,
    /// none of those came from this session.
    pub(super) fn welcome(&mut self, sealed: u64, is_first: bool) -> Result<(), Malformed> {
        if is_first {
            self.commands.renumber(sealed);
        } else if !(self.commands.first()..=self.commands.end()).contains(&sealed) {
            return Err(Malformed::Invalid("count of sealed commands"));
        }
        self.command_cursor = Cursor::new(sealed);
        Ok(())
    }

    pub(super) fn arrive(&mut self) {
        self.has_arrived = true;
    }

    pub(super) fn keep_ran_commands(&mut self) {
        (self.ran_commands).get_or_insert_with(|| Log::new(0, MAX_KEPT_COMMANDS as usize + 1));
    }

    /// For a new host that has `sealed` commands. Those that ran here in ticks which it lacks are given again.
    pub(super) fn change_host(&mut self, sealed: u64) {
        self.committed.clear();
        self.through = 0;
        // This player's earlier game may have given more commands to that host than to the one that we came to.
        if !self.has_arrived || sealed > self.commands.end() {
            return self.commands.renumber(sealed);
        }
        if sealed >= self.commands.first() {
            return;
        }
        let mut commands = Log::new(sealed, 128);
        if let Some(ran) = self.ran_commands.as_mut() {
            let room = MAX_QUEUED_COMMAND_BYTES.saturating_sub(self.commands.bytes_from(0));
            let places = (MAX_QUEUED_COMMANDS - self.commands.len()) as u64;
            let first =
                (sealed.max(ran.newest_fitting(room))).max(ran.end().saturating_sub(places));
            (first..)
                .map_while(|it| ran.get(it))
                .for_each(|it| commands.push(it));
            ran.truncate(sealed);
        }
        let pending = (self.commands.first()..).map_while(|it| self.commands.get(it));
        pending.for_each(|it| commands.push(it));
        self.commands = commands;
    }

    pub(super) fn disconnected(&mut self) {
        self.loss = LossMeter::default();
        self.transit = 0;
        self.input_cursor = Cursor::new(self.inputs.first());
    }

    /// Starts over, for a host that has forgotten this player's input.
    pub(super) fn restart_inputs(&mut self) {
        self.inputs.restart(0);
        self.input_cursor = Cursor::new(0);
        self.taps_until = 0;
        self.landings.clear();
        self.uncommitted.clear();
        self.taps.repeat();
    }

    /// Under Strict: the frames need input from now on, beginning with what is held.
    pub(super) fn seat(&mut self) {
        self.uncommitted.clear();
        self.taps.repeat();
    }

    pub(super) fn ack(&mut self, inputs: u64, commands: u64) {
        self.inputs.trim(inputs);
        self.input_cursor.ack(self.inputs.first());
        self.command_cursor.ack(commands.min(self.commands.end()));
    }

    pub(super) fn commands_ran(&mut self, count: u64) {
        if let Some(ran) = &mut self.ran_commands {
            if ran.end() != self.commands.first() {
                ran.restart(self.commands.first());
            }
            let new = (self.commands.first()..count).map_while(|it| self.commands.get(it));
            new.for_each(|command| ran.push(command));
            let oldest = ran.end().saturating_sub(MAX_KEPT_COMMANDS);
            ran.trim(oldest.max(ran.newest_fitting(MAX_KEPT_COMMAND_BYTES)));
        }
        self.commands.trim(count);
        self.command_cursor.ack(self.commands.first());
    }

    /// Queues the input if it has changed. Taps count only while it `is_playing`: none is made up for
    /// after a pause or a load.
    pub(super) fn sample(&mut self, runner: &Runner, earliest: u64, is_playing: bool) {
        let settings = &runner.settings;
        let Some((input, was_tap)) = self.taps.take(self.now, runner.period()) else {
            return;
        };
        let change = InputChange {
            earliest: if settings.is_strict() { 0 } else { earliest },
            ends_tap: was_tap && is_playing,
            input,
        };
        change.encode(&mut self.scratch);
        if settings.is_strict() {
            self.uncommitted.push(&self.scratch);
            if !is_playing {
                self.uncommitted.collapse();
            }
            if self.uncommitted.len() > MAX_QUEUED_INPUTS {
                self.uncommitted.drop_oldest();
            }
            return;
        }
        if change.ends_tap {
            self.taps_until = self.inputs.end();
        }
        if self.is_aiming {
            self.landings.push(self.inputs.end(), &self.scratch);
        }
        self.inputs.push(&self.scratch);
        self.has_news = true;
    }

    /// Under Strict: fixes the input for `tick`. Returns false if the host has let too many pile up.
    pub(super) fn commit(&mut self, runner: &Runner, tick: u64) -> bool {
        if tick >= self.through {
            self.sample(runner, 0, true);
            self.through = tick + 1;
            self.has_news = true;
            self.uncommitted.take(Tick(0), Tick(0), |input, is_last| {
                if is_last || self.inputs.len().max(self.committed.len()) < MAX_WAITING_WITH_MERGED
                {
                    let change = InputChange {
                        earliest: tick,
                        ends_tap: false,
                        input,
                    };
                    change.encode(&mut self.scratch);
                    self.inputs.push(&self.scratch);
                    self.committed.push(&self.scratch);
                }
            });
        }
        self.inputs.len() <= MAX_QUEUED_INPUTS
    }

    pub(super) fn has_committed(&self, tick: Tick) -> bool {
        tick.0 < self.through
    }

    /// The host has ended the match, and sealed our drafts with the inputs that it has acknowledged.
    pub(super) fn make_final(&mut self) {
        let unheard = self
            .inputs
            .front()
            .and_then(|it| InputChange::decode(it).ok());
        self.unheard_from = Some(unheard.map_or(self.through, |change| change.earliest));
    }

    pub(super) fn is_final(&self) -> bool {
        self.unheard_from.is_some()
    }

    /// Under Strict: hands `each` the changes of input at `tick`. Ask for each tick in turn.
    pub(super) fn take_committed(&mut self, tick: Tick, mut each: impl FnMut(&[u8])) {
        self.committed.drop_before(tick);
        let was_heard = self.unheard_from.is_none_or(|from| tick.0 < from);
        self.committed.take(tick, tick, |input, _| {
            if was_heard {
                each(input);
            }
        });
    }

    /// Whether a datagram is due. News goes at once, repeats each tick, and bare acknowledgements every other.
    pub(super) fn is_due(&self, runner: &Runner, is_local: bool, has_gap: bool) -> bool {
        let (settings, period) = (&runner.settings, runner.period());
        let has_repeats = settings.is_strict()
            || has_gap
            || !self.inputs.is_empty()
            || self.command_cursor.acked() < self.commands.end();
        let spacing = match (self.has_news, has_repeats) {
            (true, _) if settings.is_strict() || is_local => 0,
            (true, _) => MIN_SPACING.min(period / 2),
            (false, true) => period * 3 / 4,
            (false, false) => period * 7 / 4,
        };
        self.now - self.last_sent >= spacing.min(MAX_SPACING)
    }

    pub(super) fn send(
        &mut self,
        (is_strict, is_local): (bool, bool),
        progress: Play<'static>,
        outbox: &mut Outbox,
    ) {
        self.last_sent = self.now;
        self.has_news = false;
        let inputs = if is_strict {
            // Repeats go ahead of the reliable path, and are no use to a host that still waits for that.
            let is_choked = self.input_cursor.secured_bytes(&self.inputs) > ROOM;
            let repeats = if is_choked { 0 } else { ROOM };
            self.input_cursor
                .send_unbroken(&self.inputs, (ROOM, repeats), |inputs| {
                    send_reliably(outbox, Play { inputs, ..progress });
                })
        } else {
            // The newest input wins, so old ones that don't fit are skipped, unless one is a tap.
            if self.inputs.first() >= self.taps_until || self.inputs.len() > MAX_QUEUED_INPUTS {
                self.ack(self.inputs.newest_fitting(ROOM), 0);
            }
            self.inputs.oldest_fitting(ROOM)
        };
        let room = (ROOM - inputs.records.len(), REPEAT_BYTES);
        let commands = self
            .command_cursor
            .send_unbroken(&self.commands, room, |commands| {
                send_reliably(
                    outbox,
                    Play {
                        commands,
                        ..progress
                    },
                );
            });
        let play = Play {
            sent_at: (self.is_aiming && !is_local).then(|| wrapped_millis(self.now)),
            through: self.through,
            inputs,
            commands,
            ..progress
        };
        outbox.send(PeerId::HOST, false, |out| {
            Upstream::Play(play).encode(out);
            out.extend(self.loss.stamp(self.transit));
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

fn send_reliably(outbox: &mut Outbox, play: Play<'_>) {
    outbox.send(PeerId::HOST, true, |out| Upstream::Play(play).encode(out));
}
