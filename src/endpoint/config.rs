//! An endpoint's settings.

use std::fmt;
use std::time::Duration;

use super::destination::{self, Destination, PasswordDigest, room_secret};
use super::lanes::MAX_MESSAGE_BYTES;
use crate::game_id::GameId;
use crate::range::{ConfigError, in_range};
use crate::room_code::RoomCode;
use crate::text::{clean_name, trim_password};

const MAX_PASSWORD_BYTES: usize = 256;
pub(super) const MAX_TOKEN_BYTES: usize = 4096;
pub(super) const MAX_SESSION_HELLO_BYTES: usize = 1024;
pub(super) const MAX_TRANSFER_BYTES: usize = 1 << 30;
const MAX_CLIENTS: usize = 1024;
/// A session counts its own seats; this leaves room for players who are being replaced.
const MAX_SESSION_CLIENTS: usize = 2048;

/// Bytes that stay out of `Debug`, and so out of logs.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Secret(pub(crate) Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

/// Settings for [`Endpoint::host`](super::Endpoint::host) and [`Endpoint::join`](super::Endpoint::join),
/// which check their ranges. Each side ignores those that are only for the other.
#[derive(Debug, Clone)]
pub struct EndpointConfig {
    pub(super) game: GameId,
    pub(super) name: String,
    pub(super) password: Secret,
    pub(super) token: Secret,
    pub(super) needs_approval: bool,
    max_clients: usize,
    pub(super) timeout: Option<Duration>,
    pub(super) lane_bytes: usize,
    pub(super) max_transfer_bytes: usize,
    max_incoming_transfer_bytes: usize,
    pub(super) session: Option<Secret>,
    pub(super) any_version: bool,
    demands_proof: bool,
    pub(super) destination: Destination,
}

impl EndpointConfig {
    /// The defaults, for a game. A client is admitted only if its id equals the host's.
    pub fn new(game: GameId) -> Self {
        Self {
            game,
            name: clean_name(""),
            password: Secret::default(),
            token: Secret::default(),
            needs_approval: false,
            max_clients: 32,
            timeout: Some(Duration::from_secs(10)),
            lane_bytes: 4 << 20,
            max_transfer_bytes: 256 << 20,
            max_incoming_transfer_bytes: usize::MAX,
            session: None,
            any_version: false,
            demands_proof: false,
            destination: Destination::Host,
        }
    }

    /// This player's name; "Player" by default, or if nothing is left of it. It is trimmed, loses
    /// control and text-direction characters, and is cut to 32 characters.
    #[must_use]
    pub fn with_name(mut self, name: impl AsRef<str>) -> Self {
        self.name = clean_name(name.as_ref());
        self
    }

    /// The password that a host demands, or that a client gives: up to 256 bytes. Empty means none.
    /// Spaces and line ends around it don't count.
    ///
    /// It never travels: each side proves to the other that it has the same one. A client that has one
    /// still joins a host that has none, unless that would give away its token; see
    /// [`Reason::NoPassword`](crate::Reason::NoPassword).
    #[must_use]
    pub fn with_password(mut self, password: impl Into<String>) -> Self {
        self.password = Secret(trim_password(&password.into()).into());
        self
    }

    /// What a client shows to a host that uses [`with_approval`](Self::with_approval), such as an
    /// invite code or a login ticket: up to 4,096 bytes. If the client has a password, only a host with
    /// the same one can read this.
    #[must_use]
    pub fn with_token(mut self, token: impl Into<Vec<u8>>) -> Self {
        self.token = Secret(token.into());
        self
    }

    /// Whether a host asks its game about each client that passes the other checks, with an
    /// [`Event::JoinRequest`](super::Event::JoinRequest). Off by default.
    #[must_use]
    pub fn with_approval(mut self, on: bool) -> Self {
        self.needs_approval = on;
        self
    }

    /// How many clients a host takes at once: 1 to 1,024, by default 32.
    #[must_use]
    pub fn with_max_clients(mut self, clients: usize) -> Self {
        self.max_clients = clients;
        self
    }

    /// How long a peer may be unreachable: 100 ms or more, by default 10 s. A short time-out finds a
    /// dead peer sooner and forgives fewer outages. `None` waits for ever, which suits a debugger.
    #[must_use]
    pub fn with_timeout(mut self, timeout: impl Into<Option<Duration>>) -> Self {
        self.timeout = timeout.into();
        self
    }

    /// How many bytes one lane queues for one peer before it refuses a send: 1 KiB to 1 GiB, by
    /// default 4 MiB. A small queue tells of a slow peer sooner. An empty lane takes any one message.
    #[must_use]
    pub fn with_lane_bytes(mut self, bytes: usize) -> Self {
        self.lane_bytes = bytes;
        self
    }

    /// The largest transfer that this side sends or takes: up to 1 GiB, by default 256 MiB.
    #[must_use]
    pub fn with_max_transfer_bytes(mut self, bytes: usize) -> Self {
        self.max_transfer_bytes = bytes;
        self
    }

    /// A lower limit for the transfers that this side takes, which leaves those that it sends alone.
    /// 0 refuses them all.
    ///
    /// Whatever it is, the transfers of over 5 MiB from all peers hold 256 MiB together, or this limit
    /// if that is more. The rest wait for their turn.
    #[must_use]
    pub fn with_max_incoming_transfer_bytes(mut self, bytes: usize) -> Self {
        self.max_incoming_transfer_bytes = bytes;
        self
    }

    /// Marks the endpoint as a session's. A client's `hello` reaches the host in `Control::Applicant`.
    pub(crate) fn with_session(mut self, hello: Vec<u8>) -> Self {
        self.session = Some(Secret(hello));
        self
    }

    pub(crate) fn with_game(mut self, game: GameId) -> Self {
        self.game = game;
        self
    }

    pub(crate) fn at_desk(mut self) -> Self {
        self.destination = Destination::Desk;
        self
    }

    pub(crate) fn password_digest(&self) -> Option<PasswordDigest> {
        (self.has_password()).then(|| destination::digest(&self.password.0))
    }

    /// A player's settings for the room with this code. They must have been validated.
    pub(crate) fn in_room(self, code: RoomCode) -> Self {
        let secret = self.password_digest().map(|it| room_secret(code, &it));
        self.of_room(code, secret)
    }

    pub(crate) fn of_room(mut self, code: RoomCode, secret: Option<PasswordDigest>) -> Self {
        self.password = Secret(secret.map_or(Vec::new(), Vec::from));
        self.destination = Destination::Room(code);
        self
    }

    pub(crate) fn room(&self) -> Option<RoomCode> {
        match self.destination {
            Destination::Room(code) => Some(code),
            Destination::Host | Destination::Desk => None,
        }
    }

    /// Lets the first admitted client decide the version and the content hash.
    pub(crate) fn with_any_version(mut self) -> Self {
        self.any_version = true;
        self
    }

    /// Makes a client that has a password refuse a host without one, as its session's hello is a secret.
    pub(crate) fn demand_proof(&mut self) {
        self.demands_proof = true;
    }

    pub(super) fn demands_proof(&self) -> bool {
        self.demands_proof
    }

    pub(crate) fn needs_approval(&self) -> bool {
        self.needs_approval
    }

    pub(crate) fn has_password(&self) -> bool {
        !self.password.0.is_empty()
    }

    pub(crate) fn game(&self) -> &GameId {
        &self.game
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub(super) fn incoming_transfer_limit_bytes(&self) -> usize {
        self.max_incoming_transfer_bytes
            .min(self.max_transfer_bytes)
    }

    pub(super) fn capacity(&self) -> usize {
        match self.session {
            Some(_) => MAX_SESSION_CLIENTS,
            None => self.max_clients,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), ConfigError> {
        let check = |setting, value: usize, min: usize, max: usize| {
            in_range(setting, value as u64, min as u64, max as u64)
        };
        let bytes = |setting, text: &[u8], max| check(setting, text.len(), 0, max);
        let (game, text_limit) = (&self.game, GameId::MAX_TEXT_BYTES);
        bytes(
            "the game name's length in bytes",
            game.name().as_bytes(),
            text_limit,
        )?;
        bytes(
            "the game version's length in bytes",
            game.version().as_bytes(),
            text_limit,
        )?;
        bytes(
            "the password's length in bytes",
            &self.password.0,
            MAX_PASSWORD_BYTES,
        )?;
        bytes(
            "the token's length in bytes",
            &self.token.0,
            MAX_TOKEN_BYTES,
        )?;
        game.content().check()?;
        if let Some(hello) = &self.session {
            bytes(
                "the session hello's length in bytes",
                &hello.0,
                MAX_SESSION_HELLO_BYTES,
            )?;
        }
        if let Some(timeout) = self.timeout {
            let millis = usize::try_from(timeout.as_millis()).unwrap_or(usize::MAX);
            check("the time-out in milliseconds", millis, 100, usize::MAX)?;
        }
        check("the number of clients", self.max_clients, 1, MAX_CLIENTS)?;
        check(
            "a lane's size in bytes",
            self.lane_bytes,
            1024,
            1024 * MAX_MESSAGE_BYTES,
        )?;
        check(
            "the transfer limit in bytes",
            self.max_transfer_bytes,
            0,
            MAX_TRANSFER_BYTES,
        )
    }
}
