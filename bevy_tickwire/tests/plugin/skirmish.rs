//! A game with a little of everything that the plugin keeps. `golden/` was written by it, so it can't change.

use std::collections::HashMap;
use std::time::Duration;

use bevy::ecs::entity::MapEntities;
use bevy::prelude::*;
use bevy_tickwire::prelude::*;
use serde::{Deserialize, Serialize};
use tickwire::sim::Rng;

#[derive(Component, Debug, Clone, PartialEq, Serialize, Deserialize)]
#[component(immutable)]
pub struct Owner(pub PlayerId);

#[derive(Component, Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub value: i32,
}

#[derive(Component, Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[component(storage = "SparseSet")]
pub struct Shield;

/// The rules take the shield off and put it on, so a copy must not bring it back for being required.
#[derive(Component, Debug, Clone, PartialEq, Serialize, Deserialize)]
#[require(Shield, Transform)]
pub struct Hero;

#[derive(Component, Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Missile {
    #[entities]
    pub target: Entity,
    pub ticks: u8,
}

/// A child of the hero who was hit.
#[derive(Component, Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scar(pub u64);

#[derive(Component)]
#[relationship(relationship_target = Launched)]
pub struct LaunchedBy(pub Entity);

#[derive(Component)]
#[relationship_target(relationship = LaunchedBy)]
pub struct Launched(Vec<Entity>);

#[derive(Resource, MapEntities, Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub launches: u32,
    #[entities]
    pub last_hit: Option<Entity>,
}

/// Exists only after the first hit.
#[derive(Resource, Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FirstBlood(pub Duration);

#[derive(Resource, Clone)]
pub struct Damage(pub i32);

#[derive(Message)]
struct Impact(Entity);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Order {
    Fire,
    ToggleShield,
}

pub struct Skirmish;

impl Rules for Skirmish {
    type Input = i8;
    type Command = Order;

    fn build(app: &mut App) {
        app.simulate_component::<Owner>()
            .simulate_component::<Health>()
            .simulate_component::<Shield>()
            .simulate_component::<Hero>()
            .simulate_component::<Missile>()
            .simulate_component::<Scar>()
            .simulate_component::<Transform>()
            .simulate_relationship::<LaunchedBy>()
            .simulate_resource::<Tally>()
            .simulate_resource::<FirstBlood>()
            .share_resource::<Damage>()
            .draw_at::<&Transform>(|it| *it)
            .init_resource::<Tally>()
            .add_message::<Impact>()
            .add_observer(|_: On<Add, Missile>, mut tally: ResMut<Tally>| tally.launches += 1)
            .add_systems(Simulate, (seat, walk, obey, fly, wound).chain());
    }
}

fn seat(mut commands: Commands, roster: Res<Roster>, heroes: Query<(Entity, &Owner)>) {
    for (hero, _) in heroes.iter().filter(|it| roster.get(it.1.0).is_none()) {
        commands.entity(hero).despawn();
    }
    for player in roster.joined() {
        commands.spawn((Hero, Owner(player), Health { value: 1000 }));
    }
}

fn walk(
    time: Res<Time>,
    inputs: Res<PlayerInputs<Skirmish>>,
    mut heroes: Query<(&Owner, &mut Transform)>,
) {
    for (owner, mut place) in &mut heroes {
        let pace = inputs.get(owner.0).copied().unwrap_or_default();
        place.translation.x += f32::from(pace) * 60.0 * time.delta_secs();
    }
}

fn obey(
    mut commands: Commands,
    orders: Res<PlayerCommands<Skirmish>>,
    heroes: Ordered<(Entity, &Owner, Has<Shield>)>,
) {
    for (player, order) in orders.iter() {
        let Some((hero, _, has_shield)) = heroes.iter().find(|it| it.1.0 == player) else {
            continue;
        };
        let target = heroes.iter().map(|it| it.0).find(|&it| it != hero);
        let target = target.unwrap_or(hero);
        match order {
            Order::Fire => _ = commands.spawn((Missile { target, ticks: 12 }, LaunchedBy(hero))),
            Order::ToggleShield if has_shield => _ = commands.entity(hero).remove::<Shield>(),
            Order::ToggleShield => _ = commands.entity(hero).insert(Shield),
        }
    }
}

fn fly(
    mut commands: Commands,
    mut missiles: Ordered<(Entity, &mut Missile)>,
    mut impacts: MessageWriter<Impact>,
) {
    for (entity, mut missile) in &mut missiles {
        missile.ticks -= 1;
        if missile.ticks == 0 {
            impacts.write(Impact(missile.target));
            commands.entity(entity).despawn();
        }
    }
}

fn wound(
    mut commands: Commands,
    mut impacts: MessageReader<Impact>,
    mut heroes: Query<(&mut Health, Option<&Children>), Without<Shield>>,
    (info, time, damage): (Res<MatchInfo>, Res<Time>, Res<Damage>),
    mut tally: ResMut<Tally>,
) {
    for &Impact(hero) in impacts.read() {
        let Ok((mut health, scars)) = heroes.get_mut(hero) else {
            continue;
        };
        health.value -= damage.0;
        if tally.last_hit.replace(hero).is_none() {
            commands.insert_resource(FirstBlood(time.elapsed()));
        }
        // The newest goes in front, so that the order of children is not that of their ids.
        let scar = commands.spawn(Scar(info.tick().get())).id();
        commands.entity(hero).insert_children(0, &[scar]);
        if let Some(&oldest) = scars.and_then(|it| it.get(3)) {
            commands.entity(oldest).try_despawn();
        }
    }
}

pub fn play(rng: &mut Rng) -> (Option<i8>, Option<Order>) {
    let pace = rng.chance(0.15).then(|| rng.below(3) as i8 - 1);
    let order = match rng.below(40) {
        0 => Some(Order::ToggleShield),
        1..=5 => Some(Order::Fire),
        _ => None,
    };
    (pace, order)
}

/// Has an app play by itself.
pub fn bot(app: &mut App) {
    let act = |mut session: ResMut<ActiveSession<Skirmish>>, mut rng: Local<Option<Rng>>| {
        let player = session.local_player();
        if let Some(player) = player.filter(|_| session.state() == tickwire::State::Running) {
            let (pace, order) = play(rng.get_or_insert_with(|| Rng::new(player.index() as u64)));
            pace.inspect(|it| session.set_input(it).unwrap());
            order.inspect(|it| session.command(it).unwrap());
        }
    };
    app.insert_resource(Damage(3)).add_systems(ReadInput, act);
}

/// Asserts that an app's drawn entities show its predicted world.
pub fn check_drawn(app: &mut App) {
    let app = app.world();
    if app.contains_resource::<Tally>() {
        let predicted = app.resource::<Worlds<Skirmish>>().predicted();
        assert_eq!(describe(app), describe(predicted.world()));
    }
}

/// The state, worked out without the plugin's checksums or saves.
pub fn describe(world: &World) -> HashMap<Option<UnitId>, String> {
    let id = |entity| world.get::<UnitId>(entity).copied();
    // Drawn entities that wait for a correction are disabled, and a query leaves them out.
    let mut units = world.try_query::<(Entity, &UnitId)>();
    let units: HashMap<_, _> = units.iter_mut().flat_map(|it| it.iter(world)).collect();
    let live = |entity| id(entity).filter(|_| units.contains_key(&entity));
    let ids = |list: &[Entity]| Vec::from_iter(list.iter().filter_map(|&it| live(it)));
    let tally = world.resource::<Tally>();
    let resources = (
        tally.launches,
        tally.last_hit.map(live),
        world.get_resource::<FirstBlood>(),
        world.resource::<Roster>(),
    );
    let describe = |unit: EntityRef| {
        let state = (
            (
                unit.get::<Owner>(),
                unit.get::<Health>(),
                unit.get::<Shield>(),
            ),
            (unit.get::<Hero>(), unit.get::<Scar>()),
            unit.get::<Missile>().map(|it| (live(it.target), it.ticks)),
            unit.get::<ChildOf>().map(|it| live(it.parent())),
            unit.get::<Children>().map_or(Vec::new(), |it| ids(it)),
            unit.get::<LaunchedBy>().map(|it| live(it.0)),
            unit.get::<Launched>().map_or(Vec::new(), |it| ids(&it.0)),
        );
        format!("{state:?}")
    };
    let units = (units.iter()).map(|(&entity, &&id)| (Some(id), describe(world.entity(entity))));
    units.chain([(None, format!("{resources:?}"))]).collect()
}
