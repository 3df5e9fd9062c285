//! A state written down with its field names, for finding out where it differs from another.

mod builder;
mod encoder;
#[cfg(test)]
mod excerpt_tests;
mod format;
mod held;
mod names;
mod parsed;
mod pieces;
mod preview;
mod selection;
mod spans;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use builder::DumpBuilder;
pub(crate) use format::MAX_DUMP_BYTES;
pub(crate) use held::{HeldDump, MAX_EXCERPT_BYTES};
pub use parsed::{Dump, DumpError};
pub(super) use preview::{contrast, contrast_texts, preview};
pub(crate) use selection::{MAX_OUTLINE_BYTES, MAX_SELECTION_BYTES, select};
pub(super) use value::{Container, Item, Kind, Value};
