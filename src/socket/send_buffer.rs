//! Decides whether a connection has room for another message, seldom asking the library.

use crate::transport::Delivery;

/// What the library adds to a reliable message in its counts: at most, and at least.
const MAX_HEADER_BYTES: usize = 16;
pub(super) const MIN_HEADER_BYTES: usize = 1;

/// Tiny reliable messages are limited in number too. The time that the library takes to resend grows
/// with the square of how many are on their way. Once it passes their time-out, its thread resends
/// the same data for many seconds and never gets to read the acknowledgements.
const TINY_BYTES: usize = 512;
/// The library counts only bytes. So tiny messages are counted in runs, this many to the limit, and a
/// run starts only if the backlog is no more than that of the others.
const RUNS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct SendLimits {
    pub bytes: usize,
    pub tiny_messages: usize,
}

/// What a connection has yet to deliver, flushed or not.
#[derive(Default)]
pub(super) struct Backlog {
    pub pending_bytes: usize,
    /// Pending or unacknowledged.
    pub undelivered_reliable_bytes: usize,
}

#[derive(Default)]
pub(super) struct SendBuffer {
    /// What was pending when we last asked, plus all that was queued since.
    estimated_bytes: usize,
    run: TinyRun,
}

#[derive(Default)]
struct TinyRun {
    messages: usize,
    bytes: usize,
}

impl SendBuffer {
    pub(super) fn has_room(
        &mut self,
        len: usize,
        limits: SendLimits,
        ask: impl FnOnce() -> Backlog,
    ) -> bool {
        let is_run_over = self.run.messages >= limits.tiny_messages / RUNS;
        if self.estimated_bytes + len <= limits.bytes && !is_run_over {
            return true;
        }
        let backlog = ask();
        self.estimated_bytes = backlog.pending_bytes;
        if is_run_over {
            if backlog.undelivered_reliable_bytes > (RUNS - 1) * self.run.bytes {
                return false;
            }
            self.run = TinyRun::default();
        }
        backlog.pending_bytes == 0 || backlog.pending_bytes + len <= limits.bytes
    }

    pub(super) fn count(&mut self, delivery: Delivery, len: usize) {
        self.estimated_bytes += len + MAX_HEADER_BYTES;
        match delivery {
            Delivery::Reliable if len < TINY_BYTES => {
                self.run.messages += 1;
                self.run.bytes += len + MIN_HEADER_BYTES;
            }
            Delivery::Reliable => self.run = TinyRun::default(),
            Delivery::Unreliable => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: SendLimits = SendLimits {
        bytes: 4096,
        tiny_messages: 3072,
    };

    /// How many reliable messages are taken, of 20,000, if all leave at once and none is acknowledged.
    fn taken(buffer: &mut SendBuffer, len: usize) -> usize {
        let take = |&sent: &usize| {
            let ask = || Backlog {
                pending_bytes: 0,
                undelivered_reliable_bytes: sent * (len + 1),
            };
            let has_room = buffer.has_room(len, LIMITS, ask);
            has_room
                .then(|| buffer.count(Delivery::Reliable, len))
                .is_some()
        };
        (0..20_000).take_while(take).count()
    }

    #[test]
    fn only_tiny_messages_are_limited_in_number_and_only_until_delivered() {
        assert_eq!(taken(&mut SendBuffer::default(), TINY_BYTES), 20_000);
        for len in [0, 64] {
            let mut buffer = SendBuffer::default();
            assert_eq!(taken(&mut buffer, len), LIMITS.tiny_messages);
            assert!(buffer.has_room(len, LIMITS, Backlog::default));
        }
    }

    #[test]
    fn only_an_empty_buffer_takes_a_message_larger_than_itself() {
        for (pending_bytes, has_room) in [(0, true), (1, false)] {
            let ask = || Backlog {
                pending_bytes,
                ..Backlog::default()
            };
            assert_eq!(SendBuffer::default().has_room(9000, LIMITS, ask), has_room);
        }
    }
}
