//! Recording and playback through a session.

#[path = "../support/allocations.rs"]
pub mod allocations;
#[path = "../support/disk.rs"]
pub mod disk;
#[path = "../support/party.rs"]
pub mod party;
#[path = "../support/table/mod.rs"]
pub mod table;

mod damage;
mod golden;
mod golden_2;
mod length;
mod playback;
mod recording;
mod viewer;
