//! Finds a host's IP addresses, on a thread of its own if that takes a name lookup.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::thread::{self, JoinHandle};

use super::dial::Finder;
use super::library::Place;
use crate::reason::Reason;

/// How many of a host's addresses are tried.
const MAX_ADDRESSES: usize = 16;

pub(super) struct Lookup {
    name: String,
    port: u16,
    thread: Option<io::Result<JoinHandle<io::Result<Vec<Place>>>>>,
}

impl Lookup {
    pub(super) fn new(name: &str, port: u16) -> Self {
        Self {
            name: name.to_owned(),
            port,
            thread: None,
        }
    }

    fn is_under_way(&self) -> bool {
        matches!(&self.thread, Some(Ok(thread)) if !thread.is_finished())
    }
}

impl Finder for Lookup {
    fn start(&mut self) {
        if self.is_under_way() {
            return;
        }
        let host = (self.name.clone(), self.port);
        let thread = thread::Builder::new().name("tickwire-lookup".to_owned());
        self.thread = Some(thread.spawn(move || host.to_socket_addrs().map(places)));
    }

    fn found(&mut self) -> Option<Result<Vec<Place>, Reason>> {
        if self.is_under_way() {
            return None;
        }
        let outcome = self.thread.take()?.and_then(|thread| {
            let panicked = |_| Err(io::Error::other("the lookup failed"));
            thread.join().unwrap_or_else(panicked)
        });
        let name = &self.name;
        Some(outcome.map_err(|error| {
            Reason::FailedToConnect(format!("the name {name} was not found ({error})"))
        }))
    }
}

/// The order in which to try `addresses`: IPv4 and IPv6 by turns, as a whole family is often unreachable.
pub(super) fn places(addresses: impl IntoIterator<Item = SocketAddr>) -> Vec<Place> {
    let mut ranked: Vec<(usize, SocketAddr)> = Vec::new();
    for address in addresses.into_iter().flat_map(reachable) {
        let family = ranked
            .iter()
            .filter(|(_, other)| other.is_ipv4() == address.is_ipv4());
        let rank = family.count();
        if rank < MAX_ADDRESSES && ranked.iter().all(|&(_, other)| other != address) {
            ranked.push((rank, address));
        }
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.truncate(MAX_ADDRESSES);
    ranked
        .into_iter()
        .map(|(_, address)| Place::Ip(address))
        .collect()
}

/// A listener's "all addresses" means this computer to someone who connects to it.
fn reachable(address: SocketAddr) -> impl Iterator<Item = SocketAddr> {
    let ips = match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => vec![Ipv4Addr::LOCALHOST.into()],
        // IPv6 may be switched off.
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => {
            vec![Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()]
        }
        ip => vec![ip],
    };
    ips.into_iter()
        .map(move |ip| SocketAddr::new(ip, address.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_take_turns_and_repeats_are_dropped() {
        let parse = |text: &str| text.parse::<SocketAddr>().unwrap();
        let found = ["[::1]:1", "[::2]:1", "[::]:1", "[::3]:1", "0.0.0.0:1"].map(parse);
        let order = ["[::1]:1", "127.0.0.1:1", "[::2]:1", "[::3]:1"].map(parse);
        assert_eq!(places(found), order.map(Place::Ip));
    }

    #[test]
    fn a_long_answer_is_cut_without_losing_a_family() {
        let many = (1..100).map(|port| SocketAddr::from((Ipv6Addr::LOCALHOST, port)));
        let last = SocketAddr::from((Ipv4Addr::LOCALHOST, 1));
        let order = places(many.chain([last]));
        assert_eq!((order.len(), order[1]), (MAX_ADDRESSES, Place::Ip(last)));
    }
}
