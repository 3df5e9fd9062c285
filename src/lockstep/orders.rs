//! One player's inputs and commands while they wait for their tick.
//!
//! Each is a record: the earliest tick on which it may run, then the game's bytes.

use super::limits::{
    MAX_COMMAND_BYTES, MAX_INPUT_BYTES, MAX_MERGED_BYTES, MAX_MERGED_INPUTS,
    MAX_QUEUED_COMMAND_BYTES, MAX_QUEUED_COMMANDS,
};
use super::log::{Log, Run, read_number};
use crate::ids::Tick;
use crate::wire::{Malformed, Reader, Writer};

/// With more changes waiting than this, taps are merged like any others, so that the input recovers.
const MAX_TAP_BACKLOG: usize = 64;

/// A change of input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct InputChange<'a> {
    pub(crate) earliest: u64,
    /// The value before it was a tap, which must have a tick to itself.
    pub(crate) ends_tap: bool,
    pub(crate) input: &'a [u8],
}

impl<'a> InputChange<'a> {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.clear();
        out.put_varint(self.earliest << 1 | u64::from(self.ends_tap));
        out.extend_from_slice(self.input);
    }

    pub(crate) fn decode(record: &'a [u8]) -> Result<Self, Malformed> {
        let mut reader = Reader::new(record);
        let head = reader.varint()?;
        check_len(reader.rest(), "an input's length", MAX_INPUT_BYTES)?;
        Ok(Self {
            earliest: head >> 1,
            ends_tap: head & 1 == 1,
            input: reader.rest(),
        })
    }
}

/// Changes of input, numbered, from which each tick takes those that are due.
#[derive(Debug)]
pub(crate) struct InputQueue(Log);

impl InputQueue {
    pub(crate) fn new() -> Self {
        Self(Log::new(0, 64))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// The number of the next change.
    pub(crate) fn end(&self) -> u64 {
        self.0.end()
    }

    pub(crate) fn clear(&mut self) {
        self.0.restart(0);
    }

    /// Takes `number` for that of the next change, because the sender skipped some.
    pub(crate) fn skip_to(&mut self, number: u64) {
        self.0.renumber(number - self.0.len() as u64);
    }

    pub(crate) fn push(&mut self, record: &[u8]) {
        self.0.push(record);
    }

    pub(crate) fn drop_oldest(&mut self) {
        self.0.pop();
    }

    fn get(&self, number: u64) -> Option<InputChange<'_>> {
        InputChange::decode(self.0.get(number)?).ok()
    }

    /// The changes with their numbers, oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, InputChange<'_>)> {
        (self.0.first()..).map_while(|number| Some((number, self.get(number)?)))
    }

    pub(crate) fn first(&self) -> u64 {
        self.0.first()
    }

    pub(crate) fn drop_through(&mut self, number: u64) {
        self.0.trim(number + 1);
    }

    /// Forgets the changes that were meant for a tick before this one.
    pub(crate) fn drop_before(&mut self, tick: Tick) {
        while (self.get(self.0.first())).is_some_and(|change| change.earliest < tick.0) {
            self.0.pop();
        }
    }

    /// While no tick runs: forgets the changes that a later one has replaced, but for taps.
    pub(crate) fn collapse(&mut self) {
        while (self.get(self.0.first() + 1)).is_some_and(|next| !next.ends_tap) {
            self.0.pop();
        }
    }

    /// Takes the changes that are due at `tick`, up to the first tap, and hands them to `each`, oldest
    /// first, with whether it is the last. Of those before the last, only the newest few are handed
    /// over, and none that was meant for a tick before `since`.
    pub(crate) fn take(&mut self, since: Tick, tick: Tick, each: impl FnMut(&[u8], bool)) {
        self.0.trim(self.peek(self.0.first(), (since, tick), each));
    }

    /// As [`take`](Self::take) would if the change `first` were the oldest. Returns the first that is left.
    pub(crate) fn peek<'a>(
        &'a self,
        first: u64,
        (since, tick): (Tick, Tick),
        mut each: impl FnMut(&'a [u8], bool),
    ) -> u64 {
        let stops_at_taps = self.0.end() - first <= MAX_TAP_BACKLOG as u64;
        let goes_in = |&number: &u64| {
            self.get(number).is_some_and(|change| {
                let must_wait = change.ends_tap && stops_at_taps && number > first;
                change.earliest <= tick.0 && !must_wait
            })
        };
        let Some(last) = (first..).take_while(goes_in).last() else {
            return first;
        };
        let mut bytes = 0;
        let merged = (first..last).rev().take(MAX_MERGED_INPUTS);
        let merged = merged.take_while(|&number| {
            self.get(number).is_some_and(|change| {
                bytes += change.input.len();
                change.earliest >= since.0 && bytes <= MAX_MERGED_BYTES
            })
        });
        for number in merged.last().unwrap_or(last)..=last {
            if let Some(change) = self.get(number) {
                each(change.input, number == last);
            }
        }
        last + 1
    }
}

pub(crate) fn write_command(out: &mut Vec<u8>, earliest: u64, command: &[u8]) {
    out.clear();
    out.put_varint(earliest);
    out.extend_from_slice(command);
}

pub(crate) fn read_command(record: &[u8]) -> Result<(u64, &[u8]), Malformed> {
    let mut reader = Reader::new(record);
    Ok((read_number(&mut reader)?, reader.rest()))
}

/// On the host: a player's commands that are not sealed, numbered from that player's first.
#[derive(Debug)]
pub(crate) struct CommandQueue {
    commands: Log,
    /// How much of the first is sealed.
    offset: usize,
}

impl CommandQueue {
    pub(crate) fn new() -> Self {
        Self {
            commands: Log::new(0, 96),
            offset: 0,
        }
    }

    /// For a player of whom `sealed` commands are sealed, and `offset` bytes of the next.
    pub(crate) fn resumed(sealed: u64, offset: usize) -> Self {
        Self {
            commands: Log::new(sealed, 96),
            offset,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    pub(crate) fn unsealed_bytes(&self) -> usize {
        self.commands.bytes_from(0).saturating_sub(self.offset)
    }

    /// Those that are not sealed whole.
    pub(crate) fn unsealed(&self) -> Run<'_> {
        self.commands
            .run(self.commands.first()..self.commands.end())
    }

    /// Whether only a part of the first is sealed.
    pub(crate) fn is_cut(&self) -> bool {
        self.offset > 0
    }

    /// How many are sealed whole.
    pub(crate) fn sealed(&self) -> u64 {
        self.commands.first()
    }

    /// How many have come.
    pub(crate) fn received(&self) -> u64 {
        self.commands.end()
    }

    /// Takes the command if it is the next one.
    pub(crate) fn receive(&mut self, number: u64, record: &[u8]) -> Result<(), Malformed> {
        if number == self.commands.end() {
            let command = read_command(record)?.1;
            check_len(command, "a command's length", MAX_COMMAND_BYTES)?;
            if self.commands.is_empty() && command.len() < self.offset {
                return Err(Malformed::Invalid("rest of a command"));
            }
            self.commands.push(record);
        }
        if self.commands.len() > MAX_QUEUED_COMMANDS
            || self.commands.bytes_from(0) > MAX_QUEUED_COMMAND_BYTES
        {
            return Err(Malformed::Invalid("amount of waiting commands"));
        }
        Ok(())
    }

    /// The unsealed rest of the first command, if it may run at `tick`.
    pub(crate) fn due(&self, tick: Tick) -> Option<&[u8]> {
        let (earliest, command) = read_command(self.commands.front()?).ok()?;
        (earliest <= tick.0).then(|| &command[self.offset..])
    }

    /// Notes that `len` more bytes of the first command are sealed, and whether they were its last.
    pub(crate) fn advance(&mut self, len: usize, is_last: bool) {
        self.offset += len;
        if is_last {
            self.offset = 0;
            self.commands.pop();
        }
    }

    /// Forgets what is not sealed whole. A player who returns sends it again.
    pub(crate) fn discard(&mut self) {
        self.commands.restart(self.commands.first());
        self.offset = 0;
    }
}

fn check_len(bytes: &[u8], what: &'static str, limit: usize) -> Result<(), Malformed> {
    let (value, limit) = (bytes.len() as u64, limit as u64);
    if value > limit {
        return Err(Malformed::OverLimit { what, value, limit });
    }
    Ok(())
}
