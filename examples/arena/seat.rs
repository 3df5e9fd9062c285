//! Keeps a seat token in a file, so that it outlives the process.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;
use tickwire::{Reason, SeatToken};

/// Far more than a token and any white space around it.
const MAX_FILE_BYTES: u64 = 4096;

/// A missing or empty file holds no token. Any other content is an error, so that it is not overwritten.
pub fn load(path: &Path) -> Result<Option<SeatToken>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(format!("can't read the seat file {path:?}: {error}"))
        }
        _ if bytes.trim_ascii().is_empty() => Ok(None),
        _ => String::from_utf8_lossy(&bytes).parse().map(Some).map_err(|error| {
            format!("{path:?} is not a seat file: {error}, in UTF-8; name another, or delete it to join anew")
        }),
    }
}

/// A temporary file is for its owner's eyes only, and a kill can't leave it half renamed.
pub fn store(path: &Path, token: SeatToken) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    writeln!(file, "{}", token.to_hex())?;
    file.persist(path)?;
    Ok(())
}

/// Removes the file if the seat is gone for good. A save keeps it past the end of the match.
pub fn release(path: &Path, reason: &Reason, is_saved: bool) {
    use Reason::{Banned, Closed, Finished, Kicked, Left, SeatExpired, SeatGiven};
    let is_gone = match reason {
        Left | Finished | Closed(_) => !is_saved,
        Kicked(_) | Banned(_) | SeatExpired | SeatGiven => true,
        _ => false,
    };
    if is_gone {
        fs::remove_file(path).ok();
    }
}
