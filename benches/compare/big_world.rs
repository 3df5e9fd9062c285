//! A 50 MB world, whose game finishes its long steps on another thread.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize, Serializer};
use tickwire::report::Report;
use tickwire::sim::{Link, Network, NodeId, Rng};
use tickwire::{Event, Game, GameId, MatchConfig, Session, SessionConfig, State, Step};

use crate::lockstep::SEED;
use crate::rows::{Row, Target, medians};
use crate::table::FRAME;

const CHUNKS: usize = 500;
/// A unit takes 20 bytes in a save.
const CHUNK_UNITS: usize = 5000;
const PATIENCE: Duration = Duration::from_secs(120);
const HOST: usize = 0;
const JOINER: usize = 2;

#[derive(Clone, Serialize, Deserialize)]
struct Unit {
    at: [f32; 2],
    velocity: [f32; 2],
    health: f32,
}

/// A copy shares the chunks, and a tick copies only those that it changes.
#[derive(Clone, Default)]
struct World(Vec<Arc<Vec<Unit>>>);

impl World {
    fn new() -> Self {
        let mut rng = Rng::new(SEED);
        let mut number = || rng.below(1 << 24) as f32;
        let mut unit = |_| Unit {
            at: [number(), number()],
            velocity: [number(), number()],
            health: number(),
        };
        let chunk = |_| Arc::new(Vec::from_iter((0..CHUNK_UNITS).map(&mut unit)));
        Self((0..CHUNKS).map(chunk).collect())
    }

    fn unit_mut(&mut self, chunk: usize, index: usize) -> &mut Unit {
        &mut Arc::make_mut(&mut self.0[chunk])[index]
    }
}

impl Serialize for World {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(Arc::as_ref))
    }
}

impl Game for World {
    type Input = ();
    type Command = ();
}

type Job = Box<dyn FnOnce() + Send>;

struct Peer {
    session: Session<World>,
    node: NodeId,
    world: World,
    loading: Option<Receiver<World>>,
    report: Option<Report>,
    longest_frame: Duration,
}

impl Peer {
    fn frame(&mut self, now: Instant, worker: &Sender<Job>) {
        let start = Instant::now();
        let later = |job: Job| worker.send(job).unwrap();
        if let Some(world) = self.loading.as_ref().and_then(|it| it.try_recv().ok()) {
            self.world = world;
            self.session.finish_loading();
        }
        self.session.poll(now);
        while let Some(step) = self.session.next_step() {
            match step {
                Step::Start(_) => {}
                Step::Advance(tick) => {
                    let chunk = tick.tick().get() as usize % CHUNKS;
                    self.world.unit_mut(chunk, 0).at[0] += 1.0;
                }
                Step::Inspect(step) => {
                    let (step, copy) = (step.defer(), self.world.clone());
                    later(Box::new(move || {
                        step.resume(|it| it.part("units", &copy).finish())
                    }));
                }
                Step::Save(step) => {
                    let (step, copy) = (step.defer(), self.world.clone());
                    later(Box::new(move || step.resume(|it| it.write(&copy)).unwrap()));
                }
                Step::Load(step) => {
                    let (bytes, (done, loading)) = (step.shared_bytes(), mpsc::channel());
                    step.defer();
                    self.loading = Some(loading);
                    later(Box::new(move || {
                        let chunks: Vec<Vec<Unit>> = tickwire::decode(&bytes).unwrap();
                        done.send(World(chunks.into_iter().map(Arc::new).collect()))
                            .unwrap();
                    }));
                }
            }
        }
        while let Some(event) = self.session.next_event() {
            match event {
                Event::Report(report) => self.report = Some(report),
                Event::StepFailed(_) | Event::Reconnecting(_) | Event::Ended(_) => {
                    panic!("{event:?}")
                }
                _ => {}
            }
        }
        self.longest_frame = self.longest_frame.max(start.elapsed());
    }
}

/// The simulated network, at the pace of the real clock, which the worker keeps too.
struct Match {
    network: Network,
    peers: Vec<Peer>,
    worker: Sender<Job>,
}

impl Match {
    fn add(&mut self, world: World) {
        let config = SessionConfig::new(GameId::new("big", "1"));
        let (node, session) = match self.peers.first() {
            Some(host) => {
                let transport = self.network.connect(host.node, Link::lan());
                (transport.node(), Session::join(transport, config))
            }
            None => {
                let transport = self.network.listen();
                let rules = MatchConfig::new(2).with_max_players(3);
                (transport.node(), Session::host(transport, config, rules))
            }
        };
        self.peers.push(Peer {
            session: session.unwrap(),
            node,
            world,
            loading: None,
            report: None,
            longest_frame: Duration::ZERO,
        });
    }

    /// Plays until every peer is `done`, and returns each one's longest frame in milliseconds.
    fn play_until(&mut self, done: impl Fn(&Peer) -> bool) -> Vec<f64> {
        let deadline = Instant::now() + PATIENCE;
        while !self.peers.iter().all(&done) {
            let start = Instant::now();
            assert!(start < deadline, "not done in {PATIENCE:?}");
            self.network.advance(FRAME);
            for peer in &mut self.peers {
                peer.frame(self.network.now(), &self.worker);
            }
            thread::sleep(FRAME.saturating_sub(start.elapsed()));
        }
        let take = |peer: &mut Peer| std::mem::take(&mut peer.longest_frame).as_secs_f64() * 1e3;
        self.peers.iter_mut().map(take).collect()
    }

    fn sent_bytes(&self) -> u64 {
        let sent = |peer: &Peer| self.network.traffic(peer.node).bytes_up;
        self.peers.iter().map(sent).sum()
    }
}

pub fn rows() -> Vec<Row> {
    let world = World::new();
    let [save_ms] = medians(3, || {
        let start = Instant::now();
        let saved = tickwire::encode(&world).unwrap();
        assert!(saved.len() >= 50_000_000);
        [start.elapsed().as_secs_f64() * 1e3]
    });

    let (worker, jobs) = mpsc::channel::<Job>();
    let thread = thread::spawn(move || jobs.into_iter().for_each(|job| job()));
    let mut game = Match {
        network: Network::new(SEED),
        peers: Vec::new(),
        worker,
    };
    game.add(world.clone());
    game.add(world);
    let has_agreed = |peer: &Peer| peer.session.stats().checks_agreed >= 3;
    let checks = game.play_until(has_agreed);
    game.add(World::default());
    let join = game.play_until(|it| it.session.state() == State::Running && has_agreed(it));

    let sent_before = game.sent_bytes();
    game.peers[JOINER].world.unit_mut(487, 4321).health += 1.0;
    let desync = game.play_until(|peer| peer.report.is_some());
    let evidence_kb = (game.sent_bytes() - sent_before) as f64 / 1e3;
    let unnamed = game
        .peers
        .iter()
        .flat_map(|it| &it.report)
        .filter(|report| {
            let diff = report.diff().unwrap();
            let paths = diff.differences().iter().map(|it| it.path());
            !paths.eq(["units[487][4321].health"])
        });
    let unnamed = unnamed.count() as f64;
    drop(game);
    thread.join().unwrap();

    let frames = [
        ("checksums, host", checks[HOST]),
        ("join, host", join[HOST]),
        ("join, joiner", join[JOINER]),
        ("desync, host", desync[HOST]),
        ("desync, joiner", desync[JOINER]),
    ];
    let mut rows = Vec::from_iter(frames.map(|(stretch, ms)| {
        Row::new(format!("50 MB: longest frame, {stretch}"), "ms", ms)
            .against("the save, in one go", save_ms)
            .target(Target::AtMost(0.25))
    }));
    rows.extend([
        Row::new("50 MB: a desync's traffic", "KB", evidence_kb).target(Target::AtMost(2000.0)),
        Row::new("50 MB: reports that miss the field", "", unnamed).target(Target::AtMost(0.0)),
    ]);
    rows
}
