//! The pump of a session that has joined: bytes between its follower and an endpoint, and dialling again.

use web_time::Instant;

use super::booking::Booking;
use super::carry;
use super::error::Error;
use crate::endpoint::{ControlEvent, Endpoint, EndpointConfig};
use crate::ids::PeerId;
use crate::lockstep::{Cargo, Follower, Nanos, Recipient, SECOND, nanos};
use crate::reason::Reason;
use crate::transport::Transport;

const REDIAL_INTERVAL: Nanos = SECOND / 2;

pub(super) struct Guest {
    endpoint: Endpoint,
    redial_at: Option<Nanos>,
    /// Until the relay has opened the room.
    booking: Option<Box<Booking>>,
}

impl Guest {
    pub(super) fn new(
        transport: Box<dyn Transport>,
        config: EndpointConfig,
        follower: &Follower,
    ) -> Result<Self, Error> {
        let config = config.with_session(follower.hello().encode());
        Ok(Self::on(Endpoint::join(transport, config)?))
    }

    /// Asks the relay's `desk` for a room, and then joins that.
    pub(super) fn book(desk: Endpoint, booking: Booking) -> Self {
        Self {
            booking: Some(Box::new(booking)),
            ..Self::on(desk)
        }
    }

    pub(super) fn is_booking(&self) -> bool {
        self.booking.is_some()
    }

    fn poll_booking(
        &mut self,
        mut booking: Box<Booking>,
        follower: &mut Follower,
        instant: Instant,
    ) {
        let outcome = match booking.poll(&mut self.endpoint, instant) {
            Ok(None) => return self.booking = Some(booking),
            Ok(Some(room)) => (self.endpoint.redirect(room, follower.hello().encode()))
                .map_err(|error| Reason::FailedToConnect(error.to_string())),
            Err(reason) => Err(reason),
        };
        if let Err(reason) = outcome {
            follower.close(reason);
        }
    }

    pub(super) fn on(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            redial_at: None,
            booking: None,
        }
    }

    pub(super) fn into_endpoint(self) -> Endpoint {
        self.endpoint
    }

    pub(super) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(super) fn endpoint_mut(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }

    /// Hands the follower what has arrived, and dials again when it wants its seat back.
    pub(super) fn receive(&mut self, follower: &mut Follower, instant: Instant, now: Nanos) {
        if let Some(booking) = self
            .booking
            .take()
            .filter(|_| follower.closed_by().is_none())
        {
            return self.poll_booking(booking, follower, instant);
        }
        self.endpoint.poll(instant);
        let was_connected = follower.is_connected();
        let lost = self.take_controls(follower, now).or_else(|| {
            let reason = follower.host_is_silent().then_some(Reason::TimedOut)?;
            follower.disconnected(reason.clone(), false);
            Some(reason)
        });
        if let Some(reason) = lost {
            self.redial_at = Some(now + if was_connected { 0 } else { REDIAL_INTERVAL });
            self.endpoint.disconnect(PeerId::HOST, reason);
            // The next hello must tell of all that this connection brought.
            self.take_controls(follower, now);
        }
        if self.redial_at.take_if(|at| *at <= now).is_some()
            && follower.is_reconnecting()
            && let Err(error) = self.endpoint.reconnect(follower.hello().encode())
            && follower.successor().is_none()
        {
            follower.close(Reason::FailedToConnect(error.to_string()));
        }
        let transfer = self.endpoint.control_transfer_progress(PeerId::HOST);
        follower
            .transfer_under_way(transfer.map(|(tag, done, all)| (Cargo::from_tag(tag), done, all)));
    }

    /// Returns why the connection is lost, if it is. What it brought after that is dropped.
    fn take_controls(&mut self, follower: &mut Follower, now: Nanos) -> Option<Reason> {
        let (has_spare, mut lost) = (self.endpoint.has_spare(), None);
        while let Some(control) = self.endpoint.next_control() {
            let outcome = match control {
                ControlEvent::Message {
                    reliable,
                    age,
                    bytes,
                    ..
                } if lost.is_none() => follower.handle(reliable, bytes, now - nanos(age)),
                ControlEvent::Transfer { tag, data, .. } if lost.is_none() => {
                    follower.handle_transfer(Cargo::from_tag(tag), data.into())
                }
                ControlEvent::Disconnected {
                    reason, unfinished, ..
                } => {
                    if let Some((tag, data)) = unfinished {
                        follower.handle_broken_transfer(Cargo::from_tag(tag), data.into());
                    }
                    Err(reason)
                }
                _ => Ok(()),
            };
            if let Err(reason) = outcome {
                follower.disconnected(reason.clone(), has_spare);
                lost.get_or_insert(reason);
            }
        }
        lost
    }

    /// Takes the follower's output to the host.
    pub(super) fn deliver(&mut self, follower: &mut Follower) {
        (self.endpoint).pace_control_transfers(PeerId::HOST, follower.upload_rate());
        let outbox = follower.outbox();
        while let Some((peer, output)) = outbox.pop() {
            carry::send(&mut self.endpoint, outbox, peer, output);
        }
        if let Some(reason) = follower.closed_by() {
            self.endpoint.close_with(reason.clone());
        }
        self.endpoint.flush();
    }
}
