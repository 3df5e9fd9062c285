//! A new socket on Steam, for connections by Steam id with no lobby.

use steamworks::SteamId;

use super::entry::{self, Steam};
use crate::socket::{Client, Place, Server, Socket, SocketConfig, SocketError};

/// The state of a new socket on Steam, which neither listens nor has dialled.
///
/// It connects by Steam id:
///
/// ```no_run
/// # use tickwire::{socket::Socket, steam::*};
/// # fn join(steam: &Steam, friend: SteamId) -> Result<(), Box<dyn std::error::Error>> {
/// let client = Socket::steam(steam)?.connect(friend, 0);
/// # Ok(()) }
/// ```
///
/// and not by address:
///
/// ```compile_fail,E0061
/// # use tickwire::{socket::Socket, steam::*};
/// # fn join(steam: &Steam, friend: SteamId) -> Result<(), Box<dyn std::error::Error>> {
/// let client = Socket::steam(steam)?.connect("127.0.0.1:7777");
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum CreatedOnSteam {}

impl Socket<CreatedOnSteam> {
    /// A socket that goes through Valve's relay, with the default settings.
    pub fn steam(steam: &Steam) -> Result<Self, SocketError> {
        Self::steam_with_config(steam, SocketConfig::default())
    }

    /// A socket that goes through Valve's relay, with the given settings.
    pub fn steam_with_config(steam: &Steam, config: SocketConfig) -> Result<Self, SocketError> {
        steam.socket(config)
    }

    /// Listens on one of this account's virtual ports, for anyone who has the game.
    ///
    /// Valve advises numbers under 1,000. [`Steam::host`] admits only a lobby's members.
    pub fn listen(self, virtual_port: u16) -> Result<Socket<Server>, SocketError> {
        entry::listen(self, virtual_port)
    }

    /// Starts to connect to an account's virtual port. Polling gives either `Connected` or `Closed`.
    pub fn connect(self, host: SteamId, virtual_port: u16) -> Socket<Client> {
        self.dial(vec![Place::Steam(host.raw(), virtual_port)])
    }
}
