//! Bounds the stack, the memory and the time that decoding a peer's bytes takes.
//!
//! No format counts these, so each piece of serde's machinery is wrapped in one that does.
//! Levels are counted, and not bytes of stack, because every build must refuse the same commands.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::error::{CodecError, Problem};

/// As for checksums. Each container, `Some`, newtype and variant with data is one level.
pub(super) const MAX_DEPTH: usize = 128;
/// The least that an element counts for, so that time is bounded along with memory.
const ELEMENT_BYTES: u64 = 32;
/// How much memory each encoded byte pays for.
const BYTES_PER_BYTE: u64 = 64;

/// The memory that a value's collections may take on top of what its encoded size pays for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DecodeAllowance(u64);

impl DecodeAllowance {
    /// For an input, a command or a message.
    pub(crate) const MESSAGE: Self = Self(4 << 20);
    /// For a world or its settings.
    pub(crate) const SAVE: Self = Self(256 << 20);

    pub(super) fn for_bytes(self, len: usize) -> u64 {
        self.0 + BYTES_PER_BYTE * len as u64
    }

    /// How many elements that take no bytes a writer may give.
    pub(super) fn empty_elements(self) -> u64 {
        self.0 / ELEMENT_BYTES / 2
    }
}

pub(super) struct Guard {
    max_depth: usize,
    levels_left: Cell<usize>,
    /// The room that the next value has in its parent. A larger value is behind a pointer.
    paid_bytes: Cell<usize>,
    max_bytes: u64,
    bytes_left: Cell<u64>,
    /// Postcard's errors carry no text, and a visitor may swallow one.
    breach: Cell<Option<Problem>>,
}

impl Guard {
    pub(super) fn new(max_depth: usize, max_bytes: u64) -> Self {
        Self {
            max_depth,
            levels_left: Cell::new(max_depth),
            paid_bytes: Cell::new(0),
            max_bytes,
            bytes_left: Cell::new(max_bytes),
            breach: Cell::new(None),
        }
    }

    pub(super) fn read<'de, T, D>(self, source: D) -> Result<T, CodecError>
    where
        T: Deserialize<'de>,
        D: Deserializer<'de, Error: Into<CodecError>>,
    {
        let value = Nested(PhantomData, &self).deserialize(source);
        match self.breach.take() {
            Some(problem) => Err(problem.into()),
            None => value.map_err(Into::into),
        }
    }

    #[cold]
    fn refuse<E: de::Error>(&self, problem: Problem) -> E {
        self.breach.set(Some(problem));
        E::custom("over a limit")
    }

    #[inline]
    fn charge<E: de::Error>(&self, bytes: u64) -> Result<(), E> {
        match self.bytes_left.get().checked_sub(bytes) {
            Some(left) => self.bytes_left.set(left),
            None => return Err(self.refuse(Problem::TooMuchMemory(self.max_bytes))),
        }
        Ok(())
    }

    /// Charges for an element that has been read, and fails at once if those `ahead` can't be paid for.
    #[inline]
    fn charge_element<T, E: de::Error>(&self, ahead: Option<usize>) -> Result<(), E> {
        let bytes = ELEMENT_BYTES.max(size_of::<T>() as u64);
        let wanted = bytes.saturating_mul(ahead.unwrap_or(0) as u64);
        self.charge(if wanted > self.bytes_left.get() {
            wanted
        } else {
            bytes
        })
    }

    /// A claimed length, cut to what could be paid for, since a collection may reserve by it.
    fn hint(&self, claimed: Option<usize>) -> Option<usize> {
        claimed.map(|len| (len as u64).min(self.bytes_left.get() / ELEMENT_BYTES) as usize)
    }

    #[inline]
    fn one_level_down<T, E: de::Error>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let left = self.levels_left.get();
        if left == 0 {
            return Err(self.refuse(Problem::TooDeep(self.max_depth)));
        }
        self.levels_left.set(left - 1);
        let value = read();
        self.levels_left.set(left);
        value
    }

    #[inline]
    fn charge_if_boxed<T, E: de::Error>(&self) -> Result<(), E> {
        if size_of::<T>() as u64 > ELEMENT_BYTES && size_of::<T>() > self.paid_bytes.get() {
            self.paid_bytes.set(size_of::<T>());
            self.charge(size_of::<T>() as u64)?;
        }
        Ok(())
    }
}

/// Two words, which pass in registers.
struct Nested<'a, T>(T, &'a Guard);

/// A visitor, or its access to a container. In a collection the bytes, and not the type, give the length.
struct Visiting<'a, T, const IS_COLLECTION: bool>(T, &'a Guard);

macro_rules! requests {
    ($is_collection:literal: $($method:ident($($name:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.1.charge_if_boxed::<V::Value, Self::Error>()?;
            self.0.$method($($name,)* Visiting::<V, $is_collection>(visitor, self.1))
        }
    )*};
}

macro_rules! leaves {
    ($($method:ident($($type:ty)?))*) => {$(
        leaves!(@ $method $(value: $type)?);
    )*};
    (@ $method:ident $($value:ident: $type:ty)?) => {
        #[inline]
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?)
        }
    };
}

pub(super) type KnownNames = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Nested<'_, D> {
    type Error = D::Error;

    requests! { true:
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_unit() deserialize_bool()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf() deserialize_seq() deserialize_map()
    }

    requests! { false:
        deserialize_option()
        deserialize_tuple(len: usize)
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: KnownNames)
        deserialize_enum(name: &'static str, variants: KnownNames)
    }

    fn is_human_readable(&self) -> bool {
        self.0.is_human_readable()
    }
}

impl<'de, V: Visitor<'de>, const IS_COLLECTION: bool> Visitor<'de>
    for Visiting<'_, V, IS_COLLECTION>
{
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    leaves! {
        visit_unit() visit_none() visit_bool(bool) visit_f32(f32) visit_f64(f64) visit_char(char)
        visit_i8(i8) visit_i16(i16) visit_i32(i32) visit_i64(i64) visit_i128(i128)
        visit_u8(u8) visit_u16(u16) visit_u32(u32) visit_u64(u64) visit_u128(u128)
        visit_str(&str) visit_borrowed_str(&'de str) visit_string(String)
        visit_bytes(&[u8]) visit_borrowed_bytes(&'de [u8]) visit_byte_buf(Vec<u8>)
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.1
            .one_level_down(|| self.0.visit_some(Nested(inner, self.1)))
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<V::Value, D::Error> {
        self.1
            .one_level_down(|| self.0.visit_newtype_struct(Nested(inner, self.1)))
    }

    #[inline]
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        let items = Visiting::<A, IS_COLLECTION>(items, self.1);
        self.1.one_level_down(|| self.0.visit_seq(items))
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        let entries = Visiting::<A, IS_COLLECTION>(entries, self.1);
        self.1.one_level_down(|| self.0.visit_map(entries))
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, variant: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(Nested(variant, self.1))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Nested<'_, S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<S::Value, D::Error> {
        self.1.paid_bytes.set(size_of::<S::Value>());
        self.0.deserialize(Nested(source, self.1))
    }
}

impl<'de, A: SeqAccess<'de>, const IS_COLLECTION: bool> SeqAccess<'de>
    for Visiting<'_, A, IS_COLLECTION>
{
    type Error = A::Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let element = self.0.next_element_seed(Nested(seed, self.1))?;
        if IS_COLLECTION && element.is_some() {
            self.1
                .charge_element::<S::Value, A::Error>(self.0.size_hint())?;
        }
        Ok(element)
    }

    fn size_hint(&self) -> Option<usize> {
        self.1.hint(self.0.size_hint())
    }
}

impl<'de, A: MapAccess<'de>, const IS_COLLECTION: bool> MapAccess<'de>
    for Visiting<'_, A, IS_COLLECTION>
{
    type Error = A::Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let key = self.0.next_key_seed(Nested(seed, self.1))?;
        if key.is_some() {
            self.1
                .charge_element::<S::Value, A::Error>(self.0.size_hint())?;
        }
        Ok(key)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        if IS_COLLECTION {
            self.1.charge::<A::Error>(size_of::<S::Value>() as u64)?;
        }
        self.0.next_value_seed(Nested(seed, self.1))
    }

    fn size_hint(&self) -> Option<usize> {
        self.1.hint(self.0.size_hint())
    }
}

impl<'a, 'de, A: EnumAccess<'de>> EnumAccess<'de> for Nested<'a, A> {
    type Error = A::Error;
    type Variant = Nested<'a, A::Variant>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (index, data) = self.0.variant_seed(seed)?;
        Ok((index, Nested(data, self.1)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Nested<'_, A> {
    type Error = A::Error;

    #[inline]
    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.1
            .one_level_down(|| self.0.newtype_variant_seed(Nested(seed, self.1)))
    }

    requests! { false:
        tuple_variant(len: usize)
        struct_variant(fields: KnownNames)
    }
}
