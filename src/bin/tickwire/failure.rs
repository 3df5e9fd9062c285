//! Why a subcommand failed.

use std::fmt::Display;
use std::io;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("standard output could not be written: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn other(error: impl Display) -> Self {
        Self::Other(error.to_string())
    }

    pub fn with_file(path: &Path, error: impl Display) -> Self {
        Self::Other(format!("{}: {error}", path.display()))
    }
}
