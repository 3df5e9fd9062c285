//! What time it is at a sender, and what time to draw.

use std::mem::replace;
use std::time::Duration;

use web_time::Instant;

use crate::timing::{HITCH, MILLISECOND, Nanos, SECOND, Schedule, Tuning, nanos};

/// A stamp that is further than this from the expected one is doubted.
const JUMP: Nanos = SECOND;
/// After this long with none but doubted or overdue stamps, the sender's clock has restarted or paused.
const PATIENCE: Nanos = 500 * MILLISECOND;
/// The time between updates, until it has been measured.
const FIRST_PERIOD: Nanos = 100 * MILLISECOND;
const MAX_PERIOD: Nanos = 5 * SECOND;
/// An update that is this much later than its period met an outage, and doesn't raise the delay.
const OUTAGE: Nanos = 300 * MILLISECOND;
const MAX_MOMENT: i128 = 1 << 60;

/// A time on one sender's time line, which goes on unbroken when that sender's clock restarts.
///
/// A [`RemoteClock`] makes them, and those of two clocks can't be compared or given to one track.
/// To use a [`Track`](super::Track) without one, convert the time since any start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(Nanos);

impl From<Duration> for Moment {
    /// Saturates at 36 years.
    fn from(since_start: Duration) -> Self {
        Self((since_start.as_nanos() as i128).min(MAX_MOMENT) as Nanos)
    }
}

impl Moment {
    pub(super) fn nanos(self) -> Nanos {
        self.0
    }
}

/// The sender's clock since its last restart.
#[derive(Debug, Clone)]
struct Era {
    /// A stamp less its moment.
    shift: i128,
    /// The schedule's lowest sample, slewed.
    floor: Nanos,
    slewed_at: Nanos,
    /// The latest moment that was given out as the sender's time.
    told: Nanos,
}

/// Follows one sender's clock from the time stamps on its updates. Keep one for each sender.
///
/// The sender stamps all of a tick's messages with one time, counted from any start by a clock that runs at
/// the speed of real time, and sends at least one in every tick.
#[derive(Debug, Clone)]
pub struct RemoteClock {
    min_delay: Nanos,
    max_delay: Nanos,
    start: Option<Instant>,
    now: Nanos,
    era: Option<Era>,
    schedule: Schedule,
    newest: Nanos,
    /// Between the latest stamps.
    gaps: [Nanos; 4],
    doubted_since: Option<Nanos>,
    drawn: Nanos,
    slewed_at: Nanos,
}

impl Default for RemoteClock {
    fn default() -> Self {
        Self::new()
    }
}

impl RemoteClock {
    /// A clock that has yet to hear from its sender.
    pub fn new() -> Self {
        Self {
            min_delay: 0,
            max_delay: Nanos::MAX,
            start: None,
            now: 0,
            era: None,
            schedule: Schedule::new(FIRST_PERIOD),
            newest: 0,
            gaps: [FIRST_PERIOD; 4],
            doubted_since: None,
            drawn: -MAX_MOMENT as Nanos,
            slewed_at: 0,
        }
    }

    /// Keeps at least this [`delay`](Self::delay), unless the most is less.
    ///
    /// Without it, the least is the time between ticks, so an entity that is sent less often is mostly extrapolated.
    pub fn with_min_delay(mut self, delay: Duration) -> Self {
        self.min_delay = nanos(delay);
        self
    }

    /// Aims for no more [`delay`](Self::delay) than this, at the price of more extrapolation.
    ///
    /// Without it, the most is 300 ms more than the time between updates.
    pub fn with_max_delay(mut self, delay: Duration) -> Self {
        self.max_delay = nanos(delay);
        self
    }

    fn tuning(&self) -> Tuning {
        let period = self.gaps.into_iter().fold(MAX_PERIOD, Nanos::min);
        Tuning {
            period,
            outage: period + OUTAGE,
            least_margin: period.max(self.min_delay),
            most_margin: self.max_delay,
        }
    }

    /// Returns `instant` as a number. It may be earlier than the latest.
    fn advance(&mut self, instant: Instant) -> Nanos {
        let start = *self.start.get_or_insert(instant);
        let at = nanos(instant.saturating_duration_since(start))
            - nanos(start.saturating_duration_since(instant));
        self.now = self.now.max(at);
        at
    }

    /// Notes a message's stamp and when it [`arrived`](crate::endpoint::Message::arrived), and returns the
    /// moment at which to [`push`](super::Track::push) its values.
    ///
    /// A stamp that is over a second off doesn't move the clock, and one that far ahead counts as the
    /// present. After half a second of only such stamps, the clock follows them. So it does with stamps that
    /// come over 250 ms after their moment was drawn.
    pub fn observe(&mut self, stamp: Duration, arrived: Instant) -> Moment {
        let (at, stamp) = (self.advance(arrived), stamp.as_nanos() as i128);
        let Some(era) = &self.era else {
            return self.begin_era(stamp, at, at, at);
        };
        let moment = (stamp - era.shift).clamp(-MAX_MOMENT, MAX_MOMENT) as Nanos;
        let expected = at - self.schedule.lowest();
        let is_doubted = (moment - expected).abs() > JUMP;
        // The schedule would take 45 updates to follow, and no entity would be interpolated until then.
        let is_overdue = moment >= self.newest && at - moment > self.schedule.offset() + HITCH;
        if !is_doubted && !is_overdue {
            self.doubted_since = None;
        } else if at - *self.doubted_since.get_or_insert(at) >= PATIENCE {
            let resumed = expected.max(self.newest + 1);
            // After a pause, the sender's time waits for the stamps to catch up with it.
            let told = match is_doubted {
                true => resumed,
                false => resumed + (era.told - moment),
            };
            return self.begin_era(stamp, resumed, told, at);
        }
        if is_doubted {
            return Moment(moment.min(expected));
        }
        if moment > self.newest {
            // Drawing needed this update as soon as it had passed the one before.
            let gap = moment - replace(&mut self.newest, moment);
            self.gaps.rotate_left(1);
            self.gaps[3] = gap;
            self.schedule.arrived(at - moment, gap, self.tuning());
        }
        Moment(moment)
    }

    fn begin_era(&mut self, stamp: i128, moment: Nanos, told: Nanos, at: Nanos) -> Moment {
        self.era = Some(Era {
            shift: stamp - i128::from(moment),
            floor: at - moment,
            slewed_at: self.now,
            told,
        });
        self.newest = moment;
        self.doubted_since = None;
        self.schedule.arrived(at - moment, 0, self.tuning());
        Moment(moment)
    }

    /// The moment to [`draw`](super::Track::draw) in this frame, or `None` before the first stamp. It never goes back.
    pub fn draw_time(&mut self, now: Instant) -> Option<Moment> {
        self.advance(now);
        let elapsed = self.now - replace(&mut self.slewed_at, self.now);
        self.era.as_ref()?;
        self.schedule.slew(elapsed, self.tuning());
        self.drawn = self.drawn.max(self.now - self.schedule.offset());
        Some(Moment(self.drawn))
    }

    /// How far drawing is behind an update that has just come the quickest way.
    pub fn delay(&self) -> Duration {
        let delay = (self.schedule.offset()).saturating_sub(self.schedule.lowest());
        Duration::from_nanos(delay.max(0) as u64)
    }

    /// The stamp of a message that arrives now by the quickest way, or `None` before the first stamp.
    ///
    /// Add half the ping for what the sender's clock reads now. It goes back only when that clock does.
    pub fn sender_time(&mut self, now: Instant) -> Option<Duration> {
        self.advance(now);
        let era = self.era.as_mut()?;
        let step = (self.now - replace(&mut era.slewed_at, self.now)) / 20;
        let error = self.schedule.lowest() - era.floor;
        era.floor += if error.abs() > HITCH {
            error
        } else {
            error.clamp(-step, step)
        };
        era.told = era.told.max(self.now - era.floor);
        let stamp = (i128::from(era.told) + era.shift).max(0) as u128;
        Some(Duration::from_nanos_u128(
            stamp.min(Duration::MAX.as_nanos()),
        ))
    }
}
