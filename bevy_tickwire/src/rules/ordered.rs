//! A query in the order of the units' ids.

use std::vec;

use bevy_ecs::prelude::*;
use bevy_ecs::query::{IterQueryData, QueryEntityError, QueryFilter, ROQueryItem};
use bevy_ecs::system::SystemParam;

use crate::state::UnitId;

/// A `Query` that iterates in the same order on every peer: the oldest unit first.
///
/// Use it wherever the order can matter: to spawn, to pick the first or the nearest, to draw random numbers, or
/// to add up floats. Each iteration sorts, so a loop that treats each unit alone is quicker with a plain `Query`.
#[derive(SystemParam)]
pub struct Ordered<'w, 's, D: IterQueryData + 'static, F: QueryFilter + 'static = ()> {
    query: Query<'w, 's, (&'static UnitId, D), F>,
}

impl<'s, D: IterQueryData, F: QueryFilter> Ordered<'_, 's, D, F> {
    /// The items, to read.
    pub fn iter(&self) -> vec::IntoIter<ROQueryItem<'_, 's, D>> {
        sorted(self.query.iter())
    }

    /// The items, to change.
    pub fn iter_mut(&mut self) -> vec::IntoIter<D::Item<'_, 's>> {
        sorted(self.query.iter_mut())
    }

    /// One entity's item, to read.
    pub fn get(&self, entity: Entity) -> Result<ROQueryItem<'_, 's, D>, QueryEntityError> {
        Ok(self.query.get(entity)?.1)
    }

    /// One entity's item, to change.
    pub fn get_mut(&mut self, entity: Entity) -> Result<D::Item<'_, 's>, QueryEntityError> {
        Ok(self.query.get_mut(entity)?.1)
    }
}

fn sorted<'a, T>(items: impl Iterator<Item = (&'a UnitId, T)>) -> vec::IntoIter<T> {
    let mut items: Vec<_> = items.map(|(&id, item)| (id, item)).collect();
    items.sort_unstable_by_key(|&(id, _)| id);
    Vec::from_iter(items.into_iter().map(|(_, item)| item)).into_iter()
}

impl<'a, 's, D: IterQueryData, F: QueryFilter> IntoIterator for &'a Ordered<'_, 's, D, F> {
    type Item = ROQueryItem<'a, 's, D>;
    type IntoIter = vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, 's, D: IterQueryData, F: QueryFilter> IntoIterator for &'a mut Ordered<'_, 's, D, F> {
    type Item = D::Item<'a, 's>;
    type IntoIter = vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
