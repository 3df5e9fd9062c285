//! Everything that a network holds: its clock, nodes, paths, connections and agenda.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::connection::{ConnectionTimer, Connections};
use super::node::{Node, NodeId};
use super::packet::{PacketPiece, SimPacket};
use super::path::Path;
use super::pool::Pool;
use super::rng::Rng;
use super::time::SimNanos;
use crate::transport::ConnectionId;

/// A packet on its way to the end `to`.
pub(super) struct FlyingPacket {
    pub(super) to: ConnectionId,
    pub(super) node: NodeId,
    pub(super) packet: SimPacket,
}

pub(super) enum AgendaEntry {
    Arrival(FlyingPacket),
    Timer(ConnectionId, ConnectionTimer),
}

/// Events in order of time, and of booking among those of one time.
#[derive(Default)]
pub(super) struct Agenda {
    /// Time, booking number and slot. The events lie apart to keep the heap's moves small.
    order: BinaryHeap<Reverse<(SimNanos, u64, usize)>>,
    slots: Vec<Option<AgendaEntry>>,
    free: Vec<usize>,
    booked: u64,
}

impl Agenda {
    pub(super) fn book(&mut self, at: SimNanos, event: AgendaEntry) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(event);
        self.booked += 1;
        self.order.push(Reverse((at, self.booked, slot)));
    }

    pub(super) fn next(&mut self, until: SimNanos) -> Option<(SimNanos, AgendaEntry)> {
        let &Reverse((at, _, slot)) = self.order.peek().filter(|first| first.0.0 <= until)?;
        self.order.pop();
        self.free.push(slot);
        Some((at, self.slots[slot].take()?))
    }
}

#[derive(Default)]
pub(super) struct SimWorld {
    pub(super) seed: u64,
    pub(super) now: SimNanos,
    pub(super) nodes: Vec<Node>,
    pub(super) paths: Vec<Path>,
    pub(super) path_indices: BTreeMap<(NodeId, NodeId), usize>,
    pub(super) connections: Connections,
    pub(super) agenda: Agenda,
    pub(super) pool: Pool,
    pub(super) spare_pieces: Vec<Vec<PacketPiece>>,
    /// Ends that were given messages since the clock last moved. Most get flushed and need no timer.
    pub(super) unbooked: Vec<ConnectionId>,
}

impl SimWorld {
    pub(super) fn node(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.0]
    }

    pub(super) fn machine_of(&self, node: NodeId) -> NodeId {
        self.nodes[node.0].machine.unwrap_or(node)
    }

    pub(super) fn machine(&mut self, node: NodeId) -> &mut Node {
        self.node(self.machine_of(node))
    }

    pub(super) fn nodes_on(&self, machine: NodeId) -> impl Iterator<Item = NodeId> {
        let nodes = (machine.0..self.nodes.len()).map(NodeId);
        nodes.filter(move |&node| self.machine_of(node) == machine)
    }

    /// A new path has the slower of the links over which its two machines joined.
    pub(super) fn path_index(&mut self, from: NodeId, to: NodeId) -> usize {
        *self.path_indices.entry((from, to)).or_insert_with(|| {
            let pair = (from.0 as u64) << 32 | to.0 as u64;
            let rng = Rng::new(Rng::new(self.seed).next_u64() ^ pair).fork();
            let links = [from, to].map(|it| self.nodes.get(it.0).map(|it| it.first_link));
            let link = links.into_iter().flatten().max_by_key(|link| link.delay);
            let mut path = Path::new(rng);
            path.set_link(link.unwrap_or_default());
            self.paths.push(path);
            self.paths.len() - 1
        })
    }

    pub(super) fn path(&mut self, from: NodeId, to: NodeId) -> &mut Path {
        let index = self.path_index(from, to);
        &mut self.paths[index]
    }

    /// Makes sure that the agenda wakes an end no later than its timers are due.
    pub(super) fn book_timers(&mut self, id: ConnectionId) {
        let Some(end) = self.connections.end(id) else {
            return;
        };
        for timer in [ConnectionTimer::Data, ConnectionTimer::Life] {
            let due_at = end.due_at(timer).max(self.now);
            if due_at < end.booked_at[timer as usize] {
                end.booked_at[timer as usize] = due_at;
                self.agenda.book(due_at, AgendaEntry::Timer(id, timer));
            }
        }
    }
}
