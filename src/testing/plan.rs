//! A trial's settings, and its two hooks into the game.

use std::time::Duration;

use super::failure::Fault;
use super::testable::Testable;
use crate::ids::{PlayerId, Tick};
use crate::lockstep::{MatchConfig, MatchSettings, StartRule};
use crate::session::{Error, Game};
use crate::sim::{Link, Rng};

/// What a bot sees before a tick, and where it puts its play.
#[non_exhaustive]
pub struct Turn<'a, W: Testable> {
    /// This bot's own random numbers, which follow from the trial's seed.
    pub rng: &'a mut Rng,
    /// The game.
    pub world: &'a W,
    /// Whom the bot plays. The world may not have had this player's first tick yet.
    pub player: PlayerId,
    /// How many ticks have run.
    pub tick: Tick,
    /// Set it to change what the player holds. Left as `None`, the last input repeats.
    pub input: Option<<W::Game as Game>::Input>,
    /// Push the commands to give.
    pub commands: Vec<<W::Game as Game>::Command>,
}

type Bot<'a, W> = Box<dyn FnMut(&mut Turn<'_, W>) + 'a>;
type SetLocalPlayer<'a, W> = Box<dyn Fn(&mut W, Option<PlayerId>) + 'a>;
/// A new input, if any, and commands.
type PlayFn<G> = (Option<<G as Game>::Input>, Vec<<G as Game>::Command>);

pub(super) struct Plan<'a, W: Testable> {
    pub(super) rules: MatchConfig,
    pub(super) seed: u64,
    pub(super) ticks: u64,
    pub(super) links: Vec<Link>,
    /// The rate of the host's line, or 0 for no limit.
    pub(super) upload: u32,
    pub(super) stall: Duration,
    pub(super) bot: Bot<'a, W>,
    pub(super) set_local_player: SetLocalPlayer<'a, W>,
}

impl<W: Testable> Plan<'_, W> {
    /// The game's rules, with the trial's seed, no wait in the lobby and no repair to hide a desync.
    pub(super) fn rules(&self) -> MatchConfig {
        let rules = self.rules.clone().with_seed(self.seed).with_repairs(0);
        rules.with_start_rule(StartRule::WhenFull)
    }

    pub(super) fn settings(&self) -> Result<MatchSettings, Fault> {
        let settings = self.rules().settings(self.seed, None);
        settings.map_err(|error| Fault::new(Tick(0), Error::from(error)))
    }

    /// Whether the rules let one more player into the running match.
    pub(super) fn seats_latecomer(&self, settings: &MatchSettings) -> bool {
        self.rules.late_join && settings.max_players() > settings.players()
    }

    /// The tick that lies so many eighths into the trial.
    pub(super) fn eighths(&self, settings: &MatchSettings, eighths: u64) -> Tick {
        let ticks = (u128::from(self.ticks) * u128::from(eighths) / 8) as u64;
        Tick(settings.first_tick.0.saturating_add(ticks))
    }

    pub(super) fn ask_bot(
        &mut self,
        rng: &mut Rng,
        world: &W,
        player: PlayerId,
        tick: Tick,
    ) -> PlayFn<W::Game> {
        let mut turn = Turn {
            rng,
            world,
            player,
            tick,
            input: None,
            commands: Vec::new(),
        };
        (self.bot)(&mut turn);
        (turn.input, turn.commands)
    }
}
