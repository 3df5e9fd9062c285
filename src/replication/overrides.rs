//! The entities whose visibility doesn't go by distance.

use std::collections::{BTreeMap, HashMap};

use super::error::ReplicationError;
use super::rings::scatter;
use crate::ids::PeerId;

const MAX_ENTITIES: usize = 1 << 20;
const FILTER_SLOTS: usize = 1 << 12;

/// Whether a viewer sees an entity.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Visibility {
    /// While it is in a ring.
    #[default]
    ByDistance,
    /// Wherever it is, as if in the innermost ring.
    Always,
    /// Not at all.
    Never,
}

#[derive(Debug, Default)]
pub(super) struct Override {
    everyone: Visibility,
    viewers: BTreeMap<PeerId, Visibility>,
}

impl Override {
    pub(super) fn of(&self, viewer: PeerId) -> Visibility {
        *self.viewers.get(&viewer).unwrap_or(&self.everyone)
    }

    fn is_void(&self) -> bool {
        self.everyone == Visibility::ByDistance && self.viewers.is_empty()
    }
}

#[derive(Debug)]
pub(super) struct Overrides {
    entities: HashMap<u64, Override>,
    /// How many of them fall in each slot. It spares most entities a look-up in the map.
    filter: Box<[u32; FILTER_SLOTS]>,
}

#[inline]
fn slot(entity: u64) -> usize {
    scatter(entity) as usize % FILTER_SLOTS
}

impl Overrides {
    pub(super) fn new() -> Self {
        Self {
            entities: HashMap::new(),
            filter: Box::new([0; FILTER_SLOTS]),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entities.is_empty()
    }

    #[inline]
    pub(super) fn get(&self, entity: u64) -> Option<&Override> {
        if self.filter[slot(entity)] == 0 {
            return None;
        }
        self.entities.get(&entity)
    }

    pub(super) fn set(
        &mut self,
        entity: u64,
        viewer: Option<PeerId>,
        visibility: Visibility,
    ) -> Result<(), ReplicationError> {
        if !self.entities.contains_key(&entity) {
            if self.entities.len() == MAX_ENTITIES {
                return Err(ReplicationError::Full {
                    what: "entities with overrides",
                    limit: MAX_ENTITIES,
                });
            }
            self.filter[slot(entity)] += 1;
        }
        let entry = self.entities.entry(entity).or_default();
        match viewer {
            Some(viewer) => _ = entry.viewers.insert(viewer, visibility),
            None => entry.everyone = visibility,
        }
        if entry.is_void() {
            self.clear(entity);
        }
        Ok(())
    }

    pub(super) fn clear(&mut self, entity: u64) {
        if self.entities.remove(&entity).is_some() {
            self.filter[slot(entity)] -= 1;
        }
    }

    pub(super) fn remove_viewer(&mut self, viewer: PeerId) {
        self.entities.retain(|&entity, entry| {
            entry.viewers.remove(&viewer);
            self.filter[slot(entity)] -= u32::from(entry.is_void());
            !entry.is_void()
        });
    }
}
