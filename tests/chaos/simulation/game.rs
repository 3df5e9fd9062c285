//! The game that the simulation plays, and its notes on every step.

use std::io::{self, Cursor, Write};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwire::sim::Rng;
use tickwire::{
    Advance, Event, Game, PlayerId, RawBytes, RosterChange, Session, Simulation, State, Step,
    checksum,
};

use crate::table::game;

/// An input or a command: who gave it, its number among theirs, and a hash of all its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Order {
    pub peer: usize,
    pub serial: usize,
    digest: u64,
}

impl Order {
    pub fn make(peer: usize, serial: usize, len: u64, rng: &mut Rng) -> (Self, RawBytes) {
        let mut bytes = vec![0; len.max(4) as usize];
        rng.fill(&mut bytes);
        bytes[..4].copy_from_slice(&((serial << 8 | peer) as u32).to_le_bytes());
        let bytes = RawBytes(bytes);
        (Self::read(&bytes).unwrap(), bytes)
    }

    /// `None` for the default input.
    fn read(RawBytes(bytes): &RawBytes) -> Option<Self> {
        let head = u32::from_le_bytes(*bytes.first_chunk()?) as usize;
        Some(Self {
            peer: head & 0xff,
            serial: head >> 8,
            digest: xxhash_rust::xxh3::xxh3_64(bytes),
        })
    }
}

/// One tick as a peer was given it.
#[derive(Debug, Clone, PartialEq)]
pub struct Ran {
    pub tick: u64,
    /// Of this tick and all before it.
    pub hash: u64,
    pub roster: Vec<RosterChange>,
    pub inputs: Vec<(PlayerId, Option<Order>)>,
    pub commands: Vec<(PlayerId, Order)>,
}

impl Ran {
    pub fn input(&self, player: PlayerId) -> Option<Order> {
        self.inputs.iter().find(|input| input.0 == player)?.1
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub health: u64,
}

/// Ticks change only `hash`. Desyncs are planted in the rest, so that the streams stay comparable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct World {
    pub hash: u64,
    pub units: [Unit; 2],
    pub walls: [Unit; 2],
}

impl Game for World {
    type Input = RawBytes;
    type Command = RawBytes;
}

impl Simulation for World {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        self.run(tick);
    }
}

impl World {
    pub fn new(hash: u64) -> Self {
        Self {
            hash,
            ..Self::default()
        }
    }

    pub fn saved(&self, ballast_bytes: usize) -> Vec<u8> {
        let mut ballast = vec![0; ballast_bytes];
        Rng::new(self.hash).fill(&mut ballast);
        [tickwire::encode(self).unwrap(), ballast].concat()
    }

    /// Whether no desync was planted in it, or in a world that it was loaded from.
    pub fn is_pure(&self) -> bool {
        *self == Self::new(self.hash)
    }

    /// The paths of the fields that differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let mut paths = Vec::from_iter((self.hash != other.hash).then(|| "hash".to_owned()));
        for (part, ours, theirs) in [
            ("units", self.units, other.units),
            ("walls", self.walls, other.walls),
        ] {
            let differing = (0..ours.len()).filter(|&index| ours[index] != theirs[index]);
            paths.extend(differing.map(|index| format!("{part}[{index}].health")));
        }
        paths
    }

    fn run(&mut self, tick: &Advance<'_, Self>) -> Ran {
        let inputs = tick.inputs().map(|(by, input)| (by, Order::read(input)));
        let commands = tick.commands();
        let commands = commands.map(|(by, bytes)| (by, Order::read(bytes).expect("a command")));
        let (inputs, commands) = (inputs.collect(), commands.collect());
        let merged = tick.inputs().flat_map(|(by, _)| tick.merged_inputs(by));
        let merged = Vec::from_iter(merged.map(Order::read));
        self.hash = checksum::of(&(self.hash, &merged, &inputs, &commands)).unwrap();
        Ran {
            tick: tick.tick().get(),
            hash: self.hash,
            roster: tick.roster_changes().to_vec(),
            inputs,
            commands,
        }
    }
}

/// A game loop without the player: it carries out steps, and notes them.
#[derive(Debug, Default)]
pub struct Engine {
    pub world: World,
    pub ballast_bytes: usize,
    pub cannot_save: bool,
    pub defers_loading: bool,
    /// It has deferred, and has not said that it is done.
    pub is_loading: bool,
    /// The ticks that it ran. A start or a load begins a new stretch.
    pub stretches: Vec<Vec<Ran>>,
    /// The tick of the last start or load.
    pub loaded_at: u64,
    pub inspected: Vec<(u64, World)>,
}

impl Engine {
    pub fn ticks(&self) -> impl DoubleEndedIterator<Item = &Ran> {
        self.stretches.iter().flatten()
    }

    pub fn next_tick(&self) -> u64 {
        self.loaded_at + self.stretches.last().map_or(0, Vec::len) as u64
    }

    /// Returns the tick, if the step was one.
    pub fn carry_out(&mut self, step: Step<'_, World>) -> Option<&Ran> {
        assert!(!self.is_loading, "{step:?} came during a deferred load");
        match step {
            Step::Advance(tick) => {
                assert_eq!(tick.tick().get(), self.next_tick(), "a tick out of turn");
                let stretch = self.stretches.last_mut().expect("a start before a tick");
                stretch.push(self.world.run(&tick));
                return stretch.last();
            }
            Step::Start(start) => {
                self.begin(0, World::new(start.settings().seed()));
                self.is_loading.then(|| start.defer());
            }
            Step::Load(snapshot) => {
                let (world, _) = postcard::take_from_bytes::<World>(snapshot.bytes()).unwrap();
                let is_whole = snapshot.bytes() == world.saved(self.ballast_bytes);
                assert!(is_whole, "a snapshot arrives as it was saved");
                self.begin(snapshot.tick().get(), world);
                self.is_loading.then(|| snapshot.defer());
            }
            Step::Inspect(state) => {
                self.inspected.push((state.tick().get(), self.world));
                state
                    .part("hash", &self.world.hash)
                    .part("units", &self.world.units)
                    .part("walls", &self.world.walls)
                    .finish();
            }
            Step::Save(_) if self.cannot_save => {}
            Step::Save(save) => save
                .write_bytes(self.world.saved(self.ballast_bytes))
                .unwrap(),
        }
        None
    }

    fn begin(&mut self, tick: u64, world: World) {
        self.loaded_at = tick;
        self.world = world;
        self.is_loading = self.defers_loading;
        self.stretches.push(Vec::new());
    }
}

/// A recording, played to its end.
#[derive(Debug)]
pub struct Replay {
    pub engine: Engine,
    pub found_desync: bool,
}

impl Replay {
    pub fn play(file: Vec<u8>, ballast_bytes: usize) -> Self {
        let mut session = Session::replay(Cursor::new(file), &game()).unwrap();
        session.set_replay_speed(f64::INFINITY).unwrap();
        let mut engine = Engine {
            ballast_bytes,
            ..Engine::default()
        };
        while !matches!(session.state(), State::Ended(_)) {
            session.poll(Instant::now());
            while let Some(step) = session.next_step() {
                engine.carry_out(step);
            }
        }
        while let Some(event) = session.next_event() {
            assert!(!matches!(event, Event::ReplayFailed(_)), "{event:?}");
        }
        Self {
            engine,
            found_desync: session.verdict().is_some(),
        }
    }
}

/// A file in memory, which goes to its [`Recording`] when the library lets go of it.
pub struct Disk(Vec<u8>, Sender<Vec<u8>>);

pub struct Recording(Receiver<Vec<u8>>);

pub fn disk() -> (Disk, Recording) {
    let (sender, receiver) = channel();
    (Disk(Vec::new(), sender), Recording(receiver))
}

impl Recording {
    /// Call it after the session is dropped. `None` if the match never got to its first frame there.
    pub fn play(&self, ballast_bytes: usize) -> Option<Replay> {
        let file = self.0.recv_timeout(Duration::from_secs(60)).unwrap();
        (!file.is_empty()).then(|| Replay::play(file, ballast_bytes))
    }
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.1.send(std::mem::take(&mut self.0)).ok();
    }
}
