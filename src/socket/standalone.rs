//! The back end on the GNS that is linked into the executable.

use std::sync::{Arc, Once, OnceLock};

use gns::sys;

use super::config::SocketConfig;
use super::error::SocketError;
use super::ffi::{Interface, RawMessage, Table};
use super::library::{Backend, Library};

struct Standalone;

impl Backend for Standalone {
    unsafe fn send_messages(
        &self,
        sockets: Interface,
        count: i32,
        messages: *mut *mut RawMessage,
        results: *mut i64,
    ) {
        let release_failed = true;
        // SAFETY: the caller vouches for the pointers.
        unsafe {
            sys::SteamAPI_ISteamNetworkingSockets_SendMessages(
                sockets.cast(),
                count,
                messages.cast(),
                results,
                release_failed,
            );
        }
    }
}

/// Starts GNS unless it runs already. Going through the `gns` crate lets a game use that too.
pub(super) fn library(config: &SocketConfig) -> Result<Arc<Library>, SocketError> {
    static LIBRARY: OnceLock<Arc<Library>> = OnceLock::new();
    static LOG: Once = Once::new();

    gns::GnsGlobal::get().map_err(|error| SocketError::Library(error.to_string()))?;
    // SAFETY: GNS is initialised, and the `gns` crate never shuts it down.
    let library = LIBRARY.get_or_init(|| unsafe {
        Arc::new(Library::new(
            Table::standalone(),
            sys::SteamAPI_SteamNetworkingSockets_v009().cast(),
            sys::SteamAPI_SteamNetworkingUtils_v003().cast(),
            Box::new(Standalone),
        ))
    });
    if config.takes_library_log {
        LOG.call_once(|| library.take_log());
    }
    Ok(library.clone())
}
