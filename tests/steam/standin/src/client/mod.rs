//! Stands in for `libsteam_api` in tests, on 64-bit Linux. It follows the headers of the Steamworks SDK.
//!
//! The environment says who plays: `STANDIN_HUB` (the hub's socket), `STANDIN_USER` (a Steam id) and
//! `STANDIN_PERSONA`. With `STANDIN_POST_STATUS` set, changes in a connection's status are posted as
//! ordinary callbacks even if the connection has a function of its own.

/// Declares functions of the flat interface. Each locks the state, and notes that it was called.
///
/// They are unsafe to call as the SDK's are: pointers must be as the headers describe them.
macro_rules! flat {
    ($(fn $name:ident($state:ident $(, $argument:ident: $type:ty)*) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            let mut guard = crate::state::lock();
            let $state = &mut *guard;
            $state.called.insert(stringify!($name));
            $body
        }
    )*};
}

mod connection;
mod dispatch;
mod lifecycle;
mod matchmaking;
mod network;
#[path = "../protocol.rs"]
pub mod protocol;
mod sockets;
mod state;
mod types;
mod uplink;
