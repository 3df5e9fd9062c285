//! The host's side of lockstep. It needs no game code, so a relay runs it alone.

mod admission;
mod history;
mod host;
mod inquiry;
mod lobby;
mod poll;
mod receive;
mod referee;
mod seal;
mod seat;
mod send;
mod snapshots;
mod supply;
mod verdicts;

pub(crate) use admission::Applicant;
pub(crate) use host::{Minutes, Sequencer};
pub(crate) use seat::LinkHealth;
