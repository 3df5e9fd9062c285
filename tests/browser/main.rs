//! The web example in headless Chromium. `scripts/cross` builds it, and then runs these.
#![cfg(all(feature = "websocket", feature = "gns", unix))]

#[path = "../processes/arena.rs"]
#[allow(dead_code, unused_macros, unused_imports)]
mod arena;
#[path = "../support/nginx.rs"]
pub mod nginx;
#[path = "../support/process.rs"]
pub mod process;
#[path = "../../examples/arena/world.rs"]
pub mod world;

mod chromium;
mod host;
mod scenarios;
