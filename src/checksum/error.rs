//! Why a state could not be checksummed.

use std::fmt;

use super::verdict::{MAX_PART_NAME_BYTES, MAX_PARTS};
use crate::text::Escaped;

/// The most levels of nesting in a state. Each container, `Some`, newtype and variant with data is one.
pub(crate) const MAX_DEPTH: usize = 128;

/// Why a state could not be checksummed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ChecksumError {
    /// The value's own `Serialize` failed, with this message.
    #[error("the state could not be serialized: {}", Escaped(.0))]
    Serialize(String),
    /// The value nests too deeply, or refers to itself.
    #[error("the state nests more than {MAX_DEPTH} levels deep; keep linked data in a flat list")]
    TooDeep,
    /// The state has too many parts.
    #[error("the state has more than {MAX_PARTS} parts; put several in one struct or tuple")]
    TooManyParts,
    /// A part's name is too long.
    #[error("a part's name has {bytes} bytes, over the limit of {MAX_PART_NAME_BYTES}; shorten it")]
    PartNameTooLong {
        /// The name's length.
        bytes: usize,
    },
    /// Two parts have this name.
    #[error("two parts are named \"{}\"; give each its own name", Escaped(.0))]
    DuplicatePart(String),
}

/// The error inside the serializers. It is boxed so that each field's `Result` fits a register.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(super) struct HashFailure(pub(super) Box<ChecksumError>);

impl serde::ser::Error for HashFailure {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Box::new(ChecksumError::Serialize(message.to_string())))
    }
}

impl HashFailure {
    #[cold]
    pub(super) fn too_deep() -> Self {
        Self(Box::new(ChecksumError::TooDeep))
    }
}

/// Checks that a part called `name` may follow the parts called `earlier`.
pub(super) fn check_part<'a>(
    name: &str,
    mut earlier: impl ExactSizeIterator<Item = &'a str>,
) -> Result<(), ChecksumError> {
    if name.len() > MAX_PART_NAME_BYTES {
        return Err(ChecksumError::PartNameTooLong { bytes: name.len() });
    }
    if earlier.len() >= MAX_PARTS {
        return Err(ChecksumError::TooManyParts);
    }
    if earlier.any(|other| other == name) {
        return Err(ChecksumError::DuplicatePart(name.to_owned()));
    }
    Ok(())
}
