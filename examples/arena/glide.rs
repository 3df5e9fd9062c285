//! Hides corrections: a hero is drawn where it was wrongly thought to be, and glides to where it is.

use std::collections::BTreeMap;

use tickwire::PlayerId;

use crate::world::World;

/// An offset halves in this many seconds.
const HALF_LIFE: f32 = 0.04;

#[derive(Default)]
pub struct Glide {
    offsets: BTreeMap<PlayerId, [f32; 2]>,
}

impl Glide {
    pub fn correct(&mut self, before: &World, after: &World) {
        for player in (0..after.heroes.len() as u16).map(PlayerId::new) {
            if let Some((before, after)) = before.hero(player).zip(after.hero(player)) {
                let [x, y] = self.offsets.entry(player).or_default();
                *x += f32::from(before.at.x - after.at.x);
                *y += f32::from(before.at.y - after.at.y);
            }
        }
    }

    pub fn fade(&mut self, seconds: f32) {
        let kept = (-seconds / HALF_LIFE).exp2();
        self.offsets
            .values_mut()
            .flatten()
            .for_each(|it| *it *= kept);
    }

    pub fn offset(&self, player: PlayerId) -> [f32; 2] {
        self.offsets.get(&player).copied().unwrap_or_default()
    }
}
