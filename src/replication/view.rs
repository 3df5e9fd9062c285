//! What one viewer has been told, and what it is owed.

use std::mem;

use super::rings::Round;
use crate::ids::PeerId;

/// An entity that has just come into view counts as this many periods overdue.
const HEAD_START: f32 = 2.0;

/// Something to send to a viewer, about the entity with this id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Change {
    /// It is out of view, or gone. Send this reliably.
    Left(u64),
    /// It is in view. Send all that is needed to show it, reliably.
    Entered(u64),
    /// Its turn has come. Send its state, unreliably.
    Due(u64),
}

#[derive(Debug, Clone, Copy)]
struct Sighting {
    entity: u64,
    /// The update in which it was last sent, or else first seen.
    since: u64,
    /// `None` once it is out of view, while the viewer has yet to hear so.
    ring: Option<u8>,
    is_known: bool,
}

/// One viewer's share of an [`Interest`](super::Interest).
#[derive(Debug)]
pub struct View {
    viewer: PeerId,
    update: u64,
    /// This update's entities within reach, and the squares of their distances.
    near: Vec<(u64, f32)>,
    /// In order of id.
    sightings: Vec<Sighting>,
    spare: Vec<Sighting>,
    /// The sightings that have left, and the others that are owed, with their urgency's bits. The next is last.
    left: Vec<u32>,
    owed: Vec<(u32, u32)>,
    /// The bytes that may yet be spent, if there is a budget. Below zero it is a debt.
    allowance: Option<f64>,
}

impl View {
    pub(super) fn new(viewer: PeerId) -> Self {
        Self {
            viewer,
            update: 0,
            near: Vec::new(),
            sightings: Vec::new(),
            spare: Vec::new(),
            left: Vec::new(),
            owed: Vec::new(),
            allowance: None,
        }
    }

    /// Whose view it is.
    pub fn viewer(&self) -> PeerId {
        self.viewer
    }

    /// The next thing to send, until there is none or the budget is spent. Every `Left` comes first.
    ///
    /// What you don't take is not lost: it comes after a later update, if it still holds. What you take
    /// counts as sent, so drop a viewer to whom an `Entered` or a `Left` can't be sent.
    #[inline]
    pub fn next_change(&mut self) -> Option<Change> {
        if let Some(index) = self.left.pop() {
            let sighting = &mut self.sightings[index as usize];
            sighting.is_known = false;
            return Some(Change::Left(sighting.entity));
        }
        let (_, index) = (self.owed).pop_if(|_| self.allowance.is_none_or(|bytes| bytes > 0.0))?;
        let sighting = &mut self.sightings[index as usize];
        sighting.since = self.update;
        Some(match mem::replace(&mut sighting.is_known, true) {
            true => Change::Due(sighting.entity),
            false => Change::Entered(sighting.entity),
        })
    }

    /// Counts bytes against the budget. What is spent beyond it comes out of later updates.
    pub fn spend(&mut self, bytes: usize) {
        if let Some(allowance) = &mut self.allowance {
            *allowance -= bytes as f64;
        }
    }

    /// Whether the entity has `Entered` and not `Left`. Use it to send an event to those who can see it.
    pub fn knows(&self, entity: u64) -> bool {
        let found = self.sightings.binary_search_by_key(&entity, |it| it.entity);
        found.is_ok_and(|index| self.sightings[index].is_known)
    }

    #[inline]
    pub(super) fn notice(&mut self, entity: u64, distance: f32) {
        self.near.push((entity, distance));
    }

    /// Works out what is owed from what was noticed, and grants `bytes` to spend on it.
    pub(super) fn settle(&mut self, round: &Round, bytes: Option<f64>) {
        let debt = self.allowance.map_or(0.0, |it| it.min(0.0));
        self.allowance = bytes.map(|bytes| debt + bytes);
        self.update = round.update();
        self.merge(round);
        self.list_owed(round);
        if bytes.is_some() {
            self.rank_owed(round);
        }
    }

    /// Brings the sightings up to date, and lists those that have left.
    fn merge(&mut self, round: &Round) {
        if !self.near.is_sorted_by(|a, b| a.0 < b.0) {
            (self.near).sort_unstable_by_key(|&(entity, distance)| (entity, distance.to_bits()));
            self.near.dedup_by_key(|it| it.0);
        }
        let mut new = mem::take(&mut self.spare);
        new.clear();
        self.left.clear();
        let mut keep = |sighting: Sighting, ring: Option<u8>| {
            if ring.is_none() {
                if !sighting.is_known {
                    return;
                }
                self.left.push(new.len() as u32);
            }
            new.push(Sighting { ring, ..sighting });
        };
        let mut old = &self.sightings[..];
        for &(entity, distance) in &self.near {
            let mut sighting = Sighting {
                entity,
                since: self.update,
                ring: None,
                is_known: false,
            };
            while let Some((first, rest)) = old.split_first().filter(|it| it.0.entity <= entity) {
                old = rest;
                if first.entity == entity {
                    sighting = *first;
                    break;
                }
                keep(*first, None);
            }
            keep(sighting, round.ring(distance, sighting.ring));
        }
        old.iter().for_each(|gone| keep(*gone, None));
        self.near.clear();
        self.spare = mem::replace(&mut self.sightings, new);
    }

    fn list_owed(&mut self, round: &Round) {
        self.owed.resize(self.sightings.len(), (0, 0));
        let (owed, mut count) = (&mut self.owed[..], 0);
        for (index, it) in (0..).zip(&self.sightings) {
            let Some(ring) = it.ring else { continue };
            let is_overdue = self.update - it.since >= u64::from(round.period(ring));
            // As in the grid, this is quicker than a branch that can't be foreseen.
            owed[count] = (0, index);
            count += usize::from(is_overdue | round.is_turn_of(it.entity, ring) | !it.is_known);
        }
        self.owed.truncate(count);
    }

    /// Urgency is the wait in periods of the entity's ring. It rises without end, so nothing starves.
    fn rank_owed(&mut self, round: &Round) {
        for (urgency, index) in &mut self.owed {
            let it = self.sightings[*index as usize];
            let period = it.ring.map_or(1, |ring| round.period(ring));
            let start = if it.is_known { 0.0 } else { HEAD_START };
            *urgency = (start + (self.update - it.since + 1) as f32 / period as f32).to_bits();
        }
        self.owed.sort_unstable();
    }
}
