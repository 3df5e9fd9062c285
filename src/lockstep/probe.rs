//! Takes the game's answer to a step: now, or later and on any thread.

use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

use crate::checksum::{ChecksumError, DumpBuilder, HeldDump, PartSums, Scheme};

/// Takes the parts of the game's state, to hash them or to dump them, or takes its saved bytes.
#[derive(Default)]
pub(crate) struct Probe {
    scheme: Scheme,
    sums: PartSums,
    dump: Option<DumpBuilder>,
    held: Option<HeldDump>,
    error: Option<ChecksumError>,
    has_parts: bool,
    is_finished: bool,
    saved: Option<Vec<u8>>,
    /// Where the answer goes instead, if the game has put it off.
    later: Option<LaterProbe>,
}

impl Probe {
    pub(crate) fn set_scheme(&mut self, scheme: Scheme) {
        self.scheme = scheme;
    }

    pub(crate) fn part<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) {
        self.has_parts = true;
        if let Some(dump) = &mut self.dump {
            dump.add(name, value);
        } else if let Err(error) = self.sums.add(name, value) {
            self.error.get_or_insert(error);
        }
    }

    pub(crate) fn finish(&mut self) {
        self.is_finished = true;
        // This hashes the whole dump, so it belongs on whichever thread the game chose.
        self.held = self.dump.take().map(DumpBuilder::hold);
    }

    pub(crate) fn save(&mut self, bytes: Vec<u8>) {
        self.saved = Some(bytes);
    }

    /// Moves the answer so far to where the game can go on with it.
    pub(crate) fn defer(&mut self) -> LaterProbe {
        let later = self.detach();
        self.later = Some(LaterProbe(later.0.clone()));
        later
    }

    /// Takes the answer, whether or not the game is still at it.
    pub(super) fn detach(&mut self) -> LaterProbe {
        self.later.take().unwrap_or_else(|| {
            let moved = std::mem::take(self);
            self.scheme = moved.scheme;
            LaterProbe(Arc::new(Mutex::new(moved)))
        })
    }

    /// Forgets an answer that nobody will collect, so that it isn't taken for the next one.
    pub(super) fn abandon(&mut self) {
        self.later = None;
        self.saved = None;
    }

    pub(super) fn is_deferred(&self) -> bool {
        self.later.is_some()
    }

    pub(super) fn reset(&mut self, dump: Option<DumpBuilder>) {
        self.sums.clear();
        self.sums.set_scheme(self.scheme);
        (self.dump, self.held, self.error) = (dump, None, None);
        (self.has_parts, self.is_finished) = (false, false);
    }

    /// The sums, and whether the game gave its whole state, or why they are of no use.
    pub(super) fn take_sums(&mut self) -> (&mut PartSums, Result<bool, ChecksumError>) {
        let is_whole = self.is_finished && self.has_parts;
        (&mut self.sums, self.error.take().map_or(Ok(is_whole), Err))
    }

    /// The dump, if the game gave its whole state.
    pub(super) fn take_dump(&mut self) -> Option<HeldDump> {
        self.dump = None;
        self.held.take().filter(|_| self.has_parts)
    }

    pub(super) fn take_saved(&mut self) -> Option<Vec<u8>> {
        self.saved.take()
    }
}

/// A probe that the game and the runner share. The answer is in once the game has let go of it.
pub(crate) struct LaterProbe(Arc<Mutex<Probe>>);

impl LaterProbe {
    /// For the game. The runner never takes the lock, so this doesn't wait.
    pub(crate) fn answer<T>(self, answer: impl FnOnce(&mut Probe) -> T) -> T {
        answer(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// For the runner: the answer, if it is in.
    pub(super) fn take(&mut self) -> Option<Probe> {
        loop {
            let shared = Arc::get_mut(&mut self.0)?.get_mut();
            let mut probe = std::mem::take(shared.unwrap_or_else(PoisonError::into_inner));
            match probe.later.take() {
                Some(later) => *self = later,
                None => return Some(probe),
            }
        }
    }
}
