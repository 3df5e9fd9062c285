//! Checks that a [`Transport`](super::Transport) keeps the promises that endpoints and sessions rely on.
//!
//! Say how to make its two ends in a [`Harness`], and call [`run`] from a test:
//!
//! ```
//! use std::time::{Duration, Instant};
//! use tickwire::sim::{Link, Network, SimTransport};
//! use tickwire::transport::conformance::{self, Harness, SetupError};
//!
//! struct Simulated(Network);
//!
//! impl Harness for Simulated {
//!     type Listener = SimTransport;
//!     type Client = SimTransport;
//!
//!     fn listen(&mut self) -> Result<SimTransport, SetupError> {
//!         Ok(self.0.listen())
//!     }
//!
//!     fn connect(&mut self, listener: &SimTransport) -> Result<SimTransport, SetupError> {
//!         Ok(self.0.connect(listener, Link::lan()))
//!     }
//!
//!     // On real time, leave this out.
//!     fn wait(&mut self) -> Instant {
//!         self.0.advance(Duration::from_millis(1));
//!         self.0.now()
//!     }
//! }
//!
//! conformance::run(&mut Simulated(Network::new(0)))?;
//! # Ok::<(), conformance::Failures>(())
//! ```

mod connecting;
mod harness;
mod probe;
mod rig;
mod sending;
mod suite;

pub use harness::{Harness, SetupError};
pub use suite::{Failure, Failures, Rule, check, run};
