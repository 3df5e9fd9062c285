//! A match that lasts: how a relay writes it down, and takes it up again.
//!
//! A [`Chronicle`] is a snapshot and the frames since, with all that only the host knows. Sessions that outlived
//! the relay may have come further. A [`Muster`] hears them, and the relay then takes over as a successor does.

mod chronicle;
mod muster;

pub(crate) use chronicle::{Anchor, Chronicle, LastCommands, Stamp};
pub(crate) use muster::{Muster, Revival};
