//! What a host has put in its lobby's data, kept so that it can be put there again after an outage.

use steamworks::LobbyId;

use super::runtime::Runtime;

#[derive(Default)]
pub(super) struct OwnEntries(Vec<OwnEntry>);

struct OwnEntry {
    key: String,
    value: String,
    is_sent: bool,
}

impl OwnEntries {
    /// Steam ignores the case of keys.
    pub(super) fn set(&mut self, key: &str, value: String) {
        match self
            .0
            .iter_mut()
            .find(|old| old.key.eq_ignore_ascii_case(key))
        {
            Some(old) => {
                old.is_sent &= old.value == value;
                old.value = value;
            }
            None => self.0.push(OwnEntry {
                key: key.to_owned(),
                value,
                is_sent: false,
            }),
        }
    }

    pub(super) fn forget_sent(&mut self) {
        self.0.iter_mut().for_each(|entry| entry.is_sent = false);
    }

    /// Sends those that the lobby lacks, in the order in which they were first set.
    pub(super) fn send(&mut self, runtime: &Runtime, lobby: LobbyId) {
        for entry in self.0.iter_mut().filter(|entry| !entry.is_sent) {
            let matchmaking = runtime.client.matchmaking();
            entry.is_sent = matchmaking.set_lobby_data(lobby, &entry.key, &entry.value);
        }
        self.0
            .retain(|entry| !(entry.is_sent && entry.value.is_empty()));
    }
}
