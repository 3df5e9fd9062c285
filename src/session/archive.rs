//! Where a match's journal goes: to the recording, and to the tape from which reports take their replay.

use std::collections::VecDeque;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use web_time::Instant;

use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::reports::{self, ReportWriters};
use crate::game_id::GameId;
use crate::ids::Tick;
use crate::lockstep::{Evidence, Journal, JournalEntry, MatchSettings, Scribe};
use crate::replay::{Header, Record, Recorder, Tape};

/// How long after a `Save` step that wrote nothing the game is asked again.
const SAVE_RETRY_SECONDS: u64 = 10;
/// A host can't fill a player's disk, or the memory of a game that reads no events.
const MAX_REPORTS_PER_MATCH: u32 = 16;
const MAX_WAITING_EVENTS: usize = 4;

/// A recorder, which takes records once it has a state for them to start from.
struct Track {
    sink: Recorder,
    needs_snapshot: bool,
}

pub(super) struct Archive {
    report_dir: Option<PathBuf>,
    snapshot_interval: u64,
    /// A relay's rooms have none, since each would set megabytes aside.
    has_tape: bool,
    /// Known from a match's first record on.
    header: Option<Header>,
    tape: Option<Tape>,
    /// Given, and waiting for the header. The mutex is never locked: it keeps a session `Sync`.
    writer: Option<Mutex<Box<dyn Write + Send>>>,
    recorder: Option<Track>,
    /// Ended, and still being written.
    finishing: Vec<Recorder>,
    /// Set while a snapshot that is needed has been asked for and has not come.
    ask_again_at: Option<Tick>,
    next_snapshot: Option<Tick>,
    reports: u32,
    report_writers: ReportWriters,
    events: VecDeque<Event>,
}

impl Archive {
    pub(super) fn new(config: &SessionConfig) -> Self {
        Self {
            report_dir: config.report_dir().map(PathBuf::from),
            snapshot_interval: config.replay_snapshot_interval(),
            has_tape: config.endpoint().room().is_none(),
            header: None,
            tape: None,
            writer: None,
            recorder: None,
            finishing: Vec::new(),
            ask_again_at: None,
            next_snapshot: None,
            reports: 0,
            report_writers: ReportWriters::default(),
            events: VecDeque::new(),
        }
    }

    /// Records from the next match's start or, with `at_once` in a running one, from a snapshot.
    pub(super) fn record(
        &mut self,
        writer: Box<dyn Write + Send>,
        at_once: bool,
    ) -> Result<(), Error> {
        if self.writer.is_some() || (at_once && self.recorder.is_some()) {
            return Err(Error::AlreadyRecording);
        }
        match self.header.clone().filter(|_| at_once) {
            Some(header) => {
                let sink = Recorder::start(writer, header)?;
                let needs_snapshot = true;
                self.recorder = Some(Track {
                    sink,
                    needs_snapshot,
                });
                self.ask_again_at = None;
            }
            None => self.writer = Some(Mutex::new(writer)),
        }
        Ok(())
    }

    pub(super) fn drain(&mut self, journal: &mut Journal, game: &GameId, settings: &MatchSettings) {
        while !journal.is_empty() {
            if self.header.is_none() {
                self.begin(game, settings);
            }
            if !journal.drain(self) {
                break;
            }
        }
    }

    fn begin(&mut self, game: &GameId, settings: &MatchSettings) {
        let mut encoded = Vec::new();
        settings.encode(&mut encoded);
        let header = Header::new(game.clone(), settings.tick_rate(), encoded);
        let needs_snapshot = false;
        self.tape =
            (self.has_tape && settings.checksum_interval() != 0).then(|| Tape::new(header.clone()));
        match self
            .writer
            .take()
            .map(|writer| writer.into_inner().unwrap_or_else(PoisonError::into_inner))
            .map(|writer| Recorder::start(writer, header.clone()))
        {
            Some(Ok(sink)) => {
                self.recorder = Some(Track {
                    sink,
                    needs_snapshot,
                })
            }
            Some(Err(error)) => self.tell(Event::RecordingFailed(error)),
            None => {}
        }
        self.header = Some(header);
        self.reports = 0;
    }

    /// Whether the game should be asked to save, now that `tick` ticks have run.
    pub(super) fn wants_snapshot(&mut self, tick: Tick) -> bool {
        let after = |ticks| Some(Tick(tick.0.saturating_add(ticks)));
        if self.recorder.is_some() && self.snapshot_interval != 0 {
            let is_due = self.next_snapshot.is_some_and(|next| tick >= next);
            if is_due || self.next_snapshot.is_none() {
                self.next_snapshot = after(self.snapshot_interval);
            }
            if is_due {
                return true;
            }
        }
        let is_needed = self.recorder.as_ref().is_some_and(|it| it.needs_snapshot);
        let asks = is_needed && self.ask_again_at.is_none_or(|at| tick >= at);
        if let Some(header) = self.header.as_ref().filter(|_| asks) {
            self.ask_again_at = after(SAVE_RETRY_SECONDS * u64::from(header.tick_rate_hz));
        }
        asks
    }

    pub(super) fn poll(&mut self, now: Instant) {
        if let Some(track) = &mut self.recorder {
            track.sink.poll(now);
            if let Some(error) = track.sink.take_error() {
                self.recorder = None;
                self.tell(Event::RecordingFailed(error));
            }
        }
        for mut recorder in std::mem::take(&mut self.finishing) {
            match recorder.finish(Duration::ZERO) {
                Ok(true) => {}
                Ok(false) => self.finishing.push(recorder),
                Err(error) => self.tell(Event::RecordingFailed(error)),
            }
        }
    }

    /// Whether everything has reached its writer.
    pub(super) fn is_idle(&self) -> bool {
        self.recorder.is_none() && self.finishing.is_empty() && self.report_writers.is_idle()
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        self.events
            .pop_front()
            .or_else(|| self.report_writers.next_event())
    }

    fn tell(&mut self, event: Event) {
        // The first is likely to be the cause of the rest, so it stays.
        if self.events.len() == MAX_WAITING_EVENTS {
            self.events.remove(1);
        }
        self.events.push_back(event);
    }

    fn push(&mut self, record: Record<'_>) {
        if let Some(tape) = &mut self.tape {
            tape.push(record.clone());
        }
        if let Some(track) = self.recorder.as_mut().filter(|track| !track.needs_snapshot) {
            track.sink.push(record);
        }
    }

    fn snapshot(&mut self, record: Record<'_>, loaded: bool) {
        self.ask_again_at = None;
        if let Some(tape) = self.tape.as_mut().filter(|_| loaded) {
            tape.push(record.clone());
        }
        let is_wanted = loaded || self.snapshot_interval != 0;
        if let Some(track) = self
            .recorder
            .as_mut()
            .filter(|track| is_wanted || track.needs_snapshot)
        {
            if loaded {
                // An empty frame tells playback to load what follows.
                track.sink.push(Record::Frame(&[]));
            }
            track.sink.push(record);
            track.needs_snapshot = false;
        }
    }

    fn report(&mut self, evidence: Evidence) {
        let Some(header) = self
            .header
            .as_ref()
            .filter(|_| self.reports < MAX_REPORTS_PER_MATCH)
        else {
            return;
        };
        self.reports += 1;
        let replay = self.tape.as_ref().and_then(Tape::recording);
        let report = reports::build(&header.game, evidence, replay);
        if let Some(dir) = &self.report_dir {
            self.report_writers.start(dir.clone(), report.clone());
        }
        self.tell(Event::Report(report));
    }
}

impl Scribe for Archive {
    fn frame(&mut self, frame: &[u8]) {
        self.push(Record::Frame(frame));
    }

    fn entry(&mut self, entry: JournalEntry) {
        match entry {
            JournalEntry::Checksum(tick, sum) => self.push(Record::Checksum { tick, sum }),
            JournalEntry::Snapshot {
                tick,
                bytes,
                loaded,
            } => self.snapshot(Record::Snapshot { tick, bytes }, loaded),
            JournalEntry::Evidence(evidence) => self.report(*evidence),
            JournalEntry::End(reason) => {
                if let Some(mut track) = self.recorder.take() {
                    track.sink.push(Record::End(reason));
                    self.finishing.push(track.sink);
                }
                self.header = None;
                self.tape = None;
                self.ask_again_at = None;
                self.next_snapshot = None;
            }
        }
    }
}
