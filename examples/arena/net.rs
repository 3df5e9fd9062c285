//! All of the netcode: opening a session, and what to do with it in each frame.

use std::error::Error;
use std::fs::File;
use std::path::Path;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use tickwire::rooms::NewRoom;
use tickwire::transport::Transport;
use tickwire::{
    GameId, MatchConfig, PauseRule, Policy, PredictionConfig, PredictionEvent, Predictor, Role,
    SavedMatch, SeatToken, Session, SessionConfig, StartRule, State, Step, Tick,
};

use crate::cli::{self, Hosting, Options, RoomChoice};
use crate::glide::Glide;
use crate::meter::Meter;
use crate::outcome::Outcome;
use crate::world::{Order, Pad, Rng, World};

const DEFAULT_SEATS: usize = 32;

pub fn game() -> GameId {
    GameId::new("arena", "1")
}

/// What the host means to do, which it tells everyone in the game's settings.
#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    /// The tick at which it will end the match.
    pub end: Option<u64>,
    /// The match may go on another day, so a seat token is worth keeping.
    pub is_saved: bool,
    /// How many bytes of ballast a new world gets.
    pub ballast: u32,
}

fn config(options: &Options, token: Option<SeatToken>) -> SessionConfig {
    let mut config = SessionConfig::new(game())
        .with_name(&options.name)
        .with_password(options.password.clone().unwrap_or_default())
        .with_timeout(options.timeout);
    if let Some(token) = token {
        config = config.with_seat_token(token);
    }
    match &options.report_dir {
        Some(dir) => config.with_report_dir(dir),
        None => config,
    }
}

pub fn host(
    transport: Box<dyn Transport>,
    hosting: &Hosting,
    saved: Option<SavedMatch>,
    token: Option<SeatToken>,
    options: &Options,
) -> Result<Session<World>, tickwire::Error> {
    let players = hosting.players.unwrap_or(1);
    // A saved match brings its own seats.
    let seats = if saved.is_some() {
        1
    } else {
        DEFAULT_SEATS.max(players)
    };
    let plan = Plan {
        end: options.ticks,
        is_saved: options.save.is_some() || saved.is_some() || hosting.starts_by_hand,
        ballast: hosting.ballast,
    };
    let mut rules = MatchConfig::new(players)
        .with_max_players(hosting.max_players.unwrap_or(seats))
        .with_pause_rule(PauseRule::Players)
        .with_host_migration(hosting.migrate)
        .with_policy(match hosting.policy {
            cli::Policy::Paced => Policy::Paced,
            cli::Policy::Strict => Policy::Strict,
        });
    if let Some(ticks) = hosting.delay {
        rules = rules.with_input_delay(ticks);
    }
    if hosting.starts_by_hand {
        rules = rules.with_start_rule(StartRule::Manual);
    }
    if let Some(saved) = saved {
        rules = rules.with_saved_match(saved);
    }
    let mut session = Session::host(transport, config(options, token), rules)?;
    // Not part of the rules, because there a save's old plan would win.
    session.set_game_settings(tickwire::encode(&plan)?)?;
    if let Some(factor) = hosting.speed {
        session.set_speed(factor)?;
    }
    if let Some(ticks) = options.ticks.filter(|_| hosting.rematches == 0) {
        session.end_at(Tick::new(ticks))?;
    }
    Ok(session)
}

pub fn join(
    transport: Box<dyn Transport>,
    (spectate, room): (bool, &RoomChoice),
    token: Option<SeatToken>,
    options: &Options,
) -> Result<Session<World>, tickwire::Error> {
    let config = config(options, token).with_spectating(spectate);
    match room.room {
        Some(code) => Session::join(transport, config.with_room(code)),
        None if room.new_room => {
            let password = room.relay_password.clone().unwrap_or_default();
            Session::open_room(
                transport,
                config,
                NewRoom::default().with_relay_password(password),
            )
        }
        None => Session::join(transport, config),
    }
}

pub fn replay(path: &Path) -> Result<Session<World>, Box<dyn Error>> {
    let file = File::open(path).map_err(|error| format!("can't open {path:?}: {error}"))?;
    Ok(Session::replay(file, &game())?)
}

/// A session, the world that it keeps in step with everyone else's, and the predicted one.
pub struct Net {
    pub session: Session<World>,
    pub worlds: Predictor<World>,
    pub is_predicting: bool,
    pub glide: Glide,
    /// Of the drawn world, and of the confirmed one.
    pub meter: Meter,
    pub confirmed_meter: Meter,
    pub corrupt_at: Option<u64>,
    /// No tick runs from this one on.
    pub stop_at: Option<u64>,
    /// How the match before ended, once another has replaced its world.
    pub last_match: Option<Outcome>,
}

impl Net {
    /// The confirmed world.
    pub fn world(&self) -> &World {
        self.worlds.confirmed()
    }

    /// Gives this frame's input and orders, and runs the ticks that are due.
    pub fn frame(
        &mut self,
        now: Instant,
        pad: Pad,
        orders: &[Order],
    ) -> Result<(), tickwire::Error> {
        self.session.set_input(&pad)?;
        self.meter.give(pad, now);
        self.confirmed_meter.give(pad, now);
        if self.can_order() {
            for order in orders {
                // It is refused only when the match is over or thousands of orders are waiting.
                self.session.command(order).ok();
            }
        }
        self.session.poll(now);

        let me = self.session.local_player();
        let is_replay = self.session.role() == Role::Replay;
        let drawn = self.worlds.tick();
        let mut watch = |event: PredictionEvent<'_, World>| match event {
            PredictionEvent::Ticked { tick, .. } if tick.tick() >= drawn => {
                self.meter.tick(me.and_then(|me| tick.input(me)), now);
            }
            PredictionEvent::Corrected { before, after, .. } => self.glide.correct(before, after),
            _ => {}
        };
        while self
            .stop_at
            .is_none_or(|tick| self.worlds.confirmed().tick < tick)
            && let Some(step) = self.session.next_step()
        {
            let is_start = matches!(step, Step::Start(_));
            if is_start && self.worlds.confirmed().tick > 0 && !is_replay {
                self.last_match = Some(Outcome::of(self.worlds.confirmed()));
            }
            if let Step::Advance(tick) = &step {
                (self.confirmed_meter).tick(me.and_then(|me| tick.input(me)), now);
            }
            self.worlds.apply(step, &mut watch)?;
            if is_start {
                let bytes = plan(&self.session).ballast.min(cli::MAX_BALLAST_BYTES);
                self.worlds.confirmed_mut().ballast = Rng(0).bytes(bytes as usize);
            }
            let tick = self.worlds.confirmed().tick;
            if self.corrupt_at.take_if(|at| *at <= tick).is_some() {
                self.worlds.confirmed_mut().corrupt();
            }
        }
        let config = PredictionConfig::new();
        self.worlds.set_config(if self.is_predicting {
            config
        } else {
            config.with_max_depth(0)
        });
        self.worlds.predict(&mut self.session, watch);
        let is_paused = self.session.state() == State::Paused;
        self.meter.end_frame(is_paused, now);
        self.confirmed_meter.end_frame(is_paused, now);
        Ok(())
    }

    pub fn can_order(&self) -> bool {
        matches!(self.session.role(), Role::Host | Role::Player)
            && matches!(self.session.state(), State::Running | State::Paused)
    }

    /// Back in the lobby, the world is still that of the match before.
    pub fn is_in_match(&self) -> bool {
        self.world().tick > 0 && self.session.state() != State::Lobby
    }
}

/// A relay has none.
pub fn plan(session: &Session<World>) -> Plan {
    let plan = session
        .settings()
        .and_then(|it| tickwire::decode(it.game_settings()).ok());
    plan.unwrap_or_default()
}
