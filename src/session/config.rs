//! What each peer decides for itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::endpoint::{EndpointConfig, PasswordDigest};
use crate::game_id::GameId;
use crate::lockstep::{Follower, SeatToken};
use crate::room_code::RoomCode;

/// What each peer decides for itself. The rules of the match are the host's
/// [`MatchConfig`](crate::MatchConfig).
///
/// A [`GameId`] converts into the defaults. An [`EndpointConfig`] converts too, for the settings that
/// only it has: the limits on messages and transfers.
#[derive(Debug, Clone)]
#[must_use]
pub struct SessionConfig {
    endpoint: EndpointConfig,
    spectate: bool,
    seat_token: Option<SeatToken>,
    account: Option<String>,
    room: Option<RoomCode>,
    report_dir: Option<PathBuf>,
    replay_snapshot_interval: u64,
}

impl SessionConfig {
    /// The defaults, for a game. Only peers with equal ids can play together.
    pub fn new(game: GameId) -> Self {
        EndpointConfig::new(game).into()
    }

    /// This player's name; "Player" by default. It is trimmed, cleaned and cut to 32 characters.
    pub fn with_name(mut self, name: impl AsRef<str>) -> Self {
        self.endpoint = self.endpoint.with_name(name);
        self
    }

    /// The password that a host demands, or that a joiner gives: up to 256 bytes. Empty means none.
    /// Spaces and line ends around it don't count.
    pub fn with_password(mut self, password: impl Into<String>) -> Self {
        self.endpoint = self.endpoint.with_password(password);
        self
    }

    /// Whether a host asks its game about everyone who has the right game and password, with a
    /// [`JoinRequest`](crate::endpoint::Event::JoinRequest). It asks again when a session dials again.
    /// Off by default.
    pub fn with_approval(mut self, on: bool) -> Self {
        self.endpoint = self.endpoint.with_approval(on);
        self
    }

    /// What a joiner shows to a host that uses [`with_approval`](Self::with_approval), such as an
    /// invite code or a login ticket: up to 4,096 bytes.
    pub fn with_token(mut self, token: impl Into<Vec<u8>>) -> Self {
        self.endpoint = self.endpoint.with_token(token);
        self
    }

    /// The game's [account](crate::Account::Game) of a host's own player: 1 to 128 bytes. A joiner's is
    /// for its host to vouch for, with [`approve_as`](crate::Session::approve_as).
    pub fn with_host_account(mut self, account: impl Into<String>) -> Self {
        self.account = Some(account.into());
        self
    }

    /// How long the other side may be unreachable: 100 ms or more, by default 10 s.
    ///
    /// `None` waits for ever, which suits a debugger. On a host it also switches off the default
    /// [lag limit](crate::MatchConfig::with_lag_limit).
    pub fn with_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.endpoint = self.endpoint.with_timeout(timeout);
        self
    }

    /// Joins to watch: the same steps as a player gets, with no seat and no input.
    pub fn with_spectating(mut self, spectate: bool) -> Self {
        self.spectate = spectate;
        self
    }

    /// Reclaims the seat of an earlier session, from its [`seat_token`](crate::Session::seat_token): in
    /// the running match, or in a saved one, which this session may host.
    ///
    /// A running match that no longer holds the seat refuses with
    /// [`SeatExpired`](crate::Reason::SeatExpired). A lobby ignores a token that it doesn't know.
    pub fn with_seat_token(mut self, token: SeatToken) -> Self {
        self.endpoint.demand_proof();
        self.seat_token = Some(token);
        self
    }

    /// Joins the [room](crate::rooms) with this code, on a relay that has rooms.
    pub fn with_room(mut self, code: RoomCode) -> Self {
        self.room = Some(code);
        self
    }

    /// Writes desync reports into this directory, off the game's thread. It is made if need be.
    pub fn with_report_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.report_dir = Some(dir.into());
        self
    }

    /// Puts a snapshot in this peer's recording every so many ticks, which makes seeking quick.
    ///
    /// Each costs a `Save` step and the state's compressed size. The default, 0, is never.
    pub fn with_replay_snapshot_interval(mut self, ticks: u32) -> Self {
        self.replay_snapshot_interval = ticks.into();
        self
    }

    /// A relay's settings for one of its rooms.
    pub(crate) fn of_room(
        mut self,
        code: RoomCode,
        game: GameId,
        secret: Option<PasswordDigest>,
    ) -> Self {
        self.endpoint = self.endpoint.with_game(game).of_room(code, secret);
        self
    }

    pub(super) fn room(&self) -> Option<RoomCode> {
        self.room
    }

    pub(crate) fn endpoint(&self) -> &EndpointConfig {
        &self.endpoint
    }

    pub(super) fn account(&self) -> Option<&str> {
        self.account.as_deref()
    }

    pub(super) fn follower(&self, is_local: bool) -> Follower {
        Follower::new(is_local, self.spectate, self.seat_token)
    }

    pub(super) fn report_dir(&self) -> Option<&Path> {
        self.report_dir.as_deref()
    }

    pub(super) fn replay_snapshot_interval(&self) -> u64 {
        self.replay_snapshot_interval
    }
}

impl From<EndpointConfig> for SessionConfig {
    fn from(endpoint: EndpointConfig) -> Self {
        Self {
            endpoint,
            spectate: false,
            seat_token: None,
            account: None,
            room: None,
            report_dir: None,
            replay_snapshot_interval: 0,
        }
    }
}

impl From<GameId> for SessionConfig {
    fn from(game: GameId) -> Self {
        Self::new(game)
    }
}
