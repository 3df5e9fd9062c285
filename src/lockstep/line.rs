//! What the host's own connection allows, and what that costs the match.

use std::time::Duration;

use crate::wire::{Malformed, Reader};

/// What has to give way because the host's own upload is too thin. Each step includes those before it.
///
/// The match recovers by itself. Show anything past `SlowsDownloads` to the host, who may be able to
/// stop another upload or to hand the hosting to someone else.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum HostLine {
    /// Nothing.
    #[default]
    Open,
    /// Downloads get only what play leaves.
    SlowsDownloads,
    /// A packet carries up to three ticks, which adds as much to the input delay.
    BatchesTicks,
    /// Commands wait for room in the ticks.
    DelaysCommands,
}

impl HostLine {
    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let all = [
            Self::Open,
            Self::SlowsDownloads,
            Self::BatchesTicks,
            Self::DelaysCommands,
        ];
        Ok(all[reader.bounded("the state of the host's line", all.len() - 1)?])
    }
}

/// What the layer with the network knows of the line that all of the host's connections share.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LineHealth {
    /// The bytes a second to keep to, headers included, while it is too thin.
    pub(crate) allowance: Option<u32>,
    pub(crate) holds_transfers_back: bool,
    /// The part of every ping that is the host's own queue.
    pub(crate) queue: Duration,
}
