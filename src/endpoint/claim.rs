//! A large transfer's claim on the memory that all of an endpoint's peers share.
//!
//! A transfer that has no turn yet gets no credit, so its sender waits. Its claim counts only once it has
//! sent something, so that an offer alone takes nothing from the others.

use std::time::Duration;

use super::event::Progress;
use super::lanes::CreditStream;

/// What large transfers may hold together, unless a single one may be larger.
pub(super) const SHARED_TRANSFER_BYTES: usize = 256 << 20;
const CLAIM_AFTER_BYTES: u64 = 1 << 20;
/// The most that can arrive without a turn. A transfer of this size needs none.
pub(super) const UNCLAIMED_BYTES: usize =
    CLAIM_AFTER_BYTES as usize + CreditStream::GameBulk.window_bytes();
/// A transfer that takes longer than this for `STRIDE_BYTES` is far below the least send rate.
const STRIDE_LIMIT: Duration = Duration::from_secs(120);
const STRIDE_BYTES: u64 = 1 << 20;
const REMINDER_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default)]
pub(super) enum TransferClaim {
    #[default]
    None,
    Waiting {
        since: Duration,
        reminded_at: Duration,
    },
    /// It had `done_bytes` at `stride_from`.
    Granted {
        stride_from: Duration,
        done_bytes: u64,
    },
}

impl TransferClaim {
    /// Once a poll. `is_held_up` says that the sender lacks credit because of this side's game.
    pub(super) fn update(&mut self, progress: Option<Progress>, is_held_up: bool, now: Duration) {
        let Some(progress) = progress.filter(|it| it.total_bytes > UNCLAIMED_BYTES as u64) else {
            *self = Self::None;
            return;
        };
        match *self {
            Self::None if progress.done_bytes >= CLAIM_AFTER_BYTES => {
                *self = Self::Waiting {
                    since: now,
                    reminded_at: now,
                };
            }
            Self::Granted { done_bytes, .. }
                if is_held_up || progress.done_bytes >= done_bytes + STRIDE_BYTES =>
            {
                *self = Self::granted(progress, now);
            }
            _ => {}
        }
    }

    pub(super) fn granted(progress: Progress, now: Duration) -> Self {
        Self::Granted {
            stride_from: now,
            done_bytes: progress.done_bytes,
        }
    }

    pub(super) fn waiting_since(self) -> Option<Duration> {
        match self {
            Self::Waiting { since, .. } => Some(since),
            _ => None,
        }
    }

    /// Whether it is time to tell the sender that it has not been forgotten.
    pub(super) fn take_reminder(&mut self, now: Duration) -> bool {
        match self {
            Self::Waiting { reminded_at, .. } if now - *reminded_at >= REMINDER_INTERVAL => {
                *reminded_at = now;
                true
            }
            _ => false,
        }
    }

    pub(super) fn is_granted(self) -> bool {
        matches!(self, Self::Granted { .. })
    }

    /// Whether it has its turn and hardly uses it.
    pub(super) fn is_dawdling(self, now: Duration) -> bool {
        matches!(self, Self::Granted { stride_from, .. } if now - stride_from > STRIDE_LIMIT)
    }
}
