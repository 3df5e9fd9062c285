//! Which of the endpoints on one transport a client is for.

use sha2::{Digest, Sha256};

use crate::room_code::RoomCode;
use crate::wire::{Malformed, Reader};

/// Stands in for a password, so that a relay never learns what a player typed.
pub(crate) type PasswordDigest = [u8; 32];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Destination {
    /// The only one, or a relay's default room.
    #[default]
    Host,
    /// Where a relay opens and lists rooms.
    Desk,
    Room(RoomCode),
}

impl Destination {
    /// The body of its section in a hello. [`Host`](Self::Host) has none.
    pub(super) fn encode(self, out: &mut Vec<u8>) {
        if let Self::Room(code) = self {
            code.encode(out);
        }
    }

    pub(super) fn decode(body: &mut Reader<'_>) -> Result<Self, Malformed> {
        match body.is_empty() {
            true => Ok(Self::Desk),
            false => RoomCode::decode(body).map(Self::Room),
        }
    }
}

pub(super) fn digest(password: &[u8]) -> PasswordDigest {
    let hash = Sha256::new_with_prefix("tickwire room password");
    hash.chain_update(password).finalize().into()
}

/// What a room and its players prove to each other. It is of no use in any other room.
pub(crate) fn room_secret(code: RoomCode, password: &PasswordDigest) -> PasswordDigest {
    let hash = Sha256::new_with_prefix(password);
    hash.chain_update(code.number().to_le_bytes())
        .finalize()
        .into()
}
