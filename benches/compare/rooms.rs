//! A relay with rooms: what a thousand cost against a hundred, and 64 over real sockets.

use std::io::BufRead;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use tickwire::rooms::NewRoom;
use tickwire::sim::{Link, Network, Rng};
use tickwire::socket::Socket;
use tickwire::transport::Transport;
use tickwire::{Reason, Session, SessionConfig, State};

use crate::clock::process_cpu_time;
use crate::lockstep::SEED;
use crate::player::{FRAME, FRAME_RATE, Player, WARM_UP_FRAMES, World, phases};
use crate::process::Process;
use crate::relay::{PLAYERS, POLL_INTERVAL, SimulatedRelay, game, host};
use crate::rows::{Row, Target, median, medians};
use crate::star::Peer;

const PATIENCE: Duration = Duration::from_secs(60);
/// Makes this program the relay for `rooms-64`.
pub const RELAY_VARIABLE: &str = "TICKWIRE_BENCH_RELAY";

/// Groups of four `pad` players. A room's first is its leader.
struct Crowd {
    peers: Vec<Peer>,
    relay: Option<SimulatedRelay>,
    phases: Vec<(Duration, usize)>,
    epoch: Instant,
    frame_start: Instant,
}

impl Crowd {
    /// Every room is full, and in its lobby.
    fn gather(
        rooms: usize,
        relay: Option<SimulatedRelay>,
        dial: impl Fn() -> Box<dyn Transport>,
    ) -> Self {
        let (mut rng, epoch) = (
            Rng::new(SEED),
            relay
                .as_ref()
                .map_or_else(Instant::now, SimulatedRelay::now),
        );
        let mut crowd = Self {
            peers: Vec::new(),
            relay,
            phases: phases(rooms * PLAYERS, &mut rng),
            epoch,
            frame_start: epoch,
        };
        let mut peer = |session| Peer::new(Player::new(rng.fork()), || session);
        for _ in 0..rooms {
            (crowd.peers).push(peer(
                Session::open_room(dial(), game(), NewRoom::default()).unwrap(),
            ));
        }
        crowd.run_until(|session| session.state() == State::Lobby);
        for room in (0..rooms).cycle().take(rooms * (PLAYERS - 1)) {
            let config =
                SessionConfig::new(game()).with_room(crowd.peers[room].session.room().unwrap());
            crowd
                .peers
                .push(peer(Session::join(dial(), config).unwrap()));
        }
        crowd.run_until(|session| session.members().len() == PLAYERS);
        crowd
    }

    fn simulated(rooms: usize) -> Self {
        let network = Network::new(SEED);
        let (relay, node) = SimulatedRelay::listen(&network, rooms);
        Self::gather(rooms, Some(relay), || {
            Box::new(network.connect(node, Link::wan()))
        })
    }

    fn leaders(&mut self) -> impl Iterator<Item = &mut Session<World>> {
        let rooms = self.peers.len() / PLAYERS;
        self.peers[..rooms].iter_mut().map(|peer| &mut peer.session)
    }

    /// The rooms start at all points of a frame, as they do in life.
    fn start(&mut self) {
        self.leaders().for_each(|leader| leader.start().unwrap());
        self.run_until(|session| session.tick().get() > 0);
        self.run(WARM_UP_FRAMES);
        (self.peers.iter_mut()).for_each(|peer| peer.player.figures = Default::default());
    }

    fn wait_until(relay: &mut Option<SimulatedRelay>, time: Instant) -> Instant {
        let Some(relay) = relay else {
            thread::sleep(time.saturating_duration_since(Instant::now()));
            return Instant::now();
        };
        relay.run_until(time);
        time
    }

    fn run(&mut self, frames: u32) {
        for _ in 0..frames {
            for &(phase, index) in &self.phases {
                if let Some(peer) = self.peers.get_mut(index) {
                    let now = Self::wait_until(&mut self.relay, self.frame_start + phase);
                    peer.frame(self.epoch, now, None);
                }
            }
            self.frame_start += FRAME;
            Self::wait_until(&mut self.relay, self.frame_start);
        }
    }

    fn run_until(&mut self, is_done: impl Fn(&Session<World>) -> bool) {
        let deadline = self.frame_start + PATIENCE;
        while let Some(late) = self.peers.iter().find(|peer| !is_done(&peer.session)) {
            assert!(self.frame_start < deadline, "{:?} is stuck", late.session);
            self.run(1);
        }
    }

    fn relay(&mut self) -> &mut SimulatedRelay {
        self.relay.as_mut().unwrap()
    }

    /// The relay's CPU time in the next second, in milliseconds.
    fn cost(&mut self) -> f64 {
        self.relay().take_cost();
        self.run(FRAME_RATE);
        self.relay().take_cost()
    }

    /// Ends the matches, and counts the players that did not finish with their leader's world.
    fn finish(&mut self) -> f64 {
        self.leaders().for_each(|it| it.end_at(it.tick()).unwrap());
        self.run_until(|session| matches!(session.state(), State::Ended(_)));
        let rooms = self.peers.len() / PLAYERS;
        let is_out = |(index, peer): &(usize, &Peer)| {
            peer.session.state() != State::Ended(Reason::Finished)
                || peer.session.verdict().is_some()
                || peer.player.world != self.peers[index % rooms].player.world
        };
        self.peers.iter().enumerate().filter(is_out).count() as f64
    }
}

/// As with a host's cost, the players in the relay's process push its data out of the processor's caches. So
/// each relay then serves the same matches again by itself, from a tape.
pub fn simulated() -> Vec<Row> {
    const HUNDRED: &str = "tickwire, 100 rooms";
    const SECONDS: usize = 11;
    let mut crowds = [100, 1000].map(Crowd::simulated);
    let [_, lobbies] = medians(5, || crowds.each_mut().map(Crowd::cost));
    crowds.iter_mut().for_each(Crowd::start);
    let starts = crowds.each_mut().map(|it| it.relay().now());
    let before = crowds[1].relay().traffic();
    let crowded = medians(SECONDS, || crowds.each_mut().map(Crowd::cost));
    let after = crowds[1].relay().traffic();
    let each = |bytes: u64| bytes as f64 / (SECONDS * 1000 * PLAYERS) as f64;
    let mib = |bytes: f64| bytes / f64::from(1 << 20);
    let heaps = crowds
        .each_mut()
        .map(|it| mib(it.relay().peak_heap_bytes()));
    let ends = crowds
        .each_mut()
        .map(|it| (it.relay().now(), it.relay().stats()));
    let counted = mib(ends[1].1.memory_bytes as f64);
    let mut alone = crowds.each_mut().map(|it| it.relay().understudy());
    let out_of_sync = crowds.iter_mut().map(Crowd::finish).sum();
    drop(crowds);

    (alone.iter_mut().zip(starts)).for_each(|(relay, start)| relay.run_until(start));
    let [small, large] = medians(SECONDS, || {
        [0, 1].map(|index| {
            let relay = &mut alone[index];
            relay.take_cost();
            relay.run_until(ends[index].0.min(relay.now() + Duration::from_secs(1)));
            relay.take_cost()
        })
    });
    for (mut relay, (end, stats)) in alone.into_iter().zip(ends) {
        relay.run_until(end);
        assert_eq!(relay.stats(), stats, "the relay served other matches");
    }

    let mut idle = [0, 1000].map(Crowd::simulated);
    idle[1].peers.iter_mut().for_each(|it| it.session.leave(""));
    idle[1].run(2 * FRAME_RATE);
    idle[1].peers.clear();
    let [none, empty] = medians(31, || idle.each_mut().map(Crowd::cost));
    assert_eq!(idle[1].relay().stats().open_rooms, 1000);
    vec![
        Row::new("1,000 rooms: CPU", "ms/s", large)
            .against(HUNDRED, small)
            .target(Target::AtMost(12.0)),
        Row::new(
            "1,000 rooms: CPU, players in its process",
            "ms/s",
            crowded[1],
        )
        .against(HUNDRED, crowded[0]),
        Row::new("1,000 rooms: peak heap", "MiB", heaps[1])
            .against(HUNDRED, heaps[0])
            .target(Target::AtMost(12.0)),
        Row::new("1,000 rooms: counted against the limit", "MiB", counted),
        Row::new("1,000 rooms: out of sync", "", out_of_sync).target(Target::AtMost(0.0)),
        Row::new("1,000 empty rooms: CPU", "ms/s", empty)
            .against("tickwire, no room", none)
            .target(Target::AtMost(1.1)),
        Row::new("1,000 full lobbies: CPU", "ms/s", lobbies),
        Row::new("Sent to each player", "B/s", each(after.0 - before.0)),
        Row::new("Received from each player", "B/s", each(after.1 - before.1)),
    ]
}

/// Serves until its input ends, and answers each line with the seconds of CPU that all its threads have used.
pub fn be_the_relay() {
    let socket = Socket::new().unwrap().listen("127.0.0.1:0").unwrap();
    println!("at {}", socket.local_addr().unwrap());
    let (mut rooms, (alive, ended)) = (host(socket, 64), mpsc::channel::<()>());
    thread::spawn(move || {
        for _ in io::stdin().lock().lines() {
            println!("cpu {}", process_cpu_time().as_secs_f64());
        }
        drop(alive);
    });
    while ended.try_recv() == Err(mpsc::TryRecvError::Empty) {
        let now = Instant::now();
        rooms.poll(now);
        while rooms.next_event().is_some() {}
        thread::sleep(POLL_INTERVAL.saturating_sub(now.elapsed()));
    }
}

pub fn real() -> Vec<Row> {
    let mut relay =
        Process::spawn(Command::new(env::current_exe().unwrap()).env(RELAY_VARIABLE, "1"));
    let address = relay.wait_for("at ", PATIENCE)["at ".len()..].to_owned();
    let mut crowd = Crowd::gather(64, None, || {
        Box::new(Socket::new().unwrap().connect(&address[..]).unwrap())
    });
    crowd.start();
    let mut cpu = || {
        relay.write_line("");
        relay.wait_for("cpu ", PATIENCE)["cpu ".len()..]
            .parse::<f64>()
            .unwrap()
    };
    let (start, cpu_before) = (Instant::now(), cpu());
    crowd.run(60 * FRAME_RATE);
    let (seconds, cpu) = (start.elapsed().as_secs_f64(), cpu() - cpu_before);
    // A machine that can't keep up polls less often, and then every poll finds a tick.
    let pace = (60.0 / seconds).min(1.0);
    let smooth = Vec::from_iter(
        crowd
            .peers
            .iter()
            .map(|it| 100.0 * pace * it.player.figures.smooth()),
    );
    let worst = smooth.iter().copied().fold(100.0, f64::min);
    vec![
        Row::new("64 rooms over GNS: out of sync", "", crowd.finish()).target(Target::AtMost(0.0)),
        Row::new(
            "64 rooms over GNS: median player smooth",
            "%",
            median(smooth.into_iter()),
        )
        .target(Target::AtLeast(99.0)),
        Row::new("64 rooms over GNS: worst player smooth", "%", worst),
        Row::new(
            "64 rooms over GNS: players per core",
            "",
            (256.0 * seconds / cpu).round(),
        ),
    ]
}
