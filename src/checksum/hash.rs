//! The checksum scheme: a serde `Serializer` that feeds xxh3.
//!
//! Lengths and variant numbers come after what they describe. A sequence need not know its length
//! beforehand, and the stream still reads in only one way, from its end.

use std::fmt::{self, Write};

use serde::ser::{self, Error, Serialize, SerializeSeq};

use super::error::{ChecksumError, HashFailure, MAX_DEPTH};
use super::scheme::{Scheme, is_hash_table};
use super::stream::{Stream, TextSink};

const STATE_BUFFER_BYTES: usize = 4096;
/// Small, because every level of nested maps has one on the stack.
const ENTRY_BUFFER_BYTES: usize = 256;
const UNIT: u8 = 0xff;
/// Stands for a field that `skip_serializing_if` left out, so that its neighbour can't pass for it.
const SKIPPED: [u8; 8] = *b"\xffskipped";
const NAN_32: u32 = 0x7fc0_0000;
const NAN_64: u64 = 0x7ff8_0000_0000_0000;

/// The checksum of any serde value: the same on every platform, and computed without allocating.
///
/// The order of a map's entries or a `HashSet`'s elements doesn't count, all NaNs are alike, and -0.0
/// differs from 0.0.
///
/// ```
/// use std::collections::HashMap;
/// use tickwire::checksum;
///
/// let here = HashMap::from([("gold", 10), ("wood", 4)]);
/// let there = HashMap::from([("wood", 4), ("gold", 10)]);
/// assert_eq!(checksum::of(&here)?, checksum::of(&there)?);
/// # Ok::<(), checksum::ChecksumError>(())
/// ```
///
/// # Errors
///
/// If the value's `Serialize` fails, or it nests more than 128 levels deep.
pub fn of<T: Serialize + ?Sized>(value: &T) -> Result<u64, ChecksumError> {
    by_scheme(Scheme::default(), value)
}

pub(super) fn by_scheme<T: Serialize + ?Sized>(
    scheme: Scheme,
    value: &T,
) -> Result<u64, ChecksumError> {
    let mut stream = Stream::<STATE_BUFFER_BYTES>::new(scheme);
    let hasher = Hasher {
        stream: &mut stream,
        levels_left: MAX_DEPTH,
    };
    value.serialize(hasher).map_err(|failure| *failure.0)?;
    Ok(stream.take())
}

/// The bits of `value`, with one pattern for every NaN.
#[inline(always)]
pub(super) fn bits_32(value: f32) -> u32 {
    if value.is_nan() {
        NAN_32
    } else {
        value.to_bits()
    }
}

/// The bits of `value`, with one pattern for every NaN.
#[inline(always)]
pub(super) fn bits_64(value: f64) -> u64 {
    if value.is_nan() {
        NAN_64
    } else {
        value.to_bits()
    }
}

struct Hasher<'a, const N: usize> {
    stream: &'a mut Stream<N>,
    levels_left: usize,
}

impl<'a, const N: usize> Hasher<'a, N> {
    #[inline(always)]
    fn put<const K: usize>(self, bytes: [u8; K]) -> Result<(), HashFailure> {
        self.stream.put(bytes);
        Ok(())
    }

    #[inline(always)]
    fn nested(mut self) -> Result<Self, HashFailure> {
        self.levels_left = self
            .levels_left
            .checked_sub(1)
            .ok_or_else(HashFailure::too_deep)?;
        Ok(self)
    }

    #[inline(always)]
    fn child<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), HashFailure> {
        value.serialize(Hasher {
            stream: &mut *self.stream,
            levels_left: self.levels_left,
        })
    }

    #[inline(always)]
    fn variant(self, index: u32) -> Result<Variant<'a, N>, HashFailure> {
        let hasher = self.nested()?;
        Ok(Variant { hasher, index })
    }

    /// Not inlined, or every sequence would have a map's buffer on the stack.
    #[inline(never)]
    fn unordered(self, items: impl IntoIterator<Item: Serialize>) -> Result<(), HashFailure> {
        ser::Serializer::collect_map(self, items.into_iter().map(|item| (item, ())))
    }
}

macro_rules! little_endian {
    ($($method:ident($int:ty)),*) => {$(
        #[inline(always)]
        fn $method(self, value: $int) -> Result<(), HashFailure> {
            self.put(value.to_le_bytes())
        }
    )*};
}

impl<'a, const N: usize> ser::Serializer for Hasher<'a, N> {
    type Ok = ();
    type Error = HashFailure;
    type SerializeSeq = Sequence<'a, N>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Variant<'a, N>;
    type SerializeMap = Map<'a, N>;
    type SerializeStruct = Self;
    type SerializeStructVariant = Variant<'a, N>;

    little_endian!(
        serialize_u8(u8),
        serialize_u16(u16),
        serialize_u32(u32),
        serialize_u64(u64),
        serialize_u128(u128)
    );
    little_endian!(
        serialize_i8(i8),
        serialize_i16(i16),
        serialize_i32(i32),
        serialize_i64(i64),
        serialize_i128(i128)
    );

    #[inline(always)]
    fn serialize_bool(self, value: bool) -> Result<(), HashFailure> {
        self.put([value.into()])
    }

    #[inline(always)]
    fn serialize_f32(self, value: f32) -> Result<(), HashFailure> {
        self.serialize_u32(bits_32(value))
    }

    #[inline(always)]
    fn serialize_f64(self, value: f64) -> Result<(), HashFailure> {
        self.serialize_u64(bits_64(value))
    }

    #[inline(always)]
    fn serialize_char(self, value: char) -> Result<(), HashFailure> {
        self.serialize_u32(value.into())
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result<(), HashFailure> {
        self.serialize_bytes(value.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Result<(), HashFailure> {
        self.stream.put_slice(value);
        self.serialize_u64(value.len() as u64)
    }

    fn collect_str<T: fmt::Display + ?Sized>(self, value: &T) -> Result<(), HashFailure> {
        let mut text = TextSink {
            stream: self.stream,
            bytes: 0,
        };
        write!(text, "{value}").map_err(HashFailure::custom)?;
        text.stream.put(text.bytes.to_le_bytes());
        Ok(())
    }

    #[inline(always)]
    fn serialize_none(self) -> Result<(), HashFailure> {
        self.put([0])
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), HashFailure> {
        let mut inner = self.nested()?;
        inner.child(value)?;
        inner.put([1])
    }

    #[inline(always)]
    fn serialize_unit(self) -> Result<(), HashFailure> {
        self.put([UNIT])
    }

    #[inline(always)]
    fn serialize_unit_struct(self, _: &'static str) -> Result<(), HashFailure> {
        self.serialize_unit()
    }

    #[inline(always)]
    fn serialize_unit_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
    ) -> Result<(), HashFailure> {
        self.serialize_u32(index)
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), HashFailure> {
        value.serialize(self.nested()?)
    }

    #[inline(always)]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        value: &T,
    ) -> Result<(), HashFailure> {
        let mut inner = self.nested()?;
        inner.child(value)?;
        inner.serialize_u32(index)
    }

    #[inline(always)]
    fn serialize_seq(self, _: Option<usize>) -> Result<Sequence<'a, N>, HashFailure> {
        let hasher = self.nested()?;
        Ok(Sequence { hasher, count: 0 })
    }

    #[inline(always)]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), HashFailure> {
        if is_hash_table::<I>() && self.stream.scheme() == Scheme::UnorderedSets {
            return self.unordered(items);
        }
        let mut sequence = self.serialize_seq(None)?;
        items
            .into_iter()
            .try_for_each(|item| sequence.serialize_element(&item))?;
        sequence.end()
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<Self, HashFailure> {
        self.nested()
    }

    #[inline(always)]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, HashFailure> {
        self.nested()
    }

    #[inline(always)]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Variant<'a, N>, HashFailure> {
        self.variant(index)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Map<'a, N>, HashFailure> {
        Ok(Map {
            entry: Stream::new(self.stream.scheme()),
            hasher: self.nested()?,
            sum: 0,
            count: 0,
        })
    }

    #[inline(always)]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, HashFailure> {
        self.nested()
    }

    #[inline(always)]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Variant<'a, N>, HashFailure> {
        self.variant(index)
    }

    #[inline(always)]
    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Sequence<'a, const N: usize> {
    hasher: Hasher<'a, N>,
    count: u64,
}

struct Variant<'a, const N: usize> {
    hasher: Hasher<'a, N>,
    index: u32,
}

/// Implements one of serde's traits for a run of values. `$this => $hasher` finds the hasher.
macro_rules! compound {
    ($trait:ident for $type:ident, $method:ident($($key:ty)?), $this:ident => $hasher:expr, $end:expr) => {
        impl<const N: usize> ser::$trait for $type<'_, N> {
            type Ok = ();
            type Error = HashFailure;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut $this, $(_: $key,)? value: &T) -> Result<(), HashFailure> {
                $hasher.child(value)
            }

            $(#[inline]
            fn skip_field(&mut $this, _: $key) -> Result<(), HashFailure> {
                $hasher.stream.put(SKIPPED);
                Ok(())
            })?

            #[inline(always)]
            fn end($this) -> Result<(), HashFailure> {
                $end
            }
        }
    };
}

compound!(SerializeTuple for Hasher, serialize_element(), self => self, Ok(()));
compound!(SerializeTupleStruct for Hasher, serialize_field(), self => self, Ok(()));
compound!(SerializeStruct for Hasher, serialize_field(&'static str), self => self, Ok(()));
compound!(SerializeTupleVariant for Variant, serialize_field(), self => self.hasher,
    self.hasher.put(self.index.to_le_bytes()));
compound!(SerializeStructVariant for Variant, serialize_field(&'static str), self => self.hasher,
    self.hasher.put(self.index.to_le_bytes()));

impl<const N: usize> ser::SerializeSeq for Sequence<'_, N> {
    type Ok = ();
    type Error = HashFailure;

    #[inline(always)]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), HashFailure> {
        self.count += 1;
        self.hasher.child(value)
    }

    #[inline(always)]
    fn end(self) -> Result<(), HashFailure> {
        self.hasher.put(self.count.to_le_bytes())
    }
}

/// Hashes each entry alone and adds the hashes up, which makes their order irrelevant.
struct Map<'a, const N: usize> {
    hasher: Hasher<'a, N>,
    entry: Stream<ENTRY_BUFFER_BYTES>,
    sum: u64,
    count: u64,
}

impl<const N: usize> ser::SerializeMap for Map<'_, N> {
    type Ok = ();
    type Error = HashFailure;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), HashFailure> {
        key.serialize(Hasher {
            stream: &mut self.entry,
            levels_left: self.hasher.levels_left,
        })
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), HashFailure> {
        self.serialize_key(value)?;
        self.sum = self.sum.wrapping_add(self.entry.take());
        self.count += 1;
        Ok(())
    }

    #[inline]
    fn end(self) -> Result<(), HashFailure> {
        self.hasher.stream.put(self.sum.to_le_bytes());
        self.hasher.put(self.count.to_le_bytes())
    }
}
