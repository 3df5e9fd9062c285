//! [`Steam`], the way in.

use std::fmt;
use std::sync::{Arc, Mutex, Once, PoisonError};

use steamworks::{CallbackResult, LobbyId, SteamAPIInitError, SteamId};

use super::backend::Functions;
use super::config::{LobbyConfig, MAX_MEMBERS};
use super::error::SteamError;
use super::link::{HostOf, LobbyLink};
use super::lobby::Lobby;
use super::news::{self, Invite};
use super::progress::LobbyProgress;
use super::runtime::Runtime;
use super::search::{LobbyFilter, LobbySearch};
use super::{data, handlers, repairs};
use crate::socket::{Client, Library, Place, Server, Socket, SocketConfig, SocketError};

/// This process's connection to the Steam client. Clones share it.
///
/// ```no_run
/// use tickwire::steam::{LobbyConfig, Steam, Visibility};
///
/// let steam = Steam::init(480)?;
/// match steam.next_invite() {
///     Some(invite) => {
///         let (socket, lobby) = steam.join(invite.lobby)?;
///     }
///     None => {
///         let (socket, lobby) = steam.host(LobbyConfig::new(Visibility::Friends))?;
///     }
/// }
/// # Ok::<(), tickwire::steam::SteamError>(())
/// ```
#[derive(Clone)]
pub struct Steam {
    runtime: Arc<Runtime>,
    library: Arc<Library>,
}

impl Steam {
    /// Starts Steam for the game with this app id, or gives what an earlier call started.
    ///
    /// Polling then runs Steam's callbacks, and Steam stays started until the process exits. It sets
    /// environment variables, so call it before starting threads, and before opening a window, or the overlay
    /// can't attach to it. A game that already has a `steamworks::Client` must use
    /// [`with_client`](Self::with_client) instead.
    pub fn init(app_id: u32) -> Result<Self, SteamError> {
        // Dropping a client shuts Steam down even under a newer one, so there is only ever this one.
        static STARTED: Mutex<Option<Steam>> = Mutex::new(None);
        let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(steam) = &*started {
            return Ok(steam.clone());
        }
        let functions = Functions::look_up()?;
        let client = steamworks::Client::init_app(app_id).map_err(|error| match error {
            SteamAPIInitError::VersionMismatch(text) => SteamError::OutOfDate(text),
            // Without Steam the error is usually the generic one.
            SteamAPIInitError::NoSteamClient(text) | SteamAPIInitError::FailedGeneric(text) => {
                SteamError::NotRunning(text)
            }
        })?;
        let steam = Self::start(functions, Runtime::new(client, true))?;
        steam.register_handlers();
        repairs::register(steam.client());
        Ok(started.insert(steam).clone())
    }

    /// Uses the game's own client. The game goes on running its callbacks, and keeps its handlers.
    ///
    /// For invites, and for the reason why a lobby can't be joined, the game either
    /// [forwards](Self::forward) callbacks or calls [`register_handlers`](Self::register_handlers).
    pub fn with_client(client: steamworks::Client) -> Result<Self, SteamError> {
        Self::start(Functions::look_up()?, Runtime::new(client, false))
    }

    fn start(functions: Functions, runtime: Runtime) -> Result<Self, SteamError> {
        let runtime = Arc::new(runtime);
        let library = Arc::new(functions.start(runtime.clone())?);
        Ok(Self { runtime, library })
    }

    /// Replaces the client's handlers for `GameLobbyJoinRequested`, `LobbyEnter` and
    /// `NetConnectionStatusChanged` with ours. [`init`](Self::init) has done so already.
    pub fn register_handlers(&self) {
        handlers::register(&self.runtime.client);
    }

    /// Shows us a callback that the game handles itself. Those that we have no use for are ignored.
    ///
    /// A loop that forwards every callback also gets our handlers for `LobbyChatUpdate` and
    /// `GameRichPresenceJoinRequested`. They keep `process_callbacks` from panicking, and it still yields both.
    pub fn forward(&self, callback: &CallbackResult) {
        // Steam posts this on entering a lobby, and only such a loop has cause to forward it.
        if let CallbackResult::LobbyDataUpdate(_) = callback {
            repairs::register(self.client());
        }
        handlers::forward(callback);
    }

    /// The client, for the rest of Steam: friends, achievements, the overlay.
    pub fn client(&self) -> &steamworks::Client {
        &self.runtime.client
    }

    /// This player's account.
    pub fn id(&self) -> SteamId {
        self.runtime.own_id()
    }

    /// This player's display name.
    pub fn persona(&self) -> String {
        self.runtime.persona(self.id())
    }

    /// The next lobby that the player asked to join, starting with one that Steam passed as
    /// `+connect_lobby` when it launched the game. Call it each frame, in menus too.
    pub fn next_invite(&self) -> Option<Invite> {
        self.runtime.pump();
        news::take_invite()
    }

    /// Starts to make a lobby, and listens for its members. Any earlier lobby is left.
    ///
    /// The lobby's data follows the endpoint or session that gets the socket.
    pub fn host(&self, config: LobbyConfig) -> Result<(Socket<Server>, Lobby), SteamError> {
        if !(1..=MAX_MEMBERS).contains(&config.max_members) {
            return Err(SteamError::MemberLimit(config.max_members));
        }
        if !self.runtime.is_online() {
            return Err(SteamError::Offline);
        }
        let socket = listen(
            self.socket::<()>(config.socket.clone())?,
            config.virtual_port,
        )?;
        let lobby = Lobby::enter(self.runtime.clone(), None, |runtime| {
            LobbyProgress::create(runtime, &config)
        });
        let link = LobbyLink::for_host(lobby.clone(), config.members_only);
        Ok((socket.overseen_by(link), lobby))
    }

    /// Starts to enter a lobby, and then to connect to its host. Any other lobby is left.
    ///
    /// If either fails, the socket's connection closes with the reason.
    pub fn join(&self, lobby: LobbyId) -> Result<(Socket<Client>, Lobby), SteamError> {
        self.join_with(lobby, SocketConfig::default())
    }

    /// Like [`join`](Self::join), with settings for the socket.
    pub fn join_with(
        &self,
        lobby: LobbyId,
        config: SocketConfig,
    ) -> Result<(Socket<Client>, Lobby), SteamError> {
        let timeout = config.connect_timeout;
        let socket = self.socket::<()>(config)?;
        let lobby = Lobby::enter(self.runtime.clone(), Some(lobby), |runtime| {
            LobbyProgress::join(runtime, lobby, timeout)
        });
        let link = LobbyLink::for_guest(lobby.clone());
        Ok((socket.overseen_by(link).dial(HostOf(lobby.clone())), lobby))
    }

    /// Starts to look for public lobbies.
    pub fn find_lobbies(&self, filter: &LobbyFilter) -> Result<LobbySearch, SteamError> {
        LobbySearch::start(self.runtime.clone(), filter)
    }

    /// A value that the host of a lobby that a search found has [set](Lobby::set_data).
    pub fn lobby_data(&self, lobby: LobbyId, key: &str) -> Option<String> {
        data::check(key, "").ok()?;
        self.runtime.client.matchmaking().lobby_data(lobby, key)
    }

    pub(super) fn socket<S>(&self, config: SocketConfig) -> Result<Socket<S>, SocketError> {
        static LOG: Once = Once::new();
        if self.runtime.is_ours() && config.takes_library_log {
            LOG.call_once(|| self.library.take_log());
        }
        Socket::on(self.library.clone(), config)
    }
}

pub(super) fn listen<S>(
    socket: Socket<S>,
    virtual_port: u16,
) -> Result<Socket<Server>, SocketError> {
    // A listener is always on this account, so its place needs none.
    let listening = socket.listen_at(Place::Steam(0, virtual_port));
    listening.ok_or(SocketError::VirtualPortInUse(virtual_port))
}

impl fmt::Debug for Steam {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Steam")
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}
