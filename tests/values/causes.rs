//! Particular values that could arrive as something else.

use std::cell::Cell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize, Serializer};
use tickwire::endpoint::{Lane, To};
use tickwire::sim::Rng;
use tickwire::{MatchConfig, Session};

use crate::allocations::allocated_bytes;
use crate::assert_refused;
use crate::paths::{self, Courier};
use crate::shapes::{Order, Plain, Sparse, Tagged, Untagged};

#[test]
fn a_variant_after_a_skipped_one_never_arrives_as_its_neighbour() {
    let sell = Order::Sell(9);
    for path in [paths::input, paths::command, paths::trial] {
        assert_refused(
            path(&sell),
            "`Sell` would be read as another, because an earlier variant has `#[serde(skip)]`",
        );
    }
    for path in [
        paths::binary,
        paths::json,
        paths::settings,
        paths::driven_save,
        paths::written_save,
    ] {
        assert_eq!(path(&sell), Ok(Order::Sell(9)));
    }
}

#[test]
fn tagged_untagged_and_sparse_values_work_or_fail_at_the_call() {
    let sparse = Sparse {
        a: None,
        b: Some(1),
    };
    assert_refused(paths::command(&Tagged::Stop), "#[serde(tag)]");
    assert_refused(paths::input(&Untagged::Number(1)), "`untagged`");
    assert_refused(
        paths::command(&sparse),
        "`skip_serializing_if` leaves out the field `a`",
    );
    assert_refused(
        paths::written_save(&sparse),
        "`skip_serializing_if` leaves out the field `a`",
    );
    assert_eq!(paths::written_save(&Tagged::Stop), Ok(Tagged::Stop));
    assert_eq!(paths::binary(&Untagged::Number(1)), Ok(Untagged::Number(1)));
}

#[test]
fn a_world_that_would_not_load_as_it_is_fails_when_it_is_saved() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Forgetful {
        #[serde(skip_serializing)]
        gold: u8,
    }
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Amount {
        Fraction(f64),
        Whole(u32),
    }
    assert_refused(
        paths::driven_save(&Forgetful { gold: 1 }),
        "missing field `gold`",
    );
    let large = vec![(7u8, Forgetful { gold: 1 }); 1 << 20];
    assert_refused(paths::driven_save(&large), "missing field `gold`");
    assert_refused(paths::driven_save(&Amount::Whole(1)), "`untagged`");
}

thread_local! {
    static LOADS: Cell<u32> = const { Cell::new(0) };
}

fn count_load() {
    LOADS.set(LOADS.get() + 1);
}

#[test]
fn only_the_start_of_a_large_world_is_loaded_as_a_check() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Tile(u8, #[serde(skip, default = "count_load")] ());
    let map = vec![Tile(7, ()); 1 << 20];
    assert!(paths::driven_save(&map) == Ok(map));
    let by_the_host = LOADS.get() - (1 << 20);
    assert!(
        (250 << 10..=256 << 10).contains(&by_the_host),
        "{by_the_host}"
    );
}

#[test]
fn a_command_that_its_own_code_changes_or_miscounts_is_refused() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    #[serde(from = "u8")]
    struct Percent(u8);
    impl From<u8> for Percent {
        fn from(number: u8) -> Self {
            Self(number.min(100))
        }
    }
    struct Miscounted;
    impl Serialize for Miscounted {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serde::ser::SerializeSeq::end(serializer.serialize_seq(Some(2))?)
        }
    }
    assert_eq!(paths::command(&Percent(100)), Ok(Percent(100)));
    assert_refused(paths::command(&Percent(101)), "reads back as another value");
    assert_refused(
        tickwire::encode(&Miscounted),
        "announced 2 elements and gave 0",
    );
}

#[test]
fn a_hash_table_written_as_a_list_is_not_taken_for_a_changed_value() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Stock(#[serde(serialize_with = "as_list")] HashMap<u8, u8>);
    fn as_list<S: Serializer>(map: &HashMap<u8, u8>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(map.iter().map(|(key, value)| (*key, *value)))
    }
    let stock = Stock((0..50).map(|n| (n, n)).collect());
    assert_eq!(paths::command(&stock), Ok(stock));
}

#[test]
fn a_binary_message_can_borrow_text_and_bytes() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Upload<'a>(&'a str, &'a [u8], u8);
    let upload = Upload("map", &[1, 2, 3], 4);
    let message =
        paths::message(|host| host.send_binary(To::All, Lane::Reliable, &upload)).unwrap();
    assert_eq!(message.decode(), Ok(upload));
}

#[test]
fn json_floats_arrive_bit_for_bit_and_nan_is_an_error() {
    let mut rng = Rng::new(3);
    let floats = std::iter::repeat_with(|| rng.next_u64())
        .map(|bits| (f64::from_bits(bits), f32::from_bits(bits as u32)));
    let finite = floats.filter(|(wide, narrow)| wide.is_finite() && narrow.is_finite());
    let floats = Vec::from_iter(finite.take(10_000).chain([(-0.0, -0.0)]));
    let bits = |floats: &[(f64, f32)]| {
        Vec::from_iter(floats.iter().map(|it| (it.0.to_bits(), it.1.to_bits())))
    };
    assert!(bits(&paths::json(&floats).unwrap()) == bits(&floats));
    assert_refused(
        paths::json(&vec![Some(f64::NAN)]),
        "JSON has no number for NaN",
    );
    assert_refused(paths::json(&f32::INFINITY), "JSON has no number for inf");
}

#[test]
fn json_nests_as_deep_as_it_can_be_read() {
    let nested =
        |depth| (0..depth).fold(serde_json::json!(1), |inner, _| serde_json::json!([inner]));
    assert_eq!(paths::json(&nested(127)), Ok(nested(127)));
    assert_refused(paths::json(&nested(128)), "more than 127 levels");
}

#[test]
fn a_held_input_and_a_decoded_message_allocate_nothing() {
    let mut session =
        Session::<Courier<Vec<u8>>>::offline(paths::game(), MatchConfig::new(1)).unwrap();
    let held = Some(vec![1, 2, 3]);
    session.set_input(&held).unwrap();
    assert_eq!(allocated_bytes(|| session.set_input(&held).unwrap()), 0);

    let order = Order::Build {
        kind: 1,
        at: (2, 3),
    };
    let message = paths::message(|host| host.send_binary(To::All, Lane::Reliable, &order)).unwrap();
    assert_eq!(message.decode().as_ref(), Ok(&order));
    assert_eq!(
        allocated_bytes(|| assert_eq!(message.decode().as_ref(), Ok(&order))),
        0
    );
    let mut send = || {
        session
            .messages()
            .send_binary(To::All, Lane::Reliable, &order)
            .unwrap()
    };
    send();
    assert_eq!(allocated_bytes(send), 0);
}

/// Written as a list in the table's order, as games do to get a tuple as a key through JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(u8, Plain)>", into = "Vec<(u8, Plain)>")]
struct Listed(HashMap<u8, Plain>);

impl From<Vec<(u8, Plain)>> for Listed {
    fn from(entries: Vec<(u8, Plain)>) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl From<Listed> for Vec<(u8, Plain)> {
    fn from(listed: Listed) -> Self {
        listed.0.into_iter().collect()
    }
}

#[test]
fn a_hash_table_collected_into_a_list_is_not_taken_for_a_changed_value() {
    let listed = Listed((0..50).map(|n| (n, Plain::Newtype(n.into()))).collect());
    for path in [paths::input, paths::command, paths::binary] {
        assert_eq!(path(&listed).as_ref(), Ok(&listed));
    }
    let world = (listed.clone(), Tagged::Stop);
    assert_eq!(paths::driven_save(&world), Ok(world));
    assert_refused(
        paths::command(&(listed, vec![Order::Wait, Order::Sell(9)])),
        "`Sell` would be read as another",
    );
}

#[test]
fn a_command_whose_fields_change_places_is_refused_even_in_a_list() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    #[serde(from = "(u8, u8)")]
    struct Swapped(u8, u8);
    impl From<(u8, u8)> for Swapped {
        fn from((second, first): (u8, u8)) -> Self {
            Self(first, second)
        }
    }
    assert_refused(
        paths::command(&vec![Swapped(1, 2), Swapped(3, 4)]),
        "reads back as another value",
    );
}

#[test]
fn a_map_and_a_list_of_pairs_are_read_as_each_other() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Ledger {
        #[serde(serialize_with = "as_sorted_list")]
        orders: HashMap<(u8, u8), Order>,
        #[serde(serialize_with = "as_map")]
        prices: Vec<(String, Untagged)>,
        last: u8,
    }
    fn as_sorted_list<S: Serializer>(
        map: &HashMap<(u8, u8), Order>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut entries = Vec::from_iter(map);
        entries.sort_by_key(|entry| entry.0);
        entries.serialize(serializer)
    }
    fn as_map<S: Serializer>(
        pairs: &[(String, Untagged)],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
    }
    let prices = [Untagged::Number(3), Untagged::Nothing, Untagged::Number(4)];
    let ledger = Ledger {
        orders: HashMap::from([((1, 2), Order::Sell(9)), ((0, 5), Order::Wait)]),
        prices: Vec::from_iter(prices.map(|price| ("ore".to_owned(), price))),
        last: 7,
    };
    for path in [paths::binary, paths::driven_save, paths::written_save] {
        assert_eq!(path(&ledger).as_ref(), Ok(&ledger));
    }

    let triples = tickwire::encode(&vec![(1u8, Plain::Unit, ())]).unwrap();
    assert!(tickwire::decode::<HashMap<u8, Plain>>(&triples).is_err());
    let map = tickwire::encode(&HashMap::from([(1u8, Plain::Unit)])).unwrap();
    assert!(tickwire::decode::<Vec<(u8,)>>(&map).is_err());
    assert!(tickwire::decode::<Vec<(u8, Plain, u8)>>(&map).is_err());
}

#[test]
fn a_json_float_arrives_bit_for_bit_through_serdes_buffer() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Push {
        By { force: f32 },
    }
    // The buffer holds an `f64`, and rounding this text twice gives the next `f32`.
    for force in [7.038531e-26, -7.038531e-26, 0.1] {
        assert_eq!(paths::json(&Push::By { force }), Ok(Push::By { force }));
        assert_eq!(paths::json(&force), Ok(force));
    }
}

#[test]
fn a_world_that_loads_changed_beside_a_tagged_enum_is_told_each_cause() {
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Score(Tagged, Total);
    #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
    struct Total {
        #[serde(skip_deserializing)]
        sum: u8,
    }
    assert_refused(
        paths::driven_save(&Score(Tagged::Stop, Total { sum: 1 })),
        "`skip_deserializing`",
    );
}
