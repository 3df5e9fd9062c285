//! Hosts with several addresses, changing ones, or no IPv6.

use std::fs;
use std::net::UdpSocket;
use std::thread;

use crate::download::{fetch, host, serve};
use crate::lan::{PATIENCE, ip, on_a_lan};

fn is_reached_at_each(wildcard: &str, addresses: &[&str]) {
    on_a_lan(
        || {
            ip("address add 10.0.0.9/24 dev host0");
            ip("address add fd00::1/64 dev host0 nodad");
            ip("address add fd00::9/64 dev host0 nodad");
            serve(host(wildcard), || {});
        },
        |mut host| {
            ip("address add fd00::2/64 dev browser0 nodad");
            host.wait_for("listening", PATIENCE);
            addresses.iter().for_each(|address| fetch(address));
        },
    );
}

#[test]
fn a_host_on_every_ipv4_address_answers_at_its_second() {
    is_reached_at_each("0.0.0.0", &["10.0.0.1", "10.0.0.9"]);
}

#[test]
fn a_host_on_every_address_answers_at_its_second_of_each_family() {
    is_reached_at_each("::", &["10.0.0.1", "10.0.0.9", "fd00::1", "fd00::9"]);
}

#[test]
fn a_host_answers_at_the_address_that_debian_gives_its_own_name() {
    on_a_lan(
        || {
            for (wildcard, dialled) in [
                ("0.0.0.0:7777", "127.0.1.1:7777"),
                ("[::]:7778", "127.0.1.1:7778"),
            ] {
                let host = host(wildcard);
                thread::spawn(|| serve(host, || {}));
                fetch(dialled);
            }
            println!("reached both");
        },
        |mut host| drop(host.wait_for("reached both", PATIENCE)),
    );
}

#[test]
fn a_host_answers_at_addresses_that_it_gains_later() {
    on_a_lan(
        || {
            let host = host("::");
            ip("address add 10.0.0.9/24 dev host0");
            // This one can't be bound until duplicate address detection is over.
            ip("address add fd00::9/64 dev host0");
            serve(host, || {});
        },
        |mut host| {
            ip("address add fd00::2/64 dev browser0 nodad");
            host.wait_for("listening", PATIENCE);
            fetch("10.0.0.9");
            fetch("fd00::9");
        },
    );
}

#[test]
fn a_host_at_its_limit_of_sockets_gives_up_that_of_an_address_that_has_gone() {
    on_a_lan(
        || {
            // With the two loopback addresses and the first one, that makes 256.
            for last in 1..=253 {
                ip(&format!("address add 10.0.1.{last}/32 dev host0"));
            }
            let host = host("0.0.0.0");
            ip("address delete 10.0.1.7/32 dev host0");
            ip("address add 10.0.0.9/24 dev host0");
            serve(host, || {
                let table = fs::read_to_string("/proc/self/net/udp").unwrap();
                println!("{} sockets", table.lines().skip(1).count());
            });
        },
        |mut host| {
            host.wait_for("listening", PATIENCE);
            fetch("10.0.0.9");
            assert_eq!(host.wait_for("sockets", PATIENCE), "256 sockets");
        },
    );
}

/// Makes this thread's IPv6 sockets fail as they do on a kernel that was started without IPv6.
#[allow(unsafe_code)]
fn remove_ipv6() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter, sock_fprog};
    let step = |code: u32, k: u32, skip_unless_equal| sock_filter {
        code: code as u16,
        jt: 0,
        jf: skip_unless_equal,
        k,
    };
    let first_argument = if cfg!(target_endian = "little") {
        16
    } else {
        20
    };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_socket as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, first_argument, 0),
        step(BPF_JMP | BPF_JEQ, libc::AF_INET6 as u32, 1),
        step(
            BPF_RET,
            libc::SECCOMP_RET_ERRNO | libc::EAFNOSUPPORT as u32,
            0,
        ),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // SAFETY: the program and its steps outlive the call, which copies them.
    let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) };
    assert_eq!(result, 0);
    assert!(UdpSocket::bind("[::]:0").is_err());
}

fn listens_on_ipv4_after(switch_off_ipv6: fn()) {
    on_a_lan(
        || {
            switch_off_ipv6();
            let (local, host) = (host("[::]:7778"), host("[::]:7777"));
            thread::spawn(|| serve(local, || {}));
            fetch("[::]:7778");
            println!("reached from its own computer");
            serve(host, || {});
        },
        |mut host| {
            host.wait_for("reached from its own computer", PATIENCE);
            fetch("10.0.0.1");
        },
    );
}

#[test]
fn a_host_on_every_address_listens_on_ipv4_if_the_kernel_has_no_ipv6() {
    listens_on_ipv4_after(remove_ipv6);
}

#[test]
fn a_host_on_every_address_listens_on_ipv4_if_no_interface_has_ipv6() {
    listens_on_ipv4_after(|| {
        ip("-6 address flush dev lo");
        ip("-6 address flush dev host0");
    });
}

#[test]
fn a_host_knows_its_address_without_a_router_and_without_ipv4() {
    on_a_lan(
        || {
            let (both, ipv4) = (host("[::]:7777"), host("0.0.0.0:7778"));
            let shown = || {
                [&both, &ipv4].map(|it| it.lan_addr().map_or(String::new(), |it| it.to_string()))
            };
            ip("address add fd00::1/64 dev host0 nodad");
            assert_eq!(shown(), ["10.0.0.1:7777", "10.0.0.1:7778"]);
            ip("address add 10.0.5.1/24 dev host0");
            ip("route add default via 10.0.5.254");
            assert_eq!(shown(), ["10.0.5.1:7777", "10.0.5.1:7778"]);
            ip("-4 address flush dev host0");
            assert_eq!(shown(), ["[fd00::1]:7777", ""]);
            println!("all were right");
        },
        |mut host| drop(host.wait_for("all were right", PATIENCE)),
    );
}

/// As on Windows, where a socket on `::` leaves IPv4 alone unless it is told otherwise.
#[test]
fn a_port_that_is_taken_on_ipv4_is_in_use_where_ipv6_sockets_are_ipv6_only() {
    use tickwire::socket::{Socket, SocketError};

    on_a_lan(
        || {
            fs::write("/proc/sys/net/ipv6/bindv6only", "1").unwrap();
            let _taken = UdpSocket::bind("0.0.0.0:7777").unwrap();
            let refusal = Socket::new().unwrap().listen("[::]:7777").err();
            assert!(
                matches!(refusal, Some(SocketError::PortInUse(7777))),
                "{refusal:?}"
            );
            println!("it was refused");
        },
        |mut host| drop(host.wait_for("it was refused", PATIENCE)),
    );
}
