//! The file that a match is recorded to.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// Keeps what the file holds until a match does start, and keeps other games from writing to it.
pub struct Recording {
    file: File,
    holds_old_match: bool,
}

impl Recording {
    /// Fails with `ResourceBusy` while another game records there.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        // Where files can't be locked, it records all the same.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::new(
                ErrorKind::ResourceBusy,
                "another game is recording there",
            ));
        }
        let holds_old_match = file.metadata()?.len() > 0;
        Ok(Self {
            file,
            holds_old_match,
        })
    }
}

impl Write for Recording {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::take(&mut self.holds_old_match) {
            self.file.set_len(0)?;
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
