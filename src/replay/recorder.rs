//! Writes a replay from a thread of its own, so that a slow disk never stalls a frame.

use std::io::{self, BufWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use web_time::Instant;

use super::batch::Batch;
use super::block::{BlockWriter, FULL_BLOCK_BYTES};
use super::error::RecordError;
use super::record::{Header, MAX_SNAPSHOT_BYTES, Record};

/// The most of a match that a crash can lose, given a disk that keeps up.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);
/// The most frames and checksums that wait for the writer.
const MAX_QUEUED_RECORD_BYTES: usize = 16 << 20;
/// The most snapshots that wait for the writer.
const MAX_QUEUED_SNAPSHOT_BYTES: usize = MAX_SNAPSHOT_BYTES;
/// Room for some minutes of a usual match, so that even a stalled writer costs no allocation.
const RESERVED_BYTES: usize = 4 * FULL_BLOCK_BYTES;
const RESERVED_BLOCKS: usize = 512;

/// A replay being recorded. Dropping it ends the file in the background.
#[derive(Debug)]
pub(crate) struct Recorder {
    shared: Arc<Shared>,
    /// What has not been handed to the thread yet.
    open: Batch,
    handed_over_at: Option<Instant>,
    stopped: bool,
}

/// The lock is never held during I/O.
#[derive(Debug)]
struct Shared {
    state: Mutex<WriterState>,
    changed: Condvar,
}

#[derive(Debug)]
struct WriterState {
    /// The thread swaps this for its own emptied batch, so the same two buffers go round.
    queue: Batch,
    stop: Option<Stop>,
    error: Option<RecordError>,
    thread_done: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stop {
    Complete,
    /// Records are missing, so the file gets no end and reads as cut short.
    Failed,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, WriterState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn reserved_batch() -> Batch {
    Batch::with_capacity(RESERVED_BYTES, RESERVED_BLOCKS)
}

impl Recorder {
    /// Starts the thread, which is the only one to touch or drop `out`.
    pub(crate) fn start(
        out: impl Write + Send + 'static,
        header: Header,
    ) -> Result<Self, RecordError> {
        header.check_size()?;
        let shared = Arc::new(Shared {
            state: Mutex::new(WriterState {
                queue: reserved_batch(),
                stop: None,
                error: None,
                thread_done: false,
            }),
            changed: Condvar::new(),
        });
        let theirs = Arc::clone(&shared);
        let thread = thread::Builder::new().name("tickwire-replay".into());
        thread.spawn(move || run(out, &header, &theirs))?;
        Ok(Self {
            shared,
            open: Batch::with_capacity(2 * FULL_BLOCK_BYTES, 2),
            handed_over_at: None,
            stopped: false,
        })
    }

    /// Adds a record. After an `End` or an error it does nothing.
    pub(crate) fn push(&mut self, record: Record<'_>) {
        if self.stopped {
            return;
        }
        if let Err(error) = record.check_size() {
            return self.hand_over(Some(Err(error)));
        }
        self.open.push(record);
        if self.open.end.is_some() {
            self.hand_over(Some(Ok(())));
        } else if self.open.has_blocks() {
            self.hand_over(None);
        }
    }

    /// Call it every frame: once a second it has what was pushed written and flushed.
    pub(crate) fn poll(&mut self, now: Instant) {
        let since = *self.handed_over_at.get_or_insert(now);
        if now.saturating_duration_since(since) >= FLUSH_INTERVAL {
            self.handed_over_at = Some(now);
            self.hand_over(None);
        }
    }

    /// Why the recording stopped early. It is given once.
    pub(crate) fn take_error(&mut self) -> Option<RecordError> {
        self.shared.lock().error.take()
    }

    /// Ends the file, and waits at most `timeout` until it is flushed and the writer dropped.
    ///
    /// Returns whether that is done. If not, it can be called again, so a zero `timeout` polls.
    pub(crate) fn finish(&mut self, timeout: Duration) -> Result<bool, RecordError> {
        self.hand_over(Some(Ok(())));
        let waited = self
            .shared
            .changed
            .wait_timeout_while(self.shared.lock(), timeout, |state| !state.thread_done);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.error.take().map_or(Ok(state.thread_done), Err)
    }

    /// Queues the open records. `last` ends the recording, well or badly.
    fn hand_over(&mut self, mut last: Option<Result<(), RecordError>>) {
        if self.stopped {
            return;
        }
        let mut state = self.shared.lock();
        if state.stop.is_none() {
            match check_room(&state.queue, &self.open) {
                Ok(()) => state.queue.append(&mut self.open),
                Err(error) => last = Some(Err(error)),
            }
            state.stop = last
                .as_ref()
                .map(|last| last.as_ref().map_or(Stop::Failed, |()| Stop::Complete));
            state.error = last.and_then(Result::err);
        }
        self.stopped = state.stop.is_some();
        drop(state);
        self.open.clear();
        self.shared.changed.notify_all();
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.hand_over(Some(Ok(())));
    }
}

fn check_room(queue: &Batch, more: &Batch) -> Result<(), RecordError> {
    let limit = if queue.record_bytes() + more.record_bytes() > MAX_QUEUED_RECORD_BYTES {
        MAX_QUEUED_RECORD_BYTES
    } else if queue.snapshot_bytes() + more.snapshot_bytes() > MAX_QUEUED_SNAPSHOT_BYTES {
        MAX_QUEUED_SNAPSHOT_BYTES
    } else {
        return Ok(());
    };
    Err(RecordError::TooSlow { limit })
}

fn run(out: impl Write, header: &Header, shared: &Shared) {
    let written = catch_unwind(AssertUnwindSafe(|| write_all(out, header, shared)))
        .unwrap_or_else(|_| Err(io::Error::other("the writer panicked")));
    let mut state = shared.lock();
    if let Err(error) = written
        && state.stop.replace(Stop::Failed) != Some(Stop::Failed)
    {
        state.error = Some(error.into());
    }
    state.thread_done = true;
    let unwritten = mem::take(&mut state.queue);
    drop(state);
    shared.changed.notify_all();
    drop(unwritten);
}

fn write_all(out: impl Write, header: &Header, shared: &Shared) -> io::Result<()> {
    let mut writer = BlockWriter::start(BufWriter::new(out), header)?;
    let mut batch = reserved_batch();
    loop {
        writer.out.flush()?;
        let is_idle = |state: &mut WriterState| state.stop.is_none() && !state.queue.has_blocks();
        let waited = shared.changed.wait_while(shared.lock(), is_idle);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        mem::swap(&mut state.queue, &mut batch);
        let stop = state.stop;
        drop(state);

        batch.write_to(&mut writer)?;
        if stop == Some(Stop::Complete) {
            writer.end(batch.end.as_ref())?;
        }
        if stop.is_some() {
            return writer.out.flush();
        }
        batch.clear();
    }
}
