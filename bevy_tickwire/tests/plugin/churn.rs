//! Rules that change their entities at random, with each of Bevy's commands for that.

use bevy::ecs::entity_disabling::Disabled;
use bevy::ecs::query::Allow;
use bevy::prelude::*;
use bevy_tickwire::prelude::*;
use serde::{Deserialize, Serialize};
use tickwire::sim::{Link, Rng};

use crate::table::Table;

#[derive(Component, Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Mass(u64);

#[derive(Component, Debug, Clone, PartialEq, Serialize, Deserialize)]
#[require(Mass)]
struct Likes(#[entities] Vec<Entity>);

#[derive(Component, Debug, Clone, PartialEq, Serialize, Deserialize)]
#[component(immutable, storage = "SparseSet")]
struct Mark(u64);

#[derive(Component)]
#[relationship(relationship_target = Rider)]
struct Rides(Entity);

/// One to one.
#[derive(Component)]
#[relationship_target(relationship = Rides)]
struct Rider(Entity);

struct Churn;

impl Rules for Churn {
    type Input = ();
    type Command = u64;

    fn build(app: &mut App) {
        app.simulate_component::<Mass>()
            .simulate_component::<Likes>()
            .simulate_component::<Mark>()
            .simulate_relationship::<Rides>()
            .add_systems(Simulate, (grow, obey).chain());
    }
}

fn grow(mut masses: Query<&mut Mass>) {
    masses.iter_mut().for_each(|mut it| it.0 += 1);
}

fn obey(
    mut commands: Commands,
    orders: Res<PlayerCommands<Churn>>,
    units: Ordered<Entity>,
    parents: Query<&ChildOf>,
) {
    let Some((_, &seed)) = orders.iter().next() else {
        return;
    };
    let (mut rng, units) = (Rng::new(seed), Vec::from_iter(&units));
    if units.len() < 6 {
        commands.spawn((Mass(seed), children![Mark(seed), Mass(0)]));
        return;
    }
    let [one, other] = [(); 2].map(|()| units[rng.below(units.len() as u64) as usize]);
    let is_apart = one != other && parents.iter_ancestors(other).all(|it| it != one);
    let mut unit = commands.entity(one);
    match rng.below(13) {
        0 => unit.despawn(),
        1 => _ = unit.insert(Likes(vec![other, one])),
        2 => _ = unit.insert(Mark(seed)),
        3 => _ = unit.remove::<Mass>(),
        4 => _ = unit.remove::<ChildOf>(),
        5 => _ = unit.clone_and_spawn(),
        6 => _ = unit.retain::<Mass>(),
        7 => _ = unit.remove_with_requires::<Likes>(),
        8 => _ = unit.clear(),
        9 | 10 if is_apart => _ = commands.entity(other).insert_children(0, &[one]),
        _ if is_apart => _ = unit.insert(Rides(other)),
        _ => {}
    }
}

/// A line for each unit, worked out without the plugin's checksums or saves.
fn describe(world: &World) -> Vec<String> {
    let units = world.resource::<Units>();
    let id = |entity| units.id(entity);
    let describe = |unit: EntityRef| {
        let children = unit.get::<Children>().into_iter().flatten();
        let state = (
            (id(unit.id()), unit.get::<Mass>(), unit.get::<Mark>()),
            (unit.get::<Likes>()).map(|it| Vec::from_iter(it.0.iter().copied().map(id))),
            unit.get::<ChildOf>().map(|it| id(it.parent())),
            Vec::from_iter(children.copied().filter_map(id)),
            unit.get::<Rides>().map(|it| id(it.0)),
            unit.get::<Rider>().and_then(|it| id(it.0)),
        );
        format!("{state:?}")
    };
    let mut all = world.try_query_filtered::<EntityRef, With<UnitId>>();
    let all = all.iter_mut().flat_map(|it| it.iter(world));
    let mut lines: Vec<_> = all.map(describe).collect();
    lines.sort();
    lines
}

#[test]
fn every_way_to_change_an_entity_is_deterministic() {
    let test = DeterminismTest::<Churn>::new(MatchConfig::new(2), |turn| {
        turn.commands.push(turn.rng.below(1 << 32));
    });
    let test = test.with_stall(std::time::Duration::ZERO);
    test.with_ticks(100).run().unwrap();
}

#[test]
fn drawn_entities_follow_every_change_through_rollbacks() {
    for seed in 0..3 {
        let mut table = Table::<Churn>::new(seed, |_| {});
        table.check = |app| {
            let predicted = app.world().resource::<Worlds<Churn>>().predicted();
            assert_eq!(describe(app.world()), describe(predicted.world()));
        };
        table.host(MatchConfig::new(2).with_max_players(3));
        table.join(Link::wan());
        table.until_all(MatchState::Running);
        let mut rng = Rng::new(seed);
        for frame in 0..300 {
            if frame == 150 {
                table.join(Link::wan());
            }
            let peer = rng.below(2) as usize;
            table.session(peer).command(&rng.below(1 << 32)).unwrap();
            table.frame();
        }
        assert!(table.worlds(1).stats().corrections > 20);
        table.finish(0);
        for peer in 0..3 {
            let world = table.world(peer);
            let mut all = world.query_filtered::<&UnitId, Allow<Disabled>>();
            assert_eq!(all.iter(world).count(), describe(world).len());
        }
    }
}
