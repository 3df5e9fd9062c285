//! Carries status callbacks, from whichever thread runs them, to the socket that they concern.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use crossbeam_queue::SegQueue;

use super::ffi::{Handle, Setting, StatusChange, state};

/// The open mailboxes, by the user data of their connections.
static MAILBOXES: RwLock<BTreeMap<i64, Arc<SegQueue<StateReport>>>> = RwLock::new(BTreeMap::new());

/// Starts far from the small numbers and the pointers that a game uses as user data, since on Steam
/// we may be shown its connections too.
static NEXT_KEY: AtomicI64 = AtomicI64::new(0x7477 << 48);

/// A connection changed its state.
///
/// Two threads that run callbacks can deliver notices out of order, and Steam can deliver one twice,
/// so each is judged against what is known of the connection.
#[derive(Clone, Copy)]
pub(super) struct StateReport {
    pub handle: Handle,
    pub change: StateChange,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StateChange {
    Incoming,
    Connected,
    Ended { was_connected: bool },
}

/// Receives the notices of every connection that was made with its [`settings`](Self::settings).
///
/// A connection gives at most three, and the library limits how many connections there are.
pub(super) struct Mailbox {
    key: i64,
    notices: Arc<SegQueue<StateReport>>,
}

impl Mailbox {
    pub(super) fn new() -> Self {
        let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
        let notices = Arc::new(SegQueue::new());
        let mut mailboxes = MAILBOXES.write().unwrap_or_else(PoisonError::into_inner);
        mailboxes.insert(key, notices.clone());
        Self { key, notices }
    }

    pub(super) fn settings(&self) -> [Setting; 2] {
        [
            Setting::user_data(self.key),
            Setting::status_callback(deliver),
        ]
    }

    pub(super) fn take(&self) -> Option<StateReport> {
        self.notices.pop()
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let mut mailboxes = MAILBOXES.write().unwrap_or_else(PoisonError::into_inner);
        mailboxes.remove(&self.key);
    }
}

/// Posts a status change to its mailbox, if it has one.
///
/// # Safety
/// `change` points to a whole `StatusChange`, at any alignment.
pub(crate) unsafe extern "C" fn deliver(change: *const StatusChange) {
    // SAFETY: the caller vouches for the pointer.
    let raw = unsafe { change.read_unaligned() };
    let change = match raw.info.state {
        state::CONNECTING if raw.info.listener != 0 => StateChange::Incoming,
        state::CONNECTED => StateChange::Connected,
        state::CLOSED_BY_PEER | state::PROBLEM => StateChange::Ended {
            was_connected: raw.old_state == state::CONNECTED,
        },
        _ => return,
    };
    let (handle, key) = (raw.handle, raw.info.user_data);
    let mailboxes = MAILBOXES.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(notices) = mailboxes.get(&key) {
        notices.push(StateReport { handle, change });
    }
}
