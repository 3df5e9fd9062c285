//! All of the netcode: opening a session, and what to do with it in each frame.

use std::error::Error;
use std::fs::File;
use std::path::Path;
use std::time::Instant;

use tickwire::transport::Transport;
use tickwire::{
    GameId, MatchConfig, PauseRule, Policy, Role, SeatToken, Session, SessionConfig, StartRule,
    State, Step, Tick,
};

use crate::cli::{self, Hosting, Options};
use crate::meter::Meter;
use crate::world::{Order, Pad, World};

const DEFAULT_SEATS: usize = 32;

pub fn game() -> GameId {
    GameId::new("arena", "1")
}

fn config(options: &Options) -> SessionConfig {
    let config = SessionConfig::new(game())
        .with_name(&options.name)
        .with_password(options.password.clone().unwrap_or_default())
        .with_timeout(options.timeout);
    match &options.report_dir {
        Some(dir) => config.with_report_dir(dir),
        None => config,
    }
}

pub fn host(
    transport: Box<dyn Transport>,
    hosting: &Hosting,
    options: &Options,
) -> Result<Session<World>, tickwire::Error> {
    let seats = DEFAULT_SEATS.max(hosting.players);
    let mut rules = MatchConfig::new(hosting.players)
        .with_max_players(hosting.max_players.unwrap_or(seats))
        .with_pause_rule(PauseRule::Players)
        .with_game_settings(tickwire::encode(&options.ticks)?)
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
    let mut session = Session::host(transport, config(options), rules)?;
    if let Some(ticks) = options.ticks {
        session.end_at(Tick::new(ticks))?;
    }
    Ok(session)
}

pub fn join(
    transport: Box<dyn Transport>,
    spectate: bool,
    token: Option<SeatToken>,
    options: &Options,
) -> Result<Session<World>, tickwire::Error> {
    let mut config = config(options).with_spectating(spectate);
    if let Some(token) = token {
        config = config.with_seat_token(token);
    }
    Session::join(transport, config)
}

pub fn replay(path: &Path) -> Result<Session<World>, Box<dyn Error>> {
    let file = File::open(path).map_err(|error| format!("can't open {path:?}: {error}"))?;
    Ok(Session::replay(file, &game())?)
}

/// A session, and the world that it keeps in step with everyone else's.
pub struct Net {
    pub session: Session<World>,
    pub world: World,
    pub meter: Meter,
    pub corrupt_at: Option<u64>,
    /// No tick runs from this one on.
    pub stop_at: Option<u64>,
}

impl Net {
    /// Gives this frame's input and orders, and runs the ticks that are due.
    pub fn frame(
        &mut self,
        now: Instant,
        pad: Pad,
        orders: &[Order],
    ) -> Result<(), tickwire::Error> {
        self.session.set_input(&pad)?;
        self.meter.give(pad, now);
        if self.can_order() {
            for order in orders {
                // It is refused only when the match is over or thousands of orders are waiting.
                self.session.command(order).ok();
            }
        }
        self.session.poll(now);

        let me = self.session.local_player();
        while self.stop_at.is_none_or(|tick| self.world.tick < tick)
            && let Some(step) = self.session.next_step()
        {
            if let Step::Advance(tick) = &step {
                self.meter.tick(me.and_then(|me| tick.input(me)), now);
            }
            step.apply(&mut self.world)?;
            let tick = self.world.tick;
            if self.corrupt_at.take_if(|at| *at <= tick).is_some() {
                self.world.corrupt();
            }
        }
        self.meter
            .end_frame(self.session.state() == State::Paused, now);
        Ok(())
    }

    pub fn can_order(&self) -> bool {
        matches!(self.session.role(), Role::Host | Role::Player)
            && matches!(self.session.state(), State::Running | State::Paused)
    }

    /// The tick at which the host will end the match, if it has said so in the game's settings.
    pub fn planned_end(&self) -> Option<u64> {
        tickwire::decode(self.session.settings()?.game_settings()).ok()?
    }
}
