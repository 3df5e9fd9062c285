//! JSON, without the values that it would turn into `null`.

use std::io;

use serde::ser::{self, Serializer};
use serde::{Deserialize, Serialize};
use serde_json::ser::{CompactFormatter, Formatter};

use super::error::{CodecError, Problem};
use super::guard::{DecodeAllowance, Guard};

/// The deepest nesting of arrays and objects that `serde_json` reads.
const MAX_BRACKETS: usize = 127;
/// Counting also each `Some` and newtype, which have no brackets.
const MAX_LEVELS: usize = 512;

/// Replaces `out` with the value.
pub(crate) fn encode_json<T: Serialize + ?Sized>(
    value: &T,
    out: &mut Vec<u8>,
) -> Result<(), CodecError> {
    out.clear();
    value.serialize(JsonCheck::default())?;
    Ok(value.serialize(&mut serde_json::Serializer::with_formatter(
        out,
        ExactFloats,
    ))?)
}

/// Compact JSON, in which an `f32` survives being read as an `f64`, as it is in a tagged enum or under `flatten`.
struct ExactFloats;

impl Formatter for ExactFloats {
    fn write_f32<W: io::Write + ?Sized>(&mut self, out: &mut W, value: f32) -> io::Result<()> {
        /// The only one whose shortest text, rounded to an `f64` first, gives its neighbour.
        const ROUNDS_TWICE: f32 = 7.038531e-26;
        match value.abs() == ROUNDS_TWICE {
            true => CompactFormatter.write_f64(out, value.into()),
            false => CompactFormatter.write_f32(out, value),
        }
    }
}

pub(crate) fn decode_json<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T, CodecError> {
    let mut json = serde_json::Deserializer::from_slice(bytes);
    let value =
        Guard::new(MAX_LEVELS, DecodeAllowance::MESSAGE.for_bytes(bytes.len())).read(&mut json)?;
    json.end()?;
    Ok(value)
}

/// Walks a value, writes nothing, and fails on what JSON would not bring back.
#[derive(Clone, Copy, Default)]
struct JsonCheck {
    brackets: usize,
    levels: usize,
    is_in_some: bool,
}

type CheckedJson = Result<(), CodecError>;

impl JsonCheck {
    fn enter(mut self, brackets: usize) -> Result<Self, CodecError> {
        self.brackets += brackets;
        self.levels += 1;
        self.is_in_some &= brackets == 0;
        match self {
            _ if self.brackets > MAX_BRACKETS => Err(Problem::TooDeep(MAX_BRACKETS).into()),
            _ if self.levels > MAX_LEVELS => Err(Problem::TooDeep(MAX_LEVELS).into()),
            _ => Ok(self),
        }
    }
}

macro_rules! exact {
    ($($method:ident($($type:ty),*))*) => {$(
        fn $method(self, $(_: $type),*) -> CheckedJson {
            Ok(())
        }
    )*};
}

macro_rules! bracketed {
    ($($trait:ident: $method:ident($($type:ty),*) $brackets:literal)*) => {$(
        type $trait = Self;

        fn $method(self, $(_: $type),*) -> Result<Self, CodecError> {
            self.enter($brackets)
        }
    )*};
}

type Name = &'static str;

impl Serializer for JsonCheck {
    type Ok = ();
    type Error = CodecError;

    bracketed! {
        SerializeSeq: serialize_seq(Option<usize>) 1
        SerializeMap: serialize_map(Option<usize>) 1
        SerializeTuple: serialize_tuple(usize) 1
        SerializeTupleStruct: serialize_tuple_struct(Name, usize) 1
        SerializeStruct: serialize_struct(Name, usize) 1
        SerializeTupleVariant: serialize_tuple_variant(Name, u32, Name, usize) 2
        SerializeStructVariant: serialize_struct_variant(Name, u32, Name, usize) 2
    }

    exact! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_unit_variant(Name, u32, Name)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
    }

    fn collect_str<T: std::fmt::Display + ?Sized>(self, _: &T) -> CheckedJson {
        Ok(())
    }

    fn serialize_bytes(self, _: &[u8]) -> CheckedJson {
        self.enter(1).map(drop)
    }

    fn serialize_f32(self, value: f32) -> CheckedJson {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> CheckedJson {
        value
            .is_finite()
            .then_some(())
            .ok_or_else(|| Problem::NotFinite(value).into())
    }

    fn serialize_unit(self) -> CheckedJson {
        (!self.is_in_some)
            .then_some(())
            .ok_or_else(|| Problem::SomeNull.into())
    }

    fn serialize_none(self) -> CheckedJson {
        self.serialize_unit()
    }

    fn serialize_unit_struct(self, _: Name) -> CheckedJson {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> CheckedJson {
        self.is_in_some = true;
        value.serialize(self.enter(0)?)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> CheckedJson {
        value.serialize(self.enter(0)?)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> CheckedJson {
        value.serialize(self.enter(1)?)
    }
}

macro_rules! contents {
    ($($trait:ident: $($method:ident($($key:ty)?))*;)*) => {$(
        impl ser::$trait for JsonCheck {
            type Ok = ();
            type Error = CodecError;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> CheckedJson {
                value.serialize(*self)
            })*

            fn end(self) -> CheckedJson {
                Ok(())
            }
        }
    )*};
}

contents! {
    SerializeSeq: serialize_element();
    SerializeMap: serialize_key() serialize_value();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeStruct: serialize_field(Name);
    SerializeTupleVariant: serialize_field();
    SerializeStructVariant: serialize_field(Name);
}
