//! A world as it is saved. `docs/formats-files.md` describes it.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tickwire::Error;

use super::units::{Birth, UnitId};

const VERSION: u32 = 1;
/// No match gets this far, and ids can't overflow from here.
const MAX_ID: u64 = 1 << 62;

/// The version comes apart from the rest, so that it can be read whatever the rest has become.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SavedWorld(u32, ByteBuf);

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub(super) next_id: UnitId,
    pub(super) units: Vec<(UnitId, Birth)>,
    pub(super) columns: BTreeMap<String, ByteBuf>,
}

impl SavedWorld {
    pub(super) fn pack(contents: &Contents) -> Result<Self, Error> {
        Ok(Self(VERSION, tickwire::encode(contents)?.into()))
    }

    pub(super) fn unpack(&self) -> Result<Contents, Error> {
        let Self(version, bytes) = self;
        if *version != VERSION {
            return Err(Error::Decode(format!(
                "the world was saved in version {version} of bevy_tickwire's format, and this build reads version {VERSION}"
            )));
        }
        let contents: Contents = tickwire::decode(bytes)?;
        let ids = || (contents.units.iter().map(|&(id, _)| id)).chain([contents.next_id]);
        let mut births = HashSet::new();
        let is_sound = ids().is_sorted_by(|a, b| a < b)
            && ids().all(|id| id.get() < MAX_ID && id.as_entity().is_some())
            && (contents.units.iter()).all(|&(_, birth)| births.insert(birth));
        if !is_sound {
            return Err(Error::Decode("the save's list of units is damaged".into()));
        }
        Ok(contents)
    }
}
