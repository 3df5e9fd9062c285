//! The format of encoded values, which games keep as saves.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tickwire::{decode, encode};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::assert_refused;
use crate::shapes::{Order, Point, Untagged};

/// A value's bytes with a legend, put together as the docs say.
pub fn sealed(value: &[u8], legend: &[u8]) -> Vec<u8> {
    let mut len = postcard::to_stdvec(&legend.len()).unwrap();
    len.reverse();
    let seal = xxh3_64_with_seed(legend, value.len() as u64) as u32;
    [value, legend, &len, &seal.to_le_bytes()].concat()
}

pub fn legend_of(bytes: &[u8], value_len: usize) -> &[u8] {
    let candidates = [5, 6].map(|end_len| &bytes[value_len..bytes.len() - end_len]);
    let is_it = |legend: &&[u8]| sealed(&bytes[..value_len], legend) == bytes;
    candidates.into_iter().find(is_it).unwrap()
}

#[test]
fn the_format_is_the_one_that_the_docs_give() {
    let value = (
        Order::Sell(9),
        vec![Untagged::Number(1), Untagged::Nothing, Untagged::Number(2)],
    );
    let legend = b"\x14\x16\x17\x02\x22\x04Sell\x92\x04\x02\x80\x09\x98\x0a\xff\x05\x06\x00\x05";
    let bytes = sealed(&[2, 9, 3, 1, 2], legend);
    assert_eq!(encode(&value).unwrap(), bytes);
    assert_eq!(decode(&bytes), Ok(value));
}

#[test]
fn the_first_releases_bytes_decode_as_they_did() {
    assert_eq!(decode(&[2, 3]), Ok(Point { x: 1, y: -2 }));
    assert_eq!(decode(&[1, 9]), Ok(Order::Sell(9)));
}

#[test]
fn standard_types_have_no_legend_unless_they_look_as_if_they_had() {
    assert_eq!(
        encode(&(300u32, "hi", vec![Some(7u8)])).unwrap(),
        b"\xac\x02\x02hi\x01\x01\x07"
    );
    let lookalike: [u8; 7] = sealed(&[1], &[2]).try_into().unwrap();
    assert_eq!(decode(&encode(&lookalike).unwrap()), Ok(lookalike));
}

#[test]
fn a_legend_does_not_grow_with_a_list_or_a_tree() {
    #[derive(Serialize)]
    struct Tree(Option<Box<(Tree, Tree)>>, Point);
    fn tree(depth: u32) -> Tree {
        let branches = depth
            .checked_sub(1)
            .map(|depth| Box::new((tree(depth), tree(depth))));
        Tree(branches, Point { x: 1, y: 2 })
    }
    let forest = Vec::from_iter((0..12).map(tree));
    let legend_len = encode(&forest).unwrap().len() - postcard::to_stdvec(&forest).unwrap().len();
    assert!(legend_len < 40, "{legend_len}");
}

#[test]
fn a_later_version_of_a_type_finds_its_fields_by_name() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Grown {
        y: i64,
        #[serde(default)]
        z: u8,
        #[serde(alias = "x")]
        east: i32,
    }
    #[derive(Deserialize)]
    #[allow(dead_code, reason = "it is never made")]
    struct Renamed {
        x: i32,
        north: Option<i32>,
    }
    let saved = encode(&Point { x: 1, y: 2 }).unwrap();
    assert_eq!(
        decode(&saved),
        Ok(Grown {
            y: 2,
            z: 0,
            east: 1
        })
    );
    assert_refused(decode::<Renamed>(&saved), "#[serde(alias = \"y\")]");
}

#[test]
fn a_field_that_may_be_dropped_or_renamed_is_an_error_with_a_way_out_for_each() {
    #[derive(Serialize)]
    struct First {
        x: u8,
        y: u8,
        z: u8,
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Second {
        #[serde(alias = "x")]
        east: u8,
        y: u8,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Mended {
        #[serde(alias = "x")]
        east: u8,
        y: u8,
        #[serde(default, skip_serializing)]
        z: IgnoredAny,
    }
    let saved = encode(&First { x: 1, y: 2, z: 3 }).unwrap();
    assert_refused(decode::<Second>(&saved), "read it into an `IgnoredAny`");
    let mended: Mended = decode(&saved).unwrap();
    assert_eq!((mended.east, mended.y), (1, 2));
    assert_eq!(decode(&encode(&mended).unwrap()), Ok(mended));
}
