//! How far one receiver has come in a [`Log`], and what of it must go reliably.

use super::limits::{RELIABLE_BATCH_BYTES, RELIABLE_WINDOW_BYTES};
use super::log::{Log, Run};

/// What a receiver knows of the records after the first that it lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Gap {
    /// How many records it knows to have been sent, from that one on. With 0 there is no gap.
    pub(crate) len: u64,
    /// Bit `n` is set if it holds the record `n` after that one.
    pub(crate) held: u64,
}

/// A record goes on the reliable path at most once, and only after all before it that the receiver
/// may lack. So what comes reliably always touches the receiver's next record.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor {
    acked: u64,
    /// Everything before this has arrived or is on the reliable path.
    secured: u64,
    /// The first record that has never been sent.
    sent: u64,
}

impl Cursor {
    pub(crate) fn new(next: u64) -> Self {
        Self {
            acked: next,
            secured: next,
            sent: next,
        }
    }

    pub(crate) fn acked(&self) -> u64 {
        self.acked
    }

    pub(crate) fn sent(&self) -> u64 {
        self.sent
    }

    pub(crate) fn ack(&mut self, next: u64) {
        self.acked = self.acked.max(next);
        self.secured = self.secured.max(next);
        self.sent = self.sent.max(next);
    }

    /// The size of what is on the reliable path and not yet acknowledged.
    pub(crate) fn secured_bytes(&self, log: &Log) -> usize {
        log.bytes_from(self.acked) - log.bytes_from(self.secured)
    }

    /// The oldest record from which those that were sent before fit in `bytes`.
    pub(crate) fn repeatable(&self, log: &Log, bytes: usize) -> u64 {
        log.newest_fitting(bytes + log.bytes_from(self.sent))
    }

    /// For a receiver that drops whatever follows a gap: returns all that it may lack, as far as that
    /// fits in `room` bytes with `repeats` of them sent before, and hands `reliably` the rest.
    pub(crate) fn send_unbroken<'a>(
        &mut self,
        log: &'a Log,
        (room, repeats): (usize, usize),
        reliably: impl FnMut(Run<'a>),
    ) -> Run<'a> {
        let first = log.newest_fitting(room).max(self.repeatable(log, repeats));
        self.send_from(log, first, first, reliably)
    }

    /// For a receiver that reports its [`Gap`]s: returns the new records, and those from `repeat_from`
    /// on, as far as they fit in `room` bytes. If a new one doesn't, it goes to `reliably`.
    pub(crate) fn send<'a>(
        &mut self,
        log: &'a Log,
        (room, repeat_from): (usize, u64),
        reliably: impl FnMut(Run<'a>),
    ) -> Run<'a> {
        let fitting = log.newest_fitting(room);
        let overflow = if fitting > self.sent { fitting } else { 0 };
        self.send_from(log, overflow, fitting.max(repeat_from), reliably)
    }

    fn send_from<'a>(
        &mut self,
        log: &'a Log,
        secure_until: u64,
        first: u64,
        reliably: impl FnMut(Run<'a>),
    ) -> Run<'a> {
        self.secure(
            log,
            secure_until,
            RELIABLE_WINDOW_BYTES,
            |_| false,
            reliably,
        );
        self.sent = log.end();
        // With the window full, more would only be in its way.
        let first = match self.secured < secure_until {
            true => log.end(),
            false => first.max(self.secured),
        };
        log.run(first..log.end())
    }

    /// Hands `reliably` what is missing in a `gap` that begins at record `first`.
    pub(crate) fn mend<'a>(
        &mut self,
        log: &'a Log,
        (first, gap): (u64, Gap),
        reliably: impl FnMut(Run<'a>),
    ) {
        let is_held = |number: u64| {
            let place = number.wrapping_sub(first);
            place < u64::from(u64::BITS) && gap.held >> place & 1 == 1
        };
        let until = (first + gap.len).min(self.sent);
        self.secure(log, until, RELIABLE_WINDOW_BYTES, is_held, reliably);
    }

    /// Hands `reliably` all that is left, ahead of a close.
    pub(crate) fn flush<'a>(&mut self, log: &'a Log, reliably: impl FnMut(Run<'a>)) {
        self.secure(log, log.end(), usize::MAX, |_| false, reliably);
        self.sent = log.end();
    }

    fn secure<'a>(
        &mut self,
        log: &'a Log,
        until: u64,
        window: usize,
        is_held: impl Fn(u64) -> bool,
        mut reliably: impl FnMut(Run<'a>),
    ) {
        while self.secured < until && log.span(self.acked..self.secured).len() < window {
            let mut end = self.secured + 1;
            if !is_held(self.secured) {
                while end < until
                    && !is_held(end)
                    && log.span(self.secured..end + 1).len() <= RELIABLE_BATCH_BYTES
                {
                    end += 1;
                }
                reliably(log.run(self.secured..end));
            }
            self.secured = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_of(records: u8) -> Log {
        let mut log = Log::new(0, 8);
        (0..records).for_each(|n| log.push(&[n; 9]));
        log
    }

    #[test]
    fn what_overflows_the_datagram_goes_reliably_once() {
        let log = log_of(5);
        let (mut cursor, mut reliable) = (Cursor::new(0), Vec::new());
        cursor.ack(1);
        for _ in 0..2 {
            let repeated = cursor.send_unbroken(&log, (25, 25), |run| reliable.push(run));
            assert_eq!(repeated, log.run(3..5));
        }
        assert_eq!(reliable, [log.run(1..3)]);
    }

    #[test]
    fn only_what_a_gap_lacks_is_sent_again_and_only_once() {
        let log = log_of(8);
        let (mut cursor, mut reliable) = (Cursor::new(0), Vec::new());
        assert_eq!(
            cursor.send(&log, (100, 0), |run| reliable.push(run)),
            log.run(0..8)
        );
        assert_eq!(
            cursor.send(&log, (100, 7), |run| reliable.push(run)),
            log.run(7..8)
        );
        let gap = Gap {
            len: 6,
            held: 0b10_1100,
        };
        for _ in 0..2 {
            cursor.mend(&log, (1, gap), |run| reliable.push(run));
        }
        assert_eq!(reliable, [log.run(0..3), log.run(5..6)]);
    }
}
