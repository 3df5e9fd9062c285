//! Plays one seed's match with host migration: the storm, the calm and the end.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::time::{Duration, Instant};

use tickwire::sim::{Network, NodeId, Rng};
use tickwire::{Error, Event, MatchConfig, MemberId, SeatToken, Session, State, Tick};

use super::super::coverage::Coverage;
use super::super::game::{Ran, World};
use super::super::plan::{Draw, ENDLESS_GRACE, Plan, fair_link};
use super::player::{Player, Reign};

/// Longer than a host stalls, a session dials and a donor is waited for.
const PATIENCE: Duration = Duration::from_secs(200);

/// After this long a host may go on without those whom it lost, and a guest may forget a pledge.
const GIVES_UP: Duration = Duration::from_secs(19);

/// Which faults a seed has, and so what may be demanded of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Weather {
    /// One crash or hand-over at a time. No survivor may lose anything.
    Orderly,
    /// Cuts of every kind, and nobody crashes. Everyone must come back into one match.
    Cuts,
    /// Anything at any time. Histories may part, and must never mix.
    Wild,
}

pub struct MigrationStage {
    pub plan: Plan,
    pub weather: Weather,
    pub network: Network,
    pub players: Vec<Player>,
    /// Every tick that anyone ran, by its number and the hash after it, with the hash before it.
    pub ticks: HashMap<(u64, u64), (u64, Ran)>,
    /// Who took over, when, and for which epoch.
    pub takeovers: Vec<(Duration, usize, u64)>,
    /// Whether a host and its only guest, or a host and those it gave up on, may each have gone on alone.
    pub may_have_forked: bool,
    pub has_rematch: bool,
    /// Whom a host has kicked.
    pub kicked: Vec<usize>,
    /// When the first cut began.
    pub first_cut: Option<Duration>,
    /// The pairs of nodes that are cut, and until when.
    pub cuts: Vec<(Duration, NodeId, NodeId)>,
    pub coverage: Coverage,
    pub story: Vec<(Duration, String)>,
    pub rng: Rng,
    epoch: Instant,
    polls: BinaryHeap<Reverse<(Duration, usize)>>,
}

impl MigrationStage {
    pub fn new(seed: u64) -> Self {
        use Weather::{Cuts, Orderly, Wild};
        let mut rng = Rng::new(!seed).fork();
        let (mut plan, weather) = (
            Plan::draw(seed, &mut rng),
            rng.pick(&[Orderly, Cuts, Wild, Wild]),
        );
        plan.players = rng.rarely(0.1, &[2, 6, 8], &[3, 3, 4, 4, 5]);
        plan.tick_rate = rng.rarely(0.05, &[2, 60], &[10, 10, 20]);
        plan.checksum_interval = plan.checksum_interval.max(1);
        plan.loading_timeout = Duration::from_secs(20);
        plan.timeout = Some(Duration::from_secs(rng.pick(&[3, 10])));
        plan.redial_limit = Some(Duration::from_secs(40));
        if weather == Wild {
            plan.timeout = plan.timeout.min(Some(rng.millis(1000, 20_000)));
            plan.redial_limit = plan.redial_limit.filter(|_| plan.grace == ENDLESS_GRACE);
        } else {
            plan.grace = ENDLESS_GRACE;
        }
        let network = Network::new(seed);
        let listener = network.listen();
        let mut stage = Self {
            epoch: network.now(),
            plan,
            weather,
            network,
            players: Vec::new(),
            ticks: HashMap::new(),
            takeovers: Vec::new(),
            may_have_forked: false,
            has_rematch: false,
            kicked: Vec::new(),
            first_cut: None,
            cuts: Vec::new(),
            coverage: Coverage::default(),
            story: Vec::new(),
            rng,
            polls: BinaryHeap::new(),
        };
        let (node, rules) = (listener.node(), stage.rules());
        let session = Session::host(listener, stage.plan.config("P0"), rules).unwrap();
        let reign = (session.local_member().unwrap().id(), 0);
        stage.add(node, session, reign);
        for guest in 1..stage.plan.players + stage.plan.spectators {
            stage.join(0, guest >= stage.plan.players, None);
        }
        stage
    }

    fn rules(&self) -> MatchConfig {
        self.plan.rules().with_host_migration(true)
    }

    fn add(&mut self, node: NodeId, session: Session<World>, reign: Reign) {
        let index = self.players.len();
        let player = Player::new((index, node), session, reign, &self.plan, self.rng.fork());
        let phase = player.frame.mul_f64(self.rng.below(100) as f64 / 100.0);
        self.polls
            .push(Reverse((self.network.elapsed() + phase, index)));
        self.players.push(player);
    }

    pub fn join(&mut self, host: usize, spectate: bool, token: Option<SeatToken>) {
        let (host, link) = (&self.players[host], fair_link(&mut self.rng));
        let (transport, reign) = (self.network.connect(host.node, link), host.reign);
        let config = self.plan.config(&format!("P{}", self.players.len()));
        let config = (token.into_iter()).fold(config, |config, it| config.with_seat_token(it));
        let node = transport.node();
        self.add(
            node,
            Session::join(transport, config.with_spectating(spectate)).unwrap(),
            reign,
        );
    }

    pub fn tell(&mut self, line: String) {
        self.story.push((self.network.elapsed(), line));
    }

    pub fn hosts(&self) -> Vec<usize> {
        let hosts = self.players.iter().filter(|it| it.is_host());
        hosts.map(|it| it.index).collect()
    }

    pub fn living(&self) -> impl Iterator<Item = &Player> {
        self.players.iter().filter(|it| it.live().is_some())
    }

    pub fn id_of(&self, index: usize) -> Option<MemberId> {
        Some(self.players[index].live()?.local_member()?.id())
    }

    pub fn run_for(&mut self, span: Duration) {
        let until = self.network.elapsed() + span;
        while let Some(&Reverse((at, index))) = self.polls.peek().filter(|it| it.0.0 <= until) {
            self.polls.pop();
            self.network.advance_to(self.epoch + at);
            for (_, a, b) in self.cuts.extract_if(.., |cut| cut.0 <= at) {
                self.network.heal(a, b);
            }
            if at >= self.players[index].frozen_until {
                self.poll(index, at);
            }
            let player = &self.players[index];
            if (player.session.as_ref()).is_some_and(|it| player.ended.is_none() || !it.is_closed())
            {
                self.polls.push(Reverse((at + player.frame, index)));
            }
        }
        self.network.advance_to(self.epoch + until);
    }

    fn poll(&mut self, index: usize, at: Duration) {
        let player = &mut self.players[index];
        let (heard, was_host) = (player.news.len(), player.is_host());
        let present = player.connected_players();
        player.poll((self.epoch, at), &self.plan, |before, ran| {
            self.ticks
                .entry((ran.tick, ran.hash))
                .or_insert_with(|| (before, ran.clone()));
        });
        if !was_host && player.is_host() {
            let epoch = player.reign.1;
            self.note_takeover(index, epoch, present);
        }
        let player = &self.players[index];
        let is_contact =
            |it: &&(Duration, Event)| matches!(it.1, Event::Reconnecting(_) | Event::Admitted);
        let may_give_up = (was_host && player.is_host()) || self.hosts().len() > 1;
        if may_give_up && player.news[heard..].iter().any(|it| is_contact(&it)) {
            let mut contacts = player.news.iter().rev().filter(is_contact);
            self.may_have_forked |= matches!(
                (contacts.next(), contacts.next()),
                (Some((_, Event::Admitted)), Some((since, Event::Reconnecting(_)))) if at - *since > GIVES_UP
            );
        }
        self.check_history(index);
    }

    /// Runs until `is_done`, which is asked ten times a second.
    pub fn demand(
        &mut self,
        what: &str,
        limit: Duration,
        mut is_done: impl FnMut(&mut Self) -> bool,
    ) {
        let deadline = self.network.elapsed() + limit;
        while !is_done(self) {
            let states = || Vec::from_iter(self.players.iter().map(Player::summary));
            assert!(
                self.network.elapsed() < deadline,
                "no {what}: {:?}",
                states()
            );
            self.run_for(Duration::from_millis(100));
        }
    }

    /// Whether everyone who has not ended plays, and follows a host that is there. Hosts start and resume.
    pub fn is_settled(&mut self) -> bool {
        let hosts = self.hosts();
        for &host in &hosts {
            let session = self.players[host].live_mut().unwrap();
            let _ = match session.state() {
                State::Lobby => session.start(),
                State::Paused => session.set_paused(false),
                _ => Ok(()),
            };
            // Nobody has this id, so the call only asks whether a hand-over is under way.
            if session.unban(MemberId::new(0)) == Err(Error::HostIsChanging) {
                return false;
            }
        }
        self.living().all(|player| {
            let has_host = hosts
                .iter()
                .any(|&it| self.players[it].reign == player.reign);
            has_host && player.live().unwrap().state() == State::Running
        })
    }

    /// Runs until all have settled, and have then run some ticks and all their commands.
    fn demand_progress(&mut self) {
        let mut goals = Vec::new();
        self.demand("progress after healing", PATIENCE, |stage| {
            let ticks = stage.players.iter().map(|it| it.live().map(Session::tick));
            let ticks = Vec::from_iter(ticks.map(|it| it.map_or(u64::MAX, Tick::get)));
            if !stage.is_settled() || goals.is_empty() {
                let margin = 3 * stage.plan.tick_rate + 2 * stage.plan.delay;
                goals = Vec::from_iter(ticks.iter().map(|it| it.saturating_add(margin)));
                return stage.living().next().is_none();
            }
            let mut sessions = stage.living().filter_map(Player::live);
            sessions.all(|it| it.pending_commands().next().is_none())
                && ticks.iter().zip(&goals).all(|(tick, goal)| tick >= goal)
        });
    }

    pub fn play(&mut self) {
        self.storm();
        self.heal();
        self.players.iter_mut().for_each(|it| it.is_busy = false);
        self.demand_progress();
        self.check_calm();
        for host in self.hosts() {
            let session = self.players[host].live_mut().unwrap();
            session.end_at(Tick::new(0)).unwrap();
        }
        let survivors = Vec::from_iter(self.living().map(|it| it.index));
        self.demand("end", PATIENCE, |stage| stage.living().next().is_none());
        self.check_end(&survivors);
    }
}
