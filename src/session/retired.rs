//! The endpoints that carried a match before its host changed, until they have said goodbye.

use std::collections::VecDeque;

use web_time::Instant;

use crate::endpoint::{ByteCounts, Endpoint, Event};
use crate::reason::Reason;

/// An older one is dropped, which ends its connections without waiting.
const MAX_CLOSING: usize = 2;

#[derive(Default)]
pub(super) struct Retired {
    closing: VecDeque<Endpoint>,
    /// What the last one had for the game, ending with each peer's `Disconnected`.
    events: VecDeque<Event>,
    bytes: ByteCounts,
}

impl Retired {
    /// A game that has left the events of the one before unread loses those.
    pub(super) fn add(&mut self, mut endpoint: Endpoint) {
        endpoint.retire(Reason::HostChanged);
        self.events = std::iter::from_fn(|| endpoint.next_event()).collect();
        self.bytes = self.bytes + endpoint.byte_counts();
        if self.closing.len() == MAX_CLOSING {
            self.closing.pop_front();
        }
        self.closing.push_back(endpoint);
    }

    pub(super) fn poll(&mut self, instant: Instant) {
        self.closing.retain_mut(|endpoint| {
            endpoint.poll(instant);
            !endpoint.is_closed()
        });
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub(super) fn byte_counts(&self) -> ByteCounts {
        self.bytes
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closing.is_empty()
    }
}
