//! A whole match inside one process, in virtual time.

use std::time::Duration;

use super::config::SessionConfig;
use super::error::Error;
use super::game::Game;
use super::play::Session;
use crate::game_id::GameId;
use crate::lockstep::MatchConfig;
use crate::sim::{Link, Network};

/// Every player's session in one process, for tests and bots. It runs as fast as it is polled.
///
/// For delay, loss or joiners, put sessions on a [`sim::Network`](crate::sim::Network) yourself.
///
/// ```
/// # use tickwire::{Advance, Game, GameId, LocalMatch, MatchConfig, Simulation};
/// #[derive(Default, PartialEq, Debug, serde::Serialize, serde::Deserialize)]
/// struct Pot(u64);
/// impl Game for Pot {
///     type Input = ();
///     type Command = u64;
/// }
/// impl Simulation for Pot {
///     fn advance(&mut self, tick: &Advance<'_, Self>) {
///         self.0 += tick.commands().map(|(_, stake)| stake).sum::<u64>();
///     }
/// }
///
/// let mut game = LocalMatch::<Pot>::new(GameId::new("pot", "1"), MatchConfig::new(2))?;
/// let mut worlds = [Pot(0), Pot(0)];
/// game.sessions_mut()[1].command(&5)?;
/// for _ in 0..60 {
///     game.poll();
///     for (session, world) in game.sessions_mut().iter_mut().zip(&mut worlds) {
///         session.drive(world)?;
///     }
/// }
/// assert_eq!(worlds, [Pot(5), Pot(5)]);
/// # Ok::<(), tickwire::Error>(())
/// ```
#[derive(Debug)]
pub struct LocalMatch<G: Game> {
    network: Network,
    period: Duration,
    sessions: Vec<Session<G>>,
}

impl<G: Game> LocalMatch<G> {
    /// A host and enough joiners to start the match. Session `n` becomes player `n`.
    pub fn new(game: GameId, rules: MatchConfig) -> Result<Self, Error> {
        let network = Network::new(0);
        let listener = network.listen();
        let (host, players) = (listener.node(), rules.players());
        let config = |index| SessionConfig::new(game.clone()).with_name(format!("Player {index}"));
        let mut sessions = vec![Session::host(listener, config(0), rules)?];
        for index in 1..players {
            sessions.push(Session::join(
                network.connect(host, Link::perfect()),
                config(index),
            )?);
        }
        let period = sessions[0]
            .settings()
            .map_or(0, |settings| settings.period());
        Ok(Self {
            network,
            period: Duration::from_nanos(period as u64),
            sessions,
        })
    }

    /// Lets one tick's time pass, and polls every session. Then carry out each one's steps.
    pub fn poll(&mut self) {
        self.network.advance(self.period);
        let now = self.network.now();
        self.sessions
            .iter_mut()
            .for_each(|session| session.poll(now));
    }

    /// The sessions, the host's first.
    pub fn sessions(&self) -> &[Session<G>] {
        &self.sessions
    }

    /// The sessions, to give input to and to take steps from.
    pub fn sessions_mut(&mut self) -> &mut [Session<G>] {
        &mut self.sessions
    }
}
