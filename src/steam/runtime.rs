//! The `steamworks` client, and the calls on it that the rest of the module shares.

use std::sync::{Mutex, TryLockError};

use steamworks::{Client, LobbyId, SteamId, sys};

use crate::text::clean_name;

pub(super) struct Runtime {
    pub client: Client,
    /// Present if we made the client. Steam's dispatch is for one thread at a time.
    pump: Option<Mutex<()>>,
}

impl Runtime {
    pub(super) fn new(client: Client, is_ours: bool) -> Self {
        Self {
            client,
            pump: is_ours.then(Mutex::default),
        }
    }

    pub(super) fn is_ours(&self) -> bool {
        self.pump.is_some()
    }

    /// Runs the client's callbacks, if that is our job and nobody is at it already.
    pub(super) fn pump(&self) {
        if let Some(Ok(_) | Err(TryLockError::Poisoned(_))) =
            &self.pump.as_ref().map(Mutex::try_lock)
        {
            self.client.run_callbacks();
        }
    }

    pub(super) fn own_id(&self) -> SteamId {
        self.client.user().steam_id()
    }

    pub(super) fn is_online(&self) -> bool {
        self.client.user().logged_on()
    }

    /// An account's display name, made safe to show. If Steam doesn't know it yet, it is asked to find out.
    pub(super) fn persona(&self, id: SteamId) -> String {
        let friends = self.client.friends();
        let name = friends.get_friend(id).name();
        if name.is_empty() || name == "[unknown]" {
            friends.request_user_information(id, true);
            return clean_name("");
        }
        clean_name(&name)
    }

    /// Makes another member the owner of a lobby that we own. `steamworks` has no wrapper for this.
    pub(super) fn hand_over(&self, lobby: LobbyId, member: SteamId) {
        // SAFETY: our client keeps Steam initialised, so the interface is live.
        unsafe {
            let matchmaking = sys::SteamAPI_SteamMatchmaking_v009();
            sys::SteamAPI_ISteamMatchmaking_SetLobbyOwner(matchmaking, lobby.raw(), member.raw());
        }
    }

    /// `steamworks` has no wrapper for this.
    pub(super) fn invite(&self, lobby: LobbyId, friend: SteamId) -> bool {
        // SAFETY: our client keeps Steam initialised, so the interface is live.
        unsafe {
            let matchmaking = sys::SteamAPI_SteamMatchmaking_v009();
            sys::SteamAPI_ISteamMatchmaking_InviteUserToLobby(
                matchmaking,
                lobby.raw(),
                friend.raw(),
            )
        }
    }
}
