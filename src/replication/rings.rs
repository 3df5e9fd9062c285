//! How far a viewer sees, and how often it hears of what lies at each distance.

use super::error::ReplicationError;

const MAX_RINGS: usize = 8;
/// Between these, the square of a distance is an ordinary `f32`.
const MIN_RADIUS: f64 = 0.000_001;
const MAX_RADIUS: f64 = 1e15;
const MAX_PERIOD: f64 = 10_000.0;

#[derive(Debug, Clone, Copy, PartialEq)]
struct Ring {
    radius: f32,
    period: u32,
}

/// The rings around each viewer, from the inside out.
///
/// The default is 40 units at every update and 120 at every fourth, with a hysteresis of 5.
#[derive(Debug, Clone, PartialEq)]
pub struct Rings {
    rings: Vec<Ring>,
    hysteresis: f32,
}

impl Default for Rings {
    fn default() -> Self {
        Self {
            rings: [(40.0, 1), (120.0, 4)]
                .map(|(radius, period)| Ring { radius, period })
                .into(),
            hysteresis: 5.0,
        }
    }
}

fn check(setting: &'static str, value: f64, min: f64, max: f64) -> Result<(), ReplicationError> {
    match (min..=max).contains(&value) {
        true => Ok(()),
        false => Err(ReplicationError::OutOfRange {
            setting,
            value,
            min,
            max,
        }),
    }
}

impl Rings {
    /// Takes 1 to 8 rings as `(radius, period)`: an entity within `radius` is due once in `period` updates.
    ///
    /// An entity enters a ring at its radius, and leaves it only `hysteresis` further out.
    pub fn new(rings: &[(f32, u32)], hysteresis: f32) -> Result<Self, ReplicationError> {
        let count = rings.len() as f64;
        check("the number of rings", count, 1.0, MAX_RINGS as f64)?;
        check("the hysteresis", hysteresis.into(), 0.0, MAX_RADIUS)?;
        let mut inner = 0.0;
        for &(radius, period) in rings {
            check("a ring's radius", radius.into(), MIN_RADIUS, MAX_RADIUS)?;
            check("a ring's period", period.into(), 1.0, MAX_PERIOD)?;
            if radius <= inner {
                return Err(ReplicationError::RingOrder { radius, inner });
            }
            inner = radius;
        }
        let rings = (rings
            .iter()
            .map(|&(radius, period)| Ring { radius, period }))
        .collect();
        Ok(Self { rings, hysteresis })
    }

    /// Nothing further away than this is in a ring.
    pub(super) fn reach(&self) -> f32 {
        self.rings[self.rings.len() - 1].radius + self.hysteresis
    }

    /// The rings as they apply in the update with this number.
    pub(super) fn at(&self, update: u64) -> Round {
        let mut round = Round {
            count: self.rings.len(),
            update,
            ..Round::default()
        };
        for (index, ring) in self.rings.iter().enumerate() {
            round.entries[index] = ring.radius.powi(2);
            let inner = index.checked_sub(1).map_or(-1.0, |it| round.entries[it]);
            round.edges[index] = (inner, (ring.radius + self.hysteresis).powi(2));
            round.periods[index] = ring.period;
            round.turns[index] = (update % u64::from(ring.period)) as u32;
        }
        round
    }
}

/// The rings in one update. Distances are squared.
#[derive(Debug, Default)]
pub(super) struct Round {
    count: usize,
    update: u64,
    entries: [f32; MAX_RINGS],
    /// Between these an entity stays in each ring.
    edges: [(f32, f32); MAX_RINGS],
    periods: [u32; MAX_RINGS],
    turns: [u32; MAX_RINGS],
}

impl Round {
    pub(super) fn update(&self) -> u64 {
        self.update
    }

    /// The ring of an entity that was in the ring `before`.
    #[inline]
    pub(super) fn ring(&self, distance: f32, before: Option<u8>) -> Option<u8> {
        // Nearly always it stays where it was.
        if let Some(ring) = before.map(|it| usize::from(it) % MAX_RINGS)
            && (distance > self.edges[ring].0) & (distance <= self.edges[ring].1)
        {
            return before;
        }
        let is_within = |&ring: &u8| match before.is_some_and(|it| it <= ring) {
            true => distance <= self.edges[usize::from(ring)].1,
            false => distance <= self.entries[usize::from(ring)],
        };
        (0..self.count as u8).find(is_within)
    }

    pub(super) fn period(&self, ring: u8) -> u32 {
        self.periods[usize::from(ring)]
    }

    /// Spreads a ring's entities evenly over its period, whatever pattern their ids have.
    #[inline]
    pub(super) fn is_turn_of(&self, entity: u64, ring: u8) -> bool {
        let turn = (u64::from(scatter(entity)) * u64::from(self.period(ring))) >> 32;
        turn as u32 == self.turns[usize::from(ring)]
    }
}

#[inline]
pub(super) fn scatter(entity: u64) -> u32 {
    ((entity ^ entity >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
