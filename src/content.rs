//! A game's content as named pieces, and how two sides' pieces differ.

use std::collections::BTreeMap;
use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use crate::range::{ConfigError, in_range};
use crate::text::Escaped;
use crate::wire::{Malformed, Reader, Writer};

const MAX_PIECES: usize = 512;
const MAX_NAME_BYTES: usize = 64;
/// How many names of each list a sentence has room for.
const NAMES_SHOWN: usize = 4;

/// What must match beyond the game's name and version.
#[derive(Debug, Clone, Default)]
pub(crate) struct Content {
    unnamed: u64,
    pieces: BTreeMap<String, u64>,
}

impl Content {
    pub(crate) fn set_unnamed(&mut self, hash: u64) {
        self.unnamed = hash;
    }

    pub(crate) fn set_piece(&mut self, name: String, hash: u64) {
        self.pieces.insert(name, hash);
    }

    pub(crate) fn has_pieces(&self) -> bool {
        !self.pieces.is_empty()
    }

    /// One hash for all of it. Replays store this, so the way to work it out never changes.
    pub(crate) fn hash(&self) -> u64 {
        if !self.has_pieces() {
            return self.unnamed;
        }
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        xxh3_64(&bytes)
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let longest = self.pieces.keys().map(String::len).max().unwrap_or(0);
        let count = self.pieces.len();
        in_range(
            "the number of content pieces",
            count as u64,
            0,
            MAX_PIECES as u64,
        )?;
        in_range(
            "a content name's length in bytes",
            longest as u64,
            0,
            MAX_NAME_BYTES as u64,
        )
    }

    /// How a joiner's content differs from this, if the names explain all of it.
    pub(crate) fn mismatch(&self, joiner: &Self) -> Option<ContentMismatch> {
        let names = |of: &Self, beside: &Self, is_listed: fn(u64, Option<u64>) -> bool| {
            let listed = (of.pieces.iter())
                .filter(|&(name, &hash)| is_listed(hash, beside.pieces.get(name).copied()));
            listed.map(|(name, _)| name.clone()).collect()
        };
        (self.unnamed == joiner.unnamed && self.pieces != joiner.pieces).then(|| ContentMismatch {
            missing: names(self, joiner, |_, other| other.is_none()),
            extra: names(joiner, self, |_, other| other.is_none()),
            differing: names(self, joiner, |hash, other| {
                other.is_some_and(|other| other != hash)
            }),
        })
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.unnamed);
        out.put_varint(self.pieces.len() as u64);
        for (name, &hash) in &self.pieces {
            out.put_text(name);
            out.put_u64(hash);
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let unnamed = reader.u64()?;
        let pieces = (0..read_count(reader)?)
            .map(|_| Ok((read_name(reader)?, reader.u64()?)))
            .collect::<Result<_, _>>()?;
        Ok(Self { unnamed, pieces })
    }
}

fn read_count(reader: &mut Reader<'_>) -> Result<usize, Malformed> {
    reader.bounded("the number of content pieces", MAX_PIECES)
}

fn read_name(reader: &mut Reader<'_>) -> Result<String, Malformed> {
    Ok(reader
        .text("a content name's length", MAX_NAME_BYTES)?
        .into())
}

/// The pieces of [content](crate::GameId::with_content) in which a joiner differs from its host.
///
/// Each list is sorted and complete. The names are as the host sent them: show them through
/// [`Escaped`], and don't use one as a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContentMismatch {
    missing: Vec<String>,
    extra: Vec<String>,
    differing: Vec<String>,
}

impl ContentMismatch {
    /// What the host has and the joiner lacks.
    pub fn missing(&self) -> &[String] {
        &self.missing
    }

    /// What the joiner has and the host lacks.
    pub fn extra(&self) -> &[String] {
        &self.extra
    }

    /// What both have, with different hashes.
    pub fn differing(&self) -> &[String] {
        &self.differing
    }

    fn lists(&self) -> [(&'static str, &[String]); 3] {
        [
            ("missing", &self.missing),
            ("extra", &self.extra),
            ("different", &self.differing),
        ]
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        for (_, names) in self.lists() {
            out.put_varint(names.len() as u64);
            names.iter().for_each(|name| out.put_text(name));
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut list = || {
            (0..read_count(reader)?)
                .map(|_| read_name(reader))
                .collect::<Result<_, _>>()
        };
        Ok(Self {
            missing: list()?,
            extra: list()?,
            differing: list()?,
        })
    }
}

/// Gives the first few names of each list, and counts the rest.
impl fmt::Display for ContentMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = self
            .lists()
            .into_iter()
            .filter(|(_, names)| !names.is_empty());
        for (index, (label, names)) in lists.enumerate() {
            let separator = if index == 0 { "" } else { "; " };
            let (shown, rest) = names.split_at(names.len().min(NAMES_SHOWN));
            write!(f, "{separator}{label} {}", Escaped(&shown.join(", ")))?;
            if !rest.is_empty() {
                write!(f, " and {} more", rest.len())?;
            }
        }
        Ok(())
    }
}
