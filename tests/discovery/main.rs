//! Announcing and browsing, between network namespaces that these tests make.
#![cfg(all(feature = "discovery", target_os = "linux"))]

mod browsing;
#[cfg(feature = "gns")]
mod migration;

#[path = "../support/lan.rs"]
pub mod lan;
#[path = "../support/process.rs"]
pub mod process;
