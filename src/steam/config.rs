//! A hosted lobby's settings.

use crate::socket::SocketConfig;

/// The most members that Steam allows in a lobby.
pub(super) const MAX_MEMBERS: u16 = 250;

/// Who can find a lobby.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Visibility {
    /// Only those who are invited, or otherwise have its id.
    Private,
    /// Friends of its members too.
    Friends,
    /// Anyone who searches.
    Public,
}

/// The settings of a lobby and of the socket that hosts through it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LobbyConfig {
    pub(super) visibility: Visibility,
    pub(super) max_members: u16,
    pub(super) members_only: bool,
    pub(super) virtual_port: u16,
    pub(super) socket: SocketConfig,
}

impl LobbyConfig {
    /// A lobby whose members alone may connect.
    pub fn new(visibility: Visibility) -> Self {
        Self {
            visibility,
            max_members: MAX_MEMBERS,
            members_only: true,
            virtual_port: 777,
            socket: SocketConfig::default(),
        }
    }

    /// How many may be in the lobby, the host included: 1 to 250, default 250.
    ///
    /// The match keeps its own limit. Leave room here for spectators.
    #[must_use]
    pub fn with_max_members(mut self, members: u16) -> Self {
        self.max_members = members;
        self
    }

    /// Whether only members of the lobby, and those who have connected as members, may connect. Default on.
    ///
    /// When off, so may anyone who has the game and the host's Steam id.
    #[must_use]
    pub fn with_members_only(mut self, on: bool) -> Self {
        self.members_only = on;
        self
    }

    /// Which of the account's virtual ports to listen on. Default 777. Joiners learn it from the lobby.
    #[must_use]
    pub fn with_virtual_port(mut self, port: u16) -> Self {
        self.virtual_port = port;
        self
    }

    /// The socket's settings. Its connect time-out also limits how long making the lobby may take.
    #[must_use]
    pub fn with_socket(mut self, socket: SocketConfig) -> Self {
        self.socket = socket;
        self
    }
}
