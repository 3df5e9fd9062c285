//! Whole matches on the simulated network, in virtual time.

#[path = "../support/allocations.rs"]
pub mod allocations;
#[path = "../support/disk.rs"]
pub mod disk;
#[path = "../support/table/mod.rs"]
pub mod table;

mod big_worlds;
mod deferred;
mod game_settings;
mod home_line;
mod identity;
mod joining;
mod leaving;
mod lobby;
mod migration;
mod migration_carries;
mod pacing;
mod paused_saves;
mod play;
mod prediction;
mod predictor;
mod relay;
mod rematch;
mod saves;
mod seats;
mod speed;
mod stalls;
mod strict;
mod taps;
