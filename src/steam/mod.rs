//! Lobbies, invites and Valve's relay. Needs feature `steam`.
//!
//! [`Steam::host`] and [`Steam::join`] each give a socket, which goes to an endpoint or a session like
//! any other, and a [`Lobby`] for the game's menus. This module was tested against a stand-in for
//! Steam's library, not against live Steam.

#[allow(unsafe_code)]
mod backend;
mod config;
mod data;
mod entries;
mod entry;
mod error;
#[allow(unsafe_code)]
mod handlers;
mod link;
mod lobby;
mod membership;
mod news;
mod progress;
#[allow(unsafe_code)]
mod repairs;
#[allow(unsafe_code)]
mod runtime;
mod search;
mod socket;

pub use config::{LobbyConfig, Visibility};
pub use entry::Steam;
pub use error::SteamError;
pub use lobby::{Lobby, LobbyMember};
pub use news::Invite;
pub use progress::LobbyState;
pub use search::{Listing, LobbyFilter, LobbySearch};
pub use socket::CreatedOnSteam;
/// The `steamworks` crate, in the version that this one uses.
pub use steamworks;
#[doc(no_inline)]
pub use steamworks::{LobbyId, SteamId};
