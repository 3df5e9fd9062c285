//! Deterministic lockstep: bytes and time in, bytes and steps out.
//!
//! A [`Sequencer`] on the host seals everyone's play into frames, and a [`Follower`] on every peer
//! runs them. Nothing here knows a socket, a clock or a thread.

mod applicant;
mod charter;
mod clerk;
mod clock;
mod config;
mod control;
mod cursor;
mod directive;
mod downstream;
mod election;
mod evidence;
mod follower;
mod foresight;
mod frame;
#[cfg(test)]
mod golden;
mod hello;
mod journal;
mod keeping;
mod ledger;
mod limits;
mod line;
mod log;
mod loss;
mod member;
mod notice;
mod occupant;
mod offer;
mod orders;
mod outbox;
mod playout;
mod position;
mod probe;
mod recipient;
mod roster;
mod runner;
mod sequel;
mod sequencer;
mod settings;
mod snapshot;
mod speed;
mod state;
mod succession;
mod testimony;
mod token;
mod untold;
mod upstream;

pub use charter::Ban;
pub use config::{MatchConfig, StartRule};
pub use control::RosterChange;
pub use follower::State;
pub use limits::{MAX_COMMAND_BYTES, MAX_INPUT_BYTES, MAX_MEMBER_DATA_BYTES};
pub use line::HostLine;
pub use member::{Activity, Lag, Member};
pub use notice::StepError;
pub use occupant::Account;
pub use settings::{MatchSettings, PauseRule, Policy};
pub use speed::{Speed, SpeedRule};
pub use token::{SeatToken, SeatTokenError};

pub(crate) use applicant::Applicant;
pub(crate) use charter::{Charter, NetworkKey, Proof, Whereabouts};
pub(crate) use clerk::Clerk;
pub(crate) use clock::{Nanos, RateLimit, SECOND, nanos, ticks_per_poll};
pub(crate) use config::SavedGame;
pub(crate) use control::Control;
pub(crate) use directive::{Directive, Refusal};
pub(crate) use downstream::{Agreed, is_welcome};
pub(crate) use election::{
    Call, Election, Inheritance, Mood, Outcome, Stance, Victory, Viewpoint, Voter,
};
pub(crate) use evidence::Evidence;
pub(crate) use follower::Follower;
pub(crate) use foresight::{Foreseen, Signature};
pub(crate) use frame::{Frame, FrameWriter};
pub(crate) use hello::Hello;
pub(crate) use journal::{Journal, JournalEntry, Scribe};
pub(crate) use keeping::{Chronicle, Muster, Revival, Stamp};
pub(crate) use limits::{
    CHAT_BURST, CHAT_INTERVAL, MAX_ACCOUNT_BYTES, MAX_CHAT_BYTES, MAX_GAME_SETTINGS_BYTES,
};
pub(crate) use line::LineHealth;
pub(crate) use notice::{Notice, Notices};
pub(crate) use occupant::Occupant;
pub(crate) use outbox::{Cargo, Outbox, Output};
pub(crate) use position::Position;
pub(crate) use probe::{LaterProbe, Probe};
pub(crate) use recipient::Recipient;
pub(crate) use runner::{Done, Duty, Runner};
pub(crate) use sequel::Sequel;
pub(crate) use sequencer::{LinkHealth, Sequencer};
pub(crate) use snapshot::Unpacker;
pub(crate) use state::{FrameOutcome, MatchState, Presence};
pub(crate) use succession::{Entry, HostStatus, Place, Readiness, TicketKey};

/// What only the fuzzer reads from outside.
#[cfg(any(test, fuzzing))]
pub(crate) mod parsers {
    pub(crate) use super::downstream::Downstream;
    pub(crate) use super::frame::{Frame, FrameItem};
    pub(crate) use super::hello::Rejoin;
    pub(crate) use super::snapshot::Packer;
    pub(crate) use super::succession::Voucher;
    pub(crate) use super::testimony::Testimony;
    pub(crate) use super::upstream::Upstream;
}
