//! A match of `pad` players round a host, on the simulated network or in real time.

use std::time::{Duration, Instant};
use std::{io, mem, thread};

use serde::{Deserialize, Serialize};
use tickwire::sim::{Link, Network, NodeId, Rng, SimTransport};
use tickwire::transport::Transport;
use tickwire::{
    Advance, Game, GameId, MatchConfig, PredictionConfig, PredictionEvent, Predictor, Reason,
    Session, Simulation, State, Step,
};

use crate::heap::Uncharged;
use crate::player::{FRAME, FRAME_RATE, Figures, Pad, Player, WARM_UP_FRAMES, World, phases};

/// How long a match may take to start or to end.
const PATIENCE_FRAMES: u32 = 60 * FRAME_RATE;
/// Five commands a second.
const COMMAND_INTERVAL_FRAMES: u64 = 12;

/// A command that needs no heap.
#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    units: [u16; 8],
    target: u64,
}

impl Game for World {
    type Input = Pad;
    type Command = Order;
}

impl Simulation for World {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        self.advance(tick.inputs().map(|(_, pad)| *pad));
        tick.commands()
            .for_each(|(_, order)| self.mix(order.target));
    }
}

/// One computer in the match.
pub struct Peer {
    /// Who plays at it.
    pub player: Player,
    /// How many commands, of any player, have run on it.
    pub commands: u64,
    /// How many checksums it has taken.
    pub checksums: u64,
    /// Runs before and after each of its frames, outside every figure.
    pub between_frames: Box<dyn Fn(Instant)>,
    /// If it predicts. Then its figures are those of the drawn world.
    pub predictor: Option<Predictor<World>>,
    /// Its session.
    pub session: Session<World>,
}

impl Peer {
    /// Making the session is charged to the player.
    pub fn new(mut player: Player, session: impl FnOnce() -> Session<World>) -> Self {
        Self {
            session: player.heap.charge(session),
            player,
            commands: 0,
            checksums: 0,
            between_frames: Box::new(drop),
            predictor: None,
        }
    }

    /// Plays one frame.
    pub fn frame(&mut self, epoch: Instant, now: Instant, order: Option<Order>) {
        (self.between_frames)(now);
        let session = &mut self.session;
        self.player.frame(now - epoch, |pad, world, ran| {
            session.set_input(&pad).unwrap();
            if let Some(order) = order {
                session.command(&order).unwrap();
            }
            session.poll(now);
            let me = session.local_player();
            if let Some(predictor) = &mut self.predictor {
                let drawn = predictor.tick();
                let outcome = predictor.drive_with(session, |event| match event {
                    PredictionEvent::Ticked { tick, .. } if tick.tick() >= drawn => {
                        ran.extend(me.and_then(|me| tick.input(me)))
                    }
                    _ => {}
                });
                outcome.unwrap();
                *world = *predictor.confirmed();
            }
            while let Some(step) = session.next_step() {
                match step {
                    Step::Start(_) => *world = World::default(),
                    Step::Advance(tick) => {
                        Simulation::advance(world, &tick);
                        self.commands += tick.commands().count() as u64;
                        ran.extend(me.and_then(|me| tick.input(me)));
                    }
                    Step::Inspect(state) => {
                        world.inspect(state);
                        self.checksums += 1;
                    }
                    Step::Save(save) => save.write(world).unwrap(),
                    Step::Load(snapshot) => *world = snapshot.read().unwrap(),
                }
            }
            while session.next_event().is_some() {}
        });
        (self.between_frames)(now);
    }
}

/// A host and its clients, each polling once a frame at a phase of its own.
pub struct Star {
    /// The host, then the clients.
    pub peers: Vec<Peer>,
    /// The simulated network with each peer's place on it, or `None` in real time.
    pub network: Option<(Network, Vec<NodeId>)>,
    /// How many frames each peer has had.
    pub frames: u64,
    gives_commands: bool,
    phases: Vec<(Duration, usize)>,
    epoch: Instant,
    frame_start: Instant,
}

impl Star {
    /// A match in real time, in its lobby.
    pub fn new(
        seed: u64,
        rules: MatchConfig,
        host: impl Transport + 'static,
        clients: Vec<impl Transport + 'static>,
    ) -> Self {
        let (game, mut rng) = (GameId::new("pad", "1"), Rng::new(seed));
        let mut peers = vec![Peer::new(Player::new(rng.fork()), || {
            Session::host(Uncharged(host), game.clone(), rules.with_seed(seed)).unwrap()
        })];
        peers.extend(clients.into_iter().map(|client| {
            Peer::new(Player::new(rng.fork()), || {
                Session::join(Uncharged(client), game.clone()).unwrap()
            })
        }));
        let epoch = Instant::now();
        Self {
            phases: phases(peers.len(), &mut rng),
            peers,
            network: None,
            gives_commands: false,
            epoch,
            frame_start: epoch,
            frames: 0,
        }
    }

    /// A simulated match with a client on each link, in its lobby.
    pub fn simulated(seed: u64, rules: MatchConfig, links: &[Link]) -> Self {
        Self::simulated_through(seed, rules, links, |transport| transport)
    }

    /// The same, with each peer's transport, the host's first, behind a wrapper.
    pub fn simulated_through<T: Transport + 'static>(
        seed: u64,
        rules: MatchConfig,
        links: &[Link],
        mut wrap: impl FnMut(SimTransport) -> T,
    ) -> Self {
        let network = Network::new(seed);
        let host = network.listen();
        let clients = Vec::from_iter(links.iter().map(|&link| network.connect(&host, link)));
        let nodes = [&host]
            .into_iter()
            .chain(&clients)
            .map(NodeId::from)
            .collect();
        let mut star = Self::new(
            seed,
            rules,
            wrap(host),
            clients.into_iter().map(wrap).collect(),
        );
        (star.epoch, star.frame_start) = (network.now(), network.now());
        star.network = Some((network, nodes));
        star
    }

    /// Has everyone predict. Call it before the start.
    pub fn predict(&mut self) {
        // Time is virtual, so a busy machine must not count as a heavy game.
        let config = PredictionConfig::new().with_work_limit(Duration::MAX);
        (self.peers.iter_mut()).for_each(|peer| peer.predictor = Some(Predictor::new(config)));
    }

    /// Runs until everyone plays, and then through the warm-up.
    pub fn start(&mut self) {
        self.run_until(|peer| peer.player.world.ticks() > 0);
        self.run(WARM_UP_FRAMES);
        self.take_figures();
    }

    /// As [`start`](Self::start), with everyone recording the match and giving commands.
    pub fn start_with_commands_and_recording(&mut self) {
        for peer in &mut self.peers {
            peer.session.record(io::sink()).unwrap();
        }
        self.run_until(|peer| peer.player.world.ticks() > 0);
        self.gives_commands = true;
        self.start();
    }

    /// Gives every peer this many frames.
    pub fn run(&mut self, frames: u32) {
        for _ in 0..frames {
            for &(phase, index) in &self.phases {
                let now = self.wait_until(self.frame_start + phase);
                let target = self.frames + index as u64;
                let units = [target as u16; 8];
                let is_due = self.gives_commands && target.is_multiple_of(COMMAND_INTERVAL_FRAMES);
                self.peers[index].frame(self.epoch, now, is_due.then_some(Order { units, target }));
            }
            self.frame_start += FRAME;
            self.frames += 1;
        }
    }

    fn wait_until(&self, time: Instant) -> Instant {
        if let Some((network, _)) = &self.network {
            network.advance_to(time);
            return time;
        }
        thread::sleep(time.saturating_duration_since(Instant::now()));
        Instant::now()
    }

    fn run_until(&mut self, is_done: impl Fn(&Peer) -> bool) {
        for _ in 0..PATIENCE_FRAMES {
            if self.peers.iter().all(&is_done) {
                return;
            }
            self.run(1);
        }
        let late = self.peers.iter().filter(|peer| !is_done(peer));
        let late = Vec::from_iter(late.map(|peer| &peer.session));
        panic!("{} peers are stuck, such as {:?}", late.len(), late.last());
    }

    /// Every peer's figures since the last call.
    pub fn take_figures(&mut self) -> Vec<Figures> {
        let take = |peer: &mut Peer| mem::take(&mut peer.player.figures);
        self.peers.iter_mut().map(take).collect()
    }

    /// Ends the match, and counts the peers that did not finish it with the host's world.
    pub fn finish(&mut self) -> usize {
        self.gives_commands = false;
        let host = &mut self.peers[0].session;
        host.end_at(host.tick()).unwrap();
        self.run_until(|peer| matches!(peer.session.state(), State::Ended(_)));
        let is_in_sync = |peer: &&Peer| {
            peer.session.state() == State::Ended(Reason::Finished)
                && peer.session.verdict().is_none()
                && peer.player.world == self.peers[0].player.world
        };
        self.peers.len() - self.peers.iter().filter(is_in_sync).count()
    }
}
