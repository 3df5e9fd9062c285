//! What the game's thread and the I/O thread leave for each other.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mio::net::TcpListener;
use mio::{Registry, Token, Waker};

use super::connection::Connection;
use crate::transport::ConnectionId;
use crate::websocket::port::Port;

/// Connections count from 1, and never get this far.
pub(super) const WAKER: Token = Token(0);
pub(super) const LISTENER: Token = Token(usize::MAX - 1);

pub(super) fn token(id: ConnectionId) -> Token {
    Token(id.get() as usize)
}

#[derive(Default)]
pub(super) struct Mail {
    /// Connections that have something to send.
    pub(super) due: Vec<Token>,
    pub(super) dials: Vec<Connection>,
    /// Connections that have finished their handshake, until the game polls.
    pub(super) newcomers: BTreeMap<Token, (ConnectionId, Port)>,
    pub(super) is_abandoned: bool,
    /// The thread has read its mail for the last time before it waits.
    pub(super) needs_waking: bool,
}

pub(super) struct Mailbox {
    mail: Mutex<Mail>,
    /// Here, so that the port is free as soon as the game drops its transport.
    listener: Mutex<Option<TcpListener>>,
    waker: Waker,
}

impl Mailbox {
    pub(super) fn new(registry: &Registry, listener: Option<TcpListener>) -> io::Result<Self> {
        Ok(Self {
            mail: Mutex::default(),
            listener: Mutex::new(listener),
            waker: Waker::new(registry, WAKER)?,
        })
    }

    pub(super) fn mail(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn listener(&self) -> MutexGuard<'_, Option<TcpListener>> {
        self.listener.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves something for the I/O thread. Should waking it fail, its next tick finds that.
    pub(super) fn post(&self, leave: impl FnOnce(&mut Mail)) {
        let mut mail = self.mail();
        leave(&mut mail);
        if std::mem::take(&mut mail.needs_waking) {
            drop(mail);
            _ = self.waker.wake();
        }
    }
}
