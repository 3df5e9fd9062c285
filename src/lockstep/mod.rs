//! Deterministic lockstep: bytes and time in, bytes and steps out.
//!
//! A [`Sequencer`] on the host seals everyone's play into frames, and a [`Follower`] on every peer
//! runs them. Nothing here knows a socket, a clock or a thread.

mod clock;
mod config;
mod downstream;
mod evidence;
mod follower;
mod frame;
#[cfg(test)]
mod golden;
mod hello;
mod journal;
mod ledger;
mod limits;
mod log;
mod loss;
mod member;
mod notice;
mod outbox;
mod playout;
mod runner;
mod sequencer;
mod settings;
mod snapshot;
mod state;
mod token;
mod upstream;

pub use config::{MatchConfig, StartRule};
pub use follower::State;
pub use frame::RosterChange;
pub use limits::{MAX_COMMAND_BYTES, MAX_INPUT_BYTES};
pub use member::{Activity, Lag, Member};
pub use notice::StepError;
pub use settings::{MatchSettings, PauseRule, Policy};
pub use token::{SeatToken, SeatTokenError};

pub(crate) use clock::{Nanos, RateLimit, SECOND, nanos};
pub(crate) use downstream::Agreed;
pub(crate) use evidence::Evidence;
pub(crate) use follower::Follower;
pub(crate) use frame::{Control, Frame, FrameWriter};
pub(crate) use journal::{Entry, Journal, Scribe};
pub(crate) use limits::{CHAT_BURST, CHAT_INTERVAL, MAX_CHAT_BYTES, MAX_GAME_SETTINGS_BYTES};
pub(crate) use notice::{Notice, Notices};
pub(crate) use outbox::{Cargo, Outbox, Output};
pub(crate) use runner::{Done, Duty, Probe, Runner};
pub(crate) use sequencer::{Applicant, LinkHealth, Minutes, Sequencer};
pub(crate) use snapshot::Unpacker;
pub(crate) use state::{Effects, MatchState, Presence};

/// What only the fuzzer reads from outside.
#[cfg(any(test, fuzzing))]
pub(crate) mod parsers {
    pub(crate) use super::downstream::Downstream;
    pub(crate) use super::frame::{Frame, Item};
    pub(crate) use super::hello::Hello;
    pub(crate) use super::snapshot::Packer;
    pub(crate) use super::upstream::Upstream;
}
