//! The socket on standalone GNS, over loopback.
#![cfg(feature = "gns")]

mod closing;
mod connecting;
mod listening;
mod messages;
mod plain_gns;
mod rig;
