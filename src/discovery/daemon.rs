//! The thread that speaks mDNS.

use std::fmt;

use mdns_sd::ServiceDaemon;

pub(super) const SERVICE_TYPE: &str = "_tickwire._udp.local.";

/// Why announcing or browsing could not start.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DiscoveryError {
    /// The transport has no address to announce.
    #[error("the transport listens on no IP address; announce a LAN listener")]
    NotListening,
    /// The system refused something that mDNS needs, as the text says.
    #[error("LAN discovery is unavailable, but joining by address still works: {0}")]
    Unavailable(String),
}

pub(super) fn unavailable(error: impl fmt::Display) -> DiscoveryError {
    DiscoveryError::Unavailable(error.to_string())
}

/// Stops the thread when dropped, which `ServiceDaemon` does not do by itself.
pub(super) struct Daemon(pub(super) ServiceDaemon);

impl Daemon {
    pub(super) fn start() -> Result<Self, DiscoveryError> {
        ServiceDaemon::new().map(Self).map_err(unavailable)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // This only queues the request. The thread withdraws its announcement as it exits.
        if let Err(error) = self.0.shutdown() {
            tracing::warn!(%error, "the mDNS thread could not be told to stop");
        }
    }
}

impl fmt::Debug for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Daemon")
    }
}
