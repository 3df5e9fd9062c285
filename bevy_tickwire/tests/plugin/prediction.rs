//! What a player sees when a prediction is right, and when it is wrong.

use std::time::Duration;

use bevy::ecs::entity_disabling::Disabled;
use bevy::prelude::*;
use bevy_tickwire::Smoothing;
use bevy_tickwire::prelude::*;
use serde::{Deserialize, Serialize};
use tickwire::sim::Link;

use crate::table::{FRAME, Table, listen};

const HOST: usize = 0;
const GUEST: usize = 1;

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
struct Runner {
    player: PlayerId,
    x: i32,
}

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
struct Vase {
    is_guarded: bool,
}

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
struct Flower;

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
struct Flag(PlayerId);

#[derive(Message, Debug, Clone, PartialEq)]
struct Smashed;

#[derive(Clone, Serialize, Deserialize)]
enum Order {
    Guard,
    Smash,
    Plant,
    Leap,
}

struct Yard;

impl Rules for Yard {
    type Input = i8;
    type Command = Order;

    fn build(app: &mut App) {
        app.simulate_component::<Runner>()
            .simulate_component::<Vase>()
            .simulate_component::<Flower>()
            .simulate_component::<Flag>()
            .add_effect::<Smashed>()
            .draw_at::<&Runner>(|it| Transform::from_xyz(it.x as f32, 0.0, 0.0))
            .add_systems(Setup, |mut commands: Commands| {
                commands.spawn((Vase { is_guarded: false }, children![Flower]));
            })
            .add_systems(Simulate, play);
    }
}

fn play(
    mut commands: Commands,
    (inputs, orders): (Res<PlayerInputs<Yard>>, Res<PlayerCommands<Yard>>),
    roster: Res<Roster>,
    mut runners: Query<&mut Runner>,
    mut vases: Query<(Entity, &mut Vase)>,
    mut smashed: MessageWriter<Smashed>,
) {
    for player in roster.joined() {
        commands.spawn(Runner { player, x: 0 });
    }
    for mut runner in &mut runners {
        runner.x += 10 * i32::from(*inputs.get(runner.player).unwrap());
    }
    for (player, order) in orders.iter() {
        match (order, vases.single_mut()) {
            (Order::Guard, Ok((_, mut vase))) => vase.is_guarded = true,
            (Order::Smash, Ok((entity, vase))) if !vase.is_guarded => {
                commands.entity(entity).despawn();
                smashed.write(Smashed);
            }
            (Order::Plant, _) => _ = commands.spawn(Flag(player)),
            (Order::Leap, _) => runners.iter_mut().for_each(|mut it| it.x += 5000),
            _ => {}
        }
    }
}

/// Not `Clone`, and not known to the rules.
#[derive(Component)]
struct Sprite(Option<PlayerId>);

#[derive(Resource, Default)]
struct Counts {
    dressed: u32,
    vase_changes: u32,
}

fn dress(app: &mut App) {
    let dress = |add: On<Add, UnitId>,
                 flags: Query<&Flag>,
                 _: Res<ActiveSession<Yard>>,
                 mut counts: ResMut<Counts>,
                 mut commands: Commands| {
        counts.dressed += 1;
        let sprite = Sprite(flags.get(add.entity).ok().map(|it| it.0));
        (commands.entity(add.entity).insert(sprite)).with_child(Sprite(None));
    };
    let count = |vases: Query<(), Changed<Vase>>, mut counts: ResMut<Counts>| {
        counts.vase_changes += vases.count() as u32;
    };
    app.init_resource::<Counts>()
        .add_observer(dress)
        .add_systems(Update, count)
        .add_plugins((
            listen::<Smashed>,
            listen::<Confirmed<Smashed>>,
            listen::<Cancelled<Smashed>>,
        ));
}

/// The guest predicts about 12 ticks.
fn yard() -> Table<Yard> {
    let mut table = Table::new(1, dress);
    table.host(MatchConfig::new(2));
    table.join(Link::perfect().with_delay(Duration::from_millis(100)));
    table.until_all(MatchState::Running);
    table.run(120);
    assert!(table.worlds(GUEST).stats().depth > 8);
    table
}

/// How often the guest's effect has been fired, confirmed and cancelled.
fn effects(table: &Table<Yard>) -> [usize; 3] {
    [
        table.heard::<Smashed>(GUEST).len(),
        table.heard::<Confirmed<Smashed>>(GUEST).len(),
        table.heard::<Cancelled<Smashed>>(GUEST).len(),
    ]
}

/// The vase's drawn entity with all its descendants: the flower's, and a child that the game gave each.
fn vase_family(table: &mut Table<Yard>) -> Vec<Entity> {
    let mut family = table.drawn::<Vase>(GUEST);
    let mut next = 0;
    while let Some(&entity) = family.get(next) {
        family.extend(
            table
                .world(GUEST)
                .get::<Children>(entity)
                .into_iter()
                .flatten(),
        );
        next += 1;
    }
    family.sort();
    family
}

/// Has the host change its input on every frame, so that the guest is corrected on every frame.
fn jostle(table: &mut Table<Yard>, frames: i8) {
    for frame in 0..frames {
        table.session(HOST).set_input(&(frame % 2)).unwrap();
        table.frame();
    }
}

#[test]
fn a_unit_that_a_rollback_brings_back_keeps_its_sprite_and_children() {
    let mut table = yard();
    let family = vase_family(&mut table);
    assert_eq!(family.len(), 4);
    let dressed = table.world(GUEST).resource::<Counts>().dressed;

    table.session(HOST).command(&Order::Guard).unwrap();
    table.session(GUEST).command(&Order::Smash).unwrap();
    table.run(3);
    assert_eq!(table.drawn::<Vase>(GUEST), []);
    let is_disabled =
        |table: &mut Table<Yard>, it: Entity| table.world(GUEST).entity(it).contains::<Disabled>();
    assert!(family.iter().all(|&it| is_disabled(&mut table, it)));
    assert_eq!(effects(&table), [1, 0, 0]);

    table.run(60);
    assert_eq!(vase_family(&mut table), family);
    for entity in family {
        assert!(table.world(GUEST).entity(entity).contains::<Sprite>());
        assert!(!is_disabled(&mut table, entity));
    }
    assert_eq!(table.world(GUEST).resource::<Counts>().dressed, dressed);
    assert_eq!(effects(&table), [1, 0, 1]);
    table.finish(HOST);
}

#[test]
fn an_effect_fires_once_and_its_unit_goes_for_good_when_it_is_confirmed() {
    let mut table = yard();
    let family = vase_family(&mut table);
    jostle(&mut table, 20);
    let corrections = table.worlds(GUEST).stats().corrections;
    table.session(GUEST).command(&Order::Smash).unwrap();
    jostle(&mut table, 8);
    assert!(table.worlds(GUEST).stats().corrections >= corrections + 4);
    assert_eq!(effects(&table), [1, 0, 0]);
    jostle(&mut table, 40);
    assert_eq!(effects(&table), [1, 1, 0]);
    assert!(
        family
            .iter()
            .all(|&it| table.world(GUEST).get_entity(it).is_err())
    );
}

#[test]
fn a_predicted_unit_keeps_its_drawn_entity_when_another_takes_its_id() {
    let mut table = yard();
    (0..2).for_each(|peer| table.session(peer).command(&Order::Plant).unwrap());
    table.run(3);
    let [own] = table.drawn::<Flag>(GUEST)[..] else {
        panic!("only the guest's own flag is predicted");
    };
    let first_id = *table.world(GUEST).get::<UnitId>(own).unwrap();
    table.run(60);
    let flags = table.drawn::<Flag>(GUEST);
    assert_eq!(flags[1], own);
    assert_eq!(
        table.world(GUEST).resource::<Units>().entity(first_id),
        Some(flags[0])
    );
    for flag in flags {
        let flag = table.world(GUEST).entity(flag);
        assert_eq!(
            flag.get::<Sprite>().unwrap().0,
            flag.get::<Flag>().map(|it| it.0)
        );
    }
}

#[test]
fn a_rollback_marks_only_what_has_changed() {
    let mut table = yard();
    jostle(&mut table, 60);
    assert!(table.worlds(GUEST).stats().copies > 20);
    assert_eq!(table.world(GUEST).resource::<Counts>().vase_changes, 1);
    table.session(HOST).command(&Order::Guard).unwrap();
    jostle(&mut table, 60);
    assert_eq!(table.world(GUEST).resource::<Counts>().vase_changes, 2);
}

#[test]
fn a_drawn_entity_that_the_game_despawns_or_changes_is_put_right() {
    let mut table = yard();
    let vase = table.drawn::<Vase>(GUEST)[0];
    table.world(GUEST).despawn(vase);
    let runner = table.drawn::<Runner>(GUEST)[0];
    table.world(GUEST).get_mut::<Runner>(runner).unwrap().x = 77;
    table.world(GUEST).entity_mut(runner).insert(Flower);
    table.run(3);
    assert_eq!(vase_family(&mut table).len(), 4);
    assert_eq!(table.world(GUEST).get::<Runner>(runner).unwrap().x, 0);
    assert!(
        table.world(GUEST).entity(runner).contains::<Flower>(),
        "the game's own"
    );
    table.finish(HOST);
}

/// How far the guest draws a runner move in each frame.
fn steps(table: &mut Table<Yard>, runner: usize, frames: usize) -> Vec<f32> {
    let runner = table.drawn::<Runner>(GUEST)[runner];
    let x = |table: &mut Table<Yard>| {
        table
            .world(GUEST)
            .get::<Transform>(runner)
            .unwrap()
            .translation
            .x
    };
    let step = |_| {
        let before = x(table);
        table.frame();
        x(table) - before
    };
    (0..frames).map(step).collect()
}

fn longest(steps: &[f32]) -> f32 {
    steps.iter().fold(0.0, |most, step| step.abs().max(most))
}

#[test]
fn motion_is_even_between_ticks() {
    let mut table = yard();
    table.frame_time = FRAME * 60 / 144;
    (0..2).for_each(|peer| table.session(peer).set_input(&1).unwrap());
    table.run(600);
    for runner in 0..2 {
        let steps = steps(&mut table, runner, 144);
        let even = 10.0 * 60.0 / 144.0;
        assert!(
            steps.iter().all(|it| (it - even).abs() < 0.15 * even),
            "{steps:?}"
        );
    }
}

#[test]
fn a_correction_is_spread_over_frames() {
    let [eased, raw] = [Duration::from_millis(50), Duration::ZERO].map(|half_life| {
        let mut table = yard();
        table.world(GUEST).resource_mut::<Smoothing>().half_life = half_life;
        table.session(HOST).set_input(&1).unwrap();
        steps(&mut table, HOST, 90)
    });
    assert!(longest(&raw) > 90.0, "{raw:?}");
    assert!(longest(&eased) < longest(&raw) / 3.0, "{eased:?}");
    assert!(eased.iter().all(|&it| it >= 0.0), "{eased:?}");
    let [eased, raw]: [f32; 2] = [eased, raw].map(|it| it.iter().sum());
    assert!((eased - raw).abs() < 0.01, "they end at {eased} and {raw}");
}

#[test]
fn a_teleport_is_not_smoothed() {
    for leaper in [HOST, GUEST] {
        let mut table = yard();
        table.frame_time = FRAME / 3;
        table
            .world(GUEST)
            .resource_mut::<Smoothing>()
            .teleport_distance = 1000.0;
        table.session(leaper).command(&Order::Leap).unwrap();
        let mut steps = steps(&mut table, leaper, 120);
        steps.retain(|&it| it != 0.0);
        assert_eq!(steps, [5000.0]);
    }
}
