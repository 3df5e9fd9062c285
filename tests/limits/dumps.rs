//! Dumps that are made to be dear to read, to compare or to show.

use tickwire::checksum::{Dump, diff};
use tickwire::report::Report;

use crate::assert_says;
use crate::harness::craft::{self, blob, varints};
use crate::harness::files::{MAP, SEQUENCE, STRUCT};
use crate::harness::memory::{MIB, within};

const UNIT: u8 = 0;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
const TEXT: u8 = 17;

/// `value` inside `depth` containers, in each of which `before` comes first.
fn nested(tag: u8, depth: usize, before: &[u8], value: &[u8]) -> Vec<u8> {
    let (mut heads, mut len) = (Vec::new(), value.len());
    for _ in 0..depth {
        let head = [&varints(&[tag.into(), (before.len() + len) as u64]), before].concat();
        len += head.len();
        heads.push(head);
    }
    heads.reverse();
    [&heads.concat(), value].concat()
}

fn parsed(value: &[u8]) -> Dump {
    Dump::from_bytes(craft::dump(&[], value)).unwrap()
}

#[test]
fn nesting_is_refused_at_its_limit_without_using_up_the_stack() {
    parsed(&nested(SEQUENCE, 257, &[], &[UNIT]));
    for depth in [258, 200_000] {
        let dump = craft::dump(&[], &nested(SEQUENCE, depth, &[], &[UNIT]));
        assert_says(
            within(4096, || Dump::from_bytes(dump)).unwrap_err(),
            "depth of nesting",
        );
    }
}

/// Half of a Rust thread's stack, and all that a main thread has on Windows.
#[test]
fn the_deepest_dumps_are_compared_and_shown_in_1_mib_of_stack() {
    const SOME: u8 = 19;
    const VARIANT: u8 = 24;
    for (tag, before) in [
        (SEQUENCE, &[][..]),
        (STRUCT, &[0]),
        (MAP, &[UNIT]),
        (SOME, &[]),
        (VARIANT, &[0, 0]),
    ] {
        let dump = |leaf| craft::dump(&["a"], &nested(tag, 257, before, &[leaf]));
        let file = craft::report_of([&dump(FALSE), &dump(TRUE)]);
        let show = move || {
            let report = Report::read(&file[..]).unwrap();
            let diff = report.diff().unwrap();
            let [difference] = diff.differences() else {
                panic!("{diff}")
            };
            assert_ne!(difference.left(), difference.right());
            assert!(report.to_string().contains(" vs ") && report.to_html().contains("state"));
        };
        let thread = std::thread::Builder::new().stack_size(MIB);
        thread.spawn(show).unwrap().join().unwrap();
    }
}

#[test]
fn a_count_past_its_limit_is_refused() {
    for (counts, words) in [
        (&[65_537][..], "the number of names"),
        (&[0, 257], "the number of parts"),
    ] {
        let dump = [&b"TWDP\x01\0"[..], &varints(counts)].concat();
        assert_says(within(4096, || Dump::from_bytes(dump)).unwrap_err(), words);
    }
}

#[test]
fn deep_differences_under_long_names_give_a_page_of_bounded_size() {
    let name = "\u{1}".repeat(256);
    let [left, right] = [FALSE, TRUE].map(|leaf| {
        let items = nested(STRUCT, 250, &[0], &[leaf]).repeat(1000);
        craft::dump(&[&name], &blob(&[SEQUENCE.into()], &items))
    });
    let file = craft::report_of([&left, &right]);
    assert!(file.len() < 16 << 10);
    let report = Report::read(&file[..]).unwrap();
    let found = within(32 * MIB, || report.diff().unwrap());
    within(96 * MIB, || report.to_html());
    assert!(!found.differences().is_empty());
    assert_eq!(found.differences().len() as u64 + found.unlisted(), 1000);
}

#[test]
fn a_map_of_countless_tiny_entries_is_compared_without_an_index() {
    let [left, right] = [FALSE, TRUE].map(|last| {
        parsed(&blob(
            &[MAP.into()],
            &[vec![UNIT; 2 * (1 << 22) + 1], vec![last]].concat(),
        ))
    });
    assert_eq!(
        within(MIB, || diff(&left, &right)).to_string(),
        "state[()]: false vs true"
    );
}

/// Pairing the entries of a key that repeats takes a pass over their values, at every level.
#[test]
fn nested_maps_with_repeated_keys_are_matched_by_value_only_within_a_budget() {
    let bulk = blob(&[TEXT.into()], &vec![b'a'; 4 * MIB]);
    let [left, right] = [[FALSE, TRUE], [TRUE, FALSE]].map(|[first, second]| {
        let swapped = [&[UNIT, first, UNIT, second, UNIT][..], &bulk].concat();
        blob(&[MAP.into()], &swapped)
    });
    let differences = |depth| {
        let [left, right] =
            [&left, &right].map(|inner| parsed(&nested(MAP, depth, &[UNIT; 3], inner)));
        diff(&left, &right)
            .differences()
            .iter()
            .filter(|it| it.left() == Some("false"))
            .count()
    };
    assert_eq!(differences(2), 0);
    assert_eq!(
        differences(62),
        1,
        "past the budget, entries pair up in order"
    );
}
