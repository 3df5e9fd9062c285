//! A serde `Deserializer` for postcard bytes with a legend. It finds fields and variants by name.

use postcard::de_flavors::Slice;
use serde::de::value::{BorrowedStrDeserializer, SeqAccessDeserializer, SeqDeserializer};
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::error::{CodecError, Problem};
use super::guard::{Guard, KnownNames};
use super::legend::{NodeKind, ROOT, after};
use super::table::LegendTable;

/// What came up while a value was read by its legend.
#[derive(Default)]
pub(super) struct LegendUse {
    asked_for_types: bool,
    ran_out: bool,
    irregular_struct: Option<&'static str>,
    finds_shifts: bool,
    shifted_variant: Option<&'static str>,
}

impl LegendUse {
    /// Also looks for a variant whose index is not its place among those that can be read. That is slow.
    pub(super) fn with_shifts() -> Self {
        Self {
            finds_shifts: true,
            ..Self::default()
        }
    }

    /// Whether the type asked what the bytes hold, as a tagged or an untagged enum does.
    pub(super) fn asked_for_types(&self) -> bool {
        self.asked_for_types
    }

    /// Whether the bytes ended too soon. The type's own code may have turned that into any other error.
    pub(super) fn ran_out(&self) -> bool {
        self.ran_out
    }

    /// Why the value did not survive without its legend, given whether it did with it.
    pub(super) fn cause(self, has_survived: bool) -> Option<Problem> {
        if self.asked_for_types {
            return Some(Problem::NeedsLegend);
        }
        let named_shift = self
            .shifted_variant
            .map(|name| format!("the variant `{name}`"));
        // Aliases can hide which variant it was, but a legend changes nothing else.
        let any_shift = has_survived.then(|| Problem::ShiftedVariant("a variant".to_owned()));
        let irregular = self.irregular_struct.map(Problem::OtherFields);
        named_shift
            .map(Problem::ShiftedVariant)
            .or(irregular)
            .or(any_shift)
    }
}

pub(super) fn read<'de, T: Deserialize<'de>>(
    bytes: &'de [u8],
    legend: &'de [u8],
    guard: Guard,
    uses: &mut LegendUse,
) -> Result<T, CodecError> {
    let mut page = Page {
        postcard: postcard::Deserializer::from_bytes(bytes),
        table: LegendTable::read(legend)?,
        node: 0,
        kind: NodeKind::End,
        uses,
    };
    let value = guard.read(page.next(ROOT)?)?;
    finish(page.postcard).map(|()| value)
}

pub(super) fn finish<'de>(
    postcard: postcard::Deserializer<'de, Slice<'de>>,
) -> Result<(), CodecError> {
    match postcard.finalize()? {
        [] => Ok(()),
        rest => Err(Problem::LeftOver(rest.len()).into()),
    }
}

struct Page<'u, 'de> {
    postcard: postcard::Deserializer<'de, Slice<'de>>,
    table: LegendTable<'de>,
    /// Of the value that is being read. They are here so that a cursor is one word.
    node: u32,
    kind: NodeKind,
    uses: &'u mut LegendUse,
}

impl<'u, 'de> Page<'u, 'de> {
    #[inline(always)]
    fn next(&mut self, slot: u32) -> Result<LegendCursor<'_, 'u, 'de>, CodecError> {
        let (node, kind) = self.table.next(slot)?;
        self.node = node;
        self.kind = kind;
        Ok(LegendCursor { page: self })
    }

    #[inline]
    fn take<T: Deserialize<'de>>(&mut self) -> Result<T, CodecError> {
        T::deserialize(&mut self.postcard).map_err(|error| {
            self.uses.ran_out |= error == postcard::Error::DeserializeUnexpectedEnd;
            error.into()
        })
    }
}

/// Reads one value.
struct LegendCursor<'a, 'u, 'de> {
    page: &'a mut Page<'u, 'de>,
}

impl<'a, 'u, 'de> LegendCursor<'a, 'u, 'de> {
    #[inline]
    fn name(&mut self) -> Result<BorrowedStrDeserializer<'de, CodecError>, CodecError> {
        self.page
            .table
            .name(self.page.node)
            .map(BorrowedStrDeserializer::new)
    }

    /// Reads an enum's index. Returns it, and the variant.
    #[inline]
    fn variant(self) -> Result<(u32, Self), CodecError> {
        let index = self.page.take()?;
        let slot = self.page.table.variant(self.page.node, index)?;
        Ok((index, self.page.next(slot)?))
    }

    #[inline]
    fn fields<T>(
        self,
        type_name: &'static str,
        count: Option<usize>,
        visit: impl FnOnce(&mut FieldCursor<'a, 'u, 'de>) -> Result<T, CodecError>,
    ) -> Result<T, CodecError> {
        let mut fields = FieldCursor {
            slot: self.page.table.inside(self.page.node),
            page: self.page,
            type_name,
            left: count,
            has_ended: false,
        };
        let value = visit(&mut fields)?;
        match fields.advance()? {
            None => Ok(value),
            Some(_) => Err(Problem::OtherFields(type_name).into()),
        }
    }

    #[inline]
    fn elements<T>(
        self,
        visit: impl FnOnce(&mut ElementCursor<'a, 'u, 'de>) -> Result<T, CodecError>,
    ) -> Result<T, CodecError> {
        let mut elements = ElementCursor {
            left: self.page.take()?,
            slot: self.page.table.inside(self.page.node),
            value_slot: ROOT,
            page: self.page,
        };
        let value = visit(&mut elements)?;
        match elements.left {
            0 => Ok(value),
            left => Err(de::Error::custom(format_args!(
                "{left} elements are left over"
            ))),
        }
    }

    /// Gives the visitor whatever was written.
    #[inline(never)]
    fn visit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        match self.page.kind {
            NodeKind::Unit => visitor.visit_unit(),
            NodeKind::Bool => visitor.visit_bool(self.page.take()?),
            NodeKind::U8 => visitor.visit_u8(self.page.take()?),
            NodeKind::U16 => visitor.visit_u16(self.page.take()?),
            NodeKind::U32 => visitor.visit_u32(self.page.take()?),
            NodeKind::U64 => visitor.visit_u64(self.page.take()?),
            NodeKind::U128 => visitor.visit_u128(self.page.take()?),
            NodeKind::I8 => visitor.visit_i8(self.page.take()?),
            NodeKind::I16 => visitor.visit_i16(self.page.take()?),
            NodeKind::I32 => visitor.visit_i32(self.page.take()?),
            NodeKind::I64 => visitor.visit_i64(self.page.take()?),
            NodeKind::I128 => visitor.visit_i128(self.page.take()?),
            NodeKind::F32 => visitor.visit_f32(self.page.take()?),
            NodeKind::F64 => visitor.visit_f64(self.page.take()?),
            NodeKind::Char => visitor.visit_char(self.page.take()?),
            NodeKind::Text => visitor.visit_borrowed_str(self.page.take()?),
            NodeKind::Bytes => visitor.visit_borrowed_bytes(self.page.take()?),
            NodeKind::Option => self.deserialize_option(visitor),
            NodeKind::Sequence => self.elements(|it| visitor.visit_seq(it)),
            NodeKind::Map => self.elements(|it| visitor.visit_map(it)),
            NodeKind::Tuple => self.fields("a tuple", None, |it| visitor.visit_seq(it)),
            NodeKind::Struct => self.fields("a struct", None, |it| visitor.visit_map(it)),
            // Serde buffers an enum only as a map from the variant's name to its content.
            NodeKind::Enum => {
                let (_, mut variant) = self.variant()?;
                visitor.visit_map(VariantEntry {
                    name: Some(variant.name()?),
                    content: Some(variant),
                })
            }
            NodeKind::Variant | NodeKind::End => Err(Problem::DamagedLegend.into()),
        }
    }

    /// For a type that asked for something else than was written.
    #[cold]
    fn mismatch<T>(self, expected: &dyn de::Expected) -> Result<T, CodecError> {
        let found = format!("{:?}", self.page.kind).to_lowercase();
        Err(de::Error::invalid_type(
            de::Unexpected::Other(&found),
            expected,
        ))
    }
}

macro_rules! leaves {
    ($($method:ident $kind:ident $visit:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
            match self.page.kind {
                NodeKind::$kind => visitor.$visit(self.page.take()?),
                _ => self.visit(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for LegendCursor<'_, '_, 'de> {
    type Error = CodecError;

    leaves! {
        deserialize_u8 U8 visit_u8 deserialize_u16 U16 visit_u16 deserialize_u32 U32 visit_u32
        deserialize_i8 I8 visit_i8 deserialize_i16 I16 visit_i16 deserialize_i32 I32 visit_i32
        deserialize_u64 U64 visit_u64 deserialize_u128 U128 visit_u128 deserialize_f32 F32 visit_f32
        deserialize_i64 I64 visit_i64 deserialize_i128 I128 visit_i128 deserialize_f64 F64 visit_f64
        deserialize_bool Bool visit_bool deserialize_char Char visit_char
        deserialize_str Text visit_borrowed_str deserialize_string Text visit_borrowed_str
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        self.page.uses.asked_for_types = true;
        self.visit(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        self.visit(visitor)
    }

    /// An enum with `tag` and `content` writes its tag as a unit variant.
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        if self.page.kind != NodeKind::Enum {
            return self.deserialize_any(visitor);
        }
        self.page.uses.asked_for_types = true;
        let (_, mut variant) = self.variant()?;
        let name = variant.name()?;
        variant.unit_variant()?;
        name.deserialize_identifier(visitor)
    }

    /// `&[u8]` writes itself as a sequence, and reads itself as bytes.
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        if self.page.kind != NodeKind::Sequence {
            return self.visit(visitor);
        }
        let (bytes, slot): (&[u8], _) = (self.page.take()?, self.page.table.inside(self.page.node));
        for _ in bytes {
            let element = self.page.next(slot)?;
            if element.page.kind != NodeKind::U8 {
                return element.mismatch(&"a byte");
            }
        }
        visitor.visit_borrowed_bytes(bytes)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        if self.page.kind != NodeKind::Option {
            return self.mismatch(&visitor);
        }
        let slot = self.page.table.inside(self.page.node);
        match self.page.take()? {
            true => visitor.visit_some(self.page.next(slot)?),
            false => visitor.visit_none(),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        self.unit_variant().and_then(|()| visitor.visit_unit())
    }

    #[inline]
    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        match self.page.kind {
            NodeKind::Sequence => self.elements(|it| visitor.visit_seq(it)),
            NodeKind::Map => self.elements(|it| visitor.visit_seq(EntriesAsPairs(it))),
            NodeKind::Bytes | NodeKind::Text => {
                let bytes = self.page.take::<&[u8]>()?.iter().copied();
                SeqDeserializer::new(bytes).deserialize_seq(visitor)
            }
            _ => self.mismatch(&visitor),
        }
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, CodecError> {
        match self.page.kind {
            NodeKind::Map => self.elements(|it| visitor.visit_map(it)),
            NodeKind::Sequence => self.elements(|it| visitor.visit_map(PairsAsEntries(it))),
            _ => self.mismatch(&visitor),
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        self.deserialize_tuple_struct("a tuple", len, visitor)
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        type_name: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        match self.page.kind {
            NodeKind::Tuple | NodeKind::Struct => {
                self.fields(type_name, Some(len), |it| visitor.visit_seq(it))
            }
            _ => self.mismatch(&visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        type_name: &'static str,
        fields: KnownNames,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        if self.page.kind != NodeKind::Struct
            || self.page.table.is_regular(self.page.node, fields)?
        {
            return self.deserialize_tuple_struct(type_name, fields.len(), visitor);
        }
        self.page.uses.irregular_struct.get_or_insert(type_name);
        self.fields(type_name, None, |it| visitor.visit_map(it))
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: KnownNames,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        if self.page.kind != NodeKind::Enum {
            return self.mismatch(&visitor);
        }
        let (index, variant) = self.variant()?;
        if variant.page.uses.finds_shifts {
            let name = variant.page.table.name(variant.page.node)?;
            let shifted = variants
                .iter()
                .zip(0..)
                .find(|&(&known, place)| known == name && place < index);
            let uses = &mut *variant.page.uses;
            uses.shifted_variant = uses.shifted_variant.or(shifted.map(|(&name, _)| name));
        }
        visitor.visit_enum(variant)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de> EnumAccess<'de> for LegendCursor<'_, '_, 'de> {
    type Error = CodecError;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(
        mut self,
        seed: S,
    ) -> Result<(S::Value, Self), CodecError> {
        Ok((seed.deserialize(self.name()?)?, self))
    }
}

impl<'de> VariantAccess<'de> for LegendCursor<'_, '_, 'de> {
    type Error = CodecError;

    #[inline]
    fn unit_variant(self) -> Result<(), CodecError> {
        match self.page.kind {
            NodeKind::Unit => Ok(()),
            _ => self.mismatch(&"a unit"),
        }
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<S::Value, CodecError> {
        seed.deserialize(self)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(
        self,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        self.deserialize_tuple_struct("a variant", len, visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: KnownNames,
        visitor: V,
    ) -> Result<V::Value, CodecError> {
        self.deserialize_struct("a variant", fields, visitor)
    }
}

/// A variant as a map's only entry.
struct VariantEntry<'a, 'u, 'de> {
    name: Option<BorrowedStrDeserializer<'de, CodecError>>,
    content: Option<LegendCursor<'a, 'u, 'de>>,
}

impl<'de> MapAccess<'de> for VariantEntry<'_, '_, 'de> {
    type Error = CodecError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        self.name
            .take()
            .map(|name| seed.deserialize(name))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, CodecError> {
        seed.deserialize(self.content.take().ok_or(Problem::DamagedLegend)?)
    }
}

/// Reads the fields of a tuple or a struct.
struct FieldCursor<'a, 'u, 'de> {
    page: &'a mut Page<'u, 'de>,
    /// Of the next field.
    slot: u32,
    type_name: &'static str,
    /// How many more the type has, if it goes by position.
    left: Option<usize>,
    has_ended: bool,
}

impl<'u, 'de> FieldCursor<'_, 'u, 'de> {
    #[inline(always)]
    fn advance(&mut self) -> Result<Option<LegendCursor<'_, 'u, 'de>>, CodecError> {
        if self.has_ended {
            return Ok(None);
        }
        let field = self.page.next(self.slot)?;
        self.slot = after(field.page.node);
        self.has_ended = field.page.kind == NodeKind::End;
        Ok((!self.has_ended).then_some(field))
    }
}

impl<'de> SeqAccess<'de> for FieldCursor<'_, '_, 'de> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        let (left, type_name) = (self.left, self.type_name);
        if left == Some(0) {
            return Ok(None);
        }
        self.left = left.map(|left| left - 1);
        match self.advance()? {
            Some(field) => seed.deserialize(field).map(Some),
            // With a field missing, those after it would move up.
            None if left.is_some() => Err(Problem::OtherFields(type_name).into()),
            None => Ok(None),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

impl<'de> MapAccess<'de> for FieldCursor<'_, '_, 'de> {
    type Error = CodecError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        self.advance()?
            .map(|mut field| seed.deserialize(field.name()?))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, CodecError> {
        seed.deserialize(LegendCursor { page: self.page })
    }
}

/// Reads the elements of a sequence, or the entries of a map.
struct ElementCursor<'a, 'u, 'de> {
    page: &'a mut Page<'u, 'de>,
    slot: u32,
    value_slot: u32,
    left: usize,
}

impl<'de> SeqAccess<'de> for ElementCursor<'_, '_, 'de> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        let Some(left) = self.left.checked_sub(1) else {
            return Ok(None);
        };
        let element = self.page.next(self.slot)?;
        self.left = left;
        self.value_slot = after(element.page.node);
        seed.deserialize(element).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> MapAccess<'de> for ElementCursor<'_, '_, 'de> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        self.next_element_seed(seed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, CodecError> {
        seed.deserialize(self.page.next(self.value_slot)?)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

/// Reads a list of pairs as a map. Their postcard is the same, so a type may write one and read the other.
struct PairsAsEntries<'e, 'a, 'u, 'de>(&'e mut ElementCursor<'a, 'u, 'de>);

fn not_a_pair() -> CodecError {
    de::Error::custom("a map and a list can stand for each other only if the list is of pairs")
}

impl<'de> MapAccess<'de> for PairsAsEntries<'_, '_, '_, 'de> {
    type Error = CodecError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        let pairs = &mut *self.0;
        let Some(left) = pairs.left.checked_sub(1) else {
            return Ok(None);
        };
        pairs.left = left;
        let pair = pairs.page.next(pairs.slot)?.page;
        if !matches!(pair.kind, NodeKind::Tuple | NodeKind::Struct) {
            return Err(not_a_pair());
        }
        let key = pair.next(pair.table.inside(pair.node))?;
        pairs.value_slot = after(key.page.node);
        seed.deserialize(key).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, CodecError> {
        let second = self.0.page.next(self.0.value_slot)?;
        let end_slot = after(second.page.node);
        let value = seed.deserialize(second)?;
        match self.0.page.next(end_slot)?.page.kind {
            NodeKind::End => Ok(value),
            _ => Err(not_a_pair()),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.left)
    }
}

/// Reads a map as a list of pairs.
struct EntriesAsPairs<'e, 'a, 'u, 'de>(&'e mut ElementCursor<'a, 'u, 'de>);

impl<'de> SeqAccess<'de> for EntriesAsPairs<'_, '_, '_, 'de> {
    type Error = CodecError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        if self.0.left == 0 {
            return Ok(None);
        }
        let mut entry = EntryAsPair {
            entries: self.0,
            asked: 0,
        };
        let pair = seed.deserialize(SeqAccessDeserializer::new(&mut entry))?;
        match entry.asked {
            2 => Ok(Some(pair)),
            _ => Err(not_a_pair()),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.left)
    }
}

/// Reads a map's next key and its value as the fields of a pair.
struct EntryAsPair<'e, 'a, 'u, 'de> {
    entries: &'e mut ElementCursor<'a, 'u, 'de>,
    asked: u8,
}

impl<'de> SeqAccess<'de> for EntryAsPair<'_, '_, '_, 'de> {
    type Error = CodecError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, CodecError> {
        self.asked = self.asked.saturating_add(1);
        match self.asked {
            1 => self.entries.next_key_seed(seed),
            2 => self.entries.next_value_seed(seed).map(Some),
            _ => Err(not_a_pair()),
        }
    }
}
