//! Reads the values of a dump where they lie, so that a parsed dump takes no more memory than its bytes.
//!
//! Reading is inlined for speed, but not in a debug build, where it would take 9 KiB of stack at each
//! level of nesting.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::format::{MAX_LEVELS, tag};
use super::spans::{END, Spans};
use crate::checksum::hash::{bits_32, bits_64};
use crate::wire::{Malformed, Reader};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Value<'a> {
    Unit,
    None,
    Bool(bool),
    Unsigned { value: u128, bits: u8 },
    Signed { value: i128, bits: u8 },
    F32(f32),
    F64(f64),
    Char(char),
    Text(&'a str),
    Container(Container<'a>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind<'a> {
    Bytes,
    /// The bytes of a text, which an excerpt may cut inside a character.
    Text,
    Some,
    Sequence,
    Tuple,
    Map,
    Struct,
    /// It holds one value, or none if it is a unit variant.
    Variant {
        name: &'a str,
        index: u32,
    },
}

impl Kind<'_> {
    /// Whether each item is one byte.
    pub(super) fn is_flat(self) -> bool {
        matches!(self, Self::Bytes | Self::Text)
    }

    pub(crate) fn is_keyed(self) -> bool {
        matches!(self, Self::Map | Self::Struct)
    }

    pub(super) fn fingerprint(self) -> u64 {
        match self {
            Self::Bytes => tag::BYTES.into(),
            Self::Text => tag::TEXT.into(),
            Self::Some => tag::SOME.into(),
            Self::Sequence => tag::SEQUENCE.into(),
            Self::Tuple => tag::TUPLE.into(),
            Self::Map => tag::MAP.into(),
            Self::Struct => tag::STRUCT.into(),
            Self::Variant { name, index } => mix(xxh3_64(name.as_bytes()), index.into()),
        }
    }
}

/// A container, or the rest of one: iterating uses it up.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Container<'a> {
    pub(crate) kind: Kind<'a>,
    /// Whether the dump ran out of room before the container's end.
    pub(crate) truncated: bool,
    /// Encoded, if it is an excerpt.
    spans: Option<&'a [u8]>,
    body: &'a [u8],
    names: &'a [Box<str>],
}

/// Something in a container. The key is a map's key or, as text, a field's name.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Item<'a> {
    pub(crate) key: Option<Value<'a>>,
    pub(crate) value: Value<'a>,
}

fn read_name<'a>(reader: &mut Reader<'_>, names: &'a [Box<str>]) -> Result<&'a str, Malformed> {
    let name = names.get(reader.bounded("a name's number", names.len())?);
    Ok(name.ok_or(Malformed::Invalid("name"))?)
}

fn read_u32(reader: &mut Reader<'_>) -> Result<u32, Malformed> {
    u32::try_from(reader.varint()?).map_err(|_| Malformed::Invalid("32-bit number"))
}

impl<'a> Value<'a> {
    /// Reads a value, but nothing inside a container.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn read(reader: &mut Reader<'a>, names: &'a [Box<str>]) -> Result<Self, Malformed> {
        Ok(match reader.u8()? {
            tag::UNIT => Self::Unit,
            tag::NONE => Self::None,
            tag::FALSE => Self::Bool(false),
            tag::TRUE => Self::Bool(true),
            width @ tag::U8..=tag::U128 => Self::Unsigned {
                value: match width {
                    ..=tag::U64 => reader.varint()?.into(),
                    _ => u128::from_le_bytes(reader.array()?),
                },
                bits: 8 << (width - tag::U8),
            },
            width @ tag::I8..=tag::I128 => Self::Signed {
                value: match width {
                    ..=tag::I64 => reader.signed()?.into(),
                    _ => i128::from_le_bytes(reader.array()?),
                },
                bits: 8 << (width - tag::I8),
            },
            tag::F32 => Self::F32(f32::from_le_bytes(reader.array()?)),
            tag::F64 => Self::F64(f64::from_le_bytes(reader.array()?)),
            tag::CHAR => Self::Char(
                char::from_u32(read_u32(reader)?).ok_or(Malformed::Invalid("character"))?,
            ),
            tag::TEXT => Self::Text(reader.text("a text's length", usize::MAX)?),
            other => Self::Container(Container::read(other, reader, names)?),
        })
    }

    /// Checks everything inside, after which iterating can't meet an error.
    pub(super) fn validate(self, in_excerpt: bool) -> Result<(), Malformed> {
        self.validate_within(MAX_LEVELS, in_excerpt)
    }

    fn validate_within(self, levels_left: usize, in_excerpt: bool) -> Result<(), Malformed> {
        let Self::Container(mut container) = self else {
            return Ok(());
        };
        let levels_left = levels_left
            .checked_sub(1)
            .ok_or(Malformed::Invalid("depth of nesting"))?;
        match container.spans {
            Some(spans) if in_excerpt => drop(Spans::decode(&mut Reader::new(spans))?),
            Some(_) => return Err(Malformed::Invalid("kind of value")),
            None => {}
        }
        let mut count = 0;
        while let Some(item) = container.read_item()? {
            count += 1;
            for value in item.key.into_iter().chain([item.value]) {
                value.validate_within(levels_left, in_excerpt)?;
            }
        }
        match container.kind {
            Kind::Some | Kind::Variant { .. } if count > 1 => Err(Malformed::Invalid("variant")),
            _ => Ok(()),
        }
    }

    /// The value as a container, which a text is too.
    #[inline]
    pub(crate) fn as_container(self) -> Option<Container<'a>> {
        match self {
            Self::Container(container) => Some(container),
            Self::Text(text) => Some(Container {
                kind: Kind::Text,
                ..Container::around(text.as_bytes(), &[])
            }),
            _ => None,
        }
    }

    pub(crate) fn is_excerpt(self) -> bool {
        matches!(self, Self::Container(container) if container.is_excerpt())
    }

    /// A hash that tells apart whatever the checksum does, and types and names as well.
    pub(crate) fn fingerprint(self) -> u64 {
        let hash = |kind: u8, bytes: &[u8]| xxh3_64_with_seed(bytes, kind.into());
        match self {
            Self::Unit => hash(tag::UNIT, &[]),
            Self::None => hash(tag::NONE, &[]),
            Self::Bool(value) => hash(tag::TRUE, &[value.into()]),
            Self::Unsigned { value, bits } => mix(hash(tag::U8, &value.to_le_bytes()), bits.into()),
            Self::Signed { value, bits } => mix(hash(tag::I8, &value.to_le_bytes()), bits.into()),
            Self::F32(value) => mix(tag::F32.into(), bits_32(value).into()),
            Self::F64(value) => mix(tag::F64.into(), bits_64(value)),
            Self::Char(value) => mix(tag::CHAR.into(), value.into()),
            Self::Text(text) => mix(tag::TEXT.into(), xxh3_64(text.as_bytes())),
            Self::Container(container) => container.fingerprint(|_| {}),
        }
    }
}

#[inline]
pub(super) fn mix(first: u64, second: u64) -> u64 {
    xxh3_64(&(u128::from(first) << 64 | u128::from(second)).to_le_bytes())
}

impl<'a> Container<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(tag: u8, reader: &mut Reader<'a>, names: &'a [Box<str>]) -> Result<Self, Malformed> {
        let (spans, tag) = match tag {
            tag::EXCERPT => (
                Some(reader.blob("the spans' length", usize::MAX)?),
                reader.u8()?,
            ),
            _ => (None, tag),
        };
        let mut body = Reader::new(reader.blob("a container's length", usize::MAX)?);
        let kind = match tag & !tag::TRUNCATED {
            tag::BYTES => Kind::Bytes,
            tag::TEXT if spans.is_some() => Kind::Text,
            tag::SOME => Kind::Some,
            tag::SEQUENCE => Kind::Sequence,
            tag::TUPLE => Kind::Tuple,
            tag::MAP => Kind::Map,
            tag::STRUCT => Kind::Struct,
            tag::VARIANT => Kind::Variant {
                name: read_name(&mut body, names)?,
                index: read_u32(&mut body)?,
            },
            _ => return Err(Malformed::Invalid("kind of value")),
        };
        Ok(Self {
            kind,
            truncated: tag & tag::TRUNCATED != 0,
            spans,
            body: body.rest(),
            names,
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read_item(&mut self) -> Result<Option<Item<'a>>, Malformed> {
        if self.body.is_empty() {
            return Ok(None);
        }
        let mut reader = Reader::new(self.body);
        let key = match self.kind {
            Kind::Map => Some(Value::read(&mut reader, self.names)?),
            Kind::Struct => Some(Value::Text(read_name(&mut reader, self.names)?)),
            _ => None,
        };
        let value = match self.kind {
            Kind::Bytes | Kind::Text => Value::Unsigned {
                value: reader.u8()?.into(),
                bits: 8,
            },
            _ => Value::read(&mut reader, self.names)?,
        };
        self.body = reader.rest();
        Ok(Some(Item { key, value }))
    }

    /// A container whose only item is the value in `body`, if there is one.
    pub(super) fn around(body: &'a [u8], names: &'a [Box<str>]) -> Self {
        Self {
            kind: Kind::Some,
            truncated: false,
            spans: None,
            body,
            names,
        }
    }

    /// Whether it holds only the items in its [`spans`](Self::spans).
    pub(crate) fn is_excerpt(&self) -> bool {
        self.spans.is_some()
    }

    pub(crate) fn spans(&self) -> Spans {
        let decode = |spans| Spans::decode(&mut Reader::new(spans)).unwrap_or_default();
        self.spans.map_or_else(Spans::all, decode)
    }

    /// The items that are left, encoded.
    pub(crate) fn body(&self) -> &'a [u8] {
        self.body
    }

    /// The size of the next item's key or name.
    pub(super) fn key_bytes(&self) -> usize {
        let mut reader = Reader::new(self.body);
        match self.kind {
            Kind::Map => drop(Value::read(&mut reader, self.names)),
            Kind::Struct => drop(reader.varint()),
            _ => {}
        }
        self.body.len() - reader.rest().len()
    }

    /// Takes up to `count` items off the front, as a whole container of their own.
    pub(crate) fn split_front(&mut self, count: u64) -> Self {
        let body = self.body;
        let count = usize::try_from(count).unwrap_or(usize::MAX);
        if self.kind.is_flat() {
            self.body = &body[count.min(body.len())..];
        } else {
            self.by_ref().take(count).for_each(drop);
        }
        Self {
            kind: self.kind,
            ..Self::around(&body[..body.len() - self.body.len()], self.names)
        }
    }

    /// The size of the items that are left.
    pub(crate) fn bytes_left(&self) -> usize {
        self.body.len()
    }

    /// What was left when [`bytes_left`](Self::bytes_left) was `bytes_left`.
    pub(crate) fn rest_at(mut self, bytes_left: usize) -> Self {
        self.body = &self.body[self.body.len().saturating_sub(bytes_left)..];
        self
    }

    /// The container's fingerprint. `each` gets those of its items on the way.
    pub(crate) fn fingerprint(self, mut each: impl FnMut(u64)) -> u64 {
        // Unoptimised, a chain of adapters would take twice the stack at each level.
        let (kind, mut items) = (self.kind, 0u64);
        for item in self {
            let item = item.fingerprint();
            each(item);
            items = match kind {
                Kind::Map => items.wrapping_add(item),
                _ => mix(items, item),
            };
        }
        mix(kind.fingerprint(), items)
    }
}

impl Item<'_> {
    /// Its position in a map or a struct. Integer keys keep their order, unless they are huge.
    pub(crate) fn position(self) -> u64 {
        let number = match self.key {
            Some(Value::Unsigned { value, .. }) => u64::try_from(value).ok(),
            Some(Value::Signed { value, .. }) => {
                u64::try_from(value.saturating_add((END / 2).into())).ok()
            }
            _ => None,
        };
        let hashed = || self.key.map_or(0, Value::fingerprint) % END;
        number.filter(|&number| number < END).unwrap_or_else(hashed)
    }

    fn fingerprint(self) -> u64 {
        let value = match self.value {
            Value::Container(container) => container.fingerprint(|_| {}),
            leaf => leaf.fingerprint(),
        };
        self.key.map_or(value, |key| mix(key.fingerprint(), value))
    }
}

impl<'a> Iterator for Container<'a> {
    type Item = Item<'a>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next(&mut self) -> Option<Item<'a>> {
        self.read_item().ok()?
    }
}
