use std::collections::BTreeMap;

use serde::Serialize;

use super::format::tag;
use super::{Dump, DumpBuilder, DumpError, preview};
use crate::wire::Writer;

#[derive(Serialize)]
enum Shape {
    Dot,
    Line(u8, i128),
    Group {
        shapes: Vec<Shape>,
        name: Option<String>,
    },
}

fn part_is_whole(dump: &Dump, name: &str) -> bool {
    !dump.part(name).unwrap().truncated
}

#[test]
fn at_every_limit_a_dump_fits_parses_and_admits_what_is_missing() {
    let group = |n| Shape::Group {
        shapes: vec![Shape::Dot, Shape::Line(n, -1), Shape::Dot],
        name: Some("é".repeat(n.into())),
    };
    let state: BTreeMap<_, _> = (0..12).map(|n| ((n, Some(n)), group(n))).collect();
    let dump_within = |limit| {
        let mut builder = DumpBuilder::new(limit);
        builder.prefer(&["second".into()]);
        builder.add("first", &state);
        builder.add("second", &state);
        builder.finish()
    };
    let whole = dump_within(usize::MAX);
    for limit in 11..3 * whole.len() {
        let bytes = dump_within(limit);
        assert!(bytes.len() <= limit);
        assert_eq!(
            Dump::parse(bytes.clone()).unwrap().is_truncated(),
            bytes != whole
        );
    }
}

#[test]
fn a_big_part_starves_neither_a_preferred_nor_a_small_one() {
    let mut builder = DumpBuilder::new(100_000);
    builder.prefer(&["units".into()]);
    builder.add("terrain", &vec![1u8; 1_000_000]);
    builder.add("units", &vec![1u8; 40_000]);
    builder.add("fog", &vec![1u8; 1_000_000]);
    builder.add("rng", &7);
    let dump = Dump::parse(builder.finish()).unwrap();
    let whole = ["terrain", "units", "fog", "rng"].map(|name| part_is_whole(&dump, name));
    assert_eq!(whole, [false, true, false, true]);
}

#[test]
fn a_preview_reads_like_debug() {
    let shape = Shape::Group {
        shapes: vec![Shape::Dot, Shape::Line(1, -2)],
        name: Some("a\u{202e}\n".into()),
    };
    let dump = Dump::of("shape", &shape).unwrap();
    assert_eq!(
        preview(dump.value(&dump.parts[0]).unwrap()),
        r#"Group { shapes: [Dot, Line(1, -2)], name: Some("a\u{202e}\n") }"#
    );
}

#[test]
fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let mut value = vec![tag::UNIT];
    for _ in 0..5000 {
        let inner = std::mem::replace(&mut value, vec![tag::SEQUENCE]);
        value.put_blob(&inner);
    }
    let mut bytes = b"TWDP\x01\x00\x00\x01\x01a\0\0\0\0\0\0\0\0\0".to_vec();
    bytes.put_blob(&value);
    let damaged = DumpError::Damaged("invalid depth of nesting".into());
    assert_eq!(Dump::parse(bytes).unwrap_err(), damaged);
}
