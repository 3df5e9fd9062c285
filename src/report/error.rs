//! Why a report could not be read, or its states not compared.

use std::io;

use crate::checksum::DumpError;
use crate::wire::Malformed;

/// Why a report could not be read, or its states not compared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// The file is something else.
    #[error("this is not a tickwire desync report")]
    NotAReport,
    /// The file is a replay.
    #[error("this is a replay, not a desync report; `tickwire replay` reads it")]
    IsAReplay,
    /// The file was copied as text.
    #[error(
        "the report's line ends were converted, as if it were text; get a binary copy of the original"
    )]
    LineEndsConverted,
    /// A later release of tickwire wrote the file.
    #[error(
        "the report has format version {found}, and this tickwire reads only {supported}; update it"
    )]
    NewerVersion {
        /// The file's version.
        found: u32,
        /// This release's version.
        supported: u32,
    },
    /// The file's end is missing.
    #[error("the report was cut short; get a whole copy")]
    CutShort,
    /// Bytes of the file have changed, or break the format in the way that the text says.
    #[error("the report is damaged: {0}")]
    Damaged(String),
    /// Reading failed.
    #[error("the report could not be read: {0}")]
    Io(#[from] io::Error),
    /// The report lacks a state to compare: its holders left, or it came too late.
    #[error("no state dump arrived from {holders}")]
    MissingDump {
        /// Who held that state.
        holders: String,
    },
    /// The report is sound, but a dump in it is not.
    #[error("the state from {holders} can't be read: {error}")]
    BadDump {
        /// Who held that state.
        holders: String,
        /// What is wrong with it.
        error: DumpError,
    },
}

impl From<Malformed> for ReportError {
    fn from(error: Malformed) -> Self {
        Self::Damaged(error.to_string())
    }
}
