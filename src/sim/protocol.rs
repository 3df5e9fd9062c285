//! What nodes do by themselves, as GNS's service thread does: shake hands, send, acknowledge, give up.

use std::mem;

use super::connection::{ConnectionEnd, ConnectionTimer, EndState, REPEAT_INTERVAL, other_end};
use super::node::NodeNews;
use super::packet::{Data, Signal, SimPacket};
use super::stats::SimStats;
use super::time::{NEVER, SimNanos};
use super::world::{AgendaEntry, FlyingPacket, SimWorld};
use crate::reason::Reason;
use crate::transport::{CloseCause, ConnectionId};

/// With this much unread on a connection, further messages are treated as lost on the way.
const RECEIVE_BUFFER_BYTES: usize = 32 * 1024 * 1024;

/// What an unread message takes of the receive buffer, which so holds as many as a socket's does.
pub(super) fn unread_bytes(message: &[u8]) -> usize {
    message.len().max(256)
}

impl SimWorld {
    pub(super) fn run_until(&mut self, until: SimNanos) {
        while let Some(id) = self.unbooked.pop() {
            if let Some(end) = self.connections.end(id) {
                end.is_unbooked = false;
                self.book_timers(id);
            }
        }
        while let Some((at, event)) = self.agenda.next(until) {
            self.now = at;
            match event {
                AgendaEntry::Arrival(flight) => self.arrive(flight, false),
                AgendaEntry::Timer(id, timer) => self.wake(id, timer),
            }
        }
        self.now = self.now.max(until);
    }

    fn wake(&mut self, id: ConnectionId, timer: ConnectionTimer) {
        let now = self.now;
        let end = self.connections.end(id);
        let Some(end) = end.filter(|end| end.booked_at[timer as usize] == now) else {
            return;
        };
        end.booked_at[timer as usize] = NEVER;
        if end.give_up_at() <= now {
            let reason = match end.state {
                EndState::Open => Reason::TimedOut,
                _ => Reason::FailedToConnect("the handshake timed out".into()),
            };
            return self.finish(id, CloseCause::Network(reason));
        }
        if end.repeat_at <= now {
            self.repeat(id);
        }
        self.pump(id);
    }

    /// Says, not for the last time, whatever this end wants an answer to.
    fn repeat(&mut self, id: ConnectionId) {
        let Some(end) = self.connections.end(id) else {
            return;
        };
        end.repeat_at = self.now + REPEAT_INTERVAL;
        match end.state {
            EndState::Greeting => self.signal(id, Signal::Hello),
            EndState::Requesting => self.signal(id, Signal::Request),
            EndState::Closing => self.signal(id, Signal::Close),
            EndState::Open | EndState::Lingering => end.wants_probe = true,
            EndState::Absent | EndState::Incoming | EndState::Gone => end.repeat_at = NEVER,
        }
    }

    /// Sends the packets that are due, and books the next.
    pub(super) fn pump(&mut self, id: ConnectionId) {
        let now = self.now;
        while let Some(end) = self
            .connections
            .end(id)
            .filter(|end| end.state.carries_data())
        {
            end.sender.expire(now, end.patience());
            if end.state == EndState::Lingering && end.sender.is_drained() {
                return self.enter(id, EndState::Closing);
            }
            if end.send_at() > now {
                break;
            }
            let data = end.pack(now, self.spare_pieces.pop().unwrap_or_default());
            self.transmit(id, SimPacket::Data(data));
        }
        self.book_timers(id);
    }

    pub(super) fn enter(&mut self, id: ConnectionId, state: EndState) {
        let Some((end, peer)) = self.connections.pair(id) else {
            return;
        };
        let node = &mut self.nodes[end.node.0];
        node.lingering -= usize::from(mem::replace(&mut end.state, state) == EndState::Lingering);
        match state {
            EndState::Greeting | EndState::Incoming | EndState::Closing => {
                node.ends.insert(id);
                if state == EndState::Incoming {
                    node.inbox.push_back((id, NodeNews::Incoming));
                }
                end.waiting_since = Some(self.now);
                self.repeat(id);
            }
            EndState::Requesting => self.repeat(id),
            EndState::Open => {
                let ping = self.paths[end.path].link.delay + self.paths[peer.path].link.delay;
                end.stats = SimStats::new(self.now, ping);
                end.hear(self.now);
                node.inbox.push_back((id, NodeNews::Connected));
            }
            EndState::Lingering => node.lingering += 1,
            EndState::Absent | EndState::Gone => {
                end.repeat_at = NEVER;
                node.ends.remove(&id);
                self.connections.remove_if_unused(id);
            }
        }
        self.book_timers(id);
    }

    /// Ends a connection here, and tells the owner if it still cares.
    fn finish(&mut self, id: ConnectionId, cause: CloseCause) {
        if let Some(end) = self.connections.end(id).filter(|end| end.state.is_owned()) {
            self.nodes[end.node.0]
                .inbox
                .push_back((id, NodeNews::Closed(cause)));
        }
        self.enter(id, EndState::Gone);
    }

    pub(super) fn signal(&mut self, from: ConnectionId, signal: Signal) {
        self.transmit(from, SimPacket::Signal(signal));
    }

    fn transmit(&mut self, from: ConnectionId, packet: SimPacket) {
        let Some((end, peer)) = self.connections.pair(from) else {
            return;
        };
        let bytes = packet.wire_bytes();
        let flight = FlyingPacket {
            to: other_end(from),
            node: peer.node,
            packet,
        };
        let [here, there] =
            [end.node, peer.node].map(|it| self.nodes[it.0].machine.unwrap_or(it).0);
        let machine = &mut self.nodes[here];
        machine.traffic.packets_up += 1;
        machine.traffic.bytes_up += bytes as u64;
        if machine.is_cut_off(from) || self.nodes[there].is_cut_off(flight.to) {
            return self.lose(flight);
        }
        let is_instant = |side: &ConnectionEnd, machine: usize| {
            self.paths[side.path].is_instant() && !self.nodes[machine].line.is_limited()
        };
        if is_instant(end, here) && is_instant(peer, there) {
            return self.arrive(flight, true);
        }
        let left_at = self.nodes[here].line.pass(self.now, bytes);
        match left_at.and_then(|at| self.paths[end.path].carry(at, bytes)) {
            Some(at) => self.agenda.book(at, AgendaEntry::Arrival(flight)),
            None => self.lose(flight),
        }
    }

    fn lose(&mut self, flight: FlyingPacket) {
        if let SimPacket::Data(data) = flight.packet {
            if let Some(from) = self.connections.end(other_end(flight.to)) {
                from.sender.bodies.lose(&data.pieces, &mut self.pool);
            }
            self.recycle(data);
        }
    }

    fn recycle(&mut self, mut data: Data) {
        data.pieces.clear();
        self.spare_pieces.push(data.pieces);
    }

    /// An instant packet arrives inside the call that sent it, and is acknowledged there for free.
    fn arrive(&mut self, flight: FlyingPacket, is_instant: bool) {
        let (id, node) = (flight.to, &mut self.nodes[flight.node.0]);
        if node.is_dead || (node.is_dropped && !node.ends.contains(&id)) {
            return self.lose(flight);
        }
        let is_listener = node.host.is_none();
        let traffic = &mut self.machine(flight.node).traffic;
        traffic.packets_down += 1;
        traffic.bytes_down += flight.packet.wire_bytes() as u64;
        let state = self
            .connections
            .end(id)
            .map_or(EndState::Gone, |end| end.state);
        match flight.packet {
            SimPacket::Signal(_) if state == EndState::Absent && !is_listener => {}
            SimPacket::Signal(signal) => self.take_signal(id, state, signal),
            SimPacket::Data(data) if state.carries_data() => {
                self.take_data(id, &data, is_instant);
                self.recycle(data);
                if is_instant {
                    self.book_timers(id);
                } else {
                    self.pump(id);
                }
            }
            SimPacket::Data(_) => {
                self.lose(flight);
                if state == EndState::Gone {
                    self.signal(id, Signal::NoConnection);
                }
            }
        }
    }

    fn take_signal(&mut self, id: ConnectionId, state: EndState, signal: Signal) {
        match (signal, state) {
            (Signal::Hello, EndState::Absent) => self.signal(id, Signal::Challenge),
            (Signal::Challenge, EndState::Greeting) => self.enter(id, EndState::Requesting),
            (Signal::Request, EndState::Absent) => self.enter(id, EndState::Incoming),
            (Signal::Request, EndState::Open | EndState::Lingering) => {
                self.signal(id, Signal::Accept)
            }
            (Signal::Request, EndState::Gone) => self.signal(id, Signal::NoConnection),
            (Signal::Accept, EndState::Requesting) => self.enter(id, EndState::Open),
            (Signal::Close, _) => {
                if let Some(peer) = self.connections.end(other_end(id)) {
                    let (code, text) = peer.farewell.clone();
                    self.finish(id, CloseCause::Peer { code, text });
                    self.signal(id, Signal::NoConnection);
                }
            }
            (Signal::NoConnection, _) => {
                let text = "the other side no longer has this connection".into();
                let reason = match state {
                    EndState::Open => Reason::Lost(text),
                    _ => Reason::FailedToConnect(text),
                };
                self.finish(id, CloseCause::Network(reason));
            }
            _ => {}
        }
    }

    fn take_data(&mut self, id: ConnectionId, data: &Data, is_instant: bool) {
        let now = self.now;
        let Some((end, peer)) = self.connections.pair(id) else {
            return;
        };
        end.take_ack(now, &data.ack);
        end.stats.count_arrived(now, data);
        end.receiver.note(now, data);
        if end.state == EndState::Open && end.unread_bytes >= RECEIVE_BUFFER_BYTES {
            return peer.sender.bodies.lose(&data.pieces, &mut self.pool);
        }
        let inbox = &mut self.nodes[end.node.0].inbox;
        for &piece in &data.pieces {
            if !peer.sender.mark_arrived(now, piece) {
                continue;
            }
            peer.sender.bodies.arrive(piece, |bytes| {
                if end.state == EndState::Lingering {
                    return self.pool.recycle(bytes);
                }
                end.unread_bytes += unread_bytes(&bytes);
                let (lane, arrived_at) = (piece.lane, now);
                inbox.push_back((
                    id,
                    NodeNews::Message {
                        lane,
                        arrived_at,
                        bytes,
                    },
                ));
            });
        }
        if is_instant {
            peer.take_ack(now, &end.write_ack(now));
        }
    }
}
