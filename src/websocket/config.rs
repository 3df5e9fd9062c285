//! The settings of a [`WebSocket`](super::WebSocket).

use std::net::IpAddr;
use std::time::Duration;

use crate::range::{ConfigError, in_range};

/// The settings of a [`WebSocket`](super::WebSocket). They are checked when it is made.
#[derive(Debug, Clone)]
pub struct WebSocketConfig {
    connect_timeout: Duration,
    #[cfg(not(target_family = "wasm"))]
    roots: Vec<Vec<u8>>,
    proxies: Vec<IpAddr>,
}

impl Default for WebSocketConfig {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(10),
            #[cfg(not(target_family = "wasm"))]
            roots: Vec::new(),
            proxies: Vec::new(),
        }
    }
}

impl WebSocketConfig {
    /// How long a dial may take, and how long a listener waits for a client to finish its handshake.
    /// At least 1 ms; default 10 s.
    pub fn with_connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Has `wss://` trust the certificates in this PEM text, beside Mozilla's roots.
    ///
    /// In a browser there is no such call: a page can't change what the browser trusts.
    #[cfg(not(target_family = "wasm"))]
    pub fn with_root_certificate(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.roots.push(pem.into());
        self
    }

    /// Has a listener believe the `X-Forwarded-For` header of connections from this address. Call it
    /// once for each proxy.
    ///
    /// Bans and limits on attempts then go by the player's address. Without it they go by the proxy's,
    /// and hit everyone behind it.
    pub fn with_trusted_proxy(mut self, proxy: IpAddr) -> Self {
        self.proxies.push(proxy.to_canonical());
        self
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let millis = self.connect_timeout.as_millis().try_into();
        let setting = "the connect time-out in milliseconds";
        in_range(setting, millis.unwrap_or(u64::MAX), 1, u64::MAX)
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        self.connect_timeout
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn roots(&self) -> &[Vec<u8>] {
        &self.roots
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn proxies(&self) -> &[IpAddr] {
        &self.proxies
    }
}
