//! A GGRS match of `pad` players in lockstep mode or with rollback, in virtual time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use ggrs::{
    GgrsError, GgrsRequest, Message, NonBlockingSocket, P2PSession, PlayerType, SessionBuilder,
};
use tickwire::sim::Rng;

use crate::clock;
use crate::heap::Usage;
use crate::links::{Link, Path};
use crate::player::{FRAME, FRAME_RATE, Figures, Pad, Player, WARM_UP_FRAMES, World, phases};

const IP_AND_UDP_BYTES: usize = 28;

/// How GGRS hides the network.
#[derive(Clone, Copy)]
pub enum Mode {
    /// Behind an input delay of so many ticks.
    Lockstep(usize),
    /// With no delay, and its default window of 8 ticks.
    Rollback,
}

struct Types;

impl ggrs::Config for Types {
    type Input = Pad;
    type InputPredictor = ggrs::PredictRepeatLast;
    type State = World;
    type Address = usize;
}

#[derive(Default)]
struct Trays {
    arrived: Vec<(usize, Vec<u8>)>,
    leaving: Vec<(usize, Vec<u8>)>,
}

/// Encodes and decodes as GGRS's UDP socket does. The links do their work between timed frames.
#[derive(Default, Clone)]
struct Socket(Rc<RefCell<Trays>>);

impl NonBlockingSocket<usize> for Socket {
    fn send_to(&mut self, message: &Message, to: &usize) {
        Usage::default().charge(|| {
            let bytes = bincode::serialize(message).unwrap();
            self.0.borrow_mut().leaving.push((*to, bytes));
        });
    }

    fn receive_all_messages(&mut self) -> Vec<(usize, Message)> {
        Usage::default().charge(|| {
            let decode =
                |(from, bytes): &(usize, Vec<u8>)| (*from, bincode::deserialize(bytes).unwrap());
            self.0.borrow().arrived.iter().map(decode).collect()
        })
    }
}

/// One computer in the match.
pub struct Peer {
    /// Who plays at it.
    pub player: Player,
    /// The bytes that it has sent, with IP and UDP headers.
    pub bytes_up: usize,
    /// The bytes that have reached it, counted in the same way.
    pub bytes_down: usize,
    /// Ticks simulated, and saves and loads of the world.
    pub work: u64,
    /// The most ticks that its world has had.
    drawn: u64,
    session: P2PSession<Types>,
    socket: Socket,
    paths: Vec<Path>,
    /// By time of arrival, sender, and the sender's count of bytes, which keeps packets apart.
    under_way: BTreeMap<(Duration, usize, usize), Vec<u8>>,
}

impl Peer {
    fn new(me: usize, mode: Mode, paths: Vec<Path>, rng: Rng) -> Result<Self, GgrsError> {
        let (window, delay_ticks) = match mode {
            Mode::Lockstep(delay_ticks) => (0, delay_ticks),
            Mode::Rollback => (8, 0),
        };
        let mut builder = SessionBuilder::new()
            .with_num_players(paths.len())?
            .with_max_prediction_window(window)
            .with_input_delay(delay_ticks)
            .with_disconnect_timeout(Duration::from_secs(10));
        for handle in 0..paths.len() {
            let remote = (handle != me).then_some(PlayerType::Remote(handle));
            builder = builder.add_player(remote.unwrap_or(PlayerType::Local), handle)?;
        }
        let socket = Socket::default();
        Ok(Self {
            player: Player::new(rng),
            bytes_up: 0,
            bytes_down: 0,
            work: 0,
            drawn: 0,
            session: clock::at(Duration::ZERO, || builder.start_p2p_session(socket.clone()))?,
            socket,
            paths,
            under_way: BTreeMap::new(),
        })
    }

    fn frame(&mut self, me: usize, now: Duration) {
        while let Some(packet) = self.under_way.first_entry().filter(|it| it.key().0 <= now) {
            let ((_, from, _), bytes) = packet.remove_entry();
            self.bytes_down += bytes.len() + IP_AND_UDP_BYTES;
            self.socket.0.borrow_mut().arrived.push((from, bytes));
        }
        let session = &mut self.session;
        self.player.frame(now, |pad, world, ran| {
            session.add_local_input(me, pad).unwrap();
            let requests = match clock::at(now, || session.advance_frame()) {
                Err(GgrsError::NotSynchronized) => Vec::new(),
                requests => requests.unwrap(),
            };
            for request in requests {
                self.work += 1;
                match request {
                    GgrsRequest::AdvanceFrame { inputs } => {
                        world.advance(inputs.iter().map(|(pad, _)| *pad));
                        if world.ticks() > self.drawn {
                            self.drawn = world.ticks();
                            ran.push(inputs[me].0);
                        }
                    }
                    GgrsRequest::SaveGameState { cell, frame } => {
                        cell.save(frame, Some(*world), None)
                    }
                    GgrsRequest::LoadGameState { cell, .. } => *world = cell.load().unwrap(),
                }
            }
            session.events().for_each(drop);
        });
        self.socket.0.borrow_mut().arrived.clear();
    }
}

/// Peers that all send to one another, each polling once a frame at a phase of its own.
pub struct Mesh {
    /// In the order of their handles.
    pub peers: Vec<Peer>,
    phases: Vec<(Duration, usize)>,
    frame_start: Duration,
}

impl Mesh {
    /// A match that has run through its warm-up. Every path has the `usual` link, once, except that
    /// those of the last player have the `worst`.
    pub fn started(seed: u64, players: usize, mode: Mode, usual: Link, worst: Link) -> Self {
        assert!(clock::is_virtual(), "GGRS can't be given virtual time here");
        let mut rng = Rng::new(seed);
        let peers = (0..players).map(|from| {
            let link = |to: usize| {
                if from.max(to) == players - 1 {
                    worst
                } else {
                    usual
                }
            };
            let paths = (0..players)
                .map(|to| Path::new(link(to), rng.fork()))
                .collect();
            Peer::new(from, mode, paths, rng.fork()).unwrap()
        });
        let mut mesh = Self {
            peers: peers.collect(),
            phases: phases(players, &mut rng),
            frame_start: Duration::ZERO,
        };
        while mesh.peers.iter().any(|peer| peer.player.world.ticks() == 0) {
            assert!(
                mesh.frame_start < 60 * FRAME_RATE * FRAME,
                "GGRS did not start"
            );
            mesh.run(1);
        }
        mesh.run(WARM_UP_FRAMES);
        mesh.take_figures();
        for peer in &mut mesh.peers {
            (peer.bytes_up, peer.bytes_down, peer.work) = (0, 0, 0);
        }
        mesh
    }

    /// Gives every peer this many frames.
    pub fn run(&mut self, frames: u32) {
        for _ in 0..frames {
            for &(phase, from) in &self.phases {
                let now = self.frame_start + phase;
                self.peers[from].frame(from, now);
                let socket = self.peers[from].socket.clone();
                for (to, bytes) in socket.0.borrow_mut().leaving.drain(..) {
                    let (sender, len) = (&mut self.peers[from], bytes.len() + IP_AND_UDP_BYTES);
                    sender.bytes_up += len;
                    if let Some(arrival) = sender.paths[to].carry(now, len) {
                        let key = (arrival, from, sender.bytes_up);
                        self.peers[to].under_way.insert(key, bytes);
                    }
                }
            }
            self.frame_start += FRAME;
        }
    }

    /// Every peer's figures since the last call.
    pub fn take_figures(&mut self) -> Vec<Figures> {
        let take = |peer: &mut Peer| mem::take(&mut peer.player.figures);
        self.peers.iter_mut().map(take).collect()
    }
}
