//! All that a game's rules have registered.

use std::any::TypeId;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::query::ReadOnlyQueryData;
use bevy_transform::components::Transform;
use bevy_utils::prelude::DebugName;

use super::effects::{EffectKey, EffectKind};
use crate::mistake::Mistake;
use crate::state::{EntityTable, Schema};

type Placer = Box<dyn Fn(&World, &mut EntityTable<Transform>) + Send + Sync>;

/// A resource that the rules get from the game's app.
struct Shared {
    id: TypeId,
    name: String,
    exists: fn(&World) -> bool,
    copy: fn(&World, &mut World),
}

/// It is a resource of the rules' app while that is built, and never changes after.
#[derive(Resource)]
pub(crate) struct Registry {
    schema: Schema,
    effects: Vec<EffectKind>,
    shared: Vec<Shared>,
    placers: Vec<Placer>,
    scratch: Vec<TypeId>,
    refusals: Vec<Mistake>,
}

impl Registry {
    pub(super) fn new(world: &mut World) -> Self {
        Self {
            schema: Schema::new(world),
            effects: Vec::new(),
            shared: Vec::new(),
            placers: Vec::new(),
            scratch: Vec::new(),
            refusals: Vec::new(),
        }
    }

    pub(super) fn extend_schema(&mut self, add: impl FnOnce(&mut Schema) -> Result<(), String>) {
        let refusal = add(&mut self.schema).err();
        self.refusals.extend(refusal.map(Mistake::Invalid));
    }

    pub(super) fn add_effect<E: Message + Clone + PartialEq>(&mut self) {
        self.effects.push(EffectKind::of::<E>());
    }

    pub(super) fn add_shared<R: Resource + Clone>(&mut self) {
        self.shared.push(Shared {
            id: TypeId::of::<R>(),
            name: short_name::<R>(),
            exists: World::contains_resource::<R>,
            copy: |from, to| {
                if let Some(value) = from.get_resource::<R>() {
                    to.insert_resource(value.clone());
                }
            },
        });
    }

    pub(super) fn add_placer<D: ReadOnlyQueryData + 'static>(
        &mut self,
        place: impl Fn(D::Item<'_, '_>) -> Transform + Send + Sync + 'static,
    ) {
        self.placers.push(Box::new(move |world, places| {
            if let Some(mut query) = world.try_query::<(Entity, D)>() {
                (query.iter(world)).for_each(|(entity, item)| places.insert(entity, place(item)));
            }
        }));
    }

    pub(super) fn add_scratch(&mut self, id: TypeId) {
        self.scratch.push(id);
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Whether the rules may use and change this type.
    pub(super) fn permits(&self, id: TypeId) -> bool {
        self.schema.has(id) || self.scratch.contains(&id)
    }

    pub(super) fn refusals(&self) -> impl Iterator<Item = Mistake> {
        // The app's value would replace a loaded one, and the drawn copy would replace the app's.
        let both = self.shared.iter().filter(|it| self.schema.has(it.id));
        let both = both.map(|Shared { name, .. }| {
            Mistake::Invalid(format!(
                "`{name}` is both shared and simulated; share it, and in Setup copy it into a simulated resource of another type"
            ))
        });
        self.refusals.iter().cloned().chain(both)
    }

    pub(super) fn collect_effects(&self, world: &mut World, keys: &mut Vec<EffectKey>) {
        keys.clear();
        self.effects.iter().for_each(|it| it.collect(world, keys));
    }

    pub(crate) fn declare_effects(&self, app: &mut App) {
        self.effects.iter().for_each(|it| it.declare(app));
    }

    /// The name of a shared resource that `app` lacks.
    pub(crate) fn missing_shared(&self, app: &World) -> Option<&str> {
        let missing = self.shared.iter().find(|it| !(it.exists)(app));
        missing.map(|it| it.name.as_str())
    }

    pub(super) fn share(&self, from: &World, to: &mut World) {
        self.shared.iter().for_each(|it| (it.copy)(from, to));
    }

    /// Replaces `places` with where each unit is to be drawn.
    pub(crate) fn place(&self, world: &World, places: &mut EntityTable<Transform>) {
        places.clear();
        self.placers.iter().for_each(|place| place(world, places));
    }
}

/// A type's name without module paths, which change as a game's code is moved about.
pub(super) fn short_name<T>() -> String {
    DebugName::type_name::<T>().shortname().to_string()
}
