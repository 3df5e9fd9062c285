//! What a browser lists as hosts come, change, go and misbehave.

use std::io;
use std::net::UdpSocket;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use mdns_sd::{ServiceDaemon, ServiceInfo};
use tickwire::GameId;
use tickwire::discovery::{Browser, DiscoveryError, FoundHost, announce};
use tickwire::sim::{Link, Network};
use tickwire::transport::{Advert, Transport};

use crate::lan::{BROWSER_IP, HOST_IP, PATIENCE, ip, on_a_lan};

pub const FRAME: Duration = Duration::from_millis(10);

fn advert(players: u16) -> Advert {
    let mut advert = Advert::new(GameId::new("arena", "1.2").with_content_hash(7), "Zoë", 8);
    advert.players = players;
    advert.has_password = true;
    advert
}

/// Announces a host with each number of players that comes on standard input, up to another line.
fn serve() {
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || {
        io::stdin()
            .lines()
            .try_for_each(|line| sender.send(line.unwrap()))
    });
    let mut listener = announce(Network::new(0).listen()).unwrap();
    listener.advertise(&advert(1));
    loop {
        listener.poll(Instant::now());
        match orders.recv_timeout(FRAME).map(|line| line.parse()) {
            Ok(Ok(players)) => listener.advertise(&advert(players)),
            Err(RecvTimeoutError::Timeout) => {}
            _ => break,
        }
    }
    drop(listener);
    orders.recv().ok();
}

#[track_caller]
pub fn until(browser: &mut Browser, patience: Duration, holds: impl Fn(&[FoundHost]) -> bool) {
    let deadline = Instant::now() + patience;
    while !holds(browser.hosts()) {
        assert!(Instant::now() < deadline, "{:?}", browser.hosts());
        let before = browser.hosts().to_vec();
        assert!(
            browser.poll() || browser.hosts() == before,
            "a change went unreported"
        );
        thread::sleep(FRAME);
    }
}

#[track_caller]
fn until_players(browser: &mut Browser, players: u16) {
    until(
        browser,
        PATIENCE,
        |hosts| matches!(hosts, [host] if *host.advert() == advert(players)),
    );
}

#[test]
fn a_host_is_listed_followed_and_withdrawn() {
    on_a_lan(serve, |mut host| {
        let mut browser = Browser::new().unwrap();
        until_players(&mut browser, 1);
        assert_eq!(
            browser.hosts()[0].addresses(),
            [format!("{HOST_IP}:7777").parse().unwrap()]
        );
        for (orders, players) in [("2", 2), ("1", 1), ("2", 2), ("3\n4\n5\n6", 6)] {
            host.write_line(orders);
            until_players(&mut browser, players);
        }
        host.write_line("stop");
        // Sooner than the announcement would have run out by itself.
        until(&mut browser, Duration::from_secs(7), <[_]>::is_empty);
    });
}

#[test]
fn a_live_host_stays_listed_and_a_crashed_one_goes() {
    on_a_lan(serve, |host| {
        let mut browser = Browser::new().unwrap();
        until_players(&mut browser, 1);
        let outlived_at = Instant::now() + Duration::from_secs(13);
        until(&mut browser, PATIENCE, |hosts| {
            assert_eq!(hosts.len(), 1);
            Instant::now() > outlived_at
        });
        // Killing it would take its end of the cable along.
        host.signal("STOP");
        until(&mut browser, PATIENCE, <[_]>::is_empty);
    });
}

#[test]
fn a_host_whose_cable_is_plugged_in_later_is_found_at_its_own_address_alone() {
    let host = || {
        ip("address add 10.0.0.9/24 dev host0");
        ip("link set host0 down");
        let mut listener = announce(Network::new(0).listen()).unwrap();
        listener.advertise(&advert(1));
        // Nothing tells when the announcement has found no interface, and too short a wait only
        // makes the test easier.
        thread::sleep(Duration::from_millis(500));
        ip("link set host0 up");
        io::stdin().read_line(&mut String::new()).unwrap();
    };
    on_a_lan(host, |_host| {
        let mut browser = Browser::new().unwrap();
        until_players(&mut browser, 1);
        assert_eq!(
            browser.hosts()[0].addresses(),
            [format!("{HOST_IP}:7777").parse().unwrap()]
        );
    });
}

/// Announces each `(name, players, port)` through the mDNS crate alone, as another program might.
fn forge(announcements: impl IntoIterator<Item = (String, &'static str, u16)>) {
    io::stdin().read_line(&mut String::new()).unwrap();
    let daemon = ServiceDaemon::new().unwrap();
    for (number, (name, players, port)) in announcements.into_iter().enumerate() {
        let entries = format!(
            "txtvers=1,game=g,version=v,content=0,name={name},players={players},max=2,joinable=1,password=0"
        );
        let entries = Vec::from_iter(
            entries
                .split(',')
                .map(|entry| entry.split_once('=').unwrap()),
        );
        let (kind, instance) = ("_tickwire._udp.local.", number.to_string());
        let mut service = ServiceInfo::new(
            kind,
            &instance,
            "forger.local.",
            HOST_IP,
            port,
            &entries[..],
        )
        .unwrap();
        service.set_requires_probe(false);
        daemon.register(service).unwrap();
        daemon.status().unwrap().recv().unwrap();
        thread::sleep(Duration::from_millis(1));
    }
    println!("all announced");
    io::stdin().read_line(&mut String::new()).unwrap();
    daemon.shutdown().unwrap().recv().unwrap();
    println!("all withdrawn");
}

#[test]
fn bad_announcements_are_left_out_and_names_are_cleaned() {
    let announcements = [
        ("Count", "many", 1),
        ("Port", "1", 0),
        ("\u{1b}\u{202e}Eve", "1", 1),
    ];
    let host = || forge(announcements.map(|(name, players, port)| (name.into(), players, port)));
    on_a_lan(host, |mut host| {
        let mut browser = Browser::new().unwrap();
        host.write_line("");
        until(&mut browser, PATIENCE, |hosts| !hosts.is_empty());
        let names = Vec::from_iter(browser.hosts().iter().map(|host| &host.advert().host_name));
        assert_eq!(names, ["Eve"]);
    });
}

#[test]
fn a_flood_fills_the_list_to_its_bound_and_the_search_outlives_it() {
    let host = || {
        forge((0..700).map(|number| (format!("Host {number}"), "1", 1)));
        serve();
    };
    on_a_lan(host, |mut host| {
        let (mut attentive, mut neglected) = (Browser::new().unwrap(), Browser::new().unwrap());
        host.write_line("");
        until(&mut attentive, PATIENCE, |hosts| {
            hosts.len() >= Browser::MAX_HOSTS
        });
        host.wait_for("all announced", PATIENCE);
        (0..10).for_each(|_| _ = attentive.poll());
        assert!(attentive.hosts().len() <= Browser::MAX_HOSTS);

        // The other browser's queue has overflowed by now, which ends a search in the mDNS crate.
        host.write_line("");
        host.wait_for("all withdrawn", PATIENCE);
        until_players(&mut neglected, 1);
    });
}

/// An mDNS answer that gives addresses to forty names that nobody asked about.
fn unwanted_records(batch: u32) -> Vec<u8> {
    let mut packet = vec![0, 0, 0x84, 0, 0, 0, 0, 40, 0, 0, 0, 0];
    for record in 0..40 {
        packet.extend(format!("\x08{batch:06}{record:02}\x05local\0").bytes());
        packet.extend([0, 1, 0, 1, 0, 0, 0xff, 0xff, 0, 4, 10, 0, 0, 99]);
    }
    packet
}

#[test]
fn a_cache_that_outgrows_its_bound_is_thrown_away() {
    on_a_lan(serve, |_host| {
        let mut browser = Browser::new().unwrap();
        until_players(&mut browser, 1);
        let socket = UdpSocket::bind((BROWSER_IP, 0)).unwrap();
        let mut batches = 0;
        while !browser.hosts().is_empty() {
            batches += 1;
            assert!(batches < 5000, "the search never started afresh");
            socket
                .send_to(&unwanted_records(batches), "224.0.0.251:5353")
                .unwrap();
            thread::sleep(Duration::from_millis(4));
            browser.poll();
        }
        assert!(
            batches * 40 > 19_000,
            "it started afresh after {batches} batches"
        );
        until_players(&mut browser, 1);
    });
}

#[cfg(feature = "gns")]
#[test]
fn a_socket_on_every_interface_is_found_and_reached_and_one_on_loopback_only_at_home() {
    use tickwire::socket::Socket;
    use tickwire::transport::TransportEvent;

    let host = || {
        let listen = |address| announce(Socket::new().unwrap().listen(address).unwrap()).unwrap();
        let (mut private, mut public) = (listen("127.0.0.1:7001"), listen("0.0.0.0:7002"));
        private.advertise(&advert(2));
        let mut next_door = Browser::new().unwrap();
        until_players(&mut next_door, 2);
        assert_eq!(next_door.hosts()[0].addr().to_string(), "127.0.0.1:7001");
        public.advertise(&advert(1));
        let deadline = Instant::now() + PATIENCE;
        while !matches!(public.next_event(), Some(TransportEvent::Incoming(_))) {
            assert!(Instant::now() < deadline);
            thread::sleep(FRAME);
            public.poll(Instant::now());
        }
        println!("someone knocked");
    };
    on_a_lan(host, |mut host| {
        let mut browser = Browser::new().unwrap();
        until_players(&mut browser, 1);
        let found = browser.hosts()[0].addresses();
        assert_eq!(found, [format!("{HOST_IP}:7002").parse().unwrap()]);
        let _client = Socket::new().unwrap().connect_any(found).unwrap();
        host.wait_for("someone knocked", PATIENCE);
    });
}

#[test]
fn a_client_cannot_be_announced() {
    let check = |_| {
        let net = Network::new(0);
        let client = net.connect(&net.listen(), Link::lan());
        assert_eq!(announce(client).err(), Some(DiscoveryError::NotListening));
    };
    on_a_lan(|| {}, check);
}
