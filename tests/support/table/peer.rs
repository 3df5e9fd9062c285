//! One computer at a table: it plays a workload, and notes what it saw.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use tickwire::sim::{Network, NodeId, Rng};
use tickwire::{
    DeferredInspect, DeferredSave, Event, MemberId, PlayerId, RawBytes, Reason, RosterChange,
    SavedMatch, Session, Simulation, State, Step,
};

use super::seer::Seer;
use super::world::{World, game, saved};

/// One frame at 60 Hz.
pub const FRAME: Duration = Duration::from_nanos(16_666_667);

/// What a player does by itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Workload {
    /// Nothing.
    Idle,
    /// A 4-byte input that takes a new random value with chance 1 in 10 each frame.
    Pad,
    /// `Pad`, plus 5 commands a second of 8 to 64 bytes, and one of 2 KiB every 10 s.
    Rts,
    /// A 4-byte input that changes on every frame.
    Mouse,
}

/// What a peer has measured since `Table::reset_meters`.
#[derive(Debug, Clone, Default)]
pub struct Meter {
    /// How many polls ran 0, 1, 2, and 3 or more ticks.
    pub polls_by_ticks: [u64; 4],
    /// The sum of the input delays.
    pub delay: Duration,
    /// How many input delays there were.
    pub inputs: u32,
    /// How many of them took each whole number of milliseconds.
    pub delays: BTreeMap<u64, u32>,
    /// The longest time between two polls that ran a tick.
    pub longest_gap: Duration,
    ticked_at: Option<Instant>,
}

impl Meter {
    /// A tick holds this input, and so the `unseen` ones up to it have been seen.
    pub(super) fn see(
        &mut self,
        unseen: &mut VecDeque<(Instant, Vec<u8>)>,
        held: Option<&RawBytes>,
        now: Instant,
    ) {
        let seen = (unseen.iter()).position(|(_, input)| held.is_some_and(|it| it.0 == *input));
        for (given_at, _) in unseen.drain(..seen.map_or(0, |at| at + 1)) {
            self.delay += now - given_at;
            self.inputs += 1;
            *self
                .delays
                .entry((now - given_at).as_millis() as u64)
                .or_default() += 1;
        }
    }

    /// The share of frames in which at least one tick ran.
    pub fn smooth(&self) -> f64 {
        1.0 - self.polls_by_ticks[0] as f64 / self.polls_by_ticks.iter().sum::<u64>() as f64
    }

    /// The mean time from giving an input to the poll that yields it, or a newer one.
    pub fn delay_ms(&self) -> f64 {
        self.delay.as_secs_f64() * 1000.0 / f64::from(self.inputs)
    }

    /// The input delay that this share of them kept within.
    pub fn delay_quantile_ms(&self, share: f64) -> u64 {
        let mut seen = 0;
        let mut delays = self.delays.iter().skip_while(|(_, count)| {
            seen += **count;
            f64::from(seen) < share * f64::from(self.inputs)
        });
        *delays.next().expect("an input").0
    }
}

enum Deferred {
    Inspect(DeferredInspect),
    Save(DeferredSave),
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
    /// A further part of its state, if it is not empty. Ticks leave it alone, and saves leave it out.
    pub units: Vec<u64>,
    /// By how many polls it puts off its `Inspect` and `Save` steps, if it does.
    pub defers_by: Option<u64>,
    /// What it does by itself.
    pub workload: Workload,
    /// The time between its polls.
    pub frame: Duration,
    /// What each tick costs it, and the rest of a frame. A frame that overruns delays the next poll.
    pub tick_cost: Duration,
    /// See `tick_cost`.
    pub draw_cost: Duration,
    /// How many ticks its last poll ran.
    pub last_ticks: u32,
    /// How fast its clock runs, in parts per million.
    pub drift_ppm: f64,
    /// It does not poll before this time on the network's clock.
    pub frozen_until: Duration,
    /// Whether it never finishes loading.
    pub stuck_loading: bool,
    /// Whether it carries out its `Save` steps.
    pub can_save: bool,
    /// The world's hash after each tick that it ran.
    pub stream: Vec<(u64, u64)>,
    /// The roster changes that it ran, by tick.
    pub roster: Vec<(u64, RosterChange)>,
    /// Its news.
    pub events: Vec<Event>,
    /// How many snapshots it loaded.
    pub loads: u32,
    /// How many `Save` steps it got.
    pub saves: u32,
    /// How many commands it has given.
    pub given: u64,
    /// Its prediction, if it predicts.
    pub seer: Option<Seer>,
    /// Its figures.
    pub meter: Meter,
    unseen_inputs: VecDeque<(Instant, Vec<u8>)>,
    /// With the poll in which each is due, and the world as it was.
    deferred: VecDeque<(u64, Deferred, World)>,
    polls: u64,
    rng: Rng,
}

impl Peer {
    pub(super) fn new(
        session: Session<World>,
        node: NodeId,
        workload: Workload,
        mut rng: Rng,
    ) -> Self {
        Self {
            session,
            node,
            world: World::default(),
            ballast: Vec::new(),
            units: Vec::new(),
            defers_by: None,
            workload,
            frame: FRAME,
            tick_cost: Duration::ZERO,
            draw_cost: Duration::ZERO,
            last_ticks: 0,
            drift_ppm: 0.0,
            frozen_until: Duration::ZERO,
            stuck_loading: false,
            can_save: true,
            stream: Vec::new(),
            roster: Vec::new(),
            events: Vec::new(),
            loads: 0,
            saves: 0,
            given: 0,
            deferred: VecDeque::new(),
            seer: None,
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

    /// Its member's id.
    pub fn id(&self) -> MemberId {
        self.session.local_member().expect("a member").id()
    }

    /// The match as it would save it.
    pub fn save(&self) -> SavedMatch {
        let world = saved(&self.world, &self.ballast);
        self.session.save_bytes(world).unwrap()
    }

    /// Starts its notes again, for the next match.
    pub fn forget_match(&mut self) {
        self.stream.clear();
        self.roster.clear();
        self.events.clear();
        self.given = 0;
    }

    /// Whether any of its news passes `test`.
    pub fn has_heard(&self, test: impl Fn(&Event) -> bool) -> bool {
        self.events.iter().any(test)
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
        if self.rng.chance(0.1) || self.workload == Workload::Mouse {
            let input = (self.rng.next_u64() as u32).to_le_bytes().to_vec();
            self.session.set_input(&RawBytes(input.clone())).unwrap();
            self.seer.iter_mut().for_each(|it| it.give(now, &input));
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
        while let Some((_, step, world)) = self.deferred.pop_front_if(|it| it.0 <= self.polls) {
            match step {
                Deferred::Inspect(step) => step.resume(|state| world.inspect(state, &self.units)),
                Deferred::Save(step) => {
                    step.resume(|save| save.write_bytes(saved(&world, &self.ballast)).unwrap());
                }
            }
        }
        self.session.poll(now);
        let due = self.defers_by.map(|polls| self.polls + polls);
        let (me, mut ticks) = (self.session.local_player(), 0);
        while let Some(step) = self.session.next_step() {
            match step {
                Step::Start(start) => {
                    self.world.hash = start.settings().seed();
                    self.world.commands = BTreeMap::new();
                    if self.stuck_loading {
                        start.defer();
                    }
                }
                Step::Advance(tick) => {
                    ticks += 1;
                    (self.seer.iter_mut()).for_each(|it| it.confirm(tick, &self.world, me, now));
                    self.world.advance(&tick);
                    let number = tick.tick().get();
                    self.stream.push((number, self.world.hash));
                    self.roster
                        .extend(tick.roster_changes().iter().map(|it| (number, it.clone())));
                    self.meter.see(
                        &mut self.unseen_inputs,
                        me.and_then(|me| tick.input(me)),
                        now,
                    );
                }
                Step::Inspect(state) => match due {
                    Some(due) => (self.deferred).push_back((
                        due,
                        Deferred::Inspect(state.defer()),
                        self.world.clone(),
                    )),
                    None => self.world.inspect(state, &self.units),
                },
                Step::Save(_) if !self.can_save => {}
                Step::Save(save) => {
                    self.saves += 1;
                    match due {
                        Some(due) => (self.deferred).push_back((
                            due,
                            Deferred::Save(save.defer()),
                            self.world.clone(),
                        )),
                        None => save.write_bytes(saved(&self.world, &self.ballast)).unwrap(),
                    }
                }
                Step::Load(snapshot) => {
                    let (len, rest) = snapshot.bytes().split_first_chunk().unwrap();
                    let (world, ballast) = rest.split_at(u32::from_le_bytes(*len) as usize);
                    (self.world, self.ballast) =
                        (tickwire::decode(world).unwrap(), ballast.to_vec());
                    self.loads += 1;
                }
            }
        }
        if let Some(seer) = &mut self.seer {
            seer.predict(&mut self.session, &self.world, now);
        }
        self.meter.polls_by_ticks[ticks.min(3)] += 1;
        if ticks > 0 {
            let gap = now - self.meter.ticked_at.replace(now).unwrap_or(now);
            self.meter.longest_gap = self.meter.longest_gap.max(gap);
        }
        self.last_ticks = ticks as u32;
        self.events
            .extend(std::iter::from_fn(|| self.session.next_event()));
    }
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
