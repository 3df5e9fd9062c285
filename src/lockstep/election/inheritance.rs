//! All that a successor has of the match when it takes over.

use crate::ids::MemberId;
use crate::lockstep::charter::Ban;
use crate::lockstep::downstream::Agreed;
use crate::lockstep::log::Log;
use crate::lockstep::member::Member;
use crate::lockstep::position::Position;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::state::{MatchState, Presence};
use crate::lockstep::succession::{Estate, Succession};
use crate::reason::Reason;

/// The estate, the roster and the frames each come their own way, so any of them may be the newest.
#[derive(Debug)]
pub(crate) struct Inheritance {
    /// Of the host whose frames these are.
    pub(crate) host_id: u64,
    pub(crate) position: Position,
    /// Whether the match with these settings has ended, and the next one's lobby is due.
    pub(crate) is_over: bool,
    pub(crate) settings: MatchSettings,
    pub(crate) succession: Succession,
    pub(crate) estate: Estate,
    pub(crate) bans: Vec<Ban>,
    pub(crate) roster: Vec<Member>,
    /// The last players who left the roster, and why.
    pub(crate) leaves: Vec<(MemberId, Reason)>,
    /// Unless the lobby is open: the longest log that anyone had, and the state after it.
    pub(crate) play: Option<(Log, MatchState)>,
    pub(crate) agreed: Agreed,
}

impl Inheritance {
    /// Whether the frames tell that `member` has left, which the roster may not know yet.
    pub(crate) fn has_seen_leave(&self, member: MemberId) -> bool {
        let mut seats = self.play.iter().flat_map(|(_, state)| &state.players);
        seats.any(|it| it.presence == Presence::Absent && it.occupant.id == member)
    }
}
