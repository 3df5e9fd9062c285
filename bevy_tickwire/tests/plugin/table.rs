//! Apps that play each other in virtual time.

use std::marker::PhantomData;
use std::time::Duration;

use bevy::prelude::*;
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use bevy_tickwire::RulesWorld;
use bevy_tickwire::prelude::*;
use tickwire::sim::{Link, Network, NodeId};
use tickwire::{Event, Reason, State, Tick};

pub const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 60);
const TIMEOUT: Duration = Duration::from_secs(2);
/// In virtual time.
const DEADLINE: Duration = Duration::from_secs(60);

/// Every message of this type that an app has had.
#[derive(Resource)]
pub struct Heard<M: Message>(pub Vec<M>);

pub fn listen<M: Message + Clone>(app: &mut App) {
    app.insert_resource(Heard::<M>(Vec::new())).add_systems(
        Update,
        |mut messages: MessageReader<M>, mut heard: ResMut<Heard<M>>| {
            heard.0.extend(messages.read().cloned());
        },
    );
}

pub fn game() -> GameId {
    GameId::new("test", "1")
}

pub struct Table<R> {
    pub net: Network,
    pub apps: Vec<App>,
    pub nodes: Vec<NodeId>,
    pub frame_time: Duration,
    /// For each app, in how many frames it runs once. 0 is never.
    pub periods: Vec<u64>,
    /// Called for each app after each of its frames.
    pub check: fn(&mut App),
    equip: fn(&mut App),
    frames: u64,
    rules: PhantomData<R>,
}

impl<R: Rules> Table<R> {
    /// `equip` is called for each app that is added.
    pub fn new(seed: u64, equip: fn(&mut App)) -> Self {
        Self {
            net: Network::new(seed),
            apps: Vec::new(),
            nodes: Vec::new(),
            frame_time: FRAME,
            periods: Vec::new(),
            check: |_| {},
            equip,
            frames: 0,
            rules: PhantomData,
        }
    }

    pub fn add(&mut self, session: Session<RulesWorld<R>>) -> usize {
        // How long a tick takes on this computer must not change what is tested.
        let prediction = tickwire::PredictionConfig::new().with_work_limit(Duration::from_secs(9));
        let plugin = TickwirePlugin::<R>::default().with_prediction(prediction);
        let mut app = App::new();
        app.add_plugins((TimePlugin, plugin, self.equip))
            .add_plugins((listen::<SessionEvent>, listen::<SessionError>))
            .insert_resource(ActiveSession::new(session));
        self.apps.push(app);
        self.periods.push(1);
        self.apps.len() - 1
    }

    pub fn host(&mut self, config: MatchConfig) -> usize {
        let transport = self.net.listen();
        self.nodes.push(transport.node());
        let me = SessionConfig::new(game())
            .with_name("Host")
            .with_timeout(TIMEOUT);
        self.add(Session::host(transport, me, config.with_seed(7)).unwrap())
    }

    pub fn join(&mut self, link: Link) -> usize {
        self.join_as(SessionConfig::new(game()), link)
    }

    pub fn join_as(&mut self, me: SessionConfig, link: Link) -> usize {
        self.join_with(me.with_timeout(TIMEOUT), link)
    }

    /// With the time-out that `me` has.
    pub fn join_with(&mut self, me: SessionConfig, link: Link) -> usize {
        let transport = self.net.connect(self.nodes[0], link);
        self.nodes.push(transport.node());
        let me = me.with_name(format!("Guest {}", self.apps.len()));
        self.add(Session::join(transport, me).unwrap())
    }

    pub fn offline(&mut self, config: MatchConfig) -> usize {
        self.add(Session::offline(game(), config).unwrap())
    }

    pub fn frame(&mut self) {
        self.frames += 1;
        self.net.advance(self.frame_time);
        for (app, &period) in self.apps.iter_mut().zip(&self.periods) {
            if self.frames.is_multiple_of(period) {
                app.insert_resource(TimeUpdateStrategy::ManualInstant(self.net.now()));
                app.update();
                (self.check)(app);
            }
        }
    }

    pub fn run(&mut self, frames: u32) {
        (0..frames).for_each(|_| self.frame());
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut is_done: impl FnMut(&mut Self) -> bool) {
        let deadline = self.net.elapsed() + DEADLINE;
        while !is_done(self) {
            assert!(self.net.elapsed() < deadline, "never: {what}");
            self.frame();
        }
    }

    #[track_caller]
    pub fn until_all(&mut self, state: MatchState) {
        self.until(&format!("{state:?}"), |it| {
            it.live().into_iter().all(|peer| it.state(peer) == state)
        });
    }

    fn live(&self) -> Vec<usize> {
        let peers = 0..self.apps.len();
        peers.filter(|&it| self.periods[it] > 0).collect()
    }

    pub fn world(&mut self, peer: usize) -> &mut World {
        self.apps[peer].world_mut()
    }

    pub fn session(&mut self, peer: usize) -> &mut ActiveSession<R> {
        self.world(peer)
            .resource_mut::<ActiveSession<R>>()
            .into_inner()
    }

    pub fn worlds(&self, peer: usize) -> &Worlds<R> {
        self.apps[peer].world().resource()
    }

    pub fn state(&self, peer: usize) -> MatchState {
        **(self.apps[peer].world()).resource::<bevy::prelude::State<MatchState>>()
    }

    pub fn heard<M: Message>(&self, peer: usize) -> &[M] {
        &self.apps[peer].world().resource::<Heard<M>>().0
    }

    pub fn events(&self, peer: usize) -> impl Iterator<Item = &Event> {
        self.heard::<SessionEvent>(peer).iter().map(|it| &it.0)
    }

    pub fn saved(&self, peer: usize) -> Vec<u8> {
        tickwire::encode(self.worlds(peer).confirmed()).unwrap()
    }

    /// The entities of an app that have a `C`, oldest unit first.
    pub fn drawn<C: Component>(&mut self, peer: usize) -> Vec<Entity> {
        let world = self.world(peer);
        let mut query = world.query_filtered::<(&UnitId, Entity), With<C>>();
        let mut all: Vec<_> = query.iter(world).collect();
        all.sort();
        all.into_iter().map(|(_, entity)| entity).collect()
    }

    /// Ends the match, and asserts that every peer was in sync throughout and has the same world.
    #[track_caller]
    pub fn finish(&mut self, host: usize) {
        let end = Tick::new(self.session(host).tick().get() + 30);
        self.session(host).end_at(end).unwrap();
        self.until_all(MatchState::Ended);
        for peer in self.live() {
            assert_eq!(self.session(peer).state(), State::Ended(Reason::Finished));
            assert_eq!(self.session(peer).tick(), end);
            assert!(self.saved(peer) == self.saved(host), "peer {peer} differs");
            assert_eq!(self.heard::<SessionError>(peer), []);
            let is_bad = |it: &&Event| {
                matches!(
                    it,
                    Event::Desync(_) | Event::Unchecked(_) | Event::StepFailed(_)
                )
            };
            let bad = self.events(peer).find(is_bad);
            assert!(bad.is_none(), "peer {peer}: {bad:?}");
        }
    }
}
