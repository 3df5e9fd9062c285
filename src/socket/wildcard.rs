//! Listens on "every address" with one UDP socket for each.
//!
//! GNS leaves a reply's source address to the kernel, and its clients drop replies from any address but
//! the one that they dialled. So one socket on `0.0.0.0` or `::` serves only one address of an interface.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use super::ffi::Setting;
use super::lan::covers;
use super::library::Place;
use super::listener::ListeningPort;

/// The most sockets for one listener.
const MAX_ADDRESSES: usize = 256;
const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// Where Debian and Ubuntu put the computer's own name. It is on the loopback interface, which doesn't list it.
const OWN_NAME: Ipv4Addr = Ipv4Addr::new(127, 0, 1, 1);

/// This computer's addresses that `wildcard` stands for, with its port.
///
/// There are none if the system doesn't list them, or has more than can each have a socket.
pub(super) fn addresses(wildcard: SocketAddr) -> Vec<SocketAddr> {
    let is_covered = |&ip: &IpAddr| covers(wildcard.ip(), ip);
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let listed = interfaces.iter().map(|it| it.ip());
    let has_own_name =
        cfg!(target_os = "linux") && listed.clone().any(|ip| ip == Ipv4Addr::LOCALHOST);
    let ips = (listed.filter(is_covered)).chain(has_own_name.then_some(OWN_NAME.into()));
    let mut addresses = Vec::from_iter(ips.map(|ip| SocketAddr::new(ip, wildcard.port())));
    addresses.sort_unstable();
    addresses.dedup();
    if addresses.len() > MAX_ADDRESSES {
        addresses.clear();
    }
    addresses
}

/// Gives a listener a socket for each address that the computer gains.
pub(super) struct AddressWatch {
    scans: Receiver<Vec<SocketAddr>>,
    settings: Vec<Setting>,
    /// Dropping it ends the thread.
    _stop: Sender<()>,
}

impl AddressWatch {
    /// Scans on a thread of its own, since some systems take longer than a frame to answer.
    pub(super) fn start(wildcard: SocketAddr, settings: Vec<Setting>) -> io::Result<Self> {
        let (sender, scans) = mpsc::sync_channel(1);
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().name("tickwire-addresses".to_owned());
        thread.spawn(move || {
            while stopped.recv_timeout(SCAN_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                // If the last scan has not been taken, the game isn't polling.
                sender.try_send(addresses(wildcard)).ok();
            }
        })?;
        Ok(Self {
            scans,
            settings,
            _stop: stop,
        })
    }

    /// Acts on the latest scan. Says whether that closed a socket, and so its connections.
    ///
    /// An address that goes may come back, as when Wi-Fi drops for a moment. So its socket is closed
    /// only to make room.
    pub(super) fn poll(&self, port: &ListeningPort) -> bool {
        let Ok(current) = self.scans.try_recv() else {
            return false;
        };
        let mut has_closed = false;
        for &address in &current {
            // A new IPv6 address can't be bound until the system has made sure that it is unique.
            if port.has_socket(Place::Ip(address)) || UdpSocket::bind(address).is_err() {
                continue;
            }
            if port.sockets() >= MAX_ADDRESSES {
                let is_gone = |place| current.iter().all(|&it| Place::Ip(it) != place);
                has_closed |= port.close_oldest_socket(is_gone);
            }
            port.open_socket(Place::Ip(address), &self.settings);
        }
        has_closed
    }
}
