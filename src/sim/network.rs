//! The handle that makes nodes, moves the clock and causes faults.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use web_time::Instant;

use super::link::Link;
use super::node::{Node, NodeId, Traffic};
use super::time::{LONGEST, nanos};
use super::transport::{SharedWorld, SimTransport};
use super::world::SimWorld;
use crate::transport::{Advert, Identity};

/// A simulated network with a clock of its own. Clones share it, on any thread.
///
/// A change to a link or a node applies to packets sent from then on. A [`NodeId`] that this network
/// never gave out names nothing: changes to it have no effect.
#[derive(Clone)]
pub struct Network {
    world: SharedWorld,
    started_at: Instant,
}

impl Network {
    /// An empty network whose faults all follow from `seed`.
    pub fn new(seed: u64) -> Self {
        let world = SimWorld {
            seed,
            ..SimWorld::default()
        };
        Self {
            world: SharedWorld(Arc::new(Mutex::new(world))),
            started_at: Instant::now(),
        }
    }

    /// The time on the network's clock, which moves only when told to.
    pub fn now(&self) -> Instant {
        self.started_at + self.elapsed()
    }

    /// How far the clock has moved.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.world.lock().now)
    }

    /// Moves the clock, and with it every packet and timer.
    pub fn advance(&self, span: Duration) {
        let mut world = self.world.lock();
        let until = LONGEST.min(world.now + nanos(span));
        world.run_until(until);
    }

    /// Moves the clock to `time` unless it is already past it. `Instant::now()` keeps it on real time.
    pub fn advance_to(&self, time: Instant) {
        let until = nanos(time.saturating_duration_since(self.started_at));
        let mut world = self.world.lock();
        let until = until.max(world.now);
        world.run_until(until);
    }

    /// Adds a node that takes connections.
    pub fn listen(&self) -> SimTransport {
        let node = self.world.lock().add_node(None);
        SimTransport::new(self.world.clone(), node)
    }

    /// Adds a node that dials `host`, with `link` in each direction. After a host migration, `host` may be
    /// the node of the player who has taken over.
    ///
    /// Between two players lies the slower of the links that they joined with, until you set another.
    pub fn connect(&self, host: impl Into<NodeId>, link: Link) -> SimTransport {
        let mut host = host.into();
        let mut world = self.world.lock();
        if host.0 >= world.nodes.len() {
            host = world.add_node(None);
            world.kill(host);
        }
        let node = world.add_node(Some(host));
        world.node(node).first_link = link;
        world.path(node, host).set_link(link);
        world.path(host, node).set_link(link);
        world.dial(node, host);
        SimTransport::new(self.world.clone(), node)
    }

    /// Changes one direction.
    pub fn set_link(&self, from: NodeId, to: NodeId, link: Link) {
        self.world.lock().path(from, to).set_link(link);
    }

    /// Changes both directions.
    pub fn set_links(&self, a: NodeId, b: NodeId, link: Link) {
        self.set_link(a, b, link);
        self.set_link(b, a, link);
    }

    /// Makes all that a node sends share one line, ahead of its links, as a home's uplink does.
    ///
    /// The rate counts all headers, and a packet that would wait longer than `queue` is dropped. A rate
    /// of 0 lifts the limit.
    pub fn set_line(&self, node: NodeId, bytes_per_second: u32, queue: Duration) {
        self.with_node(node, |node| {
            node.line.set_limit(bytes_per_second, nanos(queue))
        });
    }

    /// How long a packet that the node sent now would wait for its [line](Self::set_line).
    pub fn line_delay(&self, node: NodeId) -> Duration {
        let world = self.world.lock();
        let node = world.nodes.get(node.0);
        Duration::from_nanos(node.map_or(0, |node| node.line.delay(world.now)))
    }

    /// Loses every packet in one direction, until [`heal`](Self::heal).
    pub fn cut(&self, from: NodeId, to: NodeId) {
        self.world.lock().path(from, to).is_cut = true;
    }

    /// Cuts both directions.
    pub fn partition(&self, a: NodeId, b: NodeId) {
        self.cut(a, b);
        self.cut(b, a);
    }

    /// Undoes the cuts between two nodes.
    pub fn heal(&self, a: NodeId, b: NodeId) {
        let mut world = self.world.lock();
        world.path(a, b).is_cut = false;
        world.path(b, a).is_cut = false;
    }

    /// Loses every packet to or from a node, until [`restore`](Self::restore).
    pub fn isolate(&self, node: NodeId) {
        self.with_node(node, |node| node.is_isolated = true);
    }

    /// Undoes [`isolate`](Self::isolate).
    pub fn restore(&self, node: NodeId) {
        self.with_node(node, |node| node.is_isolated = false);
    }

    /// Does what a move from Wi-Fi to a cable does: the node's connections fall silent without a word,
    /// and new ones work. Its [`Identity`] stays the same.
    pub fn change_address(&self, node: NodeId) {
        let mut world = self.world.lock();
        if node.0 < world.nodes.len() {
            world.change_address(node);
        }
    }

    /// Stops a node without a word to its peers, as a crash does.
    pub fn kill(&self, node: NodeId) {
        let mut world = self.world.lock();
        if node.0 < world.nodes.len() {
            world.kill(node);
        }
    }

    /// Starts a listener again at the address of one that was [killed](Self::kill), so that its peers can dial
    /// it anew. Drop the old transport first. For any other node it is the same as [`listen`](Self::listen).
    pub fn listen_again(&self, node: NodeId) -> SimTransport {
        let revived = self.with_node(node, |node| {
            let was_killed = node.is_dead && node.is_dropped && node.host.is_none();
            node.is_dead &= !was_killed;
            node.is_dropped &= !was_killed;
            was_killed
        });
        match revived {
            Some(true) => SimTransport::new(self.world.clone(), node),
            _ => self.listen(),
        }
    }

    /// Sets who a node is to its peers: a Steam account, say. By default it has an address of its own.
    pub fn set_identity(&self, node: NodeId, identity: Identity) {
        self.with_node(node, |node| node.identity = Some(identity));
    }

    /// What a node has sent and received so far.
    pub fn traffic(&self, node: NodeId) -> Traffic {
        self.with_node(node, |node| node.traffic)
            .unwrap_or_default()
    }

    /// What a node last advertised.
    pub fn advert(&self, node: NodeId) -> Option<Advert> {
        self.with_node(node, |node| node.advert.clone())?
    }

    fn with_node<R>(&self, node: NodeId, visit: impl FnOnce(&mut Node) -> R) -> Option<R> {
        self.world.lock().nodes.get_mut(node.0).map(visit)
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let world = self.world.lock();
        f.debug_struct("Network")
            .field("seed", &world.seed)
            .field("elapsed", &Duration::from_nanos(world.now))
            .field("nodes", &world.nodes.len())
            .finish()
    }
}
