//! Why a value could not be written or read.

use std::fmt;

/// The error inside the serializers. It is boxed so that each field's `Result` fits in registers.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct CodecError(Box<Problem>);

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Problem {
    /// From the value's own code, or from the format's crate.
    #[error("{0}")]
    Other(String),
    #[error("it nests more than {0} levels deep")]
    TooDeep(usize),
    #[error(
        "its collections would take more than {0} bytes of memory; leave out or box the empty elements"
    )]
    TooMuchMemory(u64),
    #[error("it has more than {0} elements that take no bytes; give their count instead")]
    TooManyEmpty(u64),
    #[error("{0} bytes are left over")]
    LeftOver(usize),
    #[error("its legend is damaged")]
    DamagedLegend,
    #[error("a field or variant has a name of {0} bytes, over the limit of 255; shorten it")]
    LongName(usize),
    #[error(
        "`skip_serializing_if` leaves out the field `{0}`, which could not be read back; remove the attribute"
    )]
    SkippedField(&'static str),
    #[error(
        "a map or sequence does not give its length first, as with `#[serde(flatten)]` or a filtered iterator; \
         nest the struct, or collect the items"
    )]
    UnknownLength,
    #[error("a `Serialize` announced {announced} elements and gave {given}")]
    WrongLength { announced: usize, given: usize },
    #[error(
        "`{0}` does not read the fields that were written, as with `#[serde(tag)]`, `skip_serializing`, \
         `skip_serializing_if` or `skip_deserializing`; remove the attribute, or use `skip`"
    )]
    OtherFields(&'static str),
    #[error(
        "the field `{written}` was written where `{wanted}` is read; if it was renamed, add \
         `#[serde(alias = \"{written}\")]`; if it is not wanted, read it into an `IgnoredAny` with \
         `#[serde(default, skip_serializing)]`"
    )]
    RenamedField {
        written: String,
        wanted: &'static str,
    },
    #[error(
        "{0} would be read as another, because an earlier variant has `#[serde(skip)]` or \
         `skip_deserializing`; move the skipped variants to the end"
    )]
    ShiftedVariant(String),
    #[error(
        "it needs names and types to be read, as with `#[serde(tag)]`, `untagged`, `flatten` or `deserialize_any`; \
         use a plain enum or struct"
    )]
    NeedsLegend,
    #[error(
        "it reads back as another value, as when an earlier variant of an `untagged` enum also fits, or with \
         `skip_deserializing` or a `from` that changes it; tag the enum, or make the type read what it writes"
    )]
    LoadsChanged,
    #[error(
        "it reads back as another value; make its `Serialize` and `Deserialize`, or `with` and `from`, agree"
    )]
    Changed,
    #[error(
        "it can't be read back: {0}; look for `skip_serializing`, `skip_deserializing`, `tag` or `untagged`"
    )]
    Unreadable(String),
    #[error("JSON has no number for {0}; send the value as binary")]
    NotFinite(f64),
    #[error(
        "JSON writes `Some` of a unit or of `None` as it writes `None`; send the value as binary"
    )]
    SomeNull,
}

impl CodecError {
    pub(super) fn problem(&self) -> &Problem {
        &self.0
    }
}

impl From<Problem> for CodecError {
    #[cold]
    fn from(problem: Problem) -> Self {
        Self(Box::new(problem))
    }
}

impl From<postcard::Error> for CodecError {
    #[cold]
    fn from(error: postcard::Error) -> Self {
        match error {
            postcard::Error::WontImplement => Problem::NeedsLegend.into(),
            error => Problem::Other(error.to_string()).into(),
        }
    }
}

impl From<serde_json::Error> for CodecError {
    #[cold]
    fn from(error: serde_json::Error) -> Self {
        Problem::Other(error.to_string()).into()
    }
}

impl serde::ser::Error for CodecError {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::Other(message.to_string()).into()
    }
}

impl serde::de::Error for CodecError {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::Other(message.to_string()).into()
    }
}
