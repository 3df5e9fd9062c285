//! Ports and addresses on the server's side.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use tickwire::socket::{Socket, SocketConfig, SocketError};
use tickwire::transport::{Delivery, Identity, Transport};

use crate::rig::*;

#[test]
fn port_zero_picks_a_free_port_in_either_family() {
    for address in ["127.0.0.1:0", "[::1]:0", "localhost:0"] {
        let mut server = listen(address);
        let bound = server.local_addr().unwrap();
        assert_ne!(bound.port(), 0);
        let mut client = connect(bound);
        let id = admit(&mut server, &mut client);
        assert_eq!(
            client.identity(client.connection()),
            Identity::Address(bound)
        );
        assert!(matches!(server.identity(id), Identity::Address(from) if from.ip() == bound.ip()));
    }
}

#[test]
fn the_ipv6_wildcard_takes_both_families() {
    let mut server = listen("[::]:0");
    let bound = server.local_addr().unwrap();
    let v4 = (Ipv4Addr::LOCALHOST, bound.port()).into();
    let v6 = (Ipv6Addr::LOCALHOST, bound.port()).into();
    let mut clients = Vec::new();
    for address in [v4, v6, bound] {
        clients.push(connect(address));
        admit(&mut server, clients.last_mut().unwrap());
    }
}

#[test]
fn a_port_in_use_says_so() {
    let ours = listen("127.0.0.1:0");
    let other = UdpSocket::bind("127.0.0.1:0").unwrap();
    for address in [ours.local_addr().unwrap(), other.local_addr().unwrap()] {
        let error = Socket::new().unwrap().listen(address).unwrap_err();
        assert!(matches!(error, SocketError::PortInUse(port) if port == address.port()));
    }
}

#[test]
fn what_cannot_be_listened_on_names_its_cause() {
    let error = |address| Socket::new().unwrap().listen(address).unwrap_err();
    assert!(matches!(error("192.0.2.1:0"), SocketError::Bind { .. }));
    assert!(matches!(error("example.org"), SocketError::ListenOnName(_)));
    assert!(matches!(error(""), SocketError::Address(_)));
}

#[test]
fn a_setting_out_of_range_is_refused_with_its_limits() {
    let error = Socket::with_config(SocketConfig::default().with_send_rate(5)).unwrap_err();
    let expected = "the send rate in bytes a second is 5, but must be from 1024 to 104857600";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn a_port_can_be_bound_again_straight_after_a_drop() {
    let mut server = listen("127.0.0.1:0");
    let address = server.local_addr().unwrap();
    for _ in 0..20 {
        drop(server);
        server = listen(&address.to_string());
    }
    admit(&mut server, &mut connect(address));
}

#[test]
fn a_port_that_had_clients_can_be_bound_again_on_another_address() {
    let Pair {
        server, mut client, ..
    } = Pair::new();
    let address = server.local_addr().unwrap();
    drop(server);
    let mut server = listen(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, address.port())).to_string());
    assert_eq!(next(&mut client), closed_by_peer(0, ""));
    admit(&mut server, &mut connect(address));
}

#[test]
fn a_port_can_be_bound_again_while_its_old_connections_still_deliver() {
    let Pair {
        mut server,
        mut client,
        to_client,
        ..
    } = Pair::with(patient().with_send_rate(100_000));
    let (address, map) = (server.local_addr().unwrap(), vec![7; 100_000]);
    server.send(to_client, 0, Delivery::Reliable, &map).unwrap();
    server.close(to_client, 3, "restarting", true);
    drop(server);

    let mut server = listen(&address.to_string());
    let second = Socket::new().unwrap().listen(address);
    assert!(matches!(second, Err(SocketError::PortInUse(_))));
    admit(&mut server, &mut connect(address));
    assert_eq!(
        read_to_close(&mut client),
        ([map].into(), closed_by_peer(3, "restarting"))
    );
}
