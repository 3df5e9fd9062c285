//! `Newest` with a key.

use std::collections::BTreeMap;

use tickwire::endpoint::{Lane, MAX_MESSAGE_BYTES, Route, SendError, To};
use tickwire::sim::Link;

use crate::rig::{HOST, Rig, config, ms, noise, secs};

/// Sends `len` bytes about each of ten entities every tick. Returns the entity and tick of what came.
fn arrivals(link: Link, ticks: u8, len: usize, route: fn(u64) -> Route) -> Vec<(u8, u8)> {
    let (mut rig, _) = Rig::pair(1, link);
    for tick in 0..ticks {
        for entity in 0..10 {
            let mut state = vec![tick; len];
            state[0] = entity;
            rig.host
                .send(To::All, route(entity.into()), &state)
                .unwrap();
        }
        rig.step();
    }
    rig.run(secs(3));
    let received = rig.clients[0].received();
    assert!(
        received
            .iter()
            .all(|it| it.lane() == Lane::Newest && it.bytes().len() == len)
    );
    received
        .iter()
        .map(|it| (it.bytes()[0], it.bytes()[1]))
        .collect()
}

#[test]
fn ten_packet_sized_messages_a_tick_all_arrive_under_jitter_if_each_has_its_key() {
    let link = Link::wan().with_loss(0.0);
    let unkeyed = arrivals(link, 240, 1100, |_| Lane::Newest.into()).len();
    assert!(unkeyed < 2000, "the link must reorder: {unkeyed}");
    assert_eq!(arrivals(link, 240, 1100, Lane::newest_of).len(), 2400);
}

#[test]
fn no_message_follows_a_later_one_with_its_key() {
    let link = Link::wan().with_loss(0.0).with_jitter(ms(30));
    for (ticks, len) in [(200, 2), (20, 600), (4, 9000)] {
        let arrived = arrivals(link, ticks, len, Lane::newest_of);
        let mut latest = BTreeMap::new();
        for &(entity, tick) in &arrived {
            assert!(latest.insert(entity, tick) < Some(tick), "{len} bytes");
        }
        assert!(latest.into_values().eq([ticks - 1; 10]), "{len} bytes");
        assert!(
            len == 9000 || arrived.len() < 10 * usize::from(ticks),
            "some must be overtaken"
        );
    }
}

#[test]
fn a_keyed_message_has_any_size_and_format_and_shares_the_lanes_queue() {
    let mut rig = Rig::new(1, config());
    rig.join(Link::lan(), config().with_lane_bytes(1024))
        .unwrap();
    let (route, largest) = (Lane::newest_of(u64::MAX), noise(1, MAX_MESSAGE_BYTES));
    let client = &mut rig.clients[0];
    client.send(HOST, route, &largest).unwrap();
    assert!(client.queued_bytes(HOST, Lane::Newest) > MAX_MESSAGE_BYTES);
    let refused = client.send(HOST, Lane::Newest, b"");
    assert!(matches!(
        refused,
        Err(SendError::LaneFull {
            lane: Lane::Newest,
            ..
        })
    ));
    rig.until(secs(10), |rig| rig.host.received().len() == 1);
    rig.clients[0].send(HOST, route, b"").unwrap();
    rig.clients[0].send_json(HOST, route, &7).unwrap();
    rig.until(secs(10), |rig| rig.host.received().len() == 3);
    let received = rig.host.received();
    assert!(received[0].bytes() == largest && received[1].bytes().is_empty());
    assert_eq!(received[2].decode(), Ok(7));
}
