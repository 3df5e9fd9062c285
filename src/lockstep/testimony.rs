//! What a session that has outlived its relay tells the next one.

use super::limits::MAX_GAME_SETTINGS_BYTES;
use super::log::read_number;
use super::offer::Offer;
use super::position::Position;
use super::settings::MatchSettings;
use super::state::MatchState;
use crate::wire::{Malformed, Reader, Writer, written};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Testimony {
    /// The match has begun only if this session has run some of it.
    pub(crate) position: Position,
    /// All that can differ between the settings of a room's matches.
    pub(crate) seed: u64,
    pub(crate) game: Vec<u8>,
    pub(crate) frames: Offer,
    /// Somewhere in those frames. It can be read only with the settings.
    state: (u64, Vec<u8>),
}

impl Testimony {
    pub(crate) fn new(
        position: Position,
        (settings, state): (&MatchSettings, &MatchState),
        frames: Offer,
    ) -> Self {
        Self {
            position,
            seed: settings.seed,
            game: settings.game.clone(),
            frames,
            state: (state.frame, written(|out| state.encode(out))),
        }
    }

    /// The next frame that the session would have run.
    pub(crate) fn frame(&self) -> u64 {
        self.state.0
    }

    pub(crate) fn state(&self, settings: &MatchSettings) -> Result<MatchState, Malformed> {
        let reader = &mut Reader::new(&self.state.1);
        let state = MatchState::decode(2, self.frame(), reader, settings)?;
        state.check_members().map(|()| state)
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.position.encode(out);
        out.put_u64(self.seed);
        out.put_blob(&self.game);
        self.frames.encode(out);
        out.put_varint(self.state.0);
        out.put_blob(&self.state.1);
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            position: Position::decode(reader)?,
            seed: reader.u64()?,
            game: (reader.blob("the game settings' size", MAX_GAME_SETTINGS_BYTES)?).into(),
            frames: Offer::decode(reader)?,
            state: (
                read_number(reader)?,
                reader.blob("the match state's size", usize::MAX)?.into(),
            ),
        })
    }
}
