//! What asks the relay to stop.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

#[derive(Default)]
pub struct Signals {
    stop: Arc<AtomicBool>,
    stop_now: Arc<AtomicBool>,
}

impl Signals {
    /// The first signal asks for a stop, and a second ends the process at once.
    pub fn watch() -> io::Result<Self> {
        let signals = Self::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, 1, Arc::clone(&signals.stop))?;
            flag::register(signal, Arc::clone(&signals.stop))?;
        }
        #[cfg(windows)]
        signals.watch_console()?;
        Ok(signals)
    }

    /// Whether to drain, and then stop.
    pub fn ask_to_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Whether there is no time to drain.
    pub fn ask_to_stop_now(&self) -> bool {
        self.stop_now.load(Ordering::Relaxed)
    }

    /// Closing the console raises `SIGBREAK`. Windows ends the process when the handler returns, or after 5 s.
    /// So the handler never returns, and the main thread has that long to say farewell and exit.
    #[cfg(windows)]
    #[allow(unsafe_code)]
    fn watch_console(&self) -> io::Result<()> {
        let (stop, stop_now) = (Arc::clone(&self.stop), Arc::clone(&self.stop_now));
        let hold = move || {
            stop_now.store(true, Ordering::Relaxed);
            stop.store(true, Ordering::Relaxed);
            loop {
                std::thread::park();
            }
        };
        // SAFETY: Windows runs this handler on a thread of its own, so it interrupts no other code.
        unsafe { signal_hook::low_level::register(signal_hook::consts::SIGBREAK, hold) }.map(drop)
    }
}
