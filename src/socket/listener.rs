//! A listening port, which can outlive the socket that opened it.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::ffi::{SCOPE_LISTENER, Setting};
use super::library::{Library, Place};
use super::mailbox::Mailbox;

/// The library frees a port on its own thread, a moment after we close it. These are the latest.
static RECENTLY_CLOSED: Mutex<VecDeque<Place>> = Mutex::new(VecDeque::new());
const MAX_RECENTLY_CLOSED: usize = 64;

pub(super) struct ListeningPort {
    library: Arc<Library>,
    /// One, or one for each address if `place` is a wildcard. Oldest first.
    sockets: Mutex<Vec<(Place, u32)>>,
    pub place: Place,
    pub mailbox: Arc<Mailbox>,
    /// Whether a live socket has it, and not just the closed connections of a dropped one.
    pub is_in_use: AtomicBool,
}

impl ListeningPort {
    /// A port that has no socket yet.
    pub(super) fn new(library: &Arc<Library>, place: Place) -> Self {
        Self {
            library: library.clone(),
            sockets: Mutex::default(),
            place,
            mailbox: Arc::new(Mailbox::new()),
            is_in_use: AtomicBool::new(true),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(Place, u32)>> {
        self.sockets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the library could listen there.
    pub(super) fn open_socket(&self, place: Place, settings: &[Setting]) -> bool {
        let settings = [settings, &self.mailbox.settings()].concat();
        let handle = self.library.listen(place, &settings);
        self.lock().extend(handle.map(|handle| (place, handle)));
        handle.is_some()
    }

    #[cfg(feature = "gns")]
    pub(super) fn sockets(&self) -> usize {
        self.lock().len()
    }

    #[cfg(feature = "gns")]
    pub(super) fn has_socket(&self, place: Place) -> bool {
        self.lock().iter().any(|&(at, _)| at == place)
    }

    /// Whether there was a socket that `is_unwanted`.
    #[cfg(feature = "gns")]
    pub(super) fn close_oldest_socket(&self, is_unwanted: impl Fn(Place) -> bool) -> bool {
        let mut sockets = self.lock();
        let at = sockets.iter().position(|&(place, _)| is_unwanted(place));
        at.map(|at| self.library.close_listener(sockets.remove(at).1))
            .is_some()
    }

    pub(super) fn reconfigure(&self, settings: &[Setting]) {
        for &(_, handle) in self.lock().iter() {
            for setting in settings {
                self.library.set(SCOPE_LISTENER, handle, setting);
            }
        }
    }

    /// Whether this process closed a listener on `port` not long ago. It says so once.
    #[cfg(feature = "gns")]
    pub(super) fn take_recently_closed(port: u16) -> bool {
        let mut closed = RECENTLY_CLOSED
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let before = closed.len();
        closed.retain(|place| place.socket_addr().is_none_or(|at| at.port() != port));
        closed.len() < before
    }
}

impl Drop for ListeningPort {
    fn drop(&mut self) {
        let mut closed = RECENTLY_CLOSED
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        closed.truncate(MAX_RECENTLY_CLOSED - 1);
        closed.push_front(self.place);
        drop(closed);
        for &(_, handle) in self.lock().iter() {
            self.library.close_listener(handle);
        }
    }
}
