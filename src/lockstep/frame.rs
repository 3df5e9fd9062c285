//! A sealed frame: everything that happens at one point of the match, encoded once for all.

use super::limits::{MAX_COMMAND_BYTES, MAX_INPUT_BYTES, MAX_MEMBERS};
use crate::ids::PlayerId;
use crate::reason::Reason;
use crate::text::{MAX_NAME_BYTES, clean_name};
use crate::wire::{Malformed, Reader, Writer};

/// A change in who plays. It happens on the same tick for every peer and in the replay.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum RosterChange {
    /// A new player takes a seat. Those who start the match join on its first tick.
    #[non_exhaustive]
    Joined {
        /// The seat.
        player: PlayerId,
        /// Their name.
        name: String,
    },
    /// A player is gone for good, and the seat is free.
    #[non_exhaustive]
    Left {
        /// The seat.
        player: PlayerId,
        /// Why.
        reason: Reason,
    },
    /// A player lost the connection. The seat is held, and its input is the default meanwhile.
    #[non_exhaustive]
    Dropped {
        /// The seat.
        player: PlayerId,
        /// Why.
        reason: Reason,
    },
    /// A dropped player is back.
    #[non_exhaustive]
    Returned {
        /// The seat.
        player: PlayerId,
    },
}

impl RosterChange {
    /// The seat that changed.
    pub fn player(&self) -> PlayerId {
        let (Self::Joined { player, .. }
        | Self::Left { player, .. }
        | Self::Dropped { player, .. }
        | Self::Returned { player }) = self;
        *player
    }
}

/// What a frame holds besides inputs and commands. Requests apply to the state after the frame.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Control {
    Roster(RosterChange),
    Paused(PlayerId),
    Resumed(PlayerId),
    /// Everyone takes a checksum, although the interval does not call for one.
    Check,
    /// This player saves a snapshot for the host.
    Save(PlayerId),
    /// This player dumps its state for the host.
    Dump(PlayerId),
    /// This player stops and waits for a snapshot.
    Reload(PlayerId),
    /// This player has caught up after a reload, and gives input and checksums again.
    Reloaded(PlayerId),
    End(Reason),
}

pub(crate) fn read_player(reader: &mut Reader<'_>) -> Result<PlayerId, Malformed> {
    Ok(PlayerId(reader.bounded("a player", MAX_MEMBERS - 1)? as u16))
}

pub(crate) fn read_name(reader: &mut Reader<'_>) -> Result<String, Malformed> {
    Ok(clean_name(reader.text("a name's length", MAX_NAME_BYTES)?))
}

impl Control {
    fn encode(&self, out: &mut Vec<u8>) {
        let (tag, player) = match self {
            Self::Roster(RosterChange::Joined { player, .. }) => (1, Some(player)),
            Self::Roster(RosterChange::Left { player, .. }) => (2, Some(player)),
            Self::Roster(RosterChange::Dropped { player, .. }) => (3, Some(player)),
            Self::Roster(RosterChange::Returned { player }) => (4, Some(player)),
            Self::Paused(player) => (5, Some(player)),
            Self::Resumed(player) => (6, Some(player)),
            Self::Check => (7, None),
            Self::Save(player) => (8, Some(player)),
            Self::Dump(player) => (9, Some(player)),
            Self::Reload(player) => (10, Some(player)),
            Self::Reloaded(player) => (11, Some(player)),
            Self::End(_) => (12, None),
        };
        out.put_section(tag, true, |out| {
            if let Some(player) = player {
                out.put_varint(player.0.into());
            }
            match self {
                Self::Roster(RosterChange::Joined { name, .. }) => out.put_text(name),
                Self::Roster(
                    RosterChange::Left { reason, .. } | RosterChange::Dropped { reason, .. },
                )
                | Self::End(reason) => reason.encode(out),
                _ => {}
            }
        });
    }

    /// `None` for a control from a later version that may be passed over.
    fn decode(reader: &mut Reader<'_>) -> Result<Option<Self>, Malformed> {
        let mut section = reader.section()?.ok_or(Malformed::Truncated)?;
        let body = &mut section.body;
        Ok(Some(match section.tag {
            1 => Self::Roster(RosterChange::Joined {
                player: read_player(body)?,
                name: read_name(body)?,
            }),
            2 => Self::Roster(RosterChange::Left {
                player: read_player(body)?,
                reason: Reason::decode(body)?,
            }),
            3 => Self::Roster(RosterChange::Dropped {
                player: read_player(body)?,
                reason: Reason::decode(body)?,
            }),
            4 => Self::Roster(RosterChange::Returned {
                player: read_player(body)?,
            }),
            5 => Self::Paused(read_player(body)?),
            6 => Self::Resumed(read_player(body)?),
            7 => Self::Check,
            8 => Self::Save(read_player(body)?),
            9 => Self::Dump(read_player(body)?),
            10 => Self::Reload(read_player(body)?),
            11 => Self::Reloaded(read_player(body)?),
            12 => Self::End(Reason::decode(body)?),
            _ => return section.skip().map(|()| None),
        }))
    }
}

const ADVANCES: u64 = 1;
const HAS_COMMANDS: u64 = 2;
const HAS_CONTROLS: u64 = 4;
/// A draft: the frame lacks its receiver's own input, which the receiver fills in.
const DRAFT: u64 = 8;
const ONE_INPUT: u64 = 16;
const MAX_CONTROLS: usize = 4 * MAX_MEMBERS;
/// The largest command budget, spent on empty commands, plus every player's least share.
const MAX_PIECES: usize = 64 * 1024;

/// One thing in a frame, in the order in which they take effect.
#[derive(Debug, PartialEq)]
pub(crate) enum Item<'a> {
    Control(Control),
    /// A command, or a piece of one that is not its `last`.
    Command {
        player: PlayerId,
        piece: &'a [u8],
        last: bool,
    },
    /// A player's new input, or `None` for the default.
    Input(PlayerId, Option<&'a [u8]>),
}

/// An encoded frame whose head has been read.
#[derive(Debug)]
pub(crate) struct Frame<'a> {
    head: u64,
    body: Reader<'a>,
}

impl<'a> Frame<'a> {
    pub(crate) fn open(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut body = Reader::new(bytes);
        let head = body.bounded("a frame's head", (MAX_MEMBERS + 1) * ONE_INPUT as usize)? as u64;
        Ok(Self { head, body })
    }

    /// Whether a tick runs. A paused or ending match seals frames without one.
    pub(crate) fn advances(&self) -> bool {
        self.head & ADVANCES != 0
    }

    pub(crate) fn is_draft(&self) -> bool {
        self.head & DRAFT != 0
    }

    pub(crate) fn ends_match(&self) -> Result<bool, Malformed> {
        let mut ends = false;
        if !self.advances() {
            self.for_each(|item| {
                ends |= matches!(item, Item::Control(Control::End(_)));
                Ok(())
            })?;
        }
        Ok(ends)
    }

    /// Writes the finished form of a draft, in which `player`'s input changes to `input` if there is one.
    pub(crate) fn complete(&self, player: PlayerId, input: Option<&[u8]>, out: &mut Vec<u8>) {
        out.clear();
        out.put_varint((self.head & !DRAFT) + input.map_or(0, |_| ONE_INPUT));
        out.extend_from_slice(self.body.rest());
        if input.is_some() {
            put_input(out, player, input);
        }
    }

    pub(crate) fn for_each(
        &self,
        mut each: impl FnMut(Item<'a>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut body = self.body.clone();
        if self.head & HAS_CONTROLS != 0 {
            for _ in 0..body.bounded("the number of controls", MAX_CONTROLS)? {
                if let Some(control) = Control::decode(&mut body)? {
                    each(Item::Control(control))?;
                }
            }
        }
        if self.head & HAS_COMMANDS != 0 {
            for _ in 0..body.bounded("the number of commands", MAX_PIECES)? {
                let head = body.bounded("a command's head", 2 * MAX_MEMBERS - 1)?;
                each(Item::Command {
                    player: PlayerId(head as u16 >> 1),
                    piece: body.blob("a command's length", MAX_COMMAND_BYTES)?,
                    last: head & 1 == 0,
                })?;
            }
        }
        for _ in 0..self.head / ONE_INPUT {
            each(Item::Input(read_player(&mut body)?, read_input(&mut body)?))?;
        }
        body.finish()
    }
}

fn put_input(out: &mut Vec<u8>, player: PlayerId, input: Option<&[u8]>) {
    out.put_varint(player.0.into());
    put_optional_input(out, input);
}

pub(crate) fn put_optional_input(out: &mut Vec<u8>, input: Option<&[u8]>) {
    out.put_varint(input.map_or(0, |bytes| bytes.len() as u64 + 1));
    out.extend_from_slice(input.unwrap_or_default());
}

pub(crate) fn read_input<'a>(reader: &mut Reader<'a>) -> Result<Option<&'a [u8]>, Malformed> {
    let len = reader.bounded("an input's length", MAX_INPUT_BYTES + 1)?;
    len.checked_sub(1).map(|len| reader.bytes(len)).transpose()
}

#[derive(Debug)]
struct Group {
    count: u64,
    bytes: Vec<u8>,
}

impl Default for Group {
    fn default() -> Self {
        Self {
            count: 0,
            bytes: Vec::with_capacity(2048),
        }
    }
}

impl Group {
    fn next(&mut self) -> &mut Vec<u8> {
        self.count += 1;
        &mut self.bytes
    }

    fn drain_into(&mut self, out: &mut Vec<u8>, counted: bool) {
        if counted && self.count > 0 {
            out.put_varint(self.count);
        }
        out.append(&mut self.bytes);
        self.count = 0;
    }
}

/// Builds frames, one after another, in the same buffers.
#[derive(Debug, Default)]
pub(crate) struct FrameWriter {
    controls: Group,
    commands: Group,
    inputs: Group,
}

impl FrameWriter {
    pub(crate) fn control(&mut self, control: &Control) {
        control.encode(self.controls.next());
    }

    pub(crate) fn command(&mut self, player: PlayerId, piece: &[u8], last: bool) {
        let out = self.commands.next();
        out.put_varint(u64::from(player.0) << 1 | u64::from(!last));
        out.put_blob(piece);
    }

    pub(crate) fn input(&mut self, player: PlayerId, input: Option<&[u8]>) {
        put_input(self.inputs.next(), player, input);
    }

    pub(crate) fn finish(&mut self, advances: bool, draft: bool, out: &mut Vec<u8>) {
        let flag = |flag, set: bool| if set { flag } else { 0 };
        out.clear();
        out.put_varint(
            (self.inputs.count * ONE_INPUT)
                | flag(ADVANCES, advances)
                | flag(HAS_COMMANDS, self.commands.count > 0)
                | flag(HAS_CONTROLS, self.controls.count > 0)
                | flag(DRAFT, draft),
        );
        self.controls.drain_into(out, true);
        self.commands.drain_into(out, true);
        self.inputs.drain_into(out, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_completed_draft_is_the_frame_that_would_have_been_sealed() {
        let build = |draft: bool| {
            let (mut writer, mut out) = (FrameWriter::default(), Vec::new());
            writer.control(&Control::Resumed(PlayerId(0)));
            writer.command(PlayerId(2), b"go", true);
            (0..7).for_each(|player| writer.input(PlayerId(player), None));
            if !draft {
                writer.input(PlayerId(9), Some(b"up"));
            }
            writer.finish(true, draft, &mut out);
            out
        };
        let (draft, mut completed) = (build(true), Vec::new());
        let draft = Frame::open(&draft).unwrap();
        assert!(draft.is_draft());
        draft.complete(PlayerId(9), Some(b"up"), &mut completed);
        assert_eq!(completed, build(false));
    }
}
