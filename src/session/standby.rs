//! A successor's listener, which takes the members' lines and nobody else until it has won an election.

use std::time::Duration;

use web_time::Instant;

use super::error::Error;
use super::identity;
use super::random::random;
use super::repeater::Repeater;
use crate::endpoint::{ControlEvent, Endpoint, EndpointConfig};
use crate::lockstep::{
    Election, Entry, Follower, Hello, Nanos, Outcome, Readiness, SECOND, TicketKey, Victory,
    Viewpoint, Voter,
};
use crate::reason::Reason;
use crate::transport::{Transport, TransportError};

/// Less than a member waits before it takes back a pledge.
const SILENCE: Duration = Duration::from_millis(1500);
const REPORT_INTERVAL: Nanos = SECOND / 8;

pub(super) struct Standby {
    endpoint: Endpoint,
    port: u16,
    election: Election,
    call: Repeater,
    report_at: Nanos,
}

/// Why a player is no successor. Only the log hears of it: the host asks another.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unfit {
    #[error(transparent)]
    Transport(#[from] TransportError),
    #[error(transparent)]
    Session(#[from] Error),
}

impl Standby {
    pub(super) fn open(
        main: &mut Endpoint,
        config: &EndpointConfig,
        entry: Entry,
    ) -> Result<Self, Unfit> {
        let (listener, port) = listen(main, entry)?;
        let mut config = config.clone().with_approval(entry.needs_approval);
        // A joiner may have given a password to a host that has none.
        if !entry.has_password {
            config = config.with_password("");
        }
        Ok(Self {
            endpoint: Endpoint::host(listener, config.with_session(Vec::new()))
                .map_err(Error::from)?,
            port,
            election: Election::new(TicketKey::new(random()?)),
            call: Repeater::default(),
            report_at: 0,
        })
    }

    pub(super) fn receive(&mut self, instant: Instant) {
        let (endpoint, election) = (&mut self.endpoint, &mut self.election);
        endpoint.poll(instant);
        endpoint.waive_approval(|hello| Hello::decode(hello).is_ok_and(|it| election.knows(&it)));
        while let Some(control) = endpoint.next_control() {
            match control {
                ControlEvent::Applicant {
                    peer,
                    name,
                    identity,
                    hello,
                    ..
                } => {
                    let caller = (peer, name, identity::proof(&identity, None));
                    match Hello::decode(hello).and_then(|hello| election.admit(caller, &hello)) {
                        Ok(replaced) => {
                            endpoint.admit(peer);
                            replaced.map(|old| endpoint.disconnect(old, Reason::Replaced));
                            self.call.say_again();
                        }
                        Err(reason) => endpoint.refuse(peer, reason),
                    }
                }
                ControlEvent::Message { peer, bytes, .. } => {
                    if let Err(error) = election.handle(peer, bytes) {
                        election.disconnected(peer);
                        endpoint.disconnect(peer, error.into());
                    }
                }
                ControlEvent::Disconnected { peer, .. } => {
                    election.disconnected(peer);
                    endpoint.forget_visitors();
                }
                ControlEvent::Connected | ControlEvent::Transfer { .. } => {}
            }
        }
    }

    /// Runs the election. Returns whether this successor has won.
    pub(super) fn campaign(
        &mut self,
        follower: &Follower,
        stand: (&Viewpoint<'_>, &mut Voter),
        now: Nanos,
    ) -> bool {
        let is_alive = |peer| !self.endpoint.is_silent(peer, SILENCE);
        let outcome = (self.election).poll(
            stand,
            || follower.holdings()?.could_host_from(),
            is_alive,
            now,
        );
        if let Some(Outcome::Call(call)) = outcome {
            self.call.say(|serial, out| call.encode(serial, out));
        }
        (self.call).send(&mut self.endpoint, self.election.peers(), now);
        self.endpoint.flush();
        outcome == Some(Outcome::Won)
    }

    /// What to tell the host, now and then.
    pub(super) fn readiness(&mut self, view: &Viewpoint<'_>, now: Nanos) -> Option<Readiness> {
        (now >= self.report_at).then(|| {
            self.report_at = now + REPORT_INTERVAL;
            let is_alive = |peer| !self.endpoint.is_silent(peer, 2 * SILENCE);
            self.election.readiness(self.port, view, is_alive)
        })
    }

    /// Whoever has not pledged hears that there is a new host, and may dial it.
    pub(super) fn conclude(mut self, epoch: u64) -> (Endpoint, Victory) {
        let (victory, others) = self.election.conclude(epoch);
        for peer in others {
            self.endpoint.disconnect(peer, Reason::HostChanged);
        }
        self.endpoint.forget_visitors();
        (self.endpoint, victory)
    }
}

/// An announcement begins with the first advert, and only a host has one.
fn listen(main: &mut Endpoint, entry: Entry) -> Result<(Box<dyn Transport>, u16), TransportError> {
    #[cfg(feature = "discovery")]
    if entry.is_announced {
        let (listener, port) = main.stand_by()?;
        match crate::discovery::announce(listener) {
            Ok(announced) => return Ok((Box::new(announced), port)),
            Err(error) => {
                tracing::warn!(%error, "as a host, this player will not be found on the LAN")
            }
        }
    }
    #[cfg(not(feature = "discovery"))]
    let _ = entry;
    main.stand_by()
}
