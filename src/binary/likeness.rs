//! A hash of a value with a legend, in which the order of a list doesn't count.
//!
//! A hash table is read back in another order, and nothing shows that a list was collected from one.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::legend::NodeKind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Likeness(u64);

impl Likeness {
    fn of(kind: NodeKind, bytes: &[u8]) -> Self {
        Self(xxh3_64_with_seed(bytes, kind as u64))
    }

    fn then(self, next: Self) -> Self {
        Self(xxh3_64_with_seed(&next.0.to_le_bytes(), self.0))
    }

    fn beside(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl<'de> Deserialize<'de> for Likeness {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(LikenessVisitor)
    }
}

struct LikenessVisitor;

macro_rules! leaves {
    ($value:ident: $($($method:ident($type:ty) $kind:ident)* => $bytes:expr;)*) => {$($(
        fn $method<E: de::Error>(self, $value: $type) -> Result<Likeness, E> {
            Ok(Likeness::of(NodeKind::$kind, $bytes))
        }
    )*)*};
}

impl<'de> Visitor<'de> for LikenessVisitor {
    type Value = Likeness;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    leaves! { value:
        visit_u8(u8) U8 visit_u16(u16) U16 visit_u32(u32) U32 visit_u64(u64) U64 visit_u128(u128) U128
        visit_i8(i8) I8 visit_i16(i16) I16 visit_i32(i32) I32 visit_i64(i64) I64 visit_i128(i128) I128
        visit_f32(f32) F32 visit_f64(f64) F64 => &value.to_le_bytes();
        visit_bool(bool) Bool visit_char(char) Char => &u32::from(value).to_le_bytes();
        visit_str(&str) Text => value.as_bytes();
        visit_bytes(&[u8]) Bytes => value;
    }

    fn visit_unit<E: de::Error>(self) -> Result<Likeness, E> {
        Ok(Likeness::of(NodeKind::Unit, &[]))
    }

    fn visit_none<E: de::Error>(self) -> Result<Likeness, E> {
        Ok(Likeness::of(NodeKind::Option, &[]))
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Likeness, D::Error> {
        Ok(Likeness::of(NodeKind::Option, &[]).then(Likeness::deserialize(inner)?))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Likeness, A::Error> {
        // A list starts with its length, and a tuple doesn't.
        let add = match items.size_hint() {
            Some(_) => Likeness::beside,
            None => Likeness::then,
        };
        let mut sum = Likeness(0);
        while let Some(item) = items.next_element()? {
            sum = add(sum, item);
        }
        Ok(Likeness::of(NodeKind::Sequence, &[]).then(sum))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Likeness, A::Error> {
        let mut sum = Likeness(0);
        while let Some((key, value)) = entries.next_entry::<Likeness, Likeness>()? {
            sum = sum.beside(key.then(value));
        }
        Ok(Likeness::of(NodeKind::Map, &[]).then(sum))
    }
}
