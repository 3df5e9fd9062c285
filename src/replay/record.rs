//! What a replay holds: a header, then records. Frames and snapshots are opaque here.

use bytes::Bytes;

use super::error::RecordError;
use crate::checksum::Scheme;
use crate::game_id::GameId;
use crate::ids::Tick;
use crate::reason::Reason;
use crate::wire::{Malformed, Reader, Writer};

pub(super) const MAX_FRAME_BYTES: usize = 2 << 20;
pub(super) const MAX_SNAPSHOT_BYTES: usize = 1 << 30;
const MAX_SETTINGS_BYTES: usize = 2 << 20;
const MAX_VERSION_BYTES: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Header {
    pub(crate) game: GameId,
    pub(crate) tick_rate_hz: u32,
    /// The release of tickwire that made the recording.
    pub(crate) tickwire_version: String,
    pub(crate) checksum_scheme: u64,
    pub(crate) settings: Vec<u8>,
}

impl Header {
    pub(crate) fn new(game: GameId, tick_rate_hz: u32, settings: Vec<u8>) -> Self {
        Self {
            game,
            tick_rate_hz,
            tickwire_version: env!("CARGO_PKG_VERSION").to_owned(),
            checksum_scheme: Scheme::default().version(),
            settings,
        }
    }

    pub(super) fn check_size(&self) -> Result<(), RecordError> {
        check_size(
            "a game name",
            self.game.name().len(),
            GameId::MAX_TEXT_BYTES,
        )?;
        check_size(
            "a game version",
            self.game.version().len(),
            GameId::MAX_TEXT_BYTES,
        )?;
        check_size("a settings value", self.settings.len(), MAX_SETTINGS_BYTES)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.game.encode(&mut out);
        out.put_varint(self.tick_rate_hz.into());
        out.put_text(&self.tickwire_version);
        out.put_varint(self.checksum_scheme);
        out.put_blob(&self.settings);
        out
    }

    /// Later releases may add fields at the end.
    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            game: GameId::decode(reader)?,
            tick_rate_hz: match reader.bounded("the tick rate", u32::MAX as usize)? {
                0 => return Err(Malformed::Invalid("tick rate")),
                rate => rate as u32,
            },
            tickwire_version: reader.text("a version's length", MAX_VERSION_BYTES)?.into(),
            checksum_scheme: reader.varint()?,
            settings: reader
                .blob("the settings' length", MAX_SETTINGS_BYTES)?
                .into(),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Record<'a> {
    /// An empty one marks a jump: playback loads the snapshot that follows.
    Frame(&'a [u8]),
    Checksum {
        tick: Tick,
        sum: u64,
    },
    /// Playback can start here: the frames that follow must be those that follow the snapshot.
    Snapshot {
        tick: Tick,
        bytes: Bytes,
    },
    /// Why the match ended. Nothing follows. A recording that merely stopped has none.
    End(Reason),
}

impl<'a> Record<'a> {
    pub(super) fn check_size(&self) -> Result<(), RecordError> {
        match self {
            Self::Frame(frame) => check_size("a frame", frame.len(), MAX_FRAME_BYTES),
            Self::Snapshot { bytes, .. } => {
                check_size("a snapshot", bytes.len(), MAX_SNAPSHOT_BYTES)
            }
            Self::Checksum { .. } | Self::End(_) => Ok(()),
        }
    }

    pub(super) fn encode_frame(frame: &[u8], out: &mut Vec<u8>) {
        out.put_varint(frame.len() as u64 + 1);
        out.extend_from_slice(frame);
    }

    pub(super) fn encode_checksum(tick: Tick, sum: u64, out: &mut Vec<u8>) {
        out.put_varint(0);
        out.put_varint(tick.0);
        out.put_u64(sum);
    }

    /// Reads a frame or a checksum. The others have blocks of their own.
    pub(super) fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(
            match reader.bounded("a frame's length", MAX_FRAME_BYTES + 1)? {
                0 => Self::Checksum {
                    tick: Tick(reader.varint()?),
                    sum: reader.u64()?,
                },
                len => Self::Frame(reader.bytes(len - 1)?),
            },
        )
    }
}

fn check_size(what: &'static str, len: usize, limit: usize) -> Result<(), RecordError> {
    if len > limit {
        return Err(RecordError::TooLarge { what, len, limit });
    }
    Ok(())
}
