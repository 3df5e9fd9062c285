//! One registered type, with its type erased.

use std::marker::PhantomData;

use bevy_ecs::entity::{EntityGeneration, EntityHashSet, EntityMapper};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use tickwire::Error;

use super::newborn::Newborn;
use super::parts::Parts;
use super::table::EntityTable;
use super::units::{UnitId, Units};

/// How a reference to a despawned unit is stored, and how `Entity::PLACEHOLDER` is. No id gets this high.
const STORED_GONE: Entity = Entity::from_bits(u64::MAX);
const STORED_PLACEHOLDER: Entity = Entity::from_bits(u64::MAX - 1);

/// What is left to do once every column has been loaded.
pub(super) type Cleanup = Box<dyn FnOnce(&mut World)>;

pub(super) trait Column: Send + Sync {
    /// Gives a new entity what `source` has of this type.
    fn furnish(&self, _: &Transfer<'_>, _source: Entity, _: &mut Newborn<'_>) {}
    /// Brings the values in `to` up to date, and inserts those that it lacks.
    fn write(&self, transfer: &Transfer<'_>, to: &mut World);
    /// Removes the values that the source lacks. This follows all writes, which may insert required components.
    fn prune(&self, _: &Transfer<'_>, _to: &mut World) {}
    /// Takes out of the game's app what is not on an entity.
    fn withdraw(&self, _app: &mut World) {}
    /// The checksum of a unit's value.
    fn sum(&self, _: &World, _: Entity) -> Option<u64> {
        None
    }
    fn show(&self, world: &World, name: &str, parts: &mut Parts<'_>);
    fn save(&self, world: &World) -> Result<Vec<u8>, Error>;
    fn load(&self, world: &mut World, bytes: &[u8]) -> Result<Cleanup, Error>;
}

/// What a copy goes into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    /// Another world of the rules, which becomes exactly like the source.
    Rules,
    /// The game's app, where equal values are left untouched, and so is whatever the game has added.
    Drawn,
}

/// On a drawn entity whose `C` came from the rules.
#[derive(Component)]
pub(super) struct Mirrored<C: Component>(PhantomData<C>);

impl<C: Component> Default for Mirrored<C> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

/// On a drawn entity whose unit is gone, but may come back.
#[derive(Component)]
pub(crate) struct Vanished;

/// The entities that a copy keeps up to date, among which are drawn ones that the game has disabled.
pub(super) type Present = (With<UnitId>, Without<Vanished>, Allow<Disabled>);

/// A copy under way.
pub(crate) struct Transfer<'a> {
    from: &'a World,
    entities: EntityTable<Entity>,
    destination: Destination,
}

impl<'a> Transfer<'a> {
    /// `to` has the same units as `from`, with the destination's entities.
    pub(crate) fn new(from: &'a World, to: &Units, destination: Destination) -> Self {
        let pairs = from.resource::<Units>().list().iter().zip(to.list());
        Self {
            from,
            entities: pairs.map(|(from, to)| (from.entity, to.entity)).collect(),
            destination,
        }
    }

    pub(super) fn source(&self) -> &'a World {
        self.from
    }

    pub(super) fn is_drawn(&self) -> bool {
        self.destination == Destination::Drawn
    }

    /// The destination's entity for the source's.
    #[inline]
    pub(super) fn entity(&self, source: Entity) -> Entity {
        match self.entities.get(source) {
            Some(entity) => entity,
            None if source == Entity::PLACEHOLDER => source,
            None => gone(),
        }
    }

    /// Has the references in a source's value point into the destination.
    #[inline]
    pub(super) fn translate<C: Component>(&self, value: &mut C) {
        map_entities(value, |entity| self.entity(entity));
    }

    #[inline]
    pub(super) fn translated<C: Component + Clone>(&self, value: &C) -> C {
        let mut value = value.clone();
        self.translate(&mut value);
        value
    }

    /// Whether `held` is known to equal a source's value, without the cost of a clone.
    #[inline]
    fn is_plainly_equal<C: Component + PartialEq>(held: &mut C, value: &C) -> bool {
        let mut holds_entities = false;
        if held != value {
            return false;
        }
        map_entities(held, |entity| {
            holds_entities = true;
            entity
        });
        !holds_entities
    }

    #[inline]
    pub(super) fn overwrite<C: Component + Clone + PartialEq>(
        &self,
        mut held: Mut<'_, C>,
        value: &C,
    ) {
        if !self.is_drawn() {
            let held = &mut *held;
            held.clone_from(value);
            self.translate(held);
        } else if !Self::is_plainly_equal(held.bypass_change_detection(), value) {
            held.set_if_neq(self.translated(value));
        }
    }

    pub(super) fn insert<C: Component>(&self, to: &mut World, entity: Entity, value: C) {
        match to.get_entity_mut(entity) {
            Ok(mut entity) if self.is_drawn() => {
                entity.insert((value, Mirrored::<C>::default()));
            }
            Ok(mut entity) => _ = entity.insert(value),
            // One of the game's observers has despawned it.
            Err(_) => {}
        }
    }

    /// Where the rules have removed a `C` that another component requires, the drawn entity has got one with that
    /// component. This marks it as the rules' own.
    fn claim_required<C: Component>(&self, to: &mut World) {
        let Some(id) = self.from.component_id::<C>() else {
            return;
        };
        let all = self.from.components().iter_registered();
        for requirer in all.filter(|it| it.required_components().iter_ids().any(|it| it == id)) {
            let archetypes = self.from.archetypes().iter();
            let lacking = archetypes.filter(|it| it.contains(requirer.id()) && !it.contains(id));
            for source in lacking.flat_map(|it| it.entities()) {
                if let Ok(mut entity) = to.get_entity_mut(self.entity(source.id()))
                    && entity.contains::<C>()
                {
                    entity.insert(Mirrored::<C>::default());
                }
            }
        }
    }

    /// Removes `C` wherever the source's unit lacks it.
    pub(super) fn prune<C: Component>(&self, to: &mut World) {
        if self.is_drawn() {
            self.claim_required::<C>(to);
        }
        let Some(mut sources) = self
            .from
            .try_query_filtered::<Entity, (With<C>, With<UnitId>)>()
        else {
            return;
        };
        let sources = sources.iter(self.from);
        let mut holders = to.query_filtered::<(Entity, Has<Mirrored<C>>), (With<C>, Present)>();
        let is_ours = |&(_, is_mirrored): &(Entity, bool)| is_mirrored || !self.is_drawn();
        if holders.iter(to).filter(is_ours).count() == sources.len() {
            return;
        }
        let wanted: EntityHashSet = sources.map(|source| self.entity(source)).collect();
        let holders = holders.iter(to).filter(is_ours).map(|(entity, _)| entity);
        for entity in Vec::from_iter(holders.filter(|it| !wanted.contains(it))) {
            if let Ok(mut entity) = to.get_entity_mut(entity) {
                entity.remove::<(C, Mirrored<C>)>();
            }
        }
    }
}

/// An entity that every world takes for a despawned one. `Entity::PLACEHOLDER` is not: to `Commands::get_entity` it
/// is yet to be spawned.
fn gone() -> Entity {
    let generation = EntityGeneration::FIRST.after_versions(u32::MAX);
    Entity::from_index_and_generation(Entity::PLACEHOLDER.index(), generation)
}

/// A value as checksums and saves have it: with units' numbers in place of entities.
#[inline]
pub(super) fn stored<C: Component + Clone>(value: &C, units: &Units) -> C {
    let mut value = value.clone();
    map_entities(&mut value, |entity| {
        match units.id(entity).and_then(UnitId::as_entity) {
            Some(stored) => stored,
            None if entity == Entity::PLACEHOLDER => STORED_PLACEHOLDER,
            None => STORED_GONE,
        }
    });
    value
}

/// The reverse of [`stored`].
pub(super) fn restored<C: Component>(mut value: C, units: &Units) -> C {
    map_entities(&mut value, |stored| {
        match units.entity(UnitId::from_entity(stored)) {
            Some(entity) => entity,
            None if stored == STORED_PLACEHOLDER => Entity::PLACEHOLDER,
            None => gone(),
        }
    });
    value
}

/// The entity of a unit that a save speaks of.
pub(super) fn saved_entity(world: &World, id: UnitId) -> Result<Entity, Error> {
    let entity = world.resource::<Units>().entity(id);
    entity.ok_or_else(|| Error::Decode(format!("{id} is not in the save")))
}

#[inline]
fn map_entities<C: Component>(value: &mut C, map: impl FnMut(Entity) -> Entity) {
    struct Mapper<F>(F);

    impl<F: FnMut(Entity) -> Entity> EntityMapper for Mapper<F> {
        fn get_mapped(&mut self, source: Entity) -> Entity {
            self.0(source)
        }

        fn set_mapped(&mut self, _: Entity, _: Entity) {}
    }

    C::map_entities(value, &mut Mapper(map));
}
