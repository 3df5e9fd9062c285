//! The column of a registered resource.

use std::marker::PhantomData;

use bevy_ecs::component::{ComponentInfo, Mutable};
use bevy_ecs::prelude::*;
use bevy_ecs::resource::IS_RESOURCE;
use tickwire::Error;

use super::column::{Cleanup, Column, Transfer, restored, stored};
use super::component::Simulated;
use super::parts::Parts;

pub(crate) fn is_resource(info: &ComponentInfo) -> bool {
    (info.required_components().iter_ids()).any(|id| id == IS_RESOURCE)
}

pub(super) struct ResourceColumn<R>(PhantomData<R>);

impl<R> Default for ResourceColumn<R> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<R: Resource + Clone> ResourceColumn<R> {
    fn stored(world: &World) -> Option<R> {
        Some(stored(world.get_resource::<R>()?, world.resource()))
    }
}

impl<R: Resource<Mutability = Mutable> + Simulated> Column for ResourceColumn<R> {
    fn write(&self, transfer: &Transfer<'_>, to: &mut World) {
        match (transfer.source().get_resource(), to.get_resource_mut::<R>()) {
            (Some(value), Some(held)) => transfer.overwrite(held, value),
            (Some(value), None) => to.insert_resource(transfer.translated(value)),
            (None, _) => _ = to.remove_resource::<R>(),
        }
    }

    fn withdraw(&self, app: &mut World) {
        app.remove_resource::<R>();
    }

    fn show(&self, world: &World, name: &str, parts: &mut Parts<'_>) {
        parts.add(name, &Self::stored(world));
    }

    fn save(&self, world: &World) -> Result<Vec<u8>, Error> {
        tickwire::encode(&Self::stored(world))
    }

    fn load(&self, _: &mut World, bytes: &[u8]) -> Result<Cleanup, Error> {
        let value = tickwire::decode::<Option<R>>(bytes)?;
        // Last, so that nothing that a component's hook has done to it counts.
        Ok(Box::new(move |world| match value {
            Some(value) => world.insert_resource(restored(value, world.resource())),
            None => _ = world.remove_resource::<R>(),
        }))
    }
}
