//! Announces a host on the LAN and finds such hosts, over mDNS.
//!
//! A host passes its listener through [`announce`]. A menu polls a [`Browser`].

mod announce;
pub(crate) mod announcement;
mod browser;
mod daemon;

pub use announce::{Announced, announce};
pub use browser::{Browser, FoundHost};
pub use daemon::DiscoveryError;
