//! Why a socket could not be made.

use std::io;
use std::net::SocketAddr;

use super::address::AddressError;
use crate::range::ConfigError;

/// Why a socket could not be made, listen or start to connect.
///
/// A host that can't be found or doesn't answer is reported later, by a `Closed` event.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SocketError {
    /// The text is no address.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// `connect` was given port 0.
    #[error("port 0 can't be connected to; give the port on which the host listens")]
    PortZero,
    /// `listen` was given this host name.
    #[error(
        "can't listen on the name {0}; give an IP address of this computer, or 0.0.0.0 for all"
    )]
    ListenOnName(String),
    /// Something else listens on this port.
    #[error("port {0} is in use; close the program that listens on it, or choose another port")]
    PortInUse(u16),
    /// Another socket of this process listens on this virtual port of Steam's.
    #[error("virtual port {0} is in use; drop the socket that listens on it, or choose another")]
    VirtualPortInUse(u16),
    /// The operating system refused the address.
    #[error("can't listen on {address}: {cause}")]
    Bind {
        /// The address asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// A WebSocket was told to listen on `wss://`.
    #[error(
        "can't listen on wss://; listen on ws://, behind a web server that has the certificate"
    )]
    ListenOnWss,
    /// A root certificate for `wss://` can't be used, as the text says.
    #[error("the root certificate can't be used: {0}")]
    RootCertificate(String),
    /// A URL was dialled in a build without feature `websocket`.
    #[error(
        "this build of the game can't dial a URL; give a host and port, as in example.org:7777"
    )]
    NoWebSocket,
    /// A setting is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The networking library failed, as the text says. Its log has more.
    #[error("the networking library failed: {0}")]
    Library(String),
}
