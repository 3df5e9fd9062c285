//! A few bytes can't claim a value that takes long, or much memory, to make.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tickwire::endpoint::{Lane, To};
use tickwire::sim::{Link, Network};
use tickwire::{Event, Game, MAX_COMMAND_BYTES, MatchConfig, RawBytes, Session, decode, encode};

use crate::allocations::allocated_bytes;
use crate::assert_refused;
use crate::paths::{self, Courier};
use crate::stored::sealed;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Marker;

type Big = [[u64; 32]; 32];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Claim {
    Markers(Vec<Marker>),
    Slots(Vec<Option<Big>>),
    Boxes(Vec<Box<Option<Big>>>),
    Keys(BTreeMap<(), ()>),
    Harmless,
}

fn forgeries() -> [Vec<u8>; 4] {
    let endless = |variant| postcard::to_stdvec(&(variant, 1u64 << 62)).unwrap();
    let nones = |variant| postcard::to_stdvec(&(variant, vec![0u8; 60_000])).unwrap();
    [endless(0u8), nones(1u8), nones(2), endless(3)]
}

struct Forger;

impl Game for Forger {
    type Input = ();
    type Command = RawBytes;
}

#[test]
fn a_command_that_claims_too_much_is_left_out_alike_on_every_peer() {
    let network = Network::new(0);
    let listener = network.listen();
    let node = listener.node();
    let dial = || network.connect(node, Link::perfect());
    let rules = MatchConfig::new(3)
        .with_command_budget(MAX_COMMAND_BYTES)
        .with_checksum_interval(0);
    let mut honest = [
        Session::<Courier<Claim>>::host(listener, paths::game(), rules).unwrap(),
        Session::join(dial(), paths::game()).unwrap(),
    ];
    let mut forger = Session::<Forger>::join(dial(), paths::game()).unwrap();
    for bytes in forgeries().into_iter().chain([vec![4]]) {
        forger.command(&RawBytes(bytes)).unwrap();
    }
    let mut worlds = [Courier::default(), Courier::default()];
    while worlds.iter().any(|world| world.0.is_none()) {
        assert!(network.elapsed() < Duration::from_secs(60));
        network.advance(Duration::from_millis(16));
        forger.poll(network.now());
        while forger.next_step().is_some() {}
        for (session, world) in honest.iter_mut().zip(&mut worlds) {
            session.poll(network.now());
            assert!(allocated_bytes(|| session.drive(world).unwrap()) < 20 << 20);
        }
    }
    let [host, guest] = honest.map(|mut session| {
        let ticks = std::iter::from_fn(|| session.next_event()).filter_map(|event| match event {
            Event::Undecodable { tick, .. } => Some(tick),
            _ => None,
        });
        Vec::from_iter(ticks)
    });
    assert_eq!((host.len(), &host), (4, &guest));
    assert!(worlds.iter().all(|world| world.0 == Some(Claim::Harmless)));
}

#[test]
fn a_save_that_claims_too_much_is_refused_before_the_memory_is_taken() {
    let [markers, slots, _, keys] = forgeries();
    let explained = sealed(&markers[1..], b"\x12\x00");
    let taken = allocated_bytes(|| {
        for bytes in [markers, slots, keys] {
            assert_refused(decode::<Claim>(&bytes), "bytes of memory");
        }
        assert_refused(decode::<Vec<Marker>>(&explained), "bytes of memory");
    });
    assert!(taken < 2 << 20, "{taken}");
}

#[test]
fn a_message_that_claims_too_much_is_refused_in_either_format() {
    let nones = vec![None::<u8>; 100_000];
    let messages = [
        paths::message(|host| host.send_binary(To::All, Lane::Reliable, &nones)),
        paths::message(|host| host.send_json(To::All, Lane::Reliable, &nones)),
    ];
    for message in messages.map(Result::unwrap) {
        assert_refused(message.decode::<Vec<Option<Big>>>(), "bytes of memory");
    }
}

#[test]
fn a_legend_cannot_describe_an_endless_value() {
    let itself = sealed(&[], b"\xd4\x00\x00");
    assert_refused(decode::<IgnoredAny>(&itself), "128 levels");

    // Each tuple holds two of the one before it, and none takes a byte.
    let mut legend = b"\x14\x14\x18".to_vec();
    let (mut last, mut contents) = (1u32, 3u32);
    for first in (3..).step_by(4).take(40) {
        let node = |head: u8, slots: &[u32]| {
            let slots = slots
                .iter()
                .flat_map(|slot| postcard::to_stdvec(slot).unwrap());
            Vec::from_iter([head].into_iter().chain(slots))
        };
        legend.extend(node(0x94, &[2 * last + 2]));
        legend.extend(node(0xd4, &[2 * first + 1, contents]));
        legend.extend(node(0xd4, &[2 * first + 4, contents]));
        legend.push(0x58);
        last = first;
        contents = 2 * first + 1;
    }
    assert_refused(
        decode::<IgnoredAny>(&sealed(&[], &legend)),
        "bytes of memory",
    );
}

#[test]
fn what_a_peer_would_refuse_is_refused_at_the_call() {
    assert_refused(
        paths::command(&Claim::Slots(vec![None; 1000])),
        "bytes of memory",
    );
    assert_refused(
        paths::command(&vec![Marker; 100_000]),
        "elements that take no bytes",
    );
    assert_refused(encode(&vec![(); 1 << 40]), "elements that take no bytes");
    assert_eq!(paths::command(&vec![Marker; 1000]), Ok(vec![Marker; 1000]));
    let sparse = Claim::Slots(vec![None; 200]);
    assert!(paths::command(&sparse) == Ok(sparse));
}
