//! Sending, receiving and status, and the ways in which GNS itself would crash or lose data.

use std::thread;
use std::time::{Duration, Instant};

use tickwire::socket::Outgoing;
use tickwire::transport::Delivery::{Reliable, Unreliable};
use tickwire::transport::{LaneConfig, MAX_LANES, Transport, TransportError, TransportEvent};

use crate::rig::*;

const LANE: LaneConfig = LaneConfig {
    priority: 0,
    weight: 1,
};

/// GNS grows a reliable message's length by its header, and the `gns` crate then frees the buffer with
/// that length, which for an empty one is a crash.
#[test]
fn reliable_messages_of_every_header_size_are_freed_safely() {
    let mut pair = Pair::with(patient().with_send_rate(1 << 20));
    for len in [0, 0, 1, 31, 32, 64, 4095, 4096, 524_288] {
        let payload = vec![len as u8; len];
        until(|| {
            pair.client
                .send_now(pair.to_server, 0, Reliable, &payload)
                .ok()
        });
        assert!(
            next(&mut pair.server) == Event::Message(0, payload),
            "{len} bytes"
        );
    }
    // The buffers are freed on acknowledgement.
    until(|| {
        pair.client
            .status(pair.to_server)
            .filter(|it| it.unacked_reliable_bytes == 0)
    });
}

/// GNS lets 255 lanes be configured, and then drops a connection that uses the ninth.
#[test]
fn the_ninth_lane_is_refused_and_the_connection_lives() {
    let Pair {
        mut server,
        mut client,
        to_server,
        ..
    } = Pair::new();
    let nine = client.configure_lanes(to_server, &[LANE; MAX_LANES + 1]);
    assert_eq!(nine, Err(TransportError::InvalidLanes));
    client
        .configure_lanes(to_server, &[LANE; MAX_LANES])
        .unwrap();
    let ninth = client.send_now(to_server, 8, Reliable, b"x");
    assert_eq!(ninth, Err(TransportError::NoSuchLane { lane: 8, lanes: 8 }));
    client.send_now(to_server, 7, Reliable, b"x").unwrap();
    assert_eq!(next(&mut server), Event::Message(7, b"x".into()));
}

/// GNS gives an empty message a null pointer.
#[test]
fn an_empty_message_arrives_as_an_empty_slice() {
    let mut pair = Pair::new();
    for delivery in [Reliable, Unreliable] {
        pair.server
            .send_now(pair.to_client, 0, delivery, &[])
            .unwrap();
        assert_eq!(next(&mut pair.client), Event::Message(0, Vec::new()));
    }
}

#[test]
fn a_reader_that_stays_away_for_a_minute_of_traffic_holds_nothing_up() {
    let Pair {
        mut server,
        mut client,
        to_server,
        ..
    } = Pair::with(patient().with_send_rate(1 << 20));
    let numbered = |number: u32| number.to_le_bytes().repeat(128);
    for number in 0..12_000 {
        until(|| {
            client
                .send(to_server, 0, Reliable, &numbered(number))
                .inspect_err(|_| client.flush())
                .ok()
        });
    }
    // All 6 MB are acknowledged before the server polls once.
    client.close(to_server, 1, "done", true);
    finish_lingering(&mut client);
    let (messages, close) = read_to_close(&mut server);
    assert!(messages.into_iter().eq((0..12_000).map(numbered)));
    assert_eq!(close, closed_by_peer(1, "done"));
}

#[test]
fn a_full_buffer_in_a_batch_leaves_no_hole_and_spares_other_peers() {
    let config = patient().with_send_buffer_bytes(4096);
    let Pair {
        mut server,
        mut client,
        to_client: full,
        ..
    } = Pair::with(config);
    let mut other = connect(server.local_addr().unwrap());
    let free = admit(&mut server, &mut other);

    let batch: [(_, &[u8]); 4] = [
        (full, &[1; 3000]),
        (full, &[2; 3000]),
        (full, &[3]),
        (free, &[4]),
    ];
    let batch = batch.map(|(connection, payload)| Outgoing {
        connection,
        lane: 0,
        delivery: Reliable,
        payload,
    });
    let refused = server.send_batch(batch);
    assert_eq!(
        refused,
        [1, 2].map(|position| (position, TransportError::BufferFull))
    );
    assert_eq!(next(&mut other), Event::Message(0, vec![4]));

    until(|| {
        server
            .send_batch(batch[1..2].iter().copied())
            .is_empty()
            .then_some(())
    });
    drop(server);
    assert_eq!(read_to_close(&mut client).0, [vec![1; 3000], vec![2; 3000]]);
}

#[test]
fn status_counts_queued_bytes_by_lane_before_and_after_a_flush() {
    let Pair {
        mut client,
        to_server,
        server: _server,
        ..
    } = Pair::new();
    client.configure_lanes(to_server, &[LANE; 2]).unwrap();
    client.set_send_rate(to_server, 2000);
    client.send(to_server, 0, Unreliable, &[0; 100]).unwrap();
    client.send(to_server, 1, Reliable, &[0; 300_000]).unwrap();
    let status = client.status(to_server).unwrap();
    let counted = (
        status.pending_unreliable_bytes,
        status.pending_reliable_bytes,
        status.send_rate,
    );
    assert_eq!(counted, (100, 300_000, 2000));
    assert_eq!(
        client
            .lane_status(to_server, 0)
            .unwrap()
            .pending_unreliable_bytes,
        100
    );

    client.flush();
    let bulk = client.lane_status(to_server, 1).unwrap();
    assert!(
        (200_000..300_100).contains(&bulk.pending_reliable_bytes),
        "{bulk:?}"
    );
    assert!(bulk.queue_time > Duration::from_secs(60), "{bulk:?}");
    assert_eq!(
        client
            .lane_status(to_server, 0)
            .unwrap()
            .pending_reliable_bytes,
        0
    );
    assert_eq!(client.lane_status(to_server, 2), None);
    client.close(to_server, 0, "", false);
}

#[test]
fn age_is_the_time_from_arrival_to_the_poll() {
    let Pair {
        mut server,
        mut client,
        to_server,
        ..
    } = Pair::new();
    let sent_at = Instant::now();
    client.send_now(to_server, 0, Reliable, b"old").unwrap();
    until(|| {
        client
            .status(to_server)
            .filter(|it| it.pending_reliable_bytes + it.unacked_reliable_bytes == 0)
    });
    let wait = Duration::from_millis(100);
    thread::sleep(wait);
    server.poll(Instant::now());
    let Some(TransportEvent::Message { age, .. }) = server.next_event() else {
        panic!("the acknowledged message is missing");
    };
    assert!((wait..=sent_at.elapsed()).contains(&age), "{age:?}");
}
