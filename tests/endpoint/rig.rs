//! A host and its clients on a simulated network, polled like games.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Message};
use tickwire::sim::{Link, Network, NodeId, Rng};
use tickwire::{GameId, PeerId, Reason};

pub const FRAME: Duration = Duration::from_micros(16_667);
pub const HOST: PeerId = PeerId::HOST;

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub fn config() -> EndpointConfig {
    EndpointConfig::new(GameId::new("test", "1.0"))
}

pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::new(seed).fill(&mut bytes);
    bytes
}

/// An endpoint, and every event that its game has taken.
pub struct Game {
    pub endpoint: Endpoint,
    pub events: Vec<Event>,
    pub polls: bool,
    pub takes_events: bool,
}

impl Game {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint,
            events: Vec::new(),
            polls: true,
            takes_events: true,
        }
    }

    pub fn frame(&mut self, now: std::time::Instant) {
        if self.polls {
            self.endpoint.poll(now);
            while self.takes_events
                && let Some(event) = self.endpoint.next_event()
            {
                self.events.push(event);
            }
        }
    }

    pub fn received(&self) -> Vec<&Message> {
        let events = self.events.iter();
        events
            .filter_map(|event| match event {
                Event::Message(message) => Some(message),
                _ => None,
            })
            .collect()
    }

    /// Why the latest peer to go went.
    pub fn reason(&self) -> Option<Reason> {
        self.events.iter().rev().find_map(|event| match event {
            Event::Disconnected { reason, .. } => Some(reason.clone()),
            _ => None,
        })
    }

    /// Whether a client has been admitted or refused.
    pub fn is_answered(&self) -> bool {
        self.local_id().is_some() || self.reason().is_some()
    }
}

impl Deref for Game {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl DerefMut for Game {
    fn deref_mut(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }
}

pub struct Rig {
    pub network: Network,
    pub host: Game,
    pub host_node: NodeId,
    pub clients: Vec<Game>,
    pub nodes: Vec<NodeId>,
    pub frame: Duration,
}

impl Rig {
    pub fn new(seed: u64, config: EndpointConfig) -> Self {
        let network = Network::new(seed);
        let listener = network.listen();
        Self {
            host_node: listener.node(),
            host: Game::new(Endpoint::host(listener, config).unwrap()),
            network,
            clients: Vec::new(),
            nodes: Vec::new(),
            frame: FRAME,
        }
    }

    /// A host with one admitted client, whose id is returned too.
    pub fn pair(seed: u64, link: Link) -> (Self, PeerId) {
        let mut rig = Self::new(seed, config());
        let peer = rig.join(link, config()).unwrap();
        (rig, peer)
    }

    /// Adds a client without waiting. Returns its index.
    pub fn dial(&mut self, link: Link, config: EndpointConfig) -> usize {
        let transport = self.network.connect(self.host_node, link);
        self.nodes.push(transport.node());
        self.clients
            .push(Game::new(Endpoint::join(transport, config).unwrap()));
        self.clients.len() - 1
    }

    pub fn join(&mut self, link: Link, config: EndpointConfig) -> Result<PeerId, Reason> {
        let client = self.dial(link, config);
        self.answer(client)
    }

    pub fn answer(&mut self, client: usize) -> Result<PeerId, Reason> {
        self.until(secs(40), |rig| rig.clients[client].is_answered());
        let client = &self.clients[client];
        client.local_id().ok_or_else(|| client.reason().unwrap())
    }

    /// Changes the first client's link, both ways.
    pub fn set_link(&self, link: Link) {
        self.network.set_links(self.host_node, self.nodes[0], link);
    }

    pub fn step(&mut self) {
        self.network.advance(self.frame);
        let now = self.network.now();
        self.host.frame(now);
        self.clients.iter_mut().for_each(|client| client.frame(now));
    }

    pub fn run(&mut self, span: Duration) {
        let end = self.network.elapsed() + span;
        while self.network.elapsed() < end {
            self.step();
        }
    }

    /// Steps until `done`, and returns how long that took.
    #[track_caller]
    pub fn until(&mut self, limit: Duration, mut done: impl FnMut(&mut Self) -> bool) -> Duration {
        let start = self.network.elapsed();
        while !done(self) {
            assert!(
                self.network.elapsed() - start < limit,
                "not within {limit:?}"
            );
            self.step();
        }
        self.network.elapsed() - start
    }
}
