//! A stored room, which `docs/formats-files.md` describes.

use bytes::Bytes;

use crate::content::Content;
use crate::endpoint::PasswordDigest;
use crate::game_id::GameId;
use crate::lockstep::{Chronicle, MatchConfig};
use crate::replay::signature::FileKind;
use crate::room_code::RoomCode;
use crate::save::{self, SaveError};
use crate::session::read_password;
use crate::text::{MAX_NAME_BYTES, clean_name};
use crate::wire::{Reader, Writer};

/// What never changes about a room.
#[derive(Clone)]
pub(super) struct Plaque {
    pub(super) code: RoomCode,
    pub(super) game: GameId,
    /// Made of the players' password and the code.
    pub(super) secret: Option<PasswordDigest>,
    pub(super) public_name: Option<String>,
}

#[derive(Clone)]
pub(super) struct RoomFile {
    pub(super) plaque: Plaque,
    /// With the save from which the match is to start, until it has.
    pub(super) rules: MatchConfig,
    pub(super) chronicle: Chronicle,
}

impl RoomFile {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let Plaque {
            code,
            game,
            secret,
            public_name,
        } = &self.plaque;
        save::seal(FileKind::Room, |out| {
            code.encode(out);
            game.encode(out);
            out.push(game.content().has_pieces().into());
            if game.content().has_pieces() {
                game.content().encode(out);
            }
            out.put_blob(secret.as_ref().map_or(&[], |secret| &secret[..]));
            out.put_text(public_name.as_deref().unwrap_or_default());
            self.rules.encode(&self.chronicle.settings, out);
            self.chronicle.encode(out);
        })
    }

    pub(super) fn from_bytes(bytes: &Bytes) -> Result<Self, SaveError> {
        let reader = &mut Reader::new(save::unseal(FileKind::Room, bytes)?);
        let (code, mut game) = (RoomCode::decode(reader)?, GameId::decode(reader)?);
        if reader.bool()? {
            game = game.with_pieces(Content::decode(reader)?)?;
        }
        let secret = read_password(reader)?;
        let name = reader.text("a room's name's length", MAX_NAME_BYTES)?;
        Ok(Self {
            plaque: Plaque {
                code,
                game,
                secret,
                public_name: (!name.is_empty()).then(|| clean_name(name)),
            },
            rules: MatchConfig::decode(reader, bytes)?,
            chronicle: Chronicle::decode(reader)?,
        })
    }
}
