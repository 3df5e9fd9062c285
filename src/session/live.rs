//! A live session's parts, wired together: a follower, its archive, and a hub or a line to one.

use std::time::Duration;

use web_time::Instant;

use super::archive::Archive;
use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::guest::Guest;
use super::hub::Hub;
use super::time::SessionClock;
use crate::endpoint::Endpoint;
use crate::game_id::GameId;
use crate::lockstep::{CHAT_BURST, CHAT_INTERVAL, Follower, MatchConfig, Nanos, RateLimit};
use crate::reason::Reason;
use crate::transport::Transport;
use crate::wait;

enum Pump {
    Host(Box<Hub>),
    Guest(Box<Guest>),
}

pub(super) struct Live {
    follower: Follower,
    pump: Pump,
    archive: Archive,
    chat: RateLimit,
    game: GameId,
}

impl Live {
    fn new(config: &SessionConfig, follower: Follower, pump: Pump) -> Self {
        Self {
            follower,
            pump,
            archive: Archive::new(config),
            chat: RateLimit::default(),
            game: config.endpoint().game().clone(),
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
        let guest = Guest::new(transport, config, &follower)?;
        Ok(Self::new(config, follower, Pump::Guest(Box::new(guest))))
    }

    pub(super) fn game(&self) -> &GameId {
        &self.game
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
        match &mut self.pump {
            Pump::Host(hub) => hub.endpoint_mut(),
            Pump::Guest(guest) => Some(guest.endpoint_mut()),
        }
    }

    pub(super) fn may_chat(&mut self, now: Nanos) -> bool {
        self.chat.allow(now, CHAT_INTERVAL, CHAT_BURST)
    }

    pub(super) fn poll(&mut self, instant: Instant, now: Nanos) {
        let follower = &mut self.follower;
        follower.begin_poll(now);
        match &mut self.pump {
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
        self.drain_journal();
        self.archive.poll(instant);
        if self.follower.has_state() && self.archive.wants_snapshot(self.follower.tick()) {
            self.follower.request_snapshot();
        }
    }

    /// Sends what the game's steps and calls have produced since the poll.
    pub(super) fn flush(&mut self, now: Nanos) {
        self.follower.collect();
        self.follower.send();
        if let Pump::Host(hub) = &mut self.pump
            && hub.submit(self.follower.outbox(), now)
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
        self.drain_journal();
    }

    fn drain_journal(&mut self) {
        if let Some((journal, settings)) = self.follower.journal() {
            self.archive.drain(journal, &self.game, settings);
        }
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        let approved = self.hub_mut().and_then(Hub::next_event);
        let news = approved.or_else(|| Event::before_end(self.follower.notices()));
        (news.or_else(|| self.archive.next_event()))
            .or_else(|| self.endpoint_mut()?.next_event().map(Event::Endpoint))
            .or_else(|| Event::next(self.follower.notices()))
    }

    /// A client leaves at once. A host closes the match, which takes a few polls.
    pub(super) fn leave(&mut self, text: &str, now: Nanos) {
        match &mut self.pump {
            Pump::Host(hub) => hub.close(Reason::Closed(text.into())),
            Pump::Guest(_) => self.follower.leave(Reason::Left),
        }
        self.flush(now);
    }

    /// Ends everything now, without the steps that the game has not taken.
    pub(super) fn abandon(&mut self, now: Nanos) {
        self.flush(now);
        if let Pump::Host(hub) = &mut self.pump {
            hub.abandon(&mut self.follower, now);
        }
        let reason = self.follower.closed_by().cloned();
        self.follower.leave(reason.unwrap_or(Reason::Left));
        self.flush(now);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.follower.has_ended()
            && self.archive.is_idle()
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
