//! How a member proves itself to a successor, without giving away the token that claims its seat.

use sha2::{Digest, Sha256};

use crate::ids::MemberId;
use crate::lockstep::member::{SeatIndex, read_seat};
use crate::lockstep::token::{SeatToken, TokenDigest, put_claim, read_claim};
use crate::wire::{Malformed, Reader, Writer};

/// Good for one member at one successor, and of no use anywhere else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ticket(SeatToken);

/// A successor's secret, from which its host makes every member's ticket.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TicketKey(Ticket);

/// A ticket, with what a token would have said about its seat.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Voucher {
    pub(crate) ticket: Ticket,
    pub(crate) seat: SeatIndex,
    pub(crate) claim: Option<TokenDigest>,
}

impl Ticket {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.0.0);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        reader.array().map(|bytes| Self(SeatToken(bytes)))
    }
}

impl TicketKey {
    pub(crate) fn new(random: [u8; 16]) -> Self {
        Self(Ticket(SeatToken(random)))
    }

    /// The input has one length and the hash is cut in half, so it can't be extended.
    pub(crate) fn issue(&self, member: MemberId) -> Ticket {
        let hash = Sha256::new_with_prefix(self.0.0.0).chain_update(member.0.to_le_bytes());
        let hash = hash.finalize();
        Ticket(SeatToken(std::array::from_fn(|at| hash[at])))
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ticket::decode(reader).map(Self)
    }
}

impl Voucher {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.ticket.encode(out);
        out.put_varint(self.seat as u64);
        put_claim(out, self.claim);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            ticket: Ticket::decode(reader)?,
            seat: read_seat(reader)?,
            claim: read_claim(reader)?,
        })
    }
}
