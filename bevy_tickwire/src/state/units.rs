//! Which entity is which unit.

use std::collections::HashSet;
use std::fmt;

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use serde::{Deserialize, Serialize};

use super::table::EntityTable;

/// A unit's number: the same on every peer and after every load, and never used again in the match.
///
/// An entity of the rules gets one with its first registered component, and its drawn entity has it too. A unit that
/// is only predicted so far can still get another, when a correction spawns something before it.
#[derive(
    Component, Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct UnitId(u64);

impl UnitId {
    /// What an entity holds until the hook numbers it.
    pub(super) const UNSET: Self = Self(0);
    const FIRST: Self = Self(1);

    /// The number, as a desync report shows it.
    pub fn get(self) -> u64 {
        self.0
    }

    /// A reference is stored as the `Entity` that serde writes as the unit's number. Not every number has one.
    pub(super) fn as_entity(self) -> Option<Entity> {
        Entity::try_from_bits(self.0)
    }

    pub(super) fn from_entity(stored: Entity) -> Self {
        Self(stored.to_bits())
    }

    fn successor(self) -> Self {
        let next = Self(self.0 + 1);
        next.as_entity().map_or(Self(self.0 + 2), |_| next)
    }
}

impl fmt::Display for UnitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unit {}", self.0)
    }
}

/// A hash of when a unit was spawned, and with what. Unlike an id, it tells whether a unit in a corrected
/// prediction is the one that was drawn before. No rule can read it, and no checksum holds it.
pub(crate) type Birth = u64;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Unit {
    pub(crate) id: UnitId,
    pub(crate) birth: Birth,
    pub(crate) entity: Entity,
}

/// Finds a unit's entity: in the rules their own, and in the game's app the drawn one.
#[derive(Resource, Debug)]
pub struct Units {
    /// In the order of their ids. Within a tick it still holds those that the tick has despawned.
    list: Vec<Unit>,
    /// How many of them have a birth.
    settled: usize,
    ids: EntityTable<UnitId>,
    next: UnitId,
    has_despawned: bool,
    /// The last unit whose despawning has begun.
    leaving: Option<Entity>,
}

impl Default for Units {
    fn default() -> Self {
        Self::new(Vec::new(), UnitId::FIRST)
    }
}

impl Units {
    /// The entity of a unit, while there is one.
    pub fn entity(&self, id: UnitId) -> Option<Entity> {
        let index = self.list.binary_search_by_key(&id, |unit| unit.id).ok()?;
        let entity = self.list[index].entity;
        (self.ids.get(entity) == Some(id)).then_some(entity)
    }

    /// The id of an entity, if it is a unit.
    #[inline]
    pub fn id(&self, entity: Entity) -> Option<UnitId> {
        self.ids.get(entity)
    }

    pub(crate) fn new(list: Vec<Unit>, next: UnitId) -> Self {
        Self {
            ids: list.iter().map(|unit| (unit.entity, unit.id)).collect(),
            settled: list.len(),
            list,
            next,
            has_despawned: false,
            leaving: None,
        }
    }

    pub(crate) fn list(&self) -> &[Unit] {
        &self.list
    }

    pub(crate) fn next_id(&self) -> UnitId {
        self.next
    }

    /// Whether this world has the same unit as another world.
    pub(crate) fn has(&self, unit: &Unit) -> bool {
        let index = self.list.binary_search_by_key(&unit.id, |it| it.id);
        index.is_ok_and(|index| self.list[index].birth == unit.birth)
    }

    /// For each of these units, the one with the same id in `other`.
    pub(crate) fn counterparts<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Unit, Option<&'a Unit>)> {
        let mut rest = other.list.iter().peekable();
        self.list.iter().map(move |unit| {
            while rest.next_if(|it| it.id < unit.id).is_some() {}
            (unit, rest.next_if(|it| it.id == unit.id))
        })
    }

    /// Has `world` number its units as they are spawned.
    pub(super) fn install(world: &mut World) {
        world.init_resource::<Self>();
        // `on_add` comes before the game's observers, and `on_insert` undoes an id that a rule copies.
        (world.register_component_hooks::<UnitId>())
            .on_add(number)
            .on_insert(number)
            .on_despawn(|mut world, it| world.resource_mut::<Self>().leaving = Some(it.entity))
            .on_remove(forget_or_restore);
    }

    fn forget(&mut self, entity: Entity) {
        self.ids.remove(entity);
        self.has_despawned = true;
    }

    fn enrol(&mut self, entity: Entity) -> UnitId {
        if let Some(id) = self.ids.get(entity) {
            return id;
        }
        let id = self.next;
        self.next = id.successor();
        self.ids.insert(entity, id);
        let birth = Birth::default();
        self.list.push(Unit { id, birth, entity });
        id
    }

    /// The units that have no birth yet.
    pub(super) fn newborn(&self) -> &[Unit] {
        &self.list[self.settled..]
    }

    /// Ends a tick: gives each of the [newborn](Self::newborn) its birth, and forgets the despawned.
    pub(super) fn settle(&mut self, mut births: Vec<Birth>) {
        self.make_unique(&mut births);
        for (unit, birth) in self.list[self.settled..].iter_mut().zip(births) {
            unit.birth = birth;
        }
        if std::mem::take(&mut self.has_despawned) {
            (self.list).retain(|unit| self.ids.get(unit.entity) == Some(unit.id));
        }
        self.settled = self.list.len();
    }

    /// A saved world that goes on from an earlier tick can repeat the birth of a unit that it still has.
    fn make_unique(&self, births: &mut [Birth]) {
        let mut sorted = births.to_vec();
        sorted.sort_unstable();
        let older = self.list[..self.settled].iter().map(|unit| unit.birth);
        if sorted.is_empty() || !older.clone().any(|it| sorted.binary_search(&it).is_ok()) {
            return;
        }
        let mut taken: HashSet<_> = older.collect();
        for birth in births {
            while !taken.insert(*birth) {
                *birth = birth.wrapping_add(1);
            }
        }
    }

    /// Despawns what components' hooks have spawned during a copy or a load, and gives their ids back.
    pub(super) fn despawn_strays(world: &mut World, next: UnitId) {
        for stray in world.resource::<Self>().newborn().to_vec() {
            _ = world.try_despawn(stray.entity);
        }
        let mut units = world.resource_mut::<Self>();
        units.settle(Vec::new());
        units.next = next;
    }
}

fn number(mut world: DeferredWorld, context: HookContext) {
    let id = world.resource_mut::<Units>().enrol(context.entity);
    if let Some(mut held) = world.get_mut::<UnitId>(context.entity) {
        *held = id;
    }
}

/// A unit keeps its id until it is despawned, although `clear`, `retain` and `remove_with_requires` take that too.
fn forget_or_restore(mut world: DeferredWorld, HookContext { entity, .. }: HookContext) {
    let mut units = world.resource_mut::<Units>();
    if units.leaving == Some(entity) {
        return units.forget(entity);
    }
    let restore = move |world: &mut World| match world.get_entity_mut(entity) {
        Ok(mut unit) => _ = unit.insert(UnitId::UNSET),
        Err(_) => world.resource_mut::<Units>().forget(entity),
    };
    world.commands().queue(restore);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_can_be_stored_as_an_entity() {
        let mut id = UnitId(u64::from(u32::MAX) - 2);
        for _ in 0..5 {
            id = id.successor();
            assert_eq!(id.as_entity().map(UnitId::from_entity), Some(id));
        }
    }
}
