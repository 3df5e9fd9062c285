//! Received messages, fetched in batches and lent out one at a time.

use std::time::Duration;

use super::ffi::Handle;
use super::library::{Library, ReceiveQueue};
use super::message::LibraryMessage;
use crate::transport::{ConnectionId, TransportEvent};

const BATCH_MESSAGES: usize = 128;

pub(super) struct ReceiveBatch {
    /// The next message is the last.
    batch: Vec<LibraryMessage>,
    lent: Option<LibraryMessage>,
    polled_at_us: i64,
    /// Whether everything that had arrived by the last poll has been fetched.
    is_drained: bool,
}

impl ReceiveBatch {
    pub(super) fn new() -> Self {
        Self {
            batch: Vec::with_capacity(BATCH_MESSAGES),
            lent: None,
            polled_at_us: 0,
            is_drained: true,
        }
    }

    pub(super) fn poll(&mut self, library: &Library) {
        self.lent = None;
        self.polled_at_us = library.timestamp_us();
        self.is_drained = false;
    }

    /// The connection of the next message in the batch.
    pub(super) fn next_handle(&self) -> Option<Handle> {
        self.batch.last().map(LibraryMessage::handle)
    }

    pub(super) fn skip(&mut self) {
        self.batch.pop();
    }

    pub(super) fn lend(&mut self, connection: ConnectionId) -> Option<TransportEvent<'_>> {
        let message = self.lent.insert(self.batch.pop()?);
        let age_us = self.polled_at_us.saturating_sub(message.received_us());
        Some(TransportEvent::Message {
            connection,
            lane: message.lane(),
            age: Duration::from_micros(age_us.try_into().unwrap_or(0)),
            payload: message.payload(),
        })
    }

    /// Refills an empty batch from all connections, and says whether there was anything.
    ///
    /// It stops after the batch that reaches past the last poll, so a flood can't trap the caller.
    pub(super) fn fetch_group(&mut self, library: &Library, group: u32) -> bool {
        if self.is_drained {
            return false;
        }
        let fetched = self.fetch(library, ReceiveQueue::Group(group));
        let is_new = |message: &LibraryMessage| message.received_us() > self.polled_at_us;
        self.is_drained = self.batch.len() < BATCH_MESSAGES || self.batch.iter().all(is_new);
        fetched
    }

    /// Refills an empty batch, and says whether there was anything.
    pub(super) fn fetch(&mut self, library: &Library, source: ReceiveQueue) -> bool {
        self.lent = None;
        library.receive(source, &mut self.batch);
        self.batch.reverse();
        !self.batch.is_empty()
    }
}
