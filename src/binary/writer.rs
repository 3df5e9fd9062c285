//! A serde `Serializer` that writes postcard, shows each value to a scribe, and refuses what can't be read back.

use std::fmt;

use postcard::ser_flavors::Flavor;
use serde::ser::{self, Serialize, Serializer};

use super::error::{CodecError, Problem};
use super::guard::{DecodeAllowance, MAX_DEPTH};
use super::legend::{NodeKind, ROOT};
use super::scribe::{LegendScribe, Noted};

/// Replaces `out` with `value`. Returns the scribe that has seen it.
pub(super) fn write<T: Serialize + ?Sized>(
    value: &T,
    out: &mut Vec<u8>,
    allowance: DecodeAllowance,
) -> Result<LegendScribe, CodecError> {
    out.clear();
    let mut sheet = Sheet {
        postcard: postcard::Serializer {
            output: Appender(std::mem::take(out)),
        },
        scribe: LegendScribe::take(),
        levels_left: MAX_DEPTH,
        empty_elements: 0,
        allowance,
    };
    let written = sheet.put(ROOT, "", value);
    *out = sheet.postcard.output.0;
    written.map(|_| sheet.scribe)
}

struct Appender(Vec<u8>);

impl Flavor for Appender {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    /// Most pieces are varints, for which a call to `memcpy` costs more than it saves.
    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [a] => self.0.push(a),
            [a, b] => self.0.extend_from_slice(&[a, b]),
            [a, b, c] => self.0.extend_from_slice(&[a, b, c]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

struct Sheet {
    postcard: postcard::Serializer<Appender>,
    scribe: LegendScribe,
    levels_left: usize,
    empty_elements: u64,
    allowance: DecodeAllowance,
}

type Written = Result<Noted, CodecError>;

impl Sheet {
    #[inline(always)]
    fn put<T: Serialize + ?Sized>(&mut self, slot: u32, name: &'static str, value: &T) -> Written {
        let sheet = self;
        value.serialize(Pen { sheet, slot, name })
    }

    #[inline(always)]
    fn descend(&mut self) -> Result<(), CodecError> {
        match self.levels_left.checked_sub(1) {
            Some(left) => self.levels_left = left,
            None => return Err(Problem::TooDeep(MAX_DEPTH).into()),
        }
        Ok(())
    }

    #[inline(always)]
    fn put_below<T: Serialize + ?Sized>(
        &mut self,
        slot: u32,
        name: &'static str,
        value: &T,
    ) -> Written {
        self.descend()?;
        let written = self.put(slot, name, value);
        self.levels_left += 1;
        written
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.postcard.output.0.len()
    }

    #[cold]
    fn count_empty_element(&mut self) -> Result<(), CodecError> {
        self.empty_elements += 1;
        match self.allowance.empty_elements() {
            most if self.empty_elements > most => Err(Problem::TooManyEmpty(most).into()),
            _ => Ok(()),
        }
    }
}

/// Writes one value.
struct Pen<'a> {
    sheet: &'a mut Sheet,
    slot: u32,
    /// Of the field or variant that the value is.
    name: &'static str,
}

impl<'a> Pen<'a> {
    #[inline(always)]
    fn note(&mut self, kind: NodeKind, type_name: &'static str) -> Noted {
        self.sheet
            .scribe
            .note(self.slot, self.name, kind, type_name)
    }

    /// Writes a variant's index, and moves on to its content. Returns the enum's node.
    #[inline(always)]
    fn enter_variant(
        &mut self,
        type_name: &'static str,
        index: u32,
        name: &'static str,
    ) -> Written {
        let noted = self.note(NodeKind::Enum, type_name);
        self.sheet.postcard.serialize_u32(index)?;
        self.slot = self.sheet.scribe.variant(noted.inside(), index);
        self.name = name;
        Ok(noted)
    }

    #[inline(always)]
    fn fields(
        mut self,
        kind: NodeKind,
        type_name: &'static str,
    ) -> Result<FieldPen<'a>, CodecError> {
        let whole = self.note(kind, type_name);
        self.sheet.descend()?;
        Ok(FieldPen {
            sheet: self.sheet,
            slot: whole.inside(),
            whole,
        })
    }

    #[inline(always)]
    fn elements(
        mut self,
        kind: NodeKind,
        len: Option<usize>,
    ) -> Result<ElementPen<'a>, CodecError> {
        let Some(announced) = len else {
            return Err(Problem::UnknownLength.into());
        };
        let whole = self.note(kind, "");
        self.sheet.postcard.serialize_u64(announced as u64)?;
        self.sheet.descend()?;
        Ok(ElementPen {
            start: self.sheet.len(),
            sheet: self.sheet,
            whole,
            value_slot: whole.inside(),
            announced,
            given: 0,
        })
    }
}

macro_rules! leaves {
    ($($method:ident($type:ty) $kind:ident)*) => {$(
        #[inline(always)]
        fn $method(mut self, value: $type) -> Written {
            self.sheet.postcard.$method(value)?;
            Ok(self.note(NodeKind::$kind, ""))
        }
    )*};
}

macro_rules! variants_with_fields {
    ($($method:ident $kind:ident)*) => {$(
        #[inline]
        fn $method(
            mut self,
            type_name: &'static str,
            index: u32,
            name: &'static str,
            _: usize,
        ) -> Result<FieldPen<'a>, CodecError> {
            let whole = self.enter_variant(type_name, index, name)?;
            Ok(FieldPen { whole, ..self.fields(NodeKind::$kind, "")? })
        }
    )*};
}

impl<'a> Serializer for Pen<'a> {
    type Ok = Noted;
    type Error = CodecError;
    type SerializeSeq = ElementPen<'a>;
    type SerializeMap = ElementPen<'a>;
    type SerializeTuple = FieldPen<'a>;
    type SerializeTupleStruct = FieldPen<'a>;
    type SerializeTupleVariant = FieldPen<'a>;
    type SerializeStruct = FieldPen<'a>;
    type SerializeStructVariant = FieldPen<'a>;

    leaves! {
        serialize_u8(u8) U8 serialize_u16(u16) U16 serialize_u32(u32) U32 serialize_u64(u64) U64
        serialize_i8(i8) I8 serialize_i16(i16) I16 serialize_i32(i32) I32 serialize_i64(i64) I64
        serialize_u128(u128) U128 serialize_i128(i128) I128 serialize_f32(f32) F32 serialize_f64(f64) F64
        serialize_bool(bool) Bool serialize_char(char) Char serialize_str(&str) Text serialize_bytes(&[u8]) Bytes
        serialize_unit_struct(&'static str) Unit
    }

    variants_with_fields!(serialize_tuple_variant Tuple serialize_struct_variant Struct);

    fn collect_str<T: fmt::Display + ?Sized>(mut self, value: &T) -> Written {
        self.sheet.postcard.collect_str(value)?;
        Ok(self.note(NodeKind::Text, ""))
    }

    #[inline(always)]
    fn serialize_unit(self) -> Written {
        self.serialize_unit_struct("")
    }

    #[inline]
    fn serialize_none(mut self) -> Written {
        self.sheet.postcard.serialize_bool(false)?;
        Ok(self.note(NodeKind::Option, ""))
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Written {
        self.sheet.postcard.serialize_bool(true)?;
        let noted = self.note(NodeKind::Option, "");
        self.sheet
            .put_below(noted.inside(), "", value)
            .map(|_| noted)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Written {
        self.sheet.put_below(self.slot, self.name, value)
    }

    #[inline(always)]
    fn serialize_unit_variant(
        mut self,
        type_name: &'static str,
        index: u32,
        name: &'static str,
    ) -> Written {
        let noted = self.enter_variant(type_name, index, name)?;
        self.serialize_unit().map(|_| noted)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        mut self,
        type_name: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Written {
        let noted = self.enter_variant(type_name, index, name)?;
        self.serialize_newtype_struct("", value).map(|_| noted)
    }

    #[inline]
    fn serialize_seq(self, len: Option<usize>) -> Result<ElementPen<'a>, CodecError> {
        self.elements(NodeKind::Sequence, len)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Written {
        let mut items = items.into_iter();
        let (least, most) = items.size_hint();
        let mut pen = self.serialize_seq(most.filter(|&most| most == least))?;
        // Numbers are all alike, so the scribe need see only the first of a large map's tiles.
        let are_numbers = matches!(
            std::any::type_name::<I::Item>(),
            "&u8"
                | "&u16"
                | "&u32"
                | "&u64"
                | "&i8"
                | "&i16"
                | "&i32"
                | "&i64"
                | "&f32"
                | "&f64"
                | "&bool"
        );
        for item in items
            .by_ref()
            .take(if are_numbers { 1 } else { usize::MAX })
        {
            ser::SerializeSeq::serialize_element(&mut pen, &item)?;
        }
        if are_numbers && pen.given > 0 {
            let mut repeats = 0;
            for item in items {
                item.serialize(&mut pen.sheet.postcard)?;
                repeats += 1;
            }
            pen.given += repeats;
            pen.sheet.scribe.note_repeats(repeats);
        }
        pen.finish()
    }

    #[inline]
    fn serialize_map(self, len: Option<usize>) -> Result<ElementPen<'a>, CodecError> {
        self.elements(NodeKind::Map, len)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<FieldPen<'a>, CodecError> {
        self.fields(NodeKind::Tuple, "")
    }

    #[inline]
    fn serialize_tuple_struct(
        self,
        type_name: &'static str,
        _: usize,
    ) -> Result<FieldPen<'a>, CodecError> {
        self.fields(NodeKind::Tuple, type_name)
    }

    #[inline(always)]
    fn serialize_struct(
        self,
        type_name: &'static str,
        _: usize,
    ) -> Result<FieldPen<'a>, CodecError> {
        self.fields(NodeKind::Struct, type_name)
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Writes the fields of a tuple or a struct.
struct FieldPen<'a> {
    sheet: &'a mut Sheet,
    /// Of the next field.
    slot: u32,
    whole: Noted,
}

macro_rules! field_pens {
    ($($trait:ident::$method:ident($($name:ident)?) as $label:expr;)*) => {$(
        impl ser::$trait for FieldPen<'_> {
            type Ok = Noted;
            type Error = CodecError;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($name: &'static str,)?
                value: &T,
            ) -> Result<(), CodecError> {
                self.slot = self.sheet.put(self.slot, $label, value)?.after();
                Ok(())
            }

            $(fn skip_field(&mut self, $name: &'static str) -> Result<(), CodecError> {
                Err(Problem::SkippedField($name).into())
            })?

            #[inline(always)]
            fn end(self) -> Written {
                self.sheet.scribe.note(self.slot, "", NodeKind::End, "");
                self.sheet.levels_left += 1;
                Ok(self.whole)
            }
        }
    )*};
}

field_pens! {
    SerializeTuple::serialize_element() as "";
    SerializeTupleStruct::serialize_field() as "";
    SerializeTupleVariant::serialize_field() as "";
    SerializeStruct::serialize_field(name) as name;
    SerializeStructVariant::serialize_field(name) as name;
}

/// Writes the elements of a sequence, or the entries of a map.
struct ElementPen<'a> {
    sheet: &'a mut Sheet,
    whole: Noted,
    value_slot: u32,
    /// Where the current element's bytes start.
    start: usize,
    announced: usize,
    given: usize,
}

impl ElementPen<'_> {
    #[inline(always)]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), CodecError> {
        self.sheet.put(self.value_slot, "", value)?;
        self.given += 1;
        if std::mem::replace(&mut self.start, self.sheet.len()) == self.sheet.len() {
            self.sheet.count_empty_element()?;
        }
        Ok(())
    }

    #[inline]
    fn finish(self) -> Written {
        let Self {
            announced, given, ..
        } = self;
        if announced != given {
            return Err(Problem::WrongLength { announced, given }.into());
        }
        self.sheet.levels_left += 1;
        Ok(self.whole)
    }
}

impl ser::SerializeSeq for ElementPen<'_> {
    type Ok = Noted;
    type Error = CodecError;

    #[inline(always)]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), CodecError> {
        self.element(value)
    }

    #[inline]
    fn end(self) -> Written {
        self.finish()
    }
}

impl ser::SerializeMap for ElementPen<'_> {
    type Ok = Noted;
    type Error = CodecError;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), CodecError> {
        self.value_slot = self.sheet.put(self.whole.inside(), "", key)?.after();
        Ok(())
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), CodecError> {
        self.element(value)
    }

    #[inline]
    fn end(self) -> Written {
        self.finish()
    }
}
