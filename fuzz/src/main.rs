//! The fuzzer. `FUZZ_TARGET` picks the target, and its seeds are written to `FUZZ_CORPUS` first.

#![no_main]

mod harness;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use harness::matches::{REPAIRS, STRICT, Victim};
use harness::memory::MIB;
use harness::script::TRANSFER;
use harness::{Target, traffic};
use tickwire::fuzzing;

/// Parsers that the public API reaches only through a whole session or a network.
const PRIVATE_TARGETS: [Target; 6] = [
    Target::new("rooms", fuzzing::rooms, fuzzing::rooms_seeds, 64 * MIB),
    Target::new(
        "stored-room",
        fuzzing::stored_room,
        fuzzing::stored_room_seeds,
        64 * MIB,
    ),
    Target::new("lockstep", fuzzing::lockstep, lockstep_seeds, MIB),
    Target::new("snapshot", fuzzing::snapshot, snapshot_seeds, 4 * MIB),
    Target::new(
        "announcement",
        fuzzing::announcement,
        fuzzing::announcement_seeds,
        MIB,
    ),
    Target::new(
        "websocket",
        fuzzing::websocket,
        fuzzing::websocket_seeds,
        4 * MIB,
    ),
];

/// What clients and hosts send in real matches, by the kind of chunk that would forge it.
fn all_said() -> impl Iterator<Item = (u8, Vec<u8>)> {
    let both = |story: Vec<u8>| {
        [Victim::Relay, Victim::Client]
            .map(|victim| traffic::said(victim, STRICT | REPAIRS, &story))
    };
    traffic::stories().into_iter().flat_map(both).flatten()
}

fn lockstep_seeds() -> Vec<Vec<u8>> {
    let said = all_said().map(|(kind, body)| body[usize::from(kind == TRANSFER)..].to_vec());
    said.chain(fuzzing::lockstep_seeds()).collect()
}

fn snapshot_seeds() -> Vec<Vec<u8>> {
    let sent = all_said().filter(|(kind, body)| (*kind, body[0]) == (TRANSFER, 0));
    sent.map(|(_, body)| body[1..].to_vec())
        .chain(fuzzing::snapshot_seeds())
        .collect()
}

/// Without a known name, prints all the names and exits.
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let all = || PRIVATE_TARGETS.iter().chain(&harness::TARGETS);
    all().find(|target| target.name == name).unwrap_or_else(|| {
        println!(
            "{}",
            Vec::from_iter(all().map(|target| target.name)).join(" ")
        );
        process::exit(i32::from(!name.is_empty()))
    })
});

fn write_seeds(target: &Target) {
    if let Some(corpus) = env::var_os("FUZZ_CORPUS") {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            let path = Path::new(&corpus).join(format!("seed-{number}"));
            fs::write(path, seed).expect("the corpus can't be written");
        }
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(&TARGET), |input: &[u8]| TARGET.run(input));
