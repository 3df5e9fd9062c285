//! The world directory, and the thread that reads and writes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::config::RoomsConfig;
use super::file::RoomFile;
use crate::room_code::RoomCode;
use crate::save::SaveError;
use crate::session::Error;

const EXTENSION: &str = "twroom";
/// There is one writer, so a kill leaves at most this one file half written.
const SCRATCH: &str = "writing.tmp";
const LOCK: &str = "relay.lock";
/// A file counts as whole blocks of this size, which also bounds their number.
const BLOCK_BYTES: u64 = 4096;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);

/// A room has at most one under way, so the queues are bounded by the number of rooms.
enum Job {
    Read,
    Write(Box<RoomFile>),
    Delete,
}

pub(super) enum Outcome {
    Read(Box<RoomFile>),
    /// Its file has been taken away.
    Missing,
    /// The disk failed, which may pass.
    Unreadable(io::Error),
    Damaged(PathBuf, SaveError),
    Written,
    NotWritten(String),
    Deleted,
    Expired,
}

/// What came of a job, and the bytes that all files take after it.
type Report = (RoomCode, Outcome, u64);

pub(super) struct Store {
    jobs: Option<Sender<(RoomCode, Job)>>,
    /// The mutex is never locked: it keeps a relay `Sync`.
    reports: Mutex<Receiver<Report>>,
    thread: Option<thread::JoinHandle<()>>,
    codes: BTreeSet<RoomCode>,
    bytes: u64,
    pending: usize,
}

impl Store {
    /// Reads the directory's list of files, and none of them.
    pub(super) fn open(dir: &Path, config: &RoomsConfig) -> Result<Self, Error> {
        let failure = |error: io::Error| Error::WorldDir(format!("{}: {error}", dir.display()));
        let shelf = Shelf::open(dir, config).map_err(failure)?;
        let (codes, bytes) = (shelf.sizes.keys().copied().collect(), shelf.bytes);
        let ((jobs, inbox), (outbox, reports)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("tickwire-worlds".into());
        let thread = thread.spawn(move || shelf.serve(&inbox, &outbox));
        Ok(Self {
            jobs: Some(jobs),
            reports: Mutex::new(reports),
            thread: Some(thread.map_err(failure)?),
            codes,
            bytes,
            pending: 0,
        })
    }

    pub(super) fn has(&self, code: RoomCode) -> bool {
        self.codes.contains(&code)
    }

    pub(super) fn rooms(&self) -> usize {
        self.codes.len()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn pending(&self) -> usize {
        self.pending
    }

    fn ask(&mut self, code: RoomCode, job: Job) {
        let is_sent = (self.jobs.as_ref()).is_some_and(|jobs| jobs.send((code, job)).is_ok());
        self.pending += usize::from(is_sent);
    }

    pub(super) fn read(&mut self, code: RoomCode) {
        self.ask(code, Job::Read);
    }

    pub(super) fn write(&mut self, file: RoomFile) {
        self.ask(file.plaque.code, Job::Write(Box::new(file)));
    }

    pub(super) fn delete(&mut self, code: RoomCode) {
        self.codes.remove(&code);
        self.ask(code, Job::Delete);
    }

    pub(super) fn next_outcome(&mut self) -> Option<(RoomCode, Outcome)> {
        let reports = self
            .reports
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner);
        let (code, outcome, bytes) = reports.try_recv().ok()?;
        self.bytes = bytes;
        self.pending -= usize::from(!matches!(outcome, Outcome::Expired));
        match outcome {
            Outcome::Written => _ = self.codes.insert(code),
            Outcome::Missing | Outcome::Deleted | Outcome::Expired => _ = self.codes.remove(&code),
            _ => {}
        }
        Some((code, outcome))
    }
}

/// Waits for the writes that are under way, so that the directory is free for the next relay.
impl Drop for Store {
    fn drop(&mut self) {
        self.jobs = None;
        self.thread.take().map(thread::JoinHandle::join);
    }
}

/// The thread's side.
struct Shelf {
    dir: PathBuf,
    sizes: BTreeMap<RoomCode, u64>,
    bytes: u64,
    limit: u64,
    largest_file: u64,
    expiry: Option<Duration>,
    /// The system frees it when the process ends, however that is.
    _lock: File,
}

fn file_name(code: RoomCode) -> String {
    format!("{code}.{EXTENSION}")
}

impl Shelf {
    fn open(dir: &Path, config: &RoomsConfig) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        let lock = File::create(dir.join(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another relay is using it"),
            TryLockError::Error(error) => error,
        })?;
        let mut sizes = BTreeMap::new();
        for entry in fs::read_dir(dir)? {
            let path = entry?.path();
            let code = path
                .file_stem()
                .and_then(|stem| stem.to_str()?.parse().ok());
            if let Some(code) = code.filter(|&code| path.ends_with(file_name(code))) {
                let size = fs::metadata(&path).map_or(0, |it| it.len());
                sizes.insert(code, size.max(1).next_multiple_of(BLOCK_BYTES));
            }
        }
        Ok(Self {
            dir: dir.into(),
            bytes: sizes.values().sum(),
            sizes,
            limit: config.disk,
            largest_file: config.room_memory.saturating_mul(2),
            expiry: config.expiry,
            _lock: lock,
        })
    }

    fn serve(mut self, jobs: &Receiver<(RoomCode, Job)>, reports: &Sender<Report>) {
        let mut sweep_at = Instant::now();
        loop {
            if Instant::now() >= sweep_at {
                sweep_at = Instant::now() + SWEEP_INTERVAL;
                for code in self.expired() {
                    self.delete(code);
                    let _ = reports.send((code, Outcome::Expired, self.bytes));
                }
            }
            let (code, job) = match jobs.recv_timeout(SWEEP_INTERVAL) {
                Ok(job) => job,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let outcome = match job {
                Job::Read => self.read(code),
                Job::Write(file) => match self.write(code, &file.to_bytes()) {
                    Ok(()) => Outcome::Written,
                    Err(error) => {
                        let _ = fs::remove_file(self.dir.join(SCRATCH));
                        Outcome::NotWritten(format!("{}: {error}", self.path(code).display()))
                    }
                },
                Job::Delete => {
                    self.delete(code);
                    Outcome::Deleted
                }
            };
            let _ = reports.send((code, outcome, self.bytes));
        }
    }

    fn path(&self, code: RoomCode) -> PathBuf {
        self.dir.join(file_name(code))
    }

    fn expired(&self) -> Vec<RoomCode> {
        let age = |code| {
            fs::metadata(self.path(code))
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .ok()
        };
        let codes = self.sizes.keys().copied();
        Vec::from_iter(codes.filter(|&code| self.expiry.is_some_and(|it| age(code) > Some(it))))
    }

    fn delete(&mut self, code: RoomCode) {
        match fs::remove_file(self.path(code)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(%code, %error, "a room's file could not be deleted");
            }
            _ => self.bytes -= self.sizes.remove(&code).unwrap_or(0),
        }
    }

    fn read(&mut self, code: RoomCode) -> Outcome {
        let (path, mut bytes) = (self.path(code), Vec::new());
        let read = File::open(&path).and_then(|file| {
            file.take(self.largest_file.saturating_add(1))
                .read_to_end(&mut bytes)
        });
        let file = match read {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.delete(code);
                return Outcome::Missing;
            }
            Err(error) => return Outcome::Unreadable(error),
            Ok(len) if len as u64 > self.largest_file => {
                return Outcome::Unreadable(io::Error::other("it is over a room's memory limit"));
            }
            Ok(_) => RoomFile::from_bytes(&bytes.into()),
        };
        match file {
            Ok(file) if file.plaque.code == code => Outcome::Read(Box::new(file)),
            Ok(file) => {
                let why = format!("it was renamed from {}", file_name(file.plaque.code));
                Outcome::Damaged(path, SaveError::Damaged(why))
            }
            Err(error) => Outcome::Damaged(path, error),
        }
    }

    /// The old file stays until the new one is whole on the disk.
    fn write(&mut self, code: RoomCode, bytes: &[u8]) -> io::Result<()> {
        let size = (bytes.len() as u64).next_multiple_of(BLOCK_BYTES);
        let total = self.bytes - self.sizes.get(&code).unwrap_or(&0) + size;
        if total > self.limit && total > self.bytes {
            let limit = self.limit;
            return Err(io::Error::other(format!(
                "the stored rooms would take over {limit} bytes"
            )));
        }
        let (scratch, mut options) = (self.dir.join(SCRATCH), File::options());
        // It holds the key to every seat.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options
            .write(true)
            .create(true)
            .truncate(true)
            .open(&scratch)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(scratch, self.path(code))?;
        self.sizes.insert(code, size);
        self.bytes = total;
        #[cfg(unix)]
        File::open(&self.dir)?.sync_all()?;
        Ok(())
    }
}
