//! Why a connection, a seat or a match ended.

use std::fmt;

use crate::content::ContentMismatch;
use crate::text::{Escaped, cut};
use crate::wire::{Malformed, Reader, Writer};

/// The most bytes of text that travel with a reason. Longer text is cut between characters.
pub(crate) const MAX_REASON_BYTES: usize = 512;
/// The one code whose text is followed by more.
const CONTENT_DIFFERS: u16 = 28;

/// Why a connection, a seat or a match ended. It displays as a sentence for the player.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The player chose to leave.
    Left,
    /// The host shut down, with its text, which may be empty.
    Closed(String),
    /// The host removed this player, with its text, which may be empty.
    Kicked(String),
    /// There is no free seat.
    Full,
    /// The host runs another game, whose name this is.
    WrongGame(String),
    /// The host runs another version, which this is.
    WrongVersion(String),
    /// The host has other content, whose hash this is.
    WrongContent(u64),
    /// The host has other [named content](crate::GameId::with_content), as listed.
    ContentDiffers(Box<ContentMismatch>),
    /// The password is wrong or missing, or the host could not prove that it has the same one.
    WrongPassword,
    /// The player gave a password and the host has none, so it may be a false host. It was not shown the
    /// player's token or seat token. To join it all the same, give no password.
    NoPassword,
    /// There were too many wrong passwords, wrong codes or unfinished handshakes. A later try may work.
    TooManyAttempts,
    /// The host's game turned the player down, with its text.
    Refused(String),
    /// The two sides share no version or mode of tickwire's protocol; the text says how they differ.
    Incompatible(String),
    /// The other side was silent for the whole time-out.
    TimedOut,
    /// No connection came about, for the cause in the text.
    FailedToConnect(String),
    /// The connection broke, for the cause in the text.
    Lost(String),
    /// One side broke the protocol, in the way that the text says.
    ProtocolViolation(String),
    /// The host admits only members of its Steam lobby.
    NotInLobby,
    /// This computer lost its connection to Steam.
    SteamOffline,
    /// The Steam lobby has as many members as it allows.
    LobbyFull,
    /// The Steam lobby no longer exists.
    LobbyGone,
    /// The player who hosted the Steam lobby has left it.
    LobbyOwnerLeft,
    /// The match ran to its end.
    Finished,
    /// The player did not finish loading before the deadline.
    LoadingTimedOut,
    /// The player fell further behind the match than the host allows.
    TooFarBehind,
    /// The seat that the player tried to reclaim is no longer held for them.
    SeatExpired,
    /// A newer session reclaimed this seat.
    Replaced,
    /// Nobody could supply the state of the running match.
    NoSnapshot,
    /// The host banned this player, with its text, which may be empty.
    Banned(String),
    /// The player was not there when a saved match went on.
    Absent,
    /// The host gave this player's seat to someone else.
    SeatGiven,
    /// The match has [another host](crate::Event::HostChanged), so this connection is of no more use.
    HostChanged,
    /// The relay has no room with the code that the player gave.
    NoSuchRoom,
    /// A reason from a newer version of tickwire, with whatever text it carried.
    Other(String),
}

impl Reason {
    /// The number on the wire, and the text that goes with it. Numbers never change meaning.
    fn parts(&self) -> (u16, &str) {
        match self {
            Self::Other(text) => (0, text),
            Self::Left => (1, ""),
            Self::Closed(text) => (2, text),
            Self::Kicked(text) => (3, text),
            Self::Full => (4, ""),
            Self::WrongGame(text) => (5, text),
            Self::WrongVersion(text) => (6, text),
            Self::WrongContent(_) => (7, ""),
            Self::WrongPassword => (8, ""),
            Self::TooManyAttempts => (9, ""),
            Self::Refused(text) => (10, text),
            Self::Incompatible(text) => (11, text),
            Self::TimedOut => (12, ""),
            Self::FailedToConnect(text) => (13, text),
            Self::Lost(text) => (14, text),
            Self::ProtocolViolation(text) => (15, text),
            Self::NotInLobby => (16, ""),
            Self::SteamOffline => (17, ""),
            Self::Finished => (18, ""),
            Self::LoadingTimedOut => (19, ""),
            Self::TooFarBehind => (20, ""),
            Self::SeatExpired => (21, ""),
            Self::Replaced => (22, ""),
            Self::NoSnapshot => (23, ""),
            Self::LobbyFull => (24, ""),
            Self::LobbyGone => (25, ""),
            Self::LobbyOwnerLeft => (26, ""),
            Self::NoPassword => (27, ""),
            Self::ContentDiffers(_) => (CONTENT_DIFFERS, ""),
            Self::Banned(text) => (30, text),
            Self::Absent => (31, ""),
            Self::SeatGiven => (32, ""),
            Self::HostChanged => (33, ""),
            Self::NoSuchRoom => (34, ""),
        }
    }

    /// Whether the cause may pass, so that a seat is held and its player tries again.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::TimedOut
                | Self::Lost(_)
                | Self::FailedToConnect(_)
                | Self::TooFarBehind
                | Self::TooManyAttempts
                | Self::SteamOffline
                | Self::LobbyGone
                | Self::LobbyOwnerLeft
                | Self::HostChanged
        )
    }

    /// The reason as a number and text, which is how it travels.
    pub(crate) fn to_code(&self) -> (u16, String) {
        let (code, text) = self.parts();
        match self {
            Self::WrongContent(hash) => (code, format!("{hash:016x}")),
            Self::ContentDiffers(names) => (code, cut(&names.to_string(), MAX_REASON_BYTES).into()),
            _ => (code, cut(text, MAX_REASON_BYTES).to_owned()),
        }
    }

    pub(crate) fn from_code(code: u16, text: &str) -> Self {
        let text = text.to_owned();
        match code {
            1 => Self::Left,
            2 => Self::Closed(text),
            3 => Self::Kicked(text),
            4 => Self::Full,
            5 => Self::WrongGame(text),
            6 => Self::WrongVersion(text),
            7 => u64::from_str_radix(&text, 16).map_or(Self::Other(text), Self::WrongContent),
            8 => Self::WrongPassword,
            9 => Self::TooManyAttempts,
            10 => Self::Refused(text),
            11 => Self::Incompatible(text),
            12 => Self::TimedOut,
            13 => Self::FailedToConnect(text),
            14 => Self::Lost(text),
            15 => Self::ProtocolViolation(text),
            16 => Self::NotInLobby,
            17 => Self::SteamOffline,
            18 => Self::Finished,
            19 => Self::LoadingTimedOut,
            20 => Self::TooFarBehind,
            21 => Self::SeatExpired,
            22 => Self::Replaced,
            23 => Self::NoSnapshot,
            24 => Self::LobbyFull,
            25 => Self::LobbyGone,
            26 => Self::LobbyOwnerLeft,
            27 => Self::NoPassword,
            30 => Self::Banned(text),
            31 => Self::Absent,
            32 => Self::SeatGiven,
            33 => Self::HostChanged,
            34 => Self::NoSuchRoom,
            _ => Self::Other(text),
        }
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let (code, text) = self.to_code();
        out.put_varint(code.into());
        out.put_text(&text);
        if let Self::ContentDiffers(names) = self {
            names.encode(out);
        }
    }

    pub(crate) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let code = reader.bounded("a reason's code", u16::MAX.into())? as u16;
        let text = reader.text("a reason's length", MAX_REASON_BYTES)?;
        Ok(match code {
            CONTENT_DIFFERS => Self::ContentDiffers(ContentMismatch::decode(reader)?.into()),
            _ => Self::from_code(code, text),
        })
    }
}

impl From<Malformed> for Reason {
    fn from(error: Malformed) -> Self {
        Self::ProtocolViolation(error.to_string())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Left => "the player left",
            Self::Closed(_) => "the host closed the game",
            Self::Kicked(_) => "the host kicked the player",
            Self::Full => "the game is full",
            Self::WrongGame(_) => "the host runs another game",
            Self::WrongVersion(_) => "the host runs another version",
            Self::WrongContent(_) | Self::ContentDiffers(_) => "the host has other game content",
            Self::WrongPassword => "the password is wrong",
            Self::NoPassword => {
                "the host has no password, and may be a false one; to join it anyway, give none"
            }
            Self::TooManyAttempts => "there were too many attempts to join; try again later",
            Self::Refused(_) => "the host refused the player",
            Self::Incompatible(_) => "the host speaks another protocol",
            Self::TimedOut => "the connection timed out",
            Self::FailedToConnect(_) => "the host could not be reached",
            Self::Lost(_) => "the connection was lost",
            Self::ProtocolViolation(_) => "the protocol was violated",
            Self::NotInLobby => "the host admits only members of its lobby",
            Self::SteamOffline => "Steam went offline",
            Self::LobbyFull => "the lobby is full",
            Self::LobbyGone => "the lobby no longer exists",
            Self::LobbyOwnerLeft => "the host left the lobby",
            Self::Finished => "the match is over",
            Self::LoadingTimedOut => "the player took too long to load",
            Self::TooFarBehind => "the player fell too far behind the match",
            Self::SeatExpired => "the seat is no longer held for this player",
            Self::Replaced => "a newer connection took over this seat",
            Self::NoSnapshot => "nobody could supply the state of the running match",
            Self::Banned(_) => "the host banned the player",
            Self::Absent => "the player has not come back to the saved match",
            Self::SeatGiven => "the host gave the seat to someone else",
            Self::HostChanged => "the match has another host",
            Self::NoSuchRoom => {
                "there is no room with that code; check it, and the relay's address"
            }
            Self::Other(_) => "the connection ended",
        })?;
        match self.to_code().1.as_str() {
            "" => Ok(()),
            text => write!(f, ": {}", Escaped(text)),
        }
    }
}

impl std::error::Error for Reason {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_round_trips() {
        for code in (0..=27).chain(30..=34) {
            let reason = Reason::from_code(code, "00000000000000ff");
            assert_eq!(reason.to_code().0, code);
            let mut out = Vec::new();
            reason.encode(&mut out);
            assert_eq!(Reason::decode(&mut Reader::new(&out)), Ok(reason));
        }
        assert_eq!(Reason::from_code(999, "new"), Reason::Other("new".into()));
    }

    #[test]
    fn text_from_a_peer_stays_text() {
        assert_eq!(
            Reason::Kicked("bye\n\u{1b}".into()).to_string(),
            r"the host kicked the player: bye\u{a}\u{1b}"
        );
    }
}
