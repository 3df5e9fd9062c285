use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;

use serde::{Serialize, Serializer};
use tickwire::checksum::{self, ChecksumError, Dump};

use crate::golden;
use crate::states::{Any, everything, units};

fn sum(value: impl Serialize) -> u64 {
    checksum::of(&value).unwrap()
}

#[test]
fn checksums_match_the_golden_file() {
    let sums = format!(
        "everything {:016x}\nunits {:016x}\n",
        sum(everything()),
        sum(units(10_000))
    );
    assert_eq!(sums.as_bytes(), golden::read("checksum-1.txt"), "{sums}");
}

#[test]
fn the_hashed_bytes_are_those_that_the_docs_give() {
    let bytes = b"\x01\x02\x01hi\x02\0\0\0\0\0\0\0\x07\x01\0\0\0\0\0\0\0";
    let value = (Some(0x0201u16), "hi", vec![7u8]);
    assert_eq!(sum(value), xxhash_rust::xxh3::xxh3_64(bytes));
}

#[test]
fn every_nan_is_alike_but_infinity_and_the_zeros_stand_apart() {
    assert_eq!(sum(f32::NAN), sum(f32::from_bits(0xffc0_0123)));
    assert_eq!(sum(f64::NAN), sum(-f64::NAN));
    assert_ne!(sum(f32::NAN), sum(f32::INFINITY));
    assert_ne!(sum(0.0), sum(-0.0));
}

#[test]
fn a_map_counts_by_its_entries_and_not_their_order() {
    let sorted: BTreeMap<_, _> = (0..200).map(|n| (n, units(n))).collect();
    assert_eq!(sum(sorted.iter().collect::<HashMap<_, _>>()), sum(&sorted));
    assert_ne!(
        sum(BTreeMap::from([(1, 2), (3, 4)])),
        sum(BTreeMap::from([(1, 4), (3, 2)]))
    );
}

#[test]
fn moving_data_across_a_boundary_changes_the_checksum() {
    #[derive(Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        a: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        b: Option<u8>,
    }
    assert_ne!(sum(("ab", "c")), sum(("a", "bc")));
    assert_ne!(sum([vec![1, 2], vec![]]), sum([vec![1], vec![2]]));
    assert_ne!(sum([None, Some(0u8)]), sum([Some(0u8), None]));
    assert_ne!(
        sum(Sparse {
            a: Some(1),
            b: None
        }),
        sum(Sparse {
            a: None,
            b: Some(1)
        })
    );
}

#[test]
fn types_take_their_compact_form_and_formatted_text_is_text() {
    assert_eq!(sum(Ipv4Addr::LOCALHOST), sum([127u8, 0, 0, 1]));
    let number = std::hint::black_box(12);
    assert_eq!(sum(format_args!("unit {number}")), sum("unit 12"));
}

#[test]
fn nesting_is_bounded_alike_for_checksums_and_dumps() {
    let wrappers: [fn(Any) -> Any; 2] = [
        |inner| Any::Map(vec![(Any::Unit, inner)]),
        |inner| Any::StructVariant(0, Box::new(inner)),
    ];
    for wrap in wrappers {
        let nested =
            |levels, index| (0..levels).fold(Any::UnitVariant(index, "a"), |inner, _| wrap(inner));
        assert_eq!(checksum::of(&nested(129, 0)), Err(ChecksumError::TooDeep));
        let [left, right] = [0, 1].map(|index| Dump::of("deep", &nested(128, index)).unwrap());
        assert!(!left.is_truncated());
        assert_eq!(checksum::diff(&left, &right).differences().len(), 1);
    }
}

#[test]
fn a_failing_serialize_is_reported_with_its_message() {
    struct Poisoned;
    impl Serialize for Poisoned {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("lock poisoned"))
        }
    }
    let error = ChecksumError::Serialize("lock poisoned".into());
    assert_eq!(checksum::of(&[Poisoned]), Err(error));
}
