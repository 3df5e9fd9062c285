//! What a player or a host can ask of a session, besides playing.

use std::io::Write;
use std::ops::Range;

use serde::Serialize;

use super::error::{Error, check_size};
use super::game::{Game, encode};
use super::live::Live;
use super::play::Session;
use crate::ids::{MemberId, PlayerId, Tick};
use crate::lockstep::{
    Charter, MAX_CHAT_BYTES, MAX_MEMBER_DATA_BYTES, MatchSettings, Speed, State,
};
use crate::save::SavedMatch;

impl<G: Game> Session<G> {
    fn connected(&mut self) -> Result<&mut Live, Error> {
        let live = self.live_mut().filter(|it| it.follower().is_connected());
        match live.ok_or(Error::NotConnected)? {
            live if live.is_host_changing() => Err(Error::HostIsChanging),
            live => Ok(live),
        }
    }

    /// Sets this peer's ready flag in the lobby. It may be set before the host has answered.
    ///
    /// An [`Event::GameSettingsChanged`](crate::Event::GameSettingsChanged) clears it.
    pub fn set_ready(&mut self, ready: bool) {
        if let Some(live) = self.live_mut() {
            live.follower_mut().set_ready(ready);
        }
    }

    /// Sets up to 1 KiB of this member's own data, such as a colour or a team, which everyone reads from
    /// [`Member::data`](crate::Member::data). It may be set before the host has answered.
    ///
    /// In the lobby a change clears this member's ready flag, and nobody else's. The world gets the data
    /// in [`RosterChange::Joined`](crate::RosterChange::Joined), and learns of no later change.
    pub fn set_member_data(&mut self, bytes: impl Into<Vec<u8>>) -> Result<(), Error> {
        let bytes = bytes.into();
        check_size("the member's data", bytes.len(), MAX_MEMBER_DATA_BYTES)?;
        let live = self
            .live_mut()
            .filter(|it| it.follower().closed_by().is_none());
        live.ok_or(Error::NotConnected)?
            .follower_mut()
            .set_data(bytes);
        Ok(())
    }

    /// Says that a load which [`Start::defer`](crate::Start::defer) or
    /// [`Load::defer`](crate::Load::defer) put off is done.
    pub fn finish_loading(&mut self) {
        if let Some(live) = self.live_mut() {
            live.follower_mut().finish_loading();
        } else if let Ok(playback) = self.playback_mut() {
            playback.deferred = false;
        }
    }

    /// Pauses or resumes the match, on one tick for all, if its [`PauseRule`](crate::PauseRule) lets
    /// this player.
    pub fn set_paused(&mut self, paused: bool) -> Result<(), Error> {
        let live = self.connected()?;
        let (follower, is_host) = (live.follower(), live.leads());
        let may_pause = (follower.settings()).is_some_and(|it| it.pause_rule().allows(is_host));
        if follower.is_spectator() || !may_pause {
            return Err(Error::MayNotPause);
        }
        live.follower_mut().set_paused(paused);
        Ok(())
    }

    /// Sets the match's speed, from 0.1 to 8 times its tick rate, on one tick for all. The host may, and
    /// whoever may [pause](Self::set_paused). It holds until the match ends.
    ///
    /// The match runs slower than this while its [computers](crate::SpeedRule) can't keep up.
    pub fn set_speed(&mut self, factor: f64) -> Result<(), Error> {
        let speed = Speed::of(factor).ok_or(Error::InvalidSpeed)?;
        let live = self.connected()?;
        let follower = live.follower();
        let may_pause = (follower.settings()).is_some_and(|it| it.pause_rule().allows(false));
        if !live.leads() && (follower.is_spectator() || !may_pause) {
            return Err(Error::MayNotPause);
        }
        live.follower_mut().set_speed(speed);
        Ok(())
    }

    /// Says up to 512 bytes to every player and spectator, in the lobby too, and through a relay.
    /// Chat is not recorded.
    pub fn chat(&mut self, text: &str) -> Result<(), Error> {
        self.say(text, None)
    }

    /// [Chats](Self::chat) to these members alone, such as a team or one player, and to this peer. The
    /// line passes through the host, and a member who is cut off misses it.
    pub fn chat_to(&mut self, members: &[MemberId], text: &str) -> Result<(), Error> {
        self.connected()?;
        let everyone = self.members().iter().map(|member| member.id());
        let to: Vec<_> = everyone.filter(|id| members.contains(id)).collect();
        if !members.iter().all(|id| to.contains(id)) {
            return Err(Error::NoSuchMember);
        }
        self.say(text, Some(to))
    }

    fn say(&mut self, text: &str, to: Option<Vec<MemberId>>) -> Result<(), Error> {
        check_size("the chat line", text.len(), MAX_CHAT_BYTES)?;
        let now = self.now();
        let live = self.connected()?;
        if !live.may_chat(now) {
            return Err(Error::TooMuchChat);
        }
        live.follower_mut().chat(text, to);
        Ok(())
    }

    /// Saves the match with its roster, for [`MatchConfig::with_saved_match`](crate::MatchConfig::with_saved_match).
    ///
    /// Give the `world` as the steps so far have left it, in the form that the game's
    /// [`Save::write`](crate::Save::write) does. Any peer can save, at any time between two steps: in a
    /// pause, in a replay, or after the match has ended.
    pub fn save<T: Serialize + ?Sized>(&self, world: &T) -> Result<SavedMatch, Error> {
        self.save_bytes(encode(world)?)
    }

    /// [Saves](Self::save) a world in the game's own format, for [`Load::bytes`](crate::Load::bytes).
    pub fn save_bytes(&self, world: Vec<u8>) -> Result<SavedMatch, Error> {
        let has_world = match self.live() {
            Some(live) => live.follower().has_world(),
            None => self.state() != State::Loading,
        };
        let runner = self.runner().filter(|it| has_world && it.is_in_step());
        let runner = runner.ok_or(Error::NoWorld)?;
        check_size(
            "the saved state",
            world.len(),
            runner.settings.max_snapshot_bytes,
        )?;
        let roster = self.live().map(|live| live.follower().roster());
        let mut charter = Charter {
            settings: MatchSettings::clone(&runner.settings),
            state: runner.state.clone(),
            untold: roster.map_or(Vec::new(), |it| it.untold(&runner.state)),
            author: None,
            bans: self.bans().to_vec(),
        };
        let ids = self.bans().iter().map(|ban| ban.member());
        let ids = ids.chain(roster.map(|it| it.highest_id()));
        charter.state.last_member = ids.fold(runner.state.last_member, Ord::max);
        let owners = charter.owners();
        let seated = |player: &PlayerId| owners.seated().any(|(it, _)| it == player.index());
        charter.author = self.local_player().filter(seated);
        Ok(SavedMatch::new(self.game().clone(), charter, world.into()))
    }

    /// Records the match to `writer` until it ends: from its start, or from a snapshot if it is running.
    ///
    /// Another thread does the writing, at least once a second, so the writer needs no buffer. A failure
    /// is an [`Event::RecordingFailed`](crate::Event::RecordingFailed), and the match goes on.
    pub fn record(&mut self, writer: impl Write + Send + 'static) -> Result<(), Error> {
        self.flush();
        match self.live_mut() {
            Some(live) if live.follower().has_ended() => Err(Error::NotConnected),
            Some(live) => live.archive().record(Box::new(writer), true),
            None => Err(Error::AlreadyRecording),
        }
    }

    /// In a replay: 1 is the recorded speed, 0 pauses, and infinity yields some 4,000 ticks a poll.
    pub fn set_replay_speed(&mut self, speed: f64) -> Result<(), Error> {
        let playback = self.playback_mut()?;
        (speed >= 0.0)
            .then(|| playback.set_speed(speed))
            .ok_or(Error::InvalidSpeed)
    }

    /// In a replay: the ticks that it holds, for a time line. A file that is cut short or damaged ends there.
    ///
    /// The first call reads through the file, but for its snapshots.
    pub fn replay_ticks(&mut self) -> Result<Range<Tick>, Error> {
        Ok(self.playback_mut()?.ticks()?)
    }

    /// In a replay: goes to `tick`, forward or back, even after the end.
    ///
    /// The next steps load the last snapshot before it, or start over, and then run the ticks between.
    pub fn seek(&mut self, tick: Tick) -> Result<(), Error> {
        Ok(self.playback_mut()?.seek(tick)?)
    }
}
