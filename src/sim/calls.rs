//! What a node's owner can make it do.

use std::mem;

use super::connection::{ConnectionEnd, EndState};
use super::node::{Node, NodeId, NodeInbox};
use super::packet::Signal;
use super::protocol::unread_bytes;
use super::world::SimWorld;
use crate::text::cut;
use crate::transport::{
    ConnectionId, ConnectionStatus, Delivery, Identity, MAX_CLOSE_CODE, MAX_CLOSE_TEXT_BYTES,
    TransportError,
};

pub(super) const LISTEN_PORT: u16 = 7777;

impl SimWorld {
    pub(super) fn add_node(&mut self, host: Option<NodeId>) -> NodeId {
        self.nodes.push(Node::new(host));
        NodeId(self.nodes.len() - 1)
    }

    /// Adds a node on the machine of `sibling`.
    pub(super) fn add_sibling(&mut self, sibling: NodeId, host: Option<NodeId>) -> NodeId {
        let (machine, node) = (self.machine_of(sibling), self.add_node(host));
        self.node(node).machine = Some(machine);
        self.node(node).is_dead = self.node(machine).is_dead;
        node
    }

    pub(super) fn dial(&mut self, node: NodeId, host: NodeId) {
        let (machine, listener) = (self.machine_of(node), self.node(host).standby);
        let ends = [
            ConnectionEnd::new(
                node,
                self.connections.next_port(),
                self.path_index(machine, host),
            ),
            ConnectionEnd::new(
                listener.unwrap_or(host),
                LISTEN_PORT,
                self.path_index(host, machine),
            ),
        ];
        let id = self.connections.insert(ends);
        self.enter(id, EndState::Greeting);
    }

    /// Takes back the messages that the owner has read, and moves the node's news to `inbox`.
    pub(super) fn collect(
        &mut self,
        node: NodeId,
        read: &mut Vec<(ConnectionId, Vec<u8>)>,
        inbox: &mut NodeInbox,
    ) {
        for (id, bytes) in read.drain(..) {
            if let Some(end) = self.connections.end(id) {
                end.unread_bytes -= unread_bytes(&bytes);
            }
            self.pool.recycle(bytes);
        }
        inbox.append(&mut self.node(node).inbox);
    }

    pub(super) fn accept(&mut self, node: NodeId, id: ConnectionId) -> Result<(), TransportError> {
        let end = self.connections.owned(node, id);
        if !end.is_some_and(|end| end.state == EndState::Incoming) {
            return Err(TransportError::NotConnected);
        }
        self.enter(id, EndState::Open);
        self.signal(id, Signal::Accept);
        Ok(())
    }

    pub(super) fn send(
        &mut self,
        node: NodeId,
        id: ConnectionId,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
    ) -> Result<(), TransportError> {
        let end = self
            .connections
            .owned(node, id)
            .filter(|end| end.state == EndState::Open);
        let end = end.ok_or(TransportError::NotConnected)?;
        end.sender
            .queue(self.now, lane, delivery, message, &mut self.pool)?;
        if !mem::replace(&mut end.is_unflushed, true) {
            self.nodes[node.0].unflushed.push(id);
        }
        if !mem::replace(&mut end.is_unbooked, true) {
            self.unbooked.push(id);
        }
        if delivery == Delivery::Unreliable {
            let largest = &mut self.machine(node).traffic.largest_unreliable_bytes;
            *largest = message.len().max(*largest);
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, node: NodeId) {
        let mut unflushed = mem::take(&mut self.node(node).unflushed);
        for id in unflushed.drain(..) {
            if let Some(end) = self.connections.end(id) {
                end.is_unflushed = false;
                end.sender.flush();
                self.pump(id);
            }
        }
        self.node(node).unflushed = unflushed;
    }

    pub(super) fn close(
        &mut self,
        node: NodeId,
        id: ConnectionId,
        code: u16,
        text: &str,
        linger: bool,
    ) {
        self.node(node).inbox.retain(|(about, _)| *about != id);
        let Some(end) = self.connections.owned(node, id) else {
            return;
        };
        end.farewell = (
            code.min(MAX_CLOSE_CODE),
            cut(text, MAX_CLOSE_TEXT_BYTES).into(),
        );
        if linger && end.state == EndState::Open {
            end.sender.flush();
            self.enter(id, EndState::Lingering);
            self.pump(id);
        } else {
            self.enter(id, EndState::Closing);
        }
    }

    pub(super) fn status(&mut self, node: NodeId, id: ConnectionId) -> Option<ConnectionStatus> {
        let end = self.connections.owned(node, id)?;
        let mut status = ConnectionStatus::default();
        end.sender.describe(&mut status);
        end.stats.describe(self.now, &mut status);
        Some(status)
    }

    pub(super) fn identity(&mut self, node: NodeId, id: ConnectionId) -> Identity {
        match self.connections.pair(id) {
            Some((end, peer)) if end.node == node && end.state.is_owned() => {
                let (peer, port) = (peer.node, peer.port);
                let machine = self.machine_of(peer);
                let given = self.node(machine).identity.clone();
                given.unwrap_or_else(|| Identity::Address(machine.address(port)))
            }
            _ => Identity::Unknown,
        }
    }

    /// Closes every connection with linger, as a dropped socket does, and takes no new one.
    pub(super) fn shut_down(&mut self, node: NodeId) {
        self.node(node).is_dropped = true;
        self.node(node).inbox.clear();
        for id in self.node(node).ends.clone() {
            self.close(node, id, 0, "", true);
        }
    }

    pub(super) fn kill(&mut self, machine: NodeId) {
        for node in Vec::from_iter(self.nodes_on(machine)) {
            let node = self.node(node);
            node.is_dead = true;
            node.inbox = NodeInbox::new();
            for id in mem::take(&mut node.ends) {
                self.enter(id, EndState::Gone);
            }
        }
    }

    pub(super) fn change_address(&mut self, machine: NodeId) {
        let ends = self.nodes_on(machine);
        let newest = ends.filter_map(|it| self.nodes[it.0].ends.last()).max();
        let newest = newest.copied();
        self.node(machine).change_address(newest);
    }
}
