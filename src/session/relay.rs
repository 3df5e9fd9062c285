//! A host with no game.

use std::fmt;
use std::io::Write;
use std::time::Duration;

use web_time::Instant;

use super::archive::Archive;
use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::hub::{Hub, game_settings};
use super::time::SessionClock;
use crate::endpoint::{self, Endpoint, JoinRequest, Messages};
use crate::ids::{MemberId, PlayerId, Tick};
use crate::lockstep::{
    Ban, Clerk, Directive, HostLine, MatchConfig, MatchSettings, Member, Nanos, Sequel, Speed,
};
use crate::reason::Reason;
use crate::transport::Transport;
use crate::wait;

/// Hosts one match after another without any game code. Players [`join`](crate::Session::join) it as they
/// would any host.
///
/// It seals frames, compares checksums and gathers desync reports. A late joiner's snapshot comes from a
/// player whose checksums agree. A match ends when its last player has gone, or no player has its world.
///
/// Poll it often, every millisecond or two: it reads arrivals and seals frames only then.
pub struct Relay {
    hub: Hub,
    clerk: Clerk,
    archive: Archive,
    clock: SessionClock,
}

impl Relay {
    /// Hosts on a transport that listens.
    ///
    /// With an empty version in the [`GameId`](crate::GameId), each match's first joiner decides the
    /// version and the content hash. Pausing needs [`PauseRule::Players`](crate::PauseRule::Players).
    pub fn host(
        transport: impl Transport + 'static,
        config: impl Into<SessionConfig>,
        rules: MatchConfig,
    ) -> Result<Self, Error> {
        let config = config.into();
        let hub = Hub::new(Some(Box::new(transport)), &config, rules, None)?;
        Ok(Self::around(hub, &config))
    }

    pub(super) fn around(hub: Hub, config: &SessionConfig) -> Self {
        Self {
            hub,
            clerk: Clerk::default(),
            archive: Archive::new(config),
            clock: SessionClock::default(),
        }
    }

    pub(crate) fn hub(&self) -> &Hub {
        &self.hub
    }

    pub(crate) fn hub_mut(&mut self) -> &mut Hub {
        &mut self.hub
    }

    /// The time from its first poll to its last.
    pub(crate) fn age(&self) -> Nanos {
        self.clock.now()
    }

    /// From the last poll, if the clock calls for one.
    pub(crate) fn time_to_next_frame(&self) -> Option<Nanos> {
        let due = self.hub.sequencer().next_frame_at()?;
        Some(due - self.clock.now()).filter(|&time| time > 0)
    }

    /// Receives, seals the frames that are due at `now`, and sends them. It never blocks.
    pub fn poll(&mut self, now: Instant) {
        let nanos = self.clock.advance(now);
        self.hub.receive(now, nanos);
        self.hub.poll(&mut self.clerk, nanos);
        self.drain_journal();
        self.archive.poll(now);
    }

    fn drain_journal(&mut self) {
        if let (Some(endpoint), Some((journal, settings))) =
            (self.hub.endpoint(), self.clerk.journal())
        {
            self.archive.drain(journal, endpoint.game(), settings);
        }
    }

    /// The next piece of news: members coming and going, a match's start and end, desyncs and reports.
    pub fn next_event(&mut self) -> Option<Event> {
        let is_news = |event: &endpoint::Event| {
            matches!(
                event,
                endpoint::Event::JoinRequest(_) | endpoint::Event::Message(_)
            )
        };
        let news = (self.hub.next_event()).or_else(|| Event::before_end(self.clerk.notices()));
        (news.or_else(|| self.archive.next_event()))
            .or_else(|| {
                let endpoint = self.hub.endpoint_mut()?;
                let mut events = std::iter::from_fn(|| endpoint.next_event());
                events.find(is_news).map(Event::Endpoint)
            })
            .or_else(|| Event::next(self.clerk.notices()))
    }

    /// Everyone in the lobby or the match: players in seat order, then spectators.
    pub fn members(&self) -> impl Iterator<Item = Member> {
        self.hub.sequencer().members()
    }

    /// The rules of the present lobby or match.
    pub fn settings(&self) -> &MatchSettings {
        self.hub.sequencer().settings()
    }

    /// The next tick to seal.
    pub fn tick(&self) -> Tick {
        self.hub.sequencer().tick()
    }

    /// The present match's speed, and who holds it down.
    pub fn speed(&self) -> Speed {
        self.hub.sequencer().speed()
    }

    /// As [`Session::set_speed`](crate::Session::set_speed), for the present lobby's or match's ticks.
    pub fn set_speed(&mut self, factor: f64) -> Result<(), Error> {
        let speed = Speed::of(factor).ok_or(Error::InvalidSpeed)?;
        self.hub.sequencer_mut().set_speed(speed);
        Ok(())
    }

    /// What has to give way because the relay's own upload is too thin.
    pub fn host_line(&self) -> HostLine {
        self.hub.sequencer().line()
    }

    /// Messages to and from the members, the port, and the answers to join requests.
    pub fn messages(&mut self) -> &mut Messages {
        self.hub.messages()
    }

    /// In the lobby: replaces the game's own settings, as [`Session::set_game_settings`] does.
    ///
    /// They hold until a match has been played with them, even if the lobby empties meanwhile. The next
    /// match has those of the [`MatchConfig`] again.
    ///
    /// [`Session::set_game_settings`]: crate::Session::set_game_settings
    pub fn set_game_settings(&mut self, bytes: impl Into<Vec<u8>>) -> Result<(), Error> {
        self.hub.obey(game_settings(bytes.into())?)
    }

    /// Ends the lobby now, with whoever is in it. It needs one player.
    pub fn start(&mut self) -> Result<(), Error> {
        self.hub.obey(Directive::Start)
    }

    /// Ends the present match for everyone before `tick` runs, or now if that has passed.
    pub fn end_at(&mut self, tick: Tick) {
        self.hub.sequencer_mut().end_at(tick, Reason::Finished);
    }

    /// As [`Session::return_to_lobby`](crate::Session::return_to_lobby). Here the match's end is an
    /// [`Event::Ended`].
    pub fn return_to_lobby(&mut self) -> Result<(), Error> {
        self.hub.obey(Directive::PlayAgain(Sequel::Lobby))
    }

    /// As [`Session::rematch`](crate::Session::rematch).
    pub fn rematch(&mut self) -> Result<(), Error> {
        self.hub.obey(Directive::PlayAgain(Sequel::Rematch))
    }

    /// As [`Session::kick`](crate::Session::kick): the person may join again as someone new.
    pub fn kick(&mut self, member: &Member, text: &str) -> Result<(), Error> {
        self.hub.obey(Directive::Kick(member.id(), text.into()))
    }

    /// As [`Session::ban`](crate::Session::ban). It holds for all later matches.
    pub fn ban(&mut self, member: &Member, text: &str) -> Result<(), Error> {
        self.hub.obey(Directive::Ban(member.id(), text.into()))
    }

    /// Lifts the ban on a former member.
    pub fn unban(&mut self, member: MemberId) -> Result<(), Error> {
        self.hub.obey(Directive::Unban(member))
    }

    /// Those who are banned, oldest first.
    pub fn bans(&self) -> &[Ban] {
        self.hub.sequencer().bans()
    }

    /// As [`Session::open_seat`](crate::Session::open_seat).
    pub fn open_seat(&mut self, seat: PlayerId) -> Result<(), Error> {
        self.hub.obey(Directive::OpenSeat(seat))
    }

    /// As [`Session::give_seat`](crate::Session::give_seat).
    pub fn give_seat(&mut self, seat: PlayerId, to: &Member) -> Result<(), Error> {
        self.hub.obey(Directive::GiveSeat(seat, to.id()))
    }

    /// As [`Session::approve`](crate::Session::approve).
    pub fn approve(&mut self, request: &JoinRequest) -> Result<(), Error> {
        self.hub.approve(request, None)
    }

    /// As [`Session::approve_as`](crate::Session::approve_as).
    pub fn approve_as(&mut self, request: &JoinRequest, account: &str) -> Result<(), Error> {
        self.hub.approve(request, Some(account))
    }

    /// Records the next match that starts to `writer`, with the checksums that its players agree on.
    ///
    /// To record every match, call it once at first and again at each [`Event::Started`].
    pub fn record(&mut self, writer: impl Write + Send + 'static) -> Result<(), Error> {
        self.archive.record(Box::new(writer), false)
    }

    /// Ends the match and takes no other. The members get the last tick and then [`Reason::Closed`]
    /// with `text`. Keep polling until [`is_closed`](Self::is_closed).
    pub fn close(&mut self, text: &str) {
        self.hub.close(Reason::Closed(text.into()));
    }

    /// Whether it has closed, the members have been told, and all files are written.
    pub fn is_closed(&self) -> bool {
        self.hub.endpoint().is_none_or(Endpoint::is_closed) && self.archive.is_idle()
    }

    /// Closes if need be, and blocks until [`is_closed`](Self::is_closed) or for `limit` of real time.
    /// Returns whether it closed in time.
    pub fn wait_closed(&mut self, limit: Duration) -> bool {
        self.close("");
        wait::until(self.clock.last(), limit, |now| {
            self.poll(now);
            self.is_closed()
        })
    }
}

/// Closes without waiting; [`Relay::wait_closed`] makes sure that the members hear of it.
impl Drop for Relay {
    fn drop(&mut self) {
        self.hub.abandon(&mut self.clerk, self.clock.now());
        self.drain_journal();
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay")
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}
