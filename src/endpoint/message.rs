//! A message as the game receives it, and the header that frames it on the wire.

use bytes::Bytes;
use serde::Deserialize;
use web_time::Instant;

use super::error::DecodeError;
use super::lanes::Lane;
use super::packet::Packet;
use crate::binary::{self, DecodeAllowance};
use crate::ids::PeerId;
use crate::wire::{Malformed, Reader, Writer};

/// How the sender encoded a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The game's own bytes.
    Bytes = 0,
    /// A serde value as JSON.
    Json = 1,
    /// A serde value as compact binary: `postcard`, then the names of its fields and variants.
    Binary = 2,
    /// A [`Packet`].
    Packet = 3,
}

impl Format {
    fn name(self) -> &'static str {
        match self {
            Self::Bytes => "plain bytes",
            Self::Json => "JSON",
            Self::Binary => "a binary serde value",
            Self::Packet => "a packet",
        }
    }
}

/// What comes before each payload: one varint.
#[derive(Debug, Clone, Copy)]
pub(super) struct MessageHeader {
    pub(super) format: Format,
    pub(super) header_len: usize,
    pub(super) payload_len: usize,
}

impl MessageHeader {
    /// Enough for the largest message.
    pub(super) const MAX_BYTES: usize = 4;

    #[inline]
    pub(super) fn write(out: &mut Vec<u8>, format: Format, payload_len: usize) {
        out.put_varint((payload_len as u64) << 2 | format as u64);
    }

    #[inline]
    pub(super) fn read(bytes: &[u8], limit: usize) -> Result<Self, Malformed> {
        let mut reader = Reader::new(bytes);
        let word = reader.varint()?;
        let (value, limit) = (word >> 2, limit as u64);
        if value > limit {
            let what = "a message's length";
            return Err(Malformed::OverLimit { what, value, limit });
        }
        Ok(Self {
            format: [Format::Bytes, Format::Json, Format::Binary, Format::Packet]
                [word as usize & 3],
            header_len: bytes.len() - reader.rest().len(),
            payload_len: value as usize,
        })
    }

    pub(super) fn framed_len(&self) -> usize {
        self.header_len + self.payload_len
    }
}

/// A message from a peer.
#[derive(Debug, Clone, Eq)]
pub struct Message {
    pub(super) peer: PeerId,
    pub(super) lane: Lane,
    pub(super) format: Format,
    pub(super) payload: Bytes,
    pub(super) arrived: Instant,
}

/// When it arrived doesn't count.
impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        (self.peer, self.lane, self.format, &self.payload)
            == (other.peer, other.lane, other.format, &other.payload)
    }
}

impl Message {
    /// When it reached this computer, which may be well before the poll. If the transport can't tell, the poll's time.
    pub fn arrived(&self) -> Instant {
        self.arrived
    }

    /// Who sent it.
    pub fn peer(&self) -> PeerId {
        self.peer
    }

    /// The lane on which it came.
    pub fn lane(&self) -> Lane {
        self.lane
    }

    /// How it was encoded.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The payload, whatever its format.
    pub fn bytes(&self) -> &[u8] {
        &self.payload
    }

    /// The payload, without a copy. It keeps the batch that it came in alive, up to 32 KiB.
    pub fn into_bytes(self) -> Bytes {
        self.payload
    }

    /// Reads a value that was sent as JSON or as binary.
    ///
    /// For binary, `T` must be what was sent, or have the same fields. Nesting is an error past 128 levels, and
    /// so are collections that would take more than 4 MiB of memory plus 64 times the payload's size.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, DecodeError> {
        match self.format {
            Format::Json => binary::decode_json(&self.payload).map_err(invalid),
            Format::Binary => {
                binary::decode(&self.payload, DecodeAllowance::MESSAGE).map_err(invalid)
            }
            _ => Err(self.wrong_format("a serde value")),
        }
    }

    /// Reads a packet of any kind.
    pub fn packet(&self) -> Result<Packet, DecodeError> {
        match self.format {
            Format::Packet => Packet::decode(&self.payload).map_err(invalid),
            _ => Err(self.wrong_format(Format::Packet.name())),
        }
    }

    /// The packet's kind, without reading its values; `None` if this is no packet.
    pub fn packet_kind(&self) -> Option<u32> {
        match self.format {
            Format::Packet => Packet::decode_kind(&mut Reader::new(&self.payload)).ok(),
            _ => None,
        }
    }

    /// Reads a packet only if it is of this kind. Made for `filter_map`.
    pub fn packet_of_kind(&self, kind: u32) -> Option<Result<Packet, DecodeError>> {
        (self.packet_kind() == Some(kind)).then(|| self.packet())
    }

    fn wrong_format(&self, expected: &'static str) -> DecodeError {
        let found = self.format.name();
        DecodeError::WrongFormat { expected, found }
    }
}

fn invalid(error: impl ToString) -> DecodeError {
    DecodeError::Invalid(error.to_string())
}
