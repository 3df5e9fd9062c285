//! One connection's state, as the game and the socket share it. Records go in and out; it does no I/O.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use web_time::Instant;

use super::entry::Entry;
use super::inbox::{Arrivals, Inbox};
use super::lanes::{STALE_AFTER, SendLanes};
use super::receipts::Receipts;
use super::window::{Room, Window};
use crate::reason::Reason;
use crate::text::cut;
use crate::transport::{
    CloseCause, ConnectionStatus, Delivery, LaneConfig, MAX_CLOSE_CODE, MAX_CLOSE_TEXT_BYTES,
    TransportError,
};
use crate::wire::{Malformed, Reader};

/// How long a receipt may be owed, until `set_timeout` says otherwise. Lingering always has a limit.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long the peer gets to answer a close.
const CLOSE_GRACE: Duration = Duration::from_secs(2);
/// A quiet connection sends this often, since proxies close idle ones.
const KEEPALIVE: Duration = Duration::from_secs(1);
/// The most that one gap between ticks counts. After a longer one, the answer may be waiting to be read.
const MAX_STEP: Duration = Duration::from_secs(1);
/// A page that owes a receipt for this much longer than two round trips is busy.
const BUSY_AFTER: Duration = Duration::from_millis(250);
/// Left free in a record for its receipt.
const RECEIPT_BYTES: usize = 21;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Dialler,
    Listener,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Parting {
    code: u16,
    text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum ChannelStage {
    /// A dialler has not been accepted, or a listener has had no record.
    Opening,
    /// The listener's game has yet to decide.
    Incoming,
    Open,
    /// Closed here, and delivering what was queued.
    Lingering(Parting),
    /// Closed here, and the peer has yet to be told.
    Leaving(Parting),
    /// Only the socket is left to close.
    Ended,
}

/// Bytes a second, over the last whole second.
#[derive(Debug, Default)]
struct Throughput {
    bytes: usize,
    time: Duration,
    rate: f32,
}

impl Throughput {
    fn pass(&mut self, time: Duration) {
        self.time += time;
        if self.time >= Duration::from_secs(1) {
            let rate = self.bytes as f32 / self.time.as_secs_f32();
            *self = Self::default();
            self.rate = rate;
        }
    }
}

#[derive(Debug)]
pub(super) struct Channel {
    side: Side,
    stage: ChannelStage,
    has_opened: bool,
    owes_accept: bool,
    /// Why it ended, until the game has taken that.
    cause: Option<CloseCause>,
    lanes: SendLanes,
    window: Window,
    inbox: Inbox,
    receipts: Receipts,
    connect_timeout: Duration,
    timeout: Option<Duration>,
    /// For how long the stage's next step has been awaited.
    waited: Duration,
    ticked_at: Instant,
    sent_at: Option<Instant>,
    sent: Throughput,
    received: Throughput,
}

impl Channel {
    pub(super) fn new(side: Side, connect_timeout: Duration, now: Instant) -> Self {
        Self {
            side,
            stage: ChannelStage::Opening,
            has_opened: false,
            owes_accept: false,
            cause: None,
            lanes: SendLanes::new(),
            window: Window::new(now),
            inbox: Inbox::default(),
            receipts: Receipts::default(),
            connect_timeout,
            timeout: Some(TIMEOUT),
            waited: Duration::ZERO,
            ticked_at: now,
            sent_at: None,
            sent: Throughput::default(),
            received: Throughput::default(),
        }
    }

    fn enter(&mut self, stage: ChannelStage) {
        self.has_opened |= stage == ChannelStage::Open;
        self.stage = stage;
        self.waited = Duration::ZERO;
    }

    // What the game does.

    pub(super) fn accept(&mut self) -> Result<(), TransportError> {
        if self.stage != ChannelStage::Incoming {
            return Err(TransportError::NotConnected);
        }
        self.owes_accept = true;
        self.enter(ChannelStage::Open);
        Ok(())
    }

    pub(super) fn configure_lanes(&mut self, lanes: &[LaneConfig]) -> Result<(), TransportError> {
        match self.stage {
            ChannelStage::Ended => Err(TransportError::NotConnected),
            _ => self.lanes.configure(lanes),
        }
    }

    pub(super) fn send(
        &mut self,
        lane: u8,
        delivery: Delivery,
        message: &[u8],
        now: impl FnOnce() -> Instant,
    ) -> Result<(), TransportError> {
        match self.stage {
            ChannelStage::Open => self.lanes.push(lane, delivery, message, now),
            _ => Err(TransportError::NotConnected),
        }
    }

    /// Returns whether it lingers.
    pub(super) fn close(&mut self, code: u16, text: &str, linger: bool) -> bool {
        let parting = Parting {
            code: code.min(MAX_CLOSE_CODE),
            text: cut(text, MAX_CLOSE_TEXT_BYTES).into(),
        };
        self.inbox = Inbox::default();
        let lingers = linger && self.is_open();
        match self.stage {
            ChannelStage::Ended => {}
            _ if lingers => self.enter(ChannelStage::Lingering(parting)),
            _ => self.enter(ChannelStage::Leaving(parting)),
        }
        lingers
    }

    pub(super) fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    pub(super) fn status(&self) -> ConnectionStatus {
        ConnectionStatus {
            ping: self.window.ping(),
            jitter: self.window.jitter(),
            out_bytes_per_second: self.sent.rate,
            in_bytes_per_second: self.received.rate,
            send_rate: self.window.bytes_per_second(),
            pending_reliable_bytes: self.lanes.waiting_bytes(Delivery::Reliable),
            pending_unreliable_bytes: self.lanes.waiting_bytes(Delivery::Unreliable),
            unacked_reliable_bytes: self.window.reliable_bytes(),
            ..ConnectionStatus::default()
        }
    }

    pub(super) fn has_opened(&self) -> bool {
        self.has_opened
    }

    /// Trades `spent` for the messages that have come since. Returns what followed them, if it is the end.
    pub(super) fn collect(&mut self, spent: &mut Arrivals) -> Option<CloseCause> {
        self.inbox.swap(spent);
        self.cause.take()
    }

    // What the socket does.

    pub(super) fn is_open(&self) -> bool {
        self.stage == ChannelStage::Open
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn is_incoming(&self) -> bool {
        self.stage == ChannelStage::Incoming
    }

    pub(super) fn has_ended(&self) -> bool {
        self.stage == ChannelStage::Ended
    }

    /// Whether nothing more should be read until the game has taken some messages.
    pub(super) fn is_full(&self) -> bool {
        self.is_open() && self.inbox.is_full()
    }

    /// Takes the round trip of the handshake.
    pub(super) fn start(&mut self, ping: Duration) {
        self.window.start(ping);
    }

    /// Ends it because the socket failed, in the way that `why` says.
    pub(super) fn break_off(&mut self, why: String) {
        self.fail(match self.stage {
            ChannelStage::Opening => Reason::FailedToConnect(why),
            _ => Reason::Lost(why),
        });
    }

    pub(super) fn fail(&mut self, reason: Reason) {
        self.end(CloseCause::Network(reason));
    }

    fn end(&mut self, cause: CloseCause) {
        if !self.has_ended() {
            self.cause = Some(cause);
            self.enter(ChannelStage::Ended);
        }
    }

    /// Ends it if it was closed here before there were keys with which to say so.
    pub(super) fn give_up_if_left(&mut self) {
        if matches!(self.stage, ChannelStage::Leaving(_)) {
            self.enter(ChannelStage::Ended);
        }
    }

    pub(super) fn receive(&mut self, record: &[u8], now: Instant) -> Result<(), Malformed> {
        self.received.bytes += record.len();
        if self.side == Side::Listener && self.stage == ChannelStage::Opening {
            self.enter(ChannelStage::Incoming);
        }
        let (mut reader, mut counts) = (Reader::new(record), false);
        while !reader.is_empty() && !self.has_ended() {
            let entry = Entry::decode(&mut reader)?;
            counts |= !matches!(entry, Entry::Receipt { .. });
            self.take_entry(entry, now)?;
        }
        if counts {
            self.receipts.count(record.len(), now);
        }
        Ok(())
    }

    fn take_entry(&mut self, entry: Entry<'_>, now: Instant) -> Result<(), Malformed> {
        use ChannelStage::{Leaving, Lingering, Open, Opening};
        match (entry, &self.stage) {
            (Entry::Close { code, text }, _) => {
                let text = text.into();
                self.end(CloseCause::Peer { code, text });
            }
            (Entry::Receipt { records, held }, stage) => {
                if !matches!(stage, Opening | Leaving(_)) {
                    self.waited = Duration::ZERO;
                }
                self.window.take_receipt(records, held, now)?;
            }
            (Entry::Ping, _) | (_, Lingering(_) | Leaving(_)) => {}
            (Entry::Accept, Opening) => self.enter(Open),
            (Entry::Piece(piece), Open) => self.inbox.push(piece, now)?,
            (Entry::Accept | Entry::Piece(_), _) => {
                return Err(Malformed::Invalid("entry: it is out of turn"));
            }
        }
        Ok(())
    }

    /// Has the receipt that is owed go with the next call of [`next_record`](Self::next_record).
    #[cfg(target_family = "wasm")]
    pub(super) fn hurry_receipt(&mut self) {
        self.receipts.hurry();
    }

    /// How many records have been sent, if a receipt is so late that a page may be too busy to give it.
    pub(super) fn unanswered(&self, now: Instant) -> Option<u64> {
        let since = self.window.awaited_since().filter(|_| self.is_open())?;
        (now >= since + 2 * self.window.ping() + BUSY_AFTER).then(|| self.window.sent_records())
    }

    /// Takes a browser's word that so many records have reached it.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn take_browsers_word(&mut self, records: u64) {
        if self.is_open() {
            self.waited = Duration::ZERO;
            self.window.take_browsers_word(records);
        }
    }

    /// Adds a receipt to `record`, if one is due.
    pub(super) fn next_receipt(&mut self, record: &mut Vec<u8>, now: Instant) {
        self.receipts.append(record, now);
        self.sent.bytes += record.len();
    }

    /// Fills the empty `record` with what should go out next, if anything.
    pub(super) fn next_record(&mut self, record: &mut Vec<u8>, now: Instant) {
        if self.has_ended() {
            return;
        }
        if std::mem::take(&mut self.owes_accept) {
            Entry::Accept.encode(record);
        }
        let is_idle = self.window.awaited_since().is_none();
        let parting = match &self.stage {
            ChannelStage::Leaving(parting) => Some(parting),
            ChannelStage::Lingering(parting) if is_idle && self.lanes.is_empty() => Some(parting),
            _ => None,
        };
        if let Some(Parting { code, text }) = parting {
            Entry::Close { code: *code, text }.encode(record);
            return self.enter(ChannelStage::Ended);
        }
        let reliable_bytes = self.add_pieces(record, now);
        if record.is_empty() && is_idle && self.sent_at.is_none_or(|at| now >= at + KEEPALIVE) {
            Entry::Ping.encode(record);
        }
        if !record.is_empty() {
            self.window.send(record.len(), reliable_bytes, now);
            self.sent_at = Some(now);
        }
        self.next_receipt(record, now);
    }

    /// Returns how many of their bytes are reliable.
    fn add_pieces(&mut self, record: &mut Vec<u8>, now: Instant) -> usize {
        let (room, limit) = (
            self.window.room(),
            self.window.slice_bytes() - RECEIPT_BYTES,
        );
        // A browser stops reading, pings included, once it holds much that its page has not read. So
        // it gets only what an endpoint needs to see that it is alive.
        let is_behind = self.window.is_page_behind();
        let reliable_bytes = match room {
            _ if self.lanes.is_empty() => return 0,
            Room::None => 0,
            _ if is_behind => self.lanes.fill(record, limit, true, now + STALE_AFTER),
            _ => self.lanes.fill(record, limit, room == Room::Urgent, now),
        };
        if room != Room::Any && !self.lanes.is_empty() {
            self.window.note_backlog();
        }
        reliable_bytes
    }

    /// Runs the timers. `obstacle` says what keeps it from opening.
    ///
    /// Returns whether the socket has had its time to close, and should be dropped.
    pub(super) fn tick(&mut self, now: Instant, obstacle: impl FnOnce() -> String) -> bool {
        let gap = now.saturating_duration_since(self.ticked_at);
        self.ticked_at = now;
        self.sent.pass(gap);
        self.received.pass(gap);
        self.lanes.drop_stale(now);
        self.receipts.hurry();
        self.waited += gap.min(MAX_STEP);
        let limit = match self.stage {
            ChannelStage::Leaving(_) | ChannelStage::Ended => return self.waited >= CLOSE_GRACE,
            ChannelStage::Opening => Some(self.connect_timeout),
            // While nothing is read, no receipt can come.
            _ if self.window.awaited_since().is_none() || self.is_full() => {
                self.waited = Duration::ZERO;
                None
            }
            ChannelStage::Lingering(_) => self.timeout.or(Some(TIMEOUT)),
            ChannelStage::Incoming | ChannelStage::Open => self.timeout,
        };
        if limit.is_some_and(|limit| self.waited >= limit) {
            self.fail(match self.stage {
                ChannelStage::Opening => Reason::FailedToConnect(obstacle()),
                _ => Reason::TimedOut,
            });
        }
        false
    }
}

/// A [`Channel`] with two owners. The lock is never held during I/O or encryption.
#[derive(Debug, Clone)]
pub(crate) struct SharedChannel(Arc<Mutex<Channel>>);

impl SharedChannel {
    pub(super) fn new(channel: Channel) -> Self {
        Self(Arc::new(Mutex::new(channel)))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Channel> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Something that has a strong count for as long as the other owner is there.
    pub(super) fn let_go(self) -> Weak<Mutex<Channel>> {
        Arc::downgrade(&self.0)
    }
}
