//! WebSockets on TCP, served by one thread for each transport.

mod connection;
mod dial;
mod door;
mod mailbox;
mod sockets;
mod stream;
mod tls;
pub(super) mod upgrade;
mod worker;

pub(super) use sockets::Sockets;
