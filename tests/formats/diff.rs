use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Serialize;
use tickwire::checksum::{self, Diff, Dump, DumpError};

use crate::golden;
use crate::states::{Any, Order, any_value, everything, units};

fn diff(left: &impl Serialize, right: &impl Serialize) -> Diff {
    checksum::diff(
        &Dump::of("s", left).unwrap(),
        &Dump::of("s", right).unwrap(),
    )
}

fn lines(left: impl Serialize, right: impl Serialize) -> String {
    diff(&left, &right).to_string()
}

#[test]
fn a_dump_matches_the_golden_file() {
    let dump = Dump::of("everything", &everything()).unwrap();
    assert_eq!(dump.as_bytes(), golden::read("dump-1.bin"));
}

#[test]
fn changed_fields_are_named_with_both_values() {
    let mut changed = units(100_000);
    changed[412].health = 98;
    changed[50_003].order = Order::Attack { target: Some(1) };
    changed[99_998].order = Order::Idle;
    assert_eq!(
        lines(units(100_000), changed),
        "s[412].health: 97 vs 98\n\
         s[50003].order.Attack.target: 50003 vs 1\n\
         s[99998].order: Move(1, -1) vs Idle"
    );
}

#[test]
fn an_inserted_or_removed_element_is_one_difference() {
    let mut changed = units(10_000);
    changed.remove(9000);
    changed.insert(40, units(1).remove(0));
    assert_eq!(
        lines(units(10_000), changed),
        "s[40]: absent vs { id: 0, x: -100, health: 97, order: Idle }\n\
         s[9000]: { id: 9000, x: 62900, health: 97, order: Idle } vs absent"
    );
    let numbers: Vec<u32> = (0..50_000).collect();
    assert_eq!(diff(&numbers, &&numbers[20_000..]).unlisted(), 19_000);
}

#[test]
fn a_removed_element_is_found_although_every_other_one_changed() {
    let mut changed = units(20_000);
    changed.remove(100);
    changed.iter_mut().for_each(|unit| unit.x += 1);
    let found = diff(&units(20_000), &changed);
    assert_eq!(found.differences()[100].path(), "s[100]");
    assert_eq!(found.differences()[101].path(), "s[101].x");
    assert_eq!(found.differences().len() as u64 + found.unlisted(), 20_000);
}

#[test]
fn a_changed_tile_among_equal_ones_is_a_change_in_place() {
    let mut tiles = vec![0; 5000];
    (tiles[7], tiles[4000]) = (1, 2);
    let expected = "s[7]: 0 vs 1\ns[4000]: 0 vs 2";
    assert_eq!(lines(vec![0u8; 5000], &tiles), expected);
    assert_eq!(
        lines(Any::Bytes(vec![0; 5000]), Any::Bytes(tiles)),
        expected
    );
}

#[test]
fn map_entries_are_matched_by_key() {
    let left: HashMap<_, _> = (0..500).map(|n| ((n, "a"), n)).collect();
    let mut right: HashMap<_, _> = left.iter().map(|(&key, &value)| (key, value)).collect();
    right.extend([((7, "a"), 0), ((7, "b"), 1)]);
    assert_eq!(
        lines(left, right),
        "s[(7, \"a\")]: 7 vs 0\ns[(7, \"b\")]: absent vs 1"
    );
}

#[test]
fn nan_differs_from_infinity_but_not_from_another_nan() {
    assert_eq!(lines(f32::NAN, f32::INFINITY), "s: NaN vs inf");
    assert_eq!(lines(f32::NAN, -f32::NAN), "the two dumps are equal");
}

#[test]
fn values_that_print_alike_show_what_tells_them_apart() {
    assert_eq!(
        lines(0.3f32, 0.3f32.next_up()),
        "s: 0.3 [0x3e99999a] vs 0.30000004 [0x3e99999b]"
    );
    assert_eq!(
        lines(0.0f32, -0.0f32),
        "s: 0.0 [0x00000000] vs -0.0 [0x80000000]"
    );
    assert_eq!(lines(0.5, 0.25), "s: 0.5 vs 0.25");
    assert_eq!(lines(1u8, 1i128), "s: 1 [u8] vs 1 [i128]");
    let long = |end| format!("{}{end}", "é".repeat(500));
    assert_eq!(
        lines(long('a'), long('b')),
        format!("s: …\"{0}a\" vs …\"{0}b\"", "é".repeat(16))
    );
}

#[test]
fn a_cut_or_changed_dump_never_panics() {
    let bytes = golden::read("dump-1.bin");
    let intact = Dump::from_bytes(bytes.clone()).unwrap();
    for at in 0..bytes.len() {
        assert!(Dump::from_bytes(bytes[..at].to_vec()).is_err());
        for flip in [0x01, 0x04, 0x80] {
            let mut changed = bytes.clone();
            changed[at] ^= flip;
            match (at, Dump::from_bytes(changed)) {
                (..4, result) => assert_eq!(result.unwrap_err(), DumpError::NotADump),
                (4, result) if flip == 4 => {
                    assert_eq!(result.unwrap_err(), DumpError::NewerVersion(5))
                }
                (_, Ok(dump)) => assert!(!checksum::diff(&intact, &dump).to_string().is_empty()),
                (_, Err(_)) => {}
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whenever_checksums_differ_the_diff_names_a_place(
        left in any_value(),
        new in any_value(),
        choices in prop::collection::vec(0..1000usize, 0..5),
    ) {
        let mut right = left.clone();
        right.mutate(&choices, new);
        let found = diff(&left, &right);
        // That is the last resort, for a difference that the dumps don't show.
        prop_assert!(!found.to_string().contains("checksum"), "{found}");
        if checksum::of(&left) != checksum::of(&right) {
            prop_assert!(!found.differences().is_empty());
        }
        prop_assert_eq!(diff(&right, &right), Diff::default());
    }
}
