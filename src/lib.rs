//! Deterministic lockstep and game messages over Valve's GameNetworkingSockets, on LAN and Steam.

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;

pub mod testing;

pub mod endpoint;
pub mod replay;
pub mod report;

pub mod checksum;

#[cfg(feature = "discovery")]
pub mod discovery;
#[cfg(feature = "steam")]
pub mod steam;

pub mod sim;
pub mod socket;
pub mod transport;

mod lockstep;
mod session;

mod game_id;
mod reason;

mod ids;
mod range;
mod text;
mod wire;

#[cfg(test)]
#[path = "../tests/support/allocations.rs"]
pub mod allocations;

pub use checksum::Verdict;
pub use game_id::GameId;
pub use ids::{PeerId, PlayerId, Tick};
pub use lockstep::{
    Activity, Lag, MAX_COMMAND_BYTES, MAX_INPUT_BYTES, MatchConfig, MatchSettings, Member,
    PauseRule, Policy, RosterChange, SeatToken, SeatTokenError, StartRule, State, StepError,
};
pub use range::ConfigError;
pub use reason::Reason;
pub use session::{
    Advance, Error, Event, Game, Inspect, Load, LocalMatch, Payload, RawBytes, Relay, Role, Save,
    Session, SessionConfig, Simulation, Start, Stats, Step, decode, encode,
};
pub use text::Escaped;
