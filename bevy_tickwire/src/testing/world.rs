//! One copy of the game in a determinism test.

use std::ops::Deref;
use std::rc::Rc;

use bevy_ecs::prelude::*;
use tickwire::Step;
use tickwire::testing::{GameError, Testable};

use super::examiner::Examiner;
use crate::rules::{Rules, RulesWorld};

/// What a [`DeterminismTest`](crate::DeterminismTest)'s bot sees. It derefs to the rules' `World`.
pub struct TestWorld<R: Rules> {
    world: RulesWorld<R>,
    shared: Rc<World>,
    is_examined: bool,
    examiner: Option<Examiner<R>>,
}

impl<R: Rules> TestWorld<R> {
    pub(super) fn equip(&mut self, shared: &Rc<World>, is_examined: bool) {
        self.shared = shared.clone();
        self.is_examined |= is_examined;
    }
}

impl<R: Rules> Deref for TestWorld<R> {
    type Target = World;

    fn deref(&self) -> &World {
        self.world.world()
    }
}

impl<R: Rules> Testable for TestWorld<R> {
    type Game = RulesWorld<R>;

    fn fresh() -> Self {
        Self {
            world: RulesWorld::default(),
            shared: Rc::default(),
            is_examined: false,
            examiner: None,
        }
    }

    fn carry_out(&mut self, step: Step<'_, RulesWorld<R>>) -> Result<(), GameError> {
        if let Some(name) = self.world.registry().missing_shared(&self.shared) {
            return Err(format!("the rules share `{name}`; give it with with_resource").into());
        }
        let verdict = match (step, &mut self.examiner) {
            (Step::Start(start), _) => {
                let examiner = Examiner::new(start.settings(), &self.shared);
                self.world = examiner.started(|_| {});
                self.examiner = self.is_examined.then_some(examiner);
                (self.examiner.as_ref()).map_or(Ok(()), |it| it.examine_start(&self.world))
            }
            (Step::Load(load), _) => {
                self.world = load.read()?;
                self.world.attach(load.settings(), &self.shared);
                Ok(())
            }
            (Step::Advance(tick), Some(examiner)) => examiner.examine_tick(&mut self.world, &tick),
            (step, _) => Ok(step.apply(&mut self.world)?),
        };
        // What the world has found by itself is the cause of whatever else is wrong.
        match self.world.mistakes().first() {
            Some(mistake) => Err(mistake.clone().into()),
            None => Ok(verdict?),
        }
    }
}

impl<R: Rules> Clone for TestWorld<R> {
    fn clone(&self) -> Self {
        let mut copy = Self::fresh();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.world.clone_from(&source.world);
        self.shared = source.shared.clone();
    }
}
