//! The socket on standalone GNS, over loopback.
#![cfg(feature = "gns")]

#[path = "../support/proxy.rs"]
pub mod proxy;

mod bad_paths;
mod closing;
mod conformance;
mod connecting;
mod listening;
mod messages;
mod plain_gns;
mod resources;
mod rig;
mod sizes;
mod teardown;
