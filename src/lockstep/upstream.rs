//! What a peer sends to the host.

use super::limits::MAX_CHAT_BYTES;
use super::log::{Run, read_number};
use crate::ids::Tick;
use crate::wire::{Malformed, Reader, Writer};

/// A peer's progress, with its inputs and commands. It usually travels as a datagram.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Play<'a> {
    /// The first frame not yet received.
    pub(crate) received: u64,
    /// Received frames that have not run.
    pub(crate) unrun: u64,
    /// How late this computer runs its ticks, in milliseconds.
    pub(crate) strain_ms: u64,
    /// Under Strict: with the inputs up to the end of this run, every tick before this one has its input.
    pub(crate) through: u64,
    pub(crate) inputs: Run<'a>,
    pub(crate) commands: Run<'a>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Upstream<'a> {
    Play(Play<'a>),
    Ready(bool),
    /// Loaded and caught up.
    Arrived,
    Pause(bool),
    Checksum(Tick, u64),
    /// Encoded part sums, or nothing if they are no longer at hand.
    Parts(Tick, &'a [u8]),
    /// The snapshot that would have ended before this frame is not coming.
    SaveFailed(u64),
    Chat(&'a str),
    GotEvidence,
    GotGameSettings,
}

/// The most that a [`Play`] takes besides its records.
pub(crate) const PLAY_OVERHEAD_BYTES: usize = 62;

// A first byte with its top bit set is a `Play`, and its other bits say which fields follow.
const PLAY: u8 = 0x80;
const HAS_THROUGH: u8 = 1;
const HAS_INPUTS: u8 = 2;
const HAS_COMMANDS: u8 = 4;
/// Kinds from here up to `PLAY` may be ignored by a host that doesn't know them.
pub(crate) const FIRST_OPTIONAL_KIND: u8 = 0x40;

impl<'a> Upstream<'a> {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Play(play) => play.encode(out),
            Self::Ready(ready) => out.extend([1, ready.into()]),
            Self::Arrived => out.push(2),
            Self::GotEvidence => out.push(8),
            Self::GotGameSettings => out.push(9),
            Self::Pause(paused) => out.extend([3, paused.into()]),
            Self::Checksum(tick, sum) => {
                out.push(4);
                out.put_varint(tick.0);
                out.put_u64(sum);
            }
            Self::Parts(tick, parts) => {
                out.push(5);
                out.put_varint(tick.0);
                out.put_blob(parts);
            }
            Self::SaveFailed(frame) => {
                out.push(6);
                out.put_varint(frame);
            }
            Self::Chat(text) => {
                out.push(7);
                out.put_text(text);
            }
        }
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Option<Self>, Malformed> {
        let reader = &mut Reader::new(bytes);
        Ok(Some(match reader.u8()? {
            1 => Self::Ready(reader.bool()?),
            2 => Self::Arrived,
            3 => Self::Pause(reader.bool()?),
            4 => Self::Checksum(Tick(read_number(reader)?), reader.u64()?),
            5 => Self::Parts(
                Tick(read_number(reader)?),
                reader.blob("the part sums' size", usize::MAX)?,
            ),
            6 => Self::SaveFailed(read_number(reader)?),
            7 => Self::Chat(reader.text("a chat line's length", MAX_CHAT_BYTES)?),
            8 => Self::GotEvidence,
            9 => Self::GotGameSettings,
            flags @ PLAY.. => Self::Play(Play::decode(flags, reader)?),
            FIRST_OPTIONAL_KIND.. => return Ok(None),
            _ => return Err(Malformed::Invalid("lockstep message")),
        }))
    }
}

impl<'a> Play<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        let has_through = self.through != 0;
        let has_inputs = has_through || !self.inputs.records.is_empty();
        let has_commands = !self.commands.records.is_empty();
        let flag = |flag, set: bool| if set { flag } else { 0 };
        out.push(
            PLAY | flag(HAS_THROUGH, has_through)
                | flag(HAS_INPUTS, has_inputs)
                | flag(HAS_COMMANDS, has_commands),
        );
        out.put_varint(self.received);
        out.put_varint(self.unrun);
        out.put_varint(self.strain_ms);
        if has_through {
            out.put_varint(self.through);
        }
        if has_inputs {
            self.inputs.encode(out);
        }
        if has_commands {
            self.commands.encode(out);
        }
    }

    fn decode(flags: u8, reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let mut play = Self {
            received: read_number(reader)?,
            unrun: read_number(reader)?,
            strain_ms: read_number(reader)?,
            ..Self::default()
        };
        if flags & HAS_THROUGH != 0 {
            play.through = read_number(reader)?;
        }
        if flags & HAS_INPUTS != 0 {
            play.inputs = Run::decode(reader)?;
        }
        if flags & HAS_COMMANDS != 0 {
            play.commands = Run::decode(reader)?;
        }
        Ok(play)
    }
}

/// An input or a command as one record: the earliest tick on which it may run, then its bytes.
pub(crate) fn write_order(out: &mut Vec<u8>, earliest: u64, payload: &[u8]) {
    out.clear();
    out.put_varint(earliest);
    out.extend_from_slice(payload);
}

pub(crate) fn read_order(record: &[u8]) -> Result<(u64, &[u8]), Malformed> {
    let mut reader = Reader::new(record);
    Ok((read_number(&mut reader)?, reader.rest()))
}
