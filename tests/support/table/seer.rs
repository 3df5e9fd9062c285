//! A peer's prediction, which runs beside its own world and is checked on every frame.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tickwire::{
    Advance, PlayerId, PredictionConfig, PredictionEvent, Predictor, Session, Simulation, Step,
};

use super::peer::Meter;
use super::world::World;

/// A predicting peer's drawn world.
pub struct Seer {
    /// It holds that world.
    pub predictor: Predictor<World>,
    /// As a peer's, but of the drawn world: how it advances, and the felt delay.
    pub meter: Meter,
    unseen_inputs: VecDeque<(Instant, Vec<u8>)>,
}

impl Seer {
    /// The work limit doesn't apply, since time is virtual.
    pub fn new(config: PredictionConfig) -> Self {
        Self {
            predictor: Predictor::new(config.with_work_limit(Duration::MAX)),
            meter: Meter::default(),
            unseen_inputs: VecDeque::new(),
        }
    }

    pub(super) fn give(&mut self, now: Instant, input: &[u8]) {
        self.unseen_inputs.push_back((now, input.to_vec()));
    }

    /// The peer starts and loads its world by itself.
    fn follow(&mut self, world: &World) {
        if self.predictor.confirmed() != world {
            self.predictor.confirmed_mut().clone_from(world);
        }
    }

    pub(super) fn confirm(
        &mut self,
        tick: Advance<'_, World>,
        before: &World,
        me: Option<PlayerId>,
        now: Instant,
    ) {
        self.follow(before);
        self.predictor.apply(Step::Advance(tick), |_| {}).unwrap();
        self.meter.see(
            &mut self.unseen_inputs,
            me.and_then(|me| tick.input(me)),
            now,
        );
    }

    pub(super) fn predict(
        &mut self,
        session: &mut Session<World>,
        confirmed: &World,
        now: Instant,
    ) {
        self.follow(confirmed);
        let (me, drawn) = (session.local_player(), self.predictor.tick().get());
        self.predictor.predict(session, |event| {
            if let PredictionEvent::Ticked { tick, .. } = event {
                self.meter.see(
                    &mut self.unseen_inputs,
                    me.and_then(|me| tick.input(me)),
                    now,
                );
            }
        });
        let ticks = self.predictor.tick().get().saturating_sub(drawn);
        self.meter.polls_by_ticks[ticks.min(3) as usize] += 1;

        let mut afresh = confirmed.clone();
        session
            .predicted_ticks()
            .for_each(|tick| afresh.advance(&tick));
        assert_eq!(*self.predictor.world(), afresh);
    }
}
