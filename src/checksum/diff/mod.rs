//! Finds the fields in which two dumps differ.

mod align;
mod outcome;
mod outline;
mod pairs;
#[cfg(test)]
mod tests;
mod walk;

pub(crate) use outcome::ABSENT;
pub use outcome::{Diff, Difference};
pub(crate) use outline::Row;
pub use walk::diff;
pub(crate) use walk::outline;
