//! Counts the records that have come, and says when the peer should hear of them.

use web_time::Instant;

use super::entry::Entry;

/// So much is bulk data, whose sender waits for the receipt. Less can wait for a record to ride on.
const PROMPT_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub(super) struct Receipts {
    records: u64,
    /// When the last record came, unless the peer has been told of it.
    untold_at: Option<Instant>,
    untold_bytes: usize,
    is_hurried: bool,
}

impl Receipts {
    pub(super) fn count(&mut self, bytes: usize, now: Instant) {
        self.records += 1;
        self.untold_at = Some(now);
        self.untold_bytes += bytes;
    }

    /// Stops waiting for a record to ride on.
    pub(super) fn hurry(&mut self) {
        self.is_hurried = self.untold_at.is_some();
    }

    /// Adds the receipt that is owed to `record`, if that goes out anyway or the receipt can't wait.
    pub(super) fn append(&mut self, record: &mut Vec<u8>, now: Instant) {
        let is_due = !record.is_empty() || self.is_hurried || self.untold_bytes >= PROMPT_BYTES;
        if let Some(at) = self.untold_at.take_if(|_| is_due) {
            let (records, held) = (self.records, now.saturating_duration_since(at));
            Entry::Receipt { records, held }.encode(record);
            self.untold_bytes = 0;
            self.is_hurried = false;
        }
    }
}
