//! Entering a lobby, and leaving it when the last use of it ends.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};

use steamworks::{LobbyId, LobbyType};

use super::config::{LobbyConfig, Visibility};
use super::news;
use super::runtime::Runtime;
use crate::reason::Reason;

/// How many memberships each lobby has. Steam keeps no count, and a game that joins again often makes
/// its new socket before it drops the old one.
static COUNTS: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());

/// Keeps this account in a lobby.
pub(super) struct Membership {
    runtime: Arc<Runtime>,
    pub lobby: LobbyId,
}

/// Steam's answer. A failure with no reason may get one from a callback.
///
/// If nobody waits for it any more, the membership is dropped and the lobby is left again.
pub(super) type Answer = Receiver<Result<Membership, Option<Reason>>>;

impl Membership {
    pub(super) fn create(runtime: &Arc<Runtime>, config: &LobbyConfig) -> Answer {
        let kind = match config.visibility {
            Visibility::Private => LobbyType::Private,
            Visibility::Friends => LobbyType::FriendsOnly,
            Visibility::Public => LobbyType::Public,
        };
        let (sender, answer) = mpsc::channel();
        let (matchmaking, runtime) = (runtime.client.matchmaking(), runtime.clone());
        matchmaking.create_lobby(kind, config.max_members.into(), move |result| {
            let failure = |error| {
                Some(Reason::FailedToConnect(format!(
                    "Steam made no lobby: {error}"
                )))
            };
            _ = sender.send(
                result
                    .map(|lobby| Self::new(runtime, lobby))
                    .map_err(failure),
            );
        });
        answer
    }

    pub(super) fn join(runtime: &Arc<Runtime>, lobby: LobbyId) -> Answer {
        // It would be about an earlier attempt.
        news::take_refusal(lobby);
        let membership = Self::new(runtime.clone(), lobby);
        let (sender, answer) = mpsc::channel();
        runtime
            .client
            .matchmaking()
            .join_lobby(lobby, move |result| {
                _ = sender.send(result.map(|_| membership).map_err(|()| None));
            });
        answer
    }

    fn new(runtime: Arc<Runtime>, lobby: LobbyId) -> Self {
        let mut counts = COUNTS.lock().unwrap_or_else(PoisonError::into_inner);
        *counts.entry(lobby.raw()).or_default() += 1;
        Self { runtime, lobby }
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let mut counts = COUNTS.lock().unwrap_or_else(PoisonError::into_inner);
        match counts.remove(&self.lobby.raw()) {
            Some(count @ 2..) => _ = counts.insert(self.lobby.raw(), count - 1),
            _ => self.runtime.client.matchmaking().leave_lobby(self.lobby),
        }
    }
}
