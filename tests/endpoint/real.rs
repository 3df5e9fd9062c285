//! Over real GNS sockets on loopback.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, MAX_MESSAGE_BYTES, To};
use tickwire::socket::{Socket, SocketConfig};

use crate::lanes::SIZES;
use crate::process::free_addr;
use crate::proxy::{Link, Proxy};
use crate::rig::{Game, HOST, config, ms, noise, secs};

fn host(config: EndpointConfig) -> Game {
    Game::new(
        Endpoint::host(
            Socket::new().unwrap().listen("127.0.0.1:0").unwrap(),
            config,
        )
        .unwrap(),
    )
}

fn client(addr: SocketAddr, config: EndpointConfig) -> Game {
    Game::new(Endpoint::join(Socket::new().unwrap().connect(addr).unwrap(), config).unwrap())
}

/// Polls every game until `done`, and returns how long that took.
#[track_caller]
fn until(games: &mut [Game], mut done: impl FnMut(&mut [Game]) -> bool) -> Duration {
    let start = Instant::now();
    while !done(games) {
        assert!(start.elapsed() < secs(60), "waited in vain");
        thread::sleep(ms(1));
        games.iter_mut().for_each(|game| game.frame(Instant::now()));
    }
    start.elapsed()
}

/// A host, followed by its admitted clients, behind a proxy that has no faults yet.
fn star(clients: usize, config: EndpointConfig) -> (Vec<Game>, Proxy) {
    let mut games = vec![host(config.clone())];
    let proxy = Proxy::start(games[0].lan_addr().unwrap(), Link::perfect()).unwrap();
    games.extend((0..clients).map(|_| client(proxy.addr(), config.clone())));
    until(&mut games, |games| {
        games.iter().all(|game| game.local_id().is_some())
    });
    (games, proxy)
}

#[test]
fn every_lane_carries_every_size_and_refuses_one_byte_more() {
    let listener = host(config());
    let dialler = client(listener.lan_addr().unwrap(), config());
    let mut games = [listener, dialler];
    until(&mut games, |games| games[1].local_id().is_some());
    for &lane in Lane::ALL {
        for len in SIZES {
            let payload = noise(len as u64, len);
            games[0].events.clear();
            games[1].send(HOST, lane, &payload).unwrap();
            let mut sent_at = Instant::now();
            until(&mut games, |games| {
                // A busy machine drops packets even on loopback.
                if matches!(lane, Lane::Newest | Lane::Unreliable) && sent_at.elapsed() > secs(3) {
                    games[1].send(HOST, lane, &payload).unwrap();
                    sent_at = Instant::now();
                }
                games[0]
                    .received()
                    .iter()
                    .any(|it| it.lane() == lane && it.bytes() == payload)
            });
        }
        let error = games[1]
            .send(HOST, lane, &vec![0; MAX_MESSAGE_BYTES + 1])
            .unwrap_err();
        assert!(
            error
                .to_string()
                .contains("1048577 bytes, over the limit of 1048576")
        );
    }
}

/// Plain GNS strands the end of such a burst in one connection of four, or pins its thread for seconds.
#[test]
fn bursts_of_tiny_messages_under_loss_strand_and_stall_nothing() {
    let (mut games, proxy) = star(20, config());
    for round in 0..3 {
        proxy.set_links(Link::perfect());
        let settled_at = Instant::now() + ms(300);
        until(&mut games, |_| Instant::now() > settled_at);
        proxy.set_links(Link::perfect().with_delay(ms(25)).with_loss(0.05));
        games.iter_mut().for_each(|game| game.events.clear());
        for number in 0..2000u64 {
            for game in &mut games {
                game.send(To::All, Lane::Reliable, &number.to_le_bytes())
                    .unwrap();
                // Even a game that flushes after every message must be safe.
                if round == 2 {
                    game.flush();
                }
            }
        }
        let took = until(&mut games, |games| {
            games[0].events.len() == 20 * 2000
                && games[1..].iter().all(|game| game.events.len() == 2000)
        });
        assert!(took < secs(8), "round {round} took {took:?}");
        for game in &games[1..] {
            assert!(
                game.received()
                    .iter()
                    .zip(0u64..)
                    .all(|(it, n)| it.bytes() == n.to_le_bytes())
            );
        }
    }
}

#[test]
fn send_close_and_exit_under_loss_delivers_the_data_and_then_the_reason() {
    let (mut games, proxy) = star(4, config());
    proxy.set_links(Link::perfect().with_delay(ms(10)).with_loss(0.2));
    let mut host = games.remove(0);
    (0..100).for_each(|number| host.send(To::All, Lane::Reliable, &[number; 500]).unwrap());
    host.close("the end");
    assert!(host.wait_closed(secs(30)));
    proxy.partition();
    drop(host);
    until(&mut games, |games| {
        games.iter().all(|game| game.reason().is_some())
    });
    for game in games {
        assert_eq!(
            (game.received().len(), game.reason()),
            (100, Some(Reason::Closed("the end".into())))
        );
    }
}

#[test]
fn a_dropped_endpoint_still_says_goodbye() {
    let (mut games, _proxy) = star(1, config());
    let mut client = games.pop().unwrap();
    client.send(HOST, Lane::Reliable, b"bye").unwrap();
    drop(client);
    until(&mut games, |games| games[0].reason().is_some());
    assert_eq!(
        (games[0].received().len(), games[0].reason()),
        (1, Some(Reason::Left))
    );
}

#[test]
fn a_peer_that_does_not_poll_lives_and_one_that_is_cut_off_times_out() {
    let (mut games, proxy) = star(1, config().with_timeout(secs(2)));
    games[1].polls = false;
    let loaded_at = Instant::now() + secs(5);
    until(&mut games, |_| Instant::now() > loaded_at);
    games[1].polls = true;
    assert_eq!(games[0].reason(), None);
    proxy.partition();
    let took = until(&mut games, |games| {
        games.iter().all(|game| game.reason().is_some())
    });
    assert!(
        games
            .iter()
            .all(|game| game.reason() == Some(Reason::TimedOut))
    );
    assert!(took > secs(1), "{took:?}");
}

#[test]
fn a_refusal_and_a_closed_port_have_their_reasons() {
    let locked = host(config().with_password("sesame"));
    let guesser = client(locked.lan_addr().unwrap(), config());
    let hasty = Socket::with_config(SocketConfig::default().with_connect_timeout(ms(300))).unwrap();
    let lost = Game::new(Endpoint::join(hasty.connect(free_addr()).unwrap(), config()).unwrap());
    let mut games = [locked, guesser, lost];
    until(&mut games, |games| games[1..].iter().all(Game::is_answered));
    assert_eq!(games[1].reason(), Some(Reason::WrongPassword));
    assert!(matches!(
        games[2].reason(),
        Some(Reason::FailedToConnect(_))
    ));
}

#[test]
fn a_small_send_buffer_is_shared_out_too_and_an_endpoint_moves_between_threads() {
    let cramped =
        Socket::with_config(SocketConfig::default().with_send_buffer_bytes(4096)).unwrap();
    let listener =
        Game::new(Endpoint::host(cramped.listen("127.0.0.1:0").unwrap(), config()).unwrap());
    let dialler = client(listener.lan_addr().unwrap(), config());
    let mut games = thread::spawn(|| [listener, dialler]).join().unwrap();
    until(&mut games, |games| games[1].local_id().is_some());
    let (peer, data) = (games[1].local_id().unwrap(), noise(1, 300_000));
    games[0].send_transfer(peer, 0, data.clone()).unwrap();
    games[0].send(peer, Lane::Reliable, &data).unwrap();
    games[0].close("");
    until(&mut games, |games| games[1].reason().is_some());
    assert!(games[1].received()[0].bytes() == data);
    let is_whole =
        |event: &Event| matches!(event, Event::TransferReceived { data: got, .. } if *got == data);
    assert!(games[1].events.iter().any(is_whole));
}

#[test]
fn large_unreliable_messages_arrive_in_the_smallest_packets() {
    let socket = || Socket::with_config(SocketConfig::default().with_packet_bytes(576)).unwrap();
    let listener = socket().listen("127.0.0.1:0").unwrap();
    let dialler = socket().connect(listener.local_addr().unwrap()).unwrap();
    let mut games = [
        Endpoint::host(listener, config()),
        Endpoint::join(dialler, config()),
    ]
    .map(|it| Game::new(it.unwrap()));
    until(&mut games, |games| games[1].local_id().is_some());
    for (count, len) in [12_000, 16_000, 50_000].into_iter().enumerate() {
        games[1]
            .send(HOST, Lane::Unreliable, &noise(1, len))
            .unwrap();
        until(&mut games, |games| games[0].received().len() > count);
        assert!(games[0].received()[count].bytes() == noise(1, len));
    }
}
