//! A listening port, which can outlive the socket that opened it.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use super::ffi::{SCOPE_LISTENER, Setting};
use super::library::{Library, Place};
use super::mailbox::Mailbox;

/// The library frees a port on its own thread, a moment after we close it. These are the latest.
static RECENTLY_CLOSED: Mutex<VecDeque<Place>> = Mutex::new(VecDeque::new());
const MAX_RECENTLY_CLOSED: usize = 64;

pub(super) struct ListeningPort {
    library: Arc<Library>,
    handle: u32,
    pub place: Place,
    pub mailbox: Arc<Mailbox>,
    /// Whether a live socket has it, and not just the closed connections of a dropped one.
    pub is_in_use: AtomicBool,
}

impl ListeningPort {
    pub(super) fn open(library: &Arc<Library>, place: Place, settings: &[Setting]) -> Option<Self> {
        let mailbox = Arc::new(Mailbox::new());
        let handle = library.listen(place, &[settings, &mailbox.settings()].concat())?;
        Some(Self {
            library: library.clone(),
            handle,
            place,
            mailbox,
            is_in_use: AtomicBool::new(true),
        })
    }

    pub(super) fn reconfigure(&self, settings: &[Setting]) {
        for setting in settings {
            self.library.set(SCOPE_LISTENER, self.handle, setting);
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
        self.library.close_listener(self.handle);
    }
}
