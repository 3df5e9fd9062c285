//! Compiled and never run, since it would send multicast.

use std::fmt::Debug;
use std::net::SocketAddr;

use tickwire::discovery::{Announced, Browser, DiscoveryError, FoundHost, announce};
use tickwire::transport::{Advert, Transport};

type Listener = Box<dyn Transport>;

implement!([Transport + 'static] Announced<Listener>);
implement!([Debug + Send + 'static] Browser);
implement!([Clone + Eq + Debug + Send + Sync] FoundHost);
implement!([std::error::Error + Clone + Eq + Send + Sync + 'static] DiscoveryError);

signatures! {
    announce => fn(Listener) -> Result<Announced<Listener>, DiscoveryError>;
    Browser::new => fn() -> Result<Browser, DiscoveryError>;
    Browser::poll => fn(&mut Browser) -> bool;
    Browser::hosts => fn(&Browser) -> &[FoundHost];
    FoundHost::advert => fn(&FoundHost) -> &Advert;
    FoundHost::addr => fn(&FoundHost) -> SocketAddr;
    FoundHost::addresses => fn(&FoundHost) -> &[SocketAddr];
}

const _: usize = Browser::MAX_HOSTS;

variants!(DiscoveryError: DiscoveryError::NotListening, DiscoveryError::Unavailable(_));
