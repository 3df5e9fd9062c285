//! One connection's life, from its admission to its goodbye.

use std::time::Duration;

use super::config::EndpointConfig;
use super::event::Event;
use super::handshake::{Challenge, HostWelcome};
use super::inbox::Charge;
use super::incoming::{Inbound, Sinks};
use super::joiner::Joiner;
use super::lanes::{DATAGRAM_LANE, Lane, NOTICE_LANE, UNRELIABLE_LANE};
use super::liveness::{Health, Liveness};
use super::notice::LinkNotice;
use super::outgoing::Outbound;
use super::peer::{Peer, PeerStats};
use super::pipe::{Outlet, Pipe};
use super::window::CHUNK_COST;
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::{ConnectionId, Identity, Transport};
use crate::wire::{Malformed, Reader};

/// How long a client waits for a live host to answer its hello.
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
/// More than the credit of all streams together.
const MAX_EARLY_BYTES: usize = 16 << 20;
/// How long a close waits for a peer that takes nothing, and a kick for any peer.
const CLOSE_PATIENCE: Duration = Duration::from_secs(10);
/// How long a live peer may leave a message unfinished. It may be loading, so this is generous.
const UNFINISHED_LIMIT: Duration = Duration::from_secs(120);
/// An idle peer answers a probe sooner than this, even through a full queue.
const LIVELY: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) enum LinkPhase {
    /// A client awaits its welcome, and keeps the reliable messages that overtake it.
    Joining {
        joiner: Joiner,
        since: Duration,
        early: Vec<(u8, Vec<u8>)>,
        early_bytes: usize,
    },
    Open,
    /// The game has been told that the peer is gone; what was queued is still going out.
    Closing {
        reason: Reason,
        since: Duration,
        is_patient: bool,
    },
}

/// How a link is to end.
#[derive(Debug)]
pub(super) enum LinkEnd {
    /// The peer ended it, for this reason.
    ByPeer(Reason),
    /// Nobody is there to tell.
    Silent(Reason),
    /// This side ends it, and says why.
    Goodbye(Reason),
}

impl<T: Into<Reason>> From<T> for LinkEnd {
    fn from(reason: T) -> Self {
        Self::Goodbye(reason.into())
    }
}

#[derive(Debug)]
pub(super) struct PeerLink {
    pub(super) peer: PeerId,
    pub(super) name: String,
    identity: Identity,
    has_proved_password: bool,
    pub(super) phase: LinkPhase,
    pub(super) incoming: Inbound,
    pub(super) outgoing: Outbound,
    pub(super) liveness: Liveness,
    pub(super) bytes_received: u64,
    pub(super) messages_sent: u64,
}

impl PeerLink {
    /// An open link.
    pub(super) fn new(
        transport: &mut dyn Transport,
        connection: ConnectionId,
        peer: PeerId,
        name: String,
        now: Duration,
    ) -> Self {
        // The transport's timer would fire late, and even when time-outs are off.
        transport.set_timeout(connection, None);
        Self {
            peer,
            name,
            identity: transport.identity(connection),
            has_proved_password: false,
            phase: LinkPhase::Open,
            incoming: Inbound::new(connection, peer),
            outgoing: Outbound::new(Pipe::new(transport, connection)),
            liveness: Liveness::new(now),
            bytes_received: 0,
            messages_sent: 0,
        }
    }

    /// Makes it a client's link, which says hello and awaits its welcome.
    pub(super) fn join(&mut self, config: &EndpointConfig, now: Duration) -> Result<(), Reason> {
        let (joiner, hello) = Joiner::start(config)?;
        self.outgoing.say_hello(hello);
        self.phase = LinkPhase::Joining {
            joiner,
            since: now,
            early: Vec::new(),
            early_bytes: 0,
        };
        Ok(())
    }

    /// Tells a host's new client that it is in.
    pub(super) fn welcome(&mut self, welcome: HostWelcome) {
        self.has_proved_password = welcome.proof().is_some();
        self.outgoing.notify(&LinkNotice::Welcome(welcome));
    }

    pub(super) fn has_proved_password(&self) -> bool {
        self.has_proved_password
    }

    pub(super) fn connection(&self) -> ConnectionId {
        self.outgoing.pipe.connection
    }

    pub(super) fn is_closing(&self) -> bool {
        matches!(self.phase, LinkPhase::Closing { .. })
    }

    pub(super) fn describe(&self) -> Peer<'_> {
        let status = self.outgoing.pipe.status();
        let qualities = [status.local_quality, status.remote_quality];
        Peer {
            id: self.peer,
            name: &self.name,
            identity: &self.identity,
            has_proved_password: self.has_proved_password,
            ping: status.ping,
            stats: PeerStats {
                bytes_sent: self.outgoing.pipe.sent_bytes(),
                bytes_received: self.bytes_received,
                messages_sent: self.messages_sent,
                messages_received: self.incoming.messages,
                queued_bytes: Lane::ALL
                    .iter()
                    .map(|&lane| self.outgoing.queued_bytes(lane))
                    .sum(),
                send_rate: status.send_rate,
                out_bytes_per_second: status.out_bytes_per_second,
                in_bytes_per_second: status.in_bytes_per_second,
                jitter: status.jitter,
                loss: qualities
                    .into_iter()
                    .flatten()
                    .map(|arrived| 1.0 - arrived)
                    .reduce(f32::max),
            },
        }
    }

    /// Takes one transport message. Returns this client's id if it was the welcome.
    pub(super) fn receive(
        &mut self,
        lane: u8,
        age: Duration,
        chunk: &[u8],
        sinks: &mut Sinks<'_>,
    ) -> Result<Option<PeerId>, LinkEnd> {
        self.bytes_received += chunk.len() as u64;
        self.liveness.heard(sinks.now.saturating_sub(age));
        match &mut self.phase {
            _ if lane == NOTICE_LANE => return self.receive_notices(chunk, sinks),
            LinkPhase::Open => self
                .incoming
                .receive(lane, chunk, &mut self.outgoing, sinks)?,
            LinkPhase::Closing { .. } => self.incoming.discard(lane, chunk)?,
            LinkPhase::Joining {
                early, early_bytes, ..
            } => {
                let cost = chunk.len() + CHUNK_COST;
                let is_reliable = !matches!(lane, DATAGRAM_LANE | UNRELIABLE_LANE);
                // Unreliable messages must leave room for all that the host's credit allows.
                if *early_bytes + cost <= MAX_EARLY_BYTES / if is_reliable { 1 } else { 4 } {
                    *early_bytes += cost;
                    early.push((lane, chunk.to_vec()));
                } else if is_reliable {
                    return Err(Malformed::Invalid("amount of data before the welcome").into());
                }
            }
        }
        Ok(None)
    }

    fn receive_notices(
        &mut self,
        chunk: &[u8],
        sinks: &mut Sinks<'_>,
    ) -> Result<Option<PeerId>, LinkEnd> {
        let (mut reader, mut local_id) = (Reader::new(chunk), None);
        while let Some(notice) = LinkNotice::decode(&mut reader)? {
            let id = |number| self.incoming.transfer_id(number, true);
            let transfers = &mut self.outgoing.game_transfers;
            let mut event = None;
            match notice {
                LinkNotice::Probe => {}
                // A client's close waits for an upload that is in line, as for one that moves. No client
                // can hold up its host's close in this way.
                LinkNotice::Queued if self.peer == PeerId::HOST && transfers.has_records() => {
                    self.outgoing.pipe.data_acked_at = sinks.now;
                }
                LinkNotice::Queued => {}
                LinkNotice::Challenge(challenge) => self.answer(challenge, sinks)?,
                LinkNotice::Arrived { bytes } => self.outgoing.pipe.count_arrived(bytes),
                LinkNotice::Goodbye(reason) => return Err(LinkEnd::ByPeer(reason)),
                LinkNotice::Credit { stream, limit } => self.outgoing.raise_credit(stream, limit),
                LinkNotice::Welcome(welcome) => local_id = Some(self.open(welcome, sinks)?),
                LinkNotice::Delivered { number } => {
                    let id = id(number);
                    event = transfers
                        .confirm(number)
                        .then_some(Event::TransferDelivered { id });
                }
                LinkNotice::Declined { number, cause } => {
                    let (id, known) = (
                        id(number),
                        transfers.cancel(number) || transfers.confirm(number),
                    );
                    event = known.then_some(Event::TransferCancelled { id, cause });
                }
            }
            if let Some(event) = event.filter(|_| !self.is_closing()) {
                sinks.inbox.push(Charge::free(self.connection()), event);
            }
        }
        Ok(local_id)
    }

    fn answer(&mut self, challenge: Challenge, sinks: &Sinks<'_>) -> Result<(), LinkEnd> {
        let LinkPhase::Joining { joiner, since, .. } = &mut self.phase else {
            return Err(Malformed::Invalid("challenge after the welcome").into());
        };
        *since = sinks.now;
        self.outgoing
            .say_hello(joiner.answer(challenge, sinks.config)?);
        Ok(())
    }

    fn open(&mut self, welcome: HostWelcome, sinks: &mut Sinks<'_>) -> Result<PeerId, LinkEnd> {
        let LinkPhase::Joining { joiner, early, .. } = &mut self.phase else {
            return Err(Malformed::Invalid("second welcome").into());
        };
        self.has_proved_password = joiner.judge(&welcome)?;
        let early = std::mem::take(early);
        self.phase = LinkPhase::Open;
        self.name = welcome.host_name;
        let (peer, name) = (self.peer, self.name.clone());
        sinks.inbox.push(
            Charge::free(self.connection()),
            Event::Connected { peer, name },
        );
        sinks.controls.push_connected(self.connection());
        for (lane, chunk) in early {
            self.incoming
                .receive(lane, &chunk, &mut self.outgoing, sinks)?;
        }
        Ok(welcome.peer)
    }

    /// Once a poll: runs the timers, and says if the link is over.
    pub(super) fn tick(
        &mut self,
        outlet: &mut Outlet<'_>,
        timeout: Option<Duration>,
    ) -> Result<(), LinkEnd> {
        let (now, is_closing) = (outlet.now, self.is_closing());
        self.outgoing.pipe.tick(outlet, is_closing);
        self.outgoing.drop_stale(now);
        // The goodbye waits for every acknowledgement, so fresh notices would keep putting it off.
        let may_notify = !(is_closing && self.outgoing.is_empty());
        if may_notify {
            self.incoming.tick(&mut self.outgoing, now);
        }
        self.liveness.heard(self.outgoing.pipe.acked_at);
        let health = self.liveness.check(now, timeout.unwrap_or(Duration::MAX));
        if health == Health::Dead {
            return Err(LinkEnd::Silent(Reason::TimedOut));
        }
        let wants_probe = health == Health::NeedsProbe || self.outgoing.pipe.needs_ping(now);
        if wants_probe && may_notify && !self.outgoing.has_notices() {
            self.outgoing.notify(&LinkNotice::Probe);
        }
        match &self.phase {
            LinkPhase::Joining { since, .. }
                if timeout.is_some() && now - *since > ANSWER_LIMIT =>
            {
                Err(Reason::FailedToConnect("the host did not answer".into()).into())
            }
            LinkPhase::Open if self.is_stalled(now, timeout) => {
                Err(Reason::ProtocolViolation("a message was never finished".into()).into())
            }
            LinkPhase::Closing {
                reason,
                since,
                is_patient,
            } => {
                // Lanes keep no order between them, so the goodbye waits until the rest has arrived.
                let is_done = self.outgoing.is_empty() && self.outgoing.pipe.is_drained();
                let progressed_at = self.outgoing.pipe.data_acked_at.max(*since);
                let waited = now - if *is_patient { progressed_at } else { *since };
                if is_done || waited > CLOSE_PATIENCE {
                    return Err(reason.clone().into());
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Whether its peer has lately shown life.
    pub(super) fn is_lively(&self, now: Duration) -> bool {
        self.liveness.quiet_for(now) < LIVELY
    }

    /// Has its ping count in the line's round.
    pub(super) fn testify(&mut self, outlet: &mut Outlet<'_>) {
        let quiet = self.liveness.quiet_for(outlet.now);
        let wants_probe = self.outgoing.pipe.testify(outlet, quiet);
        if wants_probe && !self.is_closing() && !self.outgoing.has_notices() {
            self.outgoing.notify(&LinkNotice::Probe);
        }
    }

    fn is_stalled(&self, now: Duration, timeout: Option<Duration>) -> bool {
        let quiet = now - self.incoming.progressed_at;
        timeout.is_some_and(|timeout| quiet > timeout.max(UNFINISHED_LIMIT))
            && self.incoming.is_mid_message()
    }
}
