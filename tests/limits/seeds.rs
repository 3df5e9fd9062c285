//! Every fuzz target runs on its seeds and on a few seeded mutations, so that none can rot.

use tickwire::sim::Rng;

use crate::harness::TARGETS;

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
