//! The determinism test, against rules with one planted mistake each.

use std::collections::HashSet;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use bevy::ecs::lifecycle::HookContext;
use bevy::ecs::world::DeferredWorld;
use bevy::prelude::*;
use bevy_tickwire::prelude::*;
use bevy_tickwire::{Mistake, RulesWorld, TestFailure};
use serde::{Deserialize, Serialize};

use crate::skirmish::{self, Damage, Skirmish};
use crate::table::Table;

#[derive(Component, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Health {
    value: i32,
}

#[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
struct Armour;

#[derive(Component, Default)]
struct Poison(i32);

#[derive(Resource, Default)]
struct Score(i32);

/// Rules with three units, between two sound systems, and whatever the block adds.
macro_rules! rules {
    ($name:ident, $app:ident => $build:expr) => {
        struct $name;

        impl Rules for $name {
            type Input = ();
            type Command = ();

            fn build($app: &mut App) {
                base($app);
                $build;
            }
        }
    };
}

#[derive(SystemSet, Debug, Clone, PartialEq, Eq, Hash)]
struct Planted;

fn base(app: &mut App) {
    let spawn = |mut commands: Commands| {
        commands.spawn_batch([10, 20, 30].map(|value| Health { value }));
    };
    app.simulate_component::<Health>()
        .simulate_component::<Armour>()
        .add_systems(Setup, spawn.before(Planted))
        .add_systems(Simulate, (heal.before(Planted), rot.after(Planted)));
}

fn heal(mut all: Query<&mut Health>) {
    all.iter_mut().for_each(|mut it| it.value += 2);
}

fn rot(mut all: Query<&mut Health>) {
    all.iter_mut().for_each(|mut it| it.value -= 1);
}

fn test<R: Rules>() -> Result<u64, TestFailure> {
    let test = DeterminismTest::<R>::new(MatchConfig::new(2), |_| {});
    test.with_ticks(40).with_stall(Duration::ZERO).run()
}

#[track_caller]
fn assert_named<R: Rules>(words: &[&str]) -> Mistake {
    let failure = test::<R>().unwrap_err();
    let text = failure.to_string();
    assert!(words.iter().all(|it| text.contains(it)), "{text}");
    failure.mistake().expect(&text).clone()
}

#[test]
fn sound_rules_pass() {
    let config = MatchConfig::new(2).with_max_players(3);
    let test = DeterminismTest::<Skirmish>::new(config, |turn| {
        let (pace, order) = skirmish::play(turn.rng);
        turn.input = pace;
        turn.commands.extend(order);
    });
    let test = test.with_resource(Damage(3)).with_stall(Duration::ZERO);
    test.with_ticks(120).run().unwrap();
}

#[test]
fn a_shared_resource_that_the_test_lacks_is_named() {
    let failure = test::<Skirmish>().unwrap_err().to_string();
    assert!(
        failure.contains("`Damage`; give it with with_resource"),
        "{failure}"
    );
}

#[test]
fn an_unregistered_component_is_named_with_the_system_that_reads_it() {
    fn suffer(mut all: Query<(&mut Health, &Poison)>) {
        all.iter_mut()
            .for_each(|(mut it, poison)| it.value -= poison.0);
    }
    rules!(Read, app => app.add_systems(Simulate, suffer.in_set(Planted)));
    let mistake = assert_named::<Read>(&["`suffer` uses `Poison`"]);
    assert!(matches!(mistake, Mistake::Unregistered { .. }));

    fn look(_: Query<&GlobalTransform>) {}
    rules!(Global, app => app.simulate_component::<Transform>().add_systems(Simulate, look));
    assert_named::<Global>(&["`look` uses `GlobalTransform`"]);

    fn filter(_: Query<Entity, With<Poison>>) {}
    rules!(Filter, app => app.add_systems(Simulate, filter));
    assert_named::<Filter>(&["`filter` uses `Poison`"]);
}

#[test]
fn unregistered_state_is_named_when_no_parameter_shows_it() {
    fn infect(mut commands: Commands, info: Res<MatchInfo>) {
        if info.tick().get() == 20 {
            commands.spawn((Armour, Poison(1)));
        }
    }
    rules!(Inserted, app => app.add_systems(Simulate, infect));
    assert_named::<Inserted>(&["tick 21", "a rule uses `Poison`"]);

    fn count(world: &mut World) {
        world.resource_mut::<Score>().0 += 1;
    }
    rules!(Changed, app => app.init_resource::<Score>().add_systems(Simulate, count.in_set(Planted)));
    assert_named::<Changed>(&["`Score`"]);

    rules!(Empty, app => app.add_systems(Simulate, |mut commands: Commands| _ = commands.spawn_empty()));
    assert_eq!(assert_named::<Empty>(&["tick 1"]), Mistake::EmptyEntity);

    fn watch(mut commands: Commands) {
        commands.spawn(Armour).observe(|_: On<Add, Health>| {});
    }
    rules!(Watched, app => app.add_systems(Simulate, watch));
    assert_named::<Watched>(&["`ObservedBy`"]);
}

#[test]
fn constants_and_declared_scratch_pass() {
    fn gather(mut score: ResMut<Score>, all: Query<&Health>) {
        score.0 = all.iter().map(|it| it.value).sum();
    }
    fn spread(score: Res<Score>, damage: Res<Damage>, mut all: Query<&mut Health>) {
        all.iter_mut()
            .for_each(|mut it| it.value += score.0 % damage.0);
    }
    rules!(Fresh, app => app.init_resource::<Score>().allow_scratch::<Score>().insert_resource(Damage(7))
        .add_systems(Simulate, (gather, spread).chain().in_set(Planted)));
    test::<Fresh>().unwrap();

    rules!(Stale, app => app.init_resource::<Score>().allow_scratch::<Score>().insert_resource(Damage(7))
        .add_systems(Simulate, (spread, gather).chain().in_set(Planted)));
    assert_named::<Stale>(&["`spread` depends on state that is not saved"]);
}

#[test]
fn query_order_is_named() {
    fn hit_first(mut all: Query<&mut Health>) {
        all.iter_mut().next().unwrap().value -= 1;
    }
    rules!(Rows, app => app.add_systems(Simulate, hit_first.in_set(Planted)));
    let mistake = assert_named::<Rows>(&["`hit_first`", "Health[unit ", "Ordered"]);
    assert!(matches!(mistake, Mistake::QueryOrder { .. }));

    // Each unit is alone in its archetype.
    fn diversify(mut commands: Commands, all: Ordered<Entity, With<Health>>) {
        let all: Vec<_> = all.iter().collect();
        commands.entity(all[0]).despawn();
        commands.entity(all[1]).insert(Armour);
    }
    rules!(Tables, app => app.add_systems(Setup, diversify.in_set(Planted))
        .add_systems(Simulate, hit_first.in_set(Planted)));
    assert_named::<Tables>(&["`hit_first` depends on the order"]);

    fn clone_all(mut commands: Commands, all: Query<&Health>, info: Res<MatchInfo>) {
        if info.tick().get() == 5 {
            all.iter().for_each(|it| _ = commands.spawn(it.clone()));
        }
    }
    rules!(Spawns, app => app.add_systems(Simulate, clone_all.in_set(Planted)));
    assert_named::<Spawns>(&["tick 6", "`clone_all` depends on the order"]);

    fn hit_oldest(mut all: Ordered<&mut Health>) {
        all.iter_mut().next().unwrap().value -= 1;
    }
    rules!(Cured, app => app.add_systems(Simulate, hit_oldest.in_set(Planted)));
    test::<Cured>().unwrap();
}

#[test]
fn local_state_and_change_detection_are_named() {
    fn storm(mut cooldown: Local<u8>, mut all: Query<&mut Health>) {
        *cooldown = (*cooldown + 1) % 25;
        if *cooldown == 0 {
            all.iter_mut().for_each(|mut it| it.value -= 5);
        }
    }
    rules!(Counter, app => app.add_systems(Simulate, storm.in_set(Planted)));
    let mistake = assert_named::<Counter>(&["tick 25", "`storm`", "`Local`"]);
    assert!(matches!(mistake, Mistake::HiddenState { .. }));

    fn greet(mut new: Query<&mut Health, Added<Health>>) {
        new.iter_mut().for_each(|mut it| it.value += 100);
    }
    rules!(Greeter, app => app.add_systems(Simulate, greet.in_set(Planted)));
    assert_named::<Greeter>(&["`greet` depends on state", "`Added`"]);
}

#[test]
fn two_unordered_systems_are_named() {
    fn double(mut all: Query<&mut Health>) {
        all.iter_mut().for_each(|mut it| it.value *= 2);
    }
    fn cap(mut all: Query<&mut Health>) {
        all.iter_mut().for_each(|mut it| it.value %= 100);
    }
    rules!(Race, app => app.add_systems(Simulate, (double, cap).in_set(Planted)));
    let mistake = assert_named::<Race>(&["`cap` and `double`", "`Health`"]);
    assert!(matches!(mistake, Mistake::Unordered { .. }));

    fn arm(mut commands: Commands) {
        commands.spawn(Armour);
    }
    fn breed(mut commands: Commands) {
        commands.spawn(Health::default());
    }
    rules!(Spawners, app => app.add_systems(Simulate, (arm, breed)));
    assert_named::<Spawners>(&["`arm` and `breed`", "`Commands`"]);
}

#[test]
fn an_entity_field_without_its_attribute_is_named() {
    #[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
    struct Chase {
        prey: Entity,
    }
    fn aim(mut commands: Commands, all: Ordered<Entity, With<Health>>) {
        commands.spawn_batch(all.iter().next().map(|prey| Chase { prey }));
    }
    rules!(Early, app => app.simulate_component::<Chase>().add_systems(Setup, aim.in_set(Planted)));
    assert_named::<Early>(&["`Chase[unit 4].prey`", "#[entities]"]);
    rules!(Late, app => app.simulate_component::<Chase>().add_systems(Simulate, aim));
    assert_named::<Late>(&["`Chase[unit 4].prey`", "#[entities]"]);
}

#[test]
fn a_static_is_found() {
    static RUNS: AtomicI32 = AtomicI32::new(0);
    fn drift(mut all: Query<&mut Health>) {
        let runs = RUNS.fetch_add(1, Ordering::Relaxed);
        all.iter_mut().for_each(|mut it| it.value += runs);
    }
    rules!(Static, app => app.add_systems(Simulate, drift.in_set(Planted)));
    assert_named::<Static>(&["Health[unit 1].value", "a static"]);
}

#[test]
fn a_field_that_the_save_skips_is_found() {
    #[derive(Resource, Clone, Default, PartialEq, Serialize, Deserialize)]
    struct Streak(#[serde(skip)] i32, u8);
    fn grow(mut streak: ResMut<Streak>) {
        streak.0 += 1;
        streak.1 = streak.0 as u8;
    }
    rules!(Skips, app => app.simulate_resource::<Streak>().init_resource::<Streak>().add_systems(Simulate, grow));
    let failure = test::<Skips>().unwrap_err();
    assert!(
        failure.trial().differences()[0]
            .path()
            .starts_with("Streak"),
        "{failure}"
    );
}

#[test]
fn hash_tables_and_hooks_that_spawn_pass() {
    #[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
    #[component(on_add = escort)]
    struct Knight(HashSet<u64>);
    fn escort(mut world: DeferredWorld, context: HookContext) {
        world.commands().spawn((Armour, ChildOf(context.entity)));
    }
    fn dub(mut commands: Commands, info: Res<MatchInfo>) {
        if info.tick().get().is_multiple_of(9) {
            commands.spawn(Knight((0..20).collect()));
        }
    }
    rules!(Hooked, app => app.simulate_component::<Knight>().add_systems(Simulate, dub));
    test::<Hooked>().unwrap();
}

#[test]
fn observers_take_no_copy_or_load_for_play() {
    fn bless(add: On<Add, Health>, mut all: Query<&mut Health>) {
        all.get_mut(add.entity).unwrap().value += 100;
    }
    fn mourn(_: On<Remove, Health>, mut commands: Commands) {
        commands.spawn(Health::default());
    }
    fn reap(mut commands: Commands, all: Ordered<Entity, With<Health>>) {
        commands.entity(all.iter().next().unwrap()).despawn();
    }
    rules!(Observed, app => app.add_observer(bless).add_observer(mourn).add_systems(Simulate, reap.in_set(Planted)));
    let mut most = 0;
    let test = DeterminismTest::<Observed>::new(MatchConfig::new(1), |turn| {
        let mut all = turn.world.try_query::<&Health>().unwrap();
        most = all
            .iter(turn.world)
            .fold(most, |most, it| it.value.max(most));
    });
    test.with_ticks(20)
        .with_stall(Duration::ZERO)
        .run()
        .unwrap();
    assert!((130..140).contains(&most), "each is blessed once: {most}");
}

#[test]
fn one_shot_systems_and_schedules_within_a_tick_pass() {
    #[derive(bevy::ecs::schedule::ScheduleLabel, Debug, Clone, PartialEq, Eq, Hash)]
    struct Substep;
    fn nest(world: &mut World) {
        world.run_schedule(Substep);
        world.run_system_cached(heal).unwrap();
    }
    rules!(Nested, app => app.add_systems(Substep, rot).add_systems(Simulate, nest.in_set(Planted)));
    test::<Nested>().unwrap();
}

#[test]
fn a_real_match_tells_of_each_mistake_once_and_goes_on() {
    fn count(mut score: ResMut<Score>) {
        score.0 += 1;
    }
    rules!(Ported, app => app.init_resource::<Score>().add_systems(Simulate, count).add_systems(FixedUpdate, heal));
    let mut table = Table::<Ported>::new(1, |_| {});
    table.offline(MatchConfig::new(1));
    table.run(30);
    let mut told: Vec<_> = table
        .heard::<SessionError>(0)
        .iter()
        .map(|it| it.to_string())
        .collect();
    told.sort();
    assert_eq!(told.len(), 2, "{told:?}");
    assert!(told[0].contains("`FixedUpdate`") && told[1].contains("`count` uses `Score`"));
    assert_eq!(table.state(0), MatchState::Running);
}

#[test]
fn rules_that_cannot_run_end_the_session_with_the_reason() {
    mod other {
        #[derive(super::Component, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct Health;
    }
    fn ends<R: Rules>(words: &str) {
        let mut table = Table::<R>::new(1, |_| {});
        table.offline(MatchConfig::new(1));
        table.until_all(MatchState::Ended);
        let told = table.heard::<SessionError>(0)[0].to_string();
        assert!(told.contains(words), "{told}");
    }
    rules!(Twins, app => app.simulate_component::<other::Health>());
    ends::<Twins>("the name `Health` is taken");
    rules!(Long, app => app.simulate_component_as::<other::Health>(&"x".repeat(65)));
    ends::<Long>("over 64 bytes");
    rules!(Mixed, app => app.simulate_component::<skirmish::Tally>());
    ends::<Mixed>("`Tally` is a resource");
    rules!(Circle, app => app.add_systems(Simulate, (|| {}).before(heal).after(rot)));
    ends::<Circle>("cycle");
    rules!(Renamed, app => app.simulate_component_as::<other::Health>("Other").simulate_component::<Health>());
    test::<Renamed>().unwrap();
}

#[test]
fn a_reference_to_a_despawned_unit_or_to_none_is_the_same_in_every_world() {
    #[derive(Component, Clone, PartialEq, Serialize, Deserialize)]
    struct Aim(#[entities] [Entity; 2]);

    fn aim(mut commands: Commands) {
        let prey = commands.spawn(Armour).id();
        commands.spawn((Aim([prey, Entity::PLACEHOLDER]), Health::default()));
        commands.entity(prey).despawn();
    }
    fn strike(mut commands: Commands, aim: Single<&Aim>) {
        let [prey, none] = aim.0;
        assert!(commands.get_entity(prey).is_err());
        assert_ne!(prey, Entity::PLACEHOLDER);
        assert_eq!(none, Entity::PLACEHOLDER);
    }
    rules!(Stale, app => app.simulate_component::<Aim>()
        .add_systems(Setup, aim.in_set(Planted))
        .add_systems(Simulate, strike));
    test::<Stale>().unwrap();
}

#[test]
fn a_resource_that_is_both_shared_and_simulated_is_refused() {
    #[derive(Resource, Clone, PartialEq, Serialize, Deserialize)]
    struct Level(u8);

    rules!(Shared, app => app.share_resource::<Level>().simulate_resource::<Level>());
    rules!(Simulated, app => app.simulate_resource::<Level>().share_resource::<Level>());
    for mistakes in [
        RulesWorld::<Shared>::default().mistakes(),
        RulesWorld::<Simulated>::default().mistakes(),
    ] {
        let is_named = |text: &str| text.starts_with("`Level` is both shared and simulated");
        assert!(matches!(mistakes, [Mistake::Invalid(text)] if is_named(text)));
    }
}
