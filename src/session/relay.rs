//! A host with no game.

use std::fmt;
use std::io::Write;
use std::time::{Duration, Instant};

use super::archive::Archive;
use super::config::SessionConfig;
use super::error::Error;
use super::event::Event;
use super::hosting;
use super::live::next_event;
use super::time::Clock;
use crate::endpoint::{self, Endpoint, Messages};
use crate::ids::Tick;
use crate::lockstep::{MatchConfig, MatchSettings, Member, Minutes, Sequencer};
use crate::reason::Reason;
use crate::transport::Transport;
use crate::wait;

/// Hosts one match after another without any game code. Players [`join`](crate::Session::join) it as they
/// would any host.
///
/// It seals frames, compares checksums and gathers desync reports. A late joiner's snapshot comes from a
/// player whose checksums agree. A match ends when its last player has gone.
///
/// Poll it often, every millisecond or two: it reads arrivals and seals frames only then.
pub struct Relay {
    endpoint: Endpoint,
    sequencer: Sequencer,
    rules: MatchConfig,
    archive: Archive,
    clock: Clock,
    /// Set once it takes no further match.
    closing: Option<Reason>,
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
        let mut sequencer = hosting::new_sequencer(rules.clone(), config.endpoint.timeout())?;
        sequencer.minutes = Some(Minutes::default());
        let archive = Archive::new(&config);
        // There is no game here to take an upload.
        let mut config = config
            .endpoint
            .with_session(Vec::new())
            .with_max_transfer_bytes(0);
        if config.game().version().is_empty() {
            config = config.with_any_version();
        }
        Ok(Self {
            endpoint: Endpoint::host(transport, config)?,
            sequencer,
            rules,
            archive,
            clock: Clock::default(),
            closing: None,
        })
    }

    /// Receives, seals the frames that are due at `now`, and sends them. It never blocks.
    pub fn poll(&mut self, now: Instant) {
        let nanos = self.clock.advance(now);
        self.endpoint.poll(now);
        self.sequencer.begin_poll(nanos);
        if self.sequencer.is_in_lobby() && self.sequencer.is_empty() {
            self.endpoint.unpin();
        }
        hosting::feed(&mut self.endpoint, &mut self.sequencer, nanos);
        hosting::advertise(&mut self.endpoint, &self.sequencer);
        self.sequencer.poll();
        self.deliver();
        self.archive.poll(now);
        if self.sequencer.is_over() {
            self.take_next_match();
        }
    }

    fn deliver(&mut self) {
        while let Some((peer, output)) = self.sequencer.outbox.pop() {
            hosting::send(&mut self.endpoint, &self.sequencer.outbox, peer, output);
        }
        self.endpoint.flush();
        if let Some((journal, settings)) = self.sequencer.journal() {
            self.archive.drain(journal, self.endpoint.game(), settings);
        }
    }

    fn take_next_match(&mut self) {
        if let Some(reason) = &self.closing {
            return self.endpoint.close_with(reason.clone());
        }
        match hosting::new_sequencer(self.rules.clone(), self.endpoint.config().timeout()) {
            Ok(next) => {
                self.sequencer.minutes = std::mem::replace(&mut self.sequencer, next).minutes
            }
            Err(error) => self.close(&error.to_string()),
        }
    }

    /// The next piece of news: members coming and going, a match's start and end, desyncs and reports.
    pub fn next_event(&mut self) -> Option<Event> {
        let notices = &mut self.sequencer.minutes.as_mut()?.notices;
        next_event(notices, || {
            let mut events = std::iter::from_fn(|| self.endpoint.next_event());
            let is_news = |event: &endpoint::Event| {
                matches!(
                    event,
                    endpoint::Event::JoinRequest(_) | endpoint::Event::Message(_)
                )
            };
            self.archive
                .next_event()
                .or_else(|| events.find(is_news).map(Event::Endpoint))
        })
    }

    /// Everyone in the lobby or the match: players in seat order, then spectators.
    pub fn members(&self) -> impl Iterator<Item = Member> {
        self.sequencer.members()
    }

    /// The rules of the present lobby or match.
    pub fn settings(&self) -> &MatchSettings {
        self.sequencer.settings()
    }

    /// The next tick to seal.
    pub fn tick(&self) -> Tick {
        self.sequencer.tick()
    }

    /// Messages to and from the members, the port, and the answers to join requests.
    pub fn messages(&mut self) -> &mut Messages {
        self.endpoint.messages()
    }

    /// In the lobby: replaces the game's own settings, as [`Session::set_game_settings`] does.
    ///
    /// They hold until a match has been played with them, even if the lobby empties meanwhile. The next
    /// match has those of the [`MatchConfig`] again.
    ///
    /// [`Session::set_game_settings`]: crate::Session::set_game_settings
    pub fn set_game_settings(&mut self, bytes: impl Into<Vec<u8>>) -> Result<(), Error> {
        hosting::set_game_settings(&mut self.sequencer, bytes.into())
    }

    /// Ends the lobby now, with whoever is in it. It needs one player.
    pub fn start(&mut self) -> Result<(), Error> {
        let lobby = hosting::in_lobby(&mut self.sequencer)?;
        if lobby.player_count() == 0 {
            return Err(Error::NoPlayers);
        }
        lobby.start();
        Ok(())
    }

    /// Ends the present match for everyone before `tick` runs, or now if that has passed.
    pub fn end_at(&mut self, tick: Tick) {
        self.sequencer.end_at(tick, Reason::Finished);
    }

    /// Removes a player or a spectator for good, with up to 512 bytes of `text`.
    pub fn kick(&mut self, member: &Member, text: &str) -> Result<(), Error> {
        self.sequencer
            .kick(member, text)
            .then_some(())
            .ok_or(Error::NoSuchMember)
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
        let reason = self
            .closing
            .get_or_insert_with(|| Reason::Closed(text.into()));
        self.sequencer.end_at(self.sequencer.tick(), reason.clone());
    }

    /// Whether it has closed, the members have been told, and all files are written.
    pub fn is_closed(&self) -> bool {
        self.endpoint.is_closed() && self.archive.is_idle()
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
        self.sequencer.close(Reason::Closed(String::new()));
        self.deliver();
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay")
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}
