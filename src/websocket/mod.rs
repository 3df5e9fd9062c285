//! A transport over WebSocket: for players without UDP, for hosts behind a web server, and for browsers.
//!
//! ```
//! use tickwire::transport::Transport;
//! use tickwire::websocket::WebSocket;
//!
//! let listener = WebSocket::listen("127.0.0.1:0")?;
//! let port = listener.local_addr().ok_or("no address")?.port();
//! let dialler = WebSocket::connect(format!("ws://localhost:{port}/any/path"))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Give either to a session or an endpoint. The manual's page is `docs/websocket.md`.

#[cfg(target_family = "wasm")]
mod browser;
mod channel;
mod cipher;
mod config;
mod entry;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod inbox;
mod lanes;
#[cfg(not(target_family = "wasm"))]
mod native;
mod port;
mod receipts;
#[cfg(test)]
mod tests;
mod transport;
mod tunnel;
mod url;
mod window;

pub use config::WebSocketConfig;
pub use transport::WebSocket;
