//! The simulated network, the UDP proxy, and the transports that need no GNS.

mod both;
mod broken;
mod conformance;
mod cost;
mod lifecycle;
mod links;
mod pair;
mod sending;
mod udp_proxy;

#[path = "../support/process.rs"]
pub mod process;
#[path = "../support/proxy.rs"]
pub mod proxy;
