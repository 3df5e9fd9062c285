//! The determinism test of a game's rules.

mod examiner;
mod test;
mod world;

pub use test::{DeterminismTest, TestFailure};
pub use world::TestWorld;
