//! One copy of a game's state, with the systems that run it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bevy_app::{App, First};
use bevy_ecs::change_detection::Tick;
use bevy_ecs::message::MessageRegistry;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use bevy_transform::components::Transform;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use tickwire::{Advance, Error, Game, Inspect, MatchSettings, Simulation};

use super::app::RulesApp;
use super::audit::Audit;
use super::effects::EffectKey;
use super::muting::muted;
use super::registry::Registry;
use super::roster::Roster;
use super::schedules::{self, Setup, Simulate};
use super::tick::{self, MatchInfo, Rules};
use crate::mistake::Mistake;
use crate::state::{EntityTable, Parts, SavedWorld};

/// The world in which the rules `R` run. It is tickwire's [`Game`] and [`Simulation`], so a session is a
/// `Session<RulesWorld<R>>`, and a bot or a tool can drive one without an app.
pub struct RulesWorld<R> {
    world: World,
    registry: Arc<Registry>,
    audit: Audit,
    /// Of the last tick.
    effects: Vec<EffectKey>,
    /// Where the units were before the last tick.
    places_before: EntityTable<Transform>,
    /// What it was loaded from, until it changes. A checked save compares the bytes of the world and of its loaded
    /// copy, and a hash table in the copy would give others.
    origin: Option<SavedWorld>,
    rules: PhantomData<R>,
}

impl<R: Rules> RulesWorld<R> {
    /// The units and the resources, to read.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// What has been found wrong with the rules in this world: the first 64.
    pub fn mistakes(&self) -> &[Mistake] {
        self.audit.mistakes()
    }

    /// `adjust` sees the world after the rules have built it, and before its schedules are fixed.
    pub(crate) fn build(adjust: impl FnOnce(&mut World)) -> Self {
        let mut app = App::empty();
        // Even an empty app has a system there, for messages.
        app.world_mut().resource_mut::<Schedules>().remove(First);
        let registry = Registry::new(app.world_mut());
        tick::install::<R>(app.world_mut());
        (app.insert_resource(registry))
            .init_resource::<MessageRegistry>()
            .init_resource::<Roster>()
            .init_schedule(Setup)
            .init_schedule(Simulate)
            .simulate_resource_as::<Roster>("roster")
            .simulate_relationship::<ChildOf>();
        R::build(&mut app);
        app.finish();
        app.cleanup();
        let mut world = std::mem::take(app.world_mut());
        let registry = (world.remove_resource::<Registry>()).expect("no game can name this type");
        adjust(&mut world);

        let mut audit = Audit::new();
        registry.refusals().for_each(|it| audit.note(it));
        let schedules = world.resource::<Schedules>().iter();
        for label in Vec::from_iter(schedules.map(|(_, it)| it.label())) {
            world.schedule_scope(label, |world, schedule| {
                audit.check_systems(world, schedule, &registry);
                let mistakes = schedules::prepare(world, schedule);
                mistakes.into_iter().for_each(|it| audit.note(it));
            });
        }
        // So that its observers are in the order in which a loaded world has them.
        quietly(&mut world, |_| {});
        Self {
            world,
            registry: Arc::new(registry),
            audit,
            effects: Vec::new(),
            places_before: EntityTable::default(),
            origin: None,
            rules: PhantomData,
        }
    }

    pub(crate) fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    pub(crate) fn effects(&self) -> &[EffectKey] {
        &self.effects
    }

    pub(crate) fn places_before(&self) -> &EntityTable<Transform> {
        &self.places_before
    }

    pub(crate) fn is_runnable(&self) -> bool {
        !matches!(self.mistakes().first(), Some(Mistake::Invalid(_)))
    }

    /// Gives a new or a loaded world what no save holds: the settings, and the resources shared by `app`.
    pub(crate) fn attach(&mut self, settings: &MatchSettings, app: &World) {
        self.world.insert_resource(MatchInfo::new(settings));
        self.registry.share(app, &mut self.world);
    }

    pub(crate) fn set_up(&mut self) {
        self.run(Setup, None);
    }

    fn run(&mut self, schedule: impl ScheduleLabel, tick: Option<u64>) {
        if !self.is_runnable() {
            return;
        }
        self.origin = None;
        let world = &mut self.world;
        let start = world.increment_change_tick();
        world.run_schedule(schedule);
        world.flush();
        self.audit.check_world(world, start, &self.registry);
        self.registry.schema().settle(world, tick);
        self.registry.collect_effects(world, &mut self.effects);
        world.resource_mut::<Roster>().end_tick();
        forget_news(world, start);
    }

    /// Becomes a copy of `source`. `arrange` orders the units that have to be spawned for that.
    pub(crate) fn copy(&mut self, source: &Self, arrange: impl FnOnce(&mut [usize])) {
        let info = source.world.get_resource::<MatchInfo>();
        let own = self.world.get_resource::<MatchInfo>();
        if !(info.zip(own)).is_some_and(|(info, own)| info.has_origin_of(own)) {
            if own.is_some() {
                *self = Self::default();
            }
            self.registry.share(&source.world, &mut self.world);
        }
        if let Some(info) = info {
            self.world.insert_resource(info.clone());
        }
        let schema = self.registry.schema();
        quietly(&mut self.world, |world| {
            schema.copy(&source.world, world, arrange);
        });
        self.places_before.clear();
        self.origin = None;
    }

    pub(crate) fn show(&self, parts: Parts<'_>) {
        self.registry.schema().show(&self.world, parts);
    }
}

/// Drops the messages and the removals since `start`. Bevy would keep them for the next tick, and no save holds them.
fn forget_news(world: &mut World, start: Tick) {
    world.resource_scope(|world, mut messages: Mut<MessageRegistry>| {
        // Each has two buffers.
        for _ in 0..2 {
            messages.run_updates(world, start);
            world.clear_trackers();
        }
    });
}

/// Runs `work` so that the rules can't take what it does for play.
fn quietly<T>(world: &mut World, work: impl FnOnce(&mut World) -> T) -> T {
    let start = world.increment_change_tick();
    let outcome = muted(world, work);
    forget_news(world, start);
    outcome
}

impl<R: Rules> Game for RulesWorld<R> {
    type Input = R::Input;
    type Command = R::Command;
}

impl<R: Rules> Simulation for RulesWorld<R> {
    fn start(settings: &MatchSettings) -> Self {
        let mut new = Self::default();
        new.attach(settings, &World::new());
        new.set_up();
        new
    }

    fn advance(&mut self, tick: &Advance<'_, Self>) {
        self.registry.place(&self.world, &mut self.places_before);
        tick::present::<R, Self>(&mut self.world, tick);
        (self.world.resource_mut::<Roster>()).begin_tick(tick.roster_changes());
        self.run(Simulate, Some(tick.tick().get()));
    }

    fn inspect(&self, state: Inspect<'_>) {
        self.show(Parts::Inspect(Some(state)));
    }
}

/// A world in which nothing has run.
impl<R: Rules> Default for RulesWorld<R> {
    fn default() -> Self {
        Self::build(|_| {})
    }
}

impl<R: Rules> Clone for RulesWorld<R> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.copy(source, |_| {});
    }
}

impl<R: Rules> Serialize for RulesWorld<R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(origin) = &self.origin {
            return origin.serialize(serializer);
        }
        let saved = self.registry.schema().save(&self.world);
        (saved.map_err(|error| ser::Error::custom(cause(error)))?).serialize(serializer)
    }
}

impl<'de, R: Rules> Deserialize<'de> for RulesWorld<R> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = SavedWorld::deserialize(deserializer)?;
        let mut new = Self::default();
        let schema = new.registry.schema();
        quietly(&mut new.world, |world| schema.load(world, &saved))
            .map_err(|error| de::Error::custom(cause(error)))?;
        new.origin = Some(saved);
        Ok(new)
    }
}

/// The text alone, since it will be wrapped in the same kind of error again.
fn cause(error: Error) -> String {
    match error {
        Error::Encode(text) | Error::Decode(text) => text,
        other => other.to_string(),
    }
}

impl<R> fmt::Debug for RulesWorld<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RulesWorld").finish_non_exhaustive()
    }
}
