//! The connections that are not admitted yet, and the checks that they must pass.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use super::config::EndpointConfig;
use super::handshake::{ClientHello, GuardedHello, HalfHello};
use super::throttle::{AttemptOrigin, Throttle};
use crate::game_id::GameId;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::ConnectionId;

/// For a transport that has no deadline of its own.
const DIAL_LIMIT: Duration = Duration::from_secs(60);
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
    /// It has a password, and waits for its turn to be challenged.
    Queued(GuardedHello),
    /// Its credentials have yet to come.
    Challenged(HalfHello),
    /// The game has been asked.
    Requested(ClientHello),
    /// It is the session's turn. The id is given when the session is asked.
    Applied(ClientHello, Option<PeerId>),
}

impl HandshakeStage {
    fn awaits_client(&self) -> bool {
        matches!(self, Self::Silent | Self::Challenged(_))
    }
}

#[derive(Debug)]
pub(super) struct Handshake {
    source: AttemptOrigin,
    since: Duration,
    pub(super) stage: HandshakeStage,
}

impl Handshake {
    /// Whether it came to its stage in the poll at `now`.
    pub(super) fn is_from(&self, now: Duration) -> bool {
        self.since == now
    }
}

#[derive(Debug, Default)]
pub(super) struct Gate {
    pub(super) handshakes: BTreeMap<ConnectionId, Handshake>,
    /// Those that the session has yet to be asked about.
    pub(super) applicants: VecDeque<ConnectionId>,
    /// What the first client of a host that takes any version brought.
    pub(super) pinned: Option<GameId>,
    /// Those that wait to be challenged, oldest first.
    queue: VecDeque<ConnectionId>,
    throttle: Throttle,
    last_peer: u64,
    dialling_since: Option<Duration>,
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
        source: AttemptOrigin,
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
            other.stage.awaits_client()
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
        if let HandshakeStage::Queued(_) = stage {
            self.queue.retain(|&queued| queued != connection);
        }
        Some(stage)
    }

    pub(super) fn set_stage(
        &mut self,
        connection: ConnectionId,
        stage: HandshakeStage,
        now: Duration,
    ) {
        if let Some(handshake) = self.handshakes.get_mut(&connection) {
            if let HandshakeStage::Queued(_) = stage {
                self.queue.push_back(connection);
            }
            handshake.stage = stage;
            handshake.since = now;
        }
    }

    /// The stage of a client from which a message is due. Give it its next, or turn it away.
    pub(super) fn take_awaiting(&mut self, connection: ConnectionId) -> Option<HandshakeStage> {
        let stage = &mut self.handshakes.get_mut(&connection)?.stage;
        stage
            .awaits_client()
            .then(|| mem::replace(stage, HandshakeStage::Silent))
    }

    /// The client that has waited longest to be challenged. Give it its next stage, or turn it away.
    pub(super) fn take_queued(&mut self) -> Option<(ConnectionId, GuardedHello)> {
        let connection = self.queue.pop_front()?;
        let stage = &mut self.handshakes.get_mut(&connection)?.stage;
        match mem::replace(stage, HandshakeStage::Silent) {
            HandshakeStage::Queued(hello) => Some((connection, hello)),
            _ => None,
        }
    }

    /// The handshakes that have taken too long, and what to tell each.
    pub(super) fn overdue(&self, now: Duration) -> Vec<(ConnectionId, Reason)> {
        let reason = |handshake: &Handshake| match (&handshake.stage, now - handshake.since) {
            (stage, waited) if stage.awaits_client() => {
                (waited > HELLO_LIMIT).then_some(Reason::TimedOut)
            }
            (_, waited) => (waited > DECISION_LIMIT)
                .then(|| Reason::Refused("the host did not decide in time".into())),
        };
        let handshakes = self.handshakes.iter();
        handshakes
            .filter_map(|(&id, handshake)| Some((id, reason(handshake)?)))
            .collect()
    }

    /// Once a poll: why a client's dial is to be given up, if it has taken too long.
    pub(super) fn overdue_dial(
        &mut self,
        is_dialling: bool,
        config: &EndpointConfig,
        now: Duration,
    ) -> Option<Reason> {
        self.dialling_since = is_dialling.then(|| self.dialling_since.unwrap_or(now));
        let limit = config.timeout?.max(DIAL_LIMIT);
        self.dialling_since.take_if(|since| now - *since > limit)?;
        let text = format!("it gave no answer in {} s", limit.as_secs());
        Some(Reason::FailedToConnect(text))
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
            Err(match ours.content().mismatch(theirs.content()) {
                Some(names) => Reason::ContentDiffers(names.into()),
                None => Reason::WrongContent(ours.content_hash()),
            })
        } else {
            Ok(())
        }
    }

    fn origin(&self, connection: ConnectionId) -> AttemptOrigin {
        (self.handshakes.get(&connection)).map_or(AttemptOrigin::Unknown, |it| it.source)
    }

    /// Fails if too many wrong passwords have come from where this client is.
    pub(super) fn check_attempts(
        &mut self,
        connection: ConnectionId,
        now: Duration,
    ) -> Result<(), Reason> {
        let is_allowed = self.throttle.allows(self.origin(connection), now);
        is_allowed.then_some(()).ok_or(Reason::TooManyAttempts)
    }

    /// Counts a wrong password, and gives the reason for it.
    pub(super) fn count_wrong_password(
        &mut self,
        connection: ConnectionId,
        now: Duration,
    ) -> Reason {
        self.throttle.count(self.origin(connection), now);
        Reason::WrongPassword
    }
}
