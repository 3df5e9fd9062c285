//! Values between, beyond and across updates.

use std::f32::consts::{FRAC_PI_2, PI};
use std::time::Duration;

use tickwire::replication::{
    Angle, Fit, Interpolate, Mix, Moment, Motion, Pose, ReplicationError, Rotation, Track,
};
use tickwire::sim::Rng;

use crate::allocations::retained_bytes;
use crate::ms;

fn at(time: u64) -> Moment {
    ms(time).into()
}

fn track<T: Interpolate>(updates: &[(u64, T)]) -> Track<T> {
    let mut track = Track::new();
    for (time, value) in updates {
        track.push(at(*time), value.clone()).unwrap();
    }
    track
}

#[track_caller]
fn assert_draws(track: &mut Track<f32>, time: u64, value: f32, fit: Fit) {
    let drawn = track.draw(at(time)).unwrap();
    assert!(
        (drawn.value - value).abs() < 0.01 && drawn.fit == fit,
        "{drawn:?}"
    );
}

#[test]
fn it_interpolates_then_guesses_then_holds_then_returns_to_what_it_knows() {
    assert_eq!(Track::<f32>::new().draw(at(0)), None);
    let mut track = track(&[(200, 20.0), (100, 99.0), (100, 10.0), (200, 20.0)]);
    assert_draws(&mut track, 50, 10.0, Fit::Held);
    assert_draws(&mut track, 150, 15.0, Fit::Interpolated);
    assert_draws(&mut track, 120, 15.0, Fit::Interpolated);
    assert_draws(&mut track, 200, 20.0, Fit::Interpolated);
    assert_draws(&mut track, 450, 45.0, Fit::Extrapolated);
    assert_draws(&mut track, 1600, 45.0, Fit::Held);
    assert_draws(&mut track, 1775, 32.5, Fit::Held);
    assert_draws(&mut track, 1900, 20.0, Fit::Held);
}

#[test]
fn guesses_have_a_limit() {
    let mut never = track(&[(0, 0.0), (100, 10.0)]).with_extrapolation(Duration::ZERO);
    assert_draws(&mut never, 101, 10.0, Fit::Held);
    let mut close = track(&[(0, 0.0), (1, 1.0)]).with_extrapolation(Duration::MAX);
    assert_draws(&mut close, 200, 17.0, Fit::Held);
}

#[test]
fn a_wrong_guess_is_blended_away() {
    let mut track = track(&[(0, 0.0), (100, 100.0)]);
    assert_draws(&mut track, 300, 300.0, Fit::Extrapolated);
    track.push(at(200), 100.0).unwrap();
    track.push(at(500), 100.0).unwrap();
    assert_draws(&mut track, 300, 300.0, Fit::Interpolated);
    assert_draws(&mut track, 350, 212.5, Fit::Interpolated);
    assert_draws(&mut track, 400, 100.0, Fit::Interpolated);
}

#[test]
fn no_update_makes_the_drawn_value_jump() {
    for seed in 0..300 {
        let (mut rng, mut track) = (Rng::new(seed), Track::new());
        let mut last = None;
        for now in (400..3000).step_by(10) {
            for _ in 0..rng.below(3) * rng.below(2) {
                let time = (now - 400 + rng.below(600)) / 50 * 50;
                track.push(at(time), rng.between(-100.0, 100.0)).unwrap();
            }
            if let Some(value) = last {
                let again = track.draw(at(now - 10 - rng.below(100))).unwrap().value;
                assert!(f64::abs(again - value) < 0.01, "seed {seed} at {now}");
            }
            last = track.draw(at(now)).map(|it| it.value);
        }
    }
}

#[test]
fn a_teleport_is_never_slid_to_guessed_from_or_blended() {
    let mut early = track(&[(0, 0.0), (100, 1.0)]);
    early.teleport(at(200), 500.0).unwrap();
    assert_draws(&mut early, 199, 1.0, Fit::Held);
    assert_draws(&mut early, 200, 500.0, Fit::Held);
    assert_draws(&mut early, 300, 500.0, Fit::Held);

    for (drawn, next) in [(190, 210), (250, 251)] {
        let mut late = track(&[(0, 0.0), (100, 1.0)]);
        late.draw(at(drawn));
        late.teleport(at(200), 500.0).unwrap();
        late.push(at(220), 500.0).unwrap();
        late.push(at(300), 500.0).unwrap();
        assert_draws(&mut late, next, 500.0, Fit::Interpolated);
    }
}

#[derive(Debug, Clone, PartialEq)]
struct Ghost(f32, u8);

impl Interpolate for Ghost {
    fn interpolate(&self, next: &Self, mix: Mix) -> Self {
        Self(self.0.interpolate(&next.0, mix), self.1)
    }

    fn is_finite(&self) -> bool {
        self.0.is_finite()
    }

    fn jumps_to(&self, next: &Self) -> bool {
        self.1 != next.1
    }
}

#[test]
fn a_games_own_type_can_tell_a_jump() {
    let mut track = track(&[
        (0, Ghost(0.0, 0)),
        (100, Ghost(2.0, 0)),
        (300, Ghost(50.0, 1)),
    ]);
    let values = [50, 250, 300].map(|time| track.draw(at(time)).unwrap().value);
    assert_eq!(values, [Ghost(1.0, 0), Ghost(2.0, 0), Ghost(50.0, 1)]);
}

#[test]
fn what_is_not_finite_is_neither_taken_nor_drawn() {
    let mut extreme = track(&[(0, f32::MIN), (100, f32::MAX)]);
    assert_eq!(
        extreme.push(at(50), f32::NAN),
        Err(ReplicationError::NotFinite)
    );
    assert!((0..500).all(|time| extreme.draw(at(time)).unwrap().value.is_finite()));
    extreme.push(Duration::MAX.into(), 1.0).unwrap();
    assert_eq!(extreme.draw(Duration::MAX.into()).unwrap().value, 1.0);
    let pose = Pose {
        rotation: Rotation([0.0; 4]),
        ..Pose::default()
    };
    assert_eq!(
        Track::new().push(at(0), pose),
        Err(ReplicationError::NotFinite)
    );
}

#[test]
fn a_track_that_is_never_drawn_stays_small() {
    let mut track = Track::new();
    let bytes =
        retained_bytes(|| (0..100_000).for_each(|it| track.push(at(it), it as f32).unwrap()));
    assert!(bytes <= 128 * 16, "{bytes}");
    assert_draws(&mut track, 99_990, 99_990.0, Fit::Interpolated);
}

fn mix(share: f32) -> Mix {
    Mix {
        share,
        seconds: 1.0,
    }
}

#[track_caller]
fn assert_near<const N: usize>(values: [f32; N], expected: [f32; N], slack: f32) {
    assert!(
        values
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < slack),
        "{values:?}"
    );
}

#[test]
fn angles_and_rotations_turn_the_shorter_way_at_an_even_rate() {
    let turned =
        ([0.0f32, 2.0], Angle(PI - 0.1)).interpolate(&([4.0, 0.0], Angle(0.3 - PI)), mix(0.25));
    assert_near([turned.0[0], turned.0[1], turned.1.0], [1.0, 1.5, PI], 1e-5);

    let about_z = |angle: f32| [0.0, 0.0, (angle / 2.0).sin(), (angle / 2.0).cos()];
    for (angle, scale) in [(2.0, 1.0), (2.0, -3.0), (0.0, 1.0), (1e-4, -1.0)] {
        let to = Pose {
            position: [4.0; 3],
            rotation: Rotation(about_z(angle).map(|it| it * scale)),
        };
        for share in [0.0, 0.25, 1.0, 1.5] {
            let pose = Pose::default().interpolate(&to, mix(share));
            assert_near(pose.rotation.0, about_z(angle * share), 1e-5);
            assert_near(pose.position, [4.0 * share; 3], 1e-5);
        }
    }
}

#[test]
fn motion_keeps_a_turn_round() {
    let from = Motion {
        position: [1.0, 0.0],
        velocity: [0.0, FRAC_PI_2],
    };
    let to = Motion {
        position: [0.0, 1.0],
        velocity: [-FRAC_PI_2, 0.0],
    };
    for share in [0.0, 0.25, 0.5, 1.0] {
        let (sine, cosine) = (share * FRAC_PI_2).sin_cos();
        assert_near(
            from.interpolate(&to, mix(share)).position,
            [cosine, sine],
            0.015,
        );
    }
    assert_near(
        from.interpolate(&to, mix(1.5)).position,
        [-FRAC_PI_2 / 2.0, 1.0],
        1e-5,
    );
}
