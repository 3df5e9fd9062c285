//! What a game can read from its session at any time.

use std::time::Duration;

use super::game::Game;
use super::live::Live;
use super::play::{Session, StepSource};
use crate::checksum::Verdict;
use crate::endpoint::Progress;
use crate::ids::{PeerId, PlayerId, Tick};
use crate::lockstep::{Follower, HostLine, MatchSettings, Member, Runner, SeatToken, Speed, State};
use crate::room_code::RoomCode;

/// How a session takes part.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It plays alone, with no network.
    Offline,
    /// It hosts and plays.
    Host,
    /// It joined, and plays.
    Player,
    /// It joined, and watches.
    Spectator,
    /// It plays back a recording.
    Replay,
}

/// A session's own figures. [`Member::lag`] has everybody's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The round trip to the host; zero on the host.
    pub ping: Duration,
    /// Bytes handed to the transport, without its headers and resends.
    pub bytes_sent: u64,
    /// Bytes taken from the transport.
    pub bytes_received: u64,
    /// Frames that have arrived and have not run.
    pub frames_waiting: usize,
    /// How many checksums are known to have agreed.
    pub checks_agreed: u64,
    /// The tick of the last of them.
    pub last_agreed: Option<Tick>,
    /// While predicting under Paced: how many changes of input have landed.
    pub inputs_aimed: u64,
    /// How many of them landed after the tick on which they were predicted.
    pub inputs_late: u64,
}

impl<G: Game> Session<G> {
    /// How this session takes part.
    pub fn role(&self) -> Role {
        match self.source() {
            StepSource::Replay(..) => Role::Replay,
            StepSource::Live(live) if live.endpoint().is_none() => Role::Offline,
            StepSource::Live(live) if live.hub().is_some() => Role::Host,
            StepSource::Live(live) if live.follower().is_spectator() => Role::Spectator,
            StepSource::Live(_) => Role::Player,
        }
    }

    /// Where the session stands, and if it has ended, why.
    pub fn state(&self) -> State {
        match self.source() {
            StepSource::Live(live) => live.follower().state(),
            StepSource::Replay(playback, _) => playback.state(),
        }
    }

    /// This peer's own [ready flag](Self::set_ready), which [`members`](Self::members) shows a round
    /// trip later.
    pub fn is_ready(&self) -> bool {
        matches!(self.source(), StepSource::Live(live) if live.follower().is_ready())
    }

    /// The next tick to run here, which is how many have run if the match began at tick 0.
    pub fn tick(&self) -> Tick {
        self.runner().map_or(Tick(0), Runner::tick)
    }

    /// How far the last poll was between the last tick and the next, from 0 to 1.
    ///
    /// Draw that far from the state before the last tick to the state after it, and motion is smooth at
    /// any frame rate.
    pub fn tick_fraction(&self) -> f32 {
        match self.source() {
            _ if self.state() != State::Running => 1.0,
            StepSource::Live(live) => match live.hub().map(|hub| hub.sequencer()) {
                Some(sequencer) if !sequencer.settings().is_strict() => sequencer.fraction(),
                _ => live.follower().fraction(),
            },
            StepSource::Replay(playback, _) => playback.fraction(),
        }
    }

    /// The match's speed as of the last tick that ran here, and who holds it down.
    pub fn speed(&self) -> Speed {
        self.runner().map(|it| it.state.speed).unwrap_or_default()
    }

    /// What has to give way because the host's own upload is too thin. Every peer can read it, so that
    /// nobody blames their own link.
    pub fn host_line(&self) -> HostLine {
        self.follower().map(Follower::host_line).unwrap_or_default()
    }

    /// The match's rules, once admitted.
    pub fn settings(&self) -> Option<&MatchSettings> {
        Some(&self.runner()?.settings)
    }

    /// This peer's seat, once admitted as a player. It is for the camera and the interface: a tick that
    /// depends on it is a desync.
    pub fn local_player(&self) -> Option<PlayerId> {
        self.follower()?.player()
    }

    /// This peer's own line of the roster, once admitted.
    pub fn local_member(&self) -> Option<&Member> {
        self.follower()?.member()
    }

    /// Everyone in the lobby or the match, this peer included: players in seat order, then spectators.
    pub fn members(&self) -> &[Member] {
        match self.source() {
            StepSource::Live(live) => live.follower().members(),
            StepSource::Replay(playback, _) => &playback.members,
        }
    }

    /// The member in a player's seat, for the name behind a verdict or an event.
    pub fn member(&self, player: PlayerId) -> Option<&Member> {
        self.members()
            .iter()
            .find(|member| member.player() == Some(player))
    }

    /// With [host migration](crate::MatchConfig::with_host_migration): the player who would take over if the
    /// host were lost now. With `None`, the match would end.
    pub fn successor(&self) -> Option<&Member> {
        self.live()?.successor()
    }

    /// The code of the [room](crate::rooms) that this session joins, or has opened.
    pub fn room(&self) -> Option<RoomCode> {
        self.live()?.endpoint()?.room()
    }

    /// The player who may start, kick and so on: the host, or a room's leader. A plain relay has none.
    pub fn leader(&self) -> Option<&Member> {
        let host = self.members().iter().find(|member| member.is_host());
        host.or_else(|| self.follower()?.roster().leader())
    }

    /// Whether this peer is the [`leader`](Self::leader).
    pub fn is_leader(&self) -> bool {
        self.live().is_some_and(Live::leads)
    }

    /// Under Strict: up to 16 players whose input has held up the match for over 100 ms.
    ///
    /// While loading, the members' [`activity`](Member::activity) tells who is not done.
    pub fn waiting_for(&self) -> &[PlayerId] {
        self.follower().map_or(&[], Follower::waiting_for)
    }

    /// How far the download of a running match or a saved game has come, while there is one.
    ///
    /// A relay first fetches the world from a player. Then both trips count, and the total is twice its size.
    pub fn download_progress(&self) -> Option<Progress> {
        let follower = self.follower().filter(|_| self.state() == State::Loading)?;
        let (done_bytes, total_bytes) = follower.download_progress()?;
        Some(Progress {
            done_bytes,
            total_bytes,
        })
    }

    /// The secret with which a restarted game gets this seat back, in this match or in a save of it.
    /// Store it after each
    /// [`Event::Admitted`](crate::Event::Admitted), and pass it to
    /// [`with_seat_token`](crate::SessionConfig::with_seat_token).
    pub fn seat_token(&self) -> Option<SeatToken> {
        self.follower()?.token()
    }

    /// The verdict on the latest desync, if there has been one.
    pub fn verdict(&self) -> Option<&Verdict> {
        match self.source() {
            StepSource::Live(live) => live.follower().verdict(),
            StepSource::Replay(playback, _) => playback.verdict.as_ref(),
        }
    }

    /// This session's traffic and checks.
    pub fn stats(&self) -> Stats {
        let (agreed, endpoint) = match self.source() {
            StepSource::Live(live) => (live.follower().agreed(), live.endpoint()),
            StepSource::Replay(playback, _) => (playback.agreed, None),
        };
        let bytes = self.live().map(Live::byte_counts).unwrap_or_default();
        let (inputs_aimed, inputs_late) = self.follower().map_or((0, 0), Follower::landings);
        Stats {
            inputs_aimed,
            inputs_late,
            ping: endpoint
                .and_then(|it| it.ping(PeerId::HOST))
                .unwrap_or_default(),
            bytes_sent: bytes.sent,
            bytes_received: bytes.received,
            frames_waiting: self.follower().map_or(0, Follower::backlog),
            checks_agreed: agreed.count,
            last_agreed: agreed.last(),
        }
    }
}
