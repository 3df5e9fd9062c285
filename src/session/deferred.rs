//! Steps that a game finishes later, from a copy of its world.

use std::fmt;

use super::step::{Inspect, Save};
use crate::ids::Tick;
use crate::lockstep::LaterProbe;

/// An [`Inspect`] step that was [put off](Inspect::defer). It can move to another thread.
///
/// Dropping it is an [`Event::StepFailed`](crate::Event::StepFailed), as for the step itself.
#[must_use = "resume it with the world as it was at the step"]
pub struct DeferredInspect {
    tick: Tick,
    probe: LaterProbe,
}

impl DeferredInspect {
    pub(super) fn new(tick: Tick, probe: LaterProbe) -> Self {
        Self { tick, probe }
    }

    /// Carries out the step. `inspect` must show the world as it was when the step came.
    pub fn resume<T>(self, inspect: impl FnOnce(Inspect<'_>) -> T) -> T {
        (self.probe).answer(|probe| inspect(Inspect::new(self.tick, probe)))
    }
}

impl fmt::Debug for DeferredInspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("DeferredInspect").field("tick", &self.tick)).finish_non_exhaustive()
    }
}

/// A [`Save`] step that was [put off](Save::defer). It can move to another thread.
///
/// Dropping it is an [`Event::StepFailed`](crate::Event::StepFailed), as for the step itself.
#[must_use = "resume it with the world as it was at the step"]
pub struct DeferredSave {
    tick: Tick,
    limit: usize,
    probe: LaterProbe,
}

impl DeferredSave {
    pub(super) fn new(tick: Tick, limit: usize, probe: LaterProbe) -> Self {
        Self { tick, limit, probe }
    }

    /// Carries out the step. `save` must write the world as it was when the step came.
    pub fn resume<T>(self, save: impl FnOnce(Save<'_>) -> T) -> T {
        (self.probe).answer(|probe| save(Save::new(self.tick, self.limit, probe)))
    }
}

impl fmt::Debug for DeferredSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("DeferredSave").field("tick", &self.tick)).finish_non_exhaustive()
    }
}
