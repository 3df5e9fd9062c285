//! The pump of a hosting session and of a relay: bytes between a sequencer, an endpoint and the host's
//! own follower or clerk, and one match after another.

use std::time::Duration;

use web_time::Instant;

use super::approvals::Approvals;
use super::carry;
use super::config::SessionConfig;
use super::error::{Error, check_size};
use super::event::Event;
use super::identity::{game_account, proof};
use super::random::random;
use crate::endpoint::{ControlEvent, Endpoint, EndpointConfig, JoinRequest, Messages};
use crate::game_id::GameId;
use crate::ids::PeerId;
use crate::lockstep::{
    Applicant, Cargo, Chronicle, Directive, Entry, Hello, Inheritance, LineHealth, LinkHealth,
    MAX_GAME_SETTINGS_BYTES, MatchConfig, Nanos, Outbox, Output, Recipient, Revival, Sequel,
    Sequencer, TicketKey, Victory, nanos,
};
use crate::reason::Reason;
use crate::save;
use crate::transport::{Identity, Transport};

/// Each link's ping and loss are read once in this many polls.
const HEALTH_STRIDE: usize = 16;
/// A computer whose game is frozen acknowledges the host's packets more often than this.
const RESPONSIVE: Duration = Duration::from_millis(700);
/// A player is taken for lost a little sooner than it takes its host for that.
const LOST_AFTER: Duration = Duration::from_millis(1500);

pub(crate) struct Hub {
    sequencer: Sequencer,
    /// `None` offline.
    endpoint: Option<Endpoint>,
    rules: MatchConfig,
    timeout: Option<Duration>,
    /// On a relay, a match that has disbanded is followed by another until it closes, unless it is a room's.
    is_relay: bool,
    is_closing: bool,
    approvals: Approvals,
    no_messages: Option<Box<Messages>>,
}

impl Hub {
    /// A host with a player of its own says its `hello`. A relay has none.
    pub(super) fn new(
        transport: Option<Box<dyn Transport>>,
        config: &SessionConfig,
        mut rules: MatchConfig,
        hello: Option<Hello>,
    ) -> Result<Self, Error> {
        let mut endpoint = config.endpoint().clone().with_session(Vec::new());
        endpoint.validate()?;
        let takes_any_version =
            hello.is_none() && !rules.is_led && endpoint.game().version().is_empty();
        match rules.charter().map(|(game, _)| game) {
            Some(saved) if takes_any_version && saved.name() == endpoint.game().name() => {
                endpoint = endpoint.with_game(saved.clone());
            }
            Some(saved) => save::check_game(saved, endpoint.game())?,
            None if takes_any_version => endpoint = endpoint.with_any_version(),
            None => {}
        }
        let timeout = endpoint.timeout();
        let settings = rules.settings(u64::from_le_bytes(random()?), timeout)?;
        let host_id = u64::from_le_bytes(random()?);
        let mut sequencer = Sequencer::new(&rules, settings, host_id, hello.is_some());
        let is_relay = hello.is_none();
        if let Some(transport) = transport.as_ref().filter(|_| rules.migrates) {
            if is_relay {
                return Err(Error::RelayCannotMigrate);
            }
            let entry = Entry {
                has_password: endpoint.has_password(),
                needs_approval: endpoint.needs_approval(),
                is_announced: transport.is_announced(),
            };
            sequencer.name_successors(&rules, entry);
        }
        if let Some(hello) = hello {
            let identity = transport.as_ref().map(|transport| transport.own_identity());
            let account = config.account().map(game_account).transpose()?;
            let applicant = Applicant {
                peer: PeerId::HOST,
                name: endpoint.name().to_owned(),
                proof: proof(&identity.unwrap_or(Identity::Unknown), account),
                hello,
                random: random()?,
            };
            sequencer
                .admit(applicant)
                .map_err(|_| Error::NoSeatForHost)?;
            // No later match needs the saved world.
            rules = rules.for_rematch(sequencer.settings());
        } else {
            endpoint = relay_endpoint(endpoint);
        }
        if rules.keeps_world.is_some() {
            sequencer.issue_tickets(TicketKey::new(random()?));
        }
        Ok(Self {
            sequencer,
            endpoint: (transport.map(|it| Endpoint::host(it, endpoint))).transpose()?,
            rules,
            timeout,
            is_relay,
            is_closing: false,
            approvals: Approvals::default(),
            no_messages: None,
        })
    }

    /// Hosts on a successor's `endpoint`, whose own player says `hello`.
    pub(super) fn take_over(
        (mut endpoint, config): (Endpoint, &EndpointConfig),
        (inheritance, mut victory): (Inheritance, Victory),
        hello: Hello,
        now: Nanos,
    ) -> Result<Self, Error> {
        let rules = inheritance.estate.rules.complete(&inheritance.settings);
        let settings = match inheritance.is_over {
            true => rules.settings(u64::from_le_bytes(random()?), None)?,
            false => inheritance.settings.clone(),
        };
        let mut applicants = vec![Applicant {
            peer: PeerId::HOST,
            name: config.name().to_owned(),
            proof: proof(&endpoint.own_identity(), None),
            hello,
            random: random()?,
        }];
        for supporter in std::mem::take(&mut victory.supporters) {
            applicants.push(Applicant {
                peer: supporter.peer,
                name: supporter.name,
                proof: supporter.proof,
                hello: supporter.pledge.hello,
                random: random()?,
            });
        }
        let start = (u64::from_le_bytes(random()?), now);
        let bequest = (inheritance, &victory);
        Ok(Self {
            sequencer: Sequencer::take_over((&rules, settings), bequest, applicants, start),
            endpoint: Some(endpoint),
            rules,
            timeout: config.timeout(),
            is_relay: false,
            is_closing: false,
            approvals: Approvals::default(),
            no_messages: None,
        })
    }

    /// Takes a stored room up again, on the endpoint that has heard its members.
    pub(super) fn revive(
        (endpoint, approvals): (Endpoint, Approvals),
        config: &EndpointConfig,
        mut rules: MatchConfig,
        revival: Revival,
    ) -> Result<Self, Error> {
        let inheritance = &revival.inheritance;
        let mut settings = inheritance.settings.clone();
        if inheritance.play.is_some() || inheritance.is_over {
            rules = rules.for_rematch(&settings);
        }
        if inheritance.is_over {
            settings = rules.settings(u64::from_le_bytes(random()?), config.timeout())?;
        }
        let host_id = u64::from_le_bytes(random()?);
        Ok(Self {
            sequencer: Sequencer::revive((&rules, settings), revival, host_id),
            endpoint: Some(endpoint),
            rules,
            timeout: config.timeout(),
            is_relay: true,
            is_closing: false,
            approvals,
            no_messages: None,
        })
    }

    /// Another host has taken over.
    pub(super) fn into_endpoint(self) -> Option<Endpoint> {
        self.endpoint
    }

    pub(super) fn hand_over(&mut self) -> Result<(), Error> {
        self.sequencer.hand_over()?;
        self.review_succession();
        Ok(())
    }

    fn review_succession(&mut self) {
        if let Some(endpoint) = &self.endpoint {
            let is_lost = |peer| self.timeout.is_some() && endpoint.is_silent(peer, LOST_AFTER);
            self.sequencer.review_succession(is_lost);
        }
    }

    pub(crate) fn sequencer(&self) -> &Sequencer {
        &self.sequencer
    }

    pub(super) fn sequencer_mut(&mut self) -> &mut Sequencer {
        &mut self.sequencer
    }

    pub(super) fn endpoint(&self) -> Option<&Endpoint> {
        self.endpoint.as_ref()
    }

    pub(super) fn endpoint_mut(&mut self) -> Option<&mut Endpoint> {
        self.endpoint.as_mut()
    }

    /// Offline there are no peers.
    pub(super) fn messages(&mut self) -> &mut Messages {
        match &mut self.endpoint {
            Some(endpoint) => endpoint.messages(),
            None => self.no_messages.get_or_insert_with(no_messages),
        }
    }

    pub(super) fn next_event(&mut self) -> Option<Event> {
        self.approvals.next_event()
    }

    pub(crate) fn approve(
        &mut self,
        request: &JoinRequest,
        account: Option<&str>,
    ) -> Result<(), Error> {
        let endpoint = self.endpoint.as_mut().ok_or(Error::NotConnected)?;
        self.approvals.approve(endpoint, request, account)
    }

    pub(super) fn obey(&mut self, directive: Directive) -> Result<(), Error> {
        Ok(self.sequencer.obey(directive, random()?)?)
    }

    /// For a room that is put away: the members get no end of the match.
    pub(crate) fn take_endpoint(&mut self) -> Option<Endpoint> {
        self.endpoint.take()
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.is_closing
    }

    /// Whether its match has begun, or is to begin from a save.
    pub(crate) fn has_world(&self) -> bool {
        self.sequencer.has_begun() || self.rules.saved_game.is_some()
    }

    /// The size of its frames, its snapshots, and what is on its way in.
    pub(crate) fn held_bytes(&self) -> usize {
        let saved = self
            .rules
            .saved_game
            .as_ref()
            .map_or(0, |it| it.bytes.len());
        saved + self.sequencer.held_bytes() + self.endpoint().map_or(0, Endpoint::held_bytes)
    }

    /// A lasting room's rules and match, unless the relay lacks its world.
    pub(crate) fn chronicle(&self) -> Option<(MatchConfig, Chronicle)> {
        Some((self.rules.clone(), self.sequencer.chronicle(&self.rules)?))
    }

    /// Ends the match after its last tick, and takes no other.
    pub(super) fn close(&mut self, reason: Reason) {
        if !std::mem::replace(&mut self.is_closing, true) {
            self.sequencer.end_at(self.sequencer.tick(), reason);
        }
    }

    /// Ends everything now.
    pub(super) fn abandon(&mut self, own: &mut impl Recipient, now: Nanos) {
        self.is_closing = true;
        self.sequencer.close(Reason::Closed(String::new()));
        self.deliver(own, now);
    }

    /// Starts a poll: hands the sequencer what the network has brought.
    pub(super) fn receive(&mut self, instant: Instant, now: Nanos) {
        let sequencer = &mut self.sequencer;
        sequencer.begin_poll(now);
        let Some(endpoint) = &mut self.endpoint else {
            return;
        };
        endpoint.poll(instant);
        endpoint.waive_approval(|hello| Hello::decode(hello).is_ok_and(|it| sequencer.knows(&it)));
        if sequencer.is_deserted() {
            endpoint.unpin();
        }
        while let Some(control) = endpoint.next_control() {
            match control {
                ControlEvent::Message {
                    peer,
                    reliable,
                    age,
                    bytes,
                } => {
                    sequencer.handle(peer, reliable, bytes, now - nanos(age));
                    obey_leader(sequencer, peer);
                }
                ControlEvent::Transfer { peer, tag, data } => {
                    sequencer.handle_transfer(peer, Cargo::from_tag(tag), data.into());
                }
                ControlEvent::Disconnected { peer, reason, .. } => {
                    sequencer.disconnected(peer, reason)
                }
                ControlEvent::Applicant {
                    peer,
                    connection,
                    name,
                    identity,
                    hello,
                } => {
                    let applicant =
                        self.approvals
                            .applicant((connection, peer), name, &identity, hello);
                    match applicant.and_then(|it| sequencer.admit(it)) {
                        Ok(()) => endpoint.admit(peer),
                        Err(reason) => endpoint.refuse(peer, reason),
                    }
                }
                ControlEvent::Connected => {}
            }
        }
        self.approvals.settle(sequencer);
        let line = LineHealth {
            allowance: endpoint.line().allowance(),
            holds_transfers_back: endpoint.line().holds_transfers_back(),
            queue: endpoint.line().queue(),
        };
        sequencer.update_health(line, HEALTH_STRIDE, |peer| health(endpoint, peer));
        let (players, seats) = (sequencer.player_count(), sequencer.settings().max_players());
        endpoint.advertise(players as u16, seats as u16, sequencer.is_joinable());
        self.review_succession();
    }

    /// Hands the sequencer what the host's own follower says. Returns whether there was anything.
    pub(super) fn submit(&mut self, outbox: &mut Outbox, now: Nanos) -> bool {
        let (sequencer, mut any) = (&mut self.sequencer, false);
        while let Some((peer, output)) = outbox.pop() {
            any = true;
            match output {
                Output::Message { reliable, range } => {
                    sequencer.handle(peer, reliable, outbox.bytes(range), now);
                }
                Output::Transfer(cargo, bytes) => sequencer.handle_transfer(peer, cargo, bytes),
                Output::Disconnect(reason) => sequencer.end_at(sequencer.tick(), reason),
                Output::Expect(_) => {}
            }
        }
        any
    }

    /// Ends a poll: does all that is due, and opens the next match's lobby if this one is over.
    pub(super) fn poll(&mut self, own: &mut impl Recipient, now: Nanos) {
        self.sequencer.poll();
        if self.rules.is_led && self.rules.saved_game.is_some() && self.sequencer.has_begun() {
            self.rules = self.rules.clone().for_rematch(self.sequencer.settings());
        }
        let rules = match self.sequencer.sequel() {
            Some(Sequel::Lobby | Sequel::Rematch) => {
                Some(self.rules.clone().for_rematch(self.sequencer.settings()))
            }
            Some(Sequel::Disband) if self.rules.is_led => None,
            Some(Sequel::Anew | Sequel::Disband) if self.is_relay && !self.is_closing => {
                Some(self.rules.clone())
            }
            _ => None,
        };
        if let Some(Err(error)) = rules.map(|rules| self.reopen(&rules)) {
            self.is_closing = true;
            self.sequencer.close(Reason::Closed(error.to_string()));
        }
        self.deliver(own, now);
    }

    fn reopen(&mut self, rules: &MatchConfig) -> Result<(), Error> {
        let settings = rules.settings(u64::from_le_bytes(random()?), self.timeout)?;
        self.sequencer.reopen(rules, settings);
        if rules.is_led {
            self.rules = rules.clone();
        }
        Ok(())
    }

    /// Takes the sequencer's output to its peers.
    pub(super) fn deliver(&mut self, own: &mut impl Recipient, now: Nanos) {
        while let Some((peer, output)) = self.sequencer.outbox().pop() {
            let outbox = &*self.sequencer.outbox();
            let outcome = match (output, &mut self.endpoint) {
                (output, Some(endpoint)) if peer != PeerId::HOST => {
                    carry::send(endpoint, outbox, peer, output);
                    Ok(())
                }
                (Output::Message { reliable, range }, _) => {
                    own.handle(reliable, outbox.bytes(range), now)
                }
                (Output::Transfer(cargo, bytes), _) => own.handle_transfer(cargo, bytes),
                (Output::Expect(_), _) => Ok(()),
                (Output::Disconnect(reason), _) => {
                    own.close(reason);
                    Ok(())
                }
            };
            if let Err(reason) = outcome {
                own.close(reason.clone());
                self.close(reason);
            }
        }
        if let Some(endpoint) = &mut self.endpoint {
            if let Some(reason) = self.sequencer.closed_by() {
                endpoint.close_with(reason.clone());
            }
            endpoint.flush();
        }
    }
}

/// Stands in for an endpoint's, offline and in a replay.
pub(super) fn no_messages() -> Box<Messages> {
    Box::new(Messages::offline(EndpointConfig::new(GameId::new("", ""))))
}

pub(super) fn game_settings(bytes: Vec<u8>) -> Result<Directive, Error> {
    check_size(
        "the game settings' size",
        bytes.len(),
        MAX_GAME_SETTINGS_BYTES,
    )?;
    Ok(Directive::GameSettings(bytes))
}

/// There is no game on a relay to take an upload.
pub(super) fn relay_endpoint(config: EndpointConfig) -> EndpointConfig {
    config.with_session(Vec::new()).with_max_transfer_bytes(0)
}

/// Carries out what a room's leader, at `peer`, has just asked for.
fn obey_leader(sequencer: &mut Sequencer, peer: PeerId) {
    let Some(directive) = sequencer.take_directive() else {
        return;
    };
    match random().map(|random| sequencer.obey(directive, random)) {
        Ok(Ok(())) => {}
        Ok(Err(refusal)) => sequencer.refuse(peer, refusal),
        Err(error) => sequencer.disconnected(peer, Reason::Lost(error.to_string())),
    }
}

fn health(endpoint: &Endpoint, peer: PeerId) -> LinkHealth {
    let health = |link: crate::endpoint::Peer<'_>| LinkHealth {
        ping: link.ping,
        responsive: (endpoint.quiet_for(peer)).is_some_and(|quiet| quiet < RESPONSIVE),
        upload: (endpoint.control_transfer_progress(peer))
            .map_or((0, 0), |(_, done, all)| (done, all)),
    };
    endpoint.peer(peer).map(health).unwrap_or_default()
}
