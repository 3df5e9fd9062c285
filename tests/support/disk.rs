//! A file in memory for a recording, which can stall or fill up.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

#[derive(Default)]
struct State {
    bytes: Vec<u8>,
    capacity: Option<usize>,
    is_stalled: bool,
    is_closed: bool,
}

/// The test's view of the file.
#[derive(Clone, Default)]
pub struct Disk(Arc<(Mutex<State>, Condvar)>);

struct Writer(Disk);

impl Disk {
    /// One that fails once it holds this many bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        let disk = Self::default();
        disk.change(|state| state.capacity = Some(bytes));
        disk
    }

    /// The end that a session takes.
    pub fn writer(&self) -> impl Write + Send + use<> {
        Writer(self.clone())
    }

    /// While it is stalled, a write blocks.
    pub fn set_stalled(&self, is_stalled: bool) {
        self.change(|state| state.is_stalled = is_stalled);
    }

    /// The whole file, once the recorder has let go of it.
    pub fn file(&self) -> Vec<u8> {
        self.wait(|state| state.is_closed).bytes.clone()
    }

    /// What a crash would leave, once that satisfies `is_enough`.
    pub fn so_far(&self, is_enough: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        self.wait(|state| is_enough(&state.bytes)).bytes.clone()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
    }

    fn wait(&self, until: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let (state, limit) = (self.0.0.lock().unwrap(), Duration::from_secs(60));
        let waited = self.0.1.wait_timeout_while(state, limit, |it| !until(it));
        let (state, outcome) = waited.unwrap();
        assert!(!outcome.timed_out(), "the disk waited for a minute");
        state
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.0.wait(|state| !state.is_stalled);
        let room = state.capacity.unwrap_or(usize::MAX) - state.bytes.len();
        if room == 0 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let len = bytes.len().min(room);
        state.bytes.extend_from_slice(&bytes[..len]);
        self.0.0.1.notify_all();
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.change(|state| state.is_closed = true);
    }
}
