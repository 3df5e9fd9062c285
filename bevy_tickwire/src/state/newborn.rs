//! Gives an entity all of its components at once, so that hooks and observers see the whole of it.

#![allow(unsafe_code)]

use bevy_ecs::bundle::{BundleScratch, BundleWriter};
use bevy_ecs::prelude::*;

/// Holds the world from the first push to the write, so that both are to the same one.
pub(super) struct Newborn<'a> {
    world: &'a mut World,
    writer: BundleWriter<'a>,
}

impl<'a> Newborn<'a> {
    /// Inserts what `fill` pushes, which is each type once at most. It does nothing if the entity is gone.
    pub(super) fn fill(
        world: &'a mut World,
        entity: Entity,
        scratch: &'a mut BundleScratch,
        fill: impl FnOnce(&mut Self),
    ) {
        if world.get_entity(entity).is_err() {
            return;
        }
        let writer = scratch.writer();
        let mut newborn = Self { world, writer };
        fill(&mut newborn);
        let mut entity = newborn.world.entity_mut(entity);
        // SAFETY: every push registered its component in `newborn.world`, which is this entity's.
        unsafe { newborn.writer.write(&mut entity) };
    }

    pub(super) fn push(&mut self, component: impl Component) {
        let mut components = self.world.components_registrator();
        // SAFETY: `self.world` is the world of every other push, and of the write.
        unsafe { self.writer.push_component(&mut components, component) };
    }
}
