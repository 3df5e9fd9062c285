//! Numbered records in one buffer, and the sending of them with repeats.

use std::collections::VecDeque;
use std::ops::Range;

use super::limits::{MAX_NUMBER, RELIABLE_BATCH_BYTES, RELIABLE_WINDOW_BYTES};
use crate::wire::{Malformed, Reader, Writer};

/// A queue of consecutively numbered records, stored as they travel so that a run is one copy.
#[derive(Debug)]
pub(crate) struct Log {
    first: u64,
    /// Where each record starts, and where the last ends, counted from the first byte ever pushed.
    bounds: VecDeque<u64>,
    bytes: Vec<u8>,
    /// How many bytes were cut from the front of `bytes`.
    cut: u64,
}

impl Log {
    /// Room for `records` small ones is reserved, so that steady play never allocates.
    pub(crate) fn new(first: u64, records: usize) -> Self {
        let mut bounds = VecDeque::with_capacity(records + 1);
        bounds.push_back(0);
        Self {
            first,
            bounds,
            bytes: Vec::with_capacity(records * 64),
            cut: 0,
        }
    }

    /// The number of the oldest record.
    pub(crate) fn first(&self) -> u64 {
        self.first
    }

    /// The number that the next record will get.
    pub(crate) fn end(&self) -> u64 {
        self.first + self.len() as u64
    }

    pub(crate) fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Empties the log and numbers its next record `first`.
    pub(crate) fn restart(&mut self, first: u64) {
        self.trim(self.end());
        self.first = first;
    }

    /// Keeps the records, and numbers them from `first`.
    pub(crate) fn renumber(&mut self, first: u64) {
        self.first = first;
    }

    pub(crate) fn push(&mut self, record: &[u8]) {
        self.bytes.put_blob(record);
        self.bounds.push_back(self.cut + self.bytes.len() as u64);
    }

    fn offset(&self, number: u64) -> usize {
        let index = number.clamp(self.first, self.end()) - self.first;
        (self.bounds[index as usize] - self.cut) as usize
    }

    /// The records in `range` that the log holds, each behind its length.
    pub(crate) fn span(&self, range: Range<u64>) -> &[u8] {
        &self.bytes[self.offset(range.start)..self.offset(range.end.max(range.start))]
    }

    /// The size of the records from `number` on.
    pub(crate) fn bytes_from(&self, number: u64) -> usize {
        self.bytes.len() - self.offset(number)
    }

    pub(crate) fn get(&self, number: u64) -> Option<&[u8]> {
        let mut reader = Reader::new(self.span(number..number.saturating_add(1)));
        reader.blob("a record's length", usize::MAX).ok()
    }

    pub(crate) fn front(&self) -> Option<&[u8]> {
        self.get(self.first)
    }

    pub(crate) fn pop(&mut self) {
        self.trim(self.first + 1);
    }

    /// Forgets the records before `number`.
    pub(crate) fn trim(&mut self, number: u64) {
        let number = number.clamp(self.first, self.end());
        let dead = self.offset(number);
        self.bounds.drain(..(number - self.first) as usize);
        self.first = number;
        if dead * 2 >= self.bytes.len() {
            self.bytes.drain(..dead);
            self.cut += dead as u64;
        }
    }

    /// Forgets the records from `number` on.
    pub(crate) fn truncate(&mut self, number: u64) {
        let number = number.clamp(self.first, self.end());
        self.bytes.truncate(self.offset(number));
        self.bounds.truncate((number - self.first) as usize + 1);
    }

    /// The oldest record from which all the rest fit in `room` bytes.
    pub(crate) fn newest_fitting(&self, room: usize) -> u64 {
        let from = (self.cut + self.bytes.len() as u64).saturating_sub(room as u64);
        self.first + self.bounds.partition_point(|&bound| bound < from) as u64
    }

    /// The oldest records that fit in `room` bytes, and at least one.
    pub(crate) fn oldest_fitting(&self, room: usize) -> Run<'_> {
        let limit = self.bounds[0] + room as u64;
        let count = self.bounds.partition_point(|&bound| bound <= limit) - 1;
        self.run(self.first..self.first + count.max(1) as u64)
    }

    pub(crate) fn run(&self, range: Range<u64>) -> Run<'_> {
        Run {
            first: range.start,
            records: self.span(range),
        }
    }
}

/// Consecutive records on their way.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Run<'a> {
    pub(crate) first: u64,
    pub(crate) records: &'a [u8],
}

impl<'a> Run<'a> {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.first);
        out.put_blob(self.records);
    }

    pub(crate) fn decode(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(Self {
            first: read_number(reader)?,
            records: reader.blob("a run's length", usize::MAX)?,
        })
    }

    /// Calls `each` with every record and its number, and returns the number after the last.
    pub(crate) fn for_each(
        &self,
        mut each: impl FnMut(u64, &'a [u8]) -> Result<(), Malformed>,
    ) -> Result<u64, Malformed> {
        let (mut number, mut reader) = (self.first, Reader::new(self.records));
        while !reader.is_empty() {
            each(number, reader.blob("a record's length", usize::MAX)?)?;
            number += 1;
        }
        Ok(number)
    }
}

/// Reads a tick, frame or record number.
pub(crate) fn read_number(reader: &mut Reader<'_>) -> Result<u64, Malformed> {
    match reader.varint()? {
        value @ ..=MAX_NUMBER => Ok(value),
        value => Err(Malformed::OverLimit {
            what: "a tick or frame number",
            value,
            limit: MAX_NUMBER,
        }),
    }
}

/// How far one receiver has come in a [`Log`].
///
/// Each datagram repeats what is unacknowledged, as far as it fits. What doesn't fit, the oldest first,
/// goes reliably instead, once. So a receiver needs no buffer for reordering: it takes a run that
/// touches its next record and drops any other.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor {
    acked: u64,
    /// Everything before this is acknowledged or on the reliable path.
    secured: u64,
}

impl Cursor {
    pub(crate) fn new(next: u64) -> Self {
        Self {
            acked: next,
            secured: next,
        }
    }

    pub(crate) fn acked(&self) -> u64 {
        self.acked
    }

    pub(crate) fn ack(&mut self, next: u64) {
        self.acked = self.acked.max(next);
        self.secured = self.secured.max(next);
    }

    /// Hands `reliably` what does not fit in `room` bytes, and returns what does.
    pub(crate) fn send<'a>(
        &mut self,
        log: &'a Log,
        room: usize,
        reliably: impl FnMut(Run<'a>),
    ) -> Run<'a> {
        let fitting = log.newest_fitting(room);
        self.secure(log, fitting, RELIABLE_WINDOW_BYTES, reliably);
        // With the window full there is a gap, and the receiver would drop whatever follows it.
        let first = if self.secured < fitting {
            log.end()
        } else {
            self.secured
        };
        log.run(first..log.end())
    }

    /// Hands `reliably` all that is left, ahead of a close.
    pub(crate) fn flush<'a>(&mut self, log: &'a Log, reliably: impl FnMut(Run<'a>)) {
        self.secure(log, log.end(), usize::MAX, reliably);
    }

    fn secure<'a>(
        &mut self,
        log: &'a Log,
        until: u64,
        window: usize,
        mut reliably: impl FnMut(Run<'a>),
    ) {
        while self.secured < until && log.span(self.acked..self.secured).len() < window {
            let mut end = self.secured + 1;
            while end < until && log.span(self.secured..end + 1).len() <= RELIABLE_BATCH_BYTES {
                end += 1;
            }
            reliably(log.run(self.secured..end));
            self.secured = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_keep_their_numbers_through_trims() {
        let mut log = Log::new(10, 2);
        for n in 10..200u8 {
            log.push(&vec![n; usize::from(n)]);
            log.trim(u64::from(n) - 3);
            assert_eq!(log.get(n.into()), Some(&vec![n; usize::from(n)][..]));
        }
        assert_eq!((log.first(), log.end()), (196, 200));
        assert_eq!((log.get(195), log.get(200)), (None, None));
    }

    #[test]
    fn what_overflows_the_datagram_goes_reliably_once() {
        let mut log = Log::new(0, 8);
        (0..5).for_each(|n| log.push(&[n; 9]));
        let (mut cursor, mut reliable) = (Cursor::new(0), Vec::new());
        cursor.ack(1);
        for _ in 0..2 {
            let repeated = cursor.send(&log, 25, |run| reliable.push(run));
            assert_eq!(repeated, log.run(3..5));
        }
        assert_eq!(reliable, [log.run(1..3)]);
    }
}
