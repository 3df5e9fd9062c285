//! What a peer sends to the host.

use super::cursor::Gap;
use super::directive::Directive;
use super::limits::{MAX_BACKLOG_FRAMES, MAX_CHAT_BYTES};
use super::log::{Run, read_number};
use super::occupant::{read_list, read_member_data, read_member_id};
use super::speed::{Speed, TickLoad};
use super::succession::Readiness;
use super::testimony::Testimony;
use crate::ids::{MemberId, Tick};
use crate::wire::{Malformed, Reader, Writer};

/// A peer's progress, with its inputs and commands. It usually travels as a datagram.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Play<'a> {
    /// The first frame not yet received.
    pub(crate) received: u64,
    pub(crate) gap: Gap,
    /// Received frames that have not run.
    pub(crate) unrun: u64,
    /// How late this computer runs its ticks, in milliseconds.
    pub(crate) strain_ms: u64,
    pub(crate) load: TickLoad,
    /// From a player who aims: the time in wrapping milliseconds, for the host to echo.
    pub(crate) sent_at: Option<u16>,
    /// Under Strict: with the inputs up to the end of this run, every tick before this one has its input.
    pub(crate) through: u64,
    pub(crate) inputs: Run<'a>,
    pub(crate) commands: Run<'a>,
}

/// A line of chat, for these members or for all.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ChatLine<'a> {
    pub(crate) text: &'a str,
    pub(crate) to: Option<Vec<MemberId>>,
}

impl<'a> ChatLine<'a> {
    /// It ends its message.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_text(self.text);
        if let Some(to) = &self.to {
            out.put_varint(to.len() as u64);
            to.iter().for_each(|member| out.put_varint(member.0));
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let text = reader.text("a chat line's length", MAX_CHAT_BYTES)?;
        let to = (!reader.is_empty()).then(|| read_list(reader, read_member_id));
        let to = to.transpose()?;
        Ok(Self { text, to })
    }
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
    Chat(ChatLine<'a>),
    GotEvidence,
    GotGameSettings,
    Data(&'a [u8]),
    /// How many bytes of its snapshot have come.
    Downloaded(u64),
    /// It has run the last match to its end, and can be welcomed to the next.
    Finished,
    Speed(Speed),
    /// It has the list of successors with this version.
    GotSuccession(u64),
    /// As a successor it listens, or with `None` it can't.
    StandsBy(Option<Readiness>),
    /// From a room's leader.
    Direct(Directive),
    /// The answer to a recall.
    Testimony(Box<Testimony>),
}

/// The most that a [`Play`] takes besides its records.
pub(crate) const PLAY_OVERHEAD_BYTES: usize = 78;

// A first byte with its top bit set is a `Play`, and its other bits say which fields follow.
const PLAY: u8 = 0x80;
const HAS_THROUGH: u8 = 1;
const HAS_INPUTS: u8 = 2;
const HAS_COMMANDS: u8 = 4;
const HAS_GAP: u8 = 8;
const HAS_LOAD: u8 = 16;
const HAS_TIME: u8 = 32;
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
            Self::Chat(ref line) => {
                out.push(7);
                line.encode(out);
            }
            Self::Data(data) => {
                out.push(10);
                out.put_blob(data);
            }
            Self::Downloaded(bytes) => {
                out.push(11);
                out.put_varint(bytes);
            }
            Self::Finished => out.push(12),
            Self::Speed(speed) => {
                out.push(13);
                speed.encode(out);
            }
            Self::GotSuccession(version) => {
                out.push(14);
                out.put_varint(version);
            }
            Self::StandsBy(readiness) => {
                out.extend([15, readiness.is_some().into()]);
                readiness.iter().for_each(|it| it.encode(out));
            }
            Self::Direct(ref directive) => {
                out.push(16);
                directive.encode(out);
            }
            Self::Testimony(ref testimony) => {
                out.push(17);
                testimony.encode(out);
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
            7 => Self::Chat(ChatLine::decode(reader)?),
            8 => Self::GotEvidence,
            9 => Self::GotGameSettings,
            10 => Self::Data(read_member_data(reader)?),
            11 => Self::Downloaded(read_number(reader)?),
            12 => Self::Finished,
            13 => Self::Speed(Speed::decode(reader)?),
            14 => Self::GotSuccession(read_number(reader)?),
            15 => Self::StandsBy(
                reader
                    .bool()?
                    .then(|| Readiness::decode(reader))
                    .transpose()?,
            ),
            16 => Self::Direct(Directive::decode(reader)?),
            17 => Self::Testimony(Box::new(Testimony::decode(reader)?)),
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
        let (has_gap, has_load) = (self.gap.len > 0, self.load != TickLoad::default());
        let flag = |flag, set: bool| if set { flag } else { 0 };
        out.push(
            PLAY | flag(HAS_THROUGH, has_through)
                | flag(HAS_INPUTS, has_inputs)
                | flag(HAS_COMMANDS, has_commands)
                | flag(HAS_GAP, has_gap)
                | flag(HAS_LOAD, has_load)
                | flag(HAS_TIME, self.sent_at.is_some()),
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
        if has_gap {
            out.put_varint(self.gap.len.min(MAX_BACKLOG_FRAMES));
            out.put_varint(self.gap.held);
        }
        if has_load {
            self.load.encode(out);
        }
        out.extend(self.sent_at.iter().flat_map(|it| it.to_le_bytes()));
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
        if flags & HAS_GAP != 0 {
            play.gap.len = read_number(reader)?;
            play.gap.held = reader.varint()?;
        }
        if flags & HAS_LOAD != 0 {
            play.load = TickLoad::decode(reader)?;
        }
        if flags & HAS_TIME != 0 {
            play.sent_at = Some(u16::from_le_bytes(reader.array()?));
        }
        Ok(play)
    }
}
