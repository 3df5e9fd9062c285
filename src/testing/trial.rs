//! [`Trial`]: its settings and its checks.

use std::fmt;
use std::time::Duration;

use super::failure::Failure;
use super::plan::{Plan, Turn};
use super::testable::Testable;
use super::{online, rollback, tandem};
use crate::ids::PlayerId;
use crate::lockstep::MatchConfig;
use crate::sim::Link;

/// Plays a game with bots in several copies, and compares the copies after every tick.
///
/// In each check a bot joins a quarter of the way in, if the rules have a seat for it, and a player is
/// cut off half way and comes back. The [module](super) has an example.
#[must_use = "run one of the checks"]
pub struct Trial<'a, W: Testable>(Plan<'a, W>);

impl<'a, W: Testable> Trial<'a, W> {
    /// A trial under the game's own `rules`, in which `bot` plays every player before every tick.
    ///
    /// Only what the bot does is checked, so have it give every kind of command.
    pub fn new(rules: MatchConfig, bot: impl FnMut(&mut Turn<'_, W>) + 'a) -> Self {
        Self(Plan {
            rules,
            seed: 1,
            ticks: 1200,
            links: vec![Link::wan(), Link::laggard(), Link::lan()],
            upload: 0,
            stall: Duration::from_secs(1),
            bot: Box::new(bot),
            set_local_player: Box::new(|_, _| {}),
        })
    }

    /// The seed of the match, the bots and the network; 1 by default.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.0.seed = seed;
        self
    }

    /// How many ticks each check plays; 1,200 by default.
    pub fn with_ticks(mut self, ticks: u64) -> Self {
        self.0.ticks = ticks;
        self
    }

    /// The clients' links in [`play_online`](Self::play_online), taken in turn. The default is
    /// [`wan`](Link::wan), [`laggard`](Link::laggard), [`lan`](Link::lan); none means perfect links.
    pub fn with_links(mut self, links: impl IntoIterator<Item = Link>) -> Self {
        self.0.links = links.into_iter().collect();
        self
    }

    /// Has the host of [`play_online`](Self::play_online) send everything over one
    /// [line](crate::sim::Network::set_line) of this rate, behind a queue of 1 s, as from a home. The
    /// default is 0, for no limit.
    pub fn with_host_line(mut self, bytes_per_second: u32) -> Self {
        self.0.upload = bytes_per_second;
        self
    }

    /// How long [`run_twice`](Self::run_twice) sleeps between its runs, so that a clock reads
    /// differently in them. The default is 1 s. It sleeps a tenth of that again within the second run.
    pub fn with_stall(mut self, stall: Duration) -> Self {
        self.0.stall = stall;
        self
    }

    /// Tells each copy whose it is, as the game does with
    /// [`local_player`](crate::Session::local_player), so that a rule which reads that is caught.
    ///
    /// It is called before and after every step. A spectator gets `None`.
    pub fn with_local_player(mut self, set: impl Fn(&mut W, Option<PlayerId>) + 'a) -> Self {
        self.0.set_local_player = Box::new(set);
        self
    }

    /// Runs the same inputs and commands twice, as player 0.
    ///
    /// Returns the last state's checksum. With a bot that uses only its turn, that must be the same on
    /// every platform, so a test can assert it.
    pub fn run_twice(&mut self) -> Result<u64, Failure> {
        let advice = "Look for hash table order, a clock, an unseeded random number or a static.";
        tandem::run_twice(&mut self.0).map_err(|fault| Failure::new(self.0.seed, advice, fault))
    }

    /// Runs one copy straight through, and saves and loads another every so many ticks (at least 1).
    ///
    /// The loads go by turns into a fresh game, as for a joiner, and a used one, as in a repair.
    pub fn save_and_load(&mut self, every_ticks: u64) -> Result<(), Failure> {
        let advice = "If run_twice passes, the save leaves out these fields, or one that the last tick read.";
        tandem::save_and_load(&mut self.0, every_ticks.max(1))
            .map_err(|fault| Failure::new(self.0.seed, advice, fault))
    }

    /// Runs copies ahead and throws them away, as a [`Predictor`](crate::Predictor) does.
    ///
    /// It finds a `Clone` that leaves something out or shares it, and a tick that depends on
    /// [`is_predicted`](crate::Advance::is_predicted) or on anything outside the world.
    pub fn roll_back(&mut self) -> Result<(), Failure>
    where
        W: Clone,
    {
        let advice = "If run_twice passes, look for a field that Clone leaves out or shares through an Rc or an Arc, or a rule that reads is_predicted.";
        rollback::roll_back(&mut self.0).map_err(|fault| Failure::new(self.0.seed, advice, fault))
    }

    /// Plays a match over the simulated network, with a session and a copy for each bot.
    ///
    /// If the rules have no seat for a late joiner, a spectator joins. The match goes on past its
    /// length until the joiner and the player who was cut off are in.
    pub fn play_online(&mut self) -> Result<(), Failure> {
        let advice =
            "If run_twice and save_and_load pass, look for a rule that reads the local player.";
        online::play(&mut self.0).map_err(|fault| Failure::new(self.0.seed, advice, fault))
    }
}

impl<W: Testable> fmt::Debug for Trial<'_, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial")
            .field("seed", &self.0.seed)
            .field("ticks", &self.0.ticks)
            .finish_non_exhaustive()
    }
}
