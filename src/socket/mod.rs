//! The typestate socket on Valve's GameNetworkingSockets (GNS), and addresses as players type them.
//!
//! Feature `gns` gives the socket on a LAN or by address, and feature `steam` the same socket through
//! Steam. [`Address`] needs neither.

mod address;
#[cfg(all(
    any(feature = "gns", feature = "websocket"),
    not(target_family = "wasm")
))]
mod ips;
mod lan;
#[cfg(all(
    any(feature = "gns", feature = "websocket"),
    not(target_family = "wasm")
))]
mod port;

#[cfg(any(feature = "gns", feature = "steam"))]
mod config;
#[cfg(any(feature = "gns", feature = "steam"))]
mod connection;
#[cfg(any(feature = "gns", feature = "steam"))]
mod dial;
#[cfg(any(feature = "gns", feature = "steam"))]
mod driver;
#[cfg(any(feature = "gns", feature = "steam", feature = "websocket"))]
mod error;
#[cfg(any(feature = "gns", feature = "steam"))]
mod farewell;
#[cfg(any(feature = "gns", feature = "steam"))]
#[allow(unsafe_code)]
mod ffi;
#[cfg(any(feature = "gns", feature = "steam"))]
mod inbox;
#[cfg(any(feature = "gns", feature = "steam"))]
#[allow(unsafe_code)]
mod library;
#[cfg(any(feature = "gns", feature = "steam"))]
mod linger;
#[cfg(any(feature = "gns", feature = "steam"))]
mod listener;
#[cfg(any(feature = "gns", feature = "steam"))]
#[allow(unsafe_code)]
mod mailbox;
#[cfg(any(feature = "gns", feature = "steam"))]
#[allow(unsafe_code)]
mod message;
#[cfg(any(feature = "gns", feature = "steam"))]
mod outbox;
#[cfg(any(feature = "gns", feature = "steam"))]
mod oversight;
#[cfg(any(feature = "gns", feature = "steam"))]
#[allow(unsafe_code)]
mod reaper;
#[cfg(any(feature = "gns", feature = "steam"))]
mod segments;
#[cfg(any(feature = "gns", feature = "steam"))]
mod send_buffer;
#[cfg(any(feature = "gns", feature = "steam"))]
mod successor;
#[cfg(any(feature = "gns", feature = "steam"))]
mod typestate;

#[cfg(feature = "gns")]
mod bind;
#[cfg(feature = "gns")]
mod created;
#[cfg(feature = "gns")]
mod lookup;
#[cfg(feature = "gns")]
#[allow(unsafe_code)]
mod standalone;
#[cfg(feature = "gns")]
mod wildcard;

pub use address::{Address, AddressError, DEFAULT_PORT, ToAddress};
#[cfg(feature = "gns")]
pub use created::Created;
#[cfg(any(feature = "gns", feature = "steam", feature = "websocket"))]
pub use error::SocketError;
#[cfg(any(feature = "gns", feature = "steam"))]
pub use {
    config::SocketConfig,
    connection::LaneStatus,
    typestate::{Active, Client, Outgoing, Server, Socket},
};

pub(crate) use lan::lan_ip;
#[cfg(all(feature = "websocket", not(target_family = "wasm")))]
pub(crate) use {
    ips::{dialling_order, listening_address},
    port::{claim_port, dual_stack},
};

/// What the Steam back end plugs into.
#[cfg(feature = "steam")]
pub(crate) use {
    dial::Finder,
    ffi::{Interface, RawMessage, Table},
    library::{Backend, Library, Place},
    mailbox::deliver,
    oversight::{Overseer, blame},
};
