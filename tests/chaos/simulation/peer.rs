//! One run of one player's or spectator's game, from its start to its end or its crash.

use std::time::{Duration, Instant};

use tickwire::sim::{NodeId, Rng};
use tickwire::{
    Error, Event, MAX_COMMAND_BYTES, PlayerId, Reason, RosterChange, SeatToken, Session, State,
    Step,
};

use super::game::{Engine, Order, Recording, World, disk};
use super::plan::{Draw, Plan};
use super::prophet::Prophet;
use super::rematch::Encore;
use super::spans::{Span, Spans};
use crate::memory::footprint;

/// The news that a peer or a relay got, and when on the network's clock.
pub type News = Vec<(Duration, Event)>;

pub const BACKGROUND_FRAME: Duration = Duration::from_millis(200);

pub struct Peer {
    pub index: usize,
    /// A game that starts with another's token has its name.
    pub name: String,
    pub node: NodeId,
    /// Stands for its network address, which a restarted game keeps.
    pub address: usize,
    pub is_spectator: bool,
    /// `None` once the process is gone.
    pub session: Option<Session<World>>,
    pub engine: Engine,
    pub prophet: Option<Prophet>,
    pub news: News,
    pub player: Option<PlayerId>,
    pub token: Option<SeatToken>,
    pub ended: Option<Reason>,
    pub frame: Duration,
    /// What a tick takes here during the storm.
    pub tick_cost: Duration,
    /// When its window was in the background.
    pub background: Spans,
    pub frozen_until: Duration,
    /// When its last frame is over. Healing doesn't cut that short.
    pub busy_until: Duration,
    pub loading_time: Duration,
    pub born_at: Duration,
    /// When it ended or its process did, and `Duration::MAX` until then.
    pub ended_at: Duration,
    /// When its link was cut, or too bad to count on.
    pub cuts: Spans,
    /// When its game was frozen or gone.
    pub stalls: Spans,
    /// When its game was busy with a deferred load.
    pub loads: Spans,
    /// When it was running or paused.
    pub playing: Spans,
    /// Whether any fault has struck it, however briefly.
    pub was_harmed: bool,
    /// Whether it started with the token of an earlier game, which may still run.
    pub is_restart: bool,
    pub has_left: bool,
    pub kicked_at: Option<Duration>,
    /// The game's settings as it first saw them outside the lobby.
    pub game_settings: Option<Vec<u8>>,
    pub seed: Option<u64>,
    /// Every value that it gave as its member data.
    pub data: Vec<Vec<u8>>,
    /// From the call for a rematch on. The other notes are on the first match.
    pub encore: Option<Encore>,
    /// Whether it has seen the frames seat its present connection, and any of them.
    pub is_seated: bool,
    pub was_seated: bool,
    /// Whether it gives input and commands by itself.
    pub is_busy: bool,
    pub inputs: Vec<Order>,
    pub commands: Vec<Order>,
    /// What it held as it ran each tick in its seat.
    pub held: Vec<(u64, Option<Order>)>,
    /// With how many ticks it had run when the recording began.
    pub recording: Option<(Recording, usize)>,
    /// When it gave each burst of commands.
    pub bursts: Vec<Duration>,
    pub footprint_bytes: usize,
    /// In its bursts of commands, and in inputs of more than a few bytes.
    pub large_order_bytes: usize,
    is_calm: bool,
    last_ticks: usize,
    /// When it last polled.
    polled_at: [Duration; 4],
    clock_rate: f64,
    loaded_by: Duration,
    rng: Rng,
}

impl Peer {
    pub fn new(
        index: usize,
        name: String,
        (session, node): (Session<World>, NodeId),
        plan: &Plan,
        born_at: Duration,
        mut rng: Rng,
    ) -> Self {
        Self {
            index,
            name,
            node,
            address: index,
            is_spectator: session.role() == tickwire::Role::Spectator,
            session: Some(session),
            engine: Engine {
                ballast_bytes: plan.ballast_bytes,
                cannot_save: rng.chance(0.01),
                defers_loading: rng.chance(0.2) || plan.has_rough_start,
                ..Engine::default()
            },
            prophet: rng.chance(0.4).then(|| Prophet::new(rng.fork())),
            news: News::new(),
            player: None,
            token: None,
            ended: None,
            frame: plan.frame(&mut rng),
            tick_cost: plan.tick_cost(&mut rng),
            background: Spans::default(),
            is_calm: false,
            last_ticks: 0,
            polled_at: [born_at; 4],
            frozen_until: Duration::ZERO,
            busy_until: Duration::ZERO,
            loading_time: rng.millis(0, if plan.has_rough_start { 900 } else { 400 }),
            born_at,
            ended_at: Duration::MAX,
            cuts: Spans::default(),
            stalls: Spans::default(),
            loads: Spans::default(),
            playing: Spans::default(),
            was_harmed: false,
            is_restart: false,
            has_left: false,
            kicked_at: None,
            game_settings: None,
            seed: None,
            data: Vec::new(),
            encore: None,
            is_seated: false,
            was_seated: false,
            is_busy: true,
            inputs: Vec::new(),
            commands: Vec::new(),
            held: Vec::new(),
            recording: None,
            bursts: Vec::new(),
            footprint_bytes: 0,
            large_order_bytes: 0,
            clock_rate: rng.rarely(0.1, &[0.99, 1.01], &[1.0, 0.9998, 1.0002]),
            loaded_by: Duration::ZERO,
            rng,
        }
    }

    /// Its session, if that has not ended.
    pub fn live(&mut self) -> Option<&mut Session<World>> {
        self.session.as_mut().filter(|_| self.ended.is_none())
    }

    pub fn is_live(&self) -> bool {
        self.session.is_some() && self.ended.is_none()
    }

    pub fn is_live_throughout(&self, when: &Span) -> bool {
        self.born_at <= when.start && when.end < self.ended_at
    }

    pub fn can_donate(&self) -> bool {
        !self.is_spectator && !self.engine.cannot_save
    }

    pub fn was_admitted(&self) -> bool {
        self.admissions().next().is_some()
    }

    pub fn admissions(&self) -> impl Iterator<Item = Duration> {
        let news = self.news.iter();
        news.filter_map(|(at, event)| matches!(event, Event::Admitted).then_some(*at))
    }

    /// Changes its member data, and is ready again.
    pub fn change_data(&mut self) {
        let mut data = vec![0; self.rng.pick(&[8, 8, 1024])];
        self.rng.fill(&mut data);
        let session = self.live().unwrap();
        let outcome = session.set_member_data(data.clone());
        session.set_ready(true);
        match outcome {
            Ok(()) => self.data.push(data),
            Err(Error::NotConnected) => {}
            Err(error) => panic!("{} can't set its data: {error}", self.name),
        }
    }

    /// Gives a last command, and says goodbye.
    pub fn leave(&mut self) {
        self.command(40);
        self.live().unwrap().leave("");
        self.has_left = true;
        self.is_busy = false;
    }

    /// Stops giving orders, and loads and runs quickly from now on.
    pub fn calm_down(&mut self) {
        self.is_busy = false;
        self.is_calm = true;
        self.loading_time = self.loading_time.min(Duration::from_millis(400));
    }

    /// The time from its poll `at` to the next.
    pub fn gap(&self, at: Duration) -> Duration {
        let is_in_background = self.background.touches(&(at..at));
        let cost = match self.is_calm {
            true => self.tick_cost.min(self.frame / 8),
            false => self.tick_cost,
        };
        let idle = BACKGROUND_FRAME * is_in_background.into();
        self.frame.max(idle).max(cost * self.last_ticks as u32)
    }

    pub fn count(&self, is_wanted: fn(&Event) -> bool) -> usize {
        self.news.iter().filter(|(_, it)| is_wanted(it)).count()
    }

    pub fn has_reconnected(&self) -> bool {
        self.count(|event| matches!(event, Event::Reconnecting(_))) > 0
    }

    pub fn record(&mut self) {
        let ticks = self.engine.ticks().count();
        if self.recording.is_none()
            && !self.engine.cannot_save
            && let Some(session) = self.live()
        {
            let (disk, recording) = disk();
            session.record(disk).unwrap();
            self.recording = Some((recording, ticks));
        }
    }

    pub fn command(&mut self, len: u64) {
        let (order, bytes) = Order::make(self.index, self.commands.len(), len, &mut self.rng);
        let is_spectator = self.is_spectator;
        match self.live().map(|session| session.command(&bytes)) {
            Some(Ok(())) => self.commands.push(order),
            Some(Err(Error::NotAPlayer)) if is_spectator => {}
            None | Some(Err(Error::NotConnected)) => {}
            Some(Err(error)) => panic!("{} can't give a command: {error}", self.name),
        }
    }

    /// Gives at once about as much as the host seals in a second, as one command or as many.
    pub fn burst(&mut self, plan: &Plan) {
        let bytes = (plan.command_budget as u64 * plan.tick_rate).min(MAX_COMMAND_BYTES as u64);
        let count = self.rng.pick(&[1, 1, 5, 40]);
        self.large_order_bytes += bytes as usize;
        (0..count).for_each(|_| self.command(bytes / count));
    }

    fn play(&mut self, plan: &Plan) {
        if self.rng.chance(0.3) {
            let len = self.rng.pick(&[4, plan.largest_input]);
            let (order, bytes) = Order::make(self.index, self.inputs.len(), len, &mut self.rng);
            self.session.as_mut().unwrap().set_input(&bytes).unwrap();
            self.inputs.push(order);
            self.large_order_bytes += len.saturating_sub(8) as usize;
        }
        let chance = plan.commands_per_second * self.frame.as_secs_f64();
        if self.rng.chance(chance) {
            let len = self.rng.within(4, 64);
            self.command(len);
        }
    }

    /// One frame of its game, `at` after `epoch` on the network's clock.
    pub fn poll(&mut self, epoch: Instant, at: Duration, plan: &Plan) {
        if self.is_busy && self.is_live() && !self.is_spectator {
            self.play(plan);
        }
        let Some(session) = &mut self.session else {
            return;
        };
        if at >= self.loaded_by && std::mem::take(&mut self.engine.is_loading) {
            session.finish_loading();
        }
        session.poll(epoch + at.mul_f64(self.clock_rate));
        if self.encore.is_none() {
            self.player = session.local_player().or(self.player);
        }
        self.token = session.seat_token().or(self.token);
        self.take_news(at);
        self.take_steps(at, plan);
        self.take_news(at);
        self.note_state(at);
    }

    fn note_state(&mut self, at: Duration) {
        let session = self.session.as_ref().unwrap();
        let state = session.state();
        let is_playing = matches!(state, State::Running | State::Paused) && self.ended.is_none();
        self.playing.sample(at, is_playing);
        if self.game_settings.is_none() && !self.engine.stretches.is_empty() {
            self.seed = session.settings().map(|it| it.seed());
            self.game_settings = session.settings().map(|it| it.game_settings().to_vec());
        }
    }

    fn take_steps(&mut self, at: Duration, plan: &Plan) {
        let (session, mut ticks) = (self.session.as_mut().unwrap(), 0);
        while let Some(step) = session.next_step() {
            if let Some(prophet) = &mut self.prophet {
                let encore = self.encore.as_ref().filter(|it| it.has_begun);
                prophet.see(
                    &step,
                    encore.map_or(self.engine.world, |it| it.engine.world),
                );
            }
            if let Some(encore) = &mut self.encore {
                // Before that, a load is a repair of the first match.
                let loads = matches!(step, Step::Load(_)) && encore.is_back_in_lobby;
                encore.has_begun |= loads || matches!(step, Step::Start(_));
                if encore.has_begun {
                    encore.engine.carry_out(step);
                    continue;
                }
            }
            assert_eq!(self.ended, None, "{step:?} came after the end");
            let Some(ran) = self.engine.carry_out(step) else {
                if self.engine.is_loading {
                    self.loaded_by = at + self.loading_time;
                    self.loads.add(at..self.loaded_by);
                }
                continue;
            };
            ticks += 1;
            let seats_us = ran.roster.iter().any(|change| match change {
                RosterChange::Joined { player, .. } | RosterChange::Returned { player, .. } => {
                    Some(*player) == self.player
                }
                _ => false,
            });
            // Before it has caught up, such a change is an earlier connection's.
            self.is_seated |= seats_us && session.state() == State::Running;
            self.was_seated |= self.is_seated;
            if self.is_seated {
                self.held.push((ran.tick, self.inputs.last().copied()));
            }
        }
        if let Some(prophet) = &mut self.prophet {
            let encore = self.encore.as_ref().filter(|it| it.has_begun);
            prophet.predict(
                session,
                encore.map_or(self.engine.world, |it| it.engine.world),
            );
        }
        // At up to twice the speed. A window that polls seldom runs all that is due, and a quarter more.
        self.polled_at.rotate_left(1);
        self.polled_at[3] = at;
        let gaps = self.polled_at.windows(2).map(|it| it[1] - it[0]);
        let due = gaps.max().unwrap().div_duration_f64(plan.period() / 2) * 1.25 + 2.0;
        let most = (2 * plan.ticks_per_poll()).max(due as usize);
        assert!(ticks <= most, "{ticks} ticks a poll");
        self.last_ticks = ticks;
        assert!((0.0..=1.0).contains(&session.tick_fraction()));
    }

    fn take_news(&mut self, at: Duration) {
        while let Some(mut event) = self.session.as_mut().unwrap().next_event() {
            match &mut self.encore {
                Some(encore) if encore.is_back_in_lobby => {
                    encore.news.push((at, event));
                    continue;
                }
                // The first match is checked as one that has finished.
                Some(encore) if matches!(event, Event::BackInLobby) => {
                    encore.is_back_in_lobby = true;
                    event = Event::Ended(Reason::Finished);
                }
                _ => {}
            }
            match &event {
                Event::Reconnecting(_) => self.is_seated = false,
                Event::GameSettingsChanged => self.session.as_mut().unwrap().set_ready(true),
                Event::Ended(reason) => {
                    self.ended_at = at;
                    assert_eq!(self.ended.replace(reason.clone()), None, "a second end");
                }
                _ => {}
            }
            self.news.push((at, event));
        }
    }

    /// Whether it has run `tick`, all its commands and the input that it holds.
    pub fn is_up_to_date(&self, tick: u64) -> bool {
        let (Some(session), Some(last)) = (&self.session, self.engine.ticks().next_back()) else {
            return false;
        };
        session.state() == State::Running
            && last.tick >= tick
            && session.pending_commands().next().is_none()
            && self.player.and_then(|it| last.input(it)) == self.inputs.last().copied()
    }

    pub fn summary(&self) -> String {
        let waiting = self
            .session
            .iter()
            .flat_map(Session::pending_commands)
            .count();
        let last = self.engine.ticks().next_back();
        let input = last.zip(self.player).and_then(|(ran, me)| ran.input(me));
        let [shown, held] = [input, self.inputs.last().copied()].map(|it| Some(it?.serial));
        format!(
            "{:?}, {waiting} commands wait, input {shown:?} of {held:?}",
            self.session
        )
    }

    /// Ends the process.
    pub fn exit(&mut self, at: Duration) {
        self.ended_at = self.ended_at.min(at);
        self.stalls.open(at);
        self.footprint_bytes += footprint(self.session.take());
    }
}
