//! A message in the library's memory.

use std::ptr::NonNull;
use std::slice;

use super::ffi::{Handle, RawMessage};

/// Owns one message, and releases it when dropped.
#[repr(transparent)]
pub(super) struct LibraryMessage(NonNull<RawMessage>);

// SAFETY: the library allows a message to be read and released on any thread.
unsafe impl Send for LibraryMessage {}

impl LibraryMessage {
    /// # Safety
    /// `raw` is a message from the library that nothing else will release.
    pub(super) unsafe fn own(raw: NonNull<RawMessage>) -> Self {
        Self(raw)
    }

    pub(super) fn handle(&self) -> Handle {
        self.raw().handle
    }

    pub(super) fn lane(&self) -> u8 {
        self.raw().lane.try_into().unwrap_or(u8::MAX)
    }

    pub(super) fn received_us(&self) -> i64 {
        self.raw().received_us
    }

    pub(super) fn payload(&self) -> &[u8] {
        let raw = self.raw();
        // An empty message has a null pointer, which no slice may have.
        if raw.data.is_null() || raw.len <= 0 {
            return &[];
        }
        // SAFETY: the library keeps `len` bytes at `data` until the message is released.
        unsafe { slice::from_raw_parts(raw.data, raw.len as usize) }
    }

    fn raw(&self) -> &RawMessage {
        // SAFETY: we own the message, so it is live and nothing else writes to it.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for LibraryMessage {
    fn drop(&mut self) {
        // SAFETY: we own the message, and this is its only release.
        unsafe { (self.raw().release)(self.0.as_ptr()) }
    }
}
