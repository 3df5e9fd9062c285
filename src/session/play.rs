//! [`Session`]: making one, and the calls of every frame.

use std::fmt;
use std::io::{Read, Seek};
use std::time::Duration;

use web_time::Instant;

use super::advance::Advance;
use super::booking::NewRoom;
use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::forecast::Forecast;
use super::game::sealed::Codec;
use super::game::{Game, ValuePacker};
use super::hub::no_messages;
use super::live::Live;
use super::outlook::PredictionConfig;
use super::step::{Decoded, Step};
use super::time::SessionClock;
use crate::endpoint::Messages;
use crate::game_id::GameId;
use crate::lockstep::{Follower, MatchConfig, Nanos, Runner, Signature};
use crate::reason::Reason;
use crate::replay::Playback;
use crate::transport::Transport;

pub(super) enum StepSource {
    Live(Box<Live>),
    Replay(Box<Playback>, GameId),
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
    source: StepSource,
    clock: SessionClock,
    decoded: Decoded<G>,
    prediction: Option<PredictionConfig>,
    forecast: Forecast<G>,
    packer: ValuePacker,
    /// Stands in for the endpoint's, offline and in a replay.
    no_messages: Option<Box<Messages>>,
}

impl<G: Game> Session<G> {
    fn new(source: StepSource) -> Self {
        Self {
            source,
            clock: SessionClock::default(),
            decoded: Decoded::new(),
            prediction: None,
            forecast: Forecast::new(),
            packer: ValuePacker::new(),
            no_messages: None,
        }
    }

    fn from_live(live: Live) -> Self {
        Self::new(StepSource::Live(Box::new(live)))
    }

    /// Hosts a match on a transport that listens, and plays in it: as player 0, or in a saved match
    /// in its own seat.
    pub fn host(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
        rules: MatchConfig,
    ) -> Result<Self, Error> {
        Live::host(Some(Box::new(transport)), &config.into(), rules).map(Self::from_live)
    }

    /// Joins the host or relay that a transport has dialled, before or during its match.
    ///
    /// It returns at once. [`Event::Admitted`] or [`Event::Ended`] tells how it went.
    pub fn join(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
    ) -> Result<Self, Error> {
        Live::join(Box::new(transport), &config.into()).map(Self::from_live)
    }

    /// Opens a [room](crate::rooms) on the relay that a transport has dialled, and joins it as its leader.
    ///
    /// It returns at once. After [`Event::Admitted`], [`room`](Self::room) gives the code for the others. A
    /// password in `config` becomes the room's.
    pub fn open_room(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
        room: impl Into<NewRoom>,
    ) -> Result<Self, Error> {
        Live::open_room(Box::new(transport), &config.into(), &room.into()).map(Self::from_live)
    }

    /// Plays alone, with no network, and every input and command runs on the next tick.
    ///
    /// The player count, the policy, the input delay and the start rule in `rules` don't apply.
    pub fn offline(config: impl Into<SessionConfig>, rules: MatchConfig) -> Result<Self, Error> {
        Live::host(None, &config.into(), rules.offline()).map(Self::from_live)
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
        Ok(Self::new(StepSource::Replay(
            Box::new(playback),
            game.clone(),
        )))
    }

    /// Sets what this player holds, from the next poll until it is set again. Only changes travel.
    ///
    /// A tap gets a tick of its own, however slow the ticks or lossy the link. Values that follow each
    /// other faster than ticks run, as a mouse's do, are [merged](crate::Advance::merged_inputs) instead,
    /// and gain no delay. A spectator's or a replay's input goes nowhere.
    pub fn set_input(&mut self, input: &G::Input) -> Result<(), Error> {
        let bytes = self.packer.input(input)?;
        if let StepSource::Live(live) = &mut self.source
            && !live.follower().is_spectator()
        {
            live.follower_mut().set_input(bytes);
        }
        Ok(())
    }

    /// Gives an order, which runs exactly once and after this player's earlier ones.
    ///
    /// One given in the lobby, in a pause or while reconnecting waits for the next tick that can take it.
    pub fn command(&mut self, command: &G::Command) -> Result<(), Error> {
        let bytes = self.packer.command(command)?;
        match &mut self.source {
            StepSource::Live(live) if live.follower().closed_by().is_some() => {
                Err(Error::NotConnected)
            }
            StepSource::Live(live) if !live.follower().is_spectator() => live
                .follower_mut()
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
            StepSource::Live(live) => live.poll(now, nanos),
            StepSource::Replay(playback, _) => playback.poll(nanos),
        }
    }

    /// The next thing that the game must do. After a poll, call it until it returns `None`.
    ///
    /// A poll yields at most 8 ticks (an eighth of a second's worth at higher tick rates or speeds), so a
    /// game that is catching up still draws. A window that polls seldom, as one in the background does,
    /// gets all that are due.
    pub fn next_step(&mut self) -> Option<Step<'_, G>> {
        match &mut self.source {
            StepSource::Live(live) => {
                let duty = live.follower_mut().next_duty().or_else(|| {
                    // What the steps produced may seal the host's next frame.
                    live.flush(self.clock.now());
                    live.hub()?;
                    live.follower_mut().next_duty()
                })?;
                let me = self.prediction.and(live.follower().player());
                let parts = live.follower_mut().step_parts()?;
                let signature = me.and_then(|me| Signature::of_last_tick(parts.0, me));
                Some(match self.decoded.step(duty, parts) {
                    Step::Advance(tick) => Step::Advance(tick.signed(signature)),
                    step => step,
                })
            }
            StepSource::Replay(playback, _) => {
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

    /// Makes this player aim each input and command at the tick that it can just reach, so that
    /// [`predicted_ticks`](Self::predicted_ticks) can show it at once. `None`, the default, ends that.
    ///
    /// A [`Predictor`](crate::Predictor) calls this for you.
    pub fn set_prediction(&mut self, config: impl Into<Option<PredictionConfig>>) {
        self.prediction = config.into().filter(PredictionConfig::is_on);
        if let StepSource::Live(live) = &mut self.source {
            live.follower_mut().set_aiming(self.prediction.is_some());
        }
    }

    /// The ticks from the confirmed one to the present, as they are expected: with this player's input and
    /// commands where they will land, and everyone else's held input repeated.
    ///
    /// Call it after the frame's steps, and run all of them on a fresh copy of whatever you predict. There
    /// are none without [`set_prediction`](Self::set_prediction), and none while this peer has no part in the play.
    pub fn predicted_ticks(&mut self) -> impl ExactSizeIterator<Item = Advance<'_, G>> {
        let (_, ticks) = self.forecast(self.outlook().0);
        ticks.map(|(_, tick)| tick)
    }

    /// As [`tick_fraction`](Self::tick_fraction), for the last of the predicted ticks.
    pub fn predicted_tick_fraction(&self) -> f32 {
        self.outlook().1
    }

    /// How many ticks to predict, and the fraction that goes with the last.
    pub(crate) fn outlook(&self) -> (usize, f32) {
        let ahead = self
            .prediction
            .zip(self.follower().and_then(Follower::horizon));
        let (depth, fraction) = ahead.map_or((0, None), |(config, (horizon, fraction))| {
            let (depth, is_whole) = config.depth(self.tick(), horizon);
            (depth, fraction.filter(|_| is_whole))
        });
        (depth, fraction.unwrap_or_else(|| self.tick_fraction()))
    }

    /// Whether commands are on their way while prediction rests, as it does after an outage.
    pub(crate) fn has_unforeseen_commands(&self) -> bool {
        let follower = self.prediction.and(self.follower());
        follower.is_some_and(|it| {
            let is_resting = (it.horizon()).is_none_or(|(horizon, _)| horizon <= self.tick());
            is_resting && it.pending_commands().next().is_some()
        })
    }

    /// The number of a new run, and its ticks.
    pub(crate) fn forecast(
        &mut self,
        depth: usize,
    ) -> (
        u64,
        impl ExactSizeIterator<Item = (Signature, Advance<'_, G>)> + Clone,
    ) {
        let follower = match &self.source {
            StepSource::Live(live) => Some(live.follower()),
            StepSource::Replay(..) => None,
        };
        self.forecast.make(follower, depth);
        let (forecast, decoded) = (&self.forecast, &self.decoded);
        (
            forecast.run(),
            forecast.ticks(follower.and_then(Follower::runner), decoded),
        )
    }

    /// The next piece of news. Up to 8,192 wait, of which 4 about reports and recordings, and then old ones go.
    pub fn next_event(&mut self) -> Option<Event> {
        match &mut self.source {
            StepSource::Live(live) => live.next_event(),
            StepSource::Replay(playback, _) => Event::before_end(&mut playback.notices)
                .or_else(|| playback.error.take().map(Event::ReplayFailed))
                .or_else(|| Event::next(&mut playback.notices)),
        }
    }

    /// Messages and transfers beside the match, on the same connection and below it in priority.
    ///
    /// They go between the host and a client, are not part of the game's state, and arrive as
    /// [`Event::Endpoint`]. Offline and in a replay there are no peers.
    pub fn messages(&mut self) -> &mut Messages {
        if let StepSource::Live(live) = &mut self.source
            && let Some(endpoint) = live.endpoint_mut()
        {
            return endpoint.messages();
        }
        self.no_messages.get_or_insert_with(no_messages)
    }

    /// Sends what has been given since the poll, without waiting for the next one.
    pub fn flush(&mut self) {
        if let StepSource::Live(live) = &mut self.source {
            live.flush(self.clock.now());
        }
    }

    /// Leaves the match for good. If this player is seated and connected, its commands so far still run.
    ///
    /// A host takes the match with it: its players get the last tick and then [`Reason::Closed`] with
    /// `text`. To spare them that, [hand over](Self::hand_over_and_leave). Keep polling until [`is_closed`](Self::is_closed), or call
    /// [`wait_closed`](Self::wait_closed).
    pub fn leave(&mut self, text: &str) {
        match &mut self.source {
            StepSource::Live(live) => live.leave(text, self.clock.now()),
            StepSource::Replay(playback, _) => playback.stop(Reason::Left),
        }
    }

    /// Whether the session has ended, the other side has been told, and the recording and the reports
    /// are written, so that it is safe to exit.
    pub fn is_closed(&self) -> bool {
        match &self.source {
            StepSource::Live(live) => live.is_closed(),
            StepSource::Replay(playback, _) => playback.has_ended(),
        }
    }

    /// Leaves if need be, and blocks until [`is_closed`](Self::is_closed) or for `limit` of real time.
    /// Returns whether it closed in time. Steps not yet taken are dropped. Use it on exit.
    pub fn wait_closed(&mut self, limit: Duration) -> bool {
        match &mut self.source {
            StepSource::Live(live) => live.wait_closed(&mut self.clock, limit),
            StepSource::Replay(playback, _) => {
                playback.stop(Reason::Left);
                true
            }
        }
    }

    pub(super) fn now(&self) -> Nanos {
        self.clock.now()
    }

    pub(super) fn game(&self) -> &GameId {
        match &self.source {
            StepSource::Live(live) => live.game(),
            StepSource::Replay(_, game) => game,
        }
    }

    pub(super) fn source(&self) -> &StepSource {
        &self.source
    }

    pub(super) fn live(&self) -> Option<&Live> {
        match &self.source {
            StepSource::Live(live) => Some(live),
            StepSource::Replay(..) => None,
        }
    }

    pub(super) fn live_mut(&mut self) -> Option<&mut Live> {
        match &mut self.source {
            StepSource::Live(live) => Some(live),
            StepSource::Replay(..) => None,
        }
    }

    pub(super) fn playback_mut(&mut self) -> Result<&mut Playback, Error> {
        match &mut self.source {
            StepSource::Replay(playback, _) => Ok(playback),
            StepSource::Live(_) => Err(Error::NotAReplay),
        }
    }

    pub(super) fn follower(&self) -> Option<&Follower> {
        self.live().map(Live::follower)
    }

    pub(super) fn runner(&self) -> Option<&Runner> {
        match &self.source {
            StepSource::Live(live) => live.follower().runner(),
            StepSource::Replay(playback, _) => Some(&playback.runner),
        }
    }
}

/// Leaves without waiting. If the process exits at once, the others may see a time-out instead, and a
/// recording may lack its last second: [`Session::wait_closed`] makes sure.
impl<G: Game> Drop for Session<G> {
    fn drop(&mut self) {
        if let StepSource::Live(live) = &mut self.source {
            live.finish(self.clock.now());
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
