//! Turns one peer's transport messages into the game's events and the session's controls.

use std::time::Duration;

use bytes::Bytes;
use web_time::Instant;

use super::claim::{TransferClaim, UNCLAIMED_BYTES};
use super::config::{EndpointConfig, MAX_TRANSFER_BYTES};
use super::control_inbox::ControlInbox;
use super::event::{CancelCause, Event, TransferId};
use super::inbox::{Charge, EventInbox, InboxAccount};
use super::lanes::{
    BULK_LANE, CreditStream, DATAGRAM_BYTES, DATAGRAM_LANE, Lane, MAX_CONTROL_BYTES,
    MAX_MESSAGE_BYTES, UNRELIABLE_LANE,
};
use super::notice::LinkNotice;
use super::outgoing::Outbound;
use super::stream::{Deframer, MessageRun};
use super::transfer::{self, MAX_TRANSFERS, Offer, TransferChange, TransferReceiver};
use super::unreliable::{UnreliableFlow, UnreliableReceiver};
use super::window::{CHUNK_COST, ReceiveWindow};
use crate::ids::PeerId;
use crate::reason::Reason;
use crate::transport::ConnectionId;
use crate::wire::Malformed;

/// The most untaken bytes on one unreliable lane. Past it the older half is dropped.
const MAX_UNRELIABLE_HELD_BYTES: usize = 4 << 20;

/// Unreliable traffic is reported to its sender this often, if it is heavy enough to need steering.
const REPORT_INTERVAL: Duration = Duration::from_millis(45);
const REPORT_BYTES_PER_SECOND: f64 = 24_000.0;

/// Where one transport message's contents go, and when it came.
pub(super) struct Sinks<'a> {
    pub(super) inbox: &'a mut EventInbox,
    pub(super) controls: &'a mut ControlInbox,
    pub(super) config: &'a EndpointConfig,
    pub(super) now: Duration,
    pub(super) arrived: Instant,
}

#[derive(Debug)]
pub(super) struct Inbound {
    connection: ConnectionId,
    peer: PeerId,
    windows: [ReceiveWindow; CreditStream::ALL.len()],
    deframers: [Deframer; CreditStream::FRAMED.len()],
    unreliable: [UnreliableReceiver; UnreliableFlow::ALL.len()],
    unreliable_held: [usize; 2],
    unreported_bytes: u64,
    reported_at: Duration,
    pub(super) game_transfer: TransferReceiver,
    claim: TransferClaim,
    pub(super) control_transfer: TransferReceiver,
    /// The size limit of each control transfer that a client may still send.
    expected_transfers: Vec<u64>,
    /// When a reliable chunk last came, or the sender last had reason to wait.
    pub(super) progressed_at: Duration,
    pub(super) messages: u64,
}

impl Inbound {
    pub(super) fn new(connection: ConnectionId, peer: PeerId) -> Self {
        Self {
            connection,
            peer,
            windows: CreditStream::ALL.map(|stream| ReceiveWindow::new(stream.window_bytes())),
            deframers: Default::default(),
            unreliable: Default::default(),
            unreliable_held: [0; 2],
            unreported_bytes: 0,
            reported_at: Duration::ZERO,
            game_transfer: TransferReceiver::default(),
            claim: TransferClaim::None,
            control_transfer: TransferReceiver::default(),
            expected_transfers: Vec::new(),
            progressed_at: Duration::ZERO,
            messages: 0,
        }
    }

    pub(super) fn transfer_id(&self, number: u64, outgoing: bool) -> TransferId {
        TransferId {
            peer: self.peer,
            connection: self.connection,
            number,
            outgoing,
        }
    }

    pub(super) fn expect_control_transfer(&mut self, max_bytes: u64) {
        if self.expected_transfers.len() == MAX_TRANSFERS {
            self.expected_transfers.remove(0);
        }
        self.expected_transfers.push(max_bytes);
    }

    pub(super) fn release(&mut self, account: InboxAccount, cost: usize) {
        match account {
            InboxAccount::Stream(stream) => self.windows[stream as usize].release(cost),
            InboxAccount::Unreliable(lane) => self.unreliable_held[lane] -= cost,
            InboxAccount::Free | InboxAccount::Departed => {}
        }
    }

    /// What this peer's untaken events cost.
    pub(super) fn held_bytes(&self) -> usize {
        let reliable = self.windows.iter().map(ReceiveWindow::held);
        reliable.chain(self.unreliable_held).sum()
    }

    /// Whether the peer owes the rest of a message or transfer.
    pub(super) fn is_mid_message(&self) -> bool {
        self.deframers.iter().any(Deframer::is_mid_message)
            || self.game_transfer.progress().is_some()
            || self.control_transfer.progress().is_some()
    }

    /// Once a poll: tells the peer what came, and gives it credit for what was taken.
    pub(super) fn tick(&mut self, outgoing: &mut Outbound, now: Duration) {
        self.unreliable
            .iter_mut()
            .for_each(|receiver| receiver.drop_stale(now));
        // A peer that doesn't take our notices gets no more credit with which to cause them.
        let may_grant = !outgoing.has_notices();
        if now - self.reported_at >= REPORT_INTERVAL {
            let span = now - std::mem::replace(&mut self.reported_at, now);
            let bytes = std::mem::take(&mut self.unreported_bytes);
            if may_grant && bytes as f64 >= REPORT_BYTES_PER_SECOND * span.as_secs_f64() {
                outgoing.notify(&LinkNotice::Arrived { bytes });
                // This may be all that the path has room for.
                self.progressed_at = now;
            }
        }
        let bulk = CreditStream::GameBulk;
        let is_held_up = self.windows[bulk as usize].held() >= bulk.window_bytes() / 2;
        self.claim.update(
            self.game_transfer.progress().map(|it| it.1),
            is_held_up,
            now,
        );
        if may_grant && self.claim.take_reminder(now) {
            outgoing.notify(&LinkNotice::Queued);
        }
        for (stream, window) in CreditStream::ALL.into_iter().zip(&mut self.windows) {
            let is_in_line = stream == bulk && self.claim.waiting_since().is_some();
            if is_in_line || window.held() >= stream.window_bytes() / 2 {
                self.progressed_at = now;
            }
            if may_grant
                && !is_in_line
                && let Some(limit) = window.grant()
            {
                outgoing.notify(&LinkNotice::Credit { stream, limit });
            }
        }
    }

    /// The claim of the game's transfer that is under way, and that transfer's size.
    pub(super) fn claim(&self) -> Option<(TransferClaim, usize)> {
        let (_, progress) = self.game_transfer.progress()?;
        Some((self.claim, progress.total_bytes as usize))
    }

    pub(super) fn grant_claim(&mut self, now: Duration) {
        if let Some((_, progress)) = self.game_transfer.progress() {
            self.claim = TransferClaim::granted(progress, now);
            self.game_transfer.reserve_at_most(usize::MAX);
        }
    }

    /// Cancels the game's transfer, to give its memory to another.
    pub(super) fn revoke_claim(&mut self, outgoing: &mut Outbound, inbox: &mut EventInbox) {
        if let Some((number, _)) = self.game_transfer.progress() {
            self.game_transfer.decline(number);
            let event = self.decline(number, CancelCause::OutOfMemory, outgoing);
            inbox.push(
                self.hold(InboxAccount::Stream(CreditStream::GameBulk), 0),
                event,
            );
        }
    }

    fn stream_of(lane: u8, chunk: &[u8]) -> Option<CreditStream> {
        match lane {
            BULK_LANE => Some(transfer::stream_of(chunk)),
            _ => CreditStream::FRAMED
                .into_iter()
                .find(|stream| stream.transport_lane() == lane),
        }
    }

    /// Throws a message away but keeps its sender in credit, so that two sides can close at once.
    pub(super) fn discard(&mut self, lane: u8, chunk: &[u8]) -> Result<(), Malformed> {
        Self::stream_of(lane, chunk).map_or(Ok(()), |stream| {
            let window = &mut self.windows[stream as usize];
            window.release(usize::MAX);
            window.charge(chunk.len())
        })
    }

    /// Takes a message from any lane but that of notices.
    pub(super) fn receive(
        &mut self,
        lane: u8,
        chunk: &[u8],
        outgoing: &mut Outbound,
        sinks: &mut Sinks<'_>,
    ) -> Result<(), Reason> {
        let is_session = sinks.config.session.is_some();
        if matches!(lane, DATAGRAM_LANE | UNRELIABLE_LANE) {
            self.unreported_bytes += chunk.len() as u64;
        }
        if lane == DATAGRAM_LANE && is_session && chunk.len() <= DATAGRAM_BYTES {
            sinks
                .controls
                .push_datagram(self.connection, chunk, sinks.arrived);
            return Ok(());
        }
        if lane == UNRELIABLE_LANE {
            return Ok(self.receive_unreliable(chunk, sinks)?);
        }
        let stream = Self::stream_of(lane, chunk)
            .filter(|stream| {
                is_session || !matches!(stream, CreditStream::Control | CreditStream::ControlBulk)
            })
            .ok_or(Malformed::Invalid("message for its lane"))?;
        self.windows[stream as usize].charge(chunk.len())?;
        self.progressed_at = sinks.now;
        match stream {
            CreditStream::GameBulk => Ok(self.receive_game_record(chunk, outgoing, sinks)?),
            CreditStream::ControlBulk => self.receive_control_record(chunk, sinks),
            _ => Ok(self.receive_chunk(stream, chunk, sinks)?),
        }
    }

    fn hold(&mut self, account: InboxAccount, len: usize) -> Charge {
        let cost = len + CHUNK_COST;
        match account {
            InboxAccount::Stream(stream) => self.windows[stream as usize].hold(cost),
            InboxAccount::Unreliable(lane) => self.unreliable_held[lane] += cost,
            InboxAccount::Free | InboxAccount::Departed => {}
        }
        Charge {
            connection: self.connection,
            account,
            cost,
        }
    }

    fn deliver(
        &mut self,
        run: MessageRun<'_>,
        lane: Lane,
        account: InboxAccount,
        sinks: &mut Sinks<'_>,
    ) {
        self.messages += run.messages;
        let charge = self.hold(account, run.bytes.len());
        let run = Bytes::from(run.bytes.into_owned());
        sinks
            .inbox
            .push_run(charge, self.peer, lane, run, sinks.arrived);
    }

    fn receive_chunk(
        &mut self,
        stream: CreditStream,
        mut chunk: &[u8],
        sinks: &mut Sinks<'_>,
    ) -> Result<(), Malformed> {
        let (lane, limit) = match stream {
            CreditStream::Control => (None, MAX_CONTROL_BYTES),
            CreditStream::Ordered => (Some(Lane::Reliable), MAX_MESSAGE_BYTES),
            _ => (Some(Lane::ReliableUnordered), MAX_MESSAGE_BYTES),
        };
        let account = InboxAccount::Stream(stream);
        while let Some(run) = self.deframers[stream as usize].next_run(&mut chunk, limit)? {
            if let Some(lane) = lane {
                self.deliver(run, lane, account, sinks);
            } else {
                self.hold(account, run.bytes.len());
                sinks
                    .controls
                    .push_run(self.connection, &run.bytes, sinks.arrived);
            }
        }
        Ok(())
    }

    fn receive_unreliable(&mut self, chunk: &[u8], sinks: &mut Sinks<'_>) -> Result<(), Malformed> {
        let flow = UnreliableFlow::of(chunk);
        let index = usize::from(flow != UnreliableFlow::Plain);
        let account = InboxAccount::Unreliable(index);
        if let Some(run) = self.unreliable[flow as usize].receive(chunk, sinks.now)? {
            if self.unreliable_held[index] + run.bytes.len() > MAX_UNRELIABLE_HELD_BYTES {
                let freed =
                    sinks
                        .inbox
                        .shed(self.connection, account, MAX_UNRELIABLE_HELD_BYTES / 2);
                self.release(account, freed);
            }
            self.deliver(run, [Lane::Unreliable, Lane::Newest][index], account, sinks);
        }
        Ok(())
    }

    fn receive_game_record(
        &mut self,
        record: &[u8],
        outgoing: &mut Outbound,
        sinks: &mut Sinks<'_>,
    ) -> Result<(), Malformed> {
        let account = InboxAccount::Stream(CreditStream::GameBulk);
        let event = self
            .game_transfer
            .receive(record)?
            .map(|change| match change {
                TransferChange::Offered(offer) => self.answer(offer, outgoing, sinks.config),
                TransferChange::OutOfMemory(offer) => {
                    self.decline(offer.number, CancelCause::OutOfMemory, outgoing)
                }
                TransferChange::Aborted(offer) => Event::TransferCancelled {
                    id: self.transfer_id(offer.number, false),
                    cause: CancelCause::Peer,
                },
            });
        if let Some(event) = event {
            sinks.inbox.push(self.hold(account, 0), event);
        }
        if let Some((Offer { number, tag, .. }, data)) = self.game_transfer.take_finished() {
            outgoing.notify(&LinkNotice::Delivered { number });
            let (id, charge) = (
                self.transfer_id(number, false),
                self.hold(account, data.len()),
            );
            sinks
                .inbox
                .push(charge, Event::TransferReceived { id, tag, data });
        }
        Ok(())
    }

    fn answer(&mut self, offer: Offer, outgoing: &mut Outbound, config: &EndpointConfig) -> Event {
        let Offer { number, tag, len } = offer;
        let limit = config.incoming_transfer_limit_bytes() as u64;
        if len > limit {
            return self.decline(number, CancelCause::TooLarge { limit }, outgoing);
        }
        self.game_transfer.accept();
        self.game_transfer.reserve_at_most(UNCLAIMED_BYTES);
        self.claim = TransferClaim::None;
        let id = self.transfer_id(number, false);
        Event::TransferStarted { id, tag, len }
    }

    fn decline(&self, number: u64, cause: CancelCause, outgoing: &mut Outbound) -> Event {
        outgoing.notify(&LinkNotice::Declined { number, cause });
        let id = self.transfer_id(number, false);
        Event::TransferCancelled { id, cause }
    }

    fn receive_control_record(
        &mut self,
        record: &[u8],
        sinks: &mut Sinks<'_>,
    ) -> Result<(), Reason> {
        let change = self.control_transfer.receive(record)?;
        if let Some(TransferChange::OutOfMemory(_)) = change {
            return Err(Reason::Lost(CancelCause::OutOfMemory.to_string()));
        }
        if let Some(TransferChange::Offered(offer)) = change {
            // The tightest that fits, so that a small one doesn't use up the room for a large one.
            let limits = self.expected_transfers.iter().enumerate();
            let expected = limits
                .filter(|it| offer.len <= *it.1)
                .min_by_key(|it| *it.1);
            let allowed = expected
                .map(|it| it.0)
                .map(|at| self.expected_transfers.remove(at))
                .is_some();
            if !(allowed || self.peer == PeerId::HOST) || offer.len > MAX_TRANSFER_BYTES as u64 {
                let text = format!("a transfer of {} bytes that nobody asked for", offer.len);
                return Err(Reason::ProtocolViolation(text));
            }
            self.control_transfer.accept();
        }
        if let Some((offer, data)) = self.control_transfer.take_finished() {
            self.hold(InboxAccount::Stream(CreditStream::ControlBulk), data.len());
            sinks
                .controls
                .push_transfer(self.connection, offer.tag, data);
        }
        Ok(())
    }
}
