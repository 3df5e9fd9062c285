//! News from a session or a relay.

use std::path::PathBuf;

use super::error::Error;
use crate::checksum::Verdict;
use crate::endpoint;
use crate::ids::{MemberId, PlayerId, Tick};
use crate::lockstep::{Member, Notice, Notices, StepError};
use crate::reason::Reason;
use crate::replay::{RecordError, ReplayError};
use crate::report::Report;

/// News for the player. Unlike a [`Step`](crate::Step), an event may be ignored, and peers get it at
/// different moments, so it must not change the game's state.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// The host gave this peer a seat, or gave it back. The settings and the seat token can be read now.
    Admitted,
    /// Someone else came into the lobby or the match.
    MemberJoined(Member),
    /// A player or a spectator lost the connection, and the seat is held.
    MemberDropped(Member, Reason),
    /// A dropped or absent member has connected again.
    MemberReturned(Member),
    /// Someone is gone for good.
    MemberLeft(Member, Reason),
    /// A member, this peer included, has new [data](Member::data) or another seat.
    MemberChanged(Member),
    /// On the host: a request that the game [approved](crate::Session::approve) has led to a seat, a new
    /// one or the member's own.
    #[non_exhaustive]
    Approved {
        /// The request.
        request: endpoint::JoinRequest,
        /// Who made it.
        member: MemberId,
    },
    /// The match is over, and this peer is in the lobby of the next. Nobody is ready, commands that had
    /// not run are dropped, and a recording has ended.
    BackInLobby,
    /// In the lobby, the host changed the [game's own settings](crate::MatchSettings::game_settings).
    /// Nobody is ready any more, until they say so again.
    GameSettingsChanged,
    /// Ticks have begun to run here.
    Started,
    /// The match stands still before this tick.
    #[non_exhaustive]
    Paused {
        /// The next tick to run.
        tick: Tick,
        /// Who asked.
        by: PlayerId,
    },
    /// The match goes on with this tick.
    #[non_exhaustive]
    Resumed {
        /// The next tick to run.
        tick: Tick,
        /// Who asked.
        by: PlayerId,
    },
    /// A line of [`chat`](crate::Session::chat), one's own included.
    #[non_exhaustive]
    Chat {
        /// Who said it.
        from: Member,
        /// The line, without control and text-direction characters.
        text: String,
        /// Those for whom it was [meant](crate::Session::chat_to), or `None` for everyone.
        to: Option<Vec<MemberId>>,
    },
    /// Checksums differed. The match goes on; whether to end it is the game's choice.
    Desync(Verdict),
    /// The two states behind a desync, and the replay so far. The host and 15 players get one.
    Report(Report),
    /// A report is now in the [report directory](crate::SessionConfig::with_report_dir).
    ReportSaved(PathBuf),
    /// A report could not be written, as the text says.
    ReportNotSaved(String),
    /// This peer's state was replaced with the majority's, as of this tick.
    Repaired(Tick),
    /// The match ended before these players' last checksums came.
    Unchecked(Vec<PlayerId>),
    /// A player sent bytes that are no input or command of this game. Every peer used the default
    /// input, or left the command out.
    #[non_exhaustive]
    Undecodable {
        /// When.
        tick: Tick,
        /// Who.
        player: PlayerId,
    },
    /// The game did not carry out a step.
    StepFailed(StepError),
    /// The recording stopped. The match goes on.
    RecordingFailed(RecordError),
    /// A replay is cut short or damaged from here on. `Ended` follows.
    ReplayFailed(ReplayError),
    /// Another player, or this one, has [taken the match over](crate::MatchConfig::with_host_migration).
    #[non_exhaustive]
    HostChanged {
        /// The new host.
        host: Member,
        /// A number that rises with each change of host. The first host's is 0.
        epoch: u64,
    },
    /// On the host: nobody took up its [hand-over](crate::Session::hand_over) within 5 s.
    HandOverFailed,
    /// In a room: this player, who may be this peer's own, has a host's rights from now on.
    LeaderChanged(Member),
    /// In a room: the relay did not carry out one of this peer's calls as its leader.
    CallRefused(Error),
    /// The connection broke, and the session is trying to get its seat back.
    Reconnecting(Reason),
    /// The match is over for this peer. A relay goes on to the next.
    Ended(Reason),
    /// A message, a transfer or a join request, from the [`messages`](crate::Session::messages) beside the match.
    ///
    /// Connections that open and close are told here too. A game that sends no messages can ignore those.
    Endpoint(endpoint::Event),
}

impl Event {
    /// The next of lockstep's news, unless that is the end of a match, which comes after all other news.
    pub(super) fn before_end(notices: &mut Notices) -> Option<Self> {
        notices.pop_before_end().map(Self::from_notice)
    }

    pub(super) fn next(notices: &mut Notices) -> Option<Self> {
        notices.pop().map(Self::from_notice)
    }

    fn from_notice(notice: Notice) -> Self {
        match notice {
            Notice::Admitted => Self::Admitted,
            Notice::Joined(member) => Self::MemberJoined(member),
            Notice::Dropped(member, reason) => Self::MemberDropped(member, reason),
            Notice::Returned(member) => Self::MemberReturned(member),
            Notice::Left(member, reason) => Self::MemberLeft(member, reason),
            Notice::GameSettingsChanged => Self::GameSettingsChanged,
            Notice::Changed(member) => Self::MemberChanged(member),
            Notice::BackInLobby => Self::BackInLobby,
            Notice::Started => Self::Started,
            Notice::Paused(tick, by) => Self::Paused { tick, by },
            Notice::Resumed(tick, by) => Self::Resumed { tick, by },
            Notice::Chat(from, text, to) => Self::Chat { from, text, to },
            Notice::Desync(verdict) => Self::Desync(verdict),
            Notice::Repaired(tick) => Self::Repaired(tick),
            Notice::Unchecked(players) => Self::Unchecked(players),
            Notice::Undecodable(tick, player) => Self::Undecodable { tick, player },
            Notice::StepFailed(error) => Self::StepFailed(error),
            Notice::HostChanged(host, epoch) => Self::HostChanged { host, epoch },
            Notice::HandOverFailed => Self::HandOverFailed,
            Notice::LeaderChanged(leader) => Self::LeaderChanged(leader),
            Notice::Refused(refusal) => Self::CallRefused(refusal.into()),
            Notice::Reconnecting(reason) => Self::Reconnecting(reason),
            Notice::Ended(reason) => Self::Ended(reason),
        }
    }
}
