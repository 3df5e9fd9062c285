//! The simulated network's own model of a link, so that a link means the same for GGRS as for us.

#[path = "../../src/sim/line.rs"]
mod line;
#[path = "../../src/sim/link.rs"]
#[expect(dead_code, reason = "the workloads have no other faults")]
mod link;
#[path = "../../src/sim/path.rs"]
#[expect(dead_code, reason = "only the simulated network has instant paths")]
mod path;
#[path = "../../src/sim/time.rs"]
#[expect(dead_code, reason = "only the simulated network has timers")]
mod time;
mod rng {
    pub use tickwire::sim::Rng;
}

use std::time::Duration;

pub use link::Link;

/// One direction between two peers.
pub struct Path(path::Path);

impl Path {
    /// A path with this link's faults.
    pub fn new(link: Link, rng: rng::Rng) -> Self {
        let mut path = path::Path::new(rng);
        path.set_link(link);
        Self(path)
    }

    /// When a packet sent now arrives, or `None` if it is lost.
    pub fn carry(&mut self, now: Duration, bytes: usize) -> Option<Duration> {
        self.0
            .carry(time::nanos(now), bytes)
            .map(Duration::from_nanos)
    }
}
