//! A match on the simulated network, in which each peer polls at its own rate and phase, plays a
//! workload, and notes what it saw.

mod peer;
mod seer;
mod world;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::{Duration, Instant};

use tickwire::rooms::{RoomEvent, Rooms};
use tickwire::sim::{Link, Network, NodeId, Rng, SimTransport};
use tickwire::transport::Identity;
use tickwire::{
    Event, MatchConfig, Reason, Relay, Role, RosterChange, SeatToken, Session, SessionConfig,
    State, checksum,
};

pub use peer::{FRAME, Meter, Peer, Workload, replayed};
pub use seer::Seer;
pub use world::{World, game, saved};

/// Seconds, with a fraction.
pub fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// The defaults, under a name.
pub fn named(name: &str) -> SessionConfig {
    SessionConfig::new(game()).with_name(name)
}

/// The default rules under the Strict policy.
pub fn strict(players: usize) -> MatchConfig {
    MatchConfig::new(players).with_policy(tickwire::Policy::Strict)
}

/// The default rules under each policy.
pub fn both_policies(players: usize) -> [MatchConfig; 2] {
    [MatchConfig::new(players), strict(players)]
}

/// A link with nothing but a delay.
pub fn link(one_way_ms: u64) -> Link {
    Link::perfect().with_delay(Duration::from_millis(one_way_ms))
}

/// Bytes that don't compress.
pub fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    Rng::new(1).fill(&mut noise);
    noise
}

/// Virtual time stands still while the real disk works.
fn poll_with_instant_disk(rooms: &mut Rooms, now: Instant) {
    rooms.poll(now);
    let mut deadline = None;
    while rooms.stats().disk_jobs > 0 {
        assert!(Instant::now() < *deadline.get_or_insert(Instant::now() + secs(60.0)));
        std::thread::yield_now();
        rooms.poll(now);
    }
}

/// The relay's place in the schedule.
const RELAY: usize = usize::MAX;
const RELAY_FRAME: Duration = Duration::from_millis(2);

/// A host or a relay, and whoever has joined it.
pub struct Table {
    /// The network.
    pub network: Network,
    /// The host's or the relay's place on it.
    pub host: NodeId,
    /// In the order of their making; without a relay, the host is first.
    pub peers: Vec<Peer>,
    /// The relay, if it is one that hosts.
    pub relay: Option<Relay>,
    /// The relay's news.
    pub relay_events: Vec<Event>,
    /// The relay, if it is one with rooms.
    pub rooms: Option<Rooms>,
    /// Its news.
    pub room_events: Vec<RoomEvent>,
    /// What new peers play.
    pub workload: Workload,
    schedule: BinaryHeap<Reverse<(Duration, usize)>>,
    rng: Rng,
}

impl Table {
    fn empty(seed: u64, workload: Workload) -> (Self, SimTransport) {
        let network = Network::new(seed);
        let listener = network.listen();
        let table = Self {
            host: listener.node(),
            network,
            peers: Vec::new(),
            relay: None,
            relay_events: Vec::new(),
            rooms: None,
            room_events: Vec::new(),
            workload,
            schedule: BinaryHeap::new(),
            rng: Rng::new(seed).fork(),
        };
        (table, listener)
    }

    /// A host that plays, alone so far.
    pub fn host(seed: u64, config: SessionConfig, rules: MatchConfig, workload: Workload) -> Self {
        let (mut table, listener) = Self::empty(seed, workload);
        let session = Session::host(listener, config, rules.with_seed(seed)).unwrap();
        table.add(session, table.host);
        table
    }

    /// A host on `pad` whose own identity is this.
    pub fn host_as(seed: u64, who: Identity, config: SessionConfig, rules: MatchConfig) -> Self {
        let (mut table, listener) = Self::empty(seed, Workload::Pad);
        table.network.set_identity(table.host, who);
        table.add(Session::host(listener, config, rules).unwrap(), table.host);
        table
    }

    /// A relay, empty so far.
    pub fn relay(seed: u64, config: SessionConfig, rules: MatchConfig, workload: Workload) -> Self {
        let (mut table, listener) = Self::empty(seed, workload);
        table.relay = Some(Relay::host(listener, config, rules.with_seed(seed)).unwrap());
        table.schedule.push(Reverse((Duration::ZERO, RELAY)));
        table
    }

    /// A relay with rooms, whose players play `rts`.
    pub fn with_rooms(seed: u64, host: impl FnOnce(SimTransport) -> Rooms) -> Self {
        let (mut table, listener) = Self::empty(seed, Workload::Rts);
        table.rooms = Some(host(listener));
        table.schedule.push(Reverse((Duration::ZERO, RELAY)));
        table
    }

    /// A host and one player for each link, running. Peer `n` is player `n`.
    pub fn running(seed: u64, rules: MatchConfig, links: &[Link], workload: Workload) -> Self {
        let mut table = Self::host(seed, named("P0"), rules, workload);
        table.seat(links);
        table
    }

    /// Joins a player over each link, one after another, and runs until all run.
    pub fn seat(&mut self, links: &[Link]) {
        for &link in links {
            let index = self.join(named(&format!("P{}", self.peers.len())), link);
            self.run_until(30.0, |table| {
                table.peers[index].session.local_player().is_some()
            });
        }
        self.run_until(30.0, |table| {
            table.peers.iter().all(|peer| !peer.stream.is_empty())
        });
    }

    /// Adds a peer that dials the host, and returns its index.
    pub fn join(&mut self, config: SessionConfig, link: Link) -> usize {
        let transport = self.network.connect(self.host, link);
        let node = transport.node();
        self.add(Session::join(transport, config).unwrap(), node)
    }

    /// Adds a peer with a session of the caller's making, and returns its index.
    pub fn add(&mut self, session: Session<World>, node: NodeId) -> usize {
        let phase = Duration::from_nanos(self.rng.below(FRAME.as_nanos() as u64));
        self.schedule
            .push(Reverse((self.network.elapsed() + phase, self.peers.len())));
        self.peers
            .push(Peer::new(session, node, self.workload, self.rng.fork()));
        self.peers.len() - 1
    }

    /// Ends a peer's process without a word to anyone, and returns the token that it had stored.
    pub fn crash(&mut self, index: usize) -> SeatToken {
        let peer = &mut self.peers[index];
        peer.workload = Workload::Idle;
        self.network.kill(peer.node);
        peer.session.leave("");
        peer.session.seat_token().expect("a token")
    }

    /// The peers that take themselves for the host, and have not ended.
    pub fn hosts(&self) -> impl Iterator<Item = usize> {
        let is_host = |peer: &Peer| peer.session.role() == Role::Host && peer.ended().is_none();
        (0..self.peers.len()).filter(move |&index| is_host(&self.peers[index]))
    }

    /// A match of players on `rts` over `wan` that outlives its host, once every successor is ready.
    pub fn migrating(seed: u64, rules: MatchConfig, players: usize) -> Self {
        let (rules, links) = (
            rules.with_host_migration(true),
            vec![Link::wan(); players - 1],
        );
        let mut table = Self::running(seed, rules, &links, Workload::Rts);
        table.run(3.0);
        table
    }

    /// The peer that `host` names as its successor.
    #[track_caller]
    pub fn successor_of(&self, host: usize) -> usize {
        let successor = self.peers[host].session.successor().expect("a successor");
        let is_it = |peer: &Peer| {
            peer.ended().is_none()
                && peer
                    .session
                    .local_member()
                    .is_some_and(|it| it.id() == successor.id())
        };
        self.peers.iter().position(is_it).unwrap()
    }

    /// Runs until these peers all have one of them for their host and are at the front, and returns which.
    /// Newcomers dial that one from then on.
    #[track_caller]
    pub fn await_new_host(&mut self, peers: &[usize], seconds: f64) -> usize {
        let host = |table: &Self| table.hosts().find(|it| peers.contains(it));
        let old = self.host;
        self.run_until(seconds, |table| {
            let host = host(table)
                .map(|it| &table.peers[it])
                .filter(|it| it.node != old);
            peers
                .iter()
                .map(|&it| &table.peers[it].session)
                .all(|session| {
                    let own_host = session.members().iter().find(|it| it.is_host());
                    host.is_some_and(|host| own_host.is_some_and(|it| it.id() == host.id()))
                        && matches!(
                            session.state(),
                            State::Running | State::Paused | State::Lobby
                        )
                })
        });
        let host = host(self).unwrap();
        self.host = self.peers[host].node;
        host
    }

    /// Cuts a peer off for this many seconds, in which the match goes on.
    pub fn cut_off(&mut self, index: usize, seconds: f64) {
        self.network.isolate(self.peers[index].node);
        self.run(seconds);
        self.network.restore(self.peers[index].node);
    }

    /// Runs until a peer is in `state`, and returns how many seconds that took. Panics after `seconds`.
    #[track_caller]
    pub fn wait_for(&mut self, index: usize, state: State, seconds: f64) -> f64 {
        self.run_until(seconds, |table| table.peers[index].session.state() == state)
    }

    /// The roster changes that a peer has run, each as its kind and its seat, such as `Joined 2`.
    pub fn roster_of(&self, index: usize) -> Vec<String> {
        let name = |(_, change): &(u64, RosterChange)| {
            let debug = format!("{change:?}");
            format!("{} {}", debug.split(' ').next().unwrap(), change.player())
        };
        self.peers[index].roster.iter().map(name).collect()
    }

    /// Stops a peer's game, though not its network, for a time.
    pub fn freeze(&mut self, index: usize, seconds: f64) {
        self.peers[index].frozen_until = self.network.elapsed() + secs(seconds);
    }

    /// Runs the next poll that is due.
    pub fn step(&mut self) {
        let Reverse((at, index)) = self.schedule.pop().expect("someone to poll");
        self.network
            .advance(at.saturating_sub(self.network.elapsed()));
        let now = self.network.now();
        let Some(peer) = self.peers.get_mut(index) else {
            if let Some(relay) = &mut self.relay {
                relay.poll(now);
                self.relay_events
                    .extend(std::iter::from_fn(|| relay.next_event()));
            }
            if let Some(rooms) = &mut self.rooms {
                poll_with_instant_disk(rooms, now);
                (self.room_events).extend(std::iter::from_fn(|| rooms.next_event()));
            }
            return self.schedule.push(Reverse((at + RELAY_FRAME, RELAY)));
        };
        let rate = 1.0 + peer.drift_ppm / 1e6;
        if at >= peer.frozen_until {
            peer.poll(now - at + at.mul_f64(rate));
        }
        let work = peer.draw_cost + peer.tick_cost * std::mem::take(&mut peer.last_ticks);
        let gap = peer.frame.div_f64(rate).max(work);
        self.schedule.push(Reverse((at + gap, index)));
    }

    /// Lets this many seconds pass.
    pub fn run(&mut self, seconds: f64) {
        let until = self.network.elapsed() + secs(seconds);
        while self.schedule.peek().is_some_and(|next| next.0.0 <= until) {
            self.step();
        }
        self.network
            .advance(until.saturating_sub(self.network.elapsed()));
    }

    /// Runs until `done`, and returns how many seconds that took. Panics after `seconds`.
    #[track_caller]
    pub fn run_until(&mut self, seconds: f64, mut done: impl FnMut(&Self) -> bool) -> f64 {
        let start = self.network.elapsed();
        while !done(self) {
            let sessions = || {
                self.peers
                    .iter()
                    .map(|peer| &peer.session)
                    .take(16)
                    .collect::<Vec<_>>()
            };
            assert!(
                self.network.elapsed() - start < secs(seconds),
                "not done after {seconds} s: {:?}",
                sessions()
            );
            self.step();
        }
        (self.network.elapsed() - start).as_secs_f64()
    }

    /// Starts every peer's figures again.
    pub fn reset_meters(&mut self) {
        for peer in &mut self.peers {
            peer.meter = Meter::default();
            peer.seer
                .iter_mut()
                .for_each(|it| it.meter = Meter::default());
        }
    }

    /// Stops the workloads, lets the last commands run, ends the match and waits for everyone to hear.
    #[track_caller]
    pub fn finish(&mut self) {
        self.peers
            .iter_mut()
            .for_each(|peer| peer.workload = Workload::Idle);
        self.run_until(120.0, |table| {
            let mut playing = table.peers.iter().filter(|peer| peer.ended().is_none());
            playing.all(|peer| peer.session.pending_commands().next().is_none())
        });
        match &mut self.relay {
            Some(relay) => relay.end_at(relay.tick()),
            None => {
                let host = self.hosts().next().unwrap_or(0);
                (self.peers[host].session.end_at(tickwire::Tick::new(0))).unwrap();
            }
        }
        self.run_until(120.0, |table| {
            table.peers.iter().all(|peer| peer.ended().is_some())
        });
    }

    /// Asserts that these peers had the same world after every tick that any two of them ran.
    #[track_caller]
    pub fn assert_same_ticks(&self, peers: impl IntoIterator<Item = usize>) {
        let mut seen = HashMap::new();
        for index in peers {
            for &(tick, hash) in &self.peers[index].stream {
                assert_eq!(
                    *seen.entry(tick).or_insert(hash),
                    hash,
                    "peer {index} at tick {tick}"
                );
            }
        }
    }

    /// Finishes the match, and asserts that these peers ended alike with all their commands run.
    #[track_caller]
    pub fn finish_in_sync(&mut self, peers: impl IntoIterator<Item = usize> + Clone) {
        self.finish();
        self.assert_same_ticks(peers.clone());
        let mut ends = Vec::new();
        for index in peers {
            let peer = &self.peers[index];
            assert_eq!(peer.ended(), Some(Reason::Finished), "peer {index}");
            assert_eq!(peer.session.verdict(), None, "peer {index}");
            if let Some(player) = peer.session.local_player() {
                assert_eq!(
                    peer.world.commands.get(&player),
                    Some(&peer.given),
                    "peer {index}'s commands"
                );
            }
            ends.push((peer.tick(), checksum::of(&peer.world).unwrap()));
        }
        assert!(ends.iter().all(|end| *end == ends[0]), "{ends:?}");
    }
}
