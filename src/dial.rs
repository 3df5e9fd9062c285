//! One call for whatever a player typed.

use crate::socket::SocketError;
use crate::transport::Transport;

/// Dials what a player typed, over the transport that fits.
///
/// A `ws://` or `wss://` URL goes over WebSocket. A host name or IP address, with or without a port,
/// goes over GNS, or over WebSocket in a build without feature `gns`, such as one for a browser.
///
/// It returns at once. If the host can't be reached, the session or endpoint ends with the reason.
///
/// ```
/// # use tickwire::{Game, GameId, Session};
/// # struct Chess;
/// # impl Game for Chess { type Input = (); type Command = (); }
/// let typed = " LocalHost:7777 ";
/// let session = Session::<Chess>::join(tickwire::dial(typed)?, GameId::new("chess", "1"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn dial(typed: &str) -> Result<Box<dyn Transport>, SocketError> {
    #[cfg(feature = "gns")]
    if !typed.contains(":/") {
        let host = typed.trim_end().trim_end_matches('/');
        return Ok(Box::new(crate::socket::Socket::new()?.connect(host)?));
    }
    #[cfg(feature = "websocket")]
    return Ok(Box::new(crate::websocket::WebSocket::connect(typed)?));
    #[cfg(not(feature = "websocket"))]
    Err(SocketError::NoWebSocket)
}
