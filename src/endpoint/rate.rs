//! Congestion control: picks the rate at which the transport sends.
//!
//! The rate is judged once a round trip, and grows while it is used. When delay or loss rises above what
//! the path has of itself, the rate backs off to below what is getting through, until the queue is gone,
//! and then resumes just under it. Delay or loss that backing off doesn't cure is not ours, so it
//! becomes the path's baseline.
//!
//! Rates are in bytes a second and times in seconds.

use std::time::Duration;

use super::delivery::{Goodput, LossDetector, PACKET_BYTES, WORST_YIELD};

const INITIAL_RATE: f64 = 512.0 * 1024.0;
const MIN_RATE: f64 = 24.0 * 1024.0;
const MAX_RATE: f64 = 100.0 * 1024.0 * 1024.0;
/// The rate grows up to this many times what is sent, so bursts leave quickly and no more.
const HEADROOM: f64 = 2.5;
/// GNS holds an acknowledgement back for up to this long.
const MIN_ROUND: f64 = 0.05;
/// The share of the path's capacity at which the rate backs off at least, and at which it resumes.
const BACKOFF: f64 = 0.85;
const RESUME: f64 = 0.93;
/// Growth a second just after backing off, on a path of 50 ms.
const CAUTIOUS_GROWTH: f64 = 0.12;
/// With no congestion for this long the path has probably widened, and growth speeds up.
const CAUTIOUS_TIME: f64 = 1.5;
/// No acknowledgement for this much longer than usual is an outage.
const OUTAGE_AFTER: f64 = 0.4;
/// After this much longer, little is sent again, so that peers who have crashed don't fill a thin line.
const GONE_AFTER: f64 = 1.5;
const GONE_RATE: f64 = 6.0 * 1024.0;
/// After this many cuts that leave the delay as it was, the delay is the path's own.
const FUTILE_CUTS: u32 = 3;
/// How far above its baseline jitter takes the ping, in units of its wobble.
const WOBBLES: f64 = 4.5;

/// What the transport's status said at the start of one poll.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sample {
    pub(super) now: Duration,
    pub(super) ping: Duration,
    /// The least ping that is no luck, and the size of the ping's jitter, in seconds.
    pub(super) ping_floor: f64,
    pub(super) wobble: f64,
    /// The part of the ping that all connections have. Curing that is the line's job.
    pub(super) shared_queue: Duration,
    /// A lower bound on the round trip that is fresher than the ping.
    pub(super) flight_time: Option<Duration>,
    /// All bytes that have left the transport's queue. Those found lost go back into it.
    pub(super) departed_bytes: u64,
    pub(super) unacked_bytes: usize,
    /// All bytes that were acknowledged or, if unreliable, reported.
    pub(super) delivered_bytes: u64,
    /// For how long an acknowledgement has been awaited in vain.
    pub(super) silence: Duration,

    /// Whether bytes have waited ever since the last sample, so that the rate alone held them back.
    pub(super) backlogged: bool,
}

#[derive(Debug)]
struct OpenRound {
    start: Sample,
    backlogged: bool,
    flight_time: Option<Duration>,
}

#[derive(Debug)]
struct Round {
    ended_at: f64,
    length: f64,
    delay: f64,
    /// The rate that was achieved, less what was found lost.
    sent: f64,
    backlogged: bool,
    /// Too little traffic to have caused a queue.
    is_light: bool,
}

/// The time from a sign of congestion until it is cured.
#[derive(Debug, Clone, Copy)]
struct Backoff {
    rate_before: f64,
    was_starting: bool,
    /// What the path last carried while it was congested and our backlog kept it so.
    goodput: Option<f64>,
    /// The most that the path was measured to carry, and whether some cut went without a measurement.
    best_capacity: f64,
    has_guessed: bool,
    peak_queue: f64,
    saw_loss: bool,
    /// Cuts in a row that left the delay at about `steady_delay`.
    futile_cuts: u32,
    steady_delay: f64,
    /// Until then, what is measured was sent before the last cut.
    shows_at: f64,
}

#[derive(Debug)]
pub(super) struct RateController {
    rate: f64,
    /// The rate doubles again and again until the first sign of congestion.
    is_starting: bool,
    base_delay: f64,
    wobble: f64,
    loss: LossDetector,
    goodput: Goodput,
    /// Time without congestion, scaled by how quickly the path gives feedback.
    calm_time: f64,
    /// For how long the connection has used most of its rate.
    busy_time: f64,
    backoff: Option<Backoff>,
    round: Option<OpenRound>,
    /// While nothing at all is acknowledged, the rate from before.
    outage: Option<f64>,
    /// Until then, the measurements still show the last outage.
    recovered_at: f64,
}

impl RateController {
    pub(super) fn new() -> Self {
        Self {
            rate: INITIAL_RATE,
            is_starting: true,
            base_delay: f64::MAX,
            wobble: 0.0,
            loss: LossDetector::new(),
            goodput: Goodput::new(),
            calm_time: 0.0,
            busy_time: 0.0,
            backoff: None,
            round: None,
            outage: None,
            recovered_at: 0.0,
        }
    }

    pub(super) fn bytes_per_second(&self) -> u32 {
        self.rate as u32
    }

    pub(super) fn observe(&mut self, sample: Sample) {
        self.base_delay = (self.base_delay.min(sample.ping.as_secs_f64())).max(sample.ping_floor);
        self.wobble = sample.wobble;
        self.goodput.observe(
            sample.now.as_secs_f64(),
            sample.delivered_bytes,
            self.base_delay,
        );
        if !self.sits_out_outage(sample)
            && let Some(round) = self.end_round(sample)
        {
            self.judge(&round);
            self.rate = self.rate.clamp(MIN_RATE, MAX_RATE);
        }
    }

    /// A path that carries nothing for a while, as Wi-Fi does, says nothing about its width.
    fn sits_out_outage(&mut self, sample: Sample) -> bool {
        let (now, round_trip) = (sample.now.as_secs_f64(), sample.ping.as_secs_f64());
        if sample.silence.as_secs_f64() > 2.0 * round_trip + OUTAGE_AFTER {
            let rate = self
                .backoff
                .take()
                .map_or(self.rate, |backoff| backoff.rate_before);
            self.outage.get_or_insert(rate);
            let is_gone = sample.silence.as_secs_f64() > 2.0 * round_trip + GONE_AFTER;
            self.rate = if is_gone { GONE_RATE } else { MIN_RATE };
        } else if let Some(rate) = self.outage.take() {
            // Should our rate have caused the outage, each repeat lowers it further.
            self.rate = (rate * 0.7).max(rate.min(INITIAL_RATE / 2.0));
            self.recovered_at = now + 2.0 * self.base_delay + OUTAGE_AFTER;
            self.loss.restart();
        }
        let sits_out = self.outage.is_some() || now < self.recovered_at;
        if sits_out {
            self.round = None;
        }
        sits_out
    }

    fn end_round(&mut self, sample: Sample) -> Option<Round> {
        let fresh = || OpenRound {
            start: sample,
            backlogged: true,
            flight_time: None,
        };
        let open = self.round.get_or_insert_with(fresh);
        open.backlogged &= sample.backlogged;
        open.flight_time = open.flight_time.into_iter().chain(sample.flight_time).min();
        let length = (sample.now - open.start.now).as_secs_f64();
        if length < self.base_delay.max(MIN_ROUND) {
            return None;
        }
        let open = std::mem::replace(open, fresh());
        let sent = sample
            .departed_bytes
            .saturating_sub(open.start.departed_bytes) as f64
            / length;
        let in_flight = sample.unacked_bytes as f64 / (sample.ping.as_secs_f64() + MIN_ROUND);
        let delay = sample.ping.max(open.flight_time.unwrap_or_default());
        Some(Round {
            ended_at: sample.now.as_secs_f64(),
            length,
            delay: delay
                .saturating_sub(sample.shared_queue)
                .as_secs_f64()
                .max(self.base_delay),
            sent,
            backlogged: open.backlogged,
            is_light: !open.backlogged && sent.max(in_flight) < MIN_RATE / 2.0,
        })
    }

    /// How much delay counts as a queue. Long paths vary more of themselves, and on a slow one a
    /// single packet takes a while. Nor is jitter a queue.
    fn tolerance(&self) -> f64 {
        let usual_rate = self
            .backoff
            .map_or(self.rate, |backoff| backoff.rate_before);
        let steady = 0.008 + self.base_delay / 6.0 + packet_time(usual_rate);
        steady.max(WOBBLES * self.wobble)
    }

    fn is_queued(&self, round: &Round) -> bool {
        round.delay - self.base_delay > self.tolerance()
    }

    fn judge(&mut self, round: &Round) {
        let is_busy = round.backlogged || round.sent > self.rate / 3.0;
        self.busy_time = if is_busy {
            self.busy_time + round.length
        } else {
            0.0
        };
        if self
            .backoff
            .is_some_and(|backoff| round.ended_at - round.length < backoff.shows_at)
        {
            return;
        }
        if round.backlogged {
            self.loss.observe(self.rate, round.sent, round.length);
        }
        if let Some(backoff) = self.backoff {
            match self.is_queued(round) {
                true => self.review_delay(backoff, round),
                false => self.review_loss(backoff, round),
            }
        } else if round.is_light {
            self.base_delay += (round.delay - self.base_delay) / 4.0;
            self.grow(round);
        } else if self.is_queued(round) || self.loss.is_above_baseline() {
            let backoff = Backoff {
                rate_before: self.rate,
                was_starting: std::mem::take(&mut self.is_starting),
                goodput: None,
                best_capacity: 0.0,
                has_guessed: false,
                peak_queue: 0.0,
                saw_loss: !self.is_queued(round),
                futile_cuts: 0,
                steady_delay: round.delay,
                shows_at: 0.0,
            };
            self.cut(backoff, round);
        } else {
            self.grow(round);
        }
    }

    fn grow(&mut self, round: &Round) {
        let pace = (0.06 / (self.base_delay + 0.01)).clamp(0.4, 4.0);
        self.calm_time += round.length * pace;
        let boldness = ((self.calm_time - CAUTIOUS_TIME) * 2.5)
            .clamp(0.0, 3.0)
            .exp2();
        let growth = match self.is_starting {
            // Doubles in about the time that news of a queue takes to come back.
            true => {
                (round.length / (2.0 * self.base_delay + 0.025))
                    .min(2.0)
                    .exp2()
                    - 1.0
            }
            false => (CAUTIOUS_GROWTH * boldness * round.length * pace).min(0.25),
        };
        let ceiling = match round.backlogged {
            true => MAX_RATE,
            false => (HEADROOM * round.sent).max(INITIAL_RATE),
        };
        self.rate = self.rate.max(ceiling.min(self.rate * (1.0 + growth)));
    }

    fn cut(&mut self, mut backoff: Backoff, round: &Round) {
        let goodput = self.goodput.rate(round.ended_at);
        let capacity = self
            .rate
            .max(backoff.rate_before)
            .min(goodput / self.loss.baseline());
        let queue = round.delay - self.base_delay;
        let share = (1.0 - queue / (0.25 + self.base_delay)).clamp(0.5, BACKOFF);
        let rate = self.rate.min(capacity * share);
        // Bursts with gaps between them say little about the path's capacity.
        let is_measured = self.busy_time >= self.base_delay + 0.15;
        self.rate = if is_measured {
            rate
        } else {
            rate.max(self.rate / 2.0)
        };
        match is_measured {
            true => backoff.best_capacity = backoff.best_capacity.max(capacity),
            false => backoff.has_guessed = true,
        }
        backoff.peak_queue = backoff.peak_queue.max(queue);
        backoff.goodput = is_measured.then_some(goodput);

        self.wait(backoff, round);
    }

    /// The delay is still up after the last cut.
    fn review_delay(&mut self, mut backoff: Backoff, round: &Round) {
        let change = round.delay - backoff.steady_delay;
        if change.abs() > self.tolerance() / 2.0 + (round.delay - self.base_delay) / 8.0 {
            (backoff.steady_delay, backoff.futile_cuts) = (round.delay, 0);
            if change < 0.0 {
                return self.wait(backoff, round);
            }
        } else {
            // A full queue has a steady delay too. It drops some of the traffic, until a cut binds.
            let all_arrives = self.goodput.rate(round.ended_at) >= BACKOFF * round.sent;
            backoff.futile_cuts += u32::from(round.backlogged || round.is_light || all_arrives);
        }
        if backoff.futile_cuts < FUTILE_CUTS {
            return self.cut(backoff, round);
        }
        // If the cuts took most of the delay away, the congestion was real and only the rest is the path's.
        let was_real =
            backoff.best_capacity > 0.0 && round.delay - self.base_delay < backoff.peak_queue / 4.0;
        let rate = match backoff.has_guessed && !was_real {
            true => backoff.best_capacity.max(backoff.rate_before),
            false => backoff.best_capacity,
        };
        // The tolerance allows for the time that one packet takes at that rate.
        let allowed = if was_real { packet_time(rate) } else { 0.0 };
        self.base_delay = self.base_delay.max(round.delay - allowed);
        self.resume(backoff, rate, !was_real);
    }

    fn wait(&mut self, backoff: Backoff, round: &Round) {
        let shows_at = round.ended_at + round.delay.min(1.0);
        self.backoff = Some(Backoff {
            shows_at,
            ..backoff
        });
        self.loss.restart();
    }

    /// No queue is left, so the backoff ends unless loss goes on.
    fn review_loss(&mut self, backoff: Backoff, round: &Round) {
        let baseline = self.loss.baseline();
        if backoff.saw_loss && round.backlogged {
            match self.loss.settled_yield() {
                None => return,
                Some(measured) if measured < WORST_YIELD => return self.cut(backoff, round),
                // Below what got through, congestion loses nothing; what is still lost is the path's.
                Some(measured) => self.loss.set_baseline(measured),
            }
        }
        let capacity = backoff
            .goodput
            .map_or(0.0, |goodput| goodput / self.loss.baseline());
        let rate = (RESUME * capacity.min(backoff.rate_before)).max(self.rate);
        self.resume(backoff, rate, self.loss.baseline() < baseline - 0.03);
    }

    fn resume(&mut self, backoff: Backoff, rate: f64, was_false_alarm: bool) {
        // A fall this deep was more likely an outage than a narrower path.
        let was_out = !backoff.was_starting && rate < backoff.rate_before / 4.0;
        self.is_starting = was_out || (was_false_alarm && backoff.was_starting);
        if !was_false_alarm {
            self.calm_time = 0.0;
        }
        (self.rate, self.backoff) = (rate, None);
        self.loss.restart();
    }
}

fn packet_time(rate: f64) -> f64 {
    (PACKET_BYTES / rate).min(0.02)
}
