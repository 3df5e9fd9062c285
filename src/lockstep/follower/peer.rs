//! The follower's state, and what the game reads from it and gives to it.

use bytes::Bytes;

use super::pacer::{Pace, Pacer};
use super::roster::Roster;
use super::saver::Saver;
use super::uplink::Uplink;
use crate::checksum::Verdict;
use crate::ids::{PeerId, PlayerId, Tick};
use crate::lockstep::clock::{MILLISECOND, Nanos};
use crate::lockstep::downstream::{Agreed, MAX_WAITING};
use crate::lockstep::hello::{Build, Hello, Rejoin};
use crate::lockstep::journal::{Entry, Journal};
use crate::lockstep::log::Log;
use crate::lockstep::member::{Member, SeatIndex};
use crate::lockstep::notice::{Notice, Notices};
use crate::lockstep::outbox::Outbox;
use crate::lockstep::runner::Runner;
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::snapshot::Unpacker;
use crate::lockstep::token::SeatToken;
use crate::lockstep::upstream::{Play, Upstream};
use crate::reason::Reason;

/// Where a session stands.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Not yet admitted by the host.
    Connecting,
    /// Admitted, and waiting for the match to start.
    Lobby,
    /// Making the game or downloading it, or waiting for others to.
    Loading,
    /// Running the ticks that passed during the download, before taking a seat.
    CatchingUp,
    /// Playing or watching.
    Running,
    /// In a paused match.
    Paused,
    /// Cut off, and trying to get back in.
    Reconnecting,
    /// Over for this peer. No more steps come.
    Ended(Reason),
}

/// The follower's connection to the sequencer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Contact {
    Connecting,
    Connected,
    /// Lost at this time, for this reason.
    Reconnecting(Nanos, Reason),
    /// Gone for good. Frames in hand still run.
    Closed(Reason),
    Ended(Reason),
}

/// Whether the game has a state on which the frames in the inbox can run.
#[derive(Debug)]
pub(super) enum Footing {
    Lobby,
    /// Waiting for a snapshot, then expanding it.
    Awaiting(Option<Unpacker>),
    Ready,
}

/// What exists once the host has said which match this is.
pub(super) struct Seating {
    pub(super) match_id: u64,
    pub(super) seat: SeatIndex,
    pub(super) runner: Runner,
    pub(super) pacer: Pacer,
    /// Frames received and not yet run.
    pub(super) inbox: Log,
    pub(super) footing: Footing,
    /// Whether this connection carries frames yet, and the first whose requests are meant for it.
    pub(super) fresh: Option<u64>,
    /// The first frame that the host has not sealed, as far as we have heard.
    pub(super) host_end: Option<u64>,
    /// Whether the host has been told that we are loaded and caught up.
    pub(super) arrived: bool,
    /// Whether the frames have seated this connection, so that its input counts.
    pub(super) seated: bool,
    pub(super) repairing: bool,
    /// The reason in the match's last frame, once that has run.
    pub(super) end: Option<Reason>,
}

impl Seating {
    pub(super) fn player(&self) -> Option<PlayerId> {
        (self.seat < self.runner.settings.max_players).then_some(PlayerId(self.seat as u16))
    }

    pub(super) fn progress(&self) -> Play<'static> {
        Play {
            received: self.inbox.end(),
            unrun: self.inbox.len() as u64,
            strain_ms: (self.pacer.strain() / MILLISECOND) as u64,
            ..Play::default()
        }
    }
}

/// One peer's side of a match: it sends input to the sequencer, and runs the frames that come back.
///
/// The host's own player is a follower too, so that there is one path for all.
pub(crate) struct Follower {
    /// Whether the sequencer is in this process.
    pub(super) local: bool,
    pub(super) spectate: bool,
    pub(super) token: Option<SeatToken>,
    /// Whether the host would hold our seat if we were cut off.
    pub(super) may_return: bool,
    pub(super) now: Nanos,
    pub(super) last_heard: Nanos,
    pub(super) contact: Contact,
    pub(super) seating: Option<Seating>,
    pub(super) uplink: Uplink,
    pub(super) roster: Roster,
    pub(super) saver: Saver,
    /// A snapshot or word that none is coming can overtake the frame that calls for it.
    pub(super) snapshot: Option<Bytes>,
    pub(super) keep_state: bool,
    /// The game is still loading, and will say when it is done.
    pub(crate) deferred: bool,
    pub(super) started: bool,
    pub(super) ready: bool,
    pub(super) waiting_for: Vec<PlayerId>,
    pub(super) agreed: Agreed,
    pub(super) verdict: Option<Verdict>,
    /// As a spectator: our state differs from the players', which has been said once.
    pub(super) strayed: bool,
    pub(super) scratch: Vec<u8>,
    pub(crate) outbox: Outbox,
    pub(crate) notices: Notices,
    pub(super) journal: Journal,
}

impl Follower {
    pub(crate) fn new(local: bool, spectate: bool, token: Option<SeatToken>) -> Self {
        Self {
            local,
            spectate,
            token,
            may_return: spectate,
            now: 0,
            last_heard: 0,
            contact: Contact::Connecting,
            seating: None,
            uplink: Uplink::new(),
            roster: Roster::default(),
            saver: Saver::default(),
            snapshot: None,
            keep_state: false,
            deferred: false,
            started: false,
            ready: false,
            waiting_for: Vec::with_capacity(2 * MAX_WAITING),
            agreed: Agreed::default(),
            verdict: None,
            strayed: false,
            scratch: Vec::with_capacity(256),
            outbox: Outbox::new(1),
            notices: Notices::default(),
            journal: Journal::default(),
        }
    }

    /// What to say to the host on the next connection.
    pub(crate) fn hello(&self) -> Vec<u8> {
        let rejoin = self.seating.as_ref().map(|seating| Rejoin {
            match_id: seating.match_id,
            next_frame: matches!(seating.footing, Footing::Ready).then(|| seating.inbox.end()),
        });
        let hello = Hello {
            build: Build::this(),
            spectate: self.spectate,
            token: self.token(),
            rejoin,
        };
        hello.encode()
    }

    pub(crate) fn state(&self) -> State {
        let seating = match (&self.contact, &self.seating) {
            (Contact::Ended(reason), _) => return State::Ended(reason.clone()),
            (Contact::Reconnecting(..), _) => return State::Reconnecting,
            (_, None) => return State::Connecting,
            (_, Some(seating)) => seating,
        };
        match seating.footing {
            Footing::Lobby => State::Lobby,
            Footing::Awaiting(_) => State::Loading,
            Footing::Ready if !self.started || self.deferred => State::Loading,
            Footing::Ready if !seating.arrived => State::CatchingUp,
            Footing::Ready if seating.runner.state.paused => State::Paused,
            Footing::Ready => State::Running,
        }
    }

    pub(crate) fn runner(&self) -> Option<&Runner> {
        Some(&self.seating.as_ref()?.runner)
    }

    /// The runner, and the flag with which the game puts off the end of its loading.
    pub(crate) fn step_parts(&mut self) -> Option<(&mut Runner, &mut bool, &mut Notices)> {
        let runner = &mut self.seating.as_mut()?.runner;
        Some((runner, &mut self.deferred, &mut self.notices))
    }

    pub(crate) fn settings(&self) -> Option<&MatchSettings> {
        Some(&self.runner()?.settings)
    }

    pub(crate) fn player(&self) -> Option<PlayerId> {
        self.seating.as_ref()?.player()
    }

    pub(crate) fn is_spectator(&self) -> bool {
        self.spectate
    }

    pub(crate) fn token(&self) -> Option<SeatToken> {
        self.token.filter(|_| !self.spectate)
    }

    pub(crate) fn members(&self) -> &[Member] {
        self.roster.members()
    }

    pub(crate) fn waiting_for(&self) -> &[PlayerId] {
        &self.waiting_for
    }

    pub(crate) fn agreed(&self) -> Agreed {
        self.agreed
    }

    pub(crate) fn verdict(&self) -> Option<&Verdict> {
        self.verdict.as_ref()
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.contact == Contact::Connected
    }

    pub(crate) fn is_reconnecting(&self) -> bool {
        matches!(self.contact, Contact::Reconnecting(..))
    }

    /// Why the host can't be reached any more, so that nothing given now would run.
    pub(crate) fn closed_by(&self) -> Option<&Reason> {
        match &self.contact {
            Contact::Closed(reason) | Contact::Ended(reason) => Some(reason),
            _ => None,
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        matches!(self.contact, Contact::Ended(_))
    }

    pub(crate) fn journal(&mut self) -> Option<(&mut Journal, &MatchSettings)> {
        Some((&mut self.journal, &self.seating.as_ref()?.runner.settings))
    }

    /// Whether the game has been given a state, so that a recording from here needs a snapshot.
    pub(crate) fn has_state(&self) -> bool {
        let footing = self.seating.as_ref().map(|seating| &seating.footing);
        matches!(footing, Some(Footing::Ready))
    }

    /// Frames that are here and have not run.
    pub(crate) fn backlog(&self) -> usize {
        self.seating
            .as_ref()
            .map_or(0, |seating| seating.inbox.len())
    }

    pub(super) fn pace(&self, seating: &Seating) -> Pace {
        let strict = seating.runner.settings.is_strict();
        match self.contact {
            Contact::Closed(_) => Pace::Eager,
            _ if strict && seating.seated => Pace::Metronome,
            // Under Strict a joiner has to be at the very front, or its first input would be late.
            _ if self.local || (strict && !self.spectate) => Pace::Eager,
            _ => Pace::Playout,
        }
    }

    pub(crate) fn fraction(&self) -> f32 {
        self.seating.as_ref().map_or(1.0, |seating| {
            seating
                .pacer
                .fraction(self.pace(seating), seating.inbox.first())
        })
    }

    /// The first tick on which something given now may run, or 0 for any.
    pub(super) fn earliest_tick(&self) -> u64 {
        let delayed = self.runner().filter(|runner| runner.settings.delay > 0);
        delayed.map_or(0, |runner| {
            runner.state.tick.0 + u64::from(runner.settings.delay)
        })
    }

    pub(crate) fn set_input(&mut self, input: &[u8]) {
        self.uplink.set_input(input);
    }

    /// Returns whether there was room.
    pub(crate) fn command(&mut self, command: &[u8]) -> bool {
        self.uplink.command(self.earliest_tick(), command)
    }

    pub(crate) fn pending_commands(&self) -> impl Iterator<Item = &[u8]> {
        self.uplink.pending_commands()
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready
    }

    pub(crate) fn set_ready(&mut self, ready: bool) {
        if std::mem::replace(&mut self.ready, ready) != ready {
            self.tell(&Upstream::Ready(ready));
        }
    }

    pub(crate) fn set_paused(&mut self, paused: bool) {
        self.tell(&Upstream::Pause(paused));
    }

    pub(crate) fn chat(&mut self, text: &str) {
        self.tell(&Upstream::Chat(text));
    }

    /// Puts a snapshot in the journal, between two of the next frames.
    pub(crate) fn request_snapshot(&mut self) {
        self.saver.want_for_journal();
    }

    pub(super) fn tell(&mut self, message: &Upstream<'_>) {
        if self.is_connected() {
            self.outbox
                .send(PeerId::HOST, true, |out| message.encode(out));
        }
    }

    /// Sends what the host still lacks, and ends at once.
    pub(crate) fn leave(&mut self, reason: Reason) {
        if let Some(seating) = &self.seating
            && self.is_connected()
            && seating.fresh.is_some()
        {
            self.uplink.flush(seating.progress(), &mut self.outbox);
        }
        self.finish(reason);
    }

    pub(super) fn finish(&mut self, reason: Reason) {
        if !self.has_ended() {
            self.waiting_for.clear();
            self.journal.push(Entry::End(reason.clone()));
            self.notices.push(Notice::Ended(reason.clone()));
            self.contact = Contact::Ended(reason);
        }
    }

    /// As a spectator, compares our checksums with the players' as far as both are known.
    pub(super) fn compare_as_spectator(&mut self) {
        let Some(seating) = &mut self.seating else {
            return;
        };
        while let Some((tick, agrees)) = seating.runner.ledger.compare() {
            if agrees && !self.strayed {
                self.agreed.add(tick);
            } else if !std::mem::replace(&mut self.strayed, true) {
                let verdict = Verdict::own(tick, self.agreed.last());
                self.notices.push(Notice::Desync(verdict.clone()));
                self.verdict = Some(verdict);
            }
        }
    }

    pub(crate) fn tick(&self) -> Tick {
        self.runner().map_or(Tick(0), Runner::tick)
    }
}
