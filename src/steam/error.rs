//! Why a call on Steam failed.

use crate::socket::SocketError;
use crate::text::Escaped;

/// Why a call on Steam failed. What goes wrong later is a [`Reason`](crate::Reason).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SteamError {
    /// Steam could not be started for this game, with Steam's own words.
    #[error(
        "Steam is not running, or would not start this game; start Steam and log in, or play on the LAN (Steam said: {})",
        Escaped(.0)
    )]
    NotRunning(String),
    /// The Steam client is older than the library, with Steam's own words.
    #[error("the Steam client is out of date; update it (Steam said: {})", Escaped(.0))]
    OutOfDate(String),
    /// Steam's library lacks something, as the text says.
    #[error("Steam's library can't be used: {0}; ship the one that came with steamworks-sys")]
    Library(String),
    /// This computer has no connection to Steam.
    #[error("Steam is offline; try again once it has reconnected")]
    Offline,
    /// Steam did not answer a search in time, or answered with a failure.
    #[error("the search for lobbies failed: {0}")]
    SearchFailed(String),
    /// The lobby is still being made or joined, or has ended.
    #[error("the lobby is not open; wait until its state says so")]
    LobbyNotOpen,
    /// Only a lobby's owner may change its data.
    #[error("only the lobby's owner can change its data")]
    NotOwner,
    /// A lobby can't have this many members.
    #[error("a lobby has 1 to 250 members, not {0}")]
    MemberLimit(u16),
    /// A key or value of lobby data is too long.
    #[error("the lobby {what} is {len} bytes, over the limit of {limit}")]
    TooLong {
        /// "key" or "value".
        what: &'static str,
        /// Its size.
        len: usize,
        /// The most allowed.
        limit: usize,
    },
    /// A key or value of lobby data has a NUL character.
    #[error("lobby data can't contain a NUL character")]
    Nul,
    /// A key of lobby data is empty, or is one of tickwire's own.
    #[error("a lobby key can't be empty or start with \"tickwire.\"")]
    ReservedKey,
    /// Steam turned down the call that the text names.
    #[error("Steam refused to {0}")]
    Refused(&'static str),
    /// The socket could not be made.
    #[error(transparent)]
    Socket(#[from] SocketError),
}
