//! Runs each tick again in worlds that hold the same state in other ways, and finds the system that can tell.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ConditionWithAccess;
use tickwire::checksum::{self, Difference};
use tickwire::sim::Rng;
use tickwire::{Advance, MatchSettings, OwnedTick, Simulation};

use crate::mistake::Mistake;
use crate::rules::{Rules, RulesWorld, Simulate};
use crate::state::{Parts, Units};

/// How many more layouts are tried, to tell the order of a query from hidden state.
const FURTHER_LAYOUTS: u64 = 16;

/// One way to come by the world before a tick.
#[derive(Clone, Copy)]
enum Route {
    /// Running every tick from the start.
    Played,
    /// Copying into a new world, whose systems have never run, with a layout of this number.
    Copied(u64),
}

pub(super) struct Examiner<R: Rules> {
    settings: MatchSettings,
    shared: Rc<World>,
    history: Vec<OwnedTick<RulesWorld<R>>>,
}

impl<R: Rules> Examiner<R> {
    pub(super) fn new(settings: &MatchSettings, shared: &Rc<World>) -> Self {
        Self {
            settings: settings.clone(),
            shared: shared.clone(),
            history: Vec::new(),
        }
    }

    pub(super) fn started(&self, adjust: impl FnOnce(&mut World)) -> RulesWorld<R> {
        let mut world = RulesWorld::build(adjust);
        world.attach(&self.settings, &self.shared);
        world.set_up();
        world
    }

    pub(super) fn examine_start(&self, world: &RulesWorld<R>) -> Result<(), Mistake> {
        let other = self.started(|world| displace(world, 1));
        unmapped_entity(world, &other).map_or(Ok(()), Err)
    }

    /// Runs a tick on `world`.
    pub(super) fn examine_tick(
        &mut self,
        world: &mut RulesWorld<R>,
        tick: &Advance<'_, RulesWorld<R>>,
    ) -> Result<(), Mistake> {
        let first = 2 * tick.tick().get();
        let twins = [first, first + 1].map(|layout| (layout, laid_out(world, layout, |_| {})));
        world.advance(tick);
        let expected = sums(world);
        for (layout, mut twin) in twins {
            twin.advance(tick);
            if sums(&twin) != expected {
                return Err(unmapped_entity(world, &twin)
                    .unwrap_or_else(|| self.diagnose(world, tick, Route::Copied(layout))));
            }
        }
        self.history.push(tick.to_owned_tick());
        Ok(())
    }

    fn diagnose(
        &self,
        played: &RulesWorld<R>,
        tick: &Advance<'_, RulesWorld<R>>,
        odd: Route,
    ) -> Mistake {
        let whole = |route| self.outcome(route, tick, usize::MAX);
        let again = whole(Route::Played);
        if sums(&again) != sums(played) {
            return Mistake::Unrepeatable(first_difference(played, &again));
        }
        let odd_sums = sums(&whole(odd));
        let mut others = (0..FURTHER_LAYOUTS).map(Route::Copied);
        if let Some(other) = others.find(|&it| sums(&whole(it)) != odd_sums) {
            let (system, difference) = self.culprit([other, odd], tick);
            return Mistake::QueryOrder { system, difference };
        }
        let (system, difference) = self.culprit([Route::Played, odd], tick);
        Mistake::HiddenState { system, difference }
    }

    /// A system before which the two routes agree and after which they don't, and how they then differ.
    fn culprit(
        &self,
        routes: [Route; 2],
        tick: &Advance<'_, RulesWorld<R>>,
    ) -> (Option<String>, String) {
        let names = system_names(&RulesWorld::<R>::default());
        let after = |count| routes.map(|route| self.outcome(route, tick, count));
        let counts = Vec::from_iter(0..=names.len());
        let count = counts.partition_point(|&count| {
            let [left, right] = after(count);
            sums(&left) == sums(&right)
        });
        let [left, right] = after(count);
        let system = count.checked_sub(1).and_then(|index| names.get(index));
        (system.cloned(), first_difference(&left, &right))
    }

    /// The world after so many of the tick's systems.
    fn outcome(
        &self,
        route: Route,
        tick: &Advance<'_, RulesWorld<R>>,
        systems: usize,
    ) -> RulesWorld<R> {
        let allowance = Arc::new(AtomicUsize::new(usize::MAX));
        let mut world = self.started(|world| gate(world, &allowance));
        (self.history.iter()).for_each(|tick| world.advance(&tick.as_advance()));
        if let Route::Copied(layout) = route {
            world = laid_out(&world, layout, |world| gate(world, &allowance));
        }
        allowance.store(systems, Relaxed);
        world.advance(tick);
        world
    }
}

/// Has each system of the tick take one from `allowance`, and be skipped if none is left.
fn gate(world: &mut World, allowance: &Arc<AtomicUsize>) {
    world.schedule_scope(Simulate, |_, schedule| {
        let systems = &mut schedule.graph_mut().systems;
        for key in Vec::from_iter(systems.iter().map(|(key, ..)| key)) {
            let allowance = allowance.clone();
            let take =
                move || (allowance.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1))).is_ok();
            let condition = ConditionWithAccess::new(Box::new(IntoSystem::into_system(take)));
            if let Some(conditions) = systems.get_conditions_mut(key) {
                conditions.push(condition);
            }
        }
    });
}

/// The systems that [`gate`] counts, in the order in which they run.
fn system_names<R: Rules>(world: &RulesWorld<R>) -> Vec<String> {
    // Bevy adds systems that apply commands, later than the gates and so without one.
    let mut own = Vec::new();
    RulesWorld::<R>::build(|world| {
        world.schedule_scope(Simulate, |_, schedule| {
            own.extend(schedule.graph().systems.iter().map(|(key, ..)| key));
        });
    });
    let schedule = world.world().resource::<Schedules>().get(Simulate);
    let systems = schedule
        .and_then(|it| it.systems().ok())
        .into_iter()
        .flatten();
    let systems = systems.filter(|(key, _)| own.contains(key));
    (systems.map(|(_, it)| it.name().shortname().to_string())).collect()
}

/// A new world with the same state. Even layouts store the units in reverse, and odd ones at random.
fn laid_out<R: Rules>(
    source: &RulesWorld<R>,
    layout: u64,
    adjust: impl FnOnce(&mut World),
) -> RulesWorld<R> {
    let mut rng = Rng::new(layout);
    let mut copy = RulesWorld::build(|world| {
        displace(world, 1 + rng.below(15));
        adjust(world);
    });
    copy.copy(source, |units| {
        units.reverse();
        if layout % 2 == 1 {
            (1..units.len()).for_each(|it| units.swap(it, rng.below(it as u64 + 1) as usize));
        }
    });
    copy
}

/// Shifts the world's entities and archetypes by up to 15. A query visits archetypes in the order of their hashes.
fn displace(world: &mut World, count: u64) {
    #[derive(Component)]
    struct Filler<const BIT: u64>;

    fn mark<const BIT: u64>(entity: &mut EntityWorldMut<'_>, bits: u64) {
        if bits & BIT != 0 {
            entity.insert(Filler::<BIT>);
        }
    }

    for bits in 1..=count {
        let mut entity = world.spawn_empty();
        for mark in [mark::<1>, mark::<2>, mark::<4>, mark::<8>] {
            mark(&mut entity, bits);
        }
        // Unlike `despawn`, this keeps its index from being used again.
        entity.despawn_no_free();
    }
}

fn sums<R: Rules>(world: &RulesWorld<R>) -> Vec<Option<u64>> {
    let mut sums = Vec::new();
    world.show(Parts::Sums(&mut sums));
    sums
}

fn differences<R: Rules>(left: &RulesWorld<R>, right: &RulesWorld<R>) -> Vec<Difference> {
    let [left, right] = [left, right].map(|world| {
        let mut dumps = Vec::new();
        world.show(Parts::Dumps(&mut dumps));
        dumps
    });
    let pairs = left.iter().zip(&right);
    let diffs =
        pairs.filter_map(|(left, right)| Some(checksum::diff(left.as_ref()?, right.as_ref()?)));
    diffs.flat_map(|it| it.differences().to_vec()).collect()
}

fn first_difference<R: Rules>(left: &RulesWorld<R>, right: &RulesWorld<R>) -> String {
    let first = differences(left, right).into_iter().next();
    first.map_or("a part too large to compare".into(), |it| it.to_string())
}

/// A field whose two values are each world's own entity for the same unit.
fn unmapped_entity<R: Rules>(left: &RulesWorld<R>, right: &RulesWorld<R>) -> Option<Mistake> {
    let unit = |world: &RulesWorld<R>, value: Option<&str>| {
        let entity = Entity::try_from_bits(value?.parse().ok()?)?;
        world.world().resource::<Units>().id(entity)
    };
    let found = differences(left, right).into_iter().find(|it| {
        let unit_on_left = unit(left, it.left());
        unit_on_left.is_some() && unit_on_left == unit(right, it.right())
    });
    found.map(|it| Mistake::UnmappedEntity(it.path().to_owned()))
}
