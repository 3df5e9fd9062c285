//! Who is told of what, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use tickwire::PeerId;
use tickwire::replication::{Change, Interest, ReplicationError, Rings, Visibility};
use tickwire::sim::Rng;

use crate::allocations::allocated_bytes;
use crate::ms;

pub const ANA: PeerId = PeerId::new(1);
const BO: PeerId = PeerId::new(2);

pub fn watched() -> Interest<2> {
    let mut interest = Interest::new(Rings::default());
    interest.set_viewer(ANA, [0.0; 2]).unwrap();
    interest
}

fn changes(interest: &mut Interest<2>, entities: &[(u64, [f32; 2])]) -> Vec<Change> {
    interest.update(Instant::now(), entities.iter().copied());
    let view = interest.views().next().unwrap();
    let mut changes = Vec::from_iter(std::iter::from_fn(|| view.next_change()));
    changes.sort();
    changes
}

/// The ring of every pair of viewer and entity, by checking them all.
struct BruteForce {
    rings: Vec<(f32, u32)>,
    hysteresis: f32,
    /// The ring, and the update in which the entity was last sent.
    seen: BTreeMap<(PeerId, u64), (usize, u32)>,
}

impl BruteForce {
    fn ring(&self, pair: (PeerId, u64), squared: f32) -> Option<usize> {
        let before = self.seen.get(&pair).map_or(usize::MAX, |it| it.0);
        (0..self.rings.len()).find(|&ring| {
            let slack = if before <= ring { self.hysteresis } else { 0.0 };
            squared <= (self.rings[ring].0 + slack).powi(2)
        })
    }
}

fn agrees_with_brute_force<const D: usize>(seed: u64) -> usize {
    let mut rng = Rng::new(seed);
    let scale = [0.01, 1.0, 1000.0][rng.below(3) as usize];
    let mut radius = 0.0;
    let rings = Vec::from_iter((0..=rng.below(8)).map(|_| {
        radius += rng.between(1.0, 40.0) * scale;
        (radius as f32, 1 + rng.below(6) as u32)
    }));
    let hysteresis = (rng.below(3) as f64 * 8.0 * scale) as f32;
    let mut interest = Interest::<D>::new(Rings::new(&rings, hysteresis).unwrap());
    let mut brute = BruteForce {
        rings,
        hysteresis,
        seen: BTreeMap::new(),
    };

    // Some crowds are so far apart that they share cells, or so far out that positions are coarse.
    let centres = [0.0, 64.0, -4096.0, 3e6, 1e20].map(|it| it * (radius + f64::from(hysteresis)));
    let centres = [centres[0], centres[rng.below(5) as usize]];
    let place = |rng: &mut Rng| -> [f32; D] {
        let centre = centres[rng.below(2) as usize];
        std::array::from_fn(|_| (centre + rng.between(-radius, radius)) as f32)
    };
    let mut entities: Vec<(u64, [f32; D])> = Vec::new();
    let mut viewers = BTreeMap::new();
    let mut overrides: BTreeMap<(Option<PeerId>, u64), Visibility> = BTreeMap::new();
    let (start, mut count) = (Instant::now(), 0);
    for update in 0..60 {
        for _ in 0..rng.below(4) {
            let at = rng.below(entities.len() as u64 + 1) as usize;
            entities.insert(at, (rng.next_u64(), place(&mut rng)));
        }
        entities.retain(|_| !rng.chance(0.01));
        for (_, position) in &mut entities {
            *position = position.map(|it| it + (rng.between(-6.0, 6.0) * scale) as f32);
            if rng.chance(0.02) || !position[0].is_finite() {
                *position = place(&mut rng);
            } else if rng.chance(0.005) {
                position[0] = [f32::NAN, f32::INFINITY][rng.below(2) as usize];
            }
        }
        let peer = PeerId::new(rng.below(5));
        if rng.chance(0.05) {
            interest.remove_viewer(peer);
            viewers.remove(&peer);
            overrides.retain(|key, _| key.0 != Some(peer));
            brute.seen.retain(|key, _| key.0 != peer);
        } else if rng.chance(0.3) {
            viewers.insert(peer, place(&mut rng));
            interest.set_viewer(peer, viewers[&peer]).unwrap();
        } else if let Some(&(entity, _)) = entities.get(rng.below(8) as usize) {
            let visibility = [
                Visibility::Always,
                Visibility::Never,
                Visibility::ByDistance,
            ];
            let visibility = visibility[rng.below(3) as usize];
            if rng.chance(0.2) {
                interest.clear_visibility(entity);
                overrides.retain(|key, _| key.1 != entity);
            } else if viewers.contains_key(&peer) && rng.chance(0.5) {
                interest
                    .set_visibility_for(peer, entity, visibility)
                    .unwrap();
                overrides.insert((Some(peer), entity), visibility);
            } else {
                interest.set_visibility(entity, visibility).unwrap();
                overrides.insert((None, entity), visibility);
            }
        }

        interest.update(start + ms(50) * update, entities.iter().copied());
        assert!(
            interest
                .views()
                .map(|it| it.viewer())
                .eq(viewers.keys().copied())
        );
        let mut seen = BTreeMap::new();
        for view in interest.views() {
            let peer = view.viewer();
            let told = Vec::from_iter(std::iter::from_fn(|| view.next_change()));
            assert!(told.is_sorted_by_key(|it| !matches!(it, Change::Left(_))));
            count += told.len();
            let mut unexplained = BTreeSet::from_iter(told.iter().copied());
            assert_eq!(unexplained.len(), told.len(), "seed {seed}");
            for &(entity, position) in &entities {
                let offsets = (0..D).map(|axis| position[axis] - viewers[&peer][axis]);
                let rule =
                    (overrides.get(&(Some(peer), entity))).or(overrides.get(&(None, entity)));
                let ring = match rule {
                    Some(Visibility::Always) => Some(0),
                    Some(Visibility::Never) => None,
                    _ => brute.ring((peer, entity), offsets.map(|it| it * it).sum()),
                };
                assert_eq!(view.knows(entity), ring.is_some(), "seed {seed}");
                let Some(ring) = ring else { continue };
                let sent = match brute.seen.get(&(peer, entity)) {
                    None if unexplained.remove(&Change::Entered(entity)) => update,
                    None => panic!("seed {seed}: {entity} did not enter"),
                    Some(_) if unexplained.remove(&Change::Due(entity)) => update,
                    Some(&(_, sent)) => sent,
                };
                assert!(update - sent < brute.rings[ring].1, "seed {seed}");
                seen.insert((peer, entity), (ring, sent));
            }
            let gone = (brute.seen.keys()).filter(|it| it.0 == peer && !seen.contains_key(it));
            let left = BTreeSet::from_iter(gone.map(|it| Change::Left(it.1)));
            assert_eq!(unexplained, left, "seed {seed}");
        }
        brute.seen = seen;
    }
    count
}

#[test]
fn interest_equals_a_brute_force_answer() {
    for check in [
        agrees_with_brute_force::<1>,
        agrees_with_brute_force::<2>,
        agrees_with_brute_force::<3>,
    ] {
        let changes: usize = (0..200).map(check).sum();
        assert!(changes > 20_000, "only {changes} changes");
    }
}

#[test]
fn a_slow_ring_is_spread_over_its_period_whatever_the_ids() {
    for stride in [1, 4, 1 << 16, 1 << 32] {
        let entities = Vec::from_iter((0..1000).map(|it| (it * stride, [100.0, 0.0])));
        let mut interest = watched();
        assert_eq!(changes(&mut interest, &entities).len(), 1000);
        let turns = [(); 4].map(|()| changes(&mut interest, &entities));
        assert!(
            turns.iter().all(|it| (200..300).contains(&it.len())),
            "stride {stride}"
        );
        assert_eq!(BTreeSet::from_iter(turns.concat()).len(), 1000);
    }
}

#[test]
fn changes_that_are_not_taken_come_later_if_they_still_hold() {
    let mut interest = watched();
    assert_eq!(
        changes(&mut interest, &[(1, [0.0; 2])]),
        [Change::Entered(1)]
    );
    interest.update(Instant::now(), [(2, [0.0; 2]), (3, [0.0; 2])]);
    assert_eq!(
        changes(&mut interest, &[(2, [0.0; 2])]),
        [Change::Left(1), Change::Entered(2)]
    );
}

#[test]
fn an_entity_that_is_given_twice_counts_once_where_it_is_nearer() {
    let (mut interest, twice) = (watched(), [(7, [100.0, 0.0]), (7, [1.0, 0.0])]);
    assert_eq!(changes(&mut interest, &twice), [Change::Entered(7)]);
    assert!((0..8).all(|_| changes(&mut interest, &twice) == [Change::Due(7)]));
}

#[test]
fn a_steady_update_allocates_nothing() {
    let mut interest = watched();
    interest.set_viewer(BO, [50.0; 2]).unwrap();
    interest.set_budget(BO, 2000).unwrap();
    interest.set_visibility(3, Visibility::Always).unwrap();
    let (start, mut count) = (Instant::now(), 0);
    let mut lap = |lap: u32| {
        for step in 0..100 {
            let x = |id| ((id * 7 + u64::from(step) * 4) % 400) as f32 - 200.0;
            let entities = (0..500).rev().map(|id| (id, [x(id), 10.0]));
            interest.update(start + ms(50) * (100 * lap + step), entities);
            for view in interest.views() {
                while view.next_change().is_some() {
                    view.spend(10);
                    count += 1;
                }
            }
        }
    };
    lap(0);
    assert_eq!(allocated_bytes(|| lap(1)), 0);
    assert!(count > 10_000);
}

#[test]
fn bad_settings_and_viewers_are_refused_by_name() {
    let nine = Vec::from_iter((1..10).map(|it| (it as f32, 1)));
    let cases: [(&[_], f32, &str); 9] = [
        (
            &[],
            0.0,
            "the number of rings is 0, but must be from 1 to 8",
        ),
        (&nine, 0.0, "the number of rings is 9"),
        (&[(f32::NAN, 1)], 0.0, "a ring's radius is NaN"),
        (&[(f32::INFINITY, 1)], 0.0, "a ring's radius is inf"),
        (&[(0.0, 1)], 0.0, "a ring's radius is 0"),
        (&[(1.0, 0)], 0.0, "a ring's period is 0"),
        (&[(1.0, 1)], -1.0, "the hysteresis is -1"),
        (&[(1.0, 1)], f32::NAN, "the hysteresis is NaN"),
        (&[(2.0, 1), (2.0, 4)], 0.0, "from the inside out"),
    ];
    for (rings, hysteresis, words) in cases {
        let error = Rings::new(rings, hysteresis).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }

    let mut interest = watched();
    for peer in [ANA, BO] {
        assert_eq!(
            interest.set_viewer(peer, [0.0, f32::NAN]),
            Err(ReplicationError::NotFinite)
        );
    }
    let unknown = Err(ReplicationError::NoSuchViewer(BO));
    assert_eq!(interest.set_budget(BO, 1), unknown);
    assert_eq!(
        interest.set_visibility_for(BO, 1, Visibility::Never),
        unknown
    );
    assert_eq!(
        changes(&mut interest, &[(1, [0.0; 2])]),
        [Change::Entered(1)]
    );
}

#[test]
fn viewers_and_overrides_have_a_limit() {
    let is_full = |result| matches!(result, Err(ReplicationError::Full { .. }));
    let mut interest = watched();
    assert!((0..1 << 20).all(|id| interest.set_visibility(id, Visibility::Never).is_ok()));
    assert!(is_full(interest.set_visibility(1 << 20, Visibility::Never)));
    interest.clear_visibility(0);
    interest.set_visibility(1 << 20, Visibility::Never).unwrap();

    assert!((0..65_536).all(|id| interest.set_viewer(PeerId::new(id), [0.0; 2]).is_ok()));
    assert!(is_full(interest.set_viewer(PeerId::new(65_536), [0.0; 2])));
}
