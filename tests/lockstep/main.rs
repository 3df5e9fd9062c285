//! Whole matches on the simulated network, in virtual time.

#[path = "../support/table.rs"]
pub mod table;

mod pacing;
mod strict;
