//! Messages, bulk data and latency over real sockets, beside renet and plain `gns`.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use tickwire::sim::Rng;

use crate::pairs::{Ours, Pair, Plain, Renet};
use crate::rows::{Row, Target, median, medians};

const KIB: usize = 1024;
const SMALL_BYTES: usize = 64;
/// How long each candidate setting is tried.
const TRIAL: Duration = Duration::from_millis(400);
const ROUNDS: usize = 5;

static DATA: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut data = vec![0; 256 << 20];
    Rng::new(1).fill(&mut data);
    data
});

/// A setting's name, and the values to try, the likeliest first.
type Axis = (&'static str, &'static [usize]);

/// The loop's rest between turns. GNS's own thread needs the locks that a spinning caller takes.
const PAUSE: Axis = ("pause µs", &[100, 0, 1000]);
const SMALL: Axis = ("message B", &[SMALL_BYTES]);
const LARGE: Axis = ("message B", &[16 * KIB, 1024, 4 * KIB, 64 * KIB, 256 * KIB]);
const GNS_RATE: Axis = ("rate MiB/s", &[100, 25, 50, 150, 200, 256]);
const GNS_BUFFER: Axis = ("buffer KiB", &[128, 16, 32, 64, 256, 512, 2048]);
const RENET_BUDGET: Axis = ("KiB a tick", &[64, 8, 16, 32, 96, 128, 512]);
const RENET_CHANNEL: Axis = ("channel KiB", &[64, 4, 8, 16, 32, 128, 512, 5120]);

/// A library, and the settings with which it has been fastest. The first is the pause.
struct Contestant {
    name: &'static str,
    axes: Vec<Axis>,
    settings: Vec<usize>,
    connect: fn(&[usize]) -> Box<dyn Pair>,
}

impl Contestant {
    fn ours(connect: fn(&[usize]) -> Box<dyn Pair>) -> Self {
        Self::tuned("tickwire", vec![PAUSE], connect)
    }

    fn plain(size: Axis) -> Self {
        Self::tuned("gns", vec![PAUSE, size, GNS_RATE, GNS_BUFFER], |it| {
            Box::new(Plain::connect(it[1], it[2] << 20, it[3] * KIB))
        })
    }

    fn renet(size: Axis) -> Self {
        Self::tuned(
            "renet",
            vec![PAUSE, size, RENET_BUDGET, RENET_CHANNEL],
            |it| Box::new(Renet::connect(it[1], it[2] * KIB, it[3] * KIB)),
        )
    }

    /// Varies one setting at a time and keeps the best, twice over.
    fn tuned(name: &'static str, axes: Vec<Axis>, connect: fn(&[usize]) -> Box<dyn Pair>) -> Self {
        let settings = axes.iter().map(|(_, values)| values[0]).collect();
        let mut this = Self {
            name,
            axes,
            settings,
            connect,
        };
        for axis in (0..this.axes.len()).cycle().take(2 * this.axes.len()) {
            let trials = this.axes[axis].1.iter().map(|&value| {
                this.settings[axis] = value;
                (this.bytes_per_second(TRIAL), value)
            });
            this.settings[axis] = trials.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
        }
        this
    }

    /// Sends the data over a new connection, until all has arrived or for `limit`, and checks it.
    fn bytes_per_second(&self, limit: Duration) -> f64 {
        let (data, mut pair) = (DATA.as_slice(), (self.connect)(&self.settings));
        let (mut sent, mut received) = (0, Vec::with_capacity(data.len()));
        let start = Instant::now();
        while received.len() < data.len() && start.elapsed() < limit {
            sent += pair.send(&data[sent..]);
            thread::sleep(Duration::from_micros(self.settings[0] as u64));
            pair.receive(&mut received);
            pair.poll_sender();
        }
        let seconds = start.elapsed().as_secs_f64();
        assert!(data.starts_with(&received), "{self} damaged the data");
        (received.len() + pair.held_bytes()) as f64 / seconds
    }
}

impl std::fmt::Display for Contestant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)?;
        let mut settings = self.axes.iter().zip(&self.settings);
        settings.try_for_each(|((name, _), value)| write!(f, ", {name} {value}"))
    }
}

fn race(contestants: &[Contestant; 3], limit: Duration) -> [f64; 3] {
    medians(ROUNDS, || {
        contestants.each_ref().map(|it| it.bytes_per_second(limit))
    })
}

pub fn messages() -> Vec<Row> {
    let ours = Contestant::ours(|_| Box::new(Ours::connect(Some(SMALL_BYTES))));
    let all = [ours, Contestant::renet(SMALL), Contestant::plain(SMALL)];
    let [ours, renet, plain] =
        race(&all, Duration::from_secs(2)).map(|it| it / SMALL_BYTES as f64 / 1e3);
    let row = || Row::new("64 B reliable messages", "k/s", ours);
    vec![
        row()
            .against(all[1].to_string(), renet)
            .target(Target::AtLeast(1.0)),
        row()
            .against(all[2].to_string(), plain)
            .target(Target::AtLeast(1.5)),
    ]
}

pub fn bulk() -> Vec<Row> {
    let ours = Contestant::ours(|_| Box::new(Ours::connect(None)));
    let all = [ours, Contestant::renet(LARGE), Contestant::plain(LARGE)];
    let [ours, renet, plain] = race(&all, Duration::from_secs(5)).map(|it| it / 1e6);
    let row = || Row::new("Bulk throughput", "MB/s", ours);
    vec![
        row()
            .against(all[2].to_string(), plain)
            .target(Target::AtLeast(0.8)),
        row().against(all[1].to_string(), renet),
    ]
}

/// From the call that sends a message on an idle connection until a spinning receiver has it.
fn one_way_us(pair: &mut dyn Pair) -> f64 {
    let mut received = Vec::with_capacity(SMALL_BYTES);
    thread::sleep(Duration::from_millis(1));
    pair.poll_sender();
    let start = Instant::now();
    assert_eq!(pair.send(&[7; SMALL_BYTES]), SMALL_BYTES);
    while received.is_empty() {
        pair.receive(&mut received);
        assert!(
            start.elapsed() < Duration::from_secs(5),
            "a message was lost"
        );
    }
    start.elapsed().as_secs_f64() * 1e6
}

pub fn latency() -> Vec<Row> {
    let mut pairs: [Box<dyn Pair>; 3] = [
        Box::new(Ours::connect(Some(SMALL_BYTES))),
        Box::new(Plain::connect(SMALL_BYTES, 100 << 20, 128 * KIB)),
        Box::new(Renet::connect(SMALL_BYTES, 64 * KIB, 64 * KIB)),
    ];
    let [ours, plain, renet] = medians(41, || {
        pairs
            .each_mut()
            .map(|pair| median((0..50).map(|_| one_way_us(&mut **pair))))
    });
    let row = || Row::new("One-way latency, 64 B", "µs", ours);
    vec![
        row()
            .against("gns, NO_NAGLE", plain)
            .target(Target::AtMost(1.25)),
        row().against("renet", renet),
    ]
}
