//! Connections that were closed but still have messages to deliver.
//!
//! The library's own linger can't be watched, so nobody would know when it is safe to exit or to close
//! the listener. Instead a connection stays open until everything is acknowledged.

use std::time::Duration;

use web_time::Instant;

use super::farewell::Farewell;
use super::ffi::{Handle, state};
use super::library::Library;

/// How long a listener outlives its last close. The close travels in one packet, which the library
/// repeats whenever the peer sends again, but only while the listener exists.
const REPEAT_CLOSE_FOR: Duration = Duration::from_secs(1);

struct Lingerer {
    handle: Handle,
    farewell: Farewell,
    least_undelivered_bytes: i64,
    progressed_at: Instant,
}

/// One socket's closed connections.
#[derive(Default)]
pub(super) struct Closing {
    timeout: Duration,
    lingerers: Vec<Lingerer>,
    last_close: Option<Instant>,
}

impl Closing {
    pub(super) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            ..Self::default()
        }
    }

    pub(super) fn close(
        &mut self,
        library: &Library,
        handle: Handle,
        farewell: Farewell,
        linger: bool,
    ) {
        let now = Instant::now();
        let mut lingerer = Lingerer {
            handle,
            farewell,
            least_undelivered_bytes: i64::MAX,
            progressed_at: now,
        };
        if linger && lingerer.is_delivering(library, now, self.timeout) {
            self.lingerers.push(lingerer);
        } else {
            lingerer.farewell.close(library, handle);
            self.last_close = Some(now);
        }
    }

    /// Closes those that have finished or stalled.
    pub(super) fn poll(&mut self, library: &Library) {
        self.lingerers.retain_mut(|lingerer| {
            let now = Instant::now();
            let stays = lingerer.is_delivering(library, now, self.timeout);
            if !stays {
                lingerer.farewell.close(library, lingerer.handle);
                self.last_close = Some(now);
            }
            stays
        });
    }

    pub(super) fn is_lingering(&self) -> bool {
        !self.lingerers.is_empty()
    }

    /// Whether a peer may still need our listener to learn why its connection closed.
    pub(super) fn may_repeat_close(&self) -> bool {
        self.last_close
            .is_some_and(|at| at.elapsed() < REPEAT_CLOSE_FOR)
    }
}

impl Lingerer {
    fn is_delivering(&mut self, library: &Library, now: Instant, timeout: Duration) -> bool {
        let Some((status, _)) = library.status(self.handle, 0) else {
            return false;
        };
        let undelivered = i64::from(status.pending_reliable)
            + i64::from(status.unacked_reliable)
            + i64::from(status.pending_unreliable);
        if status.state != state::CONNECTED || undelivered == 0 {
            return false;
        }
        if undelivered < self.least_undelivered_bytes {
            self.least_undelivered_bytes = undelivered;
            self.progressed_at = now;
        }
        let stalled = now.duration_since(self.progressed_at) >= timeout;
        if stalled {
            tracing::info!(undelivered, "gave up on a closed connection's last bytes");
        }
        !stalled
    }
}
