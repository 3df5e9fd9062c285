//! A transport with one bug planted in it.

use std::time::Instant;

use tickwire::Reason;
use tickwire::sim::SimTransport;
use tickwire::transport::{
    CloseCause, ConnectionId, ConnectionStatus, Delivery, LaneConfig, Transport, TransportError,
    TransportEvent,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Bug {
    AcceptsUnasked,
    AlwaysListens,
    AnswersTheNewestClient,
    CorruptsLongMessages,
    DropsCloseText,
    HidesFullBuffer,
    IgnoresTopBitOfIds,
    NeverLingers,
    PollDiscardsEvents,
    PretendsToReconnect,
    RepeatsUnreliable,
    ReportsNothingPending,
    ReportsOwnClose,
    SwallowsEmptyMessages,
    UsesOneLane,
}

pub struct Broken {
    inner: SimTransport,
    bug: Option<Bug>,
    newest: Option<ConnectionId>,
    closed: Option<ConnectionId>,
}

impl Broken {
    pub fn new(inner: SimTransport, bug: Option<Bug>) -> Self {
        Self {
            inner,
            bug,
            newest: None,
            closed: None,
        }
    }
}

impl Transport for Broken {
    fn poll(&mut self, now: Instant) {
        match (self.bug, self.newest) {
            (Some(Bug::PollDiscardsEvents), _) => while self.inner.next_event().is_some() {},
            (Some(Bug::AcceptsUnasked), Some(id)) => drop(self.inner.accept(id)),
            _ => {}
        }
        self.inner.poll(now);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        if let (Some(Bug::ReportsOwnClose), Some(id)) = (self.bug, self.closed.take()) {
            return Some(TransportEvent::Closed(
                id,
                CloseCause::Network(Reason::Left),
            ));
        }
        let event = self.inner.next_event()?;
        if let TransportEvent::Incoming(id) = event {
            self.newest = Some(id);
        }
        Some(event)
    }

    fn accept(&mut self, id: ConnectionId) -> Result<(), TransportError> {
        self.inner.accept(id)
    }

    fn configure_lanes(
        &mut self,
        id: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        self.inner.configure_lanes(id, lanes)
    }

    fn send(
        &mut self,
        mut id: ConnectionId,
        mut lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let mut message = message.to_vec();
        match self.bug {
            Some(Bug::AnswersTheNewestClient) => id = self.newest.unwrap_or(id),
            Some(Bug::CorruptsLongMessages) if message.len() > 2000 => message[2000] ^= 1,
            Some(Bug::IgnoresTopBitOfIds) => id = ConnectionId::new(id.get() << 1 >> 1),
            Some(Bug::RepeatsUnreliable) if delivery == Delivery::Unreliable => {
                self.inner.send(id, lane, delivery, &message)?;
            }
            Some(Bug::SwallowsEmptyMessages) if message.is_empty() => return Ok(()),
            Some(Bug::UsesOneLane) if (2..8).contains(&lane) => lane = 0,
            _ => {}
        }
        match self.inner.send(id, lane, delivery, &message) {
            Err(TransportError::BufferFull) if self.bug == Some(Bug::HidesFullBuffer) => Ok(()),
            result => result,
        }
    }

    fn flush(&mut self) {
        self.inner.flush();
    }

    fn close(&mut self, id: ConnectionId, code: u16, text: &str, linger: bool) {
        self.closed = Some(id);
        match self.bug {
            Some(Bug::DropsCloseText) => self.inner.close(id, code, "", linger),
            Some(Bug::NeverLingers) => self.inner.close(id, code, text, false),
            _ => self.inner.close(id, code, text, linger),
        }
    }

    fn is_listener(&self) -> bool {
        self.inner.is_listener() || self.bug == Some(Bug::AlwaysListens)
    }

    fn is_lingering(&self) -> bool {
        self.inner.is_lingering()
    }

    fn status(&self, id: ConnectionId) -> Option<ConnectionStatus> {
        let status = self.inner.status(id)?;
        Some(match self.bug {
            Some(Bug::ReportsNothingPending) => ConnectionStatus::default(),
            _ => status,
        })
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        match self.bug {
            Some(Bug::PretendsToReconnect) => Ok(()),
            _ => Err(TransportError::Unsupported),
        }
    }
}
