//! Gives an entity all of its components at once, so that hooks and observers see the whole of it.

#![allow(unsafe_code)]

use std::mem::replace;

use bevy_ecs::bundle::{BundleScratch, BundleWriter};
use bevy_ecs::prelude::*;

/// Whether a write has begun and not ended. If a hook or an observer panics in one, Bevy 0.19 loses its list of that
/// bundle's storages, and the next write of the same bundle would leave the components uninitialised.
#[derive(Resource, Default)]
struct IsWriting(bool);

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
        let was_writing = replace(
            &mut newborn.world.get_resource_or_init::<IsWriting>().0,
            true,
        );
        assert!(
            !was_writing,
            "this world can't be used after a panic in a hook or an observer"
        );
        let mut entity = newborn.world.entity_mut(entity);
        // SAFETY: every push registered its component in `newborn.world`, which is this entity's, and no earlier
        // write there was cut short.
        unsafe { newborn.writer.write(&mut entity) };
        newborn.world.resource_mut::<IsWriting>().0 = false;
    }

    pub(super) fn push(&mut self, component: impl Component) {
        let mut components = self.world.components_registrator();
        // SAFETY: `self.world` is the world of every other push, and of the write.
        unsafe { self.writer.push_component(&mut components, component) };
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    #[derive(Component)]
    struct Fuse(u8);

    #[test]
    #[should_panic = "can't be used after a panic"]
    fn no_write_follows_one_that_panicked() {
        let mut world = World::new();
        world.add_observer(|add: On<Add, Fuse>, fuses: Query<&Fuse>| {
            assert_ne!(fuses.get(add.entity).unwrap().0, 1);
        });
        let mut write = |length| {
            let entity = world.spawn_empty().id();
            let mut scratch = BundleScratch::default();
            Newborn::fill(&mut world, entity, &mut scratch, |it| it.push(Fuse(length)));
        };
        assert!(catch_unwind(AssertUnwindSafe(|| write(1))).is_err());
        write(2);
    }
}
