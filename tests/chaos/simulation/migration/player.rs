//! One run of one game, which may be a guest at one time and the host at another.

use std::time::{Duration, Instant};

use tickwire::sim::{NodeId, Rng};
use tickwire::{Event, MemberId, Reason, Role, SeatToken, Session, State, Step};

use super::super::game::{Engine, Order, Ran, Recording, World, disk};
use super::super::peer::News;
use super::super::plan::{Draw, Plan};
use super::super::prophet::Prophet;

/// One host's time in office: its member id, and its epoch.
pub type Reign = (MemberId, u64);

pub struct Player {
    pub index: usize,
    pub node: NodeId,
    /// `None` once the process is gone.
    pub session: Option<Session<World>>,
    pub engine: Engine,
    pub news: News,
    pub token: Option<SeatToken>,
    pub ended: Option<Reason>,
    pub frame: Duration,
    pub frozen_until: Duration,
    pub is_busy: bool,
    pub commands: Vec<Order>,
    /// The host that it last heard of.
    pub reign: Reign,
    /// Ticks from the host before that it may yet run.
    pub old_ticks: usize,
    pub recording: Option<Recording>,
    prophet: Option<Prophet>,
    inputs: usize,
    loaded_by: Duration,
    rng: Rng,
}

impl Player {
    pub fn new(
        (index, node): (usize, NodeId),
        mut session: Session<World>,
        reign: Reign,
        plan: &Plan,
        mut rng: Rng,
    ) -> Self {
        session.set_ready(true);
        let recording = rng.chance(0.02).then(|| {
            let (disk, recording) = disk();
            session.record(disk).unwrap();
            recording
        });
        Self {
            index,
            node,
            session: Some(session),
            engine: Engine {
                ballast_bytes: plan.ballast_bytes,
                defers_loading: rng.chance(0.2),
                ..Engine::default()
            },
            news: News::new(),
            token: None,
            ended: None,
            frame: plan.frame(&mut rng),
            frozen_until: Duration::ZERO,
            is_busy: true,
            commands: Vec::new(),
            reign,
            old_ticks: 0,
            recording,
            prophet: rng.chance(0.2).then(|| Prophet::new(rng.fork())),
            inputs: 0,
            loaded_by: Duration::ZERO,
            rng,
        }
    }

    pub fn live(&self) -> Option<&Session<World>> {
        self.session.as_ref().filter(|_| self.ended.is_none())
    }

    pub fn live_mut(&mut self) -> Option<&mut Session<World>> {
        self.session.as_mut().filter(|_| self.ended.is_none())
    }

    pub fn is_host(&self) -> bool {
        self.live().is_some_and(|it| it.role() == Role::Host)
    }

    /// How many players it knows to be connected, itself included.
    pub fn connected_players(&self) -> usize {
        let members = self.live().map_or(&[][..], Session::members).iter();
        (members.filter(|it| it.player().is_some() && it.peer().is_some())).count()
    }

    pub fn has_heard(&self, test: impl Fn(&Event) -> bool) -> bool {
        self.news.iter().any(|(_, event)| test(event))
    }

    pub fn command(&mut self, len: u64) {
        let (order, bytes) = Order::make(self.index, self.commands.len(), len, &mut self.rng);
        if self.live_mut().is_some_and(|it| it.command(&bytes).is_ok()) {
            self.commands.push(order);
        }
    }

    fn play(&mut self, plan: &Plan) {
        let seconds = self.frame.as_secs_f64();
        if self.rng.chance(5.0 * seconds) {
            let (_, bytes) = Order::make(self.index, self.inputs, 8, &mut self.rng);
            self.inputs += 1;
            self.live_mut()
                .into_iter()
                .for_each(|it| it.set_input(&bytes).unwrap());
        }
        if self.rng.chance(plan.commands_per_second * seconds) {
            let len = self.rng.rarely(0.03, &[1500], &[8, 40]);
            self.command(len);
        }
    }

    /// One frame. `note` gets each tick, with the hash of the world that it ran on.
    pub fn poll(
        &mut self,
        (epoch, at): (Instant, Duration),
        plan: &Plan,
        mut note: impl FnMut(u64, &Ran),
    ) {
        if self.is_busy {
            self.play(plan);
        }
        let Some(session) = &mut self.session else {
            return;
        };
        if self.engine.is_loading && at >= self.loaded_by {
            self.engine.is_loading = false;
            session.finish_loading();
        }
        session.poll(epoch + at);
        let mut is_news_due = false;
        loop {
            while let Some(event) = session.next_event() {
                match &event {
                    Event::HostChanged { host, epoch, .. } => {
                        self.reign = (host.id(), *epoch);
                        self.old_ticks = session.stats().frames_waiting + 1;
                    }
                    Event::BackInLobby if std::mem::take(&mut is_news_due) => {}
                    Event::BackInLobby => {
                        self.engine.is_loading = false;
                        session.finish_loading();
                    }
                    Event::Endpoint(_) => continue,
                    _ => {}
                }
                self.news.push((at, event));
            }
            assert!(!is_news_due, "a start came during a deferred load");
            let Some(step) = session.next_step() else {
                break;
            };
            // A load that was put off ends with its match, and the next start can come before the news of that.
            is_news_due |=
                matches!(step, Step::Start(_)) && std::mem::take(&mut self.engine.is_loading);
            let before = self.engine.world;
            self.prophet.iter_mut().for_each(|it| it.see(&step, before));
            if let Some(ran) = self.engine.carry_out(step) {
                self.old_ticks = self.old_ticks.saturating_sub(1);
                note(before.hash, ran);
            }
            if self.engine.is_loading {
                self.loaded_by = at + self.rng.millis(0, 400);
            }
        }
        if let Some(prophet) = &mut self.prophet {
            prophet.predict(session, self.engine.world);
        }
        self.token = session.seat_token().or(self.token);
        if let State::Ended(reason) = session.state() {
            self.ended = Some(reason);
        }
    }

    /// The newest tick that can't have been a draft which was sealed otherwise.
    pub fn firm_ticks(&self, plan: &Plan) -> &[Ran] {
        let drafts = if plan.is_strict() { plan.delay + 1 } else { 0 };
        let stretch = self.engine.stretches.last().map_or(&[][..], Vec::as_slice);
        &stretch[..stretch.len().saturating_sub(drafts as usize)]
    }

    pub fn summary(&self) -> String {
        let session = self.session.as_ref();
        let state = session.map(|it| (it.role(), it.state(), it.tick().get()));
        let own = session.and_then(Session::local_member);
        format!(
            "{}: {state:?} {:?}",
            self.index,
            own.map(|it| it.activity())
        )
    }
}
