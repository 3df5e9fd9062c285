//! What a peer has run, in order, for whoever records it.

use std::collections::VecDeque;

use bytes::Bytes;

use super::evidence::Evidence;
use super::log::Log;
use crate::ids::Tick;
use crate::reason::Reason;

#[derive(Debug)]
pub(crate) enum JournalEntry {
    Checksum(Tick, u64),
    /// With `loaded`, play jumped to this state; without, the frames before it led here.
    Snapshot {
        tick: Tick,
        bytes: Bytes,
        loaded: bool,
    },
    Evidence(Box<Evidence>),
    End(Reason),
}

#[derive(Debug)]
enum Slot {
    Frame,
    Entry(JournalEntry),
    /// A snapshot that is still being made. What follows waits, to keep it in its place.
    Reserved,
}

/// Emptied at every poll, but for the polls that a snapshot takes to make.
#[derive(Debug)]
pub(crate) struct Journal {
    slots: VecDeque<Slot>,
    frames: Log,
}

/// Takes a [`Journal`]'s content.
pub(crate) trait Scribe {
    fn frame(&mut self, frame: &[u8]);
    fn entry(&mut self, entry: JournalEntry);
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            slots: VecDeque::with_capacity(64),
            frames: Log::new(0, 64),
        }
    }
}

impl Journal {
    pub(crate) fn frame(&mut self, frame: &[u8]) {
        self.frames.push(frame);
        self.slots.push_back(Slot::Frame);
    }

    pub(crate) fn push(&mut self, entry: JournalEntry) {
        self.slots.push_back(Slot::Entry(entry));
    }

    pub(crate) fn reserve(&mut self) {
        self.slots.push_back(Slot::Reserved);
    }

    /// Fills the oldest reserved place, or with `None` gives it up.
    pub(crate) fn fill(&mut self, entry: Option<JournalEntry>) {
        let at = self
            .slots
            .iter()
            .position(|slot| matches!(slot, Slot::Reserved));
        match (at, entry) {
            (Some(at), Some(entry)) => self.slots[at] = Slot::Entry(entry),
            (Some(at), None) => _ = self.slots.remove(at),
            (None, _) => {}
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Hands over what is ready, up to the end of a match. Returns whether it stopped at one.
    pub(crate) fn drain(&mut self, scribe: &mut impl Scribe) -> bool {
        while let Some(slot) = self
            .slots
            .pop_front_if(|slot| !matches!(slot, Slot::Reserved))
        {
            if let Slot::Entry(entry) = slot {
                let is_end = matches!(entry, JournalEntry::End(_));
                scribe.entry(entry);
                if is_end {
                    return true;
                }
            } else {
                scribe.frame(self.frames.front().unwrap_or_default());
                self.frames.pop();
            }
        }
        false
    }
}
