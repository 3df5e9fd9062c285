//! A new socket on standalone GNS, and the calls that give it a role.

use std::net::SocketAddr;

use super::address::{AddressError, ToAddress};
use super::config::SocketConfig;
use super::error::SocketError;
use super::lookup::{self, Lookup};
use super::typestate::{Client, Server, Socket};
use super::{bind, standalone};

/// The state of a new socket on standalone GNS, which neither listens nor has dialled.
///
/// A call in the wrong state does not compile. Here each call is in the right one:
///
/// ```no_run
/// # use tickwire::{socket::*, transport::*};
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let id = ConnectionId::new(1);
/// let mut server = Socket::new()?.listen("127.0.0.1:7777")?;
/// let mut client = Socket::new()?.connect("127.0.0.1:7777")?;
/// server.accept(id)?;
/// client.send(client.connection(), 0, Delivery::Reliable, b"hello")?;
/// # Ok(()) }
/// ```
///
/// A new socket can't send:
///
/// ```compile_fail,E0599
/// # use tickwire::{socket::*, transport::*};
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let id = ConnectionId::new(1);
/// Socket::new()?.send(id, 0, Delivery::Reliable, b"hello")?;
/// # Ok(()) }
/// ```
///
/// A client can't accept:
///
/// ```compile_fail,E0277
/// # use tickwire::{socket::*, transport::*};
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let id = ConnectionId::new(1);
/// let mut client = Socket::new()?.connect("127.0.0.1:7777")?;
/// client.accept(id)?;
/// # Ok(()) }
/// ```
///
/// A server can't connect:
///
/// ```compile_fail,E0599
/// # use tickwire::{socket::*, transport::*};
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// Socket::new()?.listen("127.0.0.1:7777")?.connect("127.0.0.1:7777")?;
/// # Ok(()) }
/// ```
///
/// A socket takes one role, once:
///
/// ```compile_fail,E0382
/// # use tickwire::{socket::*, transport::*};
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let socket = Socket::new()?;
/// let server = socket.listen("127.0.0.1:7777")?;
/// let client = socket.connect("127.0.0.1:7777")?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Created {}

impl Socket<Created> {
    /// A socket with the default settings. The first one in a process starts GNS and its thread.
    pub fn new() -> Result<Self, SocketError> {
        Self::with_config(SocketConfig::default())
    }

    /// A socket with the given settings.
    pub fn with_config(config: SocketConfig) -> Result<Self, SocketError> {
        Self::on(standalone::library(&config)?, config)
    }

    /// Listens on an IP address of this computer, or on `localhost`.
    ///
    /// `0.0.0.0` means every IPv4 address, and `::` every address of both families, or of IPv4 if
    /// that is all that the computer has. Port 0 picks a free port, which
    /// [`local_addr`](Socket::local_addr) then gives.
    pub fn listen(mut self, address: impl ToAddress) -> Result<Socket<Server>, SocketError> {
        bind::listen(&mut self.driver, &address.to_address()?)?;
        Ok(self.into_state())
    }

    /// Starts to connect to an [`Address`](super::Address), and returns at once.
    ///
    /// A name is looked up on another thread, and its addresses are tried 250 ms apart. Polling gives
    /// either `Connected` or `Closed`, once.
    pub fn connect(self, address: impl ToAddress) -> Result<Socket<Client>, SocketError> {
        let address = address.to_address()?;
        match address.name() {
            Some(_) if address.port() == 0 => Err(SocketError::PortZero),
            Some(name) => Ok(self.dial(Lookup::new(name, address.port()))),
            None => self.connect_any(address.socket_addr().as_slice()),
        }
    }

    /// Like [`connect`](Self::connect), for a host whose addresses are known. The first to answer is used.
    pub fn connect_any(self, addresses: &[SocketAddr]) -> Result<Socket<Client>, SocketError> {
        if addresses.is_empty() {
            return Err(AddressError::Empty.into());
        }
        if addresses.iter().any(|address| address.port() == 0) {
            return Err(SocketError::PortZero);
        }
        Ok(self.dial(lookup::places(addresses.iter().copied())))
    }
}
