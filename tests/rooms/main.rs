//! A relay with rooms on the simulated network, in virtual time, with a real directory for its worlds.

#[path = "../support/table/mod.rs"]
pub mod table;

mod files;
mod lasting;
mod leading;
mod limits;
mod opening;
mod restarts;
mod venue;
