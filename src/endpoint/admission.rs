//! How a connection becomes a peer, on the host and on the client.

use std::mem;

use super::event::{Event, JoinRequest};
use super::gate::HandshakeStage;
use super::handshake::{ClientHello, GuardedHello, Opening, destination_of};
use super::inbox::Charge;
use super::lanes::{DATAGRAM_LANE, TRANSPORT_LANES};
use super::link::{LinkEnd, PeerLink};
use super::notice::{LinkNotice, hang_up, say_goodbye};
use super::state::EndpointState;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::{ConnectionId, TransportError};
use crate::wire::Malformed;

/// Each takes about a quarter of a millisecond. The rest wait for a later poll.
const MAX_CHALLENGES_PER_POLL: usize = 8;

impl EndpointState {
    pub(super) fn on_incoming(&mut self, connection: ConnectionId) {
        if !self.is_host() {
            let reason = Reason::Incompatible("this endpoint is a client".into());
            return hang_up(&mut **self.transport.get_mut(), connection, &reason);
        }
        if let Some(reason) = &self.closed {
            return hang_up(&mut **self.transport.get_mut(), connection, reason);
        }
        let source = (&self.transport.get_mut().identity(connection)).into();
        let surplus = self
            .gate
            .enter(connection, source, &self.messages.config, self.clock.now);
        if let Some(surplus) = surplus {
            self.turn_away(surplus, &Reason::TooManyAttempts);
        }
        if surplus != Some(connection)
            && let Err(error) = self.transport.get_mut().accept(connection)
        {
            self.turn_away(connection, &Reason::FailedToConnect(error.to_string()));
        }
    }

    /// Ends a handshake. The game hears nothing of it.
    pub(super) fn turn_away(&mut self, connection: ConnectionId, reason: &Reason) {
        tracing::debug!(connection = connection.get(), %reason, "turned a client away");
        self.forget_handshake(connection);
        // Only a client whose hello was understood has lanes on which to be told.
        say_goodbye(&mut **self.transport.get_mut(), connection, reason);
    }

    pub(super) fn forget_handshake(&mut self, connection: ConnectionId) {
        if let Some(HandshakeStage::Requested(_)) = self.gate.remove(connection) {
            self.inbox.withdraw(connection);
        }
    }

    pub(super) fn on_handshake_message(
        &mut self,
        connection: ConnectionId,
        lane: u8,
        message: &[u8],
    ) {
        if let Err(reason) = self.hear(connection, lane, message) {
            self.turn_away(connection, &reason);
        }
    }

    fn hear(&mut self, connection: ConnectionId, lane: u8, message: &[u8]) -> Result<(), Reason> {
        let now = self.clock.now;
        match (lane, self.gate.take_awaiting(connection)) {
            (DATAGRAM_LANE, Some(HandshakeStage::Silent)) => {
                let is_ours =
                    destination_of(lane, message) == Some(self.messages.config.destination);
                self.on_opening(connection, Opening::decode(message)?, is_ours)
            }
            (DATAGRAM_LANE, Some(HandshakeStage::Challenged(half))) => {
                // The right password is refused too, or the refusal would tell that a guess was wrong.
                self.gate.check_attempts(connection, now)?;
                match half.complete(message)? {
                    Some(hello) => self.examine(connection, hello),
                    None => Err(self.gate.count_wrong_password(connection, now)),
                }
            }
            _ => Err(Malformed::Invalid("message before admission").into()),
        }
    }

    fn on_opening(
        &mut self,
        connection: ConnectionId,
        opening: Opening,
        is_ours: bool,
    ) -> Result<(), Reason> {
        let (config, now) = (&self.messages.config, self.clock.now);
        let lanes = self
            .transport
            .get_mut()
            .configure_lanes(connection, &TRANSPORT_LANES);
        lanes.map_err(|error| Reason::FailedToConnect(error.to_string()))?;
        if !is_ours {
            return Err(Reason::Refused("it is not a relay with rooms".into()));
        }
        self.gate.check_game(opening.game(), config)?;
        self.gate.check_attempts(connection, now)?;
        match opening {
            Opening::Guarded(hello) => {
                self.gate
                    .set_stage(connection, HandshakeStage::Queued(hello), now);
                Ok(())
            }
            Opening::Whole(_) if config.has_password() => {
                Err(self.gate.count_wrong_password(connection, now))
            }
            Opening::Whole(hello) => self.examine(connection, hello),
        }
    }

    fn challenge(&mut self, connection: ConnectionId, hello: GuardedHello) -> Result<(), Reason> {
        let (challenge, half) = hello.challenge(&self.messages.config)?;
        let sent =
            LinkNotice::Challenge(challenge).send(&mut **self.transport.get_mut(), connection);
        sent.map_err(|error| Reason::FailedToConnect(error.to_string()))?;
        self.owes_flush = true;
        self.gate
            .set_stage(connection, HandshakeStage::Challenged(half), self.clock.now);
        Ok(())
    }

    /// Takes a client that has the right game and password on to the game's decision.
    fn examine(&mut self, connection: ConnectionId, mut hello: ClientHello) -> Result<(), Reason> {
        if hello.session.is_some() != self.is_session() {
            return Err(Reason::Incompatible(match self.is_session() {
                true => "the host runs a lockstep session, and the client only messages".into(),
                false => "the client runs a lockstep session, and the host only messages".into(),
            }));
        }
        if !self.messages.config.needs_approval {
            return self.pass(connection, hello);
        }
        self.check_room()?;
        let request = JoinRequest {
            connection,
            name: hello.name.clone(),
            identity: self.transport.get_mut().identity(connection),
            token: mem::take(&mut hello.token),
        };
        self.inbox
            .push(Charge::free(connection), Event::JoinRequest(request));
        self.gate
            .set_stage(connection, HandshakeStage::Requested(hello), self.clock.now);
        Ok(())
    }

    /// Lets through the waiting clients whose session hello `is_known`, before the game has heard of them.
    pub(super) fn waive_approval(&mut self, is_known: impl Fn(&[u8]) -> bool) {
        for (&connection, handshake) in &self.gate.handshakes {
            if let HandshakeStage::Requested(hello) = &handshake.stage
                && handshake.is_from(self.clock.now)
                && hello.session.as_ref().is_some_and(|it| is_known(&it.0))
            {
                self.inbox.withdraw(connection);
                self.messages.decisions.insert(connection, Ok(()));
            }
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
            self.gate.set_stage(
                connection,
                HandshakeStage::Applied(hello, None),
                self.clock.now,
            );
            self.gate.applicants.push_back(connection);
        } else {
            self.gate.remove(connection);
            let peer = self.gate.next_peer_id();
            self.admit(connection, peer, hello);
        }
        Ok(())
    }

    pub(super) fn admit(&mut self, connection: ConnectionId, peer: PeerId, hello: ClientHello) {
        let welcome = hello.welcome(peer, &self.messages.config.name);
        let ClientHello { game, name, .. } = hello;
        tracing::debug!(%peer, name, "admitted a client");
        if self.messages.config.any_version {
            self.gate.pinned.get_or_insert(game);
        }
        let now = self.clock.now;
        let mut link = PeerLink::new(
            &mut **self.transport.get_mut(),
            connection,
            peer,
            name.clone(),
            now,
        );
        link.welcome(welcome);
        self.add_link(link);
        self.messages.peers.insert(peer, connection);
        self.inbox
            .push(Charge::free(connection), Event::Connected { peer, name });
        self.advertise_clients();
    }

    /// Once a poll: challenges clients, acts on the game's decisions, and ends the handshakes and the dial
    /// that took too long.
    pub(super) fn tick_handshakes(&mut self) {
        for _ in 0..MAX_CHALLENGES_PER_POLL {
            let Some((connection, hello)) = self.gate.take_queued() else {
                break;
            };
            if let Err(reason) = self.challenge(connection, hello) {
                self.turn_away(connection, &reason);
            }
        }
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
        let is_timed = self.is_dialling && !self.transport.get_mut().has_dial_deadline();
        let config = &self.messages.config;
        if let Some(reason) = self.gate.overdue_dial(is_timed, config, self.clock.now) {
            self.fail_dial(reason);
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
            return self.keep_as_spare(connection);
        }
        let (transport, now) = (&mut **self.transport.get_mut(), self.clock.now);
        let lanes = transport.configure_lanes(connection, &TRANSPORT_LANES);
        let mut link = PeerLink::new(transport, connection, PeerId::HOST, String::new(), now);
        let joined = link.join(&self.messages.config, now);
        self.add_link(link);
        let ready = joined.and(match lanes {
            // The connection is gone already, and the transport's next event says why.
            Ok(()) | Err(TransportError::NotConnected) => Ok(()),
            Err(error) => Err(Reason::FailedToConnect(error.to_string())),
        });
        if let Err(reason) = ready {
            self.end_link(connection, LinkEnd::Silent(reason));
        }
    }
}
