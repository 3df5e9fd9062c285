//! Turns the input that a game holds into changes, and tells a tap from a stream of values.
//!
//! A tap must have a tick to itself, which delays whatever follows it. So only input that changes
//! less often than ticks run can be a tap, and a mouse or a stick never waits.

use xxhash_rust::xxh3::xxh3_64;

use crate::lockstep::clock::Nanos;
use crate::lockstep::state::HeldInput;

/// What a change costs, in ticks. Going back to a recent value, as keys do, is the cheaper, so that
/// keys may change on every tick, and anything else on every other.
const RETURN_COST: i64 = 1;
const NEW_VALUE_COST: i64 = 2;
/// How many ticks' worth of changes may come at once.
const BURST: i64 = 8;
const RECENT_VALUES: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Taps {
    given: HeldInput,
    /// The last two values that were taken, and for how many polls the newer has stood.
    current: HeldInput,
    previous: HeldInput,
    polls: u32,
    /// Hashes of the last different values.
    recent: [u64; RECENT_VALUES],
    has_previous_rested: bool,
    is_repeat_due: bool,
    /// When the ticks will have caught up with the changes so far.
    paid_until: Nanos,
}

impl Taps {
    pub(super) fn set(&mut self, input: &[u8]) {
        self.given.set(Some(input));
    }

    pub(super) fn begin_poll(&mut self) {
        self.polls = self.polls.saturating_add(1);
    }

    /// Gives the held input again, to a host that may have set it back to the default.
    pub(super) fn repeat(&mut self) {
        self.is_repeat_due = true;
    }

    /// The new value if the input has changed, and whether the one before it was a tap: it stood for
    /// two polls, or for one between two rests on the same value.
    pub(super) fn take(&mut self, now: Nanos, period: Nanos) -> Option<(&[u8], bool)> {
        let is_repeat_due = std::mem::take(&mut self.is_repeat_due);
        let given = self.given.get()?;
        if self.current.get() == Some(given) {
            return is_repeat_due.then_some((given, false));
        }
        let is_return = self.previous.get().is_none_or(|previous| previous == given);
        let has_rested = self.polls >= 2 || self.current.get().is_none();
        let was_tap = has_rested || (is_return && self.has_previous_rested);

        let hash = xxh3_64(given);
        let place = self.recent.iter().position(|&it| it == hash);
        self.recent[..=place.unwrap_or(RECENT_VALUES - 1)].rotate_right(1);
        self.recent[0] = hash;
        let cost = if is_return || (has_rested && place.is_some()) {
            RETURN_COST
        } else {
            NEW_VALUE_COST
        };
        let owed = (self.paid_until - now).max(0) + cost * period;
        self.paid_until = now + owed.min((BURST + NEW_VALUE_COST) * period);
        std::mem::swap(&mut self.previous, &mut self.current);
        self.current.set(Some(given));
        self.has_previous_rested = has_rested;
        self.polls = 0;
        Some((given, was_tap && owed <= BURST * period))
    }
}
