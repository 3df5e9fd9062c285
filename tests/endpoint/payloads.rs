//! Serde values and packets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickwire::PeerId;
use tickwire::endpoint::{DecodeError, Format, Lane, Message, Messages, Packet, SendError};
use tickwire::sim::Link;

use crate::raw::{Raw, varint};
use crate::rig::{Rig, config, secs};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Chat<'a> {
    team: u8,
    text: &'a str,
}

fn deliver(send: impl FnOnce(&mut Messages, PeerId)) -> Vec<Message> {
    let (mut rig, peer) = Rig::pair(1, Link::lan());
    send(rig.host.messages(), peer);
    rig.run(secs(2));
    assert_eq!(rig.clients[0].reason(), None);
    rig.clients[0].received().into_iter().cloned().collect()
}

#[test]
fn serde_values_decode_in_the_format_that_they_were_sent_in() {
    let chat = Chat {
        team: 2,
        text: "gg",
    };
    let got = deliver(|host, peer| {
        host.send_json(peer, Lane::Reliable, &chat).unwrap();
        host.send_binary(peer, Lane::Reliable, &chat).unwrap();
        host.send(peer, Lane::Reliable, b"raw").unwrap();
    });
    assert_eq!(
        Vec::from_iter(got.iter().map(Message::format)),
        [Format::Json, Format::Binary, Format::Bytes]
    );
    for message in &got[..2] {
        assert_eq!(message.decode::<Chat>().as_ref(), Ok(&chat));
        assert!(matches!(
            message.decode::<u8>(),
            Err(DecodeError::Invalid(_))
        ));
        assert!(matches!(
            message.packet(),
            Err(DecodeError::WrongFormat { .. })
        ));
    }
    let error = got[2].decode::<Chat>().unwrap_err();
    assert_eq!(
        error.to_string(),
        "the message was sent as plain bytes, not as a serde value"
    );
}

#[test]
fn what_cannot_be_encoded_is_an_error_and_sends_nothing() {
    let got = deliver(|host, peer| {
        let compound_keys = BTreeMap::from([((1, 2), 3)]);
        assert!(matches!(
            host.send_json(peer, Lane::Reliable, &compound_keys),
            Err(SendError::Encode(_))
        ));
        let huge = "x".repeat(1 << 20);
        assert!(matches!(
            host.send_binary(peer, Lane::Reliable, &huge),
            Err(SendError::TooLarge { .. })
        ));
        let crowded = (0..=Packet::MAX_VALUES).fold(Packet::new(0), |packet, _| packet.with(true));
        assert!(matches!(
            host.send_packet(peer, Lane::Reliable, &crowded),
            Err(SendError::Encode(_))
        ));
        host.send_json(peer, Lane::Reliable, &1).unwrap();
    });
    assert_eq!(Vec::from_iter(got.iter().map(Message::bytes)), [b"1"]);
}

#[test]
fn packets_keep_every_type_and_filter_by_kind() {
    let full = Packet::new(u32::MAX)
        .with(i64::MIN)
        .with(f64::NAN)
        .with(false)
        .with("é")
        .with(vec![1u8]);
    let full = full
        .with([1.0, 2.0])
        .with([3.0, 4.0, 5.0])
        .with(PeerId::new(u64::MAX));
    let got = deliver(|host, peer| {
        host.send_packet(peer, Lane::Reliable, &Packet::new(1))
            .unwrap();
        host.send(peer, Lane::Reliable, &varint(u32::MAX.into()))
            .unwrap();
        host.send_packet(peer, Lane::Reliable, &full).unwrap();
    });
    let wanted = Vec::from_iter(
        got.iter()
            .filter_map(|message| message.packet_of_kind(u32::MAX)),
    );
    let [Ok(packet)] = &wanted[..] else {
        panic!("{wanted:?}")
    };
    assert!(packet.float(1).unwrap().is_nan());
    assert_eq!(
        (packet.int(0), packet.bool(2), packet.text(3)),
        (Ok(i64::MIN), Ok(false), Ok("é"))
    );
    assert_eq!(packet.values()[4..], full.values()[4..]);
    assert_eq!(
        packet.int(3).unwrap_err().to_string(),
        "value 3 of the packet is text, not an integer"
    );
    assert_eq!(
        packet.peer(8).unwrap_err().to_string(),
        "value 8 of the packet is missing, not a peer id"
    );
}

#[test]
fn a_broken_packet_is_an_error_for_the_game_and_keeps_the_connection() {
    let mut rig = Rig::new(1, config());
    let mut raw = Raw::admitted(&mut rig);
    let payloads = [
        vec![],
        vec![1, 99],
        vec![1, 4, 1, 0xff],
        vec![1, 5, 0xff, 0x7f],
        vec![0; 70_000],
    ];
    for payload in &payloads {
        raw.send(
            4,
            &[varint((payload.len() as u64) << 2 | 3), payload.clone()].concat(),
        );
    }
    rig.until(secs(1), |rig| rig.host.received().len() == payloads.len());
    assert!(
        rig.host
            .received()
            .iter()
            .all(|it| matches!(it.packet(), Err(DecodeError::Invalid(_))))
    );
    assert_eq!(rig.host.peers().count(), 1);
}

#[test]
fn nesting_that_would_overflow_the_stack_is_an_error() {
    #[derive(Debug, Deserialize)]
    struct Chain(Option<Box<Chain>>);

    let got = deliver(|host, peer| {
        for depth in [60, 1_000_000] {
            // After its length, this reads as that many nested `Some`s.
            let links = Vec::from_iter((0..=depth).map(|link| link < depth));
            host.send_binary(peer, Lane::Reliable, &links).unwrap();
        }
    });
    let (_, shallow): (u32, Chain) = got[0].decode().unwrap();
    assert_eq!(
        std::iter::successors(Some(&shallow), |link| link.0.as_deref()).count(),
        61
    );
    assert!(
        got[1]
            .decode::<(u32, Chain)>()
            .unwrap_err()
            .to_string()
            .contains("more than 128 levels")
    );
}
