//! The host's side of lockstep. It needs no game code, so a relay runs it alone.
//!
//! [`Sequencer`] has what outlasts a match: the door, the members, their links and the timers. The rest
//! belongs to the current match. `life.rs` has the states of a member, from which all parts work.

mod chair;
mod course;
mod current;
mod door;
mod history;
mod host;
mod inquiry;
mod judge;
mod life;
#[cfg(test)]
mod life_tests;
mod link;
mod links;
mod members;
mod referee;
mod sealer;
mod supply;
mod timers;

pub(crate) use course::Sequel;
pub(crate) use door::Applicant;
pub(crate) use host::{Refusal, Sequencer};
pub(crate) use link::LinkHealth;
