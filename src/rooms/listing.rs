//! What a player asks about the public rooms, and what the relay answers.

use crate::room_code::RoomCode;
use crate::text::{MAX_NAME_BYTES, clean_name, cut};
use crate::wire::{Malformed, Reader, Writer};

/// The first byte of what a visitor says to a relay's desk.
pub(super) const LIST: u8 = 1;
pub(super) const MAX_LISTED: usize = 100;

/// Which public rooms to list. By default, all that run the searcher's version and have a player.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct RoomFilter {
    name: String,
    must_be_joinable: bool,
    must_be_in_lobby: bool,
    must_lack_password: bool,
}

/// A public room.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RoomInfo {
    /// What to join it with.
    pub code: RoomCode,
    /// Its name, cleaned of anything that isn't plain text.
    pub name: String,
    /// How many play now, or have just been cut off.
    pub players: u16,
    /// How many seats it has.
    pub max_players: u16,
    /// Whether a player would be let in now.
    pub joinable: bool,
    /// Whether its match has yet to start.
    pub is_in_lobby: bool,
    /// Whether joining takes a password.
    pub has_password: bool,
}

impl RoomFilter {
    /// Only rooms with this in their name, in any letter case.
    pub fn with_name(mut self, part: impl AsRef<str>) -> Self {
        self.name = cut(&part.as_ref().trim().to_lowercase(), MAX_NAME_BYTES).into();
        self
    }

    /// Only rooms that would let a player in.
    pub fn only_joinable(mut self) -> Self {
        self.must_be_joinable = true;
        self
    }

    /// Only rooms whose match has yet to start.
    pub fn only_in_lobby(mut self) -> Self {
        self.must_be_in_lobby = true;
        self
    }

    /// Only rooms that have no password.
    pub fn only_without_password(mut self) -> Self {
        self.must_lack_password = true;
        self
    }

    pub(super) fn passes(&self, room: &RoomInfo) -> bool {
        (room.joinable || !self.must_be_joinable)
            && (room.is_in_lobby || !self.must_be_in_lobby)
            && !(room.has_password && self.must_lack_password)
            && room.name.to_lowercase().contains(&self.name)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_text(&self.name);
        out.extend(
            [
                self.must_be_joinable,
                self.must_be_in_lobby,
                self.must_lack_password,
            ]
            .map(u8::from),
        );
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            name: reader.text("a filter's length", MAX_NAME_BYTES)?.into(),
            must_be_joinable: reader.bool()?,
            must_be_in_lobby: reader.bool()?,
            must_lack_password: reader.bool()?,
        })
    }
}

pub(super) fn encode(rooms: &[RoomInfo], out: &mut Vec<u8>) {
    out.put_varint(rooms.len() as u64);
    for room in rooms {
        room.code.encode(out);
        out.put_text(&room.name);
        out.put_varint(room.players.into());
        out.put_varint(room.max_players.into());
        out.extend([room.joinable, room.is_in_lobby, room.has_password].map(u8::from));
    }
}

pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Vec<RoomInfo>, Malformed> {
    let count = reader.bounded("the number of rooms", MAX_LISTED)?;
    let room = |_| {
        Ok(RoomInfo {
            code: RoomCode::decode(reader)?,
            name: clean_name(reader.text("a room's name's length", MAX_NAME_BYTES)?),
            players: reader.bounded("a room's players", u16::MAX.into())? as u16,
            max_players: reader.bounded("a room's seats", u16::MAX.into())? as u16,
            joinable: reader.bool()?,
            is_in_lobby: reader.bool()?,
            has_password: reader.bool()?,
        })
    };
    (0..count).map(room).collect()
}
