//! Each planted bug is named by its tick and its field.

use std::time::Duration;

use tickwire::testing::{Cause, Failure};

use crate::village::{BITE, Bug, rules, trial};

#[track_caller]
fn assert_names(failure: &Failure, tick: u64, field: &str) {
    assert_eq!(failure.tick().get(), tick, "{failure}");
    assert!(!failure.differences().is_empty(), "{failure}");
    for difference in failure.differences() {
        assert!(difference.path().contains(field), "{failure}");
        assert_ne!(difference.left(), difference.right());
    }
}

/// Two tables of 64 keys have the same order with a chance far below 1 in 2^64.
#[test]
fn hash_map_order() {
    for seed in 0..10 {
        let mut trial = trial(rules(Bug::HashOrder)).with_seed(seed);
        let failure = trial.run_twice().unwrap_err();
        assert_names(&failure, BITE + 1, "village.market[");
        assert_eq!(failure.seed(), seed);
        assert_eq!(failure.to_string().lines().count(), 23, "{failure}");
        assert_names(
            &trial.play_online().unwrap_err(),
            BITE + 1,
            "village.market[",
        );
    }
}

#[test]
fn a_wall_clock_read_in_whole_seconds() {
    let mut trial = trial(rules(Bug::WallClock)).with_stall(Duration::from_secs(1));
    assert_names(&trial.run_twice().unwrap_err(), BITE + 1, "village.weather");
}

#[test]
fn a_stopwatch_that_starts_with_the_match() {
    let mut trial = trial(rules(Bug::Stopwatch)).with_stall(Duration::from_millis(500));
    assert_names(&trial.run_twice().unwrap_err(), BITE + 1, "village.weather");
}

#[test]
fn an_unseeded_random_number() {
    let mut trial = trial(rules(Bug::Unseeded));
    assert_names(&trial.run_twice().unwrap_err(), BITE + 1, "village.weather");
    assert_names(
        &trial.play_online().unwrap_err(),
        BITE + 1,
        "village.weather",
    );
}

#[test]
fn a_field_left_out_of_the_save_is_named_at_the_first_load() {
    let mut trial = trial(rules(Bug::UnsavedPart)).with_seed(9);
    trial.run_twice().unwrap();
    let failure = trial.save_and_load(7).unwrap_err();
    assert_names(&failure, 7, "streak");
    let text = "seed 9, tick 7: the run without loads and the run loaded at tick 7 differ
  streak: 7 vs 0
If run_twice passes, the save leaves out these fields, or one that the last tick read.";
    assert_eq!(failure.to_string(), text);
    assert_eq!(format!("{failure:?}"), text);
}

#[test]
fn a_field_that_serde_never_shows_is_named_by_its_first_effect() {
    let mut trial = trial(rules(Bug::Unsaved));
    trial.run_twice().unwrap();
    let failure = trial.save_and_load(7).unwrap_err();
    assert_names(&failure, BITE + 1, "village.bonus");
    assert!(failure.to_string().contains("101 vs 3"), "{failure}");
}

#[test]
fn a_late_joiner_or_else_a_spectator_shows_up_a_poor_save() {
    for (seats, joiner) in [(4, "player 3 (loaded"), (3, "the spectator (loaded")] {
        let rules = rules(Bug::UnsavedPart).with_max_players(seats);
        let failure = trial(rules).play_online().unwrap_err();
        assert_eq!(failure.differences()[0].path(), "streak");
        assert!((300..400).contains(&failure.tick().get()), "{failure}");
        let Cause::Differs { right, .. } = failure.cause() else {
            panic!("{failure}");
        };
        assert_eq!(*right, format!("{joiner} at tick {})", failure.tick()));
    }
}

#[test]
fn a_rule_that_reads_the_local_player() {
    for seed in 0..10 {
        let mut trial = trial(rules(Bug::LocalPlayer)).with_seed(seed);
        trial.run_twice().unwrap();
        trial.save_and_load(7).unwrap();
        assert_names(&trial.play_online().unwrap_err(), BITE + 1, "].fields_seen");
    }
}
