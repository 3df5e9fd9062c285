//! Watches a world of the rules for state that is not registered.

use std::any::TypeId;

use bevy_ecs::archetype::{ArchetypeGeneration, ArchetypeId};
use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::{ComponentId, ComponentInfo};
use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{ComponentAccessKind, FilteredAccessSet};
use bevy_ecs::resource::IS_RESOURCE;
use bevy_transform::components::{GlobalTransform, TransformTreeChanged};

use super::registry::Registry;
use crate::mistake::Mistake;
use crate::state::{UnitId, Units, is_resource};

/// The first few are enough to go on with.
const MAX_MISTAKES: usize = 64;

pub(super) struct Audit {
    mistakes: Vec<Mistake>,
    seen: ArchetypeGeneration,
    /// Archetypes with an unregistered component, which no entity has been found in at the end of a tick.
    suspects: Vec<(ArchetypeId, ComponentId)>,
}

impl Audit {
    pub(super) fn new() -> Self {
        Self {
            mistakes: Vec::new(),
            seen: ArchetypeGeneration::initial(),
            suspects: Vec::new(),
        }
    }

    pub(super) fn mistakes(&self) -> &[Mistake] {
        &self.mistakes
    }

    pub(super) fn note(&mut self, mistake: Mistake) {
        // What stops the rules from running is always kept, and first.
        if matches!(mistake, Mistake::Invalid(_)) {
            self.mistakes.insert(0, mistake);
            self.mistakes.truncate(MAX_MISTAKES);
        } else if self.mistakes.len() < MAX_MISTAKES {
            self.mistakes.push(mistake);
        }
    }

    fn note_unregistered(&mut self, info: &ComponentInfo, system: Option<String>) {
        let name = info.name().shortname().to_string();
        let is_known = |it: &Mistake| matches!(it, Mistake::Unregistered { name: known, .. } if *known == name);
        if !self.mistakes.iter().any(is_known) {
            self.note(Mistake::Unregistered { name, system });
        }
    }

    /// Checks what the parameters of a schedule's systems ask for. It must not have been initialised.
    pub(super) fn check_systems(
        &mut self,
        world: &mut World,
        schedule: &mut Schedule,
        registry: &Registry,
    ) {
        let systems = &mut schedule.graph_mut().systems;
        for key in Vec::from_iter(systems.iter().map(|(key, ..)| key)) {
            let Some(system) = systems.get_mut(key) else {
                continue;
            };
            let access = system.initialize(world);
            for (id, is_write) in uses(&access) {
                let Some(info) = world.components().get_info(id) else {
                    continue;
                };
                // A resource that nothing changes is a constant. Every query has a filter for `Disabled`.
                let is_harmless = (is_resource(info) && !is_write)
                    || info.type_id() == Some(TypeId::of::<Disabled>());
                if !is_harmless && !is_permitted(info, registry) {
                    self.note_unregistered(info, Some(system.name().shortname().to_string()));
                }
            }
        }
    }

    /// Checks what has been done since `start`, by commands, observers and exclusive systems too.
    pub(super) fn check_world(&mut self, world: &World, start: Tick, registry: &Registry) {
        let info = |id| world.components().get_info(id);
        // `Transform` brings these along. Nothing keeps them up to date, so a system that reads one is named.
        let idle = [
            TypeId::of::<GlobalTransform>(),
            TypeId::of::<TransformTreeChanged>(),
        ];
        let archetypes = world.archetypes();
        let seen = std::mem::replace(&mut self.seen, archetypes.generation());
        for archetype in archetypes[seen..]
            .iter()
            .filter(|it| !it.contains(IS_RESOURCE))
        {
            let unregistered = archetype.iter_components().filter_map(info).filter(|it| {
                !is_permitted(it, registry) && !it.type_id().is_some_and(|id| idle.contains(&id))
            });
            (self.suspects).extend(unregistered.map(|it| (archetype.id(), it.id())));
        }
        if !archetypes.empty().is_empty() && !self.mistakes.contains(&Mistake::EmptyEntity) {
            self.note(Mistake::EmptyEntity);
        }
        let is_used =
            |&mut (archetype, _): &mut (ArchetypeId, _)| !archetypes[archetype].is_empty();
        let found: Vec<_> = self.suspects.extract_if(.., is_used).collect();
        for info in found.into_iter().filter_map(|(_, id)| info(id)) {
            self.note_unregistered(info, None);
        }
        for (id, _) in world.resource_entities().iter() {
            let ticks = world.get_resource_change_ticks_by_id(id);
            if ticks.is_some_and(|it| it.is_changed(start, world.read_change_tick()))
                && let Some(info) = info(id).filter(|it| !is_permitted(it, registry))
            {
                self.note_unregistered(info, None);
            }
        }
    }
}

/// Each type that a system names, and whether it may write to it.
fn uses(access: &FilteredAccessSet) -> impl Iterator<Item = (ComponentId, bool)> {
    access.filtered_accesses().iter().flat_map(|query| {
        let data = query.access().try_iter_access().into_iter().flatten();
        let data = data.map(|it| (*it.index(), matches!(it, ComponentAccessKind::Exclusive(_))));
        data.chain(query.with_filters().map(|id| (id, false)))
    })
}

fn is_permitted(info: &ComponentInfo, registry: &Registry) -> bool {
    let ours = [
        TypeId::of::<Units>(),
        TypeId::of::<UnitId>(),
        TypeId::of::<Observer>(),
    ];
    // Bevy's own records: its schedules, its messages, which end with the tick, and its one-shot systems.
    let name = info.name();
    let is_bevys = info.id() == IS_RESOURCE
        || name.starts_with("bevy_ecs::system::")
        || (is_resource(info) && name.starts_with("bevy_ecs::"));
    is_bevys || (info.type_id()).is_some_and(|id| ours.contains(&id) || registry.permits(id))
}
