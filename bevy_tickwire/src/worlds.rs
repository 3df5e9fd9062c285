//! Carries out a session's steps on the confirmed and the predicted world, and has them drawn.

use std::sync::Arc;
use std::time::Duration;

use bevy_ecs::prelude::*;
use tickwire::{
    Effect, Effects, MatchSettings, PredictionConfig, PredictionEvent, PredictionStats, Predictor,
    Session, State, Step, Tick,
};

use crate::draw::{Mirror, Smoother, Smoothing};
use crate::mistake::Mistake;
use crate::rules::{EffectKey, Registry, Rules, RulesWorld};
use crate::session::SessionError;

/// A `Start` or a `Load` step, which waits for the shared resources.
struct Beginning {
    settings: MatchSettings,
    save: Option<Arc<Vec<u8>>>,
}

/// How the drawn entities stand to the predicted world.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Picture {
    /// There is no world to draw.
    Blank,
    /// They are of an earlier match.
    Obsolete,
    /// The world has changed since.
    Stale,
    Current,
}

/// The worlds of the session's match: a resource of the game's app, with or without a session.
///
/// Observers of drawn entities can't have it as a parameter, since it is in use while they run.
#[derive(Resource)]
pub struct Worlds<R: Rules> {
    config: PredictionConfig,
    registry: Arc<Registry>,
    predictor: Predictor<RulesWorld<R>>,
    waiting: Option<Beginning>,
    picture: Picture,
    mirror: Mirror,
    smoother: Smoother,
    effects: Effects<EffectKey>,
    /// For the app, at the end of the frame's work.
    news: Vec<Effect<EffectKey>>,
    errors: Vec<SessionError>,
    told: Vec<Mistake>,
    confirmed_tick: Tick,
    is_shown: bool,
}

impl<R: Rules> Worlds<R> {
    /// The world that every peer has. Read from it who has won, and give it to [`Session::save`].
    pub fn confirmed(&self) -> &RulesWorld<R> {
        self.predictor.confirmed()
    }

    /// The world that is drawn. With nothing to predict, it is the confirmed one.
    pub fn predicted(&self) -> &RulesWorld<R> {
        self.predictor.world()
    }

    /// How many ticks that world has run.
    pub fn predicted_tick(&self) -> Tick {
        self.predictor.tick()
    }

    /// How far the frame is from the tick before the last to the last, for smoothing of your own.
    pub fn tick_fraction(&self) -> f32 {
        self.predictor.tick_fraction()
    }

    /// This match's depth of prediction, corrections and work.
    pub fn stats(&self) -> PredictionStats {
        self.predictor.stats()
    }

    /// Changes how this player predicts, for later sessions too. A depth of 0 switches it off.
    pub fn set_prediction(&mut self, config: PredictionConfig) {
        self.config = config;
        self.predictor.set_config(config);
    }

    pub(crate) fn new(config: PredictionConfig) -> Self {
        let predictor = Predictor::<RulesWorld<R>>::new(config);
        Self {
            config,
            registry: predictor.confirmed().registry().clone(),
            predictor,
            waiting: None,
            picture: Picture::Blank,
            mirror: Mirror::default(),
            smoother: Smoother::default(),
            effects: Effects::new(),
            news: Vec::new(),
            errors: Vec::new(),
            told: Vec::new(),
            confirmed_tick: Tick::new(0),
            is_shown: false,
        }
    }

    /// Forgets the last session, and takes what it has drawn out of `app`.
    pub(crate) fn reset(&mut self, app: &mut World) {
        self.erase(app);
        *self = Self::new(self.config);
    }

    fn erase(&mut self, app: &mut World) {
        if std::mem::take(&mut self.is_shown) {
            self.mirror.clear(self.registry.schema(), app);
            self.smoother = Smoother::default();
        }
    }

    /// Carries out the steps that are due, and predicts.
    pub(crate) fn step(&mut self, session: &mut Session<RulesWorld<R>>, app: &World) {
        let smoothing = app.get_resource().copied().unwrap_or_default();
        let before = self.progress();
        let is_ready = self.registry.missing_shared(app).is_none();
        if matches!(session.state(), State::Lobby | State::Ended(_)) {
            self.waiting = None;
        }
        if let Some(beginning) = self.waiting.take_if(|_| is_ready) {
            session.finish_loading();
            self.begin(beginning, session, app);
        }
        while let Some(step) = session.next_step() {
            let (settings, save) = match &step {
                Step::Start(start) => (start.settings().clone(), None),
                Step::Load(load) => (load.settings().clone(), Some(load.shared_bytes())),
                // After a load that failed, ticks are not for the world at hand.
                _ if self.picture == Picture::Blank => continue,
                _ => {
                    let watch = watcher(&mut self.effects, &mut self.smoother, smoothing);
                    let outcome = self.predictor.apply(step, watch);
                    self.errors.extend(outcome.err().map(SessionError::Save));
                    continue;
                }
            };
            let beginning = Beginning { settings, save };
            if is_ready {
                self.begin(beginning, session, app);
                continue;
            }
            let name = self.registry.missing_shared(app).unwrap_or_default();
            tracing::info!("the match waits for the shared resource `{name}`");
            self.waiting = Some(beginning);
            match step {
                Step::Start(start) => start.defer(),
                Step::Load(load) => load.defer(),
                _ => {}
            }
        }
        if session.state() == State::Lobby {
            self.picture = Picture::Blank;
        }
        if self.picture != Picture::Blank && self.waiting.is_none() {
            let watch = watcher(&mut self.effects, &mut self.smoother, smoothing);
            self.predictor.predict(session, watch);
            self.confirmed_tick = session.tick();
        }
        if self.picture == Picture::Current && self.progress() != before {
            self.picture = Picture::Stale;
        }
        self.news.extend(self.effects.drain(session));
        for mistake in self.predictor.confirmed().mistakes() {
            if !self.told.contains(mistake) {
                self.told.push(mistake.clone());
                self.errors.push(SessionError::Rules(mistake.clone()));
            }
        }
    }

    /// It changes whenever the world to draw does.
    fn progress(&self) -> (u64, u64, Tick) {
        let stats = self.predictor.stats();
        (stats.ticks, stats.corrections, self.predictor.tick())
    }

    fn begin(&mut self, beginning: Beginning, session: &mut Session<RulesWorld<R>>, app: &World) {
        let Beginning { settings, save } = beginning;
        let world = match &save {
            Some(bytes) => tickwire::decode(bytes),
            None => Ok(RulesWorld::<R>::default()),
        };
        let mut world = match world {
            Ok(world) if world.is_runnable() => world,
            unfit => {
                self.errors.extend(unfit.err().map(SessionError::Load));
                self.picture = Picture::Blank;
                return session.leave("could not load the world");
            }
        };
        world.attach(&settings, app);
        if save.is_none() {
            world.set_up();
            // No correction can take the setup back.
            let news =
                |key: &EffectKey| [Effect::Fired(key.clone()), Effect::Confirmed(key.clone())];
            self.news.extend(world.effects().iter().flat_map(news));
            self.predictor = Predictor::new(self.config);
            self.picture = Picture::Obsolete;
        } else if self.picture == Picture::Blank {
            self.picture = Picture::Obsolete;
        } else if self.picture == Picture::Current {
            self.picture = Picture::Stale;
        }
        *self.predictor.confirmed_mut() = world;
    }

    /// Brings the drawn entities up to date, and writes the frame's messages.
    pub(crate) fn draw(&mut self, since_last: Duration, app: &mut World) {
        if matches!(self.picture, Picture::Blank | Picture::Obsolete) {
            self.erase(app);
        }
        if self.picture != Picture::Blank {
            let (world, tick) = (self.predictor.world(), self.predictor.tick());
            if self.picture != Picture::Current {
                (self.mirror).reflect(self.registry.schema(), world.world(), tick, app);
                let confirmed = self.predictor.confirmed().world().resource();
                (self.mirror).sweep(confirmed, [self.confirmed_tick, tick], app);
            }
            (self.smoother).draw(world, self.predictor.tick_fraction(), since_last, app);
            self.picture = Picture::Current;
            self.is_shown = true;
        }
        (self.news.drain(..)).for_each(|news| EffectKey::tell(news, app));
        for error in self.errors.drain(..) {
            tracing::error!("{error}");
            app.write_message(error);
        }
    }
}

fn watcher<'a, R: Rules>(
    effects: &'a mut Effects<EffectKey>,
    smoother: &'a mut Smoother,
    smoothing: Smoothing,
) -> impl FnMut(PredictionEvent<'_, RulesWorld<R>>) + 'a {
    move |event| match event {
        PredictionEvent::Ticked { tick, world, .. } => {
            (world.effects().iter()).for_each(|key| effects.note(&tick, key.clone()));
        }
        PredictionEvent::Corrected { before, after, .. } => {
            smoother.correct([before, after], smoothing);
        }
        _ => {}
    }
}
