//! A sender's time, and the time to draw.

use std::time::{Duration, Instant};

use tickwire::replication::{Fit, Moment, RemoteClock, Track};
use tickwire::sim::{Link, Rng};

use crate::ms;
use crate::stamps::{FRAME, polls};

/// The mean delay, and the share of frames that were not interpolated.
fn play(seed: u64, link: Link, mut clock: RemoteClock) -> (Duration, f64) {
    let (mut track, mut delays, mut misses) = (Track::new(), Vec::new(), 0);
    for poll in polls(seed, link, FRAME, 0.0).take(7200) {
        for (stamp, arrived) in poll.stamps {
            track
                .push(clock.observe(stamp, arrived), stamp.as_secs_f64())
                .unwrap();
        }
        let drawn = clock.draw_time(poll.now).and_then(|at| track.draw(at));
        if poll.elapsed > ms(15_000) {
            let drawn = drawn.unwrap();
            delays.push(poll.truth - Duration::from_secs_f64(drawn.value));
            misses += u32::from(drawn.fit != Fit::Interpolated);
        }
    }
    let frames = delays.len() as u32;
    (
        delays.iter().sum::<Duration>() / frames,
        f64::from(misses) / f64::from(frames),
    )
}

#[test]
fn the_delay_follows_the_link() {
    let cases = [
        (Link::lan(), 70, 0.001),
        (Link::wan(), 175, 0.01),
        (Link::wifi(), 340, 0.02),
    ];
    for (link, most_delay, most_misses) in cases {
        for seed in 0..5 {
            let (delay, misses) = play(seed, link, RemoteClock::new());
            assert!(
                delay < ms(most_delay) && misses < most_misses,
                "{link:?}: {delay:?}, {misses}"
            );
        }
    }
    let (delay, misses) = play(0, Link::wifi(), RemoteClock::new().with_max_delay(ms(80)));
    assert!(delay < ms(130) && misses > 0.02, "{delay:?}, {misses}");
}

#[test]
fn the_estimate_follows_a_drifting_clock() {
    for (link, quickest) in [(Link::lan(), ms(1)), (Link::wifi(), ms(25))] {
        for (seed, ppm) in [(1, 200.0), (2, -200.0)] {
            let (mut clock, mut last) = (RemoteClock::new(), None);
            for poll in polls(seed, link, FRAME, ppm).take(10 * 3600) {
                poll.stamps
                    .iter()
                    .for_each(|it| _ = clock.observe(it.0, it.1));
                let estimate = clock.sender_time(poll.now);
                assert!(estimate >= std::mem::replace(&mut last, estimate));
                if poll.elapsed > ms(2000) {
                    let error = (estimate.unwrap() + quickest).abs_diff(poll.truth);
                    assert!(error < ms(5), "{link:?} at {:?}: {error:?}", poll.elapsed);
                }
            }
        }
    }
}

/// A sender on a perfect link, whose value is the true time in seconds.
struct Watcher {
    start: Instant,
    elapsed: Duration,
    clock: RemoteClock,
    track: Track<f64>,
    drawn_at: Option<Moment>,
}

impl Watcher {
    fn new() -> Self {
        Self {
            start: Instant::now(),
            elapsed: Duration::ZERO,
            clock: RemoteClock::new(),
            track: Track::new(),
            drawn_at: None,
        }
    }

    /// Draws each 10 ms, and returns how far the last frame was behind, in seconds.
    fn run(
        &mut self,
        span: u64,
        period: u64,
        mut stamp: impl FnMut(Duration) -> Option<Duration>,
    ) -> f64 {
        let mut value = 0.0;
        for frame in 0..span / 10 {
            self.elapsed += ms(10);
            let now = self.start + self.elapsed;
            if let Some(stamp) = (frame * 10 % period == 0)
                .then(|| stamp(self.elapsed))
                .flatten()
            {
                let at = self.clock.observe(stamp, now);
                self.track.push(at, self.elapsed.as_secs_f64()).unwrap();
            }
            let at = self.clock.draw_time(now);
            assert!(
                at >= std::mem::replace(&mut self.drawn_at, at),
                "drawn time went back"
            );
            assert_eq!(self.clock.sender_time(now).is_some(), at.is_some());
            value = at.map_or(0.0, |at| self.track.draw(at).unwrap().value);
        }
        self.elapsed.as_secs_f64() - value
    }

    fn estimate(&mut self) -> Duration {
        self.clock.sender_time(self.start + self.elapsed).unwrap()
    }
}

#[test]
fn a_clock_that_restarts_is_followed_within_a_second() {
    let unix = Duration::from_secs(1_800_000_000);
    let far = Duration::MAX - ms(100_000);
    for (before, after) in [
        (ms(5000), ms(0)),
        (ms(0), unix),
        (unix, ms(0)),
        (far, ms(0)),
        (ms(0), far),
    ] {
        let mut watcher = Watcher::new();
        watcher.run(20_000, 50, |now| Some(before + now));
        let behind = watcher.run(1000, 50, |now| Some(after + (now - ms(20_000))));
        assert!(
            (0.04..0.07).contains(&behind),
            "{before:?} to {after:?}: {behind}"
        );
        assert_eq!(watcher.estimate(), after + ms(1000));
    }
}

#[test]
fn a_stray_stamp_moves_nothing() {
    for stray in [Duration::ZERO, ms(30_000), Duration::MAX] {
        let mut watcher = Watcher::new();
        let before = watcher.run(20_000, 50, Some);
        watcher.run(50, 50, |_| Some(stray));
        assert!((watcher.run(300, 50, Some) - before).abs() < 0.005);
        assert_eq!(watcher.estimate(), watcher.elapsed);
    }
}

#[test]
fn an_outage_or_a_stopped_clock_leaves_no_lasting_delay() {
    for span in [400, 900, 5000] {
        let mut watcher = Watcher::new();
        watcher.run(20_000, 50, Some);
        watcher.run(span, 50, |_| None);
        assert!((0.04..0.07).contains(&watcher.run(500, 50, Some)), "{span}");

        let stopped_at = watcher.elapsed;
        watcher.run(span, 50, |_| Some(stopped_at));
        let behind = watcher.run(15_000, 50, |now| Some(now - ms(span)));
        assert!((0.04..0.07).contains(&behind), "{span}: {behind}");
        assert!(
            watcher.estimate().abs_diff(watcher.elapsed - ms(span)) < ms(5),
            "{span}"
        );
    }
}

#[test]
fn a_short_pause_of_the_senders_clock_is_over_within_a_second() {
    for (span, period) in [(400, 50), (800, 50), (800, 200)] {
        let mut watcher = Watcher::new();
        let before = watcher.run(20_000, period, Some);
        watcher.run(span, period, |_| None);
        let mut estimate = watcher.estimate();
        for step in 0..10 {
            watcher.run(200, period, |now| Some(now - ms(span)));
            assert!(watcher.estimate() >= std::mem::replace(&mut estimate, watcher.estimate()));
            let drawn = watcher.track.draw(watcher.drawn_at.unwrap()).unwrap();
            let behind = watcher.elapsed.as_secs_f64() - drawn.value;
            assert!(
                step < 4 || drawn.fit == Fit::Interpolated && (behind - before).abs() < 0.01,
                "{span}, {period}, step {step}: {drawn:?}"
            );
        }
        assert_eq!(estimate, watcher.elapsed - ms(span));
    }
}

#[test]
fn a_least_delay_lets_a_slow_ring_be_interpolated() {
    let clock = RemoteClock::new().with_min_delay(ms(200));
    let (mut clock, mut track) = (clock, Track::new());
    for poll in polls(1, Link::lan(), FRAME, 0.0).take(1200) {
        for (stamp, arrived) in poll.stamps {
            let at = clock.observe(stamp, arrived);
            if stamp.as_millis() % 200 == 0 {
                track.push(at, stamp.as_secs_f64()).unwrap();
            }
        }
        let drawn = clock.draw_time(poll.now).and_then(|at| track.draw(at));
        assert!(poll.elapsed < ms(1000) || drawn.unwrap().fit == Fit::Interpolated);
    }
    assert!((ms(200)..ms(205)).contains(&clock.delay()));

    let endless = RemoteClock::new().with_min_delay(Duration::MAX);
    assert!(play(0, Link::lan(), endless.with_max_delay(ms(80))).0 < ms(90));
}

#[test]
fn a_receiver_that_was_loading_catches_up_at_once() {
    let mut watcher = Watcher::new();
    watcher.elapsed = ms(7960);
    for stamp in (0..160).map(|it| ms(10 + 50 * it)) {
        let at = watcher
            .clock
            .observe(stamp, watcher.start + watcher.elapsed);
        watcher.track.push(at, stamp.as_secs_f64()).unwrap();
    }
    watcher.elapsed += ms(40);
    assert!((0.04..0.12).contains(&watcher.run(50, 50, Some)));
    assert!((0.04..0.07).contains(&watcher.run(10_000, 50, Some)));
    assert_eq!(watcher.estimate(), watcher.elapsed);
}

#[test]
fn a_slow_sender_is_drawn_one_update_behind() {
    let mut watcher = Watcher::new();
    let behind = watcher.run(12_000, 1000, Some);
    assert!((0.99..1.05).contains(&behind), "{behind}");
}

#[test]
fn drawn_time_never_goes_back_whatever_the_sender_says() {
    for seed in 0..300 {
        let (mut rng, mut watcher) = (Rng::new(seed), Watcher::new());
        for _ in 0..6 {
            let (kind, rate, shift) = (rng.below(5), rng.between(0.0, 15.0), ms(rng.below(3000)));
            let (span, period) = (10 * rng.below(400), 10 + 10 * rng.below(20));
            watcher.run(span, period, |now| match kind {
                0 => Some(Duration::new(rng.next_u64() >> rng.below(64), 0)),
                1 => Some(now.mul_f64(rate)),
                2 => Some(now + ms(rng.below(2000))),
                3 => rng.chance(0.3).then_some(now),
                _ => Some(now + shift),
            });
        }
        // Once it is honest again, so is the picture.
        let behind = watcher.run(70_000, 50, Some);
        assert!((0.04..0.07).contains(&behind), "seed {seed}: {behind}");
        assert!(
            watcher.estimate().abs_diff(watcher.elapsed) < ms(5),
            "seed {seed}"
        );
    }
}

#[test]
fn a_link_that_freezes_is_not_taken_for_a_pause() {
    for seed in 0..5 {
        let mut clock = RemoteClock::new();
        for poll in polls(seed, Link::laggard(), FRAME, 0.0).take(7200) {
            for (stamp, arrived) in poll.stamps {
                clock.observe(stamp, arrived);
            }
            if poll.elapsed > ms(5000) {
                let lag = poll.truth - clock.sender_time(poll.now).unwrap();
                assert!(lag < ms(250), "seed {seed} at {:?}: {lag:?}", poll.elapsed);
            }
        }
    }
}
