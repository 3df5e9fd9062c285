//! The parts of GNS that the network models: rate, lanes, resending, buffers and status.

use tickwire::sim::{Link, Rng};
use tickwire::transport::{Delivery, LaneConfig, Transport, TransportError};

use crate::pair::{Pair, ms};

fn lane(priority: u8, weight: u16) -> LaneConfig {
    LaneConfig { priority, weight }
}

#[test]
fn reliable_messages_arrive_once_and_in_order_under_every_fault() {
    let link = Link::wan()
        .with_loss(0.3)
        .with_burst_loss(0.01, 6)
        .with_reordering(0.1, ms(80));
    for seed in 0..100 {
        let (mut pair, mut rng) = (Pair::new(seed, link), Rng::new(seed));
        pair.client
            .configure_lanes(pair.up, &[lane(0, 1), lane(0, 3), lane(1, 1)])
            .unwrap();
        pair.client.set_timeout(pair.up, None);
        pair.host.set_timeout(pair.down, None);
        let mut sent = Vec::new();
        for _ in 0..100 {
            let most = [1, 100, 9000][rng.below(3) as usize];
            let mut message = vec![0; rng.below(most) as usize];
            rng.fill(&mut message);
            let lane = rng.below(3) as u8;
            pair.send(lane, Delivery::Reliable, &message);
            pair.net.advance(ms(rng.below(20)));
            sent.push((lane, message));
        }
        pair.net.advance(ms(30_000));
        let mut got: Vec<_> = pair
            .arrivals()
            .into_iter()
            .map(|(lane, _, bytes)| (lane, bytes))
            .collect();
        got.sort_by_key(|(lane, _)| *lane);
        sent.sort_by_key(|(lane, _)| *lane);
        assert!(got == sent, "seed {seed}");
        let status = pair.status();
        assert_eq!(
            status.pending_reliable_bytes + status.unacked_reliable_bytes,
            0
        );
    }
}

#[test]
fn a_lost_packet_blocks_only_its_own_lane() {
    let mut pair = Pair::new(0, Link::lan().with_loss(1.0));
    pair.client
        .configure_lanes(pair.up, &[lane(0, 1); 2])
        .unwrap();
    pair.send(0, Delivery::Reliable, &0_u32.to_le_bytes());
    pair.net.set_links(
        pair.client.node(),
        pair.host.node(),
        Link::lan().with_delay(ms(10)),
    );
    pair.send(0, Delivery::Reliable, &1_u32.to_le_bytes());
    pair.send(1, Delivery::Reliable, &2_u32.to_le_bytes());
    pair.net.advance(ms(30));
    assert_eq!(pair.numbers(), [2]);
    pair.net.advance(ms(5));
    assert_eq!(pair.numbers(), [0, 1]);
}

#[test]
fn a_big_unreliable_message_is_lost_with_any_of_its_packets() {
    let mut pair = Pair::new(1, Link::lan().with_loss(0.05));
    for _ in 0..1000 {
        pair.send(0, Delivery::Unreliable, &[7; 16_500]);
        pair.net.advance(ms(100));
    }
    // Fourteen packets all arrive with a probability of 0.95^14, or 49%.
    let arrivals = pair.arrivals();
    assert!((440..540).contains(&arrivals.len()), "{}", arrivals.len());
    assert_eq!(
        pair.net
            .traffic(pair.client.node())
            .largest_unreliable_bytes,
        16_500
    );
}

#[test]
fn the_send_rate_is_256_kib_a_second_until_changed() {
    let mut pair = Pair::new(2, Link::perfect());
    let mut time_for_512_kib = |rate: Option<u32>| {
        let start = pair.net.elapsed();
        if let Some(rate) = rate {
            pair.client.set_send_rate(pair.up, rate);
        }
        pair.send(0, Delivery::Reliable, &vec![0; 512 * 1024]);
        pair.net.advance(ms(3000));
        (pair.arrivals()[0].1 - start).as_millis()
    };
    assert!((2000..2100).contains(&time_for_512_kib(None)));
    assert_eq!(time_for_512_kib(Some(50 << 20)), 10);
}

#[test]
fn a_full_send_buffer_refuses_every_lane_and_delivery() {
    let mut pair = Pair::new(3, Link::lan());
    pair.client
        .configure_lanes(pair.up, &[lane(0, 1), lane(1, 1)])
        .unwrap();
    pair.client
        .send(pair.up, 1, Delivery::Reliable, &vec![0; 512 * 1024])
        .unwrap();
    let urgent = |pair: &mut Pair| pair.client.send(pair.up, 0, Delivery::Unreliable, b"input");
    assert_eq!(urgent(&mut pair), Err(TransportError::BufferFull));
    pair.net.advance(ms(10));
    assert_eq!(urgent(&mut pair), Ok(()));
    pair.net.advance(ms(10));
    assert_eq!(pair.arrivals()[0].2, b"input");
}

#[test]
fn lanes_go_by_priority_and_share_by_weight() {
    let mut pair = Pair::new(4, Link::lan());
    pair.client
        .configure_lanes(pair.up, &[lane(2, 9), lane(1, 1), lane(1, 3)])
        .unwrap();
    for index in 0..300 {
        pair.client
            .send(pair.up, (index % 3) as u8, Delivery::Reliable, &[0; 1000])
            .unwrap();
    }
    pair.net.advance(ms(2000));
    let lanes: Vec<_> = pair.arrivals().iter().map(|(lane, ..)| *lane).collect();
    let heavy = lanes[..100].iter().filter(|lane| **lane == 2).count();
    assert!((73..=77).contains(&heavy), "{heavy}");
    assert_eq!(lanes[200..], [0; 100]);
}

#[test]
fn a_message_that_is_not_flushed_waits_for_company() {
    let mut pair = Pair::new(5, Link::lan());
    pair.client
        .send(pair.up, 0, Delivery::Unreliable, b"late")
        .unwrap();
    pair.net.advance(ms(10));
    assert_eq!(pair.arrivals()[0].1, ms(6));
}

#[test]
fn traffic_counts_headers_and_acknowledgements() {
    let mut pair = Pair::new(6, Link::lan());
    let mut cost = |delivery| {
        let before = pair.net.traffic(pair.client.node());
        for _ in 0..60 {
            pair.send(0, delivery, &[0; 8]);
            pair.net.advance(ms(17));
        }
        let after = pair.net.traffic(pair.client.node());
        (
            after.bytes_up - before.bytes_up,
            after.bytes_down - before.bytes_down,
        )
    };
    assert_eq!(cost(Delivery::Unreliable), (60 * (28 + 43), 0));
    assert_eq!(cost(Delivery::Reliable), (60 * (28 + 46), 19 * 63));
}

#[test]
fn status_follows_the_link() {
    let mut pair = Pair::new(7, Link::wan().with_loss(0.1));
    pair.stream(2500, ms(10));
    let (status, there) = (pair.status(), pair.host.status(pair.down).unwrap());
    assert!((50..70).contains(&status.ping.as_millis()), "{status:?}");
    assert!(
        (0.85..0.95).contains(&there.local_quality.unwrap()),
        "{there:?}"
    );
    assert!(
        (0.85..0.95).contains(&status.remote_quality.unwrap()),
        "{status:?}"
    );
    assert!((8..=10).contains(&there.jitter.as_millis()), "{there:?}");
    assert!(
        (3900.0..4400.0).contains(&status.out_bytes_per_second),
        "{status:?}"
    );

    pair.send(0, Delivery::Reliable, &[0; 9999]);
    let status = pair.status();
    assert!(status.unacked_reliable_bytes > 0);
    assert_eq!(
        status.pending_reliable_bytes + status.unacked_reliable_bytes,
        10_000
    );
}

#[test]
fn an_owner_that_never_reads_slows_the_sender_and_loses_nothing() {
    let mut pair = Pair::new(8, Link::lan());
    pair.client.set_send_rate(pair.up, 20 << 20);
    let mut sent = 0;
    for _ in 0..400 {
        sent += usize::from(
            pair.client
                .send(pair.up, 0, Delivery::Reliable, &[0; 100_000])
                .is_ok(),
        );
        pair.net.advance(ms(10));
    }
    assert!((336..358).contains(&sent), "{sent}");
    let mut arrived = 0;
    for _ in 0..3 {
        arrived += pair.arrivals().len();
        pair.net.advance(ms(500));
    }
    assert_eq!(arrived, sent);
}
