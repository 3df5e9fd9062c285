//! A peer's prediction, which runs beside its engine and is checked on every frame.

use std::time::Duration;

use tickwire::sim::Rng;
use tickwire::{PredictionConfig, PredictionStats, Predictor, Session, Simulation, State, Step};

use super::game::World;
use super::plan::Draw;

pub struct Prophet {
    predictor: Predictor<World>,
    max_depth: u8,
    rng: Rng,
}

impl Prophet {
    pub fn new(rng: Rng) -> Self {
        let mut prophet = Self {
            predictor: Predictor::default(),
            max_depth: 0,
            rng,
        };
        prophet.draw_config();
        prophet
    }

    fn draw_config(&mut self) {
        self.max_depth = self.rng.pick(&[24, 24, 24, 60, 3, 0]);
        let config = PredictionConfig::new().with_work_limit(Duration::MAX);
        let config = config.with_delay(self.rng.pick(&[0, 0, 2]));
        (self.predictor).set_config(config.with_max_depth(self.max_depth));
    }

    pub fn stats(&self) -> PredictionStats {
        self.predictor.stats()
    }

    /// The engine starts and loads its world by itself, and has desyncs planted in it.
    fn follow(&mut self, world: World) {
        if *self.predictor.confirmed() != world {
            *self.predictor.confirmed_mut() = world;
        }
    }

    /// Call it before the engine carries out the step on `world`.
    pub fn see(&mut self, step: &Step<'_, World>, world: World) {
        match step {
            Step::Advance(tick) => {
                assert!(!tick.is_predicted());
                self.follow(world);
                self.predictor.apply(Step::Advance(*tick), |_| {}).unwrap();
            }
            Step::Start(_) | Step::Load(_) => _ = self.predictor.confirmed_mut(),
            Step::Inspect(_) | Step::Save(_) => {}
        }
    }

    pub fn predict(&mut self, session: &mut Session<World>, mut world: World) {
        self.follow(world);
        if self.rng.chance(0.003) {
            self.draw_config();
        }
        self.predictor.predict(session, |_| {});

        let mut next = session.tick().get();
        for tick in session.predicted_ticks() {
            assert!(tick.is_predicted() && tick.tick().get() == next);
            world.advance(&tick);
            next += 1;
        }
        assert_eq!(
            *self.predictor.world(),
            world,
            "the predicted world is not the one made afresh"
        );
        assert_eq!(self.predictor.tick().get(), next);
        assert!((0.0..=1.0).contains(&self.predictor.tick_fraction()));
        let is_over = matches!(session.state(), State::Ended(_) | State::Lobby);
        let most = if is_over { 0 } else { self.max_depth };
        assert!(self.stats().depth <= most.into());
    }
}
