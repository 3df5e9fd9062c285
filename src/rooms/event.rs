//! What a relay with rooms tells its operator.

use std::collections::VecDeque;
use std::path::PathBuf;

use crate::endpoint::JoinRequest;
use crate::reason::Reason;
use crate::room_code::RoomCode;
use crate::save::SaveError;
use crate::session::Event;

const MAX_EVENTS: usize = 16_384;

/// News from [`Rooms`](super::Rooms).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum RoomEvent {
    /// With [approval](super::RoomsConfig::with_approval): someone wants to open a room. Answer within 20 s.
    OpenRequest(JoinRequest),
    /// A player has opened a new room.
    Opened(RoomCode),
    /// A stored room is in use again.
    Woken(RoomCode),
    /// News from a room's match, as a [`Relay`](crate::Relay) gives it. Messages to the relay are dropped.
    Match(RoomCode, Event),
    /// A room's file is on the disk.
    Stored(RoomCode),
    /// A room could not be stored, as the text says. Its earlier file is whole.
    NotStored(RoomCode, String),
    /// A room's file can't be read, and is left as it is.
    Damaged(PathBuf, SaveError),
    /// A room has left the relay's memory, and opens again under its code.
    Asleep(RoomCode),
    /// A room is gone for good.
    Closed(RoomCode, Reason),
}

/// A relay's figures. Those that count events only grow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RoomStats {
    /// The rooms in memory, without the default room.
    pub open_rooms: usize,
    /// The rooms that have a file, open or not.
    pub stored_rooms: usize,
    /// Connections to any room or to none yet.
    pub connections: usize,
    /// What the rooms hold, as it counts against the limit.
    pub memory_bytes: u64,
    /// What the stored rooms take, as it counts against the limit.
    pub disk_bytes: u64,
    /// Files that wait to be read, written or deleted.
    pub disk_jobs: usize,
    /// How many rooms players have opened.
    pub rooms_opened: u64,
    /// How often a limit kept a room from opening or waking.
    pub rooms_refused: u64,
    /// How many codes named no room.
    pub wrong_codes: u64,
    /// Bytes handed to the transport, without its headers and resends.
    pub bytes_sent: u64,
    /// Bytes taken from the transport.
    pub bytes_received: u64,
}

/// Bounded, so that a program which never reads its news doesn't grow.
#[derive(Debug, Default)]
pub(super) struct News(VecDeque<RoomEvent>);

impl News {
    pub(super) fn push(&mut self, event: RoomEvent) {
        if self.0.len() == MAX_EVENTS {
            self.0.pop_front();
        }
        self.0.push_back(event);
    }

    pub(super) fn pop(&mut self) -> Option<RoomEvent> {
        self.0.pop_front()
    }
}
