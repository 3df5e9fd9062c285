//! Checksumming 100,000 units, against serializing them first and hashing the bytes; and saving them, against
//! plain postcard.
//!
//! Run with `cargo bench --no-default-features --bench checksum`.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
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
struct World {
    units: Vec<Unit>,
    tiles: Vec<u8>,
}

fn saves_are_quick(units: Vec<Unit>) -> bool {
    let tiles = (0..1 << 20).map(|n| n as u8).collect();
    let world = World { units, tiles };
    let (saved, plain) = (
        tickwire::encode(&world).unwrap(),
        postcard::to_stdvec(&world).unwrap(),
    );
    let load = |bytes| tickwire::decode::<World>(bytes).unwrap().units.len() as u64;
    let [mut ours, mut postcard, mut our_load, mut plain_load] = [Duration::MAX; 4];
    for _ in 0..ROUNDS {
        let world = black_box(&world);
        ours = ours.min(time(|| tickwire::encode(world).unwrap().len() as u64));
        postcard = postcard.min(time(|| {
            postcard::to_extend(world, Vec::new()).unwrap().len() as u64
        }));
        our_load = our_load.min(time(|| load(&saved)));
        plain_load = plain_load.min(time(|| load(&plain)));
    }

    let (ratio, legend) = (ours.div_duration_f64(postcard), saved.len() - plain.len());
    println!(
        "\nThe units and 1 MiB of tiles: {} bytes, and a legend of {legend}",
        plain.len()
    );
    println!("{:<20} {postcard:>9.2?}", "saving as postcard");
    println!(
        "{:<20} {ours:>9.2?}  {ratio:.2} times as long (target: under 2)",
        "encode"
    );
    println!("{:<20} {plain_load:>9.2?}", "decode, no legend");
    println!("{:<20} {our_load:>9.2?}", "decode");
    ratio < 2.0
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
    if !saves_are_quick(units) {
        status = ExitCode::FAILURE;
    }
    status
}
