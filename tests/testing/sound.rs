//! A deterministic game passes, under any rules.

use std::time::Duration;

use tickwire::sim::Link;
use tickwire::{Policy, StartRule, Tick};

use crate::village::{Bug, rules, trial};

#[test]
fn a_sound_game_passes_under_both_policies() {
    for (seed, policy) in (0..12).zip([Policy::Paced, Policy::Strict].into_iter().cycle()) {
        let mut trial = trial(rules(Bug::None).with_policy(policy)).with_seed(seed);
        trial.run_twice().unwrap();
        trial.save_and_load(seed).unwrap();
        trial.play_online().unwrap();
    }
}

#[test]
fn the_last_checksum_follows_from_the_seed() {
    let last = |seed| trial(rules(Bug::None)).with_seed(seed).run_twice().unwrap();
    assert_eq!(last(1), last(1));
    assert_ne!(last(1), last(2));
}

#[test]
fn unusual_rules_and_lengths_pass() {
    let saved = tickwire::encode(&crate::village::Village::default()).unwrap();
    let plain = || rules(Bug::None);
    for rules in [
        plain().with_tick_rate(5),
        plain().with_tick_rate(500),
        plain().with_checksum_interval(0),
        plain().with_start_rule(StartRule::Manual),
        plain().with_late_join(false).with_max_spectators(0),
        plain().with_rejoin_grace(Duration::ZERO),
        plain().with_saved_game(Tick::new(5000), saved),
        tickwire::MatchConfig::new(1).with_game_settings([0]),
    ] {
        for ticks in [0, 1, 200] {
            let trial = trial(rules.clone()).with_ticks(ticks);
            let mut trial = trial.with_links([Link::wan()]);
            trial.run_twice().unwrap();
            trial.save_and_load(1).unwrap();
            let outcome = trial.play_online();
            assert!(outcome.is_ok(), "{rules:?}, {ticks} ticks: {outcome:?}");
        }
    }
}

#[test]
fn a_sound_game_passes_over_a_home_line_and_fails_over_one_that_carries_nothing() {
    let play = |upload| {
        let trial = trial(rules(Bug::None)).with_links([Link::wifi()]);
        trial.with_host_line(upload).play_online()
    };
    play(60_000).unwrap();
    assert!(play(100).is_err());
}
