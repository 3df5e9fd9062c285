//! Checksumming 100,000 units, against serializing them first and hashing the bytes.
//!
//! Run with `cargo bench --no-default-features --bench checksum`.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

const UNITS: u32 = 100_000;
const ROUNDS: usize = 100;

#[derive(Serialize)]
struct Point {
    x: i32,
    y: i32,
}

#[derive(Serialize)]
enum Order {
    Idle,
    Move(Point),
    Attack { target: u32 },
}

#[derive(Serialize)]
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
    status
}
