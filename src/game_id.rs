//! What two programs must share to play together.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::content::Content;
use crate::text::Escaped;
use crate::wire::{Malformed, Reader, Writer};

/// Names a game and its build. Peers whose ids differ are refused, with the difference as the reason.
///
/// Ids are equal if their names, versions and [content hashes](Self::content_hash) are.
#[derive(Debug, Clone)]
pub struct GameId {
    name: String,
    version: String,
    /// That of `content`.
    content_hash: u64,
    /// An id from a replay or an advert has only the hash, as its unnamed content.
    content: Arc<Content>,
}

impl GameId {
    /// The most bytes in a name or a version. Hosting or joining with a longer one is an error.
    pub const MAX_TEXT_BYTES: usize = 64;

    /// Both are compared exactly. Change `version` whenever the simulation or a message changes.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            content_hash: 0,
            content: Arc::default(),
        }
    }

    /// Adds a hash of whatever else must match: maps, mods, balance files. The default is 0.
    #[must_use]
    pub fn with_content_hash(mut self, hash: u64) -> Self {
        Arc::make_mut(&mut self.content).set_unnamed(hash);
        self.content_hash = self.content.hash();
        self
    }

    /// Adds a named piece that must match, such as a mod or a map, or replaces the one of that name.
    ///
    /// A joiner with other pieces is told their names, in
    /// [`Reason::ContentDiffers`](crate::Reason::ContentDiffers). The order of the calls doesn't matter.
    /// Hosting or joining with more than 512 pieces, or a name of over 64 bytes, is an error.
    #[must_use]
    pub fn with_content(mut self, name: impl Into<String>, hash: u64) -> Self {
        Arc::make_mut(&mut self.content).set_piece(name.into(), hash);
        self.content_hash = self.content.hash();
        self
    }

    /// The game's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The game's version.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The hash of the game's content: what [`with_content_hash`](Self::with_content_hash) was given,
    /// combined with the named pieces if there are any.
    pub fn content_hash(&self) -> u64 {
        self.content_hash
    }

    pub(crate) fn content(&self) -> &Content {
        &self.content
    }

    /// Gives a decoded id the pieces that its hash stands for.
    pub(crate) fn with_pieces(mut self, content: Content) -> Result<Self, Malformed> {
        if content.hash() != self.content_hash {
            return Err(Malformed::Invalid(
                "content: its pieces don't give its hash",
            ));
        }
        self.content = Arc::new(content);
        Ok(self)
    }

    fn identity(&self) -> (&str, &str, u64) {
        (&self.name, &self.version, self.content_hash)
    }

    /// Writes the content as its hash alone.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_text(&self.name);
        out.put_text(&self.version);
        out.put_u64(self.content_hash);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let name = reader.text("a game name's length", Self::MAX_TEXT_BYTES)?;
        let version = reader.text("a game version's length", Self::MAX_TEXT_BYTES)?;
        Ok(Self::new(name, version).with_content_hash(reader.u64()?))
    }
}

impl PartialEq for GameId {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for GameId {}

impl Hash for GameId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for GameId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", Escaped(&self.name), Escaped(&self.version))
    }
}
