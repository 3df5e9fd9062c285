//! The recorder of a browser, which has no threads. It writes as it goes, since a page's writer is memory.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use web_time::Instant;

use super::batch::Batch;
use super::block::BlockWriter;
use super::error::RecordError;
use super::record::{Header, Record};

/// The most of a match that the writer has yet to see.
const FLUSH_INTERVAL: Duration = Duration::from_secs(1);

/// A replay being recorded. Dropping it ends the file.
pub(crate) struct Recorder {
    /// `None` once the recording has stopped. The mutex is never locked: it keeps a session `Sync`.
    writer: Option<Mutex<BlockWriter<Box<dyn Write + Send>>>>,
    open: Batch,
    written_at: Option<Instant>,
    error: Option<RecordError>,
}

impl Recorder {
    pub(crate) fn start(out: Box<dyn Write + Send>, header: Header) -> Result<Self, RecordError> {
        header.check_size()?;
        Ok(Self {
            writer: Some(Mutex::new(BlockWriter::start(out, &header)?)),
            open: Batch::default(),
            written_at: None,
            error: None,
        })
    }

    /// Adds a record. After an `End` or an error it does nothing.
    pub(crate) fn push(&mut self, record: Record<'_>) {
        if self.writer.is_none() {
            return;
        }
        if let Err(error) = record.check_size() {
            self.write(false);
            self.writer = None;
            self.error = Some(error);
            return;
        }
        self.open.push(record);
        if self.open.end.is_some() || self.open.has_blocks() {
            self.write(self.open.end.is_some());
        }
    }

    /// Call it every frame: once a second it writes what was pushed.
    pub(crate) fn poll(&mut self, now: Instant) {
        if (self.written_at).is_none_or(|at| now >= at + FLUSH_INTERVAL) {
            self.written_at = Some(now);
            self.write(false);
        }
    }

    /// Why the recording stopped early. It is given once.
    pub(crate) fn take_error(&mut self) -> Option<RecordError> {
        self.error.take()
    }

    /// Ends the file, which is done at once.
    pub(crate) fn finish(&mut self, _: Duration) -> Result<bool, RecordError> {
        self.write(true);
        self.error.take().map_or(Ok(true), Err)
    }

    fn write(&mut self, is_last: bool) {
        let Some(writer) = &mut self.writer else {
            return;
        };
        let writer = writer.get_mut().unwrap_or_else(PoisonError::into_inner);
        let written = write_out(&mut self.open, writer, is_last);
        self.open.clear();
        if is_last || written.is_err() {
            self.writer = None;
            self.error = written.err().map(RecordError::from);
        }
    }
}

fn write_out(
    batch: &mut Batch,
    writer: &mut BlockWriter<impl Write>,
    is_last: bool,
) -> io::Result<()> {
    batch.cut();
    batch.write_to(writer)?;
    if is_last {
        writer.end(batch.end.as_ref())?;
    }
    writer.out.flush()
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.write(true);
    }
}
