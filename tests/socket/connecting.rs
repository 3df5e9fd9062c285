//! The client's side: names, several addresses, failures and dialling again.

use std::net::UdpSocket;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::socket::{AddressError, Socket, SocketError};
use tickwire::transport::{CloseCause, Delivery, Transport, TransportError};

use crate::rig::*;

#[test]
fn a_name_is_looked_up() {
    let mut server = listen("127.0.0.1:0");
    let typed = format!(" LocalHost:{} ", server.local_addr().unwrap().port());
    let mut client = Socket::with_config(patient())
        .unwrap()
        .connect(typed)
        .unwrap();
    let id = admit(&mut server, &mut client);
    client
        .send_now(client.connection(), 0, Delivery::Reliable, b"hi")
        .unwrap();
    assert_eq!(
        until(|| try_next(&mut server)),
        (id, Event::Message(0, b"hi".into()))
    );
}

#[test]
fn silent_addresses_do_not_hold_up_the_one_that_answers() {
    let silent = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let mut server = listen("127.0.0.1:0");
    let mut addresses = Vec::from_iter(silent.iter().map(|it| it.local_addr().unwrap()));
    addresses.push(server.local_addr().unwrap());
    // No attempt times out, so the last address is reached only if it is tried beside the others.
    let config = patient().with_connect_timeout(Duration::MAX);
    let mut client = Socket::with_config(config)
        .unwrap()
        .connect_any(&addresses)
        .unwrap();
    admit(&mut server, &mut client);
    for socket in silent {
        socket.set_nonblocking(true).unwrap();
        until(|| socket.recv(&mut [0; 1500]).ok());
    }
    assert_eq!(try_next(&mut client), None);
}

#[test]
fn when_no_address_answers_there_is_one_failure() {
    let silent = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let addresses = silent.each_ref().map(|it| it.local_addr().unwrap());
    let config = patient().with_connect_timeout(Duration::from_millis(300));
    let mut client = Socket::with_config(config)
        .unwrap()
        .connect_any(&addresses)
        .unwrap();
    let id = client.connection();
    let early = client.send(id, 0, Delivery::Reliable, b"hi");
    assert_eq!(early, Err(TransportError::NotConnected));
    let event = next(&mut client);
    assert!(matches!(
        event,
        Event::Closed(CloseCause::Network(Reason::FailedToConnect(_)))
    ));
    assert_eq!((try_next(&mut client), client.status(id)), (None, None));
}

#[test]
fn what_cannot_be_dialled_fails_at_once() {
    let error = |address| Socket::new().unwrap().connect(address).unwrap_err();
    assert!(matches!(
        error("udp://localhost"),
        SocketError::Address(AddressError::Url)
    ));
    assert!(matches!(error("127.0.0.1:0"), SocketError::PortZero));
    assert!(matches!(error("localhost:0"), SocketError::PortZero));
    assert!(Socket::new().unwrap().connect_any(&[]).is_err());
}

#[test]
fn a_refused_client_can_dial_again() {
    let mut server = listen("127.0.0.1:0");
    let mut client = connect(server.local_addr().unwrap());
    let first = client.connection();
    let (id, _) = until(|| try_next(&mut server));
    server.close(id, 4, "full", false);
    assert_eq!(
        until(|| try_next(&mut client)),
        (first, closed_by_peer(4, "full"))
    );

    client.reconnect().unwrap();
    assert_ne!(client.connection(), first);
    assert_ne!(admit(&mut server, &mut client), id);
    assert_eq!(server.reconnect(), Err(TransportError::Unsupported));
}

#[test]
fn dialling_again_ends_an_unfinished_attempt() {
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let mut client = connect(silent.local_addr().unwrap());
    let first = client.connection();
    client.reconnect().unwrap();
    assert!(matches!(try_next(&mut client), Some((id, Event::Closed(_))) if id == first));
    assert!(client.status(client.connection()).is_some());
}

#[test]
fn sockets_on_many_threads_see_only_their_own_events() {
    let converse = |mark: u8| {
        for _ in 0..4 {
            let mut pair = Pair::new();
            pair.client
                .send(pair.to_server, 0, Delivery::Reliable, &[mark])
                .unwrap();
            drop(pair.client);
            // A socket also moves between threads.
            let mut server = pair.server;
            let heard = thread::spawn(move || {
                let heard = read_to_close(&mut server);
                server.poll(Instant::now());
                assert_eq!(server.next_event(), None);
                heard
            });
            assert_eq!(
                heard.join().unwrap(),
                ([vec![mark]].into(), closed_by_peer(0, ""))
            );
        }
    };
    thread::scope(|scope| {
        for mark in 0..6 {
            scope.spawn(move || converse(mark));
        }
    });
}
