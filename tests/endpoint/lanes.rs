//! What each lane promises, and what happens when one is full.

use tickwire::PeerId;
use tickwire::endpoint::{Lane, MAX_MESSAGE_BYTES, SendError, To};
use tickwire::sim::Link;

use crate::rig::{Game, HOST, Rig, config, ms, noise, secs};

pub const SIZES: [usize; 5] = [0, 1, 16_501, 524_289, 1_048_576];

fn numbers(game: &Game, lane: Lane) -> Vec<u32> {
    let messages = game
        .received()
        .into_iter()
        .filter(|message| message.lane() == lane);
    messages
        .map(|message| u32::from_le_bytes(message.bytes()[..4].try_into().unwrap()))
        .collect()
}

fn numbered(number: u32, len: usize) -> Vec<u8> {
    [&number.to_le_bytes()[..], &vec![0; len - 4]].concat()
}

#[test]
fn every_lane_carries_every_size_sent_at_once() {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    for &lane in Lane::ALL {
        SIZES
            .iter()
            .for_each(|&len| rig.host.send(peer, lane, &noise(1, len)).unwrap());
        let (len, limit) = (MAX_MESSAGE_BYTES + 1, MAX_MESSAGE_BYTES);
        assert_eq!(
            rig.host.send(peer, lane, &vec![0; len]),
            Err(SendError::TooLarge { len, limit })
        );
    }
    rig.until(secs(10), |rig| rig.clients[0].received().len() == 20);
    for &lane in Lane::ALL {
        let mut received = rig.clients[0].received();
        received.retain(|message| message.lane() == lane);
        received.sort_by_key(|message| message.bytes().len());
        assert!(
            received
                .iter()
                .zip(SIZES)
                .all(|(message, len)| message.bytes() == noise(1, len))
        );
    }
}

#[test]
fn each_lane_keeps_its_promise_on_a_bad_link() {
    for seed in 0..10 {
        let (mut rig, _) = Rig::pair(seed, Link::lan());
        rig.set_link(Link::wan().with_loss(0.1).with_reordering(0.1, ms(40)));
        for number in 0..300 {
            let message = numbered(number, if number % 50 == 0 { 17_000 } else { 40 });
            Lane::ALL
                .iter()
                .for_each(|&lane| rig.clients[0].send(HOST, lane, &message).unwrap());
            rig.step();
        }
        rig.run(secs(10));
        let all = Vec::from_iter(0..300);
        assert_eq!(numbers(&rig.host, Lane::Reliable), all);
        let newest = numbers(&rig.host, Lane::Newest);
        assert!(
            newest.is_sorted_by(|a, b| a < b) && newest.len() > 150,
            "{}",
            newest.len()
        );
        for (lane, count) in [
            (Lane::ReliableUnordered, 300..301),
            (Lane::Unreliable, 200..295),
        ] {
            let mut got = numbers(&rig.host, lane);
            assert!(
                !got.is_sorted() && count.contains(&got.len()),
                "{lane}: {}",
                got.len()
            );
            got.sort_unstable();
            assert!(got.is_sorted_by(|a, b| a < b), "{lane} delivered one twice");
        }
    }
}

#[test]
fn a_large_unreliable_message_is_never_resent() {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    rig.set_link(Link::lan().with_loss(0.05));
    let before = rig.network.traffic(rig.host_node).bytes_up;
    rig.host
        .send(peer, Lane::Unreliable, &vec![0; 1_000_000])
        .unwrap();
    rig.run(secs(20));
    let sent = rig.network.traffic(rig.host_node).bytes_up - before;
    assert!((1_000_000..1_080_000).contains(&sent), "{sent}");
    assert_eq!(rig.clients[0].received().len(), 0);
}

#[test]
fn small_messages_share_a_packet_and_leave_at_the_flush() {
    let (mut rig, peer) = Rig::pair(1, Link::perfect());
    rig.run(ms(100));
    let before = rig.network.traffic(rig.host_node).packets_up;
    for number in 0..50 {
        Lane::ALL
            .iter()
            .for_each(|&lane| rig.host.send(peer, lane, &numbered(number, 4)).unwrap());
    }
    rig.host.flush();
    assert_eq!(rig.network.traffic(rig.host_node).packets_up - before, 1);
    rig.clients[0].frame(rig.network.now());
    assert_eq!(rig.clients[0].received().len(), 200);
}

#[test]
fn a_message_goes_to_one_to_all_or_to_all_but_one() {
    let mut rig = Rig::new(1, config());
    rig.host
        .send(To::All, Lane::Reliable, b"to nobody")
        .unwrap();
    let peers = [(); 3].map(|()| rig.join(Link::lan(), config()).unwrap());
    for (number, to) in [peers[0].into(), To::All, To::AllBut(peers[1])]
        .into_iter()
        .enumerate()
    {
        rig.host
            .send(to, Lane::Reliable, &numbered(number as u32, 20_000))
            .unwrap();
    }
    let stranger = PeerId::new(9);
    assert_eq!(
        rig.host.send(stranger, Lane::Reliable, b""),
        Err(SendError::NotConnected(stranger))
    );
    assert_eq!(
        rig.clients[0].send(peers[1], Lane::Reliable, b""),
        Err(SendError::NotConnected(peers[1]))
    );
    rig.run(secs(1));
    let got = Vec::from_iter(
        rig.clients
            .iter()
            .map(|client| numbers(client, Lane::Reliable)),
    );
    assert_eq!(got, [vec![0, 1, 2], vec![1], vec![1, 2]]);
}

#[test]
fn a_broadcast_that_fills_one_lane_names_that_peer_and_leaves_no_hole() {
    let mut rig = Rig::new(1, config());
    let [_, slow] = [(); 2].map(|()| rig.join(Link::wan(), config()).unwrap());
    rig.clients[1].takes_events = false;
    let mut accepted = Vec::new();
    for number in 0..800 {
        match rig
            .host
            .send(To::All, Lane::Reliable, &numbered(number, 10_000))
        {
            Ok(()) => accepted.push(number),
            Err(error) => {
                let full = SendError::LaneFull {
                    lane: Lane::Reliable,
                    peers: vec![slow],
                    limit: 4 << 20,
                };
                assert_eq!(error, full);
            }
        }
        rig.step();
    }
    // The lane's 4 MiB, and the receiver's 1 MiB.
    assert!((500..540).contains(&accepted.len()), "{}", accepted.len());
    assert!(rig.host.queued_bytes(slow, Lane::Reliable) > 4_000_000);
    rig.host
        .send(slow, Lane::ReliableUnordered, b"other lanes have room")
        .unwrap();
    rig.clients[1].takes_events = true;
    rig.run(secs(20));
    assert_eq!(
        numbers(&rig.clients[0], Lane::Reliable),
        Vec::from_iter(0..800)
    );
    assert_eq!(numbers(&rig.clients[1], Lane::Reliable), accepted);
}

#[test]
fn a_burst_larger_than_the_transports_buffer_arrives_whole_one_event_a_frame() {
    let (mut rig, _) = Rig::pair(1, Link::wan());
    let mut sent = 0;
    while rig.clients[0]
        .send(HOST, Lane::Reliable, &numbered(sent, 3000))
        .is_ok()
    {
        sent += 1;
    }
    rig.host.takes_events = false;
    rig.until(secs(60), |rig| {
        let event = rig.host.next_event();
        rig.host.events.extend(event);
        rig.host.events.len() > sent as usize
    });
    assert!(sent > 1300);
    assert_eq!(numbers(&rig.host, Lane::Reliable), Vec::from_iter(0..sent));
}

#[test]
fn every_full_lane_refuses_and_an_empty_one_takes_any_message() {
    let mut rig = Rig::new(1, config().with_lane_bytes(1024));
    let peer = rig.join(Link::lan(), config()).unwrap();
    for &lane in Lane::ALL {
        rig.host.send(peer, lane, &[0; 5000]).unwrap();
        let error = rig.host.send(peer, lane, b"").unwrap_err().to_string();
        assert!(
            error.contains(&format!(
                "the {lane} lane to peer 1 is at its limit of 1024"
            )),
            "{error}"
        );
    }
}

#[test]
fn a_receiver_that_takes_no_events_keeps_the_newest_unreliable_messages() {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    rig.clients[0].takes_events = false;
    for number in 0..1000 {
        rig.host
            .send(peer, Lane::Newest, &numbered(number, 10_000))
            .unwrap();
        rig.step();
    }
    rig.clients[0].takes_events = true;
    rig.run(secs(1));
    let got = numbers(&rig.clients[0], Lane::Newest);
    assert!(got.len() < 420 && got.last() == Some(&999), "{}", got.len());
}

#[test]
fn a_flush_after_every_message_does_not_flood_the_transport() {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    let mut handed_over = 0;
    for number in 0..2000 {
        rig.host
            .send(peer, Lane::Reliable, &numbered(number, 8))
            .unwrap();
        rig.host.flush();
        handed_over += usize::from(rig.host.queued_bytes(peer, Lane::Reliable) == 0);
    }
    assert!((128..150).contains(&handed_over), "{handed_over}");
    rig.run(secs(1));
    assert_eq!(
        numbers(&rig.clients[0], Lane::Reliable),
        Vec::from_iter(0..2000)
    );
}
