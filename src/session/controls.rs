//! What a player or a host can ask of a session, besides playing.

use std::io::Write;

use super::error::{Error, check_size};
use super::game::Game;
use super::hosting;
use super::live::Live;
use super::play::{Session, Source};
use crate::ids::Tick;
use crate::lockstep::{CHAT_BURST, CHAT_INTERVAL, MAX_CHAT_BYTES, Member, Sequencer};
use crate::reason::Reason;
use crate::replay::Playback;

impl<G: Game> Session<G> {
    fn connected(&mut self) -> Result<&mut Live, Error> {
        match &mut self.source {
            Source::Live(live) if live.follower.is_connected() => Ok(live),
            _ => Err(Error::NotConnected),
        }
    }

    fn sequencer(&mut self) -> Result<&mut Sequencer, Error> {
        match &mut self.source {
            Source::Live(live) => live.sequencer.as_mut().ok_or(Error::NotTheHost),
            Source::Replay(_) => Err(Error::NotTheHost),
        }
    }

    fn playback(&mut self) -> Result<&mut Playback, Error> {
        match &mut self.source {
            Source::Replay(playback) => Ok(playback),
            Source::Live(_) => Err(Error::NotAReplay),
        }
    }

    /// Sets this peer's ready flag in the lobby. It may be set before the host has answered.
    ///
    /// An [`Event::GameSettingsChanged`](crate::Event::GameSettingsChanged) clears it.
    pub fn set_ready(&mut self, ready: bool) {
        if let Source::Live(live) = &mut self.source {
            live.follower.set_ready(ready);
        }
    }

    /// Says that a load which [`Start::defer`](crate::Start::defer) or
    /// [`Load::defer`](crate::Load::defer) put off is done.
    pub fn finish_loading(&mut self) {
        match &mut self.source {
            Source::Live(live) => live.follower.deferred = false,
            Source::Replay(playback) => playback.deferred = false,
        }
    }

    /// Pauses or resumes the match, on one tick for all, if its [`PauseRule`](crate::PauseRule) lets
    /// this player.
    pub fn set_paused(&mut self, paused: bool) -> Result<(), Error> {
        let live = self.connected()?;
        let rule = live
            .follower
            .settings()
            .map(|settings| settings.pause_rule());
        if live.follower.is_spectator()
            || !rule.is_some_and(|rule| rule.allows(live.sequencer.is_some()))
        {
            return Err(Error::MayNotPause);
        }
        live.follower.set_paused(paused);
        Ok(())
    }

    /// Says up to 512 bytes to every player and spectator, in the lobby too, and through a relay.
    /// Chat is not recorded.
    pub fn chat(&mut self, text: &str) -> Result<(), Error> {
        check_size("the chat line", text.len(), MAX_CHAT_BYTES)?;
        let now = self.clock.now();
        let live = self.connected()?;
        if !live.chat.allow(now, CHAT_INTERVAL, CHAT_BURST) {
            return Err(Error::TooMuchChat);
        }
        live.follower.chat(text);
        Ok(())
    }

    /// As the host, in the lobby: replaces the [game's own settings](crate::MatchConfig::with_game_settings),
    /// such as the map or the teams.
    ///
    /// Everyone gets [`Event::GameSettingsChanged`](crate::Event::GameSettingsChanged), and the match
    /// starts with the last value. A change clears every ready flag, even one that is on its way, so that
    /// nobody is ready for settings that they have not seen. A peer on a slow link skips to the newest
    /// value. An offline session's lobby ends at its first poll.
    pub fn set_game_settings(&mut self, bytes: impl Into<Vec<u8>>) -> Result<(), Error> {
        hosting::set_game_settings(self.sequencer()?, bytes.into())?;
        self.flush();
        Ok(())
    }

    /// As the host: ends the lobby now, with whoever is in it.
    pub fn start(&mut self) -> Result<(), Error> {
        hosting::in_lobby(self.sequencer()?).map(Sequencer::start)
    }

    /// As the host: ends the match for everyone before `tick` runs, or now if that has passed.
    ///
    /// Every peer gets the last tick and a last checksum, and then [`Reason::Finished`].
    pub fn end_at(&mut self, tick: Tick) -> Result<(), Error> {
        self.sequencer()
            .map(|sequencer| sequencer.end_at(tick, Reason::Finished))
    }

    /// As the host: removes a player or a spectator for good, with up to 512 bytes of `text`.
    pub fn kick(&mut self, member: &Member, text: &str) -> Result<(), Error> {
        self.sequencer()?
            .kick(member, text)
            .then_some(())
            .ok_or(Error::NoSuchMember)
    }

    /// Records the match to `writer` until it ends: from its start, or from a snapshot if it is running.
    ///
    /// Another thread does the writing, at least once a second, so the writer needs no buffer. A failure
    /// is an [`Event::RecordingFailed`](crate::Event::RecordingFailed), and the match goes on.
    pub fn record(&mut self, writer: impl Write + Send + 'static) -> Result<(), Error> {
        self.flush();
        match &mut self.source {
            Source::Live(live) if live.follower.has_ended() => Err(Error::NotConnected),
            Source::Live(live) => live.archive.record(Box::new(writer), true),
            Source::Replay(_) => Err(Error::AlreadyRecording),
        }
    }

    /// In a replay: 1 is the recorded speed, 0 pauses, and infinity yields some 4,000 ticks a poll.
    pub fn set_replay_speed(&mut self, speed: f64) -> Result<(), Error> {
        let playback = self.playback()?;
        (speed >= 0.0)
            .then(|| playback.set_speed(speed))
            .ok_or(Error::InvalidSpeed)
    }

    /// In a replay: goes to `tick`, forward or back, even after the end.
    ///
    /// The next steps load the last snapshot before it, or start over, and then run the ticks between.
    pub fn seek(&mut self, tick: Tick) -> Result<(), Error> {
        Ok(self.playback()?.seek(tick)?)
    }
}
