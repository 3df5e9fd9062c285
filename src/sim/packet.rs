//! What travels on a path. A packet names pieces of messages and does not hold their bytes.

use super::time::SimNanos;
use crate::transport::Delivery;

pub(super) const IP_AND_UDP_BYTES: usize = 28;
/// GNS adds 35 bytes up to the first byte of the first message.
pub(super) const HEADER_BYTES: usize = IP_AND_UDP_BYTES + 35;
/// The most bytes that follow the header.
pub(super) const PAYLOAD_BYTES: usize = 1200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    Hello,
    Challenge,
    Request,
    Accept,
    Close,
    NoConnection,
}

pub(super) enum SimPacket {
    Signal(Signal),
    Data(Data),
}

impl SimPacket {
    pub(super) fn wire_bytes(&self) -> usize {
        match self {
            Self::Signal(_) => HEADER_BYTES,
            Self::Data(data) => data.wire_bytes,
        }
    }
}

pub(super) struct Data {
    /// Counts from 1 in each direction.
    pub(super) number: u64,
    pub(super) sent_at: SimNanos,
    pub(super) wire_bytes: usize,
    pub(super) wants_ack: bool,
    pub(super) ack: Ack,
    pub(super) pieces: Vec<PacketPiece>,
}

/// Part of a message. A message's pieces add up to one byte more than it has, which stands for its
/// header and gives an empty message a size.
#[derive(Clone, Copy)]
pub(super) struct PacketPiece {
    /// The message's number among those of its lane and delivery.
    pub(super) message: u64,
    /// Numbers the reliable pieces of one direction. A resent piece keeps it.
    pub(super) number: u64,
    pub(super) bytes: usize,
    pub(super) lane: u8,
    pub(super) delivery: Delivery,
}

impl PacketPiece {
    /// The most that [`wire_bytes`](Self::wire_bytes) adds.
    pub(super) const MAX_FRAMING_BYTES: usize = 6;

    pub(super) fn wire_bytes(&self, is_first: bool) -> usize {
        let position = if self.delivery == Delivery::Reliable {
            3
        } else {
            0
        };
        let length = if is_first { 0 } else { 3 };
        self.bytes - 1 + usize::from(self.lane != 0) + position + length
    }
}

/// What a receiver tells a sender, in every packet.
#[derive(Clone, Copy)]
pub(super) struct Ack {
    /// Packets up to this number that had not arrived by `written_at` count as lost.
    pub(super) through: u64,
    pub(super) written_at: SimNanos,
    /// When the newest packet was sent plus how long it was held here, given once per packet.
    pub(super) echo: Option<SimNanos>,
    pub(super) quality: Option<f32>,
}
