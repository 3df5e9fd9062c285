//! A type that contains itself can't be made to overflow the stack, and every build stops at the same depth.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire::{
    Event, Game, GameId, MAX_COMMAND_BYTES, MatchConfig, RawBytes, Session, Step, checksum, decode,
    encode,
};

use crate::assert_says;
use crate::harness::hub::Hub;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Order {
    Stop,
    Again(Box<Order>),
    Pair(u8, Box<Order>),
    Named { then: Box<Order> },
    Maybe(Option<Box<Order>>),
    All(Vec<Order>),
    ByValue(BTreeMap<u8, Order>),
    ByKey(BTreeMap<Order, u8>),
    Wrapped(Wrapper),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Wrapper(Box<Order>);

#[test]
fn every_kind_of_nesting_decodes_as_deep_as_it_can_be_checksummed_and_no_deeper() {
    type Wrap = fn(Order) -> Order;
    let kinds: [(Wrap, usize); 8] = [
        (|order| Order::Again(order.into()), 128),
        (|order| Order::Pair(1, order.into()), 128),
        (|order| Order::Named { then: order.into() }, 128),
        (|order| Order::Maybe(Some(order.into())), 64),
        (|order| Order::All(vec![order]), 64),
        (|order| Order::ByValue([(1, order)].into()), 64),
        (|order| Order::ByKey([(order, 1)].into()), 64),
        (|order| Order::Wrapped(Wrapper(order.into())), 64),
    ];
    for (wrap, most) in kinds {
        let deepest = (0..most).fold(Order::Stop, |order, _| wrap(order));
        assert!(checksum::of(&deepest).is_ok());
        assert_eq!(
            decode::<Order>(&encode(&deepest).unwrap()).as_ref(),
            Ok(&deepest)
        );
        let deeper = wrap(deepest);
        assert!(checksum::of(&deeper).is_err());
        assert_says(encode(&deeper).unwrap_err(), "more than 128 levels");
        assert_says(
            decode::<Order>(&postcard::to_stdvec(&deeper).unwrap()).unwrap_err(),
            "more than 128 levels",
        );
    }
}

impl Game for Order {
    type Input = ();
    type Command = Self;
}

struct Forger;

impl Game for Forger {
    type Input = ();
    type Command = RawBytes;
}

#[test]
fn a_command_that_is_all_nesting_is_left_out_and_reported() {
    let ((hub, port), game) = (Hub::listen(), GameId::new("orders", "1"));
    let rules = MatchConfig::new(2)
        .with_command_budget(MAX_COMMAND_BYTES)
        .with_checksum_interval(0);
    let mut host = Session::<Order>::host(port, game.clone(), rules).unwrap();
    let mut client = Session::<Forger>::join(hub.connect(), game).unwrap();
    client
        .command(&RawBytes(vec![1; MAX_COMMAND_BYTES]))
        .unwrap();
    client.command(&RawBytes(vec![0])).unwrap();
    let (start, mut commands) = (std::time::Instant::now(), 0);
    for now in (0..60).map(|poll| start + poll * Duration::from_millis(16)) {
        client.poll(now);
        while client.next_step().is_some() {}
        host.poll(now);
        while let Some(step) = host.next_step() {
            if let Step::Advance(tick) = step {
                commands += tick.commands().count();
            }
        }
    }
    let events = std::iter::from_fn(|| host.next_event());
    assert_eq!(
        (
            events
                .filter(|event| matches!(event, Event::Undecodable { .. }))
                .count(),
            commands
        ),
        (1, 1)
    );
}
