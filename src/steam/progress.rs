//! A lobby's life: asked for, open, ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use steamworks::{LobbyId, SteamId};

use super::config::LobbyConfig;
use super::membership::{Answer, Membership};
use super::runtime::Runtime;
use super::{data, news};
use crate::reason::Reason;

/// How often an open lobby is checked. Each check is a round trip to the Steam client's process.
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// How long a failed join waits for the callback that says why.
const WAIT_FOR_CAUSE: Duration = Duration::from_millis(250);
/// The most that one gap between calls adds to a wait, since a game that is loading hears no answer.
const MAX_STEP: Duration = Duration::from_secs(1);

pub(super) enum Stage {
    Asked(Answer),
    /// Steam said no, and has yet to say why.
    Failed,
    Open(Membership),
    Ended(Reason),
}

pub(super) struct Progress {
    runtime: Arc<Runtime>,
    timeout: Duration,
    is_host: bool,
    pub stage: Stage,
    /// How long this stage has listened for Steam.
    waited: Duration,
    advanced_at: Instant,
    pub id: Option<LobbyId>,
    /// The host's account and virtual port.
    pub host: Option<(SteamId, u16)>,
    pub is_online: bool,
    checked_at: Instant,
    entries: Vec<Entry>,
}

/// One of our own entries in the lobby's data.
struct Entry {
    key: &'static str,
    value: String,
    is_sent: bool,
}

impl Progress {
    pub(super) fn host(runtime: Arc<Runtime>, config: &LobbyConfig) -> Self {
        let answer = Membership::create(&runtime, config);
        let (host, port) = (runtime.own_id(), config.virtual_port);
        let mut progress = Self::new(runtime, answer, config.socket.connect_timeout);
        progress.is_host = true;
        progress.host = Some((host, port));
        progress.publish([data::host_entry(host, port)]);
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
            is_host: false,
            stage: Stage::Asked(answer),
            waited: Duration::ZERO,
            advanced_at: Instant::now(),
            id: None,
            host: None,
            checked_at: Instant::now(),
            entries: Vec::new(),
        }
    }

    /// Asks to enter the lobby again if we are no longer in it.
    pub(super) fn rejoin(&mut self) {
        if let (Stage::Ended(_), Some(id)) = (&self.stage, self.id) {
            *self = Self::join(self.runtime.clone(), id, self.timeout);
        }
    }

    pub(super) fn open_id(&self) -> Option<LobbyId> {
        match &self.stage {
            Stage::Open(membership) => Some(membership.lobby),
            _ => None,
        }
    }

    pub(super) fn end(&mut self, reason: Reason) {
        if !matches!(self.stage, Stage::Ended(_)) {
            self.enter(Stage::Ended(reason));
        }
    }

    /// Sets entries of the lobby's data, now or once it is open. Unchanged ones cost nothing.
    pub(super) fn publish(&mut self, entries: impl IntoIterator<Item = (&'static str, String)>) {
        for (key, value) in entries {
            let entry = Entry {
                key,
                value,
                is_sent: false,
            };
            match self.entries.iter_mut().find(|old| old.key == key) {
                Some(old) if old.value == entry.value => {}
                Some(old) => *old = entry,
                None => self.entries.push(entry),
            }
        }
        self.send_entries();
    }

    pub(super) fn advance(&mut self) {
        let now = Instant::now();
        self.waited += (now - self.advanced_at).min(MAX_STEP);
        self.advanced_at = now;
        let waited = self.waited;
        match &self.stage {
            Stage::Asked(answer) => match answer.try_recv() {
                Ok(Ok(membership)) => self.open(membership),
                Ok(Err(Some(reason))) => self.fail(reason),
                Ok(Err(None)) => self.enter(Stage::Failed),
                Err(_) if waited < self.timeout => {}
                Err(_) => self.fail(Reason::FailedToConnect(
                    "Steam did not answer; if the game made the client, it must run its callbacks"
                        .to_owned(),
                )),
            },
            Stage::Failed => match self.id.and_then(news::take_refusal) {
                Some(reason) => self.fail(reason),
                None if waited < WAIT_FOR_CAUSE => {}
                None => self.fail(Reason::FailedToConnect(
                    "Steam did not let us into the lobby".to_owned(),
                )),
            },
            Stage::Open(_) | Stage::Ended(_) if self.checked_at.elapsed() >= CHECK_EVERY => {
                self.check()
            }
            Stage::Open(_) | Stage::Ended(_) => {}
        }
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.waited = Duration::ZERO;
    }

    fn fail(&mut self, reason: Reason) {
        self.is_online = self.runtime.is_online();
        self.end(if self.is_online {
            reason
        } else {
            Reason::SteamOffline
        });
    }

    fn open(&mut self, membership: Membership) {
        let id = membership.lobby;
        self.id = Some(id);
        self.enter(Stage::Open(membership));
        if !self.is_host {
            self.host = data::read_host(&self.runtime.client.matchmaking(), id);
        }
        self.check();
    }

    fn check(&mut self) {
        self.checked_at = Instant::now();
        self.is_online = self.runtime.is_online();
        let Some(id) = self.open_id() else {
            return;
        };
        let matchmaking = self.runtime.client.matchmaking();
        let owner = matchmaking.lobby_owner(id);
        match self.host {
            _ if !self.is_online => self.end(Reason::SteamOffline),
            // Only a member is told the owner.
            _ if owner.raw() == 0 => self.fail(Reason::LobbyGone),
            None => self.end(Reason::Incompatible(
                "the lobby names no host that this version can connect to".to_owned(),
            )),
            Some((host, _)) if host != owner && !matchmaking.lobby_members(id).contains(&host) => {
                self.end(Reason::LobbyOwnerLeft);
            }
            Some(_) => self.send_entries(),
        }
    }

    fn send_entries(&mut self) {
        let Some(id) = self.open_id() else {
            return;
        };
        for entry in self.entries.iter_mut().filter(|entry| !entry.is_sent) {
            let matchmaking = self.runtime.client.matchmaking();
            entry.is_sent = matchmaking.set_lobby_data(id, entry.key, &entry.value);
        }
    }
}
