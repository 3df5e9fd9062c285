//! Deterministic lockstep and game messages over Valve's GameNetworkingSockets, on LAN and Steam.
//!
//! Every peer runs the same game, and only the players' inputs travel. Nobody waits for a laggard, anyone
//! can join or come back, and a desync names the field that broke. The manual is in the package's `docs`
//! folder, and starts with `tutorial.md`.
//!
//! | To | Start at |
//! |---|---|
//! | play a lockstep match | [`Session`], with [`Simulation`] or [`Step`] |
//! | show a player's own input at once | [`Predictor`], or [`Session::predicted_ticks`] |
//! | host matches without a game | [`Relay`] |
//! | serve many groups, who join by code | [`rooms`] |
//! | send only messages | [`endpoint`] |
//! | send state, for a game that is not deterministic | [`replication`] |
//! | get a connection | [`socket`], or [`sim`] in tests, or a [`transport`] of your own |
//! | catch desyncs before players do | [`testing`] |
//! | read what a player sent in | [`report`], [`replay`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `gns` (default) | sockets by address; builds GNS's C++ |
//! | `steam` | the `steam` module: lobbies, invites and Valve's relay |
//! | `websocket` | the `websocket` module: play without UDP, behind a web server or in a browser |
//! | `discovery` | the `discovery` module: finding hosts on the LAN |
//! | `cli` | the `tickwire` tool |

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;

#[cfg(doctest)]
mod manual;

pub mod testing;

mod prediction;
pub mod rooms;

pub mod endpoint;
pub mod replay;
pub mod replication;
pub mod report;

pub mod checksum;

#[cfg(feature = "discovery")]
pub mod discovery;
#[cfg(feature = "steam")]
pub mod steam;
#[cfg(feature = "websocket")]
pub mod websocket;

pub mod sim;
pub mod socket;
pub mod transport;

#[cfg(any(feature = "gns", feature = "websocket"))]
mod dial;
mod lockstep;
mod save;
mod session;

mod game_id;
mod reason;
mod room_code;

mod content;

mod binary;
mod ids;
mod range;
mod text;
mod timing;
mod wait;
mod wire;

#[cfg(test)]
#[path = "../tests/support/allocations.rs"]
pub mod allocations;

pub use checksum::Verdict;
pub use content::ContentMismatch;
#[cfg(any(feature = "gns", feature = "websocket"))]
pub use dial::dial;
pub use game_id::GameId;
pub use ids::{MemberId, PeerId, PlayerId, Tick};
pub use lockstep::{
    Account, Activity, Ban, HostLine, Lag, MAX_COMMAND_BYTES, MAX_INPUT_BYTES,
    MAX_MEMBER_DATA_BYTES, MatchConfig, MatchSettings, Member, PauseRule, Policy, RosterChange,
    SeatToken, SeatTokenError, Speed, SpeedRule, StartRule, State, StepError,
};
pub use prediction::{Effect, Effects, PredictionEvent, PredictionStats, Predictor};
pub use range::ConfigError;
pub use reason::Reason;
pub use save::{SaveError, SavedMatch};
pub use session::{
    Advance, DeferredInspect, DeferredSave, Error, Event, Game, Inspect, Load, LocalMatch,
    OwnedTick, Payload, PredictionConfig, RawBytes, Relay, Role, Save, Session, SessionConfig,
    Simulation, Start, Stats, Step, decode, encode,
};
pub use text::Escaped;
