//! Sounds and sparks that fire once, however often their tick is run.

use std::collections::VecDeque;

use crate::ids::Tick;
use crate::lockstep::State;
use crate::session::{Advance, Game, Session};

const DEFAULT_TOLERANCE: u8 = 6;
/// A predicted effect beyond these fires only when it is confirmed.
const MAX_OPEN: usize = 1024;
/// Beyond these the oldest news is dropped.
const MAX_NEWS: usize = 16_384;

/// News of the effect with this key. Each one is `Fired`, and later either `Confirmed` or `Cancelled`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect<K> {
    /// It has happened for the first time: play it.
    Fired(K),
    /// It has happened in a confirmed tick. If it was never predicted, this follows `Fired` at once.
    Confirmed(K),
    /// It was only predicted: fade it out, if it still plays.
    Cancelled(K),
}

#[derive(Debug, Clone)]
struct Open<K> {
    key: K,
    /// Where it was last predicted, and in which run.
    tick: Tick,
    run: u64,
}

/// Turns the effects of ticks that may be run many times into news that comes once.
///
/// A key says what happened and to whom, such as `Shot(player)`, and leaves out the time and the exact place,
/// which a correction may shift. Effects with the same key are told apart by their order.
#[derive(Debug, Clone)]
pub struct Effects<K> {
    tolerance: u64,
    /// Fired, and neither confirmed nor cancelled. Oldest first.
    open: Vec<Open<K>>,
    news: VecDeque<Effect<K>>,
    /// The confirmed tick at the last drain.
    settled: Tick,
}

impl<K: PartialEq + Clone> Default for Effects<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: PartialEq + Clone> Effects<K> {
    /// An effect that a correction shifts by up to 6 ticks is still the same one.
    pub fn new() -> Self {
        Self {
            tolerance: DEFAULT_TOLERANCE.into(),
            open: Vec::with_capacity(64),
            news: VecDeque::with_capacity(64),
            settled: Tick(0),
        }
    }

    /// Sets that number of ticks. An effect is cancelled once the confirmed world is so far past it.
    pub fn with_tolerance(mut self, ticks: u8) -> Self {
        self.tolerance = ticks.into();
        self
    }

    /// Says that an effect happened in this tick. Call it whenever a tick runs, confirmed or predicted.
    pub fn note<G: Game>(&mut self, tick: &Advance<'_, G>, key: K) {
        let (at, guess) = (tick.tick(), tick.guess());
        // Input that is late slips by as many ticks as were confirmed without it.
        let confirmed = guess.map_or(at, |it| it.confirmed);
        let slip = self.tolerance + confirmed.0.saturating_sub(self.settled.0);
        let same = self.open.iter().position(|it| {
            let is_near = it.tick.0 <= at.0 + self.tolerance && at.0 <= it.tick.0 + slip;
            is_near && guess.is_none_or(|guess| guess.run != it.run) && it.key == key
        });
        match (same, guess) {
            (Some(index), Some(guess)) => {
                self.open[index] = Open {
                    key,
                    tick: at,
                    run: guess.run,
                }
            }
            (Some(index), None) => {
                self.open.remove(index);
                self.tell(Effect::Confirmed(key));
            }
            (None, Some(_)) if self.open.len() == MAX_OPEN => {}
            (None, Some(guess)) => {
                self.tell(Effect::Fired(key.clone()));
                self.open.push(Open {
                    key,
                    tick: at,
                    run: guess.run,
                });
            }
            (None, None) => {
                self.tell(Effect::Fired(key.clone()));
                self.tell(Effect::Confirmed(key));
            }
        }
    }

    fn tell(&mut self, news: Effect<K>) {
        if self.news.len() == MAX_NEWS {
            self.news.pop_front();
        }
        self.news.push_back(news);
    }

    /// Cancels what can no longer happen, and takes the news. Call it once a frame, after the frame's ticks.
    pub fn drain<G: Game>(
        &mut self,
        session: &Session<G>,
    ) -> impl Iterator<Item = Effect<K>> + use<'_, K, G> {
        let confirmed = session.tick();
        let is_over =
            confirmed < self.settled || matches!(session.state(), State::Lobby | State::Ended(_));
        self.settled = confirmed;
        // No predicted tick moves the effects of those commands along, and they are still to come.
        if session.has_unforeseen_commands() {
            (self.open.iter_mut()).for_each(|it| it.tick = it.tick.max(confirmed));
        }
        let is_past = |it: &mut Open<K>| is_over || it.tick.0 + self.tolerance < confirmed.0;
        let cancelled = self.open.extract_if(.., is_past);
        self.news
            .extend(cancelled.map(|it| Effect::Cancelled(it.key)));
        self.news.drain(..)
    }
}
