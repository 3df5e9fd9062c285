//! Every fuzz target runs on its seeds and on a few seeded mutations, so that none can rot.

use std::collections::BTreeSet;

use tickwire::Event;
use tickwire::sim::Rng;

use crate::harness::matches::{REPAIRS, SPECTATE, STRICT, Victim};
use crate::harness::script::{CONTROL, DATAGRAM, TRANSFER};
use crate::harness::{TARGETS, election, traffic};

const MUTATIONS_PER_TARGET: usize = 150;

#[test]
fn every_target_takes_its_seeds_and_mutations_of_them() {
    for target in &TARGETS {
        let (seeds, mut rng) = ((target.seeds)(), Rng::new(1));
        assert!(!seeds.is_empty(), "{} has no seeds", target.name);
        seeds.iter().for_each(|seed| target.run(seed));
        for seed in seeds.iter().cycle().take(MUTATIONS_PER_TARGET) {
            let mut input = seed.clone();
            input[rng.below(seed.len() as u64) as usize] ^= 1 << rng.below(8);
            target.run(&input);
        }
    }
}

/// Mutation finds the refusals by itself, but hardly a whole desync or a late join.
#[test]
fn the_seeds_reach_from_the_lobby_to_snapshots_verdicts_and_reports() {
    let kinds = |victim, chunks: &[u8]| {
        let stories = traffic::stories();
        let said = [STRICT | REPAIRS, SPECTATE].map(|options| {
            stories
                .iter()
                .flat_map(move |story| traffic::said(victim, options, story))
        });
        let said = said
            .into_iter()
            .flatten()
            .filter(|(chunk, _)| chunks.contains(chunk));
        BTreeSet::from_iter(said.map(|(_, body)| body[0]))
    };
    let down = kinds(Victim::Client, &[CONTROL, DATAGRAM]);
    assert!(
        down.is_superset(&(1..=10).chain([13]).collect()),
        "{down:?}"
    );
    let up = kinds(Victim::Relay, &[CONTROL, DATAGRAM]);
    assert!(up.is_superset(&[1, 2, 3, 4, 5, 7, 8].into()), "{up:?}");
    let cargo = |victim| BTreeSet::from_iter(kinds(victim, &[TRANSFER]).iter().map(|tag| tag & 3));
    assert_eq!(
        cargo(Victim::Client),
        [0, 1].into(),
        "a snapshot and evidence"
    );
    assert_eq!(cargo(Victim::Relay), [0, 2].into(), "a snapshot and a dump");
}

#[test]
fn the_election_seeds_reach_a_new_host_unless_the_old_one_stays() {
    for seed in election::election_seeds() {
        let is_new = |it: &Event| matches!(it, Event::HostChanged { .. });
        let has_changed = election::play(&seed)[3].events.iter().any(is_new);
        assert_eq!(has_changed, seed[1] < 2, "{seed:?}");
    }
}
