//! Equal hash sets are equal to a checksum and to a diff.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwire::checksum::{self, Dump, diff};
use tickwire::testing::Trial;
use tickwire::{Advance, Game, GameId, MatchConfig, Reason, Session, Simulation, State};

#[derive(Serialize)]
struct Fog {
    seen: Vec<HashSet<(u16, u16)>>,
}

fn fog(cells: impl Iterator<Item = u16>) -> Fog {
    Fog {
        seen: vec![cells.map(|n| (n, 7)).collect()],
    }
}

#[test]
fn equal_sets_have_equal_checksums_and_no_difference() {
    let (here, there) = (fog(0..500), fog((0..500).rev()));
    assert!(!here.seen[0].iter().eq(&there.seen[0]));
    assert_eq!(checksum::of(&here), checksum::of(&there));
    let [here, there] = [here, there].map(|fog| Dump::of("fog", &fog).unwrap());
    assert_eq!(diff(&here, &there).differences(), []);
}

#[test]
fn sets_that_differ_are_told_apart_by_the_element() {
    let (here, there) = (fog(0..500), fog(0..499));
    assert_ne!(checksum::of(&here), checksum::of(&there));
    assert_ne!(checksum::of(&here), checksum::of(&fog(1..501)));
    let [here, there] = [here, there].map(|fog| Dump::of("fog", &fog).unwrap());
    let found = diff(&here, &there);
    let paths = Vec::from_iter(found.differences().iter().map(|it| it.path()));
    assert_eq!(paths, ["fog.seen[0][(499, 7)]"]);
}

#[test]
fn order_still_counts_in_other_collections_even_of_sets() {
    let [one, two] = [1, 2].map(|n| HashSet::from([n]));
    assert_ne!(
        checksum::of(&vec![&one, &two]),
        checksum::of(&vec![&two, &one])
    );
    assert_eq!(
        checksum::of(&BTreeSet::from([2, 1])),
        checksum::of(&vec![1, 2])
    );
}

/// With `MOST` 1 the set has only one order, so the first release agreed with itself on it.
#[derive(Default, Serialize, Deserialize)]
struct Scouts<const MOST: u64> {
    visited: HashSet<u64>,
}

impl<const MOST: u64> Game for Scouts<MOST> {
    type Input = ();
    type Command = ();
}

impl<const MOST: u64> Simulation for Scouts<MOST> {
    fn advance(&mut self, tick: &Advance<'_, Self>) {
        self.visited.insert(tick.tick().get() % MOST);
    }
}

#[test]
fn a_world_with_a_set_stays_in_sync() {
    let trial = Trial::<Scouts<100>>::new(MatchConfig::new(2), |_| {});
    let mut trial = trial.with_ticks(300).with_stall(Duration::ZERO);
    trial.run_twice().unwrap();
    trial.save_and_load(7).unwrap();
    trial.play_online().unwrap();
}

#[test]
fn the_first_releases_replay_of_a_set_is_checked_by_its_own_scheme() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/values/golden/set-1.twreplay");
    let mut session =
        Session::replay(File::open(path).unwrap(), &GameId::new("scouts", "1")).unwrap();
    let mut world = Scouts::<1>::default();
    session.set_replay_speed(f64::INFINITY).unwrap();
    for _ in 0..10 {
        session.poll(Instant::now());
        session.drive(&mut world).unwrap();
    }
    assert_eq!(
        (session.state(), session.verdict()),
        (State::Ended(Reason::Finished), None)
    );
    assert_eq!(
        session.stats().last_agreed.map(|tick| tick.get()),
        Some(200)
    );
}
