//! A map from entities that is as quick as an array.

use bevy_ecs::prelude::*;

/// Its size follows the highest entity index, which Bevy keeps near the number of entities.
#[derive(Debug, Clone)]
pub(crate) struct EntityTable<T>(Vec<Option<(Entity, T)>>);

impl<T> Default for EntityTable<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> EntityTable<T> {
    #[inline]
    pub(crate) fn get(&self, entity: Entity) -> Option<T> {
        let (holder, value) = (*self.0.get(entity.index_u32() as usize)?)?;
        (holder == entity).then_some(value)
    }

    #[inline]
    pub(crate) fn insert(&mut self, entity: Entity, value: T) {
        let index = entity.index_u32() as usize;
        if index >= self.0.len() {
            self.0.resize((index + 1).next_power_of_two(), None);
        }
        self.0[index] = Some((entity, value));
    }

    pub(crate) fn remove(&mut self, entity: Entity) {
        if self.get(entity).is_some() {
            self.0[entity.index_u32() as usize] = None;
        }
    }

    pub(crate) fn clear(&mut self) {
        self.0.fill(None);
    }
}

impl<T: Copy> FromIterator<(Entity, T)> for EntityTable<T> {
    fn from_iter<I: IntoIterator<Item = (Entity, T)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut table = Self(vec![None; entries.size_hint().0.next_power_of_two()]);
        entries.for_each(|(entity, value)| table.insert(entity, value));
        table
    }
}
