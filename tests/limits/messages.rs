//! One endpoint's limits on what another sends.

use std::time::Instant;

use tickwire::Reason;
use tickwire::endpoint::{CancelCause, Event, MAX_MESSAGE_BYTES, Message, Packet};

use crate::assert_says;
use crate::harness::craft::{
    BULK_LANE, DATAGRAM_LANE, NOTICE_LANE, ORDERED_LANE, PIECE, START, UNRELIABLE_LANE, blob,
    framed, section, varints,
};
use crate::harness::memory::{MIB, within};
use crate::harness::messages::{BY_HOST, DEAF, Pair};

const SMALL: usize = 64 << 10;
const HUGE: u64 = 1 << 40;

fn reason(events: &[Event]) -> &Reason {
    match events.last() {
        Some(Event::Disconnected { reason, .. }) => reason,
        other => panic!("the peer stayed: {other:?}"),
    }
}

fn offer(len: u64) -> Vec<u8> {
    varints(&[START.into(), 0, 0, len])
}

#[test]
fn a_length_past_its_limit_ends_the_connection_before_anything_is_reserved() {
    let too_long = MAX_MESSAGE_BYTES as u64 + 1;
    let claims = [
        (
            ORDERED_LANE,
            varints(&[too_long << 2]),
            "a message's length is 1048577",
        ),
        (
            UNRELIABLE_LANE,
            varints(&[0, too_long << 2]),
            "a message's length is 1048577",
        ),
        (
            UNRELIABLE_LANE,
            varints(&[2, HUGE, 0]),
            "a fragmented message's length",
        ),
        (
            UNRELIABLE_LANE,
            varints(&[2, 20_000, HUGE]),
            "a fragment's index",
        ),
        (
            NOTICE_LANE,
            section(2, &varints(&[1, 513])),
            "a reason's length is 513",
        ),
        (NOTICE_LANE, varints(&[0, HUGE]), "ends too early"),
    ];
    for options in [0, BY_HOST] {
        for (lane, claim, words) in &claims {
            let mut pair = Pair::connected(options);
            assert_says(reason(&within(SMALL, || pair.forge(*lane, claim))), words);
        }
    }
}

#[test]
fn a_hello_with_a_field_past_its_limit_is_refused_with_that_limit() {
    for (tag, limit) in [(1, 64), (2, 256), (4, 4096), (5, 1024)] {
        let field = section(tag, &blob(&[], &vec![b'a'; limit + 1]));
        let hello = [&b"TKWR\x02\0\x02\0"[..], &[0; 8], &field].concat();
        let mut pair = Pair::new(0);
        assert_eq!(within(SMALL, || pair.forge(DATAGRAM_LANE, &hello)), []);
        pair.liar.poll(Instant::now());
        let told = Vec::from_iter(std::iter::from_fn(|| pair.liar.next_event()));
        assert_says(reason(&told), &format!("over the limit of {limit}"));
    }
}

#[test]
fn a_transfer_past_the_limit_is_declined() {
    let mut pair = Pair::connected(0);
    let events = within(SMALL, || pair.forge(BULK_LANE, &offer((256 << 20) + 1)));
    let too_large = CancelCause::TooLarge { limit: 256 << 20 };
    assert!(matches!(events[..], [Event::TransferCancelled { cause, .. }] if cause == too_large));
}

#[test]
fn a_transfer_reserves_by_what_has_come_and_not_by_what_is_claimed() {
    let mut pair = Pair::connected(0);
    let events = within(SMALL, || pair.forge(BULK_LANE, &offer(256 << 20)));
    assert!(matches!(events[..], [Event::TransferStarted { .. }]));
    within(2 * SMALL, || pair.forge(BULK_LANE, &[PIECE, 1]));
    let piece = [&[PIECE][..], &[0; 32 << 10]].concat();
    within(17 * MIB, || {
        (0..32).for_each(|_| assert_eq!(pair.forge(BULK_LANE, &piece), []))
    });
}

#[test]
fn a_sender_that_ignores_its_credit_is_cut_off_at_the_window() {
    // Empty messages, one to a chunk or many, cost the receiver the most for their bytes.
    for chunk in [vec![0], vec![0; 30_000]] {
        let mut pair = Pair::connected(DEAF);
        within(3 * MIB, || {
            for _ in 0..100 {
                (0..1 + 200 / chunk.len())
                    .for_each(|_| pair.hub.wires().forge(ORDERED_LANE, &chunk));
                pair.run(1);
            }
        });
        pair.options = 0;
        pair.run(1);
        assert_says(reason(&pair.take_events()), "the credit used on a stream");
    }
}

#[test]
fn unreliable_floods_and_unfinished_fragments_are_shed() {
    let mut pair = Pair::connected(DEAF);
    let batch = [vec![0], framed(0, &[0; 7500])].concat();
    within(7 * MIB, || {
        for number in 0..2000 {
            let fragment = [varints(&[number << 3 | 2, MIB as u64, 0]), vec![0; 8000]].concat();
            pair.forge(UNRELIABLE_LANE, &fragment);
            pair.forge(UNRELIABLE_LANE, &batch);
        }
    });
    assert_eq!(pair.victim.peers().count(), 1);
}

#[test]
fn a_host_that_never_welcomes_fills_only_so_much() {
    let mut pair = Pair::new(BY_HOST);
    pair.hub.wires().forgery.is_muted = true;
    let chunk = vec![0; 100_000];
    let events = within(17 * MIB, || {
        Vec::from_iter((0..400).flat_map(|_| pair.forge(ORDERED_LANE, &chunk)))
    });
    assert_says(reason(&events), "amount of data before the welcome");
}

fn delivered(format: u8, payload: &[u8]) -> Message {
    match Pair::connected(0)
        .forge(ORDERED_LANE, &framed(format, payload))
        .pop()
    {
        Some(Event::Message(message)) => message,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_packet_stops_at_its_most_values() {
    let full = delivered(3, &vec![0; 1 + Packet::MAX_VALUES]);
    assert_eq!(full.packet().unwrap().values().len(), Packet::MAX_VALUES);
    let flood = delivered(3, &vec![0; 1_000_000]);
    assert_says(
        within(3 * MIB, || flood.packet().unwrap_err()),
        "over the limit of 65536",
    );
}

#[test]
fn a_payload_cannot_nest_json_without_end_or_reserve_what_it_claims() {
    let nested = delivered(1, &vec![b'['; 500_000]);
    assert_says(
        within(SMALL, || nested.decode::<serde_json::Value>().unwrap_err()),
        "recursion limit",
    );
    let claim = delivered(2, &varints(&[HUGE]));
    assert!(within(2 * MIB, || claim.decode::<Vec<u64>>()).is_err());
}
