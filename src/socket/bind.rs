//! Opens a UDP port. GNS can't pick a free one, and doesn't say why one can't be had.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use socket2::Type;

use super::address::Address;
use super::driver::Driver;
use super::error::SocketError;
use super::ips::listening_address;
use super::library::Place;
use super::listener::ListeningPort;
use super::port::{claim_port, dual_stack};
use super::{reaper, wildcard};

/// How often to try, since another program can take a port between our probe and GNS's bind.
const MAX_TRIES: usize = 16;
/// How long GNS may take to free a port that we closed. It usually needs under a millisecond.
const MAX_RELEASE_WAIT: Duration = Duration::from_secs(2);

pub(super) fn listen(driver: &mut Driver, address: &Address) -> Result<(), SocketError> {
    let wanted = listening_address(address)?;
    let port = match driver.adopt_listener(Place::Ip(wanted)) {
        Some(port) => port,
        None => open(driver, wanted)?,
    };
    if let Some(address) = port.place.socket_addr()
        && !port.has_socket(port.place)
    {
        let watched = driver.watch_addresses(address);
        watched.map_err(|cause| SocketError::Bind { address, cause })?;
    }
    driver.serve(port);
    Ok(())
}

fn open(driver: &Driver, wanted: SocketAddr) -> Result<Arc<ListeningPort>, SocketError> {
    reaper::release(wanted.port());
    for _ in 0..MAX_TRIES {
        let bound = probe(wanted)?;
        if let Some(port) = driver.open_listener(Place::Ip(bound), &places(bound)) {
            return Ok(port);
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(SocketError::Library(format!(
        "it could not listen on {wanted}"
    )))
}

/// Where to open sockets so as to listen on `address`.
fn places(address: SocketAddr) -> Vec<Place> {
    let mut addresses = Vec::new();
    if address.ip().is_unspecified() {
        addresses = wildcard::addresses(address);
        // One that the system is still setting up gets its socket later.
        addresses.retain(|it| UdpSocket::bind((it.ip(), 0)).is_ok());
    }
    if addresses.is_empty() {
        addresses.push(address);
    }
    addresses.into_iter().map(Place::Ip).collect()
}

/// Binds and frees `address`, to learn its port or why it can't be bound.
fn probe(address: SocketAddr) -> Result<SocketAddr, SocketError> {
    let is_being_freed = ListeningPort::take_recently_closed(address.port());
    let patience = MAX_RELEASE_WAIT * is_being_freed.into();
    claim_port(address, patience, |address| {
        let socket = dual_stack(address, Type::DGRAM)?;
        socket.bind(&address.into())?;
        UdpSocket::from(socket).local_addr()
    })
}
