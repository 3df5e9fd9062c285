//! Ties a lobby to its socket.

use steamworks::SteamId;

use super::data;
use super::lobby::Lobby;
use super::progress::Stage;
use crate::reason::Reason;
use crate::socket::{Finder, Overseer, Place};
use crate::transport::{Advert, Identity};

pub(super) enum Role {
    Host { members_only: bool },
    Guest,
}

/// Lives in the socket, so dropping that leaves the lobby.
pub(super) struct Link {
    pub lobby: Lobby,
    pub role: Role,
}

impl Overseer for Link {
    fn poll(&mut self) -> Option<Reason> {
        let progress = self.lobby.progress();
        match (&progress.stage, &self.role) {
            _ if !progress.is_online => Some(Reason::SteamOffline),
            (Stage::Ended(reason @ (Reason::LobbyGone | Reason::LobbyOwnerLeft)), Role::Guest) => {
                Some(reason.clone())
            }
            _ => None,
        }
    }

    fn admits(&self, peer: &Identity) -> bool {
        match (&self.role, peer) {
            (
                Role::Host {
                    members_only: false,
                },
                _,
            ) => true,
            (_, Identity::Steam { id, .. }) => {
                self.lobby.member_ids().contains(&SteamId::from_raw(*id))
            }
            _ => false,
        }
    }

    // Steam's own "joinable" switch stays on: it would also lock out a player who returns to their seat.
    fn advertise(&mut self, advert: &Advert) {
        if let Role::Host { .. } = self.role {
            self.lobby.progress().publish(data::advert_entries(advert));
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.lobby.leave();
    }
}

/// Finds a lobby's host by entering the lobby.
pub(super) struct HostOf(pub Lobby);

impl Finder for HostOf {
    fn start(&mut self) {
        self.0.progress().rejoin();
    }

    fn found(&mut self) -> Option<Result<Vec<Place>, Reason>> {
        let progress = self.0.progress();
        match (&progress.stage, progress.host) {
            (Stage::Ended(reason), _) => Some(Err(reason.clone())),
            (Stage::Open(_), Some((host, port))) => Some(Ok(vec![Place::Steam(host.raw(), port)])),
            _ => None,
        }
    }
}
