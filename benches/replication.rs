//! Interest against brute force, the drawn time against a fixed buffer, and the clock against drift.
//!
//! Run with `cargo bench --no-default-features --bench replication`. docs/performance.md has the method.

#[path = "../tests/support/allocations.rs"]
pub mod allocations;
#[path = "../tests/support/stamps.rs"]
pub mod stamps;

use std::collections::VecDeque;
use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use tickwire::PeerId;
use tickwire::replication::{Change, Fit, Interest, RemoteClock, Rings, Track};
use tickwire::sim::{Link, Rng};

use stamps::{FRAME, polls};

const VIEWERS: usize = 64;
/// Everything is back where it began after this many updates.
const LAP: usize = 100;
const LAPS: usize = 5;

/// Entities that fly in circles. The first ones are the viewers too.
struct Field {
    circles: Vec<([f32; 2], f32)>,
    positions: Vec<[f32; 2]>,
}

impl Field {
    fn new(entities: usize, width: f64) -> Self {
        let mut rng = Rng::new(1);
        let circle = |_| {
            (
                [(); 2].map(|()| rng.between(0.0, width) as f32),
                rng.between(0.0, 1.0) as f32,
            )
        };
        Self {
            circles: (0..entities).map(circle).collect(),
            positions: vec![[0.0; 2]; entities],
        }
    }

    fn move_to(&mut self, update: usize) {
        for (position, &([x, y], phase)) in self.positions.iter_mut().zip(&self.circles) {
            let turns = phase + (update % LAP) as f32 / LAP as f32;
            let (sine, cosine) = (turns * std::f32::consts::TAU).sin_cos();
            *position = [x + 30.0 * cosine, y + 30.0 * sine];
        }
    }
}

/// How many entered, left and were due.
type Counts = [u64; 3];

fn update(interest: &mut Interest<2>, positions: &[[f32; 2]], now: Instant) -> Counts {
    for (peer, &position) in (0..).zip(&positions[..VIEWERS]) {
        interest.set_viewer(PeerId::new(peer), position).unwrap();
    }
    interest.update(now, (0..).zip(positions.iter().copied()));
    let mut counts = [0; 3];
    for view in interest.views() {
        while let Some(change) = view.next_change() {
            counts[match change {
                Change::Entered(_) => 0,
                Change::Left(_) => 1,
                Change::Due(_) => 2,
            }] += 1;
        }
    }
    counts
}

/// Checks every pair, and keeps a byte for each: its ring, counted from 1.
fn brute_force(rings: &mut [u8], positions: &[[f32; 2]], update: usize) -> Counts {
    let mut counts = [0; 3];
    for (viewer, rings) in positions.iter().zip(rings.chunks_mut(positions.len())) {
        for (id, (position, ring)) in positions.iter().zip(rings).enumerate() {
            let squared = (position[0] - viewer[0]).powi(2) + (position[1] - viewer[1]).powi(2);
            let is_within =
                |radius: f32, was: bool| squared <= (radius + if was { 5.0 } else { 0.0 }).powi(2);
            let new = match () {
                _ if !is_within(120.0, *ring != 0) => 0,
                _ if is_within(40.0, *ring == 1) => 1,
                _ => 2,
            };
            match (std::mem::replace(ring, new), new) {
                (0, 0) => {}
                (0, _) => counts[0] += 1,
                (_, 0) => counts[1] += 1,
                _ => counts[2] += u64::from(new == 1 || (id + update).is_multiple_of(4)),
            }
        }
    }
    counts
}

/// The two ways on one field.
struct Contest {
    field: Field,
    interest: Interest<2>,
    rings: Vec<u8>,
    times: [Vec<Duration>; 2],
    allocated: usize,
    changes: u64,
}

impl Contest {
    fn new(entities: usize, width: f64) -> Self {
        Self {
            field: Field::new(entities, width),
            interest: Interest::new(Rings::default()),
            rings: vec![0; entities * VIEWERS],
            times: Default::default(),
            allocated: 0,
            changes: 0,
        }
    }

    fn lap(&mut self, is_steady: bool) {
        for number in 0..LAP {
            self.field.move_to(number);
            let (positions, mut ours) = (black_box(&self.field.positions), [0; 3]);
            let start = Instant::now();
            let bytes = allocations::allocated_bytes(|| {
                ours = update(&mut self.interest, positions, start)
            });
            let between = Instant::now();
            let theirs = black_box(brute_force(&mut self.rings, positions, number));
            let times = [between - start, between.elapsed()];
            assert_eq!(ours[..2], theirs[..2], "the two disagree");
            if is_steady {
                (self.times.iter_mut().zip(times)).for_each(|(all, time)| all.push(time));
                self.allocated += bytes;
                self.changes = ours.iter().sum();
            }
        }
    }

    fn medians(&mut self) -> [Duration; 2] {
        self.times.each_mut().map(|times| {
            times.sort();
            times[times.len() / 2]
        })
    }
}

fn interest() -> bool {
    let fields = [
        (10_000, 4000.0),
        (100_000, 4000.0 * 10f64.sqrt()),
        (10_000, 2000.0),
    ];
    let mut contests = fields.map(|(entities, width)| Contest::new(entities, width));
    for lap in 0..LAPS + 2 {
        contests.iter_mut().for_each(|it| it.lap(lap >= 2));
    }
    let medians = contests.each_mut().map(Contest::medians);
    println!("An update for {VIEWERS} viewers");
    for ((contest, (entities, width)), [ours, theirs]) in contests.iter().zip(fields).zip(medians) {
        println!(
            "{entities:>7} entities on {width:>5.0} by {width:>5.0}: {ours:>8.1?}, brute force {theirs:>8.1?}, {:.1} times \
             as long; {} changes, {} bytes allocated",
            theirs.div_duration_f64(ours),
            contest.changes,
            contest.allocated
        );
    }
    let growth = medians[1][0].div_duration_f64(medians[0][0]);
    println!("Ten times the entities and area take {growth:.1} times as long.");
    println!(
        "Targets: brute force 10 times as long on the first field, growth at most 12, no allocation.\n"
    );
    medians[0][1] >= 10 * medians[0][0]
        && growth <= 12.0
        && contests.iter().all(|it| it.allocated == 0)
}

/// The mean delay in ms, and the percentage of frames that were extrapolated or held: ours, and the fixed buffer's.
fn draw(link: Link) -> [(f64, f64); 2] {
    let (mut sums, mut frames) = ([(0.0, 0.0); 2], 0.0);
    for seed in 0..10 {
        let (mut clock, mut offsets) = (RemoteClock::new(), VecDeque::new());
        let mut tracks = [Track::new(), Track::new()];
        for poll in polls(seed, link, FRAME, 0.0).take(5 * 3600) {
            for &(stamp, arrived) in &poll.stamps {
                tracks[0]
                    .push(clock.observe(stamp, arrived), stamp.as_secs_f64())
                    .unwrap();
                tracks[1].push(stamp.into(), stamp.as_secs_f64()).unwrap();
                offsets.push_front(poll.elapsed - (poll.now - arrived) - stamp);
                offsets.truncate(32);
            }
            let mut sorted = Vec::from(offsets.clone());
            sorted.sort();
            let buffer = sorted
                .get(sorted.len() / 10)
                .map(|&it| it + Duration::from_millis(100));
            let times = [
                clock.draw_time(poll.now),
                buffer.map(|it| poll.elapsed.saturating_sub(it).into()),
            ];
            let is_counted = poll.elapsed.as_secs() >= 5;
            frames += f64::from(is_counted);
            for ((track, time), sums) in tracks.iter_mut().zip(times).zip(&mut sums) {
                if let Some(drawn) = time.and_then(|it| track.draw(it)).filter(|_| is_counted) {
                    sums.0 += 1000.0 * (poll.truth.as_secs_f64() - drawn.value);
                    sums.1 += 100.0 * f64::from(drawn.fit != Fit::Interpolated);
                }
            }
        }
    }
    sums.map(|(delay, misses)| (delay / frames, misses / frames))
}

fn drawing() -> bool {
    println!("20 updates a second: delay, and frames that are extrapolated or held");
    let links = [
        ("lan", Link::lan()),
        ("wan", Link::wan()),
        ("wifi", Link::wifi()),
    ];
    let [lan, _, wifi] = links.map(|(name, link)| {
        let [ours, fixed] = draw(link);
        println!(
            "{name:<5} ours {:>5.1} ms, {:.2}%; a fixed 100 ms {:>5.1} ms, {:.2}%",
            ours.0, ours.1, fixed.0, fixed.1
        );
        [ours, fixed]
    });
    println!("Targets: less delay on lan, and fewer such frames on wifi.\n");
    lan[0].0 < lan[1].0 && wifi[0].1 < wifi[1].1
}

fn drift() -> bool {
    println!(
        "The largest error of the sender's time in an hour, with clocks 200 ppm apart either way"
    );
    let links = [
        ("lan", Link::lan(), 1),
        ("wan", Link::wan(), 25),
        ("wifi", Link::wifi(), 25),
    ];
    let errors = links.map(|(name, link, quickest)| {
        let mut worst = Duration::ZERO;
        for ppm in [200.0, -200.0] {
            let mut clock = RemoteClock::new();
            for poll in polls(1, link, FRAME, ppm).take(60 * 3600) {
                poll.stamps
                    .iter()
                    .for_each(|it| _ = clock.observe(it.0, it.1));
                if let Some(time) = clock
                    .sender_time(poll.now)
                    .filter(|_| poll.elapsed.as_secs() >= 1)
                {
                    worst =
                        worst.max((time + Duration::from_millis(quickest)).abs_diff(poll.truth));
                }
            }
        }
        println!("{name:<5} {worst:.2?}");
        worst
    });
    println!("Target: at most 5 ms.");
    errors.iter().all(|it| *it <= Duration::from_millis(5))
}

fn main() -> ExitCode {
    match [interest(), drawing(), drift()] {
        [true, true, true] => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
