//! Whole matches on the simulated network, in virtual time.

#[path = "../support/table/mod.rs"]
pub mod table;

mod game_settings;
mod joining;
mod leaving;
mod lobby;
mod pacing;
mod play;
mod relay;
mod stalls;
mod strict;
