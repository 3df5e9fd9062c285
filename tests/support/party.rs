//! A match of any game on the simulated network, in which everyone polls at the same moment.

use std::time::{Duration, Instant};

use tickwire::sim::{Link, Network, NodeId};
use tickwire::testing::Testable;
use tickwire::{Event, GameId, MatchConfig, Session, SessionConfig, State, Tick};

/// One computer.
pub struct Guest<W: Testable> {
    /// Its session.
    pub session: Session<W::Game>,
    /// Its game.
    pub world: W,
    /// Its news.
    pub events: Vec<Event>,
    /// How many of its polls ran no tick.
    pub idle_polls: u32,
}

impl<W: Testable> Guest<W> {
    /// With a fresh game.
    pub fn new(session: Session<W::Game>) -> Self {
        Self {
            session,
            world: W::fresh(),
            events: Vec::new(),
            idle_polls: 0,
        }
    }

    /// Plays a recording to its end.
    pub fn replay(file: &[u8]) -> Self {
        let file = std::io::Cursor::new(file.to_vec());
        let mut guest = Self::new(Session::replay(file, &game()).unwrap());
        guest.session.set_replay_speed(f64::INFINITY).unwrap();
        while !guest.has_ended() {
            guest.poll(Instant::now());
        }
        guest
    }

    /// One frame of its game.
    pub fn poll(&mut self, now: Instant) {
        let before = self.session.tick();
        self.session.poll(now);
        while let Some(step) = self.session.next_step() {
            self.world.carry_out(step).unwrap();
        }
        self.idle_polls += u32::from(self.session.tick() == before);
        self.events
            .extend(std::iter::from_fn(|| self.session.next_event()));
    }

    /// Whether its match is over.
    pub fn has_ended(&self) -> bool {
        matches!(self.session.state(), State::Ended(_))
    }
}

/// The id of every party's game.
pub fn game() -> GameId {
    GameId::new("party", "1")
}

/// A host and its guests.
pub struct Party<W: Testable> {
    /// The network.
    pub network: Network,
    /// The host's place on it.
    pub host: NodeId,
    /// The host first.
    pub guests: Vec<Guest<W>>,
}

impl<W: Testable> Party<W> {
    /// A host, alone so far.
    pub fn host(config: impl Into<SessionConfig>, rules: MatchConfig) -> Self {
        let network = Network::new(1);
        let listener = network.listen();
        let host = listener.node();
        let session = Session::host(listener, config, rules.with_seed(1));
        let guests = vec![Guest::new(session.unwrap())];
        Self {
            network,
            host,
            guests,
        }
    }

    /// Adds a player, runs until it has a seat, and returns its place on the network.
    pub fn join(&mut self, name: &str, link: Link) -> NodeId {
        let transport = self.network.connect(self.host, link);
        let (node, config) = (transport.node(), SessionConfig::new(game()).with_name(name));
        let session = Session::join(transport, config).unwrap();
        self.guests.push(Guest::new(session));
        self.run_until(|guest| guest.session.local_player().is_some());
        node
    }

    /// Lets so many frames of 60 Hz pass.
    pub fn run(&mut self, frames: u32) {
        for _ in 0..frames {
            self.network.advance(Duration::from_nanos(16_666_667));
            let now = self.network.now();
            self.guests.iter_mut().for_each(|guest| guest.poll(now));
        }
    }

    /// Runs until `done` holds for every guest. Panics after two minutes.
    #[track_caller]
    pub fn run_until(&mut self, done: impl Fn(&Guest<W>) -> bool) {
        let deadline = self.network.elapsed() + Duration::from_secs(120);
        while !self.guests.iter().all(&done) {
            assert!(self.network.elapsed() < deadline, "not done in time");
            self.run(1);
        }
    }

    /// Ends the match and waits for everyone to hear.
    #[track_caller]
    pub fn finish(&mut self) {
        self.guests[0].session.end_at(Tick::new(0)).unwrap();
        self.run_until(Guest::has_ended);
    }
}
