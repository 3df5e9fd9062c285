//! The message endpoint, on the simulated network and over real sockets.

#[path = "../support/allocations.rs"]
pub mod allocations;
#[path = "../support/figures.rs"]
pub mod figures;
#[cfg(feature = "gns")]
#[path = "../support/process.rs"]
pub mod process;
#[cfg(feature = "gns")]
#[path = "../support/proxy.rs"]
pub mod proxy;

mod admission;
mod closing;
mod congestion;
mod content;
mod dialling;
#[cfg(feature = "gns")]
mod examples;
mod format;
mod hostile;
mod keyed;
mod lanes;
mod line;
mod liveness;
mod passwords;
mod payloads;
mod raw;
#[cfg(feature = "gns")]
mod real;
mod rig;
mod transfers;
