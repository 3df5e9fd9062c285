//! The proxy that other tests and the benchmarks trust.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use crate::pair::ms;
use crate::process::{Process, example};
use crate::proxy::{Direction, Link, Proxy};

const PATIENCE: Duration = Duration::from_secs(20);

fn socket() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let addr = socket.local_addr().unwrap();
    (socket, addr)
}

fn receive(socket: &UdpSocket) -> (Vec<u8>, SocketAddr) {
    let mut buffer = [0; 2000];
    let (len, from) = socket.recv_from(&mut buffer).unwrap();
    (buffer[..len].to_vec(), from)
}

fn await_packets(proxy: &Proxy, count: u64) {
    let deadline = Instant::now() + PATIENCE;
    while proxy.counters(Direction::Up).packets < count {
        assert!(
            Instant::now() < deadline,
            "the proxy did not get {count} packets"
        );
        std::thread::sleep(ms(1));
    }
}

#[test]
fn each_of_many_clients_gets_its_own_answers() {
    let (host, target) = socket();
    let proxy = Proxy::start(target, Link::lan()).unwrap();
    let clients = Vec::from_iter((0..100).map(|_| socket().0));
    for (number, client) in (0..).zip(&clients) {
        client.send_to(&[number], proxy.addr()).unwrap();
        let (bytes, from) = receive(&host);
        host.send_to(&[bytes[0]; 2], from).unwrap();
    }
    for (number, client) in (0..).zip(&clients) {
        assert_eq!(receive(client), (vec![number; 2], proxy.addr()));
    }
    let bytes = [Direction::Up, Direction::Down].map(|way| proxy.counters(way).bytes);
    assert_eq!(bytes, [100 * 29, 100 * 30]);
}

#[test]
fn a_packet_waits_out_its_delay_and_a_later_one_can_pass_it() {
    let ((host, target), (client, _)) = (socket(), socket());
    let proxy = Proxy::start(
        target,
        Link::perfect().with_delay(Duration::from_secs(3600)),
    )
    .unwrap();
    client.send_to(b"slow", proxy.addr()).unwrap();
    await_packets(&proxy, 1);
    proxy.set_link(Direction::Up, Link::perfect().with_delay(ms(40)));
    let sent_at = Instant::now();
    client.send_to(b"fast", proxy.addr()).unwrap();
    assert_eq!(receive(&host).0, b"fast");
    assert!(sent_at.elapsed() >= ms(40));
}

#[test]
fn a_rate_limit_spaces_packets_and_drops_what_its_queue_cannot_hold() {
    let ((host, target), (client, _)) = (socket(), socket());
    let proxy = Proxy::start(target, Link::perfect().with_rate_limit(10_000, ms(100))).unwrap();
    let sent_at = Instant::now();
    for _ in 0..50 {
        client.send_to(&[0; 472], proxy.addr()).unwrap();
    }
    await_packets(&proxy, 50);
    let passed = 50 - proxy.counters(Direction::Up).dropped_packets as u32;
    assert!(
        passed >= 3 && ms(50) * (passed - 3) <= sent_at.elapsed(),
        "{passed}"
    );
    (0..passed).for_each(|_| drop(receive(&host)));
    assert!(sent_at.elapsed() >= ms(50) * passed);
}

#[test]
fn the_answers_to_all_clients_share_one_line() {
    let (host, target) = socket();
    let proxy = Proxy::start(target, Link::perfect()).unwrap();
    let clients = [(); 3].map(|()| socket().0);
    let addrs = clients.each_ref().map(|client| {
        client.send_to(b"hello", proxy.addr()).unwrap();
        receive(&host).1
    });
    // Each packet takes 100 s, so the second waits and the third is dropped.
    proxy.set_line(1, Duration::from_secs(150));
    for addr in addrs {
        host.send_to(&[0; 72], addr).unwrap();
    }
    let deadline = Instant::now() + PATIENCE;
    while proxy.counters(Direction::Down).dropped_packets == 0 {
        assert!(Instant::now() < deadline);
        std::thread::sleep(ms(1));
    }
    assert!((150..=200).contains(&proxy.line_delay().as_secs()));
    proxy.set_line(0, ms(0));
    host.send_to(b"free", addrs[0]).unwrap();
    assert_eq!(receive(&clients[0]).0, b"free");
}

#[test]
fn the_example_cuts_heals_and_counts_on_command() {
    let ((host, target), (client, _)) = (socket(), socket());
    let mut proxy = Process::spawn(example("proxy").args(["127.0.0.1:0", &target.to_string()]));
    let line = proxy.wait_for("listening on ", PATIENCE);
    let addr: SocketAddr = line.rsplit(' ').next().unwrap().parse().unwrap();
    let mut order = |order: &str, answer: &str| {
        proxy.write_line(order);
        proxy.wait_for(answer, PATIENCE)
    };
    order("link --loss 2", "from 0 to 1");
    order("line --upload 125000 --queue 300", "ok");
    order("cut", "ok");
    client.send_to(b"lost", addr).unwrap();
    let deadline = Instant::now() + PATIENCE;
    while order("stats", "up: ") != "up: 1 packets, 32 bytes, 1 packets dropped" {
        assert!(Instant::now() < deadline);
    }
    order("heal\nstats", "up: ");
    client.send_to(b"found", addr).unwrap();
    assert_eq!(receive(&host).0, b"found");
    proxy.write_line("quit");
    assert_eq!(proxy.finish(PATIENCE).code, Some(0));
}

#[test]
fn it_refuses_an_address_beyond_loopback() {
    // Only as the address to listen on: were the check to fail, still nothing would be sent there.
    let listen = "192.0.2.1:0".parse().unwrap();
    let error = Proxy::bind(listen, socket().1, Link::perfect(), 0)
        .err()
        .unwrap();
    assert!(
        error.to_string().contains("not a loopback address"),
        "{error}"
    );
}
