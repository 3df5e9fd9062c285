//! The socket through a proxy that loses, delays and cuts.

use std::time::{Duration, Instant};

use tickwire::Reason;
use tickwire::socket::SocketConfig;
use tickwire::transport::Delivery::{Reliable, Unreliable};
use tickwire::transport::{CloseCause, Transport};

use crate::proxy::{Link, Proxy};
use crate::rig::*;

fn proxied(config: SocketConfig) -> (Pair, Proxy) {
    let mut proxy = None;
    let start = |server| {
        proxy
            .insert(Proxy::start(server, Link::perfect()).unwrap())
            .addr()
    };
    (Pair::through(config, start), proxy.unwrap())
}

#[test]
fn a_dropped_server_delivers_its_data_and_reason_through_loss() {
    let (
        Pair {
            mut server,
            mut client,
            to_client,
            to_server,
        },
        proxy,
    ) = proxied(patient());
    proxy.set_links(Link::perfect().with_loss(0.2));
    let sent = Vec::from_iter((0..50).map(|number| vec![number; 1000]));
    for message in &sent {
        server.send(to_client, 0, Reliable, message).unwrap();
    }
    server.close(to_client, 9, "bye", true);
    drop(server);

    let mut received = Vec::new();
    let last = until(|| {
        // A lost close is repeated only to a peer that sends.
        _ = client.send(to_server, 0, Unreliable, b"input");
        match try_next(&mut client)?.1 {
            Event::Message(_, payload) => received.push(payload),
            last => return Some(last),
        }
        None
    });
    assert_eq!((received, last), (sent, closed_by_peer(9, "bye")));
}

#[test]
fn a_dead_peer_times_out_unless_the_timer_is_off() {
    let hasty = || proxied(patient().with_timeout(Some(Duration::from_millis(200))));
    let (mut timed, mut untimed) = (hasty(), hasty());
    untimed.0.client.set_timeout(untimed.0.to_server, None);
    for (pair, proxy) in [&mut untimed, &mut timed] {
        proxy.partition();
        pair.client
            .send_now(pair.to_server, 0, Reliable, b"anyone?")
            .unwrap();
    }
    let start = Instant::now();
    assert_eq!(
        next(&mut timed.0.client),
        Event::Closed(CloseCause::Network(Reason::TimedOut))
    );

    let half_as_long_again = start + start.elapsed().mul_f32(1.5);
    until(|| (Instant::now() > half_as_long_again).then_some(()));
    assert_eq!(try_next(&mut untimed.0.client), None);
    untimed.1.heal();
    assert_eq!(
        next(&mut untimed.0.server),
        Event::Message(0, b"anyone?".into())
    );
    untimed.0.client.close(untimed.0.to_server, 0, "", false);
}

#[test]
fn lingering_towards_a_dead_peer_ends() {
    let config = patient()
        .with_timeout(None)
        .with_linger_timeout(Duration::from_millis(200));
    let (
        Pair {
            mut client,
            to_server,
            server: _server,
            ..
        },
        proxy,
    ) = proxied(config);
    proxy.partition();
    client.send(to_server, 0, Reliable, b"never").unwrap();
    client.close(to_server, 0, "", true);
    assert!(client.is_lingering());
    finish_lingering(&mut client);
}

#[test]
fn status_shows_the_paths_delay_jitter_and_traffic() {
    let (
        Pair {
            mut server,
            mut client,
            to_client,
            to_server,
        },
        proxy,
    ) = proxied(patient());
    let (delay, jitter) = (Duration::from_millis(30), Duration::from_millis(10));
    proxy.set_links(Link::perfect().with_delay(delay).with_jitter(jitter));
    until(|| {
        client.send_now(to_server, 0, Reliable, b"ping").unwrap();
        server.send_now(to_client, 0, Reliable, b"pong").unwrap();
        let status = client.status(to_server).unwrap();
        let has_traffic = status.in_bytes_per_second > 0.0 && status.out_bytes_per_second > 0.0;
        (has_traffic && status.ping >= delay && status.jitter >= jitter / 5).then_some(())
    });
    // The proxy goes with them, so lingering would never finish.
    client.close(to_server, 0, "", false);
    server.close(to_client, 0, "", false);
}

#[test]
fn tiny_messages_that_go_unacknowledged_are_limited_in_number_and_none_is_lost() {
    let (
        Pair {
            mut server,
            mut client,
            to_server,
            ..
        },
        proxy,
    ) = proxied(patient().with_tiny_messages_in_flight(256));
    proxy.partition();
    let taken = (0..=u16::MAX).take_while(|number| {
        client
            .send_now(to_server, 0, Reliable, &number.to_le_bytes())
            .is_ok()
    });
    let mut sent = Vec::from_iter(taken.map(|number| number.to_le_bytes().to_vec()));
    assert_eq!(sent.len(), 256);
    proxy.heal();
    until(|| client.send_now(to_server, 0, Reliable, b"more").ok());
    sent.push(b"more".into());
    drop(client);
    assert_eq!(read_to_close(&mut server).0, sent);
}
