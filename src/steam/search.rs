//! Looking for public lobbies.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use steamworks::{DistanceFilter, LobbyId, LobbyKey, Matchmaking, StringFilter, StringFilterKind};

use super::data;
use super::error::SteamError;
use super::runtime::Runtime;
use crate::game_id::GameId;
use crate::transport::Advert;

/// Steam itself gives up after 20 s.
const TIMEOUT: Duration = Duration::from_secs(25);

/// Which lobbies a search returns.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct LobbyFilter {
    game: GameId,
    any_version: bool,
    unjoinable: bool,
    is_worldwide: bool,
    data: Vec<(String, String)>,
}

impl LobbyFilter {
    /// Nearby lobbies of this game and version that can be joined now.
    pub fn new(game: &GameId) -> Self {
        Self {
            game: game.clone(),
            any_version: false,
            unjoinable: false,
            is_worldwide: false,
            data: Vec::new(),
        }
    }

    /// Whether to list other versions too, so that a player can be told to update.
    pub fn with_any_version(mut self, on: bool) -> Self {
        self.any_version = on;
        self
    }

    /// Whether to list matches that would let no new player in now.
    pub fn with_unjoinable(mut self, on: bool) -> Self {
        self.unjoinable = on;
        self
    }

    /// Whether to list lobbies in distant regions too.
    pub fn with_worldwide(mut self, on: bool) -> Self {
        self.is_worldwide = on;
        self
    }

    /// Only lobbies whose data has this value under this key.
    pub fn with_data(mut self, key: &str, value: &str) -> Self {
        self.data.push((key.to_owned(), value.to_owned()));
        self
    }

    /// The keys and values that a lobby must have.
    fn conditions(&self) -> Vec<(&str, String)> {
        let mut equal = vec![(data::GAME, data::fit(self.game.name()))];
        if !self.any_version {
            equal.push((data::VERSION, data::fit(self.game.version())));
        }
        if !self.unjoinable {
            equal.push((data::JOINABLE, "true".to_owned()));
        }
        let own = self.data.iter();
        equal.extend(own.map(|(key, value)| (key.as_str(), value.clone())));
        equal
    }
}

/// A lobby that a search found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// The lobby to pass to [`Steam::join`](super::Steam::join).
    pub lobby: LobbyId,
    /// What its host says of the match.
    pub advert: Advert,
}

/// A search that is under way. Steam runs one at a time, so a newer one makes this one fail.
pub struct LobbySearch {
    runtime: Arc<Runtime>,
    /// `None` once the outcome has been given.
    answer: Option<Receiver<Result<Vec<Listing>, SteamError>>>,
    started_at: Instant,
}

impl LobbySearch {
    pub(super) fn start(runtime: Arc<Runtime>, filter: &LobbyFilter) -> Result<Self, SteamError> {
        let conditions = filter.conditions();
        // Steam keeps each condition for the next search, so none is added until all are known good.
        for (key, value) in &conditions {
            data::check(key, value)?;
        }
        if !runtime.is_online() {
            return Err(SteamError::Offline);
        }
        let matchmaking = runtime.client.matchmaking();
        for (key, value) in &conditions {
            let condition = StringFilter(LobbyKey::new(key), value, StringFilterKind::Equal);
            matchmaking.add_request_lobby_list_string_filter(condition);
        }
        if filter.is_worldwide {
            matchmaking.set_request_lobby_list_distance_filter(DistanceFilter::Worldwide);
        }
        let (sender, answer) = mpsc::channel();
        let client = runtime.client.clone();
        matchmaking.request_lobby_list(move |result| {
            let found = result.map(|ids| listings(&client.matchmaking(), ids));
            _ = sender.send(found.map_err(|error| SteamError::SearchFailed(error.to_string())));
        });
        Ok(Self {
            runtime,
            answer: Some(answer),
            started_at: Instant::now(),
        })
    }

    /// The outcome, once: up to 50 lobbies, nearest first. Call it each frame until it gives one.
    pub fn poll(&mut self) -> Option<Result<Vec<Listing>, SteamError>> {
        self.runtime.pump();
        let outcome = match self.answer.as_ref()?.try_recv() {
            Ok(outcome) => outcome,
            Err(_) if self.started_at.elapsed() < TIMEOUT => return None,
            Err(_) => Err(SteamError::SearchFailed("Steam did not answer".to_owned())),
        };
        self.answer = None;
        Some(outcome)
    }
}

fn listings(matchmaking: &Matchmaking, ids: Vec<LobbyId>) -> Vec<Listing> {
    let listing = |lobby| {
        let advert = data::read_advert(|key| matchmaking.lobby_data(lobby, key))?;
        Some(Listing { lobby, advert })
    };
    ids.into_iter().filter_map(listing).collect()
}

impl fmt::Debug for LobbySearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LobbySearch").finish_non_exhaustive()
    }
}
