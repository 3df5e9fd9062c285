//! What the host gathers after a desync, and hands to the players for their reports.

use bytes::Bytes;

use super::downstream::put_players;
use super::hello::Build;
use super::log::read_number;
use super::occupant::read_list;
use super::occupant::{read_name, read_player};
use crate::checksum::{MAX_EXCERPT_BYTES, Verdict};
use crate::ids::{PlayerId, Tick};
use crate::wire::{Malformed, Reader, Writer};

#[derive(Debug, Clone)]
pub(crate) struct Witness {
    pub(crate) player: PlayerId,
    pub(crate) name: String,
    pub(crate) build: Build,
}

/// The players who hold one state, and an excerpt of it if one of them sent that.
#[derive(Debug, Clone, Default)]
pub(crate) struct DisputedSide {
    pub(crate) players: Vec<PlayerId>,
    pub(crate) dump: Option<Bytes>,
}

#[derive(Debug, Clone)]
pub(crate) struct Evidence {
    pub(crate) verdict: Verdict,
    pub(crate) witnesses: Vec<Witness>,
    pub(crate) dump_tick: Tick,
    /// The agreeing side, then the odd one.
    pub(crate) sides: [DisputedSide; 2],
}

impl Evidence {
    /// Every player that it names.
    pub(crate) fn players(&self) -> impl Iterator<Item = PlayerId> {
        let holders = self.sides.iter().flat_map(|side| &side.players);
        let witnesses = self.witnesses.iter().map(|witness| witness.player);
        witnesses.chain(holders.chain(self.verdict.players()).copied())
    }

    pub(crate) fn encode(&self) -> Bytes {
        let mut out = Vec::new();
        self.verdict.encode(&mut out);
        out.put_varint(self.witnesses.len() as u64);
        for witness in &self.witnesses {
            out.put_varint(witness.player.0.into());
            out.put_text(&witness.name);
            witness.build.encode(&mut out);
        }
        out.put_varint(self.dump_tick.0);
        for side in &self.sides {
            put_players(&mut out, &side.players);
            out.put_blob(side.dump.as_deref().unwrap_or_default());
        }
        out.into()
    }

    pub(crate) fn decode(bytes: &Bytes) -> Result<Self, Malformed> {
        let reader = &mut Reader::new(bytes);
        let verdict = Verdict::decode(reader)?;
        let witnesses = read_list(reader, |reader| {
            Ok(Witness {
                player: read_player(reader)?,
                name: read_name(reader)?,
                build: Build::decode(reader)?,
            })
        })?;
        let dump_tick = Tick(read_number(reader)?);
        let mut side = || {
            let players = read_list(reader, read_player)?;
            let dump = reader.blob("a dump's size", MAX_EXCERPT_BYTES)?;
            let dump = (!dump.is_empty()).then(|| bytes.slice_ref(dump));
            Ok(DisputedSide { players, dump })
        };
        Ok(Self {
            verdict,
            witnesses,
            dump_tick,
            sides: [side()?, side()?],
        })
    }
}
