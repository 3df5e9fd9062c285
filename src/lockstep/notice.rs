//! News for the game: things that it may show, and need not act on.

use std::collections::VecDeque;

use super::directive::Refusal;
use super::limits::{MAX_MINOR_NOTICES, MAX_NOTICES};
use super::member::Member;
use crate::checksum::{ChecksumError, Verdict};
use crate::ids::{MemberId, PlayerId, Tick};
use crate::reason::Reason;

/// A step that the game did not carry out.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum StepError {
    /// An `Inspect` step named no part, or was not finished, so a desync could go unseen.
    #[error("the Inspect step at tick {0} was left undone; add the state's parts and call finish")]
    NotInspected(Tick),
    /// A part could not be hashed.
    #[error("the Inspect step at tick {0} failed: {1}")]
    Checksum(Tick, ChecksumError),
    /// A `Save` step wrote nothing, so a joiner, a repair or a replay goes without this snapshot.
    #[error("the Save step at tick {0} wrote nothing")]
    NotSaved(Tick),
}

#[derive(Debug, Clone)]
pub(crate) enum Notice {
    Admitted,
    Joined(Member),
    Dropped(Member, Reason),
    Returned(Member),
    Left(Member, Reason),
    Changed(Member),
    GameSettingsChanged,
    BackInLobby,
    Started,
    Paused(Tick, PlayerId),
    Resumed(Tick, PlayerId),
    Chat(Member, String, Option<Vec<MemberId>>),
    Desync(Verdict),
    Repaired(Tick),
    Unchecked(Vec<PlayerId>),
    Undecodable(Tick, PlayerId),
    StepFailed(StepError),
    HostChanged(Member, u64),
    HandOverFailed,
    LeaderChanged(Member),
    Refused(Refusal),
    Reconnecting(Reason),
    Ended(Reason),
}

/// Bounded, so that a game which never reads its news doesn't grow.
#[derive(Debug, Default)]
pub(crate) struct Notices(VecDeque<Notice>);

impl Notices {
    pub(crate) fn push(&mut self, notice: Notice) {
        let is_minor = matches!(
            notice,
            Notice::Chat(..) | Notice::Undecodable(..) | Notice::StepFailed(_)
        );
        if is_minor && self.0.len() >= MAX_MINOR_NOTICES {
            return;
        }
        if self.0.len() == MAX_NOTICES {
            self.0.pop_front();
        }
        self.0.push_back(notice);
    }

    pub(crate) fn pop_before_end(&mut self) -> Option<Notice> {
        self.0
            .pop_front_if(|notice| !matches!(notice, Notice::Ended(_)))
    }

    pub(crate) fn pop(&mut self) -> Option<Notice> {
        self.0.pop_front()
    }
}
