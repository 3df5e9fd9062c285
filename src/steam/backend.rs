//! The socket's back end on Steam's library.
//!
//! Standalone GNS exports the same names, and the linker prefers them. So every networking function is
//! looked up on the handle of Steam's library, and none is called through `steamworks`.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use steamworks::SteamId;

use super::error::SteamError;
use super::runtime::Runtime;
use crate::reason::Reason;
use crate::socket::{Backend, Interface, Library, RawMessage, Table, blame};
use crate::transport::{CloseCause, Identity};

const FILE_NAME: &str = if cfg!(all(windows, target_pointer_width = "64")) {
    "steam_api64.dll"
} else if cfg!(windows) {
    "steam_api.dll"
} else if cfg!(target_os = "macos") {
    "libsteam_api.dylib"
} else {
    "libsteam_api.so"
};

/// Valve's relay limits the rate, and gives no figure. Heavy loss has been reported above 1 MiB a second.
const RELAY_BYTES_PER_SECOND: u32 = 1_000_000;

type SendMessages = unsafe extern "C" fn(Interface, i32, *mut *mut RawMessage, *mut i64);

/// Steam's networking functions, which can be looked up before Steam is initialised.
pub(super) struct Functions {
    table: Table,
    sockets: unsafe extern "C" fn() -> Interface,
    utils: unsafe extern "C" fn() -> Interface,
    start_relay: unsafe extern "C" fn(Interface),
    send_messages: SendMessages,
}

impl Functions {
    pub(super) fn look_up() -> Result<Self, SteamError> {
        // SAFETY: an executable that can start Steam has this library loaded already, and our handle is
        // never closed. Each type is that of the SDK's flat header.
        unsafe {
            let file = libloading::Library::new(FILE_NAME)
                .map(ManuallyDrop::new)
                .map_err(|error| SteamError::Library(format!("{FILE_NAME}: {error}")))?;
            Ok(Self {
                table: Table::resolve(&file).map_err(missing)?,
                sockets: find(&file, "SteamAPI_SteamNetworkingSockets_SteamAPI_v012")?,
                utils: find(&file, "SteamAPI_SteamNetworkingUtils_SteamAPI_v004")?,
                start_relay: find(
                    &file,
                    "SteamAPI_ISteamNetworkingUtils_InitRelayNetworkAccess",
                )?,
                send_messages: find(&file, "SteamAPI_ISteamNetworkingSockets_SendMessages")?,
            })
        }
    }

    /// Also starts to find the nearest relays, which takes seconds.
    pub(super) fn start(self, runtime: Arc<Runtime>) -> Result<Library, SteamError> {
        // SAFETY: `runtime` has a client, so Steam is initialised for as long as the back end holds it.
        unsafe {
            let (sockets, utils) = ((self.sockets)(), (self.utils)());
            if sockets.is_null() || utils.is_null() {
                return Err(SteamError::OutOfDate("no networking interface".to_owned()));
            }
            (self.start_relay)(utils);
            let send_messages = self.send_messages;
            let backend = Box::new(SteamBackend {
                runtime,
                send_messages,
            });
            Ok(Library::new(self.table, sockets, utils, backend))
        }
    }
}

/// # Safety
/// `T` is the type of the function `name`.
unsafe fn find<T: Copy>(file: &libloading::Library, name: &'static str) -> Result<T, SteamError> {
    // SAFETY: the caller vouches for the type.
    let symbol = unsafe { file.get::<T>(name) };
    symbol.map(|symbol| *symbol).map_err(|_| missing(name))
}

fn missing(name: &str) -> SteamError {
    SteamError::Library(format!("{FILE_NAME} has no {name}"))
}

struct SteamBackend {
    runtime: Arc<Runtime>,
    send_messages: SendMessages,
}

impl Backend for SteamBackend {
    unsafe fn send_messages(
        &self,
        sockets: Interface,
        count: i32,
        messages: *mut *mut RawMessage,
        results: *mut i64,
    ) {
        // SAFETY: the caller vouches for the pointers.
        unsafe { (self.send_messages)(sockets, count, messages, results) }
    }

    fn max_send_rate(&self) -> u32 {
        RELAY_BYTES_PER_SECOND
    }

    fn pump(&self) {
        self.runtime.pump();
    }

    fn account(&self, id: u64) -> Option<Identity> {
        let persona = self.runtime.persona(SteamId::from_raw(id));
        Some(Identity::Steam { id, persona })
    }

    fn own_account(&self) -> Option<Identity> {
        self.account(self.runtime.own_id().raw())
    }

    fn refine(&self, cause: CloseCause) -> CloseCause {
        blame(cause, || {
            (!self.runtime.is_online()).then_some(Reason::SteamOffline)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_resolves_in_the_real_library() {
        let functions = Functions::look_up().unwrap();
        // SAFETY: the accessor may be called before Steam is initialised.
        assert!(unsafe { (functions.sockets)() }.is_null());
    }

    #[cfg(feature = "gns")]
    #[test]
    fn the_functions_are_not_the_copies_that_the_linker_chose() {
        use steamworks::sys::SteamAPI_ISteamNetworkingSockets_SendMessages as linked;
        let ours = Functions::look_up().unwrap().send_messages as *const ();
        let standalone = gns::sys::SteamAPI_ISteamNetworkingSockets_SendMessages as *const ();
        assert_ne!(ours, standalone);
        assert_ne!(ours, linked as *const ());
    }
}
