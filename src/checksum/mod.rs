//! Hashes game state, and says where two states differ.

mod diff;
mod dump;
mod error;
mod hash;
mod parts;
mod scheme;
mod stream;
pub(crate) mod verdict;

pub(crate) use diff::{ABSENT, Row, outline};
pub use diff::{Diff, Difference, diff};
pub use dump::{Dump, DumpError};
pub(crate) use dump::{
    DumpBuilder, HeldDump, MAX_DUMP_BYTES, MAX_EXCERPT_BYTES, MAX_OUTLINE_BYTES,
    MAX_SELECTION_BYTES, select,
};
pub use error::ChecksumError;
pub use hash::of;
pub(crate) use parts::PartSums;
pub(crate) use scheme::Scheme;
pub use verdict::Verdict;
pub(crate) use verdict::{MAX_PARTS, plurality};
