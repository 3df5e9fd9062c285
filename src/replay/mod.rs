//! The file that a match is recorded to.

#[cfg(test)]
mod allocation_tests;
mod batch;
mod block;
#[cfg(target_family = "wasm")]
mod direct;
mod error;
mod inspector;
mod playback;
mod reader;
mod record;
#[cfg(not(target_family = "wasm"))]
mod recorder;
pub(crate) mod signature;
mod tape;
#[cfg(test)]
mod tests;

#[cfg(target_family = "wasm")]
pub(crate) use direct::Recorder;
pub use error::{RecordError, ReplayError};
pub use inspector::{Entry, Inspector};
pub(crate) use playback::Playback;
#[cfg(test)]
pub(crate) use reader::ReplayReader;
pub(crate) use record::{Header, Record};
#[cfg(not(target_family = "wasm"))]
pub(crate) use recorder::Recorder;
pub(crate) use tape::{Recording, Tape};
