//! A state written down with its field names, for finding out where it differs from another.

mod builder;
mod encoder;
mod format;
mod names;
mod parsed;
mod preview;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use builder::DumpBuilder;
pub(crate) use format::MAX_DUMP_BYTES;
pub use parsed::{Dump, DumpError};
pub(super) use preview::{contrast, preview};
pub(super) use value::{Container, Item, Kind, Value};
