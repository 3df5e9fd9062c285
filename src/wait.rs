//! The one loop that waits in real time.

use std::time::Duration;

use web_time::Instant;

/// Calls `poll` with instants that go on from `last`, until it returns true or `limit` has passed.
///
/// A page can't sleep, and nothing would arrive if it did, so in a browser it calls `poll` once.
pub(crate) fn until(
    last: Option<Instant>,
    limit: Duration,
    mut poll: impl FnMut(Instant) -> bool,
) -> bool {
    let start = Instant::now();
    let base = last.map_or(start, |last| last.max(start));
    while !poll(base.checked_add(start.elapsed()).unwrap_or(base)) {
        if cfg!(target_family = "wasm") || start.elapsed() >= limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}
