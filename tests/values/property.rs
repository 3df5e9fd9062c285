//! Random values on every path. Each arrives equal, or is refused for a feature that it has and the path lacks.

use std::collections::BTreeSet;

use tickwire::sim::Rng;

use crate::paths::{self, Arrival};
use crate::shapes::{Feature, Sampler, Shape};

const SEEDS: u64 = 1500;

const BARE: &[Feature] = &[
    Feature::SkippedVariant,
    Feature::Tag,
    Feature::Untagged,
    Feature::Flatten,
    Feature::SkipIf,
    Feature::OneSidedSkip,
];
const WITH_LEGEND: &[Feature] = &[Feature::Flatten, Feature::SkipIf];

fn check(path: fn(&Shape) -> Arrival<Shape>, lacks: &[Feature]) {
    let (mut arrived, mut blamed) = (0, BTreeSet::new());
    for seed in 0..SEEDS {
        let (value, features) = Sampler::sample(seed);
        match path(&value) {
            Ok(copy) => {
                assert_eq!(copy, value, "seed {seed}");
                arrived += 1;
            }
            Err(error) => {
                let is_cause = |it: &&Feature| lacks.contains(it) && error.contains(it.words());
                let cause = features.iter().find(is_cause);
                blamed.insert(*cause.unwrap_or_else(|| panic!("seed {seed}: {error}: {value:?}")));
            }
        }
    }
    assert!(arrived > SEEDS / 3, "only {arrived} arrived");
    assert_eq!(Vec::from_iter(blamed), lacks);
}

macro_rules! each_path {
    ($($test:ident: $path:ident lacks $lacks:expr;)*) => {$(
        #[test]
        fn $test() {
            check(paths::$path, $lacks);
        }
    )*};
}

each_path! {
    inputs_run_equal_or_are_refused: input lacks BARE;
    commands_run_equal_or_are_refused: command lacks BARE;
    a_trials_commands_run_equal_or_are_refused: trial lacks BARE;
    binary_messages_arrive_equal_or_are_refused: binary lacks WITH_LEGEND;
    json_messages_arrive_equal_or_are_refused: json lacks &[Feature::NotFinite, Feature::SomeNull];
    encoded_values_decode_equal_or_are_refused: encoded lacks WITH_LEGEND;
    settings_arrive_equal_or_are_refused: settings lacks WITH_LEGEND;
    driven_saves_load_equal_or_are_refused: driven_save lacks WITH_LEGEND;
    written_saves_load_equal_or_are_refused: written_save lacks WITH_LEGEND;
}

#[test]
fn the_bytes_before_a_legend_are_postcard_and_decode_without_it() {
    for (value, features) in (0..SEEDS).map(Sampler::sample) {
        if BARE.iter().all(|feature| !features.contains(feature)) {
            let bare = postcard::to_stdvec(&value).unwrap();
            assert!(tickwire::encode(&value).unwrap().starts_with(&bare));
            assert_eq!(tickwire::decode::<Shape>(&bare).unwrap(), value);
        }
    }
}

#[test]
fn a_forged_legend_is_an_error_or_a_value_and_never_a_panic() {
    let (mut rng, mut outcomes) = (Rng::new(1), [0; 2]);
    for (value, _) in (0..SEEDS).map(Sampler::sample) {
        let (Ok(bytes), Ok(bare)) = (tickwire::encode(&value), postcard::to_stdvec(&value)) else {
            continue;
        };
        let legend = crate::stored::legend_of(&bytes, bare.len());
        for _ in 0..40 {
            let mut forged = [&bare[..], legend].concat();
            for _ in 0..1 + rng.next_u64() % 3 {
                let at = rng.next_u64() as usize % forged.len();
                forged[at] ^= 1 << (rng.next_u64() % 8);
            }
            let (value, legend) = forged.split_at(bare.len());
            let decoded = tickwire::decode::<Shape>(&crate::stored::sealed(value, legend));
            outcomes[usize::from(decoded.is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}
