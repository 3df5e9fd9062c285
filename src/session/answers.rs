//! The steps that a game answers with its state: at once, or later from a copy of its world.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, check_size};
use super::game::{encode, encode_checked};
use crate::ids::Tick;
use crate::lockstep::{LaterProbe, Probe};

/// Takes the game's state as named parts. A desync's verdict names the parts that differ.
///
/// Give everything that ticks read or write, and nothing that is local, such as the camera. What goes
/// wrong here comes back as [`Event::StepFailed`](crate::Event::StepFailed).
#[must_use = "add the state's parts, then call finish"]
pub struct Inspect<'a> {
    tick: Tick,
    probe: &'a mut Probe,
}

impl<'a> Inspect<'a> {
    pub(crate) fn new(tick: Tick, probe: &'a mut Probe) -> Self {
        Self { tick, probe }
    }

    /// How many ticks have run.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Adds a part: up to 256 of them, under different names of up to 64 bytes.
    pub fn part<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Self {
        self.probe.part(name, value);
        self
    }

    /// Says that these were all the parts.
    pub fn finish(self) {
        self.probe.finish();
    }

    /// For a world that takes long to hash: puts the step off, so that the game can finish it from a
    /// copy, later or on another thread.
    ///
    /// Ticks go on meanwhile, until 8 steps are open or one has been for 3,600 ticks. A replay waits.
    /// An open check counts as being behind, so finish it well within the lag limit.
    pub fn defer(self) -> DeferredInspect {
        DeferredInspect::new(self.tick, self.probe.defer())
    }
}

impl fmt::Debug for Inspect<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspect")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}

/// Takes the whole world. The library compresses and sends it over the next polls.
#[must_use = "write the world"]
pub struct Save<'a> {
    tick: Tick,
    limit: usize,
    probe: &'a mut Probe,
}

impl<'a> Save<'a> {
    pub(super) fn new(tick: Tick, limit: usize, probe: &'a mut Probe) -> Self {
        Self { tick, limit, probe }
    }

    /// How many ticks have run.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Saves a serde value, for [`Load::read`](crate::Load::read). It fails as [`encode`] does.
    pub fn write<T: Serialize + ?Sized>(self, world: &T) -> Result<(), Error> {
        self.write_bytes(encode(world)?)
    }

    /// As [`write`](Self::write), and also fails if the first 256 KiB of the world can't be loaded again.
    pub fn write_checked<T: Serialize + DeserializeOwned>(self, world: &T) -> Result<(), Error> {
        self.write_bytes(encode_checked(world)?)
    }

    /// Saves the game's own format, for [`Load::bytes`](crate::Load::bytes). The bytes are moved, not copied.
    pub fn write_bytes(self, bytes: Vec<u8>) -> Result<(), Error> {
        check_size("the saved state", bytes.len(), self.limit)?;
        self.probe.save(bytes);
        Ok(())
    }

    /// For a world that takes long to save: puts the step off, as [`Inspect::defer`] does.
    pub fn defer(self) -> DeferredSave {
        DeferredSave::new(self.tick, self.limit, self.probe.defer())
    }
}

impl fmt::Debug for Save<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Save")
            .field("tick", &self.tick)
            .finish_non_exhaustive()
    }
}

/// An [`Inspect`] step that was [put off](Inspect::defer). It can move to another thread.
///
/// Dropping it is an [`Event::StepFailed`](crate::Event::StepFailed), as for the step itself.
#[must_use = "resume it with the world as it was at the step"]
pub struct DeferredInspect {
    tick: Tick,
    probe: LaterProbe,
}

impl DeferredInspect {
    fn new(tick: Tick, probe: LaterProbe) -> Self {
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
    fn new(tick: Tick, limit: usize, probe: LaterProbe) -> Self {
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
