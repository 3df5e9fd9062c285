//! Claims a port in the same way on every system.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use web_time::Instant;

use super::error::SocketError;

/// A socket for `address`, yet to be bound. One on `::` takes IPv4 too, which is not the default on Windows.
pub(crate) fn dual_stack(address: SocketAddr, kind: Type) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    Ok(socket)
}

/// Calls `bind`, and again for up to `patience` while the port is in use.
pub(crate) fn claim_port<T>(
    address: SocketAddr,
    patience: Duration,
    bind: impl Fn(SocketAddr) -> io::Result<T>,
) -> Result<T, SocketError> {
    let start = Instant::now();
    loop {
        match bind(address) {
            Ok(bound) => return Ok(bound),
            Err(cause) if cause.kind() != ErrorKind::AddrInUse => {
                return Err(SocketError::Bind { address, cause });
            }
            Err(_) if start.elapsed() < patience => thread::sleep(Duration::from_millis(1)),
            Err(_) => return Err(SocketError::PortInUse(address.port())),
        }
    }
}
