//! How much all but transfers may send, once a queue has outlasted the transfers' yielding.

use super::growth::Growth;
use super::scavenger::LineRound;

/// How long a queue has to stand, beyond a round trip, before a cut. A burst's is gone by then.
const REVIEW_TIME: f64 = 0.35;
/// A queue's trend is taken over about this long.
const TREND_TIME: f64 = 0.15;
/// A queue that shortens by less than this much a second needs another cut.
const DRAIN: f64 = 0.07;
/// The share of the line's estimated width that a cut leaves.
const CUT: f64 = 0.83;
/// At this many reviews that find the delay as it was, the delay is the route's own.
const FUTILE_CUTS: u32 = 4;
/// A full queue is steady too, if play can't send less. It loses packets, and is at least this long.
const SHORTEST_FULL_QUEUE: f64 = 0.06;
/// Loss is reported late, so a delay of this much is taken for a full queue until it is known.
const LONG_QUEUE: f64 = 0.2;
const LOSS_REPORT_TIME: f64 = 45.0;
const BRIEF_REVIEWS: u32 = 4;
/// No home's line is thinner than this, so a delay that stays at this rate has another cause.
const MIN_RATE: f64 = 16_000.0;
/// Transfers at less than this are only the trickle that they always get.
const BULK_RATE: f64 = 7000.0;
/// What a rate gains each second at least, so that a false alarm in light traffic is soon over.
const LEAST_GROWTH: f64 = 3000.0;
/// The line counts as open again once this many times what is sent would be allowed.
const OPEN_FACTOR: f64 = 5.0;

/// The time from a sign of a queue until it is gone.
#[derive(Debug)]
struct Episode {
    /// The queue at the last review, and the time since.
    queue: f64,
    waited: f64,
    smoothed: f64,
    /// Whether transfers were sent since, which may be the whole cause.
    had_bulk: bool,
    reviews: u32,
    futile_cuts: u32,
    age: f64,
}

#[derive(Debug, Default)]
pub(super) struct Allowance {
    /// `None` while the line is open.
    rate: Option<f64>,
    growth: Growth,
    episode: Option<Episode>,
}

impl Allowance {
    pub(super) fn rate(&self) -> Option<f64> {
        self.rate
    }

    /// Returns whether the delay has turned out to be no queue of ours.
    pub(super) fn judge(&mut self, round: &LineRound, is_lossy: bool) -> bool {
        let Some(queue) = round.queue else {
            // After a long episode the width is that of a line which has changed, or lost packets.
            if self
                .episode
                .take()
                .is_some_and(|it| it.reviews <= BRIEF_REVIEWS && it.futile_cuts < 2)
            {
                self.rate = self.rate.map(|it| it.max(CUT * round.width.unwrap_or(0.0)));
            }
            let grow = |it: f64| {
                (it * self.growth.factor(round.length)).max(it + LEAST_GROWTH * round.length)
            };
            let grown = self.rate.map(grow);
            self.rate = grown.filter(|&it| it < OPEN_FACTOR * round.others.max(MIN_RATE));
            return false;
        };
        let has_bulk = round.bulk > round.others / 8.0 + BULK_RATE;
        let Some(episode) = &mut self.episode else {
            self.episode = Some(Episode {
                queue,
                waited: 0.0,
                smoothed: queue,
                had_bulk: has_bulk,
                reviews: 0,
                futile_cuts: 0,
                age: 0.0,
            });
            // A rate that was growing has met the limit again, and there is no burst to wait out.
            if self.rate.is_some_and(|rate| round.others > CUT * rate) && !has_bulk {
                self.cut(CUT, round);
            }
            return false;
        };
        episode.waited += round.length;
        episode.age += round.length;
        episode.smoothed += (queue - episode.smoothed) * round.length / (round.length + TREND_TIME);
        if episode.waited < REVIEW_TIME + round.ping.min(1.0) {
            return false;
        }
        episode.waited = 0.0;
        episode.reviews += 1;
        let change = queue - std::mem::replace(&mut episode.queue, queue);
        let trend = (queue - episode.smoothed) / TREND_TIME;
        if std::mem::replace(&mut episode.had_bulk, has_bulk) {
            return false;
        }
        let is_steady = change.abs() < 0.01 + queue / 16.0;
        episode.futile_cuts = if is_steady {
            episode.futile_cuts + 1
        } else {
            0
        };
        let may_be_full = round.others > MIN_RATE
            && ((is_lossy && queue > SHORTEST_FULL_QUEUE)
                || (episode.age < LOSS_REPORT_TIME && queue > LONG_QUEUE));
        // A full queue is steady however much too much is sent, and a growing one tells how much.
        match episode.futile_cuts {
            FUTILE_CUTS.. if !may_be_full => return true,
            2.. => self.cut(CUT / 2.0, round),
            _ if trend > -DRAIN => self.cut((CUT / (1.0 + trend)).max(CUT / 2.0), round),
            _ => {}
        }
        false
    }

    fn cut(&mut self, share: f64, round: &LineRound) {
        let sent = self.rate.map_or(round.others, |it| it.min(round.others));
        self.rate = Some((sent * share).max(round.others / 8.0).max(MIN_RATE));
        self.growth = Growth::default();
    }
}
