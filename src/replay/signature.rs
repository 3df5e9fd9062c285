//! The first 16 bytes of a replay, a report, a save or a room: what the file is, and its format's version.
//!
//! They never change, so any release can say why it can't read a file.

use xxhash_rust::xxh3::xxh3_64;

pub(crate) const SIGNATURE_BYTES: usize = 16;
/// A copy in text mode changes at least one of these line ends.
const LINE_ENDS: [u8; 4] = *b"\r\n\x1a\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Replay,
    Report,
    Save,
    Room,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BadSignature {
    Foreign,
    /// It is a report where a replay was expected, or the reverse.
    OtherKind,
    LineEndsConverted,
    CutShort,
    Damaged,
    NewerVersion(u32),
}

impl FileKind {
    fn magic(self) -> [u8; 4] {
        match self {
            Self::Replay => *b"\x89TWP",
            Self::Report => *b"\x89TWD",
            Self::Save => *b"\x89TWS",
            Self::Room => *b"\x89TWR",
        }
    }

    pub(crate) fn signature(self, version: u32) -> [u8; SIGNATURE_BYTES] {
        let mut out = [0; SIGNATURE_BYTES];
        out[..4].copy_from_slice(&self.magic());
        out[4..8].copy_from_slice(&LINE_ENDS);
        out[8..12].copy_from_slice(&version.to_le_bytes());
        let check = xxh3_64(&out[..12]) as u32;
        out[12..].copy_from_slice(&check.to_le_bytes());
        out
    }

    /// Checks `start`: the file's first 16 bytes, or all of it if it is shorter.
    /// Every version from 1 to `newest` passes.
    pub(crate) fn check(self, start: &[u8], newest: u32) -> Result<(), BadSignature> {
        let mut known = (1..=newest).map(|version| self.signature(version));
        match known.find(|signature| signature.starts_with(start)) {
            Some(signature) if start == signature => return Ok(()),
            Some(_) => return Err(BadSignature::CutShort),
            None => {}
        }
        let Some(rest) = start.strip_prefix(&self.magic()) else {
            let ours = [Self::Replay, Self::Report]
                .iter()
                .any(|kind| start.starts_with(&kind.magic()));
            return Err(if ours {
                BadSignature::OtherKind
            } else {
                BadSignature::Foreign
            });
        };
        let converted: [&[u8]; 4] = [b"\n\x1a\n", b"\r\r\n\x1a", b"\r\n\x1a\r\n", b"\n\n\x1a\n"];
        if converted.iter().any(|ends| rest.starts_with(ends)) {
            return Err(BadSignature::LineEndsConverted);
        }
        let found = start
            .get(8..)
            .and_then(<[u8]>::first_chunk)
            .map(|bytes| u32::from_le_bytes(*bytes));
        match found {
            Some(found) if found > newest && start == self.signature(found) => {
                Err(BadSignature::NewerVersion(found))
            }
            _ => Err(BadSignature::Damaged),
        }
    }
}
