//! Messages that wait for the next flush, so that the library takes them in one call.

use super::library::Library;
use super::message::LibraryMessage;
use crate::transport::ConnectionId;

/// The library sorts a batch on the stack, so it must stay small.
const MAX_MESSAGES: usize = 1024;

#[derive(Default)]
pub(super) struct SendBatch {
    messages: Vec<LibraryMessage>,
    senders: Vec<ConnectionId>,
    results: Vec<i64>,
}

impl SendBatch {
    pub(super) fn push(&mut self, id: ConnectionId, message: LibraryMessage) {
        self.messages.push(message);
        self.senders.push(id);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.messages.len() >= MAX_MESSAGES
    }

    /// Sends everything, and gives each message's connection and result, which is negative for a refusal.
    pub(super) fn send(
        &mut self,
        library: &Library,
    ) -> impl Iterator<Item = (ConnectionId, i64)> + use<'_> {
        library.send(&mut self.messages, &mut self.results);
        self.senders.drain(..).zip(self.results.drain(..))
    }
}
