//! A live session's parts, wired together: a follower, its archive, and a hub or a line to one.

use std::time::Duration;

use web_time::Instant;

use super::archive::Archive;
use super::booking::{Booking, NewRoom};
use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::guest::Guest;
use super::hub::Hub;
use super::lines::{self, Switch};
use super::migration::{Migration, Move};
use super::retired::Retired;
use super::time::SessionClock;
use crate::endpoint::{ByteCounts, Endpoint, EndpointConfig};
use crate::game_id::GameId;
use crate::lockstep::{
    CHAT_BURST, CHAT_INTERVAL, Follower, HostStatus, MatchConfig, Member, Nanos, RateLimit,
    Recipient, SECOND, Victory,
};
use crate::reason::Reason;
use crate::save;
use crate::transport::Transport;
use crate::wait;

/// A host that hands over and leaves waits this long to say goodbye to the new one.
const PARTING_TIME: Nanos = 8 * SECOND;

enum Pump {
    Host(Box<Hub>),
    Guest(Box<Guest>),
}

impl Pump {
    fn endpoint(&mut self) -> Option<&mut Endpoint> {
        match self {
            Self::Host(hub) => hub.endpoint_mut(),
            Self::Guest(guest) => Some(guest.endpoint_mut()),
        }
    }
}

pub(super) struct Live {
    follower: Follower,
    pump: Pump,
    archive: Archive,
    chat: RateLimit,
    config: EndpointConfig,
    /// From when the host has named successors until this peer is out of the match.
    migration: Option<Box<Migration>>,
    retired: Retired,
    /// It has handed over, and leaves by this time.
    leaves_by: Option<Nanos>,
}

impl Live {
    fn new(config: &SessionConfig, follower: Follower, pump: Pump) -> Self {
        Self {
            follower,
            pump,
            archive: Archive::new(config),
            chat: RateLimit::default(),
            config: config.endpoint().clone(),
            migration: None,
            retired: Retired::default(),
            leaves_by: None,
        }
    }

    pub(super) fn host(
        transport: Option<Box<dyn Transport>>,
        config: &SessionConfig,
        rules: MatchConfig,
    ) -> Result<Self, Error> {
        let follower = config.follower(true);
        if follower.is_spectator() {
            return Err(Error::HostCannotSpectate);
        }
        let hub = Hub::new(transport, config, rules, Some(follower.hello()))?;
        let mut live = Self::new(config, follower, Pump::Host(Box::new(hub)));
        live.deliver(0);
        Ok(live)
    }

    pub(super) fn join(
        transport: Box<dyn Transport>,
        config: &SessionConfig,
    ) -> Result<Self, Error> {
        let follower = config.follower(false);
        let mut endpoint = config.endpoint().clone();
        if let Some(code) = config.room() {
            endpoint.validate()?;
            endpoint = endpoint.in_room(code);
        }
        let guest = Guest::new(transport, endpoint, &follower)?;
        Ok(Self::new(config, follower, Pump::Guest(Box::new(guest))))
    }

    pub(super) fn open_room(
        transport: Box<dyn Transport>,
        config: &SessionConfig,
        room: &NewRoom,
    ) -> Result<Self, Error> {
        let (follower, own) = (config.follower(false), config.endpoint());
        own.validate()?;
        if follower.is_spectator() {
            return Err(Error::HostCannotSpectate);
        }
        let mut settings = None;
        if let Some(rules) = &room.rules {
            if rules.migrates {
                return Err(Error::RelayCannotMigrate);
            }
            (rules.charter()).map_or(Ok(()), |(saved, _)| save::check_game(saved, own.game()))?;
            settings = Some(rules.settings(0, own.timeout())?);
        }
        let order = room.encode(settings.as_ref(), own.password_digest());
        let (booking, hello) = Booking::new(order, own.clone());
        let desk = (own.clone().at_desk()).with_password(room.relay_password());
        let guest = Guest::book(
            Endpoint::join(transport, desk.with_session(hello))?,
            booking,
        );
        Ok(Self::new(config, follower, Pump::Guest(Box::new(guest))))
    }

    pub(super) fn game(&self) -> &GameId {
        self.config.game()
    }

    pub(super) fn follower(&self) -> &Follower {
        &self.follower
    }

    pub(super) fn follower_mut(&mut self) -> &mut Follower {
        &mut self.follower
    }

    pub(super) fn archive(&mut self) -> &mut Archive {
        &mut self.archive
    }

    pub(super) fn hub(&self) -> Option<&Hub> {
        match &self.pump {
            Pump::Host(hub) => Some(hub),
            Pump::Guest(_) => None,
        }
    }

    pub(super) fn hub_mut(&mut self) -> Option<&mut Hub> {
        match &mut self.pump {
            Pump::Host(hub) => Some(hub),
            Pump::Guest(_) => None,
        }
    }

    pub(super) fn endpoint(&self) -> Option<&Endpoint> {
        match &self.pump {
            Pump::Host(hub) => hub.endpoint(),
            Pump::Guest(guest) => Some(guest.endpoint()),
        }
    }

    pub(super) fn endpoint_mut(&mut self) -> Option<&mut Endpoint> {
        self.pump.endpoint()
    }

    pub(super) fn byte_counts(&self) -> ByteCounts {
        let present = self.endpoint().map(Endpoint::byte_counts);
        present.unwrap_or_default() + self.retired.byte_counts()
    }

    /// A host can hand over only to one whom it reaches itself.
    pub(super) fn successor(&self) -> Option<&Member> {
        let reaches = |heir: &&Member| {
            self.migration
                .as_ref()
                .is_some_and(|it| it.reaches(heir.id()))
        };
        (self.follower.successor()).filter(|heir| self.hub().is_none() || reaches(heir))
    }

    /// Whether what is said to the host now may never reach the next one.
    pub(super) fn is_host_changing(&self) -> bool {
        let status = self.hub().map(|hub| hub.sequencer().status());
        status.is_some_and(|it| it != HostStatus::Holds)
            || self.follower.is_host_unsure()
            || self.is_bound()
    }

    pub(super) fn leads(&self) -> bool {
        self.hub().is_some() || self.follower.leads()
    }

    pub(super) fn is_handing_over(&self) -> bool {
        (self.hub()).is_some_and(|hub| hub.sequencer().status() == HostStatus::Yields)
    }

    fn is_bound(&self) -> bool {
        self.migration.as_ref().is_some_and(|it| it.is_bound())
    }

    pub(super) fn may_chat(&mut self, now: Nanos) -> bool {
        self.chat.allow(now, CHAT_INTERVAL, CHAT_BURST)
    }

    pub(super) fn poll(&mut self, instant: Instant, now: Nanos) {
        self.follower.begin_poll(now);
        self.carry(instant, now);
        self.migrate(instant, now);
        self.drain_journal();
        self.archive.poll(instant);
        if self.follower.has_state() && self.archive.wants_snapshot(self.follower.tick()) {
            self.follower.request_snapshot();
        }
    }

    /// Moves a poll's bytes between the follower and the match's endpoint.
    fn carry(&mut self, instant: Instant, now: Nanos) {
        let (is_bound, follower) = (self.is_bound(), &mut self.follower);
        match &mut self.pump {
            // What arrives waits, in case the successor doesn't win.
            pump if is_bound => pump.endpoint().into_iter().for_each(|it| it.poll(instant)),
            Pump::Host(hub) => {
                hub.receive(instant, now);
                follower.send();
                hub.submit(follower.outbox(), now);
                hub.poll(follower, now);
            }
            Pump::Guest(guest) => {
                guest.receive(follower, instant, now);
                follower.send();
                guest.deliver(follower);
            }
        }
    }

    fn migrate(&mut self, instant: Instant, now: Nanos) {
        self.retired.poll(instant);
        if self.follower.closed_by().is_some() || self.follower.succession().is_none() {
            return self.end_migration();
        }
        let (migration, main) = (self.migration.get_or_insert_default(), self.pump.endpoint());
        let main = main.map(|main| (main, &self.config));
        let outcome =
            match main.and_then(|it| migration.poll(&mut self.follower, it, (instant, now))) {
                Some(Move::Follow(switch)) => self.follow(switch, now),
                Some(Move::TakeOver(endpoint, victory)) => self.take_over(*endpoint, victory, now),
                None => return self.leave_if_due(now),
            };
        if let Err(reason) = outcome {
            self.follower.leave(reason);
        }
        self.carry(instant, now);
    }

    fn follow(&mut self, switch: Switch, now: Nanos) -> Result<(), Reason> {
        let (follower, is_welcomed) = (&mut self.follower, switch.welcomed.is_some());
        follower.follow(switch.heir, switch.place.ticket, is_welcomed);
        let guest = match (switch.welcomed, self.pump.endpoint()) {
            (Some((endpoint, welcome)), _) => {
                follower.handle(true, &welcome, now)?;
                Guest::on(*endpoint)
            }
            (None, Some(main)) => {
                let transport = lines::dial(main, switch.place).map_err(failure)?;
                Guest::new(transport, main.guarded(&self.config), follower).map_err(failure)?
            }
            (None, None) => return Ok(()),
        };
        self.replace_pump(Pump::Guest(Box::new(guest)));
        Ok(())
    }

    fn take_over(
        &mut self,
        endpoint: Endpoint,
        victory: Victory,
        now: Nanos,
    ) -> Result<(), Reason> {
        let follower = &mut self.follower;
        let (inheritance, own) = (follower.holdings().and_then(|it| it.inheritance(&victory)))
            .ok_or(Reason::NoSnapshot)?;
        if inheritance.has_seen_leave(own) {
            return Err(Reason::SeatExpired);
        }
        follower.follow(own, victory.key.issue(own), true);
        let (listener, bequest) = ((endpoint, &self.config), (inheritance, victory));
        let hub = Hub::take_over(listener, bequest, follower.hello(), now).map_err(failure)?;
        self.replace_pump(Pump::Host(Box::new(hub)));
        self.deliver(now);
        Ok(())
    }

    fn replace_pump(&mut self, mut pump: Pump) {
        pump.endpoint()
            .into_iter()
            .for_each(|it| it.promote(&self.config));
        let old = match std::mem::replace(&mut self.pump, pump) {
            Pump::Host(hub) => hub.into_endpoint(),
            Pump::Guest(guest) => Some(guest.into_endpoint()),
        };
        old.into_iter().for_each(|it| self.retired.add(it));
    }

    fn end_migration(&mut self) {
        if let Some(reason) = self.follower.closed_by()
            && let Some(migration) = self.migration.take()
            && *reason == Reason::Left
        {
            migration.leave();
        }
    }

    /// As a host that is handing over: leaves once that is done.
    pub(super) fn part(&mut self, now: Nanos) {
        self.leaves_by = Some(now + PARTING_TIME);
    }

    fn leave_if_due(&mut self, now: Nanos) {
        let is_due = self.leaves_by.is_some_and(|deadline| {
            let is_done = match self.hub() {
                Some(hub) => hub.sequencer().status() != HostStatus::Yields,
                None => self.follower.is_settled(),
            };
            is_done || now >= deadline
        });
        if is_due {
            self.abandon(now);
        }
    }

    /// Sends what the game's steps and calls have produced since the poll.
    pub(super) fn flush(&mut self, now: Nanos) {
        self.follower.collect();
        self.follower.send();
        let is_bound = self.is_bound();
        if let Pump::Host(hub) = &mut self.pump
            && hub.submit(self.follower.outbox(), now)
            && !is_bound
        {
            hub.sequencer_mut().pump();
        }
        self.deliver(now);
    }

    fn deliver(&mut self, now: Nanos) {
        match &mut self.pump {
            Pump::Host(hub) => hub.deliver(&mut self.follower, now),
            Pump::Guest(guest) => guest.deliver(&mut self.follower),
        }
        self.end_migration();
        self.drain_journal();
    }

    fn drain_journal(&mut self) {
        if let Some((journal, settings)) = self.follower.journal() {
            self.archive.drain(journal, self.config.game(), settings);
        }
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        let approved = self.hub_mut().and_then(Hub::next_event);
        let news = approved.or_else(|| Event::before_end(self.follower.notices()));
        (news.or_else(|| self.archive.next_event()))
            .or_else(|| self.retired.next_event().map(Event::Endpoint))
            .or_else(|| match &mut self.pump {
                Pump::Guest(guest) if guest.is_booking() => None,
                pump => pump.endpoint()?.next_event().map(Event::Endpoint),
            })
            .or_else(|| Event::next(self.follower.notices()))
    }

    /// A client leaves at once. A host closes the match, which takes a few polls.
    pub(super) fn leave(&mut self, text: &str, now: Nanos) {
        match &mut self.pump {
            _ if self.leaves_by.is_some() => {}
            Pump::Host(hub) => hub.close(Reason::Closed(text.into())),
            Pump::Guest(_) => self.follower.leave(Reason::Left),
        }
        self.flush(now);
    }

    /// Ends everything now, without the steps that the game has not taken.
    pub(super) fn abandon(&mut self, now: Nanos) {
        self.flush(now);
        if let Pump::Host(hub) = &mut self.pump {
            // The match is not this host's to end any more. The others go on as after a crash.
            if let Some(endpoint) = hub.endpoint_mut().filter(|_| self.leaves_by.is_some()) {
                endpoint.close_with(Reason::Lost("the host left".into()));
                self.follower.leave(Reason::Left);
            }
            hub.abandon(&mut self.follower, now);
        }
        let reason = self.follower.closed_by().cloned();
        self.follower.leave(reason.unwrap_or(Reason::Left));
        self.flush(now);
    }

    /// As the session is dropped: abandons it, and hands the recording every tick that has run.
    pub(super) fn finish(&mut self, now: Nanos) {
        self.abandon(now);
        self.follower.finish_journal();
        self.drain_journal();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.follower.has_ended()
            && self.archive.is_idle()
            && self.retired.is_closed()
            && self.endpoint().is_none_or(Endpoint::is_closed)
    }

    pub(super) fn wait_closed(&mut self, clock: &mut SessionClock, limit: Duration) -> bool {
        if self.follower.closed_by().is_none() {
            self.leave("", clock.now());
        }
        wait::until(clock.last(), limit, |instant| {
            let now = clock.advance(instant);
            self.poll(instant, now);
            if self.follower.closed_by().is_some() {
                self.abandon(now);
            }
            self.is_closed()
        })
    }
}

fn failure(error: impl ToString) -> Reason {
    Reason::FailedToConnect(error.to_string())
}
