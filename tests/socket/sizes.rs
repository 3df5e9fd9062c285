//! The largest messages under the smallest settings.

use tickwire::socket::SocketConfig;
use tickwire::transport::{
    Delivery, MAX_RELIABLE_BYTES, MAX_UNRELIABLE_BYTES, Transport, TransportError,
};

use crate::proxy::{Direction, Link, Proxy};
use crate::rig::*;

#[test]
fn an_unreliable_message_arrives_or_is_refused_at_every_packet_size() {
    for (packet_bytes, limit) in [(576, 8960), (800, 13_440), (953, MAX_UNRELIABLE_BYTES)] {
        let mut pair = Pair::with(patient().with_packet_bytes(packet_bytes));
        let mut send =
            |len| (pair.client).send(pair.to_server, 0, Delivery::Unreliable, &vec![7; len]);
        let len = limit + 1;
        assert_eq!(send(len), Err(TransportError::TooLarge { len, limit }));
        // The first leaves the second only the end of a packet to start in.
        let lens = [packet_bytes - 150, limit];
        lens.into_iter().try_for_each(send).unwrap();
        pair.client.flush();
        for len in lens {
            assert!(next(&mut pair.server) == Event::Message(0, vec![7; len]));
        }
    }
}

#[test]
fn the_least_receive_buffer_takes_the_largest_message_and_what_follows() {
    let config = patient().with_receive_buffer_bytes(MAX_RELIABLE_BYTES);
    let mut pair = Pair::with(
        config
            .with_send_rate(4 << 20)
            .with_send_buffer_bytes(1 << 20),
    );
    let messages = [vec![7; MAX_RELIABLE_BYTES], vec![8; 2000]];
    for message in &messages {
        (pair.client)
            .send(pair.to_server, 0, Delivery::Reliable, message)
            .unwrap();
    }
    pair.client.flush();
    for message in messages {
        assert!(next(&mut pair.server) == Event::Message(0, message));
    }
}

#[test]
fn a_full_datagram_of_an_endpoint_is_one_packet_by_default() {
    let mut proxy = None;
    let mut pair = Pair::through(SocketConfig::default(), |server| {
        proxy
            .insert(Proxy::start(server, Link::perfect()).unwrap())
            .addr()
    });
    let packets = || proxy.as_ref().unwrap().counters(Direction::Up).packets;
    let before = packets();
    for _ in 0..200 {
        (pair.client)
            .send_now(pair.to_server, 0, Delivery::Unreliable, &[7; 1120])
            .unwrap();
        next(&mut pair.server);
        (pair.server)
            .send_now(pair.to_client, 0, Delivery::Reliable, b"to acknowledge")
            .unwrap();
        next(&mut pair.client);
    }
    assert!(packets() - before < 300, "{}", packets() - before);
}
