//! The sockets that host migration adds beside a match's own: one that stands by, and those that dial one.

#[cfg(feature = "gns")]
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use super::driver::Driver;
use super::error::SocketError;
use super::library::Place;
#[cfg(feature = "gns")]
use super::{address::ToAddress, bind};
use crate::transport::{Identity, Transport, TransportError};

/// A successor on Steam takes the first of these that is free.
#[cfg(feature = "steam")]
const VIRTUAL_PORTS: std::ops::Range<u16> = 900..964;

fn failed(error: SocketError) -> TransportError {
    TransportError::Failed(error.to_string())
}

/// Listens where the other players of the host that `client` has dialled can come.
pub(super) fn listen(client: &Driver) -> Result<(Driver, u16), TransportError> {
    let mut driver = client.sibling().map_err(failed)?;
    let (place, port) = match client.any_peer().ok_or(TransportError::NotConnected)? {
        #[cfg(feature = "gns")]
        Identity::Address(host) if !is_on_steam(client) => {
            let address = listen_like(&mut driver, host)?;
            (Place::Ip(address), address.port())
        }
        #[cfg(feature = "steam")]
        Identity::Steam { .. } => {
            let mut ports = VIRTUAL_PORTS;
            let port = ports.find(|&port| driver.listen_at(Place::Steam(0, port)).is_some());
            let port = port.ok_or(failed(SocketError::VirtualPortInUse(VIRTUAL_PORTS.start)))?;
            (Place::Steam(0, port), port)
        }
        _ => return Err(TransportError::Unsupported),
    };
    inherit_lobby(client, &mut driver, place);
    Ok((driver, port))
}

/// The host's own port comes first, since that is the one which players forward and type.
#[cfg(feature = "gns")]
fn listen_like(driver: &mut Driver, host: SocketAddr) -> Result<SocketAddr, TransportError> {
    let ip = match host.ip().to_canonical() {
        // Only this computer can reach a player whom the host knows by such an address.
        IpAddr::V4(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        ip if ip.is_loopback() => ip,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    // `bind` would wait for a port that this process has lately closed, and this is called from a poll.
    let is_free = UdpSocket::bind((ip, host.port())).is_ok();
    let mut listen = |port| bind::listen(driver, &SocketAddr::new(ip, port).to_address()?);
    if !is_free || listen(host.port()).is_err() {
        listen(0).map_err(failed)?;
    }
    driver.local_addr().ok_or(TransportError::NotConnected)
}

pub(super) fn dial(from: &Driver, who: &Identity, port: u16) -> Result<Driver, TransportError> {
    let place = match who {
        #[cfg(feature = "gns")]
        Identity::Address(address) if !is_on_steam(from) => {
            Place::Ip(SocketAddr::new(address.ip(), port))
        }
        #[cfg(feature = "steam")]
        Identity::Steam { id, .. } if is_on_steam(from) => Place::Steam(*id, port),
        _ => return Err(TransportError::Unsupported),
    };
    let mut driver = from.sibling().map_err(failed)?;
    inherit_lobby(from, &mut driver, place);
    driver.dial(Box::new(vec![place]));
    Ok(driver)
}

fn is_on_steam(driver: &Driver) -> bool {
    driver.own_identity() != Identity::Unknown
}

fn inherit_lobby(from: &Driver, to: &mut Driver, place: Place) {
    let overseer = from.oversight.overseer.as_ref();
    to.oversight.overseer = overseer.map(|it| it.for_successor(place, to.is_listener()));
}
