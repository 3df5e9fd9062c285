//! What a peer says when it asks for a seat.

use super::limits::MAX_BUILD_TEXT_BYTES;
use super::log::read_number;
use super::token::SeatToken;
use crate::reason::Reason;
use crate::text::cut;
use crate::wire::{Malformed, Reader, Writer};

/// The lockstep protocol that this build speaks. The checksum scheme is part of it.
const PROTOCOL: u64 = 1;

const BUILD: u64 = 1;
const SPECTATE: u64 = 2;
const TOKEN: u64 = 3;
const REJOIN: u64 = 4;

/// How a peer was built, for desync reports.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Build {
    pub(crate) tickwire: String,
    pub(crate) target: String,
    pub(crate) compiler: String,
}

impl Build {
    pub(crate) fn this() -> Self {
        Self {
            tickwire: env!("CARGO_PKG_VERSION").into(),
            target: env!("TICKWIRE_TARGET").into(),
            compiler: env!("TICKWIRE_RUSTC").into(),
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        for text in [&self.tickwire, &self.target, &self.compiler] {
            out.put_text(cut(text, MAX_BUILD_TEXT_BYTES));
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut text = || reader.text("a build detail's length", MAX_BUILD_TEXT_BYTES);
        Ok(Self {
            tickwire: text()?.into(),
            target: text()?.into(),
            compiler: text()?.into(),
        })
    }
}

/// From a session that was already in the match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rejoin {
    pub(crate) match_id: u64,
    /// The first frame that it lacks, if it has a state to run frames on.
    pub(crate) next_frame: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Hello {
    pub(crate) build: Build,
    pub(crate) spectate: bool,
    pub(crate) token: Option<SeatToken>,
    pub(crate) rejoin: Option<Rejoin>,
}

impl Hello {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        // The oldest and the newest protocol spoken. These two come first in every version.
        out.put_varint(PROTOCOL);
        out.put_varint(PROTOCOL);
        out.put_section(BUILD, false, |out| self.build.encode(out));
        if self.spectate {
            out.put_section(SPECTATE, true, |_| {});
        }
        if let Some(token) = self.token {
            out.put_section(TOKEN, true, |out| out.extend(token.0));
        }
        if let Some(rejoin) = self.rejoin {
            out.put_section(REJOIN, true, |out| {
                out.put_u64(rejoin.match_id);
                out.put_varint(rejoin.next_frame.map_or(0, |frame| frame + 1));
            });
        }
        out
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, Reason> {
        let mut reader = Reader::new(bytes);
        let (oldest, newest) = (reader.varint()?, reader.varint()?);
        if !(oldest..=newest).contains(&PROTOCOL) {
            return Err(Reason::Incompatible(format!(
                "the host has lockstep version {PROTOCOL}, and this game {oldest} to {newest}"
            )));
        }
        let mut hello = Self::default();
        while let Some(mut section) = reader.section()? {
            let body = &mut section.body;
            match section.tag {
                BUILD => hello.build = Build::decode(body)?,
                SPECTATE => hello.spectate = true,
                TOKEN => hello.token = Some(SeatToken(body.array()?)),
                REJOIN => {
                    hello.rejoin = Some(Rejoin {
                        match_id: body.u64()?,
                        next_frame: read_number(body)?.checked_sub(1),
                    });
                }
                _ => section.skip()?,
            }
        }
        Ok(hello)
    }
}
