//! [`Session`]: making one, and the calls of every frame.

use std::fmt;
use std::io::{Read, Seek};
use std::time::{Duration, Instant};

use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::game::sealed::Codec;
use super::game::{Game, Packer};
use super::live::{Live, next_event};
use super::step::{Decoded, Step};
use super::time::Clock;
use crate::endpoint::{EndpointConfig, Messages};
use crate::game_id::GameId;
use crate::lockstep::MatchConfig;
use crate::reason::Reason;
use crate::replay::Playback;
use crate::transport::Transport;

pub(super) enum Source {
    Live(Box<Live>),
    Replay(Box<Playback>),
}

/// One peer's part in a lockstep match: as its host, as a joiner, offline, or watching a replay.
///
/// Every frame, give input and commands, [`poll`](Self::poll), and carry out each
/// [`next_step`](Self::next_step). No call blocks but [`wait_closed`](Self::wait_closed).
///
/// ```
/// use std::time::{Duration, Instant};
/// use tickwire::{Game, GameId, MatchConfig, Session, Step};
///
/// struct Walk;
/// impl Game for Walk {
///     type Input = i8;
///     type Command = ();
/// }
///
/// let mut session = Session::<Walk>::offline(GameId::new("walk", "1"), MatchConfig::new(1))?;
/// let (mut position, mut now) = (0i64, Instant::now());
/// while session.tick().get() < 100 {
///     session.set_input(&2)?;
///     session.poll(now);
///     while let Some(step) = session.next_step() {
///         match step {
///             Step::Start(_) => position = 0,
///             Step::Advance(tick) => tick.inputs().for_each(|(_, &pace)| position += i64::from(pace)),
///             Step::Inspect(state) => state.part("position", &position).finish(),
///             Step::Save(save) => save.write(&position)?,
///             Step::Load(snapshot) => position = snapshot.read()?,
///         }
///     }
///     // Time is an argument, so a headless match runs as fast as the CPU allows.
///     now += Duration::from_secs(1) / 60;
/// }
/// assert_eq!(position, 200);
/// # Ok::<(), tickwire::Error>(())
/// ```
pub struct Session<G: Game> {
    pub(super) source: Source,
    pub(super) clock: Clock,
    decoded: Decoded<G>,
    packer: Packer,
    /// Stands in for the endpoint's, offline and in a replay.
    no_messages: Option<Box<Messages>>,
}

impl<G: Game> Session<G> {
    fn new(source: Source) -> Self {
        Self {
            source,
            clock: Clock::default(),
            decoded: Decoded::new(),
            packer: Packer::new(),
            no_messages: None,
        }
    }

    fn live(live: Live) -> Self {
        Self::new(Source::Live(Box::new(live)))
    }

    /// Hosts a match on a transport that listens, and plays in it as player 0.
    pub fn host(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
        rules: MatchConfig,
    ) -> Result<Self, Error> {
        Live::host(Some(Box::new(transport)), &config.into(), rules).map(Self::live)
    }

    /// Joins the host or relay that a transport has dialled, before or during its match.
    ///
    /// It returns at once. [`Event::Admitted`] or [`Event::Ended`] tells how it went.
    pub fn join(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
    ) -> Result<Self, Error> {
        Live::join(Box::new(transport), &config.into()).map(Self::live)
    }

    /// Plays alone, with no network, and every input and command runs on the next tick.
    ///
    /// The player count, the policy, the input delay and the start rule in `rules` don't apply.
    pub fn offline(config: impl Into<SessionConfig>, rules: MatchConfig) -> Result<Self, Error> {
        Live::host(None, &config.into(), rules.offline()).map(Self::live)
    }

    /// Plays a recording of `game`, as the same steps that live play gave.
    ///
    /// A checksum that differs from the recorded one is an [`Event::Desync`]. The source is read a block
    /// at a time from [`next_step`](Self::next_step), and needs no buffer.
    ///
    /// It ends with the reason for which the recording peer's match did. If the file is cut short or
    /// damaged, [`Event::ReplayFailed`] says so first.
    pub fn replay(source: impl Read + Seek + Send + 'static, game: &GameId) -> Result<Self, Error> {
        let playback = Playback::open(Box::new(source), game)?;
        Ok(Self::new(Source::Replay(Box::new(playback))))
    }

    /// Sets what this player holds, from the next poll until it is set again. Only changes travel.
    ///
    /// Under Paced, a value that is replaced within a tick or so may never run: give a tap as a
    /// [`command`](Self::command). A spectator's or a replay's input goes nowhere.
    pub fn set_input(&mut self, input: &G::Input) -> Result<(), Error> {
        let bytes = self.packer.input(input)?;
        if let Source::Live(live) = &mut self.source
            && !live.follower.is_spectator()
        {
            live.follower.set_input(bytes);
        }
        Ok(())
    }

    /// Gives an order, which runs exactly once and after this player's earlier ones.
    ///
    /// One given in the lobby, in a pause or while reconnecting waits for the next tick that can take it.
    pub fn command(&mut self, command: &G::Command) -> Result<(), Error> {
        let bytes = self.packer.command(command)?;
        match &mut self.source {
            Source::Live(live) if live.follower.closed_by().is_some() => Err(Error::NotConnected),
            Source::Live(live) if !live.follower.is_spectator() => live
                .follower
                .command(bytes)
                .then_some(())
                .ok_or(Error::TooManyCommands),
            _ => Err(Error::NotAPlayer),
        }
    }

    /// This player's commands that have not run here, oldest first: for a ghost of a building, or a flag
    /// where units will go. Draw them; don't put them in the game's state.
    pub fn pending_commands(&self) -> impl Iterator<Item = G::Command> {
        let pending = self
            .follower()
            .into_iter()
            .flat_map(|it| it.pending_commands());
        pending.filter_map(|bytes| G::Command::decode_from(bytes).ok())
    }

    /// Sends and receives, and works out which ticks are due at `now`. Call it once a frame.
    pub fn poll(&mut self, now: Instant) {
        let nanos = self.clock.advance(now);
        match &mut self.source {
            Source::Live(live) => live.poll(now, nanos),
            Source::Replay(playback) => playback.poll(nanos),
        }
    }

    /// The next thing that the game must do. After a poll, call it until it returns `None`.
    ///
    /// A poll yields at most 8 ticks (an eighth of a second's worth at higher tick rates), so a game
    /// that is catching up still draws. A game that draws under 8 frames a second must poll again
    /// within a frame, or it falls ever further behind.
    pub fn next_step(&mut self) -> Option<Step<'_, G>> {
        match &mut self.source {
            Source::Live(live) => {
                let duty = live.follower.next_duty().or_else(|| {
                    // What the steps produced may seal the host's next frame.
                    live.flush(self.clock.now());
                    live.sequencer
                        .as_ref()
                        .and_then(|_| live.follower.next_duty())
                })?;
                Some(self.decoded.step(duty, live.follower.step_parts()?))
            }
            Source::Replay(playback) => {
                let duty = playback.next_duty()?;
                let playback = &mut **playback;
                let parts = (
                    &mut playback.runner,
                    &mut playback.deferred,
                    &mut playback.notices,
                );
                Some(self.decoded.step(duty, parts))
            }
        }
    }

    /// The next piece of news. Up to 8,192 wait, of which 4 about reports and recordings, and then old ones go.
    pub fn next_event(&mut self) -> Option<Event> {
        match &mut self.source {
            Source::Live(live) => live.next_event(),
            Source::Replay(playback) => next_event(&mut playback.notices, || {
                playback.error.take().map(Event::ReplayFailed)
            }),
        }
    }

    /// Messages and transfers beside the match, on the same connection and below it in priority.
    ///
    /// They go between the host and a client, are not part of the game's state, and arrive as
    /// [`Event::Endpoint`]. Offline and in a replay there are no peers.
    pub fn messages(&mut self) -> &mut Messages {
        if let Source::Live(live) = &mut self.source
            && let Some(endpoint) = &mut live.endpoint
        {
            return endpoint.messages();
        }
        let offline = || Box::new(Messages::offline(EndpointConfig::new(GameId::new("", ""))));
        self.no_messages.get_or_insert_with(offline)
    }

    /// Sends what has been given since the poll, without waiting for the next one.
    pub fn flush(&mut self) {
        if let Source::Live(live) = &mut self.source {
            live.flush(self.clock.now());
        }
    }

    /// Leaves the match for good. If this player is seated and connected, its commands so far still run.
    ///
    /// A host takes the match with it: its players get the last tick and then [`Reason::Closed`] with
    /// `text`. Keep polling until [`is_closed`](Self::is_closed), or call
    /// [`wait_closed`](Self::wait_closed).
    pub fn leave(&mut self, text: &str) {
        match &mut self.source {
            Source::Live(live) => live.leave(text, self.clock.now()),
            Source::Replay(playback) => playback.stop(Reason::Left),
        }
    }

    /// Whether the session has ended, the other side has been told, and the recording and the reports
    /// are written, so that it is safe to exit.
    pub fn is_closed(&self) -> bool {
        match &self.source {
            Source::Live(live) => live.is_closed(),
            Source::Replay(playback) => playback.has_ended(),
        }
    }

    /// Leaves if need be, and blocks until [`is_closed`](Self::is_closed) or for `limit` of real time.
    /// Returns whether it closed in time. Steps not yet taken are dropped. Use it on exit.
    pub fn wait_closed(&mut self, limit: Duration) -> bool {
        match &mut self.source {
            Source::Live(live) => live.wait_closed(&mut self.clock, limit),
            Source::Replay(playback) => {
                playback.stop(Reason::Left);
                true
            }
        }
    }

    pub(super) fn follower(&self) -> Option<&crate::lockstep::Follower> {
        match &self.source {
            Source::Live(live) => Some(&live.follower),
            Source::Replay(_) => None,
        }
    }
}

/// Leaves without waiting. If the process exits at once, the others may see a time-out instead, and a
/// recording may lack its last second: [`Session::wait_closed`] makes sure.
impl<G: Game> Drop for Session<G> {
    fn drop(&mut self) {
        if let Source::Live(live) = &mut self.source {
            live.abandon(self.clock.now());
        }
    }
}

impl<G: Game> fmt::Debug for Session<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Session");
        debug
            .field("state", &self.state())
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}
