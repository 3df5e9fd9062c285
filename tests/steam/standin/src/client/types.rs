//! The SDK's structs and constants, from `steamnetworkingtypes.h` and `steam_api_internal.h`.

use std::ffi::c_void;

/// An interface pointer. Nothing reads through it, so a call that reached another library would crash.
pub type This = *const c_void;

// `EResult`.
pub const OK: i32 = 1;
pub const NO_CONNECTION: i32 = 3;
pub const INVALID_PARAM: i32 = 8;
pub const INVALID_STATE: i32 = 11;
pub const LIMIT_EXCEEDED: i32 = 25;

// `ESteamNetworkingConnectionState`.
pub const NONE: i32 = 0;
pub const CONNECTING: i32 = 1;
pub const FINDING_ROUTE: i32 = 2;
pub const CONNECTED: i32 = 3;
pub const CLOSED_BY_PEER: i32 = 4;
pub const PROBLEM: i32 = 5;

pub const SEND_RELIABLE: i32 = 8;
pub const IDENTITY_STEAM_ID: i32 = 16;

#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Identity {
    pub kind: i32,
    pub len: i32,
    pub steam_id: u64,
    rest: [u8; 120],
}

impl Identity {
    pub fn new(steam_id: u64) -> Self {
        Self {
            kind: IDENTITY_STEAM_ID,
            len: 8,
            steam_id,
            rest: [0; 120],
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ConfigValue {
    pub key: i32,
    pub kind: i32,
    pub value: ConfigUnion,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub union ConfigUnion {
    pub int32: i32,
    pub int64: i64,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct ConnectionInfo {
    pub identity: Identity,
    pub user_data: i64,
    pub listener: u32,
    pub address_and_data_centres: [u8; 28],
    pub state: i32,
    pub end_reason: i32,
    pub end_debug: [u8; 128],
    pub description: [u8; 128],
    pub flags: i32,
    pub reserved: [u32; 63],
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct StatusChanged {
    pub handle: u32,
    pub info: ConnectionInfo,
    pub old_state: i32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Queued {
    pub pending_unreliable: i32,
    pub pending_reliable: i32,
    pub unacked_reliable: i32,
}

#[repr(C, packed(4))]
pub struct RealTimeStatus {
    pub state: i32,
    pub ping: i32,
    pub quality: [f32; 2],
    pub traffic: [f32; 4],
    pub send_rate: i32,
    pub queued: Queued,
    pub queue_time: i64,
    pub max_jitter: i32,
    pub reserved: [u32; 15],
}

#[repr(C, packed(4))]
pub struct LaneStatus {
    pub queued: Queued,
    pub padding: i32,
    pub queue_time: i64,
    pub reserved: [u32; 10],
}

/// `SteamNetworkingMessage_t`, and behind it the buffer that `data` points into.
#[repr(C)]
pub struct Message {
    data: *mut u8,
    pub len: i32,
    pub handle: u32,
    pub peer: Identity,
    pub connection_user_data: i64,
    pub received: i64,
    number: i64,
    free_data: *const c_void,
    release: unsafe extern "C" fn(*mut Message),
    channel: i32,
    pub flags: i32,
    user_data: i64,
    pub lane: u16,
    padding: u16,
    pub buffer: Vec<u8>,
}

// SAFETY: its only pointer in use is into its own buffer.
unsafe impl Send for Message {}

impl Message {
    pub fn new(mut buffer: Vec<u8>) -> Box<Self> {
        unsafe extern "C" fn release(message: *mut Message) {
            // SAFETY: every message is boxed, and the caller gives it up.
            drop(unsafe { Box::from_raw(message) });
        }
        Box::new(Self {
            data: if buffer.is_empty() {
                std::ptr::null_mut()
            } else {
                buffer.as_mut_ptr()
            },
            len: buffer.len() as i32,
            handle: 0,
            peer: Identity::new(0),
            connection_user_data: 0,
            received: 0,
            number: 0,
            free_data: std::ptr::null(),
            release,
            channel: -1,
            flags: 0,
            user_data: 0,
            lane: 0,
            padding: 0,
            buffer,
        })
    }

    pub fn is_reliable(&self) -> bool {
        self.flags & SEND_RELIABLE != 0
    }
}

#[repr(C, packed(4))]
pub struct CallbackMessage {
    pub user: i32,
    pub id: i32,
    pub parameter: *const u8,
    pub len: i32,
}

// The sizes that the SDK's headers give.
const _: () = assert!(size_of::<ConnectionInfo>() == 696 && size_of::<StatusChanged>() == 704);
const _: () = assert!(size_of::<RealTimeStatus>() == 120 && size_of::<LaneStatus>() == 64);
