//! Finishes the closes of dropped sockets, on a thread that exists only while there are some.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::Duration;

use super::library::{Library, Place};
use super::linger::Closing;
use super::listener::ListeningPort;

const POLL_EVERY: Duration = Duration::from_millis(5);

static REAPER: Mutex<Reaper> = Mutex::new(Reaper {
    remains: Vec::new(),
    is_running: false,
    is_exiting: false,
});

struct Reaper {
    remains: Vec<Remains>,
    is_running: bool,
    is_exiting: bool,
}

/// What a dropped socket leaves behind.
pub(super) struct Remains {
    pub closing: Closing,
    /// Closing it would end the lingering connections. A new socket on its port may share it.
    pub listener: Option<Arc<ListeningPort>>,
    pub library: Arc<Library>,
}

impl Remains {
    fn is_needed(&self) -> bool {
        self.closing.is_lingering() || (self.listener.is_some() && self.closing.may_repeat_close())
    }
}

fn lock() -> MutexGuard<'static, Reaper> {
    REAPER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes over a dropped socket's unfinished closes.
pub(super) fn bury(remains: Remains) {
    if let Some(listener) = &remains.listener {
        listener.is_in_use.store(false, Ordering::Release);
    }
    if !remains.is_needed() {
        return;
    }
    let mut reaper = lock();
    reaper.remains.push(remains);
    if !reaper.is_running {
        stop_at_exit();
        let thread = thread::Builder::new().name("tickwire-linger".to_owned());
        match thread.spawn(run) {
            Ok(_) => reaper.is_running = true,
            Err(error) => tracing::warn!(%error, "no thread to finish a dropped socket's closes"),
        }
    }
}

/// Hands a new socket the listener that a dropped one left at `place`, so that the port can be used
/// at once while the old connections finish.
pub(super) fn adopt(place: Place) -> Option<Arc<ListeningPort>> {
    let reaper = lock();
    let mut listeners = reaper.remains.iter().filter_map(|it| it.listener.as_ref());
    let listener = listeners.find(|listener| listener.place == place)?;
    (!listener.is_in_use.swap(true, Ordering::AcqRel)).then(|| listener.clone())
}

/// Closes the listeners on `port` that are kept only to repeat a close.
#[cfg(feature = "gns")]
pub(super) fn release(port: u16) {
    lock().remains.retain(|remains| {
        let address = remains
            .listener
            .as_ref()
            .and_then(|it| it.place.socket_addr());
        remains.closing.is_lingering() || address.is_none_or(|address| address.port() != port)
    });
}

fn run() {
    loop {
        thread::sleep(POLL_EVERY);
        let mut reaper = lock();
        if reaper.is_exiting {
            return;
        }
        reaper.remains.retain_mut(|remains| {
            remains.closing.poll(&remains.library);
            remains.is_needed()
        });
        if reaper.remains.is_empty() {
            reaper.is_running = false;
            return;
        }
    }
}

/// Exiting destroys the library's globals, which the thread must not touch from then on.
fn stop_at_exit() {
    unsafe extern "C" {
        safe fn atexit(hook: extern "C" fn()) -> i32;
    }
    extern "C" fn stop() {
        lock().is_exiting = true;
    }
    static HOOK: Once = Once::new();
    HOOK.call_once(|| _ = atexit(stop));
}
