//! What the host knows of one member, and of that member's connection.

use std::time::Duration;

use crate::ids::{PeerId, Tick};
use crate::lockstep::clock::{MILLISECOND, Nanos, RateLimit};
use crate::lockstep::hello::Build;
use crate::lockstep::log::{Cursor, Log};
use crate::lockstep::loss::LossMeter;
use crate::lockstep::member::{Activity, Lag, Member, SeatIndex};
use crate::lockstep::settings::MatchSettings;
use crate::lockstep::state::{HeldInput, Presence};
use crate::lockstep::token::SeatToken;
use crate::lockstep::upstream::read_order;
use crate::reason::Reason;

const SLOW_PING: Duration = Duration::from_millis(150);
const SLOW_LOSS: f32 = 0.05;
const SLOW_STRAIN: Nanos = 75 * MILLISECOND;
/// After this much silence a peer is called slow, and is sent little but reliable frames.
pub(super) const SILENCE: Nanos = 500 * MILLISECOND;

/// What the layer with the network knows of a connection.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LinkHealth {
    pub(crate) ping: Duration,

    /// Whether the other computer still acknowledges packets, as it does while its game is frozen.
    pub(crate) responsive: bool,
    /// How much of a bulk transfer from it has arrived.
    pub(crate) uploaded: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Lobby,
    /// It gets frames, and needs a snapshot from this frame or later.
    Syncing(u64),
    CatchingUp,
    Live,
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) peer: PeerId,
    pub(super) stage: Stage,
    /// Whether the match's start waits for it.
    pub(super) starter: bool,
    /// When it must be live.
    pub(super) deadline: Option<Nanos>,
    pub(super) cursor: Cursor,
    /// The first frame that it has not run.
    pub(super) ran: u64,
    /// The first frame that it has never been sent.
    pub(super) sent: u64,
    pub(super) last_heard: Nanos,
    pub(super) last_sent: Nanos,
    /// Frames between the one it ran and the one being filled as its packets arrive, averaged.
    pub(super) lead: f32,
    pub(super) strain: Nanos,
    pub(super) health: LinkHealth,
    pub(super) loss: LossMeter,
    pub(super) chat: RateLimit,
    /// The game's settings have changed since it was last sent them.
    pub(super) lacks_settings: bool,
    pub(super) owes_settings_answer: bool,
    /// It was sent a snapshot, and has yet to say that it has caught up from there.
    pub(super) has_snapshot: bool,
    pub(super) failed_to_save: bool,
    /// The match's end waits this long for a desync's evidence to reach it.
    pub(super) evidence_until: Option<Nanos>,
}

impl Link {
    pub(super) fn new(peer: PeerId, now: Nanos) -> Self {
        Self {
            peer,
            stage: Stage::Lobby,
            starter: false,
            deadline: None,
            cursor: Cursor::new(0),
            ran: 0,
            sent: 0,
            last_heard: now,
            last_sent: now,
            lead: 0.0,
            strain: 0,
            health: LinkHealth::default(),
            loss: LossMeter::default(),
            chat: RateLimit::default(),
            lacks_settings: false,
            owes_settings_answer: false,
            has_snapshot: false,
            failed_to_save: false,
            evidence_until: None,
        }
    }

    pub(super) fn is_local(&self) -> bool {
        self.peer == PeerId::HOST
    }

    pub(super) fn lag(&self, now: Nanos, sealed: u64, settings: &MatchSettings) -> Lag {
        let is_live = self.stage == Stage::Live;
        let is_silent = is_live && now - self.last_heard > SILENCE;
        let (ping, responsive, loss) = (self.health.ping, self.health.responsive, self.loss.loss());
        let delay = settings.delay as f32;
        let delay = if settings.is_strict() {
            delay
        } else {
            // A slow host seals few frames in a round trip, but no input comes back sooner than one.
            self.lead
                .max(delay)
                .max(ping.as_nanos() as f32 / settings.period() as f32)
        };
        let behind = if self.stage == Stage::Lobby {
            0
        } else {
            sealed.saturating_sub(self.ran)
        };
        Lag {
            ping,
            loss,
            input_delay: Duration::from_nanos((delay * settings.period() as f32) as u64),
            ticks_behind: behind.min(u32::MAX.into()) as u32,
            slow_link: ping > SLOW_PING || loss > SLOW_LOSS || (is_silent && !responsive),
            slow_computer: (is_silent && responsive)
                || (is_live && self.strain > SLOW_STRAIN.max(settings.period() * 3 / 2)),
        }
    }
}

#[derive(Debug)]
pub(super) struct Seat {
    pub(super) name: String,
    pub(super) build: Build,
    pub(super) token: SeatToken,
    pub(super) steam_id: Option<u64>,
    pub(super) ready: bool,
    /// Whether its line of the roster has changed since that was last sent.
    pub(super) changed: bool,
    pub(super) link: Option<Link>,
    /// Without a link: when the seat is given up and why, and the first frame that the player may lack.
    pub(super) hold: Option<(Nanos, Reason, u64)>,

    /// What the frames say of this seat.
    pub(super) presence: Presence,
    /// A drop or a leave that the frames have yet to tell.
    pub(super) dropping: Option<Reason>,
    pub(super) leaving: Option<Reason>,
    /// Whether the frames have seated the present link, and the first tick that needs its input.
    pub(super) seated: Option<Tick>,

    /// Input changes and commands that wait for their tick.
    pub(super) inputs: Log,
    pub(super) commands: Log,
    /// How much of the first waiting command is sealed.
    pub(super) command_offset: usize,
    /// Under Strict: the first tick whose input has not come.
    pub(super) through: u64,
    /// The newest input whose tick has come, and the input that the frames hold.
    pub(super) input: HeldInput,
    pub(super) sealed_input: HeldInput,

    /// Its checksum was outvoted, and it has loaded nothing since.
    pub(super) diverged: bool,
    /// It may have run a draft that was then sealed without its input.
    pub(super) tainted: bool,
    pub(super) reloading: bool,
    pub(super) repairs: u32,
}

impl Seat {
    pub(super) fn new(name: String, token: SeatToken, steam_id: Option<u64>) -> Self {
        Self {
            name,
            build: Build::default(),
            token,
            steam_id,
            ready: false,
            changed: true,
            link: None,
            hold: None,
            presence: Presence::Absent,
            dropping: None,
            leaving: None,
            seated: None,
            inputs: Log::new(0, 32),
            commands: Log::new(0, 96),
            command_offset: 0,
            through: 0,
            input: HeldInput::default(),
            sealed_input: HeldInput::default(),
            diverged: false,
            tainted: false,
            reloading: false,
            repairs: 0,
        }
    }

    pub(super) fn stage(&self) -> Option<Stage> {
        Some(self.link.as_ref()?.stage)
    }

    pub(super) fn peer(&self) -> Option<PeerId> {
        Some(self.link.as_ref()?.peer)
    }

    pub(super) fn is_local(&self) -> bool {
        self.link.as_ref().is_some_and(Link::is_local)
    }

    /// Whether the frames may carry its input and commands.
    pub(super) fn plays(&self) -> bool {
        self.presence == Presence::Present && self.dropping.is_none()
    }

    /// Under Strict: whether `tick` needs its input.
    pub(super) fn is_needed(&self, tick: Tick) -> bool {
        self.seated.is_some_and(|first| tick >= first)
    }

    /// Takes the input changes whose tick has come, and returns whether there were any.
    pub(super) fn take_inputs(&mut self, tick: Tick) -> bool {
        let mut any = false;
        while let Some(Ok((earliest, input))) = self.inputs.front().map(read_order)
            && earliest <= tick.0
        {
            self.input.set(Some(input));
            self.inputs.pop();
            any = true;
        }
        any
    }

    /// The unsealed rest of the first waiting command, if its tick has come.
    pub(super) fn next_command(&self, tick: Tick) -> Option<&[u8]> {
        let (earliest, command) = read_order(self.commands.front()?).ok()?;
        let is_due = earliest <= tick.0 || self.leaving.is_some();
        (is_due && self.plays()).then(|| &command[self.command_offset..])
    }

    /// Forgets what is not sealed. A player who returns sends it again.
    pub(super) fn discard_play(&mut self) {
        self.inputs.restart(0);
        self.input.set(None);
        self.commands.restart(self.commands.first());
        self.command_offset = 0;
    }

    pub(super) fn member(&self, seat: SeatIndex, settings: &MatchSettings) -> Member {
        Member {
            seat,
            spectator: seat >= settings.max_players,
            peer: self.peer(),
            steam_id: self.steam_id,
            name: self.name.clone(),
            ready: self.ready,
            activity: match self.stage() {
                Some(Stage::Lobby) => Activity::InLobby,
                Some(Stage::Syncing(_) | Stage::CatchingUp) => Activity::Loading,
                Some(Stage::Live) => Activity::Live,
                None => Activity::Dropped,
            },
            lag: Lag::default(),
        }
    }
}
