//! Opens a UDP port. GNS can't pick a free one, and doesn't say why one can't be had.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::address::Address;
use super::driver::Driver;
use super::error::SocketError;
use super::library::Place;
use super::listener::ListeningPort;
use super::reaper;

/// How often to try, since another program can take a port between our probe and GNS's bind.
const MAX_TRIES: usize = 16;
/// How long GNS may take to free a port that we closed. It usually needs under a millisecond.
const MAX_RELEASE_WAIT: Duration = Duration::from_secs(2);

pub(super) fn listen(
    driver: &Driver,
    address: &Address,
) -> Result<Arc<ListeningPort>, SocketError> {
    let wanted = match (address.socket_addr(), address.name().unwrap_or_default()) {
        (Some(address), _) => address,
        (None, "localhost") => (Ipv4Addr::LOCALHOST, address.port()).into(),
        (None, name) => return Err(SocketError::ListenOnName(name.to_owned())),
    };
    if let Some(listener) = driver.adopt_listener(Place::Ip(wanted)) {
        return Ok(listener);
    }
    reaper::release(wanted.port());
    for _ in 0..MAX_TRIES {
        if let Some(listener) = driver.open_listener(Place::Ip(probe(wanted)?)) {
            return Ok(listener);
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(SocketError::Library(format!(
        "it could not listen on {wanted}"
    )))
}

/// Binds and frees `address`, to learn its port or why it can't be bound.
fn probe(address: SocketAddr) -> Result<SocketAddr, SocketError> {
    let port = address.port();
    let is_being_freed = ListeningPort::take_recently_closed(port);
    let start = Instant::now();
    loop {
        match UdpSocket::bind(address).and_then(|socket| socket.local_addr()) {
            Ok(bound) => return Ok(bound),
            Err(cause) if cause.kind() != ErrorKind::AddrInUse => {
                return Err(SocketError::Bind { address, cause });
            }
            Err(_) if is_being_freed && start.elapsed() < MAX_RELEASE_WAIT => {
                thread::sleep(Duration::from_millis(1));
            }
            Err(_) => return Err(SocketError::PortInUse(port)),
        }
    }
}
