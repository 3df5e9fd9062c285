//! The column of a registered component.

use std::marker::PhantomData;

use bevy_ecs::component::{Immutable, Mutable};
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwire::{Error, checksum};

use super::column::{Cleanup, Column, Mirrored, Present, Transfer, restored, saved_entity, stored};
use super::newborn::Newborn;
use super::parts::Parts;
use super::units::{UnitId, Units};

/// A component or a resource that can be registered: one that derives `Clone`, `PartialEq`, `Serialize` and
/// `Deserialize`.
pub trait Simulated:
    Component<Mutability: sealed::Writing<Self>> + Clone + PartialEq + Serialize + DeserializeOwned
{
}

impl<C> Simulated for C where
    C: Component<Mutability: sealed::Writing<C>> + Clone + PartialEq + Serialize + DeserializeOwned
{
}

mod sealed {
    use super::{Transfer, World};

    pub struct Job<'a>(pub(super) &'a Transfer<'a>, pub(super) &'a mut World);

    /// A mutable component is overwritten where it is, and an immutable one is inserted again.
    pub trait Writing<C> {
        fn write(job: Job<'_>);
    }
}

impl<C: Component<Mutability = Mutable> + Clone + PartialEq> sealed::Writing<C> for Mutable {
    fn write(sealed::Job(transfer, to): sealed::Job<'_>) {
        let mut holders = to.query_filtered::<(&mut C, Has<Mirrored<C>>), Present>();
        let mut holders = holders.query_mut(to);
        let mut missing = Vec::new();
        for_each::<C>(transfer, |entity, value| match holders.get_mut(entity) {
            Ok((held, is_mirrored)) if is_mirrored || !transfer.is_drawn() => {
                transfer.overwrite(held, value);
            }
            _ => missing.push((entity, transfer.translated(value))),
        });
        for (entity, value) in missing {
            transfer.insert(to, entity, value);
        }
    }
}

impl<C: Component + Clone + PartialEq> sealed::Writing<C> for Immutable {
    fn write(sealed::Job(transfer, to): sealed::Job<'_>) {
        for_each::<C>(transfer, |entity, value| {
            let value = transfer.translated(value);
            let is_ours = !transfer.is_drawn() || to.get::<Mirrored<C>>(entity).is_some();
            if !is_ours || to.get::<C>(entity) != Some(&value) {
                transfer.insert(to, entity, value);
            }
        });
    }
}

/// Calls `each` with every value in the source, and the entity to which it goes.
#[inline]
fn for_each<C: Component>(transfer: &Transfer<'_>, mut each: impl FnMut(Entity, &C)) {
    let from = transfer.source();
    if let Some(mut sources) = from.try_query_filtered::<(Entity, &C), With<UnitId>>() {
        (sources.iter(from)).for_each(|(entity, value)| each(transfer.entity(entity), value));
    }
}

pub(super) struct ComponentColumn<C>(PhantomData<C>);

impl<C> Default for ComponentColumn<C> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<C: Simulated> Column for ComponentColumn<C> {
    fn furnish(&self, transfer: &Transfer<'_>, source: Entity, newborn: &mut Newborn<'_>) {
        if let Some(value) = transfer.source().get::<C>(source) {
            newborn.push(transfer.translated(value));
            if transfer.is_drawn() {
                newborn.push(Mirrored::<C>::default());
            }
        }
    }

    fn write(&self, transfer: &Transfer<'_>, to: &mut World) {
        <C::Mutability as sealed::Writing<C>>::write(sealed::Job(transfer, to));
    }

    fn prune(&self, transfer: &Transfer<'_>, to: &mut World) {
        transfer.prune::<C>(to);
    }

    fn sum(&self, world: &World, entity: Entity) -> Option<u64> {
        checksum::of(&stored(world.get::<C>(entity)?, world.resource())).ok()
    }

    fn show(&self, world: &World, name: &str, parts: &mut Parts<'_>) {
        let units = world.resource::<Units>();
        if let Some(values) = world.try_query::<(&UnitId, &C)>() {
            let values = || values.iter_manual(world);
            parts.add_by_unit(name, || values().map(|(&id, it)| (id, stored(it, units))));
        }
    }

    fn save(&self, world: &World) -> Result<Vec<u8>, Error> {
        let units = world.resource::<Units>();
        let mut values = Vec::new();
        if let Some(mut query) = world.try_query::<(&UnitId, &C)>() {
            values.extend(query.iter(world).map(|(&id, it)| (id, stored(it, units))));
        }
        values.sort_unstable_by_key(|&(id, _)| id);
        tickwire::encode(&values)
    }

    fn load(&self, world: &mut World, bytes: &[u8]) -> Result<Cleanup, Error> {
        let mut holders = EntityHashSet::new();
        for (id, value) in tickwire::decode::<Vec<(UnitId, C)>>(bytes)? {
            let entity = saved_entity(world, id)?;
            let value = restored(value, world.resource());
            world.entity_mut(entity).insert(value);
            holders.insert(entity);
        }
        // A component that requires this one has brought it back, where the rules had removed it.
        Ok(Box::new(move |world| {
            let mut all = world.query_filtered::<Entity, With<C>>();
            for entity in Vec::from_iter(all.iter(world).filter(|it| !holders.contains(it))) {
                if let Ok(mut entity) = world.get_entity_mut(entity) {
                    entity.remove::<C>();
                }
            }
        }))
    }
}
