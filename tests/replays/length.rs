//! What a long match costs on disk, and in memory when it is played.

use std::io::Cursor;
use std::time::Instant;

use tickwire::sim::Link;
use tickwire::{MatchConfig, Session, Step};

use crate::allocations::allocated_bytes;
use crate::table::{Table, Workload, game, named, replayed};
use crate::viewer::record;

/// Plays on to `tick`. The checks are left to differ, since a world would allocate by itself.
fn play_to(session: &mut Session<Pads>, tick: u64) {
    while session.tick().get() < tick {
        assert!(!session.is_closed());
        session.poll(Instant::now());
        while let Some(step) = session.next_step() {
            if let Step::Inspect(state) = step {
                state.part("nothing", &()).finish();
            }
        }
    }
}

/// The table's inputs, as a type that needs no allocation.
struct Pads;

impl tickwire::Game for Pads {
    type Input = [u8; 4];
    type Command = ();
}

#[test]
fn an_hour_of_eight_players_is_under_2_mib_and_plays_in_constant_memory() {
    let mut table = Table::host(1, named("P0"), MatchConfig::new(8), Workload::Pad);
    let disk = record(&mut table, 0);
    table.seat(&[Link::lan(); 7]);
    table.run(3600.0);
    table.finish();
    let file = disk.file();
    println!("an hour of 8 players: {} bytes", file.len());
    assert!(file.len() < 2 << 20);
    assert_eq!(replayed(file.clone()).unwrap().world, table.peers[7].world);

    let mut session = Session::replay(Cursor::new(file), &game()).unwrap();
    session.set_replay_speed(f64::INFINITY).unwrap();
    let first_minute = allocated_bytes(|| play_to(&mut session, 3600));
    let the_rest = allocated_bytes(|| play_to(&mut session, 216_000));
    println!("allocated: {first_minute} bytes in the first minute, {the_rest} in the rest");
    // The buffer for a block may grow once more, to fit the busiest second.
    assert!(first_minute > 0 && the_rest <= 4096);
}
