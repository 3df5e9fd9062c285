//! A session, its state and its news in Bevy's forms.

use std::ops::{Deref, DerefMut};

use bevy_ecs::prelude::*;
use bevy_state::state::States;
use tickwire::{Error, Event, Session, State};

use crate::mistake::Mistake;
use crate::rules::{Rules, RulesWorld};

/// The session that the plugin runs. It derefs to [`Session`].
///
/// Insert it to play, watch or replay a match. Remove or replace it to leave, which also despawns the drawn
/// entities. The plugin polls it and takes its steps and events, so don't.
#[derive(Resource, Debug)]
pub struct ActiveSession<R: Rules> {
    session: Session<RulesWorld<R>>,
    is_new: bool,
}

impl<R: Rules> ActiveSession<R> {
    /// Takes a session that has had no step yet, from [`Session::host`], `join`, `offline` or `replay`.
    pub fn new(session: Session<RulesWorld<R>>) -> Self {
        Self {
            session,
            is_new: true,
        }
    }

    /// Whether this is the first time that it is asked.
    pub(crate) fn take_is_new(&mut self) -> bool {
        std::mem::take(&mut self.is_new)
    }
}

impl<R: Rules> Deref for ActiveSession<R> {
    type Target = Session<RulesWorld<R>>;

    fn deref(&self) -> &Self::Target {
        &self.session
    }
}

impl<R: Rules> DerefMut for ActiveSession<R> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.session
    }
}

/// The session's [`State`], for `OnEnter` and `in_state`. One that lasts less than a frame may be skipped.
#[derive(States, Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatchState {
    /// There is no [`ActiveSession`].
    #[default]
    NoSession,
    /// Not yet admitted by the host.
    Connecting,
    /// Admitted, and waiting for the match to start.
    Lobby,
    /// Making the world or downloading it, or waiting for others to.
    Loading,
    /// Running the ticks that passed during the download.
    CatchingUp,
    /// Playing or watching. It is entered again after each pause and each outage.
    Running,
    /// In a paused match.
    Paused,
    /// Cut off, and trying to get back in.
    Reconnecting,
    /// Over for this peer. The session's `state` has the reason, and the last world is still drawn.
    Ended,
}

impl MatchState {
    pub(crate) fn of(state: &State) -> Option<Self> {
        Some(match state {
            State::Connecting => Self::Connecting,
            State::Lobby => Self::Lobby,
            State::Loading => Self::Loading,
            State::CatchingUp => Self::CatchingUp,
            State::Running => Self::Running,
            State::Paused => Self::Paused,
            State::Reconnecting => Self::Reconnecting,
            State::Ended(_) => Self::Ended,
            _ => return None,
        })
    }
}

/// One of the session's [`Event`](enum@Event)s, as a message of the game's app.
#[derive(Message, Debug, Clone)]
pub struct SessionEvent(pub Event);

/// Something that went wrong here, as a message of the game's app. It is logged too.
#[derive(Message, Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// The rules will put peers out of sync. Each mistake is told once in a session.
    #[error(transparent)]
    Rules(Mistake),
    /// The world could not be saved for a joiner, a repair or a recording. The match goes on.
    #[error("the world could not be saved: {0}")]
    Save(Error),
    /// A world could not be loaded, and the session has left the match.
    #[error("the world could not be loaded: {0}")]
    Load(Error),
}
