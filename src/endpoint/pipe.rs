//! Meters what one connection hands to the transport.
//!
//! The transport has one send buffer for all lanes, and can't take a message back. So each class of
//! traffic may fill only its share, which is about what will leave before the next poll and
//! leaves room for the classes above it.

use std::collections::VecDeque;
use std::time::Duration;

use super::delivery::PACKET_BYTES;
use super::flight::Flight;
use super::lanes::{BULK_LANE, CONTROL_LANE, DATAGRAM_BYTES, DATAGRAM_LANE, NOTICE_LANE};
use super::line::{DelayGauge, HEADER_BYTES, LineVerdict, Precedence, SharedLine};
use super::rate::{RateController, Sample};
use crate::transport::{ConnectionId, ConnectionStatus, Delivery, Transport, TransportError};

/// GNS's default, assumed until the transport refuses a message with less in it.
const SEND_BUFFER_BYTES: usize = 512 * 1024;
/// GNS's work on a resend grows with the square of what is in flight. Past about this much, one hiccup
/// can keep its thread resending for seconds.
const MAX_FLIGHT_BYTES: usize = 2560 * 1024;
/// It counts messages too, so past this many small ones in flight, the game's next wait and merge.
const MAX_SMALL_IN_FLIGHT: usize = 128;
const MIN_FEED_BYTES: usize = 16 * 1024;
const FEED_MARGIN: Duration = Duration::from_millis(4);
/// Reading the transport's status is slow, so it is done each poll only past this much traffic.
const BUSY_BYTES: usize = 4096;
/// It also takes a lock that the transport's thread needs for sending.
const MIN_STATUS_INTERVAL: Duration = Duration::from_micros(200);
const AWAITING_ACK_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// Only reliable messages are acknowledged, and without acknowledgements the ping goes stale.
const PING_INTERVAL: Duration = Duration::from_millis(30);
/// A witness of the host's line is asked for an acknowledgement once it has been quiet for this long.
const WITNESS_INTERVAL: Duration = Duration::from_millis(80);
/// After this much quiet its ping is too old to count.
const STALE_AFTER: Duration = Duration::from_millis(300);
/// More of a session's reliable messages than this is a backlog, which can wait for a thin line.
const URGENT_CONTROL_BYTES: usize = 8 * 1024;
const LOSSY_QUALITY: f32 = 0.95;
/// A session's datagrams go first, so past this share of the rate they are dropped, or nothing else
/// would ever go. They may run ahead of it by this long and a poll.
const DATAGRAM_SHARE: f64 = 0.8;
const DATAGRAM_LEAD: Duration = Duration::from_millis(100);

/// Traffic with a share of the send buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Datagram,
    Control,
    Unreliable,
    Reliable,
    Bulk,
}

/// The transport, and what every connection needs beside it to send.
pub(super) struct Outlet<'a> {
    pub(super) transport: &'a mut dyn Transport,
    pub(super) line: &'a mut SharedLine,
    pub(super) now: Duration,
    /// About how long it will be until the next poll.
    pub(super) poll_interval: Duration,
}

#[derive(Debug)]
pub(super) struct Pipe {
    pub(super) connection: ConnectionId,
    rate: RateController,
    flight: Flight,
    gauge: DelayGauge,
    buffer_bytes: usize,
    buffer_judged_at: Duration,
    status: ConnectionStatus,
    sampled_at: Option<Duration>,
    status_read_at: Option<Duration>,
    /// How much of the buffer may be bulk data, and how much that or the game's reliable messages. After
    /// a fall in the rate it is more than their share, and must not lock out the classes above.
    levels: [usize; 2],
    /// For each of the game's small messages in flight, the reliable bytes sent up to its end.
    small_in_flight: VecDeque<u64>,
    reliable_since_status: usize,
    unreliable_since_status: usize,
    sent_at_last_sample: u64,
    /// The same, once the flush that follows a sample is over.
    sent_after_sample: Option<u64>,
    reliable_bytes: u64,
    unreliable_bytes: u64,
    acked_bytes: u64,
    /// Unreliable bytes that the peer says have arrived.
    reported_bytes: u64,
    /// When the peer was last seen to have acknowledged more.
    pub(super) acked_at: Duration,
    /// The same, leaving out the times at which only notices were owed.
    pub(super) data_acked_at: Duration,
    /// The reliable bytes sent up to the end of the last message that was no notice.
    data_until_bytes: u64,
    reliable_sent_at: Duration,
    /// When something was last sent with all before it acknowledged.
    awaiting_since: Duration,
    /// When the datagrams so far will have used up their share of the rate.
    datagrams_until: Duration,
    /// Whether the session's reliable messages were a backlog when room for them was last asked.
    has_control_backlog: bool,
    is_busy: bool,
}

impl Pipe {
    pub(super) fn new(transport: &mut dyn Transport, connection: ConnectionId) -> Self {
        let rate = RateController::new();
        transport.set_send_rate(connection, rate.bytes_per_second());
        let status = transport.status(connection).unwrap_or_default();
        Self {
            connection,
            rate,
            flight: Flight::default(),
            gauge: DelayGauge::new(status.ping),
            buffer_bytes: SEND_BUFFER_BYTES,
            buffer_judged_at: Duration::ZERO,
            status,
            sampled_at: None,
            status_read_at: None,
            levels: [0; 2],
            small_in_flight: VecDeque::new(),
            reliable_since_status: 0,
            unreliable_since_status: 0,
            sent_at_last_sample: 0,
            sent_after_sample: None,
            reliable_bytes: 0,
            unreliable_bytes: 0,
            acked_bytes: 0,
            reported_bytes: 0,
            acked_at: Duration::ZERO,
            data_acked_at: Duration::ZERO,
            data_until_bytes: 0,
            reliable_sent_at: Duration::ZERO,
            awaiting_since: Duration::ZERO,
            datagrams_until: Duration::ZERO,
            has_control_backlog: false,
            is_busy: false,
        }
    }

    pub(super) fn status(&self) -> &ConnectionStatus {
        &self.status
    }

    pub(super) fn sent_bytes(&self) -> u64 {
        self.reliable_bytes + self.unreliable_bytes
    }

    /// Whether everything has left, and all that is reliable was acknowledged.
    pub(super) fn is_drained(&self) -> bool {
        !self.awaits_ack() && self.pending_unreliable() == 0
    }

    pub(super) fn count_arrived(&mut self, unreliable_bytes: u64) {
        self.reported_bytes = self
            .reported_bytes
            .saturating_add(unreliable_bytes)
            .min(self.unreliable_bytes);
    }

    pub(super) fn needs_ping(&self, now: Duration) -> bool {
        self.is_busy && now - self.reliable_sent_at >= PING_INTERVAL
    }

    /// Tells the line what this connection's ping says of it, unless that is stale after `quiet`.
    /// Returns whether a probe should keep it fresh.
    pub(super) fn testify(&mut self, outlet: &mut Outlet<'_>, quiet: Duration) -> bool {
        if self.status_read_at != Some(outlet.now) {
            self.read_status(outlet);
        }
        if quiet.min(outlet.now - self.acked_at) < STALE_AFTER {
            let quality = self.status.remote_quality;
            let is_lossy = quality.is_some_and(|it| it < LOSSY_QUALITY);
            outlet.line.hear(&self.gauge, is_lossy);
        }
        quiet.min(outlet.now - self.reliable_sent_at) >= WITNESS_INTERVAL
    }

    pub(super) fn follow(&mut self, verdict: LineVerdict) {
        verdict.apply(&mut self.gauge);
    }

    fn awaits_ack(&self) -> bool {
        self.acked_bytes < self.reliable_bytes
    }

    fn pending_reliable(&self) -> usize {
        self.status.pending_reliable_bytes + self.reliable_since_status
    }

    fn pending_unreliable(&self) -> usize {
        self.status.pending_unreliable_bytes + self.unreliable_since_status
    }

    /// Once a poll: reads the status if it is due or `urgent`, and steers the rate by it.
    pub(super) fn tick(&mut self, outlet: &mut Outlet<'_>, urgent: bool) {
        let recent_bytes = (self.sent_bytes() - self.sent_at_last_sample) as usize;
        let waiting = self.status.pending_reliable_bytes + self.status.pending_unreliable_bytes;
        let since_sample = self.sampled_at.map_or(Duration::MAX, |at| outlet.now - at);

        let interval = if self.awaits_ack() {
            AWAITING_ACK_INTERVAL
        } else {
            IDLE_INTERVAL
        };
        let has_traffic = recent_bytes >= BUSY_BYTES || waiting > DATAGRAM_BYTES;
        self.is_busy = has_traffic && since_sample <= AWAITING_ACK_INTERVAL;
        let is_due =
            (has_traffic && since_sample >= MIN_STATUS_INTERVAL) || since_sample >= interval;
        if !(urgent || is_due) {
            return;
        }
        self.read_status(outlet);
        (self.sampled_at, self.sent_at_last_sample) = (Some(outlet.now), self.sent_bytes());
        self.steer(outlet);
        // A transport can refuse for a passing cause, too.
        if outlet.now - self.buffer_judged_at >= IDLE_INTERVAL {
            self.buffer_bytes = SEND_BUFFER_BYTES.min(4 * self.buffer_bytes);
            self.buffer_judged_at = outlet.now;
        }
    }

    fn steer(&mut self, outlet: &mut Outlet<'_>) {
        let (now, unacked_bytes) = (outlet.now, self.status.unacked_reliable_bytes);
        let waiting = (self.pending_reliable() + self.pending_unreliable()) as u64;
        // Had the queue run empty since the last sample, it could hold only what came later.
        let added_later = self.sent_bytes() - self.sent_after_sample.take().unwrap_or(0);
        let backlogged = waiting > added_later + DATAGRAM_BYTES as u64;
        let before = self.rate.bytes_per_second();
        self.rate.observe(Sample {
            now,
            ping: self.status.ping,
            ping_floor: self.gauge.floor(),
            wobble: self.gauge.wobble(),
            shared_queue: outlet.line.queue(),
            flight_time: self.flight.observe(
                now,
                backlogged.then_some(before),
                self.acked_bytes,
                unacked_bytes,
            ),
            departed_bytes: self.sent_bytes().saturating_sub(waiting),
            unacked_bytes,
            delivered_bytes: self.acked_bytes + self.reported_bytes,
            silence: if self.awaits_ack() {
                now - self.acked_at.max(self.awaiting_since)
            } else {
                Duration::ZERO
            },
            backlogged,
        });
        let rate = self.rate.bytes_per_second();
        if rate != before {
            outlet.transport.set_send_rate(self.connection, rate);
        }
    }

    fn read_status(&mut self, outlet: &mut Outlet<'_>) {
        self.status_read_at = Some(outlet.now);
        let Some(status) = outlet.transport.status(self.connection) else {
            return;
        };
        self.status = status;
        let waiting = status.pending_reliable_bytes + status.pending_unreliable_bytes;
        let packet_time = PACKET_BYTES / f64::from(self.rate.bytes_per_second());
        let own_step = if waiting > DATAGRAM_BYTES {
            packet_time
        } else {
            0.0
        };
        self.gauge.observe(outlet.now, status.ping, own_step);
        self.levels = self
            .levels
            .map(|level| level.min(status.pending_reliable_bytes));
        (self.reliable_since_status, self.unreliable_since_status) = (0, 0);
        // The transport counts its own headers too, so this can dip; it rises only by acknowledgements.
        let outstanding = status.pending_reliable_bytes + status.unacked_reliable_bytes;
        let acked = self.reliable_bytes.saturating_sub(outstanding as u64);
        if acked > self.acked_bytes {
            if self.acked_bytes < self.data_until_bytes {
                self.data_acked_at = outlet.now;
            }
            (self.acked_bytes, self.acked_at) = (acked, outlet.now);
            while self
                .small_in_flight
                .pop_front_if(|end| *end <= acked)
                .is_some()
            {}
        }
    }

    pub(super) fn end_flush(&mut self) {
        self.sent_after_sample.get_or_insert(self.sent_bytes());
    }

    /// How many more bytes of `class` the transport should get now.
    pub(super) fn room(&mut self, outlet: &mut Outlet<'_>, class: Class, wanted: usize) -> usize {
        let lead = self.datagrams_until.saturating_sub(outlet.now);
        match class {
            Class::Datagram if lead > DATAGRAM_LEAD + outlet.poll_interval => return 0,
            Class::Control => self.has_control_backlog = wanted > URGENT_CONTROL_BYTES,
            _ => {}
        }
        let precedence = match class {
            Class::Datagram => Precedence::Play,
            Class::Control if !self.has_control_backlog => Precedence::Play,
            Class::Control | Class::Unreliable | Class::Reliable => Precedence::Messages,
            Class::Bulk => Precedence::Transfers,
        };
        match self.own_room(outlet, class, wanted) {
            // The line is asked only if it alone could be in the way.
            room if wanted == 0 || room < wanted.min(DATAGRAM_BYTES) => room,
            room => room.min(outlet.line.room(precedence)),
        }
    }

    fn own_room(&mut self, outlet: &mut Outlet<'_>, class: Class, wanted: usize) -> usize {
        let room = self.known_room(outlet.poll_interval, class, wanted);
        if room >= wanted
            || self
                .status_read_at
                .is_some_and(|at| outlet.now - at < MIN_STATUS_INTERVAL)
        {
            return room;
        }
        self.read_status(outlet);
        self.known_room(outlet.poll_interval, class, wanted)
    }

    fn known_room(&self, poll_interval: Duration, class: Class, wanted: usize) -> usize {
        let is_small = class == Class::Reliable && wanted < DATAGRAM_BYTES;
        if is_small && self.small_in_flight.len() >= MAX_SMALL_IN_FLIGHT {
            return 0;
        }
        let rate = self.rate.bytes_per_second().max(self.status.send_rate);
        let bytes_in = |time: Duration| (f64::from(rate) * time.as_secs_f64()) as usize;
        let eighth = self.buffer_bytes / 8;
        // GNS sends all that it holds at once after a late wake-up, which overflows the receiver's
        // socket. So it gets more than a little only if the next poll is far off.
        let most = if poll_interval < FEED_MARGIN {
            2 * eighth
        } else {
            4 * eighth
        };
        let feed = bytes_in(2 * poll_interval + FEED_MARGIN)
            .max(MIN_FEED_BYTES)
            .min(most);
        let share = feed.min(eighth);
        let (reliable, unreliable) = (self.pending_reliable(), self.pending_unreliable());
        let [bulk_level, reliable_level] = self.levels;
        let (limit, used) = match class {
            Class::Datagram => (share + eighth / 2, unreliable),
            Class::Unreliable => (share, unreliable),
            Class::Control => (feed.max(bulk_level.max(reliable_level) + share), reliable),
            Class::Reliable => (feed.max(bulk_level + share), reliable),
            Class::Bulk => (feed, reliable),
        };
        // What is in flight comes back into the buffer if it is lost, so that has a limit too.
        let flight_time = self
            .status
            .ping
            .saturating_mul(2)
            .saturating_add(AWAITING_ACK_INTERVAL);
        let flight_limit = match class {
            Class::Bulk => bytes_in(flight_time).min(MAX_FLIGHT_BYTES - SEND_BUFFER_BYTES),
            Class::Reliable => MAX_FLIGHT_BYTES,
            _ => usize::MAX,
        };
        limit.saturating_sub(
            used + self
                .status
                .unacked_reliable_bytes
                .saturating_sub(flight_limit),
        )
    }

    /// Whether the transport took the message.
    pub(super) fn send(
        &mut self,
        outlet: &mut Outlet<'_>,
        lane: u8,
        delivery: Delivery,
        bytes: &[u8],
    ) -> bool {
        let sent = outlet
            .transport
            .send(self.connection, lane, delivery, bytes);
        match (sent, delivery) {
            (Ok(()), Delivery::Reliable) => {
                if !self.awaits_ack() {
                    self.awaiting_since = outlet.now;
                }
                self.reliable_since_status += bytes.len();
                self.reliable_bytes += bytes.len() as u64;
                self.reliable_sent_at = outlet.now;
                if lane != NOTICE_LANE {
                    self.data_until_bytes = self.reliable_bytes;
                }
                if (CONTROL_LANE + 1..BULK_LANE).contains(&lane) && bytes.len() < DATAGRAM_BYTES {
                    self.small_in_flight.push_back(self.reliable_bytes);
                }
                if lane > CONTROL_LANE {
                    self.levels[usize::from(lane != BULK_LANE)] = self.pending_reliable();
                }
            }
            (Ok(()), Delivery::Unreliable) => {
                self.unreliable_since_status += bytes.len();
                self.unreliable_bytes += bytes.len() as u64;
            }
            (Err(TransportError::BufferFull), _) => {
                self.read_status(outlet);
                let held = self.pending_reliable() + self.pending_unreliable() + bytes.len() / 2;
                self.buffer_bytes = self.buffer_bytes.min(held.max(MIN_FEED_BYTES));
                self.buffer_judged_at = outlet.now;
                return false;
            }
            // The transport reports a connection that it has lost by an event.
            (Err(_), _) => return false,
        }
        if lane == DATAGRAM_LANE {
            let rate = self.rate.bytes_per_second().max(self.status.send_rate);
            let time = (bytes.len() + HEADER_BYTES) as f64 / (DATAGRAM_SHARE * f64::from(rate));
            self.datagrams_until =
                self.datagrams_until.max(outlet.now) + Duration::from_secs_f64(time);
        }
        let precedence = match lane {
            BULK_LANE => Precedence::Transfers,
            CONTROL_LANE if self.has_control_backlog => Precedence::Messages,
            ..=CONTROL_LANE => Precedence::Play,
            _ => Precedence::Messages,
        };
        outlet.line.spend(precedence, bytes.len());
        true
    }
}
