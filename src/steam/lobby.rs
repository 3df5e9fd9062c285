//! The game's handle on a lobby.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use steamworks::{LobbyId, SteamId};

use super::data;
use super::error::SteamError;
use super::progress::{LobbyProgress, LobbyState};
use super::runtime::Runtime;
use crate::reason::Reason;

/// A lobby that this player hosts or has joined. Clones share it.
///
/// It advances as its socket is polled, and is left when that socket is dropped or another lobby is entered.
#[derive(Clone)]
pub struct Lobby {
    runtime: Arc<Runtime>,
    progress: Arc<Mutex<LobbyProgress>>,
}

/// Someone in a lobby.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LobbyMember {
    /// The account.
    pub id: SteamId,
    /// Its display name, cleaned like any player's name.
    pub persona: String,
}

impl Lobby {
    /// Steam lets an account be in one lobby, so any other than `id` is left before `ask` is called.
    pub(super) fn enter(
        runtime: Arc<Runtime>,
        id: Option<LobbyId>,
        ask: impl FnOnce(Arc<Runtime>) -> LobbyProgress,
    ) -> Self {
        static ENTERED: Mutex<Vec<Weak<Mutex<LobbyProgress>>>> = Mutex::new(Vec::new());
        let mut entered = ENTERED.lock().unwrap_or_else(PoisonError::into_inner);
        entered.retain(|earlier| {
            let Some(earlier) = earlier.upgrade() else {
                return false;
            };
            let mut earlier = earlier.lock().unwrap_or_else(PoisonError::into_inner);
            let is_same = id.is_some() && earlier.id() == id;
            if !is_same {
                earlier.abandon();
            }
            is_same
        });
        let progress = Arc::new(Mutex::new(ask(runtime.clone())));
        entered.push(Arc::downgrade(&progress));
        Self { runtime, progress }
    }

    /// Takes in Steam's answers, and says how far the lobby has got.
    pub fn state(&self) -> LobbyState {
        self.runtime.pump();
        self.progress().state()
    }

    /// The lobby's id. A host learns it when the lobby opens.
    ///
    /// If an outage empties a host's lobby, a new one with the same data takes its place, under a new id.
    pub fn id(&self) -> Option<LobbyId> {
        self.progress().id()
    }

    /// The account that hosts the match. A joiner learns it when the lobby opens.
    pub fn host(&self) -> Option<SteamId> {
        self.progress().host().map(|(host, _)| host)
    }

    /// Everyone in the lobby, this player included. It is empty unless the lobby is open.
    pub fn members(&self) -> Vec<LobbyMember> {
        let member = |id| LobbyMember {
            id,
            persona: self.runtime.persona(id),
        };
        self.member_ids().into_iter().map(member).collect()
    }

    /// A value of the lobby's data, if the lobby is open and has one under `key`.
    pub fn data(&self, key: &str) -> Option<String> {
        data::check(key, "").ok()?;
        self.runtime
            .client
            .matchmaking()
            .lobby_data(self.open_id().ok()?, key)
    }

    /// Sets a value that members and searchers can read. An empty one removes the key.
    ///
    /// Only the host may, once the lobby is open. A key has up to 255 bytes and a value up to 8,191.
    pub fn set_data(&self, key: &str, value: &str) -> Result<(), SteamError> {
        data::check_own(key, value)?;
        let (id, matchmaking) = (self.open_id()?, self.runtime.client.matchmaking());
        if matchmaking.lobby_owner(id) != self.runtime.own_id() {
            return Err(SteamError::NotOwner);
        }
        if !matchmaking.set_lobby_data(id, key, value) {
            return Err(SteamError::Refused("set the lobby's data"));
        }
        self.progress().remember(key, value);
        Ok(())
    }

    /// Invites a friend. If they accept, their game gets an [`Invite`](super::Invite).
    pub fn invite(&self, friend: SteamId) -> Result<(), SteamError> {
        let is_sent = self.runtime.invite(self.open_id()?, friend);
        is_sent.then_some(()).ok_or(SteamError::Offline)
    }

    /// Opens Steam's overlay, in which the player picks friends to invite.
    pub fn open_invite_dialog(&self) -> Result<(), SteamError> {
        self.runtime
            .client
            .friends()
            .activate_invite_dialog(self.open_id()?);
        Ok(())
    }

    /// Leaves the lobby and keeps the connections. Once its host has left, nobody new can join through it.
    pub fn leave(&self) {
        self.progress().end(Reason::Left);
    }

    pub(super) fn member_ids(&self) -> Vec<SteamId> {
        let members = |id| self.runtime.client.matchmaking().lobby_members(id);
        self.open_id().map(members).unwrap_or_default()
    }

    pub(super) fn progress(&self) -> MutexGuard<'_, LobbyProgress> {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        progress.advance();
        progress
    }

    fn open_id(&self) -> Result<LobbyId, SteamError> {
        self.progress().open_id().ok_or(SteamError::LobbyNotOpen)
    }
}

impl fmt::Debug for Lobby {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lobby")
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}
