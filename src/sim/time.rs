//! Virtual time as a plain number, which is cheaper to add and compare than an `Instant`.

use std::time::Duration;

/// Nanoseconds: a span, or a moment counted from the network's start.
pub(super) type SimNanos = u64;

pub(super) const MILLISECOND: SimNanos = 1_000_000;
pub(super) const SECOND: SimNanos = 1000 * MILLISECOND;
/// When a timer that is not set is due.
pub(super) const NEVER: SimNanos = SimNanos::MAX;
/// Caps the clock and every span at 36 years, so that a sum of several can't overflow.
pub(super) const LONGEST: SimNanos = 1 << 60;

pub(super) fn nanos(span: Duration) -> SimNanos {
    span.as_nanos().min(LONGEST.into()) as SimNanos
}

/// How long a packet of `bytes` takes at a rate above zero.
pub(super) fn time_to_send(bytes: usize, bytes_per_second: u32) -> SimNanos {
    bytes as SimNanos * SECOND / SimNanos::from(bytes_per_second)
}
