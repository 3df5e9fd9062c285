//! Checksumming 100,000 units, against serializing them first and hashing the bytes; and saving large worlds, against
//! plain postcard.
//!
//! Run with `cargo bench --no-default-features --bench checksum`.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwire::{Game, GameId, MatchConfig, Session, SessionConfig, Step};
use xxhash_rust::xxh3::xxh3_64;

const UNITS: u32 = 100_000;
const ROUNDS: usize = 100;

#[derive(Serialize, Deserialize)]
struct Point {
    x: i32,
    y: i32,
}

#[derive(Serialize, Deserialize)]
enum Order {
    Idle,
    Move(Point),
    Attack { target: u32 },
}

#[derive(Serialize, Deserialize)]
struct Unit {
    id: u32,
    owner: u8,
    position: Point,
    velocity: Point,
    health: u16,
    cooldown: u8,
    order: Order,
}

fn unit(id: u32) -> Unit {
    let random = |salt: u32| xxh3_64(&(u64::from(id) << 32 | u64::from(salt)).to_le_bytes());
    let point = |salt, span: u64| Point {
        x: (random(salt) % span) as i32 - span as i32 / 2,
        y: (random(salt + 1) % span) as i32 - span as i32 / 2,
    };
    Unit {
        id,
        owner: (id % 8) as u8,
        position: point(0, 1 << 20),
        velocity: point(2, 512),
        health: (random(4) % 500) as u16,
        cooldown: (random(5) % 60) as u8,
        order: match random(6) % 3 {
            0 => Order::Idle,
            1 => Order::Move(point(7, 1 << 20)),
            _ => Order::Attack {
                target: random(9) as u32 % UNITS,
            },
        },
    }
}

fn time(work: impl FnOnce() -> u64) -> Duration {
    let start = Instant::now();
    black_box(work());
    start.elapsed()
}

#[derive(Serialize, Deserialize)]
enum Ground {
    Grass,
    Water,
}

#[derive(Serialize, Deserialize)]
struct Tile {
    ground: Ground,
    height: u8,
    is_seen: bool,
}

fn tile(place: u32) -> Tile {
    Tile {
        ground: if place % 1000 < 100 {
            Ground::Water
        } else {
            Ground::Grass
        },
        height: place as u8,
        is_seen: place.is_multiple_of(3),
    }
}

#[derive(Serialize, Deserialize)]
struct World<T> {
    things: Vec<T>,
}

struct Idle;

impl Game for Idle {
    type Input = ();
    type Command = ();
}

/// How long a session's first `Save` step takes, carried out as `Session::drive` does.
fn time_first_save<T: Serialize + DeserializeOwned>(world: &T) -> Duration {
    let config = SessionConfig::new(GameId::new("bench", "1")).with_replay_snapshot_interval(1);
    let mut session = Session::<Idle>::offline(config, MatchConfig::new(1)).unwrap();
    session.record(std::io::sink()).unwrap();
    let start = Instant::now();
    for frame in 0..1000 {
        session.poll(start + frame * Duration::from_millis(16));
        while let Some(step) = session.next_step() {
            if let Step::Save(save) = step {
                return time(|| save.write_checked(world).map(|()| 0).unwrap());
            }
        }
    }
    panic!("no save was asked for");
}

/// How many times as long as plain postcard a save takes.
fn save_ratio<T: Serialize + DeserializeOwned>(name: &str, things: impl Iterator<Item = T>) -> f64 {
    let world = World {
        things: things.collect(),
    };
    let (saved, plain) = (
        tickwire::encode(&world).unwrap(),
        postcard::to_stdvec(&world).unwrap(),
    );
    let load = |bytes| tickwire::decode::<World<T>>(bytes).unwrap().things.len() as u64;
    let [
        mut postcard,
        mut written,
        mut checked,
        mut loaded,
        mut plain_loaded,
    ] = [Duration::MAX; 5];
    for _ in 0..ROUNDS / 10 {
        let world = black_box(&world);
        postcard = postcard.min(time(|| {
            postcard::to_extend(world, Vec::new()).unwrap().len() as u64
        }));
        written = written.min(time(|| tickwire::encode(world).unwrap().len() as u64));
        checked = checked.min(time_first_save(world));
        loaded = loaded.min(time(|| load(&saved)));
        plain_loaded = plain_loaded.min(time(|| load(&plain)));
    }

    let legend = saved.len() - plain.len();
    println!("\n{name}: {} bytes, and a legend of {legend}", plain.len());
    println!("{:<20} {postcard:>9.2?}", "saving as postcard");
    for (name, ours) in [("Save::write", written), ("Save::write_checked", checked)] {
        let ratio = ours.div_duration_f64(postcard);
        println!("{name:<20} {ours:>9.2?}  {ratio:.2} times as long");
    }
    println!("{:<20} {loaded:>9.2?}", "Load::read");
    println!("{:<20} {plain_loaded:>9.2?}", "the same, no legend");
    written.max(checked).div_duration_f64(postcard)
}

fn main() -> ExitCode {
    let units: Vec<_> = (0..UNITS).map(unit).collect();
    // The others reuse a warm buffer, which is their best case.
    let mut buffer = Vec::new();
    // Turns alternate and the best counts, so that other load on the machine favours nobody.
    let [mut ours, mut postcard, mut json] = [Duration::MAX; 3];
    for _ in 0..ROUNDS {
        let units = black_box(&units);
        ours = ours.min(time(|| tickwire::checksum::of(units).unwrap()));
        postcard = postcard.min(time(|| {
            buffer.clear();
            buffer = postcard::to_extend(units, std::mem::take(&mut buffer)).unwrap();
            xxh3_64(&buffer)
        }));
        json = json.min(time(|| {
            buffer.clear();
            serde_json::to_writer(&mut buffer, units).unwrap();
            xxh3_64(&buffer)
        }));
    }

    println!("{UNITS} units, best of {ROUNDS} rounds");
    println!("{:<20} {ours:>9.2?}", "checksum::of");
    let mut status = ExitCode::SUCCESS;
    for (name, theirs, target) in [
        ("postcard, then xxh3", postcard, 1.0),
        ("JSON, then xxh3", json, 10.0),
    ] {
        let ratio = theirs.div_duration_f64(ours);
        println!("{name:<20} {theirs:>9.2?}  {ratio:.1} times as long (target: {target} or more)");
        if ratio < target {
            status = ExitCode::FAILURE;
        }
    }
    let ratios = [
        save_ratio("500,000 units", (0..5 * UNITS).map(unit)),
        save_ratio("10 million bytes", (0..10_000_000).map(|n| n as u8)),
    ];
    println!(
        "\nTarget for both: under 2 times as long. The worst case follows, and has no target."
    );
    save_ratio("3 million tiles", (0..3_000_000).map(tile));
    if ratios.iter().any(|&ratio| ratio >= 2.0) {
        status = ExitCode::FAILURE;
    }
    status
}
