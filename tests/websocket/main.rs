//! The WebSocket transport over real sockets on loopback, with a real nginx and a foreign client.
#![cfg(feature = "websocket")]

#[cfg(unix)]
#[path = "../support/nginx.rs"]
pub mod nginx;
#[path = "../support/process.rs"]
pub mod process;
#[path = "../support/tcp_path.rs"]
pub mod tcp_path;
#[path = "../../examples/arena/world.rs"]
pub mod world;

mod conformance;
mod dialling;
mod hidden_tab;
mod matches;
mod messages;
#[cfg(unix)]
mod proxied;
mod rig;
mod strangers;
mod table;
#[cfg(any(windows, target_os = "linux"))]
mod windows;
