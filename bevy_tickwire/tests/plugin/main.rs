//! The plugin in headless apps, on the simulated network in virtual time.

mod churn;
mod example;
mod formats;
mod lifecycle;
mod matches;
mod mistakes;
mod prediction;
mod skirmish;
mod table;

// The example's files, which name each other by these paths.
#[cfg(feature = "gns")]
#[path = "../../example/src/controls.rs"]
mod controls;
#[cfg(feature = "gns")]
#[path = "../../example/src/net.rs"]
mod net;
#[path = "../../example/src/rules.rs"]
mod rules;
