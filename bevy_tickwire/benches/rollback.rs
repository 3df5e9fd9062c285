//! A rollback and a checksum of 10,000 entities of three components, beside `bevy_ggrs`.
//!
//! Run with `scripts/bench bevy`. `docs/performance.md` has the method.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use bevy::prelude::*;
use bevy_ggrs::{
    ComponentChecksumPlugin, ConfirmedFrameCount, LoadWorld, Rollback, RollbackApp,
    RollbackFrameCount, SaveWorld, SnapshotPlugin,
};
use bevy_tickwire::RulesWorld;
use bevy_tickwire::prelude::*;
use serde::{Deserialize, Serialize};
use tickwire::Step;

const ENTITIES: i32 = 10_000;
const ROUNDS: usize = 300;
/// How many entities a tick with churn despawns, and spawns.
const CHURN: usize = 100;

#[derive(Component, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
struct Position([i32; 3]);

#[derive(Component, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
struct Velocity([i32; 3]);

#[derive(Component, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
struct Health(u32);

fn unit(n: i32) -> impl Bundle<Effect: bevy::ecs::bundle::NoBundleEffect> {
    (
        Position([n, -n, 0]),
        Velocity([1, n % 7, 0]),
        Health(1 << 30),
    )
}

/// Changes every value, so that neither side has anything to skip.
fn advance(mut units: Query<(&mut Position, &mut Velocity, &mut Health)>) {
    for (mut position, mut velocity, mut health) in &mut units {
        position.0 = [0, 1, 2].map(|axis| position.0[axis].wrapping_add(velocity.0[axis]));
        velocity.0[2] += 1;
        health.0 -= 1;
    }
}

fn churn<M: Bundle + Default>(mut commands: Commands, units: Query<Entity, With<Health>>) {
    for entity in units.iter().step_by(ENTITIES as usize / CHURN) {
        commands.entity(entity).despawn();
        commands.spawn((unit(0), M::default()));
    }
}

struct Crowd<const CHURNS: bool>;

impl<const CHURNS: bool> Rules for Crowd<CHURNS> {
    type Input = ();
    type Command = ();

    fn build(app: &mut App) {
        app.simulate_component::<Position>()
            .simulate_component::<Velocity>()
            .simulate_component::<Health>()
            .add_systems(Setup, |mut commands: Commands| {
                commands.spawn_batch((0..ENTITIES).map(unit));
            })
            .add_systems(Simulate, (advance, churn::<()>.run_if(|| CHURNS)).chain());
    }
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// Gives the time of one round.
type Round = Box<dyn FnMut() -> Duration>;
type CarryOut<'a, R> = &'a mut dyn FnMut(Step<'_, RulesWorld<R>>);

fn offline<R: Rules>() -> Session<RulesWorld<R>> {
    let config = MatchConfig::new(1).with_checksum_interval(1);
    Session::offline(GameId::new("bench", "1"), config).unwrap()
}

/// Calls `carry_out` with the steps of one more tick.
fn ticker<R: Rules>() -> impl FnMut(CarryOut<'_, R>) {
    let (mut session, mut now) = (offline::<R>(), Instant::now());
    move |carry_out| {
        let tick = session.tick();
        while session.tick() == tick {
            now += Duration::from_millis(4);
            session.poll(now);
            while let Some(step) = session.next_step() {
                carry_out(step);
            }
        }
    }
}

/// The confirmed world is its own snapshot, so saving and restoring are one copy into the predicted world.
fn our_rollback<const CHURNS: bool>() -> Round {
    let mut tick = ticker::<Crowd<CHURNS>>();
    let mut confirmed = RulesWorld::default();
    tick(&mut |step| step.apply(&mut confirmed).unwrap());
    let mut predicted = confirmed.clone();
    Box::new(move || {
        tick(&mut |step| {
            if matches!(step, Step::Advance(_)) {
                step.apply(&mut predicted).unwrap();
            }
        });
        time(|| black_box(&mut predicted).clone_from(&confirmed))
    })
}

fn our_checksum() -> Round {
    let mut tick = ticker::<Crowd<false>>();
    let mut world = RulesWorld::default();
    Box::new(move || {
        let mut taken = None;
        while taken.is_none() {
            tick(&mut |step| match step {
                Step::Inspect(_) => taken = Some(time(|| step.apply(&mut world).unwrap())),
                _ => step.apply(&mut world).unwrap(),
            });
        }
        taken.unwrap()
    })
}

/// `bevy_ggrs` draws the entities that it simulates, and has no such cost.
fn our_drawing() -> Round {
    let frame = Duration::from_nanos(1_000_000_000 / 60 + 1);
    let config = MatchConfig::new(1).with_checksum_interval(10_000);
    let session = Session::offline(GameId::new("bench", "1"), config).unwrap();
    let mut app = App::new();
    app.add_plugins((
        bevy::time::TimePlugin,
        TickwirePlugin::<Crowd<false>>::default(),
    ))
    .insert_resource(bevy::time::TimeUpdateStrategy::ManualDuration(frame))
    .insert_resource(ActiveSession::<Crowd<false>>::new(session));
    Box::new(move || time(|| app.update()))
}

fn their_app(register: impl FnOnce(&mut App)) -> App {
    let mut app = App::new();
    register(&mut app);
    app.world_mut()
        .spawn_batch((0..ENTITIES).map(|n| (unit(n), Rollback)));
    app.world_mut().flush();
    app
}

/// One save and one load. In a match it also saves after each tick that it runs again.
fn their_rollback(churns: bool) -> Round {
    let mut app = their_app(|app| {
        app.add_plugins(SnapshotPlugin)
            .rollback_component_with_copy::<Position>()
            .rollback_component_with_copy::<Velocity>()
            .rollback_component_with_copy::<Health>()
            .add_systems(
                Update,
                (advance, churn::<Rollback>.run_if(move || churns)).chain(),
            );
    });
    Box::new(move || {
        let world = app.world_mut();
        let frame = world.resource::<RollbackFrameCount>().0 + 1;
        world.insert_resource(RollbackFrameCount(frame));
        world.insert_resource(ConfirmedFrameCount(frame - 1));
        let save = time(|| world.run_schedule(SaveWorld));
        world.run_schedule(Update);
        save + time(|| world.run_schedule(LoadWorld))
    })
}

/// Its three checksum systems alone, without the snapshots that run beside them in a match.
fn their_checksum() -> Round {
    let mut app = their_app(|app| {
        app.init_resource::<bevy_ggrs::RollbackOrdered>()
            .add_plugins(ComponentChecksumPlugin::<Position>::default())
            .add_plugins(ComponentChecksumPlugin::<Velocity>::default())
            .add_plugins(ComponentChecksumPlugin::<Health>::default())
            .add_systems(Update, advance);
    });
    Box::new(move || {
        app.world_mut().run_schedule(Update);
        time(|| app.world_mut().run_schedule(SaveWorld))
    })
}

/// The median of each in microseconds. They take turns, so that both meet the same load.
fn medians<const N: usize>(mut sides: [Round; N]) -> [f64; N] {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        (sides.iter_mut().zip(&mut times)).for_each(|(side, times)| times.push(side()));
    }
    times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64() * 1e6)
}

fn main() -> ExitCode {
    let rows = [
        (
            "save and restore",
            [our_rollback::<false>(), their_rollback(false)],
        ),
        (
            "the same, with 1% replaced",
            [our_rollback::<true>(), their_rollback(true)],
        ),
        ("checksum", [our_checksum(), their_checksum()]),
    ];
    println!("{ENTITIES} entities of three components; the target is a ratio of 1 or less");
    let mut is_met = true;
    for (name, sides) in rows {
        let [ours, theirs] = medians(sides);
        let ratio = ours / theirs;
        let verdict = if ratio <= 1.0 { "met" } else { "MISSED" };
        println!(
            "{name:<27} bevy_tickwire {ours:>6.0} µs  bevy_ggrs {theirs:>6.0} µs  ratio {ratio:.2}  {verdict}"
        );
        is_met &= ratio <= 1.0;
    }
    let [frame] = medians([our_drawing()]);
    println!("a frame with one tick, which also updates the drawn entities: {frame:.0} µs");
    ExitCode::from(u8::from(!is_met))
}
