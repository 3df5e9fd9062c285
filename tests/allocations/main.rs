//! A steady tick allocates nothing above the transport.

pub mod heap;
pub mod player;
pub mod star;

use std::hint::black_box;
use std::time::Duration;

use tickwire::sim::{Link, Rng};
use tickwire::{MatchConfig, Policy};

use player::{FRAME_RATE, Player};
use star::Star;

/// Eight players for two minutes, with changing inputs, commands, checksums and recording.
fn assert_nothing_is_allocated(rules: MatchConfig, link: Link) {
    for seed in 0..3 {
        let mut star = Star::simulated(seed, rules.clone(), &[link; 7]);
        star.start_with_commands_and_recording();
        star.run(120 * FRAME_RATE);
        let figures = star.take_figures();
        let allocations = Vec::from_iter(figures.iter().map(|it| it.allocations));
        assert_eq!(allocations, [0; 8], "seed {seed}, the host first");
        assert_eq!(star.finish(), 0);
        for peer in &star.peers {
            assert!(peer.commands > 4000 && peer.checksums > 100);
        }
    }
}

#[test]
fn a_paced_match_allocates_nothing() {
    for link in [Link::lan(), Link::wan()] {
        assert_nothing_is_allocated(MatchConfig::new(8), link);
    }
}

#[test]
fn a_strict_match_allocates_nothing() {
    for (link, delay) in [(Link::lan(), 3), (Link::wan(), 10)] {
        let rules = MatchConfig::new(8).with_policy(Policy::Strict);
        assert_nothing_is_allocated(rules.with_input_delay(delay), link);
    }
}

#[test]
fn a_predicted_frame_allocates_nothing() {
    let strict = MatchConfig::new(8).with_policy(Policy::Strict);
    for rules in [MatchConfig::new(8), strict.with_input_delay(10)] {
        let mut star = Star::simulated(0, rules, &[Link::wan(); 7]);
        star.predict();
        star.start_with_commands_and_recording();
        star.run(120 * FRAME_RATE);
        let allocations = Vec::from_iter(star.take_figures().iter().map(|it| it.allocations));
        assert_eq!(allocations, [0; 8]);
        assert!(
            star.peers[1]
                .predictor
                .as_ref()
                .unwrap()
                .stats()
                .corrections
                > 1000
        );
        assert_eq!(star.finish(), 0);
    }
}

#[test]
fn an_allocation_in_a_frame_is_counted() {
    let mut player = Player::new(Rng::new(0));
    player.frame(Duration::ZERO, |_, _, _| drop(black_box(vec![1_u8; 100])));
    assert_eq!(player.figures.allocations, 1);
    assert_eq!((player.heap.bytes, player.heap.peak_bytes), (0, 100));
}
