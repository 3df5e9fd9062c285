//! Numbered records in one buffer.

use std::collections::VecDeque;
use std::ops::Range;

use super::limits::MAX_NUMBER;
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
}
