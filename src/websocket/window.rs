//! Keeps TCP's one queue short, by limiting what is under way.
//!
//! Left alone, TCP fills every buffer on the path, and an input then waits behind seconds of a download.
//! So only as many bytes may lack a receipt as the path holds, plus a short queue. The receipts come from
//! the peer itself, so that covers the kernels' buffers, a router's and a proxy's alike.

use std::collections::VecDeque;
use std::time::Duration;

use web_time::Instant;

use super::entry::MAX_RECORD_BYTES;
use crate::wire::Malformed;

/// The queue that a busy connection keeps, so that the path never runs dry.
const TARGET_QUEUE: Duration = Duration::from_millis(16);
const MIN_LIMIT: usize = 4 * 1024;
const FIRST_LIMIT: usize = 16 * 1024;
const MAX_LIMIT: usize = 4 << 20;
/// What the most urgent lanes may send past the limit, so that they never wait for a receipt.
const URGENT_BYTES: usize = 8 * 1024;
/// About one packet.
const MIN_SLICE_BYTES: usize = 1200;
/// What a record counts besides its entries: its tag, and the headers of WebSocket, TCP and IP.
const RECORD_COST: usize = 80;
/// What one round can make of the limit.
const MAX_GROWTH: f64 = 1.5;
const MAX_CUT: f64 = 0.25;
/// The share of what the path holds at which a queue is drained.
const DRAIN: f64 = 0.8;
/// After this many rounds without a queue, the path is likely to be much wider than the limit.
const CALM_ROUNDS: u64 = 4;
const MIN_ROUND: Duration = Duration::from_millis(25);
/// The path's own delay is the least of this long and the span before.
const BASE_SPAN: Duration = Duration::from_secs(5);

#[derive(Debug)]
struct Sent {
    bytes: usize,
    reliable_bytes: usize,
    urgent_bytes: usize,
    at: Instant,
    limit: usize,
}

/// The time until a record that was sent after its start has a receipt.
#[derive(Debug)]
struct WindowRound {
    began_at: Instant,
    least_trip: Duration,
    /// The limit under which the record with that trip was sent.
    limit_of_least: usize,
    most_trip: Duration,
    most_bytes: usize,
    was_limited: bool,
}

impl WindowRound {
    fn new(now: Instant) -> Self {
        Self {
            began_at: now,
            least_trip: Duration::MAX,
            limit_of_least: 0,
            most_trip: Duration::ZERO,
            most_bytes: 0,
            was_limited: false,
        }
    }
}

/// What may be sent now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Any,
    Urgent,
    None,
}

#[derive(Debug)]
pub(super) struct Window {
    flight: VecDeque<Sent>,
    arrived_records: u64,
    receipted_records: u64,
    bytes: usize,
    reliable_bytes: usize,
    /// Those that were sent past the limit.
    urgent_bytes: usize,
    limit: usize,
    limit_before_drain: Option<usize>,
    /// Rounds in a row that met the limit and found no queue.
    calm_rounds: u64,
    round: WindowRound,
    ping: Duration,
    jitter: Duration,
    /// The least round trip of the last span and of this one, and when this one began.
    bases: [Duration; 2],
    span_began_at: Instant,
}

impl Window {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            flight: VecDeque::new(),
            arrived_records: 0,
            receipted_records: 0,
            bytes: 0,
            reliable_bytes: 0,
            urgent_bytes: 0,
            limit: FIRST_LIMIT,
            limit_before_drain: None,
            calm_rounds: CALM_ROUNDS,
            round: WindowRound::new(now),
            ping: Duration::ZERO,
            jitter: Duration::ZERO,
            bases: [Duration::MAX; 2],
            span_began_at: now,
        }
    }

    /// Takes the round trip of the handshake.
    pub(super) fn start(&mut self, ping: Duration) {
        self.ping = ping;
        self.bases[1] = ping;
    }

    pub(super) fn ping(&self) -> Duration {
        self.ping
    }

    pub(super) fn jitter(&self) -> Duration {
        self.jitter
    }

    pub(super) fn reliable_bytes(&self) -> usize {
        self.reliable_bytes
    }

    pub(super) fn bytes_per_second(&self) -> u32 {
        (self.limit as f64 / self.ping.max(TARGET_QUEUE).as_secs_f64()) as u32
    }

    /// When the oldest record without a receipt was sent.
    pub(super) fn awaited_since(&self) -> Option<Instant> {
        self.flight.front().map(|sent| sent.at)
    }

    pub(super) fn room(&self) -> Room {
        // What went past the limit doesn't count, or the urgent lanes could keep the others out.
        if self.bytes - self.urgent_bytes < self.limit {
            Room::Any
        } else if self.urgent_bytes < URGENT_BYTES {
            Room::Urgent
        } else {
            Room::None
        }
    }

    /// How large a record should be. One is of no use until all of it has come.
    pub(super) fn slice_bytes(&self) -> usize {
        (self.limit / 16).clamp(MIN_SLICE_BYTES, MAX_RECORD_BYTES)
    }

    /// Notes that the limit holds something back.
    pub(super) fn note_backlog(&mut self) {
        self.round.was_limited = true;
    }

    pub(super) fn send(&mut self, record_bytes: usize, reliable_bytes: usize, now: Instant) {
        let bytes = record_bytes + RECORD_COST;
        let urgent_bytes = if self.room() == Room::Any { 0 } else { bytes };
        self.flight.push_back(Sent {
            bytes,
            reliable_bytes,
            urgent_bytes,
            at: now,
            limit: self.limit,
        });
        self.bytes += bytes;
        self.reliable_bytes += reliable_bytes;
        self.urgent_bytes += urgent_bytes;
        self.round.most_bytes = self.round.most_bytes.max(self.bytes);
    }

    /// How many records have been sent in all.
    pub(super) fn sent_records(&self) -> u64 {
        self.arrived_records + self.flight.len() as u64
    }

    /// Notes that so many records have arrived in all. Returns the last of them, if that is news.
    fn release(&mut self, records: u64) -> Option<Sent> {
        let mut last = None;
        while self.arrived_records < records
            && let Some(sent) = self.flight.pop_front()
        {
            self.arrived_records += 1;
            self.bytes -= sent.bytes;
            self.reliable_bytes -= sent.reliable_bytes;
            self.urgent_bytes -= sent.urgent_bytes;
            last = Some(sent);
        }
        last
    }

    /// Takes a browser's word that so many records have reached it.
    #[cfg(not(target_family = "wasm"))]
    pub(super) fn take_browsers_word(&mut self, records: u64) {
        self.release(records);
    }

    /// Whether the peer's browser holds records that its page has not read.
    pub(super) fn is_page_behind(&self) -> bool {
        self.receipted_records < self.arrived_records
    }

    pub(super) fn take_receipt(
        &mut self,
        records: u64,
        held: Duration,
        now: Instant,
    ) -> Result<(), Malformed> {
        if records <= self.receipted_records || records > self.sent_records() {
            return Err(Malformed::Invalid("receipt"));
        }
        // The time for which a page was busy is no delay of the path.
        let is_timed = !self.is_page_behind();
        self.receipted_records = records;
        if let Some(sent) = self.release(records).filter(|_| is_timed) {
            let trip = now.saturating_duration_since(sent.at).saturating_sub(held);
            if trip <= self.round.least_trip {
                self.round.least_trip = trip;
                self.round.limit_of_least = sent.limit;
            }
            self.round.most_trip = self.round.most_trip.max(trip);
            if sent.at >= self.round.began_at && now >= self.round.began_at + MIN_ROUND {
                self.end_round(now);
            }
        }
        Ok(())
    }

    fn end_round(&mut self, now: Instant) {
        let round = std::mem::replace(&mut self.round, WindowRound::new(now));
        self.ping = round.least_trip;
        self.jitter = (round.most_trip - round.least_trip).max(self.jitter * 7 / 8);
        self.bases[1] = self.bases[1].min(self.ping);
        if let Some(limit) = self.limit_before_drain.take() {
            self.limit = limit;
        } else if now >= self.span_began_at + BASE_SPAN {
            // Our own queue must not pass for the path's delay, so each span starts by draining it.
            if round.was_limited {
                self.limit_before_drain = Some(self.limit);
                let path_share = self.base().div_duration_f64(self.ping);
                self.limit = (self.limit as f64 * path_share * DRAIN) as usize;
            }
            self.span_began_at = now;
            self.bases = [self.bases[1], Duration::MAX];
        } else {
            self.steer(&round);
        }
        self.limit = self.limit.clamp(MIN_LIMIT, MAX_LIMIT);
    }

    fn base(&self) -> Duration {
        self.bases[0].min(self.bases[1])
    }

    fn steer(&mut self, round: &WindowRound) {
        let queue = self.ping - self.base();
        // So many bytes took `ping` to get through, so this many take the time that we want.
        let share = (self.base() + TARGET_QUEUE).div_duration_f64(self.ping);
        let fitting = round.limit_of_least.min(round.most_bytes) as f64 * share;
        let limit = self.limit as f64;
        let next = if queue >= TARGET_QUEUE / 2 {
            self.calm_rounds = 0;
            if !round.was_limited && queue < 2 * TARGET_QUEUE {
                return;
            }
            fitting.max(limit * MAX_CUT)
        } else if round.was_limited {
            self.calm_rounds += 1;
            // A step shows in the ping only a round later, so a bold one is followed by a small one.
            let is_bold = self.calm_rounds >= CALM_ROUNDS && self.calm_rounds.is_multiple_of(2);
            if is_bold {
                f64::MAX
            } else {
                fitting.max(limit)
            }
        } else {
            return;
        };
        self.limit = next.min(limit * MAX_GROWTH) as usize;
    }
}
