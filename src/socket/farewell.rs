//! Close codes and text, to and from the library's.

use std::ffi::CString;

use super::ffi::{Handle, state};
use super::library::Library;
use crate::reason::Reason;
use crate::text::cut;
use crate::transport::{CloseCause, MAX_CLOSE_CODE, MAX_CLOSE_TEXT_BYTES};

const FIRST_APP_CODE: i32 = 1000;
const OFFLINE_MODE: i32 = 3001;
const REMOTE_TIMEOUT: i32 = 4001;
const TIMEOUT: i32 = 5003;
const STEAM_CONNECTIVITY: i32 = 5005;

/// With the highest code, the text by which a host refuses a stranger. The user has all the codes, so
/// there is none to spare for this.
pub(super) const NOT_IN_LOBBY: &str = "\u{1}tickwire: not in the lobby";

/// What the library sends in place of no text.
const FILLERS: [&str; 2] = [
    "Application closed connection",
    "Application closed connection in an unusual way",
];

/// What a peer is told when we close its connection.
#[derive(Default)]
pub(super) struct Farewell {
    code: u16,
    text: CString,
}

impl Farewell {
    pub(super) fn new(code: u16, text: &str) -> Self {
        // The library would cut inside a character, and stop at a NUL.
        let text = cut(text, MAX_CLOSE_TEXT_BYTES).replace('\0', " ");
        Self {
            code: code.min(MAX_CLOSE_CODE),
            text: CString::new(text).unwrap_or_default(),
        }
    }

    /// Frees the connection, and tells the peer if it is still there.
    pub(super) fn close(&self, library: &Library, handle: Handle) {
        library.close(handle, FIRST_APP_CODE + i32::from(self.code), &self.text);
    }
}

/// Why a connection that we have not yet freed has ended.
pub(super) fn cause(library: &Library, handle: Handle, was_connected: bool) -> CloseCause {
    let Some(info) = library.info(handle) else {
        return CloseCause::Network(Reason::Lost("the library dropped it".to_owned()));
    };
    let bytes = info.end_text.split(|&byte| byte == 0).next();
    let text = String::from_utf8_lossy(bytes.unwrap_or_default());
    let text = cut(&text, MAX_CLOSE_TEXT_BYTES);
    let app_code = u16::try_from(info.end_code.saturating_sub(FIRST_APP_CODE)).ok();
    let cause = match app_code.filter(|&code| code <= MAX_CLOSE_CODE) {
        Some(MAX_CLOSE_CODE) if text == NOT_IN_LOBBY => CloseCause::Network(Reason::NotInLobby),
        Some(code) => CloseCause::Peer {
            code,
            text: if FILLERS.contains(&text) { "" } else { text }.to_owned(),
        },
        None => CloseCause::Network(match info.end_code {
            // From the peer, these codes speak of its computer and not of ours.
            OFFLINE_MODE | STEAM_CONNECTIVITY if info.state == state::PROBLEM => {
                Reason::SteamOffline
            }
            _ if !was_connected => Reason::FailedToConnect(text.to_owned()),
            REMOTE_TIMEOUT | TIMEOUT => Reason::TimedOut,
            _ => Reason::Lost(text.to_owned()),
        }),
    };
    library.backend.refine(cause)
}
