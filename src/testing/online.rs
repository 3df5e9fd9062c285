//! The check that plays a whole match on the simulated network.

use std::time::Duration;

use super::failure::{Cause, Fault};
use super::judge::CopyJudge;
use super::plan::Plan;
use super::stepper::Stepper;
use super::testable::Testable;
use crate::game_id::GameId;
use crate::ids::Tick;
use crate::lockstep::{MatchSettings, State};
use crate::reason::Reason;
use crate::session::{Error, Event, Session, SessionConfig, Step};
use crate::sim::{Network, NodeId, Rng};

/// Short, so that an outage which outlasts it fits into a short match.
const TIMEOUT: Duration = Duration::from_secs(4);
const OUTAGE: Duration = Duration::from_secs(5);
const ROUTER_QUEUE: Duration = Duration::from_secs(1);
/// With a shorter grace, a player might not be back in time.
const MIN_GRACE_FOR_OUTAGE: Duration = Duration::from_secs(20);
/// How long the match may take to start, to run a tick, or to end.
const PATIENCE: Duration = Duration::from_secs(600);
/// At a low tick rate a game still polls once a frame.
const LONGEST_POLL_INTERVAL: Duration = Duration::from_nanos(16_666_667);

struct OnlinePeer<W: Testable> {
    session: Session<W::Game>,
    node: NodeId,
    copy: Stepper<W>,
    rng: Rng,
    has_state: bool,
    /// The tick before which its bot last played.
    played: Option<Tick>,
}

impl<W: Testable> OnlinePeer<W> {
    fn play(&mut self, plan: &mut Plan<'_, W>) -> Result<(), Error> {
        let (Some(player), tick) = (self.session.local_player(), self.copy.tick()) else {
            return Ok(());
        };
        let is_in =
            self.has_state && matches!(self.session.state(), State::Running | State::Loading);
        if !is_in || self.played.replace(tick) == Some(tick) {
            return Ok(());
        }
        let (input, commands) = plan.ask_bot(&mut self.rng, &self.copy.game.world, player, tick);
        input.map_or(Ok(()), |input| self.session.set_input(&input))?;
        for command in commands {
            match self.session.command(&command) {
                // A bot may outrun its link, or play on after the end.
                Err(Error::TooManyCommands | Error::NotConnected) => break,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn take_steps(&mut self, plan: &Plan<'_, W>, judge: &mut CopyJudge) -> Result<(), Fault> {
        self.copy.game.player = self.session.local_player();
        while let Some(step) = self.session.next_step() {
            let is_load = matches!(step, Step::Load(_));
            let is_change = is_load || matches!(step, Step::Start(_) | Step::Advance(_));
            let outcome = self.copy.game.carry_out(plan, step);
            self.session.finish_loading();
            self.copy.set_tick(self.session.tick());
            outcome.map_err(|cause| self.copy.fault(cause))?;
            if is_load || (is_change && !self.has_state) {
                self.take_name(is_load);
            }
            if is_change {
                self.has_state = true;
                judge.see(plan, &mut self.copy)?;
            }
        }
        Ok(())
    }

    fn take_name(&mut self, is_loaded: bool) {
        self.copy.name = match self.copy.game.player {
            Some(player) => format!("player {player}"),
            None => "the spectator".to_owned(),
        };
        if is_loaded {
            self.copy.name += &format!(" (loaded at tick {})", self.copy.tick());
        }
    }

    fn take_events(&mut self) -> Result<(), Cause> {
        while let Some(event) = self.session.next_event() {
            match event {
                Event::StepFailed(error) => return Err(error.into()),
                Event::Undecodable { player, .. } => return Err(Cause::Undecodable(player)),
                Event::Ended(reason) if reason != Reason::Finished => {
                    return Err(Cause::Unfinished(format!("{}: {reason}", self.copy.name)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn has_ended(&self) -> bool {
        matches!(self.session.state(), State::Ended(_))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Starting,
    Joining,
    CutOffUntil(Duration),
    Mending,
    Ending,
}

struct Match<W: Testable> {
    network: Network,
    settings: MatchSettings,
    /// The host's is first.
    peers: Vec<OnlinePeer<W>>,
    judge: CopyJudge,
    stage: Stage,
    rng: Rng,
}

fn config(index: usize) -> SessionConfig {
    let config = SessionConfig::new(GameId::new("trial", "1"));
    config
        .with_name(format!("Bot {index}"))
        .with_timeout(TIMEOUT)
}

impl<W: Testable> Match<W> {
    fn start(plan: &Plan<'_, W>) -> Result<Self, Fault> {
        let mut this = Self {
            network: Network::new(plan.seed),
            settings: plan.settings()?,
            peers: Vec::new(),
            judge: CopyJudge::default(),
            stage: Stage::Starting,
            rng: Rng::new(plan.seed).fork(),
        };
        let listener = this.network.listen();
        let node = listener.node();
        this.network.set_line(node, plan.upload, ROUTER_QUEUE);
        this.add(Session::host(listener, config(0), plan.rules()), node)?;
        (1..this.settings.players()).try_for_each(|_| this.join(plan, false))?;
        Ok(this)
    }

    fn tick(&self) -> Tick {
        let host = self.peers.first();
        host.map_or(Tick(0), |host| host.copy.tick())
    }

    fn add(&mut self, session: Result<Session<W::Game>, Error>, node: NodeId) -> Result<(), Fault> {
        let mut copy = Stepper::new("a joiner", None, &self.settings);
        // Its snapshot will be of this tick or a later one.
        copy.set_tick(self.tick().max(copy.tick()));
        self.peers.push(OnlinePeer {
            session: session.map_err(|error| copy.fault(error))?,
            node,
            copy,
            rng: self.rng.fork(),
            has_state: false,
            played: None,
        });
        Ok(())
    }

    fn join(&mut self, plan: &Plan<'_, W>, spectate: bool) -> Result<(), Fault> {
        let index = self.peers.len();
        let link = plan.links.iter().cycle().nth(index - 1).copied();
        let host = self.peers[0].node;
        let transport = self.network.connect(host, link.unwrap_or_default());
        let (node, config) = (transport.node(), config(index).with_spectating(spectate));
        self.add(Session::join(transport, config), node)
    }

    /// Brings on the next fault, or the end, when its time has come.
    fn direct(&mut self, plan: &Plan<'_, W>) -> Result<(), Fault> {
        let (tick, now) = (self.tick(), self.network.elapsed());
        let is_past = |eighths| tick >= plan.eighths(&self.settings, eighths);
        let is_running = |peer: &OnlinePeer<W>| peer.session.state() == State::Running;
        let all_run = self.peers.iter().all(is_running);
        match self.stage {
            Stage::Starting if all_run && is_past(2) => {
                self.stage = Stage::Joining;
                let is_player = plan.seats_latecomer(&self.settings);
                if is_player || self.settings.max_spectators > 0 {
                    self.join(plan, !is_player)?;
                }
            }
            Stage::Joining if all_run && is_past(4) => {
                self.stage = Stage::Mending;
                if self.settings.players() > 1 && self.settings.grace >= MIN_GRACE_FOR_OUTAGE {
                    self.network.isolate(self.peers[1].node);
                    self.stage = Stage::CutOffUntil(now + OUTAGE);
                }
            }
            Stage::CutOffUntil(until) if now >= until => {
                self.network.restore(self.peers[1].node);
                self.stage = Stage::Mending;
            }
            Stage::Mending if all_run && is_past(8) => {
                self.stage = Stage::Ending;
                let ended = self.peers[0].session.end_at(tick);
                ended.map_err(|error| Fault::new(tick, error))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Polls the peers that have yet to reach the earliest fault, and notes any earlier one.
    fn poll(&mut self, plan: &mut Plan<'_, W>, earliest: &mut Option<Fault>) {
        let period = Duration::from_nanos(self.settings.period() as u64);
        self.network.advance(period.min(LONGEST_POLL_INTERVAL));
        for peer in &mut self.peers {
            let has_passed = |fault: &Fault| peer.copy.tick() >= fault.tick;
            if earliest.as_ref().is_some_and(has_passed) {
                // Its game may be broken, but the others still need its frames.
                peer.session.poll(self.network.now());
                continue;
            }
            let played = peer.play(plan).map_err(|error| peer.copy.fault(error));
            peer.session.poll(self.network.now());
            let outcome = played
                .and_then(|()| peer.take_steps(plan, &mut self.judge))
                .and_then(|()| peer.take_events().map_err(|cause| peer.copy.fault(cause)));
            if let Err(fault) = outcome
                && earliest.as_ref().is_none_or(|it| fault.tick < it.tick)
                && (earliest.is_none() || matches!(*fault.cause, Cause::Differs { .. }))
            {
                *earliest = Some(fault);
            }
        }
    }

    fn slowest_tick(&self) -> Option<Tick> {
        let playing = self.peers.iter().filter(|peer| !peer.has_ended());
        playing.map(|peer| peer.copy.tick()).min()
    }
}

pub(super) fn play<W: Testable>(plan: &mut Plan<'_, W>) -> Result<(), Fault> {
    let mut game = Match::start(plan)?;
    let (mut earliest, mut progress) = (None::<Fault>, (None, Duration::ZERO));
    while let Some(slowest) = game.slowest_tick() {
        let now = game.network.elapsed();
        if progress.0 != Some(slowest) {
            progress = (Some(slowest), now);
        }
        // A peer that is behind may yet differ on an earlier tick.
        let is_final = |fault: &Fault| slowest >= fault.tick || now - progress.1 > 2 * OUTAGE;
        if earliest.as_ref().is_some_and(is_final) {
            break;
        }
        if now - progress.1 > PATIENCE {
            let text = format!("a peer ran no tick for {PATIENCE:?}; give it a better link");
            return Err(Fault::new(slowest, Cause::Unfinished(text)));
        }
        game.judge.forget_before(slowest);
        game.direct(plan)?;
        game.poll(plan, &mut earliest);
    }
    earliest.map_or(Ok(()), Err)
}
