//! The file for a match that has not started yet.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use super::log::Log;

/// Matches that start in the same second, perhaps on relays that share a directory.
const MAX_NAMESAKES: u32 = 10_000;

/// Makes its file at the first write: on the recorder's thread, and only if a match does start.
pub struct Recording {
    dir: PathBuf,
    log: Log,
    file: Option<File>,
}

impl Recording {
    pub fn new(dir: PathBuf, log: Log) -> Self {
        Self {
            dir,
            log,
            file: None,
        }
    }

    fn create(&self) -> io::Result<File> {
        let seconds = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs();
        for number in 1..=MAX_NAMESAKES {
            let path = self.dir.join(format!("match-{seconds}-{number}.twreplay"));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => {
                    return created
                        .inspect(|_| self.log.line(format!("recording to {}", path.display())));
                }
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }
}

impl Write for Recording {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.create()?),
        }
        .write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), File::flush)
    }
}
