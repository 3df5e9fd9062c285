//! The rules' schedules, and the check that their systems have one order.

use std::sync::mpsc::{Sender, channel};

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::graph::DiGraph;
use bevy_ecs::schedule::{
    FlattenedDependencies, NodeId, ScheduleBuildError, ScheduleBuildPass, ScheduleGraph,
    ScheduleLabel, SingleThreadedExecutor, SystemKey, SystemSetKey,
};
use bevy_platform::hash::FixedHasher;
use indexmap::IndexSet;

use crate::mistake::Mistake;

/// The rules' schedule that makes a new world, before the first tick. It does not run for a world that is loaded.
#[derive(ScheduleLabel, Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Setup;

/// The rules' schedule that runs one tick. With prediction, a tick may run many times.
#[derive(ScheduleLabel, Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Simulate;

/// Makes a schedule ready to run, and returns what is wrong with its order.
pub(super) fn prepare(world: &mut World, schedule: &mut Schedule) -> Vec<Mistake> {
    let label = schedule.label();
    let never_run = [
        PreStartup.intern(),
        Startup.intern(),
        PostStartup.intern(),
        First.intern(),
        PreUpdate.intern(),
        FixedPreUpdate.intern(),
        FixedUpdate.intern(),
        FixedPostUpdate.intern(),
        Update.intern(),
        PostUpdate.intern(),
        Last.intern(),
    ];
    if never_run.contains(&label) && schedule.systems_len() > 0 {
        return vec![Mistake::WrongSchedule(format!("{label:?}"))];
    }
    // Threads would apply commands in the order in which they finish, and cost more than most ticks do.
    schedule.set_executor(SingleThreadedExecutor::new());
    let (sender, spawners) = channel();
    schedule.add_build_pass(UnorderedSpawners(sender));
    if let Err(error) = schedule.initialize(world) {
        return vec![Mistake::Invalid(error.to_string(schedule.graph(), world))];
    }
    schedule.remove_build_pass::<UnorderedSpawners>();

    let name = |key| {
        let mut systems = schedule.systems().into_iter().flatten();
        let system = systems.find(|&(other, _)| other == key);
        system.map_or_else(String::new, |(_, it)| it.name().shortname().to_string())
    };
    let unordered = |first, second, shared| {
        let mut names = [name(first), name(second)];
        names.sort();
        let [first, second] = names;
        Mistake::Unordered {
            first,
            second,
            shared,
        }
    };
    let conflicts = schedule.graph().conflicting_systems().iter();
    let conflicts = conflicts.map(|(first, second, ids)| {
        let names = ids.iter().filter_map(|&id| world.components().get_name(id));
        let names: Vec<_> = names.map(|it| format!("`{}`", it.shortname())).collect();
        let shared = (!names.is_empty()).then(|| names.join(", "));
        unordered(*first, *second, shared.unwrap_or("the whole world".into()))
    });
    let spawners =
        (spawners.try_iter()).map(|(first, second)| unordered(first, second, "`Commands`".into()));
    conflicts.chain(spawners).collect()
}

/// Finds two systems with `Commands` and no order. Bevy sees no conflict there, but units are numbered in the order
/// in which they are spawned.
#[derive(Debug)]
struct UnorderedSpawners(Sender<(SystemKey, SystemKey)>);

impl ScheduleBuildPass for UnorderedSpawners {
    type EdgeOptions = ();

    fn add_dependency(&mut self, _: NodeId, _: NodeId, _: Option<&()>) {}

    fn collapse_set(
        &mut self,
        _: SystemSetKey,
        _: &IndexSet<SystemKey, FixedHasher>,
        _: &DiGraph<NodeId>,
    ) -> impl Iterator<Item = (NodeId, NodeId)> {
        std::iter::empty()
    }

    fn build(
        &mut self,
        _: &mut World,
        graph: &mut ScheduleGraph,
        mut order: FlattenedDependencies<'_>,
    ) -> Result<(), ScheduleBuildError> {
        let order = (order.analyze()).map_err(ScheduleBuildError::FlatDependencySort)?;
        let can_spawn = |key| {
            let is_excused = graph.ambiguous_with_all.contains(&NodeId::System(key));
            !is_excused && graph.systems.get(key).is_some_and(System::has_deferred)
        };
        for &(first, second) in order.disconnected() {
            if can_spawn(first) && can_spawn(second) {
                _ = self.0.send((first, second));
            }
        }
        Ok(())
    }
}
