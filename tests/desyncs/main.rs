//! Checksums, verdicts, reports and repair, on the simulated network.

#[path = "../support/disk.rs"]
pub mod disk;
#[path = "../support/party.rs"]
pub mod party;
#[path = "../support/table/mod.rs"]
pub mod table;

mod news;
mod payloads;
mod repair;
mod reports;
mod verdicts;
