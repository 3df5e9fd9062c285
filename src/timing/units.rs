//! Time as a number.

use std::time::Duration;

/// Nanoseconds since a part's first poll, or a span of them.
pub(crate) type Nanos = i64;

pub(crate) const MILLISECOND: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1000 * MILLISECOND;
/// A gap that is no longer jitter: clocks rebase instead of bursting, and inputs fall to default.
pub(crate) const HITCH: Nanos = 250 * MILLISECOND;

/// Saturates at about nine years, which leaves room for sums and small multiples.
pub(crate) fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().min(1 << 58) as Nanos
}
