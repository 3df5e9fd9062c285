//! How full transfers may make the line.

use super::growth::Growth;

/// What transfers start with, beside the other traffic.
const FIRST_RATE: f64 = 48_000.0;
/// About how long news of a queue takes, with the transport's smoothing of the ping.
const NEWS_TIME: f64 = 0.4;
/// The share of the line's estimated width at which transfers resume.
const RESUME: f64 = 0.88;
/// Up to this share of that width they grow at half the pace, since play stutters each time they meet it.
const NEAR_WIDTH: f64 = 1.05;
/// Up to this many times the other traffic, and up to this rate, a start doubles at half the pace.
/// On a line that thin, this halves the queue that the start ends in.
const THIN_FACTOR: f64 = 5.0;
const THIN_RATE: f64 = 400_000.0;
/// What was learnt of the line is forgotten after this long without a transfer.
const MEMORY: f64 = 10.0;

#[derive(Debug)]
enum Stance {
    Idle,
    /// The transfers' part doubles again and again until the first sign of a queue.
    Starting,
    Probing {
        growth: Growth,
        width: f64,
    },
    /// There is a queue, which began while the line was sent `sent`.
    Yielding {
        sent: f64,
        peak: f64,
        time: f64,
    },
}

/// What the line did in one round.
#[derive(Debug, Clone, Copy)]
pub(super) struct LineRound {
    pub(super) length: f64,
    /// The host's own queue, if it is more than a line in use has anyway.
    pub(super) queue: Option<f64>,
    /// How much the line carried, if a queue has just ended.
    pub(super) width: Option<f64>,
    /// The usual round trip, with that queue.
    pub(super) ping: f64,
    /// The recent rates of transfers, and of all else.
    pub(super) bulk: f64,
    pub(super) others: f64,
}

#[derive(Debug)]
pub(super) struct Scavenger {
    stance: Stance,
    /// Transfers may fill the line up to this rate.
    total: f64,
    idle_time: f64,
}

impl Scavenger {
    pub(super) fn new() -> Self {
        Self {
            stance: Stance::Idle,
            total: FIRST_RATE,
            idle_time: MEMORY,
        }
    }

    pub(super) fn total(&self) -> f64 {
        self.total
    }

    /// Whether a transfer is under way and has met the line's limit.
    pub(super) fn is_held_back(&self) -> bool {
        self.idle_time < 1.0
            && matches!(
                self.stance,
                Stance::Probing { .. } | Stance::Yielding { .. }
            )
    }

    pub(super) fn is_busy(&self) -> bool {
        self.idle_time < 1.0
    }

    /// Starts over, after a queue that turned out to be none.
    pub(super) fn restart(&mut self) {
        self.stance = Stance::Idle;
    }

    /// With `was_refused`, a transfer had more to send in this round than it was allowed.
    pub(super) fn judge(&mut self, round: &LineRound, was_refused: bool, allowance: Option<f64>) {
        // Far above the allowance, growth would be no test of the line.
        let may_grow = was_refused && allowance.is_none_or(|it| self.total < 2.0 * it);
        self.idle_time = match was_refused {
            true => 0.0,
            false => self.idle_time + round.length,
        };
        if self.idle_time > MEMORY && round.bulk < FIRST_RATE / 2.0 {
            self.stance = Stance::Idle;
        }
        match (&mut self.stance, round.queue) {
            (Stance::Idle, Some(_)) => self.total = 0.0,
            (Stance::Idle, None) => {
                self.total = round.others + FIRST_RATE;
                if was_refused {
                    self.stance = Stance::Starting;
                }
            }
            (Stance::Starting | Stance::Probing { .. }, Some(queue)) => {
                let sent = self.total.min(round.bulk + round.others);
                self.stance = Stance::Yielding {
                    sent,
                    peak: queue,
                    time: 0.0,
                };
                self.total = draining(sent, queue, queue);
            }
            (Stance::Yielding { sent, peak, time }, Some(queue)) => {
                *peak = peak.max(queue);
                *time += round.length;
                // A short queue is full at once, and its peak understates by how much too much was sent.
                if *time > NEWS_TIME + round.ping && queue > 0.8 * *peak {
                    *sent *= (-round.length / NEWS_TIME).exp2();
                }
                self.total = draining(*sent, *peak, queue);
            }
            (Stance::Yielding { sent, .. }, None) => {
                let width = round.width.unwrap_or(*sent);
                self.total = RESUME * width;
                self.stance = Stance::Probing {
                    growth: Growth::default(),
                    width,
                };
            }
            (Stance::Starting, None) if may_grow => {
                let pace = if self.total < THIN_RATE.min(THIN_FACTOR * round.others) {
                    0.5
                } else {
                    1.0
                };
                let doublings = pace * round.length / NEWS_TIME.max(2.0 * round.ping);
                let part = (self.total - round.others).max(FIRST_RATE);
                self.total += part * (doublings.exp2() - 1.0);
            }
            (Stance::Probing { growth, width }, None) if may_grow => {
                let pace = if self.total < NEAR_WIDTH * *width {
                    0.5
                } else {
                    1.0
                };
                self.total = self.total.max(round.others).max(FIRST_RATE / 8.0)
                    * growth.factor(pace * round.length);
            }
            (Stance::Starting | Stance::Probing { .. }, None) => {}
        }
    }
}

/// A rate at which `queue` drains, if being sent `sent` until the news came made one of `peak`.
fn draining(sent: f64, peak: f64, queue: f64) -> f64 {
    sent / (1.0 + peak / NEWS_TIME) * (1.0 - queue / NEWS_TIME).clamp(0.0, 0.8)
}
