//! A serde `Serializer` that writes one part of a dump, and stops cleanly when room runs out.

use std::fmt;

use serde::ser::{self, Serialize};

use super::format::tag;
use super::names::Names;
use crate::checksum::error::MAX_DEPTH;
use crate::checksum::scheme::is_hash_table;
use crate::wire::Writer;

/// The most that one step writes unchecked: a tag and a 128-bit integer.
const STEP_BYTES: usize = 17;
/// How much a container's length can grow beyond the one byte that is left for it. Past 256 MiB it
/// grows by more, which the room that each part leaves free makes up for.
const LENGTH_GROWTH_BYTES: usize = 3;

/// Writing stopped, and what was written stands as a truncated value.
#[derive(Debug, thiserror::Error)]
#[error("the dump is truncated here")]
pub(super) struct Truncation;

impl ser::Error for Truncation {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

pub(super) struct Encoder<'n> {
    out: Vec<u8>,
    names: &'n mut Names,
    /// What `out` may grow to. New names and open containers take from it.
    room_bytes: usize,
    levels_left: usize,
}

/// Encodes as much of `value` as fits `room_bytes`, new names included, and says if that was all.
pub(super) fn encode<T: Serialize + ?Sized>(
    value: &T,
    names: &mut Names,
    room_bytes: usize,
) -> (Vec<u8>, bool) {
    let mut encoder = Encoder {
        out: Vec::new(),
        names,
        room_bytes,
        levels_left: MAX_DEPTH,
    };
    let whole = value.serialize(&mut encoder).is_ok();
    (encoder.out, whole)
}

impl<'n> Encoder<'n> {
    #[inline]
    fn need(&self, bytes: usize) -> Result<(), Truncation> {
        if self.out.len() + bytes > self.room_bytes {
            return Err(Truncation);
        }
        Ok(())
    }

    #[inline]
    fn start(&mut self, tag: u8) -> Result<&mut Vec<u8>, Truncation> {
        self.need(STEP_BYTES)?;
        self.out.push(tag);
        Ok(&mut self.out)
    }

    #[inline]
    fn fixed(&mut self, tag: u8, bytes: &[u8]) -> Result<(), Truncation> {
        self.start(tag)?.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn number(&mut self, name: &'static str) -> Result<u64, Truncation> {
        let number = self
            .names
            .number(name, &mut self.room_bytes, self.out.len());
        number.map(u64::from).ok_or(Truncation)
    }

    /// Starts a container, and returns where its body begins.
    #[inline]
    fn open(&mut self, tag: u8) -> Result<usize, Truncation> {
        self.start(tag)?.push(0);
        self.room_bytes -= LENGTH_GROWTH_BYTES;
        Ok(self.out.len())
    }

    #[inline]
    fn close(&mut self, body: usize, whole: bool) {
        self.room_bytes += LENGTH_GROWTH_BYTES;
        if !whole {
            self.out[body - 2] |= tag::TRUNCATED;
        }
        match self.out.len() - body {
            len @ ..0x80 => self.out[body - 1] = len as u8,
            len => self.widen_length(body, len),
        }
    }

    fn widen_length(&mut self, body: usize, len: usize) {
        let mut length = Vec::new();
        length.put_varint(len as u64);
        self.out.splice(body - 1..body, length);
    }

    #[inline]
    fn container<'a>(&'a mut self, tag: u8) -> Result<OpenContainer<'a, 'n>, Truncation> {
        let levels_left = self.levels_left.checked_sub(1).ok_or(Truncation)?;
        let body = self.open(tag)?;
        self.levels_left = levels_left;
        Ok(OpenContainer {
            encoder: self,
            body,
            inner_body: None,
            item: body,
            whole: false,
        })
    }

    #[inline]
    fn variant<'a>(
        &'a mut self,
        index: u32,
        name: &'static str,
    ) -> Result<OpenContainer<'a, 'n>, Truncation> {
        let name = self.number(name)?;
        let variant = self.container(tag::VARIANT)?;
        variant.encoder.out.put_varint(name);
        variant.encoder.out.put_varint(index.into());
        Ok(variant)
    }
}

/// An open container. An error unwinds through the game's `Serialize` code without calling `end`,
/// so it is dropping that closes it.
pub(super) struct OpenContainer<'a, 'n> {
    encoder: &'a mut Encoder<'n>,
    body: usize,
    /// The tuple or struct inside a variant.
    inner_body: Option<usize>,
    /// Where the current field's name or entry's key begins.
    item: usize,
    whole: bool,
}

impl OpenContainer<'_, '_> {
    #[inline]
    fn holding(mut self, tag: u8) -> Result<Self, Truncation> {
        self.inner_body = Some(self.encoder.open(tag)?);
        Ok(self)
    }

    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Truncation> {
        value.serialize(&mut *self.encoder)
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<(), Truncation> {
        let name = self.encoder.number(name)?;
        self.item = self.encoder.out.len();
        self.encoder.out.put_varint(name);
        self.keyed_value(value)
    }

    /// Takes the name or key back if none of its value fits.
    #[inline]
    fn keyed_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Truncation> {
        let start = self.encoder.out.len();
        self.element(value).inspect_err(|_| {
            if self.encoder.out.len() == start {
                self.encoder.out.truncate(self.item);
            }
        })
    }

    #[inline]
    fn finish(mut self) -> Result<(), Truncation> {
        self.whole = true;
        Ok(())
    }

    #[inline]
    fn finish_with<T: Serialize + ?Sized>(mut self, value: &T) -> Result<(), Truncation> {
        self.element(value)?;
        self.finish()
    }
}

impl Drop for OpenContainer<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(body) = self.inner_body {
            self.encoder.close(body, self.whole);
        }
        self.encoder.close(self.body, self.whole);
        self.encoder.levels_left += 1;
    }
}

macro_rules! varints {
    ($first:path, $put:ident: $($method:ident($int:ty)),*) => {$(
        #[inline]
        fn $method(self, value: $int) -> Result<(), Truncation> {
            self.start($first + size_of::<$int>().ilog2() as u8)?.$put(value.into());
            Ok(())
        }
    )*};
}

macro_rules! fixed {
    ($($method:ident($number:ty) => $tag:path),*) => {$(
        #[inline]
        fn $method(self, value: $number) -> Result<(), Truncation> {
            self.fixed($tag, &value.to_le_bytes())
        }
    )*};
}

impl<'a, 'n> ser::Serializer for &'a mut Encoder<'n> {
    type Ok = ();
    type Error = Truncation;
    type SerializeSeq = OpenContainer<'a, 'n>;
    type SerializeTuple = OpenContainer<'a, 'n>;
    type SerializeTupleStruct = OpenContainer<'a, 'n>;
    type SerializeTupleVariant = OpenContainer<'a, 'n>;
    type SerializeMap = OpenContainer<'a, 'n>;
    type SerializeStruct = OpenContainer<'a, 'n>;
    type SerializeStructVariant = OpenContainer<'a, 'n>;

    varints!(tag::U8, put_varint: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    varints!(tag::I8, put_signed: serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));
    fixed!(serialize_u128(u128) => tag::U128, serialize_i128(i128) => tag::I128);
    fixed!(serialize_f32(f32) => tag::F32, serialize_f64(f64) => tag::F64);

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Truncation> {
        self.fixed(if value { tag::TRUE } else { tag::FALSE }, &[])
    }

    fn serialize_char(self, value: char) -> Result<(), Truncation> {
        self.start(tag::CHAR)?.put_varint(value.into());
        Ok(())
    }

    fn serialize_str(self, value: &str) -> Result<(), Truncation> {
        self.need(STEP_BYTES + value.len())?;
        self.start(tag::TEXT)?.put_text(value);
        Ok(())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<(), Truncation> {
        let body = self.open(tag::BYTES)?;
        let fitting = value.len().min(self.room_bytes - body);
        self.out.extend_from_slice(&value[..fitting]);
        self.close(body, fitting == value.len());
        (fitting == value.len()).then_some(()).ok_or(Truncation)
    }

    #[inline]
    fn serialize_none(self) -> Result<(), Truncation> {
        self.fixed(tag::NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Truncation> {
        self.container(tag::SOME)?.finish_with(value)
    }

    fn serialize_unit(self) -> Result<(), Truncation> {
        self.fixed(tag::UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Truncation> {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
    ) -> Result<(), Truncation> {
        // It holds nothing, so the checksum doesn't count it as a level.
        self.levels_left += 1;
        let written = self.variant(index, name).and_then(OpenContainer::finish);
        self.levels_left -= 1;
        written
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), Truncation> {
        self.levels_left = self.levels_left.checked_sub(1).ok_or(Truncation)?;
        let written = value.serialize(&mut *self);
        self.levels_left += 1;
        written
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Result<(), Truncation> {
        self.variant(index, name)?.finish_with(value)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<OpenContainer<'a, 'n>, Truncation> {
        self.container(tag::SEQUENCE)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Truncation> {
        if is_hash_table::<I>() {
            return self.collect_map(items.into_iter().map(|item| (item, ())));
        }
        let mut sequence = self.container(tag::SEQUENCE)?;
        items
            .into_iter()
            .try_for_each(|item| sequence.element(&item))?;
        sequence.finish()
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<OpenContainer<'a, 'n>, Truncation> {
        self.container(tag::TUPLE)
    }

    #[inline]
    fn serialize_tuple_struct(
        self,
        _: &'static str,
        len: usize,
    ) -> Result<OpenContainer<'a, 'n>, Truncation> {
        self.serialize_tuple(len)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        _: usize,
    ) -> Result<OpenContainer<'a, 'n>, Truncation> {
        self.variant(index, name)?.holding(tag::TUPLE)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<OpenContainer<'a, 'n>, Truncation> {
        self.container(tag::MAP)
    }

    #[inline]
    fn serialize_struct(
        self,
        _: &'static str,
        _: usize,
    ) -> Result<OpenContainer<'a, 'n>, Truncation> {
        self.container(tag::STRUCT)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        _: usize,
    ) -> Result<OpenContainer<'a, 'n>, Truncation> {
        self.variant(index, name)?.holding(tag::STRUCT)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compound {
    ($($trait:ident::$method:ident($($name:ident)?) => $write:ident;)*) => {$(
        impl ser::$trait for OpenContainer<'_, '_> {
            type Ok = ();
            type Error = Truncation;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<(), Truncation> {
                self.$write($($name,)? value)
            }

            #[inline]
            fn end(self) -> Result<(), Truncation> {
                self.finish()
            }
        }
    )*};
}

compound! {
    SerializeSeq::serialize_element() => element;
    SerializeTuple::serialize_element() => element;
    SerializeTupleStruct::serialize_field() => element;
    SerializeTupleVariant::serialize_field() => element;
    SerializeStruct::serialize_field(name) => field;
    SerializeStructVariant::serialize_field(name) => field;
}

impl ser::SerializeMap for OpenContainer<'_, '_> {
    type Ok = ();
    type Error = Truncation;

    /// Half a key would match nothing, so it is taken back.
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Truncation> {
        self.item = self.encoder.out.len();
        self.element(key)
            .inspect_err(|_| self.encoder.out.truncate(self.item))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Truncation> {
        self.keyed_value(value)
    }

    fn end(self) -> Result<(), Truncation> {
        self.finish()
    }
}
