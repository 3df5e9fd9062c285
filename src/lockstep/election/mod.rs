//! Host migration, once the host is lost: how one successor takes its place.
//!
//! On its line to each successor a member gives its [`Stance`]. A successor that hears that most have lost
//! the host makes a [`Call`]. Members answer with a pledge and their last frames, and most pledges make a host.

mod ballot;
mod candidate;
mod inheritance;
#[cfg(test)]
mod tests;
mod voter;

pub(crate) use ballot::{Call, Mood, Pledge, Stance};
pub(crate) use candidate::{Election, Outcome, Victory};
pub(crate) use inheritance::Inheritance;
pub(crate) use voter::{Viewpoint, Voter};
