//! What an endpoint holds, and how its links are timed, flushed and ended.

use std::time::Duration;

use sync_wrapper::SyncWrapper;
use web_time::Instant;

use super::claim::{SHARED_TRANSFER_BYTES, UNCLAIMED_BYTES};
use super::config::EndpointConfig;
use super::control_inbox::ControlInbox;
use super::gate::Gate;
use super::inbox::EventInbox;
use super::line::{MAX_WITNESSES, SharedLine};
use super::link::{LinkEnd, LinkPhase, PeerLink};
use super::messages::Messages;
use super::notice::{LinkNotice, hang_up, say_goodbye};
use super::peer::Role;
use super::pipe::Outlet;
use super::spare::{Spare, SpareMove};
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::{Advert, ConnectionId, Identity, Transport, TransportError};

/// The most that one gap between polls adds to the clock, so that no timer runs out while this side
/// is the one that stalls.
const MAX_STEP: Duration = Duration::from_secs(1);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The time that an endpoint has spent attending to its peers.
#[derive(Debug, Default)]
pub(super) struct PollClock {
    pub(super) now: Duration,
    pub(super) polled_at: Option<Instant>,
    /// The usual gap between polls.
    poll_interval: Duration,
}

impl PollClock {
    pub(super) fn advance(&mut self, now: Instant) {
        let last = self.polled_at.unwrap_or(now);
        let step = now.saturating_duration_since(last).min(MAX_STEP);
        self.now += step;
        self.polled_at = Some(now.max(last));
        self.poll_interval = (self.poll_interval * 15 + step.min(MAX_POLL_INTERVAL)) / 16;
    }
}

/// Bytes that went to and came from the transport.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ByteCounts {
    pub(crate) sent: u64,
    pub(crate) received: u64,
}

impl std::ops::Add for ByteCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            sent: self.sent + other.sent,
            received: self.received + other.received,
        }
    }
}

impl ByteCounts {
    pub(super) fn plus(self, link: &PeerLink) -> Self {
        self + Self {
            sent: link.outgoing.pipe.sent_bytes(),
            received: link.bytes_received,
        }
    }
}

pub(super) struct EndpointState {
    /// An ECS shares its resources between threads, so an endpoint is `Sync`. A transport need not be.
    pub(super) transport: SyncWrapper<Box<dyn Transport>>,
    /// Whether the transport still had something to deliver when it was last asked, with no link left.
    is_lingering: bool,
    pub(super) messages: Messages,
    pub(super) inbox: EventInbox,
    pub(super) controls: ControlInbox,
    pub(super) gate: Gate,
    pub(super) clock: PollClock,
    /// Whether a client's transport has yet to connect or fail.
    pub(super) is_dialling: bool,
    /// Set once this side has closed.
    pub(super) closed: Option<Reason>,
    /// Whether the transport holds messages that it has not been told to flush.
    pub(super) owes_flush: bool,
    pub(super) ended_bytes: ByteCounts,
    spare: Spare,
    line: SharedLine,
    /// The place among the links of the one that is offered room on the line first.
    first_in_turn: usize,
    advert: Option<Advert>,
    /// Stands in for the connection of a dial that never got one. Counts down from the top.
    last_unconnected: u64,
    scratch: Vec<u8>,
}

impl EndpointState {
    pub(super) fn new(transport: Box<dyn Transport>, config: EndpointConfig, role: Role) -> Self {
        let mut state = Self {
            messages: Messages::new(config, role, transport.local_addr()),
            transport: SyncWrapper::new(transport),
            is_lingering: false,
            inbox: EventInbox::default(),
            controls: ControlInbox::new(role == Role::Host),
            gate: Gate::default(),
            clock: PollClock::default(),
            is_dialling: role == Role::Client,
            closed: None,
            owes_flush: false,
            ended_bytes: ByteCounts::default(),
            spare: Spare::Absent(Duration::ZERO),
            line: SharedLine::new(),
            first_in_turn: 0,
            advert: None,
            last_unconnected: u64::MAX,
            scratch: Vec::new(),
        };
        state.advertise_clients();
        state
    }

    pub(super) fn is_host(&self) -> bool {
        self.messages.role == Role::Host
    }

    pub(super) fn is_session(&self) -> bool {
        self.messages.config.session.is_some()
    }

    pub(super) fn advertise(&mut self, players: u16, max_players: u16, joinable: bool) {
        let config = &self.messages.config;
        let game = self.gate.pinned.as_ref().unwrap_or(&config.game);
        let joinable = joinable && self.closed.is_none();
        let is_current = self.advert.as_ref().is_some_and(|last| {
            (last.players, last.max_players, last.joinable) == (players, max_players, joinable)
                && last.game == *game
        });
        if self.is_host() && !is_current {
            let mut advert = Advert::new(game.clone(), &config.name, max_players);
            (advert.players, advert.joinable) = (players, joinable);
            advert.has_password = config.has_password();
            self.transport
                .get_mut()
                .advertise(self.advert.insert(advert));
        }
    }

    /// A session counts its players itself.
    pub(super) fn advertise_clients(&mut self) {
        if !self.is_session() {
            let (clients, max) = (self.messages.peers.len(), self.messages.config.capacity());
            self.advertise(clients as u16 + 1, max as u16 + 1, clients < max);
        }
    }

    pub(super) fn add_link(&mut self, link: PeerLink) {
        if self.is_session() {
            self.controls.open(link.connection(), link.peer);
        }
        self.messages
            .links
            .insert(link.connection(), Box::new(link));
    }

    pub(super) fn line(&self) -> &SharedLine {
        &self.line
    }

    /// The links, and what they need to send.
    pub(super) fn outlet(&mut self) -> (&mut Messages, Outlet<'_>) {
        let outlet = Outlet {
            transport: &mut **self.transport.get_mut(),
            line: &mut self.line,
            now: self.clock.now,
            poll_interval: self.clock.poll_interval,
        };
        (&mut self.messages, outlet)
    }

    /// Once a poll: steers the line by the pings of a few links, picked evenly from all.
    pub(super) fn tick_line(&mut self) {
        let (Messages { links, .. }, mut outlet) = self.outlet();
        let now = outlet.now;
        if !outlet.line.begin_poll(now) {
            return;
        }
        let lively = links.values().filter(|link| link.is_lively(now)).count();
        if lively > 1 && outlet.line.is_in_use() {
            let witnesses = links.values_mut().filter(|link| link.is_lively(now));
            for link in witnesses.step_by(lively.div_ceil(MAX_WITNESSES)) {
                link.testify(&mut outlet);
            }
        }
        let verdict = outlet.line.judge(now, links.len());
        for link in links.values_mut() {
            link.outgoing.pipe.follow(verdict);
        }
    }

    pub(super) fn tick_links(&mut self) {
        let (messages, mut outlet) = self.outlet();
        let mut ended = Vec::new();
        for (&connection, link) in &mut messages.links {
            if let Err(end) = link.tick(&mut outlet, messages.config.timeout) {
                ended.push((connection, end));
            }
        }
        for (connection, end) in ended {
            self.end_link(connection, end);
        }
        self.tend_spare();
    }

    /// Only a session can move to another connection, and Steam follows a change of address by itself.
    fn tend_spare(&mut self) {
        let may_move =
            !self.is_host() && self.is_session() && self.messages.config.timeout.is_some();
        let Some(link) = self.messages.link(PeerId::HOST).filter(|_| may_move) else {
            return;
        };
        let (first, now) = (link.connection(), self.clock.now);
        let (quiet, ping) = (
            link.liveness.quiet_for(now),
            link.outgoing.pipe.status().ping,
        );
        let transport = &mut **self.transport.get_mut();
        match self.spare.next_move(now, quiet, ping) {
            Some(SpareMove::Dial)
                if !matches!(transport.identity(first), Identity::Steam { .. }) =>
            {
                self.spare = transport
                    .reconnect()
                    .map_or(Spare::failed(now), |()| Spare::Dialling);
            }
            Some(SpareMove::HangUp(spare)) => {
                hang_up(transport, spare, &Reason::Left);
                self.spare = Spare::failed(now);
            }
            Some(SpareMove::GiveUpFirst) => {
                let reason = Reason::Lost("it fell silent, and a new one got through".into());
                self.end_link(first, LinkEnd::Silent(reason));
            }
            Some(SpareMove::Dial) | None => {}
        }
    }

    /// Keeps a connection that was dialled as a spare, and asks the first one once more for a sign of life.
    pub(super) fn keep_as_spare(&mut self, connection: ConnectionId) {
        match self.messages.link_mut(PeerId::HOST) {
            Ok(link) if self.spare == Spare::Dialling => {
                link.outgoing.notify(&LinkNotice::Probe);
                self.spare = Spare::Open(connection, self.clock.now);
            }
            _ => {
                hang_up(&mut **self.transport.get_mut(), connection, &Reason::Left);
                self.spare = Spare::failed(self.clock.now);
            }
        }
    }

    pub(super) fn has_spare(&self) -> bool {
        matches!(self.spare, Spare::Open(..))
    }

    /// Makes the spare, if there is one, the client's dial. Returns its connection if that is open.
    pub(super) fn redial(&mut self) -> Result<Option<ConnectionId>, TransportError> {
        let spare = std::mem::replace(&mut self.spare, Spare::Absent(self.clock.now));
        if !self.is_dialling && matches!(spare, Spare::Absent(_)) {
            self.transport.get_mut().reconnect()?;
        }
        self.is_dialling = true;
        self.closed = None;
        Ok(match spare {
            Spare::Open(connection, _) => Some(connection),
            Spare::Absent(_) | Spare::Dialling => None,
        })
    }

    /// Once a poll: gives their turn to the large transfers that fit, oldest first.
    pub(super) fn grant_claims(&mut self) {
        let Messages { links, config, .. } = &mut self.messages;
        let mut waiting = Vec::from_iter(links.iter().filter_map(|(&connection, link)| {
            let (claim, len) = link.incoming.claim()?;
            Some((claim.waiting_since()?, connection, len))
        }));
        if waiting.is_empty() {
            return;
        }
        let claims = links.values().filter_map(|link| link.incoming.claim());
        let granted: usize = claims.filter(|it| it.0.is_granted()).map(|it| it.1).sum();
        let mut free = SHARED_TRANSFER_BYTES
            .max(config.incoming_transfer_limit_bytes())
            .saturating_sub(granted + self.inbox.transfer_bytes_over(UNCLAIMED_BYTES));
        waiting.sort_unstable();
        waiting.retain(|&(_, connection, len)| {
            let fits = len <= free;
            if fits && let Some(link) = links.get_mut(&connection) {
                link.incoming.grant_claim(self.clock.now);
                free -= len;
            }
            !fits
        });
        for link in links.values_mut().filter(|_| !waiting.is_empty()) {
            if link
                .incoming
                .claim()
                .is_some_and(|it| it.0.is_dawdling(self.clock.now))
            {
                link.incoming
                    .revoke_claim(&mut link.outgoing, &mut self.inbox);
            }
        }
    }

    pub(super) fn flush(&mut self) {
        let mut scratch = std::mem::take(&mut self.scratch);
        let first = self.first_in_turn.min(self.messages.links.len());
        let (Messages { links, .. }, mut outlet) = self.outlet();
        let (mut has_sent, mut next_first) = (false, None);
        for index in (first..links.len()).chain(0..first) {
            let outgoing = &mut links[index].outgoing;
            let before = outgoing.pipe.sent_bytes();
            outgoing.pump(&mut outlet, &mut scratch);
            has_sent |= outgoing.pipe.sent_bytes() != before;
            if outlet.line.take_turn() {
                next_first = Some(index + 1);
            }
        }
        self.scratch = scratch;
        self.first_in_turn = next_first.unwrap_or(first);
        self.owes_flush |= has_sent;
        if std::mem::take(&mut self.owes_flush) {
            self.transport.get_mut().flush();
        }
        self.note_lingering();
    }

    /// Follows every poll, and everything else that can end the last connection.
    fn note_lingering(&mut self) {
        self.is_lingering =
            self.messages.links.is_empty() && self.transport.get_mut().is_lingering();
    }

    pub(super) fn is_closed(&self) -> bool {
        (self.closed.is_some() || !self.is_host())
            && !self.is_dialling
            && self.messages.links.is_empty()
            && !self.is_lingering
    }

    /// Ends a link now. What it still had queued is dropped.
    pub(super) fn end_link(&mut self, connection: ConnectionId, end: LinkEnd) {
        let Some(mut link) = self.messages.links.shift_remove(&connection) else {
            return;
        };
        self.ended_bytes = self.ended_bytes.plus(&link);
        let reason = match end {
            LinkEnd::Goodbye(reason) => {
                say_goodbye(&mut **self.transport.get_mut(), connection, &reason);
                reason
            }
            LinkEnd::Silent(reason) => {
                hang_up(&mut **self.transport.get_mut(), connection, &reason);
                reason
            }
            LinkEnd::ByPeer(reason) => {
                hang_up(&mut **self.transport.get_mut(), connection, &reason);
                if self.is_host() {
                    as_a_clients(reason)
                } else {
                    reason
                }
            }
        };
        self.note_lingering();
        if !link.is_closing() {
            let unfinished = link.incoming.control_transfer.take_unfinished();
            self.controls.push_unfinished(connection, unfinished);
            self.report_end(
                connection,
                link.peer,
                reason,
                link.incoming.held_bytes(),
                false,
            );
        }
    }

    /// Tells the game that a peer is gone, and lets its link deliver what is queued before the reason.
    ///
    /// A patient close also finishes transfers, and waits for as long as the peer keeps taking data.
    pub(super) fn close_link(
        &mut self,
        connection: ConnectionId,
        reason: Reason,
        is_patient: bool,
    ) {
        let Some(link) = self.messages.links.get_mut(&connection) else {
            return;
        };
        match link.phase {
            LinkPhase::Closing { .. } => return,
            LinkPhase::Joining { .. } => {
                return self.end_link(connection, LinkEnd::Goodbye(reason));
            }
            LinkPhase::Open => {}
        }
        if !is_patient {
            link.outgoing.game_transfers.cancel_all();
            link.outgoing.control_transfers.cancel_all();
        }
        link.incoming.game_transfer = Default::default();
        let unfinished = link.incoming.control_transfer.take_unfinished();
        self.controls.push_unfinished(connection, unfinished);
        link.phase = LinkPhase::Closing {
            reason: reason.clone(),
            since: self.clock.now,
            is_patient,
        };
        let (peer, held_bytes) = (link.peer, link.incoming.held_bytes());
        self.report_end(connection, peer, reason, held_bytes, true);
    }

    /// Ends every link patiently, and lets nobody else in.
    pub(super) fn close(&mut self, reason: &Reason) {
        self.closed = Some(reason.clone());
        if let Some(&Advert {
            players,
            max_players,
            ..
        }) = self.advert.as_ref()
        {
            self.advertise(players, max_players, false);
        }
        for connection in self.messages.links.keys().copied().collect::<Vec<_>>() {
            self.close_link(connection, reason.clone(), true);
        }
        self.fail_dial(reason.clone());
        self.flush();
    }

    /// Reports the end of a client's attempt that never got as far as a connection.
    pub(super) fn fail_dial(&mut self, reason: Reason) {
        if let Spare::Open(spare, _) =
            std::mem::replace(&mut self.spare, Spare::failed(self.clock.now))
        {
            hang_up(&mut **self.transport.get_mut(), spare, &reason);
        }
        self.note_lingering();
        if std::mem::take(&mut self.is_dialling) {
            self.last_unconnected -= 1;
            let connection = ConnectionId::new(self.last_unconnected);
            if self.is_session() {
                self.controls.open(connection, PeerId::HOST);
            }
            self.report_end(connection, PeerId::HOST, reason, 0, false);
        }
    }

    fn report_end(
        &mut self,
        connection: ConnectionId,
        peer: PeerId,
        reason: Reason,
        held_bytes: usize,
        is_local: bool,
    ) {
        tracing::debug!(%peer, %reason, "peer disconnected");
        self.messages.peers.shift_remove(&peer);
        if !self.is_host() {
            self.messages.local_id = None;
        }
        self.controls
            .push_ended(connection, reason.clone(), is_local && self.is_host());
        self.inbox
            .push_departure(connection, peer, reason, held_bytes);
        if self.is_session() && self.inbox.is_clogged() {
            tracing::warn!("the game takes no message events; dropping those of peers that left");
            self.inbox.forget_unseen_visitors();
        }
        self.advertise_clients();
    }
}

/// A client can't claim to have been kicked or refused.
fn as_a_clients(reason: Reason) -> Reason {
    match reason {
        Reason::Closed(_)
        | Reason::Kicked(_)
        | Reason::Banned(_)
        | Reason::SeatGiven
        | Reason::Refused(_)
        | Reason::Full
        | Reason::WrongGame(_)
        | Reason::WrongVersion(_)
        | Reason::WrongContent(_)
        | Reason::ContentDiffers(_)
        | Reason::WrongPassword
        | Reason::NoPassword
        | Reason::NoSuchRoom
        | Reason::TooManyAttempts => Reason::Left,
        reason => reason,
    }
}
