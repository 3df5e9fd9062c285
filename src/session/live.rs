//! A live session's parts, wired together: a follower, and a sequencer, an endpoint or both.

use std::time::{Duration, Instant};

use super::archive::Archive;
use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::hosting;
use super::time::Clock;
use crate::endpoint::{Control, Endpoint};
use crate::game_id::GameId;
use crate::ids::PeerId;
use crate::lockstep::{
    Follower, MatchConfig, Nanos, Outbox, Output, RateLimit, SECOND, Sequencer, nanos,
};
use crate::reason::Reason;
use crate::transport::{Identity, Transport};
use crate::wait;

const REDIAL_INTERVAL: Nanos = SECOND / 2;

pub(super) struct Live {
    pub(super) follower: Follower,
    pub(super) sequencer: Option<Sequencer>,
    pub(super) endpoint: Option<Endpoint>,
    pub(super) archive: Archive,
    pub(super) chat: RateLimit,
    game: GameId,
    redial_at: Option<Nanos>,
}

impl Live {
    fn new(config: &SessionConfig, follower: Follower) -> Self {
        Self {
            follower,
            sequencer: None,
            endpoint: None,
            archive: Archive::new(config),
            chat: RateLimit::default(),
            game: config.endpoint.game().clone(),
            redial_at: None,
        }
    }

    pub(super) fn host(
        transport: Option<Box<dyn Transport>>,
        config: &SessionConfig,
        rules: MatchConfig,
    ) -> Result<Self, Error> {
        if config.spectate {
            return Err(Error::HostCannotSpectate);
        }
        config.endpoint.validate()?;
        let mut live = Self::new(config, Follower::new(true, false, None));
        let mut sequencer = hosting::new_sequencer(rules, config.endpoint.timeout())?;
        let (name, hello) = (config.endpoint.name().to_owned(), live.follower.hello());
        hosting::admit(
            &mut sequencer,
            PeerId::HOST,
            name,
            &Identity::Unknown,
            &hello,
        )
        .map_err(|reason| Error::NoRandomness(reason.to_string()))?;
        let host =
            |transport| Endpoint::host(transport, config.endpoint.clone().with_session(hello));
        live.endpoint = transport.map(host).transpose()?;
        live.sequencer = Some(sequencer);
        live.deliver(0);
        Ok(live)
    }

    pub(super) fn join(
        transport: Box<dyn Transport>,
        config: &SessionConfig,
    ) -> Result<Self, Error> {
        let mut live = Self::new(
            config,
            Follower::new(false, config.spectate, config.seat_token),
        );
        let config = config.endpoint.clone().with_session(live.follower.hello());
        live.endpoint = Some(Endpoint::join(transport, config)?);
        Ok(live)
    }

    pub(super) fn poll(&mut self, instant: Instant, now: Nanos) {
        self.follower.begin_poll(now);
        if let Some(endpoint) = &mut self.endpoint {
            endpoint.poll(instant);
        }
        if let Some(sequencer) = &mut self.sequencer {
            sequencer.begin_poll(now);
            if let Some(endpoint) = &mut self.endpoint {
                hosting::feed(endpoint, sequencer, now);
                hosting::advertise(endpoint, sequencer);
            }
        } else {
            self.receive(now);
        }
        self.follower.send();
        self.submit(now);
        if let Some(sequencer) = &mut self.sequencer {
            sequencer.poll();
        }
        self.deliver(now);
        self.archive.poll(instant);
        if self.follower.has_state() && self.archive.wants_snapshot(self.follower.tick()) {
            self.follower.request_snapshot();
        }
    }

    /// Sends what the game's steps and calls have produced since the poll.
    pub(super) fn flush(&mut self, now: Nanos) {
        self.follower.collect();
        self.follower.send();
        if self.submit(now)
            && let Some(sequencer) = &mut self.sequencer
        {
            sequencer.pump();
        }
        self.deliver(now);
    }

    /// As a client: hands the follower what has arrived, and dials again when it wants its seat back.
    fn receive(&mut self, now: Nanos) {
        let (Some(endpoint), follower) = (&mut self.endpoint, &mut self.follower) else {
            return;
        };
        let mut lost = None;
        while let Some(control) = endpoint.next_control() {
            let outcome = match control {
                Control::Message {
                    reliable,
                    age,
                    bytes,
                    ..
                } => follower.handle(reliable, bytes, now - nanos(age)),
                Control::Transfer { tag, data, .. } => hosting::cargo(tag)
                    .and_then(|cargo| follower.handle_transfer(cargo, data.into())),
                Control::Disconnected { reason, .. } => Err(reason),
                Control::Connected | Control::Applicant { .. } => Ok(()),
            };
            if let Err(reason) = outcome {
                let pause = if follower.is_connected() {
                    0
                } else {
                    REDIAL_INTERVAL
                };
                follower.disconnected(reason.clone(), true);
                lost = lost.or(Some((reason, pause)));
            }
        }
        if follower.host_is_silent() {
            follower.disconnected(Reason::TimedOut, true);
            lost = Some((Reason::TimedOut, 0));
        }
        if let Some((reason, pause)) = lost {
            self.redial_at = Some(now + pause);
            endpoint.disconnect(PeerId::HOST, reason);
        }
        if self.redial_at.take_if(|at| *at <= now).is_some()
            && follower.is_reconnecting()
            && let Err(error) = endpoint.reconnect(follower.hello())
        {
            follower.disconnected(Reason::FailedToConnect(error.to_string()), false);
        }
    }

    /// Takes the follower's output to the host, here or afar. Returns whether there was any.
    fn submit(&mut self, now: Nanos) -> bool {
        let (outbox, mut any) = (&mut self.follower.outbox, false);
        while let Some((peer, output)) = outbox.pop() {
            any = true;
            match (&mut self.sequencer, &mut self.endpoint) {
                (Some(sequencer), _) => submit_locally(sequencer, outbox, output, now),
                (None, Some(endpoint)) => hosting::send(endpoint, outbox, peer, output),
                (None, None) => {}
            }
        }
        any
    }

    /// Takes the sequencer's output to its peers, then flushes the endpoint and the journal.
    fn deliver(&mut self, now: Nanos) {
        if let Some(sequencer) = &mut self.sequencer {
            while let Some((peer, output)) = sequencer.outbox.pop() {
                if peer == PeerId::HOST {
                    let outcome =
                        deliver_locally(&mut self.follower, &sequencer.outbox, output, now);
                    if let Err(reason) = outcome {
                        self.follower.disconnected(reason.clone(), false);
                        sequencer.end_at(sequencer.tick(), reason);
                    }
                } else if let Some(endpoint) = &mut self.endpoint {
                    hosting::send(endpoint, &sequencer.outbox, peer, output);
                }
            }
        }
        if let Some(endpoint) = &mut self.endpoint {
            let is_hosting = self.sequencer.as_ref().is_some_and(|it| !it.is_over());
            if let Some(reason) = self.follower.closed_by().filter(|_| !is_hosting) {
                endpoint.close_with(reason.clone());
            }
            endpoint.flush();
        }
        if let Some((journal, settings)) = self.follower.journal() {
            self.archive.drain(journal, &self.game, settings);
        }
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        next_event(&mut self.follower.notices, || {
            let message = || self.endpoint.as_mut()?.next_event().map(Event::Endpoint);
            self.archive.next_event().or_else(message)
        })
    }

    /// A client leaves at once. A host closes the match, which takes a few polls.
    pub(super) fn leave(&mut self, text: &str, now: Nanos) {
        match &mut self.sequencer {
            Some(sequencer) => sequencer.end_at(sequencer.tick(), Reason::Closed(text.into())),
            None => self.follower.leave(Reason::Left),
        }
        self.flush(now);
    }

    /// Ends everything now, without the steps that the game has not taken.
    pub(super) fn abandon(&mut self, now: Nanos) {
        self.flush(now);
        if let Some(sequencer) = &mut self.sequencer {
            sequencer.close(Reason::Closed(String::new()));
            self.deliver(now);
        }
        let reason = self.follower.closed_by().cloned();
        self.follower.leave(reason.unwrap_or(Reason::Left));
        self.flush(now);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.follower.has_ended()
            && self.archive.is_idle()
            && self.endpoint.as_ref().is_none_or(Endpoint::is_closed)
    }

    pub(super) fn wait_closed(&mut self, clock: &mut Clock, limit: Duration) -> bool {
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

/// Lockstep's news, then `others`, and the end of a match last.
pub(super) fn next_event(
    notices: &mut crate::lockstep::Notices,
    others: impl FnOnce() -> Option<Event>,
) -> Option<Event> {
    let before_end = notices.pop_before_end().map(Event::from_notice);
    before_end
        .or_else(others)
        .or_else(|| notices.pop().map(Event::from_notice))
}

fn submit_locally(sequencer: &mut Sequencer, outbox: &Outbox, output: Output, now: Nanos) {
    match output {
        Output::Message { reliable, range } => {
            sequencer.handle(PeerId::HOST, reliable, outbox.bytes(range), now)
        }
        Output::Transfer(cargo, bytes) => sequencer.handle_transfer(PeerId::HOST, cargo, bytes),
        Output::Disconnect(reason) => sequencer.end_at(sequencer.tick(), reason),
        Output::Expect(_) => {}
    }
}

fn deliver_locally(
    follower: &mut Follower,
    outbox: &Outbox,
    output: Output,
    now: Nanos,
) -> Result<(), Reason> {
    match output {
        Output::Message { reliable, range } => follower.handle(reliable, outbox.bytes(range), now),
        Output::Transfer(cargo, bytes) => follower.handle_transfer(cargo, bytes),
        Output::Disconnect(reason) => Err(reason),
        Output::Expect(_) => Ok(()),
    }
}
