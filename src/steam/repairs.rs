//! Mends callbacks on which `steamworks` would panic.
//!
//! `process_callbacks` runs a callback's handler before it converts the callback for the game. So a handler can
//! put the struct into a form that the conversion takes.

use std::ffi::{c_char, c_void};
use std::sync::{Once, mpsc};
use std::time::Duration;
use std::{mem, thread};

use steamworks::{Callback, Client, sys};

/// Registering takes no time, unless the caller is inside a handler and holds the lock that it needs.
const REGISTER_PATIENCE: Duration = Duration::from_millis(50);

/// `LobbyChatUpdate_t`, whose change is a set of flags of which the crate takes only one.
struct MemberChange;

// SAFETY: the id is that of the struct that `from_raw` uses.
unsafe impl Callback for MemberChange {
    const ID: i32 = sys::LobbyChatUpdate_t_k_iCallback as i32;

    unsafe fn from_raw(raw: *mut c_void) -> Self {
        let raw = raw.cast::<sys::LobbyChatUpdate_t>();
        // SAFETY: Steam lends a whole, writable struct, at any alignment, until the callback is freed.
        unsafe {
            let flags = &raw mut (*raw).m_rgfChatMemberStateChange;
            flags.write_unaligned(gravest(flags.read_unaligned()));
        }
        Self
    }
}

/// The flags are entered, left, disconnected, kicked and banned, from the lowest bit. An unknown change counts as left.
fn gravest(flags: u32) -> u32 {
    1 << (flags & 0x1f).checked_ilog2().unwrap_or(1)
}

/// `GameRichPresenceJoinRequested_t`, whose text a friend chose and which the crate takes to be UTF-8.
struct ConnectText;

// SAFETY: the id is that of the struct that `from_raw` uses.
unsafe impl Callback for ConnectText {
    const ID: i32 = sys::GameRichPresenceJoinRequested_t_k_iCallback as i32;

    unsafe fn from_raw(raw: *mut c_void) -> Self {
        let raw = raw.cast::<sys::GameRichPresenceJoinRequested_t>();
        // SAFETY: Steam lends a whole, writable struct until the callback is freed, and bytes need no alignment.
        let text: &mut [c_char; 256] = unsafe { &mut (*raw).m_rgchConnect };
        let bytes = text.map(|byte| byte as u8);
        let valid = bytes[..255].utf8_chunks().next();
        text[valid.map_or(0, |chunk| chunk.valid().len())] = 0;
        Self
    }
}

/// Replaces the client's handlers for these callbacks, the first time that it is called.
pub(super) fn register(client: &Client) {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        let (client, (sender, done)) = (client.clone(), mpsc::channel::<()>());
        _ = thread::Builder::new().spawn(move || {
            // Dropping a handle removes whichever handler has its id by then, which may be the game's.
            mem::forget(client.register_callback(|MemberChange| {}));
            mem::forget(client.register_callback(|ConnectText| {}));
            drop((client, sender));
        });
        _ = done.recv_timeout(REGISTER_PATIENCE);
    });
}
