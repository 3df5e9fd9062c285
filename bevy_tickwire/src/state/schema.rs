//! The registered types, and what is done with all of them together.

use std::any::TypeId;
use std::collections::HashMap;

use bevy_ecs::bundle::BundleScratch;
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use serde::Serialize;
use tickwire::{Error, Escaped, checksum};

use super::column::{Column, Destination, Transfer};
use super::component::{ComponentColumn, Simulated};
use super::newborn::Newborn;
use super::parts::Parts;
use super::relation::RelationColumn;
use super::resource::{ResourceColumn, is_resource};
use super::save::{Contents, SavedWorld};
use super::units::{Unit, UnitId, Units};

const UNITS_PART: &str = "units";
/// A checksum's limits, less that one part.
const MAX_COLUMNS: usize = 255;
const MAX_NAME_BYTES: usize = 64;

struct Entry {
    name: String,
    types: Vec<TypeId>,
    is_resource: bool,
    column: Box<dyn Column>,
}

/// Resources come after components, so that a copy overwrites whatever a component's hook has done to them.
pub(crate) struct Schema(Vec<Entry>);

impl Schema {
    pub(crate) fn new(world: &mut World) -> Self {
        Units::install(world);
        Self(Vec::new())
    }

    pub(crate) fn add_component<C: Simulated>(
        &mut self,
        world: &mut World,
        name: String,
    ) -> Result<(), String> {
        if self.has(TypeId::of::<C>()) {
            return Ok(());
        }
        make_unit::<C>(world, &name)?;
        self.add(Entry {
            name,
            types: vec![TypeId::of::<C>()],
            is_resource: false,
            column: Box::new(ComponentColumn::<C>::default()),
        })
    }

    pub(crate) fn add_resource<R: Resource<Mutability = Mutable> + Simulated>(
        &mut self,
        name: String,
    ) -> Result<(), String> {
        if self.has(TypeId::of::<R>()) {
            return Ok(());
        }
        self.add(Entry {
            name,
            types: vec![TypeId::of::<R>()],
            is_resource: true,
            column: Box::new(ResourceColumn::<R>::default()),
        })
    }

    pub(crate) fn add_relation<R: Relationship>(
        &mut self,
        world: &mut World,
        name: String,
    ) -> Result<(), String> {
        if self.has(TypeId::of::<R::RelationshipTarget>()) {
            return Ok(());
        }
        make_unit::<R>(world, &name)?;
        make_unit::<R::RelationshipTarget>(world, &name)?;
        self.add(Entry {
            name,
            types: vec![TypeId::of::<R>(), TypeId::of::<R::RelationshipTarget>()],
            is_resource: false,
            column: Box::new(RelationColumn::<R>::default()),
        })
    }

    fn add(&mut self, entry: Entry) -> Result<(), String> {
        let name = &entry.name;
        let advice = "give it another with simulate_component_as or simulate_resource_as";
        if name == UNITS_PART || self.0.iter().any(|it| it.name == *name) {
            return Err(format!("the name `{name}` is taken; {advice}"));
        } else if name.len() > MAX_NAME_BYTES {
            return Err(format!(
                "the name `{name}` is over {MAX_NAME_BYTES} bytes; {advice}"
            ));
        } else if self.0.len() == MAX_COLUMNS {
            return Err(format!(
                "`{name}` is one more than the {MAX_COLUMNS} types that can be registered"
            ));
        }
        // By name, so that nothing depends on the order in which a game registers them.
        let place = (entry.is_resource, name);
        let index = (self.0).partition_point(|it| (it.is_resource, &it.name) < place);
        self.0.insert(index, entry);
        Ok(())
    }

    pub(crate) fn has(&self, id: TypeId) -> bool {
        id == TypeId::of::<UnitId>() || self.0.iter().any(|it| it.types.contains(&id))
    }

    fn columns(&self) -> impl Iterator<Item = &dyn Column> {
        self.0.iter().map(|it| &*it.column)
    }

    /// Ends a tick, or with `None` the setup.
    pub(crate) fn settle(&self, world: &mut World, tick: Option<u64>) {
        let mut twins = HashMap::new();
        let birth = |unit: &Unit| {
            let sum = |it: &Entry| Some((it.name.clone(), it.column.sum(world, unit.entity)?));
            let sums: Vec<_> = self.0.iter().filter_map(sum).collect();
            let likeness = checksum::of(&(tick, sums)).unwrap_or_default();
            let count = twins.entry(likeness).or_insert(0u64);
            *count += 1;
            likeness.wrapping_add(*count)
        };
        let births = world
            .resource::<Units>()
            .newborn()
            .iter()
            .map(birth)
            .collect();
        world.resource_mut::<Units>().settle(births);
    }

    /// Makes one world of the rules like another. `arrange` orders the units that `to` lacks, given by their
    /// places in the list, before they are spawned.
    pub(crate) fn copy(&self, from: &World, to: &mut World, arrange: impl FnOnce(&mut [usize])) {
        let source = from.resource::<Units>();
        let pairs = to.resource::<Units>().counterparts(source);
        let doomed = pairs.filter(|(_, other)| other.is_none());
        // This may take children along that are to stay, and those are spawned again.
        for entity in Vec::from_iter(doomed.map(|(unit, _)| unit.entity)) {
            _ = to.try_despawn(entity);
        }
        let held = to.resource::<Units>();
        let mut list = Vec::with_capacity(source.list().len());
        let mut missing = Vec::new();
        for (unit, other) in source.counterparts(held) {
            let entity = other
                .map(|it| it.entity)
                .filter(|&it| held.id(it).is_some());
            missing.extend(entity.is_none().then_some(list.len()));
            let entity = entity.unwrap_or(Entity::PLACEHOLDER);
            list.push(Unit { entity, ..*unit });
        }
        arrange(&mut missing);
        self.transfer(from, to, list, &missing, Destination::Rules);
        Units::despawn_strays(to, source.next_id());
    }

    /// Copies every value. `list` has the source's units with their entities in `to`, but for those at the
    /// `missing` places, which are spawned.
    pub(crate) fn transfer(
        &self,
        from: &World,
        to: &mut World,
        mut list: Vec<Unit>,
        missing: &[usize],
        destination: Destination,
    ) {
        for &index in missing {
            list[index].entity = to.spawn_empty().id();
        }
        let newborn: Vec<_> = missing.iter().map(|&index| (index, list[index])).collect();
        let source = from.resource::<Units>();
        let units = Units::new(list, source.next_id());
        let transfer = Transfer::new(from, &units, destination);
        *to.resource_mut::<Units>() = units;
        // The game's observers of a new unit may read these.
        if destination == Destination::Drawn {
            let resources = self.0.iter().filter(|it| it.is_resource);
            resources.for_each(|it| it.column.write(&transfer, to));
        }
        let mut scratch = BundleScratch::default();
        for (index, unit) in newborn {
            let source = source.list()[index].entity;
            Newborn::fill(to, unit.entity, &mut scratch, |newborn| {
                newborn.push(unit.id);
                (self.columns()).for_each(|column| column.furnish(&transfer, source, newborn));
            });
        }
        for entry in &self.0 {
            if !entry.is_resource || destination == Destination::Rules {
                entry.column.write(&transfer, to);
            }
        }
        self.columns().for_each(|it| it.prune(&transfer, to));
        to.flush();
    }

    /// Takes the registered resources out of the game's app.
    pub(crate) fn withdraw(&self, app: &mut World) {
        self.columns().for_each(|column| column.withdraw(app));
    }

    pub(crate) fn show(&self, world: &World, mut parts: Parts<'_>) {
        #[derive(Serialize)]
        struct Census {
            next_id: UnitId,
            ids: Vec<UnitId>,
        }

        for entry in &self.0 {
            entry.column.show(world, &entry.name, &mut parts);
        }
        let units = world.resource::<Units>();
        let census = Census {
            next_id: units.next_id(),
            ids: units.list().iter().map(|unit| unit.id).collect(),
        };
        parts.add(UNITS_PART, &census);
        parts.finish();
    }

    pub(crate) fn save(&self, world: &World) -> Result<SavedWorld, Error> {
        let units = world.resource::<Units>();
        let column = |it: &Entry| match it.column.save(world) {
            Ok(bytes) => Ok((it.name.clone(), bytes.into())),
            Err(error) => Err(naming(&it.name, error)),
        };
        SavedWorld::pack(&Contents {
            next_id: units.next_id(),
            units: units.list().iter().map(|it| (it.id, it.birth)).collect(),
            columns: self.0.iter().map(column).collect::<Result<_, _>>()?,
        })
    }

    /// Loads into a world that has run nothing. A type that the save lacks stays as the rules built it.
    pub(crate) fn load(&self, world: &mut World, saved: &SavedWorld) -> Result<(), Error> {
        let mut contents = saved.unpack()?;
        for unit in world.resource::<Units>().list().to_vec() {
            _ = world.try_despawn(unit.entity);
        }
        let spawn = |&(id, birth): &_| {
            let entity = world.spawn_empty().id();
            Unit { id, birth, entity }
        };
        let list: Vec<_> = contents.units.iter().map(spawn).collect();
        world.insert_resource(Units::new(list.clone(), contents.next_id));
        for unit in list {
            world.entity_mut(unit.entity).insert(unit.id);
        }
        let mut cleanups = Vec::new();
        for Entry { name, column, .. } in &self.0 {
            if let Some(bytes) = contents.columns.remove(name) {
                cleanups.push((column.load(world, &bytes)).map_err(|error| naming(name, error))?);
            }
        }
        if let Some(name) = contents.columns.keys().next() {
            let name: String = name.chars().take(MAX_NAME_BYTES).collect();
            return Err(Error::Decode(format!(
                "the save holds `{}`, which these rules don't register",
                Escaped(&name)
            )));
        }
        cleanups.into_iter().for_each(|cleanup| cleanup(world));
        Units::despawn_strays(world, contents.next_id);
        Ok(())
    }
}

/// Has every entity with a `C` get an id.
fn make_unit<C: Component>(world: &mut World, name: &str) -> Result<(), String> {
    use bevy_ecs::component::RequiredComponentsError::DuplicateRegistration;
    let id = world.register_component::<C>();
    if world.components().get_info(id).is_some_and(is_resource) {
        return Err(format!(
            "`{name}` is a resource; register it with simulate_resource"
        ));
    }
    match world.try_register_required_components_with::<C, UnitId>(|| UnitId::UNSET) {
        Ok(()) | Err(DuplicateRegistration(..)) => Ok(()),
        Err(_) => Err(format!(
            "`{name}` is spawned before it is registered; spawn it in Setup"
        )),
    }
}

fn naming(name: &str, error: Error) -> Error {
    match error {
        Error::Encode(text) => Error::Encode(format!("in `{name}`: {text}")),
        Error::Decode(text) => Error::Decode(format!("in `{name}`: {text}")),
        other => other,
    }
}
