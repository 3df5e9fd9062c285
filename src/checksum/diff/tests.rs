//! Comparisons that need several parts or a small limit. The rest are in `tests/formats`.

use super::{Row, diff, outline};
use crate::checksum::dump::{Dump, DumpBuilder};

fn dump(limit_bytes: usize, parts: &[(&str, &[u32])]) -> Dump {
    let mut builder = DumpBuilder::new(limit_bytes);
    for (name, values) in parts {
        builder.add(name, values);
    }
    Dump::parse(builder.finish()).unwrap()
}

#[test]
fn a_part_on_one_side_is_a_difference() {
    let left = dump(1000, &[("a", &[1]), ("b", &[2])]);
    let right = dump(1000, &[("c", &[3]), ("a", &[1])]);
    assert_eq!(
        diff(&left, &right).to_string(),
        "b: [2] vs absent\nc: absent vs [3]"
    );
}

#[test]
fn a_flood_in_one_part_does_not_hide_another() {
    let left = dump(1 << 20, &[("units", &[1; 5000]), ("rng", &[1])]);
    let right = dump(1 << 20, &[("units", &[2; 5000]), ("rng", &[2])]);
    let found = diff(&left, &right);
    assert_eq!(found.differences().last().unwrap().path(), "rng[0]");
    assert_eq!((found.differences().len(), found.unlisted()), (1001, 4000));
}

#[test]
fn truncation_invents_no_difference_and_is_admitted() {
    let values: Vec<u32> = (0..1000).collect();
    let whole = dump(1 << 20, &[("a", &values)]);
    let short = dump(500, &[("a", &values)]);
    assert_eq!(diff(&whole, &short).to_string(), "the two dumps are equal");

    let early = dump(400, &[("a", &[&values[..5], &values[6..]].concat())]);
    assert_eq!(
        diff(&short, &early).to_string(),
        "a[5]: 5 vs absent\na dump was truncated at its size limit, so differences may be hidden in a"
    );

    let late = diff(&short, &dump(500, &[("a", &values[..999])]));
    assert!(late.is_truncated());
    assert!(late.to_string().starts_with("a: checksum "), "{late}");
}

#[test]
fn the_outline_folds_all_but_the_neighbours_of_a_difference() {
    let mut values: Vec<u32> = (0..100).collect();
    let left = dump(1000, &[("a", &values)]);
    values[50] = 0;
    let equal = |n: u32| Row::Equal {
        label: format!("[{n}]"),
        value: n.to_string(),
    };
    let label = "[50]".into();
    let expected = [
        Row::Open("a".into()),
        Row::Folded(48),
        equal(48),
        equal(49),
        Row::Differs { label, index: 0 },
        equal(51),
        equal(52),
        Row::Folded(47),
        Row::Close,
    ];
    assert_eq!(outline(&left, &dump(1000, &[("a", &values)])).1, expected);
}
