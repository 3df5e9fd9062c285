//! The game's handle on the I/O thread.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use mio::net::TcpListener;
use mio::{Interest, Poll};

use super::connection::{Connection, Destination};
use super::door;
use super::mailbox::{LISTENER, Mailbox, token};
use super::tls::Tls;
use super::worker::Worker;
use crate::socket::{Address, SocketError};
use crate::transport::ConnectionId;
use crate::websocket::channel::SharedChannel;
use crate::websocket::config::WebSocketConfig;
use crate::websocket::port::Port;
use crate::websocket::url::Url;

/// A transport's sockets.
pub(crate) struct Sockets {
    mailbox: Arc<Mailbox>,
    destination: Option<Destination>,
}

impl Sockets {
    pub(crate) fn listen(
        address: &Address,
        config: &WebSocketConfig,
    ) -> Result<(Self, SocketAddr), SocketError> {
        let (listener, bound) = door::bind(address)?;
        Ok((Self::start(Some(listener), None, config)?, bound))
    }

    pub(crate) fn dialling(url: &Url, config: &WebSocketConfig) -> Result<Self, SocketError> {
        let tls = (url.is_secure()).then(|| Tls::new(url.address(), config.roots()));
        let destination = Destination {
            url: url.clone(),
            tls: tls.transpose()?,
        };
        Self::start(None, Some(destination), config)
    }

    fn start(
        listener: Option<TcpListener>,
        destination: Option<Destination>,
        config: &WebSocketConfig,
    ) -> Result<Self, SocketError> {
        let mailbox = spawn(listener, config);
        Ok(Self {
            mailbox: mailbox.map_err(|error| SocketError::Library(error.to_string()))?,
            destination,
        })
    }

    pub(crate) fn dial(&mut self, id: ConnectionId, channel: SharedChannel) {
        let Some(to) = self.destination.clone() else {
            return;
        };
        match Connection::dial(to, channel.clone(), token(id)) {
            Ok(connection) => self.mailbox.post(|mail| mail.dials.push(connection)),
            Err(error) => (channel.lock()).break_off(format!("no dial could start ({error})")),
        }
    }

    /// Has the thread send what these connections have queued.
    pub(crate) fn serve(&mut self, ids: &[ConnectionId]) {
        let tokens = ids.iter().copied().map(token);
        self.mailbox.post(|mail| mail.due.extend(tokens));
    }

    pub(crate) fn take_newcomers(&mut self) -> impl Iterator<Item = (ConnectionId, Port)> + use<> {
        std::mem::take(&mut self.mailbox.mail().newcomers).into_values()
    }
}

fn spawn(mut listener: Option<TcpListener>, config: &WebSocketConfig) -> io::Result<Arc<Mailbox>> {
    let poll = Poll::new()?;
    if let Some(listener) = &mut listener {
        (poll.registry()).register(listener, LISTENER, Interest::READABLE)?;
    }
    let mailbox = Arc::new(Mailbox::new(poll.registry(), listener)?);
    let worker = Worker::new(poll, Arc::clone(&mailbox), config);
    let thread = thread::Builder::new().name("tickwire-websocket".into());
    thread.spawn(move || worker.run())?;
    Ok(mailbox)
}

impl Drop for Sockets {
    fn drop(&mut self) {
        self.mailbox.listener().take();
        self.mailbox.post(|mail| mail.is_abandoned = true);
    }
}
