//! The simulated network.

use std::fmt::Debug;
use std::hash::Hash;
use std::time::{Duration, Instant};

use tickwire::sim::{Link, Network, NodeId, Rng, SimTransport, Traffic};
use tickwire::transport::{Advert, Identity, Transport};

implement!([Clone + Debug + Send + Sync + 'static] Network, Rng);
implement!([Copy + Default + PartialEq + Debug + Send + Sync] Link, Traffic);
implement!([Copy + Ord + Hash + Debug + Send + Sync] NodeId);
implement!([Transport + Debug + 'static] SimTransport);

const _: [fn() -> Link; 5] = [
    Link::perfect,
    Link::lan,
    Link::wan,
    Link::laggard,
    Link::narrow,
];
const _: [fn(&Network, NodeId); 3] = [Network::isolate, Network::restore, Network::kill];
const _: [fn(&Network, NodeId, NodeId); 3] = [Network::cut, Network::partition, Network::heal];

signatures! {
    Network::elapsed => fn(&Network) -> Duration;
    Network::advance_to => fn(&Network, Instant);
    Network::connect => fn(&Network, NodeId, Link) -> SimTransport;
    Network::set_link => fn(&Network, NodeId, NodeId, Link);
    Network::set_links => fn(&Network, NodeId, NodeId, Link);
    Network::set_identity => fn(&Network, NodeId, Identity);
    Network::traffic => fn(&Network, NodeId) -> Traffic;
    Network::advert => fn(&Network, NodeId) -> Option<Advert>;
    SimTransport::node => fn(&SimTransport) -> NodeId;
    Link::with_delay => fn(Link, Duration) -> Link;
    Link::with_jitter => fn(Link, Duration) -> Link;
    Link::with_loss => fn(Link, f64) -> Link;
    Link::with_burst_loss => fn(Link, f64, u32) -> Link;
    Link::with_reordering => fn(Link, f64, Duration) -> Link;
    Link::with_rate_limit => fn(Link, u32, Duration) -> Link;
    Link::with_freeze => fn(Link, Duration, Duration) -> Link;
}

fields!(Traffic {
    packets_up: u64,
    bytes_up: u64,
    packets_down: u64,
    bytes_down: u64,
    largest_unreliable_bytes: usize,
});

/// A game's tests assert checksums that follow from these.
#[test]
fn a_seed_gives_the_same_numbers_in_every_release() {
    const FIRST: u64 = 0xe220_a839_7b1d_cdaf;
    let rng = || Rng::new(0_u64);
    assert_eq!(rng().next_u64(), FIRST);
    assert_eq!(rng().below(1000), 883);
    assert_eq!(rng().between(-1.0, 1.0), 0.766_621_616_427_285_2);
    assert!(rng().chance(0.884) && !rng().chance(0.883));
    assert_eq!(rng().fork(), Rng::new(FIRST));
    let mut bytes = [0; 2];
    rng().fill(&mut bytes);
    assert_eq!(bytes, [0xaf, 0xcd]);
}
