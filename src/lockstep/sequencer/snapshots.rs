//! The one snapshot that the host is fetching, and the one that it is handing out.

use bytes::Bytes;

use super::inquiry::Source;
use crate::ids::Tick;
use crate::lockstep::clock::Nanos;
use crate::lockstep::snapshot::Packer;

/// A request to one player for its state.
#[derive(Debug)]
pub(super) struct Fetch {
    pub(super) donor: Source,
    /// The frame after the request, and the tick there, once the request is sealed.
    pub(super) at: Option<(u64, Tick)>,
    pub(super) bytes: Option<Bytes>,
    /// When the request was made or more of the answer came, and how much had.
    pub(super) progress: (Nanos, u64),
}

/// A snapshot fit to hand out. It is kept a little, so that a stream of joiners costs few saves.
#[derive(Debug)]
pub(super) struct Stock {
    pub(super) frame: u64,
    pub(super) bytes: Bytes,
    pub(super) since: Nanos,
}

#[derive(Debug, Default)]
pub(super) struct Snapshots {
    /// Compresses the saved game that the match starts from.
    pub(super) saved_game: Option<Packer>,
    pub(super) fetch: Option<Fetch>,
    pub(super) stock: Option<Stock>,
    /// Since when someone has needed a snapshot that nobody could give.
    pub(super) no_donor_since: Option<Nanos>,
}

impl Snapshots {
    /// The oldest frame from which a snapshot in hand or on its way goes on.
    pub(super) fn oldest_frame(&self) -> Option<u64> {
        let stocked = self.stock.as_ref().map(|stock| stock.frame);
        stocked.or_else(|| Some(self.fetch.as_ref()?.at?.0))
    }
}
