//! The connections that a host has not admitted yet, and the checks that they must pass.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::config::EndpointConfig;
use super::handshake::ClientHello;
use super::throttle::{Origin, Throttle};
use crate::game_id::GameId;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::ConnectionId;

const HELLO_LIMIT: Duration = Duration::from_secs(10);
const DECISION_LIMIT: Duration = Duration::from_secs(20);
/// Half-open handshakes allowed beyond one for each client that the host could take.
const SPARE_HANDSHAKES: usize = 64;
/// When handshakes are at their limit, one that has been silent this long yields to a newcomer.
const EVICT_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) enum HandshakeStage {
    /// No hello has come yet.
    Silent,
    /// The game has been asked.
    Requested(ClientHello),
    /// It is the session's turn. The id is given when the session is asked.
    Applied(ClientHello, Option<PeerId>),
}

#[derive(Debug)]
pub(super) struct Handshake {
    source: Origin,
    pub(super) since: Duration,
    pub(super) stage: HandshakeStage,
}

#[derive(Debug, Default)]
pub(super) struct Gate {
    pub(super) handshakes: BTreeMap<ConnectionId, Handshake>,
    /// Those that the session has yet to be asked about.
    pub(super) applicants: VecDeque<ConnectionId>,
    /// What the first client of a host that takes any version brought.
    pub(super) pinned: Option<GameId>,
    throttle: Throttle,
    last_peer: u64,
}

impl Gate {
    pub(super) fn next_peer_id(&mut self) -> PeerId {
        self.last_peer += 1;
        PeerId::new(self.last_peer)
    }

    /// Starts a handshake. Returns the one to turn away if that makes too many, which may be this one.
    pub(super) fn enter(
        &mut self,
        connection: ConnectionId,
        source: Origin,
        config: &EndpointConfig,
        now: Duration,
    ) -> Option<ConnectionId> {
        let stage = HandshakeStage::Silent;
        self.handshakes.insert(
            connection,
            Handshake {
                source,
                since: now,
                stage,
            },
        );
        if self.handshakes.len() <= config.capacity() + SPARE_HANDSHAKES {
            return None;
        }
        let idler = self.handshakes.iter().find(|(_, other)| {
            matches!(other.stage, HandshakeStage::Silent)
                && other.source != source
                && now - other.since >= EVICT_AFTER
        });
        Some(idler.map_or(connection, |(&idler, _)| idler))
    }

    pub(super) fn remove(&mut self, connection: ConnectionId) -> Option<HandshakeStage> {
        let stage = self.handshakes.remove(&connection)?.stage;
        if let HandshakeStage::Applied(_, None) = stage {
            self.applicants.retain(|&applicant| applicant != connection);
        }
        Some(stage)
    }

    /// The handshakes that have taken too long, and what to tell each.
    pub(super) fn overdue(&self, now: Duration) -> Vec<(ConnectionId, Reason)> {
        let reason = |handshake: &Handshake| match (&handshake.stage, now - handshake.since) {
            (HandshakeStage::Silent, waited) => (waited > HELLO_LIMIT).then_some(Reason::TimedOut),
            (_, waited) => (waited > DECISION_LIMIT)
                .then(|| Reason::Refused("the host did not decide in time".into())),
        };
        let handshakes = self.handshakes.iter();
        handshakes
            .filter_map(|(&id, handshake)| Some((id, reason(handshake)?)))
            .collect()
    }

    pub(super) fn check_game(
        &self,
        theirs: &GameId,
        config: &EndpointConfig,
    ) -> Result<(), Reason> {
        let ours = self.pinned.as_ref().unwrap_or(&config.game);
        if theirs.name() != ours.name() {
            Err(Reason::WrongGame(ours.name().into()))
        } else if config.any_version && self.pinned.is_none() {
            Ok(())
        } else if theirs.version() != ours.version() {
            Err(Reason::WrongVersion(ours.version().into()))
        } else if theirs.content_hash() != ours.content_hash() {
            Err(Reason::WrongContent(ours.content_hash()))
        } else {
            Ok(())
        }
    }

    pub(super) fn check(
        &mut self,
        connection: ConnectionId,
        hello: &ClientHello,
        config: &EndpointConfig,
        now: Duration,
    ) -> Result<(), Reason> {
        self.check_game(&hello.game, config)?;
        if hello.session.is_some() != config.session.is_some() {
            return Err(Reason::Incompatible(match config.session {
                Some(_) => "the host runs a lockstep session, and the client only messages".into(),
                None => "the client runs a lockstep session, and the host only messages".into(),
            }));
        }
        if config.password.0.is_empty() {
            return Ok(());
        }
        let source = self
            .handshakes
            .get(&connection)
            .map_or(Origin::Unknown, |it| it.source);
        // The right password is refused too, or the refusal would tell that a guess was wrong.
        if !self.throttle.allows(source, now) {
            return Err(Reason::TooManyAttempts);
        }
        if !config.password.matches_password(&hello.password) {
            self.throttle.count_failure(source, now);
            return Err(Reason::WrongPassword);
        }
        Ok(())
    }
}
