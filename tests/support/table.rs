//! A match on the simulated network, in which each peer polls at its own rate and phase, plays a
//! workload, and notes what it saw.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwire::sim::{Link, Network, NodeId, Rng, SimTransport};
use tickwire::{
    Advance, Event, Game, GameId, MatchConfig, PlayerId, RawBytes, Reason, Relay, RosterChange,
    Session, SessionConfig, State, Step, checksum,
};

/// One frame at 60 Hz.
pub const FRAME: Duration = Duration::from_nanos(16_666_667);

/// Seconds, with a fraction.
pub fn secs(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

/// The game that every table plays.
pub fn game() -> GameId {
    GameId::new("table", "1")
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

/// A world that depends on every input, command and roster change so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    /// Of everything so far.
    pub hash: u64,
    /// How many commands of each player have run.
    pub commands: BTreeMap<PlayerId, u64>,
    /// Parts named `part0`, `part1` and so on, which ticks leave alone, for a test to corrupt.
    pub parts: Vec<u32>,
}

impl Game for World {
    type Input = RawBytes;
    /// The player's count of commands as 8 bytes, then filler.
    type Command = RawBytes;
}

impl World {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        let mut mix = |bytes: &[u8]| {
            for &byte in bytes.iter().chain(&[0xff]) {
                self.hash = (self.hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
        };
        mix(&tick.tick().get().to_le_bytes());
        for change in tick.roster_changes() {
            mix(format!("{change:?}").as_bytes());
            if let RosterChange::Joined { player, .. } = change {
                self.commands.insert(*player, 0);
            }
        }
        tick.inputs().for_each(|(_, input)| mix(&input.0));
        for (player, command) in tick.commands() {
            mix(&command.0);
            let count = self.commands.entry(player).or_default();
            assert_eq!(
                command.0[..8],
                count.to_le_bytes(),
                "player {player}'s commands, once and in order"
            );
            *count += 1;
        }
    }
}

/// What a player does by itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Workload {
    /// Nothing.
    Idle,
    /// A 4-byte input that takes a new random value with chance 1 in 10 each frame.
    Pad,
    /// `Pad`, plus 5 commands a second of 8 to 64 bytes, and one of 2 KiB every 10 s.
    Rts,
}

/// What a peer has measured since [`Table::reset_meters`].
#[derive(Debug, Clone, Default)]
pub struct Meter {
    /// How many polls ran 0, 1, 2, and 3 or more ticks.
    pub polls_by_ticks: [u64; 4],
    /// The sum of the input delays.
    pub delay: Duration,
    /// How many input delays there were.
    pub inputs: u32,
}

impl Meter {
    /// The share of frames in which at least one tick ran.
    pub fn smooth(&self) -> f64 {
        1.0 - self.polls_by_ticks[0] as f64 / self.polls_by_ticks.iter().sum::<u64>() as f64
    }

    /// The mean time from giving an input to the poll that yields it, or a newer one.
    pub fn delay_ms(&self) -> f64 {
        self.delay.as_secs_f64() * 1000.0 / f64::from(self.inputs)
    }
}

/// One computer at the table.
pub struct Peer {
    /// Its session.
    pub session: Session<World>,
    /// Its place on the network.
    pub node: NodeId,
    /// Its game.
    pub world: World,
    /// Bytes that go into its saves besides the world.
    pub ballast: Vec<u8>,
    /// What it does by itself.
    pub workload: Workload,
    /// The time between its polls.
    pub frame: Duration,
    /// How fast its clock runs, in parts per million.
    pub drift_ppm: f64,
    /// It does not poll before this time on the network's clock.
    pub frozen_until: Duration,
    /// Whether it never finishes loading.
    pub stuck_loading: bool,
    /// The world's hash after each tick that it ran.
    pub stream: Vec<(u64, u64)>,
    /// The roster changes that it ran, by tick.
    pub roster: Vec<(u64, RosterChange)>,
    /// Its news.
    pub events: Vec<Event>,
    /// How many snapshots it loaded.
    pub loads: u32,
    /// How many commands it has given.
    pub given: u64,
    /// Its figures.
    pub meter: Meter,
    unseen_inputs: VecDeque<(Instant, Vec<u8>)>,
    polls: u64,
    rng: Rng,
}

impl Peer {
    fn new(session: Session<World>, node: NodeId, workload: Workload, mut rng: Rng) -> Self {
        Self {
            session,
            node,
            world: World::default(),
            ballast: Vec::new(),
            workload,
            frame: FRAME,
            drift_ppm: 0.0,
            frozen_until: Duration::ZERO,
            stuck_loading: false,
            stream: Vec::new(),
            roster: Vec::new(),
            events: Vec::new(),
            loads: 0,
            given: 0,
            meter: Meter::default(),
            unseen_inputs: VecDeque::new(),
            polls: rng.below(600),
            rng,
        }
    }

    /// Gives the next numbered command, of `len` bytes and at least 8.
    pub fn command(&mut self, len: usize) -> Result<(), tickwire::Error> {
        let mut bytes = vec![0; len.max(8)];
        self.rng.fill(&mut bytes);
        bytes[..8].copy_from_slice(&self.given.to_le_bytes());
        self.session
            .command(&RawBytes(bytes))
            .map(|()| self.given += 1)
    }

    /// The next tick to run.
    pub fn tick(&self) -> u64 {
        self.session.tick().get()
    }

    /// Its seat.
    pub fn player(&self) -> PlayerId {
        self.session.local_player().expect("a seat")
    }

    /// Why it ended, if it has.
    pub fn ended(&self) -> Option<Reason> {
        match self.session.state() {
            State::Ended(reason) => Some(reason),
            _ => None,
        }
    }

    fn play(&mut self, now: Instant) {
        self.polls += 1;
        if self.workload == Workload::Idle || self.session.local_player().is_none() {
            return;
        }
        if self.rng.chance(0.1) {
            let input = (self.rng.next_u64() as u32).to_le_bytes().to_vec();
            self.session.set_input(&RawBytes(input.clone())).unwrap();
            self.unseen_inputs.push_back((now, input));
        }
        if self.workload == Workload::Rts && self.session.state() == State::Running {
            if self.polls.is_multiple_of(12) {
                let len = 8 + self.rng.below(57) as usize;
                self.command(len).ok();
            }
            if self.polls.is_multiple_of(600) {
                self.command(2048).ok();
            }
        }
    }

    /// One frame of its game.
    pub fn poll(&mut self, now: Instant) {
        self.play(now);
        self.session.poll(now);
        let (me, mut ticks) = (self.session.local_player(), 0);
        while let Some(step) = self.session.next_step() {
            match step {
                Step::Start(start) => {
                    (self.world.hash, self.world.commands) =
                        (start.settings().seed(), BTreeMap::new());
                    if self.stuck_loading {
                        start.defer();
                    }
                }
                Step::Advance(tick) => {
                    ticks += 1;
                    self.world.advance(&tick);
                    let number = tick.tick().get();
                    self.stream.push((number, self.world.hash));
                    self.roster
                        .extend(tick.roster_changes().iter().map(|it| (number, it.clone())));
                    let held = me.and_then(|me| tick.input(me)).map(|input| &input.0);
                    let seen = self
                        .unseen_inputs
                        .iter()
                        .position(|(_, input)| Some(input) == held);
                    for (given_at, _) in self.unseen_inputs.drain(..seen.map_or(0, |at| at + 1)) {
                        self.meter.delay += now - given_at;
                        self.meter.inputs += 1;
                    }
                }
                Step::Inspect(state) => {
                    let state = state
                        .part("hash", &self.world.hash)
                        .part("commands", &self.world.commands);
                    let parts = self.world.parts.iter().enumerate();
                    parts
                        .fold(state, |state, (n, part)| {
                            state.part(&format!("part{n}"), part)
                        })
                        .finish();
                }
                Step::Save(save) => save.write_bytes(saved(&self.world, &self.ballast)).unwrap(),
                Step::Load(snapshot) => {
                    let (len, rest) = snapshot.bytes().split_first_chunk().unwrap();
                    let (world, ballast) = rest.split_at(u32::from_le_bytes(*len) as usize);
                    (self.world, self.ballast) =
                        (tickwire::decode(world).unwrap(), ballast.to_vec());
                    self.loads += 1;
                }
            }
        }
        self.meter.polls_by_ticks[ticks.min(3)] += 1;
        self.events
            .extend(std::iter::from_fn(|| self.session.next_event()));
    }
}

/// A save as the table's peers make it.
pub fn saved(world: &World, ballast: &[u8]) -> Vec<u8> {
    let world = tickwire::encode(world).unwrap();
    [&(world.len() as u32).to_le_bytes(), &world[..], ballast].concat()
}

/// Plays a recording to its end as fast as it goes.
pub fn replayed(file: Vec<u8>) -> Result<Peer, tickwire::Error> {
    let session = Session::replay(std::io::Cursor::new(file), &game())?;
    let network = Network::new(0);
    let mut peer = Peer::new(
        session,
        network.listen().node(),
        Workload::Idle,
        Rng::new(0),
    );
    peer.session.set_replay_speed(f64::INFINITY)?;
    while peer.ended().is_none() {
        peer.poll(network.now());
    }
    Ok(peer)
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

    /// A relay, empty so far.
    pub fn relay(seed: u64, config: SessionConfig, rules: MatchConfig, workload: Workload) -> Self {
        let (mut table, listener) = Self::empty(seed, workload);
        table.relay = Some(Relay::host(listener, config, rules.with_seed(seed)).unwrap());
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
            return self.schedule.push(Reverse((at + RELAY_FRAME, RELAY)));
        };
        let rate = 1.0 + peer.drift_ppm / 1e6;
        if at >= peer.frozen_until {
            peer.poll(now - at + at.mul_f64(rate));
        }
        self.schedule
            .push(Reverse((at + peer.frame.div_f64(rate), index)));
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
        self.peers
            .iter_mut()
            .for_each(|peer| peer.meter = Meter::default());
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
            None => self.peers[0]
                .session
                .end_at(tickwire::Tick::new(0))
                .unwrap(),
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
