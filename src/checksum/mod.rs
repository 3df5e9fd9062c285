//! Hashes game state, and says where two states differ.

mod verdict;

pub use verdict::Verdict;
