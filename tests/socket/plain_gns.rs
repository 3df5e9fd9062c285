//! Our socket with a peer on the plain `gns` crate, in the same process.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use gns::sys::ESteamNetworkingConnectionState as State;
use gns::{GnsConnection, GnsConnectionEvent, GnsGlobal, GnsSocket, IsReady, SendFlags};
use tickwire::transport::{Delivery, Transport};

use crate::rig::*;

fn global() -> &'static GnsGlobal {
    GnsGlobal::get().unwrap()
}

fn wait_for_state<S: IsReady>(plain: &GnsSocket<S>, state: State) -> GnsConnectionEvent {
    until(|| {
        global().poll_callbacks();
        plain
            .receive_events()
            .find(|event| event.info().state() == state)
    })
}

/// The payload is static, because the crate frees an owned reliable one with the wrong size.
fn send<S: IsReady>(plain: &GnsSocket<S>, to: GnsConnection, flags: SendFlags, text: &'static str) {
    plain
        .send_message(global().utils().allocate_message(to, flags, text))
        .unwrap();
}

fn receive<S: IsReady>(plain: &GnsSocket<S>) -> (Vec<u8>, bool) {
    let message = until(|| plain.receive_messages::<1>().unwrap().next());
    (
        message.payload().to_vec(),
        message.flags().contains(SendFlags::RELIABLE),
    )
}

const DELIVERIES: [(Delivery, SendFlags); 2] = [
    (Delivery::Reliable, SendFlags::RELIABLE),
    (Delivery::Unreliable, SendFlags::UNRELIABLE),
];

#[test]
fn our_server_talks_to_a_plain_client() {
    let mut ours = listen("127.0.0.1:0");
    let address = ours.local_addr().unwrap();
    let plain = GnsSocket::new(global())
        .connect(address.ip(), address.port())
        .unwrap();
    let (id, _) = until(|| try_next(&mut ours));
    ours.accept(id).unwrap();
    assert_eq!(next(&mut ours), Event::Connected);
    wait_for_state(&plain, State::k_ESteamNetworkingConnectionState_Connected);

    for (delivery, flags) in DELIVERIES {
        send(&plain, plain.connection(), flags, "ping");
        assert_eq!(next(&mut ours), Event::Message(0, b"ping".into()));
        ours.send_now(id, 0, delivery, b"pong").unwrap();
        assert_eq!(
            receive(&plain),
            (b"pong".into(), delivery == Delivery::Reliable)
        );
    }
    plain
        .close_connection(plain.connection(), 1042, Some(c"bye"), false)
        .unwrap();
    assert_eq!(next(&mut ours), closed_by_peer(42, "bye"));
}

#[test]
fn our_client_talks_to_a_plain_server() {
    let (plain, port) = until(|| {
        let port = UdpSocket::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let plain = GnsSocket::new(global()).listen(Ipv4Addr::LOCALHOST.into(), port);
        Some((plain.ok()?, port))
    });
    let mut ours = connect(SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let peer =
        wait_for_state(&plain, State::k_ESteamNetworkingConnectionState_Connecting).connection();
    plain.accept(peer).unwrap();
    assert_eq!(next(&mut ours), Event::Connected);

    for (delivery, flags) in DELIVERIES {
        ours.send_now(ours.connection(), 0, delivery, b"ping")
            .unwrap();
        assert_eq!(
            receive(&plain),
            (b"ping".into(), delivery == Delivery::Reliable)
        );
        send(&plain, peer, flags, "pong");
        assert_eq!(next(&mut ours), Event::Message(0, b"pong".into()));
    }
    ours.close(ours.connection(), 42, "bye", true);
    finish_lingering(&mut ours);
    let closed = wait_for_state(
        &plain,
        State::k_ESteamNetworkingConnectionState_ClosedByPeer,
    )
    .info();
    assert_eq!((closed.end_reason(), closed.end_debug()), (1042, "bye"));
}
