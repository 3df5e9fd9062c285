//! All of the netcode: a server that tells each client of its surroundings, and a client that draws them.

use std::collections::HashMap;
use std::error::Error;
use std::time::{Duration, Instant};

use tickwire::endpoint::{Endpoint, EndpointConfig, Event, Lane, SendError};
use tickwire::replication::{Angle, Change, Drawn, Interest, RemoteClock, Rings, Track, View};
use tickwire::{GameId, PeerId, socket::Socket};

use crate::drones::Drone;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;
pub type Place = ([f32; 2], Angle);
/// The server's time, and drones by id. One without a place has left.
type Batch = (Duration, Vec<(u64, Option<Place>)>);

pub const RINGS: [(f32, u32); 2] = [(150.0, 1), (350.0, 4)];
/// What a drone and a batch cost at most on the wire, the batch with a packet's headers.
const DRONE_BYTES: usize = 16;
const BATCH_BYTES: usize = 100;
/// So that a batch fits one packet.
const BATCH_DRONES: usize = 64;

fn config() -> EndpointConfig {
    EndpointConfig::new(GameId::new("swarm", "1"))
}

pub struct Server {
    pub endpoint: Endpoint,
    interest: Interest<2>,
    budget: u32,
    start: Instant,
}

impl Server {
    pub fn listen(address: &str, budget: u32) -> Result<Self> {
        Ok(Self {
            endpoint: Endpoint::host(Socket::new()?.listen(address)?, config())?,
            interest: Interest::new(Rings::new(&RINGS, 10.0)?),
            budget,
            start: Instant::now(),
        })
    }

    pub fn tick(&mut self, now: Instant, drones: &[Drone]) {
        self.endpoint.poll(now);
        while let Some(event) = self.endpoint.next_event() {
            match event {
                Event::Message(message) => {
                    let peer = message.peer();
                    if let Err(error) = self.look(peer, message.decode().map_err(Into::into)) {
                        self.endpoint.kick(peer, &error.to_string()).ok();
                    }
                }
                Event::Disconnected { peer, .. } => self.interest.remove_viewer(peer),
                _ => {}
            }
        }
        self.interest.follow_send_rates(self.endpoint.peers());
        (self.interest).update(now, (0..).zip(drones.iter().map(|it| it.position)));
        for view in self.interest.views() {
            if let Err(error) = send(&mut self.endpoint, view, now - self.start, drones) {
                self.endpoint.kick(view.viewer(), &error.to_string()).ok();
            }
        }
        self.endpoint.flush();
    }

    fn look(&mut self, peer: PeerId, camera: Result<[f32; 2]>) -> Result<()> {
        self.interest.set_viewer(peer, camera?)?;
        Ok(self.interest.set_budget(peer, self.budget)?)
    }
}

fn send(endpoint: &mut Endpoint, view: &mut View, time: Duration, drones: &[Drone]) -> Result<()> {
    let place = |id: u64| {
        Some((
            drones[id as usize].position,
            Angle(drones[id as usize].heading),
        ))
    };
    let (mut comings_and_goings, mut moves) = (Vec::new(), Vec::new());
    while let Some(change) = view.next_change() {
        let (list, entry) = match change {
            Change::Left(id) => (&mut comings_and_goings, (id, None)),
            Change::Entered(id) => (&mut comings_and_goings, (id, place(id))),
            Change::Due(id) => (&mut moves, (id, place(id))),
        };
        view.spend(
            DRONE_BYTES
                + if list.len() % BATCH_DRONES == 0 {
                    BATCH_BYTES
                } else {
                    0
                },
        );
        list.push(entry);
    }
    for (lane, list) in [
        (Lane::Reliable, comings_and_goings),
        (Lane::Unreliable, moves),
    ] {
        for batch in list.chunks(BATCH_DRONES) {
            endpoint.send_binary(view.viewer(), lane, &(time, batch))?;
        }
    }
    Ok(())
}

/// Under a tight budget, a far drone's updates are half a second apart.
fn track() -> Track<Place> {
    Track::new().with_extrapolation(Duration::from_millis(600))
}

pub struct Client {
    pub endpoint: Endpoint,
    pub clock: RemoteClock,
    tracks: HashMap<u64, Track<Place>>,
}

impl Client {
    pub fn dial(address: &str) -> Result<Self> {
        Ok(Self {
            endpoint: Endpoint::join(Socket::new()?.connect(address)?, config())?,
            clock: RemoteClock::new(),
            tracks: HashMap::new(),
        })
    }

    /// Returns the drones to draw in this frame.
    pub fn frame(&mut self, now: Instant, camera: [f32; 2]) -> Result<Vec<Drawn<Place>>> {
        self.endpoint.poll(now);
        while let Some(event) = self.endpoint.next_event() {
            let message = match event {
                Event::Message(message) => message,
                Event::Disconnected { reason, .. } => return Err(reason.into()),
                _ => continue,
            };
            let (stamp, drones): Batch = message.decode()?;
            let at = self.clock.observe(stamp, message.arrived());
            for (id, place) in drones {
                // A move can overtake its drone's entry, or come after its leave.
                match (place, message.lane(), self.tracks.get_mut(&id)) {
                    (Some(place), _, Some(track)) => track.push(at, place)?,
                    (Some(place), Lane::Reliable, _) => {
                        self.tracks.entry(id).or_insert(track()).push(at, place)?
                    }
                    (Some(_), ..) => {}
                    (None, ..) => drop(self.tracks.remove(&id)),
                }
            }
        }
        match self
            .endpoint
            .send_binary(PeerId::HOST, Lane::Newest, &camera)
        {
            Ok(()) | Err(SendError::NotConnected { .. }) => self.endpoint.flush(),
            Err(error) => return Err(error.into()),
        }
        let at = self.clock.draw_time(now);
        Ok(self
            .tracks
            .values_mut()
            .filter_map(|track| track.draw(at?))
            .collect())
    }
}
