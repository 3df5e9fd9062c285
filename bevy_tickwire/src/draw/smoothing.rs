//! Moves drawn entities evenly between ticks, and eases them out of a wrong prediction.

use std::time::Duration;

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::Allow;
use bevy_platform::collections::HashMap;
use bevy_transform::components::Transform;

use crate::rules::{Rules, RulesWorld};
use crate::state::{Birth, EntityTable, Units};

/// An offset is dropped when this share of it is left.
const SPENT: f32 = 1.0 / 1024.0;

/// How [`draw_at`](crate::RulesApp::draw_at) smooths. It is a resource of the game's app.
#[derive(Resource, Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Smoothing {
    /// The time in which half of a correction is made up: 50 ms by default. Zero shows corrections at once.
    pub half_life: Duration,
    /// A unit that moves further than this in one tick or one correction jumps there. By default none does.
    pub teleport_distance: f32,
}

impl Default for Smoothing {
    fn default() -> Self {
        Self {
            half_life: Duration::from_millis(50),
            teleport_distance: f32::INFINITY,
        }
    }
}

impl Smoothing {
    fn is_teleport(&self, from: &Transform, to: &Transform) -> bool {
        let distance = from.translation.distance(to.translation);
        distance.is_nan() || distance > self.teleport_distance
    }

    fn between(&self, from: Option<Transform>, to: Transform, fraction: f32) -> Transform {
        match from.filter(|from| *from != to && !self.is_teleport(from, &to)) {
            Some(from) => Transform {
                translation: from.translation.lerp(to.translation, fraction),
                rotation: from.rotation.slerp(to.rotation, fraction),
                scale: from.scale.lerp(to.scale, fraction),
            },
            None => to,
        }
    }
}

/// How far a unit is drawn from where it is. It is a difference in each of the three fields.
#[derive(Clone, Copy)]
struct Offset {
    full: Transform,
    share: f32,
}

impl Offset {
    fn between(drawn: Transform, right: Transform) -> Self {
        let full = Transform {
            translation: drawn.translation - right.translation,
            rotation: (drawn.rotation * right.rotation.inverse()).normalize(),
            scale: drawn.scale - right.scale,
        };
        Self { full, share: 1.0 }
    }

    fn added_to(&self, place: Transform) -> Transform {
        let turn = (Transform::IDENTITY.rotation).slerp(self.full.rotation, self.share);
        Transform {
            translation: place.translation + self.full.translation * self.share,
            rotation: turn * place.rotation,
            scale: place.scale + self.full.scale * self.share,
        }
    }
}

#[derive(Default)]
pub(crate) struct Smoother {
    offsets: HashMap<Birth, Offset>,
    /// Of the last frame.
    fraction: f32,
    places: EntityTable<Transform>,
}

impl Smoother {
    /// Where each unit of `world` is, in the order of its list.
    fn places<R: Rules>(
        &mut self,
        world: &RulesWorld<R>,
        config: Smoothing,
    ) -> Vec<(Birth, Option<Transform>)> {
        world.registry().place(world.world(), &mut self.places);
        let units = world.world().resource::<Units>().list().iter();
        let places = units.map(|unit| {
            let before = || world.places_before().get(unit.entity);
            let place = self.places.get(unit.entity);
            let place = place.map(|it| config.between(before(), it, self.fraction));
            (unit.birth, place)
        });
        places.collect()
    }

    /// Keeps each unit where it was drawn, although it has turned out to be elsewhere.
    pub(crate) fn correct<R: Rules>(
        &mut self,
        [wrong, right]: [&RulesWorld<R>; 2],
        config: Smoothing,
    ) {
        let placed = |(birth, place): (Birth, Option<Transform>)| Some((birth, place?));
        let wrong = self.places(wrong, config).into_iter().filter_map(placed);
        let wrong: HashMap<_, _> = wrong.collect();
        for (birth, right) in self.places(right, config).into_iter().filter_map(placed) {
            let Some(&wrong) = wrong.get(&birth).filter(|&&wrong| wrong != right) else {
                continue;
            };
            let offset = self.offsets.remove(&birth);
            let drawn = offset.map_or(wrong, |it| it.added_to(wrong));
            let offset = Offset::between(drawn, right);
            if !config.is_teleport(&wrong, &right) && offset.full.is_finite() {
                self.offsets.insert(birth, offset);
            }
        }
    }

    /// Places the drawn entities, which must be those of `world`.
    pub(crate) fn draw<R: Rules>(
        &mut self,
        world: &RulesWorld<R>,
        fraction: f32,
        since_last: Duration,
        app: &mut World,
    ) {
        let config = app.get_resource().copied().unwrap_or_default();
        let Smoothing { half_life, .. } = config;
        let fade = match half_life {
            Duration::ZERO => 0.0,
            _ => 0.5f32.powf(since_last.div_duration_f32(half_life)),
        };
        self.offsets.retain(|_, offset| {
            offset.share *= fade;
            offset.share > SPENT
        });
        self.fraction = fraction;
        let places = self.places(world, config);
        let drawn = app.resource::<Units>().list().iter().zip(places);
        let places = drawn.filter_map(|(unit, (birth, place))| {
            let (place, offset) = (place?, self.offsets.get(&birth));
            Some((unit.entity, offset.map_or(place, |it| it.added_to(place))))
        });
        let places: Vec<_> = places.collect();
        let mut transforms = app.query_filtered::<&mut Transform, Allow<Disabled>>();
        for (entity, place) in places {
            if let Ok(mut transform) = transforms.get_mut(app, entity) {
                transform.set_if_neq(place);
            } else if let Ok(mut entity) = app.get_entity_mut(entity) {
                entity.insert(place);
            }
        }
    }
}
