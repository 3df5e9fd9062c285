//! Ties a lobby to its socket.

use std::collections::VecDeque;
use std::sync::Arc;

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

impl SteamAdmission {
    fn of_listener(members_only: bool) -> Self {
        match members_only {
            true => Self::Members {
                known: VecDeque::new(),
            },
            false => Self::Anyone,
        }
    }
}

/// Leaves the lobby when the last of a match's sockets is dropped.
struct Stay(Lobby);

impl Drop for Stay {
    fn drop(&mut self) {
        self.0.leave();
    }
}

/// Lives in a socket.
pub(super) struct LobbyLink {
    stay: Arc<Stay>,
    admission: SteamAdmission,
    /// The account and virtual port at which it listens, or at which it has dialled a successor.
    place: Option<(SteamId, u16)>,
}

impl LobbyLink {
    pub(super) fn for_host(lobby: Lobby, members_only: bool) -> Self {
        let place = lobby.progress().host();
        Self {
            stay: Arc::new(Stay(lobby)),
            admission: SteamAdmission::of_listener(members_only),
            place,
        }
    }

    pub(super) fn for_guest(lobby: Lobby) -> Self {
        Self {
            stay: Arc::new(Stay(lobby)),
            admission: SteamAdmission::Nobody,
            place: None,
        }
    }

    fn is_guest(&self) -> bool {
        matches!(self.admission, SteamAdmission::Nobody)
    }
}

impl Overseer for LobbyLink {
    fn poll(&mut self) -> Option<Reason> {
        let progress = self.stay.0.progress();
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
        if !known.contains(&account) && !self.stay.0.member_ids().contains(&account) {
            return false;
        }
        known.retain(|&other| other != account);
        known.truncate(MAX_KNOWN - 1);
        known.push_front(account);
        true
    }

    // Steam's own "joinable" switch stays on: it would also lock out a player who returns to their seat.
    fn advertise(&mut self, advert: &Advert) {
        let mut progress = self.stay.0.progress();
        if !self.is_guest() && progress.host() == self.place {
            progress.publish(data::advert_entries(advert));
        }
    }

    fn for_successor(&self, place: Place, listens: bool) -> Box<dyn Overseer> {
        let progress = self.stay.0.progress();
        let admission = match listens {
            true => SteamAdmission::of_listener(progress.is_members_only()),
            false => SteamAdmission::Nobody,
        };
        let place = match place {
            Place::Steam(_, port) if listens => Some((progress.own_id(), port)),
            Place::Steam(id, port) => Some((SteamId::from_raw(id), port)),
            #[cfg(feature = "gns")]
            Place::Ip(_) => None,
        };
        Box::new(Self {
            stay: self.stay.clone(),
            admission,
            place,
        })
    }

    fn promote(&mut self) {
        if let Some(host) = self.place {
            self.stay.0.progress().change_host(host);
        }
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
