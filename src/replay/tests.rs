use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use bytes::Bytes;
use web_time::Instant;

use super::signature::{FileKind, SIGNATURE_BYTES};
use super::{Header, Record, RecordError, Recorder, ReplayError, ReplayReader, Tape};
use crate::{GameId, Reason, Tick};

const PATIENCE: Duration = Duration::from_secs(60);
const GOLDEN: &[u8] = include_bytes!("../../tests/formats/golden/replay-1.bin");

#[derive(Clone, Default)]
struct Disk(Arc<Mutex<Vec<u8>>>);

impl Disk {
    fn bytes(&self) -> Vec<u8> {
        self.0.lock().unwrap().clone()
    }
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn header() -> Header {
    let mut header = Header::new(
        GameId::new("arena", "1.0").with_content_hash(7),
        60,
        vec![1, 2, 3],
    );
    header.tickwire_version = "0.1.0".into();
    header.checksum_scheme = 1;
    header
}

fn snapshot(tick: u64, len: usize) -> Record<'static> {
    let (tick, bytes) = (Tick(tick), Bytes::from(vec![tick as u8; len]));
    Record::Snapshot { tick, bytes }
}

/// Frames of 1 to 12 bytes, and a checksum for every 60.
fn frames(ticks: std::ops::Range<u64>) -> impl Iterator<Item = Record<'static>> {
    ticks.flat_map(|tick| {
        let frame = Record::Frame(&b"\r\nframe bytes"[..1 + tick as usize % 12]);
        let (due, tick, sum) = (tick % 60 == 59, Tick(tick + 1), !tick);
        [Some(frame), due.then_some(Record::Checksum { tick, sum })]
            .into_iter()
            .flatten()
    })
}

fn short_match(snapshot_bytes: usize) -> Vec<Record<'static>> {
    let mut records: Vec<_> = frames(0..70).collect();
    for tick in [70, 100] {
        records.push(snapshot(tick, snapshot_bytes));
        records.extend(frames(tick..tick + 30));
    }
    records.push(Record::End(Reason::Closed("bye".into())));
    records
}

fn record(records: impl IntoIterator<Item = Record<'static>>) -> Vec<u8> {
    let (disk, mut now) = (Disk::default(), Instant::now());
    let mut recorder = Recorder::start(disk.clone(), header()).unwrap();
    for record in records {
        now += Duration::from_micros(16_667) * matches!(record, Record::Frame(_)).into();
        recorder.push(record);
        recorder.poll(now);
    }
    assert_eq!(recorder.finish(PATIENCE), Ok(true));
    disk.bytes()
}

/// Checks that the file yields a start of `expected`. Returns how much, and how it ended.
fn play(file: &[u8], expected: &[Record<'_>]) -> (usize, Result<(), ReplayError>) {
    let mut count = 0;
    let outcome = ReplayReader::open(file).and_then(|mut reader| {
        assert_eq!(reader.header(), &header());
        while let Some(record) = reader.next_record()? {
            assert_eq!(record, expected[count]);
            count += 1;
        }
        Ok(())
    });
    (count, outcome)
}

#[test]
fn a_recording_matches_the_golden_file_and_plays_back() {
    let records = short_match(20);
    let file = record(records.clone());
    let (signature, blocks) = file.split_at(SIGNATURE_BYTES);
    assert_eq!(signature, FileKind::Replay.signature(2));
    assert_eq!(blocks, &GOLDEN[SIGNATURE_BYTES..]);
    for file in [&file, GOLDEN] {
        assert_eq!(play(file, &records), (records.len(), Ok(())));
    }
}

#[test]
fn a_file_cut_at_any_byte_plays_its_whole_blocks_and_says_so() {
    let (records, mut most) = (short_match(20), 0);
    for len in 0..GOLDEN.len() {
        let (count, outcome) = play(&GOLDEN[..len], &records);
        assert!(matches!(outcome, Err(ReplayError::CutShort { offset }) if offset <= len as u64));
        assert!(count >= most);
        most = count;
    }
    assert_eq!(most, records.len() - 1);
}

#[test]
fn any_changed_byte_is_noticed_before_a_wrong_record_is_given() {
    let records = short_match(20);
    for (at, bit) in (0..GOLDEN.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
        let mut file = GOLDEN.to_vec();
        file[at] ^= 1 << bit;
        match play(&file, &records).1 {
            Err(ReplayError::NotAReplay) if at < 4 => {}
            Err(ReplayError::Damaged { offset, .. }) if offset <= at as u64 => {}
            other => panic!("byte {at}: {other:?}"),
        }
    }
}

#[test]
fn a_block_from_another_recording_breaks_the_chain() {
    let [ours, theirs] = [1, 2].map(|tick| record([snapshot(tick, 9), Record::Frame(b"same")]));
    let second_block = ours.len() - 2 * 29 - 5;
    let spliced = [&ours[..second_block], &theirs[second_block..]].concat();
    let (count, outcome) = play(&spliced, &[snapshot(1, 9)]);
    assert!(count == 1 && matches!(outcome, Err(ReplayError::Damaged { .. })));
}

#[test]
fn each_kind_of_wrong_file_gets_its_own_error() {
    let error = |file: &[u8]| ReplayReader::open(file).unwrap_err();
    assert_eq!(error(b"just some text"), ReplayError::NotAReplay);
    assert_eq!(
        error(&FileKind::Report.signature(1)),
        ReplayError::IsAReport
    );
    let newer = error(&FileKind::Replay.signature(3));
    assert!(matches!(newer, ReplayError::NewerVersion { found: 3, .. }));
    let unknown = error(&FileKind::Replay.signature(0));
    assert!(matches!(unknown, ReplayError::Damaged { offset: 0, .. }));
    for ends in [&b"\n\x1a\n"[..], b"\r\r\n\x1a\r\n", b"\r\n\x1a\r\n"] {
        let converted = [&GOLDEN[..4], ends, &GOLDEN[8..]].concat();
        assert_eq!(error(&converted), ReplayError::LineEndsConverted);
    }
    let reader = ReplayReader::open(GOLDEN).unwrap();
    assert_eq!(
        reader.check_game(&header().game),
        Ok(crate::checksum::Scheme::OrderedSets)
    );
    let other = reader.check_game(&GameId::new("arena", "1.0"));
    assert!(matches!(other, Err(ReplayError::WrongGame { .. })));
}

#[test]
fn an_hour_of_small_frames_fits_in_under_two_mebibytes() {
    let records: Vec<_> = frames(0..216_000).collect();
    let file = record(records.clone());
    assert!(file.len() < 1_800_000, "{} bytes", file.len());
    assert_eq!(play(&file, &records), (records.len(), Ok(())));
}

#[test]
fn the_largest_frame_fits_and_a_larger_one_stops_the_recording() {
    let (disk, frame) = (Disk::default(), vec![7; (2 << 20) + 1]);
    let records = [65_000, 2 << 20, frame.len(), 1].map(|len| Record::Frame(&frame[..len]));
    let mut recorder = Recorder::start(disk.clone(), header()).unwrap();
    records
        .iter()
        .for_each(|record| recorder.push(record.clone()));
    assert!(matches!(
        recorder.take_error(),
        Some(RecordError::TooLarge { .. })
    ));
    assert_eq!(recorder.finish(PATIENCE), Ok(true));
    assert!(matches!(
        play(&disk.bytes(), &records),
        (2, Err(ReplayError::CutShort { .. }))
    ));
}

#[test]
fn a_second_of_frames_reaches_the_disk_while_recording_goes_on() {
    let (disk, start) = (Disk::default(), Instant::now());
    let mut recorder = Recorder::start(disk.clone(), header()).unwrap();
    let records = [Record::Frame(b"only")];
    recorder.poll(start);
    recorder.push(records[0].clone());
    recorder.poll(start + Duration::from_secs(1));
    let wait_for = |done: &dyn Fn((usize, Result<(), ReplayError>)) -> bool| {
        while !done(play(&disk.bytes(), &records)) {
            assert!(start.elapsed() < PATIENCE);
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    wait_for(&|(count, outcome)| count == 1 && outcome.is_err());
    drop(recorder);
    wait_for(&|played| played == (1, Ok(())));
}

#[test]
fn a_stuck_disk_blocks_no_call_and_ends_in_an_error() {
    struct Stuck(mpsc::Receiver<()>, Disk);
    impl Write for Stuck {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.recv().unwrap_err();
            self.1.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let (disk, (release, gate)) = (Disk::default(), mpsc::channel());
    let mut recorder = Recorder::start(Stuck(gate, disk.clone()), header()).unwrap();
    let frame = vec![1; 1 << 20];
    let records = vec![Record::Frame(&frame); 20];
    records
        .iter()
        .for_each(|record| recorder.push(record.clone()));
    assert_eq!(
        recorder.take_error(),
        Some(RecordError::TooSlow { limit: 16 << 20 })
    );
    assert_eq!(recorder.finish(Duration::ZERO), Ok(false));
    drop(release);
    assert_eq!(recorder.finish(PATIENCE), Ok(true));
    assert!(matches!(
        play(&disk.bytes(), &records),
        (15, Err(ReplayError::CutShort { .. }))
    ));
}

#[test]
fn a_failed_write_is_reported_once() {
    let mut recorder = Recorder::start(Cursor::new([0; 100]), header()).unwrap();
    frames(0..100).for_each(|record| recorder.push(record));
    let error = recorder.finish(Duration::MAX).unwrap_err();
    assert!(matches!(
        error,
        RecordError::Io {
            kind: io::ErrorKind::WriteZero,
            ..
        }
    ));
    assert_eq!(recorder.take_error(), None);
}

#[test]
fn a_tape_keeps_a_complete_start_of_the_match_and_restarts() {
    let (mut tape, frame) = (Tape::new(header()), &*vec![7; 1 << 20].leak());
    for start in [0, 5] {
        let records: Vec<_> = [snapshot(start, 300_000)]
            .into_iter()
            .chain((0..40).map(|_| Record::Frame(frame)))
            .chain(frames(start..100))
            .collect();
        records.iter().for_each(|record| tape.push(record.clone()));
        let (count, outcome) = play(&tape.recording().unwrap().to_bytes(), &records);
        assert!(count == 32 && outcome.is_ok(), "{count}");
    }
}

struct Counted(Cursor<Vec<u8>>, Arc<Mutex<usize>>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .inspect(|read| *self.1.lock().unwrap() += read)
    }
}

impl Seek for Counted {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

#[test]
fn seeking_finds_the_last_snapshot_without_reading_those_on_the_way() {
    const BIG: usize = 1 << 20;
    let mut file = Cursor::new([b"prefix".to_vec(), record(short_match(BIG))].concat());
    file.set_position(6);
    let read = Arc::new(Mutex::new(0));
    let mut reader = ReplayReader::open(Counted(file, read.clone())).unwrap();
    assert_eq!(reader.seek_snapshot(Tick(500)), Ok(Some(Tick(100))));
    assert!(*read.lock().unwrap() < BIG / 10);
    assert_eq!(reader.next_record(), Ok(Some(snapshot(100, BIG))));
    while reader.next_record().unwrap().is_some() {}

    assert_eq!(reader.seek_snapshot(Tick(99)), Ok(Some(Tick(70))));
    assert_eq!(reader.next_record(), Ok(Some(snapshot(70, BIG))));
    assert_eq!(reader.next_record(), Ok(frames(70..71).next()));
    assert_eq!(reader.seek_snapshot(Tick(69)), Ok(None));
    assert_eq!(reader.next_record(), Ok(frames(0..1).next()));
}

#[test]
fn seeking_passes_over_a_snapshot_that_a_crash_cut() {
    let file = record(short_match(10_000));
    let mut reader = ReplayReader::open(Cursor::new(&file[..15_000])).unwrap();
    assert_eq!(reader.seek_snapshot(Tick(500)), Ok(Some(Tick(70))));
}

#[test]
fn seeking_looks_past_a_later_tick_for_a_jump_back() {
    let file = record([snapshot(10, 1), snapshot(90, 1), snapshot(50, 1)]);
    let mut reader = ReplayReader::open(Cursor::new(file)).unwrap();
    assert_eq!(reader.seek_snapshot(Tick(60)), Ok(Some(Tick(50))));
}
