//! Tries to break whole matches: the seeded simulation, misbehaving clients, and the bugs they found.

#[path = "../support/allocations.rs"]
pub mod allocations;
#[path = "../support/table/mod.rs"]
pub mod table;

mod memory;
mod misbehaving;
mod regressions;
mod simulation;
