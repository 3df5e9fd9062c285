//! Real sockets on the networks that players have, between network namespaces that these tests make.
#![cfg(all(feature = "gns", target_os = "linux"))]

#[path = "../support/lan.rs"]
pub mod lan;
#[path = "../support/process.rs"]
pub mod process;

mod addresses;
mod download;
#[cfg(feature = "cli")]
mod nat;
mod tunnels;
