//! The game's lanes, and how everything that an endpoint sends maps onto the transport's.

use std::fmt;

use crate::transport::{LaneConfig, MAX_LANES};

/// The most bytes in one message, on any lane. Send more as a transfer.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
pub(super) const MAX_CONTROL_BYTES: usize = 2 << 20;
/// What fits one UDP packet beside the transport's headers.
pub(super) const DATAGRAM_BYTES: usize = 1120;

/// What a message is promised. Lanes don't wait for one another, and keep no order between them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lane {
    /// It arrives once, in the order sent. For chat, and for changes that build on each other.
    Reliable,
    /// It arrives once, and may pass an earlier one that was lost. For events that stand alone.
    ReliableUnordered,
    /// It may be lost, and is dropped if a later one came first. For positions and other state.
    ///
    /// If each message is about another thing, send with [`Lane::newest_of`].
    Newest,
    /// It may be lost or out of order, and never arrives twice. For voice and effects.
    Unreliable,
}

impl Lane {
    /// Every lane.
    pub const ALL: &[Self] = &[
        Self::Reliable,
        Self::ReliableUnordered,
        Self::Newest,
        Self::Unreliable,
    ];

    /// [`Newest`](Self::Newest) for one thing of many: a message is dropped only if a later one with the
    /// same key came first. The key, such as an entity's number, adds 1 to 10 bytes.
    pub const fn newest_of(key: u64) -> Route {
        Route {
            lane: Self::Newest,
            key: Some(key),
        }
    }
}

/// How a message is sent: a [`Lane`], which converts into this, or [`Lane::newest_of`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Route {
    lane: Lane,
    key: Option<u64>,
}

impl Route {
    pub(super) fn lane(self) -> Lane {
        self.lane
    }

    pub(super) fn key(self) -> Option<u64> {
        self.key
    }
}

impl From<Lane> for Route {
    fn from(lane: Lane) -> Self {
        Self { lane, key: None }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reliable => "reliable",
            Self::ReliableUnordered => "reliable unordered",
            Self::Newest => "newest-wins",
            Self::Unreliable => "unreliable",
        })
    }
}

/// The client's hello, then a session's datagrams. GNS spends a byte less on this lane.
pub(super) const DATAGRAM_LANE: u8 = 0;
pub(super) const NOTICE_LANE: u8 = 1;
pub(super) const CONTROL_LANE: u8 = 2;
pub(super) const UNRELIABLE_LANE: u8 = 3;
pub(super) const ORDERED_LANE: u8 = 4;
/// Batches alternate between these, so that a lost one holds up only every other.
pub(super) const UNORDERED_LANES: [u8; 2] = [5, 6];
pub(super) const BULK_LANE: u8 = 7;

const fn lane(priority: u8, weight: u16) -> LaneConfig {
    LaneConfig { priority, weight }
}

pub(super) const TRANSPORT_LANES: [LaneConfig; MAX_LANES] = [
    lane(0, 1),
    lane(0, 1),
    lane(1, 1),
    lane(2, 8),
    lane(2, 2),
    lane(2, 1),
    lane(2, 1),
    lane(3, 1),
];

/// A reliable flow with credit of its own. The number is the one on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum CreditStream {
    Control = 0,
    Ordered = 1,
    UnorderedA = 2,
    UnorderedB = 3,
    GameBulk = 4,
    ControlBulk = 5,
}

impl CreditStream {
    pub(super) const ALL: [Self; 6] = [
        Self::Control,
        Self::Ordered,
        Self::UnorderedA,
        Self::UnorderedB,
        Self::GameBulk,
        Self::ControlBulk,
    ];
    /// Those that carry messages, not transfers.
    pub(super) const FRAMED: [Self; 4] = [
        Self::Control,
        Self::Ordered,
        Self::UnorderedA,
        Self::UnorderedB,
    ];

    pub(super) fn transport_lane(self) -> u8 {
        match self {
            Self::Control => CONTROL_LANE,
            Self::Ordered => ORDERED_LANE,
            Self::UnorderedA => UNORDERED_LANES[0],
            Self::UnorderedB => UNORDERED_LANES[1],
            Self::GameBulk | Self::ControlBulk => BULK_LANE,
        }
    }

    /// How far a sender may run ahead of what the receiver has taken.
    pub(super) const fn window_bytes(self) -> usize {
        match self {
            Self::GameBulk | Self::ControlBulk => 4 << 20,
            _ => 1 << 20,
        }
    }
}
