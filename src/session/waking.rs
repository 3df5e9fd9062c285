//! The pump of a stored room while it waits for those who were playing.

use web_time::Instant;

use super::approvals::Approvals;
use super::config::SessionConfig;
use super::error::Error;
use super::hub::{Hub, relay_endpoint};
use super::relay::Relay;
use super::time::SessionClock;
use crate::endpoint::{self, ControlEvent, Endpoint, JoinRequest};
use crate::ids::PeerId;
use crate::lockstep::{Chronicle, Hello, MatchConfig, Muster};
use crate::transport::Transport;

pub(crate) struct Waking {
    endpoint: Endpoint,
    muster: Muster,
    approvals: Approvals,
    rules: MatchConfig,
    config: SessionConfig,
    clock: SessionClock,
}

impl Waking {
    pub(crate) fn new(
        transport: impl Transport + 'static,
        config: SessionConfig,
        (rules, chronicle): (MatchConfig, Chronicle),
    ) -> Result<Self, Error> {
        Ok(Self {
            endpoint: Endpoint::host(transport, relay_endpoint(config.endpoint().clone()))?,
            muster: Muster::new(chronicle),
            approvals: Approvals::default(),
            rules,
            config,
            clock: SessionClock::default(),
        })
    }

    /// Returns whether the match can go on.
    pub(crate) fn poll(&mut self, instant: Instant) -> bool {
        let (endpoint, muster) = (&mut self.endpoint, &mut self.muster);
        endpoint.poll(instant);
        endpoint.waive_approval(|it| Hello::decode(it).is_ok_and(|it| muster.knows(&it).is_some()));
        while let Some(control) = endpoint.next_control() {
            match control {
                ControlEvent::Applicant {
                    peer,
                    connection,
                    name,
                    identity,
                    hello,
                } => {
                    let applicant =
                        self.approvals
                            .applicant((connection, peer), name, &identity, hello);
                    match applicant.and_then(|it| muster.admit(it)) {
                        Ok(recall) => admit(endpoint, peer, recall),
                        Err(reason) => endpoint.refuse(peer, reason),
                    }
                }
                ControlEvent::Message { peer, bytes, .. } => {
                    if let Err(error) = muster.handle(peer, bytes) {
                        endpoint.disconnect(peer, error.into());
                    }
                }
                ControlEvent::Disconnected { peer, .. } => muster.disconnected(peer),
                ControlEvent::Connected | ControlEvent::Transfer { .. } => {}
            }
        }
        endpoint.flush();
        muster.is_complete(self.clock.advance(instant))
    }

    pub(crate) fn next_request(&mut self) -> Option<JoinRequest> {
        std::iter::from_fn(|| self.endpoint.next_event()).find_map(|event| match event {
            endpoint::Event::JoinRequest(request) => Some(request),
            _ => None,
        })
    }

    pub(crate) fn endpoint(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }

    pub(crate) fn into_endpoint(self) -> Endpoint {
        self.endpoint
    }

    pub(crate) fn approve(
        &mut self,
        request: &JoinRequest,
        account: Option<&str>,
    ) -> Result<(), Error> {
        self.approvals.approve(&mut self.endpoint, request, account)
    }

    pub(crate) fn conclude(self) -> Result<Relay, Error> {
        let revival = (self.muster.conclude()).map_err(|error| Error::Save(error.into()))?;
        let parts = (self.endpoint, self.approvals);
        let hub = Hub::revive(parts, self.config.endpoint(), self.rules, revival)?;
        Ok(Relay::around(hub, &self.config))
    }
}

fn admit(endpoint: &mut Endpoint, peer: PeerId, recall: Option<Vec<u8>>) {
    endpoint.admit(peer);
    if let Some(recall) = recall {
        // A new connection's queue has room.
        let _ = endpoint.send_control(peer, true, &recall);
    }
}
