//! The constants of the dump format, which `docs/formats-files.md` describes.

use crate::checksum::error::MAX_DEPTH;

pub(super) const MAGIC: [u8; 4] = *b"TWDP";
pub(super) const VERSION: u64 = 1;
/// The version of a dump that holds only pieces of its state.
pub(super) const EXCERPT_VERSION: u64 = 2;

/// A variant and the tuple or struct in it are one level of the state, but two in a dump.
pub(super) const MAX_LEVELS: usize = 2 * MAX_DEPTH + 1;
/// The most bytes in a dump.
pub(crate) const MAX_DUMP_BYTES: usize = 64 << 20;
/// The most distinct field and variant names in a dump.
pub(super) const MAX_NAMES: usize = 65_536;
/// Longer field and variant names are cut to this.
pub(super) const MAX_NAME_BYTES: usize = 256;

/// The first byte of each value.
pub(super) mod tag {
    pub const UNIT: u8 = 0;
    pub const NONE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const TRUE: u8 = 3;
    /// The wider unsigned integers follow in order, up to `U128`.
    pub const U8: u8 = 4;
    pub const U64: u8 = 7;
    pub const U128: u8 = 8;
    /// The wider signed integers follow in order, up to `I128`.
    pub const I8: u8 = 9;
    pub const I64: u8 = 12;
    pub const I128: u8 = 13;
    pub const F32: u8 = 14;
    pub const F64: u8 = 15;
    pub const CHAR: u8 = 16;
    pub const TEXT: u8 = 17;
    pub const BYTES: u8 = 18;
    pub const SOME: u8 = 19;
    pub const SEQUENCE: u8 = 20;
    pub const TUPLE: u8 = 21;
    pub const MAP: u8 = 22;
    pub const STRUCT: u8 = 23;
    pub const VARIANT: u8 = 24;
    /// Spans, and then a container or a text that holds only the items in them.
    pub const EXCERPT: u8 = 25;
    /// Added to the tag of a container whose end is missing.
    pub const TRUNCATED: u8 = 0x80;
}
