//! What a host's game, or a room's leader, asks of the sequencer, and why that may be refused.

use super::limits::MAX_GAME_SETTINGS_BYTES;
use super::occupant::{read_member_id, read_player};
use super::sequel::Sequel;
use crate::ids::{MemberId, PlayerId, Tick};
use crate::reason::MAX_REASON_BYTES;
use crate::text::cut;
use crate::wire::{Malformed, Reader, Writer};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Directive {
    GameSettings(Vec<u8>),
    Start,
    EndAt(Tick),
    PlayAgain(Sequel),
    Kick(MemberId, String),
    Ban(MemberId, String),
    Unban(MemberId),
    OpenSeat(PlayerId),
    GiveSeat(PlayerId, MemberId),
}

/// Why the sequencer did not do what it was asked. It changed nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    NoSuchMember,
    LobbyClosed,
    NoPlayers,
    MatchOver,
    TooManyBans,
    NoSuccessor,
    NotTheLeader,
    SeatUnavailable(PlayerId),
}

impl Directive {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let mut put = |kind, number| {
            out.push(kind);
            out.put_varint(number);
        };
        match self {
            Self::GameSettings(_) => put(0, 0),
            Self::Start => put(1, 0),
            Self::EndAt(tick) => put(2, tick.0),
            Self::PlayAgain(sequel) => put(3, (*sequel == Sequel::Rematch).into()),
            Self::Kick(member, _) => put(4, member.0),
            Self::Ban(member, _) => put(5, member.0),
            Self::Unban(member) => put(6, member.0),
            Self::OpenSeat(seat) => put(7, seat.0.into()),
            Self::GiveSeat(seat, _) => put(8, seat.0.into()),
        }
        match self {
            Self::GameSettings(bytes) => out.put_blob(bytes),
            Self::Kick(_, text) | Self::Ban(_, text) => out.put_text(cut(text, MAX_REASON_BYTES)),
            Self::GiveSeat(_, member) => out.put_varint(member.0),
            _ => {}
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let text = |reader: &mut Reader<'_>| {
            let text = reader.text("a reason's length", MAX_REASON_BYTES);
            text.map(String::from)
        };
        Ok(match reader.bounded("a leader's call", 8)? {
            0 => {
                reader.u8()?;
                let bytes = reader.blob("the game settings' size", MAX_GAME_SETTINGS_BYTES)?;
                Self::GameSettings(bytes.into())
            }
            1 => reader.u8().map(|_| Self::Start)?,
            2 => Self::EndAt(Tick(reader.varint()?)),
            3 => Self::PlayAgain([Sequel::Lobby, Sequel::Rematch][usize::from(reader.bool()?)]),
            4 => Self::Kick(read_member_id(reader)?, text(reader)?),
            5 => Self::Ban(read_member_id(reader)?, text(reader)?),
            6 => Self::Unban(read_member_id(reader)?),
            7 => Self::OpenSeat(read_player(reader)?),
            _ => Self::GiveSeat(read_player(reader)?, read_member_id(reader)?),
        })
    }
}

impl Refusal {
    /// In the order of their numbers on the wire.
    const PLAIN: [Self; 7] = [
        Self::NoSuchMember,
        Self::LobbyClosed,
        Self::NoPlayers,
        Self::MatchOver,
        Self::TooManyBans,
        Self::NoSuccessor,
        Self::NotTheLeader,
    ];

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        let kind = Self::PLAIN.iter().position(|&it| it == self);
        out.push(kind.unwrap_or(Self::PLAIN.len()) as u8);
        if let Self::SeatUnavailable(seat) = self {
            out.put_varint(seat.0.into());
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        match Self::PLAIN.get(reader.bounded("a refusal", Self::PLAIN.len())?) {
            Some(&plain) => Ok(plain),
            None => read_player(reader).map(Self::SeatUnavailable),
        }
    }
}
