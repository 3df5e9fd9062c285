//! [`Endpoint`], and the poll that drives it.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use web_time::Instant;

use super::config::EndpointConfig;
use super::error::KickError;
use super::event::Event;

use super::incoming::Sinks;
use super::lanes::NOTICE_LANE;
use super::link::{LinkEnd, LinkPhase};
use super::messages::Messages;
use super::notice::close_after_data;
use super::peer::Role;
use super::state::EndpointState;
use crate::ids::PeerId;
use crate::range::ConfigError;
use crate::reason::Reason;
use crate::transport::{CloseCause, ConnectionId, Transport, TransportEvent};
use crate::wait;

/// Keeps a poll finite under a flood. The rest wait in the transport.
const MAX_TRANSPORT_EVENTS_PER_POLL: usize = 1 << 16;

/// A host, or a client of one, that exchanges game messages.
///
/// Each frame: [`poll`](Self::poll), take [`next_event`](Self::next_event) until it is empty, send,
/// and [`flush`](Self::flush). The sending methods are those of [`Messages`].
///
/// ```
/// use std::time::Duration;
/// use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane};
/// use tickwire::sim::{Link, Network};
///
/// let network = Network::new(1);
/// let listener = network.listen();
/// let dialler = network.connect(&listener, Link::wan());
/// let config = EndpointConfig::new(tickwire::GameId::new("pong", "1.0"));
/// let mut host = Endpoint::host(listener, config.clone())?;
/// let mut client = Endpoint::join(dialler, config.with_name("Ana"))?;
///
/// let greeting = loop {
///     network.advance(Duration::from_millis(16));
///     host.poll(network.now());
///     while let Some(event) = host.next_event() {
///         if let Event::Connected { peer, name, .. } = event {
///             host.send(peer, Lane::Reliable, format!("hello, {name}").as_bytes())?;
///         }
///     }
///     host.flush();
///
///     client.poll(network.now());
///     if let Some(Event::Message(message)) = client.next_event() {
///         break message;
///     }
/// };
/// assert_eq!(greeting.bytes(), b"hello, Ana");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Endpoint {
    pub(super) state: EndpointState,
}

impl Endpoint {
    /// Hosts on a transport that listens.
    pub fn host(
        transport: impl Transport + 'static,
        config: EndpointConfig,
    ) -> Result<Self, ConfigError> {
        Self::new(Box::new(transport), config, Role::Host)
    }

    /// Joins the host that a transport has dialled. It returns at once; a later event, `Connected` or
    /// `Disconnected`, tells how it went.
    pub fn join(
        transport: impl Transport + 'static,
        config: EndpointConfig,
    ) -> Result<Self, ConfigError> {
        Self::new(Box::new(transport), config, Role::Client)
    }

    fn new(
        transport: Box<dyn Transport>,
        config: EndpointConfig,
        role: Role,
    ) -> Result<Self, ConfigError> {
        config.validate()?;
        match (role, transport.is_listener()) {
            (Role::Host, false) => return Err(ConfigError::HostMustListen),
            (Role::Client, true) => return Err(ConfigError::ClientMustDial),
            _ => {}
        }
        Ok(Self {
            state: EndpointState::new(transport, config, role),
        })
    }

    /// Takes in what has arrived, runs the timers and sends what is queued. It never blocks.
    ///
    /// A gap between polls counts as one second at most, so a side that was loading blames nobody.
    pub fn poll(&mut self, now: Instant) {
        let state = &mut self.state;
        state.clock.advance(now);
        state.controls.begin_poll();
        state.transport.get_mut().poll(now);
        for _ in 0..MAX_TRANSPORT_EVENTS_PER_POLL {
            if !take_transport_event(state, now) {
                break;
            }
        }
        state.tick_handshakes();
        state.tick_line();
        state.tick_links();
        state.grant_claims();
        state.flush();
    }

    /// The next event. Those not taken wait, and in time make their senders wait.
    pub fn next_event(&mut self) -> Option<Event> {
        let (event, lifted) = self.state.inbox.pop()?;
        if let Some(charge) = lifted
            && let Some(link) = self.state.messages.links.get_mut(&charge.connection)
        {
            link.incoming.release(charge.account, charge.cost);
        }
        Some(event)
    }

    /// Sends what is queued now, without waiting for the next poll.
    pub fn flush(&mut self) {
        self.state.flush();
    }

    /// The sending half, to lend to code that should not poll or close.
    pub fn messages(&mut self) -> &mut Messages {
        &mut self.state.messages
    }

    /// Removes a client, which gets the messages queued for it and then [`Reason::Kicked`] with up to
    /// 512 bytes of `text`.
    pub fn kick(&mut self, peer: PeerId, text: &str) -> Result<(), KickError> {
        if !self.state.is_host() {
            return Err(KickError::NotTheHost);
        }
        self.disconnect(peer, Reason::Kicked(text.into()))
            .then_some(())
            .ok_or(KickError::NotConnected(peer))
    }

    /// Ends every connection, after delivering what is queued, transfers included.
    ///
    /// Clients see [`Reason::Closed`] with up to 512 bytes of `text`; a host sees [`Reason::Left`].
    /// Keep polling until [`is_closed`](Self::is_closed), or call [`wait_closed`](Self::wait_closed).
    /// A peer that takes nothing for 10 s is given up on.
    pub fn close(&mut self, text: &str) {
        self.close_with(self.own_reason(text));
    }

    /// Whether every connection has ended and nothing is left to deliver, so that it is safe to exit.
    /// For a host, only after [`close`](Self::close).
    pub fn is_closed(&self) -> bool {
        self.state.is_closed()
    }

    /// Closes, if that has not been done, and blocks until [`is_closed`](Self::is_closed) or for `limit`
    /// of real time. Returns whether it closed in time. This is the only call that blocks: use it on exit.
    pub fn wait_closed(&mut self, limit: Duration) -> bool {
        self.close("");
        wait::until(self.state.clock.polled_at, limit, |now| {
            self.poll(now);
            self.is_closed()
        })
    }

    /// Ends one peer's connection after its queued messages, control included; its transfers are
    /// cancelled. Returns whether the peer was connected.
    pub(crate) fn disconnect(&mut self, peer: PeerId, reason: Reason) -> bool {
        let connection = self.state.messages.peers.get(&peer).copied();
        connection
            .map(|connection| self.state.close_link(connection, reason, false))
            .is_some()
    }

    /// Like [`close`](Self::close), with any reason. Only the first call counts.
    pub(crate) fn close_with(&mut self, reason: Reason) {
        if self.state.closed.is_none() {
            self.state.turn_all_away(&reason);
            self.state.close(&reason);
        }
    }

    fn own_reason(&self, text: &str) -> Reason {
        match self.role() {
            Role::Host => Reason::Closed(text.into()),
            Role::Client => Reason::Left,
        }
    }
}

/// Handles the transport's next event. Returns whether there was one.
fn take_transport_event(state: &mut EndpointState, now: Instant) -> bool {
    let Some(event) = state.transport.get_mut().next_event() else {
        return false;
    };
    match event {
        TransportEvent::Message {
            connection,
            lane,
            age,
            payload,
        } => {
            let Messages {
                links,
                config,
                peers,
                local_id,
                ..
            } = &mut state.messages;
            if let Some(link) = links.get_mut(&connection) {
                let mut sinks = Sinks {
                    inbox: &mut state.inbox,
                    controls: &mut state.controls,
                    config,
                    now: state.clock.now,
                    arrived: now.checked_sub(age).unwrap_or(now),
                };
                match link.receive(lane, age, payload, &mut sinks) {
                    Ok(None) => {}
                    Ok(welcomed_as) => {
                        // Whatever this host hands out must not go to a false one after a reconnect.
                        if link.has_proved_password() {
                            config.demand_proof();
                        }
                        *local_id = welcomed_as;
                        peers.insert(PeerId::HOST, connection);
                    }
                    Err(end) => state.end_link(connection, end),
                }
            } else if lane != NOTICE_LANE && state.gate.handshakes.contains_key(&connection) {
                // A waiting client's notices are only probes, which can overtake its hello.
                let message = payload.to_vec();
                state.on_handshake_message(connection, lane, &message);
            }
        }
        TransportEvent::Incoming(connection) => state.on_incoming(connection),
        TransportEvent::Connected(_) if state.messages.role == Role::Host => {}
        TransportEvent::Connected(connection) => state.on_dialled(connection),
        TransportEvent::Closed(connection, cause) => on_closed(state, connection, cause),
    }
    true
}

fn on_closed(state: &mut EndpointState, connection: ConnectionId, cause: CloseCause) {
    state.forget_handshake(connection);
    let link = state.messages.links.get(&connection);
    let is_dial = link.is_none_or(|it| matches!(it.phase, LinkPhase::Joining { .. }));
    let end = match cause {
        // As a host does whose process ends at that moment.
        CloseCause::Peer { code: 0, .. } if is_dial => {
            LinkEnd::ByPeer(Reason::FailedToConnect("the host hung up".into()))
        }
        CloseCause::Peer { code, text } => LinkEnd::ByPeer(Reason::from_code(code, &text)),
        CloseCause::Network(reason) => LinkEnd::Silent(reason),
    };
    if state.messages.links.contains_key(&connection) {
        state.end_link(connection, end);
    } else {
        let (LinkEnd::ByPeer(reason) | LinkEnd::Silent(reason) | LinkEnd::Goodbye(reason)) = end;
        state.fail_dial(reason);
    }
}

/// Tells the peers without waiting, so under loss, or just before the process exits, they may time out
/// instead and miss what was queued. [`Endpoint::wait_closed`] makes sure.
impl Drop for Endpoint {
    fn drop(&mut self) {
        self.close("");
        for (&connection, link) in &self.state.messages.links {
            if let LinkPhase::Closing { reason, .. } = &link.phase {
                // A goodbye could overtake the data; the transport's own close comes after it.
                close_after_data(&mut **self.state.transport.get_mut(), connection, reason);
            }
        }
    }
}

impl Deref for Endpoint {
    type Target = Messages;

    fn deref(&self) -> &Messages {
        &self.state.messages
    }
}

impl DerefMut for Endpoint {
    fn deref_mut(&mut self) -> &mut Messages {
        &mut self.state.messages
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Endpoint")
            .field(&self.state.messages)
            .finish()
    }
}
