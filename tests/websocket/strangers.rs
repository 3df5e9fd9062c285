//! Clients that are not tickwire's, or that misbehave. Each test ends by showing that a player is unharmed.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::transport::{Delivery, Transport, TransportError};
use tickwire::websocket::{WebSocket, WebSocketConfig};
use tungstenite::Message;

use crate::process::Process;
use crate::rig::{PATIENCE, Pair, admit, connected, failure, hasty, listen_with, wait_for};
use crate::tcp_path::TcpPath;

fn host_with_player(config: &WebSocketConfig) -> (Pair, SocketAddr) {
    let (listener, addr) = listen_with(config);
    (Pair::new(listener, WebSocket::connect(addr).unwrap()), addr)
}

fn tcp(addr: SocketAddr) -> TcpStream {
    let tcp = TcpStream::connect(addr).unwrap();
    tcp.set_read_timeout(Some(PATIENCE)).unwrap();
    tcp
}

fn upgraded(addr: SocketAddr) -> tungstenite::WebSocket<TcpStream> {
    let url = format!("ws://{addr}/");
    tungstenite::client(url, tcp(addr)).unwrap().0
}

/// Debian's package is for Debian's Python, which need not be the first in the search path.
fn python_client(addr: SocketAddr) -> Process {
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-u", "-m", "websockets", &format!("ws://{addr}/some/path")]);
    let mut client = Process::spawn(python.env("no_proxy", "*"));
    client.wait_for("Connected to", PATIENCE);
    client
}

#[cfg_attr(not(target_os = "linux"), ignore = "it needs Debian's Python")]
#[test]
fn pythons_client_completes_the_upgrade_and_is_closed_cleanly() {
    let (mut pair, addr) = host_with_player(&WebSocketConfig::default());
    let mut talker = python_client(addr);
    talker.write_line("hello?");
    let line = talker.wait_for("Connection closed: 1003", PATIENCE);
    assert!(line.contains("does not speak tickwire's"), "{line}");

    // Without the host's answer to its close, it would report 1006.
    let mut leaver = python_client(addr);
    leaver.close_stdin();
    leaver.wait_for("Connection closed: 1000", PATIENCE);
    pair.assert_carries(b"still here");
}

#[test]
fn stray_requests_get_an_answer_and_are_closed() {
    let (mut pair, addr) = host_with_player(&WebSocketConfig::default());
    let endless = format!("GET / HTTP/1.1\r\nCookie: {}", "a".repeat(100_000));
    for (request, status) in [
        ("GET /favicon.ico HTTP/1.1\r\nHost: a\r\n\r\n", "426"),
        ("POST / HTTP/1.1\r\nContent-Length: 1\r\n\r\nx", "426"),
        ("\x16\x03\x01 no HTTP at all", "426"),
        (&endless, "431"),
    ] {
        let (mut tcp, mut response) = (tcp(addr), String::new());
        tcp.write_all(request.as_bytes()).unwrap();
        tcp.read_to_string(&mut response).unwrap();
        assert_eq!(response.split(' ').nth(1), Some(status), "{response}");
    }
    pair.assert_carries(b"still here");
}

#[test]
fn bad_frames_and_silence_get_a_close_that_says_why() {
    let (mut pair, addr) = host_with_player(&hasty());
    let mask = [0; 4];
    // Only the header of a terabyte; two fragments that are too much together; no mask.
    let huge = [&[0x82, 0xff][..], &(1u64 << 40).to_be_bytes(), &mask].concat();
    let fragment = |head| [&[head, 0xfe, 0x40, 0][..], &mask, &[0; 0x4000]].concat();
    let hello = |version| [&[0x82, 0x8a][..], &mask, b"tickwire", &[version, 0]].concat();
    for (bytes, code, words) in [
        (huge, 1009, "over the limit of 16400"),
        ([fragment(2), fragment(0)].concat(), 1009, "32768 bytes"),
        (vec![0x82, 1, 0], 1002, "unmasked"),
        (hello(1), 1002, "does not speak tickwire's"),
        (hello(9), 1002, "version 1"),
        (Vec::new(), 1008, "no tickwire hello"),
    ] {
        let mut socket = upgraded(addr);
        socket.get_mut().write_all(&bytes).unwrap();
        let Message::Close(Some(frame)) = socket.read().unwrap() else {
            panic!("no close came");
        };
        let is_right = u16::from(frame.code) == code && frame.reason.contains(words);
        assert!(is_right, "{frame:?} is not {code}, {words:?}");
    }
    pair.assert_carries(b"still here");
}

fn is_closed(mut tcp: &TcpStream) -> bool {
    tcp.set_nonblocking(true).unwrap();
    !matches!(tcp.read(&mut [0]), Err(error) if error.kind() == ErrorKind::WouldBlock)
}

#[test]
fn a_trickle_does_not_keep_a_handshake_open() {
    let (mut pair, addr) = host_with_player(&hasty());
    let mut tcp = tcp(addr);
    tcp.write_all(b"GET / HTTP/1.1\r\nA: ").unwrap();
    let mut sent = 0;
    wait_for("the close", || {
        sent += 1;
        (tcp.write(b"a").is_err() || is_closed(&tcp)).then_some(())
    });
    assert!(sent < 16_000, "only the size limit ended it");
    pair.assert_carries(b"still here");
}

/// It takes over 1,024 file descriptors, which is more than many systems allow at first.
#[cfg(target_os = "linux")]
#[test]
fn half_open_connections_are_bounded_and_lock_nobody_out() {
    let mut raise = Command::new("prlimit");
    raise.args(["--nofile=4096:", "--pid", &std::process::id().to_string()]);
    assert!(raise.status().unwrap().success());
    let config = WebSocketConfig::default().with_connect_timeout(10 * PATIENCE);
    let (mut pair, addr) = host_with_player(&config);
    let flood = Vec::from_iter((0..600).map(|_| tcp(addr)));
    let mut late = WebSocket::connect(addr).unwrap();
    admit(&mut pair.host);
    connected(&mut late);
    let closed = Vec::from_iter(flood.iter().map(is_closed));
    assert_eq!(closed, Vec::from_iter((0..600).map(|it| it < 601 - 512)));
    pair.assert_carries(b"still here");
}

#[test]
fn a_flood_of_empty_frames_holds_up_nobody() {
    let config = WebSocketConfig::default().with_connect_timeout(10 * PATIENCE);
    let (mut pair, addr) = host_with_player(&config);
    let mut flooder = upgraded(addr).into_inner();
    let stopper = flooder.try_clone().unwrap();
    flooder.write_all(&[2, 0x80, 0, 0, 0, 0]).unwrap();
    // The start of a message that never ends, and pings whose answers it never reads.
    let frames = [
        [0, 0x80, 0, 0, 0, 0].repeat(100_000),
        [0x89, 0x80, 0, 0, 0, 0].repeat(100),
    ];
    let frames = frames.concat();
    flooder.write_all(&frames).unwrap();
    let flood = std::thread::spawn(move || while flooder.write_all(&frames).is_ok() {});
    (0..20).for_each(|number| pair.assert_carries(&[number]));
    assert!(!flood.is_finished());
    stopper.shutdown(std::net::Shutdown::Both).unwrap();
}

#[test]
fn a_client_that_stops_reading_costs_one_send_buffer_and_times_out() {
    let (mut pair, addr) = host_with_player(&WebSocketConfig::default());
    let path = TcpPath::start(addr, Duration::ZERO, 1e9);
    let mut slow = WebSocket::connect(path.addr()).unwrap();
    let id = admit(&mut pair.host);
    connected(&mut slow);
    path.set_out(true);
    let (mut taken, until) = (0, Instant::now() + Duration::from_millis(500));
    while Instant::now() < until {
        match pair.host.send(id, 0, Delivery::Reliable, &[0; 10_000]) {
            Ok(()) => taken += 10_000,
            Err(error) => assert_eq!(error, TransportError::BufferFull),
        }
        pair.assert_carries(b"still here");
    }
    let refused = (0..200).position(|_| {
        pair.host
            .send(id, 0, Delivery::Reliable, &[0; 10_000])
            .is_err()
    });
    assert!((1_030_000..1_100_000).contains(&(taken + refused.unwrap() * 10_000)));
    pair.host.set_timeout(id, Some(Duration::from_secs(1)));
    assert_eq!(failure(&mut pair.host), Reason::TimedOut);
    pair.assert_carries(b"still here");
}
