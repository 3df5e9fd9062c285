//! The half of an endpoint that a game sends with.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;

use bytes::Bytes;
use serde::Serialize;

use super::config::EndpointConfig;
use super::error::SendError;
use super::event::{CancelCause, JoinRequest, Progress, TransferId};
use super::lanes::{Lane, MAX_MESSAGE_BYTES, Route};
use super::link::{LinkPhase, PeerLink};
use super::message::Format;
use super::notice::LinkNotice;
use super::packet::Packet;
use super::peer::{Peer, Role};
use super::stream::OutboundMessage;
use super::transfer::MAX_TRANSFERS;
use crate::binary::{self, DecodeAllowance};
use crate::ids::{IdMap, PeerId};
use crate::reason::Reason;
use crate::socket::lan_ip;
use crate::transport::ConnectionId;

/// Who gets a message. A [`PeerId`] converts into this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum To {
    /// One peer.
    Peer(PeerId),
    /// Every connected peer, which may be nobody. For a client, that is the host.
    All,
    /// Every connected peer but one: how a host passes a client's message on.
    AllBut(PeerId),
}

impl From<PeerId> for To {
    fn from(peer: PeerId) -> Self {
        Self::Peer(peer)
    }
}

/// Sends messages and transfers, and tells who is connected.
///
/// An [`Endpoint`](super::Endpoint) dereferences to this, and a session lends it. What is sent leaves
/// at their next flush or poll.
pub struct Messages {
    pub(super) config: EndpointConfig,
    pub(super) role: Role,
    pub(super) local_id: Option<PeerId>,
    pub(super) local_addr: Option<SocketAddr>,
    pub(super) links: IdMap<ConnectionId, Box<PeerLink>>,
    /// The open links, in join order.
    pub(super) peers: IdMap<PeerId, ConnectionId>,
    /// The game's answers to join requests, for the next poll.
    pub(super) decisions: BTreeMap<ConnectionId, Result<(), Reason>>,
    encoded: Vec<u8>,
}

impl Messages {
    pub(super) fn new(config: EndpointConfig, role: Role, local_addr: Option<SocketAddr>) -> Self {
        Self {
            config,
            role,
            local_id: (role == Role::Host).then_some(PeerId::HOST),
            local_addr,
            links: IdMap::default(),
            peers: IdMap::default(),
            decisions: BTreeMap::new(),
            encoded: Vec::new(),
        }
    }

    /// A host that never has a client, for a session without a network.
    pub(crate) fn offline(config: EndpointConfig) -> Self {
        Self::new(config, Role::Host, None)
    }

    /// Queues up to 1 MiB of bytes. A peer gets all of a message or none of it.
    ///
    /// If some recipients' lanes are full, the others still get it and the error names who did not.
    pub fn send(
        &mut self,
        to: impl Into<To>,
        lane: impl Into<Route>,
        bytes: &[u8],
    ) -> Result<(), SendError> {
        self.enqueue(
            to.into(),
            lane.into(),
            OutboundMessage::new(Format::Bytes, bytes),
        )
    }

    /// Queues a value as JSON, which tolerates added fields. [`Message::decode`](super::Message::decode) reads it.
    ///
    /// Floats arrive exactly. NaN, infinity and `Some(None)`, which JSON can't hold, are [`SendError::Encode`].
    pub fn send_json<T: Serialize + ?Sized>(
        &mut self,
        to: impl Into<To>,
        lane: impl Into<Route>,
        value: &T,
    ) -> Result<(), SendError> {
        self.encode(to.into(), lane.into(), Format::Json, |out| {
            binary::encode_json(value, out)
        })
    }

    /// Queues a value as compact binary. [`Message::decode`](super::Message::decode) reads it.
    ///
    /// It takes the serde attributes that [`encode`](crate::encode) does, and refuses the same.
    pub fn send_binary<T: Serialize + ?Sized>(
        &mut self,
        to: impl Into<To>,
        lane: impl Into<Route>,
        value: &T,
    ) -> Result<(), SendError> {
        self.encode(to.into(), lane.into(), Format::Binary, |out| {
            binary::encode(value, out, DecodeAllowance::MESSAGE)
        })
    }

    /// Queues a packet. [`Message::packet`](super::Message::packet) reads it.
    pub fn send_packet(
        &mut self,
        to: impl Into<To>,
        lane: impl Into<Route>,
        packet: &Packet,
    ) -> Result<(), SendError> {
        self.encode(to.into(), lane.into(), Format::Packet, |out| {
            packet.encode(out)
        })
    }

    fn encode<E: ToString>(
        &mut self,
        to: To,
        route: Route,
        format: Format,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), SendError> {
        let mut encoded = std::mem::take(&mut self.encoded);
        write(&mut encoded).map_err(|error| SendError::Encode(error.to_string()))?;
        let result = self.enqueue(to, route, OutboundMessage::new(format, &encoded));
        encoded.clear();
        encoded.shrink_to(MAX_MESSAGE_BYTES);
        self.encoded = encoded;
        result
    }

    fn enqueue(
        &mut self,
        to: To,
        route: Route,
        payload: OutboundMessage<'_>,
    ) -> Result<(), SendError> {
        check_len(payload.bytes.len(), MAX_MESSAGE_BYTES)?;
        let lane = route.lane();
        let mut payload = payload.with_key(route.key());
        let (limit, mut peers) = (self.config.lane_bytes, Vec::new());
        let mut push = |link: &mut PeerLink| {
            if link.outgoing.push(lane, &mut payload, limit) {
                link.messages_sent += 1;
            } else {
                peers.push(link.peer);
            }
        };
        match to {
            To::Peer(peer) => push(self.link_mut(peer)?),
            // A client's message to nobody would be lost in silence.
            To::All if self.role == Role::Client => push(self.link_mut(PeerId::HOST)?),
            To::All | To::AllBut(_) => (self.links.values_mut())
                .filter(|link| matches!(link.phase, LinkPhase::Open) && to != To::AllBut(link.peer))
                .for_each(|link| push(link)),
        }
        if peers.is_empty() {
            return Ok(());
        }
        peers.sort_unstable();
        Err(SendError::LaneFull { lane, peers, limit })
    }

    /// Queues a map, a save or other bulk data, which goes when nothing else needs the connection.
    ///
    /// `tag` tells the receiver what it is. Transfers to one peer go one after another. `data` is not
    /// copied: to send it to several peers, make it a [`Bytes`] and clone that.
    pub fn send_transfer(
        &mut self,
        peer: PeerId,
        tag: u64,
        data: impl Into<Bytes>,
    ) -> Result<TransferId, SendError> {
        let data = data.into();
        check_len(data.len(), self.config.max_transfer_bytes)?;
        let link = self.link_mut(peer)?;
        let number = link.outgoing.game_transfers.push(tag, data);
        let number = number.ok_or(SendError::TooManyTransfers {
            peer,
            limit: MAX_TRANSFERS,
        })?;
        Ok(link.incoming.transfer_id(number, true))
    }

    /// How far a transfer in either direction has come, or `None` once it has ended.
    pub fn transfer_progress(&self, id: TransferId) -> Option<Progress> {
        let link = self.links.get(&id.connection)?;
        if id.outgoing {
            return link.outgoing.game_transfers.progress(id.number);
        }
        let (number, progress) = link.incoming.game_transfer.progress()?;
        (number == id.number).then_some(progress)
    }

    /// Stops a transfer in either direction; a peer that knew of it is told. Returns false if it is too
    /// late, because the last byte has already left or arrived here.
    pub fn cancel_transfer(&mut self, id: TransferId) -> bool {
        let (Some(link), number) = (self.links.get_mut(&id.connection), id.number) else {
            return false;
        };
        if id.outgoing {
            return link.outgoing.game_transfers.cancel(number);
        }
        let was_arriving = link.incoming.game_transfer.decline(number);
        if was_arriving {
            link.outgoing.notify(&LinkNotice::Declined {
                number,
                cause: CancelCause::Peer,
            });
        }
        was_arriving
    }

    /// Lets a client in at the next poll, if it still waits and there is still room.
    pub fn approve(&mut self, request: &JoinRequest) {
        self.decisions.entry(request.connection).or_insert(Ok(()));
    }

    /// Turns a client away at the next poll, with [`Reason::Refused`] and up to 512 bytes of `text`.
    pub fn reject(&mut self, request: &JoinRequest, text: &str) {
        let refusal = Err(Reason::Refused(text.into()));
        self.decisions.entry(request.connection).or_insert(refusal);
    }

    /// The connected peers, in join order. A client has one: the host.
    pub fn peers(&self) -> impl Iterator<Item = Peer<'_>> {
        self.peers.keys().filter_map(|&peer| self.peer(peer))
    }

    /// One peer, if it is connected.
    pub fn peer(&self, peer: PeerId) -> Option<Peer<'_>> {
        self.link(peer).map(PeerLink::describe)
    }

    /// How many bytes wait on one lane to one peer. Send less while it grows.
    pub fn queued_bytes(&self, peer: PeerId, lane: Lane) -> usize {
        self.link(peer)
            .map_or(0, |link| link.outgoing.queued_bytes(lane))
    }

    /// Whether this side hosts or has joined.
    pub fn role(&self) -> Role {
        self.role
    }

    /// This side's id. A client has one only while it is connected.
    pub fn local_id(&self) -> Option<PeerId> {
        self.local_id
    }

    /// This side's name, as peers see it.
    pub fn local_name(&self) -> &str {
        &self.config.name
    }

    /// The port on which a host listens, if its transport has ports.
    pub fn port(&self) -> Option<u16> {
        self.local_addr.map(|addr| addr.port())
    }

    /// The address that players on the same network type to join this host.
    ///
    /// For a host that listens on every interface, it is that of the interface with the default route,
    /// or on a network without a router that of the first that is up. This asks the operating system
    /// each time, and sends nothing.
    pub fn lan_addr(&self) -> Option<SocketAddr> {
        let mut addr = self.local_addr?;
        if addr.ip().is_unspecified() {
            addr.set_ip(lan_ip(addr.ip())?);
        }
        Some(addr)
    }

    pub(super) fn link(&self, peer: PeerId) -> Option<&PeerLink> {
        Some(self.links.get(self.peers.get(&peer)?)?)
    }

    #[inline]
    pub(super) fn link_mut(&mut self, peer: PeerId) -> Result<&mut PeerLink, SendError> {
        let link = self
            .peers
            .get(&peer)
            .and_then(|connection| self.links.get_mut(connection));
        link.map(|link| &mut **link)
            .ok_or(SendError::NotConnected(peer))
    }
}

impl fmt::Debug for Messages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Messages")
            .field("config", &self.config)
            .field("local_id", &self.local_id)
            .field("peers", &self.peers.keys())
            .finish_non_exhaustive()
    }
}

pub(super) fn check_len(len: usize, limit: usize) -> Result<(), SendError> {
    if len > limit {
        return Err(SendError::TooLarge { len, limit });
    }
    Ok(())
}
