//! Who is in a seat, as the roster, the frames and a saved match all tell it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::limits::{MAX_ACCOUNT_BYTES, MAX_MEMBER_DATA_BYTES, MAX_MEMBERS};
use super::log::read_number;
use crate::ids::{MemberId, PlayerId};
use crate::text::{Escaped, MAX_NAME_BYTES, clean_name};
use crate::wire::{Malformed, Reader, Writer};

/// Who the host vouches that a member is. It is the same in every match, so a world can store it.
///
/// Every member sees it, and replays and saved matches hold it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Account {
    /// A Steam id that Steam verified.
    Steam(u64),
    /// An account of the game's own, from [`approve_as`](crate::Session::approve_as).
    Game(String),
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Steam(id) => write!(f, "Steam {id}"),
            Self::Game(name) => Escaped(name).fmt(f),
        }
    }
}

pub(crate) fn put_account(out: &mut Vec<u8>, account: Option<&Account>) {
    match account {
        None => out.push(0),
        Some(Account::Steam(id)) => {
            out.push(1);
            out.put_varint(*id);
        }
        Some(Account::Game(name)) => {
            out.push(2);
            out.put_text(name);
        }
    }
}

pub(crate) fn read_account(reader: &mut Reader<'_>) -> Result<Option<Account>, Malformed> {
    Ok(match reader.bounded("an account's kind", 2)? {
        0 => None,
        1 => Some(Account::Steam(reader.varint()?)),
        _ => {
            let name = reader.text("an account's length", MAX_ACCOUNT_BYTES)?;
            Some(Account::Game(name.into()))
        }
    })
}

pub(crate) fn read_name(reader: &mut Reader<'_>) -> Result<String, Malformed> {
    Ok(clean_name(reader.text("a name's length", MAX_NAME_BYTES)?))
}

pub(crate) fn read_player(reader: &mut Reader<'_>) -> Result<PlayerId, Malformed> {
    Ok(PlayerId(reader.bounded("a player", MAX_MEMBERS - 1)? as u16))
}

pub(crate) fn read_member_id(reader: &mut Reader<'_>) -> Result<MemberId, Malformed> {
    read_number(reader).map(MemberId)
}

/// Reads a count of at most one per member, and that many items.
pub(crate) fn read_list<'a, T>(
    reader: &mut Reader<'a>,
    mut item: impl FnMut(&mut Reader<'a>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    let count = reader.bounded("a list's length", MAX_MEMBERS)?;
    (0..count).map(|_| item(reader)).collect()
}

pub(crate) fn read_member_data<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8], Malformed> {
    reader.blob("a member's data's size", MAX_MEMBER_DATA_BYTES)
}

/// What stays the same about a member from one connection to the next.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Occupant {
    /// Ids count from 1. Version 1 files have none, and read as 0 until the match's state numbers them.
    pub(crate) id: MemberId,
    pub(crate) name: String,
    pub(crate) account: Option<Account>,
    pub(crate) data: Vec<u8>,
}

impl Occupant {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_text(&self.name);
        out.put_varint(self.id.0);
        put_account(out, self.account.as_ref());
        out.put_blob(&self.data);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            name: read_name(reader)?,
            id: read_member_id(reader)?,
            account: read_account(reader)?,
            data: read_member_data(reader)?.into(),
        })
    }

    /// Version 1 files hold only the name.
    pub(crate) fn decode_name(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            name: read_name(reader)?,
            ..Self::default()
        })
    }
}
