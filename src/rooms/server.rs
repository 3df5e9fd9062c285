//! [`Rooms`]: a relay that serves many matches on one transport.

use std::fmt;
use std::time::Duration;

use web_time::Instant;

use super::config::RoomsConfig;
use super::desk::Desk;
use super::event::{RoomEvent, RoomStats};
use super::registry::{Mode, Registry};
use super::switchboard::{Call, Switchboard};
use crate::endpoint::{Destination, JoinRequest, Throttle};
use crate::lockstep::{MatchConfig, Nanos, SECOND};
use crate::reason::Reason;
use crate::room_code::RoomCode;
use crate::session::{Error, Relay, SessionClock, SessionConfig};
use crate::transport::Transport;
use crate::wait;

/// One source gets this many wrong codes at once, and then one every 5 s.
const WRONG_CODE_BURST: u32 = 10;
const MAX_SOURCES: usize = 16_384;
/// The longest between polls while the default room, the desk or the disk has work.
const BUSY_REST: Nanos = SECOND / 1000;

/// A relay for many groups: players open rooms on it, and their friends join by code.
///
/// Whoever names no room joins the default room, which is a plain [`Relay`].
///
/// ```
/// use tickwire::rooms::{NewRoom, Rooms, RoomsConfig};
/// use tickwire::sim::{Link, Network};
/// use tickwire::{Game, GameId, MatchConfig, Session, SessionConfig, State};
/// # struct World;
/// # impl Game for World { type Input = (); type Command = (); }
///
/// let (game, network) = (GameId::new("colony", "1"), Network::new(1));
/// let listener = network.listen();
/// let line = network.connect(&listener, Link::wan());
/// let mut relay = Rooms::host(listener, game.clone(), MatchConfig::new(4), RoomsConfig::new(100))?;
///
/// let mut ana = Session::<World>::open_room(line, game, NewRoom::default())?;
/// while ana.state() != State::Lobby {
///     network.advance(std::time::Duration::from_millis(16));
///     relay.poll(network.now());
///     ana.poll(network.now());
/// #   assert!(network.elapsed().as_secs() < 10);
/// }
/// println!("tell your friends: {}", ana.room().unwrap());
/// # Ok::<(), tickwire::Error>(())
/// ```
pub struct Rooms {
    default_room: Relay,
    desk: Desk,
    registry: Registry,
    board: Switchboard,
    wrong_codes: Throttle,
    ready: Vec<Destination>,
    clock: SessionClock,
}

impl Rooms {
    /// Hosts on a transport that listens. `config` and `rules` are the default room's, as for [`Relay::host`].
    ///
    /// The game's name, a version that is not empty, approval and the report directory hold for all rooms. The
    /// password is also demanded of whoever opens or lists rooms.
    pub fn host(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
        rules: MatchConfig,
        rooms: RoomsConfig,
    ) -> Result<Self, Error> {
        let (config, board) = (config.into(), Switchboard::new(Box::new(transport)));
        let default_room =
            Relay::host(board.port(Destination::Host), config.clone(), rules.clone())?;
        rooms.validate()?;
        let registry = Registry::new(rooms, (&config, &rules), board.clone())?;
        Ok(Self {
            default_room,
            desk: Desk::new(board.port(Destination::Desk), &config, &registry)?,
            registry,
            board,
            wrong_codes: Throttle::new(WRONG_CODE_BURST, MAX_SOURCES),
            ready: Vec::new(),
            clock: SessionClock::default(),
        })
    }

    /// Receives, and serves the rooms that have news or a frame due at `now`. It never blocks.
    pub fn poll(&mut self, now: Instant) {
        let nanos = self.clock.advance(now);
        let elapsed = Duration::from_nanos(nanos as u64);
        while let Some(asker) = self.registry.take_outcome(nanos) {
            // A file that can't be read is not to be tried without end.
            asker
                .into_iter()
                .for_each(|it| self.wrong_codes.count(it, elapsed));
        }
        self.board.poll(now, nanos);
        while let Some(call) = self.board.next_call() {
            match self.route(&call, elapsed) {
                Ok(()) => self.board.put_through(&call),
                Err(reason) => self.board.turn_away(&call, &reason),
            }
        }
        self.board.take_ready(&mut self.ready);
        self.default_room.poll(now);
        self.desk.poll(&mut self.registry, now, nanos);
        self.registry.poll(&mut self.ready, now, nanos);
        self.board.flush();
    }

    fn route(&mut self, call: &Call, now: Duration) -> Result<(), Reason> {
        match call.destination {
            Destination::Host
                if self.is_draining() && self.default_room.members().next().is_none() =>
            {
                Err(Reason::Refused("the relay is shutting down".into()))
            }
            Destination::Host => Ok(()),
            // The right code is refused too, or the refusal would tell that a guess was wrong.
            _ if !self.wrong_codes.allows(call.origin, now) => Err(Reason::TooManyAttempts),
            Destination::Desk => Ok(()),
            Destination::Room(code) => {
                self.registry.find(code, call.origin).inspect_err(|reason| {
                    if *reason == Reason::NoSuchRoom {
                        self.wrong_codes.count(call.origin, now);
                    }
                })
            }
        }
    }

    /// How long after the last poll the next is due, if nothing arrives. With `None`, only a packet needs one.
    pub fn poll_timeout(&self) -> Option<Duration> {
        let is_busy = self.registry.stats().disk_jobs > 0
            || self.default_room.members().next().is_some()
            || [Destination::Host, Destination::Desk]
                .iter()
                .any(|&it| self.board.connections_to(it) > 0);
        let due = self.registry.next_due().map(|due| due - self.clock.now());
        let silent = (self.board.connections() > 0).then_some(SECOND);
        let rest = [due, silent, is_busy.then_some(BUSY_REST)]
            .into_iter()
            .flatten()
            .min();
        rest.map(|rest| Duration::from_nanos(rest.max(0) as u64))
    }

    /// The next piece of news about the rooms. Up to 16,384 wait, and then old ones go.
    pub fn next_event(&mut self) -> Option<RoomEvent> {
        self.registry.news().pop()
    }

    /// The room of those who name none. It has news of its own, and [`poll`](Self::poll) polls it.
    pub fn default_room(&mut self) -> &mut Relay {
        &mut self.default_room
    }

    /// Lets someone open a room, or join one.
    pub fn approve(&mut self, request: &JoinRequest) -> Result<(), Error> {
        self.let_in(request, None)
    }

    /// As [`Session::approve_as`](crate::Session::approve_as).
    pub fn approve_as(&mut self, request: &JoinRequest, account: &str) -> Result<(), Error> {
        self.let_in(request, Some(account))
    }

    fn let_in(&mut self, request: &JoinRequest, account: Option<&str>) -> Result<(), Error> {
        match self.board.destination_of(request.connection()) {
            Some(Destination::Host) => {
                return self.default_room.hub_mut().approve(request, account);
            }
            Some(Destination::Desk) => self.desk.endpoint().approve(request),
            Some(Destination::Room(code)) if let Some(room) = self.registry.room_mut(code) => {
                return room.approve(request, account);
            }
            _ => {}
        }
        Ok(())
    }

    /// Turns down a request to open or join a room, with up to 512 bytes of `text`.
    pub fn reject(&mut self, request: &JoinRequest, text: &str) {
        match self.board.destination_of(request.connection()) {
            Some(Destination::Host) => self.default_room.messages().reject(request, text),
            Some(Destination::Desk) => self.desk.endpoint().reject(request, text),
            Some(Destination::Room(code)) if let Some(room) = self.registry.room_mut(code) => {
                room.reject(request, text);
            }
            _ => {}
        }
    }

    /// Ends an open room for good, and deletes its file. Its members get [`Reason::Closed`] with `text`.
    /// Returns whether it was open.
    pub fn close_room(&mut self, code: RoomCode, text: &str) -> bool {
        let room = self.registry.room_mut(code);
        room.map(|room| room.close(text)).is_some()
    }

    /// The relay's figures.
    pub fn stats(&self) -> RoomStats {
        let (bytes_sent, bytes_received) = self.board.traffic();
        RoomStats {
            connections: self.board.connections(),
            bytes_sent,
            bytes_received,
            ..self.registry.stats()
        }
    }

    /// From now on no other room opens or wakes. Those that are open go on, and still take their players.
    pub fn drain(&mut self) {
        self.registry.drain();
    }

    /// Whether it drains or closes.
    pub fn is_draining(&self) -> bool {
        *self.registry.mode() != Mode::Serving
    }

    /// Whether no room is open, and nobody is in the default room.
    pub fn is_empty(&self) -> bool {
        self.registry.stats().open_rooms == 0 && self.default_room.members().next().is_none()
    }

    /// Stores the rooms that last, whose players then dial until a relay is back, and closes the rest with
    /// `text`. Keep polling until [`is_closed`](Self::is_closed).
    pub fn close(&mut self, text: &str) {
        self.board.close();
        self.default_room.close(text);
        self.desk.endpoint().close(text);
        self.registry.close(text);
    }

    /// Whether it has closed, the members have been told, and all files are written.
    pub fn is_closed(&self) -> bool {
        let stats = self.registry.stats();
        *self.registry.mode() == Mode::Closing
            && stats.open_rooms + stats.disk_jobs == 0
            && self.default_room.is_closed()
            && !self.board.is_lingering()
    }

    /// Closes if need be, and blocks until [`is_closed`](Self::is_closed) or for `limit` of real time.
    /// Returns whether it closed in time.
    pub fn wait_closed(&mut self, limit: Duration) -> bool {
        self.close("");
        wait::until(self.clock.last(), limit, |now| {
            self.poll(now);
            self.is_closed()
        })
    }
}

/// Closes, and waits only for the disk. [`Rooms::wait_closed`] makes sure that the members hear of it.
impl Drop for Rooms {
    fn drop(&mut self) {
        self.close("");
        if let Some(now) = self.clock.last() {
            self.poll(now);
        }
    }
}

impl fmt::Debug for Rooms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rooms").field(&self.stats()).finish()
    }
}
