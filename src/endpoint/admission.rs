//! How a connection becomes a peer, on the host and on the client.

use std::mem;

use super::event::{Event, JoinRequest};
use super::gate::HandshakeStage;
use super::handshake::{ClientHello, HostWelcome};
use super::inbox::Charge;
use super::lanes::{DATAGRAM_LANE, TRANSPORT_LANES};
use super::link::{LinkEnd, LinkPhase, PeerLink};
use super::notice::{LinkNotice, hang_up, say_goodbye};
use super::state::EndpointState;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::{ConnectionId, Delivery, TransportError};

impl EndpointState {
    pub(super) fn on_incoming(&mut self, connection: ConnectionId) {
        if !self.is_host() {
            let reason = Reason::Incompatible("this endpoint is a client".into());
            return hang_up(&mut **self.transport.get(), connection, &reason);
        }
        if let Some(reason) = &self.closed {
            return hang_up(&mut **self.transport.get(), connection, reason);
        }
        let source = (&self.transport.get().identity(connection)).into();
        let surplus = self
            .gate
            .enter(connection, source, &self.messages.config, self.clock.now);
        if let Some(surplus) = surplus {
            self.turn_away(surplus, &Reason::TooManyAttempts);
        }
        if surplus != Some(connection)
            && let Err(error) = self.transport.get().accept(connection)
        {
            self.turn_away(connection, &Reason::FailedToConnect(error.to_string()));
        }
    }

    /// Ends a handshake. The game hears nothing of it.
    pub(super) fn turn_away(&mut self, connection: ConnectionId, reason: &Reason) {
        tracing::debug!(connection = connection.get(), %reason, "turned a client away");
        self.forget_handshake(connection);
        // Only a client whose hello was understood has lanes on which to be told.
        say_goodbye(&mut **self.transport.get(), connection, reason);
    }

    pub(super) fn forget_handshake(&mut self, connection: ConnectionId) {
        if let Some(HandshakeStage::Requested(_)) = self.gate.remove(connection) {
            self.inbox.withdraw(connection);
        }
    }

    pub(super) fn on_hello(
        &mut self,
        connection: ConnectionId,
        hello: Result<ClientHello, Reason>,
    ) {
        if let Err(reason) = hello.and_then(|hello| self.examine(connection, hello)) {
            self.turn_away(connection, &reason);
        }
    }

    fn examine(&mut self, connection: ConnectionId, mut hello: ClientHello) -> Result<(), Reason> {
        (self
            .transport
            .get()
            .configure_lanes(connection, &TRANSPORT_LANES))
        .map_err(|error| Reason::FailedToConnect(error.to_string()))?;
        self.gate
            .check(connection, &hello, &self.messages.config, self.clock.now)?;
        if !self.messages.config.needs_approval {
            return self.pass(connection, hello);
        }
        self.check_room()?;
        let request = JoinRequest {
            connection,
            name: hello.name.clone(),
            identity: self.transport.get().identity(connection),
            token: mem::take(&mut hello.token),
        };
        self.inbox
            .push(Charge::free(connection), Event::JoinRequest(request));
        self.set_stage(connection, HandshakeStage::Requested(hello));
        Ok(())
    }

    fn set_stage(&mut self, connection: ConnectionId, stage: HandshakeStage) {
        if let Some(handshake) = self.gate.handshakes.get_mut(&connection) {
            (handshake.stage, handshake.since) = (stage, self.clock.now);
        }
    }

    pub(super) fn check_room(&self) -> Result<(), Reason> {
        if self.messages.peers.len() >= self.messages.config.capacity() {
            return Err(Reason::Full);
        }
        // A game that takes no events must not pile up those of ever more visitors.
        if !self.is_session() && self.inbox.is_clogged() {
            return Err(Reason::TooManyAttempts);
        }
        Ok(())
    }

    /// Takes a client that has passed every check to the session, or straight in.
    fn pass(&mut self, connection: ConnectionId, hello: ClientHello) -> Result<(), Reason> {
        self.check_room()?;
        if self.is_session() {
            self.set_stage(connection, HandshakeStage::Applied(hello, None));
            self.gate.applicants.push_back(connection);
        } else {
            self.gate.remove(connection);
            let peer = self.gate.next_peer_id();
            self.admit(connection, peer, hello);
        }
        Ok(())
    }

    pub(super) fn admit(&mut self, connection: ConnectionId, peer: PeerId, hello: ClientHello) {
        let ClientHello { game, name, .. } = hello;
        tracing::debug!(%peer, name, "admitted a client");
        if self.messages.config.any_version {
            self.gate.pinned.get_or_insert(game);
        }
        let now = self.clock.now;
        let mut link = PeerLink::new(
            &mut **self.transport.get(),
            connection,
            peer,
            name.clone(),
            now,
        );
        let host_name = self.messages.config.name.clone();
        link.outgoing
            .notify(&LinkNotice::Welcome(HostWelcome { peer, host_name }));
        self.add_link(link);
        self.messages.peers.insert(peer, connection);
        self.inbox
            .push(Charge::free(connection), Event::Connected { peer, name });
        self.advertise_clients();
    }

    /// Once a poll: acts on the game's decisions, and ends the handshakes that took too long.
    pub(super) fn tick_handshakes(&mut self) {
        while let Some((connection, decision)) = self.messages.decisions.pop_first() {
            let Some(handshake) = self.gate.handshakes.get_mut(&connection) else {
                continue;
            };
            match mem::replace(&mut handshake.stage, HandshakeStage::Silent) {
                HandshakeStage::Requested(hello) => {
                    if let Err(reason) = decision.and_then(|()| self.pass(connection, hello)) {
                        self.turn_away(connection, &reason);
                    }
                }
                stage => handshake.stage = stage,
            }
        }
        for (connection, reason) in self.gate.overdue(self.clock.now) {
            self.turn_away(connection, &reason);
        }
    }

    pub(super) fn turn_all_away(&mut self, reason: &Reason) {
        while let Some((&connection, _)) = self.gate.handshakes.first_key_value() {
            self.turn_away(connection, reason);
        }
    }

    /// A client's transport has connected: say hello.
    pub(super) fn on_dialled(&mut self, connection: ConnectionId) {
        if !mem::take(&mut self.is_dialling) {
            return hang_up(&mut **self.transport.get(), connection, &Reason::Left);
        }
        let (transport, now) = (&mut **self.transport.get(), self.clock.now);
        let lanes = transport.configure_lanes(connection, &TRANSPORT_LANES);
        let mut link = PeerLink::new(transport, connection, PeerId::HOST, String::new(), now);
        link.phase = LinkPhase::Joining {
            since: now,
            early: Vec::new(),
            early_bytes: 0,
        };
        let (hello, outlet) = (
            ClientHello::encode(&self.messages.config),
            &mut self.clock.outlet(transport),
        );
        // If this fails the connection is gone already, and the transport's next event says why.
        self.owes_flush |=
            link.outgoing
                .pipe
                .send(outlet, DATAGRAM_LANE, Delivery::Reliable, &hello);
        self.add_link(link);
        if let Err(error) = lanes
            && error != TransportError::NotConnected
        {
            self.end_link(
                connection,
                LinkEnd::Silent(Reason::FailedToConnect(error.to_string())),
            );
        }
    }
}
