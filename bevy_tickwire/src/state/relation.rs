//! The column of a relationship, such as `ChildOf`. It holds each target's list, so that the order is kept too.

use std::marker::PhantomData;

use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use tickwire::Error;

use super::column::{Cleanup, Column, Mirrored, Transfer, Vanished, saved_entity};
use super::parts::Parts;
use super::units::{UnitId, Units};

pub(super) struct RelationColumn<R>(PhantomData<R>);

impl<R> Default for RelationColumn<R> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<R: Relationship> RelationColumn<R> {
    fn lists(world: &World) -> Vec<(UnitId, Vec<UnitId>)> {
        let units = world.resource::<Units>();
        let ids =
            |list: &R::RelationshipTarget| list.iter().filter_map(|it| units.id(it)).collect();
        let mut lists = Vec::new();
        if let Some(mut targets) = world.try_query::<(&UnitId, &R::RelationshipTarget)>() {
            lists.extend(targets.iter(world).map(|(&id, list)| (id, ids(list))));
        }
        lists.retain(|(_, list): &(_, Vec<_>)| !list.is_empty());
        lists.sort_unstable_by_key(|&(id, _)| id);
        lists
    }
}

impl<R: Relationship> Column for RelationColumn<R> {
    fn write(&self, transfer: &Transfer<'_>, to: &mut World) {
        let from = transfer.source();
        let Some(mut targets) = from.try_query::<(Entity, &R::RelationshipTarget)>() else {
            return;
        };
        for (target, list) in targets.iter(from) {
            let target = transfer.entity(target);
            let is_ours = |&it: &Entity| {
                !transfer.is_drawn()
                    || to.get::<Mirrored<R>>(it).is_some() && to.get::<Vanished>(it).is_none()
            };
            let held = to.get::<R::RelationshipTarget>(target).into_iter();
            let mut held = held.flat_map(|list| list.iter()).filter(is_ours);
            // An insert moves its entity to the end of the list, so those that are in order can stay.
            let wanted = list.iter().map(|it| transfer.entity(it));
            let out_of_place: Vec<_> = wanted
                .skip_while(|&it| held.any(|held| held == it))
                .collect();
            drop(held);
            for entity in out_of_place {
                transfer.insert(to, entity, R::from(target));
            }
        }
    }

    fn prune(&self, transfer: &Transfer<'_>, to: &mut World) {
        transfer.prune::<R>(to);
    }

    fn show(&self, world: &World, name: &str, parts: &mut Parts<'_>) {
        let lists = Self::lists(world);
        parts.add_by_unit(name, || lists.iter().map(|(id, list)| (*id, list)));
    }

    fn save(&self, world: &World) -> Result<Vec<u8>, Error> {
        tickwire::encode(&Self::lists(world))
    }

    fn load(&self, world: &mut World, bytes: &[u8]) -> Result<Cleanup, Error> {
        for (target, list) in tickwire::decode::<Vec<(UnitId, Vec<UnitId>)>>(bytes)? {
            let target = saved_entity(world, target)?;
            for id in list {
                let entity = saved_entity(world, id)?;
                world.entity_mut(entity).insert(R::from(target));
            }
        }
        Ok(Box::new(|_| {}))
    }
}
