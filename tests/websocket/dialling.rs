//! Listening, and what becomes of a dial.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::socket::SocketError;
use tickwire::transport::{ConnectionId, Identity, Transport};
use tickwire::websocket::{WebSocket, WebSocketConfig};

use crate::rig::{
    PATIENCE, Pair, admit, assert_fails_to_connect, connected, failure, hasty, listen, listen_with,
    wait_for,
};

#[test]
fn a_port_in_use_says_so_and_is_free_once_its_listener_is_dropped() {
    let (listener, addr) = listen();
    let error = WebSocket::listen(addr).unwrap_err();
    assert!(matches!(error, SocketError::PortInUse(port) if port == addr.port()));
    let pair = Pair::new(listener, WebSocket::connect(addr).unwrap());
    drop(pair.host);
    let again = WebSocket::listen(format!("ws://{addr}/game")).unwrap();
    assert_eq!(again.local_addr(), Some(addr));
}

#[test]
fn what_cannot_work_is_refused_at_once() {
    let rooted = |pem| WebSocketConfig::default().with_root_certificate(pem);
    let timeless = WebSocketConfig::default().with_connect_timeout(Duration::ZERO);
    let empty = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for (made, words) in [
        (
            WebSocket::listen("wss://127.0.0.1:0"),
            "behind a web server",
        ),
        (
            WebSocket::listen("example.org:0"),
            "can't listen on the name",
        ),
        (WebSocket::connect("ws://127.0.0.1:0"), "port 0"),
        (WebSocket::connect("http://127.0.0.1"), "ws:// or wss://"),
        (WebSocket::listen("WSS//127.0.0.1:0"), "ws:// or wss://"),
        (
            WebSocket::listen("https://ana:secret@127.0.0.1"),
            "not like \"https://\"",
        ),
        (WebSocket::connect_with("::1", &timeless), "at least 1"),
        (WebSocket::connect_with("wss://[::1]", &rooted("x")), "PEM"),
        (
            WebSocket::connect_with("wss://[::1]", &rooted(empty)),
            "root",
        ),
    ] {
        let said = made.unwrap_err().to_string();
        assert!(said.contains(words), "{said:?} lacks {words:?}");
    }
}

#[test]
fn every_way_to_type_an_address_reaches_the_host() {
    let (mut listener, addr) = listen();
    let port = addr.port();
    let mut typed = vec![
        format!("ws://{addr}"),
        format!(" WS://LocalHost:{port}/Any/Path?x=1#y\r\n"),
        format!("ws://0.0.0.0:{port}/"),
    ];
    if cfg!(not(feature = "gns")) {
        typed.extend([format!("{addr}"), format!("localhost : {port}/")]);
    }
    let _clients = Vec::from_iter(typed.iter().map(|typed| {
        let mut client = tickwire::dial(typed).unwrap();
        let id = admit(&mut listener);
        connected(&mut client);
        assert!(matches!(listener.identity(id), Identity::Address(it) if it.ip() == addr.ip()));
        client
    }));
}

fn free_addr() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap()
}

#[test]
fn a_client_may_start_before_its_host() {
    let addr = free_addr();
    let client = WebSocket::connect(addr).unwrap();
    // Long enough to have been refused.
    thread::sleep(Duration::from_millis(300));
    Pair::new(WebSocket::listen(addr).unwrap(), client).assert_carries(b"at last");
}

#[test]
fn a_host_that_quits_before_it_has_polled_tells_those_who_wait() {
    let (listener, addr) =
        listen_with(&WebSocketConfig::default().with_connect_timeout(2 * PATIENCE));
    let mut silent = TcpStream::connect(addr).unwrap();
    let mut client = WebSocket::connect(addr).unwrap();
    // It has a ping once the host's thread has answered its hello.
    wait_for("the handshake", || {
        client.poll(Instant::now());
        client
            .status(ConnectionId::new(1))
            .filter(|it| it.ping > Duration::ZERO)
    });
    drop(listener);
    let reason = failure(&mut client);
    let is_named =
        matches!(&reason, Reason::FailedToConnect(why) if why.contains("stopped listening"));
    assert!(is_named, "{reason:?}");
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

/// A server that does `serve` with its one client, and then stays silent.
fn server(serve: fn(&mut TcpStream)) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = listener.local_addr().unwrap();
    thread::spawn(move || {
        let (mut tcp, _) = listener.accept().unwrap();
        serve(&mut tcp);
        _ = tcp.read_to_end(&mut Vec::new());
    });
    addr
}

#[test]
fn a_dial_that_fails_says_why() {
    let (_loading, loading) = listen();
    let mute = server(|_| {});
    let ssh = server(|tcp| tcp.write_all(b"SSH-2.0-OpenSSH\r\n").unwrap());
    let chat = server(|tcp| drop(tungstenite::accept(tcp).unwrap()));
    let echo = server(|tcp| {
        let mut socket = tungstenite::accept(tcp).unwrap();
        let hello = socket.read().unwrap();
        socket.send(hello).unwrap();
    });
    thread::scope(|scope| {
        for (url, words) in [
            (format!("ws://{}", free_addr()), "nothing listens"),
            (format!("ws://{mute}"), "it did not answer"),
            (format!("ws://{ssh}"), "no WebSocket server"),
            (format!("ws://{chat}"), "but no tickwire host"),
            (format!("ws://{echo}"), "does not speak tickwire's"),
            (format!("ws://{loading}"), "the host's game did not answer"),
            (format!("wss://{loading}"), "try ws:// instead"),
        ] {
            scope.spawn(move || assert_fails_to_connect(&url, &hasty(), words));
        }
    });
}
