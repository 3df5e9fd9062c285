//! Which items of a container an excerpt holds.
//!
//! An item's position is its index or, in a map or a struct, a number made from its key. So a range
//! of positions means the same to two peers, in whatever order their maps iterate.

use std::ops::Range;

use crate::wire::{Malformed, Reader, Writer};

/// Every position is below this.
pub(super) const END: u64 = 1 << 62;
/// The most spans in one container, and in a whole selection.
pub(super) const MAX_SPANS: usize = 1024;

/// Ranges of positions, ascending, with gaps between them.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spans(Vec<Range<u64>>);

impl Spans {
    pub(super) fn all() -> Self {
        Self(std::iter::once(0..END).collect())
    }

    /// Adds a range that starts no earlier than the last one ends.
    pub(super) fn push(&mut self, span: Range<u64>) {
        match self.0.last_mut() {
            _ if span.is_empty() => {}
            Some(last) if last.end == span.start => last.end = span.end,
            _ => self.0.push(span),
        }
    }

    pub(crate) fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub(crate) fn contains(&self, position: u64) -> bool {
        let index = self.0.partition_point(|span| span.end <= position);
        self.0.get(index).is_some_and(|span| span.start <= position)
    }

    /// How many of the positions are below `position`.
    pub(crate) fn count_below(&self, position: u64) -> u64 {
        let below = |span: &Range<u64>| span.end.min(position).saturating_sub(span.start);
        self.0.iter().map(below).sum()
    }

    /// The positions that both have.
    pub(crate) fn common(&self, other: &Self) -> Self {
        let mut common = Self::default();
        for ours in &self.0 {
            let first = other.0.partition_point(|span| span.end <= ours.start);
            let rest = other.0[first..].iter();
            for theirs in rest.take_while(|span| span.start < ours.end) {
                common.push(ours.start.max(theirs.start)..ours.end.min(theirs.end));
            }
        }
        common
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_varint(self.0.len() as u64);
        let mut end = 0;
        for span in &self.0 {
            out.put_varint(span.start - end);
            out.put_varint(span.end - span.start);
            end = span.end;
        }
    }

    pub(super) fn decode(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let mut spans = Self::default();
        let mut end = 0;
        for _ in 0..reader.bounded("the number of spans", MAX_SPANS)? {
            let start = advance(end, reader.varint()?)?;
            end = advance(start, reader.varint()?)?;
            spans.push(start..end);
        }
        Ok(spans)
    }
}

pub(super) fn advance(position: u64, by: u64) -> Result<u64, Malformed> {
    let next = position.checked_add(by).filter(|&next| next <= END);
    next.ok_or(Malformed::Invalid("position"))
}
