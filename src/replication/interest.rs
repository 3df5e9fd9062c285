//! Who needs to hear of which entity.

use std::time::Duration;

use web_time::Instant;

use super::budget::Budget;
use super::error::ReplicationError;
use super::grid::{Grid, distance};
use super::overrides::{Overrides, Visibility};
use super::rings::Rings;
use super::view::View;
use crate::endpoint::Peer;
use crate::ids::PeerId;

const MAX_VIEWERS: usize = 65_536;
/// The first update is granted the budget of this much time.
const FIRST_SPAN: Duration = Duration::from_millis(50);
/// A longer gap between updates grants no more than this one.
const LONGEST_SPAN: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Viewer<const D: usize> {
    position: [f32; D],
    budget: Budget,
    view: View,
}

/// Decides which entities each viewer hears of, and when, in a world of `D` dimensions: 1, 2 or 3.
///
/// It keeps no list of entities. Give it all of them in each [`update`](Self::update), and then send each
/// view's changes. Its memory grows with what the viewers have in view, and is reused.
#[derive(Debug)]
pub struct Interest<const D: usize> {
    rings: Rings,
    grid: Grid<D>,
    overrides: Overrides,
    /// Within an update: the entities that have an override.
    overridden: Vec<(u64, [f32; D])>,
    /// In order of peer.
    viewers: Vec<Viewer<D>>,
    updates: u64,
    updated_at: Option<Instant>,
}

impl<const D: usize> Interest<D> {
    /// Starts with no viewers.
    pub fn new(rings: Rings) -> Self {
        const { assert!(D >= 1 && D <= 3, "a world has 1, 2 or 3 dimensions") };
        Self {
            grid: Grid::new(rings.reach()),
            rings,
            overrides: Overrides::new(),
            overridden: Vec::new(),
            viewers: Vec::new(),
            updates: 0,
            updated_at: None,
        }
    }

    fn find(&self, viewer: PeerId) -> Result<usize, usize> {
        (self.viewers).binary_search_by_key(&viewer, |it| it.view.viewer())
    }

    fn viewer(&mut self, viewer: PeerId) -> Result<&mut Viewer<D>, ReplicationError> {
        let index = (self.find(viewer)).map_err(|_| ReplicationError::NoSuchViewer(viewer))?;
        Ok(&mut self.viewers[index])
    }

    /// Adds a viewer, or moves one. There can be 65,536.
    pub fn set_viewer(
        &mut self,
        viewer: PeerId,
        position: [f32; D],
    ) -> Result<(), ReplicationError> {
        if !position.iter().all(|it| it.is_finite()) {
            return Err(ReplicationError::NotFinite);
        }
        match self.find(viewer) {
            Ok(index) => self.viewers[index].position = position,
            Err(_) if self.viewers.len() == MAX_VIEWERS => {
                return Err(ReplicationError::Full {
                    what: "viewers",
                    limit: MAX_VIEWERS,
                });
            }
            Err(index) => {
                let viewer = Viewer {
                    position,
                    budget: Budget::default(),
                    view: View::new(viewer),
                };
                self.viewers.insert(index, viewer);
            }
        }
        Ok(())
    }

    /// Forgets a viewer, with its budget and its overrides. It does nothing for another peer.
    pub fn remove_viewer(&mut self, viewer: PeerId) {
        if let Ok(index) = self.find(viewer) {
            self.viewers.remove(index);
            self.overrides.remove_viewer(viewer);
        }
    }

    /// Limits what the viewer's view may [`spend`](View::spend). `None`, the default, lifts the limit.
    pub fn set_budget(
        &mut self,
        viewer: PeerId,
        bytes_per_second: impl Into<Option<u32>>,
    ) -> Result<(), ReplicationError> {
        self.viewer(viewer)?.budget.set(bytes_per_second.into());
        Ok(())
    }

    /// Holds the next update to what these peers' connections carry. Give it `endpoint.peers()`
    /// before each update, after the poll and before any sends.
    ///
    /// Each viewer gets at most 70% of its send rate, and less while messages queue for it. Peers that are
    /// not viewers are skipped.
    pub fn follow_send_rates<'a>(&mut self, peers: impl IntoIterator<Item = Peer<'a>>) {
        for Peer { id, stats, .. } in peers {
            if let Ok(viewer) = self.viewer(id) {
                viewer.budget.follow(stats);
            }
        }
    }

    /// Sets who sees an entity, for the viewers that have no override of their own for it.
    ///
    /// Overrides last until they are [cleared](Self::clear_visibility), and 1,048,576 entities can have them.
    pub fn set_visibility(
        &mut self,
        entity: u64,
        visibility: Visibility,
    ) -> Result<(), ReplicationError> {
        self.overrides.set(entity, None, visibility)
    }

    /// Sets whether one viewer sees an entity, whatever holds for the others.
    pub fn set_visibility_for(
        &mut self,
        viewer: PeerId,
        entity: u64,
        visibility: Visibility,
    ) -> Result<(), ReplicationError> {
        self.viewer(viewer)?;
        self.overrides.set(entity, Some(viewer), visibility)
    }

    /// Removes all of an entity's overrides. Call it when one that has any is gone for good.
    pub fn clear_visibility(&mut self, entity: u64) {
        self.overrides.clear(entity);
    }

    /// Takes every entity's id and position, in any order, and works out each view's changes.
    ///
    /// An entity that is left out is gone. One whose position is not finite is in no ring, and one that
    /// is given twice counts where it is nearer.
    pub fn update(&mut self, now: Instant, entities: impl IntoIterator<Item = (u64, [f32; D])>) {
        (self.grid).set_viewers(self.viewers.iter().map(|it| it.position));
        let viewers = &mut self.viewers[..];
        let entities = entities.into_iter();
        let notice = |index: usize, entity, distance| viewers[index].view.notice(entity, distance);
        if self.overrides.is_empty() {
            self.grid.pair(entities, notice);
        } else {
            let is_plain = |it: &(u64, [f32; D])| {
                let is_plain = self.overrides.get(it.0).is_none();
                self.overridden.extend((!is_plain).then_some(*it));
                is_plain
            };
            self.grid.pair(entities.filter(is_plain), notice);
        }
        let reach = self.rings.reach().powi(2);
        for (entity, position) in self.overridden.drain(..) {
            let Some(visibility) = self.overrides.get(entity) else {
                continue;
            };
            for viewer in &mut *viewers {
                let distance = match visibility.of(viewer.view.viewer()) {
                    Visibility::ByDistance => distance(&position, &viewer.position),
                    Visibility::Always => 0.0,
                    Visibility::Never => continue,
                };
                if distance <= reach {
                    viewer.view.notice(entity, distance);
                }
            }
        }

        self.updates += 1;
        let round = self.rings.at(self.updates);
        let span = (self.updated_at).map_or(FIRST_SPAN, |it| now.saturating_duration_since(it));
        self.updated_at = self.updated_at.max(Some(now));
        for viewer in viewers {
            let bytes = viewer.budget.grant(span.min(LONGEST_SPAN));
            viewer.view.settle(&round, bytes);
        }
    }

    /// Each viewer's view, in order of peer.
    pub fn views(&mut self) -> impl Iterator<Item = &mut View> {
        self.viewers.iter_mut().map(|it| &mut it.view)
    }
}
