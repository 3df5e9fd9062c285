//! A small game that predicts as the manual says: effects, corrections, owned ticks and the work limit.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwire::sim::{Network, NodeId};
use tickwire::{
    Advance, Effect, Effects, Game, MatchConfig, OwnedTick, PlayerId, PredictionConfig,
    PredictionEvent, Predictor, Session, Simulation, Step, Tick,
};

use crate::table::{FRAME, link, named, secs};

thread_local! {
    /// What a tick costs, and all that ticks have cost.
    static COST: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static SPENT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

fn stopwatch() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + SPENT.get()
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Order {
    Shoot,
    Disarm,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Duel {
    ticks: u64,
    places: [i64; 2],
    is_disarmed: bool,
    /// Who shot in the last tick.
    shots: Vec<PlayerId>,
}

impl Game for Duel {
    type Input = i8;
    type Command = Order;
}

impl Simulation for Duel {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        SPENT.set(SPENT.get() + COST.get());
        self.ticks += 1;
        (tick.inputs()).for_each(|(by, &pace)| self.places[by.index()] += i64::from(pace));
        self.shots.clear();
        for (by, order) in tick.commands() {
            self.is_disarmed |= *order == Order::Disarm;
            self.shots.extend((!self.is_disarmed).then_some(by));
        }
    }
}

const GUEST: PlayerId = PlayerId::new(1);

/// A host, and a guest who predicts, 50 ms apart.
struct Pair {
    network: Network,
    nodes: [NodeId; 2],
    host: Session<Duel>,
    hosts_world: Duel,
    guest: Session<Duel>,
    predictor: Predictor<Duel>,
    effects: Effects<PlayerId>,
    sounds: Vec<Effect<PlayerId>>,
    corrections: Vec<(Duel, Duel)>,
    /// The guest's ticks that had a shot, predicted or not.
    shot_ticks: Vec<(bool, u64)>,
    /// The most that one of the guest's frames has cost.
    worst_frame: Duration,
}

impl Pair {
    fn new() -> Self {
        let network = Network::new(1);
        let listener = network.listen();
        let dialler = network.connect(&listener, link(50));
        let mut pair = Self {
            nodes: [listener.node(), dialler.node()],
            host: Session::host(listener, named("Ana"), MatchConfig::new(2)).unwrap(),
            guest: Session::join(dialler, named("Bo")).unwrap(),
            network,
            hosts_world: Duel::default(),
            predictor: Predictor::new(PredictionConfig::new().with_stopwatch(stopwatch)),
            effects: Effects::new(),
            sounds: Vec::new(),
            corrections: Vec::new(),
            shot_ticks: Vec::new(),
            worst_frame: Duration::ZERO,
        };
        // Until the link has shown that it loses nothing, inputs are aimed a tick later.
        pair.run(1800);
        pair.corrections.clear();
        pair
    }

    fn run(&mut self, frames: u32) {
        for _ in 0..frames {
            self.network.advance(FRAME / 2);
            self.host.poll(self.network.now());
            self.host.drive(&mut self.hosts_world).unwrap();
            self.network.advance(FRAME / 2);
            self.guest.poll(self.network.now());
            let spent = SPENT.get();
            let outcome = self
                .predictor
                .drive_with(&mut self.guest, |event| match event {
                    PredictionEvent::Ticked { tick, world, .. } => {
                        for &by in &world.shots {
                            self.effects.note(&tick, by);
                            self.shot_ticks
                                .push((tick.is_predicted(), tick.tick().get()));
                        }
                    }
                    PredictionEvent::Corrected { before, after, .. } => {
                        self.corrections.push((before.clone(), after.clone()))
                    }
                    _ => {}
                });
            outcome.unwrap();
            self.worst_frame = self.worst_frame.max(SPENT.get() - spent);
            self.sounds.extend(self.effects.drain(&self.guest));
        }
    }

    /// The guest shoots, and its line loses everything for so many frames.
    fn shoot_into_a_gap(&mut self, frames: u32) {
        self.network.cut(self.nodes[1], self.nodes[0]);
        self.guest.command(&Order::Shoot).unwrap();
        self.run(frames);
        assert_eq!(self.sounds, [Effect::Fired(GUEST)]);
        self.network.heal(self.nodes[1], self.nodes[0]);
        self.run(120);
    }
}

#[test]
fn n3_a_shot_that_lands_late_sounds_once_and_is_confirmed() {
    for frames in [2, 40] {
        let mut pair = Pair::new();
        pair.shoot_into_a_gap(frames);
        let (first, last) = (
            pair.shot_ticks[0],
            pair.shot_ticks[pair.shot_ticks.len() - 1],
        );
        assert!(
            first.0 && !last.0 && last.1 >= first.1 + u64::from(frames),
            "{:?}",
            pair.shot_ticks
        );
        assert_eq!(
            pair.sounds,
            [Effect::Fired(GUEST), Effect::Confirmed(GUEST)]
        );
    }
}

#[test]
fn a_shot_that_lands_after_an_outage_sounds_once() {
    let (confirmed, cancelled) = (Effect::Confirmed(GUEST), Effect::Cancelled(GUEST));
    for (frames, end) in [
        (60, confirmed),
        (240, confirmed),
        (900, confirmed),
        (240, cancelled),
    ] {
        let mut pair = Pair::new();
        let [host, guest] = pair.nodes;
        pair.network.cut(host, guest);
        pair.network.cut(guest, host);
        pair.guest.command(&Order::Shoot).unwrap();
        if end == cancelled {
            pair.host.command(&Order::Disarm).unwrap();
        }
        pair.run(frames);
        pair.network.heal(host, guest);
        pair.network.heal(guest, host);
        pair.run(600);
        assert_eq!(
            pair.sounds,
            [Effect::Fired(GUEST), end],
            "after {frames} frames"
        );
    }
}

#[test]
fn n3_a_shot_that_never_happens_sounds_once_and_is_cancelled() {
    let mut pair = Pair::new();
    pair.host.command(&Order::Disarm).unwrap();
    pair.shoot_into_a_gap(1);
    assert_eq!(
        pair.sounds,
        [Effect::Fired(GUEST), Effect::Cancelled(GUEST)]
    );
}

#[test]
fn rapid_fire_under_constant_corrections_sounds_once_for_each_shot() {
    let mut pair = Pair::new();
    (pair.network).set_links(pair.nodes[0], pair.nodes[1], link(50).with_loss(0.2));
    for shot in 0..300 {
        pair.guest.command(&Order::Shoot).unwrap();
        pair.host.command(&Order::Shoot).unwrap();
        pair.run(shot % 3);
    }
    pair.run(120);
    for player in [PlayerId::new(0), GUEST] {
        let count = |effect| pair.sounds.iter().filter(|it| **it == effect).count();
        let counts =
            [Effect::Fired, Effect::Confirmed, Effect::Cancelled].map(|it| count(it(player)));
        assert_eq!(counts, [300, 300, 0]);
    }
}

#[test]
fn a_shot_that_the_match_ends_before_is_cancelled() {
    let mut pair = Pair::new();
    pair.host
        .end_at(Tick::new(pair.host.tick().get() + 1))
        .unwrap();
    pair.shoot_into_a_gap(1);
    assert_eq!(
        pair.sounds,
        [Effect::Fired(GUEST), Effect::Cancelled(GUEST)]
    );
    assert_eq!(*pair.predictor.world(), pair.hosts_world);
}

#[test]
fn a_correction_shows_both_worlds_at_the_tick_that_was_drawn() {
    let mut pair = Pair::new();
    pair.guest.set_input(&5).unwrap();
    pair.run(1);
    assert_eq!(pair.predictor.world().places, [0, 5]);
    pair.host.set_input(&1).unwrap();
    let copies = pair.predictor.stats().copies;
    let drawn = (0..30).find_map(|_| {
        let drawn = pair.predictor.world().clone();
        pair.run(1);
        (!pair.corrections.is_empty()).then_some(drawn)
    });
    pair.run(120);
    let [(before, after)] = &pair.corrections[..] else {
        panic!("{:?}", pair.corrections);
    };
    assert_eq!(Some(before), drawn.as_ref());
    let stats = pair.predictor.stats();
    let places = [stats.depth as i64, before.places[1]];
    assert_eq!(
        *after,
        Duel {
            places,
            ..before.clone()
        }
    );
    assert_eq!(stats.copies, copies + 1);
}

#[test]
fn a_heavy_game_gets_less_depth_and_gets_it_back() {
    let mut pair = Pair::new();
    let full = pair.predictor.stats().depth;
    let mut play = |cost: f64| {
        COST.set(secs(cost));
        for frame in 0..120 {
            if frame == 60 {
                pair.worst_frame = Duration::ZERO;
            }
            pair.host.set_input(&frame).unwrap();
            pair.run(1);
        }
        assert!(
            pair.worst_frame <= secs(0.008).max(secs(cost)),
            "{:?}",
            pair.worst_frame
        );
        let stats = pair.predictor.stats();
        (stats.depth, stats.is_work_limited)
    };
    let depths = [0.0005, 0.0019, 0.012, 0.0005].map(&mut play);
    assert_eq!(depths, [(full, false), (3, true), (0, true), (full, false)]);
}

#[test]
fn offline_and_switched_off_there_is_no_copy_and_no_second_tick() {
    let mut session =
        Session::offline(named("Ana"), MatchConfig::new(1).with_input_delay(5)).unwrap();
    let (mut predictor, start) = (Predictor::<Duel>::default(), Instant::now());
    for frame in 1..100 {
        session.set_input(&1).unwrap();
        session.poll(start + FRAME * frame);
        predictor.drive(&mut session).unwrap();
    }
    let stats = predictor.stats();
    assert!(predictor.world().places[0] > 90);
    assert_eq!((stats.ticks, stats.copies), (session.tick().get(), 0));

    let mut pair = Pair::new();
    pair.predictor
        .set_config(PredictionConfig::new().with_max_depth(0));
    let before = pair.predictor.stats();
    pair.run(100);
    let after = pair.predictor.stats();
    assert_eq!(
        (after.ticks - before.ticks, after.copies),
        (100, before.copies)
    );
    assert_eq!(pair.predictor.tick(), pair.guest.tick());
}

#[test]
fn owned_ticks_run_later_on_another_thread_as_they_would_have() {
    let mut pair = Pair::new();
    let (start, mut kept) = (
        pair.predictor.confirmed().clone(),
        Vec::<OwnedTick<Duel>>::new(),
    );
    let mut world = start.clone();
    for frame in 0..60 {
        pair.guest.set_input(&frame).unwrap();
        pair.guest.command(&Order::Shoot).unwrap();
        pair.network.advance(FRAME);
        pair.host.poll(pair.network.now());
        pair.host.drive(&mut pair.hosts_world).unwrap();
        pair.guest.poll(pair.network.now());
        while let Some(step) = pair.guest.next_step() {
            if let Step::Advance(tick) = &step {
                kept.push(tick.to_owned_tick());
            }
            step.apply(&mut world).unwrap();
        }
    }
    for tick in pair.guest.predicted_ticks() {
        world.advance(&tick);
        kept.push(tick.to_owned_tick().clone());
    }
    assert!(
        !kept[0].as_advance().is_predicted() && kept[kept.len() - 1].as_advance().is_predicted()
    );
    let run = move || {
        kept.iter().fold(start, |mut world, tick| {
            world.advance(&tick.as_advance());
            world
        })
    };
    assert_eq!(std::thread::spawn(run).join().unwrap(), world);
    assert_eq!(world.shots, [GUEST]);
}
