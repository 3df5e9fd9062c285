//! `ISteamMatchmaking` and `ISteamFriends`. Every answer comes later, from the hub.

use std::ffi::{CStr, CString, c_char};
use std::mem;

use crate::protocol::Frame;
use crate::state::State;
use crate::types::This;

const JOIN_REQUESTED: i32 = 333;
const CONNECT_REQUESTED: i32 = 337;
const LOBBY_ENTER: i32 = 504;
const LOBBY_DATA_UPDATE: i32 = 505;
const LOBBY_CHAT_UPDATE: i32 = 506;
const LOBBY_MATCH_LIST: i32 = 510;
const LOBBY_CREATED: i32 = 513;

const MAX_KEY_BYTES: usize = 255;
/// With the NUL.
const MAX_VALUE_BYTES: usize = 8192;
const COMPARE_EQUAL: i32 = 0;

pub fn receive(state: &mut State, frame: Frame) {
    match frame {
        Frame::Created {
            call,
            result,
            lobby,
        } => {
            let created = [&(result as u32).to_ne_bytes()[..], &lobby.to_ne_bytes()].concat();
            state.uplink.complete(call, LOBBY_CREATED, created);
            if lobby != 0 {
                state
                    .uplink
                    .posted
                    .push_back((LOBBY_ENTER, lobby_enter(lobby, 1)));
            }
        }
        Frame::Entered {
            call,
            lobby,
            response,
        } => {
            state
                .uplink
                .complete(call, LOBBY_ENTER, lobby_enter(lobby, response));
        }
        Frame::Lobby {
            lobby,
            owner,
            members,
            data,
        } => {
            if owner != 0 {
                let update = [
                    &lobby.to_ne_bytes()[..],
                    &lobby.to_ne_bytes(),
                    &[1, 0, 0, 0],
                ]
                .concat();
                state.uplink.posted.push_back((LOBBY_DATA_UPDATE, update));
            }
            let lobby = state.lobbies.entry(lobby).or_default();
            // An owner's own copy is ahead of the hub's.
            if lobby.owner != state.user || owner != state.user {
                lobby.data = data;
            }
            lobby.owner = owner;
            lobby.members = members.keys().copied().collect();
            state.personas.extend(members);
        }
        Frame::MemberChanged { lobby, user, flags } => {
            let ids = [lobby, user, user].map(u64::to_ne_bytes).concat();
            let update = [&ids[..], &(flags as u32).to_ne_bytes()].concat();
            state.uplink.posted.push_back((LOBBY_CHAT_UPDATE, update));
        }
        Frame::ConnectRequested { text } => {
            let mut request = [&state.user.to_ne_bytes()[..], &text].concat();
            request.resize(8 + 256, 0);
            state.uplink.posted.push_back((CONNECT_REQUESTED, request));
        }
        Frame::Listed { call, lobbies } => {
            state.found = lobbies.keys().copied().collect();
            for (id, data) in lobbies {
                let lobby = state.lobbies.entry(id).or_default();
                if lobby.owner == 0 {
                    lobby.data = data;
                }
            }
            let count = (state.found.len() as u32).to_ne_bytes().to_vec();
            state.uplink.complete(call, LOBBY_MATCH_LIST, count);
        }
        Frame::JoinRequested { lobby, friend } => {
            let request = [lobby.to_ne_bytes(), friend.to_ne_bytes()].concat();
            state.uplink.posted.push_back((JOIN_REQUESTED, request));
        }
        Frame::Persona { user, persona } => _ = state.personas.insert(user, persona),
        other => panic!("the hub sent {other:?}"),
    }
}

/// `LobbyEnter_t`, with no permissions and not locked.
fn lobby_enter(lobby: u64, response: u64) -> Vec<u8> {
    [
        &lobby.to_ne_bytes()[..],
        &[0; 8],
        &(response as u32).to_ne_bytes(),
    ]
    .concat()
}

unsafe fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}

fn lend(state: &mut State, text: String) -> *const c_char {
    let text = CString::new(text).unwrap();
    state.strings.insert(text.clone());
    state.strings.get(&text).unwrap().as_ptr()
}

fn members(state: &State, lobby: u64) -> &[u64] {
    state
        .lobbies
        .get(&lobby)
        .map_or(&[], |lobby| &lobby.members)
}

flat! {
    fn SteamAPI_ISteamMatchmaking_CreateLobby(state, _this: This, kind: i32, limit: i32) -> u64 {
        state.uplink.call(|call| Frame::Create { call, kind: kind as u64, limit: limit as u64 })
    }

    fn SteamAPI_ISteamMatchmaking_JoinLobby(state, _this: This, lobby: u64) -> u64 {
        state.uplink.call(|call| Frame::Join { call, lobby })
    }

    fn SteamAPI_ISteamMatchmaking_LeaveLobby(state, _this: This, lobby: u64) {
        state.lobbies.remove(&lobby);
        state.uplink.send(Frame::Leave { lobby });
    }

    fn SteamAPI_ISteamMatchmaking_InviteUserToLobby(state, _this: This, lobby: u64, friend: u64) -> bool {
        if state.uplink.is_logged_on {
            state.uplink.send(Frame::Invite { lobby, friend });
        }
        state.uplink.is_logged_on
    }

    fn SteamAPI_ISteamMatchmaking_GetLobbyOwner(state, _this: This, lobby: u64) -> u64 {
        state.lobbies.get(&lobby).map_or(0, |lobby| lobby.owner)
    }

    fn SteamAPI_ISteamMatchmaking_SetLobbyOwner(state, _this: This, lobby: u64, owner: u64) -> bool {
        let is_allowed = state.lobbies.get(&lobby).is_some_and(|it| it.owner == state.user && it.members.contains(&owner));
        if is_allowed {
            state.uplink.send(Frame::SetOwner { lobby, owner });
        }
        is_allowed
    }

    fn SteamAPI_ISteamMatchmaking_GetNumLobbyMembers(state, _this: This, lobby: u64) -> i32 {
        members(state, lobby).len() as i32
    }

    fn SteamAPI_ISteamMatchmaking_GetLobbyMemberByIndex(state, _this: This, lobby: u64, index: i32) -> u64 {
        members(state, lobby).get(index as usize).copied().unwrap_or(0)
    }

    fn SteamAPI_ISteamMatchmaking_GetLobbyData(state, _this: This, lobby: u64, key: *const c_char) -> *const c_char {
        let key = unsafe { text(key) }.to_lowercase();
        let value = state.lobbies.get(&lobby).and_then(|lobby| lobby.data.get(&key));
        lend(state, value.cloned().unwrap_or_default())
    }

    fn SteamAPI_ISteamMatchmaking_SetLobbyData(
        state, _this: This, lobby: u64, key: *const c_char, value: *const c_char
    ) -> bool {
        let (key, value) = unsafe { (text(key).to_lowercase(), text(value)) };
        let fits = key.len() <= MAX_KEY_BYTES && value.len() < MAX_VALUE_BYTES;
        let Some(owned) = state.lobbies.get_mut(&lobby).filter(|it| fits && it.owner == state.user) else {
            return false;
        };
        owned.data.insert(key.clone(), value.clone());
        state.uplink.send(Frame::SetData { lobby, key, value });
        true
    }

    fn SteamAPI_ISteamMatchmaking_AddRequestLobbyListStringFilter(
        state, _this: This, key: *const c_char, value: *const c_char, comparison: i32
    ) {
        assert_eq!(comparison, COMPARE_EQUAL, "the stand-in compares only for equality");
        unsafe { state.filters.insert(text(key).to_lowercase(), text(value)) };
    }

    // Everyone is in one region.
    fn SteamAPI_ISteamMatchmaking_AddRequestLobbyListDistanceFilter(state, _this: This, _distance: i32) {}

    fn SteamAPI_ISteamMatchmaking_RequestLobbyList(state, _this: This) -> u64 {
        let equal = mem::take(&mut state.filters);
        state.uplink.call(|call| Frame::List { call, equal })
    }

    fn SteamAPI_ISteamMatchmaking_GetLobbyByIndex(state, _this: This, index: i32) -> u64 {
        state.found.get(index as usize).copied().unwrap_or(0)
    }

    fn SteamAPI_ISteamFriends_GetFriendPersonaName(state, _this: This, user: u64) -> *const c_char {
        let persona = state.personas.get(&user).map_or("[unknown]", String::as_str);
        lend(state, persona.to_owned())
    }

    fn SteamAPI_ISteamFriends_RequestUserInformation(state, _this: This, user: u64, _name_only: bool) -> bool {
        let is_unknown = !state.personas.contains_key(&user);
        if is_unknown {
            state.uplink.send(Frame::AskPersona { user });
        }
        is_unknown
    }

    // There is no overlay. A test can see that it was asked for.
    fn SteamAPI_ISteamFriends_ActivateGameOverlayInviteDialog(state, _this: This, _lobby: u64) {}
}
