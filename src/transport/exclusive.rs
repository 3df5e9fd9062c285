//! Lets an owner be `Sync` although what it owns is only `Send`.

use std::sync::{Mutex, PoisonError};

/// An ECS shares its resources between threads, so endpoints and sessions must be `Sync`. They use a
/// transport almost only through `&mut`, which takes no lock, so transports are spared that bound.
pub(crate) struct Exclusive<T>(Mutex<T>);

impl<T> Exclusive<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub(crate) fn get(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn with<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        look(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
