//! Real `arena` processes, whose host sends through one thin line.

use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::arena::{PATIENCE, finish, host, join};
use crate::process::Process;
use crate::proxy::{Direction, Link, Proxy};
use crate::rows::{Row, Target, mean, p95};
use crate::table::secs;

const WORLD_BYTES: f64 = 5e6;
const SHORT_QUEUE_MS: f64 = 60.0;
const RUNNING: &str = "the match is running";
/// Twice what the download may take.
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(240);

/// What `arena --samples` prints.
#[derive(Deserialize)]
struct Sample {
    smooth_frames: f64,
    seconds: f64,
    delays_ms: Vec<f64>,
}

/// How a stretch of the match felt to the guests.
struct Feel {
    /// The least smooth one's, in percent. A frame that a process had no time for is not smooth.
    smooth: f64,
    delays_ms: Vec<f64>,
}

struct Home {
    host: Process,
    guests: Vec<Process>,
    proxy: Proxy,
}

impl Home {
    /// A match on `home-N` that has run for 5 s.
    fn start(kilobytes: u32, queue: f64, players: usize, workload: &str, rules: &str) -> Self {
        let bot = format!("--workload {workload} --samples");
        let (host, addr) = host(&format!("--players {players} {bot} {rules}"), &[]);
        let path = Link::perfect()
            .with_delay(secs(0.03))
            .with_jitter(secs(0.002))
            .with_loss(0.002);
        let proxy = Proxy::start(addr, path).unwrap();
        proxy.set_line(kilobytes * 1000, secs(queue));
        let mut guests = Vec::from_iter((1..players).map(|_| join(proxy.addr(), &bot, &[])));
        for guest in &mut guests {
            guest.wait_for(RUNNING, PATIENCE);
        }
        thread::sleep(secs(5.0));
        Self {
            host,
            guests,
            proxy,
        }
    }

    fn feel_during(&mut self, stretch: impl FnOnce(&Proxy)) -> Feel {
        self.guests.iter_mut().for_each(|it| _ = it.new_lines());
        stretch(&self.proxy);
        let mut feel = Feel {
            smooth: 100.0,
            delays_ms: Vec::new(),
        };
        for guest in &mut self.guests {
            let (mut smooth_frames, mut frames) = (0.0, 0.0);
            let lines = guest.new_lines();
            for json in lines.iter().filter_map(|it| it.strip_prefix("sample ")) {
                let sample: Sample = serde_json::from_str(json).unwrap();
                smooth_frames += sample.smooth_frames;
                frames += 60.0 * sample.seconds;
                feel.delays_ms.extend(sample.delays_ms);
            }
            feel.smooth = feel
                .smooth
                .min(100.0 * smooth_frames / f64::max(frames, 1.0));
        }
        feel
    }

    /// Ends the match, and counts the peers that had lost their connection or heard of a desync.
    fn finish(self, label: &str) -> Row {
        // Elsewhere the wait below fails, since the host plays on.
        #[cfg(unix)]
        self.host.signal("TERM");
        let endings = [self.host].into_iter().chain(self.guests).map(finish);
        let troubled =
            endings.filter(|it| it.desync.is_some() || it.log.contains(" dropped out: "));
        let measure = format!("{label}: dropped or out of sync");
        Row::new(measure, "", troubled.count() as f64).target(Target::AtMost(0.0))
    }
}

pub fn play() -> Vec<Row> {
    let label = "8 on rts, home-250";
    let mut home = Home::start(250, 1.0, 8, "rts", "");
    let feel = home.feel_during(|_| thread::sleep(secs(55.0)));
    vec![
        Row::new(format!("{label}: least smooth"), "%", feel.smooth).target(Target::AtLeast(99.0)),
        Row::new(format!("{label}: input delay"), "ms", mean(feel.delays_ms))
            .target(Target::AtMost(110.0)),
        home.finish(label),
    ]
}

/// Two matches at a time, because each mostly waits for its line.
pub fn late_join() -> Vec<Row> {
    let pairs = [[0.1, 0.3], [1.0, 2.0]].map(|queues| {
        thread::scope(|scope| {
            let matches = queues.map(|queue| scope.spawn(move || download(queue)));
            matches.map(|it| it.join().unwrap())
        })
    });
    pairs.into_iter().flatten().flatten().collect()
}

fn download(queue: f64) -> [Row; 4] {
    let label = format!("Join on home-125, queue {queue} s");
    let mut home = Home::start(125, queue, 8, "pad", &format!("--ballast {WORLD_BYTES}"));
    let sent = |home: &Home| home.proxy.counters(Direction::Down).bytes as f64;
    let sent_before = sent(&home);
    let before = home.feel_during(|_| thread::sleep(secs(10.0)));
    let spare = 125e3 - (sent(&home) - sent_before) / 10.0;

    let start = Instant::now();
    let mut joiner = join(home.proxy.addr(), "--workload pad --samples", &[]);
    let during = home.feel_during(|_| _ = joiner.wait_for(RUNNING, DOWNLOAD_PATIENCE));
    let share = 100.0 * WORLD_BYTES / start.elapsed().as_secs_f64() / spare;
    // Three seconds of play hold checksums of the joiner's.
    (0..3).for_each(|_| _ = joiner.wait_for("sample ", PATIENCE));
    home.guests.push(joiner);
    let rise = p95(during.delays_ms) - p95(before.delays_ms);
    [
        Row::new(format!("{label}: least smooth"), "%", during.smooth)
            .target(Target::AtLeast(98.0)),
        Row::new(format!("{label}: rise of p95 delay"), "ms", rise).target(Target::AtMost(60.0)),
        Row::new(format!("{label}: share of the spare"), "%", share).target(Target::AtLeast(60.0)),
        home.finish(&label),
    ]
}

pub fn narrowing() -> Vec<Row> {
    let rows = ["pad", "rts"].map(|workload| {
        let label = format!("16 on {workload}, narrowed");
        let home = Home::start(250, 1.0, 16, workload, "");
        home.proxy.set_line(40_000, secs(1.0));
        let longest = queues_ms(&home.proxy, 2).into_iter().fold(0.0, f64::max);
        assert!(longest > 500.0, "the queue only reached {longest} ms");
        home.proxy.set_line(250_000, secs(1.0));
        let queues = queues_ms(&home.proxy, 20);
        let drained = queues.iter().take_while(|&&it| it >= SHORT_QUEUE_MS);
        let seconds = drained.count() as f64 / 100.0;
        let later = queues[1000..].to_vec();
        let tail = Row::new(
            format!("{label}: p95 queue after 10 s"),
            "ms",
            p95(later.clone()),
        );
        [
            Row::new(format!("{label}: queue drains in"), "s", seconds)
                .target(Target::AtMost(10.0)),
            Row::new(format!("{label}: mean queue after 10 s"), "ms", mean(later))
                .target(Target::AtMost(SHORT_QUEUE_MS)),
            // `rts` takes most of this line, so its 2 KiB commands make brief queues at any time.
            match workload {
                "pad" => tail.target(Target::AtMost(SHORT_QUEUE_MS)),
                _ => tail,
            },
            home.finish(&label),
        ]
    });
    rows.into_iter().flatten().collect()
}

/// The line's queue, read 100 times a second.
fn queues_ms(proxy: &Proxy, seconds: u32) -> Vec<f64> {
    let start = Instant::now();
    let read = |index| {
        thread::sleep((secs(0.01) * index).saturating_sub(start.elapsed()));
        proxy.line_delay().as_secs_f64() * 1e3
    };
    (1..=100 * seconds).map(read).collect()
}
