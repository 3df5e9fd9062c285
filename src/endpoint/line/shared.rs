//! Counts what all connections send, and shares out what the line can take.

use std::time::Duration;

use super::allowance::Allowance;
use super::bucket::TokenBucket;
use super::gauge::DelayGauge;
use super::scavenger::{LineRound, Scavenger};
use super::survey::Survey;
use crate::endpoint::lanes::DATAGRAM_BYTES;

/// The most connections whose pings are read in a round.
pub(crate) const MAX_WITNESSES: usize = 9;
const ROUND: Duration = Duration::from_millis(45);
/// IP, UDP and GNS add about this much to each packet.
pub(crate) const HEADER_BYTES: usize = 63;
const PAYLOAD_BYTES: usize = 1200;
/// A line in use has this much queue anyway, besides one packet.
const TOLERANCE: f64 = 0.012;
/// Rates are averaged over about this long.
const RATE_SPAN: f64 = 0.15;
/// Less than this fills no line.
const LIGHT_RATE: f64 = 8000.0;
/// Messages and transfers get this much even if a match takes the whole line, so that nothing times out.
const TRICKLE_RATE: f64 = 6000.0;
/// How often a delay that was put down to the route is questioned, while packets are being lost.
const DOUBT_INTERVAL: f64 = 10.0;

/// Transfers that are held back this long, while less than this is sent, yield to a delay that is no queue.
/// One that comes and goes never lasts for the allowance to find that out.
const STARVED_TIME: f64 = 8.0;
const STARVED_RATE: f64 = 14_000.0;
const WARY_TIME: Duration = Duration::from_secs(10);

/// Who gives way to whom.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precedence {
    /// Never held back here. A session fits it to the [allowance](SharedLine::allowance) by itself.
    Play,
    Messages,
    Transfers,
}

/// What a round means for every connection's gauge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineVerdict {
    /// There is no common queue, so what delay a connection has is its own.
    Clear,
    Queued,
    /// Sending less changed nothing: the route is longer.
    Rerouted,
    /// That may have been a queue which even the least traffic kept full.
    Doubted,
}

impl LineVerdict {
    pub(crate) fn apply(self, gauge: &mut DelayGauge) {
        match self {
            Self::Clear if gauge.queue() > 4.0 * TOLERANCE => gauge.rebase(0.02),
            Self::Clear | Self::Queued => {}
            Self::Rerouted => gauge.rebase(1.0),
            Self::Doubted => gauge.doubt(),
        }
    }
}

/// Traffic of one kind: its bytes in this round, and its recent rate.
#[derive(Debug, Default)]
struct Flow {
    bytes: f64,
    rate: f64,
}

impl Flow {
    fn end_round(&mut self, length: f64) -> f64 {
        let rate = std::mem::take(&mut self.bytes) / length;
        self.rate += (rate - self.rate) * length / (length + RATE_SPAN);
        self.rate
    }
}

#[derive(Debug)]
pub(crate) struct SharedLine {
    /// With one connection, the line can't be told from the path.
    is_shared: bool,
    connections: usize,
    /// Until then a lone connection's transfers start as gently as if the line were shared.
    wary_until: Duration,
    refilled_at: Duration,
    judged_at: Duration,
    bulk: Flow,
    others: Flow,
    /// The queue and the ping of each witness in this round.
    readings: Vec<(f64, f64)>,
    lossy_witnesses: usize,
    /// The common queue in the last round.
    last_reading: f64,
    survey: Option<Survey>,
    since_doubt: f64,
    starved_for: f64,
    scavenger: Scavenger,
    allowance: Allowance,
    for_transfers: TokenBucket,
    for_messages: TokenBucket,
    trickle: TokenBucket,
    was_refused: bool,
    has_served: bool,
}

impl SharedLine {
    pub(crate) fn new() -> Self {
        Self {
            is_shared: false,
            connections: 0,
            wary_until: Duration::ZERO,
            refilled_at: Duration::ZERO,
            judged_at: Duration::ZERO,
            bulk: Flow::default(),
            others: Flow::default(),
            readings: Vec::with_capacity(MAX_WITNESSES),
            lossy_witnesses: 0,
            last_reading: 0.0,
            survey: None,
            since_doubt: 0.0,
            starved_for: 0.0,
            scavenger: Scavenger::new(),
            allowance: Allowance::default(),
            for_transfers: TokenBucket::default(),
            for_messages: TokenBucket::default(),
            trickle: TokenBucket::default(),
            was_refused: false,
            has_served: false,
        }
    }

    /// The rate that all but transfers must keep to, if the line has been too thin for them lately.
    pub(crate) fn allowance(&self) -> Option<u32> {
        self.allowance.rate().map(|rate| rate as u32)
    }

    pub(crate) fn holds_transfers_back(&self) -> bool {
        self.is_shared && self.scavenger.is_held_back()
    }

    /// The part of every connection's ping that is the host's own queue.
    pub(crate) fn queue(&self) -> Duration {
        Duration::from_secs_f64(self.last_reading)
    }

    /// Whether enough is sent for the pings to be worth keeping fresh.
    pub(crate) fn is_in_use(&self) -> bool {
        self.bulk.rate + self.others.rate > LIGHT_RATE
            || self.scavenger.is_busy()
            || self.allowance.rate().is_some()
    }

    /// Once a poll. Returns whether a round is due: [`hear`](Self::hear) witnesses, then
    /// [`judge`](Self::judge).
    pub(crate) fn begin_poll(&mut self, now: Duration) -> bool {
        let elapsed = (now - std::mem::replace(&mut self.refilled_at, now)).as_secs_f64();
        let allowance = self.allowance.rate();
        let total = self.scavenger.total().min(allowance.unwrap_or(f64::MAX));
        self.for_transfers.refill(total, elapsed);
        self.for_messages.refill(allowance.unwrap_or(0.0), elapsed);
        self.trickle.refill(TRICKLE_RATE, elapsed);
        now - self.judged_at >= ROUND
    }

    pub(crate) fn hear(&mut self, gauge: &DelayGauge, is_lossy: bool) {
        self.readings.push((gauge.queue(), gauge.ping()));
        self.lossy_witnesses += usize::from(is_lossy);
    }

    /// Ends a round with so many `connections`. A silent one counts, since it may be about to return.
    pub(crate) fn judge(&mut self, now: Duration, connections: usize) -> LineVerdict {
        let length = (now - std::mem::replace(&mut self.judged_at, now)).as_secs_f64();
        let is_lossy = 2 * std::mem::take(&mut self.lossy_witnesses) > self.readings.len();
        let (reading, ping) = self.take_majority();
        // A stall, as Wi-Fi has, shows in one round only.
        let queue = reading.min(std::mem::replace(&mut self.last_reading, reading));
        let bytes = self.bulk.bytes + self.others.bytes;
        let (bulk, others) = (self.bulk.end_round(length), self.others.end_round(length));
        let tolerance = TOLERANCE + (PAYLOAD_BYTES as f64 / (bulk + others + 1.0)).min(0.01);
        let queue = Some(queue).filter(|&queue| queue > tolerance);
        if let Some(survey) = &mut self.survey {
            survey.add(bytes, length);
        } else if queue.is_some() {
            self.survey = Some(Survey::begin(bulk + others));
        }
        let survey = self.survey.take_if(|_| queue.is_none());
        let round = LineRound {
            length: length.min(0.25),
            queue,
            width: survey.map(|it| it.finish(bulk + others, ping)),
            ping,
            bulk,
            others,
        };
        // A download whose first burst broke its connection would break the next in the same way.
        if std::mem::replace(&mut self.connections, connections) > 0
            && connections == 0
            && self.scavenger.is_busy()
        {
            self.wary_until = now + WARY_TIME;
            self.scavenger.restart();
        }
        self.is_shared = connections > 1 || now < self.wary_until;
        self.since_doubt += length;
        let was_refused = std::mem::take(&mut self.was_refused);
        (self.scavenger).judge(&round, was_refused, self.allowance.rate());
        self.starved_for = match self.scavenger.is_busy() && bulk + others < STARVED_RATE {
            true => self.starved_for + round.length,
            false => 0.0,
        };
        let is_starved = self.starved_for > STARVED_TIME;
        if self.allowance.judge(&round, is_lossy) || is_starved || !self.is_shared {
            self.starved_for = 0.0;
            self.allowance = Allowance::default();
            self.scavenger.restart();
            self.last_reading = 0.0;
            self.since_doubt = 0.0;
            LineVerdict::Rerouted
        } else if round.queue.is_some() {
            LineVerdict::Queued
        } else if is_lossy && self.since_doubt > DOUBT_INTERVAL {
            self.since_doubt = 0.0;
            LineVerdict::Doubted
        } else {
            LineVerdict::Clear
        }
    }

    /// The queue that more than half of the witnesses have, and at least two, and that one's ping.
    fn take_majority(&mut self) -> (f64, f64) {
        self.readings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let majority = match self.readings.len() {
            0 | 1 => (0.0, 0.0),
            count => self.readings[(count - 1) / 2],
        };
        self.readings.clear();
        majority
    }

    /// How many bytes of this kind may be handed to the transport now.
    pub(crate) fn room(&mut self, precedence: Precedence) -> usize {
        let bytes = match precedence {
            Precedence::Transfers if self.is_shared => self.for_transfers.bytes(),
            Precedence::Messages if self.allowance.rate().is_some() => self.for_messages.bytes(),
            _ => return usize::MAX,
        };
        if bytes > 0.0 || self.trickle.bytes() > 0.0 {
            self.has_served = true;
            return (bytes as usize).max(DATAGRAM_BYTES);
        }
        self.was_refused |= precedence == Precedence::Transfers;
        0
    }

    /// Whether rationed room was given since the last call, so that another connection is next in turn.
    pub(crate) fn take_turn(&mut self) -> bool {
        std::mem::take(&mut self.has_served)
    }

    /// Counts a message that the transport took.
    pub(crate) fn spend(&mut self, precedence: Precedence, len: usize) {
        let bytes = (len + HEADER_BYTES * len.div_ceil(PAYLOAD_BYTES)) as f64;
        self.for_transfers.spend(bytes);
        if precedence != Precedence::Play {
            self.trickle.spend(bytes);
        }
        if precedence == Precedence::Transfers {
            self.bulk.bytes += bytes;
        } else {
            self.others.bytes += bytes;
            self.for_messages.spend(bytes);
        }
    }
}
