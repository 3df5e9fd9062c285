//! A sealed frame: everything that happens at one point of the match, encoded once for all.

use super::control::Control;
use super::limits::{MAX_COMMAND_BYTES, MAX_INPUT_BYTES, MAX_MEMBERS, MAX_MERGED_INPUTS};
use super::occupant::read_player;
use super::speed::Speed;
use crate::ids::PlayerId;
use crate::wire::{Malformed, Reader, Writer};

const ADVANCES: u64 = 1;
const HAS_COMMANDS: u64 = 2;
const HAS_CONTROLS: u64 = 4;
/// A draft: the frame lacks its receiver's own input, which the receiver fills in.
const DRAFT: u64 = 8;
const ONE_INPUT: u64 = 16;
const MAX_INPUTS: usize = (MAX_MERGED_INPUTS + 1) * MAX_MEMBERS;
const MAX_CONTROLS: usize = 4 * MAX_MEMBERS;
/// The largest command budget, spent on empty commands, plus every player's least share.
const MAX_PIECES: usize = 64 * 1024;

/// One thing in a frame, in the order in which they take effect.
#[derive(Debug, PartialEq)]
pub(crate) enum FrameItem<'a> {
    Control(Control),
    /// A command, or a piece of one that is not its `last`.
    Command {
        player: PlayerId,
        piece: &'a [u8],
        last: bool,
    },
    /// A player's new input, or `None` for the default. Of several in a row, the tick runs with the last.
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
        let head = body.bounded("a frame's head", (MAX_INPUTS + 1) * ONE_INPUT as usize)? as u64;
        Ok(Self { head, body })
    }

    /// Whether a tick runs. A paused or ending match seals frames without one.
    pub(crate) fn advances(&self) -> bool {
        self.head & ADVANCES != 0
    }

    pub(crate) fn is_draft(&self) -> bool {
        self.head & DRAFT != 0
    }

    pub(crate) fn has_controls(&self) -> bool {
        self.head & HAS_CONTROLS != 0
    }

    pub(crate) fn ends_match(&self) -> Result<bool, Malformed> {
        let mut ends = false;
        if !self.advances() {
            self.for_each(|item| {
                ends |= matches!(item, FrameItem::Control(Control::End(_)));
                Ok(())
            })?;
        }
        Ok(ends)
    }

    /// The speed that it sets, if any.
    pub(crate) fn speed(&self) -> Result<Option<Speed>, Malformed> {
        let mut speed = None;
        if self.has_controls() {
            self.for_each(|item| {
                if let FrameItem::Control(Control::Speed(set)) = item {
                    speed = Some(set);
                }
                Ok(())
            })?;
        }
        Ok(speed)
    }

    pub(crate) fn for_each(
        &self,
        mut each: impl FnMut(FrameItem<'a>) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut body = self.body.clone();
        if self.has_controls() {
            for _ in 0..body.bounded("the number of controls", MAX_CONTROLS)? {
                if let Some(control) = Control::decode(&mut body)? {
                    each(FrameItem::Control(control))?;
                }
            }
        }
        if self.head & HAS_COMMANDS != 0 {
            for _ in 0..body.bounded("the number of commands", MAX_PIECES)? {
                let head = body.bounded("a command's head", 2 * MAX_MEMBERS - 1)?;
                each(FrameItem::Command {
                    player: PlayerId(head as u16 >> 1),
                    piece: body.blob("a command's length", MAX_COMMAND_BYTES)?,
                    last: head & 1 == 0,
                })?;
            }
        }
        for _ in 0..self.head / ONE_INPUT {
            each(FrameItem::Input(
                read_player(&mut body)?,
                read_input(&mut body)?,
            ))?;
        }
        body.finish()
    }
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
        let out = self.inputs.next();
        out.put_varint(player.0.into());
        put_optional_input(out, input);
    }

    /// The size of the controls so far.
    pub(crate) fn control_bytes(&self) -> usize {
        self.controls.bytes.len()
    }

    /// Writes the finished form of a draft, which gains the inputs given since the last frame.
    pub(crate) fn complete(&mut self, draft: &Frame<'_>, out: &mut Vec<u8>) {
        out.clear();
        out.put_varint((draft.head & !DRAFT) + self.inputs.count * ONE_INPUT);
        out.extend_from_slice(draft.body.rest());
        self.inputs.drain_into(out, false);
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
        let mut writer = FrameWriter::default();
        writer.input(PlayerId(9), Some(b"up"));
        writer.complete(&draft, &mut completed);
        assert_eq!(completed, build(false));
    }
}
