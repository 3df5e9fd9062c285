//! Whole matches on the simulated network, in virtual time.

#[path = "../support/table/mod.rs"]
pub mod table;

mod game_settings;
mod identity;
mod joining;
mod leaving;
mod lobby;
mod pacing;
mod play;
mod relay;
mod rematch;
mod saves;
mod seats;
mod stalls;
mod strict;
mod taps;
