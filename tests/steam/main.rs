//! The Steam back end and lobbies, with a process for each player, against the stand-in in `standin/`.
#![cfg(all(feature = "steam", target_os = "linux"))]

#[path = "../support/process.rs"]
pub mod process;

#[cfg(feature = "gns")]
mod arena;
mod lobbies;
mod matches;
mod outages;
mod own_client;
mod party;
mod reasons;
mod relay;
mod stage;
mod without_steam;
