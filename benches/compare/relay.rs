//! A relay with rooms in virtual time, timed without the network's work.

use std::time::{Duration, Instant};

use tickwire::rooms::{RoomStats, Rooms, RoomsConfig};
use tickwire::sim::{Network, NodeId};
use tickwire::transport::Transport;
use tickwire::{GameId, MatchConfig, StartRule};

use crate::clock::thread_cpu_time;
use crate::dice;
use crate::heap::{Uncharged, Usage};
use crate::trays::{Carrier, Tape};

pub const PLAYERS: usize = 4;
/// As `tickwire relay` has it.
pub const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub fn game() -> GameId {
    GameId::new("pad", "1")
}

pub fn host(transport: impl Transport + 'static, rooms: usize) -> Rooms {
    let config = RoomsConfig::new(rooms.max(1)).with_max_rooms_per_source(rooms.max(1));
    let rules = MatchConfig::new(PLAYERS).with_start_rule(StartRule::Manual);
    Rooms::host(transport, game(), rules, config).unwrap()
}

pub struct SimulatedRelay {
    /// Without one, it plays a tape.
    network: Option<(Network, NodeId)>,
    carrier: Carrier,
    rooms: Rooms,
    max_rooms: usize,
    epoch: Instant,
    polls: u32,
    heap: Usage,
    cpu: Duration,
}

impl SimulatedRelay {
    /// It listens on `network` at the node that it returns, and records all that it gets.
    pub fn listen(network: &Network, max_rooms: usize) -> (Self, NodeId) {
        let listener = network.listen();
        let node = listener.node();
        let carrier = Carrier::new(Some(listener), Some(Tape::default()));
        let mut relay = Self::new(carrier, max_rooms, network.now());
        relay.network = Some((network.clone(), node));
        (relay, node)
    }

    fn new(carrier: Carrier, max_rooms: usize, epoch: Instant) -> Self {
        let (mut heap, trays) = (Usage::default(), Uncharged(carrier.trays(true)));
        Self {
            network: None,
            rooms: dice::seeded(0, || heap.charge(|| host(trays, max_rooms))),
            carrier,
            max_rooms,
            epoch,
            polls: 0,
            heap,
            cpu: Duration::ZERO,
        }
    }

    /// Ends the recording, and gives a relay that does all that this one has done, with no network or player.
    pub fn understudy(&self) -> Self {
        let carrier = Carrier::new(None, self.carrier.take_tape());
        Self::new(carrier, self.max_rooms, self.epoch)
    }

    pub fn now(&self) -> Instant {
        self.epoch + self.polls * POLL_INTERVAL
    }

    pub fn run_until(&mut self, time: Instant) {
        while self.now() + POLL_INTERVAL <= time {
            self.polls += 1;
            let now = self.now();
            self.network.iter().for_each(|it| it.0.advance_to(now));
            self.carrier.exchange(now);
            let start = thread_cpu_time();
            dice::seeded(self.polls.into(), || {
                self.heap.charge(|| {
                    self.rooms.poll(now);
                    while self.rooms.next_event().is_some() {}
                });
            });
            self.cpu += thread_cpu_time() - start;
        }
        self.network.iter().for_each(|it| it.0.advance_to(time));
    }

    /// The CPU time of its polls since the last call, in milliseconds.
    pub fn take_cost(&mut self) -> f64 {
        std::mem::take(&mut self.cpu).as_secs_f64() * 1e3
    }

    /// The bytes that it has sent and received on the network, headers included.
    pub fn traffic(&self) -> (u64, u64) {
        let (network, node) = self.network.as_ref().unwrap();
        let traffic = network.traffic(*node);
        (traffic.bytes_up, traffic.bytes_down)
    }

    pub fn peak_heap_bytes(&self) -> f64 {
        self.heap.peak_bytes as f64
    }

    pub fn stats(&self) -> RoomStats {
        self.rooms.stats()
    }
}
