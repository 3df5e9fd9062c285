//! Keeps the rules' observers from taking a copy or a load for play.

use bevy_ecs::lifecycle::{ADD, DESPAWN, DISCARD, INSERT, REMOVE};
use bevy_ecs::prelude::*;

/// Runs `work` without the observers of components that come and go.
pub(super) fn muted<T>(world: &mut World, work: impl FnOnce(&mut World) -> T) -> T {
    let lifecycle = [ADD, INSERT, DISCARD, REMOVE, DESPAWN];
    let mut observers = world.query::<(Entity, &Observer)>();
    let watchers = observers.iter(world).filter(|(_, observer)| {
        let watched = observer.descriptor();
        watched.entities().is_empty()
            && watched.event_keys().iter().any(|it| lifecycle.contains(it))
    });
    let mut watchers: Vec<_> = watchers.map(|(entity, _)| entity).collect();
    // Bevy's order of observers follows the order in which they are put back.
    watchers.sort_unstable();
    let take = |entity: Entity| Some((entity, world.entity_mut(entity).take::<Observer>()?));
    let taken: Vec<_> = watchers.into_iter().filter_map(take).collect();
    world.flush();
    let outcome = work(world);
    world.flush();
    for (entity, observer) in taken {
        world.entity_mut(entity).insert(observer);
    }
    world.flush();
    outcome
}
