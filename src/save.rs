//! A saved match and its file, which `docs/formats-files.md` describes.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use crate::game_id::GameId;
use crate::ids::Tick;
use crate::lockstep::{Charter, MatchConfig, MatchSettings, Member, SavedGame};
use crate::replay::signature::{BadSignature, FileKind, SIGNATURE_BYTES};
use crate::wire::{Malformed, Reader, Writer};

const FORMAT_VERSION: u32 = 1;
/// The signature, then the body's length and hash.
const HEAD_BYTES: usize = SIGNATURE_BYTES + 16;

/// Why a saved match could not be read or continued.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SaveError {
    /// The bytes are something else.
    #[error("this is not a saved tickwire match")]
    NotASave,
    /// The file was copied as text.
    #[error(
        "the save's line ends were converted, as if it were text; get a binary copy of the original"
    )]
    LineEndsConverted,
    /// A later release of tickwire wrote it, in this format version.
    #[error(
        "the save has format version {0}, and this tickwire reads only {FORMAT_VERSION}; update it"
    )]
    NewerVersion(u32),
    /// The end is missing.
    #[error("the save was cut short; get a whole copy")]
    CutShort,
    /// Bytes have changed, or break the format in the way that the text says.
    #[error("the save is damaged: {0}")]
    Damaged(String),
    /// It is a save of this other game.
    #[error("the save is from another game: {0}")]
    OtherGame(GameId),
    /// It is from this other version or content. [`SavedMatch::upgraded`] carries it over.
    #[error("the save is from another version of the game, or has other content: {0}")]
    OtherVersion(GameId),
}

impl From<Malformed> for SaveError {
    fn from(error: Malformed) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl From<BadSignature> for SaveError {
    fn from(error: BadSignature) -> Self {
        match error {
            BadSignature::Foreign | BadSignature::OtherKind => Self::NotASave,
            BadSignature::LineEndsConverted => Self::LineEndsConverted,
            BadSignature::CutShort => Self::CutShort,
            BadSignature::Damaged => Self::Damaged("its first bytes have changed".into()),
            BadSignature::NewerVersion(version) => Self::NewerVersion(version),
        }
    }
}

/// A match between two ticks: the world, the seed, the game's settings, and whose each seat is.
///
/// [`Session::save`](crate::Session::save) makes one, and [`MatchConfig::with_saved_match`] carries it
/// on. It holds no seat token, so it can be passed around, though a host's holds the addresses that it
/// has banned. Clones share the world's bytes.
#[derive(Clone)]
pub struct SavedMatch {
    game: GameId,
    charter: Arc<Charter>,
    world: Bytes,
}

impl SavedMatch {
    pub(crate) fn new(game: GameId, charter: Charter, world: Bytes) -> Self {
        Self {
            game,
            charter: Arc::new(charter),
            world,
        }
    }

    /// Reads what [`to_bytes`](Self::to_bytes) made, from a source that need not be trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, SaveError> {
        let mut reader = Reader::new(unseal(FileKind::Save, bytes)?);
        let game = GameId::decode(&mut reader)?;
        let (charter, world) = Charter::decode(&mut reader)?;
        Ok(Self::new(game, charter, world))
    }

    /// The save as a file. It compresses the world in one go, so give a large one to another thread.
    pub fn to_bytes(&self) -> Vec<u8> {
        seal(FileKind::Save, |out| {
            self.game.encode(out);
            self.charter.encode(self.world.clone(), out);
        })
    }

    /// The game that saved it.
    pub fn game(&self) -> &GameId {
        &self.game
    }

    /// How many ticks had run.
    pub fn tick(&self) -> Tick {
        self.charter.state.tick
    }

    /// The rules that the match had.
    pub fn settings(&self) -> &MatchSettings {
        &self.charter.settings
    }

    /// The players who have seats in it, in seat order.
    pub fn members(&self) -> Vec<Member> {
        Member::all_in(&self.charter.owners())
    }

    /// The world, as [`Load::bytes`](crate::Load::bytes) will give it.
    pub fn world(&self) -> &[u8] {
        &self.world
    }

    /// The same match for a later version of the game, with the `world` as that version reads it.
    #[must_use]
    pub fn upgraded(self, game: GameId, world: impl Into<Vec<u8>>) -> Self {
        Self {
            game,
            charter: self.charter,
            world: world.into().into(),
        }
    }
}

impl fmt::Debug for SavedMatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedMatch")
            .field("game", &self.game)
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}

impl MatchConfig {
    /// Carries a saved match on. Whoever comes back gets their own seat, by
    /// [token](crate::SessionConfig::with_seat_token) or [account](crate::Account), in any order. A host
    /// with neither gets the seat of whoever saved.
    ///
    /// The seed, the tick rate, the game's settings, the seats and the bans are the save's, and the lobby
    /// waits for the players who were there. All other rules are this config's. Hosting with a save of
    /// another game or version is an error.
    pub fn with_saved_match(mut self, saved: SavedMatch) -> Self {
        self.saved_game = Some(SavedGame {
            tick: saved.tick(),
            bytes: saved.world,
            charter: Some((saved.game, saved.charter)),
        });
        self
    }
}

/// A file with what `body` writes, behind its length and hash.
pub(crate) fn seal(kind: FileKind, body: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = vec![0; HEAD_BYTES];
    body(&mut out);
    let mut head = kind.signature(FORMAT_VERSION).to_vec();
    head.put_u64((out.len() - HEAD_BYTES) as u64);
    head.put_u64(xxh3_64(&out[HEAD_BYTES..]));
    out[..HEAD_BYTES].copy_from_slice(&head);
    out
}

/// The body of a file that is whole.
pub(crate) fn unseal(kind: FileKind, bytes: &[u8]) -> Result<&[u8], SaveError> {
    let (signature, rest) = bytes.split_at(bytes.len().min(SIGNATURE_BYTES));
    kind.check(signature, FORMAT_VERSION)?;
    let mut reader = Reader::new(rest);
    let (Ok(len), Ok(hash)) = (reader.u64(), reader.u64()) else {
        return Err(SaveError::CutShort);
    };
    let body = reader.rest();
    match ((body.len() as u64).cmp(&len), xxh3_64(body) == hash) {
        (std::cmp::Ordering::Equal, true) => Ok(body),
        (std::cmp::Ordering::Less, false) => Err(SaveError::CutShort),
        _ => Err(SaveError::Damaged("it doesn't match its hash".into())),
    }
}

/// A world saved by `saved` may be loaded only by the same build.
pub(crate) fn check_game(saved: &GameId, game: &GameId) -> Result<(), SaveError> {
    if saved.name() != game.name() {
        Err(SaveError::OtherGame(saved.clone()))
    } else if saved != game {
        Err(SaveError::OtherVersion(saved.clone()))
    } else {
        Ok(())
    }
}
