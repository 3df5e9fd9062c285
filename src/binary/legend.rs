//! The format of the legend that follows a value's postcard bytes. `docs/formats-files.md` describes it.
//!
//! A legend is a list of *nodes*, each a kind of value and perhaps a name. A node sits in a *slot*: a place in the
//! type, such as "the second field of the elements of this list". A value has the node that its slot had last,
//! unless a *switch* says otherwise. So a million units have the legend of one.

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The slot of the value itself.
pub(super) const ROOT: u32 = 0;

/// The slot of what is inside a node: its first field, its elements or its variants.
#[inline]
pub(super) fn inside(node: u32) -> u32 {
    2 * node + 1
}

/// The slot of what follows a node: the next field, or a key's value.
#[inline]
pub(super) fn after(node: u32) -> u32 {
    2 * node + 2
}

/// A node's first byte is its kind and these.
pub(super) mod head {
    pub const KIND: u8 = 0x1f;
    pub const NAMED: u8 = 0x20;
    pub const PLACE: u8 = 0xc0;
    /// In the root slot, if it is the first node.
    pub const INSIDE_PREVIOUS: u8 = 0;
    pub const AFTER_PREVIOUS: u8 = 0x40;
    pub const IN_SLOT: u8 = 0x80;
    /// For a type that contains itself: the node's slot, then the slot that describes what is inside it.
    pub const RECURRING: u8 = 0xc0;
    /// In place of a node: the rest of the legend is switches.
    pub const SWITCHES: u8 = 0xff;
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(super) enum NodeKind { $($(#[$doc])* $kind,)* }

        impl NodeKind {
            pub(super) fn from_code(code: u8) -> Option<Self> {
                [$(Self::$kind),*].get(usize::from(code)).copied()
            }
        }
    };
}

kinds! {
    Unit Bool U8 U16 U32 U64 U128 I8 I16 I32 I64 I128 F32 F64 Char Text Bytes
    Option Sequence Map Tuple Struct Enum
    /// Inside an enum, and chosen by the index in the value's bytes. Inside it is the variant's name and content.
    Variant
    /// After the last field of a tuple or a struct.
    End
}

/// Ties a legend to the length of its value, and tells it from the end of bytes that have none.
fn seal(value_len: usize, legend: &[u8]) -> [u8; 4] {
    (xxh3_64_with_seed(legend, value_len as u64) as u32).to_le_bytes()
}

pub(super) fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Ends the legend that follows the first `value_len` bytes, so that it can be found from behind.
pub(super) fn close(out: &mut Vec<u8>, value_len: usize) {
    let (end, seal) = (out.len(), seal(value_len, &out[value_len..]));
    put_varint(out, (end - value_len) as u64);
    out[end..].reverse();
    out.extend(seal);
}

/// The value's bytes and its legend, if it has one.
pub(super) fn split(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (mut rest, found) = bytes.split_last_chunk()?;
    let mut len = 0u64;
    for shift in [0, 7, 14, 21, 28] {
        let byte = *rest.split_off_last()?;
        len |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            let (value, legend) = rest.split_at(rest.len().checked_sub(len.try_into().ok()?)?);
            return (len > 0 && seal(value.len(), legend) == *found).then_some((value, legend));
        }
    }
    None
}
