//! How far a member has come, apart from its frames.

use super::log::read_number;
use crate::wire::{Malformed, Reader, Writer};

/// Nobody pledges to one who is behind them in this.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) epoch: u64,
    pub(crate) first_frame: u64,
    pub(crate) has_begun: bool,
}

impl Position {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.epoch);
        out.put_varint(self.first_frame);
        out.push(self.has_begun.into());
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            epoch: read_number(reader)?,
            first_frame: read_number(reader)?,
            has_begun: reader.bool()?,
        })
    }
}
