//! A lobby's life: asked for, open, lost and found again, ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use steamworks::{LobbyId, SteamId};

use super::config::{LobbyConfig, Visibility};
use super::entries::OwnEntries;
use super::membership::{Answer, Membership};
use super::runtime::Runtime;
use super::{data, news};
use crate::reason::Reason;

/// How often an open lobby is checked. Each check is a round trip to the Steam client's process.
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// How long a failed join waits for the callback that says why.
const WAIT_FOR_CAUSE: Duration = Duration::from_millis(250);
/// How long a joiner waits for the lobby's data, which it can overtake if the lobby is new.
const WAIT_FOR_HOST: Duration = Duration::from_secs(3);
/// The most that one gap between calls adds to a wait, since a game that is loading hears no answer.
const MAX_STEP: Duration = Duration::from_secs(1);
/// A gap between checks that is long enough to hide an outage.
const BLIND_GAP: Duration = Duration::from_secs(5);
/// For this long after an outage, being put out of the lobby is taken for its effect.
const AFTERMATH: Duration = Duration::from_secs(60);
/// The pause between attempts to get back in, since Steam limits their rate.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// How far a lobby has got.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LobbyState {
    /// Steam has not answered yet, or is offline. A lobby that was open opens again once Steam is back.
    Pending,
    /// This player is in it.
    Open,
    /// This player never got in, or the lobby is of no more use. Connections that still work go on.
    ///
    /// After [`Reason::LobbyOwnerLeft`], a guest's lobby opens again if its host comes back.
    Ended(Reason),
}

enum LobbyStage {
    Asked(Answer),
    /// Steam said no, and has yet to say why.
    Failed,
    Open(Membership),
    /// The host is not in it. A guest stays, so that a host who lost Steam has a lobby to come back to.
    Hostless(Membership),
    /// An outage put us out. We ask again after `pause`, for the same lobby unless that is `None`.
    Outside {
        lobby: Option<LobbyId>,
        pause: Duration,
    },
    Ended(Reason),
}

pub(super) struct LobbyProgress {
    runtime: Arc<Runtime>,
    timeout: Duration,
    /// What its first host asked for. A guest reads that from the lobby, in case it takes over.
    config: LobbyConfig,
    is_hosting: bool,
    stage: LobbyStage,
    /// How long this stage has listened for Steam.
    waited: Duration,
    advanced_at: Instant,
    id: Option<LobbyId>,
    /// The host's account and virtual port.
    host: Option<(SteamId, u16)>,
    has_opened: bool,
    is_online: bool,
    checked_at: Instant,
    /// When Steam was last offline, or may have been.
    outage_at: Option<Instant>,
    entries: OwnEntries,
}

impl LobbyProgress {
    pub(super) fn create(runtime: Arc<Runtime>, config: &LobbyConfig) -> Self {
        let answer = Membership::create(&runtime, config);
        let (host, port) = (runtime.own_id(), config.virtual_port);
        let mut progress = Self::new(runtime, answer, config.socket.connect_timeout);
        progress.config = config.clone();
        progress.change_host((host, port));
        progress
    }

    pub(super) fn join(runtime: Arc<Runtime>, id: LobbyId, timeout: Duration) -> Self {
        let answer = Membership::join(&runtime, id);
        Self {
            id: Some(id),
            ..Self::new(runtime, answer, timeout)
        }
    }

    fn new(runtime: Arc<Runtime>, answer: Answer, timeout: Duration) -> Self {
        Self {
            is_online: runtime.is_online(),
            runtime,
            timeout,
            config: LobbyConfig::new(Visibility::Private),
            is_hosting: false,
            stage: LobbyStage::Asked(answer),
            waited: Duration::ZERO,
            advanced_at: Instant::now(),
            id: None,
            host: None,
            has_opened: false,
            checked_at: Instant::now(),
            outage_at: None,
            entries: OwnEntries::default(),
        }
    }

    pub(super) fn state(&self) -> LobbyState {
        match &self.stage {
            LobbyStage::Open(_) if self.is_online && self.has_opened => LobbyState::Open,
            LobbyStage::Hostless(_) => LobbyState::Ended(Reason::LobbyOwnerLeft),
            LobbyStage::Ended(reason) => LobbyState::Ended(reason.clone()),
            _ => LobbyState::Pending,
        }
    }

    pub(super) fn id(&self) -> Option<LobbyId> {
        self.id
    }

    pub(super) fn open_id(&self) -> Option<LobbyId> {
        match &self.stage {
            LobbyStage::Open(membership) => Some(membership.lobby),
            _ => None,
        }
    }

    pub(super) fn host(&self) -> Option<(SteamId, u16)> {
        self.host
    }

    pub(super) fn own_id(&self) -> SteamId {
        self.runtime.own_id()
    }

    pub(super) fn is_members_only(&self) -> bool {
        self.config.members_only
    }

    /// The match is hosted here from now on. Whoever owns the lobby passes it on at the next check.
    pub(super) fn change_host(&mut self, (host, port): (SteamId, u16)) {
        self.host = Some((host, port));
        self.is_hosting = host == self.own_id();
        self.entries = OwnEntries::default();
        if self.is_hosting {
            self.publish([
                data::config_entry(&self.config),
                data::host_entry(host, port),
            ]);
        }
    }

    pub(super) fn has_opened(&self) -> bool {
        self.has_opened
    }

    pub(super) fn is_online(&self) -> bool {
        self.is_online
    }

    /// Asks to enter the lobby again, if it ended by no choice of ours.
    pub(super) fn rejoin(&mut self) {
        if let (LobbyStage::Ended(reason), Some(id)) = (&self.stage, self.id)
            && *reason != Reason::Left
        {
            self.enter(LobbyStage::Asked(Membership::join(&self.runtime, id)));
        }
    }

    pub(super) fn end(&mut self, reason: Reason) {
        if !matches!(self.stage, LobbyStage::Ended(_)) {
            self.enter(LobbyStage::Ended(reason));
        }
    }

    /// Leaves, and makes no attempt to enter again.
    pub(super) fn abandon(&mut self) {
        self.enter(LobbyStage::Ended(Reason::Left));
    }

    /// Sets entries of the lobby's data, now or once it is open. Unchanged ones cost nothing.
    pub(super) fn publish<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, String)>) {
        for (key, value) in entries {
            self.entries.set(key, value);
        }
        if let Some(id) = self.open_id() {
            self.entries.send(&self.runtime, id);
        }
    }

    /// Keeps an entry that the game has set, for a lobby that must be filled again.
    pub(super) fn remember(&mut self, key: &str, value: &str) {
        self.entries.set(key, value.to_owned());
    }

    pub(super) fn advance(&mut self) {
        let now = Instant::now();
        self.waited += (now - self.advanced_at).min(MAX_STEP);
        self.advanced_at = now;
        let waited = self.waited;
        match &self.stage {
            LobbyStage::Asked(answer) => match answer.try_recv() {
                Ok(Ok(membership)) => self.open(membership),
                Ok(Err(Some(reason))) => self.fail(reason),
                Ok(Err(None)) => self.enter(LobbyStage::Failed),
                Err(_) if waited < self.timeout => {}
                Err(_) => self.fail(Reason::FailedToConnect(
                    "Steam did not answer; if the game made the client, it must run its callbacks"
                        .to_owned(),
                )),
            },
            LobbyStage::Failed => match self.id.and_then(news::take_refusal) {
                Some(reason) => self.fail(reason),
                None if waited < WAIT_FOR_CAUSE => {}
                None => self.fail(Reason::FailedToConnect(
                    "Steam did not let us into the lobby".to_owned(),
                )),
            },
            _ if self.checked_at.elapsed() >= CHECK_EVERY => self.check(),
            _ => {}
        }
    }

    fn enter(&mut self, stage: LobbyStage) {
        self.stage = stage;
        self.waited = Duration::ZERO;
    }

    /// An attempt to make or enter a lobby came to nothing.
    fn fail(&mut self, reason: Reason) {
        self.is_online = self.runtime.is_online();
        let was_refused = !matches!(self.stage, LobbyStage::Asked(_));
        let (lobby, pause) = match (self.is_hosting, reason) {
            _ if !self.has_opened && !self.is_online => return self.end(Reason::SteamOffline),
            (_, reason) if !self.has_opened => return self.end(reason),
            _ if !self.is_online => (self.id, Duration::ZERO),
            (true, _) if was_refused => (None, Duration::ZERO),
            (false, reason @ (Reason::LobbyGone | Reason::Refused(_))) => return self.end(reason),
            _ => (self.id, RETRY_AFTER),
        };
        self.enter(LobbyStage::Outside { lobby, pause });
    }

    fn open(&mut self, membership: Membership) {
        let id = membership.lobby;
        self.id = Some(id);
        self.enter(LobbyStage::Open(membership));
        self.entries.forget_sent();
        self.check();
    }

    fn check(&mut self) {
        let gap = std::mem::replace(&mut self.checked_at, Instant::now()).elapsed();
        self.is_online = self.runtime.is_online();
        if !self.is_online || gap >= BLIND_GAP {
            self.outage_at = Some(self.checked_at);
        }
        match &self.stage {
            // Steam reconnects by itself, and may have kept us in the lobby.
            _ if !self.is_online && self.has_opened => {}
            LobbyStage::Open(_) if !self.is_online => self.end(Reason::SteamOffline),
            LobbyStage::Open(membership) | LobbyStage::Hostless(membership) => {
                self.check_members(membership.lobby);
            }
            LobbyStage::Outside { lobby, pause } if self.waited >= *pause => {
                let answer = match (lobby, self.is_hosting) {
                    (Some(lobby), _) => Membership::join(&self.runtime, *lobby),
                    (None, true) => Membership::create(&self.runtime, &self.config),
                    (None, false) => return self.end(Reason::LobbyGone),
                };
                self.enter(LobbyStage::Asked(answer));
            }
            _ => {}
        }
    }

    fn check_members(&mut self, id: LobbyId) {
        let matchmaking = self.runtime.client.matchmaking();
        let owner = matchmaking.lobby_owner(id);
        // Only a member is told the owner.
        if owner.raw() == 0 {
            let is_aftermath = self.outage_at.is_some_and(|at| at.elapsed() < AFTERMATH);
            return self.enter(match self.has_opened && is_aftermath {
                true => LobbyStage::Outside {
                    lobby: Some(id),
                    pause: Duration::ZERO,
                },
                false => LobbyStage::Ended(Reason::LobbyGone),
            });
        }
        if !self.is_hosting && !self.has_opened {
            self.host = data::read_host(&matchmaking, id);
            if let Some(config) = data::read_config(&matchmaking, id) {
                self.config = config;
            }
        }
        let Some((host, _)) = self.host else {
            if self.waited >= WAIT_FOR_HOST {
                let why = "the lobby names no host that this version can connect to";
                self.end(Reason::Incompatible(why.to_owned()));
            }
            return;
        };
        let has_host = host == owner || matchmaking.lobby_members(id).contains(&host);
        if !has_host && !self.has_opened {
            return self.end(Reason::LobbyOwnerLeft);
        }
        self.has_opened = true;
        self.stage = match std::mem::replace(&mut self.stage, LobbyStage::Failed) {
            LobbyStage::Hostless(membership) if has_host => LobbyStage::Open(membership),
            LobbyStage::Open(membership) if !has_host => LobbyStage::Hostless(membership),
            stage => stage,
        };
        match owner == self.runtime.own_id() {
            true if host == owner => self.entries.send(&self.runtime, id),
            // Steam gave us the lobby when its host dropped out.
            true if has_host => self.runtime.hand_over(id, host),
            true => data::unlist(&matchmaking, id),
            false => self.entries.forget_sent(),
        }
    }
}
