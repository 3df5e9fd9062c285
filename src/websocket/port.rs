//! The game's end of a connection, which turns its channel's news into events in their order.

use web_time::Instant;

use super::channel::{SharedChannel, Side};
use super::inbox::Arrivals;
use crate::transport::{CloseCause, ConnectionId, Identity, TransportEvent};

#[derive(Debug)]
pub(crate) struct Port {
    channel: SharedChannel,
    identity: Identity,
    owes_incoming: bool,
    has_opened: bool,
    has_told_connected: bool,
    arrivals: Arrivals,
    cause: Option<CloseCause>,
    is_unflushed: bool,
}

impl Port {
    pub(super) fn new(channel: SharedChannel, side: Side, identity: Identity) -> Self {
        Self {
            channel,
            identity,
            owes_incoming: side == Side::Listener,
            has_opened: false,
            has_told_connected: false,
            arrivals: Arrivals::default(),
            cause: None,
            is_unflushed: false,
        }
    }

    pub(super) fn channel(&self) -> &SharedChannel {
        &self.channel
    }

    pub(super) fn into_channel(self) -> SharedChannel {
        self.channel
    }

    pub(super) fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Notes whether the socket has yet to be told of something to send. Returns what was noted before.
    pub(super) fn set_unflushed(&mut self, is_unflushed: bool) -> bool {
        std::mem::replace(&mut self.is_unflushed, is_unflushed)
    }

    /// Takes in the channel's news, unless older messages still wait.
    pub(super) fn poll(&mut self) {
        if self.arrivals.is_empty() && self.cause.is_none() {
            let mut channel = self.channel.lock();
            self.has_opened = channel.has_opened();
            self.cause = channel.collect(&mut self.arrivals);
        }
    }

    fn has_event_before_end(&self) -> bool {
        self.owes_incoming
            || self.has_opened != self.has_told_connected
            || !self.arrivals.is_empty()
    }

    pub(super) fn has_event(&self) -> bool {
        self.has_event_before_end() || self.cause.is_some()
    }

    /// Why the connection ended, once every other event has been taken.
    pub(super) fn take_end(&mut self) -> Option<CloseCause> {
        let is_due = !self.has_event_before_end();
        self.cause.take_if(|_| is_due)
    }

    pub(super) fn next_event(
        &mut self,
        connection: ConnectionId,
        polled_at: Instant,
    ) -> Option<TransportEvent<'_>> {
        if std::mem::take(&mut self.owes_incoming) {
            return Some(TransportEvent::Incoming(connection));
        }
        if self.has_opened && !std::mem::replace(&mut self.has_told_connected, true) {
            return Some(TransportEvent::Connected(connection));
        }
        let (lane, at, payload) = self.arrivals.take()?;
        Some(TransportEvent::Message {
            connection,
            lane,
            age: polled_at.saturating_duration_since(at),
            payload,
        })
    }
}
