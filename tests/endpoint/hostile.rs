//! A peer that breaks the protocol costs only its own connection, and a bounded memory.

use tickwire::endpoint::{Event, Lane};
use tickwire::sim::{Link, Rng};
use tickwire::{PeerId, Reason};

use crate::allocations::retained_bytes;
use crate::format::client_of_raw_host;
use crate::raw::{GAME, PREFIX, Raw, WELCOME, is_violation, varint};
use crate::rig::{HOST, Rig, config, noise, secs};

const MIB: usize = 1 << 20;

#[track_caller]
fn assert_bystander_is_served(rig: &mut Rig, bystander: PeerId) {
    rig.host.takes_events = true;
    rig.clients[0]
        .send(HOST, Lane::Reliable, b"still here")
        .unwrap();
    rig.until(secs(5), |rig| {
        let last = rig.host.received().pop();
        last.is_some_and(|last| last.peer() == bystander && last.bytes() == b"still here")
    });
    assert_eq!(
        Vec::from_iter(rig.host.peers().map(|peer| peer.id)),
        [bystander]
    );
}

fn fragment(sequence: u64, len: u64, index: u64, bytes: usize) -> Vec<u8> {
    [
        varint(sequence << 3 | 2),
        varint(len),
        varint(index),
        vec![0; bytes],
    ]
    .concat()
}

#[test]
fn each_malformed_message_closes_its_sender_alone() {
    let oversized = varint((MIB as u64 + 1) << 2);
    let cases: Vec<(u8, Vec<Vec<u8>>, &str)> = vec![
        (0, vec![[PREFIX, GAME].concat()], "lane"),
        (1, vec![WELCOME.into()], "welcome"),
        (1, vec![b"\x07\x02\x09\0".into()], "stream"),
        (1, vec![b"\x7f\0".into()], "section"),
        (1, vec![b"\x05\x09".into()], "ends too early"),
        (2, vec![b"\0".into()], "lane"),
        (3, vec![vec![]], "ends too early"),
        (3, vec![b"\0\x08a".into()], "ends too early"),
        (3, vec![b"\x04\x07".into()], "ends too early"),
        (3, vec![b"\x04\x07\x08a".into()], "ends too early"),
        (3, vec![vec![0; 20_000]], "batch"),
        (3, vec![fragment(0, 2 << 20, 0, 8000)], "over the limit"),
        (3, vec![fragment(0, 20_000, 3, 4000)], "index"),
        (3, vec![fragment(0, 20_000, 1, 5)], "fragment"),
        (3, vec![fragment(0, 0, 0, 0)], "fragment"),
        (
            3,
            vec![fragment(0, 20_000, 0, 8000), fragment(0, 90_000, 4, 8000)],
            "fragment",
        ),
        (
            4,
            vec![oversized.clone()],
            "1048577, over the limit of 1048576",
        ),
        (
            5,
            oversized.chunks(1).map(Vec::from).collect(),
            "over the limit",
        ),
        (6, vec![vec![0xff; 11]], "varint"),
        (7, vec![b"\x02piece".into()], "record"),
        (7, vec![b"\x04".into()], "record"),
        (7, vec![b"\x01\0\0\0".into()], "lane"),
        (
            7,
            vec![b"\0\0\0\x09".into(), b"\0\x01\0\x09".into()],
            "record",
        ),
        (7, vec![b"\0\0\0\x01".into(), b"\x02ab".into()], "past"),
    ];
    let (mut rig, bystander) = Rig::pair(1, Link::lan());
    for (lane, messages, about) in cases {
        let mut raw = Raw::admitted(&mut rig);
        messages.iter().for_each(|message| raw.send(lane, message));
        assert_eq!(raw.close_code(&mut rig).0, 15);
        assert!(
            is_violation(rig.host.reason(), about),
            "{about}: {:?}",
            rig.host.reason()
        );
        assert_bystander_is_served(&mut rig, bystander);
    }
}

#[test]
fn nothing_reaches_the_game_before_admission() {
    let mut rig = Rig::new(1, config().with_password("secret"));
    let hello = [PREFIX, GAME].concat();
    for messages in [
        [(4, &b"\x08hi"[..]), (0, &hello)],
        [(0, &hello), (4, b"\x08hi")],
    ] {
        let mut raw = Raw::connect(&mut rig);
        messages
            .iter()
            .for_each(|&(lane, bytes)| raw.send(lane, bytes));
        assert!(matches!(raw.close_code(&mut rig).0, 8 | 15));
    }
    assert_eq!(rig.host.events, []);
}

#[test]
fn a_peer_that_ignores_its_credit_is_closed_before_memory_grows() {
    for chunk in [vec![0; 1], vec![0; 30_000]] {
        let (mut rig, bystander) = Rig::pair(1, Link::lan());
        let mut raw = Raw::admitted(&mut rig);
        rig.host.takes_events = false;
        let retained = retained_bytes(|| {
            rig.until(secs(20), |rig| {
                raw.poll(rig.network.now());
                (0..500).try_for_each(|_| raw.try_send(4, &chunk)).ok();
                raw.closed.is_some()
            });
        });
        assert!(retained < 4 * MIB as isize, "{retained}");
        assert!(raw.close_code(&mut rig).1.contains("credit"));
        assert_bystander_is_served(&mut rig, bystander);
    }
}

#[test]
fn a_message_that_is_never_finished_closes_its_sender() {
    let start_of_message = [varint((MIB as u64) << 2), vec![0; 400_000]].concat();
    for (lane, bytes) in [(4, start_of_message), (7, b"\0\0\0\x7f".into())] {
        let (mut rig, bystander) = Rig::pair(1, Link::lan());
        let mut raw = Raw::admitted(&mut rig);
        raw.send(lane, &bytes);
        let retained = retained_bytes(|| rig.run(secs(119)));
        assert!(retained < 2 * MIB as isize, "{retained}");
        assert_eq!(rig.host.reason(), None);
        rig.run(secs(2));
        assert!(is_violation(rig.host.reason(), "never finished"));
        assert_bystander_is_served(&mut rig, bystander);
    }
}

#[test]
fn unfinished_and_untaken_unreliable_messages_take_bounded_memory() {
    let mut rig = Rig::new(1, config());
    let mut raw = Raw::admitted(&mut rig);
    rig.host.takes_events = false;
    let retained = retained_bytes(|| {
        for sequence in 0..100 {
            for index in 0..131 {
                raw.send(3, &fragment(sequence, MIB as u64, index, 8000));
                raw.send(3, &[0; 1000]);
                if index % 16 == 0 {
                    raw.step(&mut rig);
                }
            }
        }
    });
    assert!(
        (4 * MIB as isize..12 * MIB as isize).contains(&retained),
        "{retained}"
    );
    assert!(retained_bytes(|| rig.run(secs(12))) < -3 * MIB as isize);
}

#[test]
fn visitors_cannot_fill_a_host_that_takes_no_events() {
    let mut rig = Rig::new(1, config());
    rig.host.takes_events = false;
    let mut refusal = None;
    let retained = retained_bytes(|| {
        for _ in 0..100 {
            if let Err(reason) = rig.join(Link::perfect(), config()) {
                return refusal = Some(reason);
            }
            rig.clients[0]
                .send(HOST, Lane::Reliable, &noise(1, MIB))
                .unwrap();
            rig.clients[0].close("");
            rig.until(secs(20), |rig| rig.clients[0].is_closed());
            rig.clients.clear();
        }
    });
    assert_eq!(refusal, Some(Reason::TooManyAttempts));
    assert!(retained < 72 * MIB as isize, "{retained}");
    rig.host.takes_events = true;
    rig.step();
    assert_eq!(rig.host.received().len(), 64);
    rig.join(Link::perfect(), config()).unwrap();
}

#[test]
fn a_client_cannot_claim_to_have_been_kicked() {
    let mut rig = Rig::new(1, config());
    Raw::admitted(&mut rig).send(1, b"\x05\x02\x03\0");
    rig.run(secs(1));
    assert_eq!(rig.host.reason(), Some(Reason::Left));
}

/// Valid messages with a few bytes changed get deeper into the parsers than noise does.
fn mutant(rng: &mut Rng) -> (u8, Vec<u8>) {
    let hello = [PREFIX, GAME, b"\x04\x04\x03Ana\x08\x03\x02pw"].concat();
    let seeds: [(u8, &[u8]); 10] = [
        (0, &hello),
        (1, WELCOME),
        (
            1,
            b"\0\0\x07\x04\x01\x80\x80\x48\x09\x01\x01\x0b\x03\x02\x02\x05\x0c\x01\x09",
        ),
        (
            3,
            b"\x09\x37\x09\x01\x02\x03\x04\x01a\x05\x01\x05\x08\x01\0",
        ),
        (3, b"\x02\x03\0\x08hi"),
        (3, b"\x0c\x07\x08hi\x09\0"),
        (4, b"\x08hi\x0d[1]"),
        (5, b"\x0a\xac\x02"),
        (7, b"\0\0\x06\x03"),
        (7, b"\x02map"),
    ];
    let (lane, bytes) = seeds[rng.below(10) as usize];
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.below(3) {
        let at = rng.below(bytes.len() as u64) as usize;
        match rng.below(3) {
            0 => bytes[at] = rng.next_u64() as u8,
            1 => drop(bytes.splice(at..=at, varint(u64::MAX >> rng.below(64)))),
            _ => bytes.truncate(at + 1),
        }
    }
    (lane, bytes)
}

fn read_every_way(events: &mut Vec<Event>) -> usize {
    let messages = events.drain(..).filter_map(|event| match event {
        Event::Message(message) => Some(message),
        _ => None,
    });
    messages
        .filter(|it| it.packet().is_ok() | it.decode::<Vec<u32>>().is_ok())
        .count()
}

#[test]
fn mutated_messages_panic_neither_a_host_nor_a_client() {
    let (mut rng, mut decoded) = (Rng::new(7), 0);
    let (mut rig, bystander) = Rig::pair(1, Link::lan());
    for round in 0..3000 {
        let mut raw = if round % 4 == 0 {
            Raw::connect(&mut rig)
        } else {
            Raw::admitted(&mut rig)
        };
        let (mut client_rig, mut raw_host) = client_of_raw_host(config());
        if round % 4 != 0 {
            raw_host.send(1, WELCOME);
        }
        for _ in 0..4 {
            let (lane, bytes) = mutant(&mut rng);
            raw.send(lane, &bytes);
            raw_host.send(lane, &bytes);
        }
        rig.step();
        client_rig.step();
        decoded += read_every_way(&mut rig.host.events)
            + read_every_way(&mut client_rig.clients[0].events);
    }
    assert!(decoded > 500, "only {decoded} got through");
    rig.run(secs(1));
    assert_bystander_is_served(&mut rig, bystander);
}
