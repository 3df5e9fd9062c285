//! A dump that has been checked and can be compared.

use std::fmt;

use bytes::Bytes;
use serde::Serialize;

use super::builder::DumpBuilder;
use super::format::{EXCERPT_VERSION, MAGIC, MAX_DUMP_BYTES, MAX_NAME_BYTES, MAX_NAMES, VERSION};
use super::value::Value;
use crate::checksum::error::{ChecksumError, check_part};
use crate::checksum::hash;
use crate::checksum::verdict::{MAX_PART_NAME_BYTES, MAX_PARTS};
use crate::wire::{Malformed, Reader};

/// A game's state at one tick, with the names of its parts and fields. See [`diff`](crate::checksum::diff).
#[derive(Clone)]
pub struct Dump {
    bytes: Bytes,
    names: Vec<Box<str>>,
    pub(crate) parts: Vec<Part>,
    pub(crate) parts_omitted: bool,
    pub(crate) is_excerpt: bool,
}

#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) name: String,
    /// The checksum of the whole part, however much of it is here.
    pub(crate) sum: u64,
    pub(crate) truncated: bool,
    /// In an excerpt, the checksum of the part that has the same in the pieces that were left out.
    pub(crate) other_sum: Option<u64>,
    body: Bytes,
}

/// Why a [`Dump`] could not be made or read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DumpError {
    /// The bytes are something else.
    #[error("this is not a tickwire state dump")]
    NotADump,
    /// A later release of tickwire wrote it, in this version of the format.
    #[error(
        "the dump has format version {0}, and this tickwire reads up to {EXCERPT_VERSION}; update it"
    )]
    NewerVersion(u64),
    /// The bytes break the format or its limits, in the way that the text says.
    #[error("the dump is damaged: {0}")]
    Damaged(String),
    /// The state itself is at fault.
    #[error(transparent)]
    State(#[from] ChecksumError),
}

impl From<Malformed> for DumpError {
    fn from(error: Malformed) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl Dump {
    /// Dumps `value` as a state's only part, called `name`. Past 64 MiB the dump is truncated.
    ///
    /// # Errors
    ///
    /// If the value has no [checksum](crate::checksum::of), or the name has more than 64 bytes.
    pub fn of<T: Serialize + ?Sized>(name: &str, value: &T) -> Result<Self, DumpError> {
        check_part(name, std::iter::empty())?;
        hash::of(value)?;
        let mut builder = DumpBuilder::new(MAX_DUMP_BYTES);
        builder.add(name, value);
        Self::parse(builder.finish())
    }

    /// Reads a dump from bytes that need not be trusted. It keeps them, and adds only a table of names.
    ///
    /// # Errors
    ///
    /// If they are no dump, are damaged, come from a newer version, or are more than 64 MiB.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, DumpError> {
        Self::parse(bytes)
    }

    pub(crate) fn parse(bytes: impl Into<Bytes>) -> Result<Self, DumpError> {
        let bytes = bytes.into();
        let mut reader = Reader::new(bytes.strip_prefix(&MAGIC).ok_or(DumpError::NotADump)?);
        let is_excerpt = match reader.varint()? {
            VERSION => false,
            EXCERPT_VERSION => true,
            0 => return Err(Malformed::Invalid("version").into()),
            version => return Err(DumpError::NewerVersion(version)),
        };
        if bytes.len() > MAX_DUMP_BYTES {
            let (value, limit) = (bytes.len() as u64, MAX_DUMP_BYTES as u64);
            let what = "its size";
            return Err(Malformed::OverLimit { what, value, limit }.into());
        }
        let mut dump = Self {
            bytes: bytes.clone(),
            parts_omitted: reader.bool()?,
            names: (0..reader.bounded("the number of names", MAX_NAMES)?)
                .map(|_| {
                    reader
                        .text("a name's length", MAX_NAME_BYTES)
                        .map(Box::from)
                })
                .collect::<Result<_, _>>()?,
            parts: Vec::new(),
            is_excerpt,
        };
        for _ in 0..reader.bounded("the number of parts", MAX_PARTS)? {
            let part = dump.read_part(&mut reader)?;
            dump.parts.push(part);
        }
        reader.finish()?;
        Ok(dump)
    }

    fn read_part(&self, reader: &mut Reader<'_>) -> Result<Part, Malformed> {
        let part = Part {
            name: reader.text("a part's name", MAX_PART_NAME_BYTES)?.into(),
            sum: reader.u64()?,
            truncated: reader.bool()?,
            other_sum: self.is_excerpt.then(|| reader.u64()).transpose()?,
            body: self
                .bytes
                .slice_ref(reader.blob("a part's length", MAX_DUMP_BYTES)?),
        };
        if self.part(&part.name).is_some() {
            return Err(Malformed::Invalid("list of parts"));
        }
        if !(part.truncated && part.body.is_empty()) {
            let mut body = Reader::new(&part.body);
            Value::read(&mut body, &self.names)?.validate(self.is_excerpt)?;
            body.finish()?;
        }
        Ok(part)
    }

    /// The dump as [`from_bytes`](Self::from_bytes) reads it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether some of the state is missing because the dump reached its size limit, or because it
    /// comes from a report and holds only the pieces of a big state that differed.
    pub fn is_truncated(&self) -> bool {
        self.is_excerpt || self.parts_omitted || self.parts.iter().any(|part| part.truncated)
    }

    pub(crate) fn part(&self, name: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.name == name)
    }

    /// `None` if the dump had no room for any of the part.
    pub(crate) fn value<'a>(&'a self, part: &'a Part) -> Option<Value<'a>> {
        Value::read(&mut Reader::new(&part.body), &self.names).ok()
    }
}

impl fmt::Debug for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.parts.iter().map(|part| &part.name).collect();
        f.debug_struct("Dump")
            .field("bytes", &self.bytes.len())
            .field("parts", &parts)
            .finish_non_exhaustive()
    }
}
