//! The C interface that standalone GNS and Steam share.
//!
//! The types are declared here because either bindings crate may be absent, and because both turn C
//! enums into Rust enums, for which a value from a newer library is undefined behaviour.

use std::ffi::{c_char, c_void};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

/// A pointer to one of the library's interface objects.
pub(crate) type Interface = *mut c_void;

/// `HSteamNetConnection`. Zero is invalid.
pub(crate) type Handle = u32;

pub(super) const RESULT_OK: i32 = 1;
pub(super) const SEND_NO_NAGLE: i32 = 1;
pub(super) const SEND_RELIABLE: i32 = 8;
pub(super) const SCOPE_LISTENER: i32 = 3;
pub(super) const SCOPE_CONNECTION: i32 = 4;

/// `ESteamNetworkingConnectionState`.
pub(super) mod state {
    pub const CONNECTING: i32 = 1;
    pub const CONNECTED: i32 = 3;
    pub const CLOSED_BY_PEER: i32 = 4;
    pub const PROBLEM: i32 = 5;
}

/// `ESteamNetworkingConfigValue`.
pub(super) mod key {
    pub const SEND_BUFFER_SIZE: i32 = 9;
    pub const SEND_RATE_MIN: i32 = 10;
    pub const SEND_RATE_MAX: i32 = 11;
    pub const TIMEOUT_INITIAL: i32 = 24;
    pub const TIMEOUT_CONNECTED: i32 = 25;
    pub const MTU_PACKET_SIZE: i32 = 32;
    pub const USER_DATA: i32 = 40;
    pub const RECV_BUFFER_SIZE: i32 = 47;
    pub const RECV_BUFFER_MESSAGES: i32 = 48;
    pub const SEND_PACKET_TIMING: i32 = 59;
    pub const STATUS_CALLBACK: i32 = 201;
}

/// `SteamNetworkingConfigValue_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Setting {
    key: i32,
    kind: i32,
    value: SettingValue,
}

#[derive(Clone, Copy)]
#[repr(C)]
union SettingValue {
    int: i32,
    long: i64,
    callback: unsafe extern "C" fn(*const StatusChange),
}

impl Setting {
    pub(super) fn int(key: i32, int: i32) -> Self {
        Self::new(key, 1, SettingValue { int })
    }

    pub(super) fn user_data(long: i64) -> Self {
        Self::new(key::USER_DATA, 2, SettingValue { long })
    }

    pub(super) fn status_callback(callback: unsafe extern "C" fn(*const StatusChange)) -> Self {
        Self::new(key::STATUS_CALLBACK, 5, SettingValue { callback })
    }

    fn new(key: i32, kind: i32, value: SettingValue) -> Self {
        Self { key, kind, value }
    }
}

/// `SteamNetworkingIPAddr`: IPv6, with IPv4 mapped into it.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(crate) struct IpAddress {
    octets: [u8; 16],
    port: u16,
}

impl From<SocketAddr> for IpAddress {
    fn from(address: SocketAddr) -> Self {
        let ip = match address.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        Self {
            octets: ip.octets(),
            port: address.port(),
        }
    }
}

impl From<IpAddress> for SocketAddr {
    fn from(address: IpAddress) -> Self {
        Self::new(Ipv6Addr::from(address.octets).to_canonical(), address.port)
    }
}

/// `SteamNetworkingIdentity`.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(crate) struct RawIdentity {
    kind: i32,
    len: i32,
    steam_id: u64,
    rest: [u8; 120],
}

impl RawIdentity {
    const STEAM_ID: i32 = 16;

    #[cfg(feature = "steam")]
    pub(super) fn steam(steam_id: u64) -> Self {
        Self {
            kind: Self::STEAM_ID,
            len: 8,
            steam_id,
            rest: [0; 120],
        }
    }

    pub(super) fn steam_id(&self) -> Option<u64> {
        (self.kind == Self::STEAM_ID).then_some(self.steam_id)
    }
}

/// Declares a struct that the SDK packs to 8 bytes on Windows and to 4 elsewhere.
macro_rules! sdk_packed {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy)]
        #[cfg_attr(windows, repr(C))]
        #[cfg_attr(not(windows), repr(C, packed(4)))]
        $item
    )*};
}

sdk_packed! {
    /// `SteamNetConnectionInfo_t`.
    pub(crate) struct Info {
        pub identity: RawIdentity,
        pub user_data: i64,
        pub listener: u32,
        pub address: IpAddress,
        padding: u16,
        data_centres: [u32; 2],
        pub state: i32,
        pub end_code: i32,
        pub end_text: [u8; 128],
        description: [u8; 128],
        pub flags: i32,
        reserved: [u32; 63],
    }

    /// `SteamNetConnectionStatusChangedCallback_t`.
    pub(crate) struct StatusChange {
        pub handle: Handle,
        pub info: Info,
        pub old_state: i32,
    }

    /// `SteamNetConnectionRealTimeStatus_t`.
    pub(crate) struct RawStatus {
        pub state: i32,
        pub ping_ms: i32,
        pub local_quality: f32,
        pub remote_quality: f32,
        out_packets_per_second: f32,
        pub out_bytes_per_second: f32,
        in_packets_per_second: f32,
        pub in_bytes_per_second: f32,
        pub send_rate: i32,
        pub pending_unreliable: i32,
        pub pending_reliable: i32,
        pub unacked_reliable: i32,
        queue_time_us: i64,
        pub max_jitter_us: i32,
        reserved: [u32; 15],
    }

    /// `SteamNetConnectionRealTimeLaneStatus_t`.
    pub(crate) struct RawLaneStatus {
        pub pending_unreliable: i32,
        pub pending_reliable: i32,
        pub unacked_reliable: i32,
        padding: i32,
        pub queue_time_us: i64,
        reserved: [u32; 10],
    }
}

/// `SteamNetworkingMessage_t`. Only the library allocates one, with more fields behind these.
#[repr(C)]
pub(crate) struct RawMessage {
    pub data: *mut u8,
    pub len: i32,
    pub handle: Handle,
    peer: RawIdentity,
    connection_user_data: i64,
    pub received_us: i64,
    number: i64,
    free_data: *const c_void,
    pub release: unsafe extern "C" fn(*mut RawMessage),
    channel: i32,
    pub flags: i32,
    user_data: i64,
    pub lane: u16,
    padding: u16,
}

/// Stops the build if a bindings crate lays these types out otherwise.
macro_rules! assert_layouts {
    ($($sys:ident)::+) => {
        assert_layouts!(($($sys)::+)
            Setting = SteamNetworkingConfigValue_t, value = m_val;
            Info = SteamNetConnectionInfo_t, flags = m_nFlags;
            StatusChange = SteamNetConnectionStatusChangedCallback_t, info = m_info;
            RawStatus = SteamNetConnectionRealTimeStatus_t, max_jitter_us = m_usecMaxJitter;
            RawLaneStatus = SteamNetConnectionRealTimeLaneStatus_t, queue_time_us = m_usecQueueTime;
            RawMessage = SteamNetworkingMessage_t, lane = m_idxLane;
        );
    };
    (($sys:path) $($ours:ident = $theirs:ident, $field:ident = $their_field:ident;)*) => {
        const _: () = {
            use std::mem::offset_of;
            use $sys as sys;
            $(
                assert!(size_of::<$ours>() == size_of::<sys::$theirs>());
                assert!(offset_of!($ours, $field) == offset_of!(sys::$theirs, $their_field));
            )*
        };
    };
}

#[cfg(feature = "gns")]
assert_layouts!(gns::sys);
#[cfg(feature = "steam")]
assert_layouts!(steamworks::sys);

macro_rules! table {
    ($($(#[$only:meta])? $field:ident = $symbol:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The functions that both libraries export under one name and with one signature.
        pub(crate) struct Table {
            $($(#[$only])? pub $field: unsafe extern "C" fn(Interface $(, $argument)*) $(-> $result)?,)*
        }

        impl Table {
            /// The copies that are linked into the executable.
            #[cfg(feature = "gns")]
            pub(super) fn standalone() -> Self {
                Self {$(
                    // SAFETY: the signature is that of the binding, with integers for its C enums
                    // and our structs, whose layout is asserted above, for its structs.
                    $(#[$only])? $field: unsafe {
                        std::mem::transmute::<
                            *const (),
                            unsafe extern "C" fn(Interface $(, $argument)*) $(-> $result)?,
                        >(gns::sys::$symbol as *const ())
                    },
                )*}
            }

            /// The copies in `library` itself, whatever else the process exports under their names.
            ///
            /// # Safety
            /// `library` is Steam's, and stays loaded for as long as the table is used.
            #[cfg(feature = "steam")]
            pub(crate) unsafe fn resolve(
                library: &libloading::Library,
            ) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: the SDK's flat header gives the symbol this signature.
                    $(#[$only])? $field: *unsafe { library.get(stringify!($symbol)) }
                        .map_err(|_| stringify!($symbol))?,
                )*})
            }
        }
    };
}

table! {
    #[cfg(feature = "gns")]
    listen_ip = SteamAPI_ISteamNetworkingSockets_CreateListenSocketIP(*const IpAddress, i32, *const Setting) -> u32;
    #[cfg(feature = "gns")]
    connect_ip = SteamAPI_ISteamNetworkingSockets_ConnectByIPAddress(*const IpAddress, i32, *const Setting) -> Handle;
    #[cfg(feature = "steam")]
    listen_p2p = SteamAPI_ISteamNetworkingSockets_CreateListenSocketP2P(i32, i32, *const Setting) -> u32;
    #[cfg(feature = "steam")]
    connect_p2p = SteamAPI_ISteamNetworkingSockets_ConnectP2P(*const RawIdentity, i32, i32, *const Setting) -> Handle;
    close_listener = SteamAPI_ISteamNetworkingSockets_CloseListenSocket(u32) -> bool;
    accept = SteamAPI_ISteamNetworkingSockets_AcceptConnection(Handle) -> i32;
    close = SteamAPI_ISteamNetworkingSockets_CloseConnection(Handle, i32, *const c_char, bool) -> bool;
    info = SteamAPI_ISteamNetworkingSockets_GetConnectionInfo(Handle, *mut Info) -> bool;
    status = SteamAPI_ISteamNetworkingSockets_GetConnectionRealTimeStatus(Handle, *mut RawStatus, i32, *mut RawLaneStatus) -> i32;
    configure_lanes = SteamAPI_ISteamNetworkingSockets_ConfigureConnectionLanes(Handle, i32, *const i32, *const u16) -> i32;
    create_group = SteamAPI_ISteamNetworkingSockets_CreatePollGroup() -> u32;
    destroy_group = SteamAPI_ISteamNetworkingSockets_DestroyPollGroup(u32) -> bool;
    join_group = SteamAPI_ISteamNetworkingSockets_SetConnectionPollGroup(Handle, u32) -> bool;
    receive_on_group = SteamAPI_ISteamNetworkingSockets_ReceiveMessagesOnPollGroup(u32, *mut *mut RawMessage, i32) -> i32;
    receive_on_connection = SteamAPI_ISteamNetworkingSockets_ReceiveMessagesOnConnection(Handle, *mut *mut RawMessage, i32) -> i32;
    run_callbacks = SteamAPI_ISteamNetworkingSockets_RunCallbacks();
    allocate_message = SteamAPI_ISteamNetworkingUtils_AllocateMessage(i32) -> *mut RawMessage;
    timestamp_us = SteamAPI_ISteamNetworkingUtils_GetLocalTimestamp() -> i64;
    set = SteamAPI_ISteamNetworkingUtils_SetConfigValueStruct(*const Setting, i32, isize) -> bool;
    set_log = SteamAPI_ISteamNetworkingUtils_SetDebugOutputFunction(i32, unsafe extern "C" fn(i32, *const c_char));
}
