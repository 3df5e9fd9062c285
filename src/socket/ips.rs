//! The IP addresses that an address stands for, to a listener and to a dialler.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use super::address::Address;
use super::error::SocketError;

/// How many of a host's addresses are tried.
const MAX_ADDRESSES: usize = 16;

/// Where to listen. It takes no name lookup.
pub(crate) fn listening_address(address: &Address) -> Result<SocketAddr, SocketError> {
    let lacks_ipv6 = || UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).is_err();
    match (address.socket_addr(), address.name().unwrap_or_default()) {
        (Some(any), _) if any.ip() == Ipv6Addr::UNSPECIFIED && lacks_ipv6() => {
            Ok((Ipv4Addr::UNSPECIFIED, any.port()).into())
        }
        (Some(address), _) => Ok(address),
        (None, "localhost") => Ok((Ipv4Addr::LOCALHOST, address.port()).into()),
        (None, name) => Err(SocketError::ListenOnName(name.to_owned())),
    }
}

/// The order in which to try `addresses`: IPv4 and IPv6 by turns, as a whole family is often unreachable.
pub(crate) fn dialling_order(addresses: impl IntoIterator<Item = SocketAddr>) -> Vec<SocketAddr> {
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
    ranked.into_iter().map(|(_, address)| address).collect()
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
        assert_eq!(dialling_order(found), order);
    }

    #[test]
    fn a_long_answer_is_cut_without_losing_a_family() {
        let many = (1..100).map(|port| SocketAddr::from((Ipv6Addr::LOCALHOST, port)));
        let last = SocketAddr::from((Ipv4Addr::LOCALHOST, 1));
        let order = dialling_order(many.chain([last]));
        assert_eq!((order.len(), order[1]), (MAX_ADDRESSES, last));
    }
}
