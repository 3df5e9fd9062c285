//! States to checksum and compare.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde::ser::{SerializeStruct, SerializeStructVariant};
use serde::{Serialize, Serializer};

#[derive(Debug, Clone, Serialize)]
pub struct Unit {
    pub id: u32,
    pub x: i32,
    pub health: u16,
    pub order: Order,
}

#[derive(Debug, Clone, Serialize)]
pub enum Order {
    Idle,
    Guard(u32),
    Move(i32, i32),
    Attack { target: Option<u32> },
}

pub fn units(count: u32) -> Vec<Unit> {
    let unit = |id| Unit {
        id,
        x: id as i32 * 7 - 100,
        health: 97,
        order: match id % 4 {
            0 => Order::Idle,
            1 => Order::Guard(id),
            2 => Order::Move(1, -1),
            _ => Order::Attack { target: Some(id) },
        },
    };
    (0..count).map(unit).collect()
}

/// Something of every type in serde's data model.
pub fn everything() -> impl Serialize {
    #[derive(Serialize)]
    struct Marker;
    #[derive(Serialize)]
    struct Meters(f32);
    #[derive(Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        skipped: Option<u8>,
        kept: Option<u8>,
    }
    let sparse = Sparse {
        skipped: None,
        kept: None,
    };
    (
        (
            1u8,
            2u16,
            3u32,
            4u64,
            u128::MAX,
            -1i8,
            -2i16,
            -3i32,
            -4i64,
            i128::MIN,
        ),
        (
            true,
            'é',
            "text",
            (),
            Marker,
            Meters(-0.0),
            f64::INFINITY,
            sparse,
        ),
        Any::Bytes(vec![0, 255]),
        BTreeMap::from([((1, 2), "a"), ((3, 4), "b")]),
        units(40),
    )
}

/// A value of any shape, even those that only a hand-written `Serialize` gives.
#[derive(Debug, Clone)]
pub enum Any {
    Unit,
    U8(u8),
    I32(i32),
    F32(f32),
    Text(String),
    Bytes(Vec<u8>),
    Option(Option<Box<Any>>),
    Sequence(Vec<Any>),
    Tuple(Box<(Any, Any)>),
    Map(Vec<(Any, Any)>),
    Struct(Vec<(&'static str, Any)>),
    UnitVariant(u32, &'static str),
    StructVariant(u32, Box<Any>),
}

impl Serialize for Any {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Unit => serializer.serialize_unit(),
            Self::U8(value) => value.serialize(serializer),
            Self::I32(value) => value.serialize(serializer),
            Self::F32(value) => value.serialize(serializer),
            Self::Text(value) => value.serialize(serializer),
            Self::Bytes(value) => serializer.serialize_bytes(value),
            Self::Option(value) => value.serialize(serializer),
            Self::Sequence(value) => value.serialize(serializer),
            Self::Tuple(value) => value.serialize(serializer),
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
            Self::Struct(fields) => {
                let mut out = serializer.serialize_struct("Any", fields.len())?;
                for (name, value) in fields {
                    out.serialize_field(name, value)?;
                }
                out.end()
            }
            Self::UnitVariant(index, name) => {
                serializer.serialize_unit_variant("Any", *index, name)
            }
            Self::StructVariant(index, value) => {
                let mut out = serializer.serialize_struct_variant("Any", *index, "V", 1)?;
                out.serialize_field("a", value)?;
                out.end()
            }
        }
    }
}

/// Few distinct leaves, so that two draws often differ only slightly.
pub fn any_value() -> impl Strategy<Value = Any> {
    use prop::collection::vec;
    let name = || prop::sample::select(&["a", "b"][..]);
    let leaf = prop_oneof![
        Just(Any::Unit),
        (0..2u8).prop_map(Any::U8),
        (0..2).prop_map(Any::I32),
        prop::sample::select(&[0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY][..])
            .prop_map(Any::F32),
        name().prop_map(|text| Any::Text(text.into())),
        vec(0..2u8, 0..4).prop_map(Any::Bytes),
        (0..2u32, name()).prop_map(|(index, name)| Any::UnitVariant(index, name)),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::option::of(inner.clone().prop_map(Box::new)).prop_map(Any::Option),
            vec(inner.clone(), 0..6).prop_map(Any::Sequence),
            (inner.clone(), inner.clone()).prop_map(|pair| Any::Tuple(Box::new(pair))),
            vec((inner.clone(), inner.clone()), 0..4).prop_map(Any::Map),
            vec((name(), inner.clone()), 0..3).prop_map(Any::Struct),
            (0..2u32, inner).prop_map(|(index, value)| Any::StructVariant(index, Box::new(value))),
        ]
    })
}

impl Any {
    /// Changes one place, which `choices` lead to: reorders it, or puts `new` there.
    pub fn mutate(&mut self, choices: &[usize], new: Self) {
        let [choice, rest @ ..] = choices else {
            return *self = new;
        };
        let mut children: Vec<&mut Self> = match (&mut *self, choice % 8) {
            (Self::Sequence(items), 0) => return items.reverse(),
            (Self::Sequence(items), 1) => return items.insert(choice % (items.len() + 1), new),
            (Self::Map(entries), 0) => return entries.reverse(),
            (Self::Struct(fields), 0) => return fields.reverse(),
            (Self::Sequence(items), _) => items.iter_mut().collect(),
            (Self::Map(entries), _) => entries
                .iter_mut()
                .flat_map(|(key, value)| [key, value])
                .collect(),
            (Self::Struct(fields), _) => fields.iter_mut().map(|(_, value)| value).collect(),
            (Self::Tuple(pair), _) => vec![&mut pair.0, &mut pair.1],
            (Self::Option(Some(value)) | Self::StructVariant(_, value), _) => vec![value],
            _ => Vec::new(),
        };
        match children.len() {
            0 => *self = new,
            len => children.swap_remove(choice / 8 % len).mutate(rest, new),
        }
    }
}
