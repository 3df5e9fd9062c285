//! A state written down with its field names, for finding out where it differs from another.

mod builder;
mod encoder;
mod format;
mod names;

pub(crate) use builder::DumpBuilder;
pub(crate) use format::MAX_DUMP_BYTES;
