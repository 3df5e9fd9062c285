//! Which of this computer's addresses to show to players on its network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

/// Both are reserved for documentation, so only a default route leads to them.
const FAR_V4: IpAddr = IpAddr::V4(Ipv4Addr::new(203, 0, 113, 1));
const FAR_V6: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1));

/// The best address of a listener on `wildcard`: that of a default route, or else of a live interface.
pub(crate) fn lan_ip(wildcard: IpAddr) -> Option<IpAddr> {
    let routed = source_towards(Ipv4Addr::UNSPECIFIED.into(), FAR_V4)
        .into_iter()
        .chain(source_towards(Ipv6Addr::UNSPECIFIED.into(), FAR_V6));
    let listed = std::iter::once_with(live_addresses).flatten();
    routed
        .chain(listed)
        .find(|&ip| covers(wildcard, ip) && !ip.is_loopback())
}

/// Whether a listener on `wildcard` can be dialled at `ip`.
pub(super) fn covers(wildcard: IpAddr, ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(_) => true,
        // GNS has no way to name the interface that a link-local address belongs to.
        IpAddr::V6(ip) => wildcard.is_ipv6() && !ip.is_unicast_link_local(),
    }
}

/// Connecting a UDP socket only looks up a route.
fn source_towards(any: IpAddr, far: IpAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((far, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

/// IPv4 first, since it is easier to type.
#[cfg(feature = "gns")]
fn live_addresses() -> Vec<IpAddr> {
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let live = interfaces.iter().filter(|it| it.is_oper_up());
    let mut addresses = Vec::from_iter(live.map(|it| it.ip()));
    addresses.sort_by_key(IpAddr::is_ipv6);
    addresses
}

#[cfg(not(feature = "gns"))]
fn live_addresses() -> Vec<IpAddr> {
    Vec::new()
}
