//! What a member and a successor say on the line between them.
//!
//! Each side has one message, which gives its whole state and is numbered. So it can be repeated in
//! datagrams, and a lost packet costs a takeover no time.

use crate::lockstep::hello::Hello;
use crate::lockstep::log::read_number;
use crate::lockstep::offer::Offer;
use crate::lockstep::position::Position;
use crate::lockstep::succession::Electorate;
use crate::lockstep::upstream::FIRST_OPTIONAL_KIND;
use crate::wire::{Malformed, Reader, Writer};

/// A line becomes the match's connection, and there both are passed over.
const STANCE: u8 = FIRST_OPTIONAL_KIND;
const CALL: u8 = FIRST_OPTIONAL_KIND + 1;

/// A member's promise to take nothing more from the old host, and to follow this successor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pledge {
    pub(crate) hello: Hello,
    pub(crate) offer: Offer,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Mood {
    /// It has its host.
    #[default]
    Content,
    /// It has left the match.
    Leaving,
    /// It has lost its host.
    Lost,
    Pledged(Box<Pledge>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Stance {
    /// The latest epoch for which it has pledged.
    pub(crate) promised: u64,
    pub(crate) position: Position,
    pub(crate) electorate: Electorate,
    pub(crate) mood: Mood,
}

impl Stance {
    pub(crate) fn encode(&self, serial: u64, out: &mut Vec<u8>) {
        out.push(STANCE);
        out.put_varint(serial);
        out.put_varint(self.promised);
        self.position.encode(out);
        self.electorate.encode(out);
        match &self.mood {
            Mood::Content => out.push(0),
            Mood::Leaving => out.push(1),
            Mood::Lost => out.push(2),
            Mood::Pledged(pledge) => {
                out.push(3);
                out.put_blob(&pledge.hello.encode());
                pledge.offer.encode(out);
            }
        }
    }

    /// Gives its serial number too.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(u64, Self), Malformed> {
        let (serial, reader) = &mut open(bytes, STANCE)?;
        let stance = Self {
            promised: read_number(reader)?,
            position: Position::decode(reader)?,
            electorate: Electorate::decode(reader)?,
            mood: match reader.bounded("a mood", 3)? {
                0 => Mood::Content,
                1 => Mood::Leaving,
                2 => Mood::Lost,
                _ => Mood::Pledged(Box::new(Pledge {
                    hello: Hello::decode(reader.blob("a hello's size", usize::MAX)?)
                        .map_err(|_| Malformed::Invalid("hello in a pledge"))?,
                    offer: Offer::decode(reader)?,
                })),
            },
        };
        Ok((*serial, stance))
    }
}

/// A successor asks for pledges, or with epoch 0 has stopped asking.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Call {
    pub(crate) epoch: u64,
    pub(crate) position: Position,
    /// The first frame that it lacks.
    pub(crate) from: u64,
}

impl Call {
    pub(crate) fn encode(&self, serial: u64, out: &mut Vec<u8>) {
        out.push(CALL);
        out.put_varint(serial);
        out.put_varint(self.epoch);
        self.position.encode(out);
        out.put_varint(self.from);
    }

    /// Gives its serial number too.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(u64, Self), Malformed> {
        let (serial, reader) = &mut open(bytes, CALL)?;
        let call = Self {
            epoch: read_number(reader)?,
            position: Position::decode(reader)?,
            from: read_number(reader)?,
        };
        Ok((*serial, call))
    }
}

fn open(bytes: &[u8], kind: u8) -> Result<(u64, Reader<'_>), Malformed> {
    let mut reader = Reader::new(bytes);
    match reader.u8()? == kind {
        true => Ok((read_number(&mut reader)?, reader)),
        false => Err(Malformed::Invalid("message to or from a successor")),
    }
}
