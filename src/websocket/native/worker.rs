//! The I/O thread. It answers peers whether or not the game polls.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use mio::{Events, Poll, Token};
use web_time::Instant;

use super::connection::{Connection, Need};
use super::door::Strangers;
use super::mailbox::{LISTENER, Mailbox, WAKER, token};
use crate::transport::{ConnectionId, Identity};
use crate::websocket::channel::{Channel, SharedChannel, Side};
use crate::websocket::config::WebSocketConfig;
use crate::websocket::port::Port;

/// How often timers run, and so the longest that a receipt waits for a record to ride on.
const TICK: Duration = Duration::from_millis(20);
/// Between so many new connections, the others get a turn.
const ACCEPTS_PER_TURN: usize = 16;

struct Served {
    connection: Connection,
    /// A listener's connection, until the game is told of it.
    unannounced: Option<ConnectionId>,
}

pub(super) struct Worker {
    poll: Poll,
    mailbox: Arc<Mailbox>,
    connect_timeout: Duration,
    proxies: Arc<[IpAddr]>,
    served: BTreeMap<Token, Served>,
    strangers: Strangers,
    accepted: u64,
    /// Who gets a turn without waiting for an event.
    due: Vec<Token>,
    /// The listener has failed, so that no event will announce those who are waiting.
    owes_accept: bool,
}

impl Worker {
    pub(super) fn new(poll: Poll, mailbox: Arc<Mailbox>, config: &WebSocketConfig) -> Self {
        Self {
            poll,
            mailbox,
            connect_timeout: config.connect_timeout(),
            proxies: config.proxies().into(),
            served: BTreeMap::new(),
            strangers: Strangers::default(),
            accepted: 0,
            due: Vec::new(),
            owes_accept: false,
        }
    }

    /// Runs until the transport is dropped and its last connection has closed.
    pub(super) fn run(mut self) {
        let (mut events, mut turns) = (Events::with_capacity(256), Vec::new());
        let mut tick_at = Instant::now();
        while !(self.read_mail(true) && self.served.is_empty()) {
            if let Err(error) = self.wait(&mut events, tick_at)
                && error.kind() != ErrorKind::Interrupted
            {
                return tracing::error!(%error, "the WebSocket thread can't go on");
            }
            self.read_mail(false);
            // What has arrived is read before any time-out is judged.
            mem::swap(&mut turns, &mut self.due);
            turns.sort_unstable();
            turns.dedup();
            for token in turns.drain(..) {
                self.give_turn(token);
            }
            let now = Instant::now();
            if now >= tick_at {
                tick_at = now + TICK;
                self.tick(now);
            }
        }
    }

    /// Returns whether the transport is gone.
    fn read_mail(&mut self, will_wait: bool) -> bool {
        let mut mail = self.mailbox.mail();
        self.due.append(&mut mail.due);
        mail.needs_waking = will_wait && self.due.is_empty();
        for connection in mail.dials.drain(..) {
            let served = Served {
                connection,
                unannounced: None,
            };
            self.served.insert(served.connection.token(), served);
        }
        if mail.is_abandoned {
            // Nobody will answer those that the game has not seen.
            for (token, served) in &mut self.served {
                if served.unannounced.take().is_some() || mail.newcomers.remove(token).is_some() {
                    served.connection.turn_away();
                }
            }
        }
        mail.is_abandoned
    }

    fn wait(&mut self, events: &mut Events, tick_at: Instant) -> io::Result<()> {
        let has_timers = self.owes_accept || !self.served.is_empty();
        let timeout = match self.due.is_empty() {
            true => has_timers.then(|| tick_at.saturating_duration_since(Instant::now())),
            false => Some(Duration::ZERO),
        };
        self.poll.poll(events, timeout)?;
        for token in events.iter().map(|event| event.token()) {
            if let Some(served) = self.served.get_mut(&token) {
                served.connection.wake();
            }
            self.due.extend((token != WAKER).then_some(token));
        }
        Ok(())
    }

    fn tick(&mut self, now: Instant) {
        for (&token, served) in &mut self.served {
            served.connection.tick(now);
            self.due.push(token);
        }
        if mem::take(&mut self.owes_accept) {
            self.due.push(LISTENER);
        }
    }

    fn give_turn(&mut self, token: Token) {
        if token == LISTENER {
            return self.accept();
        }
        let Some(served) = self.served.get_mut(&token) else {
            return;
        };
        let connection = &mut served.connection;
        match connection.take_turn(self.poll.registry()) {
            Need::Nothing => return self.drop_connection(token),
            Need::AnotherTurn => self.due.push(token),
            Need::AnEvent => {}
        }
        let Some(source) = connection.source() else {
            return;
        };
        let channel = connection.channel().lock();
        let (is_open, is_incoming) = (channel.is_open(), channel.is_incoming());
        drop(channel);
        match is_open {
            true => self.strangers.remove(token),
            false => self.strangers.insert(token, source.ip()),
        }
        if let Some(id) = served.unannounced.take_if(|_| is_incoming) {
            let channel = connection.channel().clone();
            let port = Port::new(channel, Side::Listener, Identity::Address(source));
            self.mailbox.mail().newcomers.insert(token, (id, port));
        }
    }

    fn drop_connection(&mut self, token: Token) {
        self.served.remove(&token);
        self.strangers.remove(token);
        self.mailbox.mail().newcomers.remove(&token);
    }

    fn make_room(&mut self) {
        let Some(token) = self.strangers.most_expendable() else {
            return;
        };
        // The game may have accepted it since its last turn.
        match self.served.get(&token) {
            Some(it) if it.connection.channel().lock().is_open() => self.strangers.remove(token),
            _ => self.drop_connection(token),
        }
    }

    fn accept(&mut self) {
        for _ in 0..ACCEPTS_PER_TURN {
            let accepted = self.mailbox.listener().as_ref().map(|it| it.accept());
            let (tcp, peer) = match accepted {
                None => return,
                Some(Ok(accepted)) => accepted,
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => return,
                Some(Err(error)) if error.kind() == ErrorKind::ConnectionAborted => continue,
                // Most likely the process is out of file descriptors.
                Some(Err(error)) => {
                    tracing::debug!(%error, "a WebSocket connection could not be accepted");
                    self.owes_accept = true;
                    return self.make_room();
                }
            };
            if self.strangers.is_full() {
                self.make_room();
            }
            self.accepted += 1;
            let id = ConnectionId::new(self.accepted);
            let channel = Channel::new(Side::Listener, self.connect_timeout, Instant::now());
            let (channel, proxies) = (SharedChannel::new(channel), Arc::clone(&self.proxies));
            let place = (self.poll.registry(), token(id));
            if let Ok(connection) = Connection::accept((tcp, peer), proxies, channel, place) {
                let served = Served {
                    connection,
                    unannounced: Some(id),
                };
                self.served.insert(token(id), served);
                self.strangers.insert(token(id), peer.ip().to_canonical());
            }
        }
        self.due.push(LISTENER);
    }
}
