//! Deterministic lockstep with prediction for Bevy games, on [`tickwire`]. The manual's page is `docs/bevy.md`.
//!
//! A game's [`Rules`] run in a world of their own, once for each tick. Every entity there is a *unit*, and has a
//! *drawn entity* in the game's own app, which the plugin keeps up to date and the game gives a sprite.
//!
//! | To | Start at |
//! |---|---|
//! | write the rules | [`Rules`], [`RulesApp`], [`Ordered`] |
//! | play a match | [`TickwirePlugin`], [`ActiveSession`], [`MatchState`] |
//! | save it, or tune prediction | [`Worlds`] |
//! | catch desyncs before players do | [`DeterminismTest`] |

#[cfg(all(doctest, feature = "gns"))]
#[doc = include_str!("../../docs/bevy.md")]
mod manual {}

mod plugin;
mod session;
mod testing;
mod worlds;

mod draw;
mod rules;

mod mistake;
mod state;

pub use draw::Smoothing;
pub use mistake::Mistake;
pub use plugin::{ReadInput, TickwirePlugin};
pub use rules::{
    Cancelled, Confirmed, MatchInfo, Ordered, PlayerCommands, PlayerInputs, Roster, Rules,
    RulesApp, RulesWorld, Seat, Setup, Simulate,
};
pub use session::{ActiveSession, MatchState, SessionError, SessionEvent};
pub use state::{Simulated, UnitId, Units};
pub use testing::{DeterminismTest, TestFailure, TestWorld};
pub use tickwire;
pub use worlds::Worlds;

/// What most games use, with the few types of tickwire's that every game needs.
pub mod prelude {
    pub use tickwire::{GameId, MatchConfig, PlayerId, RosterChange, Session, SessionConfig};

    pub use crate::{
        ActiveSession, Cancelled, Confirmed, DeterminismTest, MatchInfo, MatchState, Ordered,
        PlayerCommands, PlayerInputs, ReadInput, Roster, Rules, RulesApp, SessionError,
        SessionEvent, Setup, Simulate, TickwirePlugin, UnitId, Units, Worlds,
    };
}
