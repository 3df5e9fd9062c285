//! The entries of a record, which is the plain text of one WebSocket message.

use std::time::Duration;

use crate::transport::{Delivery, MAX_CLOSE_CODE, MAX_CLOSE_TEXT_BYTES};
use crate::wire::{Malformed, Reader, Writer};

/// The most bytes of entries in one record.
pub(super) const MAX_RECORD_BYTES: usize = 16 * 1024;
/// The most that a piece takes besides its bytes.
pub(super) const PIECE_HEADER_BYTES: usize = 4;

const PIECE: u8 = 0x80;
const LAST: u8 = 0x10;
const RELIABLE: u8 = 0x08;
const LANE: u8 = 0x07;

/// A message, or a slice of one. A lane finishes one message before it begins the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Piece<'a> {
    pub(super) lane: u8,
    pub(super) delivery: Delivery,
    pub(super) is_last: bool,
    pub(super) bytes: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry<'a> {
    /// The listener takes the connection.
    Accept,
    /// Asks for nothing but a receipt.
    Ping,
    /// So many records have come in all, the last of them `held` ago. One of receipts alone doesn't count.
    Receipt {
        records: u64,
        held: Duration,
    },
    Close {
        code: u16,
        text: &'a str,
    },
    Piece(Piece<'a>),
}

impl<'a> Entry<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Accept => out.push(0),
            Self::Ping => out.push(1),
            Self::Receipt { records, held } => {
                out.push(2);
                out.put_varint(records);
                out.put_varint(held.as_micros() as u64);
            }
            Self::Close { code, text } => {
                out.push(3);
                out.put_varint(code.into());
                out.put_text(text);
            }
            Self::Piece(piece) => {
                let last = if piece.is_last { LAST } else { 0 };
                let reliable = match piece.delivery {
                    Delivery::Reliable => RELIABLE,
                    Delivery::Unreliable => 0,
                };
                out.push(PIECE | last | reliable | piece.lane);
                out.put_blob(piece.bytes);
            }
        }
    }

    pub(super) fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match reader.u8()? {
            0 => Self::Accept,
            1 => Self::Ping,
            2 => Self::Receipt {
                records: reader.varint()?,
                held: Duration::from_micros(reader.varint()?),
            },
            3 => Self::Close {
                code: reader.bounded("a close's code", MAX_CLOSE_CODE.into())? as u16,
                text: reader.text("a close's length", MAX_CLOSE_TEXT_BYTES)?,
            },
            head if head & !(LAST | RELIABLE | LANE) == PIECE => Self::Piece(Piece {
                lane: head & LANE,
                delivery: match head & RELIABLE {
                    0 => Delivery::Unreliable,
                    _ => Delivery::Reliable,
                },
                is_last: head & LAST != 0,
                bytes: reader.blob("a piece's length", MAX_RECORD_BYTES)?,
            }),
            _ => return Err(Malformed::Invalid("kind of entry")),
        })
    }
}

/// The most bytes in one message.
pub(super) fn size_limit(delivery: Delivery) -> usize {
    match delivery {
        Delivery::Reliable => crate::transport::MAX_RELIABLE_BYTES,
        Delivery::Unreliable => crate::transport::MAX_UNRELIABLE_BYTES,
    }
}
