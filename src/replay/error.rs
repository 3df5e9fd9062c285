//! Why a replay could not be read or written.

use std::io;

use super::signature::BadSignature;
use crate::game_id::GameId;

/// Why a replay could not be read, or not to its end.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The file is something else.
    #[error("this is not a tickwire replay")]
    NotAReplay,
    /// The file is a desync report, which holds a replay but isn't one.
    #[error(
        "this is a desync report, not a replay; `tickwire diff --extract-replay` takes out the one in it"
    )]
    IsAReport,
    /// The file was copied as text.
    #[error(
        "the replay's line ends were converted, as if it were text; get a binary copy of the original"
    )]
    LineEndsConverted,
    /// A later release of tickwire wrote the file.
    #[error(
        "the replay has version {found} of {format}, and this tickwire knows only up to {supported}; update it"
    )]
    NewerVersion {
        /// Which format is too new.
        format: &'static str,
        /// The file's version of it.
        found: u64,
        /// This release's version of it.
        supported: u64,
    },
    /// The replay is of another game, another version of it, or other content.
    #[error(
        "the replay is of {recorded} (content {:x}), but this is {expected} (content {:x}); play it with the build that recorded it",
        recorded.content_hash(),
        expected.content_hash()
    )]
    WrongGame {
        /// The game in the file.
        recorded: Box<GameId>,
        /// The game that tried to play it.
        expected: Box<GameId>,
    },
    /// The file ends before the recording does, as after a crash. All before it is sound.
    #[error("the replay was cut short: it is whole only up to byte {offset}")]
    CutShort {
        /// Where the last whole block ends.
        offset: u64,
    },
    /// Bytes of the file have changed. All before them is sound.
    #[error("the replay is damaged after byte {offset}: {detail}")]
    Damaged {
        /// Where the damaged block begins.
        offset: u64,
        /// What is wrong with it.
        detail: String,
    },
    /// Reading failed.
    #[error("the replay could not be read: {message}")]
    Io {
        /// The kind of the I/O error.
        kind: io::ErrorKind,
        /// Its text.
        message: String,
    },
}

impl ReplayError {
    pub(crate) fn damaged(offset: u64, detail: impl ToString) -> Self {
        let detail = detail.to_string();
        Self::Damaged { offset, detail }
    }

    pub(super) fn from_signature(error: BadSignature, supported: u32) -> Self {
        match error {
            BadSignature::Foreign => Self::NotAReplay,
            BadSignature::OtherKind => Self::IsAReport,
            BadSignature::LineEndsConverted => Self::LineEndsConverted,
            BadSignature::CutShort => Self::CutShort { offset: 0 },
            BadSignature::Damaged => Self::damaged(0, "its signature fails its check"),
            BadSignature::NewerVersion(found) => Self::NewerVersion {
                format: "the file format",
                found: found.into(),
                supported: supported.into(),
            },
        }
    }
}

impl From<io::Error> for ReplayError {
    fn from(error: io::Error) -> Self {
        Self::Io {
            kind: error.kind(),
            message: error.to_string(),
        }
    }
}

/// Why a recording stopped early. The match goes on, and the file plays up to where it stopped.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// Writing failed.
    #[error("the replay could not be written: {message}")]
    Io {
        /// The kind of the I/O error.
        kind: io::ErrorKind,
        /// Its text.
        message: String,
    },
    /// The writer fell too far behind the match.
    #[error("more than {limit} bytes of the replay waited to be written; record to a faster disk")]
    TooSlow {
        /// The most bytes that may wait.
        limit: usize,
    },
    /// Something is too large for the file format.
    #[error("{what} of {len} bytes is over a replay's limit of {limit}; make it smaller")]
    TooLarge {
        /// What it is.
        what: &'static str,
        /// Its size in bytes.
        len: usize,
        /// The most that it may have.
        limit: usize,
    },
}

impl From<io::Error> for RecordError {
    fn from(error: io::Error) -> Self {
        Self::Io {
            kind: error.kind(),
            message: error.to_string(),
        }
    }
}
