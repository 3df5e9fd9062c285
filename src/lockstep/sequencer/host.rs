//! The sequencer's state, and what the host reads from it and tells it.

use super::history::History;
use super::inquiry::{Inquiry, Source};
use super::referee::Referee;
use super::seat::{Link, LinkHealth, Seat, Stage};
use super::snapshots::Snapshots;
use crate::ids::{IdMap, PeerId, PlayerId, Tick};
use crate::lockstep::clock::{Cadence, Metronome, Nanos};
use crate::lockstep::config::MatchConfig;
use crate::lockstep::downstream::{Agreed, Downstream};
use crate::lockstep::frame::FrameWriter;
use crate::lockstep::journal::Journal;
use crate::lockstep::member::{Member, SeatIndex};
use crate::lockstep::notice::{Notice, Notices};
use crate::lockstep::outbox::Outbox;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot::Packer;
use crate::lockstep::state::MatchState;
use crate::reason::Reason;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Lobby,
    Loading,
    Running,
    /// The last tick is sealed, and the last checks have until this time.
    Ending(Nanos),
    Over,
}

/// A relay has no follower of its own, so it takes its news and its recording from the sequencer.
#[derive(Debug, Default)]
pub(crate) struct Minutes {
    pub(crate) notices: Notices,
    pub(crate) journal: Journal,
}

/// Seals everyone's play into frames, and keeps the roster.
#[derive(Debug)]
pub(crate) struct Sequencer {
    pub(super) config: MatchConfig,
    pub(super) settings: MatchSettings,
    pub(super) match_id: u64,
    pub(super) now: Nanos,
    pub(super) phase: Phase,
    pub(super) seats: Vec<Option<Seat>>,
    pub(super) by_peer: IdMap<PeerId, SeatIndex>,
    pub(super) roster_changed: bool,
    pub(super) roster_sent: Nanos,
    pub(super) status_sent: Nanos,
    /// The seat with which the next status datagram starts.
    pub(super) status_seat: SeatIndex,
    health_turn: usize,

    pub(super) history: History,
    pub(super) writer: FrameWriter,
    /// The next tick to compose.
    pub(super) tick: Tick,
    pub(super) cadence: Cadence,
    pub(super) metronome: Metronome,
    pub(super) last_sealed: Nanos,
    pub(super) paused: bool,
    /// A pause or a resume that the frames have yet to tell, and who asked.
    pub(super) toggle_pause: Option<PlayerId>,
    /// Before which tick the match ends, and why.
    pub(super) end: Option<(Tick, Reason)>,

    pub(super) referee: Referee,
    pub(super) agreed: Agreed,
    pub(super) inquiry: Option<Inquiry>,
    pub(super) snapshots: Snapshots,

    pub(super) scratch: Vec<u8>,
    pub(crate) outbox: Outbox,
    pub(crate) minutes: Option<Minutes>,
}

impl Sequencer {
    pub(crate) fn new(mut config: MatchConfig, settings: MatchSettings, match_id: u64) -> Self {
        let saved_game = config.saved_game.take();
        let saved_game =
            saved_game.map(|saved| Packer::new(&MatchState::new(&settings), saved.bytes));
        Self {
            config,
            match_id,
            now: 0,
            phase: Phase::Lobby,
            seats: (0..settings.seats()).map(|_| None).collect(),
            by_peer: IdMap::default(),
            roster_changed: false,
            roster_sent: Nanos::MIN / 2,
            status_sent: 0,
            status_seat: 0,
            health_turn: 0,
            history: History::new(settings.first_tick.0),
            writer: FrameWriter::default(),
            tick: settings.first_tick,
            cadence: Cadence::new(settings.period()),
            metronome: Metronome::default(),
            last_sealed: 0,
            paused: false,
            toggle_pause: None,
            end: None,
            referee: Referee::new(settings.max_players),
            agreed: Agreed::default(),
            inquiry: None,
            snapshots: Snapshots {
                saved_game,
                ..Snapshots::default()
            },
            scratch: Vec::with_capacity(4096),
            outbox: Outbox::new(settings.seats()),
            minutes: None,
            settings,
        }
    }

    pub(crate) fn settings(&self) -> &MatchSettings {
        &self.settings
    }

    pub(crate) fn journal(&mut self) -> Option<(&mut Journal, &MatchSettings)> {
        Some((&mut self.minutes.as_mut()?.journal, &self.settings))
    }

    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    pub(crate) fn is_in_lobby(&self) -> bool {
        self.phase == Phase::Lobby
    }

    pub(crate) fn is_over(&self) -> bool {
        self.phase == Phase::Over
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.seats.iter().all(Option::is_none)
    }

    pub(crate) fn fraction(&self) -> f32 {
        self.metronome.fraction(&self.cadence)
    }

    /// The seats that are taken or held.
    pub(crate) fn player_count(&self) -> usize {
        self.seats[..self.settings.max_players]
            .iter()
            .flatten()
            .count()
    }

    pub(crate) fn is_joinable(&self) -> bool {
        self.refusal_of_players().is_none() && self.player_count() < self.settings.max_players
    }

    pub(super) fn refusal_of_players(&self) -> Option<Reason> {
        match self.phase {
            Phase::Lobby => None,
            Phase::Loading | Phase::Running if self.config.late_join => None,
            Phase::Loading | Phase::Running => {
                Some(Reason::Refused("the match has started".into()))
            }
            Phase::Ending(_) | Phase::Over => Some(Reason::Finished),
        }
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = Member> {
        let seats = self.occupied().filter(|(_, seat)| seat.leaving.is_none());
        seats.map(|(index, seat)| {
            let lag = |link: &Link| link.lag(self.now, self.history.sealed.end(), &self.settings);
            Member {
                lag: seat.link.as_ref().map(lag).unwrap_or_default(),
                ..seat.member(index, &self.settings)
            }
        })
    }

    /// Ends the match, with a last check, once `tick` ticks have run. The earliest end wins.
    pub(crate) fn end_at(&mut self, tick: Tick, reason: Reason) {
        let tick = tick.max(self.tick);
        let is_sooner = |(old, _): &(Tick, Reason)| tick < *old || reason != Reason::Finished;
        if self.end.as_ref().is_none_or(is_sooner) {
            self.end = Some((tick, reason));
        }
    }

    /// Asks `health` about one in every `stride` remote links, another share each time.
    pub(crate) fn update_health(
        &mut self,
        stride: usize,
        mut health: impl FnMut(PeerId) -> LinkHealth,
    ) {
        self.health_turn = (self.health_turn + 1) % stride;
        let seats = self.seats.iter_mut().skip(self.health_turn).step_by(stride);
        for link in seats.flatten().filter_map(|seat| seat.link.as_mut()) {
            if link.is_local() {
                link.health.responsive = true;
            } else {
                link.health = health(link.peer);
            }
        }
    }

    pub(super) fn occupied(&self) -> impl Iterator<Item = (SeatIndex, &Seat)> {
        let seats = self.seats.iter().enumerate();
        seats.filter_map(|(index, seat)| Some((index, seat.as_ref()?)))
    }

    pub(super) fn players(&self) -> impl Iterator<Item = (SeatIndex, &Seat)> {
        self.occupied()
            .take_while(|(index, _)| *index < self.settings.max_players)
    }

    pub(super) fn links(&self) -> impl Iterator<Item = &Link> {
        self.seats
            .iter()
            .flatten()
            .filter_map(|seat| seat.link.as_ref())
    }

    pub(super) fn seat(&self, index: SeatIndex) -> Option<&Seat> {
        self.seats.get(index)?.as_ref()
    }

    pub(super) fn link_mut(&mut self, index: SeatIndex) -> Option<&mut Link> {
        self.seats.get_mut(index)?.as_mut()?.link.as_mut()
    }

    /// The player's connection, if it is playing and so can be asked about its state.
    pub(super) fn source(&self, player: PlayerId) -> Option<Source> {
        let seat = self
            .seat(player.index())
            .filter(|seat| seat.seated.is_some())?;
        seat.peer().map(|peer| Source { player, peer })
    }

    pub(super) fn set_stage(&mut self, index: SeatIndex, stage: Stage) {
        if let Some(seat) = &mut self.seats[index]
            && let Some(link) = &mut seat.link
        {
            (link.stage, seat.changed, self.roster_changed) = (stage, true, true);
        }
    }

    pub(super) fn tell(&mut self, peer: PeerId, message: &Downstream<'_>) {
        self.outbox.send(peer, true, |out| message.encode(out));
    }

    /// Sends one encoding of `message` to the seats from `first` on.
    pub(super) fn tell_from(&mut self, first: SeatIndex, reliable: bool, message: &Downstream<'_>) {
        let message = self.outbox.encode(reliable, |out| message.encode(out));
        for peer in self.seats[first..].iter().flatten().filter_map(Seat::peer) {
            self.outbox.push(peer, message.clone());
        }
    }

    pub(super) fn tell_all(&mut self, message: &Downstream<'_>) {
        self.tell_from(0, true, message);
    }

    pub(super) fn note(&mut self, notice: impl FnOnce() -> Notice) {
        if let Some(minutes) = &mut self.minutes {
            minutes.notices.push(notice());
        }
    }
}
