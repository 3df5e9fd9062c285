//! What two programs must share to play together.

use std::fmt;

use crate::text::Escaped;
use crate::wire::{Malformed, Reader, Writer};

/// Names a game and its build. Peers whose ids differ are refused, with the difference as the reason.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GameId {
    name: String,
    version: String,
    content_hash: u64,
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
        }
    }

    /// Adds a hash of whatever else must match: maps, mods, balance files. The default is 0.
    #[must_use]
    pub fn with_content_hash(mut self, hash: u64) -> Self {
        self.content_hash = hash;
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

    /// The hash of the game's content.
    pub fn content_hash(&self) -> u64 {
        self.content_hash
    }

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

impl fmt::Display for GameId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", Escaped(&self.name), Escaped(&self.version))
    }
}
