//! A second connection, which a session's client dials while its first is silent.
//!
//! After a change of address the first connection is dead, though nothing says so until the time-out.
//! In an outage both come back together. So the spare takes over only if it gets through alone.

use std::time::Duration;

use crate::transport::ConnectionId;

/// A live peer is quiet for about 0.7 s and a round trip at most.
const SILENCE: Duration = Duration::from_secs(1);
/// How long the first connection has to show life once the spare is open.
const LAST_CHANCE: Duration = Duration::from_millis(400);
const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Spare {
    /// There is none, and none is dialled before this time.
    Absent(Duration),
    Dialling,
    /// Open since this time.
    Open(ConnectionId, Duration),
}

/// What is to be done about the spare.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SpareMove {
    Dial,
    HangUp(ConnectionId),
    GiveUpFirst,
}

impl Spare {
    pub(super) fn failed(now: Duration) -> Self {
        Self::Absent(now + RETRY_AFTER)
    }

    /// Once a poll, for a first connection that has been quiet for `quiet`.
    pub(super) fn next_move(
        self,
        now: Duration,
        quiet: Duration,
        ping: Duration,
    ) -> Option<SpareMove> {
        let is_silent = quiet > SILENCE + ping;
        match self {
            Self::Absent(retry_at) if is_silent && now >= retry_at => Some(SpareMove::Dial),
            Self::Open(connection, _) if !is_silent => Some(SpareMove::HangUp(connection)),
            Self::Open(_, since) if now - since > LAST_CHANCE + 2 * ping => {
                Some(SpareMove::GiveUpFirst)
            }
            _ => None,
        }
    }
}
