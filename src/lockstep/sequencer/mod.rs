//! The host's side of lockstep. It needs no game code, so a relay runs it alone.
//!
//! [`Sequencer`] has what outlasts a match: the door, the members, their links and the timers. The rest
//! belongs to the current match. `life.rs` has the states of a member, from which all parts work.

mod budget;
mod bulletin;
mod chair;
mod comebacks;
mod course;
mod current;
mod door;
mod feed;
mod governor;
mod heirs;
mod history;
mod host;
#[cfg(test)]
mod host_tests;
mod household;
mod inquiry;
mod judge;
mod leadership;
mod life;
#[cfg(test)]
mod life_tests;
mod link;
mod links;
mod mandate;
mod members;
mod mooring;
mod ration;
mod referee;
mod regency;
mod sealer;
mod supply;
mod takeover;
mod tempo;
mod timers;
mod transit;

pub(crate) use host::Sequencer;
pub(crate) use link::LinkHealth;
