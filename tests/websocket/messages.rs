//! Secrecy, and an endpoint's lanes, transfers and liveness.

use std::time::{Duration, Instant};

use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane};
use tickwire::sim::Rng;
use tickwire::transport::{CloseCause, Delivery, Transport, TransportEvent};
use tickwire::websocket::WebSocket;
use tickwire::{GameId, PeerId, Reason};

use crate::rig::{Pair, failure, listen, next, wait_for};
use crate::tcp_path::TcpPath;

fn tapped() -> (Pair, TcpPath) {
    let (listener, addr) = listen();
    let path = TcpPath::start(addr, Duration::ZERO, 1e9);
    let client = WebSocket::connect(path.addr()).unwrap();
    (Pair::new(listener, client), path)
}

#[test]
fn a_message_cannot_be_read_on_the_way_and_a_changed_one_ends_the_connection() {
    let (mut pair, path) = tapped();
    let secret = b"the treasure is under the mill".repeat(10);
    path.overhear();
    pair.assert_carries(&secret);
    let seen = path.overhear();
    assert!(seen.len() > secret.len() && !seen.windows(8).any(|it| it == b"treasure"));

    path.damage(secret.len());
    (pair.host.send(pair.at_host, 0, Delivery::Reliable, &secret)).unwrap();
    pair.host.flush();
    for end in [&mut pair.client, &mut pair.host] {
        let reason = failure(end);
        assert!(matches!(&reason, Reason::Lost(why) if why.contains("changed on the way")));
    }
}

#[test]
fn dropping_a_transport_delivers_what_it_had_queued() {
    let (mut pair, _path) = tapped();
    let last_words = vec![7; 500_000];
    (pair.client)
        .send(pair.at_client, 0, Delivery::Reliable, &last_words)
        .unwrap();
    drop(pair.client);
    next(&mut pair.host, |event| match event {
        TransportEvent::Message { payload, .. } if *payload == last_words => Some(()),
        _ => None,
    });
    next(&mut pair.host, |event| {
        matches!(
            event,
            TransportEvent::Closed(_, CloseCause::Peer { code: 0, .. })
        )
        .then_some(())
    });
}

#[test]
fn a_game_that_takes_nothing_makes_the_sender_wait_and_loses_nothing() {
    let (listener, addr) = listen();
    let mut pair = Pair::new(listener, WebSocket::connect(addr).unwrap());
    pair.host.set_timeout(pair.at_host, None);
    let (mut sent, mut taken_at) = (0u8, Instant::now());
    wait_for("the sender to be held up", || {
        if (pair
            .host
            .send(pair.at_host, 0, Delivery::Reliable, &[sent; 200_000]))
        .is_ok()
        {
            sent += 1;
            taken_at = Instant::now();
        }
        pair.host.flush();
        assert!(sent < 115, "over 16 MiB, the window and the send buffer");
        (sent > 83 && taken_at.elapsed() > Duration::from_secs(1)).then_some(())
    });
    for number in 0..sent {
        next(&mut pair.client, |event| match event {
            TransportEvent::Message { payload, .. } if *payload == [number; 200_000] => Some(()),
            _ => None,
        });
    }
}

fn events(endpoint: &mut Endpoint) -> Vec<Event> {
    endpoint.poll(Instant::now());
    std::iter::from_fn(|| endpoint.next_event()).collect()
}

fn endpoints(timeout: Duration) -> (Endpoint, Endpoint, TcpPath) {
    let config = EndpointConfig::new(GameId::new("post", "1")).with_password("sesame");
    let config = config.with_timeout(timeout);
    let (listener, addr) = listen();
    let path = TcpPath::start(addr, Duration::from_millis(5), 2e7);
    let mut host = Endpoint::host(listener, config.clone()).unwrap();
    let mut client = Endpoint::join(WebSocket::connect(path.addr()).unwrap(), config).unwrap();
    wait_for("the welcome", || {
        events(&mut host);
        events(&mut client);
        client.local_id()
    });
    (host, client, path)
}

#[test]
fn every_lane_and_a_transfer_get_through_together() {
    let (mut host, mut client, _path) = endpoints(Duration::from_secs(10));
    let mut file = vec![0; 6 << 20];
    Rng::new(1).fill(&mut file);
    client.send_transfer(PeerId::HOST, 1, file.clone()).unwrap();
    let mut heard = Vec::new();
    let received = wait_for("the transfer", || {
        for &lane in Lane::ALL {
            client.send(PeerId::HOST, lane, b"meanwhile").unwrap();
        }
        events(&mut client);
        events(&mut host).into_iter().find_map(|event| match event {
            Event::Message(message) => {
                heard.push(message.lane());
                None
            }
            Event::TransferReceived { data, .. } => Some(data),
            _ => None,
        })
    });
    assert!(received == file && Lane::ALL.iter().all(|lane| heard.contains(lane)));
}

#[test]
fn a_game_that_is_loading_stays_connected_and_one_that_is_cut_off_does_not() {
    let timeout = Duration::from_secs(1);
    let (mut host, _loading, path) = endpoints(timeout);
    let until = Instant::now() + 3 * timeout;
    wait_for("three time-outs to pass", || {
        let news = events(&mut host);
        assert!(news.is_empty(), "{news:?}");
        (Instant::now() > until).then_some(())
    });
    path.set_out(true);
    let news = wait_for("the time-out", || events(&mut host).pop());
    assert!(
        matches!(
            news,
            Event::Disconnected {
                reason: Reason::TimedOut,
                ..
            }
        ),
        "{news:?}"
    );
}
