//! `ISteamNetworkingSockets` and `ISteamNetworkingUtils`, as their headers describe them.

use std::ffi::{CStr, c_char, c_void};
use std::{mem, slice};

use crate::connection::{Connection, Lane, Settings};
use crate::protocol::Frame;
use crate::state::{self, State};
use crate::types::*;
use crate::uplink::timestamp;

const SCOPE_LISTENER: i32 = 3;
const SCOPE_CONNECTION: i32 = 4;
const MAX_LANES: usize = 255;

unsafe fn settings(count: i32, options: *const ConfigValue) -> Option<Settings> {
    Settings::new(if count == 0 {
        &[]
    } else {
        unsafe { slice::from_raw_parts(options, count as usize) }
    })
}

/// Hands out up to `room` messages from the `wanted` connections, oldest first.
unsafe fn receive(
    state: &mut State,
    wanted: impl Fn(&Connection) -> bool,
    out: *mut *mut Message,
    room: i32,
) -> i32 {
    for count in 0..room {
        let connections = state.network.connections.values_mut();
        let ready = connections.filter(|it| wanted(it) && !it.received.is_empty());
        match ready
            .min_by_key(|it| it.received[0].received)
            .and_then(Connection::pop_received)
        {
            Some(message) => unsafe { out.add(count as usize).write(Box::into_raw(message)) },
            None => return count,
        }
    }
    room
}

#[unsafe(no_mangle)]
unsafe extern "C" fn SteamAPI_ISteamNetworkingSockets_RunCallbacks(_this: This) {
    let mut state = state::lock();
    state
        .called
        .insert("SteamAPI_ISteamNetworkingSockets_RunCallbacks");
    let changes = mem::take(&mut state.uplink.status_changes);
    drop(state);
    for (function, change) in changes {
        unsafe { function(&change) };
    }
}

flat! {
    // The stand-in has only the relay, so LAN play that ended up here would fail.
    fn SteamAPI_ISteamNetworkingSockets_CreateListenSocketIP(
        state, _this: This, _address: *const c_void, _count: i32, _options: *const ConfigValue
    ) -> u32 { 0 }

    fn SteamAPI_ISteamNetworkingSockets_ConnectByIPAddress(
        state, _this: This, _address: *const c_void, _count: i32, _options: *const ConfigValue
    ) -> u32 { 0 }

    fn SteamAPI_ISteamNetworkingSockets_CreateListenSocketP2P(
        state, _this: This, port: i32, count: i32, options: *const ConfigValue
    ) -> u32 {
        let is_free = state.network.listeners.values().all(|listener| listener.0 != port);
        let Some(settings) = unsafe { settings(count, options) }.filter(|_| is_free) else {
            return 0;
        };
        let handle = state.network.new_handle();
        state.network.listeners.insert(handle, (port, settings));
        handle
    }

    fn SteamAPI_ISteamNetworkingSockets_CloseListenSocket(state, _this: This, listener: u32) -> bool {
        // "All the connections that were accepted on the listen socket are closed ungracefully."
        state.network.connections.retain(|_, connection| connection.listener != listener);
        state.network.listeners.remove(&listener).is_some()
    }

    fn SteamAPI_ISteamNetworkingSockets_ConnectP2P(
        state, _this: This, host: *const Identity, port: i32, count: i32, options: *const ConfigValue
    ) -> u32 {
        let host = unsafe { host.read() };
        let is_account = host.kind == IDENTITY_STEAM_ID && host.len == 8 && host.steam_id != 0;
        let Some(settings) = unsafe { settings(count, options) }.filter(|_| is_account) else {
            return 0;
        };
        let handle = state.network.new_handle();
        let mut connection = Connection::new(handle, host.steam_id, settings);
        connection.enter(&mut state.uplink, CONNECTING);
        state.network.connections.insert(handle, connection);
        // A new connection is arranged through Steam's servers.
        if state.uplink.is_logged_on {
            state.uplink.relay(host.steam_id, Frame::Connect { from: handle.into(), port: port as u64 });
        }
        handle
    }

    fn SteamAPI_ISteamNetworkingSockets_AcceptConnection(state, _this: This, handle: u32) -> i32 {
        match state.network.connections.get_mut(&handle) {
            None => INVALID_PARAM,
            Some(connection) if connection.state != CONNECTING || connection.listener == 0 => INVALID_STATE,
            Some(connection) => {
                let (from, to) = (handle.into(), connection.remote.into());
                state.uplink.relay(connection.peer, Frame::Accept { from, to });
                connection.enter(&mut state.uplink, FINDING_ROUTE);
                connection.enter(&mut state.uplink, CONNECTED);
                OK
            }
        }
    }

    fn SteamAPI_ISteamNetworkingSockets_CloseConnection(
        state, _this: This, handle: u32, code: i32, text: *const c_char, linger: bool
    ) -> bool {
        assert!(!linger, "the stand-in does not linger");
        assert!(code == 0 || (1000..3000).contains(&code), "{code} is no application's code");
        let text = Some(text).filter(|text| !text.is_null()).map(|text| unsafe { CStr::from_ptr(text) });
        let text = text.filter(|text| !text.is_empty()).unwrap_or(c"Application closed connection");
        let Some(mut connection) = state.network.connections.remove(&handle) else {
            return false;
        };
        connection.end(&mut state.uplink, NONE, code.max(1000), text.to_bytes());
        true
    }

    fn SteamAPI_ISteamNetworkingSockets_SendMessages(
        state, _this: This, count: i32, messages: *const *mut Message, results: *mut i64
    ) {
        for index in 0..count as usize {
            let message = unsafe { Box::from_raw(messages.add(index).read()) };
            let connection = state.network.connections.get_mut(&message.handle);
            let result = connection.map_or(INVALID_PARAM, |connection| connection.send(message));
            let number_or_failure = if result == OK { index as i64 + 1 } else { -i64::from(result) };
            if !results.is_null() {
                unsafe { results.add(index).write(number_or_failure) };
            }
        }
    }

    fn SteamAPI_ISteamNetworkingSockets_ReceiveMessagesOnConnection(
        state, _this: This, handle: u32, out: *mut *mut Message, room: i32
    ) -> i32 {
        if !state.network.connections.contains_key(&handle) {
            return -1;
        }
        unsafe { receive(state, |connection| connection.handle == handle, out, room) }
    }

    fn SteamAPI_ISteamNetworkingSockets_ReceiveMessagesOnPollGroup(
        state, _this: This, group: u32, out: *mut *mut Message, room: i32
    ) -> i32 {
        if !state.network.groups.contains(&group) {
            return -1;
        }
        unsafe { receive(state, |connection| connection.group == group, out, room) }
    }

    fn SteamAPI_ISteamNetworkingSockets_GetConnectionInfo(
        state, _this: This, handle: u32, out: *mut ConnectionInfo
    ) -> bool {
        let connection = state.network.connections.get(&handle);
        connection.map(|connection| unsafe { out.write(connection.info()) }).is_some()
    }

    fn SteamAPI_ISteamNetworkingSockets_GetConnectionRealTimeStatus(
        state, _this: This, handle: u32, out: *mut RealTimeStatus, lanes: i32, lanes_out: *mut LaneStatus
    ) -> i32 {
        let Some(connection) = state.network.connections.get(&handle) else {
            return NO_CONNECTION;
        };
        let Some(lanes) = connection.lanes.get(..lanes as usize) else {
            return INVALID_PARAM;
        };
        let send_rate = connection.send_rate();
        let time = |it: Queued| i64::from(it.pending_reliable + it.pending_unreliable) * 1_000_000 / i64::from(send_rate);
        for (index, &Lane { queued, .. }) in lanes.iter().enumerate() {
            let status = LaneStatus { queued, padding: 0, queue_time: time(queued), reserved: [0; 10] };
            unsafe { lanes_out.add(index).write(status) };
        }
        let status = RealTimeStatus {
            state: connection.state,
            ping: 1,
            quality: [1.0; 2],
            traffic: [0.0; 4],
            send_rate,
            queued: connection.queued(),
            queue_time: time(connection.queued()),
            max_jitter: -1,
            reserved: [0; 15],
        };
        unsafe { out.write(status) };
        OK
    }

    fn SteamAPI_ISteamNetworkingSockets_ConfigureConnectionLanes(
        state, _this: This, handle: u32, count: i32, priorities: *const i32, weights: *const u16
    ) -> i32 {
        let Some(connection) = state.network.connections.get_mut(&handle) else {
            return NO_CONNECTION;
        };
        let count = count as usize;
        if !connection.is_active() {
            return INVALID_STATE;
        } else if !(connection.lanes.len()..=MAX_LANES).contains(&count) {
            return INVALID_PARAM;
        }
        let (priorities, weights) = unsafe { (slice::from_raw_parts(priorities, count), slice::from_raw_parts(weights, count)) };
        if weights.contains(&0) {
            return INVALID_PARAM;
        }
        connection.lanes.resize_with(count, Lane::default);
        for (index, lane) in connection.lanes.iter_mut().enumerate() {
            (lane.priority, lane.weight) = (priorities[index], weights[index]);
        }
        OK
    }

    fn SteamAPI_ISteamNetworkingSockets_CreatePollGroup(state, _this: This) -> u32 {
        let group = state.network.new_handle();
        state.network.groups.insert(group);
        group
    }

    fn SteamAPI_ISteamNetworkingSockets_DestroyPollGroup(state, _this: This, group: u32) -> bool {
        state.network.groups.remove(&group)
    }

    fn SteamAPI_ISteamNetworkingSockets_SetConnectionPollGroup(state, _this: This, handle: u32, group: u32) -> bool {
        let exists = group == 0 || state.network.groups.contains(&group);
        let connection = state.network.connections.get_mut(&handle).filter(|_| exists);
        connection.map(|connection| connection.group = group).is_some()
    }

    fn SteamAPI_ISteamNetworkingUtils_AllocateMessage(state, _this: This, len: i32) -> *mut Message {
        Box::into_raw(Message::new(vec![0; len as usize]))
    }

    fn SteamAPI_ISteamNetworkingUtils_SetConfigValueStruct(
        state, _this: This, option: *const ConfigValue, scope: i32, handle: isize
    ) -> bool {
        let (network, handle) = (&mut state.network, handle as u32);
        let settings = match scope {
            SCOPE_LISTENER => network.listeners.get_mut(&handle).map(|listener| &mut listener.1),
            SCOPE_CONNECTION => network.connections.get_mut(&handle).map(|it| &mut it.settings),
            _ => None,
        };
        settings.is_some_and(|settings| settings.set(unsafe { &*option }))
    }

    fn SteamAPI_ISteamNetworkingUtils_GetLocalTimestamp(state, _this: This) -> i64 { timestamp() }
    fn SteamAPI_ISteamNetworkingUtils_InitRelayNetworkAccess(state, _this: This) {}
    fn SteamAPI_ISteamNetworkingUtils_SetDebugOutputFunction(state, _this: This, _level: i32, _log: *const c_void) {}
}
