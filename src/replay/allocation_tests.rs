//! What the calls that run in every frame allocate: nothing.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use web_time::Instant;

use super::{Header, Record, Recorder, ReplayReader, Tape};
use crate::allocations::allocated_bytes;
use crate::checksum::PartSums;
use crate::{GameId, Tick};

fn header() -> Header {
    Header::new(GameId::new("arena", "1.0"), 60, Vec::new())
}

#[test]
fn checksumming_and_recording_allocate_nothing_once_warm() {
    let state: BTreeMap<_, _> = (0..3).map(|n| (n.to_string(), vec![n; 100])).collect();
    let mut sums = PartSums::default();
    let mut recorder = Recorder::start(io::sink(), header()).unwrap();
    let mut tape = Tape::new(header());
    let start = Instant::now();
    let mut frame = |tick: u32| {
        sums.clear();
        sums.add("state", &state).unwrap();
        recorder.poll(start + Duration::from_millis(16) * tick);
        let (tick, sum) = (Tick(tick.into()), sums.total());
        for record in [Record::Frame(b"inputs"), Record::Checksum { tick, sum }] {
            recorder.push(record.clone());
            tape.push(record);
        }
        assert_eq!(recorder.take_error(), None);
    };
    assert_ne!(allocated_bytes(|| frame(0)), 0);
    assert_eq!(allocated_bytes(|| (1..10_000).for_each(frame)), 0);
}

#[test]
fn reading_takes_no_more_memory_for_a_longer_replay() {
    let [short, long] = [50_000, 500_000].map(|frames| {
        let mut tape = Tape::new(header());
        (0..frames).for_each(|_| tape.push(Record::Frame(b"inputs")));
        let file = tape.recording().unwrap().to_bytes();
        allocated_bytes(|| {
            let mut reader = ReplayReader::open(&file[..]).unwrap();
            (0..frames).for_each(|_| assert!(reader.next_record().unwrap().is_some()));
        })
    });
    assert_eq!(short, long);
}
