//! Why a call on a session or a relay was refused.

use crate::ids::PlayerId;
use crate::lockstep::Refusal;
use crate::range::ConfigError;
use crate::replay::{RecordError, ReplayError};
use crate::save::SaveError;
use crate::text::Escaped;

/// Why a call on a [`Session`](crate::Session) or a [`Relay`](crate::Relay) was refused. It changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range, or the transport is of the wrong kind.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The operating system gave no random bytes for seat tokens and the seed.
    #[error("the operating system gave no random bytes: {0}")]
    NoRandomness(String),
    /// Something is over its limit: an input, a command, a chat line, a saved state, and so on.
    #[error("{what} is {len} bytes, over the limit of {limit}")]
    TooLarge {
        /// Which of them.
        what: &'static str,
        /// Its encoded size.
        len: usize,
        /// The most allowed.
        limit: usize,
    },
    /// A value would not arrive as it was given. The text names the serde feature that is the cause.
    #[error("the value can't be encoded: {0}")]
    Encode(String),
    /// The bytes don't fit the type.
    #[error("the bytes don't decode as this type: {}", Escaped(.0))]
    Decode(String),
    /// 4,096 commands, or 1 MiB of them, have been given and have not run.
    #[error("too many commands are waiting to run; give this one again after some ticks")]
    TooManyCommands,
    /// More than 10 lines at once, or than 2 a second after that.
    #[error("chat lines are coming too fast; wait half a second")]
    TooMuchChat,
    /// This peer watches the match or its replay.
    #[error("only a player can do that, not a spectator or a replay")]
    NotAPlayer,
    /// Only the host, or a room's leader, can do that.
    #[error("only the host, or a room's leader, can do that")]
    NotTheHost,
    /// A host or an offline session was given a spectator's settings.
    #[error("a host has a seat of its own and can't be a spectator; host a Relay and join it")]
    HostCannotSpectate,
    /// The match's [`PauseRule`](crate::PauseRule) does not let this peer pause or set the speed.
    #[error("the host does not let this player pause, resume or set the speed")]
    MayNotPause,
    /// There is no such player or peer, or it is the host itself, or a room's leader or owner.
    #[error("that member has gone already, or is the host itself or the room's owner")]
    NoSuchMember,
    /// The session has not been admitted yet, is reconnecting or has ended.
    #[error("the session is not connected to a match")]
    NotConnected,
    /// The match has started or ended.
    #[error("that can be done only in the lobby, before the match starts")]
    LobbyClosed,
    /// A relay's lobby has no player in it.
    #[error("a match can't start without a player")]
    NoPlayers,
    /// The seat doesn't exist, or is not one that the call can give away.
    #[error(
        "seat {0} can't be given away: its player is here, or the match has no such seat or player"
    )]
    SeatUnavailable(PlayerId),
    /// Every seat of a saved match is someone else's.
    #[error(
        "the saved match has no seat for the host; give it a player's seat token, or more seats with with_max_players"
    )]
    NoSeatForHost,
    /// There are 4,096 bans.
    #[error("the list of bans is full; lift one first")]
    TooManyBans,
    /// An account's name is empty, and so would be everyone's who has none.
    #[error("an account must not be empty")]
    EmptyAccount,
    /// Nobody could take the match over: see [`Session::successor`](crate::Session::successor).
    #[error(
        "no player can take over yet: the match needs with_host_migration, and a player whom the others can reach"
    )]
    NoSuccessor,
    /// The host is handing over, or has lost most of its players. Try again after
    /// [`Event::HostChanged`](crate::Event::HostChanged), or when the match goes on.
    #[error("the match may be changing its host; try again in a moment")]
    HostIsChanging,
    /// A relay was given rules with host migration.
    #[error("a relay has no successor; leave out with_host_migration, or let a player host")]
    RelayCannotMigrate,
    /// A relay's world directory can't be used, as the text says.
    #[error("the world directory can't be used: {0}")]
    WorldDir(String),
    /// The game has not been handed a world yet, or is still loading it.
    #[error("there is no world to save: the match has not begun here, or is loading")]
    NoWorld,
    /// A saved match could not be continued.
    #[error(transparent)]
    Save(#[from] SaveError),
    /// The call is for replays only.
    #[error("only a replay can do that")]
    NotAReplay,
    /// A speed is out of range or not a number.
    #[error("a match's speed must be from 0.1 to 8, and a replay's 0 or more")]
    InvalidSpeed,
    /// There already is a recording, or this is a replay.
    #[error("this match is already being recorded, or is itself a recording")]
    AlreadyRecording,
    /// A recording could not be made.
    #[error(transparent)]
    Record(#[from] RecordError),
    /// A replay could not be read.
    #[error(transparent)]
    Replay(#[from] ReplayError),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoSuchMember => Self::NoSuchMember,
            Refusal::LobbyClosed => Self::LobbyClosed,
            Refusal::NoPlayers => Self::NoPlayers,
            Refusal::MatchOver => Self::NotConnected,
            Refusal::SeatUnavailable(seat) => Self::SeatUnavailable(seat),
            Refusal::TooManyBans => Self::TooManyBans,
            Refusal::NoSuccessor => Self::NoSuccessor,
            Refusal::NotTheLeader => Self::NotTheHost,
        }
    }
}

pub(crate) fn check_size(what: &'static str, len: usize, limit: usize) -> Result<(), Error> {
    if len > limit {
        return Err(Error::TooLarge { what, len, limit });
    }
    Ok(())
}
