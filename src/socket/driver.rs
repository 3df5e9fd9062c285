//! The socket without its typestate: turns the library's callbacks and queues into ordered events.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use web_time::Instant;

use super::config::SocketConfig;
use super::connection::{ConnectionPhase, LaneStatus, SocketConnection};
use super::dial::{self, Dial, Finder};
use super::error::SocketError;
use super::farewell::{self, Farewell};
use super::ffi::{Handle, Setting, state};
use super::inbox::ReceiveBatch;
use super::library::{Library, Place, ReceiveQueue};
use super::linger::Closing;
use super::listener::ListeningPort;
use super::mailbox::{Mailbox, StateChange, StateReport};
use super::outbox::SendBatch;
use super::oversight::{Oversight, Ruling};
use super::reaper::{self, Remains};
#[cfg(feature = "gns")]
use super::wildcard::AddressWatch;
use crate::reason::Reason;
use crate::transport::{
    Advert, CloseCause, ConnectionId, ConnectionStatus, Delivery, Identity, LaneConfig,
    MAX_CLOSE_CODE, Transport, TransportError, TransportEvent,
};

/// A change of state that the user has yet to hear of. A connection has at most three.
enum SocketNews {
    Incoming,
    Connected,
    Closed(CloseCause),
}

/// What only a client has.
struct Dialler {
    finder: Box<dyn Finder>,
    settings: Vec<Setting>,
    dial: Option<Dial>,
}

pub(super) struct Driver {
    config: SocketConfig,
    group: u32,
    mailbox: Arc<Mailbox>,
    listener: Option<Arc<ListeningPort>>,
    #[cfg(feature = "gns")]
    watch: Option<AddressWatch>,
    dialler: Option<Dialler>,
    connections: BTreeMap<ConnectionId, SocketConnection>,
    ids: BTreeMap<Handle, ConnectionId>,
    pub newest: ConnectionId,
    news: VecDeque<(ConnectionId, SocketNews)>,
    inbox: ReceiveBatch,
    outbox: SendBatch,
    closing: Closing,
    pub oversight: Oversight,
    /// Last, so that messages are released before Steam can shut down.
    library: Arc<Library>,
}

impl Driver {
    pub(super) fn new(library: Arc<Library>, config: SocketConfig) -> Result<Self, SocketError> {
        config.check()?;
        let config = config.with_send_rate_at_most(library.backend.max_send_rate());
        let no_group = || SocketError::Library("it could not make a poll group".to_owned());
        Ok(Self {
            group: library.create_group().ok_or_else(no_group)?,
            mailbox: Arc::new(Mailbox::new()),
            listener: None,
            #[cfg(feature = "gns")]
            watch: None,
            dialler: None,
            connections: BTreeMap::new(),
            ids: BTreeMap::new(),
            newest: ConnectionId::new(0),
            news: VecDeque::new(),
            inbox: ReceiveBatch::new(),
            outbox: SendBatch::default(),
            closing: Closing::new(config.linger_timeout),
            oversight: Oversight::default(),
            config,
            library,
        })
    }

    /// A new driver with the same back end and settings.
    pub(super) fn sibling(&self) -> Result<Self, SocketError> {
        Self::new(self.library.clone(), self.config.clone())
    }

    /// Who is at the other end of any connection that is open.
    pub(super) fn any_peer(&self) -> Option<Identity> {
        let mut connections = self.connections.values();
        let open = connections.find(|it| it.phase == ConnectionPhase::Open);
        open.map(|it| it.identity.clone())
    }

    #[cfg(feature = "steam")]
    pub(super) fn listen_at(&mut self, place: Place) -> Option<()> {
        let adopted = self.adopt_listener(place);
        let listener = adopted.or_else(|| self.open_listener(place, &[place]))?;
        self.serve(listener);
        Some(())
    }

    pub(super) fn adopt_listener(&self, place: Place) -> Option<Arc<ListeningPort>> {
        reaper::adopt(place).inspect(|listener| listener.reconfigure(&self.config.settings()))
    }

    /// A port that goes by `name` and has a socket at each of `places`, if all can be had.
    pub(super) fn open_listener(
        &self,
        name: Place,
        places: &[Place],
    ) -> Option<Arc<ListeningPort>> {
        let port = ListeningPort::new(&self.library, name);
        let settings = self.config.settings();
        let is_open = places
            .iter()
            .all(|&place| port.open_socket(place, &settings));
        is_open.then(|| Arc::new(port))
    }

    /// Keeps a port that has a socket for each of the computer's addresses up to date.
    #[cfg(feature = "gns")]
    pub(super) fn watch_addresses(&mut self, wildcard: SocketAddr) -> std::io::Result<()> {
        self.watch = Some(AddressWatch::start(wildcard, self.config.settings())?);
        Ok(())
    }

    #[cfg(feature = "gns")]
    fn follow_addresses(&mut self) {
        let watched = self.watch.as_ref().zip(self.listener.as_ref());
        if watched.is_some_and(|(watch, port)| watch.poll(port)) {
            // The library frees a closed socket's connections without a callback.
            let mut orphans = self.ids.clone();
            orphans.retain(|&handle, _| self.library.info(handle).is_none());
            for id in orphans.into_values() {
                let why = "this computer no longer has the address".to_owned();
                self.end(id, CloseCause::Network(Reason::Lost(why)));
            }
        }
    }

    pub(super) fn serve(&mut self, listener: Arc<ListeningPort>) {
        self.mailbox = listener.mailbox.clone();
        self.listener = Some(listener);
    }

    pub(super) fn dial(&mut self, finder: Box<dyn Finder>) {
        self.dialler = Some(Dialler {
            finder,
            settings: [&self.config.settings()[..], &self.mailbox.settings()].concat(),
            dial: None,
        });
        self.redial();
    }

    pub(super) fn lane_status(&self, id: ConnectionId, lane: u8) -> Option<LaneStatus> {
        self.connections.get(&id)?.lane_status(&self.library, lane)
    }

    /// Ends a connection from this side, and reports `cause` after the messages that have arrived.
    fn end(&mut self, id: ConnectionId, cause: CloseCause) {
        self.stop_dialling(id, &Farewell::default(), None);
        if self.oversight.release(id) {
            self.close(id, 0, "", false);
        } else if let Some(connection) = self.connections.get_mut(&id)
            && !mem::replace(&mut connection.has_ended, true)
        {
            let cause = self.oversight.explain(cause);
            self.news.push_back((id, SocketNews::Closed(cause)));
        }
    }

    fn add(&mut self, phase: ConnectionPhase) -> ConnectionId {
        self.newest = ConnectionId::new(self.newest.get() + 1);
        self.connections
            .insert(self.newest, SocketConnection::new(phase));
        self.newest
    }

    fn attach(&mut self, id: ConnectionId, handle: Handle) {
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.attach(&self.library, handle);
            self.library.join_group(handle, self.group);
            self.ids.insert(handle, id);
        }
    }

    /// Forgets a connection, and leaves it to the caller to close its handle.
    fn remove(&mut self, id: ConnectionId) -> Option<Handle> {
        let handle = self.connections.remove(&id)?.handle?;
        self.ids.remove(&handle);
        Some(handle)
    }

    fn redial(&mut self) {
        if let Some(id) = self.current_dial().map(|dial| dial.id) {
            self.end(id, dial::failure("a newer attempt took over"));
        }
        let id = self.add(ConnectionPhase::Connecting);
        if let Some(dialler) = &mut self.dialler {
            dialler.finder.start();
            dialler.dial = Some(Dial::new(id));
        }
        self.advance_dial();
    }

    fn current_dial(&mut self) -> Option<&mut Dial> {
        self.dialler.as_mut()?.dial.as_mut()
    }

    fn advance_dial(&mut self) {
        if let Some(Dialler {
            finder,
            settings,
            dial: Some(dial),
        }) = &mut self.dialler
            && let Err(cause) = dial.advance(
                &self.library,
                &mut **finder,
                settings,
                self.config.connect_timeout,
            )
        {
            let id = dial.id;
            self.end(id, cause);
        }
    }

    fn stop_dialling(&mut self, id: ConnectionId, farewell: &Farewell, keep: Option<Handle>) {
        if let Some(dialler) = &mut self.dialler
            && let Some(mut dial) = dialler.dial.take_if(|dial| dial.id == id)
        {
            dial.close_attempts(&self.library, farewell, keep);
        }
    }

    fn handle_notice(&mut self, StateReport { handle, change }: StateReport) {
        self.settle_attempt(handle, change);
        match (self.ids.get(&handle).copied(), change) {
            (None, StateChange::Incoming) => {
                let info = self.library.info(handle);
                if info.is_some_and(|info| info.state == state::CONNECTING) {
                    let id = self.add(ConnectionPhase::Incoming);
                    self.attach(id, handle);
                    if !self.oversight.hold(id) {
                        self.news.push_back((id, SocketNews::Incoming));
                    }
                }
            }
            // It ended before we heard of it, or while lingering, and is freed only by a close.
            (None, StateChange::Ended { .. }) => Farewell::default().close(&self.library, handle),
            (Some(id), StateChange::Connected) => self.news.push_back((id, SocketNews::Connected)),
            (Some(id), StateChange::Ended { was_connected }) => {
                if was_connected {
                    self.news.push_back((id, SocketNews::Connected));
                }
                self.end(id, farewell::cause(&self.library, handle, was_connected));
            }
            (None, StateChange::Connected) | (Some(_), StateChange::Incoming) => {}
        }
    }

    /// If `handle` is one of a client's attempts, it either becomes the connection or drops out.
    fn settle_attempt(&mut self, handle: Handle, change: StateChange) {
        let dial = self
            .dialler
            .as_mut()
            .and_then(|dialler| dialler.dial.as_mut());
        let Some(dial) = dial.filter(|dial| dial.has(handle)) else {
            return;
        };
        if change
            == (StateChange::Ended {
                was_connected: false,
            })
        {
            return dial.lose(&self.library, handle);
        }
        let id = dial.id;
        self.stop_dialling(id, &Farewell::default(), Some(handle));
        self.attach(id, handle);
    }

    fn oversee(&mut self) {
        for (id, ruling) in self.oversight.poll(&self.library, &mut self.connections) {
            match ruling {
                Ruling::Admit => self.news.push_back((id, SocketNews::Incoming)),
                Ruling::Refuse => self.close(id, MAX_CLOSE_CODE, farewell::NOT_IN_LOBBY, false),
                Ruling::End(reason) => self.end(id, CloseCause::Network(reason)),
            }
        }
    }

    /// Marks a connection as open, and says whether that is news to the user.
    fn open(&mut self, id: ConnectionId) -> bool {
        let connection = self.connections.get_mut(&id);
        connection.is_some_and(|it| {
            it.was_heard = true;
            mem::replace(&mut it.phase, ConnectionPhase::Open) != ConnectionPhase::Open
        })
    }

    /// The event for a piece of news, unless it is stale or must wait.
    fn report(&mut self, id: ConnectionId, news: SocketNews) -> Option<TransportEvent<'static>> {
        let handle = self.connections.get(&id)?.handle;
        match news {
            SocketNews::Incoming => Some(TransportEvent::Incoming(id)),
            SocketNews::Connected => self.open(id).then_some(TransportEvent::Connected(id)),
            SocketNews::Closed(cause) => {
                // Freeing the connection discards its unread messages, so they go first.
                if handle.is_some_and(|it| {
                    self.inbox
                        .fetch(&self.library, ReceiveQueue::Connection(it))
                }) {
                    self.news.push_front((id, SocketNews::Closed(cause)));
                    return None;
                }
                if let Some(handle) = self.remove(id) {
                    Farewell::default().close(&self.library, handle);
                }
                Some(TransportEvent::Closed(id, cause))
            }
        }
    }

    /// The library refuses a message that we admitted only if its connection is over. Should it ever
    /// refuse one otherwise, the connection ends rather than go on with a hole in its stream.
    fn handle_refusal(&mut self, id: ConnectionId, result: i64) {
        let handle = self.connections.get(&id).and_then(|it| it.handle);
        let info = handle.and_then(|handle| self.library.info(handle));
        if info.is_none_or(|info| info.state == state::CONNECTED) {
            let why = format!(
                "the library refused a message with result {}",
                result.unsigned_abs()
            );
            self.end(id, CloseCause::Network(Reason::Lost(why)));
        }
    }
}

impl Transport for Driver {
    fn poll(&mut self, _now: Instant) {
        self.flush();
        self.library.run_callbacks();
        while let Some(notice) = self.mailbox.take() {
            self.handle_notice(notice);
        }
        #[cfg(feature = "gns")]
        self.follow_addresses();
        self.oversee();
        self.advance_dial();
        self.closing.poll(&self.library);
        self.inbox.poll(&self.library);
    }

    fn next_event(&mut self) -> Option<TransportEvent<'_>> {
        loop {
            if let Some(handle) = self.inbox.next_handle() {
                match self.ids.get(&handle).copied() {
                    None => self.inbox.skip(),
                    // A message can overtake the callback that says its connection is up.
                    Some(id) if self.open(id) => return Some(TransportEvent::Connected(id)),
                    Some(id) => return self.inbox.lend(id),
                }
            } else if let Some((id, news)) = self.news.pop_front() {
                if let Some(event) = self.report(id, news) {
                    return Some(event);
                }
            } else if !self.inbox.fetch_group(&self.library, self.group) {
                return None;
            }
        }
    }

    fn accept(&mut self, id: ConnectionId) -> Result<(), TransportError> {
        let connection = self.connections.get_mut(&id);
        let waiting = connection.filter(|it| it.phase == ConnectionPhase::Incoming);
        let connection = waiting.ok_or(TransportError::NotConnected)?;
        if !connection
            .handle
            .is_some_and(|handle| self.library.accept(handle))
        {
            return Err(TransportError::NotConnected);
        }
        connection.phase = ConnectionPhase::Connecting;
        Ok(())
    }

    fn configure_lanes(
        &mut self,
        id: ConnectionId,
        lanes: &[LaneConfig],
    ) -> Result<(), TransportError> {
        let connection = self
            .connections
            .get_mut(&id)
            .ok_or(TransportError::NotConnected)?;
        connection.configure_lanes(&self.library, lanes)
    }

    fn send(
        &mut self,
        id: ConnectionId,
        lane: u8,
        delivery: Delivery,
        payload: &[u8],
    ) -> Result<(), TransportError> {
        let (library, len) = (&*self.library, payload.len());
        let connection = self
            .connections
            .get_mut(&id)
            .ok_or(TransportError::NotConnected)?;
        let handle = connection.admit(library, lane, delivery, len, &self.config)?;
        let no_memory =
            || TransportError::Failed(format!("no memory for a message of {len} bytes"));
        let message = library
            .message(handle, lane, delivery, payload)
            .ok_or_else(no_memory)?;
        connection.count_queued(lane, delivery, len);
        self.outbox.push(id, message);
        if self.outbox.is_full() {
            self.flush();
        }
        Ok(())
    }

    fn flush(&mut self) {
        if self.outbox.is_empty() {
            return;
        }
        let mut outbox = mem::take(&mut self.outbox);
        for (id, result) in outbox.send(&self.library) {
            if let Some(connection) = self.connections.get_mut(&id) {
                connection.count_flushed();
            }
            if result < 0 {
                self.handle_refusal(id, result);
            }
        }
        self.outbox = outbox;
    }

    fn close(&mut self, id: ConnectionId, code: u16, text: &str, linger: bool) {
        self.flush();
        let farewell = Farewell::new(code, text);
        self.stop_dialling(id, &farewell, None);
        if let Some(handle) = self.remove(id) {
            self.closing.close(&self.library, handle, farewell, linger);
        }
    }

    fn is_listener(&self) -> bool {
        self.listener.is_some()
    }

    fn is_lingering(&self) -> bool {
        self.closing.is_lingering()
    }

    fn status(&self, id: ConnectionId) -> Option<ConnectionStatus> {
        self.connections.get(&id)?.status(&self.library)
    }

    fn set_send_rate(&mut self, id: ConnectionId, bytes_per_second: u32) {
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.set_send_rate(&self.library, bytes_per_second);
        }
    }

    fn set_timeout(&mut self, id: ConnectionId, timeout: Option<Duration>) {
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.set_timeout(&self.library, timeout);
        }
    }

    fn advertise(&mut self, advert: &Advert) {
        if let Some(overseer) = &mut self.oversight.overseer {
            overseer.advertise(advert);
        }
    }

    fn reconnect(&mut self) -> Result<(), TransportError> {
        if self.dialler.is_none() {
            return Err(TransportError::Unsupported);
        }
        self.redial();
        Ok(())
    }

    fn local_addr(&self) -> Option<SocketAddr> {
        self.listener.as_ref()?.place.socket_addr()
    }

    fn identity(&self, id: ConnectionId) -> Identity {
        match self.connections.get(&id).map(|it| &it.identity) {
            // Steam may have learnt the persona since the connection was made.
            Some(Identity::Steam { id, .. }) => self.library.backend.account(*id),
            other => other.cloned(),
        }
        .unwrap_or(Identity::Unknown)
    }

    fn own_identity(&self) -> Identity {
        (self.library.backend.own_account()).unwrap_or(Identity::Unknown)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        while let Some(&id) = self.connections.keys().next() {
            self.close(id, 0, "", true);
        }
        self.library.destroy_group(self.group);
        reaper::bury(Remains {
            closing: mem::take(&mut self.closing),
            listener: self.listener.take(),
            library: self.library.clone(),
        });
    }
}
