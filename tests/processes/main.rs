//! Whole matches of the `arena` example, with a process for each peer, over GNS on loopback.
#![cfg(all(feature = "gns", unix))]

#[path = "../support/process.rs"]
pub mod process;
#[path = "../support/proxy.rs"]
pub mod proxy;

mod arena;
mod bad_links;
mod command_line;
mod desyncs;
mod migration;
mod replays;
#[cfg(feature = "cli")]
mod rooms;
mod roster;
mod sequels;
mod swarm;
#[cfg(feature = "cli")]
mod tool;
#[cfg(feature = "cli")]
mod websocket;
