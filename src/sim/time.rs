//! Virtual time as a plain number, which is cheaper to add and compare than an `Instant`.

use std::time::Duration;

/// Nanoseconds: a span, or a moment counted from the network's start.
pub(super) type Nanos = u64;

pub(super) const MILLISECOND: Nanos = 1_000_000;
pub(super) const SECOND: Nanos = 1000 * MILLISECOND;
/// When a timer that is not set is due.
pub(super) const NEVER: Nanos = Nanos::MAX;
/// Caps the clock and every span at 36 years, so that a sum of several can't overflow.
pub(super) const LONGEST: Nanos = 1 << 60;

pub(super) fn nanos(span: Duration) -> Nanos {
    span.as_nanos().min(LONGEST.into()) as Nanos
}

/// How long a packet of `bytes` takes at a rate above zero.
pub(super) fn time_to_send(bytes: usize, bytes_per_second: u32) -> Nanos {
    bytes as Nanos * SECOND / Nanos::from(bytes_per_second)
}
