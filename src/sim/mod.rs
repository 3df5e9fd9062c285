//! A seeded network in virtual time, for tests, bots and matches inside one process.
//!
//! Its [`SimTransport`] behaves as a GameNetworkingSockets socket does, limits included. The same seed
//! and the same calls give the same run.
//!
//! ```
//! use std::time::Duration;
//! use tickwire::sim::{Link, Network};
//! use tickwire::transport::{Transport, TransportEvent};
//!
//! let net = Network::new(7);
//! let mut host = net.listen();
//! let _client = net.connect(&host, Link::lan());
//! net.advance(Duration::from_millis(10));
//! host.poll(net.now());
//! assert!(matches!(host.next_event(), Some(TransportEvent::Incoming(_))));
//! ```

mod bodies;
mod calls;
mod connection;
mod lanes;
mod line;
mod link;
mod network;
mod node;
mod packet;
mod path;
mod pool;
mod protocol;
mod receiver;
mod rng;
mod sender;
mod stats;
mod time;
mod transport;
mod window;
mod world;

pub use link::Link;
pub use network::Network;
pub use node::{NodeId, Traffic};
pub use rng::Rng;
pub use transport::SimTransport;
