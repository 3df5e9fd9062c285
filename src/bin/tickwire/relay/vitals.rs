//! What the poll loop shows to the threads that report on it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tickwire::rooms::RoomStats;

/// A loop that has not come round for this long is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub polled_at: Option<Instant>,
    pub stats: RoomStats,
    pub is_in_use: bool,
    pub is_draining: bool,
    /// The time spent in polls.
    pub busy: Duration,
    pub desyncs: u64,
    pub store_failures: u64,
}

#[derive(Clone, Default)]
pub struct Vitals(Arc<Mutex<Figures>>);

impl Vitals {
    pub fn set(&self, figures: Figures) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = figures;
    }

    pub fn get(&self) -> Figures {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Figures {
    pub fn is_healthy(&self) -> bool {
        self.polled_at.is_some_and(|at| at.elapsed() < STUCK_AFTER)
    }

    /// In Prometheus' text format. No label names a room, since its code is its key.
    pub fn metrics(&self) -> String {
        let (mut registry, stats) = (Registry::with_prefix("tickwire"), self.stats);
        for (name, help, value) in [
            ("rooms", "Rooms in memory", stats.open_rooms as u64),
            (
                "stored_rooms",
                "Rooms that have a file",
                stats.stored_rooms as u64,
            ),
            ("connections", "Open connections", stats.connections as u64),
            ("memory_bytes", "What the rooms hold", stats.memory_bytes),
            ("disk_bytes", "What the stored rooms take", stats.disk_bytes),
            (
                "disk_jobs",
                "Files that wait for the disk",
                stats.disk_jobs as u64,
            ),
            (
                "draining",
                "1 while no new room is taken",
                self.is_draining.into(),
            ),
        ] {
            registry.register(name, help, ConstGauge::new(value));
        }
        for (name, help, value) in [
            (
                "rooms_opened",
                "Rooms that players have opened",
                stats.rooms_opened,
            ),
            (
                "rooms_refused",
                "Rooms that a limit kept from opening",
                stats.rooms_refused,
            ),
            ("wrong_codes", "Codes that named no room", stats.wrong_codes),
            (
                "sent_bytes",
                "Bytes handed to the transport",
                stats.bytes_sent,
            ),
            (
                "received_bytes",
                "Bytes taken from the transport",
                stats.bytes_received,
            ),
            (
                "desyncs",
                "Verdicts on checksums that differed",
                self.desyncs,
            ),
            (
                "store_failures",
                "Rooms that could not be written or read",
                self.store_failures,
            ),
        ] {
            registry.register(name, help, ConstCounter::new(value));
        }
        let busy = ConstCounter::new(self.busy.as_secs_f64());
        registry.register("poll_seconds", "Time that the poll loop has worked", busy);
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_that_has_not_begun_or_is_stuck_is_unhealthy() {
        let is_healthy = |polled_at| {
            let figures = Figures {
                polled_at,
                ..Figures::default()
            };
            figures.is_healthy()
        };
        let now = Instant::now();
        assert!(is_healthy(Some(now + Duration::from_secs(3600))));
        assert!(!is_healthy(None) && !is_healthy(Some(now - STUCK_AFTER)));
    }
}
