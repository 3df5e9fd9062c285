//! Ties a lobby to its socket.

use std::collections::VecDeque;

use steamworks::SteamId;

use super::data;
use super::lobby::Lobby;
use super::progress::LobbyState;
use crate::reason::Reason;
use crate::socket::{Finder, Overseer, Place};
use crate::transport::{Advert, Identity};

/// How many admitted accounts a host remembers. Past it the one that came longest ago is forgotten.
const MAX_KNOWN: usize = 4096;

enum SteamAdmission {
    Anyone,
    /// Also those who were admitted before, since an outage can put them, or the host, out of the lobby.
    Members {
        known: VecDeque<SteamId>,
    },
    /// A guest listens for nobody.
    Nobody,
}

/// Lives in the socket, so dropping that leaves the lobby.
pub(super) struct LobbyLink {
    lobby: Lobby,
    admission: SteamAdmission,
}

impl LobbyLink {
    pub(super) fn for_host(lobby: Lobby, members_only: bool) -> Self {
        let admission = match members_only {
            true => SteamAdmission::Members {
                known: VecDeque::new(),
            },
            false => SteamAdmission::Anyone,
        };
        Self { lobby, admission }
    }

    pub(super) fn for_guest(lobby: Lobby) -> Self {
        let admission = SteamAdmission::Nobody;
        Self { lobby, admission }
    }

    fn is_guest(&self) -> bool {
        matches!(self.admission, SteamAdmission::Nobody)
    }
}

impl Overseer for LobbyLink {
    fn poll(&mut self) -> Option<Reason> {
        let progress = self.lobby.progress();
        match progress.state() {
            _ if !progress.is_online() => Some(Reason::SteamOffline),
            LobbyState::Ended(reason @ (Reason::LobbyGone | Reason::LobbyOwnerLeft))
                if self.is_guest() =>
            {
                Some(reason)
            }
            _ => None,
        }
    }

    fn admits(&mut self, peer: &Identity) -> bool {
        let (SteamAdmission::Members { known }, Identity::Steam { id, .. }) =
            (&mut self.admission, peer)
        else {
            return matches!(self.admission, SteamAdmission::Anyone);
        };
        let account = SteamId::from_raw(*id);
        if !known.contains(&account) && !self.lobby.member_ids().contains(&account) {
            return false;
        }
        known.retain(|&other| other != account);
        known.truncate(MAX_KNOWN - 1);
        known.push_front(account);
        true
    }

    // Steam's own "joinable" switch stays on: it would also lock out a player who returns to their seat.
    fn advertise(&mut self, advert: &Advert) {
        if !self.is_guest() {
            self.lobby.progress().publish(data::advert_entries(advert));
        }
    }
}

impl Drop for LobbyLink {
    fn drop(&mut self) {
        self.lobby.leave();
    }
}

/// Finds a lobby's host by entering the lobby. Once it is known, dialling it again needs no lobby.
pub(super) struct HostOf(pub Lobby);

impl Finder for HostOf {
    fn start(&mut self) {
        self.0.progress().rejoin();
    }

    fn found(&mut self) -> Option<Result<Vec<Place>, Reason>> {
        let progress = self.0.progress();
        match (
            progress.host().filter(|_| progress.has_opened()),
            progress.state(),
        ) {
            (Some(_), _) if !progress.is_online() => Some(Err(Reason::SteamOffline)),
            (Some((host, port)), _) => Some(Ok(vec![Place::Steam(host.raw(), port)])),
            (None, LobbyState::Ended(reason)) => Some(Err(reason)),
            (None, _) => None,
        }
    }
}
