//! Keeps a drawn entity for each unit.

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_platform::collections::HashMap;
use tickwire::Tick;

use crate::state::{Birth, Destination, Schema, Unit, UnitId, Units, Vanished};

/// A drawn entity whose unit is not in the predicted world.
struct Absent {
    unit: Unit,
    /// The predicted tick by which it was gone. Until that is confirmed, a correction can bring it back.
    since: Tick,
    /// It and its descendants, as far as it was the mirror that disabled them. `None` until it has.
    disabled: Option<Vec<Entity>>,
}

/// The drawn entities themselves are in the app's [`Units`].
#[derive(Default)]
pub(crate) struct Mirror {
    absent: HashMap<Birth, Absent>,
}

impl Mirror {
    /// Has `app` show the world `from`, which has run so many ticks.
    pub(crate) fn reflect(&mut self, schema: &Schema, from: &World, tick: Tick, app: &mut World) {
        let source = from.resource::<Units>();
        let drawn = app.resource::<Units>();
        let is_same = |unit: &Unit, other: &Unit| unit.birth == other.birth;
        for (unit, other) in drawn.counterparts(source) {
            if !other.is_some_and(|other| is_same(unit, other)) {
                let absent = Absent {
                    unit: *unit,
                    since: tick,
                    disabled: None,
                };
                self.absent.insert(unit.birth, absent);
            }
        }
        let mut list = Vec::with_capacity(source.list().len());
        let (mut missing, mut returned) = (Vec::new(), Vec::new());
        for (unit, other) in source.counterparts(drawn) {
            let kept = other
                .filter(|other| is_same(unit, other))
                .map(|it| it.entity);
            let entity = kept.or_else(|| {
                let absent = self.absent.remove(&unit.birth)?;
                returned.push((absent.unit.entity, unit.id, absent.disabled));
                Some(absent.unit.entity)
            });
            // The game may have despawned it.
            let entity = entity.filter(|&it| app.entities().contains_spawned(it));
            missing.extend(entity.is_none().then_some(list.len()));
            let entity = entity.unwrap_or(Entity::PLACEHOLDER);
            list.push(Unit { entity, ..*unit });
        }
        for (entity, id, disabled) in returned {
            bring_back(app, entity, id, disabled.unwrap_or_default());
        }
        for absent in self.absent.values().filter(|it| it.disabled.is_none()) {
            if let Ok(mut entity) = app.get_entity_mut(absent.unit.entity) {
                entity.insert(Vanished);
            }
        }
        schema.transfer(from, app, list, &missing, Destination::Drawn);
    }

    /// Despawns the drawn entities whose units are gone for good, and disables those that may come back.
    pub(crate) fn sweep(&mut self, confirmed: &Units, ticks: [Tick; 2], app: &mut World) {
        let [confirmed_tick, drawn_tick] = ticks;
        self.absent.retain(|_, absent| {
            let may_return =
                confirmed_tick < absent.since.min(drawn_tick) || confirmed.has(&absent.unit);
            if !may_return {
                _ = app.try_despawn(absent.unit.entity);
            } else if absent.disabled.is_none() {
                absent.disabled = Some(disable(app, absent.unit.entity));
            }
            may_return
        });
    }

    /// Takes all that it has put into `app` out again.
    pub(crate) fn clear(&mut self, schema: &Schema, app: &mut World) {
        let drawn = std::mem::take(&mut *app.resource_mut::<Units>());
        let absent = self.absent.drain().map(|(_, absent)| absent.unit);
        for unit in absent.chain(drawn.list().iter().copied()) {
            _ = app.try_despawn(unit.entity);
        }
        schema.withdraw(app);
    }
}

/// Disables an entity and the children that the game has given it, and returns those that were not already.
fn disable(app: &mut World, root: Entity) -> Vec<Entity> {
    let (mut disabled, mut open) = (Vec::new(), vec![root]);
    while let Some(entity) = open.pop() {
        let Ok(mut entity) = app.get_entity_mut(entity) else {
            continue;
        };
        if entity.id() != root && entity.contains::<UnitId>() {
            continue;
        }
        let children = entity.get::<Children>().into_iter().flatten();
        open.extend(children.filter(|&&child| child != root));
        if !entity.contains::<Disabled>() {
            disabled.push(entity.id());
            entity.insert(Disabled);
        }
    }
    disabled
}

fn bring_back(app: &mut World, entity: Entity, id: UnitId, disabled: Vec<Entity>) {
    if let Ok(mut entity) = app.get_entity_mut(entity) {
        entity.insert(id).remove::<Vanished>();
        // Its parent may have moved or been hidden meanwhile, and this has Bevy pass that on again.
        if let Some(link) = entity.get::<ChildOf>().cloned()
            && !disabled.is_empty()
        {
            entity.insert(link);
        }
    }
    for entity in disabled {
        if let Ok(mut entity) = app.get_entity_mut(entity) {
            entity.remove::<Disabled>();
        }
    }
}
