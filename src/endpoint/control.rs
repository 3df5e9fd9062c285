//! What a session uses an endpoint for: its own messages and transfers, and a say in admission.

use std::time::Duration;

use bytes::Bytes;

use super::config::{EndpointConfig, MAX_SESSION_HELLO_BYTES, MAX_TRANSFER_BYTES, Secret};
use super::control_inbox::ControlEvent;
use super::driver::Endpoint;
use super::error::SendError;
use super::gate::HandshakeStage;
use super::inbox::InboxAccount;
use super::lanes::{DATAGRAM_BYTES, DATAGRAM_LANE, Lane, MAX_CONTROL_BYTES};
use super::line::SharedLine;
use super::link::LinkEnd;
use super::message::Format;
use super::messages::check_len;
use super::pipe::Class;
use super::state::ByteCounts;
use super::stream::OutboundMessage;
use super::transfer::MAX_TRANSFERS;
use crate::game_id::GameId;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::room_code::RoomCode;
use crate::transport::{ConnectionId, Delivery, Identity, Transport, TransportError};

const MAX_QUEUED_CONTROL_BYTES: usize = 16 << 20;
/// A retiring endpoint has no goodbye for a peer that has been silent for this long.
const GONE_AFTER: Duration = Duration::from_secs(1);

impl Endpoint {
    /// The next thing for the session to act on. Applicants come last, after those who left.
    pub(crate) fn next_control(&mut self) -> Option<ControlEvent<'_>> {
        if !self.state.gate.applicants.is_empty() && !self.state.controls.has_next() {
            return self.next_applicant();
        }
        let state = &mut self.state;
        let (control, lifted) = state.controls.pop(state.clock.polled_at)?;
        if let Some((connection, stream, cost)) = lifted
            && let Some(link) = state.messages.links.get_mut(&connection)
        {
            link.incoming.release(InboxAccount::Stream(stream), cost);
        }
        Some(control)
    }

    fn next_applicant(&mut self) -> Option<ControlEvent<'_>> {
        let state = &mut self.state;
        let connection = loop {
            let connection = state.gate.applicants.pop_front()?;
            let HandshakeStage::Applied(hello, _) = &state.gate.handshakes.get(&connection)?.stage
            else {
                continue;
            };
            // Whoever was admitted since its hello may have pinned a version or taken the last place.
            let game = state.gate.check_game(&hello.game, &state.messages.config);
            match game.and_then(|()| state.check_room()) {
                Ok(()) => break connection,
                Err(reason) => state.turn_away(connection, &reason),
            }
        };
        let peer = state.gate.next_peer_id();
        let HandshakeStage::Applied(hello, id) =
            &mut state.gate.handshakes.get_mut(&connection)?.stage
        else {
            return None;
        };
        *id = Some(peer);
        Some(ControlEvent::Applicant {
            peer,
            connection,
            name: hello.name.clone(),
            identity: state.transport.get_mut().identity(connection),
            hello: hello.session.as_ref().map_or(&[], |hello| &hello.0),
        })
    }

    fn applicant(&self, peer: PeerId) -> Option<ConnectionId> {
        self.state
            .gate
            .handshakes
            .iter()
            .find_map(|(&connection, handshake)| {
                matches!(handshake.stage, HandshakeStage::Applied(_, id) if id == Some(peer))
                    .then_some(connection)
            })
    }

    /// Lets an applicant in. Call it before the next poll, while the applicant is sure to be there.
    pub(crate) fn admit(&mut self, peer: PeerId) {
        if let Some(connection) = self.applicant(peer)
            && let Some(HandshakeStage::Applied(hello, _)) = self.state.gate.remove(connection)
        {
            self.state.admit(connection, peer, hello);
        }
    }

    /// Turns an applicant away. No `Disconnected` follows.
    pub(crate) fn refuse(&mut self, peer: PeerId, reason: Reason) {
        if let Some(connection) = self.applicant(peer) {
            self.state.turn_away(connection, &reason);
        }
    }

    /// Sends ahead of all the game's traffic, at the next flush.
    ///
    /// An unreliable message is one datagram of up to 1,120 bytes, and is dropped if it can't go.
    /// Reliable ones arrive in order, and have up to 2 MiB each and 16 MiB in the queue.
    pub(crate) fn send_control(
        &mut self,
        peer: PeerId,
        reliable: bool,
        bytes: &[u8],
    ) -> Result<(), SendError> {
        check_len(
            bytes.len(),
            if reliable {
                MAX_CONTROL_BYTES
            } else {
                DATAGRAM_BYTES
            },
        )?;
        let (messages, mut outlet) = self.state.outlet();
        let outgoing = &mut messages.link_mut(peer)?.outgoing;
        if reliable {
            let (lane, limit) = (Lane::Reliable, MAX_QUEUED_CONTROL_BYTES);
            if !outgoing.push_control(&mut OutboundMessage::new(Format::Bytes, bytes), limit) {
                return Err(SendError::LaneFull {
                    lane,
                    peers: vec![peer],
                    limit,
                });
            }
            return Ok(());
        }
        let pipe = &mut outgoing.pipe;
        if pipe.room(&mut outlet, Class::Datagram, 1) > 0 {
            self.state.owes_flush |=
                pipe.send(&mut outlet, DATAGRAM_LANE, Delivery::Unreliable, bytes);
        }
        Ok(())
    }

    /// Queues up to 1 GiB at the priority of bulk data, without copying it.
    pub(crate) fn send_control_transfer(
        &mut self,
        peer: PeerId,
        tag: u64,
        data: Bytes,
    ) -> Result<(), SendError> {
        check_len(data.len(), MAX_TRANSFER_BYTES)?;
        let number = self
            .link_mut(peer)?
            .outgoing
            .control_transfers
            .push(tag, data);
        number.map(drop).ok_or(SendError::TooManyTransfers {
            peer,
            limit: MAX_TRANSFERS,
        })
    }

    /// Keeps the control transfers to `peer` under a rate above 0, or with `None` lets them fill the line.
    pub(crate) fn pace_control_transfers(&mut self, peer: PeerId, bytes_per_second: Option<u32>) {
        if let Ok(link) = self.link_mut(peer) {
            link.outgoing.pace_control_transfers(bytes_per_second);
        }
    }

    /// The tag, the bytes received and the size of the control transfer that is coming from `peer`.
    pub(crate) fn control_transfer_progress(&self, peer: PeerId) -> Option<(u64, u64, u64)> {
        let transfer = &self.link(peer)?.incoming.control_transfer;
        let (_, progress) = transfer.progress()?;
        Some((transfer.tag()?, progress.done_bytes, progress.total_bytes))
    }

    /// Allows a client one control transfer of up to `max_bytes`.
    pub(crate) fn expect_control_transfer(&mut self, peer: PeerId, max_bytes: u64) {
        if let Ok(link) = self.link_mut(peer) {
            link.incoming.expect_control_transfer(max_bytes);
        }
    }

    /// Makes a client dial again with a new hello; `Connected` or `Disconnected` follows.
    ///
    /// A connection that is still up ends first, as lost on both sides and with its own `Disconnected`.
    /// A dial that is still under way goes on, with the new hello.
    pub(crate) fn reconnect(&mut self, hello: Vec<u8>) -> Result<(), TransportError> {
        let state = &mut self.state;
        if state.is_host() {
            return Err(TransportError::Unsupported);
        }
        let (len, limit) = (hello.len(), MAX_SESSION_HELLO_BYTES);
        if len > limit {
            return Err(TransportError::TooLarge { len, limit });
        }
        state.messages.config.session = Some(Secret(hello));
        while let Some((&connection, _)) = state.messages.links.first() {
            let reason = Reason::Lost("the client is reconnecting".into());
            state.end_link(connection, LinkEnd::Silent(reason));
        }
        if let Some(connection) = state.redial()? {
            state.on_dialled(connection);
        }
        Ok(())
    }

    /// Makes a client leave its host without the game hearing of it, and dial again as `config` says.
    pub(crate) fn redirect(
        &mut self,
        config: EndpointConfig,
        hello: Vec<u8>,
    ) -> Result<(), TransportError> {
        self.state.messages.config = config;
        let dialled = self.reconnect(hello);
        while self.next_control().is_some() {}
        self.forget_visitors();
        dialled
    }

    pub(crate) fn room(&self) -> Option<RoomCode> {
        self.config.room()
    }

    /// What the peers have sent that is not taken yet, with the whole of any transfer that is coming.
    pub(crate) fn held_bytes(&self) -> usize {
        let held = self.links.values().map(|link| {
            let transfer = link.incoming.control_transfer.progress();
            link.incoming.held_bytes() + transfer.map_or(0, |(_, it)| it.total_bytes as usize)
        });
        held.sum()
    }

    /// Whether a client has a connection open on which [`reconnect`](Self::reconnect) goes on at once.
    pub(crate) fn has_spare(&self) -> bool {
        self.state.has_spare()
    }

    /// Tells the transport what to show to players who look for a game, if it has changed.
    pub(crate) fn advertise(&mut self, players: u16, max_players: u16, joinable: bool) {
        self.state.advertise(players, max_players, joinable);
    }

    /// The game that clients must run: the pinned one, if there is one.
    pub(crate) fn game(&self) -> &GameId {
        self.state
            .gate
            .pinned
            .as_ref()
            .unwrap_or(self.config.game())
    }

    /// Lets the next admitted client decide the version and content hash again.
    pub(crate) fn unpin(&mut self) {
        self.state.gate.pinned = None;
    }

    /// The round trip to a peer, at most a second old.
    pub(crate) fn ping(&self, peer: PeerId) -> Option<Duration> {
        Some(self.link(peer)?.outgoing.pipe.status().ping)
    }

    /// How long ago the peer's transport last showed life, as of the last poll. If only its game has
    /// frozen, this stays under about 0.7 s plus the round trip, whatever the time-out.
    pub(crate) fn quiet_for(&self, peer: PeerId) -> Option<Duration> {
        Some(self.link(peer)?.liveness.quiet_for(self.state.clock.now))
    }

    /// Whether a peer is not connected, or has shown no life for `limit` and a round trip.
    pub(crate) fn is_silent(&self, peer: PeerId, limit: Duration) -> bool {
        let times = self.quiet_for(peer).zip(self.ping(peer));
        times.is_none_or(|(quiet, ping)| quiet > limit + ping)
    }

    pub(crate) fn is_host(&self) -> bool {
        self.state.is_host()
    }

    pub(crate) fn own_identity(&mut self) -> Identity {
        self.state.transport.get_mut().own_identity()
    }

    /// After a poll: the clients whose session hello `is_known` need no approval.
    pub(crate) fn waive_approval(&mut self, is_known: impl Fn(&[u8]) -> bool) {
        self.state.waive_approval(is_known);
    }

    /// Drops the events of the peers that came and went without the game hearing of them.
    pub(crate) fn forget_visitors(&mut self) {
        self.state.inbox.forget_unseen_visitors();
    }

    pub(crate) fn stand_by(&mut self) -> Result<(Box<dyn Transport>, u16), TransportError> {
        self.state.transport.get_mut().stand_by()
    }

    pub(crate) fn dial_successor(
        &mut self,
        who: &Identity,
        port: u16,
    ) -> Result<Box<dyn Transport>, TransportError> {
        self.state.transport.get_mut().dial_successor(who, port)
    }

    /// `config` for dialling a successor, who must prove the password if this match has one.
    pub(crate) fn guarded(&self, config: &EndpointConfig) -> EndpointConfig {
        let mut config = config.clone();
        if self.config.demands_proof() || (self.is_host() && self.config.has_password()) {
            config.demand_proof();
        }
        config
    }

    /// It carries the match from now on, for a game that gave `config`.
    pub(crate) fn promote(&mut self, config: &EndpointConfig) {
        self.state.messages.config.token = config.token.clone();
        self.state.transport.get_mut().promote();
    }

    /// Closes, and waits for no peer that is silent.
    pub(crate) fn retire(&mut self, reason: Reason) {
        let silent = self.peers.iter();
        let silent = silent.filter(|(peer, _)| self.is_silent(**peer, GONE_AFTER));
        for connection in Vec::from_iter(silent.map(|(_, connection)| *connection)) {
            (self.state).end_link(connection, LinkEnd::Silent(reason.clone()));
        }
        self.close_with(reason);
    }

    /// The line that all of this side's connections share.
    pub(crate) fn line(&self) -> &SharedLine {
        self.state.line()
    }

    /// The traffic with every peer, past and present, without the transport's headers.
    pub(crate) fn byte_counts(&self) -> ByteCounts {
        (self.links.values()).fold(self.state.ended_bytes, |counts, link| counts.plus(link))
    }
}
