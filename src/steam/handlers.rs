//! The three Steam callbacks that we listen to.

use std::ffi::c_void;
use std::mem;

use steamworks::{
    Callback, CallbackResult, ChatRoomEnterResponse, Client, GameLobbyJoinRequested, LobbyId, sys,
};

use super::news;
use crate::socket;

/// `LobbyEnter_t`, read without the crate's conversion, which can't hold a response that is new to it.
struct HandlerEntry(sys::LobbyEnter_t);

// SAFETY: the id is that of the struct that `from_raw` reads, and the struct has no enum.
unsafe impl Callback for HandlerEntry {
    const ID: i32 = sys::LobbyEnter_t_k_iCallback as i32;

    unsafe fn from_raw(raw: *mut c_void) -> Self {
        // SAFETY: Steam passes a whole struct, at any alignment.
        Self(unsafe { raw.cast::<sys::LobbyEnter_t>().read_unaligned() })
    }
}

/// A change in a connection's status that Steam posted, instead of calling the connection's function.
struct Delivered;

// SAFETY: the id is that of the struct that `deliver` reads.
unsafe impl Callback for Delivered {
    const ID: i32 = sys::SteamNetConnectionStatusChangedCallback_t_k_iCallback as i32;

    unsafe fn from_raw(raw: *mut c_void) -> Self {
        // SAFETY: Steam passes a whole struct.
        unsafe { socket::deliver(raw.cast()) };
        Self
    }
}

/// Replaces the client's handlers for our callbacks.
pub(super) fn register(client: &Client) {
    let handles = [
        client.register_callback(|HandlerEntry(entry)| {
            news::post_entry(
                LobbyId::from_raw(entry.m_ulSteamIDLobby),
                entry.m_EChatRoomEnterResponse,
            );
        }),
        client.register_callback(|request: GameLobbyJoinRequested| {
            news::post_invite(request.lobby_steam_id, request.friend_steam_id);
        }),
        client.register_callback(|Delivered| {}),
    ];
    // Dropping a handle removes whichever handler has its id by then, which may be the game's.
    mem::forget(handles);
}

pub(super) fn forward(callback: &CallbackResult) {
    match callback {
        CallbackResult::GameLobbyJoinRequested(request) => {
            news::post_invite(request.lobby_steam_id, request.friend_steam_id);
        }
        CallbackResult::LobbyEnter(entry) => {
            news::post_entry(
                entry.lobby,
                response_number(&entry.chat_room_enter_response),
            );
        }
        _ => {}
    }
}

fn response_number(response: &ChatRoomEnterResponse) -> u32 {
    match response {
        ChatRoomEnterResponse::Success => 1,
        ChatRoomEnterResponse::DoesntExist => 2,
        ChatRoomEnterResponse::NotAllowed => 3,
        ChatRoomEnterResponse::Full => 4,
        ChatRoomEnterResponse::Error => 5,
        ChatRoomEnterResponse::Banned => 6,
        ChatRoomEnterResponse::Limited => 7,
        ChatRoomEnterResponse::ClanDisabled => 8,
        ChatRoomEnterResponse::CommunityBan => 9,
        ChatRoomEnterResponse::MemberBlockedYou => 10,
        ChatRoomEnterResponse::YouBlockedMember => 11,
        ChatRoomEnterResponse::RatelimitExceeded => 15,
    }
}
